"""`bound`: `x <= k`, `x >= k`, `x != k` and `x == k` on each variable."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from stream_acq.bias import patterns
from stream_acq.bias.domains import (
    BOUNDS,
    Span,
    constants,
    domain,
    grouped,
    is_discrete,
    is_number,
    is_quantity,
    levels,
    outer_constants,
)
from stream_acq.bias.kinship import stem
from stream_acq.bias.parts import Part, Relations
from stream_acq.bias.request import Request
from stream_acq.problem import Variable
from stream_acq.problem.calendar import date_parts

MOST_CONSTANTS = 128


def bound(request: Request) -> Iterator[Part]:
    relations, given = request.relations(BOUNDS, BOUNDS), request.constants()
    dated = {} if given else date_parts(request.problem)

    def has_bounds(variable: Variable) -> bool:
        """The year of a file of one year is no rule, and nor is the last month in it."""
        part = dated.get(variable.name)
        return (
            not (part.slow or levels(variable) == 1) if part else is_number(variable) or bool(variable.values)
        )

    plan = [
        (request.cells(group), relation, _constants(group[0], relation, given), _has_ends(group[0]))
        for group in grouped(request.variables(has_bounds), _likeness)
        for relation in relations
    ]
    request.reserve(sum(len(cells) * len(values) for cells, _, values, _ in plan))
    for cells, relation, values, ordered in plan:
        part = against_constants(
            request, cells, relation, values, partial(patterns.of_cells, request.problem, cells)
        )
        part.learned_constant &= ordered
        yield part


def against_constants(
    request: Request, terms: np.ndarray, relation: str, values: Sequence[float], groups: patterns.Groups
) -> Relations:
    """`term <relation> k` for each term and each k of `values`."""
    return Relations(
        request.family,
        terms,
        np.full(len(terms), request.vocabulary.zero),
        np.array([request.vocabulary.test(relation, k) for k in values]),
        patterns=patterns.for_each_test(groups, len(terms), len(values)),
        learned_constant=relation != "==",
    )


def _likeness(variable: Variable) -> tuple:
    """A group shares its evidence. All inferred reals have one domain, so only their names can join them."""
    return domain(variable), variable.inferred and variable.is_endless and (stem(variable) or variable.name)


def _has_ends(variable: Variable) -> bool:
    return is_quantity(variable) or (variable.inferred and variable.kind == "int" and levels(variable) > 1)


def _constants(variable: Variable, relation: str, given: list[float] | None) -> Sequence[float]:
    if variable.kind not in ("bool", "category") and given:
        return given
    if variable.inferred and len(variable.values) > MOST_CONSTANTS // 2:
        return ()  # each of them has been seen
    span = Span(variable.low, variable.high, is_discrete(variable))
    if variable.inferred and span.low == span.high:
        return [span.low] if relation == "==" else ()
    # With two values, excluding one is fixing the other.
    meaningful = levels(variable) > {"==": 1, "!=": 2}.get(relation, np.inf)
    if is_quantity(variable):
        inside: Sequence[float] = constants(relation, span, MOST_CONSTANTS)
    else:
        inside = range(int(span.low), int(span.high) + 1) if meaningful else ()
    if variable.inferred and _has_ends(variable):
        return sorted({*inside, *outer_constants(relation, span)})
    return inside
