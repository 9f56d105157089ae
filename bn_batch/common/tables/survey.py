"""What each column of a table holds, judged from all its cells."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bn_batch.common import spelling
from bn_batch.common.errors import InputError
from bn_batch.common.spelling import MAX_CATEGORIES, MAX_TEXT, shown
from bn_batch.common.tables import arrays, cells
from bn_batch.common.tables.block import MAX_COLUMNS, Block, Table
from bn_batch.common.tables.times import read_clocks, read_times

_FEWEST_IDS = 50  # so many different words, most of which come once, are IDs or free text
_MOST_NUMBERED_CATEGORIES = 12
_TOTALS = ("total", "totals", "grand total", "sum", "summe", "gesamt")
AMBIGUOUS_DATE = (
    "could have the day or the month first; write dates as 2024-03-01, or say in a problem file that "
    'the variable has type = "time" and day_first = true or false'
)


class Form(IntEnum):
    """How a cell is written."""

    NUMBER = 0
    TRUTH = 1
    TIME = 2
    CLOCK = 3
    GAP = 4  # NA
    DRESSED = 5  # 1,200
    UNIT = 6  # 12 kg
    CODE = 7  # 001, 10003A
    WORD = 8
    OPAQUE = 9
    AMBIGUOUS = 10  # also a time: 01/02/2024


@dataclass
class Profile:
    """What has been seen in one column. `Survey.settle` gives it a variable's `kind`, or `opaque`."""

    name: str
    kind: str = ""
    day_first: bool | None = None
    rows: int = 0  # of the blocks that had the column
    low: float = math.inf
    high: float = -math.inf
    fractional: bool = False
    has_zero: bool = False  # known only of columns that lie between -1 and 1
    forms: Counter[Form] = field(default_factory=Counter)
    firsts: dict[Form, tuple[str, Callable[[], str]]] = field(default_factory=dict)  # a text, and its place
    texts: Counter[str] = field(default_factory=Counter)  # until there are too many for a category
    gaps: Counter[str] = field(default_factory=Counter)  # words such as NA that stand for no value
    units: set[str] = field(default_factory=set)
    orders: set[bool] = field(default_factory=set)  # the values of `day_first` that some date needs
    unspelt: bool = False  # some cells came as values, and their spelling is lost
    declared: bool = False  # as a category, by the table's own types

    @property
    def present(self) -> int:
        return self.forms.total() - self.gaps.total()

    @property
    def has_many_texts(self) -> bool:
        return len(self.texts) > MAX_CATEGORIES or max(map(len, self.texts), default=0) > MAX_TEXT

    def add_numbers(self, count: int, low: float, high: float, fractional: bool, has_zero: bool) -> None:
        if count:
            self.forms[Form.NUMBER] += count
            self.low, self.high = min(self.low, low), max(self.high, high)
            self.fractional, self.has_zero = self.fractional or fractional, self.has_zero or has_zero

    def error(self, form: Form, reason: str) -> InputError:
        text, place = self.firsts[form]
        return InputError(f"{place()}, column {self.name}: {shown(text)} {reason}")


