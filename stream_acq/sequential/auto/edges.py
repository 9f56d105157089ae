"""How many solutions would break a constraint with a learned constant, if the constant were an accident.

Any sample has a largest value, and decoys say nothing about one variable alone. What marks a real bound is
that solutions crowd up to it and then stop; what marks an excluded value is a hole between its neighbours.
"""

import numpy as np

from stream_acq.sequential.auto.tuning import BAND, CROWD, FEWEST_IN_CROWD, STEPS
from stream_acq.sequential.columns import ABSOLUTE, HOLDS_INSIDE, Evaluator, Tables, distinct_quantities

_SPREAD_ROWS, _HALVINGS = 256, 12  # limits on the work
# The rows of a table of edges.
EXPECTED = 0  # the solutions that would lie just past the constant
SPAN = 1  # over how many steps of the constant
STRAYS = 2  # the solutions that do lie there, if any come near the edge; otherwise infinity
INSIDE = 3  # the solutions near the edge


def edges_of(tables: Tables, codes: np.ndarray, solutions: np.ndarray, threads: int) -> np.ndarray:
    def between(chosen: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """How many solutions put each chosen candidate's quantity from `one` to the `other`."""
        renumbered = codes.take(chosen, axis=0)
        absolute = tables.flags[renumbered[:, 0], ABSOLUTE]
        renumbered[:, 0] = np.arange(len(chosen))
        counting = tables.counting(np.minimum(one, other), np.maximum(one, other), absolute)
        return Evaluator(counting, renumbered).counts(renumbered, solutions, threads)

    low, high = tables.ranges[codes[:, 0]].astype(np.float64).T
    edges = np.tile([[0], [1], [np.inf], [0]], len(codes))
    is_bound = tables.flags[codes[:, 0], HOLDS_INSIDE]
    if len(holes := np.flatnonzero(~is_bound)):
        below, above = (between(holes, low[holes] + at, low[holes] + at + 1) for at in (-2, 1))
        # Beside a peak, every value looks like a hole from one side.
        edges[EXPECTED, holes] = np.minimum(below, above) / 2
    if not len(bounds := np.flatnonzero(is_bound)):
        return edges

    upper = (np.abs(high) <= np.abs(low))[bounds]
    constant, inwards = np.where(upper, high[bounds], low[bounds]), np.where(upper, -1, 1)
    spread, whole = _spread(tables, codes[bounds], solutions[:: -(-len(solutions) // _SPREAD_ROWS)].copy())

    def within(chosen: np.ndarray, width: np.ndarray) -> np.ndarray:
        depth = (width - whole[chosen]) * inwards[chosen]
        return between(bounds[chosen], constant[chosen], constant[chosen] + depth)

    band = np.where(whole, np.maximum(np.round(BAND * spread), 1), BAND * spread)
    every, crowd = np.arange(len(bounds)), max(FEWEST_IN_CROWD, CROWD * len(solutions))
    near = within(every, band)
    # On a skewed column the wide band reaches the peak, and hides how thin the tail is.
    narrowing, thinning = every, np.ones(len(bounds))
    for _ in range(_HALVINGS):
        narrowing = narrowing[(near[narrowing] > crowd) & (band[narrowing] > whole[narrowing])]
        if not len(narrowing):
            break
        half = np.where(whole[narrowing], band[narrowing] // 2, band[narrowing] / 2)
        inner = within(narrowing, half)
        still = inner >= crowd
        density = (np.sqrt(inner) + 1) ** 2 / np.maximum(near[narrowing] - inner, 1)
        thinning[narrowing[~still]] = (density * (band[narrowing] / half - 1))[~still]
        narrowing = narrowing[still]
        band[narrowing], near[narrowing] = half[still], inner[still]
    crowded = np.flatnonzero(near)
    far = np.zeros(len(bounds))
    far[crowded] = within(crowded, 2 * band[crowded]) - near[crowded]
    # A tail that thins out towards the bound would go on thinning out past it.
    edges[EXPECTED, bounds] = near * np.minimum(near / np.maximum(far, 1), 1) * np.minimum(thinning, 1) ** 2
    edges[SPAN, bounds], edges[INSIDE, bounds] = np.where(whole, np.minimum(band, STEPS), STEPS), near + far
    edge, outwards = constant[crowded], -inwards[crowded]
    first = np.where(whole[crowded], edge + outwards, np.nextafter(edge, outwards * np.inf))
    edges[STRAYS, bounds[crowded]] = between(bounds[crowded], first, edge + outwards * band[crowded])
    return edges


def _spread(tables: Tables, codes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviation of what each candidate bounds, and whether its values are whole numbers."""
    distinct, places = distinct_quantities(tables, codes)
    values = np.sort(Evaluator(tables, distinct).quantities(distinct, rows), axis=1)
    present = np.count_nonzero(values == values, axis=1, keepdims=True)  # NaN is sorted last
    # All but the outliers span about four deviations, whatever the shape.
    wild = (CROWD * present).astype(np.int64)
    ends = np.take_along_axis(values, np.hstack([wild, present - 1 - wild]), axis=1)
    least, most = ends.T.astype(np.float64)
    whole = np.count_nonzero(values > np.floor(values), axis=1) == 0
    return np.nan_to_num(most - least)[places] / 4, whole[places]
