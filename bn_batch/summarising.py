"""From columns to statistics: which are categories, which are numbers, and what becomes of missing cells.

Files, frames and the service's journal all come through `summarise`.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bn_batch.columns import MISSING, Column, Reading, distinct
from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.data import MOST_LEVELS, listed
from bn_batch.options import DISCRETE_SCORES, FEW_VALUES, GAUSSIAN_SCORES
from bn_batch.statistics import Statistics

_ROWS_TO_RECOGNISE_IDS = 30
_ROWS_TO_GLANCE_AT = 1000
_SMALL_SCALE = 5  # values, which always make a category
_RELATED = 0.3  # a correlation
_DROPPABLE = 0.05  # of the rows
_RANGES = 4
_CODE_NAME = re.compile(r"\b(id|zip|zipcode|postcode|phone|sku)\b|\bcode$")

_EMPTY = "left out, being empty"
_IDENTIFIER = "left out, since most rows have their own value, like an ID or free text"
_CODE = "read as categories, being named like codes (--number overrules)"
_FEW = "read as categories, being whole numbers with few values (--number overrules)"
_SCALE = "read as numbers, since the rows are too few to fit so many categories (--category overrules)"
_GAPPY = (
    f"cut into ranges, with {MISSING} as one more, since many cells are missing (--number drops those rows)"
)
_MEASURED = "cut into ranges, since this score needs categories"
_WITH_MISSING = f"missing cells count as the category {MISSING}"
_UNITS = {"time": "days", "clock": "hours"}
_TIMES = {"days": "times are read as days since 1970", "hours": "times of day are read as hours"}


class Summary(NamedTuple):
    statistics: Statistics
    readings: dict[str, Reading]
    notes: list[str]
    numbers: Array | None = None
    """The rows of a table of numbers alone, which its statistics do not keep."""


class _Choice(NamedTuple):
    reading: Reading | None  # None leaves the column out
    reason: str = ""


def summarise(
    columns: Sequence[Column],
    score: str | None = None,
    category: Collection[str] = (),
    number: Collection[str] = (),
    weights: Array | None = None,
) -> Summary:
    """Read the columns as they are named in `category` or `number`, as `score` needs, or as they look.

    `weights` says how often each row occurs. The result is that of the rows written out.
    """
    _check_types(columns, score, category, number)
    weights = np.ones(len(columns[0].values), np.int64) if weights is None else weights
    if score in GAUSSIAN_SCORES:
        number = {column.name for column in columns if column.kind != "word"}
    choices = [_choose(column, weights, score, category, number) for column in columns]
    _settle_scales(columns, choices, weights)
    if score not in DISCRETE_SCORES:
        _settle_constants(columns, choices, {*category, *number})
    dropped, notes = _settle_missing(columns, choices, weights, number)

    by_reason = defaultdict(list)
    kinds = {choice.reading.discrete for choice in choices if choice.reading}
    for column, (reading, reason) in zip(columns, choices, strict=True):
        if reading and not reading.discrete:
            by_reason[_TIMES.get(reading.unit or "", "")].append(column.name)
        elif reading and reading.edges is None and (column.missing & ~dropped).any():
            by_reason[_WITH_MISSING].append(column.name)
        if reason != _FEW or len(kinds) > 1:
            by_reason[reason].append(column.name)
    notes += [f"{reason}: {listed(names)}" for reason, names in by_reason.items() if reason]
    if not kinds:
        raise InputError(f"no column is left to learn from; {'; '.join(notes)}")
    used = [
        (column, choice.reading) for column, choice in zip(columns, choices, strict=True) if choice.reading
    ]
    if dropped.any():
        used = [(column._replace(values=column.values[~dropped]), reading) for column, reading in used]
    return _counted(used, weights[~dropped], notes)


def _check_types(
    columns: Sequence[Column], score: str | None, category: Collection[str], number: Collection[str]
) -> None:
    names = [column.name for column in columns]
    if not names or not len(columns[0].values):
        raise InputError(f"the table has no {'rows' if names else 'columns'}: nothing to learn")
    if unknown := [name for name in (*category, *number) if name not in names]:
        raise InputError(f"cannot set the type of {listed(unknown)}: the columns are {listed(names)}")
    if both := [name for name in category if name in number]:
        raise InputError(f"both a category and a number: {listed(both)}")
    if words := [column.name for column in columns if column.kind == "word" and column.name in number]:
        raise InputError(f"there is text in {listed(words)}, so it cannot be read as numbers")
    if (number and score in DISCRETE_SCORES) or (category and score in GAUSSIAN_SCORES):
        raise InputError(f"{score} reads every column as one type; leave the score out, or choose bic-cg")


def _choose(
    column: Column, weights: Array, score: str | None, category: Collection[str], number: Collection[str]
) -> _Choice:
    rows, missing = int(weights.sum()), column.missing
    present = column.values[~missing]
    as_number = Reading(False, _UNITS.get(column.kind))
    if not len(present):
        return _Choice(None, _EMPTY)
    if column.name in category:
        return _Choice(Reading(True))
    whole = column.kind == "number" and (
        present.dtype.kind != "f" or bool((present == np.rint(present)).all())
    )
    # Where there are weights, a repeated row repeats its value.
    may_be_unique = rows == len(column.values) and len(present) >= _ROWS_TO_RECOGNISE_IDS
    if whole and may_be_unique and _counts_rows(present) and (score or column.name not in number):
        return _Choice(None, _IDENTIFIER)
    if column.name in number:
        return _Choice(as_number)
    is_code = whole and score not in DISCRETE_SCORES and _is_named_like_a_code(column.name)
    if column.kind == "word" or is_code or score in DISCRETE_SCORES:
        levels, filled = len(distinct(present)[0]), rows - int(weights[missing].sum())
        many = levels > MOST_LEVELS or (filled >= _ROWS_TO_RECOGNISE_IDS and 2 * levels > filled)
        if many and (column.kind == "word" or is_code):
            return _Choice(None, _IDENTIFIER)
        if many and (not whole or levels >= min(filled, MOST_LEVELS)):
            return _Choice(_in_ranges(column, as_number, weights), _MEASURED)
        if score in GAUSSIAN_SCORES:
            raise InputError(f"{score} needs numbers, but there is text in {column.name}; try bic-cg")
        return _Choice(Reading(True), _CODE if is_code and levels > FEW_VALUES else "")
    few = min(FEW_VALUES, max(2, rows // 2))
    if whole and all(len(distinct(part)[0]) <= few for part in (present[:_ROWS_TO_GLANCE_AT], present)):
        return _Choice(Reading(True), _FEW)
    return _Choice(as_number)


def _counts_rows(values: Array) -> bool:
    """Whether whole numbers are consecutive, in any order."""
    return int(values.max()) - int(values.min()) == len(values) - 1 == len(np.unique(values)) - 1


def _is_named_like_a_code(name: str) -> bool:
    """`customer_id`, `PULocationID` and `ZipCode` are."""
    return bool(_CODE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()))


def _in_ranges(column: Column, reading: Reading, weights: Array) -> Reading:
    values, present = reading.numbers(column), ~column.missing
    values = np.repeat(values[present], weights[present])
    edges = np.unique(np.quantile(values, np.arange(1, _RANGES) / _RANGES, method="inverted_cdf"))
    return reading._replace(discrete=True, edges=tuple(edges[edges < values.max()].astype(float).tolist()))


def _settle_scales(columns: Sequence[Column], choices: list[_Choice], weights: Array) -> None:
    """Grades and ratings: as categories, an arc between two would cost more than the rows could repay.

    Such a column is a number if it rises or falls with another. A cell of a Sudoku does not.
    """
    rows = int(weights.sum())
    dear = []
    for place, column in enumerate(columns):
        if choices[place].reason == _FEW and FEW_VALUES**2 * math.log(rows) / 2 > rows / 10:
            levels = len(distinct(column.values[~column.missing])[0])
            dear += [place] * (levels > _SMALL_SCALE and (levels - 1) ** 2 * math.log(rows) / 2 > rows / 10)
    if not dear:
        return
    numeric = [
        place for place, column in enumerate(columns) if column.kind != "word" and choices[place].reading
    ]
    values = np.repeat(np.array([columns[place].values for place in numeric], float), weights, axis=1)
    values /= np.fmax(np.nanmax(np.abs(values), axis=1, keepdims=True), 1)
    values = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    values /= np.fmax(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)
    beyond_chance = math.sqrt(2 * math.log(rows * len(numeric)) / rows)
    for place in dear:
        correlations = np.delete(values @ values[numeric.index(place)], numeric.index(place))
        if np.abs(correlations).max(initial=0) > max(_RELATED, min(beyond_chance, 0.8)):
            choices[place] = _Choice(Reading(False), _SCALE)


def _settle_constants(columns: Sequence[Column], choices: list[_Choice], fixed: Collection[str]) -> None:
    """A constant number suits either type, so it should not make the table a mixed one."""
    free = [
        column.kind == "number" and column.name not in fixed and column.values.min() == column.values.max()
        for column in columns
    ]
    others = [choice.reading for choice, is_free in zip(choices, free, strict=True) if not is_free]
    for place in np.flatnonzero(free):
        choices[place] = _Choice(Reading(any(reading.discrete for reading in others if reading)))


def _settle_missing(
    columns: Sequence[Column], choices: list[_Choice], weights: Array, number: Collection[str]
) -> tuple[Array, list[str]]:
    """Drop the rows that lack a number while they are few, and cut the other such columns into ranges."""
    gaps = {
        place: missing
        for place, (reading, _) in enumerate(choices)
        if reading and not reading.discrete and (missing := columns[place].missing).any()
    }
    dropped, names, rows = np.zeros(len(weights), bool), [], int(weights.sum())
    spare = max(1, _DROPPABLE * rows)
    for place in sorted(gaps, key=lambda place: (columns[place].name not in number, weights @ gaps[place])):
        column, reading = columns[place], choices[place].reading
        assert reading is not None
        more = 0 if column.name in number else weights @ (gaps[place] & ~dropped)
        if more <= spare:
            spare -= more
            dropped |= gaps[place]
            names.append(column.name)
        else:
            choices[place] = _Choice(_in_ranges(column, reading, weights), _GAPPY)
    if dropped.all():
        raise InputError(f"every row lacks a number in one of {listed(names)}; --ignore some of them")
    note = (
        f"{weights @ dropped:,} of {rows:,} rows are left out, since they lack a number in: {listed(names)}"
    )
    return dropped, [note] * bool(names)


def _counted(used: list[tuple[Column, Reading]], weights: Array, notes: list[str]) -> Summary:
    labels, codes, numbers = {}, [], []
    for column, reading in used:
        if reading.discrete:
            labels[column.name], column_codes = reading.categories(column)
            codes.append(column_codes)
        else:
            numbers.append(reading.numbers(column).astype(float, copy=False))
    statistics = Statistics(
        [column.name for column, _ in used], [reading.discrete for _, reading in used], labels
    )
    categories, reals = (np.array(part).reshape(len(part), len(weights)).T for part in (codes, numbers))
    if numbers and weights.max() > 1:
        categories, reals = np.repeat(categories, weights, axis=0), np.repeat(reals, weights, axis=0)
    statistics.add_parts(categories, reals, None if numbers else weights)
    readings = {column.name: reading for column, reading in used}
    return Summary(statistics, readings, notes, None if codes else reals)
