"""Runs a rule over a stream. Events are a pure function of the examples, whatever their batching."""

import copy
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.bias.catalogue import Wording
from stream_acq.bias.families import build_bias
from stream_acq.problem import Problem
from stream_acq.sequential import events as kinds
from stream_acq.sequential.added import resolved
from stream_acq.sequential.auto.rule import Auto
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.backlog import Backlog
from stream_acq.sequential.columns import Tables
from stream_acq.sequential.events import NO_EVENTS, Events, Violation
from stream_acq.sequential.findings import Findings
from stream_acq.sequential.holding import Holdback
from stream_acq.sequential.ledger import Ledger
from stream_acq.sequential.published import published_rule
from stream_acq.sequential.reporting import Share, findings_of, joined
from stream_acq.sequential.rule import Arrays, Progress, SequentialRule
from stream_acq.sequential.screen import Screen
from stream_acq.sequential.shard import Shard
from stream_acq.sequential.signature import signature_of
from stream_acq.sequential.simd import WORD
from stream_acq.sequential.stored import Block, Stored
from stream_acq.sequential.threads import default_threads

SUMMARISED_ABOVE = 100_000
_FIRST_PAUSE, _LONGEST_PAUSE = 64, 1 << 16
_MOST_PREVIEWED = 2_000_000
_TYPED_AT_ONCE = 4096


