"""Plain decimals such as -12.345, read eight digits at a time and rounded exactly as `float` rounds them."""

from typing import Any

import numpy as np
from numba import types

from bn_batch.common.compiling import inline, intrinsic, kernel, lowest_bit
from bn_batch.common.vectors import eight_bytes, places_of
from bn_batch.sets import ONE

_MINUS, _EIGHT = ord("-"), np.uint64(8)
_MOST_DIGITS = np.uint64(19)  # which fit in a word
_POWERS = 10 ** np.arange(20, dtype=np.uint64)
_ZEROS, _PAST_NINE, _TOP_BITS = (np.uint64(byte * 0x0101010101010101) for byte in (ord("0"), 0x76, 0x80))
_BYTES, _PAIRS = np.uint64(0x00FF00FF00FF00FF), np.uint64(0x0000FFFF0000FFFF)


@kernel
def with_decimals(
    data: np.ndarray, edges: np.ndarray, matrix: np.ndarray, mark: int, measured: np.ndarray
) -> np.ndarray:
    """The matrix as floats, by column. A `measured` column holds places in `edges`, and gets their decimals.

    Any other text there becomes NaN.
    """
    numbers = np.empty(matrix.shape[::-1])
    _fill(data, edges, matrix, mark, measured, numbers)  # which counts no references
    return numbers


@inline
def _fill(
    data: np.ndarray, edges: np.ndarray, matrix: np.ndarray, mark: int, measured: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(matrix)):
        for field in range(len(out)):
            value = matrix[row, field]
            out[field, row] = _decimal(data, edges, np.uint64(value), mark) if measured[field] else value


@inline
def _decimal(data: np.ndarray, edges: np.ndarray, span: Any, mark: int) -> float:
    start, end = np.uint64(edges[span]), np.uint64(edges[span + ONE])
    negative = data[start] == _MINUS
    start += np.uint64(negative)
    point = min(start + np.uint64(lowest_bit(places_of(data, start, mark))), end)
    fraction = min(point + ONE, end)
    if not 0 < (point - start) + (end - fraction) <= _MOST_DIGITS:
        return np.nan
    digits, stray = _with_digits(np.uint64(0), data, start, point)
    digits, other_stray = _with_digits(digits, data, fraction, end)
    return np.nan if stray | other_stray else _quotient(digits, _POWERS[end - fraction]) * (1 - 2 * negative)


@inline
def _with_digits(value: Any, data: np.ndarray, start: Any, end: Any) -> Any:
    """The value with more digits behind it, and a word that is not zero if any of them is no digit."""
    stray = np.uint64(0)
    while start < end:
        count = min(end - start, _EIGHT)
        word = (eight_bytes(data, start) ^ _ZEROS) << _EIGHT * (_EIGHT - count)
        stray |= (word | word + _PAST_NINE) & _TOP_BITS
        word = (word * _POWERS[1] + (word >> _EIGHT)) & _BYTES
        word = (word * _POWERS[2] + (word >> np.uint64(16))) & _PAIRS
        value = value * _POWERS[count] + np.uint32(word * _POWERS[4] + (word >> np.uint64(32)))
        start += _EIGHT
    return value, stray


@inline
def _quotient(digits: Any, power: Any) -> float:
    """Corrected by its remainder, a quotient is off by under 2**-103 of itself before it is rounded.

    A decimal of 19 digits lies exactly halfway between two floats, or over 2**-99 of itself from there.
    """
    rounded, divisor = np.float64(digits), np.float64(power)
    rough = rounded / divisor
    if digits <= np.uint64(2**53):  # both are exact
        return rough
    return rough + (_multiply_add(-rough, divisor, rounded) + np.int64(digits - np.uint64(rounded))) / divisor


@intrinsic
def _multiply_add(_context: Any, one: Any, other: Any, added: Any) -> Any:
    """With a single rounding."""
    return types.float64(one, other, added), lambda _c, builder, _s, args: builder.fma(*args)
