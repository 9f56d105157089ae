"""Recent examples: recognising repeats, and the sample on which candidates are compared."""

import math
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import helper, lean_kernel, lowest_bit
from stream_acq.problem import Problem
from stream_acq.problem.values import EXACT
from stream_acq.sequential.auto.tuning import DECOYS, FEW, MOSTLY_SEEN, WINDOW
from stream_acq.sequential.columns import incomplete
from stream_acq.sequential.rule import Arrays
from stream_acq.sequential.simd import matching_eight
from stream_acq.sequential.stored import Block
from stream_acq.sequential.threads import run_sliced

REMEMBERED = 4 * WINDOW  # a row is a repeat if it is among at least this many latest distinct rows
_SLOTS = 2 * REMEMBERED
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

# An entry of `seen` is a row's hash with 16 bits of its own: how often the row came, the label that it counts
# under, and one more than that label's lead. Without a vote, a common row would end up under both labels.
_OWN, _LEAD, _LABEL, _ONCE = 0xFFFF, 0xF, 0x10, 0x20
_MOST_LEAD, _OFTEN = 9, _OWN - _ONCE
# The entries of `counters`. The first two are the fresh non-solutions and solutions so far.
_CURRENT, _FILLED, _REPEATS, _SOLUTIONS, _DISPUTED_SOLUTIONS = range(2, 7)


class Sample(NamedTuple):
    """Examples in their order of arrival, and decoys made from the solutions."""

    solutions: np.ndarray
    non_solutions: np.ndarray
    decoys: np.ndarray
    solution_examples: np.ndarray  # each row's number in the stream
    non_solution_examples: np.ndarray
    sightings: np.ndarray  # how often each solution came
    coverage: float  # the share of all possible rows that are here, if they would fit
    fresh: tuple[int, int]  # how many non-solutions and solutions it stands for

    @property
    def labelled(self) -> bool:
        return len(self.non_solutions) >= FEW

    @property
    def mostly_seen(self) -> bool:
        return self.coverage >= MOSTLY_SEEN

    @property
    def shift(self) -> float:
        """By how much it raises the odds of a solution, as it keeps no more of the commoner label."""
        return len(self.solutions) / self.fresh[1] * max(self.fresh[0], 1) / max(len(self.non_solutions), 1)

    def typical_decoys(self) -> np.ndarray:
        """Decoys in which a common solution has the more say."""
        ends = np.cumsum(self.sightings)
        places = np.searchsorted(ends, np.linspace(1, ends[-1], DECOYS))
        return decoys_of(self.solutions[places], ends.item(-1))

    def latest(self, count: int) -> Sample:
        """So many examples of each label."""
        solutions, non_solutions, _, *others = (array[-count:] for array in self[:-2])
        decoys = decoys_of(solutions, self.solution_examples.item(-1))
        return Sample(solutions, non_solutions, decoys, others[0], others[1], others[2], 0.0, self.fresh)


