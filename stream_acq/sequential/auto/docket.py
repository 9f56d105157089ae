"""The rules that checkpoints have nominated. Each is tested example by example, wherever it came from."""

import math

import numpy as np

from stream_acq.bias.catalogue import Wording
from stream_acq.sequential import events, stepping
from stream_acq.sequential.auto import tuning, watch
from stream_acq.sequential.auto.accepting import at_most, waits
from stream_acq.sequential.auto.tuning import DECOYS, MOST_OF_CHANCE, NEARLY_TRUE, RECENT, RISE
from stream_acq.sequential.auto.watch import ACCEPTED, ENTRY, GONE
from stream_acq.sequential.columns import Evaluator, Tables, incomplete
from stream_acq.sequential.evidence import Numbers
from stream_acq.sequential.rule import Arrays, Verdict
from stream_acq.sequential.screen import Screen
from stream_acq.sequential.simd import words_for
from stream_acq.sequential.stepping import NEVER
from stream_acq.sequential.stored import Block, Stored

_INTERVALS = 16  # between checkpoints; they cover the latest quarter of the stream, or RECENT solutions
_NOT_STORED = (np.empty(0, np.int8), np.empty((0, stepping.WATCHED_COLUMNS), np.int64))


def new_entries(indices: np.ndarray, state: int) -> np.ndarray:
    entries = np.zeros(len(indices), ENTRY)
    entries["index"], entries["state"], entries["worth"] = indices, state, 1
    entries["due"], entries["accepted_at"], entries["gone_at"] = NEVER, -1, -1
    return entries


def joined(*entries: np.ndarray) -> np.ndarray:
    """NumPy would copy them field by field. So would a Boolean index, unlike `compress` and `take`."""
    return np.concatenate([some.view(np.int64) for some in entries]).view(ENTRY)


def ordered(*entries: np.ndarray) -> np.ndarray:
    every = joined(*entries)
    return every.take(np.argsort(every["index"], kind="stable"))


def bounds_of(entries: np.ndarray) -> np.ndarray:
    return at_most(entries["exceptions"], entries["trials"] * entries["worth"], entries["stake"])


def events_of(entries: np.ndarray, kind: int, example: np.ndarray | int) -> np.ndarray:
    if not len(entries):
        return events.NO_EVENTS
    bounds = np.rint(bounds_of(entries) * events.WHOLE) if kind == events.ACCEPT else np.zeros(len(entries))
    return events.table_of(example, kind, entries["index"], entries["a"], entries["r"], bounds)


def verdict_on(entries: np.ndarray, wordings: list[Wording], non_solutions: int) -> Verdict:
    counts = (entries["a"], entries["r"], non_solutions, entries["trials"])
    more = [column.tolist() for column in (bounds_of(entries), entries["exceptions"], entries["seen"])]
    return Verdict(wordings, entries["accepted_at"], *counts, entries["evidence"], entries["chance"], more)


def later_waits(entries: np.ndarray) -> np.ndarray:
    """For entries that rest on their own counts, against a chance rate that was fixed beforehand."""
    needed = entries["stake"] * (1 + (entries["r"] > 0)) / np.maximum(entries["worth"], 1e-9)
    return waits(needed, NEARLY_TRUE, entries["r"], entries["trials"], entries["chance"] * DECOYS, DECOYS)


def schedule(entries: np.ndarray, table: np.ndarray, example: int) -> np.ndarray:
    """Accept each entry when its wait in the table is over. Returns the events of those that need none."""
    wait = np.where(entries["state"] == ACCEPTED, np.inf, table[0])
    entries["due"] = np.where((wait > 0) & (wait < np.inf), entries["trials"] + wait, NEVER).astype(np.int64)
    entries["nearness"] = table[1]
    entries["state"][wait == 0], entries["accepted_at"][wait == 0] = ACCEPTED, example
    return events_of(entries.compress(wait == 0), events.ACCEPT, example)


