"""Examples as an Arrow IPC stream."""

import struct

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.files import arrays
from bn_batch.files.block import Block
from bn_batch.files.frames import column_names, spread_lists
from stream_acq.examples.blocks import Binding
from stream_acq.examples.columns import cell_columns, require_column
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

# A record may expand, in bytes or in values, to this many times its size, within the limits below.
MAX_EXPANSION = 64
_ALWAYS_ALLOWED, MAX_EXPANDED = 4 << 20, 64 << 20


def encode(problem: Problem, rows: np.ndarray, labels: np.ndarray) -> bytes:
    columns = []
    for cell, values in zip(problem.cells, np.ascontiguousarray(rows.T), strict=True):
        if cell.variable.values:
            codes = arrays.from_numpy(values.astype(np.int16))
            columns.append(pa.DictionaryArray.from_arrays(codes, arrays.from_texts(cell.variable.values)))
        else:
            columns.append(arrays.from_numpy(values))
    columns.append(arrays.from_numpy(np.asarray(labels, bool)))
    batch = pa.RecordBatch.from_arrays(columns, [*(cell.name for cell in problem.cells), LABEL])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


class ArrowDecoder:
    """Trusts nothing in a record: pyarrow's reader alone checks neither offsets nor decompressed sizes."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        # Producers repeat one schema, so what was worked out for the latest is kept.
        self._schema: pa.Schema | None = None
        self._binding: Binding
        self._numbers_only = False

    def decode(self, record: bytes) -> list[tuple[np.ndarray, np.ndarray]]:
        allowed = min(max(MAX_EXPANSION * len(record), _ALWAYS_ALLOWED), MAX_EXPANDED)
        try:
            _check_sizes(record, allowed)
            parts, done, size = [], 0, 0
            for batch in pa.ipc.open_stream(record):
                batch.validate()
                size += batch.get_total_buffer_size()  # a dictionary counts for each batch that uses it
                if not (self._is_latest(batch) and self._numbers_only):
                    size += sum(map(_viewed_bytes, batch.columns))
                if max(size, (done + len(batch)) * len(self._problem.cells)) > allowed:
                    raise _too_large(allowed)
                batch.validate(full=True)
                if len(batch):
                    parts.append(self._examples(batch, done))
                done += len(batch)
            return parts
        except (pa.ArrowException, OSError, UnicodeDecodeError, struct.error) as error:
            raise InputError(f"this is not a valid Arrow IPC stream: {str(error)[:200]}") from None

    def _is_latest(self, batch: pa.RecordBatch) -> bool:
        return self._schema is not None and self._schema.equals(batch.schema)

    def _examples(self, batch: pa.RecordBatch, done: int) -> tuple[np.ndarray, np.ndarray]:
        if not self._is_latest(batch):
            batch = spread_lists(batch, len(self._problem.cells))
        if not self._is_latest(batch):
            names = column_names(batch.schema)
            label = require_column(names, LABEL, "for the label")
            cells = cell_columns(self._problem, names, (c for c in range(len(names)) if c != label))
            self._schema, self._binding = batch.schema, Binding(self._problem, names, cells, label)
            self._numbers_only = all(map(pa.types.is_primitive, batch.schema.types))
        binding = self._binding
        return binding.examples(Block.of_batch(batch, lambda row: f"row {done + row}", binding.text_columns))


def _too_large(allowed: int) -> InputError:
    return InputError(
        f"the record expands past its limit of {allowed:,} bytes; send fewer or uncompressed rows"
    )


def _viewed_bytes(column: pa.Array) -> int:
    """The length of the texts in view types, of which any number may share the same bytes."""
    kind = column.type
    if pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
        views = np.frombuffer(column.buffers()[1] or b"", np.uint32, 4 * len(column))
        return int(views[::4].sum(dtype=np.int64))
    if isinstance(kind, pa.BaseExtensionType):
        return _viewed_bytes(column.storage)
    if pa.types.is_dictionary(kind):
        return _viewed_bytes(column.dictionary)
    if pa.types.is_struct(kind) or pa.types.is_union(kind):
        return sum(_viewed_bytes(column.field(field)) for field in range(kind.num_fields))
    return _viewed_bytes(column.values) if kind.num_fields else 0


def _check_sizes(record: bytes, allowed: int) -> None:
    """Add up what the messages claim, before anything is allocated. The layout is Arrow's Message.fbs."""
    stream, size, values = pa.BufferReader(record), 0, 0
    for message in pa.ipc.MessageReader.open_stream(stream):
        metadata = message.metadata.to_pybytes()
        if b"ARROW:experimental_compression" in metadata:
            raise InputError("the record uses a compression from before Arrow 1.0; send it uncompressed")
        if message.type not in ("record batch", "dictionary"):
            continue
        batch = _child(metadata, _follow(metadata, 0), 2)
        if message.type == "dictionary":
            batch = _child(metadata, batch, 1)
        # A column of nulls takes no space, however long it claims to be.
        values += sum(abs(length) for length, _ in _pairs(metadata, _child(metadata, batch, 1)))
        buffers = _pairs(metadata, _child(metadata, batch, 2))
        if _child(metadata, batch, 3):  # compressed: each buffer starts with its full length, or -1
            body = message.body
            size += sum(max(n, *struct.unpack_from("<q", body, at)) for at, n in buffers if n > 0)
        else:
            size += sum(abs(n) for _, n in buffers)
        if max(size, values // 8) > allowed:
            raise _too_large(allowed)
    if stream.tell() < len(record):
        raise InputError("bytes follow the end of the Arrow stream; send one stream in each record")


def _follow(flatbuffer: bytes, at: int) -> int:
    return at + struct.unpack_from("<I", flatbuffer, at)[0]


def _child(flatbuffer: bytes, table: int, field: int) -> int:
    """Where a table's field points, or 0 if the table or the field is absent."""
    if not table:
        return 0
    fields = table - struct.unpack_from("<i", flatbuffer, table)[0]
    entry = 4 + 2 * field
    present = entry < struct.unpack_from("<H", flatbuffer, fields)[0]
    offset = struct.unpack_from("<H", flatbuffer, fields + entry)[0] if present else 0
    return _follow(flatbuffer, table + offset) if offset else 0


def _pairs(flatbuffer: bytes, vector: int) -> list[tuple[int, int]]:
    count = struct.unpack_from("<I", flatbuffer, vector)[0] if vector else 0
    return list(struct.iter_unpack("<qq", flatbuffer[vector + 4 : vector + 4 + 16 * count]))
