import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

from stream_acq.cli import main
from stream_acq.generators import benchmark
from stream_acq.problem import load_problem

COMMAND = [sys.executable, "-c", "from stream_acq.cli import main; main()"]
COUNTS = ("--bias", "compare", "--relations", "<=,!=,>=", "--rule", "counts")


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def learned(*arguments, **options):
    return json.loads(run("learn", *arguments, "--format", "json", **options).stdout)


def constraints(model):
    return {constraint["constraint"] for constraint in model["constraints"]}


@pytest.fixture(scope="module")
def sudoku(tmp_path_factory):
    path = tmp_path_factory.mktemp("learn") / "sudoku.csv"
    run("generate", "sudoku", "-n", 2000, "-o", path, "--problem-out", path.with_suffix(".toml"))
    return path


def test_finds_the_810_without_a_problem_file(sudoku):
    model = learned(sudoku, "--bias", "compare")
    assert (model["examples"], model["candidates"]) == (2000, 19_440)
    assert constraints(model) == set(benchmark("sudoku").target)


def test_init_prints_a_problem_file_that_learn_takes(sudoku, tmp_path):
    (tmp_path / "p.toml").write_bytes(run("init", sudoku).stdout_bytes)
    (grid,) = load_problem(tmp_path / "p.toml").variables
    assert grid == replace(benchmark("sudoku").problem.variables[0], inferred=True)
    assert len(learned(sudoku, "--problem", tmp_path / "p.toml", *COUNTS)["constraints"]) == 810


def test_reads_standard_input_without_a_header(sudoku):
    rows = sudoku.read_bytes().partition(b"\n")[2]
    assert "x[0] != x[1]" in constraints(learned("-", "--no-header", "--label", "last", *COUNTS, input=rows))


def test_events_have_no_gap_and_follow_the_options(sudoku, tmp_path):
    def events(*options):
        learned(sudoku, *COUNTS, "--accept", 30, "--events", tmp_path / "e.jsonl", *options)
        return [json.loads(line) for line in (tmp_path / "e.jsonl").read_text().splitlines()]

    plain, shuffled = events(), events("--shuffle", 1)
    assert [event["seq"] for event in plain] == list(range(9720))
    assert {event["a"] for event in plain if event["type"] == "accept"} == {30}
    assert shuffled == events("--shuffle", 1) != plain


def test_options_amend_the_problem_file(sudoku):
    model = learned(sudoku, "--problem", sudoku.with_suffix(".toml"), "--bias", "compare", "--rule", "wald")
    assert (model["candidates"], model["rule"]) == (9720, "wald")


def test_the_state_folder_gives_the_same_model(sudoku, tmp_path):
    model = learned(sudoku, *COUNTS, "--state", tmp_path / "state")
    stored = json.loads(run("model", "--state", tmp_path / "state", "--format", "json").stdout)
    assert stored["constraints"] == model["constraints"]


def test_a_later_file_is_added_under_the_stored_problem_which_can_be_widened(tmp_path):
    state, wider = ("--state", tmp_path / "state"), tmp_path / "wider.toml"
    for day, rows in enumerate(["2,0\n9,1\n", "3,0\n4,0\n", "12,2\n"]):
        (tmp_path / f"day{day}.csv").write_text("a,b,solution\n" + rows.replace("\n", ",1\n"))
    wider.write_text(run("init", tmp_path / "day0.csv").stdout.replace("inferred = true", ""))
    assert learned(tmp_path / "day0.csv", *state, "--problem", wider, *COUNTS)["examples"] == 2
    assert learned(tmp_path / "day1.csv", *state, *COUNTS)["examples"] == 4
    refusal = run("learn", tmp_path / "day2.csv", *state, status=2).stderr
    assert all(part in refusal for part in ("outside the domain [2, 9]", "init --state", "relearn --state"))
    stored = run("init", *state).stdout
    wider.write_text(stored.replace(" 9,", " 20,").replace('type = "bool"', "domain = [0, 2]"))
    run("relearn", *state, "--problem", wider)
    model = learned(tmp_path / "day2.csv", *state)
    assert (model["examples"], model["rule"]) == (5, "counts")


