"""The solver's stages: starting families, a first network, the root, and the search tree."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.graphs import strong_components, topological_order
from bn_batch.options import Tuning
from bn_batch.sets import unpack
from bn_batch.solver import dynamic
from bn_batch.solver.cuts import Cuts, Prices, no_prices, values
from bn_batch.solver.incumbent import Incumbent
from bn_batch.solver.master import Master
from bn_batch.solver.orders import arrows_of
from bn_batch.solver.plugins import Run
from bn_batch.solver.pool import Pool, deepen, query_for
from bn_batch.solver.pricing import Pricing, Search, least_valued
from bn_batch.solver.problem import Families, Problem, Status, joined
from bn_batch.solver.search import search

# Budgets are in units of work, about a nanosecond each, so that a run does not depend on the clock.
_QUICK_LISTING = 4e8
_LONG_LISTING = 2e9
_LISTING_FOR_DYNAMIC = 2e10
_FIRST_EXPLORING = 1e9
_ORDER_SEARCH = 2e8
_WARM_COLUMNS = 25  # per child


class Outcome(NamedTuple):
    arrows: Array
    optimal: bool
    method: str
    tolerance: float
    prices: Prices
    """Those that the root's bound rests on: a good start for similar data."""


class Solver:
    def __init__(self, problem: Problem, method: str, tuning: Tuning, status: Status, prices: Prices) -> None:
        self.problem, self.tuning, self.status, self.prices = problem, tuning, status, prices
        self.may_use_dynamic = method == "auto"
        self.method = "dp" if self.may_use_dynamic else "scip"
        listed = problem.listed is not None
        self.pool = (
            Pool.complete(problem.count, problem.permitted_listed()) if listed else Pool(problem.count)
        )
        self.incumbent = Incumbent(self.pool, status.stop, self.status.lower_cost)

    def solve(self, start: Array | None, other_pricer: Search | None = None) -> Outcome:
        """`start` is a permitted network to begin from."""
        self._begin(start)
        optimal = self.status.bound >= self.incumbent.cost - self.incumbent.rounding
        optimal = optimal or (not self.status.stopped and self._prove(other_pricer))
        if not optimal:
            self.incumbent.try_order(self.incumbent.order)
            self.method = "scip"
        self.status.counters.families_scored = len(self.pool.families.costs)
        assert self.incumbent.network is not None
        arrows = unpack(self.incumbent.network.masks, self.problem.count)
        tolerance = max(self.incumbent.tolerance, self.problem.noise)
        return Outcome(arrows, optimal or self._is_proved(), self.method, tolerance, self.prices)

    def _is_proved(self) -> bool:
        return self.status.bound >= self.incumbent.cost - self.incumbent.tolerance

    def _begin(self, start: Array | None) -> None:
        problem, pool, incumbent, status = self.problem, self.pool, self.incumbent, self.status
        if problem.scorer is not None:
            pool.add(problem.families(problem.required))
            has_choice = (problem.allowed & ~problem.required).any(axis=1)
            has_choice &= problem.required.sum(axis=1) < problem.max_parents
            pool.floors[:] = np.where(has_choice, problem.least_costs, np.inf)
        if start is not None and problem.scorer is not None:
            pool.add(problem.families(start))
        incumbent.try_order(topological_order(problem.required if start is None else start))
        if incumbent.network is None:
            raise InputError(
                "no acyclic network can be made from the parent sets that are listed and allowed"
            )
        if pool.open_children and self.tuning.start_size is not None:
            deepen(pool, problem, min(self.tuning.start_size, problem.max_parents), np.inf, status)
            self._add_best_unconstrained_sets()
        elif pool.open_children:
            # A good network comes before any long listing, in case time runs out.
            small = self.may_use_dynamic and problem.count <= dynamic.MOST_VARIABLES
            long_listing = _LISTING_FOR_DYNAMIC if small else _LONG_LISTING
            deepen(pool, problem, 1, np.inf, status)
            self._deepen(_QUICK_LISTING if start is None else _LONG_LISTING)
            if pool.open_children:
                incumbent.explore(problem, status, _FIRST_EXPLORING)
                if start is None or small:
                    self._deepen(long_listing)
        status.raise_bound(max(problem.least_cost, pool.least_costs().sum()))
        status.stage = "searching orders"
        kicks = 2 * problem.count if start is None or pool.open_children else 0
        incumbent.try_order(incumbent.order, kicks=kicks, budget=_ORDER_SEARCH)

    def _deepen(self, budget: float) -> None:
        """List parent sets of two, three and then any number of parents, until the budget is spent."""
        assert self.problem.scorer is not None
        work, most = self.problem.scorer.work, self.problem.max_parents
        limit = work[0] + budget
        for size in (2, 3, most):
            if not deepen(self.pool, self.problem, min(size, most), limit - work[0], self.status):
                break

    def _add_best_unconstrained_sets(self) -> None:
        prices = no_prices(self.problem.count)
        for child in self.pool.open_children:
            query = query_for(self.problem, child)._replace(
                slack=0.0, budget=_LONG_LISTING / self.problem.count
            )
            found = search(self.problem.scorer, query, prices, self.pool.capacity, self.status.stop)
            self.pool.add(found.families.take(np.argsort(found.families.costs)[:1]))
            self.pool.floors[child] = max(
                self.pool.floors[child], min(found.rest, found.families.costs.min())
            )

    def _prove(self, other_pricer: Search | None) -> bool:
        problem, pool, incumbent, status = self.problem, self.pool, self.incumbent, self.status
        if self.may_use_dynamic and not pool.open_children:
            components = strong_components(arrows_of(pool.families, problem.count))
            if max(map(len, components)) <= dynamic.MOST_VARIABLES:
                return self._solve_listed(pool.families)

        status.stage, self.method = "root", "scip"
        pricing = Pricing(problem, incumbent, status, self.tuning.listing_limit > 0, other_pricer)
        assert incumbent.network is not None
        small = np.bitwise_count(pool.families.masks).sum(axis=1) <= (self.tuning.start_size or 0)
        columns = joined(incumbent.network, pool.families.take(small))
        if len(self.prices.tolls):
            likely = least_valued(pool.families, values(pool.families, self.prices), _WARM_COLUMNS)
            columns = joined(columns, likely)
        root = Master(columns, np.zeros_like(problem.allowed), incumbent, pricing=True)
        Run(root, self.prices.cuts, incumbent, pricing, self.tuning, status, status.raise_bound).solve()
        certificate = pricing.certificate
        if certificate is not None:
            self.prices = certificate.prices
        if self._is_proved() or status.stopped:
            return self._is_proved()

        incumbent.try_order(incumbent.order, kicks=4 * problem.count, budget=_ORDER_SEARCH)
        ceiling = incumbent.cost + incumbent.tolerance
        arrows = problem.allowed.copy()
        if certificate is not None and not pool.open_children:
            families = joined(certificate.within_gap(pool.families, ceiling), incumbent.network)
            if len(families.costs) <= self.tuning.listing_limit:
                return self._solve_listed(families)
            arrows = arrows_of(joined(pool.families, root.columns), problem.count)
        status.stage = "branching and pricing"
        tree = Master(joined(incumbent.network, root.columns), arrows, incumbent, pricing=True)
        return Run(
            tree, self.prices.cuts, incumbent, pricing, self.tuning, status, status.raise_bound
        ).solve()

    def _solve_listed(self, families: Families) -> bool:
        """Solve without pricing. Each strongly connected component is a problem of its own."""
        count, status = self.problem.count, self.status
        components = strong_components(arrows_of(families, count))
        position = np.argsort(self.incumbent.order)
        orders = [variables[np.argsort(position[variables])] for variables in components]
        assert self.incumbent.network is not None
        costs = np.array([self.incumbent.network.costs[variables].sum() for variables in components])
        cheapest = np.full(count, np.inf)
        np.minimum.at(cheapest, families.children, families.costs)
        bounds = np.array([cheapest[variables].sum() for variables in components])
        proved = True
        for place in np.argsort(list(map(len, components)), kind="stable"):
            if len(variables := orders[place]) == 1:
                continue

            def report_bound(bound: float, place: int = place) -> None:
                bounds[place] = max(bounds[place], min(bound, costs[place]))
                status.raise_bound(bounds.sum())

            def report_cost(cost: float, place: int = place) -> None:
                costs[place] = cost
                self.status.lower_cost(costs.sum())

            part = Incumbent(
                Pool.complete(len(variables), families.within(variables, count)), status.stop, report_cost
            )
            part.try_order(part.order)
            proved = self._solve_component(part, self.prices.cuts.restricted(variables), report_bound)
            orders[place] = variables[part.order]
            if not proved:
                break
            report_bound(part.cost)
        self.incumbent.try_order(np.concatenate(orders))
        return proved

    def _solve_component(self, part: Incumbent, cuts: Cuts, report_bound: Callable[[float], None]) -> bool:
        families, count = part.pool.families, part.pool.count
        if self.may_use_dynamic and count <= dynamic.MOST_VARIABLES:
            self.status.stage = "dynamic programming"
            order = dynamic.best_order(families, count, part.cost + part.tolerance, self.status.stop)
            if order is not None:
                part.try_order(order)
            return order is not None
        self.status.stage = "branching"
        arrows = arrows_of(families, count)
        if not arrows.any():
            return True
        master = Master(families, arrows, part, pricing=False)
        return Run(master, cuts, part, None, self.tuning, self.status, report_bound).solve()
