"""The published pricer for l0-penalised Gaussian networks (Cussens, 2022): a nonlinear programme in SCIP.

It is the baseline and a cross-check for the compiled search, and far slower.
"""

import math
from typing import Any

import numpy as np
from pyscipopt import SCIP_PARAMSETTING, Model, log, quicksum

from bn_batch.common.errors import InputError
from bn_batch.scores.gaussian import GaussianScorer
from bn_batch.sets import pack, unpack
from bn_batch.solver.cuts import Prices, values
from bn_batch.solver.plugins import optimize
from bn_batch.solver.problem import Families, Instance, Scoreboard, joined, no_families
from bn_batch.solver.search import Found, Query

_LOOSER = 0.02  # scales the nonlinear rows: at SCIP's own tolerance, spatial branching may never end


class NonlinearPricer:
    """Regression coefficients under SOS-1 indicators, with an OR variable for each priced cluster.

    A cut of higher rank has one for each of its groups, so that both pricers serve the same master problem.
    """

    def __init__(self, problem: Instance, score: str, status: Scoreboard) -> None:
        if not isinstance(problem.scorer, GaussianScorer) or score == "bge":
            raise InputError(
                f"the nonlinear pricer needs real columns and bic-g, l0-log or l0-sse, not {score}"
            )
        self._problem, self._scorer, self._status = problem, problem.scorer, status
        self._proposed: dict[int, Families] = {}

    def __call__(self, query: Query, prices: Prices) -> Found:
        """Families with a value below `query.best`, if there are any.

        SCIP's tolerances flatter a parent set, so the programme only proposes: the scorer checks each
        proposal, and those that fail are excluded until none is left.
        """
        child, count = query.child, self._problem.count
        known = self._proposed.setdefault(child, no_families(count))
        while True:
            fails = values(known, prices) >= query.best
            model, chosen = self._programme(query, prices)
            for flags in unpack(known.masks[fails], count):
                if flags.sum() == flags[list(chosen)].sum():
                    model.addCons(quicksum(1 - on if flags[p] else on for p, on in chosen.items()) >= 1)
            optimize(model, self._status)
            proposals = np.zeros((model.getNSols(), count), bool)
            for row, solution in zip(proposals, model.getSols(), strict=True):
                row[list(chosen)] = [model.getSolVal(solution, on) > 0.5 for on in chosen.values()]
            proposals = np.unique(proposals, axis=0)
            status, floor = model.getStatus(), min(query.best, model.getDualbound())
            model.free()
            costs = np.array([self._problem.cost(child, row) for row in proposals], float)
            found = Families(np.full(len(costs), child), pack(proposals), costs)
            known = self._proposed[child] = joined(known, found)
            if status not in ("optimal", "gaplimit", "infeasible"):
                return Found(found, -math.inf, False, False)
            if status == "infeasible" or (values(found, prices) < query.best).any():
                return Found(found, floor, True, False)

    def _programme(self, query: Query, prices: Prices) -> tuple[Model, dict[int, Any]]:
        """The model, and its indicator for each possible parent."""
        child, scorer = query.child, self._scorer
        usable = np.concatenate([query.required, query.candidates]).tolist()
        per_parent = scorer.constant[1] - scorer.constant[0]
        model = Model()
        model.hideOutput()
        model.setHeuristics(SCIP_PARAMSETTING.OFF)
        model.setParams(
            {
                "misc/catchctrlc": False,
                # On programmes this small, branching is far quicker than stronger relaxations.
                "nlp/disable": True,
                "propagating/obbt/freq": -1,
                "separating/maxroundsroot": 5,
                "separating/maxrounds": 2,
                "constraints/nonlinear/tightenlpfeastol": False,
                "limits/absgap": prices.weight
                * max(per_parent / 10, 1e-4 * abs(query.best - scorer.constant[0])),
            }
        )
        chosen = {parent: model.addVar(vtype="B", lb=float(parent in query.required)) for parent in usable}
        for indicator in chosen.values():
            model.chgVarBranchPriority(indicator, 1)
        model.addCons(quicksum(chosen.values()) <= query.max_parents)
        value = quicksum(prices.arrows[child, parent] * chosen[parent] for parent in usable)
        for cut in np.flatnonzero(prices.cuts.groups[child]):
            groups, rank = prices.cuts.groups[:, cut], int(prices.cuts.ranks[cut])
            covered, reached = model.addVar(vtype="B"), []
            for group in set(groups[usable].tolist()) - {0}:
                reached.append(model.addVar(vtype="B"))
                model.addConsOr([chosen[parent] for parent in usable if groups[parent] == group], reached[-1])
                if group == groups[child]:
                    model.addCons(reached[-1] <= covered)
            if len(reached) >= rank:
                model.addCons(quicksum(reached) <= rank - 1 + (len(reached) - rank + 1) * covered)
            value += prices.tolls[cut] * covered
        if prices.weight:
            value += (
                self._misfit(model, child, chosen)
                + scorer.constant[0]
                + per_parent * quicksum(chosen.values())
            )
        model.setObjective(value)
        model.setObjlimit(query.best)
        return model, chosen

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
        model.addCons(_LOOSER * (quicksum(squares) + factor[-1, -1] ** 2 - residual) <= 0)
        if not scorer.logarithmic:
            return scorer.slope[0] * unit * math.exp(scorer.log_scale[child]) * residual
        misfit = model.addVar(lb=None)
        model.addCons(_LOOSER * log(residual) <= _LOOSER * misfit)
        return scorer.slope[0] * (misfit + math.log(unit) + scorer.log_scale[child])