class Survey:
    """`text` names the columns whose cells are to be judged by their spelling."""

    def __init__(self, decimal: str = ".", text: Collection[str] = ()) -> None:
        self.profiles: dict[str, Profile] = {}
        self.rows = 0
        self._decimal, self._text = decimal, text
        self._last: Block | None = None

    def add(self, block: Block) -> None:
        batch, numeric = block.batch, {}
        self.rows, self._last = self.rows + len(batch), block
        for place, (name, kind) in enumerate(zip(batch.schema.names, batch.schema.types, strict=True)):
            profile = self.profiles.get(name) or self.profiles.setdefault(name, Profile(name))
            profile.rows += len(batch)
            if arrays.is_numeric(kind) and name not in self._text:
                numeric[place], profile.unspelt = profile, True
            else:
                self._add_column(profile, batch.column(place), block.where)
        if len(self.profiles) > MAX_COLUMNS:
            raise InputError(f"{block.where(0)}: there are more than the limit of {MAX_COLUMNS:,} columns")
        if numeric:
            _add_matrix(numeric.values(), arrays.to_matrix(batch.select(list(numeric))))

    def _add_column(self, profile: Profile, column: pa.Array, where: Callable[[int], str]) -> None:
        profile.declared |= pa.types.is_dictionary(column.type)
        profile.unspelt |= pa.types.is_null(column.type)
        column = cells.plain(column)
        count, forms = len(column) - column.null_count, profile.forms
        if profile.declared or profile.name in self._text or not pa.types.is_primitive(column.type):
            form = Form.OPAQUE if cells.is_opaque(column) else None
        else:
            form = {pa.timestamp("us"): Form.TIME, pa.time64("us"): Form.CLOCK}.get(column.type)
        if form is not None:
            forms[form] += count
            profile.unspelt = True
        elif forms[Form.CODE] + forms[Form.WORD] > forms.total() / 2 and profile.has_many_texts:
            forms[Form.WORD] += count - cells.tidied(column.cast(pa.string())).null_count + column.null_count
        elif count:
            self._add_texts(profile, *cells.distinct_texts(column), where)

    def _add_texts(
        self, profile: Profile, texts: pa.Array, places: np.ndarray, where: Callable[[int], str]
    ) -> None:
        counts = np.bincount(places, minlength=len(texts)) * arrays.to_numpy(texts.is_valid())
        if not profile.has_many_texts:
            for text, count in zip(texts[: 2 * MAX_CATEGORIES].to_pylist(), counts.tolist(), strict=False):
                if text:
                    profile.texts[text] += count
        forms = np.full(len(texts), Form.WORD)
        numbers = cells.read_numbers(texts, self._decimal)
        numbers[cells.matches(texts, spelling.NUMBERED_CODE)] = np.nan
        _add_matrix([profile], numbers[places, None])
        counts[~np.isnan(numbers)] = 0
        if not counts.any():
            return
        readings = read_times(texts)
        timed = ~np.isnan(np.fmin(*readings))
        for form, pattern in _PATTERNS.items() if not timed.all() else ():
            forms[cells.matches(texts, pattern)] = form
        forms[timed], forms[~np.isnan(read_clocks(texts))] = Form.TIME, Form.CLOCK
        forms[readings.ambiguous] = Form.AMBIGUOUS
        profile.orders |= {
            order for order in (False, True) if np.isnan(readings.chosen(not order)[timed]).any()
        }
        for form in map(Form, np.unique(forms[counts > 0])):
            chosen = (forms == form) & (counts > 0)
            profile.forms[form] += int(counts[chosen].sum())
            row = int(chosen[places].argmax())
            profile.firsts.setdefault(form, (texts[places[row]].as_py(), partial(where, row)))
            if form == Form.GAP:
                for place in np.flatnonzero(chosen).tolist():
                    profile.gaps[texts[place].as_py()] += counts.item(place)
            if form == Form.UNIT and len(profile.units) < 2:
                units = pc.replace_substring_regex(texts.filter(arrays.from_numpy(chosen)), r"[-\d.,\s]", "")
                profile.units.update(units.unique()[:2].to_pylist())

    def settle(
        self, names: Iterable[str], day_first: Mapping[str, bool | None] = {}, forgiving: bool = False
    ) -> list[str]:
        """Type these columns, and return notes. `day_first` serves where the table does not show it."""
        profiles, notes = [self.profiles[name] for name in names], []
        orders = set().union(*(profile.orders for profile in profiles))
        for profile in profiles:
            profile.kind = _kind(profile)
        gaps = {word for p in profiles if p.kind in ("int", "real", "time") for word in p.gaps}
        for profile in profiles:
            # Among categories, NA is one more, unless the table writes it for missing values elsewhere.
            if profile.kind == "category":
                profile.gaps = Counter({word: profile.gaps[word] for word in profile.gaps.keys() & gaps})
            profile.texts -= profile.gaps
            if profile.kind == "time":
                _settle_order(profile, orders, day_first.get(profile.name))
            elif profile.kind in ("category", "text") and not profile.declared:
                try:
                    self._refuse_totals(profile)
                    notes += _judge_strays(profile)
                except InputError:
                    if not forgiving:
                        raise
                    usual = Counter(dict(profile.forms.most_common(1)))
                    profile.kind = _kind(replace(profile, forms=usual))
        return notes

    def unspelt(self) -> set[str]:
        """The columns to read again as text: of words, or of integers too long to have come unharmed."""
        kinds = {name: _kind(p) for name, p in self.profiles.items() if p.unspelt and p.forms.total()}
        huge = {
            name for name, p in self.profiles.items() if max(p.high, -p.low) >= 2**63 and not p.fractional
        }
        return {name for name, kind in kinds.items() if kind in ("category", "text") or name in huge}

    def _refuse_totals(self, profile: Profile) -> None:
        assert self._last
        batch, where = self._last
        if profile.name in batch.schema.names and any(
            p.kind in ("int", "real") for p in self.profiles.values()
        ):
            text = str(batch[profile.name][-1]).strip()
            if text.casefold().rstrip(":") in _TOTALS and profile.texts[text] <= 1:
                raise InputError(
                    f"{where(len(batch) - 1)}, column {profile.name}: {shown(text)} looks like the start of "
                    "a row of totals; remove the row"
                )


# Where several match, the last one counts. Letters alone are as likely to be categories as truth values.
_PATTERNS = {
    Form.CODE: r"(?s).*\d.*",
    Form.UNIT: spelling.WITH_UNIT,
    Form.DRESSED: spelling.DRESSED,
    Form.GAP: spelling.GAP,
    Form.TRUTH: "|".join(word for word in spelling.TRUTH if len(word) > 1),
}


