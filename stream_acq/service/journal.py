"""The durable order of examples. Events are a pure function of it."""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.service.errors import RunError
from stream_acq.service.messages import DeadLetter
from stream_acq.service.packing import pack, unpack

FORMAT = 1
_READ_AT_ONCE = 4 << 20  # bytes
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE cursors (partition INTEGER PRIMARY KEY, next INTEGER, last INTEGER, fingerprint INTEGER);
CREATE TABLE entries (
    entry INTEGER PRIMARY KEY, examples INTEGER, solutions INTEGER, dead_letters INTEGER, checksum INTEGER,
    letters BLOB, labels BLOB, packing TEXT, cells BLOB
);
INSERT INTO entries VALUES (0, 0, 0, 0, 0, x'', x'', '', x'');
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_POSITION = "SELECT entry, examples, solutions, dead_letters, checksum FROM entries"


class Position(NamedTuple):
    """The end of an entry. The counts and the checksum cover every entry up to there."""

    entry: int = 0
    examples: int = 0
    solutions: int = 0
    dead_letters: int = 0
    checksum: int = 0


class Cursor(NamedTuple):
    """How far a partition has been read. `last` and `fingerprint` identify the latest record."""

    next: int
    last: int = -1
    fingerprint: int = 0


class Batch(NamedTuple):
    rows: np.ndarray
    labels: np.ndarray
    dead_letters: Sequence[DeadLetter] = ()
    cursors: Mapping[int, Cursor] = MappingProxyType({})  # of the partitions that moved
    position: Position | None = None  # set once the batch is in the journal
    produced: float | None = None  # the time on its oldest Kafka record


class Journal:
    """One SQLite file with one writer and any number of readers. Threads must take turns with it."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path = path
        with self._explained():
            self._db = sqlite3.connect(
                f"{path.resolve().as_uri()}?mode={'rwc' if writable else 'ro'}",
                uri=True,
                check_same_thread=False,
            )
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise InputError(f"{path} has format {version}, from a later release: upgrade stream-acq")
            if writable:
                if not version:
                    self._db.executescript(_SCHEMA)
                self._db.executescript(
                    "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
                    "PRAGMA journal_size_limit = 67108864"
                )
            self.end = self._position("ORDER BY entry DESC") or Position()
        self._durable = -1

    def close(self) -> None:
        self._db.close()

    def start(self) -> Position:
        """The examples after this position are still held."""
        return self._position("ORDER BY entry") or Position()

    def at(self, entry: int) -> Position | None:
        return self._position("WHERE entry = ?", entry)

    def before_latest(self, examples: int) -> Position:
        """A position that leaves at least this many examples after it, or else the start."""
        low, high = self.start(), self.end.entry
        while low.entry < high:
            entry = (low.entry + high + 1) // 2
            middle = self.at(entry)
            if middle and self.end.examples - middle.examples >= examples:
                low = middle
            else:
                high = entry - 1
        return low

    def cursors(self) -> dict[int, Cursor]:
        with self._explained():
            return {row[0]: Cursor(*row[1:]) for row in self._db.execute("SELECT * FROM cursors")}

    def forget_cursors(self) -> None:
        with self._explained(), self._db:
            self._db.execute("DELETE FROM cursors")

    def note(self, name: str) -> bytes | None:
        with self._explained():
            found = self._db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchall()
        return found[0][0] if found else None

    def write_note(self, name: str, value: bytes) -> None:
        """Store the value, and force it and all that precedes it to the disk."""
        with self._explained():
            self._db.execute("PRAGMA synchronous = FULL")
            with self._db:
                self._db.execute("REPLACE INTO notes VALUES (?, ?)", (name, value))
            self._db.execute("PRAGMA synchronous = NORMAL")
        self._durable = self.end.entry

    def append(self, batch: Batch) -> Position:
        """The entry survives a killed process at once, and a power cut after `make_durable`."""
        letters = msgspec.msgpack.encode(batch.dead_letters) if batch.dead_letters else b""
        content = (letters, batch.labels.tobytes(), *pack(batch.rows))
        counts = (
            self.end.entry + 1,
            self.end.examples + len(batch.labels),
            self.end.solutions + int(np.count_nonzero(batch.labels)),
            self.end.dead_letters + len(batch.dead_letters),
        )
        end = Position(*counts, _checksum((*counts, *content), self.end.checksum))
        with self._explained(), self._db:
            self._db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*end, *content))
            self._db.executemany(
                "REPLACE INTO cursors VALUES (?, ?, ?, ?)",
                [(partition, *cursor) for partition, cursor in batch.cursors.items()],
            )
        self.end = end
        return end

    def make_durable(self) -> None:
        if self._durable != self.end.entry:
            self.write_note("durable", b"%d" % self.end.entry)

    def read(self, after: Position, dtype: np.dtype, width: int) -> Iterator[Batch]:
        """The entries from `after` to the present end, checked, in batches of a few megabytes."""
        end = self.end.entry
        while after.entry < end:
            batch = self._read_some(after, end, dtype, width)
            assert batch.position
            after = batch.position
            yield batch

    def _read_some(self, after: Position, end: int, dtype: np.dtype, width: int) -> Batch:
        # Each query is short, because an open one keeps the writer from recycling its log.
        labels, cells, letters, size = [], [], [], 0
        with self._explained():
            query = "SELECT * FROM entries WHERE entry > ? AND entry <= ? ORDER BY entry LIMIT 16384"
            entries = self._db.execute(query, (after.entry, end))
            for row in entries:
                position, (some_letters, some_labels, packing, some_cells) = Position(*row[:5]), row[5:]
                if position.entry != after.entry + 1:
                    break
                if position.checksum != _checksum((*row[:4], *row[5:]), after.checksum):
                    raise self.damaged(f"entry {position.entry} fails its checksum")
                if some_letters:
                    letters += msgspec.msgpack.decode(some_letters, type=list[DeadLetter])
                labels.append(some_labels)
                cells.append(unpack(packing, some_cells, len(some_labels) * width))
                after, size = position, size + len(some_letters) + cells[-1].nbytes
                if size >= _READ_AT_ONCE:
                    break
            entries.close()
        if not labels:
            raise self.damaged(f"entry {after.entry + 1} is missing")
        rows = np.concatenate(cells, dtype=dtype, casting="unsafe").reshape(-1, width)
        return Batch(rows, np.frombuffer(bytearray().join(labels), bool), letters, position=after)

    def drop_before(self, entry: int) -> None:
        with self._explained(), self._db:
            self._db.execute("DELETE FROM entries WHERE entry < ?", (entry,))

    def drop_after(self, position: Position) -> None:
        with self._explained(), self._db:
            self._db.execute("DELETE FROM entries WHERE entry > ?", (position.entry,))
        self.end = position

    def damaged(self, cause: object) -> InputError:
        return InputError(
            f"{self.path} is damaged ({cause}). Move the state folder aside, and run `stream-acq relearn` "
            "on a backup of it or on an empty folder"
        )

    def _position(self, clause: str, *parameters: int) -> Position | None:
        with self._explained():
            found = self._db.execute(f"{_POSITION} {clause} LIMIT 1", parameters).fetchall()
        return Position(*found[0]) if found else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self.damaged(error) from error
            raise RunError(
                f"cannot use {self.path}: {error}. Nothing is lost: see that the folder is writable and its "
                "disk has free space, and start again"
            ) from error


def _checksum(fields: Sequence[object], checksum: int) -> int:
    for field in fields:
        checksum = zlib.crc32(field if isinstance(field, bytes) else f"{field},".encode(), checksum)
    return checksum
