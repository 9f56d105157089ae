"""The rules learned from schedules: to read, store, check against and solve."""

import math
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from stream_acq.bias.catalogue import Wording
from stream_acq.expression.printing import printable
from stream_acq.model.description import counted
from stream_acq.model.solvers import Status, chosen
from stream_acq.model.storage import FORMAT_VERSION, as_json, opened
from stream_acq.problem import Problem, problem_from_dict, problem_to_dict
from stream_acq.schedules.breaches import CheckedSchedule, breaches_of
from stream_acq.schedules.listing import Listing
from stream_acq.schedules.measures import Rows, columns_of
from stream_acq.schedules.reading import read_listings
from stream_acq.schedules.roles import Roles
from stream_acq.schedules.rules import ScheduleRule
from stream_acq.schedules.schedule import Schedule
from stream_acq.schedules.solving import solve
from stream_acq.schedules.words import Nouns
from stream_acq.schedules.writing import listing_like
from stream_acq.sequential.findings import Constraint, Findings, NearRule


class Learned(msgspec.Struct):
    """`kinds` has each such column's values, and `workloads` the least and most that anyone worked."""

    roles: Roles
    nouns: Nouns = msgspec.field(name="wording")
    kinds: dict[str, list[str]]
    workloads: list[float]
    rules: list[ScheduleRule]
    candidates: int


class Plan(NamedTuple):
    """`listing` has the form of the schedule that it is like, and `verdict` the near rules that it breaks."""

    status: Status
    listing: Listing | None = None
    verdict: CheckedSchedule | None = None


class _Stored(msgspec.Struct):
    examples: int
    schedule: Learned | None
    notes: list[str] = []


