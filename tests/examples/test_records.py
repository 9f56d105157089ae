import io
import json

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from stream_acq.examples import documents
from stream_acq.examples.encoding import encode_arrow, encode_json, to_batch
from stream_acq.examples.records import ARROW_CONTENT_TYPE, RecordDecoder
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem, Variable

PROBLEM = Problem(
    "p",
    (
        Variable("grid", "int", -1, 99, (2, 2)),
        Variable("on", "bool"),
        Variable("site", "category", values=("north", "süd")),
    ),
)
ROWS, LABELS = np.array([[1, 2, 3, 99, 1, 1], [-1, 0, 7, 8, 0, 0]], np.int8), np.array([True, False])
BATCH = to_batch(PROBLEM, Examples(ROWS, LABELS))
GOOD = b'{"values": {"grid": [[1, 2], [3, 99]], "on": true, "site": "north"}, "solution": true}'
COLUMNS = {"grid": [[[1, 2], [3, 99]], [[-1, 0], [7, 8]]], "on": [True, False], "site": ["süd", "north"]}
TABLE = pa.table(COLUMNS | {"solution": [True, False]})


def stream(table, **options):
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue()


def with_column(name, values):
    return TABLE.drop_columns([name]).append_column(name, pa.array(values))


def reason(record, content_type=None):
    """Why a record is refused, between two good ones that must not suffer."""
    decoded = RecordDecoder(PROBLEM).decode([GOOD, record, GOOD], [None, content_type, None])
    assert decoded.counts.tolist() == [1, 0, 1]
    assert decoded.examples.rows.tolist() == [[1, 2, 3, 99, 1, 0]] * 2
    ((place, text),) = decoded.errors
    assert place == 1
    return text


def test_a_mixed_poll_keeps_its_order():
    flat = encode_json(PROBLEM, BATCH)
    assert json.loads(flat[0]) == {"values": {name: COLUMNS[name][0] for name in COLUMNS}, "solution": True}
    flat[0] = json.dumps({"values": [1, 2, 3, 99, True, "süd"], "solution": True}).encode()
    pretty = json.dumps(json.loads(flat[1]), indent=2).encode()
    poll = [flat[0], pretty, b"bad", encode_arrow(BATCH), b"\n".join(flat) + b"\n"]
    decoded = RecordDecoder(PROBLEM).decode(poll, [None, "application/json", None, ARROW_CONTENT_TYPE, None])
    assert decoded.examples.rows.tolist() == ROWS.tolist() * 3
    assert decoded.examples.labels.tolist() == LABELS.tolist() * 3
    assert decoded.counts.tolist() == [1, 1, 0, 2, 2]


def test_an_empty_poll():
    assert RecordDecoder(PROBLEM).decode([], None).examples.rows.shape == (0, 6)


@pytest.mark.parametrize("by_name", [False, True])
def test_only_a_producers_first_records_are_parsed_in_python(monkeypatch, by_name):
    decoder, poll = RecordDecoder(PROBLEM), encode_json(PROBLEM, BATCH)
    if by_name:
        examples = [
            {"id": f"k{7**k}", "solution": r.pop("solution"), "values": r}
            for k, r in enumerate(TABLE.to_pylist())
        ]
        poll = [json.dumps(example).encode() for example in examples]
    decoder.decode(poll[:1] * 20)
    monkeypatch.setattr(documents, "parse_documents", None)
    assert decoder.decode(poll * 20).examples.rows.tolist() == ROWS.tolist() * 20


def test_broken_and_empty_records_do_not_slow_the_others_down(monkeypatch):
    decoder, parse, parsed = RecordDecoder(PROBLEM), documents.parse_documents, []
    decoder.decode([GOOD] * 20)
    monkeypatch.setattr(documents, "parse_documents", lambda text: parsed.append(text) or parse(text))
    decoded = decoder.decode([GOOD, GOOD[:-1], GOOD + b"\n" + GOOD, None, b"[" * 100_000, GOOD] * 100)
    assert decoded.counts.tolist() == [1, 0, 2, 0, 0, 1] * 100
    assert [place for place, _ in decoded.errors] == np.flatnonzero(decoded.counts == 0).tolist()
    assert set(parsed) == {GOOD[:-1], b"[" * 100_000}


def test_an_unusual_record_takes_few_others_through_python(monkeypatch):
    decoder, parse, parsed = RecordDecoder(PROBLEM), documents.parse_documents, []
    decoder.decode([GOOD] * 20)
    monkeypatch.setattr(documents, "parse_documents", lambda text: parsed.append(text) or parse(text))
    poll = [GOOD] * 3000 + [GOOD.replace(b"99", b'"x"')] + [GOOD] * 3000
    assert [place for place, _ in decoder.decode(poll).errors] == [3000]
    assert len(parsed) < 300


