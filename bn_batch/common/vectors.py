"""LLVM vectors for kernels. Nothing is checked: an array must go on for as far as a load reaches."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir

_CACHE_LINE = 64  # bytes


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


def aligned(shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """An empty array that starts on a cache line. Vector loads that straddle two are a third slower."""
    memory = np.empty(shape[0] * shape[1] * dtype.itemsize + _CACHE_LINE, np.uint8)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # quicker than `memory.ctypes`
    return np.ndarray(shape, dtype, memory, -start % _CACHE_LINE)
