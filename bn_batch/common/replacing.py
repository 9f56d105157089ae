"""Files that are replaced whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, *, only_writer: bool = False) -> Iterator[BinaryIO]:
    """A draft that takes the file's place if the block succeeds.

    An `only_writer` always uses the same draft, so that killed runs cannot pile them up.
    """
    draft = path.with_name(f"{path.name}.draft" if only_writer else f".{path.name}.{os.getpid()}")
    file = draft.open("wb")
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
