"""SeqBayesAcq as published, in scalar numba: one candidate at a time, one example at a time, until decided.

Each family has loops of its own, so that no candidate is stored or decoded, and each variable's examples lie
side by side in memory.
"""

from itertools import combinations

import numpy as np
from numba import njit

from stream_acq.problem import Problem

ACCEPTED, REJECTED, PROVISIONAL, DROPPED = range(4)


def _branching(violated):
    """The sequential test of a candidate, given when an example violates it."""
    violated = njit(inline="always")(violated)

    @njit(inline="always")
    def test(values, labels, accept, reject, candidate):
        a = r = 0
        for example in range(len(labels)):
            if violated(values, example, candidate):
                r += labels[example]
                a += not labels[example]
                if (r == reject) | (a == accept):
                    return REJECTED if r == reject else ACCEPTED
        return PROVISIONAL if r == 0 and a > 0 else DROPPED

    return test


def _branch_free(violated):
    """The same test. On clauses, whose violations defeat branch prediction, it is twice as fast."""
    violated = njit(inline="always")(violated)

    @njit(inline="always")
    def test(values, labels, accept, reject, candidate):
        a = r = 0
        for example in range(len(labels)):
            broken = violated(values, example, candidate)
            r += broken & labels[example]
            a += broken & ~labels[example]
            if (r == reject) | (a == accept):
                return REJECTED if r == reject else ACCEPTED
        return PROVISIONAL if r == 0 and a > 0 else DROPPED

    return test


_at_most = _branching(lambda x, e, c: x[c[0], e] > x[c[1], e])
_different = _branching(lambda x, e, c: x[c[0], e] == x[c[1], e])
_at_least = _branching(lambda x, e, c: x[c[0], e] < x[c[1], e])
_apart = _branching(lambda x, e, c: abs(x[c[0], e] - x[c[1], e]) < c[2])
_distances_differ = _branching(lambda x, e, c: abs(x[c[0], e] - x[c[1], e]) == abs(x[c[2], e] - x[c[3], e]))
_clause = _branch_free(lambda false, e, c: false[c[0], e] & false[c[1], e] & false[c[2], e])


@njit
def _compare(x, labels, accept, reject, outcomes):
    for i in range(np.uint64(len(x))):
        for j in range(i + np.uint64(1), np.uint64(len(x))):
            outcomes[_at_most(x, labels, accept, reject, (i, j))] += 1
            outcomes[_different(x, labels, accept, reject, (i, j))] += 1
            outcomes[_at_least(x, labels, accept, reject, (i, j))] += 1


@njit
def _distance(x, labels, accept, reject, outcomes, constants):
    for i in range(np.uint64(len(x))):
        for j in range(i + np.uint64(1), np.uint64(len(x))):
            for k in constants:
                outcomes[_apart(x, labels, accept, reject, (i, j, k))] += 1


@njit
def _distance_pairs(x, labels, accept, reject, outcomes, pairs):
    for p in range(len(pairs)):
        for q in range(p + 1, len(pairs)):
            candidate = (pairs[p, 0], pairs[p, 1], pairs[q, 0], pairs[q, 1])
            outcomes[_distances_differ(x, labels, accept, reject, candidate)] += 1


@njit
def _clauses(false, labels, accept, reject, outcomes):
    """Rows 2v and 2v + 1 of `false` say where variable v's two literals are false."""
    literals, one = np.uint64(len(false)), np.uint64(1)
    for i in range(literals):
        for j in range((i | one) + one, literals):
            for k in range((j | one) + one, literals):
                outcomes[_clause(false, labels, accept, reject, (i, j, k))] += 1


def published_loop(problem: Problem, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How many candidates of a published benchmark's bias end with each outcome."""
    x, outcomes = np.ascontiguousarray(rows.T), np.zeros(4, np.int64)
    shared = (labels, problem.test.accept, problem.test.reject, outcomes)
    for table in problem.bias:
        match table["family"]:
            case "compare":
                _compare(x, *shared)
            case "distance":
                _distance(x, *shared, np.array(table["constants"]))
            case "distance-pairs":
                _distance_pairs(x, *shared, np.array(list(combinations(range(len(x)), 2)), np.uint64))
            case "clause":
                _clauses(np.stack([x == 0, x == 1], axis=1).reshape(-1, len(labels)), *shared)
    return outcomes
