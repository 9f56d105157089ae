"""What can be counted at each place of a schedule. A rule is a bound on one of these."""

import json
import math
from functools import reduce
from typing import ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from stream_acq.schedules.schedule import Mixing, Schedule

_MOST_COMBINATIONS = 5_000_000
SATURDAY = 5


class Places(NamedTuple):
    """A value for each place. One that is not `whole` is cut by the schedule's edge, and may be larger."""

    values: np.ndarray
    keys: dict[str, np.ndarray]  # what names it: a code in each of some columns
    whole: np.ndarray | bool = True
    length: np.ndarray | int = 1  # in steps


class _Measure(msgspec.Struct, frozen=True, tag_field="measure", tag=str.lower, omit_defaults=True):
    family: ClassVar[str]
    mixing: ClassVar[Mixing]  # the decoys that tell what chance would give
    least: ClassVar[int] = 0  # the lowest value that it can have

    def places(self, schedule: Schedule) -> Places:
        raise NotImplementedError

    def evidence(self, schedule: Schedule) -> np.ndarray:
        """Its values, but for those that an edge cuts short."""
        values, _, whole, _ = self.places(schedule)
        return values if isinstance(whole, bool) else values[whole]


class Rows(_Measure, frozen=True):
    """The rows for each combination of values in the columns `by`."""

    family, mixing = "key", "columns"
    by: tuple[str, ...]
    either_way: bool = False  # `by` are the two sides, and their order does not count

    def slices(self, schedule: Schedule) -> tuple[Schedule, np.ndarray, tuple[int, ...]]:
        view = schedule.solo if schedule.roles.party in self.by else schedule
        shape = tuple(len(view.values[name]) for name in self.by)
        codes = np.array([view.codes[name] for name in self.by])
        return (
            view,
            np.ravel_multi_index(np.sort(codes, 0) if self.either_way else codes, shape, "clip"),
            shape,
        )

    def places(self, schedule: Schedule) -> Places:
        counts, slices, shape = self._counted(schedule)
        keys = dict(zip(self.by, np.unravel_index(slices, shape), strict=True))
        return Places(counts, keys, math.prod(shape) <= _MOST_COMBINATIONS)

    def evidence(self, schedule: Schedule) -> np.ndarray:
        return self._counted(schedule)[0]

    def _counted(self, schedule: Schedule) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
        """The rows of each slice, and where those slices lie in an array of that shape."""
        view, slices, shape = self.slices(schedule)
        slices = slices[reduce(np.minimum, [view.codes[name] for name in self.by]) >= 0]
        if math.prod(shape) > _MOST_COMBINATIONS:  # nearly all are empty
            slices, counts = np.unique(slices, return_counts=True)
            return counts, slices, shape
        counts = np.bincount(slices, minlength=math.prod(shape))
        sides = [self.by.index(side) for side in schedule.roles.who if side in self.by]
        if len(sides) < 2:
            return counts, np.arange(len(counts)), shape
        one, other = (np.indices(shape, sparse=True)[side] for side in sides)
        slices = np.flatnonzero(np.broadcast_to(one < other if self.either_way else one != other, shape))
        return counts[slices], slices, shape

    def text(self) -> str:
        return f"{'meetings' if self.either_way else 'rows'}({', '.join(map(_quoted, self.by))})"


class Cover(_Measure, frozen=True):
    """The rows of each step, or those with a `value` in a `column`."""

    family, mixing = "cover", "starts"
    column: str | None = None
    value: str | None = None
    days: Literal["weekdays", "weekends"] | None = None

    def steps(self, schedule: Schedule) -> np.ndarray:
        if not self.days:
            return np.arange(schedule.shape[1])
        weekdays = schedule.weekdays if schedule.weekdays is not None else np.empty(0)
        return np.flatnonzero((weekdays >= SATURDAY) == (self.days == "weekends"))

    def places(self, schedule: Schedule) -> Places:
        rows, steps = schedule.having(self.column, self.value), self.steps(schedule)
        (parties, length), (party, step), copies = schedule.shape, schedule.cells, schedule.copies
        days = party[rows] // (parties // copies) * length + step[rows]
        counts = np.bincount(days, minlength=copies * length).reshape(copies, length)
        return Places(counts[:, steps].ravel(), {schedule.roles.along or "": steps})

    def text(self) -> str:
        named = [_quoted(part) for part in (self.column, self.value) if part]
        return f"cover({', '.join(named + [f'on={_quoted(self.days)}'] * bool(self.days))})"


class Weekly(_Measure, frozen=True):
    """Each party's days in a calendar week, or those of one `shift`."""

    family, mixing = "weekly", "starts"
    shift: str | None = None

    def places(self, schedule: Schedule) -> Places:
        starts = mondays(schedule)
        counts = (
            np.add.reduceat(schedule.grid(self.shift), starts, axis=1, dtype=int)
            if len(starts)
            else np.empty((0, 0), int)
        )
        party, week = np.indices(counts.shape).reshape(2, -1)
        days = np.diff(starts, append=schedule.shape[1])[week]
        return _in_grid(schedule, counts.ravel(), party, starts[week], days == 7, days)

    def text(self) -> str:
        return f"weekly({_quoted(self.shift)})"


