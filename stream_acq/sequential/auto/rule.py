"""The rule `auto`: checkpoints nominate rules and settle their thresholds, and kernels cross those."""

import copy
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain, islice

import numpy as np

from stream_acq import records
from stream_acq.bias.catalogue import Wording
from stream_acq.records import Nominee
from stream_acq.sequential import events
from stream_acq.sequential.added import judged, wording_of
from stream_acq.sequential.auto import docket, watch
from stream_acq.sequential.auto.accepting import at_most, later_chance, waits_in
from stream_acq.sequential.auto.contenders import BY_EDGE, Subjects
from stream_acq.sequential.auto.court import RESCREENED, Court
from stream_acq.sequential.auto.diagnosis import Fit, fit_of, notes_on, suspects_of
from stream_acq.sequential.auto.door import Door, Hearing
from stream_acq.sequential.auto.rejection import Rejection
from stream_acq.sequential.auto.review import Allowed, Review, Tolerance
from stream_acq.sequential.auto.tuning import BUDGET, FEW, GROWTH, GUARD, MOST_WRONG, RECENT, WINDOW
from stream_acq.sequential.auto.watch import ACCEPTED, GONE, ON_TRIAL, PROVISIONAL
from stream_acq.sequential.auto.window import Sample, Window
from stream_acq.sequential.findings import NearRule
from stream_acq.sequential.rule import Arrays, Progress, SequentialRule, Verdict
from stream_acq.sequential.screen import Screen, Sieve
from stream_acq.sequential.shard import Shard
from stream_acq.sequential.stepping import CLOSED, EXCEPTIONS, LIMIT, NEVER, WATCHED_COLUMNS, A, Lines, R
from stream_acq.sequential.stored import Block, Stored

# The entries of `_marks`.
_RESCREEN_DUE = 0  # the solution from which the next candidates get a second look
_RESCREEN_FROM = 1  # the first of those
_LABELS_DUE = 2  # with so many of each label, screen the whole bias again: it was judged without them


