"""The full list, the compact model, its text, each export and the solver accept the same assignments."""

import itertools
import json
import os
import random
import re
import shutil
import subprocess

import numpy as np
import pytest

from stream_acq.expression import parse
from stream_acq.model.summary import summarise
from stream_acq.problem import Problem, Variable
from tests.model.reference import (
    MIXED,
    SMALL,
    accepted_by,
    all_rows,
    environment,
    model_of,
    random_expressions,
    random_learned,
    random_number,
)

EFFORT = int(os.environ.get("STREAM_ACQ_TEST_EFFORT", "1"))
MOST_SOLUTIONS = 600
needs_minizinc = pytest.mark.skipif(not shutil.which("minizinc"), reason="MiniZinc is not installed")


def cases(count):
    learned = [(problem, seed) for problem in SMALL for seed in range(count * EFFORT)]
    written = [(None, seed) for seed in range(8 * count * EFFORT)]
    ids = [f"{problem.name if problem else 'written'}-{seed}" for problem, seed in learned + written]
    return pytest.mark.parametrize("case", learned + written, ids=ids)


def build(case):
    """A model, and every assignment that satisfies all of its constraints."""
    problem, seed = case
    texts = random_learned(problem, seed) if problem else random_expressions(seed, 2 + seed % 6)
    model = model_of(problem or MIXED, texts)
    return model, solutions_of(texts, model.problem)


def build_small(case):
    """As `build`, with cells fixed until the solutions are few enough to list with a solver."""
    model, solutions = build(case)
    texts, rng = [c.constraint for c in model.constraints], random.Random(case[1])
    while len(solutions) > MOST_SOLUTIONS:
        cell = rng.choice(model.problem.cells)
        texts.append(
            f"{cell.symbol} == {eval(cell.symbol, environment(model.problem, rng.choice(solutions)))!r}"
        )
        solutions = solutions[parse(texts[-1], model.problem).holds(solutions)]
    return model_of(model.problem, texts), solutions


def solutions_of(texts, problem):
    rows = all_rows(problem)
    for text in texts:
        rows = rows[parse(text, problem).holds(rows)]
    return rows


def spelt_out(line):
    """A line of the text as one expression."""
    heading = re.match(r"for each (.*?): ", line)
    if not heading:
        return line
    body, loops = line[heading.end() :], ""
    for loop in heading[1].split(", "):
        if axis := re.fullmatch(r"(row|column) (\w+)", loop):
            loops += f" for {axis[2]} in range(SHAPE[{int(axis[1] == 'column')}])"
        else:
            name, first, last, step = re.fullmatch(r"(\w+) in (.+)\.\.(\S+)(?: by (\d+))?", loop).groups()
            loops += f" for {name} in range({first}, {last} + 1, {step or 1})"
    return f"all({body}{loops})"


def cpmpy_solutions(model):
    names = {"__name__": "export"}
    exec(model.render("cpmpy"), names)
    assert list(names["variables"]) == [variable.name for variable in model.problem.variables]
    found = []

    def collect():
        found.append(
            [int(value) for array in names["variables"].values() for value in np.ravel(array.value())]
        )

    names["model"].solveAll("ortools", display=collect, num_workers=1)
    return found


