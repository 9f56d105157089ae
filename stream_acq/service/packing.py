"""Rows as the journal stores them. Small values take fewer bits, which saves disk and time."""

import numpy as np

_BITS, _NIBBLES = "bits", "nibbles"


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
    return rows.dtype.str, rows.tobytes()


def unpack(packing: str, stored: bytes, count: int) -> np.ndarray:
    """The `count` values, flat."""
    if packing not in (_BITS, _NIBBLES):
        return np.frombuffer(stored, packing)
    packed = np.frombuffer(stored, np.uint8)
    values = np.unpackbits(packed) if packing == _BITS else np.concatenate([packed >> 4, packed & 15])
    return values[:count].view(np.int8)
