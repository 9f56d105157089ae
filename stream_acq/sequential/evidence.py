"""Log-likelihood ratios that compare how often two groups of examples violate a candidate."""

import math

import numpy as np

from bn_batch.common.compiling import inner, lean_kernel

Numbers = np.ndarray | float


@inner
def surprise(r: float, a: float, share: float) -> float:
    """Nats of evidence that r's share of r + a lies below `share`; negative where it lies above."""
    total, nats = r + a, 0.0
    if r > 0:
        nats += r * math.log(r / (total * max(share, 1e-300)))
    if a > 0:
        nats += a * math.log(a / (total * max(1 - share, 1e-300)))
    return nats if r <= total * share else -nats


@inner
def rarer(r: float, solutions: float, a: float, others: float) -> float:
    """Nats of evidence that r in `solutions` is a lower rate than a in `others`."""
    return max(0.0, surprise(r, a, solutions / (solutions + others))) if solutions > 0 and others > 0 else 0.0


def contrast(r: Numbers, solutions: Numbers, a: Numbers, others: Numbers) -> np.ndarray:
    """`rarer` over arrays."""
    table = as_table(r, solutions, a, others)
    _contrast(table)
    return table[0]


def as_table(*rows: Numbers) -> np.ndarray:
    """Arrays and numbers as the rows of one array, so that a kernel is compiled for one type."""
    table = np.empty((len(rows), np.broadcast(*rows).size))
    for place, row in enumerate(rows):
        table[place] = row
    return table


@lean_kernel
def _contrast(table: np.ndarray) -> None:
    for c in range(table.shape[1]):
        table[0, c] = rarer(table[0, c], table[1, c], table[2, c], table[3, c])
