"""The JSON file of a model, of either kind."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from bn_batch.common.errors import InputError
from stream_acq.expression.printing import printable_json

FORMAT_VERSION = 2


class Header(msgspec.Struct):
    version: int
    problem: dict[str, Any] = {}


@contextmanager
def opened(path: str | PathLike[str]) -> Iterator[tuple[Header, str]]:
    """Its header and its text. Whatever is found wrong with them is reported with the file's name."""
    try:
        data = Path(path).read_bytes()
        # As `json.loads` does: a shell may have saved the output with a byte order mark, or as UTF-16.
        text = data.decode(json.detect_encoding(data))
        header = msgspec.json.decode(text, type=Header)
        if header.version > FORMAT_VERSION:
            raise InputError(f"it has format {header.version}, from a later release: upgrade stream-acq")
        yield header, text
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not a model ({error}): write one with `learn --format json`") from None


def as_json(stored: dict[str, Any]) -> str:
    return printable_json(msgspec.json.encode(stored)).decode() + "\n"
