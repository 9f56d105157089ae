"""The useful families scored so far, and what is known about the rest."""

import numpy as np

from bn_batch.common.compiling import Array, kernel
from bn_batch.scores.interface import Scorer
from bn_batch.sets import ONE, members, words_for
from bn_batch.solver.cuts import no_prices
from bn_batch.solver.problem import Families, Instance, joined, no_families
from bn_batch.solver.search import Found, Query, search
from bn_batch.solver.workers import Workers

_MOST_FAMILIES = 2_000_000
_MOST_WORDS = 1 << 25  # of all their masks
_SAMPLE = 8  # children, by which a listing's work is foreseen


class Pool:
    """Each child's families, cheapest first."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._by_child = [no_families(count)] * count
        self._families: Families | None = None
        self.floors = np.full(count, -np.inf)
        """Under the cost of each child's useful families outside the pool. Infinite: it needs no pricing."""
        self.listed_up_to = np.zeros(count, np.int64)
        self.most_listed = min(100_000, min(_MOST_FAMILIES, _MOST_WORDS // words_for(count)) // count)
        """The most families of one child that a listing keeps."""
        self.capacity = max(4 * count, self.most_listed)
        """The most families that one search may return."""

    @classmethod
    def complete(cls, count: int, families: Families) -> Pool:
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

    def least_costs(self, size: int) -> Array:
        """A floor under each child's cost, with at most `size` parents."""
        least, small = self._floors_within(size), self.families.sizes <= size
        np.minimum.at(least, self.families.children[small], self.families.costs[small])
        return least

    def within(self, size: int) -> Pool:
        """A pool of its own for the problem with at most `size` parents."""
        pool, small = Pool(self.count), self.families.sizes <= size
        pool._families = families = self.families if small.all() else self.families.take(small)
        pool._by_child = families.by_child(self.count)
        pool.floors = self._floors_within(size)
        return pool

    def _floors_within(self, size: int) -> Array:
        return np.where(self.listed_up_to >= size, np.inf, self.floors)

    def add(self, families: Families) -> None:
        """Keep the families that no known subset matches."""
        families = families.take(np.argsort(families.children, kind="stable"))
        for child, own in enumerate(families.by_child(self.count)):
            if len(own.costs):
                is_first = len(own.costs) == 1 and not len(self._by_child[child].costs)
                self.put(child, own if is_first else self.merged(child, own))

    def merged(self, child: int, families: Families) -> Families:
        """What `add` would make of one child's families. It changes nothing, so any thread may ask."""
        known = self._by_child[child]
        both = joined(known, families)
        fresh = np.arange(len(both.costs)) >= len(known.costs)
        # The same family scored twice may differ by rounding: the known one must come first.
        order = np.lexsort((both.sizes, both.costs + fresh * 1e-13 * np.abs(both.costs)))
        return both.take(order[_unmatched(both.masks[order], fresh[order], self.count)])

    def put(self, child: int, merged: Families) -> None:
        if len(merged.costs) > len(self._by_child[child].costs):
            self._by_child[child], self._families = merged, None

    def unlisted(self, size: int) -> list[int]:
        return [child for child in self.open_children if self.listed_up_to[child] < size]


def deepen(
    pool: Pool,
    problem: Instance,
    children: list[int],
    size: int,
    budget: float,
    workers: Workers,
    stop: Array,
) -> bool:
    """List these children's useful parent sets up to `size`. False if they are too many, or work ran out."""
    prices, began = no_prices(problem.count), workers.work
    most = budget * min(1, 1.5 * _SAMPLE / max(1, len(children)))

    def task(scorer: Scorer, child: int) -> tuple[Found, Families | None]:
        query = query_for(problem, child)._replace(look_up_to=size, budget=most)
        found = search(scorer, query, prices, pool.capacity, stop)
        return found, pool.merged(child, found.families) if found.finished else None

    complete = True
    for done, (found, merged) in enumerate(workers.score(task, children), 1):
        child = children[done - 1]
        if merged is None:
            return False
        if len(merged.costs) > pool.most_listed:
            pool.floors[child] = max(pool.floors[child], min(found.rest, merged.costs[0]))
            complete = False
        else:
            pool.put(child, merged)
            pool.floors[child], pool.listed_up_to[child] = max(pool.floors[child], found.rest), size
        foreseen = (workers.work - began) * len(children) / max(done, min(_SAMPLE, len(children)))
        if done < len(children) and (stop[0] or foreseen > 1.5 * budget):
            return False
    return complete


def query_for(problem: Instance, child: int) -> Query:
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
    held, others = np.zeros(masks.shape[1], np.uint64), np.empty(masks.shape[1], np.uint64)
    kept = 0
    for entry in range(len(masks)):
        subsets = np.uint64(0)
        if fresh[entry]:
            for word in range(len(held)):
                others[word] = held[word] & ~masks[entry, word]
            outside = members(others, variables)
            for word in range(kept >> 6, -1, -1):
                subsets = (ONE << np.uint64(kept & 63)) - ONE if word == kept >> 6 else ~np.uint64(0)
                for place in range(outside):
                    subsets &= ~holders[word, np.uint64(variables[place])]
                if subsets:
                    break
        if not subsets:
            keep[entry] = True
            for place in range(members(masks[entry], variables)):
                holders[kept >> 6, variables[place]] |= ONE << np.uint64(kept & 63)
            for word in range(len(held)):
                held[word] |= masks[entry, word]
            kept += 1
    return keep
