"""Rows as the journal stores them. Small values take fewer bits, which saves disk and time."""

from collections.abc import Sequence

import numpy as np

from stream_acq.problem import Problem

_BITS, _NIBBLES, _COLUMNS = "bits", "nibbles", "zstd columns"
_WORTH_COMPRESSING = 1024  # bytes


def pack(rows: np.ndarray) -> tuple[str, bytes]:
    """The name of the packing (otherwise a NumPy type), and the bytes."""
    if rows.dtype == np.int8 and rows.size:
        values = rows.reshape(-1).view(np.uint8)
        highest = values.max()
        if highest < 2:
            return _BITS, np.packbits(values).tobytes()
        if highest < 16:
            # Each byte takes one value from the first half and one from the second.
            half = (len(values) + 1) // 2
            packed = values[:half] * np.uint8(16)
            packed[: len(values) - half] |= values[half:]
            return _NIBBLES, packed.tobytes()
    if rows.dtype == np.float64 and rows.nbytes >= _WORTH_COMPRESSING:
        import pyarrow

        # Most columns of a real table hold few values, or whole numbers.
        return _COLUMNS, pyarrow.compress(rows.tobytes("F"), "zstd", asbytes=True)
    return rows.dtype.str, rows.tobytes()


def unpack(packing: str, stored: bytes, count: int, width: int) -> np.ndarray:
    """The `count` rows."""
    if packing == _COLUMNS:
        import pyarrow

        return np.frombuffer(pyarrow.decompress(stored, 8 * count * width, "zstd")).reshape(width, count).T
    if packing not in (_BITS, _NIBBLES):
        return np.frombuffer(stored, packing or np.int8).reshape(count, width)
    packed = np.frombuffer(stored, np.uint8)
    values = np.unpackbits(packed) if packing == _BITS else np.concatenate([packed >> 4, packed & 15])
    return values[: count * width].view(np.int8).reshape(count, width)


def stacked(parts: Sequence[np.ndarray], problem: Problem) -> np.ndarray:
    """As `Examples` holds rows: in the problem's type, unless some came as floats."""
    dtype = np.float64 if any(part.dtype.kind == "f" for part in parts) else problem.dtype
    rows = np.empty((sum(map(len, parts)), len(problem.cells)), dtype)
    return np.concatenate(parts, out=rows, casting="unsafe")
