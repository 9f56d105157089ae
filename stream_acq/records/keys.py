"""Columns, or pairs of them, whose values never repeat."""

import itertools
import re

import numpy as np

from stream_acq.records.dependencies import MOST_PAIRED, can_be_key, paired
from stream_acq.records.guards import LEAST_ROWS
from stream_acq.records.proposal import FEW_EXCEPTIONS, Proposal
from stream_acq.records.sample import RecordSample, SampledColumn, convincing, evidence

_GLANCE = 1536
_NAMED_AS_ID = re.compile(r"(?i:(^|[\W_])(id|key|no|nr|number))$|[a-z](Id|ID|Key|No|Number)$")


def keys(sample: RecordSample) -> list[Proposal]:
    """Each single key, or failing those the pair that would repeat most by chance."""
    columns = [column for column in sample.columns if can_be_key(column) and column.filled >= LEAST_ROWS]
    # A file that gives one station after another repeats its times only in a later stretch.
    blocks = [c for c in sample.columns if len(c.variable.values) > 1 and (c.in_runs or len(c.levels) == 1)]
    found = [[*blocks[: column.variable.is_time], column] for column in columns if _is_key(sample, column)]
    if not found and (pair := _best_pair(sample, columns)):
        found = [pair]
    texts = [f"unique({', '.join(column.symbol for column in key)})" for key in found]
    return [
        Proposal(text, "key", key[-1].cell, chance=0, lasting=len(key) == 1)
        for text, key in zip(texts, found, strict=True)
    ]


def _is_key(sample: RecordSample, column: SampledColumn) -> bool:
    repeated = column.filled - len(column.levels)
    if repeated > FEW_EXCEPTIONS * column.filled:
        return False
    if _NAMED_AS_ID.search(column.variable.name):
        return True
    if column.variable.kind in ("text", "category"):
        return column.filled >= 2 * LEAST_ROWS
    # Amounts and times that are merely many fall on the same value half as often as on neighbouring ones.
    gaps = np.diff(column.levels).astype(np.int64)
    expected = int(np.count_nonzero(gaps == np.gcd.reduce(gaps))) / 2
    nats = evidence(column.filled, repeated, expected / column.filled)
    return repeated <= expected / 20 and convincing(nats, sample.cost(1))


def _best_pair(sample: RecordSample, columns: list[SampledColumn]) -> list[SampledColumn] | None:
    columns = sorted(columns, key=lambda column: column.is_number)[:MOST_PAIRED]
    coincidence, options = {column: _coincidence(column) for column in columns}, []
    for first, second in itertools.combinations(columns, 2):
        filled = min(first.filled, second.filled)
        expected = min(filled**2 / 2 * coincidence[first] * coincidence[second], filled / 2)
        if len(first.levels) * len(second.levels) >= filled and convincing(expected, sample.cost(2)):
            options.append((expected, first, second))
    for expected, first, second in sorted(options, key=lambda option: -option[0]):
        # The first rows alone have too many repeats of most pairs.
        if all(
            _repeated(paired(first, second, rows)) <= expected * FEW_EXCEPTIONS for rows in (_GLANCE, None)
        ):
            return sorted((first, second), key=lambda column: column.cell)
    return None


def _repeated(key: np.ndarray) -> int:
    key = np.sort(key)
    return int(np.count_nonzero((key[1:] == key[:-1]) & (key[1:] >= 0)))


def _coincidence(column: SampledColumn) -> float:
    """The chance that two different rows have the same value."""
    return float(column.counts @ (column.counts - 1)) / (column.filled * (column.filled - 1))
