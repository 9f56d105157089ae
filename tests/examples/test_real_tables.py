"""Tables with IDs, times, gaps and nested fields, in every form that they come in."""

import csv
import json
import random
from datetime import datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from bn_batch.common.errors import InputError
from stream_acq import Learner, Problem, Variable, infer_problem
from stream_acq.examples import records
from stream_acq.examples.encoding import encode_arrow, encode_json, to_batch
from stream_acq.examples.files import open_examples
from stream_acq.examples.records import RecordDecoder
from stream_acq.examples.tables import Converter, to_examples
from stream_acq.examples.value import joined
from stream_acq.problem import problem_to_dict
from stream_acq.problem.values import text_code


def order(rng, number):
    placed = datetime(2026, 1, 1) + timedelta(minutes=rng.randrange(500_000))
    return {
        "id": f"A{number}",
        "placed": placed,
        "shipped": placed + timedelta(hours=rng.randint(1, 48)) if rng.random() < 0.8 else None,
        "slot": time(rng.randrange(8, 18), 30),
        "qty": rng.choice([1, 2, 30, None]),
        "price": rng.randrange(100, 9999) / 100,
        "zip": rng.choice(["01067", "1067", "80331"]),
        "gift": rng.random() < 0.3,
        "buyer.country": rng.choice(["DE", "FR", "PL", None]),
    }


ORDERS = [order(random.Random(number), number) for number in range(600)]
KINDS = ["text", "time", "time", "clock", "int", "real", "category", "bool", "category"]
PROBLEM = infer_problem(pa.Table.from_pylist(ORDERS), name="orders")


def as_json(row):
    """Nested, and with an empty field left out as often as null."""
    *fields, (_, country) = row.items()
    own = {name: value for name, value in fields if value is not None or row["gift"]}
    return json.dumps(own | {"buyer": {"country": country}}, default=lambda value: value.isoformat()).encode()


def write_csv(path, gap="", spelling="%Y-%m-%d %H:%M:%S", separator=","):
    def spelt(value):
        if isinstance(value, float) and separator == ";":
            return str(value).replace(".", ",")
        return gap if value is None else value.strftime(spelling) if isinstance(value, datetime) else value

    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [ORDERS[0], *(map(spelt, row.values()) for row in ORDERS)]
        )


def write_workbook(path, top=0):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        book.add_worksheet("empty")
        sheet = book.add_worksheet("orders")
        sheet.write(0, 0, "Orders of 2026")
        for line, cells in enumerate([ORDERS[0], *(row.values() for row in ORDERS)], top):
            sheet.write_row(line, 0, list(cells))


FILES = {
    "csv": write_csv,
    "csv from R": lambda path: write_csv(path, "NA"),
    "csv from the US": lambda path: write_csv(path, spelling="%m/%d/%Y %I:%M %p"),
    "csv from Germany": lambda path: write_csv(path, "#N/A", "%d.%m.%Y %H:%M", ";"),
    "xlsx": write_workbook,
    "xlsx with a title": lambda path: write_workbook(path, 2),
    "parquet": lambda path: pyarrow.parquet.write_table(pa.Table.from_pylist(ORDERS), path),
    "json lines": lambda path: path.write_bytes(b"\n".join(map(as_json, ORDERS))),
}
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.Table.from_pylist, "dicts": list}


def plain_rows():
    def number(variable, value):
        if isinstance(value, time):
            value = datetime.combine(datetime(1970, 1, 1), value)
        if isinstance(value, datetime):
            return (value - datetime(1970, 1, 1)) // timedelta(microseconds=1)
        return variable.code(value) if isinstance(value, str) else value

    return np.array(
        [list(map(number, PROBLEM.variables, row.values(), strict=False)) for row in ORDERS], float
    )


def assert_same(problem, examples):
    """Up to the order of the fields, and that of day and month."""
    entries = problem_to_dict(problem)["variables"]
    assert {name: {**entry, "day_first": 0} for name, entry in entries.items()} == {
        name: {**entry, "day_first": 0} for name, entry in problem_to_dict(PROBLEM)["variables"].items()
    }
    assert list(entries) == list(ORDERS[0])
    np.testing.assert_array_equal(examples.rows, plain_rows())


