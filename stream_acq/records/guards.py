"""Rules of one column that catch a faulty record: a wild value, or a category never seen."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from stream_acq.problem.calendar import DatePart
from stream_acq.records.proposal import GUARD_EXCEPTIONS, Proposal
from stream_acq.records.rounding import round_above
from stream_acq.records.sample import FEW_LEVELS, RecordSample, SampledColumn

LEAST_ROWS = 50
LONGEST_LIST = 50
_LISTED_AFTER = 3  # rows; a word that comes once or twice may be a slip
_PERIODS = 8
_WILD = 10  # spans of the other values
_WANDERING = 4  # spans of margin for a column whose level moves


def ranges(sample: RecordSample, keys: Collection[int], dated: Mapping[str, DatePart]) -> Iterator[Proposal]:
    """Round fences, a whole span beyond the values seen. A column that grows has none ahead of it."""
    for column in sample.columns:
        unbounded = column.variable.inferred and column.is_number and column.cell not in keys
        part = dated.get(column.variable.name)
        if not unbounded or column.filled < LEAST_ROWS or (len(column.levels) < 2 and not part):
            continue
        low, high = _ends(column)
        if part and part.low <= low and high <= part.high:
            yield from _natural(column, part.low, part.high)
            continue
        if _is_share(column, low, high):
            yield from _natural(column, 0, high)
            continue
        trend, wanders = _drift(column)
        margin = max(high - low, max(-low, high) / 10) * (_WANDERING if wanders else 1)
        for sign, relation, end in ((-1, ">=", low), (1, "<=", high)):
            fence = sign * round_above(sign * end + margin)
            # A reading that moves, as a temperature does, may yet pass zero; a count or a large amount not.
            if sign < 0 and fence < 0 <= low and not (wanders and trend <= 0 and 0 < low < 100 and low != 1):
                fence = 0
            if trend != sign:
                text = f"{column.symbol} {relation} {column.literal(fence)}"
                yield Proposal(text, "range", column.cell, topic=f"{column.symbol} {relation}", chance=0)


def _natural(column: SampledColumn, low: float, high: float) -> Iterator[Proposal]:
    """The limits that a column has by what it is."""
    for limit in (f">= {column.literal(low)}", f"<= {column.literal(high)}"):
        yield Proposal(f"{column.symbol} {limit}", "range", column.cell, chance=0, lasting=True)


def _is_share(column: SampledColumn, low: float, high: float) -> bool:
    """A measurement that reaches just 1 or 100, more than once, is a share or a percentage."""
    full = column.counts[np.searchsorted(column.levels, high)] > 1
    return bool(full and low >= 0 and high in (1, 100) and len(column.levels) > FEW_LEVELS)


def _ends(column: SampledColumn) -> tuple[float, float]:
    """The least and the greatest value, but for a few that are wild themselves."""
    values = np.repeat(column.levels, column.counts)
    few = max(1, int(GUARD_EXCEPTIONS * len(values)))
    low, high = values[few], values[-1 - few]
    reach = _WILD * (high - low) or np.inf
    values = values[(low - reach <= values) & (values <= high + reach)]
    return float(values[0]), float(values[-1])


def _drift(column: SampledColumn) -> tuple[int, bool]:
    """1 if its level rises throughout and -1 if it falls, and whether the level moves at all."""
    values = column.values[column.present]
    periods = np.sort(values[len(values) % _PERIODS :].reshape(_PERIODS, -1))
    low, middle, high = periods[:, np.array([1, 4, 7]) * periods.shape[1] // 8].T
    luck = 3 / np.sqrt(periods.shape[1])  # how far apart the medians of so few values may fall
    if np.ptp(middle) <= np.median(high - low) * (0.3 + luck) and not column.in_runs:
        return 0, False
    rises = np.sign(middle - middle[:, None])[np.triu_indices(_PERIODS, 1)]
    agreement = rises.sum() / max(np.count_nonzero(rises), 1)  # Goodman and Kruskal's gamma
    # One step, as from one kind of row to the next, is no growth, unless the column is a calendar.
    halves = np.abs(np.diff(middle[[0, _PERIODS // 2, -1]]))
    steady = column.in_runs or halves.min() > halves.max() / 10
    return int(np.sign(agreement)) * bool(abs(agreement) > 0.9 and steady), True


def lists(sample: RecordSample) -> Iterator[Proposal]:
    """The values of each category to which the later half of the sample brought next to nothing new."""
    half = sample.size // 2
    for column in sample.columns:
        listed = column.variable.values
        short = column.variable.inferred and 0 < len(listed) <= LONGEST_LIST
        if not short or column.filled < LEAST_ROWS or column.in_runs:
            continue
        early = column.count_by_level(np.arange(sample.size) < half)
        # A value that was seen before this sample is known from the list, unless columns share that list.
        shared = any(other is not column and other.variable.values == listed for other in sample.columns)
        known = column.levels[column.levels < len(listed)] if shared else range(len(listed))
        named = [*known, *(column.levels[code] for code in column.common(_LISTED_AFTER))]
        values = sorted(set(named))
        new = column.counts[(early == 0) | ~np.isin(column.levels, values)].sum()
        if len(column.levels) > 1 and len(values) <= LONGEST_LIST and new <= GUARD_EXCEPTIONS * column.filled:
            yield Proposal(column.among(values), "list", column.cell, topic=f"{column.symbol} in", chance=0)