def _add_matrix(profiles: Iterable[Profile], matrix: np.ndarray) -> None:
    low, high = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    counts, fractional = np.full(len(low), len(matrix)), np.zeros(len(low), bool)
    if matrix.dtype.kind == "f":
        counts -= np.count_nonzero(np.isnan(matrix), axis=0)
        fractional = (np.floor(matrix) < matrix).any(axis=0) | np.isinf(low) | np.isinf(high)
    zeros = (low == 0) | (high == 0)
    if (signs := (low == -1) & (high == 1)).any():
        zeros[signs] = ~matrix[:, signs].all(axis=0)
    seen = zip(*(part.tolist() for part in (counts, low, high, fractional, zeros)), strict=True)
    for profile, numbers in zip(profiles, seen, strict=True):
        profile.add_numbers(*numbers)


def _kind(profile: Profile) -> str:
    forms = {form for form, count in profile.forms.items() if count and form != Form.GAP}
    if Form.OPAQUE in forms:
        return "opaque"
    if not forms:
        return "text"  # which takes whatever comes later
    if not profile.declared:
        if forms == {Form.NUMBER}:
            return "real" if profile.fractional or max(profile.high, -profile.low) > 2**63 else "int"
        if forms <= {Form.NUMBER, Form.TRUTH} and profile.low >= 0 and profile.high <= 1:
            return "category" if profile.fractional else "bool"
    if forms <= {Form.TIME, Form.AMBIGUOUS} or forms == {Form.CLOCK}:
        return "clock" if Form.CLOCK in forms else "time"
    distinct = len(profile.texts)
    return (
        "text"
        if profile.has_many_texts or distinct >= max(_FEWEST_IDS, profile.forms.total() / 2)
        else "category"
    )


def _settle_order(profile: Profile, orders: set[bool], known: bool | None) -> None:
    """The column's own dates tell, or else the table's."""
    shown_orders = profile.orders or (orders if len(orders) == 1 else set())
    profile.day_first = max(shown_orders) if shown_orders else known
    if profile.forms[Form.AMBIGUOUS] and (profile.day_first is None or len(profile.orders) > 1):
        raise profile.error(Form.AMBIGUOUS, AMBIGUOUS_DATE)


def _judge_strays(profile: Profile) -> list[str]:
    """`2`, `5 or more` are categories, and `10002`, `10003A` codes; `2.5`, `3.1`, `oops` are a slip."""
    forms = +profile.forms - Counter({Form.GAP: profile.forms[Form.GAP]})
    times = forms[Form.TIME] + forms[Form.AMBIGUOUS]
    strays = sorted(forms.keys() & profile.firsts.keys() - {Form.TIME, Form.AMBIGUOUS}, reverse=True)
    if not strays:
        return []
    if 2 * times > forms.total():
        raise profile.error(strays[0], "is not a time, unlike the rest of the column; correct or remove it")
    if forms.keys() - {Form.NUMBER} == {Form.DRESSED}:
        remedy = "write plain digits, with no thousands separator and one kind of decimal mark"
        raise profile.error(Form.DRESSED, f"is not a plain number, or could be read in two ways; {remedy}")
    many = len(profile.texts) > _MOST_NUMBERED_CATEGORIES
    # A few doses, such as 10 mg and 20 mg, do make categories.
    if forms.keys() - {Form.NUMBER} == {Form.UNIT} and len(profile.units) == 1:  # noqa: SIM102
        if many or len(profile.texts) > max(2, forms.total() // 2) or profile.units <= set("$€£¥"):
            raise profile.error(Form.UNIT, "is a number with a unit; move the unit to the header")
    if 2 * forms[Form.NUMBER] <= forms.total():
        return []
    words = forms[Form.WORD] + forms[Form.TRUTH]
    if (profile.fractional and (many or forms.total() - forms[Form.NUMBER] == 1)) or (
        words > forms[Form.CODE] and (many or words == 1)
    ):
        raise profile.error(strays[0], "is not a number, unlike the rest of the column; correct or remove it")
    return [
        f"The column {profile.name} is read as text, since it holds {shown(profile.firsts[strays[0]][0])}."
    ]


def survey_table(table: Table, blocks: Callable[[Collection[str]], Iterable[Block]]) -> Survey:
    """`blocks` is like the table's own. It is asked once more if a column of numbers turns out to be text."""
    survey = Survey(table.decimal)
    for block in blocks(()):
        survey.add(block)
    if text := survey.unspelt():
        survey = Survey(table.decimal, text)
        for block in blocks(text):
            survey.add(block)
    if not survey.rows:
        raise table.error("it has a header and no rows")
    return survey