def tolerate(entries: np.ndarray, clock: int, broken: Numbers, solutions: Numbers, floor: Numbers) -> None:
    """Let the watch pass a rate like that of `broken` in so many solutions, or like the rate `floor`."""
    ahead, old = np.maximum(entries["alarm"] - clock, 0), np.maximum(entries["jump"], 1)
    usual = (np.maximum(broken - ahead / old, 0) + 1) / solutions  # a rising alarm must not excuse itself
    least = tuning.RISK * np.minimum(entries["chance"], MOST_OF_CHANCE / 2)
    rate = np.maximum(tuning.ALIKE * np.maximum(usual, floor), least)
    jumps = np.ceil(math.log(RISE) / ((RISE - 1) * rate)).astype(np.int64)
    # The window lags behind noise that has just risen, so tolerance falls by half at most.
    jumps = np.where(entries["jump"] > 0, np.minimum(jumps, 2 * old), jumps)
    entries["alarm"], entries["jump"] = clock + ahead * jumps // old, jumps
    entries["spacing"] = np.maximum(1 / (MOST_OF_CHANCE * np.maximum(entries["chance"], 1e-9)), 1)


class Docket:
    """`entries` are in ascending order of index. Those of added rules thus come last."""

    def __init__(self, screen: Screen) -> None:
        self._screen, settings = screen, screen.bias.vocabulary.problem.test
        self._strict, self._error_rate = settings.noise == 0, settings.error_rate
        self.accept_at = math.log(max(screen.bias.size, 1) / settings.error_rate)
        self._evaluators: tuple[np.ndarray, Tables, np.ndarray, Evaluator, Evaluator] | None = None
        self.entries = new_entries(np.empty(0, np.int64), GONE)
        self.struck: list[np.ndarray] = []  # the examples that broke an entry, until they are taken
        self._late = 0  # how many tests have begun at a checkpoint
        # Between recent checkpoints: the solutions, those flagged, and the share that the model expected.
        self._flags = np.zeros((1, 3))
        self._places: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def stakes(self, count: int) -> np.ndarray:
        """For so many more tests on later examples only.

        The bias has half of the error rate, and the k-th such test 1 / (k (k + 1)) of the other half.
        """
        k = self._late + 1.0 + np.arange(count)
        self._late += count
        return np.maximum(np.log(k * (k + 1) / self._error_rate), self.accept_at) + math.log(2)

    def begin(self, indices: np.ndarray, state: int) -> np.ndarray:
        entries = new_entries(indices, state)
        entries["stake"] = self.stakes(len(indices))
        return entries

    def nominate(self, indices: np.ndarray) -> np.ndarray:
        """Entries whose tests have run from the first example, on the bias's half of the error rate."""
        entries = new_entries(indices, watch.PROVISIONAL)
        entries["stake"] = self.accept_at + math.log(2)
        return entries

    def split(self) -> list[np.ndarray]:
        """Copies of the entries of the bias's candidates, and of those of added rules."""
        first_added = np.searchsorted(self.entries["index"], self._screen.bias.size)
        return np.split(joined(self.entries), [first_added])

    def replace(self, *entries: np.ndarray) -> None:
        self.entries = ordered(*entries)
        self.entries["enforced"] = self.entries["state"] >= watch.PROVISIONAL

    def places_in(self, stored: Stored | None) -> np.ndarray:
        """Where each entry's twin is among the stored candidates, or -1."""
        if stored is None:
            return np.full(len(self.entries), -1)
        if not self._places or self._places[0] is not self.entries or self._places[1] is not stored.indices:
            places = np.full(len(self.entries), -1)
            there, found = stored.find(np.ascontiguousarray(self.entries["index"]))
            places[there] = found
            self._places = (self.entries, stored.indices, places)
        return self._places[2]

    def _masks(self, chosen: np.ndarray, block: Block, judged: np.ndarray | None) -> np.ndarray:
        """Which rows violate each chosen entry, and which try it."""
        screen, cached = self._screen, self._evaluators
        if not cached or cached[0] is not self.entries or cached[1] is not screen.tables:
            codes = screen.bias.codes(np.ascontiguousarray(self.split()[0]["index"]))
            evaluators = Evaluator(screen.tables, codes), Evaluator(screen.tables.trying(), codes)
            cached = self._evaluators = (self.entries, screen.tables, codes, *evaluators)
        codes = cached[2][chosen[chosen < len(cached[2])]]
        masks = np.full((2, len(chosen), words_for(len(block.rows))), -1)
        if judged is not None:
            masks[:, len(codes) :] = judged
        for side in range(1 + bool(len(incomplete(block.rows))) if len(codes) else 0):
            masks[side, : len(codes)] = cached[3:][side].masks(codes, [block.rows], screen.threads)
        return masks

    def advance(self, block: Block, stored: Stored | None, judged: np.ndarray | None) -> list[np.ndarray]:
        """Follow the stored candidates through a block. Returns tables of events.

        `judged` has the masks of the added rules that are not gone.
        """
        entries, seen = self.entries, int(np.count_nonzero(block.labels))
        self._flags[-1, 0] += seen
        if not len(entries):
            return []
        if len(incomplete(block.rows)):
            stored = None  # its tallies do not show trials
        twins = (stored.states, stored.tally) if stored else _NOT_STORED
        solutions = int(np.count_nonzero(block.labels & block.counted)), seen
        chosen = np.empty(len(entries), np.int64)
        chosen = chosen[: watch.pass_quiet(entries, self.places_in(stored), *twins, solutions, chosen)]
        if not len(chosen):
            return []
        masks, labels, first = self._masks(chosen, block, judged), block.packed(), block.first_example
        waiting = entries["state"][chosen] != ACCEPTED
        watch.accept(entries, chosen, masks, labels, first)
        watch.retract(
            entries, chosen, masks[0], labels, (first, block.clock), self._strict, np.empty_like(chosen)
        )
        accepted_at, gone_at = entries["accepted_at"][chosen], entries["gone_at"][chosen]
        flagged, found = np.zeros(masks.shape[2], np.int64), []
        if len(new := np.flatnonzero(waiting & (accepted_at >= 0))):
            then, rows = entries.take(chosen[new]), accepted_at[new] - first + 1
            watch.add_counts(then, np.arange(len(new)), masks.take(new, axis=1), labels, rows, flagged)
            found.append(events_of(then, events.ACCEPT, accepted_at[new]))
        rows = np.where(gone_at >= 0, gone_at - first + 1, len(block.rows))
        watch.add_counts(entries, chosen, masks, labels, rows, flagged)
        if len(gone := chosen[(gone_at >= 0) & (accepted_at >= 0)]):
            found.append(events_of(entries.take(gone), events.RETRACT, entries["gone_at"][gone]))
        self._flags[-1, 1] += np.bitwise_count(flagged.view(np.uint64)).sum()
        struck = np.bitwise_or.reduce(masks[0]) & labels[stepping.ALL_SOLUTIONS]
        self.struck.append(first + np.flatnonzero(np.unpackbits(struck.view(np.uint8), bitorder="little")))
        return found

    def expect(self, share: float) -> None:
        """At a checkpoint: the new model flags this share of the solutions that it was fitted to."""
        earlier = self._flags[self._flags[:, 0] > 0]
        self._flags = np.vstack([earlier[-_INTERVALS:], [0, 0, share]])

    def flag_rate(self, share: float | None = None) -> float | None:
        """The `share` that a model expects, plus what recent models flagged beyond their expectation."""
        solutions, flagged, shares = self._flags[::-1].T
        totals = np.cumsum([solutions, flagged, solutions * shares], axis=1)
        if (every := totals[0, -1]) < tuning.FEW / tuning.GROWTH:
            return None
        wanted = min(RECENT, max(every // 4, every - RECENT // 2))  # not the first guesses
        solutions, flagged, expected = totals[:, np.searchsorted(totals[0], wanted)].tolist()
        unforeseen = max(flagged - expected - math.sqrt(expected), 0) / solutions
        return min((shares.item(0) if share is None else share) + unforeseen, 1)

    def snapshot(self) -> Arrays:
        docket = self.entries.view(np.int64).copy()
        return {"docket": docket, "flags": self._flags.copy(), "late": np.array(self._late)}

    def restore(self, arrays: Arrays) -> None:
        self.entries = arrays["docket"].view(ENTRY)
        self._flags, self._late = arrays["flags"], int(arrays["late"])
