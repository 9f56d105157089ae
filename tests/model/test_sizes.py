"""Models that hold at any size."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from stream_acq import InputError, Model
from stream_acq.cli import main
from stream_acq.problem import Problem, Variable
from tests.model.reference import accepted_by, all_rows, model_of
from tests.model.test_equivalence import cpmpy_solutions, minizinc_solutions, needs_minizinc


def sized(rules, shape, domain, **sizes):
    variable = Variable(
        "x",
        "int" if domain else "bool",
        shape=(1,) * len(shape),
        general={"shape": shape} | ({"domain": domain} if domain else {}),
    )
    return model_of(Problem("puzzle", (variable,), sizes=sizes), rules).at()


def queens():
    rules = [f"alldifferent(x[i]{shift} for i in range(n))" for shift in ("", " + i", " - i")]
    return sized(rules, ["n"], ["1", "n"], n=4)


def latin():
    rules = [f"all(alldifferent(x[{at}] for j in range(n)) for i in range(n))" for at in ("i,j", "j,i")]
    return sized(rules, ["n", "n"], ["1", "n"], n=2)


def design():
    rules = [
        "all(sum(x[i,c] for i in range(v)) == k for c in range(v))",
        "all(sum(x[i,c] * x[j,c] for c in range(v)) == 1 for i in range(v) for j in range(i + 1, v))",
        "all(v != 3 or x[i,i] <= x[0,0] for i in range(max(1, -v), min(2, v)))",
    ]
    return sized(rules, ["v", "v"], None, v=2, k=2)


def assorted():
    rules = [
        "all(0 <= x[2*i] - x[2*i+1] + 1 < n for i in range(n // 2))",
        "all(sum(x[i+w] == 1 for w in range(2)) <= 1 for i in range(n - 1))",
        "max(x[i] for i in range(isqrt(n))) >= abs(x[0] - 2) // 2 or x[n-1] % 2 == 1",
        "x[0] not in [2, 7]",
    ]
    return sized(rules, ["n"], ["0", "n // 2"], n=3)


def sliced():
    rules = [
        "x[0] <= x[-1]",
        "all(count(x[i:i+2], 1) <= 1 for i in range(n))",
        "all(not x[i] or x[0] for i in range(0, n, 2) if i != 2)",
        "all(x[i] + x[j] < 4 for i in range(n) for j in range(n) if abs(i - j) == 3 or not i + j != 1)",
        "sum(x[1::2]) <= max(x[:-1]) + 1",
        "any(x[-4:])",
    ]
    return sized(rules, ["n"], ["0", "2"], n=3)


def by_lines():
    rules = ["all(alldifferent(x[i]) and alldifferent(x[:,i]) for i in range(n))", "min(x) == x[0,0]"]
    return sized(rules, ["n", "n"], ["1", "n"], n=2)


CASES = [(queens, {"n": 5}), (latin, {"n": 3}), (design, {"v": 3}), (assorted, {"n": 5})]
CASES += [(sliced, {"n": 5}), (sliced, {"n": 2}), (by_lines, {"n": 3})]


def solutions(model):
    """By Python's own `eval`."""
    rows, names = all_rows(model.problem), {"isqrt": lambda n: int(n**0.5), **model.problem.sizes}
    found = rows[accepted_by(model.compact, model.problem, rows, **names)]
    assert 0 < len(found) < len(rows) and (
        model.check(rows).satisfied.sum(),
        model.check(found).satisfied.all(),
    ) == (len(found), True)
    return found.tolist()


@pytest.mark.parametrize(("make", "sizes"), CASES)
def test_the_cpmpy_export_has_the_size_as_a_parameter(make, sizes):
    source = make().render("cpmpy").replace("= build()", f"= build(**{sizes})")
    larger = make().at(**sizes)
    larger.render = lambda format: source
    assert sorted(cpmpy_solutions(larger)) == solutions(larger)


@needs_minizinc
@pytest.mark.parametrize(("make", "sizes"), CASES)
def test_the_minizinc_export_has_the_size_as_a_parameter(make, sizes, tmp_path):
    ((name, size),), model = sizes.items(), make()
    source = model.render("minizinc").replace(
        f"int: {name} = {model.problem.sizes[name]};", f"int: {name} = {size};"
    )
    larger = model.at(**sizes)
    larger.render = lambda format: source
    assert sorted(minizinc_solutions(larger, tmp_path)) == solutions(larger)


@pytest.mark.parametrize(
    "rule",
    [
        "(x[0] - n) // 2 == x[n-1] - 2",
        "all(x[i-1] != x[i] for i in range(n))",
        "all(x[(i-1) % n] != x[i] for i in range(n))",
        "alldifferent(x[::-1])",
    ],
)
def test_a_rule_that_loops_cannot_state_is_written_for_one_size(rule):
    model = sized([rule], ["n"], ["0", "n"], n=3)
    assert "for {'n': 3} alone" in model.render("cpmpy")
    assert sorted(cpmpy_solutions(model)) == solutions(model)


def test_rules_on_two_lists_of_categories_keep_their_loops():
    arrays = (
        Variable(name, "category", values=values, shape=(2,), general={"shape": ["n"]})
        for name, values in (("x", ("a", "b")), ("y", ("b", "c", "a")))
    )
    rules = [f'all({name}[i] != "a" or {name}[i+1] != "b" for i in range(n - 1))' for name in "xy"]
    model = model_of(Problem("puzzle", tuple(arrays), sizes={"n": 2}), rules)
    assert "def build(n=2)" in model.render("cpmpy")
    assert sorted(cpmpy_solutions(model)) == solutions(model)


def test_the_text_has_loops_in_the_size():
    text = design().render()
    assert "Variables: x, v x v, bool\nSizes: any; here v = 2, k = 2\n" in text
    assert "  for each i in 0..v-1, j in i+1..v-1: sum(x[i,c] * x[j,c] for c in range(v)) == 1\n" in text


def test_a_size_is_found_from_a_shape():
    model = sized([], ["n * n"], None, n=2)
    assert model.like(Problem("p", (Variable("x", "bool", shape=(49,)),))).problem.sizes == {"n": 7}
    with pytest.raises(InputError, match="takes at no size"):
        model.like(Problem("p", (Variable("x", "bool", shape=(50,)),)))
    with pytest.raises(InputError, match="no size 'm'"):
        model.at(m=3)


def test_check_and_solve_take_the_size_from_a_file(tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(main, arguments, catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.json").write_text(latin().render("json"))
    assert Model.load("model.json").problem == latin().problem
    header = ",".join(f'"x[{i},{j}]"' for i, j in itertools.product(range(3), repeat=2))
    (tmp_path / "three.csv").write_text(f"{header}\n1,2,3,2,3,1,3,1,2\n1,2,3,2,3,1,3,2,4\n")
    checked = run("check", "model.json", "three.csv")
    assert "line 3) breaks 2 rules:\n  alldifferent(x[:,1])\n  1 <= x[2,2] <= 3\n" in checked
    for options, size in [(("--like", "three.csv"), 3), (("--size", "n=5"), 5)]:
        square = np.array(json.loads(run("solve", "model.json", *options, "--format", "json"))["values"]["x"])
        assert all(sorted(line) == list(range(1, size + 1)) for line in [*square, *square.T])


def test_a_variable_that_is_left_out_does_not_cost_the_loops():
    problem = queens().problem
    problem = replace(problem, variables=(*problem.variables, Variable("weight", "real")))
    source = model_of(problem, [*queens().compact, "weight >= 0.5"]).render("cpmpy")
    assert "def build(n=4)" in source and "# Rule left out: weight >= 0.5\n" in source
