"""Kafka records to examples, and back."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.examples.documents import parse_documents, split_example
from stream_acq.examples.domains import flat_values
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

if TYPE_CHECKING:
    from stream_acq.examples.arrow import ArrowDecoder
    from stream_acq.examples.templates import Templates

ARROW_CONTENT_TYPE = "application/vnd.apache.arrow.stream"
MAX_RECORD_BYTES = 16 << 20
_ARROW_START = b"\xff\xff\xff\xff"
_TRIED_AS_TEMPLATES = 3


class Example(msgspec.Struct):
    """One labelled example. `values` are by name, or one list in declared, row-major order."""

    values: dict[str, Any] | list[Any]
    solution: bool


@dataclass(frozen=True)
class Decoded:
    rows: np.ndarray
    labels: np.ndarray
    counts: np.ndarray  # examples in each record; 0 for a bad one
    errors: list[tuple[int, str]]  # each bad record's place, and the reason


class RecordDecoder:
    """A record is one JSON example, several as JSON Lines, or an Arrow stream. It is good or bad as a whole.

    `label` is the key of a JSON example's label. `compiled=False` does without numba, for a small input.
    """

    def __init__(
        self, problem: Problem, *, label: str | None = LABEL, compiled: bool = True, strict: bool = True
    ) -> None:
        self._problem, self._label, self._strict = problem, label, strict
        self._dtype = problem.dtype if strict else np.promote_types(problem.dtype, np.int64)
        self._templates: Templates | None = None
        if compiled and problem.dtype.kind != "f":
            from stream_acq.examples import templates

            self._templates = templates.Templates(problem, label)
            self._templates.match([])  # so that no record waits for the compiler

    def decode(
        self, values: Sequence[bytes | None], content_types: Sequence[str | None] | None = None
    ) -> Decoded:
        """Decode a whole poll. An Arrow stream is known by its content type, or else by its first bytes."""
        arrow = {place for place, kind in enumerate(content_types or ()) if kind and _is_arrow(kind)}
        rows, labels, counts = self._match(values, arrow)
        if counts.all():
            return Decoded(rows, labels, counts, [])
        parts, errors, taken = [], [], 0
        missed = np.flatnonzero(counts == 0)
        for place, before in zip(missed.tolist(), counts.cumsum()[missed].tolist(), strict=True):
            if before > taken:
                parts.append((rows[taken:before], labels[taken:before]))
                taken = before
            try:
                decoded = self._decode_one(values[place], place in arrow)
            except InputError as error:
                errors.append((place, str(error)))
                continue
            parts += decoded
            counts[place] = sum(len(part[1]) for part in decoded)
        all_rows, all_labels = zip(*parts, (rows[taken:], labels[taken:]), strict=True)
        return Decoded(np.concatenate(all_rows), np.concatenate(all_labels), counts, errors)

    def _match(self, values: Any, arrow: set[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The records that the fast path takes."""
        if self._templates is None or len(arrow) == len(values):
            rows = np.empty((0, len(self._problem.cells)), self._dtype)
            return rows, np.empty(0, bool), np.zeros(len(values), np.int64)
        if arrow or None in values or max(map(len, values)) > MAX_RECORD_BYTES:
            values = [
                b"" if value is None or place in arrow or len(value) > MAX_RECORD_BYTES else value
                for place, value in enumerate(values)
            ]
        rows, labels, counts = self._templates.match(values)
        if not counts.all():
            missed = np.flatnonzero(counts == 0)[:_TRIED_AS_TEMPLATES]
            if any(self._learn(self._templates, values[place]) for place in missed):
                rows, labels, counts = self._templates.match(values)
        return rows.astype(self._dtype, copy=False), labels, counts

    def _learn(self, templates: Templates, record: bytes) -> bool:
        line = record.lstrip(b"\r\n").partition(b"\n")[0].partition(b"\r")[0]
        try:
            documents = parse_documents(line) if line.startswith(b"{") else []
            if len(documents) != 1:
                return False
            flat_values(self._problem, split_example(documents[0], self._label)[0])
        except InputError:
            return False
        return templates.learn(line, documents[0])

    def _decode_one(self, record: bytes | None, is_arrow: bool) -> list[tuple[np.ndarray, np.ndarray]]:
        if not record:
            raise InputError("the record is empty")
        if len(record) > MAX_RECORD_BYTES:
            limit = f"{MAX_RECORD_BYTES:,}"
            raise InputError(
                f"the record has {len(record):,} bytes and the limit is {limit}; send smaller ones"
            )
        parts = (
            self._arrow.decode(record) if is_arrow or record.startswith(_ARROW_START) else self._json(record)
        )
        if not parts:
            raise InputError("the record holds no example")
        return parts

    def _json(self, record: bytes) -> list[tuple[np.ndarray, np.ndarray]]:
        documents = parse_documents(record.removeprefix(codecs.BOM_UTF8))
        rows, labels = [], []
        for number, document in enumerate(documents, 1):
            try:
                values, solution = split_example(document, self._label)
                rows.append(flat_values(self._problem, values, strict=self._strict))
            except InputError as error:
                raise InputError(f"example {number}: {error}" if len(documents) > 1 else str(error)) from None
            labels.append(solution)
        return [(np.array(rows, self._dtype), np.array(labels, bool))] if rows else []

    @cached_property
    def _arrow(self) -> ArrowDecoder:
        from stream_acq.examples.arrow import ArrowDecoder

        return ArrowDecoder(self._problem)


def _is_arrow(content_type: str) -> bool:
    return content_type.partition(";")[0].strip().lower() == ARROW_CONTENT_TYPE


def encode_arrow(problem: Problem, rows: np.ndarray, labels: np.ndarray) -> bytes:
    """One record that holds all the examples. Send it with the content type `ARROW_CONTENT_TYPE`."""
    from stream_acq.examples import arrow

    return arrow.encode(problem, rows, labels)


def encode_json(problem: Problem, rows: np.ndarray, labels: np.ndarray) -> list[bytes]:
    """One record for each example, with the values as a flat list."""
    table = rows
    if any(variable.kind != "int" for variable in problem.variables):
        table = np.empty(rows.shape, object)
        for variable in problem.variables:
            columns = problem.columns[variable.name].ravel()
            part = rows[:, columns].astype({"real": np.float64, "bool": bool}.get(variable.kind, np.int64))
            table[:, columns] = np.array(variable.values, object)[part] if variable.values else part
    encode = msgspec.json.Encoder().encode
    return [encode(Example(row, label)) for row, label in zip(table.tolist(), labels.tolist(), strict=True)]
