"""The rule `auto`: checkpoints settle each candidate's thresholds, and the kernel crosses them."""

import math
from functools import cached_property

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.sequential import events
from stream_acq.sequential.auto import thresholds
from stream_acq.sequential.auto.contenders import Selector
from stream_acq.sequential.auto.diagnosis import Fit, fit_of, notes_on, suspects_of
from stream_acq.sequential.auto.pooling import Patterns
from stream_acq.sequential.auto.review import Review, review
from stream_acq.sequential.auto.window import Sample, Window
from stream_acq.sequential.rule import Arrays, Progress, SequentialRule, Verdict
from stream_acq.sequential.screen import Sieve
from stream_acq.sequential.shard import Shard
from stream_acq.sequential.stepping import (
    ACCEPTED,
    ALARM,
    CHANGED,
    CLOSED,
    DUE,
    JUMP,
    LIMIT,
    NEARNESS,
    NEVER,
    OPEN,
    PATIENCE,
    WATCHED_COLUMNS,
    A,
    R,
)
from stream_acq.sequential.stored import Stored

_SHORTEST_INTERVAL = 16
_FEW_NON_SOLUTIONS = 64
_MANY_RULES = 8
_RARE = 0.03
_HUGE = 2_000_000


class Auto(SequentialRule):
    most_stored = 8_000_000

    def __init__(self, bias: Bias, shard: Shard) -> None:
        super().__init__()
        problem = bias.vocabulary.problem
        self._bias, self._shard, self._settings = bias, shard, problem.test
        noise = problem.test.noise
        self._odds = None if noise is None else noise / (1 - noise)
        # Wrong labels make solutions violate a true rule at most this share as often as non-solutions do.
        self._tolerance = max(0.3, 2.5 * (self._odds or 0))
        self._accept_at = math.log(max(bias.size, 1) / problem.test.error_rate)
        self._window = Window(len(problem.cells), problem.dtype)
        self._until = np.full(
            2, _SHORTEST_INTERVAL
        )  # the fresh non-solutions or solutions at the next checkpoint
        self._fit = Fit(0, 0, 0, 0, 0, 0)
        self._kept = np.empty(0, np.int64)
        self._checked_at = -1
        self._joint = False

    @cached_property
    def _selector(self) -> Selector:
        return Selector(self._bias, Patterns(self._bias, self._shard), self._settings.error_rate)

    def blank_tally(self, candidates: int) -> np.ndarray:
        tally = np.zeros((candidates, WATCHED_COLUMNS), np.int64)
        tally[:, DUE] = NEVER
        tally[:, LIMIT], tally[:, PATIENCE] = (1, 1) if self._odds == 0 else (NEVER, thresholds.PATIENCE)
        return tally

    def admit(self, rows: np.ndarray, labels: np.ndarray, first_example: int) -> np.ndarray:
        fresh = self._window.admit(rows, labels, first_example, self._until)
        self.non_solutions, self.solutions = self._window.fresh()
        return fresh

    def checkpoint_due(self, paused: bool) -> bool:
        return paused or self.non_solutions >= self._until[0] or self.solutions >= self._until[1]

    def checkpoint(self, stored: Stored | None, example: int) -> np.ndarray:
        counts = np.array([self.non_solutions, self.solutions])
        self._until = counts + np.maximum(counts // 4, _SHORTEST_INTERVAL)
        if stored is not None:
            stored.drop_closed()
        if not stored or not self.solutions:
            self._fit = Fit(0, 0, self.non_solutions, self.non_solutions, self.solutions, self.non_solutions)
            return events.NO_EVENTS
        sample = self._window.sample()
        suspect = self._suspect_share(stored, sample) if self._unlabelled else 1.0
        self._checked_at = example
        found, d = self._review(stored, sample, lasting=True)
        self._fit = fit_of(found, sample, self.solutions, self.non_solutions)
        self._kept = stored.indices[found.contenders.places[found.kept]] if found else np.empty(0, np.int64)
        tally, states = stored.tally, stored.states
        tally[:, DUE], tally[:, NEARNESS] = NEVER, 0
        changes = self._settle(stored, found, len(sample.solutions), example) if found else []
        if self._odds != 0 and len(sample.decoys):
            tally[:, LIMIT] = np.ceil(self._reject_limits(stored, d, len(sample.decoys), suspect))
        rejected = np.flatnonzero((states == OPEN) & (tally[:, R] >= tally[:, LIMIT]))
        states[rejected] = CLOSED
        table = np.concatenate(
            [_events(stored, places, kind, example) for places, kind in [*changes, (rejected, events.REJECT)]]
        )
        stored.drop_closed()
        return table

    @property
    def _unlabelled(self) -> bool:
        return self.non_solutions < _FEW_NON_SOLUTIONS

    def _suspect_share(self, stored: Stored, sample: Sample) -> float:
        """Without non-solutions, only rules that go on holding can show that wrong labels are rare.

        They are tried on the solutions that came after they were chosen.
        """
        codes = stored.codes[stored.find(self._kept)[1]]
        later = sample.solutions[sample.solution_examples > self._checked_at]
        if not len(codes) or not len(later):
            return 1.0

        def caught(rows: np.ndarray) -> int:
            broken = np.bitwise_or.reduce(stored.evaluator.masks(codes, [rows], stored.threads))
            return int(np.bitwise_count(broken.view(np.uint64)).sum())

        # Rules that let decoys through would let wrong rows through too.
        decoys = sample.decoys[:256]
        return (caught(later) + 1) / len(later) if caught(decoys) >= 0.95 * len(decoys) else 1.0

    def _reject_limits(self, stored: Stored, d: np.ndarray, decoys: int, suspect: float) -> np.ndarray:
        """The r that wrong labels cannot explain, however many solutions come before the next checkpoint."""
        solutions = int(self._until[1])
        tolerated = self._tolerance * solutions
        # Even if every wrong label violated this one candidate, there would be no more.
        most = thresholds.beyond(tolerated)
        by_decoys = thresholds.reject_at(d, decoys, tolerated)
        if not self._unlabelled:
            by_labels = thresholds.reject_at(stored.tally[:, A], self.non_solutions, tolerated)
            return np.minimum(np.maximum(by_labels, by_decoys), most)
        if suspect > _RARE:
            return np.full(len(d), most)
        by_noise = thresholds.beyond(max(2 * suspect, _RARE / 2, self._odds or 0) * solutions)
        limits = np.minimum(np.maximum(by_decoys, by_noise), most)
        return np.where(self._selector.on_one_cell(stored.codes), most, limits)

    def _review(
        self, stored: Stored, sample: Sample, lasting: bool = False
    ) -> tuple[Review | None, np.ndarray]:
        d = stored.evaluator.counts(stored.codes, sample.decoys, stored.threads)
        if not stored or not len(sample.solutions):
            return None, d
        contenders, pooled = self._selector.select(
            stored, sample, d, self.solutions, self.non_solutions, lasting
        )
        if self._joint:
            contenders.accepted[:] = False
        if not len(contenders):
            return None, d
        return review(stored, sample, contenders, pooled, self._selector.provisional_at, self._odds), d

    def _settle(
        self, stored: Stored, found: Review, window: int, example: int
    ) -> list[tuple[np.ndarray, int]]:
        """Set the contenders' thresholds. Returns those that are retracted or accepted at once."""
        places, tally = found.contenders.places, stored.tally
        due, nearness = thresholds.due_solutions(found, self._accept_at, self.solutions, int(self._until[1]))
        if self._shard.count > 1 and self._odds is None and np.count_nonzero(found.kept) < _MANY_RULES:
            # With few rules of its own, a shard cannot tell noise from a nearly true neighbour of another's.
            due[found.contenders.r > 0] = NEVER
        jumps = thresholds.alarm_jumps(found, window)
        ahead = np.maximum(tally[places, ALARM] - self.solutions, 0)
        tally[places, ALARM] = self.solutions + ahead * jumps // np.maximum(tally[places, JUMP], 1)
        tally[places, JUMP], tally[places, DUE] = jumps, np.where(due > self.solutions, due, NEVER)
        retracted, accepted = places[found.contenders.accepted & ~found.held], places[due <= self.solutions]
        stored.states[retracted], stored.states[accepted] = OPEN, ACCEPTED
        tally[accepted, ALARM], tally[places, NEARNESS] = 0, 1000 * nearness
        tally[retracted, CHANGED] = tally[accepted, CHANGED] = example
        return [(retracted, events.RETRACT), (accepted, events.ACCEPT)]

    def sieve(self, rows: np.ndarray, labels: np.ndarray, final: bool) -> Sieve | None:
        solutions, non_solutions, decoys = self._window.sample()[:3]
        if self._odds == 0:
            return Sieve(rows[labels], rows[:0], rows[:0], np.array([0]), np.array([-1]))
        if not len(solutions) or self._bias.size <= (_HUGE if final else len(rows) * 1000):
            return Sieve(rows[:0], rows[:0], rows[:0], np.array([0]), np.array([0]))
        if self._unlabelled and self._bias.size <= _HUGE:
            return None
        # A screen is costly, so it reads no more rows than sharpen the test.
        decoys = decoys[: len(solutions)]
        non_solutions = non_solutions[: 0 if self._unlabelled else 2 * len(solutions)]
        a, d = np.arange(len(non_solutions) + 1), np.arange(len(decoys) + 1)
        tolerated = self._tolerance * len(solutions)
        if self._unlabelled:
            limits = a, thresholds.reject_at(d, len(decoys), 2 * tolerated)
        else:
            limits = (
                thresholds.reject_at(a, max(len(non_solutions), 1), tolerated),
                thresholds.reject_at(d, len(decoys), tolerated),
            )
        by_a, by_d = (np.minimum(limit, thresholds.beyond(tolerated)).astype(np.int64) for limit in limits)
        return Sieve(solutions, non_solutions, decoys, by_a, by_d)

    def verdict(self, stored: Stored) -> Verdict:
        stored.drop_closed()
        sample = self._window.sample()
        found, _ = self._review(stored, sample)
        fit = fit_of(found, sample, self.solutions, self.non_solutions)
        evidence, chance = np.zeros((2, len(stored)))
        accepted = stored.states == ACCEPTED
        learned = accepted & (not self._joint)
        if found:
            places = found.contenders.places
            learned[places[found.kept]] = True
            evidence[places], chance[places] = found.evidence, found.contenders.chance_rate
        tally = stored.tally[learned]
        return Verdict(
            stored.indices[learned],
            np.where(accepted[learned], tally[:, CHANGED], -1),
            tally[:, A],
            tally[:, R],
            self.non_solutions,
            self.solutions,
            evidence[learned],
            chance[learned],
            self._noise(fit),
            fit.unexplained,
            suspects_of(found, sample, fit) if found else [],
            notes_on(fit, self._selector.provisional_at),
        )

    def _noise(self, fit: Fit) -> float:
        return fit.noise if self._settings.noise is None else self._settings.noise

    def progress(self, stored: Stored | None) -> Progress:
        accepted = provisional = 0
        if stored:
            accepted = int(np.count_nonzero(stored.states == ACCEPTED))
            provisional = int(np.count_nonzero(stored.states[stored.find(self._kept)[1]] == OPEN))
        return Progress(
            accepted=accepted,
            provisional=provisional,
            noise=self._noise(self._fit),
            unexplained=self._fit.unexplained,
        )

    def standing(self, stored: Stored, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tally, accepted = stored.tally[places], stored.states[places] == ACCEPTED
        return np.where(accepted, 1, tally[:, NEARNESS] / 1000), ~accepted * tally[:, R] / tally[:, LIMIT]

    def absorb(self, other: SequentialRule) -> None:
        self._shard, self._joint = Shard(0, 1, 1), True

    def warm_up(self, stored: Stored, rows: np.ndarray) -> None:
        stored.states[:] = ACCEPTED  # which makes every candidate a contender
        self._window.admit(rows, np.zeros(len(rows), np.bool_), 0, self._until)
        self._window.admit(rows + 1, np.ones(len(rows), np.bool_), 0, self._until)
        found, _ = self._review(stored, self._window.sample())
        if found:
            order, none = np.arange(len(found.held)), np.zeros(len(found.held))
            found.violations.excuse(order, found.explained, 0.5, none, found.held)
            self._settle(stored, found, 1, 0)

    def snapshot(self) -> Arrays:
        own = {"until": self._until.copy(), "fit": np.array(self._fit), "kept": self._kept.copy()}
        return own | {"checked_at": np.array(self._checked_at)} | self._window.snapshot()

    def restore(self, arrays: Arrays) -> None:
        self._until, self._fit, self._kept = arrays["until"], Fit(*arrays["fit"].tolist()), arrays["kept"]
        self._checked_at = int(arrays["checked_at"])
        self._window.restore(arrays)


def _events(stored: Stored, places: np.ndarray, kind: int, example: int) -> np.ndarray:
    table = np.empty((len(places), events.NO_EVENTS.shape[1]), np.int64)
    table[:, events.EXAMPLE], table[:, events.TYPE], table[:, events.CANDIDATE] = (
        example,
        kind,
        stored.indices[places],
    )
    table[:, events.A], table[:, events.R] = stored.tally[places, A], stored.tally[places, R]
    return table
