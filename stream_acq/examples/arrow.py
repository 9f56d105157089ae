"""Examples as an Arrow IPC stream."""

import struct

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.tables.block import flattened

# A record may expand, in bytes or in values, to this many times its size, within the limits below.
MAX_EXPANSION = 64
_ALWAYS_ALLOWED, MAX_EXPANDED = 4 << 20, 64 << 20


def read_stream(record: bytes, cells: int) -> pa.RecordBatch:
    """Trusts nothing in a record: pyarrow's reader alone checks neither offsets nor decompressed sizes.

    Each row will take room for so many `cells`.
    """
    allowed = min(max(MAX_EXPANSION * len(record), _ALWAYS_ALLOWED), MAX_EXPANDED)
    try:
        _check_sizes(record, allowed)
        batches, rows, size = [], 0, 0
        for batch in pa.ipc.open_stream(record):
            batch.validate()
            rows += len(batch)
            size += batch.get_total_buffer_size()  # a dictionary counts for each batch that uses it
            if not all(map(pa.types.is_primitive, batch.schema.types)):
                size += sum(map(_viewed_bytes, batch.columns))
            if max(size, rows * cells) > allowed:
                raise _too_large(allowed)
            batch.validate(full=True)
            batches.append(batch)
        if not rows:
            raise InputError("it holds no example")
        return flattened(batches[0] if len(batches) == 1 else pa.concat_batches(batches))
    except (pa.ArrowException, OSError, UnicodeDecodeError, struct.error) as error:
        raise InputError(f"this is not a valid Arrow IPC stream: {str(error)[:200]}") from None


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
