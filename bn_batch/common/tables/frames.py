"""Data frames, arrays and Python objects as Arrow."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown, tidy_name
from bn_batch.common.tables import arrays
from bn_batch.common.tables.block import RowBlock, Table, flattened, row_number, shifted

_CELLS_PER_BLOCK = 1 << 22
_NATIVE = {
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({str}): pa.string(),
}


class Frame(Table):
    """A NumPy array (columns `x[0]`, `x[1]`, ...), a dict of columns, a list of dicts, or a data frame."""

    def __init__(self, frame: Any) -> None:
        try:
            table = _to_arrow(frame)
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"the table cannot be read: {error}") from None
        if table is None:
            raise InputError(
                "expected a table, with a row per example (NumPy, pandas, Polars or Arrow), and got "
                + shown(frame)
            )
        step = max(256, _CELLS_PER_BLOCK // max(1, table.num_columns))
        parts = (table.slice(start, step).combine_chunks() for start in range(0, len(table), step))
        self._batches = [flattened(batch) for part in parts for batch in part.to_batches()]
        super().__init__("", (self._batches[0] if self._batches else table).schema.names)

    def blocks(self, text: Collection[str] = ()) -> Iterator[RowBlock]:
        done = 0
        for batch in self._batches:
            yield RowBlock(batch, shifted(row_number, done))
            done += len(batch)


def _to_arrow(frame: Any) -> pa.Table | None:
    if isinstance(frame, pa.Table):
        return frame
    if type(frame).__module__.partition(".")[0] == "pandas" and hasattr(frame, "columns"):
        # The index names the rows; it is not a variable.
        return pa.table([_column(column) for _, column in frame.items()], list(map(str, frame.columns)))
    if hasattr(frame, "to_arrow") and hasattr(frame, "columns"):
        return frame.to_arrow()
    if isinstance(frame, Mapping):
        return pa.table({str(name): _column(column) for name, column in frame.items()})
    if hasattr(frame, "__arrow_c_stream__"):
        return pa.table(frame)
    if isinstance(frame, list) and frame and isinstance(frame[0], Mapping):
        return pa.table(batch_of([dotted(row) for row in frame]))
    array = frame if isinstance(frame, np.ndarray) else np.asarray(frame, object)
    if array.dtype.names:
        return pa.table({name: _column(array[name]) for name in array.dtype.names})
    return pa.table({f"x[{k}]": _column(c) for k, c in enumerate(array.T)}) if array.ndim == 2 else None


def _column(values: Any) -> pa.Array | pa.ChunkedArray:
    if type(values) is np.ndarray and values.ndim > 1:
        lists = pa.array(values.ravel())
        for length in values.shape[:0:-1]:
            lists = pa.FixedSizeListArray.from_arrays(lists, length)
        return lists
    if isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object):
        gaps = values.isna() if hasattr(values, "isna") else np.ma.getmaskarray(np.empty(len(values)))
        gaps = np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else gaps
        return column_of([None if gap else value for value, gap in zip(values, gaps, strict=True)])
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)


def column_of(values: Sequence[Any]) -> pa.Array:
    """Values of several types become text, which reads back as each would alone."""
    types = frozenset(map(type, values)) - {type(None)}
    with suppress(pa.ArrowException, OverflowError, UnicodeError, TypeError):
        if types in _NATIVE:
            return pa.array(values, _NATIVE[types])
        if any(issubclass(kind, list | tuple | Mapping | np.ndarray) for kind in types):
            return pa.array([value.tolist() if isinstance(value, np.ndarray) else value for value in values])
    return arrays.from_texts(map(_spelt, values))


def _spelt(value: Any) -> str | None:
    if hasattr(value, "total_seconds"):
        value = value.total_seconds()
    if value is None or (str(value) in ("nan", "NaT", "<NA>") and not isinstance(value, str)):
        return None
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return str(int(value) if whole else value)


def dotted(document: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Nested objects as one: `{"buyer": {"country": "DE"}}` is `{"buyer.country": "DE"}`."""
    flat: dict[str, Any] = {}
    for key, value in document.items():
        if isinstance(value, dict):
            flat |= dotted(value, f"{prefix}{tidy_name(str(key))}.")
        else:
            flat[prefix + tidy_name(str(key))] = value
    return flat


def batch_of(rows: Sequence[Mapping[str, Any]]) -> pa.RecordBatch:
    """A field that a row lacks is null there."""
    names = list(dict.fromkeys(name for keys in dict.fromkeys(map(tuple, rows)) for name in keys))
    return pa.RecordBatch.from_arrays([column_of([row.get(name) for row in rows]) for name in names], names)
