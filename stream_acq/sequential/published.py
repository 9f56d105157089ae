"""The published rules (Prestwich 2019): SeqBayesAcq's counts, Wald's test, and BayesAcq over a whole file."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from stream_acq.problem import Rule
from stream_acq.records import Nominee
from stream_acq.sequential import events
from stream_acq.sequential.added import judged, loaded, saved
from stream_acq.sequential.columns import incomplete
from stream_acq.sequential.evidence import contrast
from stream_acq.sequential.rule import Arrays, Progress, SequentialRule, Verdict
from stream_acq.sequential.screen import Screen, Sieve
from stream_acq.sequential.stepping import CLOSED, OPEN, A, Lines, R
from stream_acq.sequential.stored import Block, Stored

_SOLUTIONS = events.NO_EVENTS.shape[1]
_UNTRIED = 2  # after A and R, a tally of `bayes` has the examples of each label that said nothing


class TwoLines(SequentialRule):
    """Accepts and rejects for good where a candidate's violations cross one of two lines."""

    def __init__(self, screen: Screen, lines: Lines) -> None:
        super().__init__(screen)
        self._added: dict[int, Nominee] = {}
        self.lines = lines
        if lines.accept_slope:
            self.earliest_accept = max(1, math.ceil(-lines.accept / lines.accept_slope - 1e-9))
        # Accept events, each with the number of solutions seen by then.
        self._accepted = [np.empty((0, _SOLUTIONS + 1), np.int64)]

    def blank_tally(self, candidates: int) -> np.ndarray:
        return np.zeros((candidates, 2), np.int64)

    def carry(self, indices: np.ndarray, added: Mapping[int, Nominee]) -> np.ndarray:
        self._added = dict(added)
        table = events.table_of(0, events.ACCEPT, np.append(indices, list(added)))
        self._accepted.append(np.column_stack([table, np.zeros(len(table), np.int64)]))
        return table

    def admit(self, rows: np.ndarray, labels: np.ndarray, first_example: int) -> Block:
        block = Block.plain(rows, labels, first_example, self.solutions)
        solutions = int(np.count_nonzero(labels))
        self.solutions += solutions
        self.non_solutions += len(labels) - solutions
        return block

    def follow_up(self, stored: Stored | None, block: Block, found: list[np.ndarray]) -> None:
        if self._added:
            self.breaches.append(judged(self._added, block)[1])
        for table in found:
            accepts = table.compress(table[:, events.TYPE] == events.ACCEPT, axis=0)
            if len(accepts):
                solutions = block.labels.cumsum()[accepts[:, events.EXAMPLE] - block.first_example]
                self._accepted.append(np.column_stack([accepts, block.solutions_before + solutions]))

    def sieves(self, rows: np.ndarray, labels: np.ndarray, *, forced: bool, final: bool) -> Iterator[Sieve]:
        # Past this r the reject line has been crossed, even if every non-solution violates the candidate.
        line, slope = self.lines.reject, self.lines.reject_slope
        most = math.ceil((line + slope * self.non_solutions) / (1 - slope) + (1e-6 if slope else 0)) - 1
        yield Sieve.on_solutions(rows[labels], most)

    def _provisional(self, stored: Stored) -> np.ndarray:
        return (stored.tally[:, R] == 0) & (stored.tally[:, A] > 0) & (stored.states == OPEN)

    def verdict(self, stored: Stored) -> Verdict:
        done, undecided = np.concatenate(self._accepted), np.flatnonzero(self._provisional(stored))
        counts = stored.tally[undecided, A], stored.tally[undecided, R]
        provisional = events.table_of(-1, events.ACCEPT, stored.indices[undecided], *counts)
        provisional = np.column_stack([provisional, np.full(len(undecided), self.solutions)])
        table = np.concatenate([done[done[:, events.CANDIDATE] < self.screen.bias.size], provisional])
        return self._verdict_on(table[np.unique(table[:, events.CANDIDATE], return_index=True)[1]])

    def added_verdict(self) -> Verdict:
        done = np.concatenate(self._accepted)
        return self._verdict_on(done[done[:, events.CANDIDATE] >= self.screen.bias.size])

    def _verdict_on(self, table: np.ndarray) -> Verdict:
        example, _, indices, a, r, _, solutions = table.T
        others = np.where(example < 0, self.non_solutions, example + 1 - solutions)
        evidence = contrast(r, solutions, a, others)
        return Verdict(self.screen.bias.describe(indices), example, a, r, others, solutions, evidence)

    def progress(self, stored: Stored | None) -> Progress:
        self._accepted = [np.concatenate(self._accepted)] if len(self._accepted) > 1 else self._accepted
        provisional = int(np.count_nonzero(self._provisional(stored))) if stored else 0
        return Progress(accepted=len(self._accepted[0]), provisional=provisional)

    def standing(self, stored: Stored, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        r, m, lines = stored.tally[places, R], stored.tally[places, :_UNTRIED].sum(axis=1), self.lines
        return (r - lines.accept_slope * m) / lines.accept, (r - lines.reject_slope * m) / lines.reject

    def absorb(self, other: SequentialRule) -> None:
        self._accepted.append(other.snapshot()["accepted"])

    def snapshot(self) -> Arrays:
        return {"accepted": np.concatenate(self._accepted)} | saved(self._added)

    def restore(self, arrays: Arrays) -> None:
        self._accepted = [arrays["accepted"]]
        self._added = loaded(self.screen.bias.vocabulary.problem, arrays)


class WholeFile(TwoLines):
    """BayesAcq: when the data ends, accept where the smoothed likelihood ratio K exceeds kappa."""

    def __init__(self, screen: Screen, settings: Rule) -> None:
        super().__init__(screen, Lines())
        self._settings = settings

    def blank_tally(self, candidates: int) -> np.ndarray:
        return np.zeros((candidates, 4), np.int64)

    def note_missing(self, stored: Stored, block: Block) -> None:
        if len(gappy := incomplete(block.rows)):
            rows, labels = block.rows[gappy], block.labels[gappy]
            stored.tally[:, _UNTRIED + A] += stored.untried(rows[~labels])
            stored.tally[:, _UNTRIED + R] += stored.untried(rows[labels])

    def _provisional(self, stored: Stored) -> np.ndarray:
        smoothing, tally = self._settings.smoothing, stored.tally
        tried = np.array([self.non_solutions, self.solutions]) - tally[:, _UNTRIED:]
        rates = (tally[:, :_UNTRIED] + smoothing) / (tried + 2 * smoothing)
        return (rates[:, A] > self._settings.kappa * rates[:, R]) & (stored.states == OPEN)

    def sieves(self, rows: np.ndarray, labels: np.ndarray, *, forced: bool, final: bool) -> Iterator[Sieve]:
        if not final:
            yield from [Sieve.passing_all(rows)] * forced
            return
        smoothing, a = self._settings.smoothing, np.arange(self.non_solutions + 1)
        fewest_tried = np.maximum(a, self.non_solutions - len(incomplete(rows[~labels])))
        scale = (self.solutions + 2 * smoothing) / (fewest_tried + 2 * smoothing) / self._settings.kappa
        most = np.floor((a + smoothing) * scale - smoothing + 1e-6).astype(np.int64)
        yield Sieve(rows[labels], rows[~labels], rows[:0], most, np.array([-1]))

    def conclude(self, stored: Stored, example: int) -> np.ndarray:
        stored.drop_closed()
        kinds = np.where(self._provisional(stored), events.ACCEPT, events.REJECT)
        table = events.table_of(example, kinds, stored.indices, stored.tally[:, A], stored.tally[:, R])
        accepts = table[kinds == events.ACCEPT]
        self._accepted.append(np.column_stack([accepts, np.full(len(accepts), self.solutions)]))
        stored.states[:] = CLOSED
        return table


def published_rule(screen: Screen, settings: Rule) -> SequentialRule:
    if settings.rule == "bayes":
        return WholeFile(screen, settings)
    if settings.rule == "counts":
        return TwoLines(screen, Lines(-float(settings.accept), 1.0, float(settings.reject), 0.0))
    p0, p1, alpha, beta = settings.p0, settings.p1, settings.alpha, settings.beta
    spread = math.log(p1 / p0) + math.log((1 - p0) / (1 - p1))
    slope = math.log((1 - p0) / (1 - p1)) / spread
    return TwoLines(
        screen,
        Lines(math.log(beta / (1 - alpha)) / spread, slope, math.log((1 - beta) / alpha) / spread, slope),
    )
