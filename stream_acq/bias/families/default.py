"""The default bias: every family that suits the variables, each as fully as there is room for."""

from collections.abc import Iterator, Sequence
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


class _Share:
    """Some variables, and the room that is left for candidates on them."""

    def __init__(self, words: Vocabulary, variables: Sequence[Variable], budget: int) -> None:
        self._words, self.budget = words, budget
        self._names = None if len(variables) == len(words.problem.variables) else [v.name for v in variables]
        self.wishes = list(_wishes(variables))

    def build(self, family: str, attempts: list[_Attempt]) -> tuple[list[Part], str] | None:
        """The first attempt that fits, and what it leaves out."""
        for room, options, loss in attempts:
            try:
                table = {"family": family, **options}
                built = _build(self._words, table, min(room, self.budget), self._names)
            except OverBudget:
                continue
            if built or not loss:
                self.budget -= sum(part.size for part in built)
                return built, loss
        return None


def default_bias(words: Vocabulary) -> tuple[list[Part], list[str]]:
    """The parts, and what was left out. A family with a table of its own is left to that table.

    A family that does not fit all the variables is built for each group of kindred ones, as fully as if they
    were alone. Added columns thus take no candidate away from the others.
    """
    problem, named = words.problem, {table["family"] for table in words.problem.bias}
    parts = [] if "compare" in named else _build(words, {"family": "compare"}, MOST_BUDGET)
    budget = min(max(sum(part.size for part in parts), LEAST_BUDGET), MOST_BUDGET)
    whole, records = _Share(words, problem.variables, budget), _holds_records(problem)
    groups = _groups(problem, records)
    shares = [_Share(words, group, min(LEAST_BUDGET, MOST_BUDGET // len(groups))) for group in groups]
    left_out = ["the families for arrays and puzzles, as this is a table of records"] if records else []

    def within_groups(family: str, options: dict[str, Any], among: Sequence[_Share]) -> list[str]:
        """Adds the parts, and gives what is left out."""
        losses = []
        for share in among:
            for attempts in (own for name, own in share.wishes if name == family):
                if attempts[0].options.get("arity") == options.get("arity"):
                    built, loss = share.build(family, attempts) or ([], "within some groups of like columns")
                    parts.extend(built)
                    losses += [loss] * bool(loss)
        return losses[:1]

    for family, attempts in _wishes_for_records(problem) if records else whole.wishes:
        if family in named:
            continue
        name = f"clause of arity {attempts[0].options['arity']}" if family == "clause" else family
        divisible = bool(shares) and family not in ("bound", "duration") and not records
        apart = family in _ON_ELEMENTS and any(g[0].shape or is_numbered(g[0]) for g in groups)
        found = None if divisible and apart else whole.build(family, attempts[:1] if divisible else attempts)
        if found:
            parts += found[0]
            left_out += [f"{name} {found[1]}"] * bool(found[1])
            if family in ("count", "sum") and divisible:
                within_groups(
                    family, {}, [s for s, g in zip(shares, groups, strict=True) if _is_hidden(g, problem)]
                )
        elif divisible:
            losses = within_groups(family, attempts[0].options, shares)
            left_out += [f"{name} {loss}" for loss in ["between unlike columns"] * (not apart) + losses]
        else:
            left_out.append(name)
    for family in dict.fromkeys(family for share in shares if records for family, _ in share.wishes):
        if family not in (*named, "bound", "duration", "clause"):
            within_groups(family, {}, shares)
    return parts, left_out


def _groups(problem: Problem, records: bool) -> list[list[Variable]]:
    """Arrays, three like scalars or more, and the rest. Of records, only like integers."""
    groups = kindred(problem)
    if records:
        return [g for g in groups if len(g) > 2 and g[0].kind == "int" and is_number(g[0])][:_MOST_GROUPS]
    large = [group for group in groups if group[0].shape or len(group) > 2][:_MOST_GROUPS]
    grouped = {variable.name for group in large for variable in group}
    rest = [variable for variable in problem.variables if variable.name not in grouped]
    return large + [rest] * bool(rest) if large and len(groups) > 1 else []


def _is_hidden(group: list[Variable], problem: Problem) -> bool:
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
    words: Vocabulary, table: dict[str, Any], budget: int, among: list[str] | None = None
) -> list[Part]:
    parts = FAMILIES[table["family"]].build(Request(words, table, budget=budget, among=among))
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