def test_a_later_file_may_leave_the_inferred_domains(tmp_path):
    days = ["2,0,north,2026-01-01\n9,1,south,2026-01-02\n", "70000,2,west,2031-01-01\n2.5,,,\n"]
    for day, rows in enumerate(days):
        (tmp_path / f"day{day}.csv").write_text("a,b,site,at\n" + rows)
        assert learned(tmp_path / f"day{day}.csv", "--state", tmp_path / "state")["examples"] == 2 * day + 2


def test_says_that_there_are_no_labels():
    result = run("learn", "-", "--bias", "compare", input="a,b\n1,2\n2,3\n")
    assert "every row is taken to be a solution" in result.stdout


def test_a_failed_run_overwrites_nothing(sudoku, tmp_path):
    (tmp_path / "bad.csv").write_bytes(sudoku.read_bytes() + b"10," * 81 + b"1\n")
    (tmp_path / "e.jsonl").write_text("earlier")
    options = ("--problem", sudoku.with_suffix(".toml"), "--events")
    result = run("learn", tmp_path / "bad.csv", *options, tmp_path / "e.jsonl", status=2)
    assert "bad.csv, line 2002: grid[0,0]: 10 is outside the domain [1, 9]" in result.stderr
    assert (
        "also an input" in run("learn", tmp_path / "e.jsonl", *options, tmp_path / "e.jsonl", status=2).stderr
    )
    assert (tmp_path / "e.jsonl").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "e.jsonl"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--accept", 3), "--accept is a setting of the rule 'counts', and the rule is 'auto'"),
        (("--error-rate", 2), "--error-rate must be a number above 0 and below 1"),
        (("--bias", "compar"), "did you mean 'compare'"),
        (("--arity", 2), "--arity needs --bias clause"),
        (("--label", "solved"), "there is no column 'solved' for the label"),
        (("--problem", "none.toml"), "none.toml: cannot be read"),
        (("--events", "no/folder/e.jsonl"), "cannot be written"),
        (("--events", "-"), "standard output carries the model"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(sudoku, options, message):
    result = run("learn", sudoku, *options, status=2)
    assert message in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


def test_a_bad_bias_option_is_found_in_the_problem_file(sudoku, tmp_path):
    (tmp_path / "p.toml").write_text(sudoku.with_suffix(".toml").read_text().replace('"<="', '"=<"'))
    assert "p.toml, line " in run("learn", sudoku, "--problem", tmp_path / "p.toml", status=2).stderr


def test_a_cold_run_says_that_it_compiles_and_a_warm_one_agrees(sudoku, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "LC_ALL": "C", "PYTHONUTF8": "0"}
    command = [*COMMAND, "learn", sudoku, *COUNTS]
    cold, warm = (subprocess.run(command, env=environment, capture_output=True, check=True) for _ in range(2))
    assert cold.stderr.count(b"Compiling") == 1 and not warm.stderr
    assert cold.stdout == warm.stdout


def test_help_imports_no_heavy_library():
    result = subprocess.run(
        [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "learn" in result.stdout and "click" in imported
    assert not imported & {"numpy", "numba", "pyarrow", "kafka", "pyscipopt", "rich", "prometheus_client"}


def test_solve_prints_no_value_for_a_variable_that_it_leaves_out(tmp_path):
    (tmp_path / "t.csv").write_text("day,n\n" + "".join(f"2026-03-{k + 1:02},{k % 3}\n" for k in range(30)))
    (tmp_path / "model.json").write_text(run("learn", tmp_path / "t.csv", "--format", "json").stdout)
    result = run("solve", tmp_path / "model.json", "--set", "n=2")
    assert result.stdout == "n = 2\n" and "Variables left out: day" in result.stderr
