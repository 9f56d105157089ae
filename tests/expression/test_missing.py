"""Missing values, times, texts and values that were never seen, against a plain loop."""

import random
from datetime import UTC, datetime

import numpy as np
import pytest

from bn_batch.common.errors import InputError
from stream_acq.expression import Parser, parse
from stream_acq.expression.printing import PythonPrinter
from stream_acq.problem import Problem, Variable
from tests.model.reference import MIXED, loosened, random_condition, unseen_rows, verdict

ORDERS = Problem(
    "orders",
    (
        Variable("placed", "time", inferred=True),
        Variable("shipped", "time", inferred=True),
        Variable("opens", "clock"),
        Variable("id", "text"),
        Variable("home", "category", values=("DE", "FR"), inferred=True),
        Variable("to", "category", values=("US", "DE"), inferred=True),
        Variable("hours", "int", 0, 9, inferred=True),
        Variable("days", "int", 0, 9, inferred=True),
        Variable("serial", "int", 0, 2**63 - 1),
    ),
)
HOUR = 3600 * 10**6
START = datetime(2026, 3, 1, tzinfo=UTC).timestamp() * 10**6


def orders():
    table = [
        [START, START + 2 * HOUR, 9 * HOUR, "A1", "DE", "DE", 2, 0, 2.0**63],
        [START + HOUR, START + 49 * HOUR, 11 * HOUR, "US", "US", "US", 300, 2, 5],
        [START, np.nan, 9 * HOUR, "B", "FR", "IT", np.nan, 1, 5],
    ]
    coded = [
        [v.code(x) if isinstance(x, str) else x for v, x in zip(ORDERS.variables, row, strict=True)]
        for row in table
    ]
    return np.array(coded, float)


@pytest.mark.parametrize("seed", range(10))
def test_missing_values_count_as_in_sql(seed):
    problem, rng = loosened(MIXED), random.Random(seed)
    rows, parser = unseen_rows(problem, seed, 60), Parser(problem)
    printer = PythonPrinter([cell.symbol for cell in problem.cells])
    for _ in range(25):
        text = random_condition(rng, 3, presence=True)
        expression, expected = parser.parse(text), [verdict(text, problem, row) for row in rows]
        assert expression.holds(rows).tolist() == [one is not False for one in expected], text
        assert expression.decided(rows).tolist() == [one is not None for one in expected], text
        printed = printer.write(expression.form, expression.cells)
        assert [verdict(printed, problem, row) for row in rows] == expected, printed


def test_times_texts_and_new_categories():
    expected = {
        "shipped - placed <= timedelta(hours=2)": [True, False, True],
        "placed - shipped < -timedelta(days=1.5)": [False, True, True],
        "shipped - placed == hours * timedelta(hours=1)": [True, False, True],
        "shipped - placed == days * timedelta(days=1)": [False, True, True],
        'placed >= "2026-03-01T01:30:00+01:00"': [False, True, False],
        'opens < "10:00"': [True, False, True],
        'id in ("A1", "B")': [True, False, True],
        "home == to": [True, True, False],
        "id == to": [False, True, False],
        'to not in ["IT", "DE"]': [False, True, False],
        "hours * hours <= 100": [True, False, True],
        "(shipped is None) == (days == 1)": [True, True, True],
        "shipped is not None": [True, True, False],
        "serial > hours": [True, False, True],
    }
    parser, printer = Parser(ORDERS), PythonPrinter([cell.symbol for cell in ORDERS.cells])
    for text, passes in expected.items():
        _, form, cells = expression = parser.parse(text)
        assert expression.holds(orders()).tolist() == passes, text
        assert parse(printer.write(form, cells), ORDERS).holds(orders()).tolist() == passes, text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("shipped - placed <= 5", "timedelta"),
        ("placed <= opens", "a time goes with a time"),
        ("placed + shipped > placed", "cannot take part in \\+"),
        ('placed > "yesterday"', "ISO"),
        ("shipped - placed < timedelta(years=1)", "takes days"),
        ("shipped - placed < timedelta(days=days)", "fixed numbers"),
        ("id + 1 > 0", "text cannot take part"),
        ("hours + 1 is None", "only a variable"),
        ("hours is 1", "is None"),
        ("hours > 1 or unique(id)", "across rows"),
        ("decides(id, id)", "different variables"),
    ],
)
def test_a_refusal_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, ORDERS)
