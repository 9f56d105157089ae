"""Keeps decoded blocks for a second pass, which then need not parse them again."""

import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

import pyarrow as pa

from bn_batch.common.tables.block import RowBlock

_IN_MEMORY = 4 << 20  # what outgrows this is copied once more
_ON_DISK = 2 << 30


class Spool:
    """Unless it `keeps` them, and past its limit or the disk's, the blocks are read again."""

    def __init__(self, read: Callable[[Collection[str]], Iterable[RowBlock]], *, keeps: bool) -> None:
        self._read, self._room = read, _ON_DISK * keeps
        self._is_whole = False
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._kept: list[tuple[int, int, Callable[[int], str]]] = []

    def record(self, text: Collection[str]) -> Iterator[RowBlock]:
        self._is_whole, self._kept, room = False, [], self._room
        for block in self._read(text):
            if room > 0:
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, block.batch.schema) as writer:
                    writer.write_batch(block.batch)
                data, left, room = sink.getvalue(), room, 0
                with suppress(OSError):
                    self._kept.append((self._file.tell(), self._file.write(data), block.where))
                    self._file.flush()
                    room = left - len(data)
            yield block
        self._is_whole = room > 0

    def replay(self, text: Collection[str]) -> Iterator[tuple[RowBlock, float | None]]:
        """The blocks, with the share that is done, if they come from here."""
        if not self._is_whole:
            yield from ((block, None) for block in self._read(text))
            return
        for done, (start, size, where) in enumerate(self._kept, 1):
            self._file.seek(start)
            yield (
                RowBlock(pa.ipc.open_stream(self._file.read(size)).read_next_batch(), where),
                done / len(self._kept),
            )