class Engine:
    """The sequential tests of one shard of a bias.

    `rows` are C-contiguous, of shape `(n, len(problem.cells))` and type `problem.dtype` or float64, and
    already validated; `labels` are True for solutions. The `carried` constraints are accepted from the start.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        shard: tuple[int, int] = (0, 1),
        epoch: int = 0,
        first_seq: int = 0,
        threads: int | None = None,
        device: str | None = None,
        carried: Sequence[str] = (),
    ) -> None:
        device = device or os.environ.get("STREAM_ACQ_DEVICE", "cpu")
        if device not in ("cpu", "cuda"):
            raise InputError(f"the device (STREAM_ACQ_DEVICE) must be cpu or cuda, not {device!r}")
        self.problem, self.shard, self.epoch, self.seq = problem, shard, epoch, first_seq
        self.examples = self.solutions = 0
        self.seconds = 0.0
        self.bias = build_bias(problem)
        self._threads = threads or default_threads()
        self._dtype, own = problem.dtype, Shard.of(*shard, self.bias.size)
        self._screen = Screen(self.bias, Tables(self.bias.vocabulary, self._wide), own, self._threads, device)
        self._size = self._screen.size
        self._rule = self._new_rule()
        summarise = problem.test.summarise_rejections
        self._summarised = self.bias.size > SUMMARISED_ABOVE if summarise is None else summarise
        self._rejected = self._unannounced = 0
        self._ended = False
        self._backlog = Backlog()
        if not self._summarised and self._size > self._rule.most_stored:
            raise InputError(
                f"{self._size:,} candidates are too many to reject one by one (the limit is "
                f"{self._rule.most_stored:,}): remove summarise_rejections = false"
            )
        self._candidates: Stored | Holdback
        if not self._summarised or self.bias.size <= self._rule.stored_at_once:
            self._candidates = self._store(own.indices(0, self.bias.size))
        else:
            no_rows = np.empty((0, len(problem.cells)), problem.dtype)
            self._candidates = Holdback(self._screen, self._rule, no_rows)
        # The events that come before any example.
        self._opening = kinds.table_of(0, kinds.RESET, np.zeros(int(epoch > 0), np.int64))
        self._ledger = Ledger(self._screen)
        if carried:
            self._carry(carried)

    def _carry(self, texts: Sequence[str]) -> None:
        self._rule.carried, added = resolved(self.bias, texts)
        accepts = self._rule.carry(self._rule.carried, added)
        self._opening = np.concatenate([self._opening, accepts])
        self._ledger.note(kinds.table_of(-1, kinds.ACCEPT, accepts[:, kinds.CANDIDATE]))
        if self._stored:
            self._stored.close(self._rule.carried)

    @property
    def _tables(self) -> Tables:
        return self._screen.tables

    @property
    def _wide(self) -> bool:
        return self._dtype == np.float64

    def _widen(self) -> None:
        """Work in float64 for good: an example has left the inferred domains, or lacks a value."""
        self._test()
        self._dtype, self._screen.tables = np.dtype(np.float64), Tables(self.bias.vocabulary, wide=True)
        self._rule.widen()
        if isinstance(self._candidates, Stored):
            self._candidates.widen(self._tables)
        else:
            self._candidates.widen()

    def _typed(self, rows: np.ndarray) -> np.ndarray:
        """The first rows, at least one, in the engine's own type."""
        if rows.dtype != self._dtype and not self._wide:
            low, high, *_ = self.problem.bounds
            fits = ((rows >= low) & (rows <= high) & (rows == np.floor(rows))).all(axis=1)
            if not fits[0]:
                self._widen()
            elif not fits.all():
                rows = rows[: fits.argmin()]
        return rows.astype(self._dtype, copy=False)

    @property
    def _stored(self) -> Stored | None:
        return self._candidates if isinstance(self._candidates, Stored) else None

    def _new_rule(self) -> SequentialRule:
        settings = self.problem.test
        return Auto(self._screen) if settings.rule == "auto" else published_rule(self._screen, settings)

    def _store(self, indices: np.ndarray) -> Stored:
        return Stored(self.bias, self._tables, indices, self._rule.blank_tally(len(indices)), self._threads)

    def update(self, rows: np.ndarray, labels: np.ndarray, names: Mapping[int, str] | None = None) -> Events:
        """Test every candidate against the next examples, as `Examples` holds them."""
        if self._ended:
            raise RuntimeError("this learner has been flushed and takes no more examples")
        started = time.perf_counter()
        tables: list[np.ndarray] = []
        if not (rows.flags.writeable and labels.flags.writeable):
            rows, labels = rows.copy(), labels.copy()  # numba would compile again for read-only arrays
        examples = rows, labels, self.examples
        while len(rows):
            some = rows if rows.dtype == self._dtype else self._typed(rows[:_TYPED_AT_ONCE])
            if (done := self._step(some, labels, names, tables)) == len(rows):
                break
            rows, labels = rows[done:], labels[done:]
        return self._numbered(tables, started, examples)

    def _step(
        self, rows: np.ndarray, labels: np.ndarray, names: Mapping[int, str] | None, tables: list[np.ndarray]
    ) -> int:
        """Take at least one example, and no more than reach the next pause or checkpoint."""
        rule, pause = self._rule, _next_pause(self.examples)
        count = min(pause - self.examples, len(rows))
        if isinstance(self._candidates, Holdback):
            if holdable := self._candidates.room_for(labels[:count]):
                count = holdable
            else:
                self._require_release()
        candidates = self._candidates
        if isinstance(candidates, Stored) and candidates.evaluator.block < count:
            count = candidates.evaluator.block
        if count < len(labels):
            rows, labels = rows[:count], labels[:count]
        block = rule.admit(rows, labels, self.examples)
        count, solutions = len(block.labels), int(np.count_nonzero(block.labels))
        if names:
            rule.hear_names(names, block.rows)
        self.examples += count
        self.solutions += solutions
        paused = self.examples == pause
        due = rule.checkpoint_due(paused)
        found: list[np.ndarray] = []
        if isinstance(candidates, Stored):
            if due or not self._backlog.takes(block, solutions, rule, candidates):
                found = self._test(block)
        else:
            candidates.add(block.rows[block.counted], block.labels[block.counted])
            rule.follow_up(None, block, found)
            if (paused or due) and self.examples >= 2 * _FIRST_PAUSE:  # fewer would leave too much to store
                self._release(rule.room(self.examples))
        if due:
            found.append(self._announced(rule.checkpoint(self._stored, self.examples - 1, paused)))
        if found:
            tables.append(kinds.in_order(np.concatenate(found)))
        if paused:
            tables.append(self._summary())
        return count

    def _test(self, latest: Block | None = None) -> list[np.ndarray]:
        """Bring the stored candidates up to date. Only the `latest` examples can cause events."""
        block, stored = self._backlog.emptied(latest), self._stored
        if block is None or stored is None:
            return []
        found, rejections = stored.advance(block, self._rule.lines, not self._summarised)
        self._count_rejections(rejections)
        self._rule.note_missing(stored, block)
        self._rule.follow_up(stored, block, found)
        return found

    def _release(self, room: int, *, forced: bool = False, final: bool = False) -> Stored | None:
        """Screen a bias that is held back, and store the survivors if they fit in `room`."""
        if isinstance(self._candidates, Holdback):
            screened = self._candidates.survivors(self._store, room, forced=forced, final=final)
            if screened:
                self._candidates, rejections = screened
                self._count_rejections(rejections)
        return self._stored

    def _require_release(self) -> None:
        if self._release(self._rule.most_stored, forced=True) is None:
            raise InputError(
                f"after {self.solutions:,} solutions and {self.examples - self.solutions:,} non-solutions, "
                f"too many of the {self.bias.size:,} candidates are still open to store (the limit is "
                f"{self._rule.most_stored:,}): give more solutions early (--shuffle, or the rule auto), "
                "narrow the bias, or split it into shards"
            )

    def _count_rejections(self, count: int) -> None:
        self._rejected += count
        self._unannounced += count * self._summarised

    def _announced(self, table: np.ndarray) -> np.ndarray:
        rejections = table[:, kinds.TYPE] == kinds.REJECT
        self._count_rejections(int(np.count_nonzero(rejections)))
        return table[~rejections] if self._summarised else table

    def _summary(self) -> np.ndarray:
        count, self._unannounced = self._unannounced, 0
        return kinds.table_of(self.examples - 1, kinds.REJECT_SUMMARY, np.array([count] * (count > 0)))

    def _numbered(
        self,
        tables: list[np.ndarray],
        started: float,
        examples: tuple[np.ndarray, np.ndarray, int] | None = None,
    ) -> Events:
        """The events of these rows and labels, the first of which is that example."""
        table, ledger = np.concatenate(tables) if tables else NO_EVENTS, self._ledger
        before = len(ledger.log)
        violations: Callable[[], list[Violation]] = list
        if len(table):
            ledger.note(table)
        if len(self._opening):
            table, self._opening = np.concatenate([self._opening, table]), NO_EVENTS
        if examples and len(examples[0]) >= WORD:
            self._test()
        struck, breaches, self._rule.breaches = self._rule.struck(), self._rule.breaches, []
        if examples and ledger.log:
            rows, labels, first = examples
            if struck is None or len(rows) < WORD:  # which may be waiting in the backlog
                places = labels.nonzero()[0]
            else:
                places = np.concatenate([np.empty(0, np.int64), *struck]) - first
                places = places[places >= 0]
            if len(places):
                logged = slice(before, len(ledger.log))
                violations = partial(
                    ledger.violations, logged, rows.take(places, axis=0), places, first, breaches
                )
        events = Events(table, self.bias, self.seq, self.shard[0], self.epoch, violations)
        self.seq += len(table)
        self.seconds += time.perf_counter() - started
        return events

    def flush(self) -> Events:
        """End the data: the last summary of rejections, and the decisions of the rule `bayes`."""
        started, self._ended = time.perf_counter(), True
        tables = []
        stored = self._release(_MOST_PREVIEWED, forced=True, final=True) if self.examples else None
        if stored is not None:
            tables = [self._announced(self._rule.conclude(stored, self.examples - 1)), self._summary()]
        return self._numbered(tables, started)

    def progress(self) -> Progress:
        self._test()
        progress = self._rule.progress(self._stored)
        undecided = self._size - self._rejected - progress.accepted - progress.provisional
        repeats = self.examples - self._rule.solutions - self._rule.non_solutions
        return replace(progress, open=max(undecided, 0), rejected=self._rejected, repeats=repeats)

    def standing(self, indices: np.ndarray) -> np.ndarray:
        """Where each candidate stands between its thresholds, from -1 (reject) to 1 (accept).

        NaN for those that are not stored: held back, rejected, or accepted for good.
        """
        self._test()
        standing = np.full(len(indices), np.nan)
        if self._stored:
            there, places = self._stored.find(indices)
            up, down = self._rule.standing(self._stored, places)
            standing[there] = np.where(up >= down, up, -down).clip(-1, 1)
        return standing

    def findings(self) -> Findings:
        """The model now. Asking changes nothing."""
        return self.merged_findings([self])

    @staticmethod
    def merged_findings(engines: Sequence[Engine]) -> Findings:
        """The model of several shards together, judged on the examples of the one that has seen fewest."""
        started = time.perf_counter()
        first = min(engines, key=lambda engine: engine.examples)
        shares = [engine._share() for engine in engines]
        own = shares[engines.index(first)]
        whole = own if len(shares) == 1 else joined(own, shares, first._new_rule(), first._store)
        findings = findings_of(whole, shares)
        findings.seconds = max(engine.seconds for engine in engines) + time.perf_counter() - started
        return findings

    def window(self) -> Sample | None:
        """The latest distinct examples, if the rule keeps any."""
        return self._rule.window() if isinstance(self._rule, Auto) else None

    def _share(self) -> Share:
        self._test()
        stored, notes = self._candidates, []
        if isinstance(stored, Holdback):
            if screened := stored.survivors(self._store, _MOST_PREVIEWED, forced=True, final=True):
                stored = screened[0]
            else:
                stored = self._store(np.empty(0, np.int64))
                notes = [
                    f"Too little data: {self.solutions:,} solutions leave too many candidates open to list."
                ]
        return Share(self._rule, stored, self.examples, self.solutions, notes)

    def accepted_texts(self) -> list[str]:
        """The constraints that this shard's events have accepted and not retracted."""
        return [text for text, *_ in self.bias.describe(self._ledger.in_force()[:, kinds.CANDIDATE])]

    @cached_property
    def signature(self) -> str:
        """Engines of one problem give the same events if this is equal: it pins the bias and the rule."""
        return signature_of(self._rule)

    def _fingerprint(self) -> np.ndarray:
        return np.frombuffer(repr((self.signature, tuple(self.shard))).encode(), np.uint8)

    def snapshot(self) -> Arrays:
        """Copies of the whole state, as plain arrays."""
        self._test()
        counters = [self.examples, self.solutions, self.seq, self.epoch, self._rejected, self._unannounced]
        counters += [self._rule.solutions, self._rule.non_solutions]
        arrays = {
            "fingerprint": self._fingerprint(),
            "counters": np.array(counters, np.int64),
            "seconds": np.array(self.seconds),
            "wide": np.array(self._wide),
            "opening": self._opening.copy(),
            "standing": self._ledger.in_force().copy(),
            "carried": self._rule.carried.copy(),
            "added": np.frombuffer(msgspec.json.encode(self.bias.added), np.uint8),
            **{f"rule_{name}": array for name, array in self._rule.snapshot().items()},
        }
        return arrays | self._candidates.snapshot()

    def restore(self, arrays: Arrays) -> None:
        """Continue from a snapshot. The engine must be new, with the same problem and shard."""
        if not np.array_equal(arrays.get("fingerprint", ()), self._fingerprint()):
            raise InputError("the snapshot was made for another bias, rule or shard, or by another release")
        arrays = {name: np.array(array) for name, array in arrays.items()}
        if arrays["wide"] and not self._wide:
            self._widen()
        counters = arrays["counters"].tolist()
        self.examples, self.solutions, self.seq, self.epoch, self._rejected, self._unannounced = counters[:6]
        self._rule.solutions, self._rule.non_solutions = counters[6:]
        self.seconds, self._opening = float(arrays["seconds"]), arrays["opening"]
        self._rule.carried = arrays["carried"]
        self._ledger = Ledger(self._screen, arrays["standing"])
        self.bias.added = msgspec.json.decode(arrays["added"].tobytes(), type=list[Wording])
        self._rule.restore(
            {name.removeprefix("rule_"): array for name, array in arrays.items() if name.startswith("rule_")}
        )
        if "indices" in arrays:
            self._candidates = self._store(arrays["indices"])
        self._candidates.restore(arrays)

    def warm_up(self) -> None:
        """Compile or load the kernels that this problem needs, by a rehearsal on a few of its candidates."""
        indices = np.unique(np.concatenate([self.bias.starts[:-1], self.bias.starts[1:] - 1]))
        rehearsal = copy.copy(self)
        rehearsal._rule, rehearsal._backlog, rehearsal._ended = self._new_rule(), Backlog(), False
        rehearsal._ledger, rehearsal.examples = Ledger(self._screen), 0
        rehearsal._candidates = stored = rehearsal._store(indices)
        stored.drop_closed()
        if self._wide:
            rehearsal._rule.widen()
        rows = np.zeros((2, len(self.problem.cells)), self._dtype)
        rehearsal.update(rows, np.array([True, False]))
        rehearsal._test()
        rehearsal.findings()
        rehearsal._rule.warm_up(stored, rows)
        self._screen.warm_up(rows)


def _next_pause(examples: int) -> int:
    """Summaries and screens fall at fixed counts of examples, so that batching cannot move them."""
    if examples >= _LONGEST_PAUSE:
        return examples - examples % _LONGEST_PAUSE + _LONGEST_PAUSE
    return 1 << (examples | _FIRST_PAUSE - 1).bit_length()
