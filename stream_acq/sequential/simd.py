"""Operations on 64 examples at once. LLVM lowers them to whatever vector width the processor has."""

from typing import Any

from llvmlite import ir
from numba import types

from bn_batch.common.compiling import helper, intrinsic
from bn_batch.common.vectors import address, load, repeat

WORD = 64
TILE = 16
_BITS = ir.IntType(WORD)


@intrinsic
def violating(
    typing: Any, values: Any, left: Any, right: Any, low: Any, high: Any, absolute: Any, flip: Any
) -> Any:
    """Bit i says that `values.flat[left + i] - values.flat[right + i]`, or its size, is from low to high.

    With `flip` -1 it says the opposite. It is never set where a value is missing.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        real = isinstance(values.dtype, types.Float)
        subtract, compare = (
            (builder.fsub, builder.fcmp_ordered) if real else (builder.sub, builder.icmp_signed)
        )
        first, second = (load(context, builder, values, args[0], offset, WORD) for offset in args[1:3])
        difference, opposite = subtract(first, second), subtract(second, first)
        distance = builder.select(compare(">", difference, opposite), difference, opposite)
        value = builder.select(args[5], distance, difference)
        low, high = repeat(builder, args[3], WORD), repeat(builder, args[4], WORD)
        if real:
            inside = builder.and_(compare(">=", value, low), compare("<=", value, high))
            present = builder.bitcast(compare("==", difference, difference), _BITS)
            return builder.and_(builder.xor(builder.bitcast(inside, _BITS), args[6]), present)
        # Below `low` the subtraction wraps round, so one comparison tests both ends.
        inside = builder.icmp_unsigned("<=", subtract(value, low), subtract(high, low))
        inside = builder.and_(builder.bitcast(inside, _BITS), builder.sext(compare("<=", *args[3:5]), _BITS))
        return builder.xor(inside, args[6])

    whole, number = types.int64, values.dtype
    return whole(values, whole, whole, number, number, types.boolean, whole), generate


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
