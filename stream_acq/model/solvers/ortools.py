"""OR-Tools' CP-SAT, through CPMpy. It takes whole numbers only."""

from collections.abc import Callable
from typing import Any

import cpmpy
from cpmpy.solvers.solver_interface import ExitStatus

from stream_acq.expression.tree import ARITHMETIC, COMPARISONS, Node
from stream_acq.model.solvers import WORKERS, SolverAnswer, Task

_OF_LISTS: dict[str, Callable[[list], Any]] = {
    "+": cpmpy.sum,
    "abs": lambda parts: cpmpy.abs(parts[0]),
    "alldifferent": cpmpy.AllDifferent,
    "and": cpmpy.all,
    "count": lambda parts: cpmpy.Count(parts[:-1], parts[-1]),
    "max": cpmpy.max,
    "min": cpmpy.min,
    "not": lambda parts: ~parts[0],
    "or": cpmpy.any,
}


def search(task: Task) -> SolverAnswer:
    variables = [cell.variable for cell in task.problem.cells]
    cells = [cpmpy.boolvar() if v.kind == "bool" else cpmpy.intvar(v.low, v.high) for v in variables]

    def built(node: Node) -> Any:
        if node.op == "cell":
            return cells[node.value]
        if node.op == "constant":
            return node.value
        parts = [built(part) for part in node.args]
        return (
            _OF_LISTS[node.op](parts) if node.op in _OF_LISTS else (ARITHMETIC | COMPARISONS)[node.op](*parts)
        )

    solver = cpmpy.SolverLookup.get("ortools")
    solver += [*map(built, task.constraints), *(cells[cell] == int(v) for cell, v in task.fixed.items())]
    if task.minimized and task.minimized.op != "constant":
        solver.minimize(built(task.minimized))
    if not solver.solve(time_limit=task.time_limit, num_workers=WORKERS):
        return SolverAnswer(
            "infeasible" if solver.status().exitstatus == ExitStatus.UNSATISFIABLE else "time_limit"
        )
    # A cell that no constraint mentions gets no value.
    row = [
        v.low if cell.value() is None else int(cell.value()) for cell, v in zip(cells, variables, strict=True)
    ]
    if not solver.has_objective() or solver.status().exitstatus == ExitStatus.OPTIMAL:
        return SolverAnswer("optimal", row)
    return SolverAnswer("feasible", row, solver.ort_solver.best_objective_bound)
