"""Branch-price-and-cut under one parent limit: the root, the families that still matter, and the tree."""

import numpy as np

from bn_batch.graphs import strong_components
from bn_batch.solver import dynamic, forest
from bn_batch.solver.cuts import Cuts, Prices, values
from bn_batch.solver.effort import Effort
from bn_batch.solver.incumbent import Incumbent
from bn_batch.solver.master import Master
from bn_batch.solver.orders import arrows_of
from bn_batch.solver.plugins import MasterSolve
from bn_batch.solver.pool import Pool
from bn_batch.solver.pricing import Pricing, Search, least_valued
from bn_batch.solver.problem import Families, Instance, joined

_WARM_COLUMNS = 25  # per child
_MOST_ARROWS = 25_000  # a tree with more takes gigabytes, and has no prospect of ending
_DENSE = 400  # families per child, from which LPs are slower than subsets
_CHAINS, _SWEEPS = 4, 60


class Proof:
    """Shows that no network costs less than the incumbent's cutoff, which it lowers on the way."""

    def __init__(
        self, problem: Instance, incumbent: Incumbent, effort: Effort, use_dynamic: bool, other: Search | None
    ) -> None:
        self.pricing = Pricing(problem, incumbent, effort, other)
        self.used_lp = False
        self._problem, self._incumbent, self._effort = problem, incumbent, effort
        self._may_use_dynamic = use_dynamic

    def run(self, prices: Prices) -> bool:
        """False if it was stopped. `prices` are from a similar problem."""
        problem, incumbent, effort, pricing = self._problem, self._incumbent, self._effort, self.pricing
        pool, status = incumbent.pool, effort.status
        if not pool.open_children:
            components = strong_components(arrows_of(pool.families, problem.count))
            sizes = np.bincount(pool.families.children)
            if self._is_forest(pool.families) or all(
                self._suits_dynamic(len(part), int(sizes[part].sum())) for part in components
            ):
                if self._solve_listed(pool.families, None) or status.stopped:
                    return not status.stopped
                self._may_use_dynamic = False

        status.stage, self.used_lp = "root", True
        assert incumbent.network is not None
        columns = joined(
            incumbent.network, pool.families.take(pool.families.sizes <= (effort.tuning.start_size or 0))
        )
        if len(prices.tolls):
            columns = joined(
                columns, least_valued(pool.families, values(pool.families, prices), _WARM_COLUMNS)
            )
        root = Master(columns, np.zeros_like(problem.allowed), incumbent, pricing=True)
        MasterSolve(root, prices.cuts, incumbent, pricing, effort).solve()
        if (certificate := pricing.certificate) is not None:
            prices = certificate.prices
            if incumbent.is_proved_by(certificate.bound):
                return True
        if status.stopped:
            return False

        incumbent.anneal(effort.workers, _CHAINS, _SWEEPS)
        arrows = problem.allowed.copy()
        if certificate is not None and not pool.open_children:
            ceiling = incumbent.cutoff + incumbent.tolerance
            families = joined(certificate.within_gap(pool.families, ceiling), incumbent.network)
            if len(families.costs) <= effort.tuning.listing_limit:
                return self._solve_listed(families, prices.cuts)
            arrows = arrows_of(joined(pool.families, root.columns), problem.count)
        if arrows.sum() > _MOST_ARROWS:
            effort.pace(np.inf)
        if status.stopped:
            return False
        status.stage = "branching and pricing"
        tree = Master(joined(incumbent.network, root.columns), arrows, incumbent, pricing=True)
        return MasterSolve(tree, prices.cuts, incumbent, pricing, effort).solve()

    def _is_forest(self, families: Families) -> bool:
        return self._may_use_dynamic and families.sizes.max() <= 1

    def _suits_dynamic(self, count: int, families: int) -> bool:
        most = dynamic.MOST_VARIABLES if families >= _DENSE * count else dynamic.ALWAYS_VARIABLES
        return self._may_use_dynamic and count <= most

    def _solve_listed(self, families: Families, cuts: Cuts | None) -> bool:
        """Solve without pricing, and without `cuts` also without LPs.

        Each strongly connected component is a problem of its own.
        """
        count, incumbent, effort = self._problem.count, self._incumbent, self._effort
        components = strong_components(arrows_of(families, count))
        position = np.argsort(incumbent.order)
        orders = [variables[np.argsort(position[variables])] for variables in components]
        cheapest = np.full(count, np.inf)
        np.minimum.at(cheapest, families.children, families.costs)
        bounds = np.array([cheapest[variables].sum() for variables in components])
        proved = True
        try:
            for place in np.argsort(list(map(len, components)), kind="stable"):
                if len(variables := orders[place]) == 1 or incumbent.is_proved_by(bounds.sum()):
                    continue
                others = bounds.sum() - bounds[place]

                def report_bound(bound: float, place: int = place) -> None:
                    bounds[place] = max(bounds[place], bound)
                    effort.report_bound(min(bounds.sum(), incumbent.cutoff))

                def rival(others: float = others) -> float:
                    return incumbent.cutoff - others

                pool = Pool.complete(len(variables), families.within(variables, count))
                part = Incumbent(pool, effort.status.stop, rival=rival)
                part.try_order(part.order)
                try:
                    own_cuts = None if cuts is None else cuts.restricted(variables)
                    proved = self._solve_part(part, own_cuts, effort._replace(report_bound=report_bound))
                finally:
                    orders[place] = variables[part.order]
                if not proved:
                    break
                report_bound(part.cutoff)
        finally:
            incumbent.try_order(np.concatenate(orders))
        return proved

    def _solve_part(self, part: Incumbent, cuts: Cuts | None, effort: Effort) -> bool:
        families, count, stop = part.pool.families, part.pool.count, effort.status.stop
        if self._is_forest(families):
            part.offer(forest.best_order(families, count))
            return True
        if cuts is None or self._suits_dynamic(count, len(families.costs)):
            effort.status.stage = "dynamic programming"
            order = dynamic.best_order(families, count, part.cutoff + part.tolerance, effort.workers, stop)
            if order is not None and len(order):
                part.offer(order)
            if order is not None or cuts is None or stop[0]:
                return order is not None
        effort.status.stage = "branching"
        arrows = arrows_of(families, count)
        return (
            not arrows.any()
            or MasterSolve(Master(families, arrows, part, pricing=False), cuts, part, None, effort).solve()
        )
