"""Bandwidth colouring: transmitters that stand close together need channels that lie apart."""

from collections.abc import Iterator

import numpy as np

from bn_batch.common.compiling import kernel
from stream_acq.generators.base import PUBLISHED_COMPARISONS, Benchmark, check_range
from stream_acq.problem import Problem, Variable

_EDGES_PER_VARIABLE = 5
_WIDEST_GAP = 5
_BIAS = (
    PUBLISHED_COMPARISONS,
    {"family": "distance", "relations": [">="], "constants": [2, 3, 4, 5, 6, 7, 8]},
)


class Bandwidth(Benchmark):
    """Random points in a square. Each of the closest pairs gets a random gap."""

    def __init__(self, seed: int, variables: int = 100, values: int = 75) -> None:
        check_range("variables", variables, 20, 2000)
        # With fewer values a cluster of points may imply constraints beyond the target, or be uncolourable.
        check_range("values", values, 70, 1000)
        self.values = values
        self.problem = Problem("bandwidth", (Variable("channel", "int", 1, values, (variables,)),), _BIAS)
        rng = np.random.default_rng(seed)
        points = rng.random(variables) + 1j * rng.random(variables)
        first, second = np.triu_indices(variables, 1)
        closest = np.sort(np.argsort(abs(points[first] - points[second]))[: _EDGES_PER_VARIABLE * variables])
        gaps = rng.integers(1, _WIDEST_GAP, len(closest), endpoint=True)
        self.edges = np.column_stack([first[closest], second[closest], gaps])

    @property
    def rules(self) -> dict[str, list[str]]:
        return {"gaps": [_apart(*edge) for edge in self.edges.tolist()]}

    def _consequences(self) -> Iterator[str]:
        return (_apart(a, b, narrower) for a, b, gap in self.edges.tolist() for narrower in range(1, gap))

    def satisfied(self, rows: np.ndarray) -> np.ndarray:
        first, second, gaps = self.edges.T
        return (abs(rows[:, first] - rows[:, second]) >= gaps).all(axis=1)

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        arcs = np.concatenate([self.edges, self.edges[:, [1, 0, 2]]])
        arcs = arcs[np.argsort(arcs[:, 0], kind="stable")]
        starts = np.searchsorted(arcs[:, 0], np.arange(self.problem.variables[0].size + 1))
        rows = _colourings(n, self.values, arcs, starts, rng)
        return rows[rows.all(axis=1)]


def _apart(a: int, b: int, gap: int) -> str:
    return f"channel[{a}] != channel[{b}]" if gap == 1 else f"abs(channel[{a}] - channel[{b}]) >= {gap}"


@kernel
def _colourings(
    n: int, values: int, arcs: np.ndarray, starts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Colour the variables in random order, each with a random free value. A dead end leaves a zero."""
    rows = np.zeros((n, len(starts) - 1), np.int16)
    order = np.arange(rows.shape[1])
    for row in rows:
        for done in range(len(order)):
            pick = done + int(rng.random() * (len(order) - done))
            order[done], order[pick] = order[pick], order[done]
            for _ in range(4 * values):
                value, free = 1 + int(rng.random() * values), True
                for arc in range(starts[order[done]], starts[order[done] + 1]):
                    other = row[arcs[arc, 1]]
                    free &= (other == 0) | (abs(value - other) >= arcs[arc, 2])
                if free:
                    row[order[done]] = value
                    break
    return rows
