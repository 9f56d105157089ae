"""The rule `auto`: checkpoints nominate rules and settle their thresholds, and kernels cross those."""

import copy
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain, compress, islice

import numpy as np

from stream_acq import records
from stream_acq.records import Nominee
from stream_acq.sequential import events
from stream_acq.sequential.added import judged
from stream_acq.sequential.auto import docket, watch
from stream_acq.sequential.auto.accepting import later_chance, waits_in
from stream_acq.sequential.auto.contenders import BY_EDGE, Subjects
from stream_acq.sequential.auto.court import RESCREENED, Court
from stream_acq.sequential.auto.diagnosis import Fit, fit_of, flagged_by, near_rules, notes_on, suspects_of
from stream_acq.sequential.auto.door import Door, Hearing
from stream_acq.sequential.auto.exceptions import Tolerance
from stream_acq.sequential.auto.rejection import Rejection
from stream_acq.sequential.auto.review import Review
from stream_acq.sequential.auto.tuning import BUDGET, FEW, GROWTH, GUARD, MOST_WRONG, RECENT, WINDOW
from stream_acq.sequential.auto.watch import ACCEPTED, GONE, ON_TRIAL, PROVISIONAL
from stream_acq.sequential.auto.window import Sample, Window
from stream_acq.sequential.rule import Arrays, Progress, SequentialRule, Verdict
from stream_acq.sequential.screen import Screen, Sieve
from stream_acq.sequential.shard import Shard
from stream_acq.sequential.stepping import CLOSED, EXCEPTIONS, LIMIT, NEVER, WATCHED_COLUMNS, A, Lines, R
from stream_acq.sequential.stored import Block, Stored, places_of

# The entries of `_marks`.
_RESCREEN_DUE = 0  # the solution from which the next candidates get a second look
_RESCREEN_FROM = 1  # the first of those
_LABELS_DUE = 2  # with so many of each label, screen the whole bias again: it was judged without them


