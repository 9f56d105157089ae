"""Kafka records that each hold a whole schedule, as a JSON list of rows or as an Arrow stream."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from stream_acq.examples.arrow import read_stream
from stream_acq.examples.documents import parse_documents
from stream_acq.examples.encoding import encode_arrow
from stream_acq.examples.records import ARROW_START, MAX_RECORD_BYTES, Decoded
from stream_acq.examples.value import joined, no_examples
from stream_acq.problem import Problem
from stream_acq.schedules.engine import as_examples
from stream_acq.schedules.listing import MAX_COLUMNS, Listing
from stream_acq.schedules.reading import read_listings


def encode_schedule(listing: Listing) -> bytes:
    """An Arrow stream. A sheet goes as a row for each of its cells."""
    columns = (pa.array(texts, pa.string()).dictionary_encode() for texts in listing.columns.values())
    return encode_arrow(pa.record_batch([*columns], [*listing.columns]))


def decode_schedules(problem: Problem, values: Sequence[bytes | None]) -> Decoded:
    settings, parts, errors = problem.schedule or {}, [no_examples(problem)], []
    counts = np.zeros(len(values), np.int64)
    for place, value in enumerate(values):
        try:
            listings = read_listings(_rows(value or b""), settings)
            parts.append(as_examples(listings, problem))
            counts[place] = len(listings)
        except InputError as error:
            errors.append((place, str(error)))
    return Decoded(joined(parts), counts, errors)


def _rows(record: bytes) -> object:
    if len(record) > MAX_RECORD_BYTES:
        raise InputError(f"it has {len(record):,} bytes and the limit is {MAX_RECORD_BYTES:,}")
    if record.startswith(ARROW_START):
        return pa.table(read_stream(record, MAX_COLUMNS // 4))
    documents = parse_documents(record)
    if len(documents) == 1 and isinstance(documents[0], dict):  # {"ward": "A", "rows": [...]}
        documents = [value for value in documents[0].values() if isinstance(value, list)]
    return documents[0] if len(documents) == 1 and isinstance(documents[0], list) else documents
