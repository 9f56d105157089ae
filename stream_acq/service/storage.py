"""Files in the state folder: private to their owner, and replaced whole or not at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bn_batch.common.errors import InputError
from bn_batch.common.replacing import replacing
from stream_acq.service.errors import RunError

_PRIVATE_FILE, _PRIVATE_FOLDER = 0o600, 0o700
_OWN_FILES = ("journal.sqlite", "snapshot.npz", "statistics.npz", "network.", "lock")


def unwritable(path: Path, cause: object) -> RunError:
    return RunError(
        f"cannot write {path}: {cause}. Nothing is lost: see that the folder is writable and its disk has "
        "free space, and start again"
    )


@contextmanager
def storing(path: Path) -> Iterator[BinaryIO]:
    """The caller must be the file's only writer. The new file survives a power cut."""
    try:
        with replacing(path, only_writer=True) as file:
            os.chmod(file.name, _PRIVATE_FILE)
            yield file
        if sys.platform != "win32":
            with _opened(path.parent) as folder:
                os.fsync(folder)
    except OSError as error:
        raise unwritable(path, error.strerror) from error


def make_private(folder: Path, new_file: str) -> None:
    """Create the file, and shut other users out. A folder that holds other things keeps its mode."""
    try:
        if not (folder / new_file).exists():
            (folder / new_file).touch(_PRIVATE_FILE)
        paths = list(folder.iterdir())
    except OSError as error:
        raise _unusable(folder, error) from error
    modes = {path: _PRIVATE_FILE for path in paths if path.name.startswith(_OWN_FILES)}
    for path, mode in (modes | ({folder: _PRIVATE_FOLDER} if len(modes) == len(paths) else {})).items():
        with suppress(OSError):  # a mounted volume may belong to another user
            path.chmod(mode)


@contextmanager
def lock(path: Path, refusal: str | None = None) -> Iterator[None]:
    """The lock also ends with the process. Without a `refusal`, wait for it."""
    from filelock import FileLock, Timeout

    held = FileLock(path, mode=_PRIVATE_FILE, blocking=not refusal, thread_local=False)
    try:
        path.parent.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
        held.acquire()
    except Timeout:
        raise InputError(str(refusal)) from None
    except OSError as error:
        raise _unusable(path.parent, error) from error
    try:
        yield
    finally:
        held.release()


@contextmanager
def reading(folder: Path, *, alone: bool = False) -> Iterator[bool]:
    """Readers share the folder, and so hold retention back. Yields False if it cannot be had `alone`."""
    try:
        import fcntl
    except ImportError:  # only `serve` applies retention, and it does not run on such a system
        yield True
        return
    if sys.platform != "win32":
        with _opened(folder) as handle:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            except BlockingIOError:
                yield False
            else:
                yield True


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)


def _unusable(folder: Path, error: OSError) -> InputError:
    return InputError(f"cannot use {folder} as a state folder: {error.strerror}")
