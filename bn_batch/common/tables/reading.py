"""Opening a table of any format, and reading all of it with typed columns."""

from collections.abc import Collection, Iterator, Sequence
from os import PathLike
from typing import Any

import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown, usual_spellings
from bn_batch.common.tables import arrays, cells
from bn_batch.common.tables.block import RowBlock, Table
from bn_batch.common.tables.frames import Frame
from bn_batch.common.tables.profile import Profile
from bn_batch.common.tables.source import Source
from bn_batch.common.tables.survey import Survey

_TYPED = {b"bn_batch": b"typed"}  # marks a column that need not be judged again


def open_table(
    source: Source, *, header: bool = True, header_remedy: str = "add a first line that names the columns"
) -> Table:
    if source.start.startswith(b"PAR1") and b"\x15" in source.start:
        from bn_batch.common.tables.parquet import ParquetFile

        return ParquetFile(source)
    if source.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from bn_batch.common.tables.workbook import Workbook

        return Workbook(source, header=header, header_remedy=header_remedy)
    if source.start.startswith((b"{", b"[{")):
        raise source.error("this is JSON; a table must be CSV, TSV, Parquet or an Excel workbook")
    from bn_batch.common.tables.delimited import DelimitedFile

    return DelimitedFile(source, header=header, header_remedy=header_remedy)


def read_table(path: str | PathLike[str], *, rows: int | None = None, ignore: Sequence[str] = ()) -> pa.Table:
    """Read a file, or its first `rows` rows.

    Columns are int64, float64, timestamps, times of day or strings, and null where a cell is missing. Those
    of lists or objects, and those to `ignore`, are all null.
    """
    return _typed(open_table(Source(path)), rows, ignore)


def as_arrow(frame: Any, ignore: Sequence[str] = ()) -> pa.Table:
    """A NumPy array, a dict of columns, or a pandas, Polars or Arrow table, typed as by `read_table`."""
    if isinstance(frame, pa.Table) and len(frame) and all(field.metadata == _TYPED for field in frame.schema):
        return frame
    return _typed(Frame(frame), None, ignore)


def _typed(table: Table, rows: int | None, ignore: Sequence[str]) -> pa.Table:
    held: list[RowBlock] = []

    def blocks(text: Collection[str]) -> Iterator[RowBlock]:
        held.clear()
        left = rows
        for batch, where in table.blocks(text):
            held.append(RowBlock(batch[:left], where))
            yield held[-1]
            if left is not None and (left := left - len(batch)) <= 0:
                break

    survey = Survey(table, blocks, lambda name: name not in ignore)
    survey.settle([profile for name, profile in survey.profiles.items() if name not in ignore])
    columns = {
        name: pa.chunked_array(_column(block, profile, table.decimal) for block in held)
        if profile.kind not in ("", "opaque")
        else pa.nulls(survey.rows, pa.string())
        for name, profile in survey.profiles.items()
    }
    fields = [pa.field(name, column.type, metadata=_TYPED) for name, column in columns.items()]
    return pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields))


def _column(block: RowBlock, profile: Profile, decimal: str) -> pa.Array:
    if profile.name not in block.batch.schema.names:
        raise InputError(f"{block.where(0)}: the lists in a column must all have one shape")
    column, kind = cells.plain(block.batch[profile.name]), profile.kind
    if kind == "int" and pa.types.is_integer(column.type):
        return column.cast(pa.int64(), safe=False)
    if kind in ("category", "text", "bool"):
        texts, places = cells.distinct_texts(column)
        if kind != "text" or profile.gaps:
            usual = usual_spellings(profile.texts) | dict.fromkeys(profile.gaps, "")
            texts = arrays.from_texts(usual.get(text, text) for text in texts.to_pylist())
        return texts.take(arrays.from_numpy(places))
    values, unread = cells.read_values(column, kind, cells.Dialect(decimal, profile.day_first))
    if (unread := unread | (abs(values) == float("inf"))).any():
        row = int(unread.argmax())
        raise InputError(
            f"{block.where(row)}, column {profile.name}: {shown(column[row].as_py())} is not a "
            f"{'finite number' if kind == 'real' else 'time like the others'}; correct or remove it"
        )
    return arrays.from_floats(values, {"int": pa.int64(), "real": pa.float64(), **cells.TIME_TYPES}[kind])
