"""Learns from one schedule after another, with the events and snapshots of any other learner.

To the journal a schedule is an example of one text: its listing, as JSON.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.bias.catalogue import Wording
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem, problem_from_dict
from stream_acq.problem.values import text_code
from stream_acq.schedules.listing import Listing
from stream_acq.schedules.model import Learned, ScheduleModel
from stream_acq.schedules.reading import read_listings
from stream_acq.schedules.roles import MOST_KINDS, find_roles
from stream_acq.schedules.rules import ScheduleRule, find_rules
from stream_acq.schedules.schedule import Schedule
from stream_acq.schedules.tallies import Tallies, tallies_of
from stream_acq.schedules.words import Nouns
from stream_acq.sequential import events
from stream_acq.sequential.events import Events, Violation
from stream_acq.sequential.findings import Findings
from stream_acq.sequential.rule import Arrays, Progress

_WINDOW = 32  # the latest distinct schedules are the evidence, so that rules may come and go
_MOST_NAMED = 20  # places in one violation


class _Memory(msgspec.Struct):
    seq: int
    reset_due: bool
    examples: int = 0
    repeats: int = 0
    learned: Learned | None = None
    window: list[tuple[int, Tallies]] = []
    accepted: dict[str, Wording] = {}
    latest: Listing | None = None
    misfit: str = ""


class _Described(list[Wording]):
    """The rules of one call's events, by their place."""

    def describe(self, indices: np.ndarray) -> list[Wording]:
        return [self[index] for index in indices.tolist()]


class ScheduleEngine:
    """It answers as `Engine` does. One schedule is enough to learn from, so an epoch carries nothing over."""

    signature = "schedules 3"

    def __init__(
        self,
        problem: Problem,
        *,
        shard: tuple[int, int] = (0, 1),
        epoch: int = 0,
        first_seq: int = 0,
        **_: Any,
    ) -> None:
        if shard != (0, 1) or problem.bias or problem.test.rule != "auto":
            raise InputError("schedules have their own candidates and test: give no --shard, bias or rule")
        self.problem, self.shard, self.epoch, self.seconds = problem, shard, epoch, 0.0
        self._memory = _Memory(first_seq, epoch > 0)

    @property
    def examples(self) -> int:
        return self._memory.examples

    solutions = examples

    @property
    def seq(self) -> int:
        return self._memory.seq

    @property
    def latest(self) -> Listing | None:
        return self._memory.latest

    def update(self, rows: np.ndarray, labels: np.ndarray, names: Mapping[int, str] | None = None) -> Events:
        started, memory, described = time.perf_counter(), self._memory, _Described()
        tables, violations = [events.table_of(0, events.RESET, np.zeros(int(memory.reset_due), int))], []
        memory.reset_due = False
        for code in map(int, rows[:, 0].tolist()):
            listing, example = msgspec.json.decode((names or {})[code], type=Listing), memory.examples
            memory.examples += 1
            try:
                broken = self.model().accepted_only().verdict(listing).violated if memory.learned else []
                violations += [Violation(example, [b.text for b in broken[:_MOST_NAMED]])] * bool(broken)
                self._learn(code, listing)
            except InputError as error:  # its columns are not those of the first schedule
                memory.misfit = f"Schedule {example} was not learned from: {error}."
                violations.append(Violation(example, [str(error)]))
            tables += self._changes(example, described)
        table, seq = np.concatenate(tables), memory.seq
        memory.seq += len(table)
        self.seconds += time.perf_counter() - started
        return Events(table, described, seq, 0, self.epoch, violations.copy)  # type: ignore[arg-type]

    def _learn(self, code: int, listing: Listing) -> None:
        memory, before = self._memory, self._memory.learned
        if any(code == other for other, _ in memory.window):
            memory.repeats += 1
            return
        roles = before.roles if before else find_roles(listing, self.problem.schedule or {})
        schedule = Schedule.of(listing, roles, before.kinds if before else {})
        kinds = (before.kinds if before else {}) | {
            name: schedule.values[name] for name in roles.kinds if name in schedule.values
        }
        if crowded := [name for name, values in kinds.items() if len(values) > 2 * MOST_KINDS]:
            raise InputError(
                f"{listing.name or 'the schedule'}: {crowded[0]} has over {2 * MOST_KINDS} values"
            )
        latest = code, tallies_of(schedule, len(memory.window))
        memory.window, memory.latest = [*memory.window[1 - _WINDOW :], latest], listing
        window = [tallies for _, tallies in memory.window]
        rules = [
            msgspec.structs.replace(r, accepted=r.accepted or r.text in memory.accepted)
            for r in find_rules(window, roles)
        ]
        step = "day" if schedule.weekdays is not None else roles.along or ""
        nouns = Nouns(
            roles.who,
            roles.along,
            next(iter(roles.kinds), None),
            step,
            len(schedule.values.get(roles.along or "", ())),
        )
        shares = [share for tallies in window for share in tallies.workloads]
        candidates = 2 * len({tally.measure for tallies in window for tally in tallies.tallies})
        memory.learned = Learned(
            roles, nouns, kinds, [min(shares), max(shares)] if shares else [], rules, max(candidates, 1)
        )

    def _changes(self, example: int, described: _Described) -> Iterable[np.ndarray]:
        model, accepted = self.model(), self._memory.accepted
        now: dict[str, ScheduleRule] = {
            rule.text: rule for rule in model.rules if rule.accepted and not rule.near
        }
        for text in sorted(accepted.keys() - now.keys()):
            described.append(accepted.pop(text))
            yield events.table_of(example, events.RETRACT, np.array([len(described) - 1]))
        for text in sorted(now.keys() - accepted.keys()):
            accepted[text] = model.described(rule := now[text])
            described.append(accepted[text])
            counts = np.array([[0], [rule.exceptions], [round(model.at_most(rule) * events.WHOLE)]])
            yield events.table_of(example, events.ACCEPT, np.array([len(described) - 1]), *counts)

    def model(self) -> ScheduleModel:
        memory = self._memory
        return ScheduleModel(
            self.problem, memory.learned, memory.examples, [memory.misfit] * bool(memory.misfit), self.seconds
        )

    def findings(self) -> Findings:
        return self.model().findings()

    def progress(self) -> Progress:
        accepted, model = len(self._memory.accepted), self.model()
        return Progress(
            accepted=accepted, provisional=len(model.compact) - accepted, repeats=self._memory.repeats
        )

    def accepted_texts(self) -> list[str]:
        return list(self._memory.accepted)

    def flush(self) -> Events:
        return self.update(np.empty((0, 1)), np.empty(0, bool))

    def warm_up(self) -> None:
        """It has no kernels."""

    def snapshot(self) -> Arrays:
        return {"schedules": np.frombuffer(msgspec.json.encode(self._memory), np.uint8)}

    def restore(self, arrays: Arrays) -> None:
        self._memory = msgspec.json.decode(arrays["schedules"].tobytes(), type=_Memory)