def run_minizinc(model, folder, *options):
    (folder / "model.mzn").write_text(model.render("minizinc"))
    command = ["minizinc", "--solver", "gecode", "--output-mode", "json", *options, folder / "model.mzn"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return [json.loads(part) for part in done.stdout.split("----------")[:-1]]


def minizinc_solutions(model, folder):
    source = model.render("minizinc")
    enums = re.findall(r"^enum \w+ = \{(.*?)\}", source, re.MULTILINE)
    codes = {name: code for enum in enums for code, name in enumerate(enum.split(", "))}
    names = re.findall(r"^(?:array.* of )?var [^:]+: (\w+);", source, re.MULTILINE)
    return [
        [codes[v["e"]] if isinstance(v, dict) else int(v) for name in names for v in np.ravel(solution[name])]
        for solution in run_minizinc(model, folder, "--all-solutions")
    ]


def dimacs_solutions(model):
    """Reads the cells' variables in the documented order."""
    from ortools.sat.python import cp_model

    header, *clauses = (line.split() for line in model.render("dimacs").splitlines() if line[0] != "c")
    assert header[:2] == ["p", "cnf"] and int(header[3]) == len(clauses)
    formula, found = cp_model.CpModel(), []
    flags = [formula.new_bool_var("") for _ in range(int(header[2]))]
    for *literals, end in clauses:
        assert end == "0"
        formula.add_bool_or([flags[n - 1] if n > 0 else ~flags[-n - 1] for n in map(int, literals)])

    class Collector(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self):
            bits, row = map(self.value, flags), []
            for cell in model.problem.cells:
                size = cell.variable.high - cell.variable.low + 1
                place = next(bits) if size == 2 else [next(bits) for _ in range(size)].index(1)
                row.append(cell.variable.low + place)
            found.append(row)

    solver = cp_model.CpSolver()
    solver.parameters.enumerate_all_solutions, solver.parameters.num_workers = True, 1
    solver.solve(formula, Collector())
    return found


@cases(6)
def test_the_compact_model_and_its_text_accept_what_the_full_list_accepts(case):
    model, solutions = build(case)
    problem = model.problem
    lines = [spelt_out(line.text) for line in summarise(model.compact_expressions, problem)]
    for axis, size in enumerate(problem.variables[0].shape):
        lines = [line.replace(f"SHAPE[{axis}]", str(size)) for line in lines]
    assert len(solutions)
    assert solutions_of(model.compact, problem).tolist() == solutions.tolist()
    assert solutions_of(lines, problem).tolist() == solutions.tolist()
    # The same again on a sample, by Python's `eval`, which shares nothing with the parser.
    rng, full = np.random.default_rng(0), [c.constraint for c in model.constraints]
    sample = np.concatenate([rng.choice(all_rows(problem), 40), rng.choice(solutions, 5)])
    expected = accepted_by(full, problem, sample).tolist()
    assert accepted_by(model.compact, problem, sample).tolist() == expected
    assert model.check(sample).satisfied.tolist() == expected


@cases(2)
def test_the_cpmpy_export_has_the_same_solutions(case):
    model, solutions = build_small(case)
    assert sorted(cpmpy_solutions(model)) == solutions.tolist()


@needs_minizinc
@cases(2)
def test_the_minizinc_export_has_the_same_solutions(case, tmp_path):
    model, solutions = build_small(case)
    assert sorted(minizinc_solutions(model, tmp_path)) == solutions.tolist()


@cases(2)
def test_the_dimacs_export_has_the_same_solutions(case):
    model, solutions = build_small(case)
    assert sorted(dimacs_solutions(model)) == solutions.tolist()


@pytest.mark.parametrize("solver", ["ortools", "scip"])
@cases(2)
def test_solve_finds_the_optimum_of_exhaustive_search(case, solver):
    model, solutions = build_small(case)
    problem, rng = model.problem, random.Random(case[1])
    if problem is MIXED:
        objective = f"{random_number(rng, 2)} + x[0]"
    else:
        terms = [f'({c.symbol} == "off")' if c.variable.values else c.symbol for c in problem.cells]
        objective = " + ".join(f"{rng.randint(-5, 5)} * {term}" for term in terms)
    values = [eval(objective, environment(problem, row)) for row in solutions]
    for sense, best in (("minimize", min), ("maximize", max)):
        solution = model.solve(**{sense: objective}, solver=solver)
        assert (solution.status, solution.objective) == ("optimal", best(values))
        assert model.check([solution.values]).satisfied.all()


AWKWARD = [
    "model",
    "cp",
    "np",
    "int",
    "domain",
    "é",
    "e",
    "1 a",
    "1_a",
    "BV0",
    'q"; %\\',
    "abs",
    "日本",
    "range",
]


@pytest.mark.parametrize("export", ["cpmpy", "dimacs", pytest.param("minizinc", marks=needs_minizinc)])
def test_exports_run_whatever_things_are_called(export, tmp_path):
    kinds = Variable("type", "category", values=("int", "model", "x'\"{0}", "é", "type"), shape=(1,))
    problem = Problem(
        "odd", (*(Variable(name, "int", 0, 1) for name in AWKWARD), kinds, Variable("free", "bool"))
    )
    symbols = [cell.symbol for cell in problem.cells]
    texts = [f"{a} <= {b}" for a, b in itertools.pairwise(symbols[: len(AWKWARD)])]
    texts.append(f"{symbols[-2]} != {kinds.values[2]!r} or {symbols[3]} == 1")
    model = model_of(problem, texts)
    solve = {"cpmpy": cpmpy_solutions, "dimacs": dimacs_solutions}.get(export)
    found = solve(model) if solve else minizinc_solutions(model, tmp_path)
    assert sorted(found) == solutions_of(texts, problem).tolist()


def test_a_model_without_solutions_has_none_in_any_form():
    model = model_of(MIXED, ["x[0] < x[1]", "x[1] < k", "k < x[0]", "k > 5"])
    assert not len(solutions_of(model.compact, MIXED))
    assert cpmpy_solutions(model) == dimacs_solutions(model) == []
    assert model.solve(solver="scip").status == model.solve(solver="ortools").status == "infeasible"


REALS = Problem(
    "reals", (Variable("t", "real", shape=(3,)), Variable("u", "real", 0, 1), Variable("n", "int", 0, 3))
)


@pytest.mark.parametrize("seed", range(30 * EFFORT))
def test_compaction_is_exact_on_reals(seed):
    rng = random.Random(seed)
    rows = np.random.default_rng(seed).choice([0, 0.1, 0.2, 0.3, 0.5, 1], (3000, 5))
    rows[:, 4] = np.arange(len(rows)) % 4
    symbols, texts = [cell.symbol for cell in REALS.cells], []
    while len(texts) < 3 + seed % 12:
        (a, b), k = rng.sample(symbols, 2), rng.choice([0, 0.1, 0.2, 0.3, 1])
        relation = rng.choice(["<", "<=", "!=", ">=", ">"])
        left = rng.choice([a, f"{a} - {b}", f"abs({a} - {b})", f"{a} + {b}"])
        text = rng.choice([f"{a} {relation} {b}", f"{left} {relation} {k}"])
        texts += [text] * bool(accepted_by([text], REALS, rows[:1])[0])
    model = model_of(REALS, texts)
    assert model.check(rows).satisfied.tolist() == accepted_by(texts, REALS, rows).tolist()


@needs_minizinc
def test_the_minizinc_export_takes_reals(tmp_path):
    texts = ["t[0] >= 1.5", "t[1] - t[0] >= 2", "t[1] <= 9", "t[2] >= -2e-05", "t[2] <= n", "u != 0", "n > u"]
    model = model_of(REALS, texts)
    (solution,) = run_minizinc(model, tmp_path)
    assert solution["t"][0] >= 1.5 and solution["t"][0] + 1.999 <= solution["t"][1] <= 9
    assert -2e-05 <= solution["t"][2] <= solution["n"] and 0 <= solution["u"] <= min(1, solution["n"])
