"""Seeded trials of every reader on ordinary and damaged input. The tests run a few; scripts/fuzz runs many.

A trial raises if a reader crashes, reads ordinary input wrongly, or depends on how the input is cut up.
"""

import csv
import gzip
import io
import json
import random
from contextlib import suppress
from pathlib import Path
from unittest import mock
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from bn_batch.common.errors import InputError
from bn_batch.common.tables.reading import read_table
from stream_acq.examples.encoding import encode_arrow, to_batch
from stream_acq.examples.files import open_examples
from stream_acq.examples.records import RecordDecoder
from stream_acq.examples.value import Examples, joined
from stream_acq.problem import Problem, Variable, load_problem, problem_to_toml

WORDS = [
    "north",
    "süd",
    "a b",
    'say "hi"',
    "x,y",
    "p;q",
    "None",
    "捷巢",
    "the long way round",
    "a long way round",
]
DOMAINS = [(0, 9), (1, 9), (-5, 300), (-128, 127), (0, 70_000), (-(2**31), 2**31 - 1)]
SPLINTERS = [
    *(bytes([byte]) for byte in b'0159-+.eE,;:\t\n\r "\\[]{}=#\x00\x7f\x80\xff'),
    *(b"true", b"false", b"null", b"NaN", b"inf", b"1e400", b"4294967297", b"9" * 25, b"9" * 5000, b"0x10"),
    *(
        b"[" * 2000,
        b'{"a":' * 500,
        b"\\ud800",
        b"\xef\xbb\xbf",
        b'"solution":false,',
        b"\xff" * 8,
        b"\x00" * 8,
    ),
]


def random_problem(rng: random.Random, *, reals: bool = True) -> Problem:
    variables = []
    for name in rng.sample(["grid", "cost", "Night shift", "größe", "b"], rng.randint(1, 3)):
        shape = rng.choice([(), (), (3,), (2, 2), (1, 2), (2, 1, 2)])
        kind = rng.choice(["int", "int", "bool", "category", *["real"] * reals])
        if kind == "int":
            variables.append(Variable(name, kind, *rng.choice(DOMAINS), shape))
        else:
            values = rng.sample(WORDS, 3) if kind == "category" else ()
            variables.append(Variable(name, kind, shape=shape, values=values))
    return Problem("trial", variables)


def random_examples(rng: random.Random, problem: Problem, count: int) -> tuple[np.ndarray, np.ndarray]:
    def draw(variable):
        if variable.kind == "real":
            return rng.choice([rng.uniform(-1, 1), rng.randrange(-99, 99) + 0.5])
        return rng.choice([variable.low, variable.high, rng.randint(variable.low, variable.high)])

    rows = [[draw(cell.variable) for cell in problem.cells] for _ in range(count)]
    return np.array(rows, problem.dtype), np.array([rng.random() < 0.5 for _ in range(count)])


def as_python(problem: Problem, row: np.ndarray) -> list:
    kinds = {"int": int, "bool": bool, "real": float}
    return [
        cell.variable.values[int(value)] if cell.variable.values else kinds[cell.variable.kind](value)
        for cell, value in zip(problem.cells, row, strict=True)
    ]


def json_lines(rng: random.Random, problem: Problem, rows: np.ndarray, labels: np.ndarray) -> list[bytes]:
    """As one producer would write them."""
    by_name, extra = rng.random() < 0.5, rng.random() < 0.3
    style = {
        "separators": rng.choice([(",", ":"), (", ", ": ")]),
        "sort_keys": rng.random() < 0.5,
        "ensure_ascii": rng.random() < 0.5,
    }
    lines = []
    for row, label in zip(rows, labels.tolist(), strict=True):
        values = as_python(problem, row)
        if by_name:
            cells = np.array(values, object)
            values = {name: np.array(cells[at], object).tolist() for name, at in problem.columns.items()}
        own = {"id": rng.choice([rng.randrange(999), "k-7", 0.25]), "meta": {"values": [1]}} if extra else {}
        lines.append(json.dumps({**own, "values": values, "solution": label}, **style).encode())
    return lines


