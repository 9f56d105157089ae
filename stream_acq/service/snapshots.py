"""The learner at one point of the journal, in memory and in its file."""

import logging
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from stream_acq.sequential.engine import Engine
from stream_acq.sequential.events import Events
from stream_acq.sequential.rule import Arrays
from stream_acq.service.entries import Entry, Position
from stream_acq.service.manifest import Manifest

SNAPSHOT = "snapshot.npz"
_HEADER = "__header__"
log = logging.getLogger(__name__)


class SnapshotHeader(msgspec.Struct):
    epoch: tuple[str, int, int]  # the manifest's id, epoch and first seq
    position: Position
    seq: int
    digest: int
    carried: int = 0  # a checksum

    def belongs_to(self, manifest: Manifest) -> bool:
        return (self.epoch, self.carried) == _epoch_of(manifest)


@dataclass
class Learning:
    """An engine, the journal position that it has reached, and the CRC-32 of its events so far."""

    engine: Engine
    position: Position
    digest: int = 0

    def advance(self, entry: Entry) -> Events:
        events = self.engine.update(entry.examples.rows, entry.examples.labels, entry.examples.names)
        self.digest = digest_of(events.table, self.digest)
        self.position = entry.position or self.position
        return events

    def frozen(self, manifest: Manifest) -> Arrays:
        epoch, carried = _epoch_of(manifest)
        header = SnapshotHeader(epoch, self.position, self.engine.seq, self.digest, carried)
        return self.engine.snapshot() | {_HEADER: np.frombuffer(msgspec.json.encode(header), np.uint8)}


def digest_of(table: np.ndarray, digest: int) -> int:
    return zlib.crc32(table.tobytes(), digest)


def read_snapshot(folder: Path) -> tuple[SnapshotHeader, Arrays] | None:
    """None if there is none, or it is damaged."""
    try:
        with (folder / SNAPSHOT).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        return msgspec.json.decode(arrays.pop(_HEADER).tobytes(), type=SnapshotHeader), arrays
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile) as error:
        unusable(folder, error)
        return None


def unusable(folder: Path, cause: object) -> None:
    log.warning("%s cannot be used (%s): replaying the journal", folder / SNAPSHOT, cause)


def _epoch_of(manifest: Manifest) -> tuple[tuple[str, int, int], int]:
    carried = zlib.crc32("\n".join(manifest.carried).encode())
    return (manifest.id, manifest.epoch, manifest.first_seq), carried
