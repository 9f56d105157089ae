"""What every decoder yields."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import element_name, shown, tidy_name
from bn_batch.common.tables import arrays, cells

MAX_COLUMNS = 200_000
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class RowBlock(NamedTuple):
    """Some consecutive rows. A column has whatever type its format gave it."""

    batch: pa.RecordBatch
    where: Callable[[int], str]  # a row's place, for a message: "a.csv, line 7"


def row_number(row: int) -> str:
    return f"row {row}"


def shifted(where: Callable[[int], str], first: int) -> Callable[[int], str]:
    return lambda row: where(first + row)


@contextmanager
def reading_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """For generators. These threads are never joined: the collector may close an abandoned generator while
    `threading` holds the lock that a join takes."""
    threads = ThreadPoolExecutor(count, "read")
    try:
        yield threads
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def read_ahead[T](items: Iterator[T]) -> Iterator[T]:
    """The next item is made in another thread, while the caller works on this one."""
    with reading_threads(1) as reader:
        ahead = reader.submit(next, items, None)
        try:
            while (item := ahead.result()) is not None:
                ahead = reader.submit(next, items, None)
                yield item
        finally:
            wait([ahead])  # so that the source is free for another pass


class Table(ABC):
    """`notes` tell the user what was passed over. With no `names` it is sparse: blocks differ in columns."""

    decimal = "."
    has_categoricals = True  # a dictionary is the user's word that a column holds categories
    forgiving = False  # a stray cell is refused later, with its row alone

    def __init__(self, name: str, names: Sequence[str] | None = None) -> None:
        self.name, self.names, self.sparse = name, list(names or ()), names is None
        self.notes: list[str] = []
        self.gaps: set[str] = set()  # the words for missing numbers that the decoder itself has read
        if names is not None and (fault := naming_fault(names)):
            raise self.error(fault)

    @abstractmethod
    def blocks(self, text: Collection[str] = ()) -> Iterator[RowBlock]:
        """The rows, in flat memory. The columns in `text` keep their spelling even if they hold numbers."""

    def error(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}" if self.name else message)


def naming_fault(names: Sequence[str]) -> str | None:
    """Why a table cannot have these columns, if it cannot."""
    if len(names) > MAX_COLUMNS:
        return f"the table has {len(names):,} columns and the limit is {MAX_COLUMNS:,}"
    if not names:
        return "the table has no named column"
    name, count = Counter(names).most_common(1)[0]
    return f"{count} columns are named {shown(name)}; give each its own name" if count > 1 else None


def flattened(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Give each field and element its own column, with a tidy name: `buyer.country`, `grid[0,0]`.

    Lists stay as they are unless they hold plain values, all in one shape.
    """
    names = [tidy_name(name) for name in batch.schema.names]
    if not any(kind.num_fields or isinstance(kind, pa.BaseExtensionType) for kind in batch.schema.types):
        return batch.rename_columns(names)
    named = [pair for name, column in zip(names, batch.columns, strict=True) for pair in _parts(name, column)]
    return pa.RecordBatch.from_arrays([column for _, column in named], [name for name, _ in named])


def _parts(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if pa.types.is_struct(column.type) and column.type.num_fields:
        for field, part in zip(column.type, column.flatten(), strict=True):
            yield from _parts(f"{name}.{tidy_name(field.name)}", part)
        return
    values, shape = _elements(column.drop_null() if column.type.num_fields else column)
    if not shape or values.type.num_fields or (size := math.prod(shape)) > MAX_COLUMNS:
        yield name, column
        return
    names = (element_name(name, position) for position in np.ndindex(*shape))
    if arrays.is_numeric(values.type) and not (values.null_count or column.null_count):
        numbers = arrays.to_numpy(values)
        if numbers.dtype == np.int64 and -128 <= numbers.min() <= numbers.max() < 128:  # less to move about
            numbers = numbers.astype(np.int8)
        dealt = arrays.from_numpy(numbers.reshape(-1, size).T.ravel())
        yield from zip(names, (dealt.slice(k * len(column), len(column)) for k in range(size)), strict=True)
        return
    absent = arrays.to_numpy(column.is_null())
    starts = (np.cumsum(~absent) - 1) * size
    values = values.cast(pa.string()) if pa.types.is_string_view(values.type) else values
    for place, element in enumerate(names):
        yield element, values.take(arrays.from_numpy(starts + place, absent))


def _elements(column: pa.Array) -> tuple[pa.Array, list[int]]:
    """The values in nested lists, and their one shape, which is empty if they have none."""
    if isinstance(column.type, pa.FixedShapeTensorType) and not column.type.permutation:
        values, shape = _elements(column.storage)
        return values, shape and column.type.shape
    shape = []
    while isinstance(column.type, _LISTS):
        lengths = pc.min_max(pc.list_value_length(column)).as_py()
        if column.null_count or not lengths["min"] or lengths["min"] != lengths["max"]:
            return column, []
        shape.append(lengths["min"])
        column = column.flatten()
    return column, shape


def without_empty_rows(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, np.ndarray]:
    """Also says which rows are kept."""
    kept = np.zeros(len(batch), bool)
    for column in sorted(
        batch.columns, key=lambda column: pa.types.is_string(column.type)
    ):  # the slowest last
        if pa.types.is_string(column.type) or pa.types.is_dictionary(column.type):
            texts, places = cells.distinct_texts(cells.plain(column))
            kept |= arrays.to_numpy(texts.is_valid())[places]
        else:
            kept |= arrays.to_numpy(column.is_valid())
        if kept.all():
            return batch, kept
    return batch.filter(arrays.from_numpy(kept)) if batch.num_columns else batch, kept
