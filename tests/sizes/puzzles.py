"""Small problems with plain checkers, and their solutions by search or by shuffling."""

import itertools
from functools import cache

import numpy as np

from stream_acq import Learner


def learner_of(solutions, low, high, **others):
    """Of an array `x`, and of further variables with the same domain."""
    arrays = {"x": np.asarray(solutions)} | {name: np.asarray(values) for name, values in others.items()}
    variables = {
        name: {"domain": [low, high]} | ({"shape": list(values.shape[1:])} if values.ndim > 1 else {})
        for name, values in arrays.items()
    }
    learner = Learner({"name": "puzzle", "variables": variables})
    learner.learn_many(np.hstack([flat(values) for values in arrays.values()]))
    return learner


def flat(arrays):
    return np.reshape(arrays, (len(arrays), -1))


def some(solutions, count, seed=0):
    return np.random.default_rng(seed).permutation(np.asarray(solutions))[:count]


def distinct(values):
    return len(set(values)) == len(values)


@cache
def permutations(n):
    return np.array(list(itertools.permutations(range(1, n + 1))))


@cache
def queens(n):
    return np.array([x for x in permutations(n) if distinct(x + np.arange(n)) and distinct(x - np.arange(n))])


def rulers(marks, length):
    inner = itertools.combinations(range(1, length), marks - 2)
    every = ((0, *between, length) for between in inner)
    return np.array([x for x in every if distinct([b - a for a, b in itertools.combinations(x, 2)])])


def sudoku(side, rng):
    def order():
        return np.concatenate([band * side + rng.permutation(side) for band in rng.permutation(side)])

    i, j = np.ix_(order(), order())
    return rng.permutation(side**2)[(side * (i % side) + i // side + j) % side**2] + 1


def latin(n, rng, step=1):
    return (step * rng.permutation(n)[:, None] + rng.permutation(n)) % n + 1


def orthogonal(n, rng):
    """For a prime `n`."""
    i, j = np.ix_(rng.permutation(n), rng.permutation(n))
    return [rng.permutation(n)[(step * i + j) % n] + 1 for step in (1, 2)]


def magic(n, rng):
    """For a prime `n` of 5 or more."""
    i, j = np.indices((n, n))
    return n * rng.permutation(n)[(i + 2 * j) % n] + rng.permutation(n)[(2 * i + j) % n] + 1


def design(n, rng):
    """The squares modulo a prime `4k + 3`, and their shifts."""
    squares = np.isin((np.arange(n)[:, None] - np.arange(n)) % n, np.arange(1, n) ** 2 % n)
    return squares[np.ix_(rng.permutation(n), rng.permutation(n))].astype(int)
