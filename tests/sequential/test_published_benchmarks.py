"""The published rules learn the published problems."""

from dataclasses import replace

import pytest

from stream_acq.generators import benchmark
from stream_acq.problem import Rule
from stream_acq.sequential.engine import Engine

# The name, its sizes, and enough examples for each constraint of the target to be violated.
PUBLISHED = [
    ("sudoku", {}, 2000),
    ("latin", {"size": 10}, 2000),
    ("latin", {"size": 20}, 4000),
    ("golomb", {"marks": 12}, 20_000),
    ("golomb", {"marks": 27}, 100_000),
    ("bandwidth", {}, 20_000),
    *(("sat", {"variables": n}, 1000) for n in (50, 100, 150, 200, 250)),
    ("sat", {"variables": 1000, "clauses": 50}, 1000),
]


def assert_learns_target(chosen, rule, rows, labels):
    engine = Engine(replace(chosen.problem, test=rule))
    engine.update(rows, labels)
    engine.flush()
    model = {constraint.constraint for constraint in engine.findings().constraints}
    assert set(chosen.target) - model == set()
    assert [constraint for constraint in model if not chosen.implies(constraint)] == []


@pytest.mark.parametrize(("name", "sizes", "n"), PUBLISHED, ids=str)
def test_counts(name, sizes, n):
    chosen = benchmark(name, **sizes)
    assert_learns_target(chosen, Rule("counts"), *chosen.examples(n))


# Solutions cause about a fifth of the violations of a true clause's neighbours, so p1 has to lie below that.
@pytest.mark.parametrize("rule", [Rule("wald", p0=0.01, p1=0.1), Rule("bayes")], ids=["wald", "bayes"])
@pytest.mark.parametrize(("name", "sizes", "n"), [*PUBLISHED[:4], PUBLISHED[6]], ids=str)
def test_other_rules(name, sizes, n, rule):
    chosen = benchmark(name, **sizes)
    assert_learns_target(chosen, rule, *chosen.examples(n))


@pytest.mark.parametrize(
    ("name", "sizes", "rule"),
    [
        ("latin", {"size": 20}, Rule("counts", accept=150, reject=55)),
        ("sat", {"variables": 250}, Rule("counts", accept=400, reject=70)),
    ],
    ids=["latin", "sat"],
)
def test_a_tenth_of_the_labels_flipped(name, sizes, rule):
    chosen = benchmark(name, **sizes)
    assert_learns_target(chosen, rule, *chosen.examples(20_000, flip=0.1))
