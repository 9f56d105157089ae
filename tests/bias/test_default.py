"""The default bias holds the classic models, and pools the candidates that make up each of their rules."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_acq.bias.families import build_bias
from stream_acq.bias.families.default import MOST_BUDGET
from stream_acq.expression import Parser
from stream_acq.generators import benchmark
from stream_acq.problem import Problem, Variable
from tests.bias.candidates import (
    SHIFTS,
    bias_of,
    booleans,
    candidates,
    categories,
    integers,
    patterns,
    reals,
    texts,
)


def names(*shape):
    return np.array([f"x[{','.join(map(str, i))}]" for i in np.ndindex(shape)], object).reshape(shape)


def different(lines):
    return {f"{a} != {b}" for line in lines for a, b in combinations(line, 2)}


def sums(lines, bound):
    return {f"{' + '.join(line)} {bound}" for line in lines}


def queens(x):
    pairs = combinations(range(len(x)), 2)
    return [different([x]), {f"{x[i]} - {x[j]} != {k}" for i, j in pairs for k in (j - i, i - j)}]


def distances_differ(gaps):
    return [{f"abs({a} - {b}) != abs({c} - {d})" for (a, b), (c, d) in combinations(gaps, 2)}]


def magic(x):
    return [different([x.ravel()]), sums([*x, *x.T, x.diagonal(), x[:, ::-1].diagonal()], "== 34")]


def board(x):
    shorter = [side.diagonal(k) for side in (x, x[:, ::-1]) for k in range(-6, 7) if k]
    long = [*x, *x.T, x.diagonal(), x[:, ::-1].diagonal()]
    return [sums(x, "== 1"), sums(x.T, "== 1"), sums(shorter, "<= 1"), sums(long, "<= 1")]


def sudoku(x):
    return [different(x), different(x.T), different(x.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9))]


def season(x):
    runs = [x[i : i + 3] for i in range(32)]
    return [different(zip(x[:17], x[17:], strict=True)), sums(runs, "<= 2"), sums(runs, ">= 1")]


def schur(x):
    triples = [(a, b, a + b + 1) for a, b in combinations(range(9), 2) if a + b < 8]
    return [{f"{x[a]} != {x[b]} or {x[b]} != {x[c]}" for a, b, c in triples}]


def exams(x):
    return [{f"{a} // 4 != {b} // 4" for term in x.reshape(4, 3) for a, b in combinations(term, 2)}]


MODELS = {
    "queens": (integers("x", 1, 8, 8), queens(names(8))),
    "30 queens": (integers("x", 1, 30, 30), queens(names(30))),
    "golomb": (integers("x", 0, 60, 10), distances_differ(combinations(names(10), 2))),
    "all-interval": (integers("x", 1, 10, 10), distances_differ(pairwise(names(10)))),
    "long all-interval": (integers("x", 1, 24, 24), distances_differ(pairwise(names(24)))),
    "magic": (integers("x", 1, 16, 4, 4), magic(names(4, 4))),
    "flat magic": (integers("x", 1, 16, 16), magic(names(16).reshape(4, 4))),
    "board": (booleans("x", 8, 8), board(names(8, 8))),
    "flat board": (integers("x", 0, 1, 64), board(names(64).reshape(8, 8))),
    "sudoku": (integers("x", 1, 9, 9, 9), sudoku(names(9, 9))),
    "flat sudoku": (integers("x", 1, 9, 81), sudoku(names(81).reshape(9, 9))),
    "season": (booleans("x", 34), season(names(34))),
    "schur": (integers("x", 1, 3, 9), schur(names(9))),
    "exams": (integers("x", 0, 11, 12), exams(names(12))),
    "flat nurses": (integers("x", 0, 17, 75), [different(names(75).reshape(5, 15))]),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_rule_is_a_pattern(name):
    variable, rules = MODELS[name]
    pooled = patterns([variable])
    for rule in rules:
        assert rule in pooled


def test_it_holds_the_roster_and_3_sat():
    for chosen in (benchmark("roster"), benchmark("sat", variables=40, clauses=20)):
        assert set(chosen.target) <= set(candidates(chosen.problem.variables))


def test_a_month_long_roster_keeps_its_rest_rules_and_windows():
    bias = bias_of([categories("x", SHIFTS, 20, 28)])
    found, x = set(texts(bias, np.arange(bias.sizes()["compare"], bias.size))), names(20, 28)
    assert 'x[19,26] != "night" or x[19,27] != "day"' in found
    assert f'[{", ".join(x[3, 9:16])}].count("off") >= 2' in found


def test_binary_clauses_pool_by_offset_and_signs():
    assert {f"not {a} or {b}" for a, b in pairwise(names(6))} in patterns(
        [booleans("x", 6)], "clause", arity=2
    )


def test_it_says_what_it_left_out_for_size():
    bias = bias_of([integers("grid", 1, 9, 9, 9)])
    assert bias.size < 100_000
    assert {"triple", "sum over sliding windows"} <= set(bias.left_out)
    assert bias_of([integers("x", 1, 8, 8)]).left_out == []


def test_a_table_beside_the_default_takes_over_its_family():
    tables = ({"family": "default"}, {"family": "compare", "relations": ["!="]})
    variables = (integers("x", 1, 8, 8),)
    assert build_bias(Problem("test", variables, tables)).sizes() == bias_of(variables).sizes() | {
        "compare": 28
    }


def test_comparisons_suit_the_types():
    found = set(candidates([booleans("a"), reals("t"), booleans("b"), integers("n", 0, 5)]))
    assert {"a != b", "not a or b", "a <= n", "b != n", "t <= n", "t >= b"} <= found
    assert not {"a <= b", "t != n", "n >= t"} & found


def test_compare_stays_however_large():
    bias = bias_of([integers("x", 0, 99, 5000)])
    assert bias.sizes()["compare"] == 6 * 5000 * 4999 // 2
    assert bias.size - bias.sizes()["compare"] <= MOST_BUDGET


SHAPES = st.lists(st.integers(1, 4), max_size=3)
VARIABLES = st.one_of(
    st.builds(lambda shape: lambda name: booleans(name, *shape), SHAPES),
    st.builds(lambda shape, n: lambda name: categories(name, SHIFTS[:n], *shape), SHAPES, st.integers(1, 3)),
    st.builds(lambda shape: lambda name: reals(name, *shape), SHAPES),
    st.builds(lambda width: lambda name: reals(name, low=0, high=width), st.sampled_from([0, 1e-9, 1e300])),
    st.builds(
        lambda shape, low, width: lambda name: integers(name, low, low + width, *shape),
        SHAPES,
        st.sampled_from([-(10**9), -2, 0, 1, 2000]),
        st.sampled_from([0, 1, 2, 7, 500, 10**9]),
    ),
)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(VARIABLES, min_size=1, max_size=4))
def test_any_variables_give_distinct_readable_candidates(makers):
    bias = bias_of([booleans("on"), *(make(f"v{number}") for number, make in enumerate(makers))])
    found = texts(bias)
    assert len(set(found)) == len(found)
    parser = Parser(bias.vocabulary.problem)
    assert all(parser.parse(text).cells for text in found[:: len(found) // 200 + 1])
    for part in bias.parts:
        pooled = [firsts + offset for firsts, count in part.patterns() for offset in range(count)]
        assert all(0 <= members.min() <= members.max() < part.size for members in pooled if len(members))
        assert sum(map(len, pooled)) <= 10 * part.size


@pytest.mark.parametrize(
    "added",
    [
        [Variable("placed", "time", inferred=True)],
        [Variable("cost", low=0, high=5000, inferred=True)],
        [Variable(f"z{n}", low=0, high=99, inferred=True) for n in range(30)],
    ],
)
@pytest.mark.parametrize("shapes", [[()] * 5, [(6,)]])
def test_added_columns_take_no_candidate_away_and_repeat_none(shapes, added):
    def texts(variables):
        bias = build_bias(Problem("p", tuple(variables)))
        return [text for text, *_ in bias.describe(np.arange(bias.size))]

    marks = [Variable(f"m{n}", low=0, high=12, shape=shape, inferred=True) for n, shape in enumerate(shapes)]
    wide = texts(marks + added)
    assert len(set(wide)) == len(wide)
    assert {text for text in texts(marks) if text.count("m") > 1} <= set(wide)


def test_a_scalar_is_no_element_of_the_array_beside_it():
    bias = build_bias(
        Problem("ruler", (Variable("x", low=0, high=25, shape=(5,)), Variable("end", low=0, high=25)))
    )
    families = {family for _, family, _, scope in bias.describe(np.arange(bias.size)) if "end" in scope}
    assert "distance-pairs" in bias.sizes() and families == {"compare", "bound", "difference", "distance"}


def test_a_table_of_records_is_spared_the_families_for_puzzles():
    amounts = tuple(Variable(name, low=0, high=3 * 4**n, inferred=True) for n, name in enumerate("abc"))
    plain = build_bias(Problem("jobs", amounts))
    dated = build_bias(Problem("orders", (*amounts, Variable("placed", "time", inferred=True))))
    assert {"sum", "distance"} <= set(plain.sizes()) and not plain.left_out
    assert set(dated.sizes()) == {"compare", "bound"} and "table of records" in dated.left_out[0]


def test_numbered_questions_may_each_have_their_own_answers():
    answers = [("no", "yes"), ("low", "mid", "high"), ("bus", "car", "foot")]
    questions = [Variable(f"q{n}", "category", values=values) for n, values in enumerate(answers)]
    bias = build_bias(Problem("survey", (*questions, Variable("age", low=18, high=90))))
    assert {"bound", "implication"} <= set(bias.sizes())
