"""Operations on 64 examples at once. LLVM lowers them to whatever vector width the processor has."""

from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

WORD = 64
_BITS = ir.IntType(WORD)

# For loops that allocate nothing: without reference counting, passing arrays to a helper is free.
kernel = njit(cache=True, nogil=True, _nrt=False, error_model="numpy")
helper = njit(inline="always", _nrt=False, error_model="numpy")


def _load(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    lanes = ir.VectorType(context.get_data_type(array_type.dtype), WORD)
    return builder.load(builder.bitcast(builder.gep(data, [offset]), lanes.as_pointer()), align=1, typ=lanes)


def _repeat(builder: Any, value: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(value.type, WORD), None)
    first = builder.insert_element(lanes, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, lanes, ir.Constant(ir.VectorType(ir.IntType(32), WORD), None))


@intrinsic
def popcount(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The place of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def within(typing: Any, values: Any, left: Any, right: Any, low: Any, high: Any, absolute: Any) -> Any:
    """Bit i says that `low <= values.flat[left + i] - values.flat[right + i] <= high`, or its absolute value."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        real = isinstance(values.dtype, types.Float)
        subtract, compare = (
            (builder.fsub, builder.fcmp_ordered) if real else (builder.sub, builder.icmp_signed)
        )
        first, second = (_load(context, builder, values, args[0], offset) for offset in args[1:3])
        difference, opposite = subtract(first, second), subtract(second, first)
        distance = builder.select(compare(">", difference, opposite), difference, opposite)
        value = builder.select(args[5], distance, difference)
        above = compare(">=", value, _repeat(builder, args[3]))
        return builder.bitcast(builder.and_(above, compare("<=", value, _repeat(builder, args[4]))), _BITS)

    return types.int64(values, types.int64, types.int64, values.dtype, values.dtype, types.boolean), generate


@intrinsic
def disjoint(typing: Any, masks: Any, start: Any, mask: Any) -> Any:
    """Bit i says that `masks.flat[start + i] & mask == 0`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shared = builder.and_(_load(context, builder, masks, args[0], args[1]), _repeat(builder, args[2]))
        return builder.bitcast(builder.icmp_signed("==", shared, ir.Constant(shared.type, None)), _BITS)

    return types.int64(masks, types.int64, types.int64), generate


@intrinsic
def word_at(typing: Any, data: Any, start: Any) -> Any:
    """The eight bytes from `data.flat[start]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.gep(context.make_array(data)(context, builder, args[0]).data, [args[1]])
        return builder.load(builder.bitcast(first, _BITS.as_pointer()), align=1, typ=_BITS)

    return types.uint64(data, types.int64), generate


@helper
def first_bits(count: int) -> int:
    """A word with its lowest `count` bits set."""
    return -1 if count >= WORD else (1 << count) - 1


def words_for(examples: int) -> int:
    return -(-examples // WORD)
