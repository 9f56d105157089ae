import json
import math
import time

import numpy as np
import pytest

from bn_batch.common.errors import InputError
from stream_acq.problem import (
    Problem,
    Rule,
    Variable,
    load_problem,
    problem_from_dict,
    problem_to_dict,
    problem_to_toml,
)

TEXT = """\
name = "plant"

[variables]
grid = { shape = [2, 3], domain = [1, 9] }
on = { shape = [2], type = "bool" }
"Night shift" = { values = ["north", "süd"] }
heat = { type = "real" }

[[bias]]
family = "compare"
relations = [
    "<=",
    "!=",
]

[test]
rule = "counts"
accept = 20
"""
PROBLEM = Problem(
    "plant",
    (
        Variable("grid", "int", 1, 9, (2, 3)),
        Variable("on", "bool", shape=(2,)),
        Variable("Night shift", "category", values=("north", "süd")),
        Variable("heat", "real"),
    ),
    ({"family": "compare", "relations": ["<=", "!="]},),
    Rule("counts", accept=20),
)


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "p.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_problem(tmp_path / "p.toml")

    return load


@pytest.mark.parametrize(
    "text", [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace("\n", "\r")]
)
def test_reads_a_file_however_it_was_saved(load, text):
    assert load(text) == PROBLEM


def test_round_trips_through_toml_and_json(load):
    awkward = Variable('a "b".c', "category", values=("x\ny", "\x7f\\", "👩"))
    reals = Variable("t", "real", 0, 1), Variable("above", "real", low=0), Variable("below", "real", high=3)
    for problem in (PROBLEM, Problem("é", (awkward, *reals), test=Rule(noise=1e-7))):
        assert load(problem_to_toml(problem)) == problem
        assert problem_from_dict(json.loads(json.dumps(problem_to_dict(problem), allow_nan=False))) == problem


def test_the_name_defaults_to_the_file(load):
    assert load(TEXT.partition("\n")[2]).name == "p"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 9]", "[9, 1]", r"line 4: variables.grid.domain: must be \[lowest, highest\]"),
        ("[1, 9]", "[1, 9.5]", 'line 4: variables.grid.domain: .* add type = "real"'),
        ("[1, 9]", "[1, 9223372036854775808]", "line 4: variables.grid.domain: integers are limited to"),
        ("[1, 9]", "[nan, 9]", "line 4: variables.grid.domain"),
        (", domain = [1, 9]", "", "line 4: variables.grid: needs domain"),
        ("domain", "domian", "line 4: variables.grid.domian: unknown field; did you mean 'domain'"),
        ("[2, 3]", "[2, 0]", "line 4: variables.grid.shape: must list positive integers"),
        ("[2, 3]", "[1000, 1000]", "line 4: variables.grid: .* the limit is 100,000"),
        ("[2, 3]", str([1] * 9), "line 4: variables.grid.shape: has 9 dimensions"),
        ('"bool"', '"boolean"', "line 5: variables.on.type: .*did you mean 'bool'"),
        ('"bool"', '"bool", domain = [1, 2]', "line 5: variables.on.domain: .* takes no domain"),
        ('"süd"', '"north "', "line 6: variables.Night shift.values: lists 'north' twice"),
        ('"north", "süd"', "1, 2", "line 6: .* for numbers, give a domain"),
        ("heat", "solution", "line 7: variables.solution: 'solution' is the name of the label"),
        ("heat", '"on[1]"', r"line 7: variables.on\[1\]: two variables have this name"),
        ("[[bias]]", "[bias]", r"line 9: bias: .*\[\[bias\]\]"),
        ('family = "compare"', "", r"line 9: bias\[0\].family: each table needs one"),
        ("[test]", "[tests]", "line 16: tests: unknown field; did you mean 'test'"),
        ('"counts"', '"count"', "line 17: test.rule: unknown rule 'count'; did you mean 'counts'"),
        ('"counts"', "counts", "line 17: this is not valid TOML"),
        ("accept = 20", "accept = 0", "line 18: test.accept: must be an integer from 1"),
        ("accept = 20", "accept = true", "line 18: test.accept: must be an integer"),
        ("accept = 20", "kappa = 20.0", "line 18: test.kappa: is a setting of the rule 'bayes'"),
        (
            'rule = "counts"',
            "",
            "line 18: test.accept: is a setting of the rule 'counts', and the rule is 'auto'",
        ),
        ('"counts"\naccept = 20', '"wald"\np0 = 0.9', "line 18: test.p0: must be below p1"),
    ],
)
def test_names_the_file_line_field_and_remedy(load, old, new, message):
    with pytest.raises(InputError, match=f"p.toml, {message}"):
        load(TEXT.replace(old, new))


def test_a_later_error_finds_a_statement_of_several_lines(load):
    assert "p.toml, line 11: bias[0].relations: no" in str(load(TEXT).error(("bias", 0, "relations"), "no"))


@pytest.mark.parametrize(
    "data",
    [
        b"a = " + b"[" * 100_000,
        b"a" + b".a" * 100_000 + b" = 1",
        b"#" * (9 << 20),
        TEXT.encode("utf-16"),
        b"",
    ],
    ids=["lists", "keys", "size", "utf-16", "empty"],
)
def test_refuses_what_is_no_problem_file_at_once(load, data):
    started = time.process_time()
    with pytest.raises(InputError, match=r"p\.toml"):
        load(data)
    assert time.process_time() - started < 5


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"none\.toml: cannot be read"):
        load_problem(tmp_path / "none.toml")


@pytest.mark.parametrize(
    "build",
    [
        lambda: Variable("x", low=3, high=1),
        lambda: Variable("x", high=math.inf),
        lambda: Variable("x\n"),
        lambda: Variable("x", "category"),
        lambda: Variable("x", shape=3),
        lambda: Rule("auto", accept=3),
        lambda: Rule(error_rate=1),
        lambda: Problem("p", ()),
        lambda: Problem("p", (Variable("x"), Variable("x"))),
        lambda: Problem("p", {"x": {"domain": [0, 1]}}),
        lambda: Problem("p", (Variable("x"),), ("compare",)),
        lambda: problem_from_dict([]),
    ],
)
def test_checks_problems_built_in_python(build):
    with pytest.raises(InputError):
        build()


def test_numpy_numbers_become_plain_ones():
    variable = Variable("x", low=np.int8(-128), high=np.int8(127), shape=[np.int64(2)])
    problem = Problem("p", [variable], test=Rule("counts", accept=np.int64(3)))
    assert problem.dtype == np.int8
    assert problem_from_dict(json.loads(json.dumps(problem_to_dict(problem)))) == problem
