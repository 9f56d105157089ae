"""A quick reading of delimited text.

It takes only rows that can be read in one way, and gives up on the whole chunk at anything else. pyarrow then
reads that chunk, and words the error if there is one.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bn_batch.common.compiling import inline, inner, kernel, lowest_bit
from bn_batch.common.vectors import STEP, eight_bytes, places_of
from bn_batch.files import arrays
from bn_batch.files.block import Fields, Words
from bn_batch.files.decimals import with_decimals
from bn_batch.files.layout import Content, Layout
from bn_batch.sets import ONE

_LF, _CR, _SPACE, _QUOTE, _MINUS, _ZERO = b'\n\r "-0'
_INTEGERS, _WORDS, _VARIED = map(int, (Content.INTEGERS, Content.WORDS, Content.VARIED))
# A word is one spelling in one field: its first 16 bytes, its length and field, where it first occurs, its
# span, its number in the field, and its count.
_HEAD, _NECK, _KIND, _START, _SPAN, _CODE, _COUNT = range(7)
_MOST_WORDS, _MOST_PROBES, _FEW_WORDS = 1 << 16, 200, 256
_MASKS = np.array([[256 ** min(max(n - skip, 0), 8) - 1 for skip in (0, 8)] for n in range(17)], np.uint64)
_MIXERS = np.array(
    [0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0xD6E8FEB86659FD93], np.uint64
)


class _Found(NamedTuple):
    matrix: np.ndarray  # an integer, a word's number in its field, or the span of a varied text
    edges: np.ndarray  # span i, which is even, is the text from edges[i] to edges[i + 1]
    words: np.ndarray
    table: np.ndarray  # a hash table of words, in which word 0 marks a free place
    distinct: np.ndarray  # words in each field


def scan(chunk: bytes, layout: Layout, spelt: Collection[int]) -> Fields | None:
    """The fields in `spelt` stay text even if they hold numbers."""
    kinds, width = np.array(layout.contents, np.uint8), len(layout.contents)
    kinds[list(spelt)] = np.maximum(kinds[list(spelt)], _WORDS)
    worded, varied = (np.flatnonzero(kinds == kind).tolist() for kind in (_WORDS, _VARIED))
    data = np.frombuffer(chunk + b"\n" * (2 * STEP), np.uint8)
    most_rows, room = len(data) // (2 * width - len(worded) - len(varied)) + 1, _MOST_WORDS if worded else 1
    found = _Found(
        np.empty((most_rows, width), np.int32),
        np.empty(2 * (room + most_rows * len(varied)), np.int32),
        np.empty((room, 8), np.uint64),
        np.zeros(4 * room, np.uint16),
        np.zeros(width, np.uint64),
    )
    rows, count, edges = _scan(data, ord(layout.separator), kinds, found)
    if not rows:
        return None
    matrix, words = found.matrix[:rows], found.words[1:count]
    fields = Fields(matrix, {}, {})
    if not edges:
        return fields
    spans = pa.StringArray.from_buffers(edges - 1, pa.py_buffer(found.edges), pa.py_buffer(data))
    order = np.argsort(words[:, _KIND].astype(np.int32), kind="stable")
    try:
        texts = _texts(spans, words[order, _SPAN])
        if varied:
            fields = _with_varied(matrix, varied, spelt, spans, layout.decimal)
    except pa.ArrowInvalid:
        return None
    counts, start = words[order, _COUNT].tolist(), 0
    for field, size in zip(worded, found.distinct[worded].tolist(), strict=True):
        own = texts.slice(start, size)
        if size <= _FEW_WORDS and not own.null_count:
            fields.words[field] = Words(field, own.to_pylist(), counts[start : start + size])
        else:
            codes = arrays.from_numpy(matrix[:, field])
            fields.others[field] = (
                own.take(codes) if own.null_count else pa.DictionaryArray.from_arrays(codes, own, safe=False)
            )
        start += size
    may_have_empty_rows = sum(column.null_count > 0 for column in fields.others.values()) == width
    return None if may_have_empty_rows else fields


def _with_varied(
    matrix: np.ndarray, varied: list[int], spelt: Collection[int], spans: pa.Array, decimal: str
) -> Fields:
    """Measurements go into the matrix, and other varied fields become text."""
    measured = np.zeros(matrix.shape[1], bool)
    measured[[field for field in varied if field not in spelt]] = True
    numbers = _measurements(matrix, measured, spans, decimal) if measured.any() else matrix
    others = {field: _texts(spans, matrix[:, field]) for field in varied if not measured[field]}
    return Fields(numbers, others, {})


def _measurements(matrix: np.ndarray, measured: np.ndarray, spans: pa.Array, decimal: str) -> np.ndarray:
    """The matrix with the numbers of the `measured` fields. A field that holds other text loses its mark."""
    edges, data = np.frombuffer(spans.buffers()[1], np.int32), np.frombuffer(spans.buffers()[2], np.uint8)
    numbers = with_decimals(data, edges, matrix, ord(decimal), measured)
    unread = np.isnan(numbers)
    for field in np.flatnonzero(unread.any(axis=1)).tolist():
        rest = arrays.parse_numbers(_texts(spans, matrix[unread[field], field]), decimal)
        if rest is None or rest.null_count:
            measured[field] = False
        else:
            numbers[field, unread[field]] = arrays.to_numpy(rest)
    return numbers.T if measured.any() else matrix


def _texts(spans: pa.Array, chosen: np.ndarray) -> pa.Array:
    texts = spans.take(arrays.from_numpy(chosen))
    ends = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1)
    letters = np.frombuffer(texts.buffers()[2], np.int8, ends[-1])
    if letters.min(initial=127) > _QUOTE and (ends[:-1] < ends[1:]).all():  # ASCII, with nothing to trim
        return texts
    if (letters == _QUOTE).any():
        raise pa.ArrowInvalid("a quote in a cell")
    texts.validate(full=True)
    return arrays.trimmed(texts)


@kernel
def recode(matrix: np.ndarray, firsts: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A copy in which each column whose `firsts` is not -1 has `codes[first + value]` for each value."""
    recoded = np.empty_like(matrix)
    for row in range(len(matrix)):
        for place in range(len(firsts)):
            value = matrix[row, place]
            recoded[row, place] = value if firsts[place] < 0 else codes[np.uint32(firsts[place] + value)]
    return recoded


