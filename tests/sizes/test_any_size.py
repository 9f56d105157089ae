"""Learning from several files, and carrying rules to another size."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from stream_acq import Model
from stream_acq.cli import main
from tests.sizes import puzzles
from tests.sizes.puzzles import flat, learner_of, permutations, queens, some


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def table(name, arrays):
    columns = [f"x[{','.join(map(str, place))}]" for place in np.ndindex(np.shape(arrays)[1:])]
    pd.DataFrame(flat(arrays), columns=columns).to_csv(name, index=False)
    return name


def learned(*files):
    with open("model.json", "w") as file:
        file.write(run("learn", *files, "--format", "json").stdout)
    return "model.json"


def satisfied(model, file):
    return [
        row["satisfied"]
        for row in json.loads(run("check", model, file, "--format", "json").stdout)["examples"]
    ]


@pytest.mark.parametrize("sizes", [[7], [7, 5, 6]])
def test_queens_are_checked_and_solved_at_a_larger_size(sizes):
    model = learned(*(table(f"{n}.csv", some(queens(n), 6)) for n in sizes))
    eight = table("8.csv", [*queens(8), *permutations(8)[:5], queens(8)[0] + 1])
    assert satisfied(model, eight) == [True] * 92 + [False] * 6
    solved = run("solve", model, "--like", eight, "--format", "json", "--solver", "scip")
    assert json.loads(solved.stdout)["values"]["x"] in queens(8).tolist()


def test_constants_and_blocks_follow_the_size():
    rng = np.random.default_rng(0)
    five, seven = (learner_of([puzzles.magic(n, rng) for _ in range(3)], 1, n * n) for n in (5, 7))
    square = puzzles.magic(11, rng)
    checked = five.model(seven).at(n=11).check(flat([square, square[[1, 0, *range(2, 11)]]]))
    assert checked.satisfied.tolist() == [True, False]
    model = learner_of([puzzles.sudoku(3, rng)], 1, 9).model().at(n=16)
    assert model.check(flat([puzzles.sudoku(4, rng), puzzles.latin(16, rng)])).satisfied.tolist() == [
        True,
        False,
    ]


def rosters(rng, people, days, working):
    return [
        rng.permuted(np.tile(np.arange(days) < working, (people, 1)), axis=1).astype(int) for _ in range(4)
    ]


def test_a_constant_seen_at_one_length_is_kept_for_that_length_alone():
    rng = np.random.default_rng(0)
    model = learner_of(rosters(rng, 6, 11, 3), 0, 1).model()
    assert model.at(n=9).check(flat(rosters(rng, 9, 11, 3))).satisfied.all()
    assert not model.at(n=9).check(flat(rosters(rng, 9, 11, 4))).satisfied.any()
    assert model.at(m=22).check(flat(rosters(rng, 6, 22, 6))).satisfied.all()


def test_a_line_through_three_sizes_gives_a_constant():
    rng = np.random.default_rng(0)
    first, *others = (learner_of(rosters(rng, 6, days, days - 5), 0, 1) for days in (9, 12, 13))
    assert first.model(*others).compact == ["all(sum(x[i,j] for j in range(m)) == m - 5 for i in range(n))"]


def challenge(name, arrays, **given):
    template = {"x": np.full(np.shape(arrays)[1:], {"low": 0, "high": 1}).tolist()}
    solutions = [{"x": array.tolist()} for array in arrays]
    with open(name, "w") as file:
        json.dump({"inputData": given, "formatTemplate": template, "solutions": solutions}, file)
    return name


def test_the_numbers_of_input_data_are_sizes_and_the_rest_is_named():
    rng = np.random.default_rng(0)
    given = {"lambda": 2, "k": 5, "budget": 40, "names": ["a"]}
    eleven = challenge("11.json", [puzzles.design(11, rng) for _ in range(4)], **given)
    result = run("learn", eleven)
    assert "Not used: ['names']" in result.stderr and "No rule was found that uses budget" in result.stdout
    designs = [puzzles.design(19, rng), ((np.arange(19)[:, None] - np.arange(19)) % 19 < 9).astype(int)]
    assert satisfied(learned(eleven), challenge("19.json", designs, k=9, **{"lambda": 4})) == [True, False]


def test_a_model_of_one_size_is_exported_with_the_size_as_a_parameter():
    model = Model.load(learned(table("7.csv", some(queens(7), 6))))
    assert "def build(n=7)" in model.render("cpmpy") and "int: n = 7;" in model.render("minizinc")


def test_files_of_one_size_are_learned_as_one():
    rng = np.random.default_rng(0)
    low = rng.integers(0, 50, 600)
    whole = pd.DataFrame(
        {"a": low, "b": low + rng.integers(1, 50, 600), "site": ["x", "y"] * 150 + ["y", "z"] * 150}
    )
    for name, part in (
        ("all.csv", whole),
        ("1.csv", whole[:300]),
        ("2.csv", whole[300:][["b", "site", "a"]]),
    ):
        part.to_csv(name, index=False)
    joined, apart = (Model.load(learned(*files)) for files in (["all.csv"], ["1.csv", "2.csv"]))
    assert apart.compact == joined.compact and "a < b" in joined.compact and apart.findings.examples == 600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["5.csv", "6.csv", "--state", "kept"], "files of one size"),
        (["5.csv", "6.csv", "--rule", "counts"], "the rule auto"),
        (["5.csv", "./5.csv"], "given twice"),
        (["5.csv", "-"], "is a pipe"),
        (["5.csv", "other.csv"], "only one of 5.csv and other.csv has"),
        (["5.csv", "square.csv"], "another number of axes"),
        (["5.csv", "words.csv"], "int in 5.csv, category in words.csv"),
    ],
)
def test_files_that_do_not_go_together_are_refused(arguments, message):
    table("5.csv", queens(5)), table("6.csv", queens(6)), table("square.csv", [[[1, 2], [2, 1]]])
    table("words.csv", [["a", "b"], ["b", "a"]] * 9)
    pd.DataFrame({"y": [1, 2]}).to_csv("other.csv", index=False)
    result = run("learn", *arguments)
    assert result.exit_code == 2 and message in result.stderr