class Window:
    def __init__(self, problem: Problem, threads: int) -> None:
        self._threads = threads
        self._possible_bits = sum(
            math.inf if problem.dtype == np.float64 else v.size * math.log2(v.high - v.low + 1)
            for v in problem.variables
        )
        self._rows = np.zeros((2, WINDOW, len(problem.cells)), problem.dtype)
        self._examples = np.zeros((2, WINDOW), np.int64)
        self._hashes = np.zeros((2, WINDOW), np.int64)
        self._seen = np.zeros((2, _SLOTS), np.int64)  # two generations: when one fills, the other is cleared
        self._counters = np.zeros(7, np.int64)
        self._keys = np.random.default_rng(0).integers(1 << 63, size=len(problem.cells)) * 2 + 1

    @property
    def _state(self) -> tuple[np.ndarray, ...]:
        return self._keys, self._rows, self._examples, self._hashes, self._seen, self._counters

    def widen(self) -> None:
        self._rows, self._possible_bits = self._rows.astype(np.float64), math.inf

    def fresh(self) -> tuple[int, int]:
        """How many non-solutions and solutions were not repeats."""
        return self._counters.item(0), self._counters.item(1)

    def solutions(self) -> list[int]:
        """How many solutions came, repeats included, and how many of them were known as non-solutions."""
        return self._counters[_SOLUTIONS:].tolist()

    def admit(self, rows: np.ndarray, labels: np.ndarray, first_example: int, until: np.ndarray) -> Block:
        """Take rows until either count in `fresh` reaches its entry of `until`, which a turned row lowers."""
        before = (first_example, self._counters.item(1), self._counters.item(_SOLUTIONS))
        fresh, disputed = np.empty(len(rows), np.bool_), np.empty(len(rows), np.bool_)
        count = _admit(rows, labels, first_example, until, fresh, disputed, *self._state)
        if count < len(rows):
            return Block(rows[:count], labels[:count], fresh[:count], disputed[:count], *before)
        return Block(rows, labels, fresh, disputed, *before)

    def sample(self) -> Sample:
        """The kept examples whose label stands."""
        rows, examples, sightings, hashes = [], [], [], []
        for label in (1, 0):
            times = np.ones(min(self._counters[label], WINDOW), np.int64)
            if self._counters[_REPEATS]:
                _look_up(self._hashes[label], label, self._seen, self._counters[_CURRENT], times)
            places = np.roll(np.arange(len(times)), -self._counters.item(label))
            places = places[times[places] > 0]
            rows.append(self._rows[label].take(places, axis=0))
            examples.append(self._examples[label, places])
            sightings.append(times[places])
            hashes.append(self._hashes[label, places])
        decoys = decoys_of(rows[0], self._counters.item(1), self._threads)
        coverage = 0.0
        if self._possible_bits <= math.log2(WINDOW):
            coverage = len(np.unique(np.concatenate(hashes))) / round(2**self._possible_bits)
        return Sample._make([*rows, decoys, *examples, sightings[0], coverage, self.fresh()])

    def snapshot(self) -> Arrays:
        used = min(self._counters[:2].max(), WINDOW)
        kept = {"rows": self._rows, "examples": self._examples, "hashes": self._hashes}
        whole = {"seen": self._seen.copy(), "counters": self._counters.copy()}
        return whole | {name: array[:, :used].copy() for name, array in kept.items()}

    def restore(self, arrays: Arrays) -> None:
        self._seen[:], self._counters[:] = arrays["seen"], arrays["counters"]
        for name, array in (("rows", self._rows), ("examples", self._examples), ("hashes", self._hashes)):
            array[:, : arrays[name].shape[1]] = arrays[name]


