"""`implication`: if x is a then y is not b (`x != a or y != b`), or then y is b (`x != a or y == b`)."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from stream_acq.bias import patterns
from stream_acq.bias.domains import levels
from stream_acq.bias.parts import ListedClauses, Part
from stream_acq.bias.request import Request

MAX_LEVELS = 64


def implication(request: Request) -> Iterator[Part]:
    conclusions = request.relations(["!=", "=="], ["!=", "=="])
    variables = request.variables(lambda variable: 2 <= levels(variable) <= MAX_LEVELS)
    cells, (left, right) = request.cells(variables), request.pairs(variables)
    sizes = np.zeros(len(request.problem.cells), np.int64)
    sizes[cells] = np.repeat([levels(v) for v in variables], [v.size for v in variables])
    plan = []
    for members in patterns.by_key(np.arange(len(left)), sizes[left] * (MAX_LEVELS + 1) + sizes[right]):
        for first, second in zip(sizes[left[members[:1]]], sizes[right[members[:1]]], strict=True):
            if first > 2 or second > 2 or not request.lean:  # otherwise they are the binary clauses
                plan += [(members, int(first * second), form) for form in _forms(conclusions, first, second)]
    count = sum(len(members) * each for members, each, _ in plan)
    request.reserve(count, listed=count)
    literals = cache(partial(_literals, request))
    for members, each, (first_relation, second_relation) in plan:
        firsts = np.array([literals(cell, first_relation) for cell in left[members].tolist()])
        seconds = np.array([literals(cell, second_relation) for cell in right[members].tolist()])
        clauses = np.stack(np.broadcast_arrays(firsts[:, :, None], seconds[:, None, :]), axis=-1)
        groups = partial(patterns.of_pairs, request.problem, left[members], right[members])
        pooled = patterns.for_each_test(groups, len(members), each)
        yield ListedClauses(request.family, clauses.reshape(-1, 2), patterns=pooled)


def _forms(conclusions: list[str], first: int, second: int) -> list[tuple[str, str]]:
    """The relations of a clause's two literals. On two values, `== b` is only `!=` the other one."""
    forms = [("!=", "!=")] if "!=" in conclusions else []
    if "==" in conclusions:
        forms += [("!=", "==" if second > 2 else "!="), ("==" if first > 2 else "!=", "!=")]
    return list(dict.fromkeys(forms))


def _literals(request: Request, cell: int, relation: str) -> np.ndarray:
    variable = request.problem.cells[cell].variable
    values = range(int(variable.low), int(variable.high) + 1)
    return np.array([request.vocabulary.cell_literal(cell, relation, v) for v in values], np.int32)
