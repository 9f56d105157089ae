"""What has been seen in one column, and the type that follows from it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bn_batch.common import spelling
from bn_batch.common.spelling import GAPS, MAX_CATEGORIES, MAX_TEXT, shown
from bn_batch.common.tables import arrays, cells
from bn_batch.common.tables.times import AMBIGUOUS, read_clocks, read_times

_FEWEST_IDS = 50  # so many different words, most of which come once, are IDs or free text
_MOST_NUMBERED_CATEGORIES = 12
_JUDGED_AT_ONCE = 20_000  # each call compiles its patterns anew

# How a cell is written: DRESSED is 1,200, UNIT 12 kg, CODE 001 or 10003A, and AMBIGUOUS 01/02/2024.
Form = IntEnum("Form", "NUMBER TIME AMBIGUOUS CLOCK TRUTH DRESSED UNIT CODE WORD OPAQUE")
# Where several match, the last one counts. Letters alone are as likely to be categories as truth values.
_PATTERNS = {
    Form.CODE: r"(?s).*\d.*",
    Form.UNIT: spelling.WITH_UNIT,
    Form.DRESSED: spelling.DRESSED,
    Form.TRUTH: "|".join(word for word in spelling.TRUTH if len(word) > 1),
}
_TYPED = {cells.TIME_TYPES["time"]: Form.TIME, cells.TIME_TYPES["clock"]: Form.CLOCK}


class Stray(Exception):
    """A cell's text, and why it does not suit its column."""