def schedule_problem(name: str, **settings: Any) -> Problem:
    given = {
        key: value if isinstance(value, str) else list(value) for key, value in settings.items() if value
    }
    return problem_from_dict({"name": name, "schedule": given})


def as_examples(listings: Sequence[Listing], problem: Problem) -> Examples:
    """Refuses any that is no schedule, so that the journal never holds one."""
    texts = []
    for listing in listings:
        Schedule.of(listing, find_roles(listing, problem.schedule or {}))
        texts.append(msgspec.json.encode(msgspec.structs.replace(listing, name="")).decode())
    codes = list(map(text_code, texts))
    return Examples(
        np.array(codes, float).reshape(-1, 1), np.ones(len(codes), bool), dict(zip(codes, texts, strict=True))
    )


def read_schedules(sources: Iterable[Any], problem: Problem) -> list[Listing]:
    """Files or data frames, whose schedules all have the columns of the first."""
    settings = problem.schedule or {}
    listings = [part for source in sources for part in read_listings(source, settings)]
    if not listings:
        raise InputError("give at least one schedule: a file or a data frame")
    if settings.get("per") and settings["per"] not in listings[0].columns:
        raise InputError(f"{listings[0].name} has no column {settings['per']!r} for --per")
    roles = find_roles(listings[0], settings)
    for listing in listings:
        Schedule.of(listing, roles)
    return listings


def read_examples(sources: Iterable[Any], problem: Problem) -> Examples:
    return as_examples(read_schedules(sources, problem), problem)


def learn_schedules(*sources: Any, **settings: Any) -> ScheduleModel:
    """The rules of the schedules in some files or data frames, as `stream-acq learn --schedule` finds them.

    The settings are its options: `per`, `along` and `who`, and the lists `ignore` and `off`.

    >>> rows = [{"day": d, "nurse": f"N{n}", "shift": "EL"[(d + n) % 2]} for d in range(28) for n in range(6)]
    >>> 'rows("day", "nurse") <= 1' in learn_schedules(rows).compact
    True
    """
    engine = ScheduleEngine(schedule_problem("schedules", **settings))
    engine.update(*read_examples(sources, engine.problem)[:3])
    return engine.model()