def test_the_kinds():
    assert [variable.kind for variable in PROBLEM.variables] == KINDS
    assert PROBLEM.variables[6].values == ("01067", "1067", "80331")
    assert [v.name for v in PROBLEM.variables if v.optional] == ["shipped", "qty", "buyer.country"]


@pytest.mark.parametrize("given", [None, PROBLEM], ids=["inferred", "given"])
@pytest.mark.parametrize("form", FILES)
def test_every_file_gives_the_same_examples(tmp_path, form, given):
    FILES[form](tmp_path / "orders")
    opened = open_examples(tmp_path / "orders", given)
    assert_same(opened.problem, joined(list(opened.batches())))


@pytest.mark.parametrize("form", FRAMES)
def test_every_frame_gives_the_same_examples(form):
    frame = FRAMES[form](ORDERS)
    assert_same(infer_problem(frame), to_examples(PROBLEM, frame))


@pytest.mark.parametrize("poll", [1, 50, 600])
def test_records_give_the_same_examples_however_they_are_polled(poll):
    values, decoder = list(map(as_json, ORDERS)), RecordDecoder(PROBLEM)
    polls = [decoder.decode(values[start : start + poll]).examples for start in range(0, 600, poll)]
    assert_same(records.infer_problem("orders", values), joined(polls))


def test_one_at_a_time():
    converter = Converter(PROBLEM)
    np.testing.assert_array_equal(joined([converter.one(row) for row in ORDERS[:20]]).rows, plain_rows()[:20])


def test_what_is_sent_reads_back_the_same():
    examples = to_examples(PROBLEM, [*ORDERS[:50], ORDERS[0] | {"buyer.country": "SE", "qty": 2.5}])
    batch = to_batch(PROBLEM, examples)
    for values in ([encode_arrow(batch)], encode_json(PROBLEM, batch)):
        decoded = RecordDecoder(PROBLEM).decode(values).examples
        np.testing.assert_array_equal(decoded.rows, examples.rows)
        assert decoded.names == {text_code("SE"): "SE"}


def test_order_and_duration_are_learned():
    learner = Learner(PROBLEM)
    learner.learn_many(ORDERS)
    learned = {constraint.constraint for constraint in learner.model().constraints}
    assert {"placed < shipped", "shipped - placed <= timedelta(days=2)"} <= learned


def test_plain_records_may_have_extra_fields_and_lists():
    sample = [
        {"qty": k, "tags": ["a"] * k, "items": [{"sku": 1}], "pair": [k, 2], "status": "ab"[k % 2]}
        for k in range(9)
    ]
    problem = records.infer_problem("orders", [b"bad", *(json.dumps(row).encode() for row in sample)])
    assert [(v.name, v.shape) for v in problem.variables] == [("qty", ()), ("pair", (2,)), ("status", ())]
    poll = [
        b'{"QTY": 700, "new": {"a": []}}',
        b'{"other": 1}',
        b'{"qty": 1, "valid": false}',
        b'{"qty": "many"}',
    ]
    decoded = RecordDecoder(problem).decode(poll)
    np.testing.assert_array_equal(decoded.examples.rows, [[700, np.nan, np.nan, np.nan]])
    reasons = ["none of the problem's fields", "'valid' looks like the label", "qty: 'many' is not a plain"]
    assert all(part in reason for part, (_, reason) in zip(reasons, decoded.errors, strict=True))
    labelled = RecordDecoder(problem, label="valid").decode(poll)
    assert labelled.examples.labels.tolist() == [False] and "label is missing" in labelled.errors[0][1]


def test_a_null_object_and_the_keys_of_a_map_are_no_variables():
    sample = [{"buyer": {"age": k} if k % 2 else None, "seen": {f"user{k}": 1}} for k in range(200)]
    assert [variable.name for variable in infer_problem(sample).variables] == ["buyer.age"]


def test_a_third_answer_among_yes_and_no_is_unknown():
    rows = to_examples(infer_problem({"a": ["yes", "no"]}, "none"), {"a": ["NO", "maybe"]}).rows
    np.testing.assert_array_equal(rows, [[0], [np.nan]])


@pytest.mark.parametrize("name", ["status", "resolution", "solution_id", "gift"])
def test_an_ordinary_field_is_not_taken_for_the_label(name):
    values = {"status": ["paid", "open"] * 2, "gift": [True, False] * 2}.get(name, [10, 20, 30, 40])
    assert len(infer_problem({"placed": ["2026-01-01"] * 4, name: values}).variables) == 2


