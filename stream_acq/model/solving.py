"""Complete a partial assignment, or find the best solution."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import NUMBER, TRUTH, tidy_name
from stream_acq.examples.tables import to_examples
from stream_acq.expression import Expression, Form, tree
from stream_acq.expression.tree import Node
from stream_acq.model.across import Lookup
from stream_acq.model.lowering import for_solvers
from stream_acq.model.portion import Portion, mentioned
from stream_acq.model.solvers import Status, Task, chosen
from stream_acq.problem import Cell, Problem

_SLACK = 1e-5


@dataclass(frozen=True)
class Solution:
    """`values` has each variable by name, as nested lists. It is None unless optimal or feasible.

    With an objective, `feasible` means that time ran out: nothing is better than `bound`. Where infeasible,
    `violated` lists the constraints that the given values break by themselves, if there are any.
    `left_out` names the variables and rules that solvers cannot take.
    """

    status: Status
    values: dict[str, Any] | None = None
    objective: float | None = None
    bound: float | None = None
    violated: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()


class Wishes(NamedTuple):
    given: Mapping[str, Any]
    conditions: Sequence[Expression]
    objective: Expression | None
    maximize: bool
    time_limit: float
    solver: str


def solve(
    problem: Problem, constraints: Sequence[Expression], lookups: Mapping[str, Lookup], wishes: Wishes
) -> Solution:
    """A variable that is left out keeps its given value, or has none."""
    given = {problem.cells[column]: value for column, value in _by_column(problem, wishes.given)}
    mentions = [(cell.variable, _plain(cell, value)) for cell, value in given.items()]
    mentions += [one for condition in wishes.conditions for one in mentioned(condition, problem)]
    portion = Portion(problem, constraints, lookups, lambda variable: True, mentions)
    values = {cell.name: value for cell, value in given.items()}
    cells = enumerate(portion.problem.cells)
    fixed = {column: _code(cell, values[cell.name]) for column, cell in cells if cell.name in values}
    rules = [*portion.constraints, *map(portion.needed, wishes.conditions)]
    objective = wishes.objective and portion.needed(wishes.objective, number=True)
    solution = _solved(portion.problem, rules, fixed, wishes._replace(objective=objective))
    if solution.values is not None:
        kept = np.array([values.get(cell.name) for cell in problem.cells], object)
        whole = {name: np.array(kept[columns], object).tolist() for name, columns in problem.columns.items()}
        solution = replace(solution, values=whole | solution.values)
    return replace(solution, left_out=tuple(portion.left_out.lines()))


def _solved(
    problem: Problem, constraints: Sequence[Expression], fixed: dict[int, float], wishes: Wishes
) -> Solution:
    *_, objective, maximize, time_limit, solver = wishes
    goal = objective and _lowered(objective)
    has_reals = not problem.bounds.whole.all() or bool(goal and goal.kind == "real")
    solver = chosen(solver, time_limit, has_reals=has_reals)
    if violated := tuple(_broken_by(fixed, constraints, problem)):
        return Solution("infeasible", violated=violated)
    trees = [_lowered(e) for e in constraints if not fixed.keys() >= set(e.cells)]
    if goal and maximize:
        goal = tree.arithmetic("-", tree.constant(0), goal)
    search = import_module(f"stream_acq.model.solvers.{solver}").search
    task, start = Task(problem, trees, fixed, goal, time_limit), time.monotonic()
    status, found, bound = search(task)
    if found is None:
        return Solution(status)
    row = _rounded(found, task)
    for expression in (e for e in constraints if not e.holds(row[None])[0]):
        if problem.bounds.whole[list(expression.cells)].all():
            raise InputError(f"the numbers in {expression.text} are too large or too fine to solve exactly")
        # A real lies on a boundary, and rounding put it a hair outside. `check` would refuse that.
        left = max(time_limit - (time.monotonic() - start), 0.1)
        inside = search(task._replace(slack=_SLACK, time_limit=left))
        if inside.row:
            row, status = _rounded(inside.row, task), status if inside.status == "optimal" else "feasible"
        break
    values = _by_name(problem, row)
    if not objective:
        return Solution("feasible", values)
    best = np.asarray(objective.form.evaluate(lambda slot: row[[objective.cells[slot]]])).item()
    return Solution(
        status, values, best, best if status == "optimal" else bound and (-bound if maximize else bound)
    )


def _rounded(found: list[float], task: Task) -> np.ndarray:
    low, high, whole, *_ = task.problem.bounds
    row = np.where(whole, np.round(found), np.round(found, 9)).clip(low, high) + 0.0
    row[list(task.fixed)] = list(task.fixed.values())
    return row


def _lowered(expression: Expression) -> Node:
    return for_solvers(expression.form.tree).with_slots(expression.cells)


def _by_column(problem: Problem, given: Mapping[str, Any]) -> Iterator[tuple[int, Any]]:
    """Keys name variables or single cells. None and NaN leave a cell open."""
    places = {problem.symbols[name]: columns for name, columns in problem.columns.items()}
    for column, cell in enumerate(problem.cells):
        places[cell.symbol] = places[cell.name] = np.array(column)
    places |= problem.columns
    for name, value in given.items():
        columns = places.get(name, places.get(tidy_name(str(name))))
        if columns is None:
            raise InputError(f"the model has no variable {name!r}: its first is {problem.cells[0].name!r}")
        values = np.array(value, object)
        if values.shape != columns.shape and value is not None:
            raise InputError(f"{name} has the shape {list(columns.shape)}, not {list(values.shape)}")
        for column, item in zip(columns.ravel().tolist(), values.ravel().tolist(), strict=False):
            if item is not None and not (isinstance(item, float) and math.isnan(item)):
                yield column, item


def _plain(cell: Cell, value: Any) -> Any:
    if not isinstance(value, str) or cell.variable.values:
        return value
    text = value.strip().casefold()
    return float(text) if NUMBER["."].fullmatch(text) else TRUTH.get(text, value)


def _code(cell: Cell, value: Any) -> float:
    value = _plain(cell, value)
    try:
        return to_examples(
            Problem("cell", (replace(cell.variable, name="cell", shape=(), axes=()),)), [[value]]
        ).rows.item()
    except InputError as error:
        raise InputError(cell.name + str(error).removeprefix("row 0: cell")) from None


def _broken_by(fixed: dict[int, float], constraints: Sequence[Expression], problem: Problem) -> Iterator[str]:
    row = np.zeros((1, len(problem.cells)), problem.dtype)
    row[0, list(fixed)] = list(fixed.values())
    for text, form, cells in constraints:
        known = [slot for slot, cell in enumerate(cells) if cell in fixed]
        root = form.tree
        if root.op == "alldifferent":
            items = [i for i in root.args if all(n.value in known for n in i.walk() if n.op == "cell")]
            root = tree.alldifferent(items)
        elif len(known) < len(cells):
            continue
        if not Expression(text, Form(root), cells).holds(row)[0]:
            yield text


def _by_name(problem: Problem, row: np.ndarray) -> dict[str, Any]:
    values = {}
    for variable in problem.variables:
        own = row[problem.columns[variable.name]].astype(
            {"bool": bool, "real": float}.get(variable.kind, int)
        )
        values[variable.name] = np.array(
            np.array(variable.values, object)[own] if variable.values else own
        ).tolist()
    return values
