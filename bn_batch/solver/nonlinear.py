"""The published pricer for l0-penalised Gaussian networks (Cussens, 2022): a nonlinear programme in SCIP.

It is the baseline and a cross-check for the compiled search, and far slower.
"""

import math
from typing import Any

import numpy as np
from pyscipopt import Model, log, quicksum

from bn_batch.compiled import pack
from bn_batch.errors import InputError
from bn_batch.scores.gaussian import GaussianScorer
from bn_batch.solver.cuts import Prices
from bn_batch.solver.plugins import optimize
from bn_batch.solver.problem import Families, Problem, Status
from bn_batch.solver.search import Found, Query


class NonlinearPricer:
    """Regression coefficients under SOS-1 indicators, with an OR variable for each priced cluster."""

    def __init__(self, problem: Problem, score: str, status: Status) -> None:
        if not isinstance(problem.scorer, GaussianScorer) or score == "bge":
            raise InputError(
                f"the nonlinear pricer needs real columns and bic-g, l0-log or l0-sse, not {score}"
            )
        self._problem, self._scorer, self._status = problem, problem.scorer, status

    def __call__(self, query: Query, prices: Prices) -> Found:
        child, scorer = query.child, self._scorer
        usable = np.concatenate([query.required, query.candidates]).tolist()
        model = Model()
        model.hideOutput()
        model.setParam("misc/catchctrlc", False)
        chosen = {parent: model.addVar(vtype="B", lb=float(parent in query.required)) for parent in usable}
        if usable:
            model.addCons(quicksum(chosen.values()) <= query.max_parents)
        value = quicksum(prices.arrows[child, parent] * chosen[parent] for parent in usable)
        for cut in np.flatnonzero(prices.cuts.groups[child]):
            if inside := [chosen[parent] for parent in usable if prices.cuts.groups[parent, cut]]:
                meets = model.addVar(vtype="B")
                model.addConsOr(inside, meets)
                value += prices.tolls[cut] * meets
        if prices.weight:
            per_parent = scorer.constant[1] - scorer.constant[0]
            value += (
                self._misfit(model, child, chosen)
                + scorer.constant[0]
                + per_parent * quicksum(chosen.values())
            )
        model.setObjective(value)
        optimize(model, self._status)

        flags = np.zeros((model.getNSols(), self._problem.count), bool)
        for row, solution in zip(flags, model.getSols(), strict=True):
            row[usable] = [model.getSolVal(solution, chosen[parent]) > 0.5 for parent in usable]
        finished, floor = model.getStatus() == "optimal", model.getDualbound()
        model.free()
        # The programme only proposes parent sets: their costs are the scorer's own.
        costs = np.array([self._problem.cost(child, row) for row in flags])
        families = Families(np.full(len(flags), child), pack(flags), costs)
        return Found(families, floor if finished else -math.inf, finished, False)

    def _misfit(self, model: Model, child: int, chosen: dict[int, Any]) -> Any:
        """The likelihood term, with the residual in units of the least that all the others leave."""
        scorer, usable = self._scorer, list(chosen)
        unit = scorer.least_residual[child]
        variables = [*usable, child]
        factor = np.linalg.cholesky(scorer.correlation[np.ix_(variables, variables)]) / math.sqrt(unit)
        squares = []
        coefficients = []
        for parent in usable:
            size = math.sqrt(scorer.correlation[child, child] / scorer.least_residual[parent])
            coefficient, left_out = model.addVar(lb=-size, ub=size), model.addVar(vtype="B")
            model.addCons(left_out + chosen[parent] == 1)
            model.addConsSOS1([coefficient, left_out])
            coefficients.append(coefficient)
        for column in range(len(usable)):
            error = model.addVar(lb=None)
            fitted = quicksum(factor[row, column] * coefficients[row] for row in range(column, len(usable)))
            model.addCons(error + fitted == factor[-1, column])
            squares.append(error * error)
        residual = model.addVar(lb=factor[-1, -1] ** 2, ub=scorer.correlation[child, child] / unit + 1)
        model.addCons(quicksum(squares) + factor[-1, -1] ** 2 <= residual)
        if not scorer.logarithmic:
            return scorer.slope[0] * unit * math.exp(scorer.log_scale[child]) * residual
        misfit = model.addVar(lb=None)
        model.addCons(scorer.slope[0] * log(residual) <= misfit)
        return misfit + scorer.slope[0] * (math.log(unit) + scorer.log_scale[child])
