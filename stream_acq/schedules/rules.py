"""Which bounds the evidence supports.

A bound is a rule where the values crowd against it: of the places at the bound or past it, far fewer are
past it than in the decoys. A thin tail is no rule, however far the decoys reach.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile, zip_longest
from typing import Literal

import msgspec
import numpy as np

from stream_acq.schedules.measures import Cover, Measure, Never, Rows, Run
from stream_acq.schedules.roles import Roles
from stream_acq.schedules.tallies import Tallies, Tally

# Evidence is in nats. Few keys are ever in doubt, while a bound is one of many that a measure might have.
_FOR_A_KEY, _FOR_A_BOUND, _MORE_IF_BROKEN, _MORE_TO_ACCEPT = 4.6, 6.5, 2.0, 4.6
# The share of places that may break an enforced rule, so that one bad schedule retracts nothing.
_SLIPS = 0.003
_NEARLY = 0.1  # and a near one
_OF_CHANCE = 0.35  # at its edge, a near rule is broken at most this often, against chance


class ScheduleRule(msgspec.Struct, frozen=True):
    """A `near` rule is not enforced."""

    measure: Measure
    relation: Literal["<=", ">="]
    limit: int
    near: bool
    accepted: bool
    evidence: float
    exceptions: int
    trials: int

    @property
    def text(self) -> str:
        return f"{self.measure.text()} {self.relation} {self.limit}"

    def is_within(self, other: ScheduleRule) -> bool:
        """Whether the other's bound is as strict or stricter, and as binding."""
        stricter = other.limit <= self.limit if self.relation == "<=" else other.limit >= self.limit
        return other.relation == self.relation and stricter and other.near <= self.near


def find_rules(window: Sequence[Tallies], roles: Roles) -> list[ScheduleRule]:
    by_measure: dict[Measure, list[Tally]] = defaultdict(list)
    for tally in (tally for schedule in window for tally in schedule.tallies):
        by_measure[tally.measure].append(tally)
    groups: dict[object, list[Tally]] = defaultdict(list)
    summed = {measure: _summed(tallies) for measure, tallies in by_measure.items()}
    for measure, tally in summed.items():
        groups[_siblings(measure)].append(tally)
    rules = []
    for key, tallies in groups.items():
        found = [rule for tally in tallies for rule in _bounds(tally, math.log(len(tallies)))]
        # Every shift may be covered daily, though no one shift shows it surely.
        for shared in _bounds(_summed(tallies), 0) if isinstance(key, Cover) and len(tallies) > 1 else ():
            own = (_bound(tally, shared.relation, shared.limit, shared) for tally in tallies)
            found += [rule for rule in own if not shared.near and rule.exceptions <= _SLIPS * rule.trials]
        rules += found
    return [*_without_implied([r for r in rules if _is_special(r, summed)], roles), *_never(window)]


def _is_special(rule: ScheduleRule, summed: Mapping[Measure, Tally]) -> bool:
    """A bound for weekends alone must be one that weekdays often pass, and the other way round."""
    if not (isinstance(cover := rule.measure, Cover) and cover.days):
        return True
    other = Cover(cover.column, cover.value, "weekdays" if cover.days == "weekends" else "weekends")
    there = _bound(summed[other], rule.relation, rule.limit)
    return there.exceptions >= there.trials / 2


def _siblings(measure: Measure) -> object:
    """Measures that are tried side by side share a key."""
    if isinstance(measure, Cover):
        return Cover(measure.column, None, measure.days)
    return measure if isinstance(measure, Rows) else (measure.family, getattr(measure, "shift", "") is None)


def _summed(tallies: Sequence[Tally]) -> Tally:
    parts = zip(*((t.seen, t.by_chance, t.cut) for t in tallies), strict=True)
    return Tally(tallies[0].measure, *([*map(sum, zip_longest(*part, fillvalue=0))] for part in parts))


def _bounds(tally: Tally, cost: float) -> Iterator[ScheduleRule]:
    """On each side, a bound that holds, and perhaps a stricter one that nearly does."""
    measure, values = tally.measure, np.flatnonzero(tally.seen).tolist()
    needed = _FOR_A_KEY if isinstance(measure, Rows) else _FOR_A_BOUND + cost
    longer = [value for value in np.flatnonzero(tally.cut).tolist() if values and value > values[-1]]
    sides: list[tuple[Literal["<=", ">="], list[int]]] = [("<=", (values + longer)[::-1]), (">=", values)]
    for relation, limits in sides:
        every = (_bound(tally, relation, limit) for limit in limits)
        bounds = list(takewhile(lambda bound: bound.exceptions <= _NEARLY * bound.trials, every))
        hard = [bound for bound in bounds if bound.exceptions <= _SLIPS * bound.trials][-1:]
        least = needed + _MORE_IF_BROKEN + 2 * isinstance(measure, Rows)
        near = [b for b in bounds if b.exceptions > _SLIPS * b.trials and b.evidence >= least]
        best = max(near, key=lambda bound: bound.evidence, default=None)
        for rule in hard:
            # The worst that was seen limits a near rule, on that rule's evidence.
            evidence = max(rule.evidence, best.evidence if best else 0)
            binds = relation == "<=" or rule.limit > measure.least
            if binds and evidence >= needed + _MORE_IF_BROKEN * bool(rule.exceptions) and _is_possible(rule):
                yield msgspec.structs.replace(
                    rule, evidence=evidence, accepted=evidence >= needed + _MORE_TO_ACCEPT
                )
        if best and _is_possible(best) and (relation == "<=" or best.limit > measure.least):
            yield msgspec.structs.replace(best, near=True)


