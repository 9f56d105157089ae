"""Between Arrow and NumPy.

pyarrow's own conversions import pandas where it is installed, which would double the start-up time, so
buffers are wrapped directly.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa


def is_numeric(kind: pa.DataType) -> bool:
    return kind.id in _NUMERIC


def to_numpy(column: pa.Array) -> np.ndarray:
    """A numeric or Boolean column. Where it is null the value is arbitrary."""
    if pa.types.is_boolean(column.type):
        bits = np.frombuffer(column.buffers()[1] or b"", np.uint8)[column.offset // 8 :]
        first = column.offset % 8
        return np.unpackbits(bits, count=first + len(column), bitorder="little")[first:].view(bool)
    dtype = _NUMERIC[column.type.id]
    return np.frombuffer(column.buffers()[1] or b"", dtype, len(column), column.offset * dtype.itemsize)


def to_floats(column: pa.Array) -> np.ndarray:
    """A copy of a numeric column, with NaN for null."""
    values = to_numpy(column).astype(np.float64)
    if column.null_count:
        values[to_numpy(column.is_null())] = np.nan
    return values


def to_matrix(batch: pa.RecordBatch) -> np.ndarray:
    """Numeric columns side by side, with NaN for null."""
    try:  # by column: NumPy transposes three times as fast as pyarrow
        return np.asarray(batch.to_tensor(row_major=False))
    except pa.ArrowTypeError:
        return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False))


def from_numpy(values: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    valid = _bits(~missing) if missing is not None and missing.any() else None
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def from_floats(values: np.ndarray, kind: pa.DataType) -> pa.Array:
    """The reverse of `to_floats`, for float64 or any type of 64-bit integers."""
    missing = np.isnan(values)
    if pa.types.is_floating(kind):
        return from_numpy(values, missing)
    return from_numpy(np.where(missing, 0, values).astype(np.int64), missing).view(kind)


def from_texts(texts: Iterable[str | None]) -> pa.Array:
    """An empty text becomes null."""
    encoded = [text.encode(errors="replace") if text else b"" for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    data = pa.py_buffer(b"".join(encoded))
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(ends), data, _bits(np.diff(ends) > 0))


def text_bytes(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of a string column, and where each text starts and ends in them."""
    _, ends, data = texts.buffers()
    return np.frombuffer(data or b"", np.uint8), np.frombuffer(
        ends, np.int32, len(texts) + 1, 4 * texts.offset
    )


def owned(data: bytes) -> pa.Buffer:
    """pyarrow's threads may be the last to hold their input. Were it Python's, they would need the GIL to
    let go of it, and asking for that while the interpreter exits aborts the process."""
    copy = pa.allocate_buffer(len(data))
    memoryview(copy).cast("B")[:] = data
    return copy


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


_NUMERIC = {
    pa.from_numpy_dtype(dtype).id: dtype
    for dtype in map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"])
}
