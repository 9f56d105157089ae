"""What the solver is asked, and what it reports while it runs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.scores.interface import Scorer, family_cost
from bn_batch.sets import pack, unpack, words_for


class Families(NamedTuple):
    """Children, each with a parent set (a row of `masks`) and its cost."""

    children: Array
    masks: Array
    costs: Array

    @property
    def sizes(self) -> Array:
        return np.asarray(np.bitwise_count(self.masks).sum(axis=1, dtype=np.int64))

    def take(self, which: Array) -> "Families":
        return Families(self.children[which], self.masks[which], self.costs[which])

    def obey(self, required: Array, allowed: Array) -> Array:
        """Flags for the families that hold all the required arrows, and only allowed ones."""
        lacking, extra = (
            pack(required)[self.children] & ~self.masks,
            self.masks & ~pack(allowed)[self.children],
        )
        return np.asarray(~(lacking | extra).any(axis=1))

    def within(self, variables: Array, count: int) -> "Families":
        """The families of some of the `count` variables, renumbered, without the parents from elsewhere."""
        numbers = np.full(count, -1)
        numbers[variables] = np.arange(len(variables))
        own = self.take(numbers[self.children] >= 0)
        return Families(numbers[own.children], pack(unpack(own.masks, count)[:, variables]), own.costs)

    def starts(self, count: int) -> Array:
        """Where each child's families begin, if they are sorted by child."""
        return np.searchsorted(self.children, np.arange(count + 1))


def no_families(count: int) -> Families:
    return Families(np.zeros(0, np.int64), np.zeros((0, words_for(count)), np.uint64), np.zeros(0))


def joined(*parts: Families) -> Families:
    return Families(*(np.concatenate(column) for column in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Problem:
    """Matrices are indexed [child, parent]. Costs come from `scorer`, or else are all `listed`."""

    allowed: Array
    required: Array
    max_parents: int
    scorer: Scorer | None = None
    listed: Families | None = None
    silent: Array | None = None
    """Flags for variables that have no arrows and no cost."""
    least_costs: Array | float = -np.inf
    """A floor under the cost of each child's families."""
    least_cost: float = -np.inf
    """A floor under every network's cost."""
    noise: float = 0.0
    """The rounding error of a network's cost, where it is unusually large."""

    @property
    def count(self) -> int:
        return len(self.allowed)

    @cached_property
    def has_choice(self) -> Array:
        """Flags for the variables with more than one permitted parent set."""
        optional = (self.allowed & ~self.required).any(axis=1)
        return np.asarray(optional & (self.required.sum(axis=1) < self.max_parents))

    def cost(self, child: int, parents: Array) -> float:
        """The cost of one family, given as flags. Infinite if it has none."""
        if self.silent is not None and self.silent[child]:
            return 0.0
        if self.listed is None:
            return float(family_cost(self.scorer, child, np.flatnonzero(parents)))
        same = (self.listed.children == child) & (self.listed.masks == pack(parents[None])).all(axis=1)
        return float(self.listed.costs[same].min(initial=np.inf))

    def families(self, arrows: Array) -> Families:
        """Every child's family in a network."""
        costs = [self.cost(child, parents) for child, parents in enumerate(arrows)]
        return Families(np.arange(self.count), pack(arrows), np.array(costs))

    def permitted_listed(self) -> Families:
        assert self.listed is not None
        small = self.listed.sizes <= self.max_parents
        return self.listed.take(small & self.listed.obey(self.required, self.allowed))

    def permits(self, child: int, parents: Array) -> bool:
        within = (self.required[child] <= parents).all() and (parents <= self.allowed[child]).all()
        return bool(within and parents.sum() <= self.max_parents)


@dataclass
class Counters:
    nodes: int = 0
    cuts: int = 0
    families_scored: int = 0
    """Useful families that were kept in the pool."""
    families_in_lp: int = 0
    """Columns of the largest LP."""
    families_priced: int = 0
    priced_below_root: int = 0
    searches: int = 0
    """Calls of the exact pricer, one per child."""
    farkas_rounds: int = 0
    arrows_propagated: int = 0


@dataclass
class Status:
    """Shared with the thread that watches the clock. Kernels poll `stop`."""

    stage: str = "scoring"
    cost: float = np.inf
    bound: float = -np.inf
    stage_bounds: dict[int, float] = field(default_factory=dict)
    """Floors under the networks with at most so many parents for each variable."""
    proved_parents: int = 0
    seconds_left: float = np.inf
    counters: Counters = field(default_factory=Counters)
    stop: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    _interrupt: Callable[[], None] | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def stopped(self) -> bool:
        return bool(self.stop[0])

    def raise_bound(self, bound: float, parents: int | None = None) -> None:
        if parents is None:
            self.bound = max(self.bound, float(bound))
        else:
            self.stage_bounds[parents] = max(self.stage_bounds.get(parents, -np.inf), float(bound))

    def bound_within(self, parents: int) -> float:
        return max([self.bound, *(bound for limit, bound in self.stage_bounds.items() if limit >= parents)])

    def lower_cost(self, cost: float) -> None:
        self.cost = min(self.cost, float(cost))

    def request_stop(self) -> None:
        self.stop[0] = 1
        with self._lock:
            if self._interrupt is not None:
                self._interrupt()

    @contextmanager
    def interrupting(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Within the block, a request to stop also calls `interrupt`."""
        outer, self._interrupt = self._interrupt, interrupt
        try:
            yield
        finally:
            with self._lock:
                self._interrupt = outer
