"""Sets of variables as kernels hold them: bit masks of 64-bit words."""

import numpy as np

from bn_batch.common.compiling import Array, inline, lowest_bit

ONE = np.uint64(1)


@inline
def has(mask: Array, variable: int) -> bool:
    return (mask[variable >> 6] >> np.uint64(variable & 63)) & ONE != 0


@inline
def flip(mask: Array, variable: int) -> None:
    mask[variable >> 6] ^= ONE << np.uint64(variable & 63)


@inline
def is_subset(mask: Array, other: Array) -> bool:
    outside = np.uint64(0)
    for word in range(len(mask)):
        outside |= mask[word] & ~other[word]
    return outside == 0


@inline
def members(mask: Array, out: Array) -> int:
    """Write the variables of `mask` to `out` and return how many there are."""
    size = 0
    for word in range(len(mask)):
        rest = mask[word]
        while rest:
            out[size] = 64 * word + lowest_bit(rest)
            size += 1
            rest &= rest - ONE
    return size


@inline
def write_mask(mask: Array, variables: Array, size: int) -> None:
    for word in range(len(mask)):
        mask[word] = 0
    for place in range(size):
        flip(mask, variables[place])


@inline
def shared_start(path: Array, variables: Array, size: int) -> int:
    """How many of variables[:size] also begin `path`, whose last entry is its length."""
    shared = 0
    while shared < min(size, path[-1]) and path[shared] == variables[shared]:
        shared += 1
    return shared


@inline
def draw(state: Array, below: int) -> int:
    """A pseudo-random integer in [0, below), by xorshift. `state` is one non-zero uint64."""
    word = state[0]
    word ^= word << np.uint64(13)
    word ^= word >> np.uint64(7)
    word ^= word << np.uint64(17)
    state[0] = word
    return np.int64(((word >> np.uint64(32)) * np.uint64(below)) >> np.uint64(32))  # type: ignore[return-value]


def random_states(random: np.random.Generator, count: int) -> Array:
    """A row for each thread's `draw`, far enough apart not to share a cache line."""
    return random.integers(1, 1 << 63, (count, 16), np.uint64)


def words_for(variables: int) -> int:
    return max(1, -(-variables // 64))


def pack(flags: Array) -> Array:
    """Booleans (sets, variables) as masks (sets, words)."""
    packed = np.zeros((len(flags), 8 * words_for(flags.shape[1])), np.uint8)
    packed[:, : -(-flags.shape[1] // 8)] = np.packbits(flags, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack(masks: Array, variables: int) -> Array:
    """Masks (sets, words) as Booleans (sets, variables)."""
    return np.unpackbits(masks.view(np.uint8), axis=1, count=variables, bitorder="little").view(bool)
