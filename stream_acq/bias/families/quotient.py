"""`quotient`: `x // k == y // k` and `x // k != y // k`, as when two time slots fall on one day."""

import math
from collections.abc import Iterator

import numpy as np

from stream_acq.bias.domains import levels
from stream_acq.bias.families.compare import on_all_pairs
from stream_acq.bias.parts import Part
from stream_acq.bias.request import Request
from stream_acq.bias.vocabulary import Operation
from stream_acq.problem import Variable

DIVISORS = (*range(2, 13), 15, 16, 20, 24, 30, 48, 60, 100, 1440)
MOST_QUOTIENTS = 64


def quotient(request: Request) -> Iterator[Part]:
    relations = request.relations(["==", "!="])
    variables = request.variables(_is_divisible)
    cells = request.cells(variables)
    widest = max(map(levels, variables), default=0)
    divisors = request.integers("divisors", [k for k in DIVISORS if 2 <= widest / k <= MOST_QUOTIENTS], 2)
    candidates = math.comb(len(cells), 2) * len(relations) * len(divisors)
    request.reserve(candidates, operands=len(cells) * len(divisors))
    for k in divisors if candidates else ():
        terms = np.array([request.vocabulary.term(Operation.QUOTIENT, [cell], k) for cell in cells])
        yield on_all_pairs(request, cells, terms, relations)


def _is_divisible(variable: Variable) -> bool:
    return variable.kind == "int" and not variable.is_long and variable.high - variable.low > 1
