import csv
import gzip
import io
import json
import math
import random
import tracemalloc
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from bn_batch.common.errors import InputError
from stream_acq.examples.files import UNLABELLED, open_examples
from stream_acq.problem import Problem, Variable, problem_to_dict

PROBLEM = Problem("p", (Variable("x", "int", 1, 4, (2, 1)),))
X = {"x": {"shape": [2, 1], "domain": [1, 4]}}
ROWS, LABELS = [[1, 2], [4, 3], [2, 2]], [True, True, False]
CSV = '"x[0,0]","x[1,0]",solution\n1,2,1\n4,3,1\n2,2,0\n'
EXAMPLES = [{"values": {"x": [[a], [b]]}, "solution": s} for (a, b), s in zip(ROWS, LABELS, strict=True)]
LINES = "".join(json.dumps(example) + "\n" for example in EXAMPLES)
CHALLENGE = {
    "formatTemplate": {"x": [[{"low": 1, "high": 4, "type": "dvar"}]] * 2},
    "solutions": [example["values"] for example in EXAMPLES[:2]],
    "nonSolutions": [EXAMPLES[2]["values"]],
    "tests": [],
}


@pytest.fixture
def opened(tmp_path):
    def opened(content, problem=None, **options):
        if isinstance(content, pa.Table):
            pyarrow.parquet.write_table(content, tmp_path / "p")
        else:
            (tmp_path / "p").write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_examples(tmp_path / "p", problem, **options)

    return opened


def contents(examples):
    return [np.concatenate(part).tolist() for part in list(zip(*examples.batches(), strict=True))[:2]]


def variables(examples):
    entries = problem_to_dict(examples.problem)["variables"]
    return {name: {key: entry[key] for key in entry if key != "inferred"} for name, entry in entries.items()}


FORMATS = {
    "csv": CSV,
    "unquoted indices": CSV.replace('"', ""),
    "two pairs of brackets": CSV.replace(",0]", "][0]"),
    "another order": "SOLUTION;x[1, 0];x[0, 0]\nyes;2;1\nTRUE;3;4\nNo;2;2\n",
    "json lines": LINES,
    "gzipped json lines": gzip.compress(b"\xef\xbb\xbf" + LINES.replace("\n", "\r\n\r\n").encode()),
    "json list": json.dumps(EXAMPLES, indent=1),
    "challenge": json.dumps(CHALLENGE),
    "indented challenge": json.dumps(CHALLENGE, indent=1),
    "parquet": pa.table({"x[0,0]": [1, 4, 2], "x[1,0]": [2.0, 3.0, 2.0], "solution": LABELS}),
    "parquet lists": pa.table({"x": [e["values"]["x"] for e in EXAMPLES], "solution": LABELS}),
}


