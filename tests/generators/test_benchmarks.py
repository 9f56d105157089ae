"""Generated examples carry true labels, and their solutions share nothing but the target."""

from itertools import groupby

import numpy as np
import pytest

from bn_batch.common.errors import InputError
from stream_acq.bias.families import build_bias
from stream_acq.expression import Parser
from stream_acq.generators import benchmark
from tests import reference
from tests.bias.candidates import texts

SMALL = {
    "sudoku": {},
    "latin": {"size": 5},
    "golomb": {"marks": 6},
    "bandwidth": {"variables": 30},
    "sat": {"variables": 10, "clauses": 15},
    "roster": {},
}


def broken(chosen, constraints, rows):
    return np.array(reference.violations(chosen.problem, constraints, rows))


@pytest.mark.parametrize("near_miss", [False, True])
@pytest.mark.parametrize("name", SMALL)
def test_labels_follow_the_target(name, near_miss):
    chosen = benchmark(name, **SMALL[name])
    rows, labels = chosen.examples(200, near_miss=near_miss)
    variable = chosen.problem.variables[0]
    assert rows.dtype == chosen.problem.dtype and rows.flags.c_contiguous
    assert variable.low <= rows.min() and rows.max() <= variable.high
    assert labels.sum() == 100
    assert np.array_equal(~broken(chosen, chosen.target, rows).any(axis=0), labels)


@pytest.mark.parametrize("name", SMALL)
def test_what_holds_in_all_solutions_is_what_the_target_implies(name):
    chosen = benchmark(name, **SMALL[name])
    rows = chosen.solutions(200_000 if name == "roster" else 5000, np.random.default_rng(0))
    rows, parser = np.asfortranarray(rows), Parser(chosen.problem)
    bias = texts(build_bias(chosen.problem))
    holding = {text for text in bias if parser.parse(text).holds(rows).all()}
    assert holding == set(filter(chosen.implies, bias))
    assert holding >= set(chosen.target)


@pytest.mark.parametrize("name", ["roster", "sat"])
def test_one_rule_can_stop_holding(name):
    chosen = benchmark(name)
    for rule, constraints in chosen.rules.items():
        relaxed = chosen.without(rule)
        rows = relaxed.solutions(300, np.random.default_rng(0))
        assert set(relaxed.target) == set(chosen.target) - set(constraints)
        assert broken(chosen, constraints, rows).any()
        assert not broken(chosen, relaxed.target, rows).any()
        assert chosen.implies(constraints[0]) and not relaxed.implies(constraints[0])


@pytest.mark.parametrize("name", SMALL)
def test_seeds_decide_everything(name):
    first, again, other = (benchmark(name, **SMALL[name]).examples(50, seed=seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_labels_are_flipped_before_ordering():
    chosen = benchmark("latin", size=4)

    def runs(order):
        rows, labels = chosen.examples(3000, flip=0.1, order=order)
        assert 0.08 < np.mean(chosen.satisfied(rows) != labels) < 0.12
        return [(label, len(list(run))) for label, run in groupby(labels.tolist())]

    assert [label for label, _ in runs("solutions-first")] == [True, False]
    assert [label for label, _ in runs("non-solutions-first")] == [False, True]
    assert [length for _, length in runs("bursts")[:4]] == [500] * 4
    assert chosen.examples(1000, share=0.9)[1].sum() == 900


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: benchmark("chess"), "choose from sudoku"),
        (lambda: benchmark("sudoku", size=4), "no size 'size'"),
        (lambda: benchmark("latin", size=1000), "from 3 to 60"),
        (lambda: benchmark("latin").examples(10**12), "number of examples"),
        (lambda: benchmark("latin").examples(1, flip=2), "between 0 and 1"),
        (lambda: benchmark("latin").examples(1, order="sorted"), "unknown order"),
        (lambda: benchmark("latin").without("rows"), "only roster and sat"),
        (lambda: benchmark("roster").without("rest"), "rest-after-night"),
        (lambda: benchmark("sat", clauses=1).without("clause-0").examples(2), "too few non-solutions"),
    ],
)
def test_bad_requests_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
