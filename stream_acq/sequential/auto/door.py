"""Lets in rules that the bias lacks. They are fitted to a window, and tested on later examples."""

import math
from collections.abc import Mapping, Set
from typing import NamedTuple

import msgspec
import numpy as np

from stream_acq.problem.values import FIRST_HASH
from stream_acq.records import Nominator, Nominee
from stream_acq.sequential import events
from stream_acq.sequential.added import CARRIED, loaded, saved, wording_of
from stream_acq.sequential.auto import docket
from stream_acq.sequential.auto.accepting import at_most
from stream_acq.sequential.auto.exceptions import Tolerance, lenient
from stream_acq.sequential.auto.tuning import DECOYS, FAINT, GUARD, MOST_WRONG, NEARLY_TRUE, RECENT, WINDOW
from stream_acq.sequential.auto.watch import ACCEPTED, GONE, ON_TRIAL, PROVISIONAL
from stream_acq.sequential.evidence import contrast
from stream_acq.sequential.findings import NearRule
from stream_acq.sequential.rule import Arrays, Verdict
from stream_acq.sequential.screen import Screen

_MOST_NAMES = 1 << 16


class Hearing(NamedTuple):
    """Parallel arrays. A new nominee has the index -1."""

    nominees: list[Nominee]
    entries: np.ndarray
    enforced: np.ndarray
    near: np.ndarray
    spent: float  # the share of solutions that the enforced ones flag, at most


