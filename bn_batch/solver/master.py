"""The master problem in SCIP: family variables, arrow variables and cut rows."""

from collections import deque
from itertools import repeat
from typing import Any

import numpy as np
from pyscipopt import SCIP_PARAMSETTING, Model, Variable, quicksum

from bn_batch.common.compiling import Array
from bn_batch.sets import unpack
from bn_batch.solver.cuts import Cuts, Prices, coverage, no_cuts, stacked
from bn_batch.solver.incumbent import Incumbent
from bn_batch.solver.orders import holders_by_arrow
from bn_batch.solver.pricing import Duals
from bn_batch.solver.problem import Families, family_keys, joined, unseen

TOLERANCE = 1e-4
"""The incumbent's tolerance in the LP's units, which are chosen to make it so."""
_PRICING_TOLERANCE = 1e-6
_ZERO = 1e-7


class Master:
    """Each child picks one family. Each arrow is absent, or held by the family that its child picks.

    While `pricing`, family variables are continuous and unbounded, so that bounds take none of the duals;
    whole arrows make them whole.
    """

    def __init__(self, columns: Families, arrows: Array, incumbent: Incumbent, pricing: bool) -> None:
        assert incumbent.network is not None
        self.count, self.pricing = len(arrows), pricing
        self.scale = TOLERANCE / incumbent.tolerance
        self._offsets = incumbent.network.costs  # keeps objective values near zero, and so precise
        self.model = _configured_model(pricing)
        self.columns = columns.take(np.arange(0))
        self._variables = np.zeros(0, object)
        self._known: set[tuple[int, bytes]] = set()
        self.cuts = no_cuts(self.count)
        self.rows: list[Any] = []
        self._flipped = np.zeros((self.count, 0), bool)
        self._objective_limit = np.inf

        self._new_variables(columns, priced=False)
        self._choices = [
            self.model.addCons(
                quicksum(self._variables[self.columns.children == child]) == 1, modifiable=pricing
            )
            for child in range(self.count)
        ]
        self.arrows = np.nonzero(arrows)
        self.absent: list[Variable] = []
        self._arrow_rows: dict[tuple[int, int], Any] = {}
        if arrows.any():
            self._add_arrows()
        self.limit_objective(incumbent.cutoff)

    def _add_arrows(self) -> None:
        model = self.model
        starts, holders = holders_by_arrow(self.columns, self.count)
        absent = {}
        for child, parent in zip(*(side.tolist() for side in self.arrows), strict=True):
            arrow = child * self.count + parent
            absent[child, parent] = variable = model.addVar(vtype="B")
            model.chgVarBranchPriority(variable, 1)
            held = quicksum(self._variables[holders[starts[arrow] : starts[arrow + 1]]])
            self._arrow_rows[child, parent] = model.addCons(held + variable == 1, modifiable=self.pricing)
            if (parent, child) in absent:
                # Equivalent networks share their edges, so a branch on an edge splits them more evenly.
                edge = model.addVar(vtype="B")
                model.chgVarBranchPriority(edge, 1)
                model.addCons(edge + variable + absent[parent, child] == 2)
        self.absent = list(absent.values())

    def transform(self) -> None:
        """Switch to the copies that SCIP solves."""
        model = self.model
        self._variables = _objects([model.getTransformedVar(variable) for variable in self._variables])
        self.absent = [model.getTransformedVar(variable) for variable in self.absent]
        if self.pricing:
            self._choices = [model.getTransformedCons(row) for row in self._choices]
            self._arrow_rows = {
                arrow: model.getTransformedCons(row) for arrow, row in self._arrow_rows.items()
            }

    def cost_of(self, objective: float) -> float:
        return float(objective / self.scale + self._offsets.sum())

    def limit_objective(self, cost: float) -> None:
        """Look only for networks cheaper than `cost`."""
        limit = (cost - self._offsets.sum()) * self.scale - TOLERANCE
        if limit < self._objective_limit:
            self._objective_limit = limit
            self.model.setObjlimit(limit)

    def _new_variables(self, columns: Families, priced: bool) -> tuple[Families, Array]:
        columns = columns.take(unseen(family_keys(columns.children, columns.masks), self._known))
        objective = (columns.costs - self._offsets[columns.children]) * self.scale
        kind = "C" if self.pricing else "B"
        variables = _objects(
            [self.model.addVar(vtype=kind, obj=cost, pricedVar=priced) for cost in objective.tolist()]
        )
        self.columns = joined(self.columns, columns)
        self._variables = np.concatenate([self._variables, variables])
        return columns, variables

    def add_columns(self, columns: Families) -> int:
        """Price families in, to every row they belong to. Returns how many were new."""
        columns, variables = self._new_variables(columns, priced=True)
        for child, variable in zip(columns.children.tolist(), variables, strict=True):
            self.model.addCoefLinear(self._choices[child], variable, 1.0)
        if self._arrow_rows:
            for column, parent in np.argwhere(unpack(columns.masks, self.count)).tolist():
                row = self._arrow_rows[columns.children[column], parent]
                self.model.addCoefLinear(row, variables[column], 1.0)
        self._fill(self.rows, variables, coverage(columns, self.cuts), self._flipped[columns.children])
        return len(variables)

    def add_cuts(self, cuts: Cuts) -> list[Any]:
        """Make rows for new cuts. Where most of a child's families are covered, the row lists the others."""
        covered = coverage(self.columns, cuts)
        order = np.argsort(self.columns.children, kind="stable")
        starts = np.searchsorted(self.columns.children[order], np.arange(self.count + 1))
        totals = np.add.reduceat(covered[order], starts[:-1], axis=0, dtype=np.int32)
        flipped = 2 * totals > np.diff(starts)[:, None]
        rows = [
            self.model.createEmptyRowUnspec(lhs=None, rhs=limit, local=False, modifiable=self.pricing)
            for limit in (cuts.limits - flipped.sum(axis=0)).tolist()
        ]
        # SCIP can only cache the extensions of rows that have never been in an LP.
        deque(map(self.model.cacheRowExtensions, rows), 0)
        self._fill(rows, self._variables, covered, flipped[self.columns.children])
        deque(map(self.model.flushRowExtensions, rows), 0)
        self.cuts, self._flipped = stacked(self.cuts, cuts), np.hstack([self._flipped, flipped])
        self.rows += rows
        return rows

    def _fill(self, rows: list[Any], variables: Array, covered: Array, flipped: Array) -> None:
        coefficients = np.ascontiguousarray((covered.view(np.int8) - flipped.view(np.int8)).T)
        places, columns = np.nonzero(coefficients)
        entries = variables[columns].tolist(), coefficients[places, columns].astype(float).tolist()
        deque(map(self.model.addVarToRow, _objects(rows)[places].tolist(), *entries, strict=True), 0)

    def keep_cuts(self, kept: Array) -> None:
        """Forget the other cuts. They must be in no node's LP."""
        for place in np.flatnonzero(~kept):
            self.model.releaseRow(self.rows[place])
        self.rows = [self.rows[place] for place in np.flatnonzero(kept)]
        self.cuts, self._flipped = self.cuts.take(kept), self._flipped[:, kept]

    def in_lp(self) -> Array:
        return np.array([row.getLPPos() >= 0 for row in self.rows], bool)

    def support(self, solution: Any = None) -> tuple[Families, Array]:
        """The families that the LP solution, or another, uses, and their amounts."""
        variables = self._variables.tolist()
        if solution is None:
            amounts = np.fromiter(map(Variable.getLPSol, variables), float, len(variables))
        else:
            amounts = np.fromiter(map(self.model.getSolVal, repeat(solution), variables), float)
        used = np.flatnonzero(amounts > _ZERO)
        return self.columns.take(used), amounts[used]

    def settled_arrows(self) -> tuple[Array, Array]:
        """[child, parent]: the arrows that this node requires, and those it still allows."""
        required, allowed = np.zeros((2, self.count, self.count), bool)
        required[self.arrows] = np.fromiter(map(Variable.getUbLocal, self.absent), float) < 0.5
        allowed[self.arrows] = np.fromiter(map(Variable.getLbLocal, self.absent), float) < 0.5
        return required, allowed

    def duals(self, farkas: bool) -> Duals:
        read = self.model.getDualfarkasLinear if farkas else self.model.getDualsolLinear
        scale = 1.0 if farkas else self.scale
        targets = np.array([read(row) for row in self._choices]) / scale + (0 if farkas else self._offsets)
        arrows = np.zeros((self.count, self.count))
        arrows[self.arrows] = [-read(row) / scale for row in self._arrow_rows.values()]
        tolls = np.array([row.getDualfarkas() if farkas else row.getDualsol() for row in self.rows]) / -scale
        active = np.flatnonzero(self.in_lp() & (tolls > 0))
        targets += self._flipped[:, active] @ tolls[active]
        prices = Prices(float(not farkas), arrows, self.cuts.take(active), tolls[active])
        settled = self.settled_arrows() if self.absent else (None, None)
        return Duals(prices, targets, _PRICING_TOLERANCE / scale, *settled)


