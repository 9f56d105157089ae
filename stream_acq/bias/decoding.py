"""Kernels that turn ascending candidate numbers into codes."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def relations(
    numbers: np.ndarray, left: np.ndarray, right: np.ndarray, tests: np.ndarray, codes: np.ndarray
) -> None:
    for i in range(len(numbers)):
        pair, test = divmod(numbers[i], len(tests))
        codes[i, 0], codes[i, 1], codes[i, 2] = tests[test], left[pair], right[pair]


@njit(cache=True, nogil=True)
def pairs(numbers: np.ndarray, terms: np.ndarray, tests: np.ndarray, codes: np.ndarray) -> None:
    first, pairs_before, pair, test, previous = 0, 0, 0, -1, -1
    for i in range(len(numbers)):
        test += numbers[i] - previous
        previous = numbers[i]
        if test >= len(tests):  # divide only on moving to another pair
            pair, test = (pair + 1, 0) if test == len(tests) else divmod(previous, len(tests))
        while pair - pairs_before >= len(terms) - 1 - first:
            pairs_before += len(terms) - 1 - first
            first += 1
        codes[i, 0], codes[i, 1] = tests[test], terms[first]
        codes[i, 2] = terms[first + 1 + pair - pairs_before]


@njit(cache=True, nogil=True)
def clauses(numbers: np.ndarray, literals: np.ndarray, completions: np.ndarray, codes: np.ndarray) -> None:
    arity = len(completions) - 1
    # Neighbours mostly share their first literals: starts[k] is the first number with the same first k.
    starts = np.zeros(arity + 1, np.int64)
    rows = np.full(arity + 1, -1, np.int64)
    chosen = np.zeros(arity, np.int32)
    known = 0
    for i in range(len(numbers)):
        while known and numbers[i] - starts[known] >= completions[arity - known, rows[known] + 1]:
            known -= 1
        for place in range(known, arity):
            ways = completions[arity - place]
            after = ways[rows[place] + 1] - (numbers[i] - starts[place])
            low, high = rows[place] + 1, len(literals) - 1
            while low < high:
                middle = (low + high + 1) // 2
                low, high = (middle, high) if ways[middle] >= after else (low, middle - 1)
            choice, rest = divmod(ways[low] - after, completions[arity - place - 1, low + 1])
            chosen[place], rows[place + 1], starts[place + 1] = literals[low, choice], low, numbers[i] - rest
        known = arity - 1
        for place in range(arity):
            codes[i, 1 + place] = chosen[place]
