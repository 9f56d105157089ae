"""CSV and TSV files."""

import csv
import io
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from bn_batch.common.tables import arrays
from bn_batch.common.tables.block import RowBlock, Table, reading_threads, without_empty_rows
from bn_batch.common.tables.layout import BAD_QUOTE, find_layout
from bn_batch.common.tables.source import Source, count_byte

_READERS = 2
_WORDS = pa.dictionary(pa.int32(), pa.string())
_CONVERSION = {
    "null_values": ["", "NA"],  # in typed columns only
    "true_values": [],
    "false_values": [],
    "check_utf8": False,
    "auto_dict_encode": True,
    "auto_dict_max_cardinality": 4096,
}


class DelimitedFile(Table):
    has_categoricals = False

    def __init__(self, source: Source, *, header: bool, header_remedy: str) -> None:
        self._source = source
        self._layout = layout = find_layout(source, header=header, header_remedy=header_remedy)
        fields = range(layout.heading.row_numbers, len(layout.heading.names))
        self._named = [field for field in fields if layout.heading.names[field]]
        self._unnamed = [field for field in fields if not layout.heading.names[field]]
        super().__init__(source.name, [layout.heading.names[field] for field in self._named])
        self.decimal, self.notes = layout.decimal, layout.heading.notes
        self._narrow: dict[int, pa.DataType] | None = None
        self._lines = lru_cache(1)(self._lines_of)

    def blocks(self, text: Collection[str] = ()) -> Iterator[RowBlock]:
        spelt = {field for field, name in zip(self._named, self.names, strict=True) if name in text}
        line = self._layout.heading.above + 1
        with reading_threads(_READERS) as readers:
            ahead: deque[Future[RowBlock]] = deque()
            for offset, chunk in self._source.chunks(self._layout.offset, quoted=True):
                ends = count_byte(chunk, b"\n") or count_byte(chunk, b"\r")
                lines = range(line, line := line + ends)
                ahead.append(readers.submit(self._block, offset, chunk, lines, spelt))
                if len(ahead) > _READERS and len((block := ahead.popleft().result()).batch):
                    yield block
            yield from (block for block in map(Future.result, ahead) if len(block.batch))

    def _block(self, offset: int, chunk: bytes, lines: range, spelt: set[int]) -> RowBlock:
        batch, _ = without_empty_rows(self._parse(offset, chunk, lines.start, spelt))
        one_each = len(batch) == len(lines) + (not chunk.endswith((b"\n", b"\r")))
        where = partial(self._where, None if one_each else offset, lines.start)
        for field in self._unnamed:
            if (filled := without_empty_rows(batch.select([field]))[1]).any():
                place = where(int(filled.argmax()))
                raise InputError(f"{place}: field {field + 1} has a value and no name; name it in the header")
        return RowBlock(batch.select(self._named).rename_columns(self.names), where)

    def _parse(self, offset: int, chunk: bytes, line: int, spelt: set[int]) -> pa.RecordBatch:
        """pyarrow types the columns that are plainly numbers or ISO times. Any other stays text."""
        separator = self._layout.separator
        if not chunk.isascii():
            self._source.text(offset, chunk)
        # pyarrow keeps a quote that follows a space, and reads an unclosed one to the end of the data.
        if b'"' in chunk and (_holds(chunk, f'{separator} "') or count_byte(chunk, b'"') % 2):
            chunk = self._rewritten(offset, chunk, line)
        with suppress(pa.ArrowInvalid):
            return self._typed(chunk if b"\n" in chunk else chunk.replace(b"\r", b"\n"), spelt)
        return self._typed(self._rewritten(offset, chunk, line), spelt)

    def _typed(self, chunk: bytes, spelt: set[int]) -> pa.RecordBatch:
        separator = self._layout.separator
        coded = _fields_with_codes(chunk, separator, len(self._layout.heading.names))
        texts, batch = dict.fromkeys(spelt | coded, _WORDS), None
        if self._narrow is not None:
            with suppress(pa.ArrowInvalid):
                batch = self._read(chunk, self._narrow | texts)
        if batch is None:
            batch = self._read(chunk, texts)
            self._narrow = _narrowed(batch, self._narrow)
        gapped = [name for name in batch.schema.names if batch[name].null_count] if not self.gaps else []
        if gapped and (chunk.startswith(b"NA") or any(_holds(chunk, f"{e}NA") for e in (separator, "\n"))):
            strict = self._read(chunk, {}, null_values=[""], include_columns=gapped)
            typed = [name for name in gapped if not pa.types.is_null(batch[name].type)]
            if any(strict[name].null_count < batch[name].null_count for name in typed):
                self.gaps = {"NA"}
        return batch

    def _read(self, chunk: bytes, types: dict[int, pa.DataType], **options: Any) -> pa.RecordBatch:
        names = [str(field) for field in range(len(self._layout.heading.names))]
        table = pyarrow.csv.read_csv(
            arrays.owned(chunk),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2 * len(chunk) + 64, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self._layout.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types={names[field]: kind for field, kind in types.items()},
                decimal_point=self.decimal,
                **_CONVERSION | options,
            ),
        )
        return next(iter(table.to_batches()), None) or pa.RecordBatch.from_pylist([], table.schema)

    def _rewritten(self, offset: int, chunk: bytes, first_line: int) -> bytes:
        """Rows that pyarrow cannot take as they are, in strict CSV. Raises if they are not a table."""
        width, text = len(self._layout.heading.names), io.StringIO("\n")
        writer = csv.writer(text, delimiter=self._layout.separator)
        writer.writerow([""] * width)
        for line, cells in self._rows(offset, chunk, first_line):
            if len(cells) <= self._named[-1] or any(map(str.strip, cells[width:])):
                message = f"the row has {len(cells)} fields and the table has {width}: {shown(cells)}"
                remedy = "correct or remove it, and put quotes around text that holds the separator"
                raise self._source.error(f"{message}; {remedy}", line)
            writer.writerow([*cells, *[""] * (width - len(cells))][:width])
        return text.getvalue().encode()

    def _rows(self, offset: int, chunk: bytes, first_line: int) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not empty, each with the line at which it starts."""
        lines = io.StringIO(self._source.text(offset, chunk), newline="")
        reader = csv.reader(lines, delimiter=self._layout.separator, skipinitialspace=True, strict=True)
        line = first_line
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise self._source.error(f"{BAD_QUOTE} ({error})", line) from None

    def _where(self, offset: int | None, first_line: int, row: int) -> str:
        """Only a chunk whose rows are not one to a line comes with an offset, to be read again."""
        lines = () if offset is None else self._lines(offset, first_line)
        return f"{self.name}, line {lines[row] if row < len(lines) else first_line + row}"

    def _lines_of(self, offset: int, first_line: int) -> list[int]:
        chunks = self._source.chunks(offset, quoted=True)
        chunk = b"".join(piece for _, (_, piece) in zip(range(2), chunks, strict=False))
        lines: list[int] = []
        with suppress(InputError):  # a later fault is reported in its turn
            lines.extend(line for line, _ in self._rows(offset, chunk, first_line))
        return lines


def _holds(chunk: bytes, text: str) -> bool:
    """As `in` would say, which is slow for a text of two or three common characters."""
    data, found = np.frombuffer(chunk, np.uint8), np.bool_(all(byte in chunk for byte in text.encode()))
    for place, byte in enumerate(text.encode() if found else b""):
        found = found & (data[place : max(len(data) + place + 1 - len(text), place)] == byte)
    return bool(found.any())


def _narrowed(batch: pa.RecordBatch, earlier: dict[int, pa.DataType] | None) -> dict[int, pa.DataType]:
    """The fields whose integers have so far fitted a short type. Later steps then have less to move about."""
    narrow = {}
    for field in range(batch.num_columns) if earlier is None else earlier:
        if pa.types.is_integer(batch[field].type) and len(batch):
            size = np.nanmax(np.abs(arrays.to_floats(batch[field])))
            if size < 2**15:
                wide = size >= 2**7 or (earlier is not None and earlier[field] == pa.int16())
                narrow[field] = pa.int16() if wide else pa.int8()
    return narrow


def _fields_with_codes(chunk: bytes, separator: str, width: int) -> set[int]:
    """Those with a cell like `007` or `0x10`, which pyarrow would take for a number."""
    data, edges = np.frombuffer(b"\n%b\n" % chunk, np.uint8), np.zeros(256, bool)
    edges[list(f'{separator}\r\n\t "'.encode())] = True
    # Comparisons run many bytes at a time, so they thin out the zeros before any is looked up.
    before, zeros = data[:-2], (data[1:-1] == ord("0")) & (data[2:] >= ord("0"))
    places = np.flatnonzero(zeros & ((before <= ord('"')) | (before == ord(separator))))
    places = places[edges[data[places]]] + 2
    found = [places[data[places] | 32 == ord("x")]]
    while len(places := places[data[places] - ord("0") < 10] + 1):
        found.append(places[edges[data[places]]])
    if not len(codes := np.concatenate(found)):
        return set()
    ends = np.flatnonzero((data == ord(separator)) | (data == ord("\n")))
    ends = ends[np.searchsorted(np.flatnonzero(data == ord('"')), ends) % 2 == 0]
    lines = np.flatnonzero(data[ends] == ord("\n"))
    fields = np.searchsorted(ends, codes) - 1
    fields -= lines[np.searchsorted(lines, fields, "right") - 1]
    return set(np.flatnonzero(np.bincount(fields % width)).tolist())
