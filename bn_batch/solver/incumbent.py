"""The best network so far, and the heuristics that improve it."""

from collections.abc import Callable

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.sets import random_state
from bn_batch.solver import orders
from bn_batch.solver.pool import Pool
from bn_batch.solver.problem import Families, Problem, Status
from bn_batch.solver.stepwise import climb

_RELATIVE_TOLERANCE = 5e-10
_ROUNDING = 2e-4  # as a share of the tolerance


class Incumbent:
    def __init__(self, pool: Pool, stop: Array, report: Callable[[float], None]) -> None:
        self.pool = pool
        self.order = np.arange(pool.count)
        self.cost = np.inf
        self.network: Families | None = None
        self._stop, self._report = stop, report
        self._state = random_state()
        self._random = np.random.default_rng(0)
        self._menu: orders.Menu | None = None
        self._tolerance = 0.0

    @property
    def menu(self) -> orders.Menu:
        families = self.pool.families
        if self._menu is None or self._menu.costs is not families.costs:
            self._menu = menu = orders.make_menu(families, self.pool.count)
            filled = np.diff(menu.starts) > 0
            cheapest, dearest = menu.costs[menu.starts[:-1][filled]], menu.costs[menu.starts[1:][filled] - 1]
            spread = (dearest - cheapest).sum() + 1e-2 * np.abs(dearest).sum()
            self._tolerance = _RELATIVE_TOLERANCE * spread or 1e-12
        return self._menu

    @property
    def tolerance(self) -> float:
        """An LP's bound this close to the cost is a proof."""
        _ = self.menu
        return self._tolerance

    @property
    def rounding(self) -> float:
        """Sums of costs closer than this are equal."""
        return _ROUNDING * self.tolerance

    def try_order(self, order: Array, kicks: int = 0, budget: float = np.inf) -> None:
        """Search locally from `order`, restarting `kicks` times or until `budget` work is spent."""
        order = order.copy()
        choice = orders.choose(self.menu, order)
        if choice.min() < 0:
            return
        if not self._stop[0] or self.network is None:
            orders.improve(
                self.menu, order, choice, kicks, float(budget), self.rounding, self._state, self._stop
            )
        network = self.pool.families.take(choice)
        if (cost := float(network.costs.sum())) < self.cost - self.rounding:
            self.order, self.network, self.cost = order, network, cost
            self._report(cost)

    def try_lp(self, support: Families, amounts: Array) -> None:
        self.try_order(orders.sinks_last(support, amounts, self.pool.count))

    def explore(self, problem: Problem, status: Status, budget: float) -> None:
        """Feed the pool with greedy parent sets for orders near the best, until that stops paying."""
        assert problem.scorer is not None
        limit, count, idle = problem.scorer.work[0] + budget, problem.count, 0
        children = np.array(self.pool.open_children)
        self._climb(problem, self.menu.starts[children], problem.allowed[children])
        while idle < 4 + budget / 1e8 and not status.stopped:
            before = self.cost
            self.try_order(self.order, kicks=20, budget=2e7)
            jitter = self._random.normal(0, count / 6, count) * (
                self._random.random(count) < 0.15 * (idle % 4)
            )
            order = self.order[np.argsort(np.arange(count) + jitter, kind="stable")]
            choice = orders.choose(self.menu, order)
            position = np.argsort(order)
            earlier = problem.allowed & (position < position[:, None])
            self._climb(problem, choice[children], earlier[children])
            self.try_order(order)
            idle = 0 if self.cost < before else idle + 1
            problem.scorer.work[0] += 1e5 * count + 500 * len(self.menu.costs)
            if problem.scorer.work[0] > limit:
                break
        self.try_order(self.order)

    def _climb(self, problem: Problem, starts: Array, allowed: Array) -> None:
        origins = self.pool.families.take(starts)
        self.pool.add(
            climb(problem.scorer, origins, allowed, problem.required, problem.max_parents, self._stop)
        )
