"""How the solver spends its time: on listing parent sets, on the network, and on proofs in stages.

Stage k proves that no network with at most k parents for each variable beats the best one found. Budgets
are in units of work, about a nanosecond each, so a run depends on neither the clock nor the threads.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import batched
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.graphs import topological_order
from bn_batch.options import Tuning
from bn_batch.scores.interface import Scorer
from bn_batch.sets import unpack
from bn_batch.solver import dynamic
from bn_batch.solver.cuts import Prices, no_prices
from bn_batch.solver.effort import Effort
from bn_batch.solver.exploring import Explorer
from bn_batch.solver.incumbent import Incumbent
from bn_batch.solver.pool import Pool, deepen, query_for
from bn_batch.solver.pricing import Search
from bn_batch.solver.problem import Instance, Scoreboard
from bn_batch.solver.proof import Proof
from bn_batch.solver.search import Found, search
from bn_batch.solver.workers import Workers

_QUICK_LISTING = 1e9
_WORK_PER_FAMILY = 100
_LISTING_FOR_DYNAMIC = 1e10
_PATIENCE = 1e10  # for a direct proof from a complete pool
_FIRST_SEARCH = 2e9
_HEAD_START = 2e9  # of a proof, before exploring goes on
_LARGE_POOL = 100_000  # families, from which pricing is quicker than listing
_CHILDREN_PER_WAVE = 64
_SAMPLE = 4  # children
_CHAINS, _SWEEPS = 2, 30


class Outcome(NamedTuple):
    arrows: Array
    optimal: bool
    method: str
    tolerance: float
    prices: Prices
    """Those that the latest root's bound rests on: a good start for similar data."""


class _OutOfPatience(Exception):
    pass


def _give_up() -> None:
    raise _OutOfPatience


