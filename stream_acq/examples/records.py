"""Kafka records as examples."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from bn_batch.common.tables import arrays
from bn_batch.common.tables.block import RowBlock, Table, without_empty_rows
from stream_acq.examples.arrow import read_stream
from stream_acq.examples.binding import Binding, Faults
from stream_acq.examples.documents import Documents, Parsed, check_syntax
from stream_acq.examples.files import ExampleTable
from stream_acq.examples.labels import OPTION_REMEDY, is_named_like_label, read_labels
from stream_acq.examples.naming import Naming
from stream_acq.examples.registry import FRAME_BYTES, Registry, RegistryRefusal
from stream_acq.examples.value import Examples, joined, no_examples
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

ARROW_CONTENT_TYPE = "application/vnd.apache.arrow.stream"
MAX_RECORD_BYTES = 16 << 20
ARROW_START = b"\xff\xff\xff\xff"
_OBJECTS_AT_ONCE = 2048


class Decoded(NamedTuple):
    examples: Examples
    counts: np.ndarray  # examples in each record; 0 for a bad one
    errors: list[tuple[int, str]]  # each bad record's place, and the reason


class RecordDecoder:
    """A record is JSON (one example, or several as lines), an Arrow stream, or in Schema Registry framing.

    It is good or bad as a whole, and what it gives does not depend on the records around it.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        label: str | None = None,
        ignore: Sequence[str] = (),
        registry: Registry | None = None,
    ) -> None:
        self._reader = _Reader(Naming(problem, label, ignore), registry)
        self._binding, self._label = Binding(problem), label
        self._cells = {cell.name for cell in problem.cells}

    def decode(
        self, values: Sequence[bytes | None], content_types: Sequence[str | None] | None = None
    ) -> Decoded:
        """Decode a whole poll. Raises `RegistryOutage` or `RegistryRefusal` where no record is to blame."""
        parts, counts = [], np.zeros(len(values), np.int64)
        runs, places, errors = self._reader.read(values, content_types)
        for batch, own, refused in runs:
            if own.any():
                examples, faults = self._bind(batch)
                if faults:
                    records, starts = np.repeat(np.arange(len(own)), own), np.cumsum(own) - own
                    for row in sorted(faults):
                        place = int(records[row])
                        refused.setdefault(
                            place, f"example {row - starts[place] + 1}: " * int(own[place] > 1) + faults[row]
                        )
                    own[list(refused)] = 0
                    good = own[records] > 0
                    rows = self._binding.rows(examples.rows[good], {})
                    names = {code: name for code, name in examples.names.items() if np.any(rows == code)}
                    examples = Examples(rows, examples.labels[good], names)
                parts.append(examples)
            counts[places[: len(own)]] = own
            errors |= {places.item(place): reason for place, reason in refused.items()}
            places = places[len(own) :]
        return Decoded(
            joined(parts or [no_examples(self._binding.problem)])._replace(spelt={}),
            counts,
            sorted(errors.items()),
        )

    def _bind(self, batch: pa.RecordBatch) -> tuple[Examples, Faults]:
        examples, faults = self._binding.bind(batch, labelled=self._label not in (None, "none"))
        own = [name for name in batch.schema.names if name in self._cells]
        if faults or examples.rows.dtype.kind == "f":
            fields = shown([variable.name for variable in self._binding.problem.variables])
            for row in np.flatnonzero(~without_empty_rows(batch.select(own))[1]).tolist():
                faults[row] = f"it has none of the problem's fields, which are {fields}"
        spare = [] if self._label else [name for name in batch.schema.names if name not in self._cells]
        for name in (name for name in spare if name != LABEL and is_named_like_label(name)):
            unlabelled = arrays.to_numpy(batch[LABEL].is_null()) if LABEL in spare else True
            for row in np.flatnonzero(unlabelled & np.isin(read_labels(batch[name]), (0, -1))).tolist():
                faults.setdefault(
                    row, f"{shown(name)} looks like the label; {OPTION_REMEDY.format(shown(name))}"
                )
        return examples, faults