class Auto(SequentialRule):
    revision = 7
    lines = Lines(limits=True)
    most_stored = 8_000_000

    def __init__(self, screen: Screen) -> None:
        super().__init__(screen)
        self._bias, problem = screen.bias, screen.bias.vocabulary.problem
        self._noise, self._stated = problem.test.noise, problem.test.noise or 0.0
        self._odds = Tolerance.of(self._stated).odds
        self._rejection = Rejection(self._odds)
        self._window = Window(problem, screen.threads)
        self._docket, self._door = docket.Docket(screen), Door(screen)
        self._until = np.full(2, FEW)  # non-solutions or solutions at the next checkpoint
        self._marks = np.array([RECENT + RECENT // 2, 0, NEVER])
        self._fit = Fit(0, 0, 0, 0, 0, 0)
        self._joint, self._unforeseen_elsewhere = False, 0.0  # once other shards are absorbed

    @cached_property
    def _court(self) -> Court:
        return Court(self.screen)

    def room(self, examples: int) -> int:
        """Less from 360,000 on: each checkpoint reads all survivors, and is another chance to screen."""
        return min(super().room(examples), 600 * math.isqrt(1000 * examples))

    def blank_tally(self, candidates: int) -> np.ndarray:
        tally = np.zeros((candidates, WATCHED_COLUMNS), np.int64)
        tally[:, LIMIT] = 1 if self._noise == 0 else NEVER
        return tally

    def carry(self, indices: np.ndarray, added: Mapping[int, Nominee]) -> np.ndarray:
        self._door.nominees = dict(added)
        entries = self._docket.begin(np.append(indices, list(added)), ACCEPTED)
        entries["accepted_at"], entries["chance"], entries["carried"] = 0, GUARD, True
        docket.tolerate(entries, 0, 0, FEW, self._stated)
        self._docket.replace(entries)
        return docket.events_of(entries, events.ACCEPT, 0)

    def window(self) -> Sample:
        return self._window.sample()

    def widen(self) -> None:
        self._window.widen()

    def hear_names(self, names: Mapping[int, str], rows: np.ndarray) -> None:
        self._door.hear_names(names, rows)

    def admit(self, rows: np.ndarray, labels: np.ndarray, first_example: int) -> Block:
        block = self._window.admit(rows, labels, first_example, self._until)
        self.non_solutions, self.solutions = self._window.fresh()
        return block

    def calm(self, stored: Stored, block: Block) -> int:
        if records.can_break(self._door.nominees.values(), block.rows):  # not to be found out afterwards
            return -1
        if self._noise == 0:
            return 0
        return watch.calm(self._docket.entries, stored.states, stored.tally, block.clock)

    def follow_up(self, stored: Stored | None, block: Block, found: list[np.ndarray]) -> None:
        masks = None
        if nominees := self._door.nominees:
            states = self._docket.entries["state"][-len(nominees) :]
            masks, breaches = judged(dict(compress(nominees.items(), states != GONE)), block)
            self.breaches.append(breaches)
        found[:0] = self._docket.advance(block, stored, masks)

    def checkpoint_due(self, paused: bool) -> bool:
        non_solutions, solutions = self._until.tolist()
        return paused or self.non_solutions >= non_solutions or self.solutions >= solutions

    def checkpoint(self, stored: Stored | None, example: int, paused: bool) -> np.ndarray:
        counts = np.array([self.non_solutions, self.solutions])
        growth = GROWTH * (1 + (self.solutions >= WINDOW)) * counts  # a full window learns less from more
        self._until = counts + np.maximum(growth, counts.clip(FEW, FEW / GROWTH)).astype(np.int64)
        self._docket.expect(0)
        idle = stored is None and not (self._door.open or self._door.nominees)
        if idle or not self.solutions or not len((sample := self._window.sample()).solutions):
            self._fit = Fit(0, 0, self.non_solutions, self.non_solutions, self.solutions, self.non_solutions)
            return events.NO_EVENTS
        (entries, added), tables = self._docket.split(), [events.NO_EVENTS]
        paused &= self._door.nominator.is_due(example + 1)
        paused |= bool(self._door.nominator.formulas_among(self._door.failed(added)))  # seek a successor
        hearing = self._hear(entries, added, sample if paused or (added["state"] == GONE).any() else None)
        if len(added) or hearing.nominees:
            clock = self._window.solutions()[0]
            added, tables = self._door.admit(hearing, added, self._docket, clock, example)
        if stored is not None:
            stored.close(entries["index"][entries["state"] == GONE])
            stored.drop_closed()
            entries = self._settle(stored, entries, sample, hearing, example, tables)
            stored.drop_closed()
        self._docket.replace(entries, added)
        return np.concatenate(tables)

    def _hear(self, entries: np.ndarray, added: np.ndarray, sample: Sample | None) -> Hearing:
        """Judge the added rules, and those that the sample nominates."""
        wrong = min(self._fit.wrong_share, MOST_WRONG) if self.non_solutions >= FEW else 0
        tolerance = Tolerance.of(max(wrong, self._stated))
        if sample is None or not self._door.open:
            return self._door.hear(added, None, tolerance, set())
        accepted = entries["index"][(entries["state"] == ACCEPTED) & self._door.nominator.has_fields]
        taken = {text for text, *_ in self._bias.describe(accepted)}
        return self._door.hear(added, sample.solutions, tolerance, taken)

    def _review(
        self, subjects: Subjects, entries: np.ndarray, sample: Sample, hearing: Hearing, pooling: bool | None
    ) -> Review | None:
        stated = Tolerance.of(self._stated)
        # What the added rules flag may well be the same rows.
        tolerance = stated._replace(budget=max(stated.budget - hearing.spent, GROWTH * stated.budget))
        found = self._court.review(subjects, entries, sample, tolerance, pooling)
        # One text is announced once.
        if found and not all(nominee.proposal.of_domains for nominee in hearing.nominees):
            texts = {nominee.text for nominee in compress(hearing.nominees, hearing.entries["state"] != GONE)}
            listed = np.flatnonzero((found.kept | found.near) & ~found.contenders.accepted)
            wordings = self._bias.describe(found.contenders.indices[listed])
            twins = listed[[text in texts for text, *_ in wordings]]
            found.kept[twins] = found.near[twins] = False
        return found

    def _entries_of(self, found: Review | None, known: np.ndarray, stored: Stored) -> np.ndarray:
        """An entry for each kept contender: the one that is `known`, or one from its stored tally."""
        if not found:
            return known[:0]
        own = found.contenders.only(found.kept)
        there, places = places_of(known["index"], own.indices)
        new = np.delete(np.arange(len(own)), places)
        entries = self._docket.nominate(own.indices[new])
        stored_too, places = stored.find(own.indices[new])
        for field, column in (("a", A), ("r", R), ("exceptions", EXCEPTIONS)):
            entries[field][stored_too] = stored.tally[places, column]
        for field, solutions in (("trials", self.solutions), ("seen", self._window.solutions()[0])):
            entries[field] = stored_too * solutions * own.tried[new]
        entries = docket.ordered(known.compress(there), entries)
        entries["worth"], entries["evidence"] = own.worth, found.evidence[found.kept]
        entries["chance"] = np.maximum(own.chance, own.a / max(min(self.non_solutions, WINDOW), 1))
        return entries

    def _settle(
        self, stored: Stored, known: np.ndarray, sample: Sample, hearing: Hearing, example: int, tables: list
    ) -> np.ndarray:
        """The entries of the bias's candidates from now on. Events are added to `tables`."""
        subjects, fewest = self._court.stored_subjects(stored, sample), min(map(len, sample[:2]))
        waiting, known = known.compress(known["state"] == ON_TRIAL), known.compress(known["state"] > ON_TRIAL)
        if fewest >= self._marks[_LABELS_DUE] and self._noise != 0:
            self._marks[_LABELS_DUE] = RECENT // 4 if fewest < RECENT // 4 else NEVER
            indices = self._court.by_labels(stored, sample, self._rejection)
            indices = np.setdiff1d(indices, self._docket.entries["index"])
            known = docket.joined(known, self._docket.nominate(indices))
        found = self._review(subjects, known, sample, hearing, pooling=True)
        self._fit, entries = fit_of(found, sample), self._entries_of(found, known, stored)
        self._docket.expect(flagged_by(found, entries["index"], sample))
        tables.append(docket.events_of(_unlisted(known, entries), events.RETRACT, example))
        if found:
            tables.append(docket.schedule(entries, waits_in(found, sample, self._docket.accept_at), example))
            self._tolerate(entries, found.contenders.r[found.kept], sample)
        if self._noise != 0:
            tables.append(self._reject(stored, subjects, sample, entries, example))
        if self.solutions >= self._marks[_RESCREEN_DUE]:
            waiting = self._reopened(stored, sample.latest(RECENT), entries, waiting, hearing, example)
        if len(waiting):
            self._tolerate(waiting, waiting["r"], sample)
            tables.append(docket.schedule(waiting, docket.later_waits(waiting), example))
        return docket.joined(entries, waiting)

    def _tolerate(self, entries: np.ndarray, broken: np.ndarray, sample: Sample) -> None:
        clock, disputed = self._window.solutions()
        solutions = len(sample.solutions) - np.searchsorted(sample.solution_examples, entries["since"])
        # Wrong labels that the window does not show: those outvoted, and those the user has told of.
        exposure = np.maximum(entries["chance"], entries["a"] / np.maximum(entries["trials"], 1))
        unseen = np.maximum(entries["chance"] * disputed / clock, self._odds * exposure)
        docket.tolerate(entries, clock, broken, np.maximum(solutions, FEW), unseen)

    def _reject(
        self, stored: Stored, subjects: Subjects, sample: Sample, entries: np.ndarray, example: int
    ) -> np.ndarray:
        """Set limits that hold however many solutions come before the next checkpoint, and apply them."""
        tally, solutions = stored.tally, self._until.item(1)
        limits = self._rejection.limits(subjects.d, len(sample.decoys), solutions)
        if self.non_solutions >= FEW:
            np.maximum(limits, self._rejection.limits(tally[:, A], self.non_solutions, solutions), out=limits)
        else:
            undecoyed = self._court.selector.sources(stored.indices, stored.codes) >= BY_EDGE
            limits[undecoyed] = math.ceil(self._rejection.limit(solutions, solutions, solutions))
            self._marks[_LABELS_DUE] = FEW if self.solutions >= 2 * FEW else self._marks[_LABELS_DUE]
        tally[:, LIMIT] = limits
        tally[stored.find(entries["index"])[1], LIMIT] = NEVER
        places = np.flatnonzero(tally[:, R] >= tally[:, LIMIT])
        stored.states[places] = CLOSED
        return events.table_of(example, events.REJECT, stored.indices[places], *tally[places, : R + 1].T)

    def _reopened(
        self,
        stored: Stored,
        recent: Sample,
        entries: np.ndarray,
        waiting: np.ndarray,
        hearing: Hearing,
        example: int,
    ) -> np.ndarray:
        """Entries on trial, for candidates that have held of late. Those `waiting` stay if they still do."""
        first = self._marks.item(_RESCREEN_FROM)
        wrong = max(min(self._fit.wrong_share, MOST_WRONG), self._stated, BUDGET)
        self._marks[_RESCREEN_DUE] = self.solutions + RECENT // 2
        self._marks[_RESCREEN_FROM] = first + RESCREENED if first + RESCREENED < self._bias.size else 0
        subjects, known = self._court.starting(stored, recent, first, wrong), docket.ordered(entries, waiting)
        if places_of(subjects.indices, entries["index"])[0].all() and not len(waiting):
            return waiting
        known["since"][known["state"] == ON_TRIAL] = 0
        if not (found := self._review(subjects, known, recent, hearing, pooling=None)):
            return waiting[:0]
        own = found.contenders.only(found.kept)
        new = ~places_of(own.indices, known["index"])[0]
        fresh = self._docket.begin(own.indices[new], ON_TRIAL)
        fresh["since"], fresh["worth"] = example + 1, own.worth[new]
        fresh["chance"] = later_chance(found, recent)[new]
        stored.close(own.indices[new])
        return docket.joined(waiting.compress(places_of(waiting["index"], own.indices)[0]), fresh)

    def sieves(self, rows: np.ndarray, labels: np.ndarray, *, forced: bool, final: bool) -> Iterator[Sieve]:
        sample = self._window.sample()
        sieves = self._rejection.sieves(sample, self._court.threshold)
        if self._noise == 0:
            sieves = chain([Sieve.on_solutions(rows[labels], 0)], islice(sieves, 1, None))
        elif not len(sample.solutions) and not forced:
            return
        # More examples would not sharpen it now. What it would still let through could never be a rule.
        settled = len(sample.solutions) == WINDOW
        for sieve in islice(sieves, settled, None if forced or settled else 1):
            if not final:
                self._marks[_LABELS_DUE] = NEVER if min(map(len, sample[:2])) >= FEW else FEW
            yield sieve

    def verdict(self, stored: Stored) -> Verdict:
        stored.drop_closed()
        sample, (every, added), found = self._window.sample(), self._docket.split(), None
        known = every.compress(every["state"] > ON_TRIAL)
        if len(sample.solutions):
            subjects, reviewed = self._court.stored_subjects(stored, sample), docket.joined(known)
            if self._joint:  # each shard has accepted without knowing of the others' rules
                reviewed["state"][reviewed["carried"] == 0] = PROVISIONAL
            if len(retracted := every["index"][every["state"] == GONE]):
                subjects = subjects.only(~np.isin(subjects.indices, retracted))
            found = self._review(subjects, reviewed, sample, self._hear(every, added, None), pooling=False)
        entries, fit = self._entries_of(found, known, stored), fit_of(found, sample)
        if not (self._joint and found):
            entries = docket.ordered(entries, _unlisted(known, entries))
        verdict = docket.verdict_on(entries, self._bias.describe(entries["index"]), self.non_solutions)
        verdict.noise, verdict.unexplained = self._label_noise(fit), fit.unexplained
        flagged = flagged_by(found, entries["index"], sample)
        verdict.flag_rate = self._docket.flag_rate(flagged + self._unforeseen_elsewhere)
        verdict.notes = notes_on(fit, self._court.threshold, sample.coverage, verdict.flag_rate)
        if found:
            verdict.suspects = suspects_of(found, sample, fit) if verdict.noise is not None else []
            verdict.near = near_rules(found, entries["index"], self._bias, fit.solutions)
        return verdict

    def added_verdict(self) -> Verdict:
        entries, added = self._docket.split()
        hearing = self._hear(entries, added, self._window.sample() if self._door.open else None)
        return self._door.verdict(hearing, self._docket.accept_at, self.non_solutions)

    def struck(self) -> list[np.ndarray]:
        if struck := self._docket.struck:
            self._docket.struck = []
        return struck

    def _label_noise(self, fit: Fit) -> float | None:
        """Without non-solutions, nothing tells a wrong label from an exception."""
        return fit.noise if self._noise is None and self.non_solutions else self._noise

    def progress(self, stored: Stored | None) -> Progress:
        states = np.bincount(self._docket.entries["state"], minlength=ACCEPTED + 1).tolist()
        return Progress(
            accepted=states[ACCEPTED],
            provisional=states[PROVISIONAL],
            noise=self._label_noise(self._fit),
            unexplained=self._fit.unexplained,
            flag_rate=self._docket.flag_rate(),
        )

    def standing(self, stored: Stored, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        entries, rising = self._docket.entries, np.zeros(len(stored) + 1)
        nearness = np.where(entries["state"] == ACCEPTED, 1, 0.99 * entries["nearness"])
        rising[self._docket.places_in(stored)] = nearness
        return rising[places], stored.tally[places, R] / stored.tally[places, LIMIT]

    def absorb(self, other: SequentialRule) -> None:
        assert isinstance(other, Auto)
        self.screen, self._joint = copy.copy(self.screen), True
        self.screen.shard = Shard(0, 1, 1)
        self._unforeseen_elsewhere += other._docket.flag_rate(0) or 0
        entries = np.concatenate([self._docket.entries, other._docket.split()[0]])
        # A shard may carry another's candidate.
        entries = entries[np.argsort(-entries["state"], kind="stable")]
        self._docket.replace(entries[np.unique(entries["index"], return_index=True)[1]])

    def warm_up(self, stored: Stored, rows: np.ndarray) -> None:
        self.carry(stored.indices, {})  # which makes every candidate a contender
        rows = np.repeat(np.arange(FEW)[:, None], rows.shape[1], axis=1).astype(rows.dtype)
        block = self.admit(rows[1:], np.ones(FEW - 1, np.bool_), 0)
        self.calm(stored, block)
        self.follow_up(stored, block, [])
        self.carry(stored.indices, {})
        self._door.open = False
        self.checkpoint(stored, FEW, paused=True)

    def snapshot(self) -> Arrays:
        own = {"until": self._until.copy(), "fit": np.array(self._fit), "marks": self._marks.copy()}
        return own | self._window.snapshot() | self._docket.snapshot() | self._door.snapshot()

    def restore(self, arrays: Arrays) -> None:
        self._until, self._fit, self._marks = arrays["until"], Fit(*arrays["fit"].tolist()), arrays["marks"]
        for part in (self._window, self._docket, self._door):
            part.restore(arrays)
        self.non_solutions, self.solutions = self._window.fresh()


def _unlisted(known: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """The accepted ones among those `known` that are not among the ordered `entries`."""
    return known.compress((known["state"] == ACCEPTED) & ~places_of(known["index"], entries["index"])[0])
