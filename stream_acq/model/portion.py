"""The part of a model that a solver can take, and the names of what it cannot."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bn_batch.common.errors import InputError
from stream_acq.expression import Expression, Form, Parser, tree
from stream_acq.expression.expansion import expand
from stream_acq.expression.printing import printable
from stream_acq.model.across import Lookup
from stream_acq.model.summary import shortened
from stream_acq.problem import Problem, Variable

Mention = tuple[Variable, Any]  # a value that a rule or the user names


class Portion:
    """`problem` has the variables that the solver `takes`, each with a value and a domain to look in."""

    def __init__(
        self,
        whole: Problem,
        constraints: Sequence[Expression],
        lookups: Mapping[str, Lookup],
        takes: Callable[[Variable], bool],
        mentions: Iterable[Mention] = (),
    ) -> None:
        written = [_on_one_row(e, lookups[e.text], whole) if e.text in lookups else e for e in constraints]
        wide = _widened(whole, [*mentions, *(one for e in written for one in mentioned(e, whole))])
        kept = [v for v in wide.variables if not (v.is_time or v.kind == "text" or v.is_long) and takes(v)]
        if not kept:
            raise InputError(
                "this solver takes none of the model's variables: for reals and wide integers use "
                "--format minizinc, and for times and texts --format sql"
            )
        self.problem, self._wide = replace(wide, variables=tuple(kept), bias=()), wide
        columns = (column for variable in kept for column in wide.columns[variable.name].ravel().tolist())
        self._places = {column: place for place, column in enumerate(columns)}
        self._parser = Parser(wide)
        taken = [self._taken(expression) for expression in written]
        self.constraints = [expression for expression in taken if expression]
        # A solver gives each of its variables a value, so a rule of presence needs no mention.
        rules = [e for e, one in zip(constraints, taken, strict=True) if not one and not e.form.is_presence]
        self.left_out = LeftOut(
            [v.name for v in whole.variables if v.name not in self.problem.columns], shortened(rules, whole)
        )

    def needed(self, expression: Expression, *, number: bool = False) -> Expression:
        """A condition or an objective that may not be left out."""
        if taken := self._taken(expression, number):
            return taken
        raise InputError(f"cannot solve for {expression.text}: times, texts and missing values are left out")

    def _taken(self, expression: Expression, number: bool = False) -> Expression | None:
        form, cells = expression.form, expression.cells
        unknown = not form.operators.isdisjoint(("missing", *tree.ACROSS_ROWS)) or form.may_divide_by_zero
        if unknown or not self._places.keys() >= set(cells):
            return None
        text, form, cells = self._parser.rebound(expression, number=number) if form.tree.loose else expression
        return Expression(text, form, tuple(self._places[cell] for cell in cells))


class LeftOut(NamedTuple):
    variables: list[str]
    rules: list[str]

    def lines(self) -> Iterator[str]:
        if self.variables:
            yield printable(f"Variables left out: {', '.join(self.variables)}")
        yield from (f"Rule left out: {printable(' '.join(rule.splitlines()))}" for rule in self.rules)


def mentioned(expression: Expression, problem: Problem) -> Iterator[Mention]:
    """The constants that an inferred cell is compared with."""
    for node in expression.form.tree.walk() if expression.form.tree.inferred else ():
        if node.op in (*tree.COMPARISONS, "in", "count"):
            cells = [problem.cells[expression.cells[part.value]] for part in node.args if part.op == "cell"]
            values = [part.word or part.value for part in node.args if part.op == "constant"]
            yield from ((cell.variable, value) for cell in cells[:1] for value in values)


def _on_one_row(dependency: Expression, lookup: Lookup, problem: Problem) -> Expression:
    if not (clauses := lookup.as_clauses(dependency.form.tree.args)):
        return dependency
    root, cells = expand(clauses.with_slots(dependency.cells), problem)
    return Expression(dependency.text, Form(root), cells)


def _widened(problem: Problem, mentions: list[Mention]) -> Problem:
    """Inferred domains become declared ones that take in the mentioned values."""
    named: dict[object, list[Any]] = defaultdict(list)
    for variable, value in mentions:
        named[variable.values or variable.name] += [value] * variable.inferred

    def declared(variable: Variable) -> Variable:
        values, plain = (
            named[variable.values or variable.name],
            replace(variable, optional=False, inferred=False),
        )
        if not variable.inferred or variable.kind not in ("category", "int", "real"):
            return plain
        if variable.values:
            new = {variable.code(value): value for value in values if isinstance(value, str)}
            new_names = [name for code, name in new.items() if code >= len(variable.values)]
            return replace(plain, values=(*variable.values, *new_names), high=math.nan)
        ends = [variable.low, variable.high, *(v for v in values if isinstance(v, int | float) and v == v)]
        if variable.kind == "int":
            return replace(plain, low=math.floor(min(ends)), high=math.ceil(max(ends)))
        return replace(plain, low=min(ends), high=max(ends))

    return replace(problem, variables=tuple(map(declared, problem.variables)), origin=None)
