"""How many solutions would break a constraint with a learned constant, if the constant were an accident.

Any sample has a largest value, and decoys say nothing about one variable alone. What marks a real bound is
that solutions crowd up to it and then stop; what marks an excluded value is a hole between its neighbours.
"""

import numpy as np

from stream_acq.sequential.columns import ABSOLUTE, HOLDS_INSIDE, Evaluator, Tables

_SPREAD_ROWS = 256
_BAND = 0.3  # the width of the band inside a bound, in standard deviations
_MOST_STEPS = 10


def beyond_edge(
    tables: Tables, codes: np.ndarray, solutions: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The solutions expected just past each candidate's constant, and over how many steps of the constant."""
    low, high = tables.ranges[codes[:, 0]].astype(np.float64).T
    absolute, hole = tables.flags[codes[:, 0], ABSOLUTE], ~tables.flags[codes[:, 0], HOLDS_INSIDE]
    upper = np.abs(high) <= np.abs(low)
    spread, whole = _spread(tables, codes, solutions[:_SPREAD_ROWS])
    band = np.where(whole, np.maximum(np.round(_BAND * spread), 1), _BAND * spread)

    def within(steps: int) -> np.ndarray:
        """Solutions within so many bands of the constant, on the side where the candidate holds."""
        depth = steps * band - whole
        start = np.where(hole, low - steps + 1, np.where(upper, high - depth, low))
        stop = np.where(hole, high + steps - 1, np.where(upper, high, low + depth))
        renumbered = codes.copy()
        renumbered[:, 0] = np.arange(len(codes))
        return Evaluator(tables.counting(start, stop, absolute), renumbered).counts(
            renumbered, solutions, threads
        )

    near = within(1)
    far = within(2) - near
    # A tail that thins out towards the bound would go on thinning out past it.
    expected = np.where(hole, far / 2, near * near / np.maximum(np.maximum(far, near), 1))
    return expected, np.where(hole, 1, np.where(whole, np.minimum(band, _MOST_STEPS), _MOST_STEPS))


def _spread(tables: Tables, codes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviation of what each candidate bounds, and whether its values are whole numbers."""
    absolute = tables.flags[codes[:, 0], ABSOLUTE]
    keys = (codes[:, 1].astype(np.int64) << 32 | codes[:, 2]) << 1 | absolute
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    columns = Evaluator(tables, codes[first]).columns(rows)
    left, right = (columns.values[columns.slots[codes[first, side]], : len(rows)] for side in (1, 2))
    values = np.where(absolute[first, None], np.abs(left - right), left - right)
    whole = (
        (values == np.round(values)).all(axis=1)
        if values.dtype.kind == "f"
        else np.ones(len(first), np.bool_)
    )
    return values.std(axis=1)[places], whole[places]