def test_a_small_poll_does_not_wait_for_pyarrows_reader(monkeypatch):
    decoder = RecordDecoder(PROBLEM)
    many = decoder.decode([GOOD] * 20).examples.rows.tolist()
    monkeypatch.setattr(documents.pyarrow.json, "read_json", None)
    assert decoder.decode([GOOD] * 2).examples.rows.tolist() == many[:2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"99", b"100", "grid[1,1]: 100 is outside the domain [-1, 99]"),
        (b"99", b"257", "257 is outside the domain"),
        (b"99", b"4294967297", "4294967297 is outside the domain"),
        (b"99", b"9" * 30, "grid[1,1]"),
        (b"99", b"2.5", "2.5 is not an integer"),
        (b"99", b"09", "not valid JSON"),
        (b"99", b"NaN", "grid[1,1]: the value is missing"),
        (b"99", b"null", "grid[1,1]: the value is missing"),
        (b"99", b"true", "is not a plain, finite number"),
        (b"99", b'"nine"', "'nine' is not a plain"),
        (b", 99", b"", "the lists in values.grid must all have one length"),
        (b"true,", b"2,", "on: 2 is not a Boolean"),
        (b'"north"', b'"west"', "site: 'west' is not one of ['north', 'süd']"),
        (b'"north"', b"0", "site: '0' is not one of"),
        (b'"on"', b'"off"', "on: the value is missing"),
        (b'"solution"', b'"label"', "\"solution\" is missing (is 'label' meant?)"),
        (b"true}", b'"perhaps"}', "'perhaps' is not a label"),
        (b"true}", b"true} x", "not valid JSON"),
        (b"true}", b"true}\n" + GOOD.replace(b"99", b"-2"), "example 2: grid[1,1]: -2 is outside"),
        (b"99", b"[" * 100_000, "nested deeper than the limit of 32"),
        (b"99", b" " * (16 << 20) + b"9", "the limit is 16,777,216"),
        (GOOD, b"[1, 2]", "an example is"),
        (GOOD, b" \n", "holds no example"),
        (GOOD, b"", "empty"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_json_record_is_refused_whole(old, new, message):
    assert message in reason(GOOD.replace(old, new))


def test_a_tombstone_is_refused():
    assert reason(None) == "the record is empty"


POLARS = pl.from_arrow(TABLE)
ARROW_FORMS = {
    "lists": stream(TABLE),
    "flat lists": stream(with_column("grid", [[1, 2, 3, 99], [-1, 0, 7, 8]])),
    "compressed": stream(TABLE, compression="zstd"),
    "other columns": stream(TABLE.append_column("tags", pa.array([["a"], None]))),
    "numeric labels": stream(with_column("solution", [1.0, 0.0])),
    "polars": POLARS.write_ipc_stream(None).getvalue(),
    "polars categories": POLARS.cast({"site": pl.Categorical}).write_ipc_stream(None).getvalue(),
}


@pytest.mark.parametrize("form", ARROW_FORMS)
def test_arrow_from_other_writers(form):
    decoded = RecordDecoder(PROBLEM).decode([ARROW_FORMS[form]] * 2, [ARROW_CONTENT_TYPE, None])
    assert decoded.errors == []
    assert (decoded.examples.rows.tolist(), decoded.examples.labels.tolist()) == (
        ROWS.tolist() * 2,
        LABELS.tolist() * 2,
    )


def shared_texts(count, length):
    views = np.tile(np.array([length, int.from_bytes(b"aaaa"), 0, 0], np.int32), count)
    return pa.Array.from_buffers(
        pa.string_view(), count, [None, pa.py_buffer(views), pa.py_buffer(b"a" * length)]
    )


BAD_STREAMS = {
    "example 1: on: the value is missing": lambda: stream(TABLE.drop_columns(["on"])),
    "example 2: on: the value is missing": lambda: stream(with_column("on", [True, None])),
    "2: on: the value is missing": lambda: stream(with_column("on", [1.0, float("nan")])),
    "grid[0,0]: 1.8446744073709552e+19 is outside": lambda: stream(
        with_column("grid", pa.array([[2**64 - 1] * 4] * 2, pa.list_(pa.uint64())))
    ),
    "must hold lists of the shape [2, 2]": lambda: stream(with_column("grid", [[1, 2, 3, 4], [1]])),
    "2 is not a label": lambda: stream(with_column("solution", [1, 2])),
    "holds no example": lambda: stream(TABLE[:0]),
    "not a valid Arrow IPC stream": lambda: stream(TABLE)[:-30],
    "send one stream in each record": lambda: stream(TABLE) * 2,
    "expands past": lambda: stream(pa.table({"on": np.zeros(1 << 25, np.int8)}), compression="zstd"),
    "expands past its": lambda: stream(pa.table({"on": pa.nulls(1 << 28)})),
    "expands past its limit": lambda: stream(pa.table({"site": shared_texts(20_000, 1 << 20)})),
}


@pytest.mark.parametrize("message", BAD_STREAMS)
def test_a_bad_arrow_record_is_refused_whole(message):
    assert message in reason(BAD_STREAMS[message](), ARROW_CONTENT_TYPE)
