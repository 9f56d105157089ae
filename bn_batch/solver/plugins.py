"""Runs a master problem: SCIP's callbacks, translated to pricing, cutting and the incumbent."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from pyscipopt import SCIP_RESULT, SCIP_STAGE, Conshdlr, Model, Pricer

from bn_batch.graphs import ancestry, on_cycles, topological_order
from bn_batch.solver.cuts import Cuts
from bn_batch.solver.cutting import Cutting
from bn_batch.solver.effort import Effort
from bn_batch.solver.incumbent import Incumbent
from bn_batch.solver.master import Master
from bn_batch.solver.orders import arrows_of
from bn_batch.solver.pricing import Pricing
from bn_batch.solver.problem import Scoreboard

Reply = dict[str, Any]

_ROUNDS_PER_TRY = 2  # of cuts, for each search near the LP's solution
_FAR_OFF = 1e9  # seconds
_GRACE = 0.05  # lets the request to stop come first


def optimize(model: Model, status: Scoreboard) -> None:
    """Solve, unless another thread asks to stop."""

    def interrupt() -> None:
        if model.getStage() == SCIP_STAGE.SOLVING:
            model.interruptSolve()

    with status.interrupting(interrupt):
        model.optimizeNogil()


class MasterSolve:
    """One solve of a master problem. Without arrow variables it ends at the root, as a relaxation.

    SCIP only looks for networks cheaper than the incumbent, so "infeasible" proves the incumbent optimal.
    """

    def __init__(
        self,
        master: Master,
        first_cuts: Cuts,
        incumbent: Incumbent,
        pricing: Pricing | None,
        effort: Effort,
    ) -> None:
        self.master, self.model, self.incumbent, self.pricing = master, master.model, incumbent, pricing
        self._first_cuts, self._effort, self._status = first_cuts, effort, effort.status
        self._cutting = Cutting(master, effort, len(first_cuts.ranks))
        self._waiting_rows: list[Any] | None = None
        self._error: BaseException | None = None
        self._abandoned = False
        self._iterations = self._rounds = 0

    def solve(self) -> bool:
        """Whether the search tree was exhausted."""
        model, counters = self.model, self._status.counters
        # SCIP's plugins can outlive it, and must not keep the scorer's memory with them.
        run = weakref.proxy(self)
        handler = _Acyclicity(run)
        model.includeConshdlr(
            handler,
            "acyclic",
            "",
            sepapriority=1,
            enfopriority=-1,
            chckpriority=-9_000_000,
            sepafreq=1,
            propfreq=1,
        )
        model.addPyCons(model.createCons(handler, "acyclic"))
        if self.pricing is not None:
            model.includePricer(_FamilyPricer(run), "families", "")
        try:
            optimize(model, self._status)
            if self._error is not None:
                raise self._error
            counters.nodes += model.getNNodes() if self.master.absent else 0
            counters.families_in_lp = max(counters.families_in_lp, len(self.master.columns.costs))
            if model.getStatus() == "timelimit":
                self._status.request_stop()
            return not self._abandoned and model.getStatus() in ("infeasible", "optimal")
        finally:
            model.free()

    def guarded(self, step: Callable[[], Reply], otherwise: Any) -> Reply:
        """SCIP would turn an exception into an unspecified error, so keep it for `solve` to raise."""
        if not self._abandoned and not self._status.stopped:
            try:
                reply = step()
                if not self._status.stopped:
                    self._limit_time()
                    return reply
            except BaseException as error:
                self._error = error
        self._abandon()
        return {"result": otherwise}

    def _limit_time(self) -> None:
        """Only SCIP's own limit ends a long LP. It is set afresh, since compiling does not count."""
        if (left := self._status.seconds_left) < _FAR_OFF:
            self.model.setRealParam("limits/time", self.model.getSolvingTime() + max(0.0, left) + _GRACE)

    def _abandon(self) -> None:
        """From here on SCIP's bounds and status mean nothing."""
        self._abandoned = True
        self.model.interruptSolve()

    def add_first_rows(self) -> Reply:
        if len(self._first_cuts.ranks) and not self.master.rows:
            for row in self.master.add_cuts(self._first_cuts):
                self.model.addCut(row, forcecut=True)
        return {}

    def price(self, farkas: bool) -> Reply:
        assert self.pricing is not None
        counters = self._status.counters
        counters.farkas_rounds += farkas
        self._waiting_rows = None
        self._pace()
        duals = self.master.duals(farkas)
        added = self.master.add_columns(self.pricing.from_pool(duals))
        if not added and self.pricing.pool.open_children and not self._is_proved():
            if self._effort.tuning.delay_pricing and not farkas:
                self._waiting_rows = self._find_rows()
                if self._waiting_rows:
                    return {"result": SCIP_RESULT.SUCCESS, "stopearly": True}
            if added := self.master.add_columns(self.pricing.by_search(duals)):
                self._cutting.restart()
        counters.families_priced += added
        counters.priced_below_root += added if self.model.getDepth() else 0
        if self._is_proved():
            self._abandon()
        return {"result": SCIP_RESULT.SUCCESS}

    def _pace(self) -> None:
        model, before = self.model, self._iterations
        self._iterations = model.getNLPIterations()
        size = model.getNLPRows() + model.getNLPCols() / 4
        self._effort.workers.work += 1e6 + (self._iterations - before) * 100 * size
        self._effort.pace(0.0)

    def _is_proved(self) -> bool:
        certificate = None if self.pricing is None or self.master.absent else self.pricing.certificate
        return certificate is not None and self.incumbent.is_proved_by(certificate.bound)

    def _find_rows(self) -> list[Any]:
        support, amounts = self.master.support()
        self._rounds += 1
        if self._rounds % _ROUNDS_PER_TRY == 0:
            self.incumbent.try_lp(support, amounts)
        gap = self.incumbent.cutoff - self.master.cost_of(self.model.getLPObjVal())
        if gap <= self.incumbent.tolerance or self._cutting.is_stalled(gap):
            return []
        return self._cutting.violated_rows(support, amounts)

    def _add_rows(self, rows: list[Any], otherwise: Any) -> Reply:
        if any([self.model.addCut(row, forcecut=True) for row in rows]):  # noqa: C419 (every row is added)
            return {"result": SCIP_RESULT.CUTOFF}
        return {"result": SCIP_RESULT.SEPARATED if rows else otherwise}

    def separate(self) -> Reply:
        rows, self._waiting_rows = self._waiting_rows, None
        if self.pricing is None:
            self._pace()
        if rows is None:
            rows = self._find_rows()
        if self.master.absent:
            self.master.limit_objective(self.incumbent.cutoff)
        return self._add_rows(rows, SCIP_RESULT.DIDNOTFIND)

    def enforce(self) -> Reply:
        """Called once the arrows are whole, or when a relaxation has no more cuts."""
        if self._waiting_rows:
            return self.separate()
        if not self.master.absent:
            self._abandon()
            return {"result": SCIP_RESULT.CUTOFF}
        support, amounts = self.master.support()
        if self.check(None)["result"] == SCIP_RESULT.FEASIBLE:
            return {"result": SCIP_RESULT.FEASIBLE}
        return self._add_rows(self._cutting.violated_rows(support, amounts), SCIP_RESULT.INFEASIBLE)

    def check(self, solution: Any) -> Reply:
        support, amounts = self.master.support(solution)
        network = support.take(amounts > 0.5)
        arrows = arrows_of(network, self.master.count)
        if len(network.costs) != self.master.count or on_cycles(arrows).any():
            return {"result": SCIP_RESULT.INFEASIBLE}
        self.incumbent.pool.add(network)
        self.incumbent.try_order(topological_order(arrows))
        return {"result": SCIP_RESULT.FEASIBLE}

    def propagate(self) -> Reply:
        """The required arrows imply a partial order, and no arrow may run against it."""
        if not self.master.absent or not self.model.getDepth():
            return {"result": SCIP_RESULT.DIDNOTRUN}
        self._effort.report_bound(min(self.master.cost_of(self.model.getDualbound()), self.incumbent.cutoff))
        required, allowed = self.master.settled_arrows()
        ancestors = ancestry(required)
        if np.diag(ancestors).any():
            return {"result": SCIP_RESULT.CUTOFF}
        backwards = np.flatnonzero((allowed & ancestors.T)[self.master.arrows])
        for arrow in backwards:
            self.model.tightenVarLb(self.master.absent[arrow], 1.0)
        self._status.counters.arrows_propagated += len(backwards)
        return {"result": SCIP_RESULT.REDUCEDDOM if len(backwards) else SCIP_RESULT.DIDNOTFIND}


