"""One term for each set of variables, shared by all threads without a lock.

A set is known by two independent 64-bit hashes: one picks its slot, and the other recognises it. An entry
stores the second XORed with its contents (Hyatt and Mann, 2002), so one that two threads wrote at once is
recognised by nobody. The chance of a false match is 2**-63 for each look-up.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from bn_batch.common.compiling import Array, inline, intrinsic

_MOST_SLOTS = 1 << 23
_SPREAD = 0x1E3779B97F4A7C15

Key = tuple[int, int]


class Cache(NamedTuple):
    """A hash table that overwrites when full."""

    entries: Array  # (slots, 2 or 3): the check, the term, and perhaps the occupied cells
    hashes: Array  # (variables, 2); a set's are the exclusive or of its members'


def make_cache(variables: int, sets: int, with_cells: bool) -> Cache:
    slots = min(2 << sets.bit_length(), _MOST_SLOTS)
    hashes = np.random.default_rng(0).integers(-(1 << 63), 1 << 63, (variables, 2))
    return Cache(np.zeros((slots, 2 + with_cells), np.int64), hashes)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]])


@intrinsic
def _load(_context: Any, array: Any, place: Any) -> Any:
    """`array.flat[place]`, read exactly once."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, args), "monotonic", 8)

    return types.int64(array, types.int64), generate


@intrinsic
def _prefetch(_context: Any, array: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, flag = _address(context, builder, signature, args), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.void(array, types.int64), generate


@inline
def toggled(cache: Cache, key: Key, variable: int) -> Key:
    """The key of the set with `variable` added, or taken out."""
    return key[0] ^ cache.hashes[variable, 0], key[1] ^ cache.hashes[variable, 1]


@inline
def expect(cache: Cache, key: Key) -> None:
    """Start fetching an entry: waiting for memory would take longer than counting a small table."""
    _prefetch(cache.entries, (key[0] & (len(cache.entries) - 1)) * cache.entries.shape[1])


@inline
def look_up(cache: Cache, key: Key) -> tuple[bool, int, int]:
    """Whether the set is there, its term, and its occupied cells."""
    width = cache.entries.shape[1]
    for way in range(2):
        first = ((key[0] ^ way) & (len(cache.entries) - 1)) * width
        term = _load(cache.entries, first + 1)
        cells = _load(cache.entries, first + 2) if width > 2 else 0
        if _load(cache.entries, first) ^ term ^ cells * _SPREAD == key[1]:
            return True, term, cells
    return False, 0, 0


@inline
def store(cache: Cache, key: Key, term: int, cells: int) -> None:
    slot = key[0] & (len(cache.entries) - 1)
    if cache.entries[slot, 0] and not cache.entries[slot ^ 1, 0]:
        slot ^= 1
    cache.entries[slot, 0], cache.entries[slot, 1] = key[1] ^ term ^ cells * _SPREAD, term
    if cache.entries.shape[1] > 2:
        cache.entries[slot, 2] = cells