def delimited(rng: random.Random, problem: Problem, rows: np.ndarray, labels: np.ndarray) -> bytes:
    """As a person or a spreadsheet would save them."""
    separator, end = rng.choice(",;\t"), rng.choice(["\n", "\r\n"])
    decimal = "," if separator != "," and rng.random() < 0.5 else "."
    words = rng.choice([("0", "1"), ("FALSE", "TRUE"), ("no", "yes")])

    def written(value):
        if isinstance(value, bool):
            return words[value]
        return repr(value).replace(".", decimal) if isinstance(value, float) else value

    table = [[*(cell.name for cell in problem.cells), rng.choice(["solution", "Solution "])]]
    for row, label in zip(rows, labels.tolist(), strict=True):
        table.append([written(value) for value in (*as_python(problem, row), label)])
    order, trailing = rng.sample(range(len(table[0])), len(table[0])), [""] * (rng.random() < 0.2)
    table = [[line[column] for column in order] + trailing for line in table]
    for _ in range(rng.choice([0, 0, 2])):
        table.insert(rng.randint(1, len(table)), rng.choice([[], [""] * len(table[0])]))
    text = io.StringIO()
    text.write(rng.choice(["", "\ufeff"]) + rng.choice(["", "", f"Rosters, week 3{end}{end}"]))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows(table)
    return text.getvalue().removesuffix(rng.choice(["", end])).encode()


def damaged(rng: random.Random, data: bytes, *, same_length: bool = False) -> bytes:
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        piece = rng.choice([rng.choice(SPLINTERS), rng.randbytes(1), data[at : at + rng.randrange(30)], b""])
        cut = len(piece := piece[:8]) if same_length else rng.choice([0, 0, 1, 1, 1, 4, len(data)])
        data = data[:at] + piece + data[at + cut :]
    return data


def assert_in_domain(problem: Problem, rows: np.ndarray, labels: np.ndarray) -> None:
    assert rows.dtype == problem.dtype and rows.flags.c_contiguous and labels.dtype == bool
    assert rows.shape == (len(labels), len(problem.cells)) and np.isfinite(rows).all()
    for cell, column in zip(problem.cells, rows.T.tolist(), strict=True):
        assert all(cell.variable.low <= value <= cell.variable.high for value in column)


def read_all(path: Path, problem: Problem | None) -> tuple[Problem, list, list] | None:
    """None if the file is refused."""
    try:
        examples = open_examples(path, problem)
        rows, labels = joined(list(examples.batches()))[:2]
    except InputError as error:
        assert path.name in str(error), error
        return None
    if not examples.problem.variables[0].inferred:
        assert_in_domain(examples.problem, rows, labels)
    return examples.problem, rows.tolist(), labels.tolist()


@mock.patch("stream_acq.examples.documents._FEW_BYTES", 0)  # so that short records reach pyarrow too
def json_records(rng: random.Random, folder: Path) -> None:
    problem = random_problem(rng, reals=rng.random() < 0.2)
    rows, labels = random_examples(rng, problem, 20)
    lines = json_lines(rng, problem, rows, labels)
    fast = RecordDecoder(problem)
    good = fast.decode([*lines[:10], b"\r\n".join(lines[10:])])
    assert (good.examples.rows.tolist(), good.examples.labels.tolist(), good.errors) == (
        rows.tolist(),
        labels.tolist(),
        [],
    )
    records = [b"\n".join(rng.sample(lines, rng.choice([1, 1, 3]))) for _ in range(30)]
    records = [damaged(rng, record) if rng.random() < 0.9 else record for record in records]
    got, alone = fast.decode(records), [RecordDecoder(problem).decode([record]) for record in records]
    assert got.counts.tolist() == [each.counts[0] for each in alone]
    assert_in_domain(problem, *got.examples[:2])
    expected = joined([each.examples for each in alone])
    assert got.examples.rows.tolist() == expected.rows.tolist()
    assert got.examples.labels.tolist() == expected.labels.tolist()