class Auto(SequentialRule):
    revision = 3
    lines = Lines(limits=True)
    most_stored = 8_000_000

    def __init__(self, screen: Screen) -> None:
        super().__init__(screen)
        self._bias, problem = screen.bias, screen.bias.vocabulary.problem
        self._noise = problem.test.noise
        self._odds = (self._noise or 0) / (1 - (self._noise or 0))
        self._rejection = Rejection(self._odds)
        self._window, self._docket, self._door = Window(problem), docket.Docket(screen), Door(screen)
        self._until = np.full(2, FEW)  # non-solutions or solutions at the next checkpoint
        self._marks = np.array([RECENT + RECENT // 2, 0, NEVER])
        self._fit = Fit(0, 0, 0, 0, 0, 0)
        self._joint = False

    @cached_property
    def _court(self) -> Court:
        return Court(self.screen)

    def blank_tally(self, candidates: int) -> np.ndarray:
        tally = np.zeros((candidates, WATCHED_COLUMNS), np.int64)
        tally[:, LIMIT] = 1 if self._noise == 0 else NEVER
        return tally

    def carry(self, indices: np.ndarray, added: Mapping[int, Nominee]) -> np.ndarray:
        self._door.nominees = dict(added)
        entries = self._docket.begin(np.append(indices, list(added)), ACCEPTED)
        entries["accepted_at"], entries["chance"], entries["carried"] = 0, GUARD, True
        docket.tolerate(entries, 0, 0, FEW, self._noise or 0)
        self._docket.replace(entries)
        return docket.events_of(entries, events.ACCEPT, 0)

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
            live = {
                index: nominees[index] for index, state in zip(nominees, states, strict=True) if state != GONE
            }
            masks, breaches = judged(live, block)
            self.breaches.append(breaches)
        found[:0] = self._docket.advance(block, stored, masks)

    def checkpoint_due(self, paused: bool) -> bool:
        non_solutions, solutions = self._until.tolist()
        return paused or self.non_solutions >= non_solutions or self.solutions >= solutions

    def checkpoint(self, stored: Stored | None, example: int, paused: bool) -> np.ndarray:
        counts = np.array([self.non_solutions, self.solutions])
        self._until = counts + np.maximum(GROWTH * counts, counts.clip(FEW, FEW / GROWTH)).astype(np.int64)
        self._docket.close_interval()
        nothing_to_do = stored is None and not (self._door.open or self._door.nominees)
        if nothing_to_do or not self.solutions or not len((sample := self._window.sample()).solutions):
            self._fit = Fit(0, 0, self.non_solutions, self.non_solutions, self.solutions, self.non_solutions)
            return events.NO_EVENTS
        entries, added = self._docket.split()
        paused |= bool(self._door.nominator.formulas_among(self._door.failed(added)))  # seek a successor
        hearing = self._hear(sample if paused or (added["state"] == GONE).any() else None)
        added, tables = self._door.admit(hearing, added, self._docket, self._window.solutions()[0], example)
        if stored is not None:
            stored.close(entries["index"][entries["state"] == GONE])
            stored.drop_closed()
            entries = self._settle(
                stored, entries[entries["state"] != GONE], sample, hearing, example, tables
            )
        self._docket.replace(entries, added)
        return np.concatenate(tables)

    def _hear(self, sample: Sample | None) -> Hearing:
        """Judge the added rules, and those that the sample nominates."""
        entries, added = self._docket.split()
        nominating = sample is not None and self._door.open
        accepted = entries["index"][
            (entries["state"] == ACCEPTED) & nominating & self._door.nominator.has_fields
        ]
        taken = {wording[0] for wording in self._bias.describe(accepted)}
        wrong = min(self._fit.wrong_share, MOST_WRONG) if self.non_solutions >= FEW else 0
        tolerance = Tolerance.of(max(wrong, self._noise or 0))
        return self._door.hear(added, sample.solutions if sample and nominating else None, tolerance, taken)

    def _review(
        self, subjects: Subjects, entries: np.ndarray, sample: Sample, hearing: Hearing, pooling: bool | None
    ) -> Review | None:
        of_chance, budget = Tolerance.of(self._noise or 0)
        # What the added rules flag may well be the same rows.
        tolerance = Tolerance(of_chance, max(budget - hearing.spent, GROWTH * budget))
        shift = (
            len(sample.solutions) / self.solutions * self.non_solutions / max(len(sample.non_solutions), 1)
        )
        found = self._court.review(
            subjects,
            entries[entries["state"] != ON_TRIAL],
            sample,
            Allowed(tolerance, self._odds, shift),
            pooling,
        )
        if found and not all(
            nominee.proposal.of_domains for nominee in hearing.nominees
        ):  # one text is announced once
            texts = {
                n.text
                for n, state in zip(hearing.nominees, hearing.entries["state"], strict=True)
                if state != GONE
            }
            listed = np.flatnonzero((found.kept | found.near) & ~found.contenders.accepted)
            twins = listed[
                [text in texts for text, *_ in self._bias.describe(found.contenders.indices[listed])]
            ]
            found.kept[twins] = found.near[twins] = False
        return found

    def _entries_of(self, found: Review | None, known: np.ndarray, stored: Stored) -> np.ndarray:
        """An entry for each kept contender: the one that is `known`, or one from its stored tally."""
        if not found:
            return known[:0]
        own = found.contenders.only(found.kept)
        entries = docket.new_entries(own.indices, PROVISIONAL)
        there, places = stored.find(own.indices)
        for field, column in (("a", A), ("r", R), ("exceptions", EXCEPTIONS)):
            entries[field][there] = stored.tally[places, column]
        entries["trials"] = there * np.maximum(self.solutions * own.tried, entries["r"])
        entries["seen"] = there * np.maximum(self._window.solutions()[0] * own.tried, entries["exceptions"])
        entries["stake"] = self._docket.accept_at + math.log(2)
        _, ours, theirs = np.intersect1d(own.indices, known["index"], assume_unique=True, return_indices=True)
        entries[ours] = known[theirs]
        entries["worth"], entries["evidence"] = own.worth, found.evidence[found.kept]
        entries["chance"] = np.maximum(own.chance, own.a / max(min(self.non_solutions, WINDOW), 1))
        return entries

    def _settle(
        self,
        stored: Stored,
        known: np.ndarray,
        sample: Sample,
        hearing: Hearing,
        example: int,
        tables: list[np.ndarray],
    ) -> np.ndarray:
        """The entries of the bias's candidates from now on. Events are added to `tables`."""
        subjects = self._court.stored_subjects(stored, sample, self._window.fresh())
        waiting, known = known[known["state"] == ON_TRIAL], known[known["state"] != ON_TRIAL]
        newcomers = self._screened_with_labels(stored, sample, known, waiting)
        found = self._review(subjects, np.concatenate([known, newcomers]), sample, hearing, pooling=True)
        self._fit = fit_of(found, sample, self.solutions, self.non_solutions)
        entries = self._entries_of(found, np.concatenate([known, newcomers]), stored)
        lost = known[(known["state"] == ACCEPTED) & ~np.isin(known["index"], entries["index"])]
        tables.append(docket.events_of(lost, events.RETRACT, example))
        if found:
            tables.append(docket.schedule(entries, self._waits(found, sample), example))
            self._tolerate(entries, found.contenders.r[found.kept], sample)
        tables.append(self._reject(stored, subjects, sample, entries, example))
        if self.solutions >= self._marks[_RESCREEN_DUE]:
            waiting = self._reopened(stored, sample.latest(RECENT), entries, waiting, hearing, example)
        self._tolerate(waiting, waiting["r"], sample)
        tables.append(docket.schedule(waiting, docket.later_waits(waiting), example))
        stored.drop_closed()
        return np.concatenate([entries, waiting])

    def _waits(self, found: Review, sample: Sample) -> np.ndarray:
        return waits_in(found, sample, self._docket.accept_at)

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
        if self._noise == 0:
            return events.NO_EVENTS
        tally, solutions = stored.tally, self._until.item(1)
        limits = self._rejection.limit(subjects.d, len(sample.decoys), solutions)
        if self.non_solutions >= FEW:
            np.maximum(limits, self._rejection.limit(tally[:, A], self.non_solutions, solutions), out=limits)
        else:  # decoys say nothing about these
            undecoyed = self._court.selector.sources(stored.indices, stored.codes) >= BY_EDGE
            limits[undecoyed] = self._rejection.limit(solutions * MOST_WRONG * 2, solutions // 2, solutions)
            self._note_blind()
        tally[:, LIMIT] = np.ceil(limits)
        tally[stored.find(np.ascontiguousarray(entries["index"]))[1], LIMIT] = NEVER
        places = np.flatnonzero(tally[:, R] >= tally[:, LIMIT])
        stored.states[places] = CLOSED
        return events.table_of(
            example, events.REJECT, stored.indices[places], tally[places, A], tally[places, R]
        )

    def _note_blind(self) -> None:
        if self.solutions >= 2 * FEW:
            self._marks[_LABELS_DUE] = FEW

    def _screened_with_labels(self, stored: Stored, sample: Sample, *known: np.ndarray) -> np.ndarray:
        """Entries for rejected candidates that only non-solutions speak for, when the first of those come."""
        fewest, indices = min(len(sample.solutions), len(sample.non_solutions)), None
        if fewest >= self._marks[_LABELS_DUE] and self._noise != 0:
            self._marks[_LABELS_DUE] = RECENT // 4 if fewest < RECENT // 4 else NEVER
            sieves = self._rejection.sieves(sample.latest(RECENT // 4), self._court.selector.provisional_at)
            indices = self.screen.first_fitting(islice(sieves, 1, None), RESCREENED // 4, RESCREENED)
        if indices is None:
            return known[0][:0]
        indices = np.setdiff1d(indices[~stored.find(indices)[0]], np.concatenate(known)["index"])
        entries = docket.new_entries(indices, PROVISIONAL)
        entries["stake"] = self._docket.accept_at + math.log(2)
        return entries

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
        first, court = self._marks.item(_RESCREEN_FROM), self._court
        self._marks[_RESCREEN_DUE] = self.solutions + RECENT // 2
        self._marks[_RESCREEN_FROM] = first + RESCREENED if first + RESCREENED < self._bias.size else 0
        wrong = max(self._fit.wrong_share, self._noise or 0, BUDGET)
        subjects = court.starting(stored, recent, first, self.solutions, wrong)
        subjects = subjects.only(
            court.selector.shortlisted(subjects, recent) & ~np.isin(subjects.indices, entries["index"])
        )
        if not len(subjects.indices) and not len(waiting):
            return waiting
        again = waiting.copy()
        again["state"], again["since"] = PROVISIONAL, 0
        found = self._review(subjects, np.concatenate([entries, again]), recent, hearing, pooling=None)
        if not found:
            return waiting[:0]
        own = found.contenders.only(found.kept)
        new = ~np.isin(own.indices, np.append(entries["index"], waiting["index"]))
        fresh = self._docket.begin(own.indices[new], ON_TRIAL)
        fresh["since"], fresh["worth"], fresh["chance"] = (
            example + 1,
            own.worth[new],
            later_chance(found, recent)[new],
        )
        stored.close(own.indices[new])
        return np.concatenate([waiting[np.isin(waiting["index"], own.indices)], fresh])

    def sieves(self, rows: np.ndarray, labels: np.ndarray, *, forced: bool, final: bool) -> Iterator[Sieve]:
        sample = self._window.sample()
        sieves = self._rejection.sieves(sample, self._court.selector.provisional_at)
        if self._noise == 0:
            sieves = chain([Sieve.on_solutions(rows[labels], 0)], islice(sieves, 1, None))
        elif not len(sample.solutions) and not forced:
            return
        # More examples would not sharpen a sieve that has a full window.
        for sieve in islice(sieves, None if forced or len(sample.solutions) == WINDOW else 1):
            if not final:
                self._marks[_LABELS_DUE] = NEVER if min(map(len, sample[:2])) >= FEW else FEW
            yield sieve

    def verdict(self, stored: Stored) -> Verdict:
        stored.drop_closed()
        sample, known, found = self._window.sample(), self._docket.split()[0], None
        retracted, known = known["index"][known["state"] == GONE], known[known["state"] > ON_TRIAL]
        if len(sample.solutions):
            subjects = self._court.stored_subjects(stored, sample, self._window.fresh())
            reviewed = known.copy()
            if self._joint:  # each shard has accepted without knowing of the others' rules
                reviewed["state"][reviewed["carried"] == 0] = PROVISIONAL
            subjects = subjects.only(~np.isin(subjects.indices, retracted)) if len(retracted) else subjects
            found = self._review(subjects, reviewed, sample, self._hear(None), pooling=False)
        entries = self._entries_of(found, known, stored)
        standing = known[(known["state"] == ACCEPTED) & ~np.isin(known["index"], entries["index"])]
        entries = np.concatenate([entries, standing[: 0 if self._joint and found else None]])
        entries = entries[np.argsort(entries["index"])]
        verdict = self._verdict_on(entries, self._bias.describe(entries["index"]))
        fit = fit_of(found, sample, self.solutions, self.non_solutions)
        verdict.noise, verdict.unexplained = self._label_noise(fit), fit.unexplained
        verdict.notes = notes_on(
            fit, self._court.selector.provisional_at, sample.coverage, self._docket.flag_rate
        )
        if found:
            verdict.suspects = suspects_of(found, sample, fit) if verdict.noise is not None else []
            near = found.contenders.only(found.near & ~np.isin(found.contenders.indices, entries["index"]))
            near = near.only(np.argsort(near.r / near.chance, kind="stable"))
            near = near.only(
                np.sort(
                    np.unique(np.column_stack([near.kind, near.codes[:, 1:]]), axis=0, return_index=True)[1]
                )
            )
            counts = zip(near.r.tolist(), np.rint(near.tried * fit.solutions).tolist(), strict=True)
            named = zip(self._bias.describe(near.indices), counts, strict=True)
            verdict.near = [NearRule(*wording, r, int(trials)) for wording, (r, trials) in named]
        return verdict

    def added_verdict(self) -> Verdict:
        door, problem = self._door, self._bias.vocabulary.problem
        nominees, entries, enforced, near, _ = self._hear(self._window.sample() if door.open else None)
        listed = np.flatnonzero(enforced | (entries["accepted_at"] >= 0))
        verdict = self._verdict_on(entries[listed], [wording_of(nominees[n], problem) for n in listed])
        before = np.array([(n.exceptions, n.trials, len(n.text.encode())) for n in nominees]).reshape(-1, 3).T
        exceptions, trials = (
            (entries["exceptions"] + before[0]).astype(int),
            (entries["seen"] + before[1]).astype(int),
        )
        # The rows that a rule was fitted to bound it too, at the price of its text among all texts.
        fitted = at_most(before[0], before[1], self._docket.accept_at + math.log(256) * (before[2] + 1))
        bounds = np.minimum(docket.bounds_of(entries), fitted)
        tables = [nominees[n].table(door.names) or [] for n in listed]
        verdict.more = [*(column[listed].tolist() for column in (bounds, exceptions, trials)), tables]
        order = sorted(
            np.flatnonzero(near & (entries["accepted_at"] < 0)), key=lambda n: -entries["evidence"][n]
        )
        verdict.near = [
            NearRule(*wording_of(nominees[n], problem), exceptions.item(n), trials.item(n)) for n in order
        ]
        verdict.left_out = list(door.nominator.left_out)
        return verdict

    def _verdict_on(self, entries: np.ndarray, wordings: list[Wording]) -> Verdict:
        counts = (entries["a"], entries["r"], self.non_solutions, np.maximum(entries["trials"], entries["r"]))
        more = [
            column.tolist() for column in (docket.bounds_of(entries), entries["exceptions"], entries["seen"])
        ]
        return Verdict(
            wordings, entries["accepted_at"], *counts, entries["evidence"], entries["chance"], more
        )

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
            flag_rate=self._docket.flag_rate,
        )

    def standing(self, stored: Stored, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        entries, rising = self._docket.entries, np.zeros(len(stored) + 1)
        rising[self._docket.places_in(stored)] = np.where(
            entries["state"] == ACCEPTED, 1, 0.99 * entries["nearness"]
        )
        return rising[places], stored.tally[places, R] / stored.tally[places, LIMIT]

    def absorb(self, other: SequentialRule) -> None:
        assert isinstance(other, Auto)
        self.screen, self._joint = copy.copy(self.screen), True
        self.screen.shard = Shard(0, 1, 1)
        entries = np.concatenate([self._docket.entries, other._docket.split()[0]])
        entries = entries[
            np.argsort(-entries["state"], kind="stable")
        ]  # a shard may carry another's candidate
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
