"""The rule `auto`: checkpoints settle each candidate's thresholds, and the kernel crosses them."""

import math
from functools import cached_property

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.sequential import events
from stream_acq.sequential.auto import thresholds, watch
from stream_acq.sequential.auto.contenders import Selector
from stream_acq.sequential.auto.diagnosis import Fit, fit_of, near_rules, notes_on, suspects_of
from stream_acq.sequential.auto.pooling import Patterns
from stream_acq.sequential.auto.rejection import FEW_NON_SOLUTIONS, Rejection, suspect_share
from stream_acq.sequential.auto.review import Review, review
from stream_acq.sequential.auto.sweep import Noise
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
    LIMIT,
    NEARNESS,
    NEVER,
    OPEN,
    WATCHED_COLUMNS,
    A,
    R,
)
from stream_acq.sequential.stored import Block, Stored

_FIRST_INTERVAL, _SETTLED_INTERVAL = 64, 256
_MANY_RULES = 8


class Auto(SequentialRule):
    revision = 2
    most_stored = 8_000_000

    def __init__(self, bias: Bias, shard: Shard) -> None:
        super().__init__()
        problem = bias.vocabulary.problem
        self._bias, self._shard, self._settings = bias, shard, problem.test
        noise = problem.test.noise
        self._odds = None if noise is None else noise / (1 - noise)
        self._rejection = Rejection(self._odds)
        self._accept_at = math.log(max(bias.size, 1) / problem.test.error_rate)
        self._window = Window(problem)
        self._until = np.full(2, _FIRST_INTERVAL)  # non-solutions or solutions at the next checkpoint
        self._fit = Fit(0, 0, 0, 0, 0, 0)
        self._kept = np.empty(0, np.int64)
        self._checked_at = -1
        self._joint = False

    @cached_property
    def _selector(self) -> Selector:
        return Selector(self._bias, Patterns(self._bias, self._shard), self._settings.error_rate)

    def blank_tally(self, candidates: int) -> np.ndarray:
        tally = np.zeros((candidates, WATCHED_COLUMNS), np.int64)
        tally[:, DUE], tally[:, LIMIT] = NEVER, 1 if self._odds == 0 else NEVER
        return tally

    def admit(self, rows: np.ndarray, labels: np.ndarray, first_example: int) -> Block:
        block = self._window.admit(rows, labels, first_example, self._until)
        self.non_solutions, self.solutions = self._window.fresh()
        return block

    def calm(self, stored: Stored, block: Block) -> int:
        return watch.calm(stored.states, stored.tally, block.solutions_before, block.clock)

    def follow_up(self, stored: Stored, block: Block, found: list[np.ndarray]) -> None:
        if len(retracted := watch.retractions(stored, block)):
            found.append(retracted)

    def checkpoint_due(self, paused: bool) -> bool:
        non_solutions, solutions = self._until.tolist()
        return paused or self.non_solutions >= non_solutions or self.solutions >= solutions

    def checkpoint(self, stored: Stored | None, example: int) -> np.ndarray:
        counts = np.array([self.non_solutions, self.solutions])
        self._until = counts + np.maximum(counts // 4, counts.clip(_FIRST_INTERVAL, _SETTLED_INTERVAL))
        if stored is not None:
            stored.drop_closed()
        if not stored or not self.solutions:
            self._fit = Fit(0, 0, self.non_solutions, self.non_solutions, self.solutions, self.non_solutions)
            return events.NO_EVENTS
        sample = self._window.sample()
        found, d = self._review(stored, sample, lasting=True)
        if self._odds != 0 and len(sample.decoys):
            stored.tally[:, LIMIT] = np.ceil(self._reject_limits(stored, sample, d))
        self._checked_at = example
        self._fit = fit_of(found, sample, self.solutions, self.non_solutions)
        self._kept = stored.indices[found.contenders.places[found.kept]] if found else np.empty(0, np.int64)
        tally, states = stored.tally, stored.states
        tally[:, DUE], tally[:, NEARNESS] = NEVER, 0
        changes = self._settle(stored, found, sample, example) if found else []
        if self._odds != 0:
            tally[states == ACCEPTED, LIMIT] = NEVER
        rejected = np.flatnonzero((states == OPEN) & (tally[:, R] >= tally[:, LIMIT]))
        states[rejected] = CLOSED
        table = np.concatenate(
            [_events(stored, places, kind, example) for places, kind in [*changes, (rejected, events.REJECT)]]
        )
        stored.drop_closed()
        return table

    def _reject_limits(self, stored: Stored, sample: Sample, d: np.ndarray) -> np.ndarray:
        """They hold however many solutions come before the next checkpoint."""
        solutions, decoys = int(self._until[1]), len(sample.decoys)
        if self.non_solutions >= FEW_NON_SOLUTIONS:
            return self._rejection.by_labels(stored.tally[:, A], self.non_solutions, d, decoys, solutions)
        later = sample.solutions[sample.solution_examples > self._checked_at]
        suspect = suspect_share(stored, self._kept, later, sample.decoys)
        return self._rejection.by_decoys(
            d, decoys, solutions, np.where(self._selector.on_one_cell(stored.codes), 1, suspect)
        )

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
        self, stored: Stored, found: Review, sample: Sample, example: int
    ) -> list[tuple[np.ndarray, int]]:
        """Set the contenders' thresholds. Returns those that are retracted or accepted at once."""
        places, tally = found.contenders.places, stored.tally
        due, nearness = thresholds.due_solutions(found, self._accept_at, self.solutions, int(self._until[1]))
        if sample.coverage == 1:  # no unseen row is left that could refute it
            proven = found.kept & (found.window_r == 0) & (found.contenders.a > 0)
            due[proven & ~found.contenders.accepted] = self.solutions
        if self._shard.count > 1 and self._odds is None and np.count_nonzero(found.kept) < _MANY_RULES:
            # With few rules of its own, a shard cannot tell noise from a nearly true neighbour of another's.
            due[found.contenders.r > 0] = NEVER
        tally[places, DUE] = np.where(due > self.solutions, due, NEVER)
        own, (clock, disputed) = found.contenders, self._window.solutions()
        chance = own.expected / np.maximum(own.solutions, 1)
        # Wrong labels that the window does not show: those outvoted, and those the user has told of.
        unseen = np.maximum(
            chance * disputed / max(clock, 1),
            (self._odds or 0) * np.maximum(chance, own.a / max(self.solutions, 1)),
        )
        watch.tolerate(tally, places, clock, (found.window_r, len(sample.solutions)), unseen, chance)
        retracted, accepted = places[found.contenders.accepted & ~found.held], places[due <= self.solutions]
        stored.states[retracted], stored.states[accepted] = OPEN, ACCEPTED
        tally[accepted, ALARM], tally[places, NEARNESS] = 0, 1000 * nearness
        tally[retracted, CHANGED] = tally[accepted, CHANGED] = example
        return [(retracted, events.RETRACT), (accepted, events.ACCEPT)]

    def sieve(self, rows: np.ndarray, labels: np.ndarray, final: bool) -> Sieve | None:
        if self._odds == 0:
            return Sieve.on_solutions(rows[labels], 0)
        return self._rejection.sieve(self._window.sample(), self._bias.size)

    def widen(self) -> None:
        self._window.widen()

    def accepted(self, stored: Stored | None) -> np.ndarray:
        return stored.indices[stored.states == ACCEPTED] if stored else np.empty(0, np.int64)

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
            notes_on(fit, self._selector.provisional_at, sample.coverage)
            + (near_rules(found, self._bias, stored) if found else []),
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
        every = np.ones(len(rows), np.bool_)
        watch.retractions(stored, Block(rows, every, every, every))
        self._window.admit(rows, ~every, 0, self._until)
        self._window.admit(rows + 1, every, 0, self._until)
        sample = self._window.sample()
        found, _ = self._review(stored, sample)
        if found:
            order, none = np.arange(len(found.held)), np.zeros(len(found.held))
            found.violations.excuse(order, found.explained, Noise(0.5, 0.5), none, found.held)
            self._settle(stored, found, sample, 0)

    def snapshot(self) -> Arrays:
        own = {"until": self._until.copy(), "fit": np.array(self._fit), "kept": self._kept.copy()}
        return own | {"checked_at": np.array(self._checked_at)} | self._window.snapshot()

    def restore(self, arrays: Arrays) -> None:
        self._until, self._fit, self._kept = arrays["until"], Fit(*arrays["fit"].tolist()), arrays["kept"]
        self._checked_at = int(arrays["checked_at"])
        self._window.restore(arrays)


def _events(stored: Stored, places: np.ndarray, kind: int, example: int) -> np.ndarray:
    table = np.empty((len(places), events.NO_EVENTS.shape[1]), np.int64)
    table[:, events.EXAMPLE], table[:, events.TYPE] = example, kind
    table[:, events.CANDIDATE] = stored.indices[places]
    table[:, events.A], table[:, events.R] = stored.tally[:, A][places], stored.tally[:, R][places]
    return table
