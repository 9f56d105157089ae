"""A file's bytes, in pieces that end at line ends."""

import codecs
import gzip
import io
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path

import numpy as np

from bn_batch.common.errors import InputError

MAX_LINE_BYTES = 16 << 20
CHUNK_BYTES = 4 << 20
_MOST_LINES_IN_A_CELL = 1000


class Source:
    """A file that can be read more than once. `-` is standard input. `position` counts bytes of `size`."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self.path = Path(path)
        self.position = 0
        with self.reading():
            if str(path) == "-" or not self.path.is_file():
                self._keep_a_copy()
            self.size = self.path.stat().st_size
            with self.path.open("rb") as file:
                self._gzipped = file.read(2) == b"\x1f\x8b"
        with self._open() as (stream, _):
            self.start = stream.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}{f', line {line}' if line else ''}: {message}")

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.error(f"the gzip data is damaged or cut short ({error}); copy it again") from None
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}") from None

    def chunks(self, skip: int = 0, *, quoted: bool = False) -> Iterator[tuple[int, bytes]]:
        """Whole lines from byte `skip` on, with their offset. `quoted` keeps quoted line breaks together."""
        with self._open() as (stream, raw):
            if stream.read(3) == codecs.BOM_UTF8:
                skip = max(skip, 3)
            stream.seek(skip)
            offset, rest = skip, b""
            while piece := stream.read(CHUNK_BYTES):
                self.position = raw.tell()
                data = rest + piece
                cut = _last_row_end(data, quoted) if len(piece) == CHUNK_BYTES else len(data)
                if cut:
                    yield offset, data[:cut]
                elif len(data) > MAX_LINE_BYTES:
                    raise self.error(
                        f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB; "
                        "put each example on a line of its own",
                        self.line_at(offset),
                    )
                offset, rest = offset + cut, data[cut:]
            if rest:
                yield offset, rest

    def read(self, limit: int) -> bytes:
        """At most `limit` bytes from the start."""
        with self._open() as (stream, _):
            return stream.read(limit).removeprefix(codecs.BOM_UTF8)

    def line_at(self, offset: int) -> int:
        """The number of the line that holds a byte. Lines are counted only when a message needs one."""
        line = 1
        with self._open() as (stream, _):
            text = io.TextIOWrapper(stream, "latin-1", newline="")  # type: ignore[type-var]
            while (length := len(text.readline(offset + 1))) and length <= offset:
                line, offset = line + 1, offset - length
        return line

    def text(self, offset: int, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            message = 'this is not UTF-8 text; save the file as UTF-8 (in Excel, "CSV UTF-8")'
            raise self.error(message, self.line_at(offset + error.start)) from None

    @contextmanager
    def _open(self) -> Iterator[tuple[io.BufferedIOBase, io.BufferedReader]]:
        with self.reading(), self.path.open("rb") as raw:
            yield gzip.GzipFile(fileobj=raw) if self._gzipped else raw, raw

    def _keep_a_copy(self) -> None:
        """A pipe can be read only once."""
        piped = nullcontext(sys.stdin.buffer) if str(self.path) == "-" else self.path.open("rb")
        with piped as pipe, tempfile.NamedTemporaryFile(delete=False) as copy:
            self.path = Path(copy.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            shutil.copyfileobj(pipe, copy)


def count_byte(data: bytes | memoryview, byte: bytes) -> int:
    """Far quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def _last_row_end(data: bytes, quoted: bool) -> int:
    # A carriage return at the very end may be half of a line end.
    end = b"\n" if b"\n" in data else b"\r"
    last = cut = data.rfind(end, 0, len(data) - (end == b"\r")) + 1
    if quoted and b'"' in data:
        quotes = count_byte(memoryview(data)[:cut], b'"')
        for _ in range(_MOST_LINES_IN_A_CELL):
            if quotes % 2 == 0:
                return cut or last
            earlier = data.rfind(end, 0, cut - 1) + 1
            quotes, cut = quotes - data.count(b'"', earlier, cut), earlier
    return last
