"""`compare`: `x <= y`, `x != y` and so on, for every pair of variables."""

import math
from collections.abc import Iterator

import numpy as np

from stream_acq.bias import layout, patterns
from stream_acq.bias.domains import comparable, is_binary, is_number
from stream_acq.bias.parts import Pairs, Part, Relations
from stream_acq.bias.request import Request
from stream_acq.bias.vocabulary import RELATIONS

_MOST_MIXED_PAIRS = 1_000_000


def compare(request: Request) -> Iterator[Part]:
    relations = request.relations(RELATIONS)
    equalities = [relation for relation in relations if relation in ("==", "!=")]
    for group in comparable(request.variables()):
        cells = request.cells(group)
        flags = request.cells([v for v in group if request.lean and is_binary(v)])
        if not is_number(group[0]):
            yield on_all_pairs(request, cells, cells, equalities)
        elif 0 < len(flags) * len(cells) <= _MOST_MIXED_PAIRS or len(flags) == len(cells):
            # An order between two Booleans is a clause.
            others = np.setdiff1d(cells, flags)
            left, right = np.sort([np.repeat(flags, len(others)), np.tile(others, len(flags))], axis=0)
            yield on_all_pairs(request, others, others, relations)
            yield on_all_pairs(request, flags, flags, equalities)
            yield Relations(request.family, left, right, request.tests(relations))
        else:
            yield on_all_pairs(request, cells, cells, relations)


def on_all_pairs(request: Request, cells: np.ndarray, terms: np.ndarray, relations: list[str]) -> Pairs:
    """Each relation between every two of `terms`, which stand one for one for `cells`."""
    pooled = patterns.for_each_test(
        lambda: patterns.of_pairs(request.problem, *layout.all_pairs(cells)),
        math.comb(len(cells), 2),
        len(relations),
    )
    return Pairs(request.family, terms, request.tests(relations), patterns=pooled)
