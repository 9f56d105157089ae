"""Families of negative reduced cost: from the pool where it has any, else by an exact search."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.scores.interface import Scorer
from bn_batch.solver.cuts import Prices, values
from bn_batch.solver.effort import Effort
from bn_batch.solver.incumbent import Incumbent
from bn_batch.solver.pool import Pool, query_for
from bn_batch.solver.problem import Families, Instance, joined, no_families
from bn_batch.solver.search import Found, Query, search

_COLUMNS_PER_CHILD = 12

Search = Callable[[Query, Prices], Found]


class Duals(NamedTuple):
    """An LP's duals in units of cost. A family's reduced cost is its value less its child's target."""

    prices: Prices
    targets: Array
    tolerance: float
    required: Array | None = None  # the arrows that branching has settled; None at the root
    allowed: Array | None = None


class Certificate(NamedTuple):
    """Prices, and the Lagrangian bound they prove: every network costs at least `bound`."""

    prices: Prices
    bound: float
    least: Array  # a floor under each child's values
    rest: Array  # a floor under its values outside the pool

    def is_listed(self, cost: float) -> bool:
        """Whether the pool holds every family of every network cheaper than `cost`."""
        return bool((self.rest - self.least >= cost - self.bound).all())

    def within_gap(self, families: Families, cost: float) -> Families:
        """The families that a network cheaper than `cost` could use."""
        return families.take(
            values(families, self.prices) - self.least[families.children] <= cost - self.bound
        )


class Pricing:
    def __init__(self, problem: Instance, incumbent: Incumbent, effort: Effort, other: Search | None) -> None:
        """Searches at the root fetch all within the gap if they can, to make later ones needless."""
        self.problem, self.incumbent, self.effort, self.status = problem, incumbent, effort, effort.status
        self.pool: Pool = incumbent.pool
        self.certificate: Certificate | None = None
        self._other = other
        self._widest_listable = np.inf if effort.tuning.listing_limit and other is None else 0.0
        self._budget = effort.search_budget

    def from_pool(self, duals: Duals) -> Families:
        families = self.pool.families
        worth = self._values(families, duals)
        if duals.required is None and duals.prices.weight:
            self._certify(duals.prices, worth, self.pool.floors)
        return _best_columns(families, worth, duals)

    def by_search(self, duals: Duals) -> Families:
        """Empty only if no child has a family of negative reduced cost, or the run was stopped."""
        at_root = duals.required is None and bool(duals.prices.weight)
        waiting, rest = self.pool.open_children, self.pool.floors.copy()
        # A network with more parents than this stage allows can lie below its LP.
        gap = max(0.0, self.incumbent.cutoff - _lagrangian(duals.prices, duals.targets))
        slack = 1.1 * gap + self.incumbent.tolerance if at_root and gap < self._widest_listable else 0.0
        columns = no_families(self.pool.count)
        while waiting and not len(columns.costs) and not self.status.stopped:
            task = partial(self._search, duals=duals, slack=slack)
            # The published pricer runs SCIP, and so stays in this thread.
            answers = self.effort.workers.score(task, waiting, in_turn=self._other is not None)
            for child, (found, narrowed) in zip(list(waiting), list(answers), strict=True):
                self.status.counters.searches += 1
                if narrowed:
                    self._widest_listable, slack = gap / 2, 0.0
                better = _best_columns(found.families, self._values(found.families, duals), duals)
                columns = joined(columns, better)
                if at_root:
                    self.pool.add(found.families)
                    rest[child] = max(rest[child], found.rest)
                if found.finished:
                    waiting.remove(child)
            if at_root:
                self._certify(duals.prices, values(self.pool.families, duals.prices), rest)
            if waiting and not len(columns.costs):
                self._budget *= 4
                self.effort.pace(self._budget * len(waiting) / self.problem.count)
        return columns

    def _search(self, scorer: Scorer, child: int, duals: Duals, slack: float) -> tuple[Found, bool]:
        """Also says whether too many families lay within `slack`, so that it was given up."""
        query = query_for(self.problem, child)._replace(
            best=float(duals.targets[child]), slack=float(slack), budget=self._budget / self.problem.count
        )
        if duals.required is not None and duals.allowed is not None:
            required = duals.required[child] | self.problem.required[child]
            candidates = self.problem.allowed[child] & duals.allowed[child] & ~required
            query = query._replace(required=np.flatnonzero(required), candidates=np.flatnonzero(candidates))
        if len(query.required) > query.max_parents:
            return Found(no_families(self.pool.count), np.inf, True, False), False
        if self._other is not None:
            return self._other(query._replace(best=query.best - duals.tolerance), duals.prices), False
        found = search(scorer, query, duals.prices, self.pool.capacity, self.status.stop)
        if found.full and slack:
            return self._search(scorer, child, duals, 0.0)[0], True
        return found, False

    def _values(self, families: Families, duals: Duals) -> Array:
        worth = values(families, duals.prices)
        if duals.required is not None and duals.allowed is not None:
            worth[~families.obey(duals.required, duals.allowed)] = np.inf
        return np.asarray(worth)

    def _certify(self, prices: Prices, worth: Array, rest: Array) -> None:
        least = np.minimum(np.minimum.reduceat(worth, self.pool.families.starts(self.pool.count)[:-1]), rest)
        certificate = Certificate(prices, _lagrangian(prices, least), least, rest.copy())
        self.effort.report_bound(certificate.bound)
        if self.certificate is None or certificate.bound > self.certificate.bound:
            self.certificate = certificate
        if self._widest_listable and certificate.is_listed(self.incumbent.cutoff):
            self.pool.floors[:] = np.inf


def _lagrangian(prices: Prices, least: Array) -> float:
    return float(least.sum() - prices.tolls @ prices.cuts.limits)


def _best_columns(families: Families, worth: Array, duals: Duals) -> Families:
    """Each child's few families of most negative reduced cost."""
    negative = np.flatnonzero(worth < duals.targets[families.children] - duals.tolerance)
    return least_valued(families.take(negative), worth[negative], _COLUMNS_PER_CHILD)


def least_valued(families: Families, worth: Array, per_child: int) -> Families:
    order = np.lexsort((worth, families.children))
    children = families.children[order]
    return families.take(order[np.arange(len(children)) - np.searchsorted(children, children) < per_child])
