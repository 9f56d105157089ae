"""Operations on 64 examples at once. LLVM lowers them to whatever vector width the processor has."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bn_batch.common.compiling import helper, intrinsic
from bn_batch.common.vectors import address, load, repeat

WORD = 64
TILE = 16
_REALS = 8  # compared at once. LLVM gathers the bits of longer vectors by slow shuffles
_BITS = ir.IntType(WORD)


@intrinsic
def violating(
    typing: Any, values: Any, left: Any, right: Any, low: Any, high: Any, absolute: Any, flip: Any
) -> Any:
    """Bit i says that `values.flat[left + i] - values.flat[right + i]`, or its size, is from low to high.

    With `flip` -1 it says the opposite. It is never set where a value is missing.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def sides(start: Any, lanes: int) -> list[Any]:
            offsets = (builder.add(offset, start) for offset in args[1:3])
            return [load(context, builder, values, args[0], offset, lanes) for offset in offsets]

        if isinstance(values.dtype, types.Float):
            return _violating_reals(builder, sides, *args[3:])
        return _violating_integers(builder, sides(_BITS(0), WORD), *args[3:])

    whole, number = types.int64, values.dtype
    return whole(values, whole, whole, number, number, types.boolean, whole), generate


def _violating_integers(builder: Any, sides: Any, low: Any, high: Any, absolute: Any, flip: Any) -> Any:
    difference, opposite = builder.sub(*sides), builder.sub(*sides[::-1])
    distance = builder.select(builder.icmp_signed(">", difference, opposite), difference, opposite)
    value = builder.select(absolute, distance, difference)
    lows, highs = repeat(builder, low, WORD), repeat(builder, high, WORD)
    # Below `low` the subtraction wraps round, so one comparison tests both ends.
    inside = builder.icmp_unsigned("<=", builder.sub(value, lows), builder.sub(highs, lows))
    possible = builder.sext(builder.icmp_signed("<=", low, high), _BITS)
    return builder.xor(builder.and_(builder.bitcast(inside, _BITS), possible), flip)


def _violating_reals(builder: Any, sides: Any, low: Any, high: Any, absolute: Any, flip: Any) -> Any:
    """Every comparison with NaN is false, so a missing value needs no test of its own."""
    kept = builder.lshr(_BITS(-1), builder.zext(absolute, _BITS))  # all bits, or all but the sign
    kept, low, high = (repeat(builder, number, _REALS) for number in (kept, low, high))
    bits, compare = cgutils.alloca_once_value(builder, _BITS(0)), builder.fcmp_ordered
    tests = ("<", ">", builder.or_), (">=", "<=", builder.and_)
    with builder.if_else(builder.trunc(flip, ir.IntType(1))) as branches:
        for branch, (to_low, to_high, join) in zip(branches, tests, strict=True):
            with branch, cgutils.for_range_slice(builder, _BITS(0), _BITS(WORD), _BITS(_REALS)) as (start, _):
                difference = builder.bitcast(builder.fsub(*sides(start, _REALS)), kept.type)
                value = builder.bitcast(builder.and_(difference, kept), low.type)
                found = join(compare(to_low, value, low), compare(to_high, value, high))
                some = builder.zext(builder.bitcast(found, ir.IntType(_REALS)), _BITS)
                builder.store(builder.or_(builder.load(bits), builder.shl(some, start)), bits)
    return builder.load(bits)


def _matcher(lanes: int) -> Any:
    def matching(typing: Any, words: Any, start: Any, mask: Any, value: Any) -> Any:
        """Bit i says that `words.flat[start + i] & mask == value`."""

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            masks, values = (repeat(builder, argument, lanes) for argument in args[2:])
            masked = builder.and_(load(context, builder, words, args[0], args[1], lanes), masks)
            bits = builder.bitcast(builder.icmp_signed("==", masked, values), ir.IntType(lanes))
            return builder.zext(bits, _BITS)

        return types.int64(words, types.int64, types.int64, types.int64), generate

    return intrinsic(matching)


matching, matching_eight = _matcher(WORD), _matcher(8)


@intrinsic
def transpose_tile(typing: Any, source: Any, target: Any, row: Any, column: Any) -> Any:
    """Copy the square of side TILE at `source[row, column]` to `target[column, row]`, transposed."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def offsets(array_type: Any, array: Any, line: Any, place: Any) -> list[Any]:
            width = builder.extract_value(context.make_array(array_type)(context, builder, array).shape, 1)
            return [builder.add(builder.mul(builder.add(line, _BITS(i)), width), place) for i in range(TILE)]

        lines = [
            load(context, builder, source, args[0], at, TILE) for at in offsets(source, args[0], *args[2:])
        ]
        half, picks = TILE // 2, ir.VectorType(ir.IntType(32), TILE)
        zips = [picks([start + i // 2 + TILE * (i % 2) for i in range(TILE)]) for start in (0, half)]
        for _ in range(half.bit_length()):  # each round of zipping moves one bit of the row into the column
            lines = [builder.shuffle_vector(lines[i], lines[i + half], z) for i in range(half) for z in zips]
        lanes = ir.VectorType(context.get_data_type(target.dtype), TILE)
        for line, at in zip(lines, offsets(target, args[1], args[3], args[2]), strict=True):
            if source.dtype != target.dtype:
                widen = builder.sitofp if isinstance(target.dtype, types.Float) else builder.sext
                line = widen(line, lanes)
            builder.store(line, address(context, builder, target, args[1], at, lanes), align=1)

    return types.none(source, target, types.int64, types.int64), generate


@helper
def first_bits(count: int) -> int:
    """A word with its lowest `count` bits set."""
    return -1 if count >= WORD else (1 << count) - 1


def words_for(examples: int) -> int:
    return -(-examples // WORD)
