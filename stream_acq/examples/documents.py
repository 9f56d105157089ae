"""JSON, and the objects that it stands for, as Arrow."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import element_name, shown, tidy_name
from bn_batch.common.tables import arrays
from bn_batch.common.tables.block import Block, Table, flattened
from bn_batch.common.tables.frames import batch_of, dotted
from stream_acq.examples.labels import is_named_like_label
from stream_acq.examples.naming import BESIDE, VALUES, Naming, is_variable
from stream_acq.problem.checks import LABEL

MAX_NESTING, MAX_FIELDS = 32, 100_000
_AT_ONCE = 256  # texts that share the slow way with an unusual one
_OBJECTS_PER_BLOCK = 8192
_MOST_EXPECTED_FIELDS = 2000
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SPACE = re.compile(r"[ \t\r\n]*")
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_DECODER = json.JSONDecoder()  # unlike stricter ones, it reads the NaN that Python writes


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


class Documents:
    """pyarrow reads texts whose fields and types are those met before; others go through Python objects.

    With `wrapped_need_labels`, an example under `values` must have a label beside it.
    """

    def __init__(self, naming: Naming, *, wrapped_need_labels: bool = False) -> None:
        self.naming, self._need_labels = naming, wrapped_need_labels and naming.label != "none"
        self._arrays = {tidy_name(name).casefold() for name in naming.arrays}
        self._expected: pa.Schema | None = None

    def outlined(self, first: bytes | list[Any]) -> "Documents":
        """With no problem, a first example that gives its `values` by name says what a flat list holds."""
        with suppress(InputError, IndexError):
            document = (parse_documents(first) if isinstance(first, bytes) else first)[0]
            if (
                not self.naming.problem
                and isinstance(document, Mapping)
                and isinstance(document.get(VALUES), dict)
            ):
                names = flattened(batch_of([self.fields(document)])).schema.names
                naming = Naming(None, self.naming.label, self.naming.ignore, list(filter(is_variable, names)))
                return Documents(naming, wrapped_need_labels=self._need_labels)
        return self

    def of_texts(self, texts: Sequence[bytes]) -> list[Parsed]:
        """Each text holds one or more examples, and is good or bad as a whole."""
        if parsed := self._as_expected(texts):
            return [parsed]
        if len(texts) <= _AT_ONCE:
            return [self.of_objects(texts, learn=True)]
        parts = self.of_texts(texts[:_AT_ONCE])
        if rest := self._as_expected(texts[_AT_ONCE:]):
            return [*parts, rest]
        starts = range(_AT_ONCE, len(texts), _AT_ONCE)
        return parts + [part for start in starts for part in self.of_texts(texts[start : start + _AT_ONCE])]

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
            if isinstance(value, list | tuple | np.ndarray) and self._is_array(name):
                flat |= _spread(name, value)
            else:
                flat[name] = value
        if len(flat) > MAX_FIELDS + 1:
            raise InputError(f"an example has {len(flat):,} values and the limit is {MAX_FIELDS:,}")
        names = self.naming.of_fields(tuple(flat))
        fields = {name: value for name, value in zip(names, flat.values(), strict=True) if name}
        if self._need_labels and fields.get(LABEL) is None and self.naming.is_wrapped(list(flat)):
            alike = [
                name.removesuffix(BESIDE) for name in fields if name != LABEL and is_named_like_label(name)
            ]
            hint = f" (is {shown(alike[0])} meant?)" if alike else ""
            raise InputError(f'"{self.naming.label or LABEL}" is missing{hint}; set it to true or false')
        return fields

    def _is_array(self, name: str) -> bool:
        return name == VALUES or name.removeprefix(f"{VALUES}.").casefold() in self._arrays

    def _expect(self, documents: list[Any]) -> None:
        with suppress(pa.ArrowException, TypeError, OverflowError, UnicodeError):
            schema = pa.schema(pa.infer_type(documents))
            with suppress(pa.ArrowException):
                schema = pa.unify_schemas([self._expected or schema, schema], promote_options="permissive")
            self._expected = schema if str(pa.struct(schema)).count(": ") <= _MOST_EXPECTED_FIELDS else None

    def _as_expected(self, texts: Sequence[bytes]) -> Parsed | None:
        if self._expected is None:
            return None
        data = b"\n".join(map(bytes.strip, texts))
        data = data.replace(b"\r\n", b"\n") if b"\r" in data else data
        # JSON allows "}" before "{" only between documents, so each line holds at least one.
        codes = np.frombuffer(b"\n%b\n" % data, np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        if (codes[ends[1:] - 1] != ord("}")).any() or (codes[ends[:-1] + 1] != ord("{")).any():
            return None
        try:
            if not data.isascii():
                data.decode()
            table = pyarrow.json.read_json(
                pa.BufferReader(arrays.owned(data)),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 64),
                pyarrow.json.ParseOptions(explicit_schema=self._expected, unexpected_field_behavior="error"),
            )
            batch = flattened(table.to_batches()[0])
            names = batch.schema.names
            named = self.named(batch)
        except (pa.ArrowException, UnicodeDecodeError, InputError):
            return None
        uneven = any(
            kind.num_fields and self._is_array(name)
            for name, kind in zip(names, batch.schema.types, strict=True)
        )
        unlabelled = LABEL not in named.schema.names or named[LABEL].null_count
        if len(batch) != len(ends) - 1 or uneven:
            return None
        all_wrapped = VALUES in table.schema.names and not table[VALUES].null_count
        if self.naming.is_wrapped(names) and (not all_wrapped or (self._need_labels and unlabelled)):
            return None
        one_each = len(batch) == len(texts)
        return Parsed(
            named, np.array([1] * len(texts) if one_each else [t.strip().count(b"\n") + 1 for t in texts]), {}
        )

    def named(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return renamed(batch, self.naming.of_fields(tuple(batch.schema.names)))


class Objects(Table):
    """Examples as Python objects. `where` names each by its number."""

    sparse = True

    def __init__(
        self, naming: Naming, objects: list[Any], where: Callable[[int], str], name: str = ""
    ) -> None:
        self.name, self.names, self.notes = name, [], []
        self._documents, self._objects, self._where = Documents(naming).outlined(objects[:1]), objects, where

    def blocks(self, text: Collection[str] = ()) -> Iterator[Block]:
        for start in range(0, len(self._objects), _OBJECTS_PER_BLOCK):
            batch, _, errors = self._documents.of_objects(
                [[o] for o in self._objects[start : start + _OBJECTS_PER_BLOCK]]
            )
            for place, reason in errors.items():
                raise InputError(f"{self._where(start + place)}: {reason}")
            yield Block(batch, lambda row, start=start: self._where(start + row))  # type: ignore[misc]


def renamed(batch: pa.RecordBatch, names: Sequence[str | None]) -> pa.RecordBatch:
    """Without the columns whose name is None."""
    kept = [place for place, name in enumerate(names) if name]
    return (batch.select(kept) if len(kept) < len(names) else batch).rename_columns(list(filter(None, names)))


def _spread(name: str, values: Any) -> dict[str, Any]:
    shape, level = [], [values]
    while level and any(isinstance(part, list | tuple | np.ndarray) for part in level[:1]):
        if not all(
            isinstance(part, list | tuple | np.ndarray) and len(part) == len(level[0]) for part in level
        ):
            raise InputError(f"the lists in {name} must all have one length: {shown(values)}")
        shape.append(len(level[0]))
        level = [
            value for part in level for value in (part.tolist() if isinstance(part, np.ndarray) else part)
        ]
    return dict(zip(_element_names(name, tuple(shape)), level, strict=True))


@lru_cache(256)
def _element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return [element_name(name, position) for position in np.ndindex(*shape)]
