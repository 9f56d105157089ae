"""Arrays whose axes have names."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

from stream_acq import InputError, Learner, infer_problem
from stream_acq.cli import main
from stream_acq.expression import parse
from stream_acq.generators import benchmark
from stream_acq.generators.roster import SHIFTS
from stream_acq.model.summary import summarise
from stream_acq.problem import problem_from_dict, problem_to_dict
from tests.model.reference import model_of

NURSES, DAYS = ["Alice", "Bo", "Cy", "Di", "Ed", "Fay"], ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
WARD = problem_from_dict({"variables": {"shift": {"values": list(SHIFTS), "axes": [NURSES, DAYS]}}})


def rosters(heading, count=4000):
    rows, labels = benchmark("roster").examples(count)
    names = [heading.format(n, d, i=i, j=j) for i, n in enumerate(NURSES) for j, d in enumerate(DAYS)]
    return pd.DataFrame(rows, columns=names).map(SHIFTS.__getitem__).assign(solution=labels)


def lines(frame):
    learner = Learner(infer_problem(frame))
    learner.learn_many(frame)
    return learner.model().render().split("Compact model")[1].splitlines()[1:]


@pytest.fixture(scope="module")
def numbered():
    return lines(rosters("shift[{i},{j}]"))


@pytest.mark.parametrize("heading", ["shift[{},{}]", "shift[{}, {}]", "shift_{}_{}", "{}_{}", "{} {}"])
def test_named_columns_give_the_model_of_numbered_ones(heading, numbered):
    named = [line.replace("x[", "shift[").replace(": x", ": shift") for line in lines(rosters(heading))]
    assert '  for each row i, j in Mon..Sat: shift[i,j] != "night" or shift[i,j+1] != "early"' in named
    assert '  for each column i: count(shift[:,i], "night") == 1' in named
    assert len(named) == len(numbered)


@pytest.mark.parametrize(
    "names",
    [
        ["dep_time", "dep_delay", "arr_time", "arr_delay"],
        [f"{a}_{b}" for a in ("radius", "area", "texture") for b in ("mean", "se", "worst")],
        ["price[net]", "price[tax]", "price[total]"],
        ["g[a,b]", "g[a,c]", "g[d,b]"],
    ],
)
def test_the_fields_of_a_record_stay_variables(names):
    frame = pd.DataFrame(
        [[n * 7 % 50 for n in range(start, start + len(names))] for start in range(40)], columns=names
    )
    assert [variable.name for variable in infer_problem(frame).variables] == names


def test_rules_are_written_and_printed_with_the_names():
    assert problem_from_dict(problem_to_dict(WARD)) == WARD
    spellings = ['shift[Bo,"Sun"]', "shift_Bo_Sun_", "shift[1,6]"]
    assert {parse(f'{spelling} == "off"', WARD).cells for spelling in spellings} == {(13,)}
    texts = [f'[shift[{i},4], shift[{i},5], shift[{i},6]].count("off") >= 1' for i in range(1, 6)]
    model = model_of(WARD, [*texts, 'shift_Alice_Mon_ != "night"'])
    assert [line.text for line in summarise(model.compact_expressions, WARD)] == [
        'for each i in Bo..Fay: count(shift[i,Fri..Sun], "off") >= 1',
        'shift[Alice,Mon] != "night"',
    ]
    with pytest.raises(InputError, match="'Al' is not on that axis"):
        parse('shift[Al,Mon] == "off"', WARD)
    with pytest.raises(InputError, match="do not fit the shape"):
        problem_from_dict({"variables": {"x": {"type": "bool", "shape": [3], "axes": [DAYS]}}})


def test_a_solution_comes_back_in_the_users_columns(tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(main, arguments, catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    rosters("{}_{}").to_json("rosters.jsonl", orient="records", lines=True)
    (tmp_path / "model.json").write_text(run("learn", "rosters.jsonl", "--format", "json"))
    assert (
        'Alice_Mon != "night" or Alice_Tue != "early"'
        in json.loads((tmp_path / "model.json").read_text())["compact"]
    )
    wish = ["solve", "model.json", "--set", "Alice_Mon=night", "--solver", "scip"]
    assert run(*wish).split()[2:11] == [*DAYS, "Alice", "night"]
    (tmp_path / "plan.csv").write_text(run(*wish, "--format", "csv"))
    (tmp_path / "plan.jsonl").write_text(json.dumps(json.loads(run(*wish, "--format", "json"))["values"]))
    assert all("1 of 1 example" in run("check", "model.json", name) for name in ("plan.csv", "plan.jsonl"))
