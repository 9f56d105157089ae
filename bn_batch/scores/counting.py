"""Contingency tables of weighted rows: by bit sets while the cells are few, row by row beyond.

A counter remembers how the last list of variables split the rows, so lists that start alike share work.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from bn_batch.common.compiling import Array, inline, inner, intrinsic, kernel
from bn_batch.common.vectors import aligned, load
from bn_batch.sets import ONE, pack, shared_start

_LANES = 8
_MOST_BIT_LEVELS = 32
_MOST_BIT_CELLS = 768  # about where a pass over the rows becomes quicker
_STACK_BYTES = 1 << 27


class CodedRows(NamedTuple):
    """The data, also as a bit set per category. A row of weight 5 has one bit worth 1 and one worth 4."""

    codes: Array
    levels: Array
    weights: Array
    planes: Array  # (categories, words)
    first_plane: Array  # of each variable; -1 if it has too many levels
    shifts: Array  # log2 of what a bit of each word is worth


class BitCells(NamedTuple):
    path: Array  # the variables split on; the last entry is how many
    starts: Array  # the cells after d variables are bits[starts[d] : starts[d + 1]]
    bits: Array
    totals: Array


class RowCells(NamedTuple):
    path: Array
    sizes: Array  # how many cells there are after d variables
    ids: Array  # (depth, rows); depths past the last share it
    slots: Array
    keys: Array


class Counter(NamedTuple):
    by_bits: BitCells
    by_rows: RowCells
    counts: Array


def make_rows(codes: Array, levels: Array, weights: Array) -> CodedRows:
    groups = [np.flatnonzero(weights >> bit & 1) for bit in range(int(weights.max()).bit_length())]
    words = [-(-len(group) // 64) for group in groups]
    shifts = np.zeros(-(-sum(words) // _LANES) * _LANES, np.uint64)
    shifts[: sum(words)] = np.repeat(np.arange(len(groups)), words)
    plane_counts = np.where(levels <= _MOST_BIT_LEVELS, levels, 0)
    # Plane 0 holds every row.
    first_plane = np.where(plane_counts > 0, 1 + np.cumsum(plane_counts) - plane_counts, -1)
    planes = aligned((1 + int(plane_counts.sum()), len(shifts)), shifts.dtype)
    planes[:] = 0
    for bit, group in enumerate(groups):
        first = sum(words[:bit])
        planes[0, first : first + words[bit]] = pack(np.ones((1, len(group)), bool))[0, : words[bit]]
        _fill_planes(planes, first_plane, codes, levels, group, first)
    return CodedRows(codes, levels, weights, planes, first_plane, shifts)


def make_counter(rows: CodedRows) -> Counter:
    variables, length = rows.codes.shape
    words = len(rows.shifts)
    capacity = min(4 * _MOST_BIT_CELLS, max(16, _STACK_BYTES // (8 * words)))
    by_bits = BitCells(
        np.zeros(variables + 1, np.int64),
        np.zeros(variables + 2, np.int64),
        aligned((capacity, words), rows.planes.dtype),
        np.zeros(capacity, np.int64),
    )
    by_bits.starts[1], by_bits.bits[0], by_bits.totals[0] = 1, rows.planes[0], rows.weights.sum()
    depths = min(variables + 2, max(5, _STACK_BYTES // (4 * length)))
    slots = 2 << length.bit_length()
    by_rows = RowCells(
        np.zeros(variables + 1, np.int64),
        np.ones(variables + 2, np.int64),
        np.zeros((depths, length), np.uint32),
        np.zeros(slots, np.uint32),
        np.zeros(length + 1, np.uint64),
    )
    return Counter(by_bits, by_rows, np.zeros(max(length, 2 * _MOST_BIT_CELLS + capacity), np.int64))


@kernel
def _fill_planes(
    planes: Array, first_plane: Array, codes: Array, levels: Array, group: Array, first_word: int
) -> None:
    block = np.empty(64, np.uint16)
    for variable in range(len(codes)):
        for start in range(0, len(group) if first_plane[variable] >= 0 else 0, 64):
            length, word = min(64, len(group) - start), first_word + (start >> 6)
            block[:] = _MOST_BIT_LEVELS
            for place in range(length):
                block[place] = codes[variable, np.uint64(group[start + place])]
            for level in range(levels[variable]):
                bits = np.uint64(0)
                for place in range(64):
                    bits |= np.uint64(block[place] == level) << np.uint64(place)
                planes[first_plane[variable] + level, word] = bits


@intrinsic
def _common_weight(_context: Any, left: Any, right: Any, shifts: Any) -> Any:
    """sum(popcount(left & right) << shifts), in whole vectors: LLVM's own loop is slow on short arrays."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        vector = ir.VectorType(word, _LANES)
        length = context.make_array(shifts)(context, builder, args[2]).nitems

        def call(name: str, result: Any, value: Any) -> Any:
            function = ir.FunctionType(result, [vector])
            return builder.call(cgutils.get_or_insert_function(builder.module, function, name), [value])

        total = cgutils.alloca_once_value(builder, ir.Constant(vector, None))
        with cgutils.for_range_slice(builder, word(0), length, word(_LANES)) as (index, _):
            arrays = zip(signature.args, args, strict=True)
            one, other, shift = (load(context, builder, *array, index, _LANES) for array in arrays)
            bits = call(f"llvm.ctpop.v{_LANES}i64", vector, builder.and_(one, other))
            builder.store(builder.add(builder.load(total), builder.shl(bits, shift)), total)
        return call(f"llvm.vector.reduce.add.v{_LANES}i64", word, builder.load(total))

    return types.int64(left, right, shifts), generate


