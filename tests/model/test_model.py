import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from stream_acq import InputError, Model
from stream_acq.cli import main
from stream_acq.problem import Problem, Variable
from stream_acq.sequential.findings import Suspect
from tests.model.reference import MIXED, SMALL, accepted_by, all_rows, model_of, random_expressions

WARD = Problem(
    "ward",
    (Variable("shift", "category", values=("off", "day", "night"), shape=(3,)), Variable("pay", "int", 0, 9)),
)
RULES = [
    "shift[0] != shift[1]",
    "shift[0] != shift[2]",
    "shift[1] != shift[2]",
    'shift[0] != "night" or pay >= 5',
]
HEADER = "shift[0],shift[1],shift[2],pay\n"


@pytest.fixture
def model():
    return model_of(WARD, RULES, provisional=RULES[3:])


@pytest.fixture
def run(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.json").write_text(model.render("json"))

    def invoke(command, *arguments, file=None):
        if file is not None:
            (tmp_path / "file").write_text(file)
        return CliRunner().invoke(main, [command, "model.json", *arguments], catch_exceptions=False)

    return invoke


@pytest.mark.parametrize("seed", range(5))
def test_check_agrees_with_python(seed):
    texts, rows = random_expressions(seed, 5), np.random.default_rng(seed).choice(all_rows(MIXED), 9000)
    model = model_of(MIXED, texts)
    holds = np.array([accepted_by([text], MIXED, rows[::30]) for text in texts]).T
    checked = model.check(rows)
    rows[:] = 1  # the result does not depend on the caller's array
    assert checked.satisfied[::30].tolist() == holds.all(axis=1).tolist()
    assert checked.violated[::30] == [np.array(texts)[~row].tolist() for row in holds]
    assert [rules for piece in checked.pieces() for rules in piece.violated] == checked.violated
    weights = [[c.satisfied_weight for c in model.constraints], [c.weight for c in model.constraints]]
    assert checked.score[::30] == pytest.approx(np.where(holds, *weights).sum(axis=1))


def test_a_value_outside_its_domain_is_a_violation(model):
    frame = pd.DataFrame(
        [["off", "day", "night", 265], ["sick", "day", "day", 1]], columns=HEADER.strip().split(",")
    )
    assert model.check(frame).violated == [
        ["0 <= pay <= 9"],
        ["shift[1] != shift[2]", 'shift[0] in ["off", "day", "night"]'],
    ]
    assert model.check(np.array([[0, 1, 2, 265], [0, 1, 2, 9]])).satisfied.tolist() == [False, True]


def test_no_examples_and_no_constraints(model):
    nothing = model.check([])
    assert (nothing.violated, nothing.score.size) == ([], 0)
    empty = model_of(WARD, [])
    assert empty.check([["off", "off", "off", 0]]).satisfied.all()
    assert "every assignment is allowed" in empty.render()
    assert empty.solve().status == "feasible"


def test_the_text_is_honest(model):
    findings = model.findings
    findings.bias, findings.left_out, findings.notes = {"compare": 6}, ["triple"], ["Too little data."]
    findings.non_solutions, findings.noise, findings.unexplained = 5, 0.02, 4
    findings.suspects = [Suspect(17, True, 3)]
    text = model.render()
    for part in (
        "compare 6",
        "out: triple",
        "3 accepted, 1 provisional",
        "2.0%",
        "explain: 4",
        "17 (a",
        "little",
    ):
        assert part in text
    assert f"  alldifferent(shift)\n  {RULES[3]}  # provisional\n" in text
    assert "pay >=" not in model.render("minizinc", accepted_only=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_model_opens_again(model, tmp_path, encoding):
    (tmp_path / "model.json").write_text(model.render("json"), encoding)
    loaded = Model.load(tmp_path / "model.json")
    assert (loaded.problem, loaded.findings) == (model.problem, model.findings)


@pytest.mark.parametrize(
    ("text", "cause"), [("x,y\n", "not a model"), ("[]", "not a model"), ('{"version": 99}', "later release")]
)
def test_other_files_are_refused(tmp_path, text, cause):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        Model.load(tmp_path / "model.json")


def test_check_command(run):
    rows = HEADER + "off,day,night,0\nnight,day,day,2\nnight,off,day,12\n"
    result = run("check", "file", "--format", "json", file=rows)
    assert result.exit_code == 1
    examples = json.loads(result.stdout)["examples"]
    assert [(e["satisfied"], e["violated"]) for e in examples] == [
        (True, []),
        (False, RULES[2:]),
        (False, ["0 <= pay <= 9"]),
    ]
    text = run("check", "file", "--show", "1").stdout
    assert "Example 1 (file, line 3) breaks 2 rules:\n  alldifferent(shift)\n" in text
    assert "1  0 <= pay <= 9" in text and "1 of 3 examples" in text
    assert run("check", "file", file=HEADER + "night,day,off,2\n").exit_code == 1
    assert run("check", "file", "--accepted-only").exit_code == 0
    assert run("check", "file", file="pay\n1\n").exit_code == 2


@pytest.mark.parametrize("solver", ["ortools", "scip"])
@pytest.mark.parametrize("partial", [HEADER + "night,,off,\n", '{"shift": ["night", null, "off"]}'])
def test_solve_command_completes_and_optimises(run, partial, solver):
    arguments = ["--partial", "file", "--minimize", "pay", "--solver", solver]
    result = run("solve", *arguments, file=partial)
    assert result.stdout == "shift = night day off\npay = 5\nObjective: 5, which is optimal\n"
    assert (
        run("solve", *arguments, "--where", "pay % 4 == 3", "--format", "csv").stdout
        == HEADER + "night,day,off,7\n"
    )


def test_solve_command_says_why_not(run):
    result = run("solve", "--set", "shift[0]=day", "--set", "shift[2] = day")
    assert result.exit_code == 1 and "break alldifferent(shift[0], shift[1], shift[2])" in result.stderr
    result = run("solve", "--set", "pay=1", "--where", '"night" not in shift[1:]', "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (1, "infeasible")
    for setting, cause in [
        ("pay=12", "pay: 12 is outside"),
        ("wage=1", "no variable 'wage'"),
        ("pay", "NAME="),
    ]:
        result = run("solve", "--set", setting)
        assert result.exit_code == 2 and cause in result.stderr


def test_solve_and_check_print_no_terminal_escape(run, tmp_path):
    problem = Problem("odd", (Variable("shift", "category", values=("\x1b[2J", "\x9b31m")),))
    (tmp_path / "model.json").write_text(model_of(problem, ['shift != "\x9b31m"']).render("json"))
    assert run("solve").stdout == "shift = \\u001b[2J\n"
    assert run("solve", "--format", "csv").exit_code == 2
    for format in ("text", "json"):
        output = run("check", "file", "--format", format, file='{"shift": "\\u009b31m"}\n').stdout
        assert "shift != " in output and output.replace("\n", "").isprintable()


def test_no_formula_reaches_a_spreadsheet(run, tmp_path):
    problem = Problem("odd", (Variable("shift", "category", values=("-", "=1+1")),))
    (tmp_path / "model.json").write_text(model_of(problem, []).render("json"))
    assert run("solve", "--set", "shift=-", "--format", "csv").stdout == "shift\n-\n"
    assert run("solve", "--set", "shift==1+1", "--format", "csv").exit_code == 2


def test_reals_are_solved_and_left_out_where_they_cannot_be_written():
    problem = Problem("oven", (Variable("t", "real", shape=(2,)), Variable("fan", "bool")))
    model = model_of(problem, ["t[0] >= 1.5", "abs(t[0] - t[1]) >= 2", "t[1] > 0", "fan or t[1] <= 3"])
    best = model.solve(minimize="sum(t)", where="fan")
    assert best.objective == pytest.approx(2, abs=1e-3) and model.check([best.values]).satisfied.all()
    assert model.solve({"t[0]": 1.5, "fan": False}).status == "infeasible"
    assert model.solve(maximize="t[0]").status == "unbounded"
    for export in ("cpmpy", "dimacs"):
        assert "Variables left out: t\n" in model.render(export)
        with pytest.raises(InputError, match="use --format minizinc"):
            model_of(Problem("oven", problem.variables[:1]), []).render(export)


@pytest.mark.parametrize("start", [0.1, 0.3, 2.1, 7.7, 1234.56])
def test_a_real_solution_on_a_boundary_passes_check(start):
    model = model_of(Problem("span", (Variable("t", "real", shape=(2,)),)), ["t[0] - t[1] <= -2"])
    best = model.solve({"t[0]": start}, minimize="t[1]")
    assert best.objective == pytest.approx(start + 2, abs=1e-4)
    assert model.check([best.values]).satisfied.all()


def test_dimacs_of_clauses_is_just_those_clauses():
    model = model_of(
        Problem("sat", (Variable("x", "bool", shape=(4,)),)), ["x[0] or not x[2] or x[3]", "not x[1]"]
    )
    assert model.render("dimacs").endswith("c 4 x[3]\np cnf 4 2\n1 -3 4 0\n-2 0\n")


def test_printing_a_model_imports_no_solver(run):
    script = (
        "import sys; from stream_acq import Model; from stream_acq.formats import FORMATS\n"
        "for format in FORMATS: Model.load('model.json').render(format)\n"
        "print(sorted({'cpmpy', 'numba', 'ortools', 'pyscipopt'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_one_example_of_a_check_is_a_check_of_one_example():
    checked = model_of(SMALL[0], ["x[0] < x[1]"]).check([[1, 2, 3, 4, 5], [2, 1, 3, 4, 5]])
    assert (len(checked[1]), checked[-1].violated) == (1, [["x[0] < x[1]"]])
    assert [one.satisfied.item() for one in checked] == [True, False]
