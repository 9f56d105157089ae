"""The default bias: every family that suits the variables, each as fully as there is room for."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from stream_acq.bias import layout
from stream_acq.bias.domains import domain, is_number, levels
from stream_acq.bias.families.registry import FAMILIES
from stream_acq.bias.families.totals import LINES
from stream_acq.bias.kinship import is_numbered, kindred
from stream_acq.bias.parts import Part
from stream_acq.bias.request import OverBudget, Request
from stream_acq.bias.vocabulary import Vocabulary
from stream_acq.problem import Problem, Variable

# `compare` is always kept. The other families share as much room as it takes, within these limits.
LEAST_BUDGET, MOST_BUDGET = 90_000, 400_000
# A few values usually stand for kinds of thing; more, in an array, for amounts or places.
_KINDS_IN_AN_ARRAY, _KINDS = 5, 16
_WIDE_TABLE, _MOST_GROUPS = 8, 8
# These treat cells as the elements of one array, which a scalar or an unlike array beside it is not.
_ON_ELEMENTS = ("distance-pairs", "difference-pairs", "quotient", "triple")


class _Attempt(NamedTuple):
    room: int  # the most candidates it may have
    options: dict[str, Any]
    loss: str = ""  # what it leaves out of the family


class _Allowance:
    """Some variables, and the room that is left for candidates on them."""

    def __init__(self, vocabulary: Vocabulary, variables: Sequence[Variable], budget: int) -> None:
        self._vocabulary, self.variables, self.budget = vocabulary, variables, budget
        is_all = len(variables) == len(vocabulary.problem.variables)
        self._names = None if is_all else [variable.name for variable in variables]
        self.wishes = list(_wishes(variables))

    def build(self, family: str, attempts: list[_Attempt]) -> tuple[list[Part], str] | None:
        """The first attempt that fits, and what it leaves out."""
        for room, options, loss in attempts:
            try:
                table = {"family": family, **options}
                built = _build(self._vocabulary, table, min(room, self.budget), self._names)
            except OverBudget:
                continue
            if built or not loss:
                self.budget -= sum(part.size for part in built)
                return built, loss
        return None


def default_bias(vocabulary: Vocabulary) -> tuple[list[Part], list[str]]:
    """The parts, and what was left out. A family with a table of its own is left to that table.

    A family that does not fit all the variables is built for each group of kindred ones, as fully as if they
    were alone. Added columns thus take no candidate away from the others.
    """
    problem, named = vocabulary.problem, {table["family"] for table in vocabulary.problem.bias}
    parts = [] if "compare" in named else _build(vocabulary, {"family": "compare"}, MOST_BUDGET)
    budget = min(max(sum(part.size for part in parts), LEAST_BUDGET), MOST_BUDGET)
    whole, records = _Allowance(vocabulary, problem.variables, budget), _holds_records(problem)
    kin = _groups(problem, records)
    groups = [_Allowance(vocabulary, group, min(LEAST_BUDGET, MOST_BUDGET // len(kin))) for group in kin]
    left_out = ["the families for arrays and puzzles, as this is a table of records"] if records else []

    def within(among: Iterable[_Allowance], family: str, arity: int | None = None) -> list[str]:
        """Adds the parts, and gives what is left out."""
        losses = []
        for group in among:
            for name, attempts in group.wishes:
                if (name, attempts[0].options.get("arity")) == (family, arity):
                    built, loss = group.build(family, attempts) or ([], "within some groups of like columns")
                    parts.extend(built)
                    losses += [loss] * bool(loss)
        return losses[:1]

    for family, attempts in _wishes_for_records(problem) if records else whole.wishes:
        if family in named:
            continue
        arity = attempts[0].options.get("arity")
        name = f"clause of arity {arity}" if family == "clause" else family
        divisible = bool(groups) and family not in ("bound", "duration") and not records
        apart = family in _ON_ELEMENTS and any(first.shape or is_numbered(first) for first, *_ in kin)
        found = None if divisible and apart else whole.build(family, attempts[:1] if divisible else attempts)
        if found:
            built, loss = found
            parts += built
            left_out += [f"{name} {loss}"] * bool(loss)
            if family in ("count", "sum") and divisible:
                within((group for group in groups if _is_hidden(group.variables, problem)), family)
        elif divisible:
            losses = within(groups, family, arity)
            left_out += [f"{name} {loss}" for loss in ["between unlike columns"] * (not apart) + losses]
        else:
            left_out.append(name)
    if records:
        for family in dict.fromkeys(family for group in groups for family, _ in group.wishes):
            if family not in (*named, "bound", "duration", "clause"):
                within(groups, family)
    return parts, left_out


def _groups(problem: Problem, records: bool) -> list[list[Variable]]:
    """Arrays, three like scalars or more, and the rest. Of records, only like integers."""
    groups = kindred(problem)
    if records:
        return [g for g in groups if len(g) > 2 and g[0].kind == "int" and is_number(g[0])][:_MOST_GROUPS]
    large = [group for group in groups if group[0].shape or len(group) > 2][:_MOST_GROUPS]
    taken = {variable.name for group in large for variable in group}
    rest = [variable for variable in problem.variables if variable.name not in taken]
    return large + [rest] * bool(rest) if large and len(groups) > 1 else []


def _is_hidden(group: Sequence[Variable], problem: Problem) -> bool:
    """Whether its scalars are part of a longer vector, whose totals say nothing of theirs."""
    if group[0].shape or len(group) < 3 or group not in kindred(problem):
        return False
    first = problem.columns[group[0].name].item()
    return any(
        len(grid) > len(group) and len({domain(problem.cells[cell].variable) for cell in grid.flat}) > 1
        for grid in layout.grids(problem, problem.variables)
        if first in grid
    )


def _build(
    vocabulary: Vocabulary, table: dict[str, Any], budget: int, among: list[str] | None = None
) -> list[Part]:
    parts = FAMILIES[table["family"]].build(Request(vocabulary, table, budget=budget, among=among))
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


def _wishes(variables: Sequence[Variable]) -> Iterator[tuple[str, list[_Attempt]]]:
    """Each family, the most useful first, with ever narrower attempts at it. Families that mostly restate
    simpler ones get little room."""
    kinds = [
        variable
        for variable in variables
        if 2 <= levels(variable) <= (_KINDS_IN_AN_ARRAY if variable.shape and is_number(variable) else _KINDS)
    ]
    widest = max((levels(variable) for variable in variables if is_number(variable)), default=0)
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
