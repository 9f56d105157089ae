"""`duration`: how long after one time another comes."""

from collections.abc import Iterator

import numpy as np

from stream_acq.bias import layout
from stream_acq.bias.domains import comparable
from stream_acq.bias.parts import Part, Relations
from stream_acq.bias.request import Request
from stream_acq.problem.values import SECOND, UNITS

_RELATIONS = ("<=", ">=", "==")
# The limits that people set.
_USUAL = {
    "seconds": (1, 2, 3, 5, 10, 15, 20, 30, 45, 90),
    "minutes": (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 45, 50, 75, 90, 150),
    "hours": (*range(1, 13), 14, 16, 18, 20, 36, 60),
    "days": (*range(1, 16), 20, 21, 25, 28, 30, 31, 35, 40, 45, 60, 90, 100, 120, 180, 270, 365, 366, 730),
}


def duration(request: Request) -> Iterator[Part]:
    relations = request.relations(_RELATIONS, _RELATIONS)
    usual = sorted(count * UNITS[unit] for unit, counts in _USUAL.items() for count in counts)
    lengths = [round(seconds * SECOND) for seconds in request.constants() or ()] or usual
    groups = [request.cells(group) for group in comparable(request.variables(lambda v: v.is_time))]
    pairs = sum(len(cells) * (len(cells) - 1) for cells in groups)
    request.reserve(pairs * len(relations) * len(lengths), listed=pairs)
    for cells in groups:
        first, second = layout.all_pairs(cells)
        later, earlier = np.concatenate([second, first]), np.concatenate([first, second])
        for relation in relations:
            tests = np.array([request.vocabulary.test(relation, length) for length in lengths])
            yield Relations(request.family, later, earlier, tests, learned_constant=relation != "==")