class Run(_Measure, frozen=True):
    """The length of each run of work, of one `shift`, or of `rest`."""

    family, mixing, least = "run", "steps", 1
    shift: str | None = None
    rest: bool = False

    def places(self, schedule: Schedule) -> Places:
        party, start, end = runs(schedule.grid(self.shift) ^ self.rest)
        return _in_grid(
            schedule, end - start, party, start, (start > 0) & (end < schedule.shape[1]), end - start
        )

    def text(self) -> str:
        return "rest()" if self.rest else f"run({_quoted(self.shift)})"


class Succession(_Measure, frozen=True):
    """1 where the shift `first` has `then` on the next step. None stands for rest."""

    family, mixing = "succession", "steps"
    first: str | None
    then: str | None

    def places(self, schedule: Schedule) -> Places:
        first, then = (schedule.grid(shift) ^ (shift is None) for shift in (self.first, self.then))
        party, step = np.nonzero(first[:, :-1])
        return _in_grid(schedule, then[party, step + 1].astype(int), party, step, True, 2)

    def text(self) -> str:
        return f"succession({_quoted(self.first) or None}, {_quoted(self.then) or None})"


class Weekend(_Measure, frozen=True):
    """1 where a party works just one day of a weekend."""

    family, mixing = "weekend", "starts"

    def places(self, schedule: Schedule) -> Places:
        grid, days = schedule.grid(), saturdays(schedule)
        party, weekend = np.indices((len(grid), len(days))).reshape(2, -1)
        return _in_grid(
            schedule, (grid[:, days] != grid[:, days + 1]).ravel().astype(int), party, days[weekend], True, 2
        )

    def text(self) -> str:
        return "split_weekends()"


class Never(_Measure, frozen=True):
    """1 for each row of these `people` that has a `value` in a `column`."""

    family = "never"
    people: tuple[str, ...]
    column: str
    value: str

    def concerned(self, schedule: Schedule) -> np.ndarray:
        return np.isin(schedule.values[schedule.roles.party], self.people)[schedule.cells[0]]

    def places(self, schedule: Schedule) -> Places:
        rows = self.concerned(schedule)
        found = schedule.having(self.column, self.value)[rows].astype(int)
        return _in_grid(schedule, found, schedule.cells[0][rows], schedule.cells[1][rows], True, 1)

    def text(self) -> str:
        return f"rows_of({json.dumps([self.people, self.column, self.value], ensure_ascii=False)[1:-1]})"


class Alone(_Measure, frozen=True):
    """1 for a row that has one party on both sides."""

    family, mixing = "pairing", "columns"

    def places(self, schedule: Schedule) -> Places:
        one, other = (schedule.codes[side] for side in schedule.roles.who)
        return Places(
            (one == other).astype(int), {name: schedule.codes[name] for name in schedule.roles.free}
        )

    def text(self) -> str:
        return "same_sides()"


class Return(_Measure, frozen=True):
    """1 for a row whose sides do not meet the other way round, half the schedule away."""

    family, mixing = "mirror", "columns"

    def places(self, schedule: Schedule) -> Places:
        (parties, steps), names = schedule.shape, [*schedule.roles.who, schedule.roles.along or ""]
        one, other, step = (schedule.codes[name] for name in names)
        wanted = (other * parties + one) * steps + (step + steps // 2) % steps
        unanswered = ~np.isin(wanted, (one * parties + other) * steps + step)
        return Places(unanswered.astype(int), {name: schedule.codes[name] for name in names})

    def text(self) -> str:
        return "unmirrored()"


Measure = Rows | Cover | Weekly | Run | Succession | Weekend | Never | Alone | Return


def columns_of(measure: Measure) -> list[str]:
    """The columns that it reads beyond the grid's."""
    named = measure.by if isinstance(measure, Rows) else [getattr(measure, "column", None)]
    return [name for name in named if name]


def runs(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, the start and the end of each run of True."""
    party, edges = np.nonzero(np.diff(grid, axis=1, prepend=False, append=False))
    return party[::2], edges[::2], edges[1::2]


def mondays(schedule: Schedule) -> np.ndarray:
    """The steps at which weeks start, the first included."""
    return (
        np.empty(0, int)
        if schedule.weekdays is None
        else np.union1d([0], np.flatnonzero(schedule.weekdays == 0))
    )


def saturdays(schedule: Schedule) -> np.ndarray:
    return (
        np.empty(0, int) if schedule.weekdays is None else np.flatnonzero(schedule.weekdays[:-1] == SATURDAY)
    )


def _in_grid(
    schedule: Schedule, values: np.ndarray, party: np.ndarray, step: np.ndarray, *more: np.ndarray | int
) -> Places:
    return Places(values, {schedule.roles.party: party, schedule.roles.along or "": step}, *more)  # type: ignore[arg-type]


def _quoted(text: str | None) -> str:
    return "" if text is None else json.dumps(text, ensure_ascii=False)
