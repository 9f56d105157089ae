"""The default rule on dirty, sorted, correlated and changing data. Each test names what it would lose."""

from dataclasses import replace

import numpy as np
import pytest

from scripts.benchmarks import streams
from stream_acq import Learner, infer_problem
from stream_acq.generators import benchmark
from stream_acq.sequential.auto.tuning import WINDOW
from stream_acq.sequential.rule import SequentialRule


def score(name, seed=7, **test):
    streams.CASES[name](seed).world.witnesses = 30_000
    return streams.run(name, seed, **test)


def learned(table, labels=None):
    learner = Learner(infer_problem(table))
    learner.learn_many(table, labels)
    return learner.model()


def texts(model):
    return {found.constraint for found in model.constraints}


@pytest.mark.parametrize("name", ["dirty1-features", "dirty1-budget", "long-dirty0.1-features"])
def test_a_little_dirt_leaves_the_rules_enforced_with_their_exceptions(name):
    result = score(name)
    assert result["missed"][0] <= result["missed"][1] / 10
    assert result["with_exceptions"]
    assert result["flagged"] <= 0.01
    assert result["flag_rate_error"] <= 0.01


def test_rules_past_the_budget_are_near_until_noise_is_stated():
    result, stated = score("dirty5-jobshop"), score("dirty5-jobshop", noise=0.05)
    assert result["missed"][0] >= 3
    assert result["unlisted"] == stated["missed"][0] == 0


@pytest.mark.parametrize("name", ["binpack", "jobshop", "corr-bool", "knapsack-labelled", "edits-roster"])
def test_nearly_true_candidates_are_not_taken_for_rules_with_exceptions(name):
    result = score(name)
    assert result["flagged"] <= 0.01
    assert not result["wrong_bounds"]


def test_a_short_chain_of_edits_is_little_evidence():
    assert score("edits500-roster")["flagged"] <= 0.05


