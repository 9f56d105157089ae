"""The solvers behind `Model.solve`. Each module has `search(task) -> SolverAnswer`."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Literal, NamedTuple

from bn_batch.common.errors import InputError
from stream_acq.expression.tree import Node
from stream_acq.problem import Problem

SOLVERS = ("auto", "ortools", "scip")
Status = Literal["optimal", "feasible", "infeasible", "unbounded", "time_limit"]
# With fewer, CP-SAT leaves out the searches that use a linear relaxation, and may never prove an optimum.
WORKERS = max(8, os.cpu_count() or 1)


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


def chosen(solver: str, time_limit: float, *, has_reals: bool = False) -> str:
    """The solver to use, `ortools` or `scip`, once the user's request has been checked."""
    if not 0 < time_limit < 1e9:
        raise InputError(f"the time limit must be a positive number of seconds, not {time_limit}")
    if solver not in SOLVERS:
        raise InputError(f"unknown solver {solver!r}: choose from {', '.join(SOLVERS)}")
    obstacle = None
    if has_reals:
        obstacle = "takes no real variable or objective: use scip"
    elif not (find_spec("cpmpy") and find_spec("ortools")):
        obstacle = "is not installed: pip install 'stream-acq[cpmpy]'"
    if solver == "ortools" and obstacle:
        raise InputError(f"the solver ortools {obstacle}")
    return "scip" if solver == "scip" or obstacle else "ortools"
