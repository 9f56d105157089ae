"""The columns of a table in the form that scoring and fitting read."""

from dataclasses import dataclass

import numpy as np

from bn_batch.columns import distinct
from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.statistics import Statistics

MOST_LEVELS = 65_535
_ROWS_PER_BLOCK = 2048


@dataclass(frozen=True)
class Data:
    """Every array is indexed by column. Entries that do not apply to a column's kind are zero."""

    names: list[str]
    rows: int
    discrete: Array
    levels: list[list[str]]
    """The categories seen in each discrete column."""
    codes: Array
    """(columns, stored rows) uint16 indices into `levels`."""
    weights: Array
    numbers: Array
    """(stored rows, real columns), for a mixed table only."""
    mean: Array
    scatter: Array
    """Cross-products about the mean."""

    @property
    def level_counts(self) -> Array:
        return np.array([max(1, len(levels)) for levels in self.levels], np.int64)

    @property
    def constant(self) -> Array:
        return np.where(self.discrete, self.level_counts == 1, np.diag(self.scatter) == 0)

    def named(self, flags: Array) -> str:
        return named(self.names, flags)


def named(names: list[str], flags: Array) -> str:
    """The flagged columns, for a message."""
    return listed([names[column] for column in np.flatnonzero(flags)])


def listed(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def prepare(statistics: Statistics) -> Data:
    categories, weights, numbers = statistics.stored_rows()
    count = len(statistics.names)
    codes = np.zeros((count, len(weights)), np.uint16)
    levels: list[list[str]] = [[] for _ in range(count)]
    for column, values in zip(np.flatnonzero(statistics.discrete), _transposed(categories), strict=True):
        name = statistics.names[column]
        seen, codes[column] = distinct(values)
        if len(seen) > MOST_LEVELS:
            raise InputError(f"{name} has {len(seen)} categories, over the limit of {MOST_LEVELS}")
        labels = statistics.labels.get(name, [])
        levels[column] = [labels[code] if 0 <= code < len(labels) else str(code) for code in seen.tolist()]
    real = np.flatnonzero(~statistics.discrete)
    mean, scatter = np.zeros(count), np.zeros((count, count))
    mean[real], scatter[np.ix_(real, real)] = statistics.mean, statistics.scatter
    return Data(
        statistics.names, statistics.rows, statistics.discrete, levels, codes, weights, numbers, mean, scatter
    )


def _transposed(rows: Array) -> Array:
    """Block by block, which keeps both sides in the processor's cache."""
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for first in range(0, len(rows), _ROWS_PER_BLOCK):
        columns[:, first : first + _ROWS_PER_BLOCK] = rows[first : first + _ROWS_PER_BLOCK].T
    return columns
