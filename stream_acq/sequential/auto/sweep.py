"""Judges each contender on the examples that no other explains.

Counts alone cannot tell a true rule from its nearly true neighbours, which look good on its account.
"""

import math
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import helper, lean_kernel, lowest_bit, popcount
from stream_acq.sequential.auto.tuning import IMPLAUSIBLE
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.columns import Evaluator
from stream_acq.sequential.evidence import rarer, surprise
from stream_acq.sequential.simd import WORD, words_for
from stream_acq.sequential.threads import run_sliced

SOLUTIONS, NON_SOLUTIONS, DECOYS = range(3)
_LANES = 4  # stored words are read this many times as fast as new ones are worked out


class Excuses(NamedTuple):
    """What may account for the solutions that break a contender."""

    noise: float  # the share of solutions among a true rule's violators; 1 where labels cannot tell
    evident: bool  # whether there is any sign of that noise
    allowance: np.ndarray  # by contender: its most exceptions
    budget: float  # the most exceptions of all contenders together
    accepted: np.ndarray  # by contender. These get the benefit of the doubt, so that they do not come and go
    clear: np.ndarray  # by contender: it is far from chance, and stops decoys that wider rules pass


class Credit(NamedTuple):
    """By contender and group: its `new` violators, among the rows that earlier contenders had `left`."""

    new: np.ndarray
    left: np.ndarray
    kept: np.ndarray


