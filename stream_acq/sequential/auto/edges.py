"""How many solutions would break a constraint with a learned constant, if the constant were an accident.

Any sample has a largest value, and decoys say nothing about one variable alone. What marks a real bound is
that solutions crowd up to it and then stop; what marks an excluded value is a hole between its neighbours.
"""

import numpy as np

from stream_acq.sequential.columns import ABSOLUTE, HOLDS_INSIDE, Evaluator, Tables

_SPREAD_ROWS = 256
_BAND = 0.3  # the widest band inside a bound, in standard deviations
_FEWEST_NEAR, _SHARE_NEAR = 40, 0.02  # the band narrows while it holds so many solutions
_HALVINGS = 12
_MOST_STEPS = 10


def beyond_edge(
    tables: Tables, codes: np.ndarray, solutions: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The solutions expected just past each candidate's constant, and over how many steps of the constant."""
    expected, steps = np.zeros(len(codes)), np.ones(len(codes))
    bound = tables.flags[codes[:, 0], HOLDS_INSIDE]
    if bound.any():
        expected[bound], steps[bound] = _past_bounds(tables, codes[bound], solutions, threads)
    if not bound.all():
        expected[~bound] = _in_holes(tables, codes[~bound], solutions, threads)
    return expected, steps


def _between(
    tables: Tables,
    codes: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    solutions: np.ndarray,
    threads: int,
) -> np.ndarray:
    """How many solutions put each candidate's term from `start` to `stop`."""
    renumbered = codes.copy()
    renumbered[:, 0] = np.arange(len(codes))
    counting = tables.counting(start, stop, tables.flags[codes[:, 0], ABSOLUTE])
    return Evaluator(counting, renumbered).counts(renumbered, solutions, threads)


def _in_holes(tables: Tables, codes: np.ndarray, solutions: np.ndarray, threads: int) -> np.ndarray:
    value = tables.ranges[codes[:, 0], 0].astype(np.float64)
    below, above = (_between(tables, codes, value + at, value + at + 1, solutions, threads) for at in (-2, 1))
    # Beside a peak, every value looks like a hole from one side. Names and truth values have no sides.
    named = [cell.variable.kind in ("bool", "category") for cell in tables.vocabulary.problem.cells]
    unordered = np.isin(codes[:, 1], np.flatnonzero(named))
    return np.where(unordered, np.maximum(below, above), np.minimum(below, above)) / 2


def _past_bounds(
    tables: Tables, codes: np.ndarray, solutions: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    low, high = tables.ranges[codes[:, 0]].astype(np.float64).T
    upper = np.abs(high) <= np.abs(low)
    spread, whole = _spread(tables, codes, solutions[:_SPREAD_ROWS])

    def within(chosen: np.ndarray, width: np.ndarray) -> np.ndarray:
        """Solutions within `width` of the constant, on the side where the candidate holds."""
        depth = width - whole[chosen]
        start = np.where(upper[chosen], high[chosen] - depth, low[chosen])
        return _between(
            tables,
            codes[chosen],
            start,
            np.where(upper[chosen], high[chosen], start + depth),
            solutions,
            threads,
        )

    band = np.where(whole, np.maximum(np.round(_BAND * spread), 1), _BAND * spread)
    every, enough = np.arange(len(codes)), max(_FEWEST_NEAR, _SHARE_NEAR * len(solutions))
    near = within(every, band)
    # On a skewed column the wide band reaches the peak, and hides how thin the tail is.
    narrowing, thinning = every, np.ones(len(codes))
    for _ in range(_HALVINGS):
        narrowing = narrowing[(near[narrowing] > enough) & (band[narrowing] > whole[narrowing])]
        if not len(narrowing):
            break
        half = np.where(whole[narrowing], band[narrowing] // 2, band[narrowing] / 2)
        inside = within(narrowing, half)
        still = inside >= enough
        thinning[narrowing[~still]] = (
            (inside + 2 * np.sqrt(inside) + 1)
            / np.maximum(near[narrowing] - inside, 1)
            * (band[narrowing] / half - 1)
        )[~still]
        narrowing = narrowing[still]
        band[narrowing], near[narrowing] = half[still], inside[still]
    far = within(every, 2 * band) - near
    # A tail that thins out towards the bound would go on thinning out past it.
    expected = near * np.minimum(near / np.maximum(far, 1), 1) * np.minimum(thinning, 1) ** 2
    return expected, np.where(whole, np.minimum(band, _MOST_STEPS), _MOST_STEPS)


def _spread(tables: Tables, codes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviation of what each candidate bounds, and whether its values are whole numbers."""
    absolute = tables.flags[codes[:, 0], ABSOLUTE]
    keys = (codes[:, 1].astype(np.int64) << 32 | codes[:, 2]) << 1 | absolute
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    columns = Evaluator(tables, codes[first]).columns(rows)
    left, right = (columns.values[columns.slots[codes[first, side]], : len(rows)] for side in (1, 2))
    values = np.where(absolute[first, None], np.abs(left - right), left - right)
    whole = (
        ~(np.abs(values - np.round(values)) > 0).any(axis=1)
        if values.dtype.kind == "f"
        else np.ones(len(first), np.bool_)
    )
    return np.ma.masked_invalid(values).std(axis=1).filled(0)[places], whole[places]