@kernel
def _scan(data: np.ndarray, separator: int, kinds: np.ndarray, found: _Found) -> tuple[int, int, int]:
    return _cells(data, separator, kinds, found)  # which counts no references


@inline
def _cells(data: np.ndarray, separator: int, kinds: np.ndarray, found: _Found) -> Any:
    """The numbers of rows (0 on giving up), words and edges. `data` ends with two steps of line feeds.

    The ends of cells come from bit masks, since a branch on each byte would guess wrong at every word.
    Unsigned positions spare each access numba's test for a negative index.
    """
    matrix, words, last = found.matrix, found.words, np.uint64(len(kinds) - 1)
    zero = rows = field = start = quoted = edges = np.uint64(0)
    count = ONE
    for step in range(0, len(data) - STEP, STEP):
        base = np.uint64(step)
        quoted = places_of(data, base, _QUOTE) ^ quoted >> np.uint64(63)
        for shift in range(6):  # leaves the bits that follow an odd number of quotes
            quoted ^= quoted << np.uint64(1 << shift)
        ends = (
            places_of(data, base, separator) & ~quoted
            | places_of(data, base, _LF)
            | places_of(data, base, _CR)
        )
        while ends:
            end = base + np.uint64(lowest_bit(ends))
            ends &= ends - ONE
            if end == start and not field and data[end] != separator:
                start += ONE
                continue
            if (data[end] == separator) == (field == last):
                return 0, 0, 0
            if kinds[field] == _WORDS:
                place, word = _find(data, start, end - start, field, found)
                if not word:
                    if place < 0 or count == len(words):
                        return 0, 0, 0
                    word = found.table[place] = count
                    _add(data, start, end - start, field, word, edges, found)
                    count, edges = count + ONE, _mark(data, start, end, edges, found)
                words[word, _COUNT] += ONE
                matrix[rows, field] = words[word, _CODE]
            elif kinds[field] == _VARIED:
                matrix[rows, field], edges = edges, _mark(data, start, end, edges, found)
            elif end - start == ONE and np.uint8(data[start] - _ZERO) < 10:
                matrix[rows, field] = data[start] - _ZERO
            else:
                is_integer, matrix[rows, field] = _integer(data, start, end)
                if not is_integer:
                    return 0, 0, 0
            start = end + ONE
            rows, field = (rows + ONE, zero) if field == last else (rows, field + ONE)
    return np.int64(rows), np.int64(count), np.int64(edges)


