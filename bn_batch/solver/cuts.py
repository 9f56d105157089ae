"""Cuts that every acyclic network obeys, and the prices that their duals put on families.

A cut puts some variables into groups and has a rank r, below or equal to the number of groups. A family
is *covered* if its child is in a group and its parents reach that same group, or r different groups.
Read in topological order, at least r of the grouped variables have families that are not covered.

Rank 1 with one group is the cluster constraint. Groups of one give the k-cluster constraints, with set
packing at the top rank, and rank 2 with one pair gives the 4B facets. All are cases of Studeny's (2015)
inequality for a matroid. More parents never uncover a family, so a subset that is no dearer can always
take a family's place.
"""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, kernel, popcount
from bn_batch.sets import members
from bn_batch.solver.problem import Families

MOST_GROUPS = 16


class Cuts(NamedTuple):
    groups: Array  # (variables, cuts) uint16: one bit for the variable's group, 0 outside
    ranks: Array  # uint16

    @property
    def limits(self) -> Array:
        """How many families may be covered."""
        return np.asarray(np.count_nonzero(self.groups, axis=0) - self.ranks)

    def take(self, which: Array) -> Cuts:
        return Cuts(np.ascontiguousarray(self.groups[:, which]), self.ranks[which])

    def meaningful(self) -> Array:
        """Flags for the cuts that have enough groups to be valid, and enough variables to cut."""
        reached = np.bitwise_count(np.bitwise_or.reduce(self.groups, axis=0))
        return np.asarray((reached >= self.ranks) & (self.limits > 0))

    def restricted(self, variables: Array) -> Cuts:
        """The same cuts on some of the variables."""
        cuts = Cuts(self.groups[variables], self.ranks)
        return cuts.take(cuts.meaningful())


def no_cuts(count: int) -> Cuts:
    return Cuts(np.zeros((count, 0), np.uint16), np.zeros(0, np.uint16))


def stacked(first: Cuts, second: Cuts) -> Cuts:
    return Cuts(np.hstack([first.groups, second.groups]), np.concatenate([first.ranks, second.ranks]))


class Prices(NamedTuple):
    """A family's *value* is weight * cost, plus its arrows' prices, plus those of the cuts that cover it."""

    weight: float  # 1, or 0 in Farkas pricing
    arrows: Array  # [child, parent], of either sign
    cuts: Cuts
    tolls: Array  # of each cut, never negative


def no_prices(count: int) -> Prices:
    return Prices(1.0, np.zeros((count, count)), no_cuts(count), np.zeros(0))


@inline
def is_covered(own: int, reached: int, rank: int) -> bool:
    return (own != 0) & ((own & reached != 0) | (np.uint16(popcount(np.uint16(reached))) >= rank))  # type: ignore[return-value]


@inline
def reach(groups: Array, parents: Array, size: int, reached: Array) -> None:
    """The groups of each cut that these parents reach."""
    reached[:] = 0
    for place in range(size):
        row = groups[parents[place]]
        for cut in range(len(reached)):
            reached[cut] |= row[cut]


@inline
def toll(cuts: Cuts, tolls: Array, child: int, reached: Array, also: Array) -> float:
    """The price of the cuts that cover a family which reaches the groups `reached | also`."""
    total = 0.0
    for cut in range(len(tolls)):
        total += tolls[cut] * is_covered(cuts.groups[child, cut], reached[cut] | also[cut], cuts.ranks[cut])
    return total


@kernel
def cuts_holding(prices: Prices, child: int) -> tuple[Cuts, Array]:
    held = np.empty(len(prices.tolls), np.int64)
    count = 0
    for cut in range(len(held)):
        held[count] = cut
        count += prices.cuts.groups[child, cut] != 0
    cuts = Cuts(np.empty((len(prices.arrows), count), np.uint16), np.empty(count, np.uint16))
    tolls = np.empty(count)
    for place in range(count):
        cuts.ranks[place], tolls[place] = prices.cuts.ranks[held[place]], prices.tolls[held[place]]
        for variable in range(len(prices.arrows)):
            cuts.groups[variable, place] = prices.cuts.groups[variable, held[place]]
    return cuts, tolls


@kernel
def values(families: Families, prices: Prices) -> Array:
    """Each family's value. Quickest when the families are sorted by child."""
    result = np.empty(len(families.costs))
    parents = np.empty(len(prices.arrows), np.int64)
    family = 0
    while family < len(result):
        child = families.children[family]
        cuts, tolls = cuts_holding(prices, child)
        reached = np.empty(len(tolls), np.uint16)
        while family < len(result) and families.children[family] == child:
            size = members(families.masks[family], parents)
            reach(cuts.groups, parents, size, reached)
            value = prices.weight * families.costs[family] + toll(cuts, tolls, child, reached, reached)
            for place in range(size):
                value += prices.arrows[child, parents[place]]
            result[family] = value
            family += 1
    return result


@kernel
def coverage(families: Families, cuts: Cuts) -> Array:
    """(families, cuts): whether each cut covers each family."""
    result = np.empty((len(families.costs), len(cuts.ranks)), np.bool_)
    parents = np.empty(len(cuts.groups), np.int64)
    reached = np.empty(len(cuts.ranks), np.uint16)
    for family in range(len(result)):
        reach(cuts.groups, parents, members(families.masks[family], parents), reached)
        own, row = cuts.groups[families.children[family]], result[family]
        for cut in range(len(reached)):
            row[cut] = is_covered(own[cut], reached[cut], cuts.ranks[cut])
    return result
