"""Excel workbooks."""

import re
import zipfile
from collections.abc import Collection, Iterator
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bn_batch.common.tables import arrays, cells
from bn_batch.common.tables.block import RowBlock, Table, without_empty_rows
from bn_batch.common.tables.layout import SAMPLE_ROWS, Row, find_heading
from bn_batch.common.tables.source import Source

MAX_UNPACKED_BYTES, MAX_CELLS = 2 << 30, 100_000_000
_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_DAY = 86_400_000_000


class Workbook(Table):
    """The first sheet that is shown and not empty. It is read whole."""

    def __init__(self, source: Source, *, header: bool, header_remedy: str) -> None:
        try:
            _check_size(source)
            book = fastexcel.read_excel(source.path.read_bytes())
            sheets = (
                book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
                for name in book.sheet_names
            )
            sheet = next((s for s in sheets if s.visible == "visible" and s.height), None)
            if sheet is None:
                raise source.error("the workbook is empty")
            options: Any = {"idx_or_name": sheet.name, "header_row": None, "schema_sample_rows": None}
            top = book.load_sheet(**options, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string").to_arrow()
            texts = zip(*(column.to_pylist() for column in top.columns), strict=True)
            rows = [Row(line, [(cell or "").strip() for cell in row]) for line, row in enumerate(texts, 1)]
            heading = find_heading(source, rows, header=header, header_remedy=header_remedy)
            batch = book.load_sheet(**options, skip_rows=heading.above).to_arrow()
        except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
            cause = str(error).partition("\n")[0]
            raise source.error(
                f"this is no workbook that can be read ({cause}); save the table as CSV"
            ) from None
        batch, kept = without_empty_rows(batch)
        self._lines = np.flatnonzero(kept) + heading.above + 1
        names = [*heading.names, *[""] * batch.num_columns][: batch.num_columns]
        for field, name in list(enumerate(names))[heading.row_numbers :]:
            if not name and batch[field].null_count < len(batch):
                raise source.error(f"column {field + 1} has values and no name; name it in the header")
        named = [field for field, name in enumerate(names) if name and field >= heading.row_numbers]
        super().__init__(source.name, [names[field] for field in named])
        self._batch = pa.RecordBatch.from_arrays([_with_clocks(batch[field]) for field in named], self.names)
        self.notes = heading.notes + [f"Read only the sheet {sheet.name!r}."] * (len(book.sheet_names) > 1)
        source.position = source.size

    def blocks(self, text: Collection[str] = ()) -> Iterator[RowBlock]:
        if len(self._batch):
            yield RowBlock(self._batch, lambda row: f"{self.name}, line {self._lines[row]}")


def _check_size(source: Source) -> None:
    """A sheet takes memory for every cell up to its farthest one."""
    if zipfile.is_zipfile(source.path):
        with zipfile.ZipFile(source.path) as archive:
            starts = (archive.open(part).read(4096) for part in archive.namelist() if "/worksheets/" in part)
            corners = [corner.groups() for start in starts if (corner := _CORNER.search(start))]
            sizes = [int(row) * np.polyval([letter - 64 for letter in column], 26) for column, row in corners]
            if (
                max(sizes, default=0) > MAX_CELLS
                or sum(i.file_size for i in archive.infolist()) > MAX_UNPACKED_BYTES
            ):
                limit = f"{MAX_CELLS:,} cells in a sheet, and {MAX_UNPACKED_BYTES >> 30} GiB unpacked"
                raise source.error(f"a workbook is limited to {limit}; save the table as CSV")


def _with_clocks(column: pa.Array) -> pa.Array:
    """Excel keeps a time of day as a time on the last day of 1899."""
    if pa.types.is_string(column.type):  # among texts
        return pc.replace_substring_regex(column, r"^1899-12-3[01] ", "")
    if pa.types.is_timestamp(column.type):
        times = arrays.to_floats(cells.plain(column).view(pa.int64()))
        if not (np.abs(times // _DAY + 25_568) > 1).any():
            return arrays.from_floats(times % _DAY, cells.TIME_TYPES["clock"])
    return column
