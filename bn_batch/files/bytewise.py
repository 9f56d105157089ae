"""Many bytes of text at once, for kernels. The text must go on for `STEP` bytes past where they look."""

from typing import Any

from llvmlite import ir
from numba import types

from bn_batch.compiled import intrinsic

STEP = 64


def _load(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.load(builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer()), align=1, typ=kind)


@intrinsic
def eight_bytes(_context: Any, data: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(context, builder, signature, args, ir.IntType(64))

    return types.uint64(data, types.uint64), generate


@intrinsic
def places_of(_context: Any, data: Any, start: Any, byte: Any) -> Any:
    """Bit i says that `data[start + i] == byte`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.VectorType(ir.IntType(8), STEP)
        one = builder.insert_element(lanes(None), args[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), STEP)(None))
        equal = builder.icmp_unsigned("==", _load(context, builder, signature, args, lanes), wanted)
        return builder.bitcast(equal, ir.IntType(STEP))

    return types.uint64(data, types.uint64, types.uint8), generate