@inline
def _suits_bits(rows: CodedRows, cells: int, variable: int) -> bool:
    pairs = cells * (rows.levels[variable] - 1)
    quicker = pairs * (len(rows.shifts) + 32) <= 16 * len(rows.weights) + 512
    return rows.first_plane[variable] >= 0 and pairs <= _MOST_BIT_CELLS and quicker


@inline
def counting_work(rows: CodedRows, cells: float) -> float:
    """Roughly the nanoseconds that a table with so many cells takes."""
    return min(cells * (1.5 + 0.025 * len(rows.shifts)), 1.5 * len(rows.weights))


@inline
def _split_bits(rows: CodedRows, cells: BitCells, variables: Array, size: int) -> bool:
    """Split the rows by variables[:size], or return False if bit sets do not suit that."""
    for depth in range(shared_start(cells.path, variables, size), size):
        variable = variables[depth]
        first, last = cells.starts[depth], cells.starts[depth + 1]
        most = (last - first) * rows.levels[variable]
        if not _suits_bits(rows, last - first, variable) or last + most > len(cells.totals):
            return False
        end = last
        for cell in range(first, last):
            source = cells.bits[cell]
            for level in range(rows.levels[variable]):
                plane = rows.planes[rows.first_plane[variable] + level]
                cells.totals[end] = _common_weight(source, plane, rows.shifts)
                if cells.totals[end]:
                    target = cells.bits[end]
                    for word in range(len(plane)):
                        target[word] = source[word] & plane[word]
                    end += 1
        cells.starts[depth + 2] = end
        cells.path[depth] = variable
        cells.path[-1] = depth + 1
    return True


@inner
def split_rows(rows: CodedRows, cells: RowCells, variables: Array, size: int) -> int:
    """Number each row's cell of variables[:size] from 0. Returns the row of `cells.ids` that holds it."""
    deepest = len(cells.ids) - 1
    shared = shared_start(cells.path, variables, size)
    if shared < cells.path[-1] and shared >= deepest:
        shared = deepest - 1
    for depth in range(shared, size):
        variable = variables[depth]
        before, after = cells.ids[min(depth, deepest)], cells.ids[min(depth + 1, deepest)]
        codes, levels = rows.codes[variable], np.uint64(rows.levels[variable])
        possible = cells.sizes[depth] * rows.levels[variable]
        hashed = possible > len(cells.slots)
        cells.slots[: min(possible, len(cells.slots))] = 0
        last_slot = np.uint64(len(cells.slots) - 1)
        count = 0
        for row in range(len(codes)):
            key = slot = np.uint64(before[row]) * levels + np.uint64(codes[row])
            if hashed:
                slot = ((key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & last_slot
                while cells.slots[slot] and cells.keys[cells.slots[slot]] != key:
                    slot = (slot + ONE) & last_slot
            if not cells.slots[slot]:
                count += 1
                cells.slots[slot] = count
                cells.keys[count] = key
            after[row] = cells.slots[slot] - 1
        cells.sizes[depth + 1] = count
        cells.path[depth] = variable
        cells.path[-1] = depth + 1
    return min(size, deepest)


@inner
def count_cells(rows: CodedRows, counter: Counter, variables: Array, size: int) -> int:
    """Write the table of variables[:size] to `counter.counts`, and return its length. Cells may be empty."""
    counts, last = counter.counts, variables[size - 1]
    levels = rows.levels[last]
    cells = counter.by_bits
    if _split_bits(rows, cells, variables, size - 1):
        first, end = cells.starts[size - 1], cells.starts[size]
        if _suits_bits(rows, end - first, last):
            length = 0
            for cell in range(first, end):
                rest = cells.totals[cell]
                for plane in range(rows.first_plane[last], rows.first_plane[last] + levels - 1):
                    counts[length] = _common_weight(cells.bits[cell], rows.planes[plane], rows.shifts)
                    rest -= counts[length]
                    length += 1
                counts[length] = rest
                length += 1
            return length

    ids = counter.by_rows.ids[split_rows(rows, counter.by_rows, variables, size - 1)]
    length = counter.by_rows.sizes[size - 1] * levels
    if length <= len(ids):
        counts[:length] = 0
        codes = rows.codes[last]
        for row in range(len(ids)):
            counts[np.uint64(ids[row]) * np.uint64(levels) + np.uint64(codes[row])] += rows.weights[row]
    else:
        ids = counter.by_rows.ids[split_rows(rows, counter.by_rows, variables, size)]
        length = counter.by_rows.sizes[size]
        counts[:length] = 0
        for row in range(len(ids)):
            counts[ids[row]] += rows.weights[row]
    return length
