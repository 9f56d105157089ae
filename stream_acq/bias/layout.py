"""The shape of a problem: its grids of like cells, and their rows, columns, diagonals, blocks and windows.

A grid is an array of column numbers. A set of lines is a 2-D array with one line's columns in each row.
"""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from stream_acq.bias.domains import domain
from stream_acq.problem import Problem, Variable


def grids(problem: Problem, variables: Sequence[Variable]) -> list[np.ndarray]:
    """Each array of `variables`. Consecutive scalars of one type count as a vector, and consecutive vectors
    of one length and domain as a matrix, since that is how a spreadsheet holds them."""

    def likeness(variable: Variable) -> tuple:
        if not variable.shape:
            return variable.kind, variable.values
        return (variable.shape, domain(variable)) if len(variable.shape) == 1 else (variable.name,)

    stacks = (np.stack([problem.columns[v.name] for v in run]) for _, run in groupby(variables, likeness))
    return [stack.squeeze() for stack in stacks if stack.size > 1]


def unflattened(grid: np.ndarray) -> np.ndarray:
    """A vector of square length as a square, since a file without a header has lost its shape."""
    side = math.isqrt(grid.size)
    return grid.reshape(side, side) if grid.ndim == 1 and side > 2 and side * side == grid.size else grid


def along(grid: np.ndarray, axis: int) -> np.ndarray:
    return np.moveaxis(grid, axis, -1).reshape(-1, grid.shape[axis])


def rows(grid: np.ndarray) -> list[np.ndarray]:
    return [along(grid, -1)]


def columns(grid: np.ndarray) -> list[np.ndarray]:
    return [along(grid, axis) for axis in range(grid.ndim - 1)]


def blocks(grid: np.ndarray, shape: Sequence[int] | None = None) -> list[np.ndarray]:
    """The tilings of a matrix by blocks of `shape`; by default, of a square by blocks as large as a row.
    With more dimensions, a block is all the cells that share one index."""
    if grid.ndim > 2:
        return [np.moveaxis(grid, axis, 0).reshape(size, -1) for axis, size in enumerate(grid.shape)]
    if grid.ndim < 2:
        return []
    height, width = grid.shape
    shapes = [shape] if shape else [(k, width // k) for k in divisors(width) if height == width]
    return [
        grid.reshape(height // a, a, width // b, b).swapaxes(1, 2).reshape(-1, a * b)
        for a, b in shapes
        if height % a == 0 and width % b == 0
    ]


def diagonals(grid: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """A square's falling and its rising diagonals of two cells or more, each list longest first."""
    if grid.ndim != 2 or grid.shape[0] != grid.shape[1]:
        return [], []
    offsets = sorted(range(2 - len(grid), len(grid) - 1), key=abs)
    return [grid.diagonal(k) for k in offsets], [grid[:, ::-1].diagonal(k) for k in offsets]


def windows(grid: np.ndarray, length: int) -> list[np.ndarray]:
    """For each axis, every run of `length` cells along it: a view, whose last axis is the run."""
    return [
        np.lib.stride_tricks.sliding_window_view(np.moveaxis(grid, axis, -1), length, axis=-1)
        for axis, size in enumerate(grid.shape)
        if length <= size
    ]


def neighbours(grids: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of cells that are next to each other along an axis, in ascending order."""
    runs = [run.reshape(-1, 2) for grid in grids for run in windows(grid, 2)]
    left, right = np.unique(np.concatenate([np.empty((0, 2), np.int64), *runs]), axis=0).T
    return left, right


def all_pairs(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(len(cells), 1)
    return cells[first], cells[second]


def divisors(number: int) -> list[int]:
    """Those other than 1 and the number itself."""
    small = [k for k in range(2, math.isqrt(number) + 1) if number % k == 0]
    return sorted({*small, *(number // k for k in small)})
