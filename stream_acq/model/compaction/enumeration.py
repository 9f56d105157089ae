"""Drop a rule on a few cells when trying every assignment of them shows that the others imply it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from stream_acq.expression import Form
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.laws import reads_every_cell
from stream_acq.model.compaction.sums import is_sum
from stream_acq.model.compaction.terms import Pending, Terms
from stream_acq.model.compaction.values import Values

MAX_CELLS = 6
MAX_ASSIGNMENTS = 2**16
BUDGET = 100_000_000  # assignments tried in all, after which rules of new kinds are simply kept

Scope = tuple[int, ...]


class _Space:
    """Every assignment of cells with the given domains. A set of assignments is the bits of an integer."""

    def __init__(self, domains: Sequence[Values]) -> None:
        self.axes = np.ix_(*(np.array(sets.members(domain)) for domain in domains))
        self.shape = tuple(axis.size for axis in self.axes)
        self.size = math.prod(self.shape)
        self.everything = (1 << self.size) - 1
        self.known: dict[tuple, int] = {}

    def evaluate(self, form: Form, places: Sequence[int]) -> np.ndarray:
        return form.evaluate(lambda slot: self.axes[places[slot]])

    def bits(self, holds: np.ndarray) -> int:
        return int.from_bytes(np.packbits(np.broadcast_to(holds, self.shape), bitorder="little"), "little")


class Enumerator:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        kinds: dict[Values, int] = {}
        self._kinds = [kinds.setdefault(domain, len(kinds)) for domain in terms.domains]
        self._spaces: dict[tuple[int, ...], _Space | None] = {}
        self._budget = BUDGET

    def drop_in_pairs(self, rules: list[Pending]) -> None:
        self._drop([rule for rule in rules if rule.live and len(rule.expression.cells) <= 2], [], [])

    def drop(self, rules: list[Pending], absorbed: list[Pending]) -> None:
        """Also draws on the rules that cliques `absorbed`, and on what longer sums leave to a few cells."""
        live = [rule for rule in rules if rule.live]
        self._drop(live, absorbed, [rule for rule in live if rule.values and is_sum(rule, self.terms)])

    def _drop(self, rules: list[Pending], given: list[Pending], sums: list[Pending]) -> None:
        # Rules that narrowed a domain are what the spaces stand on, so they stay.
        rules = [rule for rule in rules if not self.terms.is_cell(rule.term)]
        # The spaces have no missing values, so they cannot show that such a rule says nothing new.
        whole = {form: reads_every_cell(form.tree) for form in {rule.expression.form for rule in rules}}
        kept = dict.fromkeys(
            r for r in rules if not whole[r.expression.form] and r.expression.form.tree.loose
        )
        rules, given = [rule for rule in rules if rule not in kept], [*given, *kept]
        if not rules:
            return
        tested, premises = _by_scope(rules), _by_scope(given)
        sums_of = defaultdict(set)
        for rule in sums:
            for cell in rule.expression.cells:
                sums_of[cell].add(rule)
        for scope in sorted(tested, key=len):
            space = self._space(scope)
            if space is None:
                continue
            possible = space.everything
            for part in _parts(scope):
                for rule in premises.get(part, ()):
                    possible &= self._satisfying(rule, scope, space)
            if sums_of:
                for rule in {rule for a, b in combinations(scope, 2) for rule in sums_of[a] & sums_of[b]}:
                    outside = (cell for cell in rule.expression.cells if cell not in scope)
                    if rule.live and len(rule.term) > len(scope) and not self._may_lack(outside):
                        possible &= self._leaving_room(rule, scope, space)
            premises[scope] += self._needed(tested[scope], possible, scope, space)

    def _may_lack(self, cells: Iterable[int]) -> bool:
        return bool(self.terms.optional) and not self.terms.optional.isdisjoint(cells)

    def _needed(self, rules: list[Pending], possible: int, scope: Scope, space: _Space) -> list[Pending]:
        """Drops rules one at a time: clauses before comparisons, and the later learned first."""
        rules.sort(key=lambda rule: (not rule.term, rule.place))
        masks = [self._satisfying(rule, scope, space) for rule in rules]
        before = [possible]
        for mask in masks[:-1]:
            before.append(before[-1] & mask)
        after = -1
        for rule, mask, others in zip(reversed(rules), reversed(masks), reversed(before), strict=True):
            if mask < 0 or others & after & ~mask:
                after &= mask
            else:
                rule.live = False
        return [rule for rule in rules if rule.live]

    def _space(self, scope: Scope) -> _Space | None:
        key = tuple([self._kinds[cell] for cell in scope])
        if key not in self._spaces:
            domains = [self.terms.domains[cell] for cell in scope]
            small = math.prod(map(sets.size, domains)) <= MAX_ASSIGNMENTS
            fits = small and self._budget > 0 and not any(map(self.terms.is_real, scope))
            self._spaces[key] = _Space(domains) if fits else None
        return self._spaces[key]

    def _satisfying(self, rule: Pending, scope: Scope, space: _Space) -> int:
        """The assignments that satisfy the rule, or -1 (all bits) once the budget is spent."""
        _, form, cells = rule.expression
        key: tuple = (form, *map(scope.index, cells))
        mask = space.known.get(key)
        if mask is None:
            if not self._afford(space):
                return -1
            mask = space.known[key] = space.bits(space.evaluate(form, key[1:]))
        return mask

    def _leaving_room(self, rule: Pending, scope: Scope, space: _Space) -> int:
        """The assignments after which the rest of the sum could still reach its bounds."""
        bases, ranges = self.terms.bases, self.terms.ranges
        low, high, inside = rule.values[0][0], rule.values[-1][1], []
        for base, _ in rule.term:
            form, (cell,) = bases[base]
            if cell in scope:
                inside.append((form, scope.index(cell)))
            else:
                low, high = low - ranges[base][1], high - ranges[base][0]
        key = (low, high, *inside)
        if key not in space.known:
            if not self._afford(space):
                return -1
            total = sum(space.evaluate(form, [place]).astype(np.int64) for form, place in inside)
            space.known[key] = space.bits((low <= total) & (total <= high))
        return space.known[key]

    def _afford(self, space: _Space) -> bool:
        self._budget -= max(space.size, 5000)
        return self._budget > 0


def _by_scope(rules: list[Pending]) -> dict[Scope, list[Pending]]:
    by_scope = defaultdict(list)
    for rule in rules:
        if len(rule.expression.cells) <= MAX_CELLS:
            by_scope[tuple(sorted(rule.expression.cells))].append(rule)
    return by_scope


def _parts(scope: Scope) -> Iterator[Scope]:
    for size in range(1, len(scope) + 1):
        yield from combinations(scope, size)