class Solver:
    def __init__(
        self,
        problem: Instance,
        method: str,
        tuning: Tuning,
        status: Scoreboard,
        workers: Workers,
        prices: Prices,
    ) -> None:
        self.problem, self.tuning, self.status, self.prices = problem, tuning, status, prices
        self._workers, self._may_use_dynamic = workers, method == "auto"
        self._used_lp = False
        self._other_pricer: Search | None = None
        listed = problem.listed is not None
        self.pool = (
            Pool.complete(problem.count, problem.permitted_listed()) if listed else Pool(problem.count)
        )
        self.incumbent = Incumbent(self.pool, status.stop, status.lower_cost)
        self._explorer = Explorer(problem, self.incumbent, workers, status.stop)
        self._explored_for = _HEAD_START  # the other work that exploring has had its share of

    def solve(self, start: Array | None, other_pricer: Search | None = None) -> Outcome:
        """`start` is a permitted network to begin from."""
        self._other_pricer = other_pricer
        self._begin(start)
        self._prove()
        self.incumbent.offer(self.incumbent.order)
        self._bound_next_stage()
        optimal = self._is_proved()
        self.status.counters.families_scored = len(self.pool.families.costs)
        assert self.incumbent.network is not None
        arrows = unpack(self.incumbent.network.masks, self.problem.count)
        method = "dp" if optimal and self._may_use_dynamic and not self._used_lp else "scip"
        return Outcome(
            arrows, optimal, method, max(self.incumbent.tolerance, self.problem.noise), self.prices
        )

    def search(self) -> Array:
        """A good network soon: it is proved only where that takes no time."""
        self._begin(None)
        if not self.pool.open_children and self.problem.count <= dynamic.FEW_VARIABLES:
            self._attempt(self.problem.max_parents)
        assert self.incumbent.network is not None
        return unpack(self.incumbent.network.masks, self.problem.count)

    def _is_proved(self) -> bool:
        return self.incumbent.is_proved_by(self.status.bound)

    def _is_over(self) -> bool:
        return self.status.stopped or self._is_proved()

    def _begin(self, start: Array | None) -> None:
        problem, pool, incumbent, status = self.problem, self.pool, self.incumbent, self.status
        if problem.scorer is not None:
            pool.add(problem.families(problem.required))
            pool.floors[:] = np.where(problem.has_choice, problem.least_costs, np.inf)
            if start is not None:
                pool.add(problem.families(start))
        incumbent.try_order(topological_order(problem.required if start is None else start))
        if incumbent.network is None:
            raise InputError(
                "no acyclic network can be made from the parent sets that are listed and allowed"
            )
        status.raise_bound(problem.least_cost)
        if self.tuning.start_size is not None:
            self._list(self.tuning.start_size, np.inf)
            self._add_best_sets(pool.open_children, _FIRST_SEARCH / problem.count)
        else:
            if not self.tuning.staged:
                self._list_within(_QUICK_LISTING)
            # A good network comes before any long listing, in case time runs out.
            status.stage = "searching for a network"
            while pool.open_children and not self._explorer.is_stagnant and not status.stopped:
                self._explorer.advance()
            if self._may_use_dynamic and problem.count <= dynamic.ALWAYS_VARIABLES and not self.tuning.staged:
                self._list(problem.max_parents, _LISTING_FOR_DYNAMIC)
        status.raise_bound(pool.least_costs(problem.max_parents).sum())
        incumbent.try_order(incumbent.order)
        if problem.count > dynamic.FEW_VARIABLES and not self._is_over():
            incumbent.anneal(self._workers, _CHAINS, _SWEEPS)
        self._explored_for += self._workers.work - self._explorer.work

    def _list(self, size: int, budget: float, children: list[int] | None = None) -> bool:
        self.status.stage, size = "scoring", min(size, self.problem.max_parents)
        children = self.pool.unlisted(size) if children is None else children
        return deepen(self.pool, self.problem, children, size, budget, self._workers, self.status.stop)

    def _list_within(self, budget: float) -> None:
        """List parent sets of two, three and then any number of parents, until the budget is spent."""
        limit, count, most = self._workers.work + budget, self.problem.count, self.problem.max_parents
        is_small = most <= 3 and count * math.comb(count, most) * _WORK_PER_FAMILY < budget
        if (is_small or count <= dynamic.FEW_VARIABLES) and self._list(most, budget):
            return
        for size in (2, 3, most):
            if not self._list(size, limit - self._workers.work):
                break

    def _add_best_sets(self, children: list[int], budget: float) -> int:
        """Search for each child's best parent set, cycles aside. Returns how many searches finished."""
        problem, pool, prices, finished = self.problem, self.pool, no_prices(self.problem.count), 0

        def task(scorer: Scorer, child: int) -> Found:
            query = query_for(problem, child)._replace(slack=0.0, budget=budget)
            return search(scorer, query, prices, pool.capacity, self.status.stop)

        for child, found in zip(children, self._workers.score(task, children), strict=True):
            pool.add(found.families.take(np.argsort(found.families.costs)[:1]))
            pool.floors[child] = max(pool.floors[child], min(found.rest, found.families.costs.min()))
            finished += found.finished
        return finished

    def _prove(self) -> None:
        """Go stage by stage, and try for the whole proof whenever it may be near."""
        pool, most, may_skip = self.pool, self.problem.max_parents, not self.tuning.staged
        if may_skip and (self.tuning.start_size is not None or not pool.open_children):
            self._attempt(most, _PATIENCE, self._catch_up)
        while not self._is_over():
            size = self._bound_next_stage()
            if may_skip and self._most_parents_used() < size < most:
                self._attempt_if_promising()
            if self.tuning.start_size is None and len(pool.families.costs) < _LARGE_POOL:
                self._list_stage(size)
            if self._bound_next_stage() == size:
                self._attempt(most if may_skip and self._is_nearly_all(size) else size)

    def _catch_up(self) -> None:
        """While a direct proof is slow, it waits for the stages that are much smaller."""
        while not self._is_over() and not self._is_nearly_all(size := self._bound_next_stage()):
            self._attempt(size)

    def _is_nearly_all(self, size: int) -> bool:
        """Whether this stage would be about as hard as the whole proof."""
        if size == self.problem.max_parents:
            return True
        has_most = (self.pool.families.sizes <= size).mean() > 0.8
        return bool(has_most and not self.pool.open_children and size >= self._most_parents_used())

    def _most_parents_used(self) -> int:
        assert self.incumbent.network is not None
        return int(self.incumbent.network.sizes.max())

    def _attempt_if_promising(self) -> None:
        """Try for the whole proof, if a few children show that searches without a limit can finish."""
        patience, children = _PATIENCE + 2 * self._workers.work, self.pool.open_children
        sample = children[:: max(1, len(children) // _SAMPLE)][:_SAMPLE]
        if sample and self._add_best_sets(sample, patience / len(children)) == len(sample):
            self._attempt(self.problem.max_parents, 3 * patience, _give_up)

    def _list_stage(self, size: int) -> None:
        for wave in batched(self.pool.unlisted(size), _CHILDREN_PER_WAVE, strict=False):
            if self._is_over() or not self._list(size, np.inf, list(wave)):
                break
            self._explore()

    def _bound_next_stage(self) -> int:
        """Count the stages that the bounds prove, and return the first that they do not."""
        status, most = self.status, self.problem.max_parents
        for size in range(status.proved_parents, most + 1):
            if not self.incumbent.is_proved_by(status.bound_within(size)):
                status.raise_bound(self.pool.least_costs(size).sum(), size if size < most else None)
            if not self.incumbent.is_proved_by(status.bound_within(size)):
                return size
            status.proved_parents = size
        return most

    def _explore(self) -> None:
        """A proof may never end, so the network gets a share of the work."""
        other_work, stage = self._workers.work - self._explorer.work, self.status.stage
        while self._explored_for < other_work and not self.status.stopped:
            self.status.stage, before = "searching for a network", self._explorer.work
            self._explorer.advance()
            self._explored_for += (self._explorer.work - before) / self._explorer.share
        self.status.stage = stage

    def _attempt(self, size: int, patience: float = np.inf, then: Callable[[], None] = _give_up) -> None:
        """Prove one stage. Once that has taken more work than `patience`, call `then`."""
        problem, status, best, workers = self.problem, self.status, self.incumbent, self._workers
        if self._is_over():
            return
        limit, stage = workers.work + patience, size if size < problem.max_parents else None

        def report_bound(bound: float) -> None:
            status.raise_bound(bound, stage)

        def pace(coming: float) -> None:
            nonlocal limit
            if workers.work + coming > limit:
                limit = np.inf
                then()
            if coming == np.inf and status.seconds_left < np.inf:
                self._explored_for = -np.inf  # the proof is hopeless, so the network gets all the time left
            self._explore()

        incumbent = Incumbent(self.pool.within(size), status.stop, status.lower_cost, lambda: best.cost)
        incumbent.try_order(best.order)
        if incumbent.network is None:
            return report_bound(np.inf)
        budget = patience if patience < np.inf else max(_PATIENCE, 4 * workers.work)
        effort = Effort(self.tuning, status, workers, report_bound, pace, budget)
        proof = Proof(
            replace(problem, max_parents=size), incumbent, effort, self._may_use_dynamic, self._other_pricer
        )
        try:
            if proof.run(self.prices):
                report_bound(incumbent.cutoff)
            elif not status.stopped:
                raise RuntimeError("SCIP ended before its search was complete")
        except _OutOfPatience:
            pass
        self._used_lp |= proof.used_lp
        if proof.pricing.certificate is not None:
            self.prices = proof.pricing.certificate.prices
        if incumbent.cost < best.cost:
            self.pool.add(incumbent.network)
            best.offer(incumbent.order)