def arrow_records(rng: random.Random, folder: Path) -> None:
    problem = random_problem(rng)
    rows, labels = random_examples(rng, problem, rng.choice([1, 9, 70]))
    table, sink = (
        pa.ipc.open_stream(encode_arrow(to_batch(problem, Examples(rows, labels)))).read_all(),
        io.BytesIO(),
    )
    if rng.random() < 0.3:
        table = table.append_column("notes", pa.array([[{"a": "text"}, None]] * len(table)))
    options = pa.ipc.IpcWriteOptions(compression=rng.choice([None, None, "zstd", "lz4"]))
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=rng.choice([5, 100]))
    decoder = RecordDecoder(problem)
    good = decoder.decode([sink.getvalue()])
    assert (good.examples.rows.tolist(), good.examples.labels.tolist(), good.errors) == (
        rows.tolist(),
        labels.tolist(),
        [],
    )
    got = decoder.decode([damaged(rng, sink.getvalue(), same_length=rng.random() < 0.9) for _ in range(30)])
    assert_in_domain(problem, got.examples.rows, got.examples.labels)
    assert len(got.errors) == (got.counts == 0).sum() and got.counts.sum() == len(got.examples.rows)


def delimited_files(rng: random.Random, folder: Path) -> None:
    problem, path = random_problem(rng), folder / "trial.csv"
    rows, labels = random_examples(rng, problem, rng.choice([2, 6, 90]))
    data = delimited(rng, problem, rows, labels)
    for damage in (False, True, True, True):
        written = damaged(rng, data) if damage else data
        path.write_bytes(gzip.compress(written) if rng.random() < 0.1 else written)
        for given in (problem, None):
            plain = read_all(path, given)
            with patch("bn_batch.common.tables.source.CHUNK_BYTES", 3000):
                assert repr(read_all(path, given)) == repr(plain) or (damage and b'"' in written)
            if given and not damage:
                assert plain == (problem, rows.tolist(), labels.tolist())
        with suppress(InputError):
            assert len(read_table(path)) == len(rows) or damage


def other_files(rng: random.Random, folder: Path) -> None:
    problem, path = random_problem(rng), folder / "trial"
    rows, labels = random_examples(rng, problem, 6)
    lines, kind = (
        json_lines(rng, problem, rows, labels),
        rng.choice(["lines", "list", "challenge", "parquet"]),
    )
    data = b"\n".join(lines) if kind == "lines" else b"[" + b",\n".join(lines) + b"]"
    if kind == "challenge":
        labels[:] = [True] * 3 + [False] * 3
        values = [json.loads(line)["values"] for line in lines]
        template = {
            v.name: np.full(v.shape, {"low": -9, "high": 9, "type": "dvar"}).tolist()
            for v in problem.variables
        }
        data = json.dumps(
            {"formatTemplate": template, "solutions": values[:3], "nonSolutions": values[3:]}
        ).encode()
    elif kind == "parquet":
        pyarrow.parquet.write_table(
            pa.ipc.open_stream(encode_arrow(to_batch(problem, Examples(rows, labels)))).read_all(), path
        )
        data = path.read_bytes()
    path.write_bytes(data)
    assert read_all(path, problem) == (problem, rows.tolist(), labels.tolist())
    for _ in range(5):
        path.write_bytes(damaged(rng, data, same_length=kind == "parquet"))
        read_all(path, rng.choice([problem, None]))


def problem_files(rng: random.Random, folder: Path) -> None:
    problem, path = random_problem(rng), folder / "trial.toml"
    data = problem_to_toml(problem).encode()
    path.write_bytes(data)
    assert load_problem(path) == problem
    data += b'noise = 0.1\n\n[[bias]]\nfamily = "compare"\nrelations = [\n"<=",\n]\n'
    values = [
        "1979-05-27",
        "[]",
        "{}",
        "[[1], 2]",
        "nan",
        "-inf",
        "true",
        '""',
        "[1.5, 2]",
        "[inf, inf]",
        "0",
    ]
    for _ in range(20):
        keys = data.split(b" = ")
        at = rng.randrange(1, len(keys))
        keys[at] = rng.choice(values).encode() + rng.choice([b" }\n", b"\n"]) + keys[at].partition(b"\n")[2]
        path.write_bytes(rng.choice([damaged(rng, data), b" = ".join(keys)]))
        try:
            loaded = load_problem(path)
        except InputError as error:
            assert path.name in str(error) and "\n" not in str(error), error
            continue
        path.write_text(problem_to_toml(loaded), "utf-8")
        assert load_problem(path).cells == loaded.cells or loaded.dtype.kind == "f"


TRIALS = {
    trial.__name__: trial
    for trial in (json_records, arrow_records, delimited_files, other_files, problem_files)
}
