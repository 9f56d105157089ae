"""Latin squares and Sudoku grids.

A solution is a random symmetry of one of many squares found by random search. The symmetries make all cells
and values alike, and the search keeps the regularities of any one square out of the sample.
"""

import random
from abc import abstractmethod
from functools import cached_property
from itertools import combinations

import numpy as np

from stream_acq.bias import layout
from stream_acq.generators.base import PUBLISHED_COMPARISONS, Benchmark, check_range
from stream_acq.problem import Problem, Variable

_SEARCHED = 64


class _Square(Benchmark):
    def __init__(self, name: str, seed: int, size: int) -> None:
        self.seed, self.size = seed, size
        self.problem = Problem(
            name, (Variable("grid", "int", 1, size, (size, size)),), (PUBLISHED_COMPARISONS,)
        )
        grid = self.problem.columns["grid"]
        self.lines = {"rows": grid, "columns": grid.T}

    @abstractmethod
    def _search(self, rng: random.Random) -> list[list[int]]:
        """One solution, with values from zero."""

    def _line_orders(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return _permutations(rng, n, self.size)

    @cached_property
    def rules(self) -> dict[str, list[str]]:
        names = [cell.symbol for cell in self.problem.cells]
        rules: dict[str, list[str]] = {name: [] for name in self.lines}
        owners: dict[tuple[int, int], str] = {}
        for name, lines in self.lines.items():
            for line in lines.tolist():
                for pair in combinations(line, 2):
                    owners.setdefault(pair, name)
        for (first, second), name in owners.items():
            rules[name].append(f"{names[first]} != {names[second]}")
        return rules

    def satisfied(self, rows: np.ndarray) -> np.ndarray:
        candidates = np.arange(len(rows))
        for line in np.concatenate(list(self.lines.values())):
            seen = np.bitwise_or.reduce(1 << rows[candidates[:, None], line].astype(np.int64), axis=1)
            candidates = candidates[np.bitwise_count(seen) == self.size]
        return np.isin(np.arange(len(rows)), candidates)

    @cached_property
    def _searched(self) -> np.ndarray:
        rng = random.Random(self.seed)
        squares = np.array([self._search(rng) for _ in range(_SEARCHED)], np.int8)
        return np.concatenate([squares, squares.swapaxes(1, 2)])

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.integers(len(self._searched), size=(n, 1, 1))
        rows, columns = self._line_orders(n, rng), self._line_orders(n, rng)
        squares = self._searched[chosen, rows[:, :, None], columns[:, None, :]].reshape(n, -1)
        return np.take_along_axis((_permutations(rng, n, self.size) + 1).astype(np.int8), squares, axis=1)


class Latin(_Square):
    def __init__(self, seed: int, size: int = 10) -> None:
        check_range("size", size, 3, 60)
        super().__init__("latin", seed, size)

    def _search(self, rng: random.Random) -> list[list[int]]:
        """Row by row, match columns to values that they lack. Hall's theorem says that this never fails."""
        lacking = [list(range(self.size)) for _ in range(self.size)]
        square = []
        for _ in range(self.size):
            holder: dict[int, int] = {}
            for column in rng.sample(range(self.size), self.size):
                rng.shuffle(lacking[column])
                _augment(column, lacking, holder, set())
            for value, column in holder.items():
                lacking[column].remove(value)
            square.append(sorted(holder, key=holder.__getitem__))
        return square


class Sudoku(_Square):
    def __init__(self, seed: int) -> None:
        super().__init__("sudoku", seed, 9)
        self.lines["blocks"] = layout.blocks(self.problem.columns["grid"])[0]

    def _search(self, rng: random.Random) -> list[list[int]]:
        square = [[0] * 9 for _ in range(9)]
        in_row, in_column, in_block = ([0] * 9 for _ in range(3))

        def fill(cell: int) -> bool:
            if cell == 81:
                return True
            row, column = divmod(cell, 9)
            block = row // 3 * 3 + column // 3
            before = in_row[row], in_column[column], in_block[block]
            free = [value for value in range(9) if not (before[0] | before[1] | before[2]) >> value & 1]
            rng.shuffle(free)
            for value in free:
                square[row][column] = value
                in_row[row], in_column[column], in_block[block] = (used | 1 << value for used in before)
                if fill(cell + 1):
                    return True
            in_row[row], in_column[column], in_block[block] = before
            return False

        fill(0)
        return square

    def _line_orders(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """The three bands in any order, and the three lines of each band."""
        return (3 * _permutations(rng, n, 3).reshape(-1, 1) + _permutations(rng, 3 * n, 3)).reshape(n, 9)


def _permutations(rng: np.random.Generator, n: int, size: int) -> np.ndarray:
    return rng.permuted(np.broadcast_to(np.arange(size), (n, size)), axis=1)


def _augment(column: int, lacking: list[list[int]], holder: dict[int, int], tried: set[int]) -> bool:
    """Give the column a value, moving other columns to other values if need be."""
    for value in sorted(lacking[column], key=holder.__contains__):
        if value not in tried:
            tried.add(value)
            if value not in holder or _augment(holder[value], lacking, holder, tried):
                holder[value] = column
                return True
    return False
