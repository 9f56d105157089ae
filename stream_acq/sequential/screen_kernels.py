"""Kernels that screen pairs and clauses in place, with no code written for any candidate."""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import helper, inline, kernel, lean_kernel, lowest_bit, popcount
from stream_acq.sequential.columns import ABSOLUTE, HOLDS_INSIDE, Columns
from stream_acq.sequential.shard import Shard, owned
from stream_acq.sequential.simd import WORD, first_bits, matching, violating

GLANCED_SOLUTIONS, GLANCED_OTHERS = 6, 2  # words of rows
GLANCED_WORDS = GLANCED_SOLUTIONS + GLANCED_OTHERS
_SIGN, _VECTOR = -(1 << 63), 16


class ClauseScreen(NamedTuple):
    masks: np.ndarray  # [word, literal], padded so that a vector load may start at any literal
    by_literal: np.ndarray  # the same as [literal, word]
    ends: np.ndarray  # the words at which solutions, non-solutions and decoys end
    most_by_a: np.ndarray
    most_by_d: np.ndarray
    lead: int  # as in a Sieve
    unbroken_only: bool
    arity: int
    choices: int
    shard: Shard
    room: int


@helper
def passes(r: int, a: int, d: int, most_by_a: np.ndarray, most_by_d: np.ndarray) -> bool:
    return (r <= most_by_a[a]) | (r <= most_by_d[d])


@lean_kernel
def screen_pairs(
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
                    bits = violating(columns.values, own, others[right] + start, low, high, absolute, flip)
                    broken[np.uint64(right * len(tests) + place)] |= bits & present
        for i in range(size):
            found[np.uint64(count)] = index + i
            count += broken[i] == 0
        index += size
    return count


@kernel
def screen_clauses(screen: ClauseScreen, first: int, stop: int, index: int) -> np.ndarray:
    """The passing clauses whose first literal is in `range(first, stop)`. Those are numbered from `index`."""
    masks, arity, choices = screen.masks, screen.arity, screen.choices
    words, literals = len(masks), masks.shape[1] - WORD
    found, count = np.empty(4 * literals, np.int64), 0
    counts = np.empty((3, literals + WORD), np.int64)
    chosen = np.empty(arity - 1, np.int64)
    shared = np.full((arity, words), -1, np.int64)  # [k] is the mask of the first k chosen literals
    chosen[0], depth = first - 1, 0
    prefix, room = shared[-1], screen.room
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
        count = _screen_last_literal(screen, prefix, later, index, counts, found, count)
        index += literals - later
    return found[:count].copy()


@inline  # passing the screen to a call would cost as much as the work
def _screen_last_literal(
    screen: ClauseScreen,
    prefix: np.ndarray,
    later: int,
    index: int,
    counts: np.ndarray,
    found: np.ndarray,
    count: int,
) -> int:
    masks, by_literal, ends, most_by_a, most_by_d, lead, unbroken_only, _, _, shard, _ = screen
    literals = masks.shape[1] - WORD
    offset = index - later
    while later < literals:
        # One run of the shard's own clauses at a time.
        run = (offset + later) // shard.run
        stop = literals if shard.count == 1 else min(literals, (run + 1) * shard.run - offset)
        if not owned(offset + later, shard):
            pass
        elif unbroken_only:
            for block in range(later, stop, WORD):
                hits = matching(masks, block, prefix[0], 0) & first_bits(stop - block)
                while hits:
                    literal = block + lowest_bit(hits)
                    hits &= hits - 1
                    broken = 0
                    for word in range(1, ends[0]):
                        broken |= prefix[word] & masks[word, literal]
                    found[count] = offset + literal
                    count += broken == 0
        elif lead >= 0:
            first = later & -_VECTOR  # whole, aligned vectors
            glance(
                masks,
                prefix,
                ends[0],
                first,
                first + (stop - first + _VECTOR - 1 & -_VECTOR),
                lead,
                counts[0],
            )
            for block in range(later, stop, WORD):
                hits = matching(counts, block - first, _SIGN, 0) & first_bits(stop - block)
                while hits:
                    literal = block + lowest_bit(hits)
                    hits &= hits - 1
                    found[count] = offset + literal
                    count += passes_in_full(by_literal, prefix, literal, ends, most_by_a, most_by_d)
        else:
            for group in range(3):
                _count_last(
                    masks, prefix, ends[group - 1] if group else 0, ends[group], later, stop, counts[group]
                )
            for i in range(np.uint64(stop - later)):
                if passes(
                    counts[0, i], np.uint64(counts[1, i]), np.uint64(counts[2, i]), most_by_a, most_by_d
                ):
                    found[count] = offset + later + np.int64(i)
                    count += 1
        later = stop
    return count


@helper
def glance(
    masks: np.ndarray, prefix: np.ndarray, others: int, start: int, stop: int, lead: int, spare: np.ndarray
) -> None:
    """What each last literal leaves of the `lead`. The loops over words are unrolled."""
    for i in range(np.uint64(stop - start)):
        literal, left = np.uint64(start) + i, lead
        for word in range(GLANCED_SOLUTIONS):
            left -= popcount(prefix[word] & masks[word, literal])
        for word in range(GLANCED_OTHERS):
            left += popcount(prefix[np.uint64(others + word)] & masks[np.uint64(others + word), literal])
        spare[i] = left


@helper
def passes_in_full(
    by_literal: np.ndarray,
    prefix: np.ndarray,
    literal: int,
    ends: np.ndarray,
    most_by_a: np.ndarray,
    most_by_d: np.ndarray,
) -> bool:
    r = _count_one(by_literal, prefix, 0, ends[0], literal)
    a = _count_one(by_literal, prefix, ends[0], ends[1], literal)
    d = _count_one(by_literal, prefix, ends[1], ends[2], literal)
    return passes(r, a, d, most_by_a, most_by_d)


@helper
def _count_one(by_literal: np.ndarray, prefix: np.ndarray, start: int, stop: int, literal: int) -> int:
    count = 0
    for word in range(np.uint64(start), np.uint64(stop)):
        count += popcount(prefix[word] & by_literal[np.uint64(literal), word])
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
