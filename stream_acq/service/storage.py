"""Files in the state folder, replaced whole or not at all."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bn_batch.common.errors import InputError
from bn_batch.common.replacing import replacing
from stream_acq.service.errors import RunError


@contextmanager
def storing(path: Path) -> Iterator[BinaryIO]:
    """The caller must be the file's only writer. The new file survives a power cut."""
    try:
        with replacing(path, only_writer=True) as file:
            yield file
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}. Nothing is lost: free some space") from error


def lock(path: Path, refusal: str | None = None) -> BinaryIO:
    """Hold the lock until the file is closed or the process ends. Without a `refusal`, wait for it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise InputError(f"cannot use {path.parent} as a state folder: {error.strerror}") from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if refusal else 0))
    except BlockingIOError:
        file.close()
        raise InputError(str(refusal)) from None
    return file