class Door:
    def __init__(self, screen: Screen) -> None:
        self._bias, self._problem = screen.bias, screen.bias.vocabulary.problem
        self.nominator = Nominator(self._problem)
        self.open = self.nominator.active and screen.shard.number == 0
        self.nominees: dict[int, Nominee] = {}  # by ascending index
        self.names: dict[int, str] = {}
        self._barred: dict[str, int] = {}  # what has just failed, and until which solution

    def hear_names(self, names: Mapping[int, str], rows: np.ndarray) -> None:
        """In the order of the rows, so that the same ones are kept whatever the batching."""
        if self.open and len(self.names) < _MOST_NAMES and not names.keys() <= self.names.keys():
            codes = dict.fromkeys(map(int, rows[rows >= FIRST_HASH].tolist()))
            new = [code for code in codes if code in names and code not in self.names]
            self.names |= {code: names[code] for code in new[: _MOST_NAMES - len(self.names)]}

    def failed(self, entries: np.ndarray) -> list[str]:
        """The texts of the rules that have lately stopped holding."""
        gone = entries["index"][entries["state"] == GONE].tolist()
        return [*self._barred, *(self.nominees[index].text for index in gone)]

    def hear(
        self, entries: np.ndarray, solutions: np.ndarray | None, tolerance: Tolerance, taken: Set[str]
    ) -> Hearing:
        """Judge the added rules, and those fitted to any `solutions`, unless their texts are `taken`."""
        if not len(entries) and solutions is None:
            return Hearing([], entries, np.zeros(0, np.bool_), np.zeros(0, np.bool_), 0.0)
        failed, entries = self.failed(entries), entries[entries["state"] != GONE]
        nominees = [self.nominees[index] for index in entries["index"].tolist()]
        wanted = np.ones(len(entries), np.bool_)
        if solutions is not None and self.open:
            held = [nominee for nominee in nominees if nominee.family != CARRIED]
            rows = solutions.astype(np.float64, copy=False)
            proposed = self.nominator.nominate(rows, self.names, held, failed)
            texts = {nominee.text: nominee for nominee in proposed}
            wanted[:] = [nominee.family == CARRIED or nominee.text in texts for nominee in nominees]
            known = {nominee.text for nominee in nominees} | taken | self._barred.keys()
            new = [nominee for text, nominee in texts.items() if text not in known]
            fresh = docket.new_entries(np.full(len(new), -1), ON_TRIAL)
            fresh["lately_broken"] = [nominee.exceptions for nominee in new]
            fresh["lately_seen"] = [nominee.trials for nominee in new]
            nominees, entries = nominees + new, np.concatenate([entries, fresh])
            wanted = np.append(wanted, np.ones(len(new), np.bool_))
        guards = np.array([not nominee.chance for nominee in nominees], np.bool_)
        carried = np.array([nominee.family == CARRIED for nominee in nominees], np.bool_)
        entries["chance"] = [nominee.chance or GUARD for nominee in nominees]
        broken, seen = entries["lately_broken"], np.maximum(entries["lately_seen"], 1)
        chance, accepted = entries["chance"], entries["state"] == ACCEPTED

        # The rows that nominated a rule are evidence too, less what its search cost.
        costs = np.array([nominee.cost for nominee in nominees])
        later = contrast(entries["r"], entries["trials"], chance * DECOYS, DECOYS)
        entries["evidence"] = np.maximum(contrast(broken, seen, chance * DECOYS, DECOYS) - costs, later)
        strong = guards | accepted | (entries["evidence"] >= FAINT - math.log(self._problem.test.error_rate))
        allowed = tolerance.of_chance * np.where(carried, 1, chance) * seen
        enforced = wanted & strong & (broken <= lenient(allowed, accepted))
        spent = 0.0
        for place in sorted(np.flatnonzero(enforced & (broken > 0)), key=(broken / seen / chance).item):
            room = (tolerance.budget - spent) * seen[place]
            most = (math.sqrt(max(room, 0)) + 1) ** 2 if accepted[place] else room
            enforced[place] = broken[place] <= most
            spent += enforced[place] * broken[place] / seen[place]
        hopeless = broken > (np.sqrt(np.minimum(NEARLY_TRUE * chance, MOST_WRONG) * seen) + 1) ** 2
        entries["state"][~wanted | (hopeless & ~enforced)] = GONE
        near = strong & ~guards & ~enforced & (entries["state"] != GONE)
        return Hearing(nominees, entries, enforced, near, spent)

    def admit(
        self, hearing: Hearing, before: np.ndarray, entered: docket.Docket, clock: int, example: int
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Act on a hearing of the entries `before`. Returns the entries from now on, and the events."""
        entries, live = hearing.entries, hearing.entries["state"] != GONE
        failed = [self.nominees[index].text for index in before["index"][before["state"] == GONE].tolist()]
        self._barred = {text: until for text, until in self._barred.items() if until > clock}
        self._barred |= dict.fromkeys(failed, clock + RECENT)
        retracted = (entries["accepted_at"] >= 0) & ~hearing.enforced
        tables = [docket.events_of(entries[retracted], events.RETRACT, example)]
        entries["accepted_at"][retracted] = -1
        entries["state"] = np.where(
            entries["accepted_at"] >= 0, ACCEPTED, np.where(hearing.enforced, PROVISIONAL, ON_TRIAL)
        )
        new = np.flatnonzero(live & (entries["index"] < 0))
        entries["index"][new] = [self._bias.add(wording_of(hearing.nominees[n], self._problem)) for n in new]
        entries["stake"][new] = entered.stakes(len(new))
        order = np.flatnonzero(live)[np.argsort(entries["index"][live])]
        entries = entries[order]
        nominees = [hearing.nominees[place] for place in order]
        self.nominees = dict(zip(entries["index"].tolist(), nominees, strict=True))
        seen = np.maximum(entries["lately_seen"], 1)
        docket.tolerate(entries, clock, entries["lately_broken"], seen, 0)
        for count in ("lately_broken", "lately_seen"):
            entries[count] *= np.minimum(WINDOW / seen, 1)
        waits = docket.later_waits(entries)
        waits[0, ~hearing.enforced[order]] = np.inf
        return entries, [*tables, docket.schedule(entries, waits, example)]

    def verdict(self, hearing: Hearing, accept_at: float, non_solutions: int) -> Verdict:
        nominees, entries, enforced, near, _ = hearing
        wordings, accepted = [wording_of(n, self._problem) for n in nominees], entries["accepted_at"] >= 0
        before = np.array([[n.exceptions for n in nominees], [n.trials for n in nominees]], int)
        counts = np.array([entries["exceptions"], entries["seen"]]) + before
        listed = np.flatnonzero(enforced | accepted)
        verdict = docket.verdict_on(entries[listed], [wordings[n] for n in listed], non_solutions)
        # The rows that a rule was fitted to bound it too, at the price of its text among all texts.
        prices = math.log(256) * np.array([len(n.text.encode()) + 1 for n in nominees])
        bounds = np.minimum(verdict.more[0], at_most(before[0], before[1], accept_at + prices)[listed])
        tables = [nominees[n].table(self.names) or [] for n in listed]
        verdict.more = [bounds.tolist(), *counts[:, listed].tolist(), tables]
        order = np.argsort(-entries["evidence"], kind="stable")
        order = order[(near & ~accepted)[order]]
        verdict.near = [NearRule(*wordings[n], *counts[:, n].tolist()) for n in order]
        verdict.left_out = list(self.nominator.left_out)
        return verdict

    def snapshot(self) -> Arrays:
        memory = msgspec.json.encode((self.names, self._barred))
        return saved(self.nominees) | {"door": np.frombuffer(memory, np.uint8)}

    def restore(self, arrays: Arrays) -> None:
        self.nominees, kinds = loaded(self._problem, arrays), tuple[dict[int, str], dict[str, int]]
        self.names, self._barred = msgspec.json.decode(arrays["door"].tobytes(), type=kinds)
