"""What the service does to its folder between two polls: retention, room on the disk, a watch for damage."""

import resource
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from stream_acq.service.entries import Entry
from stream_acq.service.errors import RunError
from stream_acq.service.loop import Loop
from stream_acq.service.network_rows import STATISTICS
from stream_acq.service.publisher import Publisher
from stream_acq.service.snapshots import SNAPSHOT
from stream_acq.service.state import State
from stream_acq.service.storage import reading

_VERIFIED_AT_ONCE, _VERIFY_EVERY = 2 << 20, 0.2  # bytes, seconds
_LEAST_REST, _REST_PER_SECOND = 60, 10  # seconds between two passes over the journal
_FOLD_EVERY = 2.0  # seconds
_DROPS_EACH_TURN = 256  # more than a poll adds, yet a first cut of a long journal does not stall the loop
_EMPTY_ENTRIES = 10_000  # that retention keeps, of polls with no example
_HEADROOM = 32 << 20  # bytes, beside two snapshots


class Caretaker:
    def __init__(self, state: State, loop: Loop, publisher: Publisher) -> None:
        self._state, self._journal, self._loop, self._publisher = state, state.journal, loop, publisher
        self._verified, self._verifying_since = state.journal.start(), time.monotonic()
        self._verify_at = self._fold_at = 0.0
        self._must_fold = False
        self._erased = -1  # how many dead letters there were then
        self._accepted_at = -1  # the seq of the manifest's accepted constraints
        self._trimmed = -1  # how far retention could go when it last finished

    @property
    def is_damaged(self) -> bool:
        """Whether damage has been found that retention has not removed since."""
        return bool(floor := self._state.manifest.floor) and self._journal.at(floor - 1) is not None

    def turn(self) -> None:
        """Do a little of what is due. All that the journal holds must have been published."""
        if self._erased != self._journal.end.dead_letters:
            self._must_fold |= self._journal.erase_letters()
            self._erased = self._journal.end.dead_letters
        self._trim()
        now = time.monotonic()
        if self._must_fold and now >= self._fold_at:
            self._must_fold, self._fold_at = not self._journal.fold_log(), now + _FOLD_EVERY
        if now >= self._verify_at:
            self._verify(now)

    def settle(self) -> None:
        """Take a snapshot, so that retention can go further."""
        self._loop.snapshot()
        self._publisher.beat(self._loop.learning.position)
        self._trim()

    def make_room(self, entry: Entry) -> None:
        """The journal never takes the last of the disk, which a snapshot and retention would need."""
        size = entry.examples.rows.nbytes + sum(
            len(letter.value or letter.value_base64 or "") + 200 for letter in entry.dead_letters
        )
        if self._has_room(size + _size(self._log), 0):
            return
        for relieve in (self._journal.fold_log, self.settle):
            relieve()
            if self._has_room(size, self._journal.unused_bytes()):
                return
        remedy = "set --retain-examples" if self._keeps_all else "lower --retain-examples"
        raise RunError(
            f"{self._journal.path} has no free space left to grow into. Nothing is lost: free some, or "
            f"{remedy}, and start again"
        )

    @property
    def _keeps_all(self) -> bool:
        return self._state.manifest.retained is None

    @property
    def _log(self) -> Path:
        return Path(f"{self._journal.path}-wal")

    def _has_room(self, size: int, unused: int) -> bool:
        total, _, free = shutil.disk_usage(self._state.folder)
        if (
            sys.platform != "win32"
            and (limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) != resource.RLIM_INFINITY
        ):
            total, free = min(total, limit), min(free, limit - _size(self._journal.path))
        headroom = min(total // 4, _HEADROOM) + 2 * _size(self._state.folder / SNAPSHOT)
        return size < unused or size + headroom <= free

    def _trim(self) -> None:
        state, journal, retained = self._state, self._journal, self._state.manifest.retained
        needed = min(self._loop.saved.entry, self._publisher.checkpoint.entry)
        origin = state.manifest.origin
        if retained is None:  # all that may go is what was read under an earlier inferred problem
            needed = 0 if origin.examples else origin.entry
        if needed == self._trimmed or not needed:
            return
        old = needed
        if retained is not None:
            (state.folder / STATISTICS).unlink(missing_ok=True)  # it holds rows
            old = max(journal.before_latest(retained).entry, journal.end.entry - retained - _EMPTY_ENTRIES)
        with reading(state.folder, alone=True) as alone:
            if not alone:
                return
            if (engine := self._loop.learning.engine).seq != self._accepted_at:
                state.amend(accepted=tuple(engine.accepted_texts()))
                self._accepted_at = engine.seq
            for _ in range(_DROPS_EACH_TURN):
                if not self._has_room(_size(self._log), 0):
                    journal.fold_log()
                if journal.drop_some(min(needed, old)):
                    self._trimmed, self._must_fold = needed, True
                    break
            if journal.start().entry > origin.entry:
                state.forget_salvaged()

    def _verify(self, now: float) -> None:
        after, end = max(self._verified, self._journal.start()), self._loop.saved.entry
        if after.entry < end:
            self._verified = self._state.verify(after, end, _VERIFIED_AT_ONCE)
            self._verify_at = now + _VERIFY_EVERY
        else:
            self._verify_at = now + _LEAST_REST + _REST_PER_SECOND * (now - self._verifying_since)
            self._verified, self._verifying_since = self._journal.start(), self._verify_at


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
