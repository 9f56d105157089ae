"""The best network so far, and the search among orders that improves it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.sets import random_states
from bn_batch.solver import orders
from bn_batch.solver.annealing import Landscape, anneal, make_landscape
from bn_batch.solver.grafting import graft
from bn_batch.solver.pool import Pool
from bn_batch.solver.problem import Families
from bn_batch.solver.workers import Workers

_RELATIVE_TOLERANCE = 5e-10
_ROUNDING = 2e-4  # as a share of the tolerance
# Temperatures are shares of what a variable gains from its parents, on average.
_HOTTEST = 0.6
_COOLEST = 0.03  # a chain starts between the hottest and this share of it
_COOLING = 0.01
_DESCENT = np.array([3e-3, 1e-3, 3e-4, 1e-4, 1e-6, 1e-12, 1e-12])


class Visit(NamedTuple):
    network: Families
    order: Array


class Incumbent:
    def __init__(
        self,
        pool: Pool,
        stop: Array,
        report: Callable[[float], None] = lambda cost: None,
        rival: Callable[[], float] = lambda: np.inf,
    ) -> None:
        """`rival` gives the cost of a network found elsewhere, perhaps with more parents than the pool's."""
        self.pool = pool
        self.order = np.arange(pool.count)
        self.cost = np.inf
        self.network: Families | None = None
        self._stop, self._report, self._rival = stop, report, rival
        self._random = np.random.default_rng(0)
        self._landscape: Landscape | None = None
        self._tolerance = 0.0

    @property
    def landscape(self) -> Landscape:
        families = self.pool.families
        if self._landscape is None or self._landscape.costs is not families.costs:
            self._landscape = land = make_landscape(families, self.pool.count)
            filled = np.diff(land.starts) > 0
            cheapest, dearest = land.costs[land.starts[:-1][filled]], land.costs[land.starts[1:][filled] - 1]
            spread = (dearest - cheapest).sum() + 1e-2 * np.abs(dearest).sum()
            self._tolerance = _RELATIVE_TOLERANCE * spread or 1e-12
        return self._landscape

    @property
    def tolerance(self) -> float:
        """An LP's bound this close to the cost is a proof."""
        _ = self.landscape
        return self._tolerance

    @property
    def rounding(self) -> float:
        """Sums of costs closer than this are equal."""
        return _ROUNDING * self.tolerance

    @property
    def cutoff(self) -> float:
        """Only a network cheaper than this is worth finding."""
        return min(self.cost, self._rival())

    @property
    def gain(self) -> float:
        """Over each variable's dearest family."""
        return float(self.landscape.costs[self.landscape.starts[1:] - 1].sum() - self.cost)

    def is_proved_by(self, bound: float) -> bool:
        return bound >= self.cutoff - self.tolerance

    def offer(self, order: Array) -> Visit | None:
        """Keep the order's best network, if it is the best so far. None if no network is acyclic."""
        order = order.copy()
        choice = orders.choose(self.pool.families.masks, self.landscape.starts, order)
        if choice.min() < 0:
            return None
        network = self.pool.families.take(choice)
        if (cost := float(network.costs.sum())) < self.cost - self.rounding:
            self.order, self.network, self.cost = order, network, cost
            self._report(cost)
        return Visit(network, order)

    def try_order(self, order: Array) -> None:
        """Search near `order`."""
        if (visit := self.offer(order)) is not None:
            heats = _DESCENT * self._unit_heat()
            self._absorb(self._chain(visit.order, heats, random_states(self._random, 1)[0])[0])

    def try_lp(self, support: Families, amounts: Array) -> None:
        self.try_order(orders.sinks_last(support, amounts, self.pool.count))

    def anneal(self, workers: Workers, chains: int, sweeps: int) -> list[Visit]:
        """Reheat the best order, several times at once. Returns where the chains went, warm and cold."""
        firsts = self._unit_heat() * _HOTTEST * _COOLEST ** self._random.random(chains)
        states, descent = random_states(self._random, chains), _DESCENT * self._unit_heat()

        def run(chain: int) -> tuple[Visit, Visit, float]:
            heats = firsts[chain] * _COOLING ** np.linspace(0, 1, sweeps)
            warm, work = self._chain(self.order, heats[: sweeps // 3], states[chain])
            rest = np.concatenate([heats[sweeps // 3 :], np.minimum(descent, heats[-1])])
            cold, more = self._chain(warm.order, rest, states[chain])
            return warm, cold, work + more

        visits = []
        for warm, cold, work in list(workers.map(run, range(chains))):
            workers.work += work
            self._absorb(cold)
            visits += [cold, warm]
        return visits

    def _unit_heat(self) -> float:
        return max(self.gain, self.tolerance) / self.pool.count

    def _chain(self, order: Array, heats: Array, state: Array) -> tuple[Visit, float]:
        choice = orders.choose(self.pool.families.masks, self.landscape.starts, order)
        times, work = anneal(self.landscape, order, choice, heats, state, self._stop)
        return Visit(self.pool.families.take(choice), np.argsort(times, kind="stable")), work

    def _absorb(self, visit: Visit) -> None:
        assert self.network is not None
        base, other = sorted(
            [Visit(self.network, self.order), visit], key=lambda one: one.network.costs.sum()
        )
        order = base.order.copy()
        graft(base.network, other.network, order)
        self.offer(order)
