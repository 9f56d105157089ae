"""The columns of an Arrow table that `read_table` or `as_arrow` has typed."""

import pyarrow as pa

from bn_batch.columns import Column
from bn_batch.common.tables.arrays import to_floats, to_numpy


def columns_of(table: pa.Table) -> list[Column]:
    return [
        _column(name, cells.combine_chunks())
        for name, cells in zip(table.column_names, table.columns, strict=True)
    ]


def _column(name: str, cells: pa.Array) -> Column:
    if pa.types.is_string(cells.type):
        encoded = cells.dictionary_encode()
        codes = to_floats(encoded.indices) if cells.null_count else to_numpy(encoded.indices)
        return Column(name, "word", codes, lambda code: encoded.dictionary[code].as_py())
    if pa.types.is_temporal(cells.type):
        return Column(
            name, "clock" if pa.types.is_time(cells.type) else "time", to_floats(cells.view(pa.int64()))
        )
    return Column(name, "number", to_floats(cells) if cells.null_count else to_numpy(cells))
