"""CSV and TSV files."""

import csv
import io
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial, reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import TRUTH, shown, spoilt_cell, tidy
from bn_batch.files import arrays
from bn_batch.files.block import Block, Fields
from bn_batch.files.layout import BAD_QUOTE, find_layout
from bn_batch.files.source import Source
from bn_batch.files.table import TableFile

# Below this, loading the compiled scanner takes longer than it saves.
_SCANNED_FROM_BYTES = 1 << 20
_READERS = 2
_MAY_PAD = b' \t\v\f\x1c\x1d\x1e\x1f"'  # white space, and the quote that may hold a line end


class DelimitedFile(TableFile):
    def __init__(self, source: Source, *, header: bool, header_remedy: str) -> None:
        self._layout = layout = find_layout(source, header=header, header_remedy=header_remedy)
        fields = range(layout.row_numbers, len(layout.names))
        self._named = [field for field in fields if layout.names[field]]
        self._unnamed = [field for field in fields if not layout.names[field]]
        super().__init__(source, [layout.names[field] for field in self._named])
        if layout.skipped:
            self.notes.append(f"Passed over {layout.skipped} line(s) of text above the table.")
        if layout.row_numbers:
            self.notes.append("Passed over the unnamed first column, which numbers the rows.")

    def blocks(self, text: Collection[int] = ()) -> Iterator[Block]:
        with ThreadPoolExecutor(_READERS, "read") as readers:
            ahead: deque[Future[Block]] = deque()
            for offset, chunk in self.source.chunks(self._layout.offset, quoted=True):
                ahead.append(readers.submit(self._block, offset, chunk, text))
                if len(ahead) > _READERS and len(block := ahead.popleft().result()):
                    yield block
            yield from filter(len, map(Future.result, ahead))

    def _block(self, offset: int, chunk: bytes, text: Collection[int]) -> Block:
        where = partial(self._where, offset, chunk)
        quick = self._scan if offset + len(chunk) >= _SCANNED_FROM_BYTES else self._integers
        matrix, fields, worded = quick(chunk, text) or self._parse(offset, chunk)
        self._refuse_unnamed(fields, where)
        places = np.array([-1 if field in fields or field in worded else field for field in self._named])
        others = {column: fields[field] for column, field in enumerate(self._named) if field in fields}
        words = {column: worded[field] for column, field in enumerate(self._named) if field in worded}
        return Block(matrix, places, others, where, self._layout.decimal, words)

    def read(self, rows: int | None = None) -> pa.Table:
        pieces, wheres, ends = [], [], [0]
        for offset, chunk in self.source.chunks(self._layout.offset, quoted=True):
            matrix, fields, _ = self._parse(offset, chunk)
            wheres.append(partial(self._where, offset, chunk))
            self._refuse_unnamed(fields, wheres[-1])
            pieces.append(fields)
            ends.append(ends[-1] + len(matrix))
            if rows is not None and ends[-1] >= rows:
                break
        if not ends[-1]:
            raise self.source.error("it has a header and no rows")

        def where(row: int) -> str:
            piece = bisect_right(ends, row) - 1
            return wheres[piece](row - ends[piece])

        texts = (pa.concat_arrays([piece[field] for piece in pieces])[:rows] for field in self._named)
        columns = [self._typed(name, text, where) for name, text in zip(self.names, texts, strict=True)]
        return pa.Table.from_arrays(columns, self.names)

    def _typed(self, name: str, column: pa.Array, where: Callable[[int], str]) -> pa.Array:
        import pyarrow.compute as pc

        numbers = arrays.parse_numbers(column, self._layout.decimal)
        if numbers is not None:
            values = arrays.to_numpy(numbers.drop_null())
            whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
            return numbers.cast(pa.int64()) if whole else numbers
        counts = arrays.count_texts(column)
        if len(lower := {text.lower() for text in counts}) < len(counts) and lower <= TRUTH.keys():
            return pc.utf8_lower(column)
        if spoilt := spoilt_cell(counts, self._layout.decimal):
            text, reason = spoilt
            raise InputError(
                f"{where(arrays.find_text(column, text) or 0)}, column {name}: {shown(text)} {reason}"
            )
        if pc.all(pc.string_is_ascii(column)).as_py():
            return column
        # pyarrow's utf8_normalize leaves accents decomposed.
        encoded = column.dictionary_encode()
        return arrays.from_texts(map(tidy, encoded.dictionary.to_pylist())).take(encoded.indices)

    def _scan(self, chunk: bytes, text: Collection[int]) -> Fields | None:
        from bn_batch.files.scanner import scan

        found = scan(chunk, self._layout, {*(self._named[column] for column in text), *self._unnamed})
        if found is None or found.words.keys() & self._unnamed:  # a value there is an error
            return None
        return found

    def _integers(self, chunk: bytes, text: Collection[int]) -> Fields | None:
        separator, width = self._layout.separator, len(self._layout.names)
        if not (text or self._unnamed or chunk.translate(None, f"0123456789-\r\n{separator}".encode())):
            with suppress(pa.ArrowException):  # an empty cell, or a long number
                for batch in _read(chunk, separator, width, pa.int32()).to_batches():
                    return Fields(np.asarray(batch.to_tensor()), {}, {})
        return None

    def _parse(self, offset: int, chunk: bytes) -> Fields:
        """Every field as trimmed text, less the empty rows."""
        import pyarrow.compute as pc

        separator, width = self._layout.separator, len(self._layout.names)
        self.source.text(offset, chunk)
        # pyarrow keeps a quote that follows a space, and reads an unclosed one to the end of the data.
        if b'"' in chunk and (f'{separator} "'.encode() in chunk or chunk.count(b'"') % 2):
            chunk = self._rewritten(offset, chunk)
        try:
            table = _read(chunk, separator, width, pa.string())
        except pa.ArrowInvalid:
            table = _read(self._rewritten(offset, chunk), separator, width, pa.string())
        columns = [
            column.chunk(0) if column.num_chunks else pa.nulls(0, pa.string()) for column in table.columns
        ]
        if not chunk.isascii() or any(mark in chunk for mark in _MAY_PAD.replace(separator.encode(), b"")):
            columns = [arrays.trimmed(column) for column in columns]
        if all(column.null_count for column in columns):
            filled = reduce(pc.or_, (column.is_valid() for column in columns))
            columns = [column.filter(filled) for column in columns]
        return Fields(np.empty((len(columns[0]), 0), np.int8), dict(enumerate(columns)), {})

    def _rewritten(self, offset: int, chunk: bytes) -> bytes:
        """Rows that pyarrow cannot take as they are, in strict CSV. Raises if they are not a table."""
        width, text = len(self._layout.names), io.StringIO("\n")
        writer = csv.writer(text, delimiter=self._layout.separator)
        writer.writerow([""] * width)
        for line, cells in self._rows(offset, chunk):
            if len(cells) <= self._named[-1] or any(map(str.strip, cells[width:])):
                message = f"the row has {len(cells)} fields and the table has {width}: {shown(cells)}"
                remedy = "correct or remove it, and put quotes around text that holds the separator"
                raise self.source.error(f"{message}; {remedy}", self.source.line_at(offset) + line)
            writer.writerow([*cells, *[""] * (width - len(cells))][:width])
        return text.getvalue().encode()

    def _rows(self, offset: int, chunk: bytes) -> Iterator[tuple[int, list[str]]]:
        """The rows that are not empty, each with the number of lines before it."""
        lines = io.StringIO(self.source.text(offset, chunk), newline="")
        reader = csv.reader(lines, delimiter=self._layout.separator, skipinitialspace=True, strict=True)
        line = 0
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield line, cells
                line = reader.line_num
        except csv.Error as error:
            message = f"{BAD_QUOTE} ({error})"
            raise self.source.error(message, self.source.line_at(offset) + line) from None

    def _where(self, offset: int, chunk: bytes, row: int) -> str:
        line, _ = next(islice(self._rows(offset, chunk), row, None), (row, []))
        return f"{self.source.name}, line {self.source.line_at(offset) + line}"

    def _refuse_unnamed(self, fields: dict[int, pa.Array], where: Callable[[int], str]) -> None:
        for field in self._unnamed:
            if fields[field].null_count < len(fields[field]):
                place = where(arrays.first_true(fields[field].is_valid()))
                raise InputError(f"{place}: field {field + 1} has a value and no name; name it in the header")


def _read(chunk: bytes, separator: str, width: int, kind: pa.DataType) -> pa.Table:
    """The table has at most one batch."""
    # pyarrow's threads may be the last to hold the input. Were it Python's, they would need the GIL to let
    # go of it, and asking for that while the interpreter exits aborts the process.
    own = pa.allocate_buffer(len(chunk))
    memoryview(own).cast("B")[:] = chunk
    names = [str(field) for field in range(width)]
    return pyarrow.csv.read_csv(
        own,
        pyarrow.csv.ReadOptions(column_names=names, block_size=2 * len(chunk) + 64, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, kind), null_values=[""], strings_can_be_null=True
        ),
    )