class ScheduleModel:
    """The rules of a kind of schedule, from `learn_schedules`. `learned` is None until a schedule has come.

    >>> from stream_acq import learn_schedules
    >>> rows = [{"day": d, "nurse": f"N{n}", "shift": "EL"[(d + n) % 2]} for d in range(28) for n in range(6)]
    >>> model = learn_schedules(rows)
    >>> 'rows("day", "nurse") <= 1' in model.accepted_only().compact
    True
    >>> (checked,) = model.check([*rows, {"day": 3, "nurse": "N0", "shift": "E"}])
    >>> "N0, day 3: Each nurse has at most one shift a day (here 2)" in [b.text for b in checked.violated]
    True
    >>> model.solve(rows, {"N0,3": "E"}).verdict.satisfied
    True
    >>> with open("ward.json", "w") as file:
    ...     print(model.render("json"), file=file)
    >>> ScheduleModel.load("ward.json").to_dict()["compact"] == model.compact
    True
    """

    def __init__(
        self, problem: Problem, learned: Learned | None, examples: int, notes: list[str], seconds: float = 0
    ) -> None:
        self.problem, self.learned, self.examples = problem, learned, examples
        self.notes, self._seconds = notes, seconds

    @classmethod
    def load(cls, path: str | PathLike[str]) -> ScheduleModel:
        """Read what `learn --schedule --format json` wrote."""
        with opened(path) as (header, text):
            if "schedule" not in header.problem:
                raise InputError("it is not a model of schedules: read it with `Model.load`")
            stored = msgspec.json.decode(text, type=_Stored)
            return cls(problem_from_dict(header.problem), stored.schedule, stored.examples, stored.notes)

    def __repr__(self) -> str:
        return f"<ScheduleModel of {self.problem.name}: {counted(len(self.compact), 'rule')}>"

    def __str__(self) -> str:
        return self.render()

    @property
    def rules(self) -> list[ScheduleRule]:
        """The enforced rules and the near ones, with their evidence."""
        return self.learned.rules if self.learned else []

    @property
    def compact(self) -> list[str]:
        """The texts of the enforced rules."""
        return [rule.text for rule in self.rules if not rule.near]

    def accepted_only(self) -> ScheduleModel:
        """The model without its provisional rules."""
        learned = self.learned and msgspec.structs.replace(
            self.learned, rules=[r for r in self.rules if r.accepted or r.near]
        )
        return ScheduleModel(self.problem, learned, self.examples, self.notes, self._seconds)

    def _read(self, source: Any, ignore: Sequence[str] = ()) -> list[Listing]:
        """A file or a data frame, split and trimmed as those were that the model was learned from."""
        settings = self.problem.schedule or {}
        return read_listings(source, settings | {"ignore": [*settings.get("ignore", ()), *ignore]})

    def schedule(self, listing: Listing) -> Schedule:
        """The listing as arrays, with its columns in the roles that were learned."""
        if not self.learned:
            raise InputError("the model has not been learned from any schedule yet")
        return Schedule.of(listing, self.learned.roles, self.learned.kinds)

    def check(self, source: Any, *, ignore: Sequence[str] = ()) -> list[CheckedSchedule]:
        """Each schedule in a file or a data frame. It may have other people and dates.

        `ignore` names further columns to leave out.
        """
        return [self.verdict(listing) for listing in self._read(source, ignore)]

    def verdict(self, listing: Listing) -> CheckedSchedule:
        """`check`, for one schedule that has been read."""
        schedule = self.schedule(listing)
        assert self.learned
        rules, skipped = self._applicable(schedule)
        breaches = [breach for rule in rules for breach in breaches_of(rule, schedule, self.learned.nouns)]
        violated, near = (
            [breach for breach in breaches if breach.rule.near == soft] for soft in (False, True)
        )
        notes = [f"There is no column {name}, so its rules were not checked." for name in skipped]
        for name, known in self.learned.kinds.items():
            own = {
                schedule.values[name][code]
                for code in np.unique(schedule.codes.get(name, [])).tolist()
                if code >= 0
            }
            if name == schedule.shift and own and not own & set(known):
                found = f"{listing.name or 'the schedule'} has {shown(sorted(own))}"
                raise InputError(f"{found} for {name}, and the model {shown(known)}")
            notes += [f"No rule knows {shown(sorted(own - set(known)))} in {name}."] * (not own <= set(known))
        return CheckedSchedule(listing.name, violated, near, notes)

    def _applicable(self, schedule: Schedule) -> tuple[list[ScheduleRule], list[str]]:
        """The rules whose columns it has, and the columns that it lacks."""
        lacking = [set(columns_of(rule.measure)) - schedule.solo.values.keys() for rule in self.rules]
        rules = [rule for rule, columns in zip(self.rules, lacking, strict=True) if not columns]
        return rules, sorted(set().union(*lacking))

    def solve(
        self, like: Any, given: Mapping[str, str] = {}, *, time_limit: float = 60, solver: str = "auto"
    ) -> Plan:
        """A new schedule for the people and dates of `like`, which breaks as few near rules as it can.

        `given` maps a place to its shift: `{"Alice,2024-01-03": "Night"}`, or to `"off"`.
        """
        listing = self._read(like)[-1]
        old, workloads = self.schedule(listing), self.learned.workloads if self.learned else []
        status, new = solve(
            old, self._applicable(old)[0], workloads, given, time_limit, chosen(solver, time_limit)
        )
        if new is None:
            return Plan(status)
        listing = listing_like(listing, new)
        return Plan(status, listing, self.verdict(listing))

    def described(self, rule: ScheduleRule) -> Wording:
        """Its text, family, relation and columns, as events give them."""
        assert self.learned
        roles, own = self.learned.roles, columns_of(rule.measure)
        shared = () if isinstance(rule.measure, Rows) else (*roles.who, roles.along, *roles.kinds[:1])
        scope = (
            side
            for name in (*shared, *own)
            if name
            for side in (roles.who if name == roles.party else [name])
        )
        return rule.text, rule.measure.family, rule.relation, list(dict.fromkeys(scope))

    def at_most(self, rule: ScheduleRule) -> float:
        """A Chernoff bound on the share of places that break it, for all candidates at once."""
        assert self.learned
        half = (
            math.log(
                self.learned.candidates * self.examples * (self.examples + 1) / self.problem.test.error_rate
            )
            / 2
        )
        return min(1.0, (math.sqrt(rule.exceptions + half) + math.sqrt(half)) ** 2 / max(rule.trials, 1))

    def findings(self) -> Findings:
        """The rules in the form that other models give them."""
        constraints = [
            Constraint(
                *self.described(rule), "accepted" if rule.accepted else "provisional", self.examples - 1,
                a=0, r=rule.exceptions, evidence=rule.evidence, weight=0, satisfied_weight=0,
                at_most=self.at_most(rule), exceptions=rule.exceptions, trials=rule.trials,
            )
            for rule in self.rules
            if not rule.near
        ]  # fmt: skip
        near = [NearRule(*self.described(r), r.exceptions, r.trials) for r in self.rules if r.near]
        candidates = self.learned.candidates if self.learned else 0
        counts: Any = {"examples": self.examples, "solutions": self.examples, "non_solutions": 0}
        return Findings(
            rule="auto", **counts, candidates=candidates, seconds=self._seconds, notes=self.notes,
            bias={"schedule": candidates}, left_out=[], constraints=constraints, near=near,
        )  # fmt: skip

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        stored = {
            "version": FORMAT_VERSION,
            "problem": problem_to_dict(self.problem),
            "compact": self.compact,
        }
        return stored | msgspec.to_builtins(self.findings()) | {"schedule": msgspec.to_builtins(self.learned)}

    def render(self, format: str = "text", accepted_only: bool = False, *_: object) -> str:
        """The model as `text` or `json`, ending with a newline."""
        if accepted_only:
            return self.accepted_only().render(format)
        if format == "json":
            return as_json(self.to_dict())
        if format != "text":
            raise InputError(
                f"a model of schedules has the formats text and json, not {format}; `solve --like` solves it"
            )
        return "".join(f"{printable(line)}\n" for line in self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"{self.problem.name}: learned from {counted(self.examples, 'schedule')}"
        if self.learned:
            roles, nouns = self.learned.roles, self.learned.nouns
            hard, near = ([rule for rule in self.rules if rule.near == soft] for soft in (False, True))
            rest = [name for name in roles.free if name not in (*roles.who, roles.along)]
            parts = [
                f"who: {roles.party}",
                f"when: {roles.along}" * bool(roles.along),
                f"what: {', '.join(rest)}" * bool(rest),
            ]
            yield "Columns: " + "; ".join(filter(None, parts))
            yield from (
                ["", "Rules:", *nouns.lines(hard)] if hard else ["", "No rule stands out from chance."]
            )
            yield from ["", "Near rules, which are not enforced:"] * bool(near)
            for rule in sorted(near, key=lambda rule: rule.text):
                yield f"  {nouns.sentence(rule)}  # broken in {rule.exceptions:,} of {rule.trials:,} places"
        yield from (f"Note: {note}" for note in self.notes)
