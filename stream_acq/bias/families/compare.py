"""`compare`: `x <= y`, `x != y` and so on, for every pair of variables."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from stream_acq.bias import layout, patterns
from stream_acq.bias.domains import comparable, grouped, is_binary, is_discrete, is_ordered
from stream_acq.bias.parts import Pairs, Part, Relations
from stream_acq.bias.request import Request
from stream_acq.bias.vocabulary import RELATIONS
from stream_acq.problem import Variable

_EQUALITIES = ("==", "!=")
_MOST_SORTED = 2000


def compare(request: Request) -> Iterator[Part]:
    relations = request.relations(RELATIONS)
    for group in comparable(request.variables()):
        cells = request.cells(group)
        sorts = grouped(group, lambda variable: (is_binary(variable), is_discrete(variable)))
        # Pairs of unlike variables have to be listed, which a huge problem cannot afford.
        if request.lean and (len(sorts) == 1 or len(cells) <= _MOST_SORTED):
            yield from _by_sort(request, sorts)
        else:
            usable = [relation for relation in relations if is_ordered(group[0]) or relation in _EQUALITIES]
            yield on_all_pairs(request, cells, cells, usable)


def _by_sort(request: Request, sorts: list[list[Variable]]) -> Iterator[Part]:
    for sort in sorts:
        cells = request.cells(sort)
        yield on_all_pairs(request, cells, cells, _informative(sort[0], sort[0]))
    for one, other in combinations(sorts, 2):
        if one[0].inferred and is_binary(one[0]) != is_binary(other[0]):
            continue  # two values in a user's table are a code, and no amount
        left, right = np.sort(
            np.reshape(np.meshgrid(request.cells(one), request.cells(other)), (2, -1)), axis=0
        )
        yield Relations(request.family, left, right, request.tests(_informative(one[0], other[0])))


def _informative(one: Variable, other: Variable) -> Sequence[str]:
    """An order between two Booleans is a clause, and reals differ as a matter of course."""
    if not is_ordered(one) or (is_binary(one) and is_binary(other)):
        return _EQUALITIES
    return RELATIONS if not (one.is_endless or other.is_endless) else [r for r in RELATIONS if r != "!="]


def on_all_pairs(request: Request, cells: np.ndarray, terms: np.ndarray, relations: Sequence[str]) -> Pairs:
    """Each relation between every two of `terms`, which stand one for one for `cells`."""
    pooled = patterns.for_each_test(
        lambda: patterns.of_pairs(request.problem, *layout.all_pairs(cells)),
        math.comb(len(cells), 2),
        len(relations),
    )
    return Pairs(request.family, terms, request.tests(relations), patterns=pooled)