@dataclass
class Profile:
    """The survey gives it a variable's `kind`, or `opaque`."""

    name: str
    decimal: str = "."
    kind: str = ""
    day_first: bool | None = None
    rows: int = 0  # of the blocks that had the column
    low: float = math.inf
    high: float = -math.inf
    fractional: bool = False
    has_zero: bool = False  # known only of columns that lie between -1 and 1
    forms: Counter[Form] = field(default_factory=Counter)
    firsts: dict[Form, str] = field(default_factory=dict)
    texts: Counter[str] = field(default_factory=Counter)  # until there are too many for a category
    gaps: Counter[str] = field(default_factory=Counter)  # words such as NA
    units: set[str] = field(default_factory=set)
    orders: set[bool] = field(default_factory=set)  # the values of `day_first` that some date needs
    unspelt: bool = False  # some cells came as values, and their spelling is lost
    declared: bool = False  # as a category, by the table's own types
    has_many_texts: bool = False
    _pending: list[tuple[pa.Array, np.ndarray]] = field(default_factory=list)

    @property
    def present(self) -> int:
        return self.forms.total()

    def add(self, column: pa.Array, *, spelt: bool) -> None:
        """A plain column. Its texts wait, to be judged many at once."""
        count = len(column) - column.null_count
        if cells.is_opaque(column) or (column.type in _TYPED and not spelt):
            self.forms += Counter({_TYPED.get(column.type, Form.OPAQUE): count})
            self.unspelt = True
        elif self.has_many_texts and 2 * (self.forms[Form.CODE] + self.forms[Form.WORD]) > self.present:
            self.forms[Form.WORD] += len(column) - cells.tidied(column.cast(pa.string())).null_count
        elif count:
            texts, places = cells.distinct_texts(column)
            self._pending.append((texts, np.bincount(places, minlength=len(texts))))
            if sum(len(texts) + 20 for texts, _ in self._pending) > _JUDGED_AT_ONCE:
                self.judge_pending()

    def judge_pending(self) -> None:
        if not self._pending:
            return
        pieces, counted = zip(*self._pending, strict=True)
        self._pending = []
        texts, places = cells.distinct_texts(pa.concat_arrays(pieces))
        counts = np.bincount(places, np.concatenate(counted)).astype(int) * arrays.to_numpy(texts.is_valid())
        gaps = cells.among(texts, GAPS) & (counts > 0)
        self.gaps.update(_counted(texts, counts, gaps))
        texts, counts = texts.filter(arrays.from_numpy(kept := (counts > 0) & ~gaps)), counts[kept]
        if not self.has_many_texts:
            self.texts.update(_counted(texts, counts, np.arange(len(texts)) <= MAX_CATEGORIES))
            self.has_many_texts = (
                len(self.texts) > MAX_CATEGORIES or max(map(len, self.texts), default=0) > MAX_TEXT
            )
        forms = self._forms(texts) if len(texts) else np.empty(0, int)
        for form in map(Form, np.unique(forms)):
            own = texts.filter(arrays.from_numpy(forms == form))
            self.forms[form] += int(counts[forms == form].sum())
            self.firsts.setdefault(form, own[0].as_py())
            if form == Form.UNIT:
                self.units.update(pc.replace_substring_regex(own, r"[-\d.,\s]", "").unique()[:2].to_pylist())

    def _forms(self, texts: pa.Array) -> np.ndarray:
        numbers = cells.read_numbers(texts, self.decimal)
        numbers[cells.matches(texts, spelling.NUMBERED_CODE)] = np.nan
        add_matrix([self], numbers[:, None], counted=False)
        forms = np.where(np.isnan(numbers), Form.WORD, Form.NUMBER)
        if (forms == Form.NUMBER).all():
            return forms
        readings = read_times(texts)
        timed = ~np.isnan(np.fmin(*readings))
        for form, pattern in _PATTERNS.items() if not timed.all() else ():
            forms[cells.matches(texts, pattern) & np.isnan(numbers)] = form
        forms[timed], forms[readings.ambiguous] = Form.TIME, Form.AMBIGUOUS
        forms[~np.isnan(read_clocks(texts))] = Form.CLOCK
        self.orders |= {order for order in (False, True) if np.isnan(readings.chosen(not order)[timed]).any()}
        return forms

    def needs_spelling(self) -> bool:
        """Whether it holds words, or integers too long to have come unharmed, and some came as values."""
        huge = max(self.high, -self.low) >= 2**63 and not self.fractional
        return (
            self.unspelt and bool(self.present) and (huge or self.kind_of(self.forms) in ("category", "text"))
        )

    def kind_of(self, counts: Mapping[Form, int]) -> str:
        forms = set(counts)
        if Form.OPAQUE in forms or not forms:
            return "opaque" if forms else "text"  # which takes whatever comes later
        if forms == {Form.NUMBER} and not self.declared:
            return "real" if self.fractional or max(self.high, -self.low) > 2**63 else "int"
        flags = self.low >= 0 and self.high <= 1 and not self.fractional
        if forms <= {Form.NUMBER, Form.TRUTH} and flags and not self.declared:
            return "bool"
        if forms <= {Form.TIME, Form.AMBIGUOUS} or forms == {Form.CLOCK}:
            return "clock" if Form.CLOCK in forms else "time"
        identifies = self.has_many_texts or len(self.texts) >= max(_FEWEST_IDS, self.present / 2)
        return "text" if identifies else "category"

    def settle(self, gaps: set[str], day_first: bool | None) -> list[str]:
        """Returns notes. The arguments are what the rest of the table shows."""
        if self.kind == "time":
            self.day_first = max(self.orders) if self.orders else day_first
            if self.forms[Form.AMBIGUOUS] and (self.day_first is None or len(self.orders) > 1):
                raise Stray(self.firsts[Form.AMBIGUOUS], AMBIGUOUS)
        notes = self._judge_strays() if self.kind in ("category", "text") and not self.declared else []
        # Among categories NA is one more, unless the table writes it for missing numbers.
        for word in self.gaps.keys() - gaps if self.kind == "category" else ():
            self.texts[word] = self.gaps.pop(word)
            self.forms[Form.WORD] += self.texts[word]
        return notes

    def _judge_strays(self) -> list[str]:
        """`2`, `5 or more` are categories, and `10002`, `10003A` codes; `2.5`, `3.1`, `oops` are a slip."""
        forms, total = self.forms, self.present
        strays = self.firsts.keys() - {Form.NUMBER, Form.TIME, Form.AMBIGUOUS}
        stray, many = self.firsts[max(strays)] if strays else "", len(self.texts) > _MOST_NUMBERED_CATEGORIES
        times = forms[Form.TIME] + forms[Form.AMBIGUOUS]
        if 2 * times > total and (many or total - times == 1):
            raise Stray(
                stray or self.firsts[Form.NUMBER], "is not a time, unlike the rest; correct or remove it"
            )
        # Addresses and telephone numbers look like thousands, but are all alike.
        alike = len(stray) > 9 and not forms[Form.NUMBER] and len(set(map(len, self.texts))) == 1
        if strays == {Form.DRESSED} and not alike:
            remedy = "write plain digits, with no thousands separator and one kind of decimal mark"
            raise Stray(stray, f"is not a plain number, or could be read in two ways; {remedy}")
        # A few doses, such as 10 mg and 20 mg, do make categories.
        amounts = many or len(self.texts) > max(2, total // 2) or self.units <= set("$€£¥")
        if strays == {Form.UNIT} and len(self.units) == 1 and amounts:
            raise Stray(stray, "is a number with a unit; move the unit to the header")
        note = [f"The column {self.name} is read as text, since it holds {shown(stray)}."]
        if 2 * forms[Form.NUMBER] <= total or not stray:
            return note if re.match(r"\d{4}-\d\d-\d\d.\d\d:", stray) else []
        if re.fullmatch(r"[A-Z]+\d\S*", stray):  # V58.67
            return note
        odd = total - forms[Form.NUMBER] if self.fractional else forms[Form.WORD] + forms[Form.TRUTH]
        if (self.fractional or odd > forms[Form.CODE]) and (many or odd == 1):
            raise Stray(stray, "is not a number, unlike the rest of the column; correct or remove it")
        return note


def _counted(texts: pa.Array, counts: np.ndarray, chosen: np.ndarray) -> Counter[str]:
    counted: Counter[str] = Counter()
    for text, count in zip(
        texts.filter(arrays.from_numpy(chosen)).to_pylist(), counts[chosen].tolist(), strict=True
    ):
        counted[text] += count
    return counted


def add_matrix(profiles: Iterable[Profile], matrix: np.ndarray, *, counted: bool = True) -> None:
    """A column of numbers for each profile."""
    low, high = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    counts, fractional = np.full(len(low), len(matrix)), np.zeros(len(low), bool)
    if matrix.dtype.kind == "f":
        counts -= np.count_nonzero(np.isnan(matrix), axis=0)
        fractional = (np.floor(matrix) < matrix).any(axis=0) | np.isinf(low) | np.isinf(high)
    zeros = (low == 0) | (high == 0)
    if (signs := (low == -1) & (high == 1)).any():
        zeros[signs] = ~matrix[:, signs].all(axis=0)
    seen = (part.tolist() for part in (counts, low, high, fractional, zeros))
    for profile, count, least, most, fraction, zero in zip(profiles, *seen, strict=True):
        if count:
            profile.forms[Form.NUMBER] += count * counted
            profile.low, profile.high = min(profile.low, least), max(profile.high, most)
            profile.fractional, profile.has_zero = profile.fractional or fraction, profile.has_zero or zero
