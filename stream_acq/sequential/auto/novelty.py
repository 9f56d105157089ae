"""Counts only what is new: a solution that is much like the one before it is little further evidence.

In shuffled rows, a quantity is as often further from its next value as from a distant one. In a sorted
column, one that grows with time, or a chain of small edits, it seldom is.
"""

import numpy as np

from bn_batch.common.compiling import lean_kernel
from stream_acq.bias.vocabulary import CLAUSE
from stream_acq.sequential.auto.tuning import ALIKE, FAINT
from stream_acq.sequential.columns import Evaluator, Tables, distinct_quantities

_GLANCED_AT, _VALUES_AT_ONCE = 256, 1 << 20  # limits on the work


def novelty(tables: Tables, codes: np.ndarray, solutions: np.ndarray) -> tuple[np.ndarray, float]:
    """What a solution is worth to each candidate, and as a whole row, as shares of an independent one."""
    count = len(solutions)
    distant = (np.arange(count - 1) + round(count / np.e)) % count
    trios = np.stack([np.arange(count - 1), np.arange(1, count), distant])
    glance = solutions[trios[:, :: 1 + count // _GLANCED_AT].ravel()].T
    moves = np.zeros((len(glance), 2))
    _count_moves(np.ascontiguousarray(glance, tables.dtype), moves)
    further, closer = np.vstack([moves, moves.sum(axis=0)]).T
    if not len(codes) or (ALIKE * further + FAINT * np.sqrt(closer) >= closer).all():
        return np.ones(len(codes)), 1.0
    usual = float(_worth(moves.sum(axis=0), 1))
    clauses = codes[:, 0] == CLAUSE
    relations = np.concatenate([codes[~clauses, :3], tables.literals[codes[clauses, 1:].ravel()]])
    distinct, places = distinct_quantities(tables, relations)
    evaluator, moves = Evaluator(tables, distinct), np.zeros((len(distinct), 2))
    step = min(evaluator.block, 1 + _VALUES_AT_ONCE // len(distinct))
    for start in range(0, count - 1, step):
        rows = solutions[trios[:, start : start + step].ravel()]
        _count_moves(evaluator.quantities(distinct, rows), moves)
    of_relations, of_literals = np.split(_worth(moves, usual)[places], [np.count_nonzero(~clauses)])
    worth = np.empty(len(codes))
    worth[~clauses], worth[clauses] = of_relations, of_literals.reshape(-1, codes.shape[1] - 1).max(axis=1)
    return worth, usual


def _worth(moves: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    """A quantity that never moves is worth what is `usual` among the cells."""
    return np.minimum((ALIKE * moves[..., 0] + usual) / (moves[..., 1] + 1), 1)


@lean_kernel
def _count_moves(values: np.ndarray, moves: np.ndarray) -> None:
    """A row of `values` has some values, then the next ones, then distant ones."""
    count = values.shape[1] // 3
    for quantity in range(len(values)):
        now, soon, later = values[quantity], values[quantity, count:], values[quantity, 2 * count :]
        further = closer = 0
        for i in range(count):
            step, leap = abs(soon[i] - now[i]), abs(later[i] - now[i])
            further, closer = further + (step > leap), closer + (step < leap)
        moves[quantity, 0] += further
        moves[quantity, 1] += closer
