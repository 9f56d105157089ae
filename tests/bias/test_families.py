"""Each family holds the candidates that a plain enumeration lists, and refuses what it cannot build."""

from itertools import combinations, product

import numpy as np
import pytest

import stream_acq
from bn_batch.common.errors import InputError
from stream_acq.bias.families import build_bias
from stream_acq.bias.families.registry import FAMILIES
from stream_acq.problem import Problem
from tests.bias.candidates import SHIFTS, bias_of, booleans, candidates, categories, integers, reals, texts

X = [f"x[{i}]" for i in range(5)]
VECTOR = [integers("x", 0, 5, 5)]


def test_compare():
    relations = ["<=", "!=", ">="]
    expected = [f"{a} {relation} {b}" for a, b in combinations(X, 2) for relation in relations]
    assert candidates(VECTOR, "compare", relations=relations) == expected
    assert bias_of([integers("grid", 1, 9, 9, 9)], "compare", relations=relations).size == 9720


def test_categories_compare_only_for_equality_and_with_their_like():
    variables = [
        categories("a", SHIFTS),
        integers("n", 0, 2),
        categories("b", SHIFTS),
        categories("c", "xyz"),
    ]
    assert candidates(variables, "compare") == ["a == b", "a != b"]


@pytest.mark.parametrize("arity", [1, 2, 3, 4, 5])
def test_clause(arity):
    expected = {
        " or ".join(sign + name for sign, name in zip(signs, names, strict=True))
        for names in combinations(X, arity)
        for signs in product(["", "not "], repeat=arity)
    }
    assert sorted(candidates([booleans("x", 5)], "clause", arity=arity)) == sorted(expected)


