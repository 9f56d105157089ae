"""Finds the few candidates of a huge bias that are worth storing, without listing the others."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from stream_acq.bias.catalogue import Bias
from stream_acq.bias.parts import Clauses, Pairs
from stream_acq.bias.vocabulary import CLAUSE
from stream_acq.sequential.columns import ABSOLUTE, HOLDS_INSIDE, Columns, Evaluator, Tables
from stream_acq.sequential.shard import Shard
from stream_acq.sequential.simd import (
    WORD,
    disjoint,
    first_bits,
    helper,
    kernel,
    lowest_bit,
    popcount,
    within,
    words_for,
)
from stream_acq.sequential.threads import run_all

_LISTED_AT_ONCE = 1 << 15
_CLAUSE_TASKS = 64
_PAIR_ROWS = 256
_PAIRS_AT_ONCE = 1 << 17


class Sieve(NamedTuple):
    """A candidate passes when `r <= most_by_a[a]` or `r <= most_by_d[d]`.

    Here r, a and d count its violations by the solutions, the non-solutions and the decoys.
    """

    solutions: np.ndarray
    non_solutions: np.ndarray
    decoys: np.ndarray
    most_by_a: np.ndarray
    most_by_d: np.ndarray

    @property
    def groups(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.solutions, self.non_solutions, self.decoys

    @property
    def unbroken_only(self) -> bool:
        """Whether the candidates that pass are just those that no solution violates."""
        return len(self.solutions) > 0 and bool(
            self.most_by_a.min() == self.most_by_a.max() == 0 >= self.most_by_d.max()
        )


class TooManySurvivors(Exception):
    pass


class Screen:
    def __init__(self, bias: Bias, tables: Tables, shard: Shard, threads: int) -> None:
        self._bias, self._tables, self._shard, self._threads = bias, tables, shard, threads

    def expects_at_most(self, sieve: Sieve, room: int) -> bool:
        """Whether a fixed sample of the bias says that this shard's survivors fit in `room`."""
        size = self._bias.size
        if size <= room:
            return True
        enough = min(max(8 * size // room, 256), 1 << 17)
        for draws in sorted({min(enough, 1 << 10), min(enough, 1 << 14), enough}):
            sample = np.sort(np.random.default_rng(0).integers(size, size=draws))
            passing, fitting = len(self._passing(sieve, sample)), room * draws * self._shard.count / size
            if passing > 2 * fitting + 4:
                break
        return passing <= fitting

    def survivors(self, sieve: Sieve, room: int) -> np.ndarray:
        """This shard's candidates that pass, in ascending order. Gives up once they outgrow `room`."""
        found: list[int] = []

        def run(task: tuple) -> np.ndarray:
            survivors = task[0](*task[1:])
            found.append(len(survivors))
            if sum(found) > room:
                raise TooManySurvivors
            return survivors

        return np.concatenate(
            [np.empty(0, np.int64), *run_all(run, list(self._tasks(sieve, room)), self._threads)]
        )

    def most_violations(self, rows: np.ndarray) -> int:
        """A bound on how many of the rows violate any one candidate."""
        most = 0
        for part in self._bias.parts:
            if not isinstance(part, Clauses):
                return len(rows)
            counts = np.bitwise_count(self._literal_masks(part, [rows]).view(np.uint64)).sum(axis=1)
            most = max(most, int(np.sort(counts)[-part.arity]))
        return most

    def warm_up(self, rows: np.ndarray) -> None:
        sieve = Sieve(rows, rows, rows, *[np.zeros(len(rows) + 1, np.int64)] * 2)
        # With no room, a clause task ends at once.
        for task in {task[0]: task for task in self._tasks(sieve, -1)}.values():
            task[0](*task[1:])

    def _tasks(self, sieve: Sieve, room: int) -> Iterator[tuple]:
        for part, start in zip(self._bias.parts, self._bias.starts.tolist(), strict=False):
            if isinstance(part, Clauses) and part.arity > 1:
                yield from self._clause_tasks(part, start, sieve, room)
            elif isinstance(part, Pairs) and sieve.unbroken_only and len(sieve.solutions) <= _PAIR_ROWS:
                yield from self._pair_tasks(part, start, sieve)
            else:
                for first in range(start, start + part.size, _LISTED_AT_ONCE):
                    yield self._listed, sieve, first, min(first + _LISTED_AT_ONCE, start + part.size)

    def _listed(self, sieve: Sieve, first: int, stop: int) -> np.ndarray:
        return self._passing(sieve, self._shard.indices(first, stop))

    def _passing(self, sieve: Sieve, indices: np.ndarray) -> np.ndarray:
        codes = self._bias.codes(indices)
        evaluator = Evaluator(self._tables, codes)
        r = evaluator.counts(codes, sieve.solutions)
        a, d = (evaluator.counts(codes, rows) if len(rows) else 0 for rows in sieve.groups[1:])
        return indices.compress(r <= np.maximum(sieve.most_by_a[a], sieve.most_by_d[d]))

    def _pair_tasks(self, part: Pairs, start: int, sieve: Sieve) -> Iterator[tuple]:
        terms, tests = part.terms.astype(np.int64), part.tests.astype(np.int64)
        codes = np.zeros((len(terms), 3), np.int32)
        codes[:, 1] = terms
        columns = Evaluator(self._tables, codes).columns(sieve.solutions)
        lines = columns.slots[terms] * columns.values.shape[1]
        starts = np.cumsum(np.append(0, np.arange(len(terms) - 1, 0, -1))) * len(tests)
        cuts = np.searchsorted(starts, np.linspace(0, part.size, part.size // _PAIRS_AT_ONCE + 2)).tolist()

        def unbroken(first: int, stop: int) -> np.ndarray:
            found = np.empty(starts[stop] - starts[first] + 1, np.int64)
            broken = np.empty(len(terms) * len(tests), np.int64)
            count = _screen_pairs(columns, lines, tests, first, stop, start + starts[first], broken, found)
            return found[:count][self._shard.owns(found[:count])]

        return ((unbroken, first, stop) for first, stop in itertools.pairwise(cuts))

    def _literal_masks(self, part: Clauses, groups: Sequence[np.ndarray]) -> np.ndarray:
        codes = np.full((part.literals.size, 3), CLAUSE, np.int32)
        codes[:, 1:] = part.literals.reshape(-1, 1)
        return Evaluator(self._tables, codes).masks(codes, groups)

    def _clause_tasks(self, part: Clauses, start: int, sieve: Sieve, room: int) -> Iterator[tuple]:
        ends = np.cumsum([words_for(len(rows)) for rows in sieve.groups])
        # [word, literal], padded so that a vector load may start at any literal.
        masks = np.zeros((max(ends[-1], 1), part.literals.size + WORD), np.int64)
        masks[: ends[-1], :-WORD] = self._literal_masks(part, sieve.groups).T
        rows, choices = part.literals.shape
        sizes = np.repeat(part.completions[part.arity - 1, 1:], choices)
        starts = start + np.cumsum(sizes) - sizes
        usable = (rows - part.arity + 1) * choices
        cuts = np.searchsorted(starts[:usable], np.linspace(start, start + part.size, _CLAUSE_TASKS + 1))
        shared = (
            masks,
            ends,
            sieve.most_by_a,
            sieve.most_by_d,
            sieve.unbroken_only,
            part.arity,
            choices,
            self._shard,
            room,
        )
        for first, stop in itertools.pairwise(cuts.tolist()):
            if first < stop:
                yield _screen_clauses, *shared, first, stop, int(starts[first])


@kernel
def _screen_pairs(
    columns: Columns,
    lines: np.ndarray,
    tests: np.ndarray,
    first: int,
    stop: int,
    index: int,
    broken: np.ndarray,
    found: np.ndarray,
) -> int:
    """The unbroken candidates on pairs whose first term is in `range(first, stop)`, numbered from `index`."""
    count = 0
    for left in range(first, stop):
        size = (len(lines) - left - 1) * len(tests)
        for i in range(size):
            broken[i] = 0
        for start in range(0, columns.examples, WORD):
            present, others = first_bits(columns.examples - start), lines[left + 1 :]
            for place, test in enumerate(tests):
                low, high, absolute = (
                    columns.ranges[test, 0],
                    columns.ranges[test, 1],
                    columns.flags[test, ABSOLUTE],
                )
                flip, own = -np.int64(columns.flags[test, HOLDS_INSIDE]), lines[left] + start
                for right in range(len(others)):
                    inside = within(columns.values, own, others[right] + start, low, high, absolute)
                    broken[np.uint64(right * len(tests) + place)] |= (inside ^ flip) & present
        for i in range(size):
            found[np.uint64(count)] = index + i
            count += broken[i] == 0
        index += size
    return count


@njit(cache=True, nogil=True)
def _screen_clauses(
    masks: np.ndarray,
    ends: np.ndarray,
    most_by_a: np.ndarray,
    most_by_d: np.ndarray,
    unbroken_only: bool,
    arity: int,
    choices: int,
    shard: Shard,
    room: int,
    first: int,
    stop: int,
    index: int,
) -> np.ndarray:
    """The passing clauses among those whose first literal is in `range(first, stop)`, numbered from `index`."""
    words, literals = len(masks), masks.shape[1] - WORD
    found, count = np.empty(4 * literals, np.int64), 0
    counts = np.empty((3, literals), np.int64)
    chosen = np.empty(arity - 1, np.int64)
    shared = np.full((arity, words), -1, np.int64)  # [k] is the mask of the first k chosen literals
    chosen[0], depth = first - 1, 0
    while depth >= 0 and count <= room:
        chosen[depth] += 1
        if chosen[depth] >= (literals - (arity - 1 - depth) * choices if depth else stop):
            depth -= 1
            continue
        for word in range(words):
            shared[depth + 1, word] = shared[depth, word] & masks[word, chosen[depth]]
        later = (chosen[depth] // choices + 1) * choices
        if depth < arity - 2:
            depth += 1
            chosen[depth] = later - 1
            continue
        if count + literals > len(found):
            found = np.concatenate((found, found))
        count = _screen_last_literal(
            masks,
            ends,
            most_by_a,
            most_by_d,
            unbroken_only,
            shard,
            shared,
            later,
            index,
            counts,
            found,
            count,
        )
        index += literals - later
    return found[:count].copy()


@kernel
def _screen_last_literal(
    masks: np.ndarray,
    ends: np.ndarray,
    most_by_a: np.ndarray,
    most_by_d: np.ndarray,
    unbroken_only: bool,
    shard: Shard,
    shared: np.ndarray,
    later: int,
    index: int,
    counts: np.ndarray,
    found: np.ndarray,
    count: int,
) -> int:
    literals, prefix = masks.shape[1] - WORD, shared[-1]
    offset = index - later
    while later < literals:
        # One run of the shard's own clauses at a time.
        run = (offset + later) // shard.run
        stop = literals if shard.count == 1 else min(literals, (run + 1) * shard.run - offset)
        if run % shard.count != shard.number:
            pass
        elif unbroken_only:
            for block in range(later, stop, WORD):
                hits = disjoint(masks, block, prefix[0]) & first_bits(stop - block)
                while hits:
                    literal = block + lowest_bit(hits)
                    hits &= hits - 1
                    broken = 0
                    for word in range(1, ends[0]):
                        broken |= prefix[word] & masks[word, literal]
                    found[count] = offset + literal
                    count += broken == 0
        else:
            for group in range(3):
                _count_last(
                    masks, prefix, ends[group - 1] if group else 0, ends[group], later, stop, counts[group]
                )
            for i in range(np.uint64(stop - later)):
                if counts[0, i] <= max(
                    most_by_a[np.uint64(counts[1, i])], most_by_d[np.uint64(counts[2, i])]
                ):
                    found[count] = offset + later + np.int64(i)
                    count += 1
        later = stop
    return count


@helper
def _count_last(
    masks: np.ndarray, prefix: np.ndarray, word: int, end: int, start: int, stop: int, counts: np.ndarray
) -> None:
    for i in range(stop - start):
        counts[i] = 0
    while word + 4 <= end:  # four words for each pass over the counts
        m0, m1 = masks[word, start:], masks[word + 1, start:]
        m2, m3 = masks[word + 2, start:], masks[word + 3, start:]
        p0, p1, p2, p3 = prefix[word], prefix[word + 1], prefix[word + 2], prefix[word + 3]
        for i in range(stop - start):
            counts[i] += (
                popcount(p0 & m0[i]) + popcount(p1 & m1[i]) + popcount(p2 & m2[i]) + popcount(p3 & m3[i])
            )
        word += 4
    for rest in range(word, end):
        m0, p0 = masks[rest, start:], prefix[rest]
        for i in range(stop - start):
            counts[i] += popcount(p0 & m0[i])
