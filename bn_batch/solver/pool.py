"""The useful families scored so far, and what is known about the rest."""

import numpy as np

from bn_batch.common.compiling import Array, kernel
from bn_batch.sets import ONE, has, members
from bn_batch.solver.cuts import no_prices
from bn_batch.solver.problem import Families, Problem, Status, joined, no_families
from bn_batch.solver.search import Query, search

_MOST_FAMILIES = 2_000_000


class Pool:
    """Each child's families, cheapest first."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._by_child = [no_families(count)] * count
        self._families: Families | None = None
        self.floors = np.full(count, -np.inf)
        """Under the cost of each child's useful families outside the pool. Infinite: it needs no pricing."""
        self.listed_up_to = np.zeros(count, np.int64)
        self.capacity = max(4 * count, min(100_000, _MOST_FAMILIES // count))
        """The most families that one search may return."""

    @classmethod
    def complete(cls, count: int, families: Families) -> "Pool":
        pool = cls(count)
        pool.add(families)
        pool.floors[:] = np.inf
        return pool

    @property
    def families(self) -> Families:
        if self._families is None:
            self._families = joined(*self._by_child)
        return self._families

    @property
    def open_children(self) -> list[int]:
        return [int(child) for child in np.flatnonzero(self.floors < np.inf)]

    def least_costs(self) -> Array:
        """A floor under each child's cost."""
        return np.minimum(self.floors, [known.costs[:1].min(initial=np.inf) for known in self._by_child])

    def add(self, families: Families) -> None:
        """Keep the families that no known subset matches."""
        families = families.take(np.argsort(families.children, kind="stable"))
        starts = families.starts(self.count)
        for child in np.flatnonzero(np.diff(starts)):
            known = self._by_child[child]
            both = joined(known, families.take(np.arange(starts[child], starts[child + 1])))
            fresh = np.arange(len(both.costs)) >= len(known.costs)
            # The same family scored twice may differ by rounding: the known one must come first.
            keys = both.costs + fresh * 1e-13 * np.abs(both.costs)
            order = np.lexsort((np.bitwise_count(both.masks).sum(axis=1), keys))
            order = order[_unmatched(both.masks[order], fresh[order], self.count)]
            if len(order) > len(known.costs):
                self._by_child[child], self._families = both.take(order), None


def deepen(pool: Pool, problem: Problem, size: int, budget: float, status: Status) -> bool:
    """List the useful parent sets up to `size`, of each child that may have more. False if work ran out."""
    assert problem.scorer is not None
    limit = problem.scorer.work[0] + budget
    prices = no_prices(problem.count)
    for child in pool.open_children:
        if pool.listed_up_to[child] >= size:
            continue
        query = query_for(problem, child)._replace(look_up_to=size, budget=limit - problem.scorer.work[0])
        found = search(problem.scorer, query, prices, pool.capacity, status.stop)
        if found.finished:
            pool.add(found.families)
            pool.floors[child] = max(pool.floors[child], found.rest)
        if not found.finished or status.stopped:
            return False
        pool.listed_up_to[child] = size
    return True


def query_for(problem: Problem, child: int) -> Query:
    """The search for all of a child's useful families."""
    required = problem.required[child]
    return Query(
        child=child,
        required=np.flatnonzero(required),
        candidates=np.flatnonzero(problem.allowed[child] & ~required),
        max_parents=problem.max_parents,
        look_up_to=problem.max_parents,
        best=np.inf,
        slack=np.inf,
        budget=np.inf,
    )


@kernel
def _unmatched(masks: Array, fresh: Array, count: int) -> Array:
    """Flags for the sets to keep: the old ones, and fresh ones with no kept subset before them."""
    keep = np.zeros(len(masks), np.bool_)
    holders = np.zeros((len(masks) // 64 + 1, count), np.uint64)  # which kept sets hold each variable
    variables = np.empty(count, np.int64)
    kept = 0
    for entry in range(len(masks)):
        subsets = np.uint64(0)
        if fresh[entry]:
            outside = 0
            for variable in range(count):
                variables[outside] = variable
                outside += not has(masks[entry], variable)
            for word in range(kept >> 6, -1, -1):
                subsets = (ONE << np.uint64(kept & 63)) - ONE if word == kept >> 6 else ~np.uint64(0)
                for place in range(outside):
                    subsets &= ~holders[word, variables[place]]
                if subsets:
                    break
        if not subsets:
            keep[entry] = True
            for place in range(members(masks[entry], variables)):
                holders[kept >> 6, variables[place]] |= ONE << np.uint64(kept & 63)
            kept += 1
    return keep
