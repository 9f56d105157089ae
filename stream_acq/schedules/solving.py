"""A new schedule: a choice among all the rows that its people, steps and kinds allow."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from stream_acq.model.solvers import Status
from stream_acq.schedules import measures
from stream_acq.schedules.program import Program
from stream_acq.schedules.rules import ScheduleRule
from stream_acq.schedules.schedule import Schedule

MAX_CHOICES = 2_000_000
_SEARCH_SHARE = 0.8  # of the time limit, which also has to cover starting and writing


def solve(
    like: Schedule,
    rules: Sequence[ScheduleRule],
    workloads: list[float],
    given: Mapping[str, str],
    seconds: float,
    solver: str,
) -> tuple[Status, Schedule | None]:
    deadline, choice = time.monotonic() + _SEARCH_SHARE * seconds, _Choice(_all_rows(like))
    for rule in rules:
        choice.obey(rule)
    filled = any(rule.measure.family == "key" and rule.relation == ">=" for rule in rules)
    if not filled:
        choice.keep_workloads(like, workloads)
    for place, value in given.items():
        choice.grant(place, value)
    status, found = choice.program.solve(max(0.0, deadline - time.monotonic()), solver)
    if found is None:
        return status, None
    chosen = found[choice.taken] > 0
    return status, replace(
        choice.rows, codes={name: codes[chosen] for name, codes in choice.rows.codes.items()}
    )


def _all_rows(like: Schedule) -> Schedule:
    roles = like.roles
    free = [
        name
        for name in roles.free
        if name in like.values and (not roles.has_grid or name in (*roles.who, roles.along, *roles.kinds))
    ]
    shape = [len(like.values[name]) for name in free]
    if not 0 < math.prod(shape) <= MAX_CHOICES:
        sizes = " x ".join(f"{size:,} {name}" for size, name in zip(shape, free, strict=True))
        raise InputError(
            f"{sizes} is past the limit of {MAX_CHOICES:,} possible rows; solve a shorter period"
        )
    codes = dict(zip(free, np.indices(shape).reshape(len(shape), -1), strict=True))
    for name, base in roles.details.items():
        if name in like.codes and base in codes:
            table = np.full(len(like.values[base]), -1)
            table[like.codes[base]] = like.codes[name]
            codes[name] = table[codes[base]]
    apart = codes[roles.who[0]] != codes[roles.who[1]] if len(roles.who) == 2 else slice(None)
    return replace(
        like,
        values={name: like.values[name] for name in codes},
        codes={name: c[apart] for name, c in codes.items()},
    )


class _Choice:
    """`taken` has a variable for each possible row."""

    def __init__(self, rows: Schedule) -> None:
        self.rows, self.program = rows, Program()
        self.taken = self.program.variables(len(rows.codes[rows.roles.who[0]]))
        self._solo = np.tile(self.taken, len(rows.roles.who))
        self._grid = cache(self._new_grid)

    def obey(self, rule: ScheduleRule) -> None:
        rows, measure, limit = self.rows, rule.measure, rule.limit
        if not set(measures.columns_of(measure)) <= rows.solo.values.keys():
            return

        def bound(
            plus: np.ndarray, limit: int = limit, minus: tuple[int, ...] = (), relation: str = rule.relation
        ) -> None:
            self.program.bound(plus, relation, limit, minus, soft=rule.near)

        match measure:
            case measures.Rows():
                view, slices, _ = measure.slices(rows)
                for group in _grouped(self.taken if view is rows else self._solo, slices):
                    bound(group)
            case measures.Cover(column, value):
                own = rows.having(column, value)
                by_step = _grouped(self._solo[own], rows.cells[1][own])
                for step in measure.steps(rows).tolist():
                    bound(by_step[step] if by_step else np.empty(0, int))
            case measures.Weekly(shift):
                for week in (
                    np.split(self._grid(shift), measures.mondays(rows)[1:], axis=1)
                    if rows.weekdays is not None
                    else ()
                ):
                    for days in week if week.shape[1] == 7 or rule.relation == "<=" else ():
                        bound(days)
            case measures.Run(shift, rest) if rule.relation == "<=":
                for window in _windows(self._grid(shift, rest), limit + 1):
                    bound(window)
            case measures.Run(shift, rest):
                for length in range(1, limit):
                    for window in _windows(self._grid(shift, rest), length + 2):
                        bound(window[1:-1], length - 1, (window[0], window[-1]), "<=")
            case measures.Succession(first, then):
                earlier, later = (self._grid(shift, shift is None) for shift in (first, then))
                for pair in np.stack([earlier[:, :-1].ravel(), later[:, 1:].ravel()], 1):
                    bound(pair, 1)
            case measures.Weekend():
                for saturday in measures.saturdays(rows).tolist():
                    for one, other in self._grid(None)[:, saturday : saturday + 2]:
                        bound(one, 0, (other,))
                        bound(other, 0, (one,))
            case measures.Never(_, column, value):
                bound(self._solo[measure.concerned(rows) & rows.having(column, value)])
            case measures.Return():
                one, other, step = (rows.codes[name] for name in (*rows.roles.who, rows.roles.along or ""))
                parties, steps = rows.shape
                games = np.zeros((parties, parties, steps), int)
                games[one, other, step] = self.taken
                for game, answer in zip(
                    self.taken, games[other, one, (step + steps // 2) % steps], strict=True
                ):
                    bound(game, 0, (answer,))

    def keep_workloads(self, like: Schedule, shares: list[float]) -> None:
        """No rule says how much to do. People work as much as was seen; other rows keep their number."""
        party = self.rows.roles.party
        counts = np.bincount(like.solo.codes[party], minlength=len(like.solo.values[party]))
        for own, count in zip(
            _grouped(self._solo, self.rows.solo.codes[party]), counts.tolist(), strict=True
        ):
            if shares:
                self.program.bound(own, ">=", max(1, math.floor(shares[0] * like.shape[1])), soft=True)
                self.program.bound(own, "<=", math.ceil(shares[1] * like.shape[1]), soft=True)
            else:
                self.program.bound(own, "==", count)

    def grant(self, place: str, value: str) -> None:
        """`Alice,2024-01-03` or `shift[Alice,2024-01-03]`; and another column's value, or a word for rest."""
        rows, rests = self.rows.solo, self.rows.roles.is_rest(value.strip() or "off")
        words = _words(place)
        words = words[words[:1] in [_words(name) for name in rows.values] :] + _words(value) * (not rests)
        columns = [self.rows.roles.party] * rests + list(self.rows.values)
        matching = np.ones(len(self._solo), bool)
        while words:
            # A name may itself hold a comma, so the longest one that fits is taken.
            fitting = [
                (len(own), name, code)
                for name in columns
                for code, own in enumerate(map(_words, rows.values[name]))
                if own and own == words[: len(own)]
            ]
            if not fitting:
                unknown = next(part for part in _parts(f"{place},{value}") if part.casefold() == words[0])
                raise InputError(
                    f"--set {place}={value}: the schedule has no {shown(unknown)}; write PERSON,DATE=SHIFT"
                )
            length, name, code = max(fitting, key=lambda fit: fit[0])
            words, columns = words[length:], [other for other in columns if other != name]
            matching &= rows.codes[name] == code
        self.program.bound(np.unique(self._solo[matching]), "<=" if rests else ">=", int(not rests))

    def _new_grid(self, shift: str | None, rest: bool = False) -> np.ndarray:
        """[party, step]: a variable for having this shift, or any, or none."""
        rows, grid = self.rows, self.program.variables(*self.rows.shape)
        own = rows.having(rows.shift, shift)
        groups = _grouped(self._solo[own], np.ravel_multi_index(rows.cells, rows.shape)[own])
        for cell, group in zip(grid.ravel(), groups or [np.empty(0, int)] * grid.size, strict=True):
            if rest:
                self.program.bound(np.append(group, cell), "==", 1)
            else:
                self.program.bound(group, "==", 0, (cell,))
        return grid


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"[\[\],]", text) if part.strip()]


def _words(text: str) -> list[str]:
    return _parts(text.casefold())


def _grouped(variables: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(keys, kind="stable")
    return np.split(variables[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _windows(grid: np.ndarray, length: int) -> np.ndarray:
    return (
        sliding_window_view(grid, length, axis=1).reshape(-1, length) if length <= grid.shape[1] else grid[:0]
    )
