"""Turns rows of examples into the columns that kernels read, and columns into violation masks.

A mask has one bit for each example, set where the example violates the candidate. A term that reads a
missing cell is NaN, and violates nothing.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import helper, inline, lean_kernel, popcount
from bn_batch.common.vectors import aligned
from stream_acq.bias.vocabulary import CLAUSE, Comparison, Operation, Vocabulary
from stream_acq.sequential.simd import TILE, WORD, first_bits, transpose_tile, violating, words_for
from stream_acq.sequential.threads import run_sliced

_CACHE_BYTES = 1 << 20
_MOST_WORDS = 64
_LEAST_SPANNED, _NO_EXTREMES = 4 * WORD, np.empty((0, 0))
ABSOLUTE, HOLDS_INSIDE = range(2)


class Columns(NamedTuple):
    values: np.ndarray  # [slot, example]
    slots: np.ndarray  # by term
    ranges: np.ndarray  # [test, low and high]
    flags: np.ndarray  # [test, ABSOLUTE and HOLDS_INSIDE]
    literal_masks: np.ndarray  # [literal, word]
    examples: int
    extremes: np.ndarray  # [least and most, slot], or empty. They show at once that no row violates


class Tables:
    """A vocabulary as arrays. Unless they are `wide`, they serve only complete rows within the domains."""

    def __init__(self, vocabulary: Vocabulary, wide: bool = False) -> None:
        self.vocabulary, self.wide = vocabulary, wide
        self.cells = len(vocabulary.problem.cells)
        derived = vocabulary.terms[self.cells :]
        self.terms = np.array([(t.operation, t.argument, len(t.cells), 0) for t in derived], np.int64)
        self.terms[:, 3] = np.cumsum(self.terms[:, 2]) - self.terms[:, 2]
        self.members = np.array([cell for term in derived for cell in term.cells], np.int64)
        self.literals = np.array(vocabulary.literals, np.int32).reshape(-1, 3)
        self.dtype = np.dtype(np.float64 if wide or 2 * self._reach() >= np.iinfo(np.int16).max else np.int16)
        self.ranges = np.array([self._range(test) for test in vocabulary.tests], self.dtype).reshape(-1, 2)
        flags = [(test.absolute, test.relation != "!=") for test in vocabulary.tests]
        self.flags = np.array(flags, np.bool_).reshape(-1, 2)

    def counting(self, low: np.ndarray, high: np.ndarray, absolute: np.ndarray) -> Tables:
        """The same terms under other tests: test `i` is violated from `low[i]` to `high[i]`."""
        other = copy.copy(self)
        most = np.inf if self.dtype == np.float64 else np.iinfo(np.int16).max
        other.ranges = np.column_stack([low, high]).clip(-most, most).astype(self.dtype)
        other.flags = np.column_stack([absolute, np.zeros_like(absolute)])
        return other

    def trying(self) -> Tables:
        """The same terms under tests that every row violates, unless a cell that they read is missing."""
        endless = np.full(len(self.ranges), np.inf)
        return self.counting(-endless, endless, np.zeros(len(endless), np.bool_))

    def _reach(self) -> float:
        """A bound on the absolute value of every term."""
        variables = self.vocabulary.problem.variables
        widest = max(math.inf if v.kind == "real" else max(-v.low, v.high, 1) for v in variables)
        summed = self.terms[self.terms[:, 0] == Operation.SUM, 2].max()
        return max(widest * max(2, int(summed)), int(self.terms[:, 2].max()))

    def _range(self, test: Comparison) -> tuple[float, float]:
        k = test.constant
        below, above = math.nextafter(k, -math.inf), math.nextafter(k, math.inf)
        bounds = {"<": (-math.inf, below), "<=": (-math.inf, k), ">=": (k, math.inf), ">": (above, math.inf)}
        low, high = bounds.get(test.relation, (k, k))
        if self.dtype == np.float64:
            return low, high
        most = np.iinfo(np.int16).max
        return math.ceil(min(max(low, -most), most)), math.floor(min(max(high, -most), most))


class Evaluator:
    """Evaluates the candidates `codes`, or any of them, computing only the terms and literals they use."""

    def __init__(self, tables: Tables, codes: np.ndarray) -> None:
        self._tables = tables
        terms = np.zeros(tables.cells + len(tables.terms), np.bool_)
        literals = np.zeros(len(tables.literals), np.bool_)
        _mark_used(codes, tables.literals, terms, literals)
        terms[: tables.cells] = True
        self._slots = np.cumsum(terms) - 1
        self._terms = tables.terms[terms[tables.cells :]]
        self._literals = np.flatnonzero(literals)
        self._computed = [
            (tables.cells + place, tables.vocabulary.computed[self._terms[place, 1]])
            for place in np.flatnonzero(self._terms[:, 0] == Operation.COMPUTED)
        ]
        self._height = tables.cells + len(self._terms)
        # Finding the extremes of a column costs as much as testing a few candidates.
        self._worth_extremes = tables.dtype.kind == "f" and len(codes) > 4 * self._height
        fitting = _CACHE_BYTES // (self._height * WORD * tables.dtype.itemsize)
        self.block = WORD * min(max(fitting, 4), _MOST_WORDS)  # examples whose columns stay in cache

    def columns(self, rows: np.ndarray) -> Columns:
        tables, words = self._tables, words_for(len(rows))
        # An odd number of words in a line keeps the columns out of each other's cache sets.
        values = aligned((self._height, (words | 1) * WORD), tables.dtype)
        literal_masks = np.empty((len(tables.literals), words), np.int64)
        _fill_terms(rows, self._terms, tables.members, values)
        for slot, term in self._computed:
            values[slot, : len(rows)] = term.holds(rows)
            if len(incomplete(rows)):
                values[slot, : len(rows)][~term.decided(rows)] = np.nan
        extremes = _NO_EXTREMES
        if self._worth_extremes and len(rows) >= _LEAST_SPANNED:
            extremes = np.array([end.reduce(values[:, : len(rows)], axis=1) for end in (np.fmin, np.fmax)])
        columns = Columns(
            values, self._slots, tables.ranges, tables.flags, literal_masks, len(rows), extremes
        )
        if len(self._literals):
            _fill_literals(columns, tables.literals, self._literals)
        return columns

    def quantities(self, relations: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`[relation, row]`: the difference or the distance that it tests."""
        values = self.columns(rows).values[:, : len(rows)]
        gaps = values[self._slots[relations[:, 1]]] - values[self._slots[relations[:, 2]]]
        return np.abs(gaps, out=gaps, where=self._tables.flags[relations[:, 0], ABSOLUTE, None])

    def blocks(self, rows: np.ndarray) -> Iterator[Columns]:
        for start in range(0, len(rows), self.block):
            yield self.columns(rows[start : start + self.block])

    def masks(self, codes: np.ndarray, groups: Sequence[np.ndarray], threads: int = 1) -> np.ndarray:
        """`[candidate, word]`, with each group of rows starting at a new word."""
        masks = np.empty((len(codes), sum(words_for(len(rows)) for rows in groups)), np.int64)
        first = 0
        for columns in (columns for rows in groups for columns in self.blocks(rows)):

            def fill(part: slice, columns: Columns = columns, first: int = first) -> None:
                _fill_masks(columns, codes[part], masks[part], first)

            run_sliced(fill, len(codes), words_for(columns.examples), threads)
            first += words_for(columns.examples)
        return masks

    def counts(self, codes: np.ndarray, rows: np.ndarray, threads: int = 1) -> np.ndarray:
        """How many rows violate each candidate."""
        counts = np.zeros(len(codes), np.int64)
        for columns in self.blocks(rows):
            words = words_for(columns.examples)

            def add(part: slice, columns: Columns = columns, words: int = words) -> None:
                _add_counts(columns, codes[part], np.empty((1, words), np.int64), counts[part])

            run_sliced(add, len(codes), words, threads)
        return counts


