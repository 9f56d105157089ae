"""The default bias: every family that suits the variables, each as fully as there is room for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from stream_acq.bias.domains import is_number, levels
from stream_acq.bias.families.registry import FAMILIES
from stream_acq.bias.families.totals import LINES
from stream_acq.bias.parts import Part
from stream_acq.bias.request import OverBudget, Request
from stream_acq.bias.vocabulary import Vocabulary
from stream_acq.problem import Problem

# `compare` is always kept. The other families share as much room as it takes, within these limits.
LEAST_BUDGET, MOST_BUDGET = 90_000, 400_000
# A few values usually stand for kinds of thing; more, in an array, for amounts or places.
_KINDS_IN_AN_ARRAY, _KINDS = 5, 16
_WIDE_TABLE = 8


class _Attempt(NamedTuple):
    room: int  # the most candidates it may have
    options: dict[str, Any]
    loss: str = ""  # what it leaves out of the family


def default_bias(words: Vocabulary) -> tuple[list[Part], list[str]]:
    """The parts, and what was left out. A family with a table of its own is left to that table."""
    named = {table["family"] for table in words.problem.bias}
    parts = [] if "compare" in named else _build(words, {"family": "compare"}, MOST_BUDGET)
    budget = min(max(sum(part.size for part in parts), LEAST_BUDGET), MOST_BUDGET)
    records = _holds_records(words.problem)
    left_out = ["the families for arrays and puzzles, as this is a table of records"] if records else []
    for family, attempts in (_wishes_for_records if records else _wishes)(words.problem):
        if family in named:
            continue
        name = f"clause of arity {attempts[0].options['arity']}" if family == "clause" else family
        for room, options, loss in attempts:
            try:
                built = _build(words, {"family": family, **options}, min(room, budget))
            except OverBudget:
                continue
            if built or not loss:
                parts += built
                budget -= sum(part.size for part in built)
                left_out += [f"{name} {loss}"] if loss else []
                break
        else:
            left_out.append(name)
    return parts, left_out


def _build(words: Vocabulary, table: dict[str, Any], budget: int) -> list[Part]:
    parts = FAMILIES[table["family"]].build(Request(words, table, budget=budget))
    return [part for part in parts if part.size]


def _holds_records(problem: Problem) -> bool:
    """A table as applications write them: with times, IDs or empty cells, or many columns of mixed sorts."""
    variables = problem.variables
    if any(variable.shape or not variable.inferred for variable in variables):
        return False
    mixed = any(v.values for v in variables) and any(is_number(v) and levels(v) > _KINDS for v in variables)
    return any(v.is_time or v.kind == "text" or v.optional for v in variables) or (
        mixed and len(variables) >= _WIDE_TABLE
    )


def _wishes_for_records(problem: Problem) -> Iterator[tuple[str, list[_Attempt]]]:
    """Columns in different units have no meaningful distances or totals. Their other rules are fitted."""
    yield "bound", [_Attempt(60_000, {"relations": ["<=", ">=", "=="]})]
    yield "duration", [_Attempt(20_000, {})]
    flags = [variable.name for variable in problem.variables if variable.kind == "bool"]
    for arity in (2, 3)[: max(len(flags) - 1, 0)]:
        yield "clause", [_Attempt(50_000, {"arity": arity, "variables": flags})]


def _wishes(problem: Problem) -> Iterator[tuple[str, list[_Attempt]]]:
    """Each family, the most useful first, with ever narrower attempts at it. Families that mostly restate
    simpler ones get little room."""
    kinds = [
        variable
        for variable in problem.variables
        if 2 <= levels(variable) <= (_KINDS_IN_AN_ARRAY if variable.shape and is_number(variable) else _KINDS)
    ]
    widest = max((levels(variable) for variable in problem.variables if is_number(variable)), default=0)
    inequalities = {"relations": ["<=", ">="]}
    adjacent, distant = {"pairs": "adjacent"}, "between cells that are not neighbours"

    yield "bound", [_Attempt(20_000, {}), _Attempt(60_000, inequalities, "with == and !=")]
    yield "duration", [_Attempt(20_000, {})]
    yield "clause", [_Attempt(50_000, {"arity": 2})]
    if any(levels(variable) > 2 for variable in kinds):
        named = {"variables": [variable.name for variable in kinds]}
        excluding = named | adjacent | {"relations": ["!="]}
        implications = [
            _Attempt(15_000, named),
            _Attempt(15_000, named | adjacent, distant),
            _Attempt(MOST_BUDGET, excluding, f"with ==, and {distant}"),
        ]
        yield "implication", implications

    # Without amounts, little else can use the room.
    room = 20_000 if widest > _KINDS_IN_AN_ARRAY else MOST_BUDGET
    straight = {"over": ["rows", "columns"]}
    totals = [
        _Attempt(room, {}),
        _Attempt(room, {"over": [name for name in LINES if name != "windows"]}, "over sliding windows"),
        _Attempt(room, straight, "over anything but rows and columns"),
    ]
    few = _Attempt(room, straight | {"constants": range(4)}, "other than up to 3 in a row or a column")
    yield "count", [*totals, few]
    yield "sum", totals
    yield "clause", [_Attempt(85_000, {"arity": 3})]

    differences = [
        _Attempt(50_000, {}),
        _Attempt(50_000, {"relations": ["!="]}, "with <=, >= and =="),
        _Attempt(50_000, adjacent, distant),
    ]
    yield "difference", differences
    # `difference` states both halves of a distance that is not k.
    not_excluding, at_least = {"relations": ["<=", ">=", "=="]}, {"relations": [">="]}
    distances = [
        _Attempt(50_000, not_excluding),
        _Attempt(50_000, at_least, "with <= and =="),
        _Attempt(
            50_000 if widest > 10 else 0, at_least | {"constants": range(2, 11)}, "other than >= 2 to 10"
        ),
        _Attempt(50_000, not_excluding | adjacent, distant),
    ]
    yield "distance", distances
    yield "distance-pairs", [_Attempt(20_000, {}), _Attempt(2_500, adjacent, distant)]
    yield "quotient", [_Attempt(20_000, {})]
    yield "difference-pairs", [_Attempt(2_500, {"pairs": "same-offset"})]
    yield "triple", [_Attempt(5_000, {})]