class Violations:
    """Which of the solutions, non-solutions and decoys violate each contender.

    A set of rows is a mask over all three groups; a set of contenders is a Boolean array.
    """

    def __init__(self, evaluator: Evaluator, codes: np.ndarray, sample: Sample, threads: int) -> None:
        self.masks = evaluator.masks(codes, sample[:3], threads)
        self._threads = threads
        self._sizes = [len(rows) for rows in sample[:3]]
        # Dirt seldom comes twice, so that it would loom too large among distinct rows.
        self._weights = sample.sightings / sample.sightings.mean()
        self._starts = np.cumsum([0] + [words_for(size) for size in self._sizes])
        self.everything = self.rows(*(np.ones(size, np.bool_) for size in self._sizes))

    def rows(self, *chosen: np.ndarray) -> np.ndarray:
        """The set of the rows chosen from the first groups."""
        bits = np.zeros(self._starts[-1] * WORD, np.bool_)
        for start, flags in zip(self._starts * WORD, chosen, strict=False):
            bits[start : start + len(flags)] = flags
        return np.packbits(bits, bitorder="little").view(np.int64)

    def size(self, rows: np.ndarray) -> np.ndarray:
        counts = np.empty((1, 3), np.int64)
        _count_all(rows[None], self._starts, rows, counts)
        return counts[0]

    def among(self, rows: np.ndarray, last: int = DECOYS) -> np.ndarray:
        """`[contender, group]`, up to the group `last`: how many of these rows violate it."""
        counts = np.empty((len(self.masks), last + 1), np.int64)

        def count(part: slice) -> None:
            _count_all(self.masks[part], self._starts, rows, counts[part])

        run_sliced(count, len(self.masks), self._starts[last + 1] // _LANES, self._threads)
        return counts

    def solutions_among(self, rows: np.ndarray) -> np.ndarray:
        return self.among(rows, last=SOLUTIONS)[:, SOLUTIONS]

    def explained(self, contenders: np.ndarray) -> np.ndarray:
        """The rows that violate at least one of the contenders."""

        def overlay(part: slice) -> np.ndarray:
            rows = np.zeros_like(self.everything)
            _overlay(self.masks[part], contenders[part], rows)
            return rows

        words = len(self.everything) // _LANES
        return np.bitwise_or.reduce(list(run_sliced(overlay, len(self.masks), words, self._threads)))

    def broken(self, contenders: np.ndarray, group: int) -> np.ndarray:
        """How many of the contenders each row of the group violates."""
        counts = np.zeros(self._sizes[group], np.int64)
        _count_by_row(self.masks, contenders, self._starts[group], self._starts[group + 1], counts)
        return counts

    def members(self, rows: np.ndarray, group: int) -> np.ndarray:
        words = rows[self._starts[group] : self._starts[group + 1]]
        return np.unpackbits(words.view(np.uint8), count=self._sizes[group], bitorder="little").view(np.bool_)

    def exceptions(self, rows: np.ndarray) -> np.ndarray:
        """How many of these solutions violate each contender, with common ones weighing more."""
        if self._weights.max() == 1:
            return self.solutions_among(rows).astype(np.float64)
        weights = np.empty(len(self.masks))
        _weigh_all(self.masks, self._starts, rows, self._weights, weights)
        return weights

    def weight(self, rows: np.ndarray) -> float:
        """The same for a set of rows."""
        return float(self._weights[self.members(rows, SOLUTIONS)].sum())

    def excuse(self, order: np.ndarray, left: np.ndarray, excuses: Excuses) -> np.ndarray:
        """The contenders whose violations by solutions, among the rows `left`, are excused."""
        held = np.zeros(len(self.masks), np.bool_)
        _excuse(self.masks, self._starts, order, left.copy(), self._weights, excuses, held)
        return held

    def credit(self, order: np.ndarray, needed: np.ndarray, decoys_count: np.ndarray) -> Credit:
        """Keep, in order, the contenders that get the evidence `needed` from rows not yet explained."""
        new, left = np.zeros((2, len(self.masks), 3), np.int64)
        credit = Credit(new, left, np.zeros(len(self.masks), np.bool_))
        _credit(self.masks, self._starts, order, self.everything.copy(), needed, decoys_count, credit)
        return credit


@helper
def _shared(mask: np.ndarray, rows: np.ndarray, starts: np.ndarray, group: int) -> int:
    count = 0
    for word in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
        count += popcount(mask[word] & rows[word])
    return count


@helper
def _groups(mask: np.ndarray, rows: np.ndarray, starts: np.ndarray) -> tuple[int, int, int]:
    return _shared(mask, rows, starts, 0), _shared(mask, rows, starts, 1), _shared(mask, rows, starts, 2)


@helper
def _remove(mask: np.ndarray, rows: np.ndarray) -> None:
    for word in range(len(rows)):
        rows[word] &= ~mask[word]


@lean_kernel
def _count_all(masks: np.ndarray, starts: np.ndarray, rows: np.ndarray, counts: np.ndarray) -> None:
    for c in range(len(masks)):
        for group in range(counts.shape[1]):
            counts[c, group] = _shared(masks[c], rows, starts, group)


@lean_kernel
def _overlay(masks: np.ndarray, chosen: np.ndarray, rows: np.ndarray) -> None:
    for c in range(len(masks)):
        for word in range(len(rows) if chosen[c] else 0):
            rows[word] |= masks[c, word]


@lean_kernel
def _count_by_row(masks: np.ndarray, chosen: np.ndarray, start: int, stop: int, counts: np.ndarray) -> None:
    for c in range(len(masks)):
        for word in range(start, stop if chosen[c] else start):
            bits = masks[c, word]
            while bits:
                counts[WORD * (word - start) + lowest_bit(bits)] += 1
                bits &= bits - 1


@helper
def _weight(mask: np.ndarray, rows: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for word in range(starts[NON_SOLUTIONS]):
        bits = mask[word] & rows[word]
        while bits:
            total += weights[WORD * word + lowest_bit(bits)]
            bits &= bits - 1
    return total


@lean_kernel
def _weigh_all(
    masks: np.ndarray, starts: np.ndarray, rows: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> None:
    for c in range(len(masks)):
        totals[c] = _weight(masks[c], rows, starts, weights)


@helper
def _like_noise(r: int, a: int, noise: float, usual: float) -> bool:
    """A false candidate's violators would be solutions as often as unexplained rows `usual`ly are."""
    return 0 < noise < usual and r * math.log(noise / usual) + a * math.log((1 - noise) / (1 - usual)) > 0


@lean_kernel
def _excuse(
    masks: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    left: np.ndarray,
    weights: np.ndarray,
    excuses: Excuses,
    held: np.ndarray,
) -> None:
    noise, evident, allowance, budget, accepted, clear = excuses
    spent = 0.0
    left_r, left_a, _ = _groups(left, left, starts)
    for _ in range(2):  # a later contender may explain what counted against an earlier one
        for c in order:
            if held[c]:
                continue
            r, a = _shared(masks[c], left, starts, SOLUTIONS), _shared(masks[c], left, starts, NON_SOLUTIONS)
            if r and noise < 1 and surprise(r, a, noise) < -IMPLAUSIBLE * (1 + accepted[c]):
                continue
            if r and not (evident and _like_noise(r, a, noise, left_r / (left_r + left_a + 0.5))):
                weight = _weight(masks[c], left, starts, weights)
                most = (math.sqrt(budget) + 1) ** 2 if accepted[c] else budget
                if weight > allowance[c] or spent + weight > most:
                    continue
                spent += weight
            held[c] = True
            # Only a clear rule explains wrong labels away, or nested bounds would creep along a tail.
            if r + a and (not r or noise == 1 or clear[c] or rarer(r, left_r, a, left_a) >= IMPLAUSIBLE):
                _remove(masks[c], left[: starts[DECOYS]])
                left_r, left_a = left_r - r, left_a - a


@lean_kernel
def _credit(
    masks: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    left: np.ndarray,
    needed: np.ndarray,
    decoys_count: np.ndarray,
    credit: Credit,
) -> None:
    new, before, kept = credit
    left_r, left_a, left_d = _groups(left, left, starts)
    for c in order:
        r, a, d = _groups(masks[c], left, starts)
        new[c, 0], new[c, 1], new[c, 2] = r, a, d
        before[c, 0], before[c, 1], before[c, 2] = left_r, left_a, left_d
        kept[c] = max(rarer(r, left_r, a, left_a), decoys_count[c] * rarer(r, left_r, d, left_d)) >= needed[c]
        if kept[c] and r + a + d:
            _remove(masks[c], left)
            left_r, left_a, left_d = left_r - r, left_a - a, left_d - d
