"""The durable order of examples. Events are a pure function of it."""

import sqlite3
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem
from stream_acq.service.entries import Cursor, Entry, Position, Stretch, from_nowhere
from stream_acq.service.messages import DeadLetter
from stream_acq.service.packing import pack, stacked, unpack
from stream_acq.service.storage import unwritable

FORMAT = 2
_READ_AT_ONCE, _DROPPED_AT_ONCE = 4 << 20, 1 << 18  # bytes
# Each script raises the format by one. A new journal goes through them all.
_MIGRATIONS = (
    """
    CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE cursors (partition INTEGER PRIMARY KEY, next INTEGER, last INTEGER, fingerprint INTEGER);
    CREATE TABLE entries (
        entry INTEGER PRIMARY KEY, examples INTEGER, solutions INTEGER, dead_letters INTEGER,
        checksum INTEGER, letters BLOB, labels BLOB, packing TEXT, cells BLOB
    );
    INSERT INTO entries VALUES (0, 0, 0, 0, 0, x'', x'', '', x'');
    """,
    """
    ALTER TABLE notes ADD seal INTEGER;
    ALTER TABLE cursors ADD first INTEGER DEFAULT -1;
    ALTER TABLE cursors ADD first_fingerprint INTEGER DEFAULT 0;
    ALTER TABLE cursors ADD latest_time INTEGER DEFAULT -1;
    ALTER TABLE cursors ADD removed INTEGER DEFAULT 0;
    ALTER TABLE cursors ADD seal INTEGER;
    ALTER TABLE entries ADD context BLOB;
    ALTER TABLE entries ADD seal INTEGER;
    CREATE INDEX with_letters ON entries (entry) WHERE length(letters) > 0;
    """,
)
_POSITION = "SELECT entry, examples, solutions, dead_letters, checksum FROM entries"
_EMPTY = (b"", b"", "", b"", None, None)
_decode_context = msgspec.msgpack.Decoder(tuple[dict[int, str], list[Stretch]]).decode


class _Row(NamedTuple):
    """An entry as it is stored, after its position. The chain of checksums covers it, or else `seal` does."""

    letters: bytes
    labels: bytes
    packing: str
    cells: bytes
    context: bytes | None = None  # the names of categories, and the stretches
    seal: int | None = None  # set when the dead letters are erased


class Damage(InputError):
    """The journal is not what was written."""


