from dataclasses import replace

import numpy as np
import pytest

from stream_acq import Learner
from stream_acq.generators import benchmark
from stream_acq.problem import Rule
from stream_acq.sequential.stored import Stored


def changing(case, rule, flip):
    parts = case.examples(5000, flip=flip), case.without(rule).examples(1500, flip=flip)
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


@pytest.mark.parametrize(
    ("case", "rule", "flip", "noise"),
    [
        (benchmark("roster"), "rest-after-night", 0, None),
        (benchmark("roster"), "rest-after-night", 0.01, None),
        (benchmark("roster"), "rest-after-night", 0, 0.0),
        (benchmark("sat", variables=9, clauses=3), "clause-0", 0, None),
    ],
)
def test_each_event_comes_back_from_the_example_that_causes_it(case, rule, flip, noise):
    problem = replace(case.problem, test=Rule(noise=noise))
    rows, labels = changing(case, rule, flip)
    whole, one, events = Learner(problem), Learner(problem), []
    reused = np.empty_like(rows[0])
    for number, label in enumerate(labels):
        reused[:] = rows[number]
        caused = one.learn_one(reused, label)
        assert {event.example for event in caused} <= {number}
        events += caused
    assert events == whole.learn_many(rows, labels)
    assert {event.type for event in events} == {"accept", "reject", "retract"}
    assert one._engine.findings().constraints == whole._engine.findings().constraints


@pytest.mark.parametrize(
    "question",
    [
        lambda learner: learner._engine.snapshot()["tally"],
        lambda learner: learner._engine.standing(np.arange(learner._engine.bias.size)),
        lambda learner: [(c.a, c.r) for c in learner._engine.findings().constraints],
    ],
)
def test_answers_include_the_examples_that_wait(question):
    case = benchmark("sudoku")
    rows, labels = case.examples(380)
    whole, one = Learner(case.problem), Learner(case.problem)
    whole.learn_many(rows, labels)
    for row, label in zip(rows, labels, strict=True):
        one.learn_one(row, label)
    for row in rows[~labels][:5, ::-1]:  # non-solutions always wait
        one.learn_one(row, False)
    whole.learn_many(np.tile(rows[~labels][:5, ::-1], (13, 1)), False)  # too many to wait, all but 5 repeats
    np.testing.assert_array_equal(question(one), question(whole))


def test_settled_candidates_are_tested_many_examples_at_a_time(monkeypatch):
    case, tested, advance = benchmark("sudoku"), [], Stored.advance
    learner = Learner(case.problem)
    learner.learn_many(*case.examples(5000))
    monkeypatch.setattr(
        Stored,
        "advance",
        lambda self, block, *rest: tested.append(len(block.rows)) or advance(self, block, *rest),
    )
    for row, label in zip(*case.examples(1000, seed=1), strict=True):
        learner.learn_one(row, label)
    learner._engine.findings()
    assert sum(tested) == 1000
    assert len(tested) < 50
