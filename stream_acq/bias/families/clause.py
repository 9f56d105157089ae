"""`clause`: `a or not b or c`, for every choice of `arity` two-valued variables and of their signs."""

import math
from collections.abc import Iterator

import numpy as np

from stream_acq.bias import layout, patterns
from stream_acq.bias.domains import is_binary
from stream_acq.bias.parts import Alike, Clauses, Part
from stream_acq.bias.request import Request

MAX_ARITY = 36  # a single set of any more variables has more clauses than a bias may hold


def clause(request: Request) -> Iterator[Part]:
    arities = request.integers("arity", [3], 1, MAX_ARITY)
    variables = request.variables(is_binary)
    cells = request.cells(variables)
    request.reserve(sum(math.comb(len(cells), arity) * 2**arity for arity in arities))
    literals = [
        request.vocabulary.cell_literal(cell, "==", value)
        for variable in variables
        for cell in request.cells([variable]).tolist()
        for value in (variable.high, variable.low)
    ]
    table = np.array(literals, np.int32).reshape(-1, 2)
    for arity in arities:
        pooled = _binary_patterns(request, cells) if arity == 2 else tuple
        yield Clauses(request.family, table, arity, patterns=pooled)


def _binary_patterns(request: Request, cells: np.ndarray) -> patterns.Patterns:
    count = len(cells)
    by_pair = patterns.for_each_test(
        lambda: patterns.of_pairs(request.problem, *layout.all_pairs(cells)), math.comb(count, 2), 4
    )

    def renumbered() -> Iterator[Alike]:
        # Clauses go by first variable, its sign, second variable, its sign.
        followers = np.arange(count - 1, 0, -1)
        starts = np.cumsum(followers) - followers
        for firsts, _ in by_pair():
            pair = firsts // 4
            first = np.searchsorted(starts, pair, side="right") - 1
            yield from (Alike(2 * (starts[first] + pair + sign * followers[first]), 2) for sign in (0, 1))

    return renumbered
