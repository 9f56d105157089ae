import random

import numpy as np
import pytest

from bn_batch.common.errors import InputError
from stream_acq.expression import Parser, parse
from stream_acq.expression.printing import PythonPrinter, written
from stream_acq.expression.syntax import read
from stream_acq.problem import Problem, Variable
from tests.model.reference import MIXED, accepted_by, all_rows, random_condition

GRID = Problem(
    "grid",
    (
        Variable("g", "int", -100, 100, (3, 4)),
        Variable("night shift", "category", values=("a", "g[0,0]", "b")),
        Variable("site", "category", values=("b", "c", "a")),
        Variable("count", "real"),
    ),
)


def grid_rows():
    rng = np.random.default_rng(0)
    numbers = rng.choice([-100, -1, 0, 1, 2, 100], (400, 12))
    return np.column_stack([numbers, rng.integers(3, size=(400, 2)), rng.normal(size=400)])


@pytest.mark.parametrize("seed", range(20))
def test_expressions_mean_what_python_means_and_print_back(seed):
    rng, parser = random.Random(seed), Parser(MIXED)
    rows = np.random.default_rng(seed).choice(all_rows(MIXED), 60)
    printer = PythonPrinter([cell.symbol for cell in MIXED.cells])
    for _ in range(30):
        text = random_condition(rng, 3)
        expected, expression = accepted_by([text], MIXED, rows).tolist(), parser.parse(text)
        assert expression.holds(rows).tolist() == expected, text
        for printed in (printer.write(expression.form, expression.cells), written(read(text))):
            assert accepted_by([printed], MIXED, rows).tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "sum(g[1, :]) > sum(g[:, -1])",
        "g[0][1] * g[2][3] * g[1, 1] >= 10000",
        "sum(g.diagonal(1)) < sum(g[:, ::-1].diagonal())",
        "max(g[0, 1:4:2]) - min(g) <= 100",
        "all(g[i, j] <= g[i + 1, j] for i in range(2) for j in range(4) if j % 2 == 1)",
        "any(v > 50 for v in g[0])",
        "list(g[0]).count(0) == count(g[1], g[2, 0])",
        "alldifferent(g[0, k] + k for k in range(4))",
        "g[0, 0] ** 2 > 3",
        "-g[0, 0] ** 2 + (-2) ** 2 > -(g[0, 1] - 1)",
        "g[0, 0] and not g[0, 1] or g[0, 2]",
        "night_shift == site",
        'night_shift not in ("g[0,0]", "b")',
        "[night_shift, site].count('a') == 1",
        "-0.5 < count / 2 + g[0, 0] <= 1e0",
    ],
)
def test_the_whole_language(text):
    expected = accepted_by(
        [text.replace("count(g[1]", "FUNCTION(g[1]")], GRID, grid_rows(), FUNCTION=count_of
    )
    assert 0 < expected.sum() < len(expected)
    for spelling in (text, written(read(text))):
        assert parse(spelling, GRID).holds(grid_rows()).tolist() == expected.tolist()


def count_of(items, value):
    return list(items).count(value)


def test_texts_share_a_form_only_if_they_differ_in_cells_alone():
    parser = Parser(GRID)
    texts = [
        "g[0,0] < g[0,1]",
        "g[2,2] < g[1,0]",
        "g[0,0] < g[0,0]",
        "g[0,0] < count",
        "g[0,0] < sum(g[0,:1])",
    ]
    first, second, *others = map(parser.parse, texts)
    assert first.form is second.form and second.cells == (10, 4)
    assert all(other.form is not first.form for other in others)
    assert parser.parse("g[1,1] < sum(g[0,:1])").cells == (5, 0)


def test_small_types_do_not_overflow_in_a_long_sum():
    problem = Problem("long", (Variable("x", "int", 0, 100, (5000,)),))
    text = " + ".join(cell.symbol for cell in problem.cells) + " == 500000"
    assert parse(text, problem).holds(np.full((1, 5000), 100, problem.dtype)).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a Python expression"),
        ("g[0,0] = 1", "not a Python expression"),
        ("h > 1", "no variable h"),
        ("g > 1", "is an array"),
        ("g[3,0] > 1", "index does not fit"),
        ("g[999999999999999999,0] > 1", "index does not fit"),
        ("g[99999999999999999999999,0] > 1", "could exceed"),
        ("g[g[0,0],0] > 1", "fixed whole number"),
        ("print(g[0,0])", "cannot call print"),
        ("g.shape", "not allowed"),
        ("(lambda: 1)()", "not allowed"),
        ("site == 'north'", "'north' is not one of 'b', 'c', 'a'"),
        ("site < 'a'", "category can only be compared"),
        ("site + 1 > 0", "category cannot take part"),
        ("g[0,0] // g[0,1] > 1", "could be zero"),
        ("count // 2 > 1", "takes integers"),
        ("(g[0,0] or g[0,1]) + 1 > 1", "cannot be used as a number"),
        ("9 ** 9 ** 9 > 1", "exponent"),
        ("(g[0,0] ** 8) ** 8 > 1", "could exceed"),
        ("1e999 > count", "too large"),
        ("abs(" * 60 + "count" + ")" * 60, "nests more than"),
        ("-" * 100_000 + "count", "nests more than"),
        ("count + " * 200_000 + "1", "longer than"),
        ("sum(count for i in range(10 ** 8)) > 0", "expands to more than"),
        ("(" * 12 + "count" + " ** 8)" * 12 + " > 0", "expands to more than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_refusal_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, GRID)
