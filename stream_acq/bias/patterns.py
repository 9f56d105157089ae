"""Groups of like candidates, which tend to hold or fail together so that their evidence may be pooled."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from stream_acq.bias import layout
from stream_acq.bias.parts import Alike
from stream_acq.problem import Problem

# A larger part needs so many examples that its candidates have evidence of their own.
MAX_POOLED = 1_000_000

Groups = Callable[[], Iterable[np.ndarray]]
Patterns = Callable[[], Iterable[Alike]]


def for_each_test(groups: Groups, subjects: int, tests: int) -> Patterns:
    """The patterns of a part that applies each of `tests` to each of `subjects`: one test on one group."""

    def patterns() -> Iterator[Alike]:
        if subjects * tests <= MAX_POOLED:
            distinct = {group.tobytes(): group for group in groups() if len(group) > 1}
            yield from (Alike(group * tests, tests) for group in distinct.values())

    return patterns


def by_key(members: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """`members` split into groups of equal key."""
    order = np.argsort(keys, kind="stable")
    ordered, cuts = members[order], (np.flatnonzero(np.diff(keys[order])) + 1).tolist()
    return [ordered[start:stop] for start, stop in pairwise([0, *cuts, len(ordered)])]


def places(problem: Problem, grid: np.ndarray) -> np.ndarray:
    """Each cell's place in the flattened grid, or -1."""
    place = np.full(len(problem.cells), -1)
    place[grid.ravel()] = np.arange(grid.size)
    return place


def of_cells(problem: Problem, cells: np.ndarray) -> Iterator[np.ndarray]:
    """Places in `cells`: all of them, each grid, and each of its rows and columns."""
    yield np.arange(len(cells))
    place = places(problem, cells)
    for grid in layout.grids(problem, problem.variables):
        for line in (grid.ravel(), *(line for axis in range(grid.ndim) for line in layout.along(grid, axis))):
            yield place[line][place[line] >= 0]


def of_pairs(problem: Problem, left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    """Places in a list of pairs of cells: all of them and, in each grid, those at the same offset, those
    within one line, and those within any line of a kind."""
    yield np.arange(len(left))
    for grid in layout.grids(problem, problem.variables):
        place = places(problem, grid)
        inside = np.flatnonzero((place[left] >= 0) & (place[right] >= 0))
        yield inside
        first, second = place[left[inside]], place[right[inside]]
        yield from by_key(inside, offsets(grid.shape, first, second))
        square = layout.unflattened(np.arange(grid.size).reshape(grid.shape))
        for lines in layout.rows(square) + layout.columns(square) + layout.blocks(square):
            line = _line_numbers(grid.size, lines)
            within = line[first] == line[second]
            yield inside[within]
            yield from by_key(inside[within], line[first[within]])
        falling, rising = (_line_numbers(grid.size, lines) for lines in layout.diagonals(square))
        yield inside[(falling[first] == falling[second]) | (rising[first] == rising[second])]
        # A vector may be a flattened matrix of any width.
        for width in layout.divisors(grid.size) if grid.ndim == 1 else ():
            yield inside[first // width == second // width]
            yield inside[first % width == second % width]


def offsets(shape: Sequence[int], first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A key that is equal for pairs of places that lie the same steps apart along every axis."""
    steps = np.subtract(np.unravel_index(second, shape), np.unravel_index(first, shape))
    return np.ravel_multi_index(tuple(steps + np.array(shape)[:, None]), [2 * size for size in shape])


def _line_numbers(size: int, lines: Iterable[np.ndarray]) -> np.ndarray:
    numbers = -1 - np.arange(size)
    for number, line in enumerate(lines):
        numbers[line] = number
    return numbers