@pytest.mark.parametrize(("variables", "arity"), [(7, 1), (70, 2), (23, 3), (11, 5), (6, 6)])
@pytest.mark.parametrize("share", [0.5, 0.02, 0.001])
def test_scattered_clauses_decode_as_in_a_plain_list(variables, arity, share):
    bias = bias_of([booleans("x", variables)], "clause", arity=arity)
    literals = bias.parts[0].literals.ravel()
    listed = [c for c in combinations(range(2 * variables), arity) if len({i // 2 for i in c}) == arity]
    chosen = np.flatnonzero(np.random.default_rng(0).random(bias.size) < share)
    assert np.array_equal(bias.codes(chosen)[:, 1 : 1 + arity], literals[np.array(listed)[chosen]])


def test_a_huge_bias_is_not_listed():
    bias = bias_of([booleans("x", 2000)], "clause")
    assert bias.size == 10_650_672_000
    assert texts(bias, np.array([bias.size - 1])) == ["not x[1997] or not x[1998] or not x[1999]"]


def test_distance_pairs_include_those_that_share_a_variable():
    expected = [f"abs({a} - {b}) != abs({c} - {d})" for (a, b), (c, d) in combinations(combinations(X, 2), 2)]
    assert candidates(VECTOR, "distance-pairs") == expected


def test_gaps_can_be_limited_to_neighbours_or_to_equal_offsets():
    three = [integers("x", 0, 5, 3)]
    assert candidates(three, "distance-pairs", pairs="adjacent") == ["abs(x[0] - x[1]) != abs(x[1] - x[2])"]
    assert candidates(three, "difference-pairs", pairs="same-offset") == ["x[0] - x[1] != x[1] - x[2]"]


def test_bounds_leave_out_what_the_domain_decides():
    assert candidates([integers("n", 1, 3)], "bound") == [
        "n <= 1",
        "n <= 2",
        "n >= 2",
        "n >= 3",
        "n != 2",
        "n == 2",
    ]
    assert candidates([booleans("on")], "bound") == ["not on", "on"]
    assert candidates([categories("s", SHIFTS)], "bound", relations="!=") == [f's != "{v}"' for v in SHIFTS]


def test_wide_and_real_domains_get_round_constants():
    wide = candidates([integers("cost", 0, 10**6)], "bound", relations="<=")
    assert {"cost <= 40", "cost <= 1500", "cost <= 370000"} <= set(wide)
    assert len(wide) < 250
    assert {"t <= 0.25", "t >= -40", "t >= 0"} <= set(candidates([reals("t")], "bound"))
    assert "t <= 37.3" in candidates([reals("t", low=35, high=42)], "bound")


def test_differences_and_distances_leave_comparisons_out():
    pair = [integers("a", 1, 4), integers("b", 1, 4)]
    assert candidates(pair, "difference", relations="<=") == [f"a - b <= {k}" for k in (-3, -2, 1, 2)]
    assert candidates(pair, "distance", relations=">=") == ["abs(a - b) >= 2", "abs(a - b) >= 3"]


def test_each_pair_gets_constants_of_its_own_scale():
    variables = [integers("start", 0, 23), integers("end", 0, 23), integers("pay", 0, 10**6)]
    found = candidates(variables, "difference", relations="<=")
    assert {"start - end <= -17", "start - pay <= -250000"} <= set(found)
    assert "start - end <= 100" not in found


def test_quotient_and_triple():
    three = [integers("x", 0, 11, 3)]
    expected = [f"{a} // 4 != {b} // 4" for a, b in combinations(X[:3], 2)]
    assert candidates(three, "quotient", divisors=4, relations="!=") == expected
    assert candidates(VECTOR, "triple") == [f"{a} != {b} or {b} != {c}" for a, b, c in combinations(X, 3)]


def test_implications_run_both_ways():
    found = candidates([categories("a", SHIFTS), categories("b", SHIFTS)], "implication")
    forms = [("!=", "!="), ("!=", "=="), ("==", "!=")]
    assert found == [f'a {p} "{u}" or b {q} "{v}"' for p, q in forms for u, v in product(SHIFTS, repeat=2)]


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ({"over": "rows"}, ["00 01 02 03", "10 11 12 13"]),
        ({"over": "columns"}, ["00 10", "01 11", "02 12", "03 13"]),
        ({"over": "blocks", "block": [2, 2]}, ["00 01 10 11", "02 03 12 13"]),
        ({"over": "windows", "windows": 3}, ["00 01 02", "01 02 03", "10 11 12", "11 12 13"]),
        ({"over": "all"}, ["00 01 02 03 10 11 12 13"]),
    ],
)
def test_sums_and_counts_follow_the_shape(options, lines):
    cells = [[f"g[{i},{j}]" for i, j in line.split()] for line in lines]
    options = {"relations": "<=", "constants": 1, **options}
    assert candidates([integers("g", 0, 3, 2, 4)], "sum", **options) == [
        f"{' + '.join(c)} <= 1" for c in cells
    ]
    counts = candidates([categories("g", SHIFTS, 2, 4)], "count", values="day", **options)
    assert counts == [f'[{", ".join(c)}].count("day") <= 1' for c in cells]


def test_scalar_columns_form_a_sequence():
    days = [categories(day, SHIFTS) for day in ("mon", "tue", "wed", "thu")]
    assert '[tue, wed, thu].count("night") <= 2' in candidates(days, "count")


def test_variables_narrow_a_family():
    variables = [integers(name, 0, 3) for name in "abc"]
    assert candidates(variables, "compare", variables=["c", "a"], relations="<") == ["a < c"]


def test_expressions_are_parsed_and_never_run():
    assert candidates(VECTOR, "expression", expressions=["x[0] * x[1] <= 9"] * 2) == ["x[0] * x[1] <= 9"]
    with pytest.raises(InputError, match=r"bias\[0\]: .*print"):
        bias_of(VECTOR, "expression", expressions=["print(1)"])


def test_a_family_from_python(monkeypatch):
    def products(problem, limit=6):
        return (f"{a.symbol} * {b.symbol} <= {limit}" for a, b in combinations(problem.cells, 2))

    monkeypatch.setitem(FAMILIES, "products", None)  # so that the name is forgotten afterwards
    stream_acq.register_family("products", products)
    assert candidates(VECTOR, "products", limit=4) == [f"{a} * {b} <= 4" for a, b in combinations(X, 2)]
    with pytest.raises(InputError, match="did you mean 'limit'"):
        bias_of(VECTOR, "products", limits=4)
    with pytest.raises(InputError, match="built-in"):
        stream_acq.register_family("compare", products)


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("compair", {}, "did you mean 'compare'"),
        ("xyz", {}, "the choices are compare, clause"),
        ("compare", {"relation": ["<"]}, "did you mean 'relations'"),
        ("compare", {"relations": ["=<"]}, "relations: use any of .* not '=<'"),
        ("compare", {"relations": [["<"]]}, "relations: use any of"),
        ("compare", {"relations": []}, "entries, not 0"),
        ("compare", {"variables": ["y"]}, "'y' is not a declared"),
        ("clause", {"variables": ["x"]}, "does not suit"),
        ("clause", {}, "two values each"),
        ("clause", {"arity": 0}, "whole numbers from 1"),
        ("clause", {"arity": True}, "whole numbers from 1"),
        ("bound", {"constants": [float("nan")]}, "finite numbers"),
        ("distance", {"pairs": "near"}, 'one of "all", "adjacent"'),
        ("quotient", {"divisors": [0]}, "whole numbers from 2"),
        ("sum", {"block": [2, 2]}, "tile the shape"),
        ("sum", {"over": ["diagonals"]}, "no candidates"),
        ("count", {"values": ["night"]}, "in no domain"),
        ("expression", {}, "expressions = "),
        ("default", {"arity": 2}, "arity: .* no such option"),
    ],
)
def test_bad_options_are_named(family, options, message):
    with pytest.raises(InputError, match=message):
        bias_of(VECTOR, family, **options)


def test_a_repeated_table_is_refused():
    with pytest.raises(InputError, match="twice"):
        build_bias(Problem("test", tuple(VECTOR), ({"family": "compare"}, {"family": "compare"})))


@pytest.mark.parametrize(
    "family", ["difference", "distance-pairs", "difference-pairs", "triple", "implication"]
)
def test_too_large_a_family_is_refused_before_it_is_built(family):
    with pytest.raises(InputError, match="the limit is"):
        bias_of([integers("x", 0, 9, 20_000)], family)


def test_too_long_clauses_are_refused():
    with pytest.raises(InputError, match=r"about 1e\d+ candidates"):
        bias_of([booleans("x", 1000)], "clause", arity=30)
