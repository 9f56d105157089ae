"""How kernels are compiled, and the sets of variables they share: bit masks of 64-bit words."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import extending, types
from numpy.typing import NDArray

Array = NDArray[Any]
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Without reference counting, passing a tuple of arrays is free; such code cannot allocate.
INNER_OPTIONS: Any = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}

_njit: Any = numba.njit  # numba's stubs lack these options, and mistype intrinsics
intrinsic: Decorator = extending.intrinsic
kernel: Decorator = _njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
inner: Decorator = _njit(**INNER_OPTIONS)
inline: Decorator = _njit(forceinline=True, **INNER_OPTIONS)

ONE = np.uint64(1)


@intrinsic
def popcount(_context: Any, word: Any) -> Any:
    return word(word), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(types.uint64), generate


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
def draw(state: Array, below: int) -> int:
    """A pseudo-random integer in [0, below), by xorshift. `state` is one non-zero uint64."""
    word = state[0]
    word ^= word << np.uint64(13)
    word ^= word >> np.uint64(7)
    word ^= word << np.uint64(17)
    state[0] = word
    return np.int64(((word >> np.uint64(32)) * np.uint64(below)) >> np.uint64(32))  # type: ignore[return-value]


def random_state() -> Array:
    return np.array([0x9E3779B97F4A7C15], np.uint64)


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
