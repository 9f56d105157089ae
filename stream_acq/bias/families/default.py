"""The default bias: every family that suits the variables, each as fully as there is room for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from stream_acq.bias.domains import is_discrete, levels
from stream_acq.bias.families.registry import FAMILIES
from stream_acq.bias.families.totals import LINES
from stream_acq.bias.parts import Part
from stream_acq.bias.request import Request, TooLarge
from stream_acq.bias.vocabulary import Vocabulary
from stream_acq.problem import Problem

# Room for the families other than `compare`, which is always kept.
BUDGET = 90_000


class _Wish(NamedTuple):
    """A family, the most room it may take, its options, and narrower options to fall back on in turn,
    each with a phrase for what it gives up."""

    family: str
    room: int
    options: dict[str, Any]
    fallbacks: tuple[tuple[str, dict[str, Any]], ...] = ()


def default_bias(words: Vocabulary) -> tuple[list[Part], list[str]]:
    """The parts, and what was left out for size."""
    parts = _build(words, {"family": "compare"}, BUDGET)
    left_out, budget = [], BUDGET
    for family, room, options, fallbacks in _wishes(words.problem):
        name = f"{family} of arity {options['arity']}" if "arity" in options else family
        for loss, narrower in (("", {}), *fallbacks):
            try:
                built = _build(words, {"family": family, **options, **narrower}, min(room, budget))
            except TooLarge:
                continue
            parts += built
            budget -= sum(part.size for part in built)
            left_out += [f"{name} {loss}" if built else name] if loss else []
            break
        else:
            left_out.append(name)
    return parts, left_out


def _build(words: Vocabulary, table: dict[str, Any], budget: int) -> list[Part]:
    return [part for part in FAMILIES[table["family"]].build(Request(words, table, budget)) if part.size]


def _wishes(problem: Problem) -> Iterator[_Wish]:
    """The most useful first. Families that mostly restate simpler ones get little room."""
    adjacent = ("between cells that are not neighbours", {"pairs": "adjacent"})
    no_windows = ("over sliding windows", {"over": [name for name in LINES if name != "windows"]})
    rows_only = ("over anything but rows and columns", {"over": ["rows", "columns"]})
    small = ("of all but rows and columns with constants up to 3", {**rows_only[1], "constants": range(4)})

    yield _Wish("bound", 20_000, {}, (("with == and !=", {"relations": ["<=", ">="]}),))
    yield _Wish("clause", 50_000, {"arity": 2})
    yield _Wish("sum", 20_000, {}, (no_windows, rows_only))
    yield _Wish("count", 20_000, {}, (no_windows, rows_only, small))
    # A few values usually stand for kinds of thing; many, in an array, for amounts or places.
    kinds = [
        variable
        for variable in problem.variables
        if 2 <= levels(variable) <= (5 if variable.shape and not variable.values else 16)
    ]
    if any(levels(variable) > 2 for variable in kinds):
        neighbours_only = ("with ==, and " + adjacent[0], {**adjacent[1], "relations": ["!="]})
        yield _Wish(
            "implication", 15_000, {"variables": [v.name for v in kinds]}, (adjacent, neighbours_only)
        )
    yield _Wish("clause", 85_000, {"arity": 3})
    yield _Wish("difference", 50_000, {}, (("with <=, >= and ==", {"relations": ["!="]}), adjacent))
    at_least = ("with <= and ==", {"relations": [">="]})
    near = ("other than >= 2 to 10", {"relations": [">="], "constants": range(2, 11)})
    widest = max((levels(variable) for variable in problem.variables if is_discrete(variable)), default=0)
    narrower = (at_least, near, adjacent) if widest > 10 else (at_least, adjacent)
    yield _Wish("distance", 50_000, {"relations": ["<=", ">=", "=="]}, narrower)
    yield _Wish("distance-pairs", 20_000, {}, (adjacent,) if len(problem.cells) <= 50 else ())
    yield _Wish("quotient", 20_000, {})
    yield _Wish("difference-pairs", 2_500, {"pairs": "same-offset"})
    yield _Wish("triple", 5_000, {})
