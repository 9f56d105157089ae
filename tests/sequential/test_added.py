"""Rules that come from outside the bias or from an earlier epoch, and the violations of accepted rules."""

from dataclasses import replace

import numpy as np
import pytest

from stream_acq.generators import benchmark
from stream_acq.problem import Problem, Rule, Variable
from stream_acq.sequential.engine import Engine
from tests.reference import violations

ORDERS = Problem(
    "orders",
    (
        Variable("id", "int", 0, 10**6, inferred=True),
        *(Variable(name, "int", 0, 5000, inferred=True) for name in ("net", "tax", "total", "zip")),
        Variable("region", "category", values=("n", "s", "e"), inferred=True),
    ),
)
SUM = "total == net + tax"


def orders(count, seed=0):
    rng = np.random.default_rng(seed)
    net, tax, zips = rng.integers(1, [2000, 500, 40], (count, 3)).T
    rows = np.column_stack([rng.permutation(10**6)[:count], net, tax, net + tax, zips, zips % 3])
    return rows.astype(np.float64), np.ones(count, bool)


def in_batches(problem, rows, labels, cuts, **options):
    """The events and the violations, with restarts and questions on the way."""
    engine, results = Engine(problem, **options), []
    for number, batch in enumerate(zip(np.split(rows, cuts), np.split(labels, cuts), strict=True)):
        results.append(engine.update(*batch))
        if number % 9 == 4:
            engine.findings()
            snapshot, engine = engine.snapshot(), Engine(problem)
            engine.restore(snapshot)
    found = [violation for events in reversed(results) for violation in reversed(events.violations)][::-1]
    return [event for events in results for event in events], found, engine


def test_fitted_rules_are_accepted_on_later_examples_and_flag_what_breaks_them():
    rows, labels = orders(4000)
    rows[3000, 3] += 1
    rows[3100, 0] = rows[17, 0]
    rows[3200, 5] = (rows[3200, 5] + 1) % 3
    whole = Engine(ORDERS)
    events = whole.update(rows, labels)
    accept = next(event for event in events.of_type("accept") if event.constraint == SUM)
    assert accept.family == "identity"
    assert accept.at_most >= 15 / (accept.example - 63)  # the first 64 rows nominated it
    assert [(found.example, found.violated) for found in events.violations] == [
        (3000, [SUM]),
        (3100, ["unique(id)"]),
        (3200, ["decides(zip, region)"]),
    ]
    cuts = np.sort(np.append(np.random.default_rng(0).integers(4000, size=20), np.arange(2990, 3010)))
    *split, engine = in_batches(ORDERS, rows, labels, cuts)
    assert split == [list(events), events.violations]
    assert engine.findings().constraints == whole.findings().constraints


def test_a_fitted_rule_that_stops_holding_is_retracted():
    rows, labels = orders(3000)
    rows[2000:, 3] += np.arange(1000) % 7 + 1
    engine = Engine(ORDERS)
    (retract,) = [e for e in engine.update(rows, labels).of_type("retract") if e.constraint == SUM]
    assert 2000 < retract.example <= 2017
    assert SUM not in engine.accepted_texts()


@pytest.mark.parametrize(("noise", "enforced"), [(None, False), (0.04, True)])
def test_a_fitted_rule_with_many_exceptions_is_near_unless_noise_is_stated(noise, enforced):
    rows, labels = orders(3000)
    rows[5::25, 3] += 3
    engine = Engine(replace(ORDERS, test=Rule(noise=noise)))
    engine.update(rows, labels)
    findings = engine.findings()
    listed = findings.constraints if enforced else findings.near
    (found,) = [rule for rule in listed if rule.constraint == SUM]
    assert found.exceptions / found.trials == pytest.approx(0.04, abs=0.005)


@pytest.mark.parametrize("rule", ["auto", "counts"])
def test_violations_equal_a_plain_loop(rule):
    case = benchmark("roster")
    parts = (
        case.examples(3000),
        case.examples(300, seed=1, flip=0.05),
        case.without("rest-after-night").examples(900),
    )
    rows, labels = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    rows[3250:3300], labels[3250:3300] = rows[3200:3250], labels[3200:3250]  # repeats are violations too
    problem = replace(case.problem, test=Rule(rule))
    cuts = np.sort(np.append(np.random.default_rng(0).integers(4200, size=10), np.arange(3200, 3280)))
    events, found, engine = in_batches(problem, rows, labels, cuts)
    changes = [event for event in events if event.type in ("accept", "retract")]
    texts = sorted({event.constraint for event in changes})
    broken, accepted, expected = dict(zip(texts, violations(problem, texts, rows), strict=True)), [], []
    for example, solution in enumerate(labels):
        if solution and (named := [text for text in accepted if broken[text][example]]):
            expected.append((example, named[:5]))
        while changes and changes[0].example == example:
            event = changes.pop(0)
            (accepted.append if event.type == "accept" else accepted.remove)(event.constraint)
    assert [(violation.example, violation.violated) for violation in found] == expected != []
    assert engine.accepted_texts() == accepted


@pytest.mark.parametrize("summarised", [False, True])
@pytest.mark.parametrize("rule", ["auto", "counts"])
def test_carried_constraints_are_accepted_once_and_kept(rule, summarised, monkeypatch):
    monkeypatch.setattr("stream_acq.sequential.rule.SequentialRule.stored_at_once", 0)
    case = benchmark("sudoku")
    problem = replace(case.problem, test=Rule(rule, summarise_rejections=summarised))
    carried = [*case.target[:30], "grid[0,0] + grid[0,1] + grid[0,2] >= 6"]
    rows, labels = case.examples(3000)
    rows[-1], labels[-1] = 1, True
    options = {"epoch": 1, "carried": [*carried, "gone <= 3"]}
    events, found, engine = in_batches(problem, rows, labels, np.arange(0, 3000, 200), **options)
    assert [event.type for event in events[:32]] == ["reset"] + ["accept"] * 31
    accepts = [event.constraint for event in events if event.type == "accept"]
    assert set(accepts[:31]) == set(carried)
    assert sorted(accepts) == sorted({*carried, *case.target}) == sorted(engine.accepted_texts())
    assert sorted(c.constraint for c in engine.findings().constraints) == sorted(accepts)
    assert [violation.example for violation in found] == [2999]
    assert engine.signature == Engine(problem).signature


def test_a_carried_constraint_that_is_false_is_retracted():
    case, false = benchmark("sudoku"), ["grid[0,0] < grid[0,1]", "grid[0,0] + grid[4,4] <= 9"]
    engine = Engine(case.problem, carried=false)
    events = engine.update(*case.examples(500))
    assert {event.constraint for event in events.of_type("retract")} == set(false)
    assert not set(false) & {found.constraint for found in engine.findings().constraints}


@pytest.mark.parametrize("rule", ["auto", "counts"])
def test_shards_that_carry_different_texts_merge(rule):
    case = benchmark("sudoku")
    texts = [[case.target[n], f"grid[0,{n}] + grid[1,{n}] >= 3"] for n in range(2)]
    shards = [
        Engine(replace(case.problem, test=Rule(rule)), shard=(n, 2), carried=texts[n]) for n in range(2)
    ]
    for shard in shards:
        shard.update(*case.examples(100))
    merged = Engine.merged_findings(shards).constraints
    assert {found.constraint for found in merged if found.status == "accepted"} == {*texts[0], *texts[1]}