class _Acyclicity(Conshdlr):
    def __init__(self, run: MasterSolve) -> None:
        self.run = run

    def consinitsol(self, constraints: Any) -> None:
        self.run.master.transform()

    def consexitsol(self, constraints: Any, restart: bool) -> None:
        self.run.master.keep_cuts(np.zeros(len(self.run.master.rows), bool))

    def consinitlp(self, constraints: Any) -> Reply:
        return self.run.guarded(self.run.add_first_rows, None)

    def conssepalp(self, constraints: Any, nusefulconss: int) -> Reply:
        return self.run.guarded(self.run.separate, SCIP_RESULT.CUTOFF)

    def consenfolp(self, constraints: Any, nusefulconss: int, solinfeasible: bool) -> Reply:
        return self.run.guarded(self.run.enforce, SCIP_RESULT.CUTOFF)

    def consenfops(
        self, constraints: Any, nusefulconss: int, solinfeasible: bool, objinfeasible: bool
    ) -> Reply:
        return self.run.guarded(lambda: {"result": SCIP_RESULT.SOLVELP}, SCIP_RESULT.CUTOFF)

    def conscheck(self, constraints: Any, solution: Any, *_: Any) -> Reply:
        return self.run.guarded(lambda: self.run.check(solution), SCIP_RESULT.INFEASIBLE)

    def consprop(self, constraints: Any, *_: Any) -> Reply:
        return self.run.guarded(self.run.propagate, SCIP_RESULT.CUTOFF)

    def conslock(self, constraint: Any, locktype: Any, nlockspos: int, nlocksneg: int) -> None:
        """Nothing to add: every variable is in an equation, which already locks it both ways."""


class _FamilyPricer(Pricer):
    def __init__(self, run: MasterSolve) -> None:
        self.run = run

    def pricerredcost(self) -> Reply:
        return self.run.guarded(lambda: self.run.price(farkas=False), SCIP_RESULT.SUCCESS)

    def pricerfarkas(self) -> Reply:
        return self.run.guarded(lambda: self.run.price(farkas=True), SCIP_RESULT.SUCCESS)