def incomplete(rows: np.ndarray) -> np.ndarray:
    """The places of the rows that have a missing cell."""
    if rows.dtype.kind != "f" or not np.isnan(rows.max(initial=0)):
        return np.empty(0, np.int64)
    places = np.flatnonzero(np.isnan(rows)) // rows.shape[1]  # `any` is slow along short rows
    return places[np.diff(places, prepend=-1) > 0]


def untried(tables: Tables, codes: np.ndarray, rows: np.ndarray, threads: int) -> np.ndarray | int:
    """How many of the rows say nothing about each candidate, because a cell that it reads is missing."""
    if not len(gappy := incomplete(rows)):
        return 0
    return len(gappy) - Evaluator(tables.trying(), codes).counts(codes, rows[gappy], threads)


def distinct_quantities(tables: Tables, relations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One relation for each difference or distance that these test, and which one stands for each."""
    tests, left, right = relations[:, :3].T
    keys = (left.astype(np.int64) << 32 | right) << 1 | tables.flags[tests, ABSOLUTE]
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return relations[first], places


@inline
def _relation_mask(
    columns: Columns, test: int, left: int, right: int, out: np.ndarray, row: np.uint64, first: np.uint64
) -> None:
    # Unsigned indices spare the check for negative ones, which costs as much as the comparison itself.
    values, ends, kind = columns.values, columns.extremes, np.uint64(test)
    i, j = columns.slots[np.uint64(left)], columns.slots[np.uint64(right)]
    low, high = columns.ranges[kind, 0], columns.ranges[kind, 1]
    absolute, flip = columns.flags[kind, ABSOLUTE], -np.int64(columns.flags[kind, HOLDS_INSIDE])
    last = (columns.examples - 1) >> 6
    if len(ends) and not absolute:
        least, most = ends[0, i] - ends[1, j], ends[1, i] - ends[0, j]
        if (low <= least) & (most <= high) if flip else (most < low) | (high < least):
            for word in range(last + 1):
                out[row, first + np.uint64(word)] = 0
            return
    one, other = i * values.shape[1], j * values.shape[1]
    for word in range(last + 1):
        bits = violating(values, one + WORD * word, other + WORD * word, low, high, absolute, flip)
        out[row, first + np.uint64(word)] = bits
    out[row, first + np.uint64(last)] &= first_bits(columns.examples - WORD * last)


@helper
def violation_mask(
    columns: Columns, codes: np.ndarray, c: int, out: np.ndarray, row: int, first: int
) -> None:
    """Write the mask of candidate `c` to `out[row, first:]`."""
    if codes[c, 0] != CLAUSE:
        _relation_mask(columns, codes[c, 0], codes[c, 1], codes[c, 2], out, np.uint64(row), np.uint64(first))
        return
    masks, final = columns.literal_masks, codes.shape[1] - 1
    one, two, three = np.uint64(codes[c, 1]), np.uint64(codes[c, 2]), np.uint64(codes[c, final])
    for word in range(masks.shape[1]):
        out[np.uint64(row), np.uint64(first + word)] = (
            masks[one, word] & masks[two, word] & masks[three, word]
        )
    for place in range(3, final):
        literal = np.uint64(codes[c, place])
        for word in range(masks.shape[1]):
            out[np.uint64(row), np.uint64(first + word)] &= masks[literal, word]


@lean_kernel
def _fill_masks(columns: Columns, codes: np.ndarray, masks: np.ndarray, first: int) -> None:
    for c in range(len(codes)):
        violation_mask(columns, codes, c, masks, c, first)


@lean_kernel
def _add_counts(columns: Columns, codes: np.ndarray, mask: np.ndarray, counts: np.ndarray) -> None:
    for c in range(len(codes)):
        violation_mask(columns, codes, c, mask, 0, 0)
        count = 0
        for word in range(mask.shape[1]):
            count += popcount(mask[0, word])
        counts[c] += count


@lean_kernel
def _fill_literals(columns: Columns, literals: np.ndarray, used: np.ndarray) -> None:
    for i in used:
        test, left, right = literals[i, 0], literals[i, 1], literals[i, 2]
        _relation_mask(columns, test, left, right, columns.literal_masks, np.uint64(i), np.uint64(0))


@lean_kernel
def _mark_used(
    codes: np.ndarray, literals: np.ndarray, used_terms: np.ndarray, used_literals: np.ndarray
) -> None:
    for c in range(len(codes)):
        used = used_literals if codes[c, 0] == CLAUSE else used_terms
        for place in range(1, codes.shape[1]):
            used[codes[c, place]] = True
    for i in range(len(literals)):
        if used_literals[i]:
            used_terms[literals[i, 1]] = used_terms[literals[i, 2]] = True


@lean_kernel
def _fill_terms(rows: np.ndarray, terms: np.ndarray, members: np.ndarray, values: np.ndarray) -> None:
    count, cells = rows.shape
    if min(count, cells) >= TILE:
        for i in range(0, count, TILE):
            for cell in range(0, cells, TILE):  # the last tiles overlap those before them
                transpose_tile(rows, values, min(i, count - TILE), min(cell, cells - TILE))
    else:
        for cell in range(cells):
            for i in range(count):
                values[cell, i] = rows[i, cell]
    for t in range(len(terms)):
        operation, argument, size, first = terms[t, 0], terms[t, 1], terms[t, 2], terms[t, 3]
        out = values[cells + t]
        for i in range(count):
            out[i] = 0
        for place in range(size if operation != Operation.COMPUTED else 0):
            column = values[members[first + place]]
            if operation == Operation.COUNT:
                value = values.dtype.type(argument)  # or every lane would be widened to 64 bits
                for i in range(count):  # a value less itself is NaN or zero, at no cost on integers
                    out[i] += (column[i] == value) + (column[i] - column[i])
            elif operation == Operation.QUOTIENT:
                for i in range(count):
                    out[i] = np.floor(column[i] / argument)
            elif operation == Operation.SUM or place == 0:
                for i in range(count):
                    out[i] += column[i]
            elif operation == Operation.DIFFERENCE:
                for i in range(count):
                    out[i] -= column[i]
            else:
                for i in range(count):
                    out[i] = abs(out[i] - column[i])