def _objects(items: list[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def _configured_model(pricing: bool) -> Model:
    model = Model()
    model.hideOutput()
    model.setPresolve(SCIP_PARAMSETTING.OFF)
    model.setHeuristics(SCIP_PARAMSETTING.OFF)
    model.setSeparating(SCIP_PARAMSETTING.OFF)
    model.setParams(
        {
            "misc/catchctrlc": False,
            "misc/usesymmetry": 0,
            "misc/allowstrongdualreds": False,
            "conflict/enable": False,
            "presolving/maxrestarts": 0,
            "estimation/restarts/restartpolicy": "n",
            "separating/maxstallroundsroot": -1,
            "separating/maxstallrounds": -1,
            "lp/pricing": "s",  # steepest edge
            "lp/rowagelimit": 1,  # cut rows are dense, and easy to find again
            # Strong branching is dear on these LPs: try few candidates, once each.
            "branching/relpscost/initcand": 8,
            "branching/relpscost/maxlookahead": 4,
            "branching/relpscost/maxreliable": 1,
            "timing/statistictiming": False,
        }
    )
    if pricing:
        # A column fixed by reduced cost would hide the next best family from the pricer.
        model.setParams({f"propagating/{name}/freq": -1 for name in ("redcost", "rootredcost", "pseudoobj")})
    return model
