"""What the compact model looks like. That it is equivalent is tested beside the exports."""

from itertools import combinations, permutations, product

import pytest

from stream_acq.model.summary import summarise
from stream_acq.problem import Problem, Variable
from tests.model.reference import model_of


def vector(size, low, high):
    return Problem("vector", (Variable("x", "int", low, high, (size,)),))


def lines(problem, texts):
    return [line.text for line in summarise(model_of(problem, texts).compact_expressions, problem)]


def test_sudoku_with_its_consequences_is_27_alldifferent():
    problem = Problem("sudoku", (Variable("grid", "int", 1, 9, (9, 9)),))
    cells = list(product(range(9), repeat=2))
    keys = [lambda r, c: r, lambda r, c: c, lambda r, c: (r // 3, c // 3)]
    units = [
        [f"grid[{r},{c}]" for r, c in cells if key(r, c) == k]
        for key in keys
        for k in {key(*c) for c in cells}
    ]
    pairs = sorted({pair for unit in units for pair in combinations(unit, 2)})
    texts = [
        form.format(*pair)
        for pair in pairs
        for form in ("{} != {}", "abs({} - {}) >= 1", "{} != 3 or {} != 3")
    ]
    for unit in units:
        texts += [f"{' + '.join(unit)} {relation} 45" for relation in ("<=", "==", ">=")]
        texts += [f"[{', '.join(unit)}].count({value}) == 1" for value in range(1, 10)]
        texts += [f"{' + '.join(unit[:3])} >= 6", "{0} != {1} or {1} != {2}".format(*unit)]
    texts += ["sum(grid) == 405", "count(grid, 5) == 9", "sum(grid[:3]) <= 135"]
    compact = model_of(problem, texts).compact
    assert len(compact) == 27 and all(text.startswith("alldifferent(") for text in compact)
    assert sorted(lines(problem, texts)) == [
        "for each column i: alldifferent(grid[:,i])",
        "for each i in 0..6 by 3, j in 0..6 by 3: alldifferent(grid[i:i+3,j:j+3])",
        "for each row i: alldifferent(grid[i,:])",
    ]


def test_the_lines_of_a_large_square_are_not_opened_into_pairs(monkeypatch):
    problem = Problem("latin", (Variable("x", "int", 1, 60, (60, 60)),))
    texts = [f"alldifferent(x[{line}])" for i in range(60) for line in (f"{i},:", f":,{i}")]
    monkeypatch.delattr("stream_acq.expression.tree.in_pairs")
    assert lines(problem, texts) == [
        "for each row i: alldifferent(x[i,:])",
        "for each column i: alldifferent(x[:,i])",
    ]


def test_queens():
    texts = [f"x[{i}] - x[{j}] != {k}" for i, j in combinations(range(8), 2) for k in (0, j - i, i - j)]
    assert lines(vector(8, 1, 8), texts) == [
        "alldifferent(x)",
        "alldifferent(x[k] + k for k in range(8))",
        "alldifferent(x[k] - k for k in range(8))",
    ]


def test_a_ruler():
    pairs = list(combinations(range(6), 2))
    texts = [f"x[{i}] {relation} x[{j}]" for i, j in pairs for relation in ("<", "<=", "!=")]
    for (a, b), (c, d) in combinations(pairs, 2):
        texts += [f"abs(x[{a}] - x[{b}]) != abs(x[{c}] - x[{d}])", f"x[{a}] - x[{b}] != x[{c}] - x[{d}]"]
    assert lines(vector(6, 0, 1000), texts) == [
        "alldifferent(abs(x[k] - x[m]) for k in range(5) for m in range(k + 1, 6))",
        "for each i in 0..4: x[i] < x[i+1]",
    ]


def test_lines_of_a_board_replace_their_pairs():
    problem = Problem("board", (Variable("on", "bool", shape=(5, 5)),))
    diagonals = [[f"on[{i},{i + k}]" for i in range(5) if 0 <= i + k < 5] for k in range(-3, 4)]
    texts = [f"not {a} or not {b}" for cells in diagonals for a, b in combinations(cells, 2)]
    texts += [f"{' + '.join(cells)} <= 1" for cells in diagonals]
    assert lines(problem, texts) == ["for each i in -3..3: sum(on.diagonal(i)) <= 1"]


@pytest.mark.parametrize(
    ("texts", "compact"),
    [
        (["x[0] <= 7", "x[0] <= 5", "x[0] != 8", "x[0] >= 0"], ["x[0] <= 5"]),
        (["x[0] <= 7", "x[0] >= 2"], ["2 <= x[0] <= 7"]),
        (["x[0] <= x[1]", "x[0] != x[1]"], ["x[0] < x[1]"]),
        (["x[0] + x[1] <= 7", "x[0] + x[1] >= 7"], ["x[0] + x[1] == 7"]),
        (["x[0] - x[1] != 2", "x[0] - x[1] != -2"], ["abs(x[0] - x[1]) != 2"]),
        (["abs(x[0] - x[1]) >= 3", "x[0] != x[1]", "x[1] - x[0] != 2"], ["abs(x[0] - x[1]) >= 3"]),
        (["x[0] // 2 != x[1] // 2", "x[0] // 4 != x[1] // 4", "x[0] != x[1]"], ["x[0] // 4 != x[1] // 4"]),
        (["x[0] <= 3", "x[1] >= 5", "x[0] < x[1]"], ["x[0] <= 3", "x[1] >= 5"]),
        (["alldifferent(x)", "x[0] != x[1]"], ["alldifferent(x[0], x[1], x[2], x[3])"]),
        (["count(x, 0) >= 3", "count(x, 1) <= 1", "sum(x) <= 9"], ["count(x, 0) >= 3"]),
    ],
)
def test_weaker_constraints_go_and_bounds_join(texts, compact):
    assert model_of(vector(4, 0, 9), texts).compact == compact


def test_quotients_over_wide_domains():
    quotients = [f"x[0] // {k} != x[1] // {k}" for k in (2, 24, 30, 60)]
    gap = "x[0] - x[1] <= -30"
    assert model_of(vector(2, 0, 2000), [*quotients, gap]).compact == [quotients[-1], gap]
    near = ["x[0] != x[1]", "abs(x[0] - x[1]) != 1"]
    assert model_of(vector(2, 0, 2000), [*near, quotients[0]]).compact == near


def test_a_resolvent_goes():
    problem = Problem("sat", (Variable("x", "bool", shape=(5,)),))
    texts = ["x[0] or x[1] or x[2]", "not x[2] or x[3] or x[4]"]
    assert model_of(problem, [*texts, "x[0] or x[1] or x[3] or x[4]"]).compact == texts


def test_scattered_constraints_make_no_pattern():
    texts = ["x[0] != x[7]", "x[3] != x[19]", "x[4] != x[9]", "x[11] != x[12]", "x[13] != x[28]"]
    assert lines(vector(30, 0, 9), texts) == texts


def test_sorted_columns_are_one_chain():
    names = "abcdef"
    problem = Problem("sorted", tuple(Variable(name, "int", 0, 29, inferred=True) for name in names))
    pairs = list(combinations(names, 2))
    texts = [f"{a} < {b}" for a, b in pairs] + [f"{a} - {b} <= {ord(a) - ord(b)}" for a, b in pairs]
    texts += [
        f"abs({a} - {b}) != abs({c} - {d})" for (a, b), (c, d) in permutations(pairs, 2) if a <= c and d <= b
    ]
    texts += [f"[{', '.join(names)}].count({value}) <= 1" for value in range(30)] + ["a // 4 != f // 4"]
    texts += [f"{name} {rule}" for name in names for rule in (">= 0", "<= 29", "is not None")]
    compact = [text for text in model_of(problem, texts).compact if "None" not in text]
    assert compact == ["a < b", "b < c", "c < d", "d < e", "e < f", "a >= 0", "f <= 29"]


def test_exactly_one_replaces_its_clauses_and_the_sums_around_it():
    problem = Problem("options", tuple(Variable(name, "bool", inferred=True) for name in "abcdefgh"))
    groups, present = ["a + b + c == 1", "d + e + f + g == 1"], [f"{name} is not None" for name in "abcdefgh"]
    texts = [f"not {x} or not {y}" for group in ("abc", "defg") for x, y in combinations(group, 2)]
    texts += [
        *groups,
        "h",
        "a or b or c",
        "a + b + c + h == 2",
        "a + b + c + d + e + f + g + h == 3",
        "d + e + f <= 1",
    ]
    assert model_of(problem, texts + present).compact == [*groups, "h", *present]


def test_one_child_of_a_parent_replaces_its_consequences():
    problem = Problem("options", tuple(Variable(name, "bool") for name in "pabcdefgh"))
    group = " + ".join("abcdefgh")
    assert model_of(problem, [f"{group} <= 1", "p or not c", f"{group} == p"]).compact == [f"{group} == p"]
