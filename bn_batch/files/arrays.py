"""Arrow columns as numbers or as text.

pyarrow's own conversions to and from NumPy import pandas where it is installed, which would double the
start-up time, so buffers are wrapped directly. `pyarrow.compute` is slow to import too, and whole numbers do
without it.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from bn_batch.common.spelling import NUMBER, tidy


def to_numpy(column: pa.Array) -> np.ndarray:
    """A view of a numeric column. Where the column is null the value is arbitrary."""
    if not len(column):
        return np.empty(0, column.type.to_pandas_dtype())
    dtype = np.dtype(
        f"{'f' if pa.types.is_floating(column.type) else str(column.type)[0]}{column.type.byte_width}"
    )
    return np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)


def from_numpy(values: np.ndarray) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(data)])


def from_texts(texts: Iterable[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))


def first_true(mask: pa.Array) -> int:
    import pyarrow.compute as pc

    return pc.indices_nonzero(mask)[0].as_py()


def without_views(column: pa.Array) -> pa.Array:
    """Text as the plain string type, which every compute function takes."""
    other = pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type)
    return column.cast(pa.string()) if other else column


def as_text(column: pa.Array) -> pa.Array:
    return column if pa.types.is_dictionary(column.type) else column.cast(pa.string())


def trimmed(column: pa.Array) -> pa.Array:
    """Text without the spaces around it; null where nothing is left."""
    import pyarrow.compute as pc

    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.binary_length(column).cast(pa.bool_()), column, pa.nulls(1, column.type)[0])


def parse_numbers(column: pa.Array, decimal: str) -> pa.Array | None:
    """Trimmed text as float64, or None unless every cell is a finite number or null."""
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type):
        numbers = parse_numbers(column.dictionary, decimal)
        return None if numbers is None else numbers.take(column.indices)
    # A failing cast is slow, and text nearly always shows in the first cells.
    if not all(NUMBER[decimal].fullmatch(cell) for cell in column[:4].to_pylist() if cell):
        return None
    if decimal == ",":
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    try:
        numbers = column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return None if pc.all(pc.is_finite(numbers)).as_py() is False else numbers


def distinct_texts(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """The tidied texts of a column with no nulls, and each cell's place among them. Texts may repeat."""
    encoded = column.dictionary_encode()  # which returns a column that is encoded already
    return [tidy(text) for text in encoded.dictionary.to_pylist()], to_numpy(encoded.indices).astype(np.intp)


def count_texts(column: pa.Array) -> Counter[str]:
    texts, places = distinct_texts(column.drop_null() if column.null_count else column)
    return total_counts(texts, np.bincount(places, minlength=len(texts)).tolist())


def total_counts(texts: Iterable[str], counts: Iterable[int]) -> Counter[str]:
    totals: dict[str, int] = {}
    for text, count in zip(texts, counts, strict=True):
        if count:
            totals[text] = totals.get(text, 0) + count
    return Counter(totals)


def find_text(column: pa.Array, text: str) -> int | None:
    cells = column.to_pylist()
    return next((row for row, cell in enumerate(cells) if cell is not None and tidy(cell) == text), None)