class Journal:
    """One SQLite file with one writer and any number of readers. Threads must take turns with it."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path = path
        self.floor = 0  # the entries up to this one are not to be read
        with self._explained():
            self._db = sqlite3.connect(
                f"{path.resolve().as_uri()}?mode={'rw' if writable else 'ro'}",
                uri=True,
                check_same_thread=False,
            )
            version = self._pragma("user_version")
            if version > FORMAT:
                raise InputError(f"{path} has format {version}, from a later release: upgrade stream-acq")
            if writable:
                self._db.executescript(
                    "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                    "PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864"
                )
                if scripts := "".join(_MIGRATIONS[version:]):
                    self._db.executescript(f"BEGIN; {scripts} PRAGMA user_version = {FORMAT}; COMMIT")
            self.end = self._position("ORDER BY entry DESC") or Position()
        self._durable = -1

    def close(self) -> None:
        self._db.close()

    def start(self) -> Position:
        """The examples after this position are still held."""
        return self._position("WHERE entry >= ? ORDER BY entry", self.floor) or Position()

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
        rows = self._sealed_rows("the offsets", 1 + len(Cursor._fields), "SELECT * FROM cursors")
        return {partition: Cursor(*cursor) for partition, *cursor in rows}

    def forget_cursors(self) -> None:
        with self._explained(), self._db:
            self._db.execute("DELETE FROM cursors")

    def note(self, name: str) -> bytes | None:
        found = self._sealed_rows(f"the {name}", 2, "SELECT * FROM notes WHERE name = ?", name)
        return found[0][1] if found else None

    def write_note(self, name: str, value: bytes) -> None:
        """Store the value, and force it and all that precedes it to the disk."""
        with self._explained():
            self._db.execute("PRAGMA synchronous = FULL")
            with self._db:
                self._db.execute("REPLACE INTO notes VALUES (?, ?, ?)", _sealed(name, value))
            self._db.execute("PRAGMA synchronous = NORMAL")
        self._durable = self.end.entry

    def append(self, entry: Entry) -> Position:
        """The entry survives a killed process at once, and a power cut after `make_durable`."""
        rows, labels, names = entry.examples[:3]
        encode = msgspec.msgpack.encode
        row = _Row(
            encode(entry.dead_letters) if entry.dead_letters else b"",
            labels.tobytes(),
            *pack(rows),
            encode(({int(code): name for code, name in names.items()}, entry.stretches))
            if names or entry.stretches
            else None,
        )
        counts = (
            self.end.entry + 1,
            self.end.examples + len(labels),
            self.end.solutions + int(np.count_nonzero(labels)),
            self.end.dead_letters + len(entry.dead_letters),
        )
        end = Position(*counts, _checksum((*counts, *row), self.end.checksum))
        with self._explained(), self._db:
            self._store(end, row, entry.cursors)
        self.end = end
        return end

    def _store(self, position: Position, row: Sequence[object], cursors: Mapping[int, Cursor]) -> None:
        self._db.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*position, *row))
        self._db.executemany(
            "REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [_sealed(partition, *cursor) for partition, cursor in cursors.items()],
        )

    def start_over(self, origin: Position, cursors: Mapping[int, Cursor], name: str, note: bytes) -> None:
        """Count from this position and read from these offsets, as the note says: all of it, or nothing."""
        with self._explained(), self._db:
            self._db.execute("DELETE FROM cursors")
            self._store(origin, _EMPTY, cursors)
            self._db.execute("REPLACE INTO notes VALUES (?, ?, ?)", _sealed(name, note))
        self.end = origin

    def make_durable(self) -> None:
        if self._durable != self.end.entry:
            self.write_note("durable", b"%d" % self.end.entry)

    def read(self, after: Position, problem: Problem) -> Iterator[Entry]:
        """The entries from `after` to the present end, checked, and stacked to a few megabytes."""
        end = self.end.entry
        while after.entry < end:
            entry = self._read_some(after, end, problem)
            assert entry.position
            after = entry.position
            yield entry

    def _read_some(self, after: Position, end: int, problem: Problem) -> Entry:
        labels, cells, letters, stretches, size = [], [], [], [], 0
        names: dict[int, str] = {}
        with closing(self._checked(after, end)) as rows:
            for after, row in rows:  # noqa: B007
                if row.letters:
                    letters += msgspec.msgpack.decode(row.letters, type=list[DeadLetter])
                if count := len(row.labels):
                    some_names, some_stretches = _decode_context(row.context) if row.context else ({}, [])
                    names |= some_names
                    stretches += some_stretches or [from_nowhere(count)]
                    labels.append(row.labels)
                    cells.append(unpack(row.packing, row.cells, count, len(problem.cells)))
                    size += cells[-1].nbytes
                if (size := size + len(row.letters)) >= _READ_AT_ONCE:
                    break
        all_rows = stacked(cells or [np.empty((0, len(problem.cells)), problem.dtype)], problem)
        examples = Examples(all_rows, np.frombuffer(bytearray().join(labels), bool), names)
        return Entry(examples, letters, stretches=stretches, position=after)

    def _checked(self, after: Position, end: int) -> Generator[tuple[Position, _Row]]:
        """At least one entry. The query is short, because an open one keeps the log from being recycled."""
        query = "SELECT * FROM entries WHERE entry > ? AND entry <= ? ORDER BY entry LIMIT 16384"
        first = after.entry + 1
        with self._explained(), closing(self._db.execute(query, (after.entry, end))) as found:
            for fields in found:
                position, row = Position(*fields[:5]), _Row(*fields[5:])
                if position.entry != after.entry + 1:
                    break
                if row.seal is None:
                    sound = position.checksum == _checksum((*position[:4], *row), after.checksum)
                else:
                    sound = row.seal == _checksum(fields[:-1])
                if not sound:
                    raise self.damaged(f"entry {position.entry} fails its checksum")
                yield position, row
                after = position
        if after.entry < first:
            raise self.damaged(f"entry {first} is missing")

    def verify(self, after: Position, end: int, most_bytes: int) -> tuple[Position, Damage | None]:
        """Check some of the entries up to `end`. Returns how far they are sound, and what stopped it."""
        try:
            with closing(self._checked(after, end)) as rows:
                for after, row in rows:  # noqa: B007
                    if (most_bytes := most_bytes - len(row.cells) - len(row.letters) - 4096) <= 0:
                        break
        except Damage as damage:
            return after, damage
        return after, None

    def erase_letters(self) -> bool:
        """Dead letters that Kafka holds are not needed again, and may contain anything. False if none."""
        with self._explained():
            found = self._db.execute("SELECT entry FROM entries WHERE length(letters) > 0").fetchall()
            for (entry,) in found:
                before = self.at(entry - 1)
                sound = before is not None and self.verify(before, entry, 0)[1] is None
                fields = self._db.execute("SELECT * FROM entries WHERE entry = ?", (entry,)).fetchone()
                seal = _checksum((*fields[:5], b"", *fields[6:-1])) if sound else -1
                with self._db:
                    self._db.execute(
                        "UPDATE entries SET letters = x'', seal = ? WHERE entry = ?", (seal, entry)
                    )
        return bool(found)

    def drop_some(self, through: int) -> bool:
        """Overwrite the oldest of the entries up to this one, and say whether that was all.

        A step is small, because it takes as much room in the log as it frees.
        """
        query = "SELECT entry, length(cells) + length(letters) FROM entries WHERE entry <= ? ORDER BY entry"
        last, size = 0, 0
        with self._explained():
            with closing(self._db.execute(query, (through,))) as found:
                for last, length in found:  # noqa: B007
                    if (size := size + (length or 0) + 100) >= _DROPPED_AT_ONCE:
                        break
            if position := self.at(last):
                with self._db:
                    self._db.execute("DELETE FROM entries WHERE entry < ?", (last,))
                    self._store(position, _EMPTY, {})
        return size < _DROPPED_AT_ONCE or last == through

    def drop_after(self, position: Position) -> None:
        with self._explained(), self._db:
            self._db.execute("DELETE FROM entries WHERE entry > ?", (position.entry,))
        self.end = position

    def fold_log(self) -> bool:
        """Empty SQLite's log, to free its space and forget what was erased. False if a reader prevents it."""
        with self._explained():
            self._pragma("busy_timeout = 0")
            busy = self._pragma("wal_checkpoint(TRUNCATE)")
            self._pragma("busy_timeout = 5000")
        return not busy

    def unused_bytes(self) -> int:
        """Of the file. They are filled before it grows."""
        with self._explained():
            return self._pragma("freelist_count") * self._pragma("page_size")

    def damaged(self, cause: object) -> Damage:
        return Damage(
            f"{self.path} is damaged ({cause}). Move the state folder aside, and run `stream-acq relearn` "
            "on a backup of it or on an empty folder"
        )

    def _pragma(self, name: str) -> int:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def _position(self, clause: str, *parameters: int) -> Position | None:
        with self._explained():
            found = self._db.execute(f"{_POSITION} {clause} LIMIT 1", parameters).fetchall()
        return Position(*found[0]) if found else None

    def _sealed_rows(self, what: str, width: int, query: str, *parameters: str) -> list[tuple[Any, ...]]:
        """Rows that format 1 wrote have no seal."""
        with self._explained():
            rows = self._db.execute(query, parameters).fetchall()
        if any(row[width:] not in ((), (None,), (_checksum(row[:width]),)) for row in rows):
            raise self.damaged(f"the checksum of {what} is wrong")
        return [row[:width] for row in rows]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self.damaged(error) from error
            raise unwritable(self.path, error) from error


def _sealed(*fields: object) -> tuple[object, ...]:
    return (*fields, _checksum(fields))


def _checksum(fields: Sequence[object], checksum: int = 0) -> int:
    for field in fields:
        if field is not None:
            checksum = zlib.crc32(field if isinstance(field, bytes) else f"{field},".encode(), checksum)
    return checksum
