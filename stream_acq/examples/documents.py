"""JSON, and the objects that it stands for, as Arrow."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import element_name, shown
from bn_batch.common.tables import arrays
from bn_batch.common.tables.block import flattened
from bn_batch.common.tables.frames import batch_of, dotted
from stream_acq.examples.labels import is_named_like_label
from stream_acq.examples.naming import BESIDE, VALUES, Naming, is_variable
from stream_acq.problem.checks import LABEL

MAX_NESTING = 32
_AT_ONCE = 256  # texts that share the slow way with an unusual one
_FEW_BYTES = 1024  # Python has read so many before pyarrow's reader has started its thread
_LISTS = (list, tuple, np.ndarray)
_MOST_EXPECTED_FIELDS = 2000
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SPACE = re.compile(r"[ \t\r\n]*")
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_DECODER = json.JSONDecoder()  # unlike stricter ones, it reads the NaN that Python writes
_skim = msgspec.json.Decoder(msgspec.Raw).decode_lines


class JsonError(InputError):
    """`line` is where the JSON goes wrong."""

    line: int | None = None


class Parsed(NamedTuple):
    """Some consecutive texts. The columns are as `Naming` names them."""

    batch: pa.RecordBatch
    counts: np.ndarray  # rows from each text; 0 for a bad one
    errors: dict[int, str]  # by the text's place among these


def parse_documents(data: bytes) -> list[Any]:
    """The JSON values in `data`, one after another."""
    if data.count(b"[") + data.count(b"{") > MAX_NESTING:
        steps = _STEPS[np.frombuffer(_STRING.sub(b"", data), np.uint8)]
        if steps[steps != 0].cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
            raise JsonError(f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        text, documents, end = data.decode("utf-8-sig"), [], 0
        while (end := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            document, end = _DECODER.raw_decode(text, end)
            documents.append(document)
        return documents
    except UnicodeDecodeError:
        raise JsonError("this is not UTF-8 text; write JSON as UTF-8") from None
    except json.JSONDecodeError as error:
        near = shown(text[max(0, error.pos - 20) : error.pos + 20])
        fault = JsonError(f"this is not valid JSON: {error.msg.lower()}, near {near}")
        fault.line = error.lineno
        raise fault from None
    except ValueError:
        raise JsonError("a number has thousands of digits; write it as text") from None


def check_syntax(data: bytes) -> None:
    """Raises what `parse_documents` would, for most faults. Sound JSON passes many times faster."""
    try:
        _skim(data)
    except msgspec.DecodeError, RecursionError:
        parse_documents(data)


class Documents:
    """pyarrow reads texts whose fields and types are those met before; others go through Python objects.

    In `records`, an example under `values` must have a label beside it. With no problem, a `first` example
    that gives its `values` by name says what a flat list holds.
    """

    def __init__(self, naming: Naming, first: bytes | list[Any] = b"", *, records: bool = False) -> None:
        self.naming, self._need_labels = naming, records and naming.label != "none"
        self._expected: pa.Schema | None = None
        self._arrays = {
            name.casefold() for name in (*naming.shapes, *(c.rpartition("[")[0] for c in naming.cells))
        }
        with suppress(InputError, LookupError, TypeError):
            document = (parse_documents(first) if isinstance(first, bytes) else first)[0]
            if not naming.problem and isinstance(document[VALUES], dict):
                cells = filter(is_variable, self.of_objects([[document]]).batch.schema.names)
                self.naming = Naming(None, naming.label, naming.ignore, cells=list(cells))

    def of_texts(self, texts: Sequence[bytes]) -> list[Parsed]:
        """Each text holds one or more examples, and is good or bad as a whole."""
        if parsed := self.as_expected(texts):
            return [parsed]
        if len(texts) <= _AT_ONCE:
            return [self.of_objects(texts, learn=not _are_few(texts))]
        half = len(texts) // 2
        return self.of_texts(texts[:half]) + self.of_texts(texts[half:])

    def as_expected(self, texts: Sequence[bytes]) -> Parsed | None:
        """None wherever the way through Python objects might give anything else, or is quicker."""
        if not self._expected or _are_few(texts):
            return None
        data = b"\n".join(map(bytes.strip, texts))
        data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
        # JSON allows "}" before "{" only between documents, so each such line holds at least one.
        codes = np.frombuffer(b"\n%b\n" % data, np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        if (codes[ends[1:] - 1] != ord("}")).any() or (codes[ends[:-1] + 1] != ord("{")).any():
            return None
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(arrays.owned(data if data.isascii() else data.decode().encode())),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 64),
                pyarrow.json.ParseOptions(explicit_schema=self._expected, unexpected_field_behavior="error"),
            )
            named = self.named(batch := flattened(table.to_batches()[0]))
        except pa.ArrowException, UnicodeDecodeError, InputError:
            return None
        uneven = any(field.type.num_fields and self._is_array(field.name) for field in batch.schema)
        partly = [(table, VALUES), *[(named, LABEL)] * self._need_labels] * self._is_wrapped(
            batch.schema.names
        )
        if uneven or any(name not in part.schema.names or part[name].null_count for part, name in partly):
            return None
        counts = np.ones(len(texts), np.int64)
        if len(ends) > len(texts) + 1:
            counts += [text.strip().count(b"\n") for text in texts]
        return Parsed(named, counts, {}) if len(batch) == len(ends) - 1 else None

    def of_objects(self, groups: Sequence[bytes | list[Any]], *, learn: bool = False) -> Parsed:
        """A group is a text, or a list of examples."""
        rows, counts, errors, seen = [], np.zeros(len(groups), np.int64), {}, []
        for place, group in enumerate(groups):
            own: list[dict[str, Any]] = []
            documents = []
            try:
                documents = parse_documents(group) if isinstance(group, bytes) else group
                own.extend(map(self.fields, documents))
                if not own:
                    raise InputError("it holds no example")
            except InputError as error:
                errors[place] = f"example {len(own) + 1}: {error}" if len(documents) > 1 else str(error)
                continue
            rows += own
            seen += documents
            counts[place] = len(own)
        if learn and seen:
            self._expect(seen)
        return Parsed(flattened(batch_of(rows)), counts, errors)

    def fields(self, document: Any) -> dict[str, Any]:
        """One example's values, by the names that `Naming` gives them."""
        if not isinstance(document, Mapping) or not document:
            raise InputError(f'an example is an object such as {{"qty": 3}}, not {shown(document)}')
        flat: dict[str, Any] = {}
        for name, value in dotted(document).items():
            spread = isinstance(value, _LISTS) and self._is_array(name)
            flat |= _spread(name, value) if spread else {name: value}
        names = self.naming.of_fields(tuple(flat))
        fields = {name: value for name, value in zip(names, flat.values(), strict=True) if name}
        if self._need_labels and fields.get(LABEL) is None and self._is_wrapped(flat):
            alike = [
                name.removesuffix(BESIDE) for name in fields.keys() - {LABEL} if is_named_like_label(name)
            ]
            hint = f" (is {shown(alike[0])} meant?)" if alike else ""
            raise InputError(f'"{self.naming.label or LABEL}" is missing{hint}; set it to true or false')
        return fields

    def named(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return renamed(batch, self.naming.of_fields(tuple(batch.schema.names)))

    def _is_array(self, name: str) -> bool:
        return name == VALUES or name.removeprefix(f"{VALUES}.").casefold() in self._arrays

    def _is_wrapped(self, names: Iterable[str]) -> bool:
        return any(name.startswith(self.naming.wrappers) for name in names)

    def _expect(self, documents: list[Any]) -> None:
        with suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError):
            schema = pa.schema(pa.infer_type(documents))
            with suppress(pa.ArrowException):
                schema = pa.unify_schemas([self._expected or schema, schema], promote_options="permissive")
            self._expected = schema if str(pa.struct(schema)).count(": ") <= _MOST_EXPECTED_FIELDS else None


def _are_few(texts: Sequence[bytes]) -> bool:
    return len(texts) <= _AT_ONCE and sum(map(len, texts)) <= _FEW_BYTES


def renamed(batch: pa.RecordBatch, names: Sequence[str | None]) -> pa.RecordBatch:
    """Without the columns whose name is None."""
    kept = [place for place, name in enumerate(names) if name]
    return (batch.select(kept) if len(kept) < len(names) else batch).rename_columns(list(filter(None, names)))


def _spread(name: str, values: Any) -> dict[str, Any]:
    shape, level = [], [values.tolist() if isinstance(values, np.ndarray) else values]
    while level and isinstance(level[0], _LISTS):
        if not all(isinstance(part, _LISTS) and len(part) == len(level[0]) for part in level):
            raise InputError(f"the lists in {name} must all have one length: {shown(values)}")
        shape.append(len(level[0]))
        level = list(chain.from_iterable(level))
    return dict(zip(_element_names(name, tuple(shape)), level, strict=True))


@lru_cache(256)
def _element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return [element_name(name, position) for position in np.ndindex(*shape)]
