"""Tables from files as people save them, and from data frames."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


def read_table(path: str | PathLike[str], *, rows: int | None = None) -> pa.Table:
    """Read a CSV, TSV (plain or gzipped) or Parquet file, or its first `rows` rows.

    Columns of whole numbers become int64, other numbers float64 and the rest strings. Only an empty cell is
    null: `None` and `NA` are ordinary categories in a column of text, and errors in a column of numbers.
    """
    from bn_batch.files.source import Source
    from bn_batch.files.table import open_table

    return open_table(Source(path)).read(rows)


def as_arrow(table: Any) -> pa.Table:
    """A NumPy array (columns `x[0]`, `x[1]`, ...), a dict of columns, or a pandas, Polars or Arrow table."""
    from bn_batch.files.frames import frame_to_arrow

    return frame_to_arrow(table)
