"""The rules `counts`, `wald` and `bayes` give the decisions of a plain loop, however they are run."""

from dataclasses import replace
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_acq.bias.families import build_bias
from stream_acq.bias.families.registry import FAMILIES
from stream_acq.problem import Problem, Rule, Variable
from stream_acq.sequential import threads
from stream_acq.sequential.engine import Engine
from stream_acq.sequential.rule import SequentialRule
from tests import reference
from tests.bias.candidates import SHIFTS, booleans, categories, integers, reals, texts

MIXED = (booleans("on", 2), integers("n", -3, 4), integers("Night shift", 0, 3), categories("s", SHIFTS, 2))
WIDE = (integers("big", -(2**31), 2**31 - 1, 2), integers("edge", -16384, 16383, 2))
REAL = (reals("t", 3, low=-2, high=2), integers("n", -2, 2))
EVERY_RELATION = ["<", "<=", "==", "!=", ">=", ">"]
CASES = {
    "compare": (MIXED, {}),
    "compare wide": (WIDE, {}),
    "compare real": (REAL, {}),
    "clause": ((booleans("x", 6), integers("two", 3, 4)), {"arity": [1, 2, 3]}),
    "clause long": ((booleans("x", 6),), {"arity": [4, 6]}),
    "bound": (MIXED, {}),
    "bound real": (REAL, {"constants": [-1.5, -0.1, 0, 0.3, 1]}),
    "bound beyond": ((integers("x", -3, 3, 2),), {"constants": [-1e9, -32768, -32767, 0.5, 32767, 40000]}),
    "difference": ((integers("x", -2, 2, 3), integers("y", 0, 3)), {}),
    "difference real": (REAL, {"constants": [-0.3, 0.1, 0.2, 1]}),
    "difference wide": (WIDE, {"constants": [-32767, 1, 32767, 2**31]}),
    "distance": ((integers("x", -2, 3, 2, 2),), {}),
    "distance real": (REAL, {"constants": [0.1, 0.3, 2]}),
    "distance-pairs": ((integers("x", -3, 5, 4),), {"relations": EVERY_RELATION}),
    "distance-pairs narrow": ((integers("x", -127, 127, 4),), {"relations": ["<", "!="]}),
    "difference-pairs": ((integers("x", -3, 5, 4),), {"relations": EVERY_RELATION}),
    "difference-pairs wide": ((integers("x", -8191, 8191, 3),), {"relations": ["<", "!="]}),
    "duration": ((Variable("t", "time", shape=(2,)),), {"constants": [1, 2]}),
    "quotient": ((integers("x", -5, 6, 4),), {}),
    "triple": ((integers("x", 1, 3, 5), categories("s", SHIFTS, 3)), {}),
    "implication": ((booleans("on"), integers("n", -1, 1), categories("s", SHIFTS, 2)), {}),
    "sum": ((integers("x", -1, 1, 3, 3),), {"windows": [2]}),
    "sum real": (REAL, {"constants": [-0.3, 0.3, 0.6], "relations": ["<=", "==", ">="]}),
    "sum wide": ((integers("x", 0, 9000, 5),), {"constants": [9000, 33000, 40000]}),
    "count": ((categories("s", SHIFTS, 2, 3),), {"windows": [2]}),
    "expression": (
        MIXED,
        {"expressions": ["n * n > 3 or on[0]", 'not on[1] or s[0] == "day"', "n % 2 == 0"]},
    ),
    "default": ((booleans("on", 3), integers("n", 0, 2), categories("s", SHIFTS)), {}),
}
RULES = {
    "counts": st.builds(Rule, st.just("counts"), accept=st.integers(1, 60), reject=st.integers(1, 6)),
    "wald": st.builds(
        Rule,
        st.just("wald"),
        p0=st.sampled_from([0.01, 0.1]),
        p1=st.sampled_from([0.3, 0.45]),
        alpha=st.sampled_from([0.05, 1e-3]),
        beta=st.sampled_from([0.05, 1e-6]),
    ),
    "bayes": st.builds(
        Rule,
        st.just("bayes"),
        smoothing=st.sampled_from([0.01, 1.0]),
        kappa=st.sampled_from([1.1, 3.0, 20.0]),
    ),
}


def stream(problem, n, rng):
    """Non-solutions are random, and solutions mostly come from a few rows, so that some candidates hold."""

    def column(variable):
        if variable.kind == "real":
            return rng.integers(-20, 21, n) / 10
        if variable.is_time:
            return rng.integers(0, 5, n) * 1e6
        ends = rng.choice([variable.low, variable.high], n)
        return np.where(rng.random(n) < 0.2, ends, rng.integers(variable.low, variable.high + 1, n))

    rows = np.column_stack([column(cell.variable) for cell in problem.cells]).astype(problem.dtype)
    labels = rng.random(n) < rng.choice([0.1, 0.5, 0.5, 0.9])
    typical = labels & (rng.random(n) < rng.choice([0.9, 1]))
    rows[typical] = rows[rng.integers(min(n, 3), size=typical.sum())]
    if rng.random() < 0.2:
        order = np.argsort(labels ^ (rng.random() < 0.5), kind="stable")
        return rows[order], labels[order]
    return rows, labels


