"""The candidates that suit a schedule, and how often each value of theirs came: there, and in its decoys."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, permutations

import msgspec
import numpy as np

from stream_acq.schedules.measures import (
    Alone,
    Cover,
    Measure,
    Return,
    Rows,
    Run,
    Succession,
    Weekend,
    Weekly,
    runs,
)
from stream_acq.schedules.schedule import Schedule

_LARGEST_KEY = 4
_DECOY_ROWS, _FEWEST_DECOYS, _MOST_DECOYS = 15_000, 2, 100


class Tally(msgspec.Struct):
    """How many places had the value 0, 1, 2, ..."""

    measure: Measure
    seen: list[int]
    by_chance: list[int]
    cut: list[int] = []  # the places that an edge cuts short, which are not among those `seen`


class Tallies(msgspec.Struct):
    """All that one schedule adds to the evidence."""

    tallies: list[Tally]
    spells: dict[str, int]  # each person's runs of work
    spells_with: dict[str, dict[str, dict[str, int]]]  # those with a value, by column, value and person
    workloads: list[float]  # the least and the greatest share of steps that anyone worked


def tallies_of(schedule: Schedule, earlier: int) -> Tallies:
    """The decoys of so many `earlier` schedules count too, so that this one needs fewer."""
    rows = max(len(schedule.solo.codes[schedule.roles.party]), 1)
    count = max(min(_DECOY_ROWS // rows, _MOST_DECOYS) // (earlier + 1), _FEWEST_DECOYS)
    decoys = cache(lambda mixing: schedule.decoys(mixing, count))
    tallies = []
    for measure in _candidates(schedule):
        seen, by_chance = _counts(measure, [schedule]), _counts(measure, decoys(measure.mixing))
        tallies.append(Tally(measure, seen, by_chance, _cut(measure, schedule)))
    if not schedule.roles.has_grid or len(schedule.roles.who) == 2:
        return Tallies(tallies, {}, {}, [])
    # Somebody who is away throughout says nothing of how much people work.
    shares = [share for share in schedule.grid().mean(axis=1).tolist() if share]
    return Tallies(tallies, *_spells(schedule), [min(shares), max(shares)] if shares else [])


def _counts(measure: Measure, schedules: list[Schedule]) -> list[int]:
    return np.bincount(np.concatenate([*map(measure.evidence, schedules)])).tolist()


def _cut(measure: Measure, schedule: Schedule) -> list[int]:
    if not isinstance(measure, Run | Weekly):
        return []
    values, _, whole, _ = measure.places(schedule)
    return np.bincount(values[np.logical_not(whole)]).tolist()


def _candidates(schedule: Schedule) -> Iterator[Measure]:
    roles, values = schedule.roles, schedule.solo.values
    coarser = [name for name, base in roles.details.items() if base != roles.along and name in values]
    columns = [name for name in (*roles.free, *coarser) if len(values.get(name, ())) > 1]
    columns += [roles.party] * (len(roles.who) == 2)
    for by in (by for size in range(1, _LARGEST_KEY + 1) for by in combinations(columns, size)):
        restated = {roles.details.get(name) for name in by} | (
            set(roles.who) if roles.party in by[1:] and len(roles.who) == 2 else set()
        )
        if not restated & set(by):
            yield Rows(by)
    if len(roles.who) == 2:
        yield Alone()
        yield Rows(roles.who, either_way=True)
    if not roles.has_grid:
        return
    shifts = values[schedule.shift] if schedule.shift else []
    yield from (Run(), Run(rest=True), *map(Run, shifts if len(shifts) > 1 else ()))
    if len(roles.who) == 2:
        yield Return()
        return
    yield from (Succession(*pair) for pair in permutations([*shifts, None], 2) if len(shifts) > 1)
    kinds = [
        (None, None),
        *((name, value) for name in roles.kinds if name in values for value in values[name]),
    ]
    yield from (Cover(*kind) for kind in kinds)
    if schedule.weekdays is not None:
        yield from (Cover(*kind, days) for kind in kinds for days in ("weekdays", "weekends"))
        yield Weekend()
        yield from map(Weekly, [None, *shifts] if len(shifts) > 1 else [None])


def _spells(schedule: Schedule) -> tuple[dict[str, int], dict[str, dict[str, dict[str, int]]]]:
    """Days within a run are much alike, so who never does what is judged by whole runs."""
    people, steps = schedule.values[schedule.roles.party], schedule.shape[1]
    party, start, _ = runs(schedule.grid())
    spell = np.searchsorted(party * steps + start, schedule.cells[0] * steps + schedule.cells[1], "right") - 1

    def by_person(spells: np.ndarray) -> dict[str, int]:
        counts = np.bincount(party[np.unique(spells)], minlength=len(people)).tolist()
        return {person: count for person, count in zip(people, counts, strict=True) if count}

    columns = [name for name in schedule.roles.kinds if name in schedule.values]
    having = {c: {v: by_person(spell[schedule.having(c, v)]) for v in schedule.values[c]} for c in columns}
    return by_person(spell), having
