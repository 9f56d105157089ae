"""The solvers behind `Model.solve`. Each module has `search(task) -> SolverAnswer`."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from stream_acq.expression.tree import Node
from stream_acq.problem import Problem

Status = Literal["optimal", "feasible", "infeasible", "unbounded", "time_limit"]
# With fewer, CP-SAT leaves out the searches that use a linear relaxation, and may never prove an optimum.
LEAST_WORKERS = 8


class Task(NamedTuple):
    """The trees went through `for_solvers`, and their slots hold the problem's columns."""

    problem: Problem
    constraints: Sequence[Node]
    fixed: dict[int, float]
    minimized: Node | None
    time_limit: float
    slack: float = 0  # how far inside `<=` and `>=` real values have to stay


class SolverAnswer(NamedTuple):
    status: Status
    row: list[float] | None = None
    bound: float | None = None