def _is_possible(rule: ScheduleRule) -> bool:
    """A measure of 0 and 1 says something only by being 0, and a key only at 1."""
    if isinstance(rule.measure, Rows):
        return rule.limit == 1
    return rule.measure.family in ("cover", "run", "weekly") or (rule.relation, rule.limit) == ("<=", 0)


def _bound(
    tally: Tally, relation: Literal["<=", ">="], limit: int, like: ScheduleRule | None = None
) -> ScheduleRule:
    def edge(counts: list[int]) -> tuple[int, int]:
        past = sum(counts[limit + 1 :] if relation == "<=" else counts[:limit])
        return past, past + sum(counts[limit : limit + 1])

    (broken, tried), (past, reached) = edge(tally.seen), edge(tally.by_chance)
    # A place that an edge cuts short cannot bear a bound out, but it can pass an upper one.
    too_long = sum(tally.cut[limit + 1 :]) if relation == "<=" else 0
    broken, tried, trials = broken + too_long, tried + too_long, sum(tally.seen) + too_long
    chance = (past - math.sqrt(past) / 2) / (reached + 1)
    if isinstance(tally.measure, Run) and relation == "<=":  # a run that lasts may be likelier to go on
        further = np.average(np.arange(len(tally.seen)), weights=tally.seen) - np.flatnonzero(tally.seen)[0]
        chance = max(chance, further / (further + 1))
    share, evidence = broken / max(tried, 1), 0.0
    if share < _OF_CHANCE * chance:
        evidence = (tried - broken) * math.log((1 - share) / (1 - chance))
        evidence += broken and broken * math.log(share / chance)
    evidence = round(like.evidence if like else evidence, 2)
    return ScheduleRule(
        tally.measure, relation, limit, False, bool(like and like.accepted), evidence, broken, trials
    )


def _without_implied(rules: list[ScheduleRule], roles: Roles) -> list[ScheduleRule]:
    def reach(rule: ScheduleRule) -> set[str]:
        """A key on the teacher, or on either side, is also one on the course, or on the home side."""
        by = set(rule.measure.by) if isinstance(rule.measure, Rows) else set()
        return (
            by
            | {name for name, base in roles.details.items() if base in by}
            | ({roles.party} if by & set(roles.who) else set())
        )

    def implies(other: ScheduleRule, rule: ScheduleRule) -> bool:
        mine, theirs = rule.measure, other.measure
        if not rule.is_within(other):
            return False
        if mine == theirs:
            return not other.is_within(rule) or other.evidence > rule.evidence
        if isinstance(mine, Rows) and isinstance(theirs, Rows):
            if mine.either_way or theirs.either_way:
                return theirs.either_way and rule.relation == "<=" and set(theirs.by) <= set(mine.by)
            return (
                rule.relation == "<=" and set(theirs.by) <= reach(rule) and not set(mine.by) <= reach(other)
            )
        if isinstance(mine, Cover) and isinstance(theirs, Cover) and mine.days:
            return theirs == Cover(mine.column, mine.value)
        return isinstance(mine, Run) and not mine.rest and theirs == Run() and rule.relation == "<="

    rules = list(
        {(rule.text, rule.near): rule for rule in sorted(rules, key=lambda rule: rule.evidence)}.values()
    )
    kept = [rule for rule in rules if not any(other is not rule and implies(other, rule) for other in rules)]
    keys = {rule.measure for rule in kept if isinstance(rule.measure, Rows) and rule.relation == "<="}
    # That no combination is empty means something only beside its being a key.
    return [rule for rule in kept if not isinstance(rule.measure, Rows) or rule.measure in keys]


def _never(window: Sequence[Tallies]) -> Iterator[ScheduleRule]:
    spells = sum((Counter(schedule.spells) for schedule in window), Counter[str]())
    having: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for schedule in window:
        for column, values in schedule.spells_with.items():
            for value, counts in values.items():
                having[column, value].update(counts)
    for (column, value), counts in having.items():
        each = -math.log1p(-counts.total() / (spells.total() + 1))
        people = sorted(
            p
            for p in spells
            if counts[p] <= _SLIPS * spells[p] and spells[p] * each >= math.log(len(spells)) + 1
        )
        trials = sum(spells[person] for person in people)
        evidence = trials * each - math.log(math.comb(len(spells), len(people)))
        if evidence >= (needed := _FOR_A_BOUND + math.log(len(having))):
            exceptions, accepted = (
                sum(counts[person] for person in people),
                evidence >= needed + _MORE_TO_ACCEPT,
            )
            yield ScheduleRule(
                Never(tuple(people), column, value),
                "<=",
                0,
                False,
                accepted,
                round(evidence, 2),
                exceptions,
                trials,
            )