@pytest.mark.parametrize("problem", [PROBLEM, None], ids=["given", "inferred"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_same_examples(opened, format, problem):
    examples = opened(FORMATS[format], problem)
    assert (variables(examples), examples.labelled, examples.notes) == (X, True, [])
    assert examples.problem.variables[0].inferred == (problem is None and "challenge" not in format)
    assert contents(examples) == contents(examples) == [ROWS, LABELS]


def test_without_a_header(opened):
    text = CSV.partition("\n")[2]
    assert contents(opened(text, PROBLEM, header=False, label="last")) == [ROWS, LABELS]
    assert variables(opened(text, header=False, label="last")) == {"x": {"shape": [2], "domain": [1, 4]}}
    assert variables(opened(text, header=False, label="none", ignore=["x[0]"]))["x"]["domain"] == [0, 3]
    with pytest.raises(InputError, match=r"line 1: the header holds values.*--no-header"):
        opened(text)
    with pytest.raises(InputError, match="--no-header needs --label last or --label none"):
        opened(text, header=False)
    with pytest.raises(InputError, match="there are 3 values and the problem has 2"):
        opened(text, PROBLEM, header=False, label="none")


def test_infers_types_domains_and_shared_categories(opened):
    text = "n,zero,on,bit,t,mon,sun,y[1],solution\n-3,0,yes,0,1,day,off,5,1\n7,0,No,1,2.5,off,off,6,0\n"
    assert variables(opened(text)) == {
        "n": {"domain": [-3, 7]},
        "zero": {"domain": [0, 0]},
        "on": {"type": "bool"},
        "bit": {"type": "bool"},
        "t": {"type": "real"},
        "mon": {"values": ["day", "off"]},
        "sun": {"values": ["day", "off"]},
        "y[1]": {"domain": [5, 6]},
    }


def test_challenge_objects_inside_lists(opened):
    document = {
        "formatTemplate": {"list": [{"colour": {"low": 0, "high": 5, "type": "dvar"}}] * 2},
        "solutions": [{"list": [{"colour": 3}, {"colour": 1}]}],
    }
    examples = opened(json.dumps(document))
    assert variables(examples) == {"list_colour": {"shape": [2], "domain": [0, 5]}}
    assert contents(examples) == [[[3, 1]], [True]]


@pytest.mark.parametrize("problem", [PROBLEM, None], ids=["given", "inferred"])
@pytest.mark.parametrize("name", ["label", "solutoin", "is_solution", "Valid?", "approved"])
@pytest.mark.parametrize("text", [CSV, LINES], ids=["csv", "jsonl"])
def test_a_misnamed_label_is_never_learned_or_dropped(opened, text, name, problem):
    text = text.replace("solution", name)
    with pytest.raises(
        InputError, match=r"looks like the label; give --label '.*' if it is; .*--label none.*--ignore"
    ):
        opened(text, problem)
    assert contents(opened(text, problem, label=name)) == [ROWS, LABELS]
    assert contents(opened(text, problem, label="none"))[1] == [True] * 3
    assert contents(opened(text, problem, ignore=[name])) == [ROWS, [True] * 3]


def with_column_y(*values):
    return '"x[0,0]",y,"x[1,0]"\n' + "".join(f"{a},{y},{b}\n" for (a, b), y in zip(ROWS, values, strict=True))


@pytest.mark.parametrize("problem", [PROBLEM, None], ids=["given", "inferred"])
def test_labels_of_1_and_minus_1(opened, problem):
    with pytest.raises(InputError, match="'y' looks like the label"):
        opened(with_column_y(1, 1, -1), problem)
    assert contents(opened(with_column_y(1, "+1", -1), problem, label="y")) == [ROWS, LABELS]
    with pytest.raises(InputError, match=r"line 4: .*both 0 and -1"):
        contents(opened(with_column_y(1, 0, -1), problem, label="y"))


def test_signs_that_are_variables(opened):
    assert variables(opened(with_column_y(1, 0, -1)))["y"] == {"domain": [-1, 1]}
    assert list(variables(opened("x,y,z\n1,-1,1\n-1,1,-1\n"))) == ["x", "y", "z"]


@pytest.mark.parametrize("values", [(1, 1, 2), ("pass", "pass", "fail"), (1, "", 0), (0, 0, 0)])
def test_an_undeclared_column_of_two_values_is_not_dropped(opened, values):
    lines = "".join(json.dumps({"values": r, "y": y}) + "\n" for r, y in zip(ROWS, values, strict=True))
    for text in (with_column_y(*values), lines):
        with pytest.raises(InputError, match="'y' looks like the label"):
            opened(text, PROBLEM)


def test_an_undeclared_column_is_judged_by_the_whole_file(opened, monkeypatch):
    monkeypatch.setattr("bn_batch.common.tables.source.CHUNK_BYTES", 1_100_000)
    text = with_column_y(1, 1, 1) + "1,1,2\n" * 500_000
    assert not opened(text, PROBLEM).labelled
    with pytest.raises(InputError, match="'y' looks like the label"):
        opened(text + "1,-1,2\n", PROBLEM)
    assert "['y']" in opened(with_column_y(7, 8, 9), PROBLEM).notes[0]


@pytest.mark.parametrize("text", ["a,b,c\n1,0,1\n0,1,0\n", '{"values": [1, 2]}\n{"values": [3, 2]}\n'])
def test_without_labels_every_row_is_a_solution(opened, text):
    examples = opened(text)
    assert (examples.labelled, examples.notes, contents(examples)[1]) == (False, [UNLABELLED], [True, True])


def test_ignored_and_undeclared_columns(opened):
    text = "id,x[0,0],x[1,0],solution,note\nk1,1,2,1,\nk2,4,3,1,late\nk3,2,2,0,\n"
    assert variables(opened(text, ignore=["ID", "note"])) == X
    examples = opened(text, PROBLEM)
    assert contents(examples) == [ROWS, LABELS] and "['id', 'note']" in examples.notes[0]
    assert contents(opened(LINES.replace('{"x"', '{"id": "k", "x"'), ignore=["id"])) == [ROWS, LABELS]


@pytest.mark.parametrize(
    ("text", "problem", "message"),
    [
        (CSV.replace("4,3", "4,260"), PROBLEM, r"line 3: x\[1,0\]: 260 is outside the domain \[1, 4\]"),
        (CSV.replace("4,3", "\n4,"), PROBLEM, r"line 4: x\[1,0\]: the value is missing"),
        (CSV.replace("4,3", "4,NaN"), PROBLEM, r"line 3: x\[1,0\]: the value is missing.*optional = true"),
        (CSV.replace("4,3", "4,3.5"), PROBLEM, "line 3: .*3.5 is not an integer"),
        (CSV.replace("4,3", "4,inf"), None, "line 3: .*inf is not a plain, finite number"),
        (CSV.replace("2,0", "2,maybe"), None, "line 4: 'maybe' is not a label"),
        (CSV.replace("x[1,0]", "y[1,0]"), PROBLEM, r"no column for the variable x\[1,0\]; the nearest name"),
        ("x[0,0],x[1,0],x[2,0]\n1,2,3\n", PROBLEM, r"x\[2,0\] lies outside the shape \[2, 1\]"),
        (CSV.partition("\n")[0], PROBLEM, "it holds no examples"),
        ("\n" + LINES.replace("[3]", "[5]"), PROBLEM, r"line 3: x\[1,0\]: 5 is outside"),
        (LINES.replace("[3]", '["three"]'), PROBLEM, "line 2: .*'three' is not a plain"),
        (LINES[:-9], None, "line 3: this is not valid JSON"),
        (
            LINES.replace(', "solution": true', "", 1),
            None,
            "line 1: the label is missing",
        ),
        (LINES.replace(', "solution": false', ""), None, "line 3: the label is missing"),
        (json.dumps(CHALLENGE).replace("[3]", "[5]"), None, "example 2: .*5 is outside"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_message_with_its_place(opened, text, problem, message):
    with pytest.raises(InputError, match=f"/p[,:] .*{message}"):
        contents(opened(text, problem))


@pytest.mark.parametrize(
    "line", ["{},7,{}\n", '{{"values": [{}, 7], "solution": {}}}\n'], ids=["csv", "jsonl"]
)
def test_a_long_file_is_inferred_from_all_its_rows_in_flat_memory(opened, line, monkeypatch):
    monkeypatch.setattr("bn_batch.common.tables.source.CHUNK_BYTES", 1_100_000)
    header, peaks = "x[0],x[1],solution\n" * (not line.startswith("{{")), []
    for size in (1 << 26,):
        count = size // len(line)
        data = (header + line.format(3, 1) * count + line.format(-500, 0)).encode()
        tracemalloc.start()
        examples = opened(data)
        assert sum(part.labels.sum() for part in examples.batches()) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert variables(examples) == {"x": {"shape": [2], "domain": [-500, 7]}}
    # How many chunks are in flight varies from run to run, but keeping the rows would pass this bound.
    assert peaks[0] < 64 << 20


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_long_file_of_similar_words_and_numbers_is_read_cell_for_cell(opened, separator, quoting):
    words = [f"{'a' * at}{mark}{'a' * (n - at)}z" for n in (6, 15, 33) for at in range(n) for mark in ",;é"]
    rng = np.random.default_rng(0)
    count, ends = 40_000, [0, 7, -12, 999_999_999]
    table = [
        rng.choice(words, count).tolist(),
        rng.choice(words[:3], count).tolist(),
        rng.choice(["TRUE", "false"], count).tolist(),
        rng.choice(["3.0", "-1.0", "12"], count).tolist(),
        rng.choice(ends, count).tolist(),
        rng.normal(size=count).tolist(),
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(["abcdef", *zip(*table, strict=True)])
    examples = opened(text.getvalue(), label="none")
    kinds = [variable.kind for variable in examples.problem.variables]
    assert kinds == ["category", "category", "bool", "int", "int", "real"]
    readings = [*(v.code for v in examples.problem.variables[:2]), "TRUE".__eq__, float, int, float]
    expected = [list(map(read, column)) for read, column in zip(readings, table, strict=True)]
    assert np.transpose(contents(examples)[0]).tolist() == expected


@pytest.mark.parametrize("mark", ".,")
def test_a_long_file_of_decimals_is_rounded_as_python_rounds_them(opened, mark):
    rng, count = random.Random(0), 50_000

    def any_digits():
        digits = str(rng.randrange(10 ** rng.randint(1, 21)))
        point = rng.randint(0, len(digits))
        return f"{rng.choice(['', '-'])}{digits[:point]}.{digits[point:]}"

    def near_halfway():
        low = rng.uniform(1, 10) * 10 ** rng.randint(0, 17)
        return f"{Decimal(low) + Decimal(math.ulp(low)) / 2:f}"[:20]

    def other_form():
        return rng.choice([f"{rng.random():e}", f"+{rng.random()}", f"{rng.random()} ", "7", "-0.0"])

    table = [[make() for make in (any_digits, near_halfway, other_form)] for _ in range(count)]
    text = "a;b;c\n" + "".join(";".join(row).replace(".", mark) + "\n" for row in table)
    assert contents(opened(text, label="none"))[0] == [list(map(float, row)) for row in table]


def test_a_category_that_starts_as_numbers_keeps_its_spelling(opened):
    examples = opened("doors,n\n" + "02,1\n04,2\n" * 300_000 + "5more,3\n" * 2)
    assert variables(examples)["doors"] == {"values": ["02", "04", "5more"]}
    assert np.bincount(np.array(contents(examples)[0])[:, 0]).tolist() == [300_000, 300_000, 2]
