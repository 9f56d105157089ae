"""`difference` and `distance`: `x - y` and `abs(x - y)` against a constant."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from stream_acq.bias import layout, patterns
from stream_acq.bias.domains import BOUNDS, Span, constants, is_number, is_quantity
from stream_acq.bias.parts import Alike, Part, Relations
from stream_acq.bias.request import Request
from stream_acq.problem import Problem

MOST_CONSTANTS = 160
# On integers, these constants say what `compare` says.
_COMPARISONS = {"<=": (-1, 0), ">=": (0, 1), "!=": (0,), "==": (0,)}


def difference(request: Request) -> Iterator[Part]:
    return _parts(request, absolute=False)


def distance(request: Request) -> Iterator[Part]:
    return _parts(request, absolute=True)


def _parts(request: Request, absolute: bool) -> Iterator[Part]:
    relations, given = request.relations(BOUNDS, BOUNDS), request.constants()
    left, right = request.pairs(request.variables(is_quantity if request.lean else is_number))
    if given:
        plan = [(left, right, relation, given) for relation in relations]
    else:
        plan = [
            (left[members], right[members], relation, _constants(relation, span))
            for members, span in _by_span(request.problem, left, right, absolute)
            for relation in relations
        ]
    request.reserve(sum(len(first) * len(values) for first, _, _, values in plan))
    for first, second, relation, values in plan:
        groups = partial(patterns.of_pairs, request.problem, first, second)
        pooled = patterns.for_each_test(groups, len(first), len(values))
        yield Relations(
            request.family,
            first,
            second,
            np.array([request.vocabulary.test(relation, k, absolute=absolute) for k in values]),
            patterns=partial(_with_index_patterns, pooled, request.problem, first, second, values),
            learned_constant=relation != "==",
        )


def _constants(relation: str, span: Span) -> list[float]:
    restated = _COMPARISONS[relation] if span.whole else (0,)
    if relation == "!=":  # the ends too, or a pattern such as the queens' would lack its last member
        span = Span(span.low - 1, span.high + 1, span.whole)
    return [k for k in constants(relation, span, MOST_CONSTANTS) if k not in restated]


def _by_span(
    problem: Problem, left: np.ndarray, right: np.ndarray, absolute: bool
) -> Iterator[tuple[np.ndarray, Span]]:
    """Groups of pairs whose differences have about the same range, so that they can share constants."""
    if not len(left):
        return
    lows, highs, discrete, *_ = problem.bounds
    low, high = lows[left] - highs[right], highs[left] - lows[right]
    if absolute:
        low, high = np.maximum(0, np.maximum(low, -high)), np.maximum(high, -low)
    whole = discrete[left] & discrete[right]
    near_low, near_high = np.clip(low, -1e18, 1e18), np.clip(high, -1e18, 1e18)
    scale = np.frexp(near_high - near_low)[1]
    centre = np.rint(np.ldexp(near_low + near_high, -scale - 1))
    kinds = np.unique(scale * 2 + whole + 1j * centre, return_inverse=True)[1]
    for members in patterns.by_key(np.arange(len(left)), kinds):
        yield members, Span(float(low[members].min()), float(high[members].max()), bool(whole[members[0]]))


def _with_index_patterns(
    pooled: patterns.Patterns, problem: Problem, left: np.ndarray, right: np.ndarray, values: Sequence[float]
) -> Iterator[Alike]:
    """Adds the candidates whose constant is how far apart the cells are in a vector, as for queens."""
    yield from pooled()
    if not 0 < len(left) * len(values) <= patterns.MAX_POOLED:
        return
    for grid in layout.grids(problem, problem.variables):
        if grid.ndim == 1:
            place = patterns.places(problem, grid)
            apart = np.where((place[left] >= 0) & (place[right] >= 0), place[right] - place[left], np.nan)
            plus, minus = (np.flatnonzero(sign * apart[:, None] == np.array(values)) for sign in (1, -1))
            yield from (Alike(plus), Alike(minus))
            if len(plus) and len(minus):
                yield Alike(np.union1d(plus, minus))
