"""`triple`: three variables are not all equal, written `x != y or y != z`."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from stream_acq.bias import layout, patterns
from stream_acq.bias.domains import comparable, is_discrete, levels
from stream_acq.bias.parts import ListedClauses, Part
from stream_acq.bias.request import Request


def triple(request: Request) -> Iterator[Part]:
    # On two values a triple is a pair of clauses.
    variables = request.variables(lambda v: is_discrete(v) and (levels(v) > 2 or not request.lean))
    groups = [cells for cells in map(request.cells, comparable(variables)) if len(cells) > 2]
    if request.lean:  # where values need not repeat, a triple mostly restates `!=`
        groups = [cells for cells in groups if len(cells) > levels(request.problem.cells[cells[0]].variable)]
    count = sum(math.comb(len(cells), 3) for cells in groups)
    request.reserve(count, listed=count)
    vocabulary = request.vocabulary
    for cells in groups:
        index, test = np.arange(len(cells)), vocabulary.test("!=")
        differ = np.zeros((len(cells), len(cells)), np.int32)
        pairs = zip(*layout.all_pairs(cells), strict=True)
        differ[layout.all_pairs(index)] = [vocabulary.literal(test, left, right) for left, right in pairs]
        i, j, k = np.nonzero((index[:, None, None] < index[:, None]) & (index[:, None] < index))
        pooled = patterns.for_each_test(partial(_groups, i, j, k), len(i), 1)
        yield ListedClauses(request.family, np.column_stack([differ[i, j], differ[j, k]]), patterns=pooled)


def _groups(i: np.ndarray, j: np.ndarray, k: np.ndarray) -> Iterator[np.ndarray]:
    """All triples, those evenly spaced (together, and by spacing), and those whose places add up."""
    yield np.arange(len(i))
    even = np.flatnonzero(j - i == k - j)
    yield even
    yield from patterns.by_key(even, (j - i)[even])
    for origin in (0, 1):
        yield np.flatnonzero(i + j + origin == k)