def test_one_odd_record_does_not_spoil_a_sample():
    values = [json.dumps({"price": k + 0.5}).encode() for k in range(30)] + [b'{"price": "free"}']
    assert records.infer_problem("prices", values).variables[0].kind == "real"


def test_a_declared_variable_is_required_unless_it_is_optional():
    table = {"a": [1, None], "b": [None, 2]}
    optional = Variable("a", "int", 0, 9, optional=True)
    with pytest.raises(InputError, match="row 0: b: the value is missing"):
        to_examples(Problem("p", [optional, Variable("b", "int", 0, 9)]), table)
    np.testing.assert_array_equal(to_examples(Problem("p", [optional]), table, True).rows, [[1], [np.nan]])


@pytest.mark.parametrize("spread", [1000, 2**62])
@pytest.mark.parametrize("declared", [False, True])
def test_long_integers_keep_their_order_exactly(spread, declared):
    rng = np.random.default_rng(0)
    table = 2**61 + rng.integers(0, spread, (500, 1)) + rng.integers(0, 3, (500, 3))
    frame = pa.table(dict(zip("abc", table.T, strict=True)))
    problem = (
        Problem("p", [Variable(n, "int", 0, 2**63 - 1) for n in "abc"]) if declared else infer_problem(frame)
    )
    rows = to_examples(problem, frame).rows
    assert (np.sign(rows[:, :, None] - rows[:, None]) == np.sign(table[:, :, None] - table[:, None])).all()
    assert declared or len(np.unique(rows, axis=0)) == len(np.unique(table, axis=0))


def test_a_lone_long_integer_is_an_id():
    frame = {"id": [2**62, 2**62 + 1], "n": [1, 2]}
    assert to_examples(infer_problem(frame), frame).rows[:, 0].tolist() == [
        text_code(str(n)) for n in frame["id"]
    ]


def test_free_text_is_never_refused(tmp_path):
    notes = ["Total", "sum", "North", "north", "12 kg", "1,200", "2024-01-01", "x" * 5000, 'a "b",\nc', "NA"]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("note", "n"), *((note, k) for k, note in enumerate(notes))])
    opened = open_examples(tmp_path / "t.csv")
    assert opened.problem.variables[0].kind == "text" and len(next(opened.batches()).rows) == len(notes)


def test_the_code_of_a_text_never_changes():
    assert [text_code(text) for text in ("A1", "süd")] == [5945535017898626, 8478387086124774]


def test_a_sheet_with_a_far_cell_is_refused_before_it_is_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(1_000_000, 16_000, "b")
    with pytest.raises(InputError, match="a workbook is limited to"):
        open_examples(tmp_path / "t.xlsx")


def test_a_workbook_with_durations_and_a_gap_among_clock_times(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet, clock, hours = (
            book.add_worksheet(),
            *(book.add_format({"num_format": f}) for f in ("hh:mm", "[h]:mm")),
        )
        sheet.write_row(0, 0, ["start", "worked"])
        sheet.write_column(1, 0, [time(8, 30), "-", "09:15"], clock)
        sheet.write_column(1, 1, [0.25, 0.5, 1.5], hours)
    (examples,) = open_examples(tmp_path / "t.xlsx").batches()
    np.testing.assert_array_equal(examples.rows / [3600e6, 3600], [[8.5, 6], [np.nan, 12], [9.25, 36]])


@pytest.mark.parametrize("start", ["", "Total (9 rows)"])
def test_a_row_of_totals_is_named(tmp_path, start):
    (tmp_path / "t.csv").write_text(
        "site,n\n" + "".join(f"s{n % 2},{n}\n" for n in range(1, 10)) + f"{start},45\n"
    )
    with pytest.raises(InputError, match=r"line 11.* looks like a row of totals"):
        open_examples(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "codes",
    [
        [f"192.168.149.{n}" for n in range(100, 130)],
        [f"{n}.01" for n in range(200, 230)] + ["V58.67"],
        ["2026-01-01", "2026-01-02", "never"] * 5,
        ["x", "y", "z"],
    ],
)
def test_codes_that_resemble_numbers_times_or_labels_are_categories(codes):
    assert infer_problem({"a": range(len(codes)), "label": codes, "b": range(len(codes))}).variables[1].values
