"""What the solver is asked, and what it reports while it runs."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.scores.costs import family_costs
from bn_batch.scores.interface import Scorer
from bn_batch.sets import pack, unpack, words_for


class Families(NamedTuple):
    """Children, each with a parent set (a row of `masks`) and its cost."""

    children: Array
    masks: Array
    costs: Array

    @property
    def sizes(self) -> Array:
        return np.asarray(np.bitwise_count(self.masks).sum(axis=1, dtype=np.int64))

    def take(self, which: Array | slice) -> Families:
        return Families(self.children[which], self.masks[which], self.costs[which])

    def obey(self, required: Array, allowed: Array) -> Array:
        """Flags for the families that hold all the required arrows, and only allowed ones."""
        lacking, extra = (
            pack(required)[self.children] & ~self.masks,
            self.masks & ~pack(allowed)[self.children],
        )
        return np.asarray(~(lacking | extra).any(axis=1))

    def within(self, variables: Array, count: int) -> Families:
        """The families of some of the `count` variables, renumbered, without the parents from elsewhere."""
        numbers = np.full(count, -1)
        numbers[variables] = np.arange(len(variables))
        own = self.take(numbers[self.children] >= 0)
        return Families(numbers[own.children], pack(unpack(own.masks, count)[:, variables]), own.costs)

    def starts(self, count: int) -> Array:
        """Where each child's families begin, if they are sorted by child."""
        return np.searchsorted(self.children, np.arange(count + 1))

    def by_child(self, count: int) -> list[Families]:
        """Views, if they are sorted by child."""
        return [self.take(slice(*ends)) for ends in pairwise(self.starts(count).tolist())]


def unseen(keys: Iterable[Hashable], seen: set[Any]) -> Array:
    """The places at which keys first occur that are not in `seen`, to which they are added."""
    places = []
    for place, key in enumerate(keys):
        if key not in seen:
            seen.add(key)
            places.append(place)
    return np.array(places, np.int64)


def family_keys(children: Array, masks: Array) -> Iterator[tuple[int, bytes]]:
    return zip(children.tolist(), map(bytes, masks), strict=True)


def no_families(count: int) -> Families:
    return Families(np.zeros(0, np.int64), np.zeros((0, words_for(count)), np.uint64), np.zeros(0))


def joined(*parts: Families) -> Families:
    return Families(*(np.concatenate(column) for column in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Instance:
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

    def costs(self, children: Array, parents: Array) -> Array:
        """Of families whose parents are rows of flags. Infinite for one that has none."""
        masks = pack(parents)
        if self.listed is None:
            costs = family_costs(self.scorer, children, masks)
            return np.asarray(costs if self.silent is None else np.where(self.silent[children], 0.0, costs))
        costs = np.empty(len(children))
        for child in np.unique(children):
            own, asked = self.listed.take(self.listed.children == child), children == child
            costs[asked] = np.where((masks[asked, None] == own.masks).all(axis=2), own.costs, np.inf).min(
                axis=1, initial=np.inf
            )
        return costs

    def cost(self, child: int, parents: Array) -> float:
        return float(self.costs(np.array([child]), parents[None])[0])

    def families(self, arrows: Array) -> Families:
        """Every child's family in a network."""
        return Families(np.arange(self.count), pack(arrows), self.costs(np.arange(self.count), arrows))

    def permitted_listed(self) -> Families:
        assert self.listed is not None
        small = self.listed.sizes <= self.max_parents
        return self.listed.take(small & self.listed.obey(self.required, self.allowed))

    def permits(self, arrows: Array) -> Array:
        """Flags for the variables whose parents in this network are permitted."""
        within = ((self.required <= arrows) & (arrows <= self.allowed)).all(axis=1)
        return np.asarray(within & (arrows.sum(axis=1) <= self.max_parents))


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
class Scoreboard:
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
