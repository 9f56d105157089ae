"""DuckDB runs the SQL export, and finds what `check` finds."""

import random
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pyarrow as pa
import pytest
import sqlglot

from stream_acq import InputError
from stream_acq.problem import Problem, Variable
from tests.model.reference import MIXED, loosened, model_of, random_condition, unseen_rows
from tests.model.test_records import ORDERS, coded, orders_model

NAMES = ['a"; DROP TABLE t; --', "it's", "violated", "select", "x`y\\", "/* 夜勤", "row_order", "a.b"]
VALUES = ("'; DROP TABLE t; --", 'back\\slash"', "\x1b[31m\nred", "${env:HOME}", "*/ é", "100%")
HOUR = 3600 * 10**6


def as_table(problem, rows, others=("new", "newer")):
    """With the types that a user's table would have, and a column that numbers the rows."""
    columns = {"n": pa.array(range(len(rows)))}
    for cell, codes in zip(problem.cells, rows.T.tolist(), strict=True):
        v = cell.variable
        names = {v.code(name): name for name in (*v.values, *others)}
        convert, kind = {
            "int": (int, pa.int64()),
            "bool": (bool, pa.bool_()),
            "real": (float, pa.float64()),
            "time": (
                lambda us: datetime.fromtimestamp(0, UTC) + timedelta(microseconds=us),
                pa.timestamp("us"),
            ),
        }.get(v.kind, (names.__getitem__, pa.string()))
        columns[cell.name] = pa.array([None if code != code else convert(code) for code in codes], kind)
    return pa.table(columns)


def written_case(seed):
    problem, rng = loosened(MIXED) if seed % 3 else MIXED, random.Random(seed)
    texts = [f"({random_condition(rng, 2, seed % 3)}) or ({random_condition(rng, 1)})" for _ in range(4)]
    rows = unseen_rows(problem, seed, 300)
    return model_of(problem, texts), rows, as_table(problem, rows)


def orders_case():
    rng = random.Random(0)
    start = datetime(2026, 3, 1, tzinfo=UTC).timestamp() * 10**6
    ids = [f"A{n}" for n in range(3000)]
    options = [
        [*ids, None],
        [start + rng.randrange(HOUR) for _ in range(3)],
        [start + 49 * HOUR, None, *(start + n * HOUR for n in range(1, 30))],
        ["DE", "US", "FR", "IT", None] + ["DE"] * 30,
        ["USD", None] + ["EUR"] * 20,
        [0, None, *range(1, 30)],
        [0.1 * 3, 0.3, 19.99, None],
    ]
    rows = [[rng.choice(values) for values in options] for _ in range(500)]
    rows[7][2] = rows[7][1] - 1
    others = ["shipped - placed <= timedelta(days=2)", "qty != 3 or abs(price - (0.1 * qty)) <= 1e-17"]
    model = orders_model(
        *others, 'placed >= "2026-03-01T00:00:01"', "(price is None) != (qty == 0) or qty > 2"
    )
    return model, coded(*rows), as_table(ORDERS, coded(*rows), [*ids, "FR", "IT"])


def hostile_case():
    problem = loosened(Problem('t"able', tuple(Variable(name, "category", values=VALUES) for name in NAMES)))
    symbols = [cell.symbol for cell in problem.cells]
    texts = [
        f"{a} != {value!r} or {b} == {value!r}"
        for a, b, value in zip(symbols, symbols[1:], VALUES, strict=False)
    ]
    model = model_of(
        problem, [f"decides({symbols[0]}, {symbols[-1]})", f"unique({', '.join(symbols[:4])})", *texts]
    )
    model.constraints[0].table = [[0, 2], [3, 1]]
    rows = unseen_rows(problem, 0, 300)
    return model, rows, as_table(problem, rows)


def expected(model, rows):
    broken = model.checker.checked(rows).violated_compact
    return {n: "".join(f"{rule}; " for rule in rules) for n, rules in enumerate(broken) if rules}


def by_duckdb(model, table, name=None):
    with duckdb.connect() as database:
        database.register(name or model.problem.name, table)
        found = database.sql(model.render("sql", table=name)).to_arrow_table()
    return dict(zip(found["n"].to_pylist(), found.column(0).to_pylist(), strict=True))


@pytest.mark.parametrize("case", [*range(12), orders_case, hostile_case])
def test_duckdb_finds_what_check_finds(case):
    model, rows, table = case() if callable(case) else written_case(case)
    wanted = expected(model, rows)
    assert by_duckdb(model, table) == wanted
    assert not callable(case) or 0 < len(wanted) < len(rows)


def test_columns_of_text_are_read_as_check_reads_them():
    problem = loosened(Problem("p", (Variable("on", "bool"), Variable("x", "real"), Variable("c", "text"))))
    model = model_of(problem, ["not on or x <= 1", 'c == "a"'])
    columns = {
        "on": ["Yes", "1", "yes", "no", ""],
        "x": ["2", " 2.5", "NA", "NaN", "3"],
        "c": [" a", "", "a", "b", "a"],
    }
    assert set(by_duckdb(model, pa.table({"n": range(5), **columns}), "other")) == {0, 1, 3}


def test_a_category_may_have_become_a_boolean_or_be_written_as_missing():
    variables = (
        Variable(name, "category", values=values) for name, values in [("b", ("f", "t")), ("c", ("N/A", "x"))]
    )
    model = model_of(loosened(Problem("p", tuple(variables))), ['b == "t"', 'c == "x"'])
    table = pa.table({"n": range(3), "b": [True, False, True], "c": ["NA", "x", "N/A"]})
    assert set(by_duckdb(model, table)) == {1, 2}


def test_a_wide_model_stays_within_the_engines_limits():
    problem = loosened(Problem("wide", (Variable("x", "int", 0, 1, (1100,)),)))
    model = model_of(problem, ["sum(x) <= 1"])
    rows = np.eye(3, 1100) * [[1], [2], [1]]
    assert by_duckdb(model, as_table(problem, rows)) == expected(model, rows) != {}


@pytest.mark.parametrize("dialect", ["postgres", "spark", "databricks", "snowflake", "trino"])
def test_names_and_values_stay_text_in_other_dialects(dialect):
    query = hostile_case()[0].render("sql", dialect=dialect, table="shop.orders")
    (statement,) = sqlglot.parse(query, dialect)
    assert {column.name for column in statement.find_all(sqlglot.exp.Column)} >= set(NAMES)
    assert {(table.db, table.name) for table in statement.find_all(sqlglot.exp.Table)} == {("shop", "orders")}
    assert "\x1b" not in query and "${" not in query


def test_what_cannot_be_written_is_said():
    assert "1 entries that the model holds only as hashes" in orders_model().render("sql")
    with pytest.raises(InputError, match="unknown dialect 'postgress'"):
        orders_model().render("sql", dialect="postgress")
    with pytest.raises(InputError, match="not safe"):
        orders_model().render("sql", dialect="spark", table="${env:HOME}")
    assert "FROM `orders`" in orders_model().render("sql", dialect="bigquery")
    with pytest.raises(InputError, match="not safe in bigquery"):
        hostile_case()[0].render("sql", dialect="bigquery")
