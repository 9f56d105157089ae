"""Data frames and arrays as Arrow tables."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown, tidy_name
from bn_batch.files import arrays
from bn_batch.files.table import MAX_COLUMNS, naming_fault

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def frame_to_arrow(table: Any) -> pa.Table:
    try:
        if isinstance(table, pa.Table):
            return table
        if type(table).__module__.partition(".")[0] == "pandas" and hasattr(table, "columns"):
            # The index names the rows; it is not a variable.
            return pa.Table.from_pandas(table, preserve_index=False, nthreads=1)
        if hasattr(table, "to_arrow") and hasattr(table, "columns"):
            return table.to_arrow()
        if isinstance(table, Mapping):
            return pa.table({str(name): _nested(column) for name, column in table.items()})
        if hasattr(table, "__arrow_c_stream__"):
            return pa.table(table)
        if isinstance(table, list) and table and isinstance(table[0], Mapping):
            return pa.Table.from_struct_array(pa.array(table))
        array = np.asarray(table, dtype=None if isinstance(table, np.ndarray) else object)
        if array.dtype.names:
            return pa.table({name: array[name] for name in array.dtype.names})
        if array.ndim == 2:
            masks = np.ma.getmaskarray(table).T if np.ma.isMaskedArray(table) else [None] * array.shape[1]
            return pa.table({f"x[{k}]": pa.array(c, mask=masks[k]) for k, c in enumerate(array.T)})
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"the table cannot be read: {error}; give each column one name and one type"
        ) from None
    raise InputError(
        f"expected a table, with a row per example (NumPy, pandas, Polars or Arrow), and got {shown(table)}"
    )


def _nested(column: Any) -> Any:
    """An array with more than one value per row, as a column of lists."""
    if type(column) is not np.ndarray or column.ndim < 2:
        return column
    lists = pa.array(column.ravel())
    for length in column.shape[:0:-1]:
        lists = pa.FixedSizeListArray.from_arrays(lists, length)
    return lists


def column_names(schema: pa.Schema) -> list[str]:
    names = [tidy_name(name) for name in schema.names]
    if fault := naming_fault(names):
        raise InputError(fault)
    return names


def spread_lists(batch: pa.RecordBatch, longest: int = MAX_COLUMNS) -> pa.RecordBatch:
    """Give each element of a column of lists its own column: `grid` becomes `grid[0,0]`, ...

    A column stays as it is unless its lists all have one shape, of at most `longest` elements.
    """
    if not any(isinstance(kind, (*_LISTS, pa.FixedShapeTensorType)) for kind in batch.schema.types):
        return batch
    names: list[str] = []
    columns = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        values, shape = _flattened(column)
        size = math.prod(shape)
        if not shape or not 0 < size <= min(longest, MAX_COLUMNS - len(names)):
            names.append(name)
            columns.append(column)
            continue
        names += [f"{name}[{','.join(map(str, position))}]" for position in np.ndindex(*shape)]
        columns += _dealt(arrays.without_views(values), size)
    return pa.RecordBatch.from_arrays(columns, names)


def _dealt(values: pa.Array, size: int) -> list[pa.Array]:
    """`values[place::size]` for each place."""
    if (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)) and not values.null_count:
        return [arrays.from_numpy(one) for one in arrays.to_numpy(values).reshape(-1, size).T]
    return [values.take(arrays.from_numpy(np.arange(place, len(values), size))) for place in range(size)]


def _flattened(column: pa.Array) -> tuple[pa.Array, list[int]]:
    if isinstance(column.type, pa.FixedShapeTensorType) and not column.type.permutation:
        values, shape = _flattened(column.storage)
        return values, shape and column.type.shape
    shape = []
    while isinstance(column.type, _LISTS):
        lengths = pc.min_max(pc.list_value_length(column)).as_py()
        if column.null_count or not lengths["min"] or lengths["min"] != lengths["max"]:
            return column, []
        shape.append(lengths["min"])
        column = column.flatten()
    return column, shape
