import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bn_batch.common.errors import InputError
from stream_acq import Learner
from stream_acq.examples.tables import Converter, to_examples
from stream_acq.problem import Problem, Variable

GRID = Problem("grid", (Variable("grid", "int", 1, 9, (2, 2)),))
MIXED = Problem(
    "mixed",
    (
        Variable("x", "int", 0, 300, (2,)),
        Variable("site", "category", values=("a", "b")),
        Variable("t", "real"),
    ),
)
SQUARES = np.array([[[1, 2], [3, 4]], [[9, 8], [7, 6]]])
COLUMNS = {"t": [0.5, -2.0], "x[1]": [300, 0], "x[0]": [1, 2], "site": ["b", "a"], "solution": ["yes", "no"]}
ROWS = [[1, 300, 1, 0.5], [2, 0, 0, -2.0]]


def to_example(problem, *arguments):
    return Converter(problem).one(*arguments)[:2]


@pytest.mark.parametrize(
    "table",
    [
        SQUARES,
        SQUARES.reshape(2, 4).astype(np.float32),
        np.asfortranarray(SQUARES.reshape(2, 4), np.uint64),
        SQUARES.tolist(),
        list(SQUARES),
        SQUARES.reshape(2, 4).astype(object),
        {"grid": SQUARES},
        [{"grid": square} for square in SQUARES],
        pd.DataFrame(SQUARES.reshape(2, 4)),
        pl.DataFrame({"grid": SQUARES}),
    ],
    ids=lambda table: type(table).__name__,
)
def test_arrays_flat_or_shaped(table):
    rows, labels, *_ = to_examples(GRID, table, [1, 0])
    assert rows.dtype == np.int8 and rows.flags.c_contiguous
    assert (rows.tolist(), labels.tolist()) == (SQUARES.reshape(2, 4).tolist(), [True, False])
    assert to_examples(GRID, table)[1].all()


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS).astype({"site": "category", "x[0]": "Int16"}),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"site": pl.Enum(["z", "b", "a"])}),
        pa.concat_tables([pa.table(COLUMNS)[:1], pa.table(COLUMNS)[1:]]),
        pa.table(COLUMNS).to_pylist(),
    ],
    ids=lambda table: type(table).__name__,
)
def test_frames_by_name(table):
    rows, labels, *_ = to_examples(MIXED, table)
    assert (rows.tolist(), labels.tolist()) == (ROWS, [True, False])


def test_a_misnamed_label_is_refused_until_it_is_named():
    frame = pd.DataFrame(COLUMNS).rename(columns={"solution": "valid"})
    for table in (frame, frame.to_dict("records")):
        with pytest.raises(InputError, match="'valid'"):
            to_examples(MIXED, table)
        assert to_examples(MIXED, table, "valid")[1].tolist() == [True, False]


@pytest.mark.parametrize(
    "values",
    [
        [1, 300, "b", 0.5],
        {"x": (1, 300.0), "site": "b", "t": 0.5},
        np.array(ROWS[0]),
        pd.DataFrame(COLUMNS).iloc[0, :4],
    ],
)
def test_one_example(values):
    assert [part.tolist() for part in to_example(MIXED, values)] == [ROWS[:1], [True]]
    assert to_example(MIXED, values, False)[1].tolist() == [False]


@pytest.mark.parametrize(
    "example",
    [
        {"values": [2, 0, "a", -2.0], "solution": False, "id": 17},
        {"values": {"x": [2, 0], "site": "a", "t": -2.0}, "solution": False},
        pa.table(COLUMNS).to_pylist()[1],
        pd.DataFrame(COLUMNS).iloc[1],
        pd.DataFrame(COLUMNS)[1:],
        pl.DataFrame(COLUMNS)[1:],
        pa.table(COLUMNS)[1:],
    ],
    ids=lambda example: type(example).__name__,
)
def test_one_example_with_its_own_label(example):
    for again in (None, False):
        assert [part.tolist() for part in to_example(MIXED, example, again)] == [ROWS[1:], [False]]
    with pytest.raises(InputError, match="give only one"):
        to_example(MIXED, example, True)
    learner = Learner(MIXED)
    learner.learn_one(example)
    assert learner._engine.examples == 1


def test_a_table_is_not_one_example_and_its_labels_are_not_overruled():
    with pytest.raises(InputError, match="one row, and this has 2"):
        to_example(MIXED, pd.DataFrame(COLUMNS))
    with pytest.raises(InputError, match=r"row 1: .*give only one"):
        to_examples(MIXED, COLUMNS, [True, True])


def test_an_undeclared_column_of_two_values_is_not_dropped():
    frame = pd.DataFrame(COLUMNS).drop(columns="solution").assign(y=[1, -1])
    with pytest.raises(InputError, match="'y' looks like the label"):
        to_examples(MIXED, frame)
    assert to_examples(MIXED, frame, True)[0].tolist() == ROWS


@pytest.mark.parametrize(
    ("table", "labels", "message"),
    [
        (SQUARES + 256, None, r"row 0: grid\[0,0\]: 257 is outside the domain \[1, 9\]"),
        (SQUARES / 2 + 1, None, r"row 0: grid\[0,0\]: 1.5 is not an integer"),
        (np.where(SQUARES == 7, np.nan, SQUARES), None, r"row 1: grid\[1,0\]: the value is missing"),
        (np.ma.masked_equal(SQUARES, 7), None, r"row 1: grid\[1,0\]: the value is missing"),
        (SQUARES[:, 0], None, "each example needs 4 values"),
        ([[1, 2, 3, 4], [1, 2, 3]], None, "row 1: there are 3 values and the problem has 4"),
        (SQUARES, [True], "there are 2 examples, so give 2 labels"),
        (SQUARES, np.array([0, -1]), "row 1: -1 is not a label"),
        (SQUARES, [True, None], "row 1: the label is missing"),
        (
            [{"grid": SQUARES[0], "solution": False}, {"grid": SQUARES[0]}],
            None,
            "row 1: the label is missing",
        ),
        ("examples.csv", None, "expected a table"),
    ],
)
def test_nothing_is_wrapped_or_coerced(table, labels, message):
    with pytest.raises(InputError, match=message):
        to_examples(GRID, table, labels)


def test_numbers_are_not_codes_where_categories_are_numbered():
    problem = Problem("p", (Variable("doors", "category", values=("2", "1", "5+")),))
    assert to_examples(problem, np.array([[1], [2]]))[0].tolist() == [[1], [0]]


def test_checking_keeps_values_outside_their_domains():
    west = MIXED.variables[1].code("west")
    table = COLUMNS | {"x[0]": [1, 70_000], "site": ["west", "a"]}
    assert to_examples(MIXED, table, strict=False)[0].tolist() == [[1, 300, west, 0.5], [70_000, 0, 0, -2.0]]
    assert to_examples(GRID, SQUARES * 1000, strict=False)[0].max() == 9000


@pytest.mark.parametrize("table", [[], np.empty((0, 4)), pd.DataFrame(COLUMNS)[:0]])
def test_no_rows(table):
    assert [part.shape for part in to_examples(MIXED, table)[:2]] == [(0, 4), (0,)]
