"""`stream-acq generate` writes files that `learn` reads."""

import json

import pytest
from click.testing import CliRunner

from stream_acq.cli import main
from stream_acq.examples.files import open_examples
from stream_acq.generators import benchmark
from stream_acq.problem import load_problem


def stream_acq(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "tsv", "parquet", "csv.gz", "jsonl.gz"])
@pytest.mark.parametrize("name", ["sudoku", "sat", "roster"])
def test_the_files_hold_the_examples(tmp_path, name, suffix):
    path, problem = tmp_path / f"examples.{suffix}", tmp_path / "problem.toml"
    assert stream_acq("generate", name, "-n", 100, "-o", path, "--problem-out", problem).exit_code == 0
    [(rows, labels, *_)] = open_examples(path, load_problem(problem)).batches()
    expected = benchmark(name).examples(100)
    assert (rows.tolist(), labels.tolist()) == (expected[0].tolist(), expected[1].tolist())


@pytest.mark.parametrize(
    ("name", "start"), [("x.parquet", b"PAR1"), ("x.CSV.GZ", b"\x1f\x8b"), ("x.tsv", b'"grid[0,0]"\t')]
)
def test_the_file_is_what_its_name_says(tmp_path, name, start):
    assert stream_acq("generate", "sudoku", "-n", 10, "-o", tmp_path / name).exit_code == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    "options", [("x.xlsx",), ("x.parquet.gz",), ("x.csv", "--format", "jsonl"), ("no/x.csv",)], ids=str
)
def test_an_output_that_cannot_be_written_is_bad_usage(tmp_path, options):
    result = stream_acq("generate", "sudoku", "-n", 10, "-o", tmp_path / options[0], *options[1:])
    assert (result.exit_code, result.stderr.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])


def test_learn_finds_the_target(tmp_path):
    examples, problem, target = (tmp_path / name for name in ("latin.csv", "latin.toml", "target.txt"))
    written = stream_acq("generate", "latin", "--size", 5, "--problem-out", problem, "--target-out", target)
    examples.write_bytes(written.stdout_bytes)
    model = json.loads(stream_acq("learn", examples, "--problem", problem, "--format", "json").stdout)
    assert {c["constraint"] for c in model["constraints"]} == set(target.read_text().splitlines())


def test_a_bad_size_leaves_the_output_alone(tmp_path):
    path = tmp_path / "examples.csv"
    path.write_text("precious")
    result = stream_acq("generate", "sudoku", "--marks", 5, "-o", path)
    assert (result.exit_code, path.read_text()) == (2, "precious")
    assert "no size 'marks'" in result.stderr
