"""`distance-pairs` and `difference-pairs`: `abs(a - b) != abs(c - d)` and `a - b != c - d`."""

import math
from collections.abc import Iterator

import numpy as np

from stream_acq.bias import layout, patterns
from stream_acq.bias.domains import is_discrete, is_number, is_quantity
from stream_acq.bias.parts import Pairs, Part, Relations
from stream_acq.bias.request import Request
from stream_acq.bias.vocabulary import Operation
from stream_acq.problem import Variable


def distance_pairs(request: Request) -> Iterator[Part]:
    return _parts(request, Operation.DISTANCE)


def difference_pairs(request: Request) -> Iterator[Part]:
    return _parts(request, Operation.DIFFERENCE)


def _parts(request: Request, operation: Operation) -> Iterator[Part]:
    """A *gap* is the distance or the difference between two cells. A candidate compares two gaps."""
    relations = request.relations(["!="])
    extent = request.choice("pairs", ["all", "same-offset", "adjacent"])
    variables = request.variables(_can_collide if request.lean else is_number)
    cells = request.cells(variables)
    if extent == "adjacent":
        left, right = layout.neighbours(layout.grids(request.problem, variables))
    else:
        request.reserve(0, operands=2 * math.comb(len(cells), 2))
        left, right = layout.all_pairs(cells)

    def by_offset() -> list[np.ndarray]:
        """Groups of the gaps whose cells are equally far apart."""
        apart = np.searchsorted(cells, right) - np.searchsorted(cells, left)
        return patterns.by_key(np.arange(len(left)), apart)

    def terms() -> np.ndarray:
        gaps = zip(left.tolist(), right.tolist(), strict=True)
        return np.array([request.vocabulary.term(operation, gap) for gap in gaps], np.int32)

    if extent == "same-offset":
        count = sum(math.comb(len(gaps), 2) for gaps in by_offset())
        request.reserve(count * len(relations), listed=count)
        blocks = [layout.all_pairs(gaps) for gaps in by_offset()]
        first, second = terms()[np.concatenate(blocks, axis=1)]
        groups = np.split(np.arange(count), np.cumsum([len(gaps) for gaps, _ in blocks]))
        pooled = patterns.for_each_test(lambda: [np.arange(count), *groups], count, len(relations))
        yield Relations(request.family, first, second, request.tests(relations), patterns=pooled)
    else:
        count = math.comb(len(left), 2)
        request.reserve(count * len(relations), operands=2 * len(left))
        pooled = patterns.for_each_test(lambda: _groups(by_offset(), len(left)), count, len(relations))
        yield Pairs(request.family, terms(), request.tests(relations), patterns=pooled)


def _can_collide(variable: Variable) -> bool:
    return is_quantity(variable) and is_discrete(variable)


def _groups(by_offset: list[np.ndarray], gaps: int) -> Iterator[np.ndarray]:
    """Places among all pairs of gaps: every one (a ruler), those of one offset (an all-interval series), and
    those of any equal offsets."""
    yield np.arange(math.comb(gaps, 2))
    alike = [i * (2 * gaps - i - 1) // 2 + j - i - 1 for i, j in map(layout.all_pairs, by_offset)]
    yield from alike
    yield np.sort(np.concatenate(alike))