def untidied(problem, rows, rng):
    """The domains are only inferred. From some row on, cells go missing and integers leave them."""
    problem = replace(problem, variables=tuple(replace(v, inferred=True) for v in problem.variables))
    rows = rows.astype(np.float64)
    later = rows[rng.integers(len(rows)) :]
    integer = np.array([cell.variable.kind == "int" for cell in problem.cells])
    later += 40_000 * (integer & (rng.random(later.shape) < 0.02))
    later[rng.random(later.shape) < rng.choice([0.02, 0.3])] = np.nan
    return problem, rows


def run(problem, rows, labels, rng, shard=(0, 1)):
    """Events and the final engine, after random batches, threads, restarts and looks at the model."""
    engine, events = Engine(problem, shard=shard, threads=int(rng.integers(1, 4))), []
    cuts = [0, *sorted(rng.integers(len(rows) + 1, size=rng.choice([0, 3, 12]))), len(rows)]
    for start, stop in pairwise(cuts):
        events += engine.update(rows[start:stop], labels[start:stop])
        if rng.random() < 0.2:
            engine.findings()
        if rng.random() < 0.2:
            snapshot, engine = (
                engine.snapshot(),
                Engine(problem, shard=shard, threads=int(rng.integers(1, 4))),
            )
            engine.restore(snapshot)
    return events + list(engine.flush()), engine


def decisions(events):
    return [(e.type, e.constraint, e.example, e.a, e.r) for e in events if e.type != "reject_summary"]


def learned(findings, status):
    return {constraint.constraint for constraint in findings.constraints if constraint.status == status}


@pytest.fixture(autouse=True)
def as_if_large():
    """Small biases take the paths of huge ones: threads, and a screen if rejections are summarised."""
    with (
        mock.patch.object(threads, "_WORTH_A_THREAD", 0),
        mock.patch.object(SequentialRule, "stored_at_once", 0),
    ):
        yield


def test_every_family_has_a_case():
    assert {name.split()[0] for name in CASES} == {*FAMILIES, "default"}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("case", CASES)
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(data=st.data(), seed=st.integers(0, 2**32))
def test_decisions_equal_the_plain_loop(case, rule, data, seed):
    variables, options = CASES[case]
    problem = Problem("test", variables, ({"family": case.split()[0], **options},), data.draw(RULES[rule]))
    rng = np.random.default_rng(seed)
    rows, labels = stream(problem, int(rng.choice([1, 40, 64, 130, 300])), rng)
    if rng.random() < 0.4:
        problem, rows = untidied(problem, rows, rng)
    expected, kept = reference.learn(problem, texts(build_bias(problem)), rows, labels)
    accepts = [decision for decision in expected if decision.type == "accept"]

    events, engine = run(problem, rows, labels, rng)
    assert decisions(events) == expected
    assert [event.seq for event in events] == list(range(len(events)))
    assert learned(engine.findings(), "accepted") == {decision.constraint for decision in accepts}
    assert learned(engine.findings(), "provisional") == set(kept)

    shards = [run(problem, rows, labels, rng, (number, 3)) for number in range(3)]
    assert sorted(decision for events, _ in shards for decision in decisions(events)) == sorted(expected)
    merged = Engine.merged_findings([engine for _, engine in shards])
    assert merged.constraints == engine.findings().constraints

    summarised = replace(problem, test=replace(problem.test, summarise_rejections=True))
    events, screened = run(summarised, rows, labels, rng)
    assert decisions(events) == accepts
    assert sum(event.count or 0 for event in events) == len(expected) - len(accepts)
    assert events == run(summarised, rows, labels, rng)[0]
    assert screened.findings().constraints == engine.findings().constraints
    parts = [run(summarised, rows, labels, rng, (number, 2))[0] for number in range(2)]
    assert sorted(decisions(parts[0]) + decisions(parts[1])) == sorted(accepts)


@pytest.mark.parametrize("rule", [Rule("counts", accept=1500, reject=300), Rule("wald", p0=0.3, p1=0.305)])
def test_a_stream_of_many_blocks(rule):
    problem = Problem("test", (integers("x", 0, 3, 4),), ({"family": "compare"},), rule)
    rng = np.random.default_rng(1)
    rows, labels = stream(problem, 20_000, rng)
    expected, _ = reference.learn(problem, texts(build_bias(problem)), rows, labels)
    assert max(decision.example for decision in expected) > 4096
    assert decisions(run(problem, rows, labels, rng)[0]) == expected
