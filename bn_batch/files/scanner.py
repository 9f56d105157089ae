"""A quick reading of delimited text that is mostly whole numbers and categories.

It takes only rows that can be read in one way, and gives up on the whole chunk at anything else. pyarrow then
reads that chunk, and words the error if there is one.
"""

import re

import numpy as np
import pyarrow as pa
from numba import njit

from bn_batch.files import arrays

_FIRST_LINE = re.compile(rb"[\r\n]*([^\r\n]*)")
_INTEGER = re.compile(rb' *(-?[0-9]{1,9}|"-?[0-9]{1,9}")')
_FRACTION = re.compile(rb' *"?-?[0-9]*[.,][0-9].*')
_LF, _CR, _SPACE, _QUOTE, _MINUS, _ZERO = b'\n\r "-0'
# A word is a field's distinct text: its last eight bytes, its field, its number there, and where it ends.
_TAIL, _FIELD, _CODE, _END = range(4)
_MOST_WORDS = 1 << 16
_MOST_PROBES = 200


def scan(
    chunk: bytes, separator: str, width: int, text_fields: list[int]
) -> tuple[np.ndarray, dict[int, pa.Array]] | None:
    """An int32 matrix of all fields, and those that are text instead, as they are in the first row."""
    first = next(_FIRST_LINE.finditer(chunk))[1].split(separator.encode())
    if len(first) != width or 2 * sum(bool(_FRACTION.fullmatch(cell)) for cell in first) > width:
        return None
    is_text = np.array([not _INTEGER.fullmatch(cell) for cell in first])
    is_text[text_fields] = True
    fields = np.flatnonzero(is_text).tolist()
    data = np.frombuffer(chunk if chunk.endswith(b"\n") else chunk + b"\n", np.uint8)
    matrix = np.empty((len(data) // (2 * width - len(fields)) + 1, width), np.int32)
    room = _MOST_WORDS if fields else 1
    text, words = np.empty(len(data), np.uint8), np.empty((room, 4), np.int64)
    rows, count = _scan(data, ord(separator), is_text, matrix, text, words, np.zeros(4 * room, np.int32))
    if rows <= 0:
        return None
    ends = words[:count, _END].astype(np.int32)
    spellings = pa.StringArray.from_buffers(count - 1, pa.py_buffer(ends), pa.py_buffer(text))
    try:
        spellings.validate(full=True)
    except pa.ArrowInvalid:
        return None
    spellings = arrays.trimmed(spellings)
    if spellings.null_count and len(fields) == width:  # there may be empty rows
        return None
    owners = words[1:count, _FIELD]
    by_field = spellings.take(arrays.from_numpy(np.argsort(owners, kind="stable")))
    columns, start = {}, 0
    for field, size in zip(fields, np.bincount(owners, minlength=width)[fields].tolist(), strict=True):
        own, codes = by_field.slice(start, size), arrays.from_numpy(matrix[:rows, field])
        plain = own.null_count or 4 * size > rows
        columns[field] = own.take(codes) if plain else pa.DictionaryArray.from_arrays(codes, own, safe=False)
        start += size
    return matrix[:rows], columns


@njit(cache=True, nogil=True)
def _scan(
    data: np.ndarray,
    separator: int,
    is_text: np.ndarray,
    matrix: np.ndarray,
    text: np.ndarray,
    words: np.ndarray,
    table: np.ndarray,
) -> tuple[int, int]:
    """The numbers of rows (0 on giving up) and of words. A text cell gets its word's number in `matrix`.

    `table` is a hash table of words, in which word 0 marks a free place. `data` ends with a line feed, at
    which every inner loop stops.
    """
    # Unsigned positions spare each access numba's test for a negative index.
    one, at, size = np.uint64(1), np.uint64(0), np.uint64(len(data))
    rows, count, last = 0, 1, len(is_text) - 1
    words[0, _END] = 0
    distinct = np.zeros(len(is_text), np.int64)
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
                start, tail, mixed, stop = at, 0, field, _QUOTE if quoted else separator
                while data[at] != stop and data[at] != _LF and data[at] != _CR and data[at] != _QUOTE:
                    tail, mixed = tail << 8 | data[at], (mixed ^ data[at]) * 0x100000001B3
                    at += one
                length, word = np.int64(at - start), 0
                for probe in range(_MOST_PROBES):
                    place = np.uint64(
                        (((mixed + field) * 0x5851F42D4C957F2D >> 40) + probe) & (len(table) - 1)
                    )
                    word = table[place]
                    if not word:
                        if count == len(words):
                            return 0, 0
                        begin, word = words[count - 1, _END], count
                        for k in range(length):
                            text[begin + k] = data[start + np.uint64(k)]
                        words[word, _TAIL], words[word, _FIELD] = tail, field
                        words[word, _CODE], words[word, _END] = distinct[field], begin + length
                        distinct[field] += 1
                        table[place], count = word, count + 1
                        break
                    begin = words[word - 1, _END]
                    same = words[word, _TAIL] == tail and words[word, _FIELD] == field
                    if same and words[word, _END] - begin == length:
                        for k in range(length - 8):
                            same &= text[begin + k] == data[start + np.uint64(k)]
                        if same:
                            break
                else:
                    return 0, 0
                matrix[rows, field] = words[word, _CODE]
            else:
                negative = data[at] == _MINUS
                at += np.uint64(negative)
                start, value = at, 0
                while np.uint8(data[at] - _ZERO) < 10:
                    value = 10 * value + (data[at] - _ZERO)
                    at += one
                if at == start or at - start > 9:
                    return 0, 0
                matrix[rows, field] = -value if negative else value
            if quoted:
                if data[at] != _QUOTE:
                    return 0, 0
                at += one
            if (data[at] != separator) if field < last else (data[at] != _LF and data[at] != _CR):
                return 0, 0
            at += one
        rows += 1
    return rows, count
