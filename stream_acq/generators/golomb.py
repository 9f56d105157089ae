"""Golomb rulers: ascending marks, no two pairs of which are the same distance apart."""

from functools import cached_property
from itertools import combinations

import numpy as np

from bn_batch.common.compiling import kernel
from stream_acq.generators.base import PUBLISHED_COMPARISONS, Benchmark, check_range
from stream_acq.problem import Problem, Variable


class Golomb(Benchmark):
    def __init__(self, seed: int, marks: int = 12) -> None:
        check_range("marks", marks, 3, 50)
        self.marks = marks
        # About the shortest ruler on which marks placed at random seldom reach a dead end.
        self.length = marks**3 // 7 + 2 * marks
        bias = (PUBLISHED_COMPARISONS, {"family": "distance-pairs"})
        self.problem = Problem("golomb", (Variable("mark", "int", 0, self.length, (marks,)),), bias)

    @cached_property
    def rules(self) -> dict[str, list[str]]:
        pairs = list(combinations((cell.symbol for cell in self.problem.cells), 2))
        return {
            "order": [f"{a} {relation} {b}" for a, b in pairs for relation in ("<=", "!=")],
            "distances": [f"abs({a} - {b}) != abs({c} - {d})" for (a, b), (c, d) in combinations(pairs, 2)],
        }

    def satisfied(self, rows: np.ndarray) -> np.ndarray:
        first, second = np.triu_indices(self.marks, 1)
        distances = np.sort(rows[:, second] - rows[:, first], axis=1)
        return (distances[:, 0] > 0) & np.diff(distances, axis=1).all(axis=1)

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return np.sort(_rulers(n, self.marks, self.length, rng), axis=1)


@kernel
def _rulers(n: int, marks: int, length: int, rng: np.random.Generator) -> np.ndarray:
    rulers = np.empty((n, marks), np.int64)
    used = np.empty(length + 1, np.bool_)
    for ruler in rulers:
        placed = failures = 0
        while placed < marks:
            if placed == 0:
                used[:] = False
                used[0] = True
            mark, fitted = int(rng.random() * (length + 1)), 0
            while fitted < placed and not used[abs(mark - ruler[fitted])]:
                used[abs(mark - ruler[fitted])] = True
                fitted += 1
            if fitted == placed:
                ruler[placed], placed, failures = mark, placed + 1, 0
                continue
            for other in range(fitted):
                used[abs(mark - ruler[other])] = False
            failures += 1
            if failures > length:
                placed = 0
    return rulers