@inline
def _bare(data: np.ndarray, start: Any, end: Any) -> Any:
    """A cell less the spaces before it and the quotes around it."""
    while data[start] == _SPACE:
        start += ONE
    if data[start] == _QUOTE and end > start + ONE and data[end - ONE] == _QUOTE:
        return start + ONE, end - ONE
    return start, end


@inline
def _mark(data: np.ndarray, start: Any, end: Any, edges: Any, found: _Found) -> Any:
    found.edges[edges], found.edges[edges + ONE] = _bare(data, start, end)
    return edges + ONE + ONE


@inline
def _integer(data: np.ndarray, start: Any, end: Any) -> Any:
    start, end = _bare(data, start, end)
    negative = data[start] == _MINUS
    at = start = start + np.uint64(negative)
    value = 0
    while np.uint8(data[at] - _ZERO) < 10:
        value = 10 * value + (data[at] - _ZERO)
        at += ONE
    digits = at - start
    while data[at] == _SPACE:
        at += ONE
    return at == end and 0 < digits <= 9, -value if negative else value


@inline
def _key(data: np.ndarray, start: Any, length: Any, field: Any) -> Any:
    kept = min(length, np.uint64(16))
    head = eight_bytes(data, start) & _MASKS[kept, 0]
    return head, eight_bytes(data, start + np.uint64(8)) & _MASKS[kept, 1], length << np.uint64(32) | field


@inline
def _find(data: np.ndarray, start: Any, length: Any, field: Any, found: _Found) -> Any:
    """A word's place in the table, or -1 if that is too crowded; and the word, or 0 if it is new."""
    head, neck, kind = _key(data, start, length, field)
    hashed, words = head * _MIXERS[0] + neck * _MIXERS[1] + kind * _MIXERS[2], found.words
    if length > 16:
        hashed = _hash_of_rest(data, start, length, hashed)
    for probe in range(_MOST_PROBES):
        place = (hashed >> np.uint64(46)) + np.uint64(probe) & np.uint64(len(found.table) - 1)
        word = np.uint64(found.table[place])
        differ = words[word, _HEAD] ^ head | words[word, _NECK] ^ neck | words[word, _KIND] ^ kind
        if not word or (
            not differ and (length <= 16 or _same_rest(data, start, words[word, _START], length))
        ):
            return np.int64(place), word
    return -1, np.uint64(0)


@inner
def _hash_of_rest(data: np.ndarray, start: Any, length: Any, hashed: Any) -> Any:
    at, final = start + np.uint64(16), start + length - np.uint64(8)
    while at < final:
        hashed, at = (
            (hashed ^ hashed >> np.uint64(32) ^ eight_bytes(data, at)) * _MIXERS[0],
            at + np.uint64(8),
        )
    return hashed + eight_bytes(data, final) * _MIXERS[3]


@inner
def _same_rest(data: np.ndarray, start: Any, other: Any, length: Any) -> bool:
    at, final = np.uint64(16), length - np.uint64(8)
    while at < final and eight_bytes(data, start + at) == eight_bytes(data, other + at):
        at += np.uint64(8)
    return at >= final and eight_bytes(data, start + final) == eight_bytes(data, other + final)


@inline
def _add(data: np.ndarray, start: Any, length: Any, field: Any, word: Any, span: Any, found: _Found) -> None:
    words = found.words
    words[word, _HEAD], words[word, _NECK], words[word, _KIND] = _key(data, start, length, field)
    words[word, _START], words[word, _SPAN] = start, span
    words[word, _CODE], words[word, _COUNT] = found.distinct[field], 0
    found.distinct[field] += ONE