def test_a_column_that_grows_has_no_bound():
    rng = np.random.default_rng(0)
    model = learned({"count": np.arange(6000) // 7, "other": rng.integers(900, size=6000)})
    assert not [c for c in model.constraints if c.family == "bound" and c.constraint.startswith("count <=")]


@pytest.mark.parametrize(
    ("name", "rule", "by"),
    [("drift-starts", "a <= b", 9000), ("drift-40-45-35-long", "hours[0] <= 35", 16_000)],
)
def test_a_rule_that_starts_to_hold_is_accepted(name, rule, by):
    result = score(name)
    assert [example < by for example, text in result["accepts"] if text == rule] == [True]
    assert not result["false_accepted"]


def test_reopening_does_not_depend_on_batches_or_restarts():
    stream = streams.CASES["drift-40-45-35-long"](0)
    expected, learner, events = Learner(stream.problem).learn_many(stream.rows), Learner(stream.problem), []
    for rows in np.array_split(stream.rows, 23):
        events += learner.learn_many(rows)
        snapshot, learner = learner._engine.snapshot(), Learner(stream.problem)
        learner._engine.restore(snapshot)
    assert events == expected
    assert [event.type for event in events if event.constraint == "hours[0] <= 35"][-1] == "accept"


def test_a_rule_that_only_late_non_solutions_reveal_is_found():
    world = streams.sat(30, 1)
    stream = streams.flipped_sat(world, True, 0, n=6000)
    learner = Learner(stream.problem)
    events = learner.learn_many(stream.rows, stream.labels)
    (rule,) = texts(learner.model())
    assert [event.type for event in events if event.constraint == rule] == ["reject", "accept"]
    assert np.array_equal(world.flags([rule], stream.rows), world.broken(stream.rows)[:, 0])


def test_a_sorted_file_gives_its_rules_and_no_other():
    rng = np.random.default_rng(0)
    staff, beds, age = rng.integers([0, 0, 18], [30, 30, 80], (20_000, 3)).T
    age, labels = np.sort(age), (staff <= beds) & (np.sort(age) <= 65)
    table = {"staff": staff, "beds": beds, "age": age}
    model = learned(table, labels)
    assert {"staff <= beds", "age <= 65"} <= texts(model)
    assert np.array_equal(model.check(table).satisfied, labels)


def test_a_rare_value_is_not_dirt():
    rng = np.random.default_rng(0)
    plan = rng.choice([0, 1, 2, 5], 4000, p=[0.5, 0.49, 0.005, 0.005])
    seats = np.where(rng.random(4000) < 0.006, 0, rng.integers(1, 7, 4000))
    model = learned(table := {"plan": plan, "seats": seats, "fare": rng.uniform(3, 60, 4000).round(2)})
    assert model.check(table).satisfied.all()
    assert (model.findings.noise, model.findings.suspects) == (None, [])


def test_an_outlier_causes_no_bound_and_ties_no_strict_order():
    rows = np.random.default_rng(0).normal(size=(3000, 4)).round(3)
    rows[[2000, 2500], 0], rows[7, 2] = rows[[2000, 2500], 1], 999_999
    model = learned(dict(zip("abcd", rows.T, strict=True)), rows[:, 0] <= rows[:, 1])
    assert [c.constraint for c in model.constraints if c.family in ("bound", "compare")] == ["a <= b"]


def test_a_constant_column_is_a_finding():
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    assert "core" in texts(
        learned({"core": np.ones(256, bool), **dict(zip("abcdefgh", bits.T > 0, strict=True))})
    )


def test_a_lower_bound_is_not_below_zero():
    age = np.random.default_rng(0).uniform(0.4, 80, 1500).round(2)
    assert "age >= 0" in {text.removesuffix(".0") for text in texts(learned({"age": age}))}


def test_times_keep_their_order_though_no_decoy_breaks_it():
    rng = np.random.default_rng(0)
    placed = np.datetime64("2026-03-01") + np.arange(2000).astype("m8[s]")
    shipped = placed + rng.lognormal(12, 0.3, 2000).astype("m8[s]")
    assert "placed <= shipped" in texts(learned({"placed": placed, "shipped": shipped}))


def test_a_bias_that_stays_open_is_never_refused(monkeypatch):
    monkeypatch.setattr(SequentialRule, "stored_at_once", 0)
    monkeypatch.setattr("stream_acq.sequential.auto.rule.Auto.most_stored", 1000)
    monkeypatch.setattr("stream_acq.sequential.holding._MOST_BYTES", 2 * WINDOW * 300)
    rng = np.random.default_rng(0)
    rows = rng.random((4 * WINDOW, 300)) < 0.0005
    rows[:, 4:24] = rng.random((4 * WINDOW, 20)) < 0.5
    rows[:, 0] = rows[:, 4]
    problem = {"variables": {"x": {"shape": [300], "type": "bool"}}, "test": {"summarise_rejections": True}}
    learner = Learner(problem | {"name": "wide", "bias": [{"family": "compare", "relations": "=="}]})
    assert [event.constraint for event in learner.learn_many(rows).of_type("accept")] == ["x[0] == x[4]"]


def test_a_count_that_never_varies_is_a_rule():
    ward = benchmark("roster")
    learner = Learner(ward.problem)
    learner.learn_many(*ward.examples(500, seed=3))
    assert texts(learner.model()) >= {*ward.rules["night-cover"], *ward.rules["one-night-nurse"]}


@pytest.mark.parametrize("flip", [0.01, 0.1])
def test_wrong_labels_do_not_excuse_the_tails_of_a_ruler(flip):
    ruler = benchmark("golomb", marks=12)
    learner = Learner(replace(ruler.problem, bias=()))
    learner.learn_many(*ruler.examples(8000, seed=1, flip=flip))
    assert learner.model().check(ruler.solutions(5000, np.random.default_rng(0))).satisfied.mean() >= 0.999
    assert texts(learner.model()) >= set(ruler.target)


@pytest.mark.parametrize(("name", "seed"), [("sat40-30-first", 1), ("knapsack-labelled", 103)])
def test_the_flag_rate_is_that_of_the_present_model(name, seed):
    assert score(name, seed)["flag_rate_error"] <= 0.01


def test_a_gap_among_few_possible_rows_is_a_rule_without_labels():
    rows = np.random.default_rng(0).integers(4, size=(3000, 4))
    learner = Learner({"name": "gap", "variables": {name: {"domain": [0, 3]} for name in "abcd"}})
    learner.learn_many(rows[(rows[:, 0] != 1) | (rows[:, 2] != 2)])
    assert texts(learner.model()) == {"a != 1 or c != 2"}


def test_a_limit_that_tightens_is_followed_in_labelled_data():
    stream = streams.drift([streams.hours(45), streams.hours(35)], streams.labelled, 0, n=10_000)
    learner = Learner(stream.problem)
    learner.learn_many(stream.rows, stream.labels)
    assert stream.world.missed(list(texts(learner.model()))) == (0, 5)


def test_a_limit_in_the_tail_of_a_column_can_start_to_hold():
    rows = np.random.default_rng(0).binomial(40, [0.5, 0.3, 0.6], (60_000, 3))
    learner = Learner({"name": "tail", "variables": {name: {"domain": [0, 40]} for name in "abc"}})
    events = learner.learn_many(rows, (rows[:, 0] <= 25) | (np.arange(len(rows)) < 6000))
    assert "a <= 25" in {event.constraint for event in events.of_type("accept")} & texts(learner.model())