def infer_problem(
    name: str,
    values: Sequence[bytes | None],
    content_types: Sequence[str | None] | None = None,
    *,
    label: str | None = None,
    ignore: Sequence[str] = (),
    registry: Registry | None = None,
) -> Problem:
    """The problem that these records show. Bad ones are passed over, unless all are bad."""
    naming = Naming(None, label, ignore)
    first = next((value for value in values if value and value.lstrip().startswith(b"{")), b"")
    runs, _, errors = _Reader(naming, registry, first).read(values, content_types)
    if not any(run.counts.any() for run in runs):
        reasons = (reason for found in (*(run.errors for run in runs), errors) for reason in found.values())
        raise InputError(next(reasons, "there is no record"))
    return ExampleTable(_Sample(runs), naming, name=name).problem


class _Sample(Table):
    forgiving = True

    def __init__(self, parts: Sequence[Parsed]) -> None:
        super().__init__("")
        self._parts = parts

    def blocks(self, text: Collection[str] = ()) -> Iterator[RowBlock]:
        return (
            RowBlock(part.batch, lambda row: "the first records") for part in self._parts if part.counts.any()
        )


class _Read(NamedTuple):
    runs: list[Parsed]  # of the records at `places`
    places: np.ndarray
    errors: dict[int, str]  # why each of the others is bad


class _Reader:
    """Records of any kind as Arrow, in their order."""

    def __init__(self, naming: Naming, registry: Registry | None, first: bytes = b"") -> None:
        self._documents = Documents(naming, first, records=True)
        self._registry = registry

    def read(self, values: Any, content_types: Sequence[str | None] | None) -> _Read:
        """Records that are plainly bad are set aside, so that those around them are still read as one run."""
        if _are_plain_json(values, content_types) and (parsed := self._documents.as_expected(values)):
            return _Read([parsed], np.arange(len(values)), {})
        contents = list(map(self._content, values, content_types or [None] * len(values), strict=True))
        errors = {place: reason for place, reason in enumerate(contents) if isinstance(reason, str)}
        places = [place for place in range(len(values)) if place not in errors]
        return _Read(list(self._runs(contents[place] for place in places)), np.array(places, int), errors)

    def _runs(self, contents: Iterable[Any]) -> Iterator[Parsed]:
        for kind, run in groupby(contents, type):
            group = list(run)
            if kind is bytes:
                yield from self._documents.of_texts(group)
            elif kind is list:
                for start in range(0, len(group), _OBJECTS_AT_ONCE):
                    yield self._documents.of_objects(group[start : start + _OBJECTS_AT_ONCE])
            else:
                yield from (Parsed(batch, np.array([len(batch)]), {}) for batch in group)

    def _content(
        self, record: bytes | None, content_type: str | None
    ) -> bytes | list[Any] | pa.RecordBatch | str:
        """JSON text, objects or a named batch; or else why the record is bad."""
        try:
            if not record:
                return "the record is empty"
            if len(record) > MAX_RECORD_BYTES:
                return (
                    f"it has {len(record):,} bytes and the limit is {MAX_RECORD_BYTES:,}; send smaller ones"
                )
            if _is_arrow(content_type) or record.startswith(ARROW_START):
                return self._documents.named(read_stream(record, len(self._documents.naming.cells)))
            if record[0] or len(record) < FRAME_BYTES:
                check_syntax(record)
                return record
            if self._registry:
                return self._registry.unframed(record)
            if record[FRAME_BYTES:].startswith(b'{"'):  # JSON needs no schema to be read
                return record[FRAME_BYTES:]
            return "the record is in Schema Registry framing; give the registry's URL as --schema-registry"
        except RegistryRefusal:
            raise
        except InputError as error:
            return str(error)


def _are_plain_json(values: Any, content_types: Sequence[str | None] | None) -> bool:
    # Sorted, texts that start with a brace lie together, so two comparisons tell a whole poll.
    return (
        len(values) > 0
        and all(values)
        and min(values)[:1] == max(values)[:1] == b"{"
        and max(map(len, values)) <= MAX_RECORD_BYTES
        and not any(map(_is_arrow, set(content_types or ())))
    )


def _is_arrow(content_type: str | None) -> bool:
    return content_type is not None and content_type.partition(";")[0].strip().lower() == ARROW_CONTENT_TYPE
