"""A quick reading of delimited text that is mostly whole numbers.

It takes only rows that can be read in one way, and gives up on the whole chunk at anything else. pyarrow then
reads that chunk, and words the error if there is one.
"""

import re

import numpy as np
import pyarrow as pa
from numba import njit

from bn_batch.files import arrays

_FIRST_LINE = re.compile(rb"[^\r\n]*")
_INTEGER = re.compile(rb' *(-?[0-9]{1,9}|"-?[0-9]{1,9}")')
_LF, _CR, _SPACE, _QUOTE, _MINUS, _ZERO = b'\n\r "-0'


def scan(
    chunk: bytes, separator: str, width: int, text_fields: list[int]
) -> tuple[np.ndarray, dict[int, pa.Array]] | None:
    """An int32 matrix of all fields, and those that are text instead, as they are in the first row."""
    first = _FIRST_LINE.findall(chunk[: 32 * width + 4096])[0].split(separator.encode())
    if len(first) != width:
        return None
    is_text = np.array([not _INTEGER.fullmatch(cell) for cell in first])
    is_text[text_fields] = True
    fields = np.flatnonzero(is_text).tolist()
    if len(fields) == width:
        return None
    data = np.frombuffer(chunk if chunk.endswith(b"\n") else chunk + b"\n", np.uint8)
    most = len(data) // (2 * width - len(fields)) + 1
    matrix = np.empty((most, width), np.int32)
    text, ends = np.empty(len(data) if fields else 0, np.uint8), np.zeros(most * len(fields) + 1, np.int32)
    rows = _scan(data, ord(separator), is_text, matrix, text, ends)
    if rows < 0:
        return None
    cells = pa.StringArray.from_buffers(rows * len(fields), pa.py_buffer(ends), pa.py_buffer(text))
    try:
        cells.validate(full=True)
    except pa.ArrowInvalid:
        return None
    cells, starts = arrays.trimmed(cells), np.arange(rows) * len(fields)
    return matrix[:rows], {field: cells.take(arrays.from_numpy(starts + k)) for k, field in enumerate(fields)}


@njit(cache=True, nogil=True)
def _scan(
    data: np.ndarray,
    separator: int,
    is_text: np.ndarray,
    matrix: np.ndarray,
    text: np.ndarray,
    ends: np.ndarray,
) -> int:
    """The number of rows, or -1. `data` ends with a line feed, at which every inner loop stops."""
    # Unsigned positions spare each access numba's test for a negative index.
    one, at, size = np.uint64(1), np.uint64(0), np.uint64(len(data))
    rows = cells = copied = 0
    last = len(is_text) - 1
    while at < size:
        if data[at] == _LF or data[at] == _CR:
            at += one
            continue
        for field in range(last + 1):
            digit = np.uint8(data[at] - _ZERO)
            if digit < 10 and not is_text[field] and field < last and data[at + one] == separator:
                matrix[rows, field] = digit
                at += one + one
                continue
            while data[at] == _SPACE:
                at += one
            quoted = data[at] == _QUOTE
            at += np.uint64(quoted)
            if is_text[field]:
                while data[at] not in (_LF, _CR, _QUOTE) and (quoted or data[at] != separator):
                    text[copied] = data[at]
                    copied += 1
                    at += one
                cells += 1
                ends[cells] = copied
            else:
                negative = data[at] == _MINUS
                at += np.uint64(negative)
                start, value = at, 0
                while np.uint8(data[at] - _ZERO) < 10:
                    value = 10 * value + (data[at] - _ZERO)
                    at += one
                if at == start or at - start > 9:
                    return -1
                matrix[rows, field] = -value if negative else value
            if quoted:
                if data[at] != _QUOTE:
                    return -1
                at += one
            if (data[at] != separator) if field < last else (data[at] != _LF and data[at] != _CR):
                return -1
            at += one
        rows += 1
    return rows
