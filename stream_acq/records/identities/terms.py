"""What identities and bounds are made of: columns, the times between events, and products."""

from typing import NamedTuple

import numpy as np

from stream_acq.problem.values import SECOND, UNITS
from stream_acq.records.sample import Duration, SampledColumn

EXACT = 1e-10  # a relative error that floating point alone explains
_ROUNDED_ABOVE = 24  # a column with so few values holds counts or listed rates, which are exact


class Addend(NamedTuple):
    """`noise` is the width of the interval that rounding leaves its true value in."""

    text: str
    cells: tuple[int, ...]
    values: np.ndarray
    unit: float
    noise: float
    is_whole: bool = False
    column: SampledColumn | None = None  # if it is just that
    factors: tuple[Addend, ...] = ()

    @property
    def is_duration(self) -> bool:
        """If so, its values are in seconds."""
        return len(self.cells) == 2 and not self.factors

    @property
    def has_gaps(self) -> bool:
        """Whether it may be missing in some rows."""
        return self.column is None or self.column.filled < len(self.values)


def column_term(column: SampledColumn) -> Addend:
    noise = column.unit if len(column.levels) > _ROUNDED_ABOVE else 0.0
    whole = column.variable.kind != "real" and column.unit == 1
    return Addend(column.symbol, (column.cell,), column.values, column.unit, noise, whole, column)


def duration_term(duration: Duration) -> Addend:
    unit = duration.unit / SECOND
    noise = unit if duration.unit < UNITS["hours"] else 0.0
    return Addend(
        duration.symbol, (duration.cell, duration.start.cell), duration.values / SECOND, unit, noise
    )


def distinct(values: np.ndarray) -> np.ndarray:
    """How many different values each column has."""
    ordered = np.sort(values, axis=0)
    return 1 + (ordered[1:] != ordered[:-1]).sum(axis=0)
