"""Examples in JSON Lines, in one JSON list, or in a PTHG-21 file."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.tables.block import RowBlock, Table, shifted
from bn_batch.common.tables.source import Source
from stream_acq.examples import pthg
from stream_acq.examples.documents import Documents, JsonError, parse_documents
from stream_acq.examples.naming import Naming
from stream_acq.problem import Variable

MAX_DOCUMENT_BYTES = 128 << 20
_OBJECTS_PER_BLOCK = 8192
_START = re.compile(rb'\{\s*["}]|\[\s*[\[{]')
_NAME = re.compile(r".*\.(json|jsonl|ndjson)(\.gz)?", re.IGNORECASE | re.DOTALL)
# An object on one line, with more to follow; or one too long to see the end of, that is no challenge.
_LINES = re.compile(
    rb'\{[^\r\n]*\},?\s*[\r\n]\s*\S|\{(?![^\r\n]*"(formatTemplate|solutions)")[^\r\n]*"values"[^\r\n]*\Z'
)


def is_json(source: Source) -> bool:
    return bool(_START.match(source.start) or _NAME.fullmatch(source.name))


def open_json(source: Source, naming: Naming) -> tuple[Table, tuple[Variable, ...], dict[str, int]]:
    """A table whose blocks come named, and the variables and sizes that the file itself declares."""
    if _LINES.match(source.start):
        return _JsonLines(source, naming), (), {}
    data = source.read(MAX_DOCUMENT_BYTES + 4)
    if len(data) > MAX_DOCUMENT_BYTES:
        limit = f"one JSON document is limited to {MAX_DOCUMENT_BYTES >> 20} MiB"
        raise source.error(f"{limit}; write JSON Lines, with one example on each line")
    try:
        documents = parse_documents(data)
    except JsonError as error:
        raise source.error(str(error), error.line) from None
    declared: tuple[Variable, ...] = ()
    sizes, notes = dict[str, int](), list[str]()
    if len(documents) == 1 and pthg.is_challenge(documents[0]):
        sizes = pthg.given_sizes(documents[0], notes)
        declared, documents = pthg.template_variables(documents[0]), pthg.challenge_examples(documents[0])
    elif len(documents) == 1 and isinstance(documents[0], list):
        documents = documents[0]
    table = Objects(naming, documents, lambda row: f"{source.name}, example {row + 1}", source.name)
    table.notes += notes
    return table, declared, sizes


class Objects(Table):
    """Examples as Python objects. `where` names each by its number."""

    def __init__(self, naming: Naming, objects: list[Any], where: Callable[[int], str], name: str = ""):
        super().__init__(name)
        self._documents, self._objects, self._where = Documents(naming, objects[:1]), objects, where

    def blocks(self, text: Collection[str] = ()) -> Iterator[RowBlock]:
        for start in range(0, len(self._objects), _OBJECTS_PER_BLOCK):
            some = self._objects[start : start + _OBJECTS_PER_BLOCK]
            batch, _, errors = self._documents.of_objects([[document] for document in some])
            for place, reason in errors.items():
                raise InputError(f"{self._where(start + place)}: {reason}")
            yield RowBlock(batch, shifted(self._where, start))


class _JsonLines(Table):
    def __init__(self, source: Source, naming: Naming) -> None:
        super().__init__(source.name)
        self._source = source
        first = next(source.chunks())[1].lstrip().splitlines()[:1]
        self._documents = Documents(naming, b"".join(first))

    def blocks(self, text: Collection[str] = ()) -> Iterator[RowBlock]:
        done = 0
        for _, chunk in self._source.chunks():
            lines = list(map(bytes.strip, chunk.splitlines()))
            numbers = np.flatnonzero(np.fromiter(map(len, lines), int)) + done + 1
            done += len(lines)
            for batch, counts, errors in (
                self._documents.of_texts(list(filter(None, lines))) if len(numbers) else ()
            ):
                own, numbers = numbers[: len(counts)], numbers[len(counts) :]
                for place, reason in errors.items():
                    raise self._source.error(reason, own[place])
                # A range takes no memory, and every block's places are kept for the second pass.
                rows = np.repeat(own, counts)
                yield RowBlock(
                    batch,
                    partial(self._where, range(rows[0], done + 1) if (np.diff(rows) == 1).all() else rows),
                )

    def _where(self, lines: Any, row: int) -> str:
        return f"{self.name}, line {lines[row]}"