def decoys_of(solutions: np.ndarray, seed: int, threads: int = 1) -> np.ndarray:
    """Rows with each cell from a random solution. Each lacks just the cells that one solution lacks."""
    count = min(max(4 * len(solutions), DECOYS // 4), DECOYS) if len(solutions) else 0
    decoys = np.empty((count, solutions.shape[1]), solutions.dtype)

    def fill(part: slice) -> None:
        _fill_decoys(solutions, seed, part.start or 0, np.empty(decoys.shape[1], np.uint64), decoys[part])

    run_sliced(fill, count, decoys.shape[1], threads)
    if len(incomplete(solutions)):
        rng, missing = np.random.default_rng(seed), np.isnan(solutions)
        gaps = missing[np.arange(count) * len(solutions) // count]
        for cell in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
            decoys[:, cell] = rng.choice(solutions[~missing[:, cell], cell], count)
        decoys[rng.permutation(gaps)] = np.nan
    return decoys


@helper
def _mix(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return state ^ (state >> np.uint64(29))


@helper
def _hash(row: np.ndarray, keys: np.ndarray) -> int:
    """Of the values, whatever their type."""
    total = 0
    for cell in range(len(row)):
        value = row[cell]
        word = np.int64(value) if abs(value) <= EXACT else -EXACT - 1
        if value == value and word != value:
            word = np.int64(_mix(np.float64(value).view(np.uint64)))
        total += word * keys[cell]
    return np.int64(_mix(_mix(np.uint64(total) + _GOLDEN))) & ~_OWN  # type: ignore[return-value]


@helper
def _slot(seen: np.ndarray, generation: int, key: int) -> int:
    """Where the key is, or else where it would go."""
    slot = (key >> 16) & (_SLOTS - 1)
    if slot <= _SLOTS - 8:  # without a branch, which the processor could not predict
        start = generation * _SLOTS + slot
        slot += lowest_bit(matching_eight(seen, start, -1, 0) | matching_eight(seen, start, ~_OWN, key) | 128)
    while seen[generation, slot] and seen[generation, slot] & ~_OWN != key:
        slot = (slot + 1) & (_SLOTS - 1)
    return slot


@lean_kernel
def _admit(
    data: np.ndarray,
    labels: np.ndarray,
    first_example: int,
    until: np.ndarray,
    fresh: np.ndarray,
    disputed_solutions: np.ndarray,
    keys: np.ndarray,
    rows: np.ndarray,
    examples: np.ndarray,
    hashes: np.ndarray,
    seen: np.ndarray,
    counters: np.ndarray,
) -> int:
    for i in range(len(data)):
        if counters[_FILLED] == REMEMBERED:
            counters[_CURRENT], counters[_FILLED] = 1 - counters[_CURRENT], 0
            for slot in range(_SLOTS):
                seen[counters[_CURRENT], slot] = 0
        key, label, current = _hash(data[i], keys), np.int64(labels[i]), counters[_CURRENT]
        slot = _slot(seen, current, key)
        entry = seen[current, slot]
        if not entry:
            counters[_FILLED] += 1
            entry = seen[1 - current, _slot(seen, 1 - current, key)]
        lead = entry & _LEAD
        disputed = lead > 0 and entry & _LABEL != label * _LABEL
        fresh[i], disputed_solutions[i] = lead == 0 or (disputed and lead == 1), disputed and labels[i]
        counters[_REPEATS] += lead > 0
        counters[_SOLUTIONS] += label
        counters[_DISPUTED_SOLUTIONS] += disputed_solutions[i]
        if not fresh[i]:
            more = (lead < _MOST_LEAD) + _ONCE * (entry & _OWN <= _OFTEN)
            seen[current, slot] = entry - 1 if disputed else entry + more
            continue
        seen[current, slot] = key | _ONCE | label * _LABEL | 2
        place = counters[label] % WINDOW
        examples[label, place], hashes[label, place] = first_example + i, key
        source, target = data[i], rows[label, place]
        for cell in range(len(source)):
            target[cell] = source[cell]
        counters[label] += 1
        # Where few rows are possible, nothing else would bring the next checkpoint closer.
        until[label] -= disputed * FEW
        if counters[label] >= until[label]:
            return i + 1
    return len(data)


@lean_kernel
def _look_up(hashes: np.ndarray, label: int, seen: np.ndarray, current: int, times: np.ndarray) -> None:
    """How often each row came under this label; zero if the label has been outvoted."""
    for i in range(len(times)):
        entry = seen[current, _slot(seen, current, hashes[i])]
        if not entry:
            entry = seen[1 - current, _slot(seen, 1 - current, hashes[i])]
        if entry:
            standing = entry & _LABEL == label * _LABEL and entry & _LEAD > 1
            times[i] = standing * ((entry & _OWN) // _ONCE)


@lean_kernel
def _fill_decoys(solutions: np.ndarray, seed: int, first: int, picks: np.ndarray, decoys: np.ndarray) -> None:
    count, step = np.uint64(len(solutions)), _GOLDEN
    state = _mix(np.uint64(seed + 1)) + np.uint64(first * len(picks)) * step
    for i in range(len(decoys)):
        for cell in range(len(picks)):  # on its own, this loop is vectorised
            picks[cell] = (_mix(state + np.uint64(cell + 1) * step) >> np.uint64(32)) * count >> np.uint64(32)
        state += np.uint64(len(picks)) * step
        for cell in range(len(picks)):
            decoys[i, cell] = solutions[picks[cell], cell]
