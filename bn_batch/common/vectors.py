"""LLVM vectors for kernels. Nothing is checked: an array must go on for as far as a load reaches."""

from typing import Any

from llvmlite import ir
from numba import types

from bn_batch.common.compiling import intrinsic

STEP = 64  # bytes searched at once


def address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, lanes: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), lanes.as_pointer())


def load(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, count: int) -> Any:
    lanes = ir.VectorType(context.get_data_type(array_type.dtype), count)
    return builder.load(address(context, builder, array_type, array, offset, lanes), align=1, typ=lanes)


def repeat(builder: Any, value: Any, count: int) -> Any:
    lanes = ir.Constant(ir.VectorType(value.type, count), None)
    first = builder.insert_element(lanes, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, lanes, ir.Constant(ir.VectorType(ir.IntType(32), count), None))


@intrinsic
def eight_bytes(_context: Any, data: Any, start: Any) -> Any:
    """The bytes from `data.flat[start]` on, as one word."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.bitcast(load(context, builder, data, args[0], args[1], 8), ir.IntType(64))

    return types.uint64(data, types.uint64), generate


@intrinsic
def places_of(_context: Any, data: Any, start: Any, byte: Any) -> Any:
    """Bit i says that `data[start + i] == byte`."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        found, wanted = load(context, builder, data, args[0], args[1], STEP), repeat(builder, args[2], STEP)
        return builder.bitcast(builder.icmp_unsigned("==", found, wanted), ir.IntType(STEP))

    return types.uint64(data, types.uint64, types.uint8), generate
