"""An integer program with soft rows, for CP-SAT or SCIP. It is too large to build from trees."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_acq.model.solvers import WORKERS, Status

_PATIENCE = 0.15  # of the time limit: a search that has not improved for so long ends


class _Row(NamedTuple):
    """The sum of `plus` less that of `minus` lies between the ends."""

    plus: list[int]
    minus: list[int]
    low: int | None
    high: int | None


class Program:
    def __init__(self) -> None:
        self._highs: list[int] = []
        self._rows: list[_Row] = []
        self._costs: list[int] = []

    def variables(self, *shape: int, high: int = 1) -> np.ndarray:
        first = len(self._highs)
        self._highs += [high] * int(np.prod(shape))
        return np.arange(first, len(self._highs)).reshape(shape)

    def bound(
        self, plus: np.ndarray, relation: str, limit: int, minus: Sequence[int] = (), *, soft: bool = False
    ) -> None:
        """A `soft` bound may be passed, at a cost of one for each unit."""
        added, taken = np.ravel(plus).tolist(), list(map(int, minus))
        if soft:
            self._costs.append(self.variables(1, high=len(added) + abs(limit) + len(taken)).item())
            (taken if relation == "<=" else added).append(self._costs[-1])
        self._rows.append(
            _Row(added, taken, None if relation == "<=" else limit, None if relation == ">=" else limit)
        )

    def solve(self, seconds: float, solver: str) -> tuple[Status, np.ndarray | None]:
        return self._by_ortools(seconds) if solver == "ortools" else self._by_scip(seconds)

    def _by_ortools(self, seconds: float) -> tuple[Status, np.ndarray | None]:
        from ortools.sat.python import cp_model

        model, solver, total = cp_model.CpModel(), cp_model.CpSolver(), cp_model.LinearExpr.sum
        variables = np.array([model.new_int_var(0, high, "") for high in self._highs], object)
        for plus, minus, low, high in self._rows:
            ends = cp_model.INT_MIN if low is None else low, cp_model.INT_MAX if high is None else high
            model.add_linear_constraint(
                total(variables[plus].tolist()) - total(variables[minus].tolist()), *ends
            )
        deadline = time.monotonic() + seconds

        class Patience(cp_model.CpSolverSolutionCallback):
            timer = threading.Timer(0, int)

            def on_solution_callback(self) -> None:
                self.timer.cancel()
                self.timer = threading.Timer(_PATIENCE * seconds, solver.stop_search)
                self.timer.start()

        # Any schedule first: with the costs, the search may spend all its time on a bound.
        found, status = None, cp_model.UNKNOWN
        for costs in ([], self._costs) if self._costs else ([],):
            if costs:
                model.minimize(total(variables[costs].tolist()))
            solver.parameters.num_workers = WORKERS
            solver.parameters.max_time_in_seconds = max(0.0, deadline - time.monotonic())
            status = solver.solve(model, patience := Patience())
            patience.timer.cancel()
            if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
                break
            found = np.array(solver.response_proto.solution)
            model.clear_hints()
            for variable, value in zip(variables, found.tolist(), strict=True):
                model.add_hint(variable, value)
        if found is None:
            return "infeasible" if status == cp_model.INFEASIBLE else "time_limit", None
        return "optimal" if status == cp_model.OPTIMAL else "feasible", found

    def _by_scip(self, seconds: float) -> tuple[Status, np.ndarray | None]:
        from pyscipopt import SCIP_PARAMEMPHASIS, ExprCons, Model, quicksum

        model = Model()
        model.hideOutput()
        model.setEmphasis(SCIP_PARAMEMPHASIS.FEASIBILITY)
        model.setParam("limits/time", seconds)
        variables = [model.addVar(vtype="I", ub=high) for high in self._highs]
        for plus, minus, low, high in self._rows:
            model.addCons(
                ExprCons(
                    quicksum(variables[v] for v in plus) - quicksum(variables[v] for v in minus), low, high
                )
            )
        model.setObjective(quicksum(variables[v] for v in self._costs))
        model.optimize()
        if not model.getNSols():
            return "infeasible" if model.getStatus() == "infeasible" else "time_limit", None
        return "optimal" if model.getStatus() == "optimal" else "feasible", np.rint(
            [*map(model.getVal, variables)]
        )
