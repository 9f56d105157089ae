"""Kernels that turn ascending candidate numbers into codes."""

import numpy as np

from bn_batch.common.compiling import kernel


@kernel
def relations(
    numbers: np.ndarray, left: np.ndarray, right: np.ndarray, tests: np.ndarray, codes: np.ndarray
) -> None:
    for i in range(len(numbers)):
        pair, test = divmod(numbers[i], len(tests))
        codes[i, 0], codes[i, 1], codes[i, 2] = tests[test], left[pair], right[pair]


@kernel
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


@kernel
def clauses(
    numbers: np.ndarray, literals: np.ndarray, completions: np.ndarray, state: np.ndarray, codes: np.ndarray
) -> None:
    """`state` is zeroed room for three numbers a literal: a kernel that allocates is slow to load."""
    arity, choices = len(completions) - 1, literals.shape[1]
    # Neighbours mostly share their first literals: starts[k] is the first number with the same first k.
    starts, rows, chosen = state[0], state[1], state[2]
    rows[0] = -1
    known = 0
    for i in range(len(numbers)):
        while known and numbers[i] - starts[known] >= completions[arity - known, rows[known] + 1]:
            known -= 1
        for place in range(known, arity - 1):
            left = arity - place
            after = completions[left, rows[place] + 1] - (numbers[i] - starts[place])
            # The last row from which `after` clauses remain is seldom far from the previous clause's.
            row, step = max(rows[place] + 1, rows[place + 1] if place == known else 0), 1
            while row + step < len(literals) and completions[left, row + step] >= after:
                row, step = row + step, 2 * step
            while step > 1:
                step //= 2
                row += step * (completions[left, min(row + step, len(literals))] >= after)
            choice, rest = divmod(completions[left, row] - after, completions[left - 1, row + 1])
            chosen[place], rows[place + 1], starts[place + 1] = literals[row, choice], row, numbers[i] - rest
        known = arity - 1
        chosen[known] = literals.flat[(rows[known] + 1) * choices + numbers[i] - starts[known]]
        for place in range(arity):
            codes[i, 1 + place] = chosen[place]
