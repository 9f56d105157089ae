"""Parts of `auto` that the broader tests would not miss. Each test fails once its part is switched off."""

import numpy as np
import pytest

from scripts.benchmarks import streams
from stream_acq import Learner
from stream_acq.sequential.auto import docket, watch
from stream_acq.sequential.auto.pooling import Pooled
from stream_acq.sequential.auto.review import _pattern_support
from stream_acq.sequential.auto.window import decoys_of
from tests.sequential.test_ordinary import learned, score


def test_only_violators_next_to_a_bound_say_that_it_is_wrong():
    assert score("dirty3-jobshop", 1)["unlisted"] == 0


def test_dirty_rules_are_judged_before_their_special_cases_and_among_their_own_size():
    assert score("dirty1-features", 1)["missed"][0] == 0


def test_repeated_rows_do_not_make_near_rules_of_habits():
    assert len(score("dirty3-features", 1)["near"]) < 150


def test_a_limit_on_one_column_is_near_when_the_budget_is_spent():
    assert "spend[1] <= 30" in dict(score("dirty5-budget", 1)["near"])


@pytest.mark.parametrize(("seed", "count"), [(100, 1000), (103, 2000), (1, 5000)])
def test_a_rule_outside_the_bias_is_not_taken_for_wrong_labels(seed, count):
    stream = streams.CASES["knapsack-labelled"](seed)
    learner = Learner(stream.problem)
    learner.learn_many(stream.rows[:count], stream.labels[:count])
    assert learner.model().check(stream.fresh()).satisfied.mean() >= 0.99


def test_a_rule_with_exceptions_needs_more_evidence():
    assert np.median([example for example, _ in score("roster-flip10", 1)["accepts"]]) > 2500


def test_wrong_labels_do_not_keep_rules_from_being_accepted():
    assert score("jobshop-flip10", 1)["accepts"]


def test_rules_left_out_of_the_model_do_not_delay_an_accept():
    assert len(score("dirty3-jobshop", 1)["accepts"]) >= 12


def test_the_thin_foot_of_a_skewed_column_is_no_edge():
    rows = np.random.default_rng(0).lognormal(3, 1, (5000, 2)).round(2) + 10
    model = learned({"weight": rows[:, 0], "price": rows[:, 1]})
    assert len([found for found in model.constraints if found.family == "bound"]) <= 4


def test_a_rare_code_beside_two_common_ones_is_not_dirt():
    rng = np.random.default_rng(0)
    vendor = rng.choice([1, 2, 4], 4000, p=[0.4, 0.597, 0.003])
    model = learned(table := {"vendor": vendor, "fare": rng.uniform(3, 60, 4000).round(2)})
    assert model.check(table).satisfied.all()


def test_a_step_in_a_column_is_no_near_rule():
    rng = np.random.default_rng(0)
    size = np.where(rng.random(6000) < 0.985, rng.uniform(0, 100, 6000), rng.uniform(100, 110, 6000))
    assert not learned({"size": size.round(1), "other": rng.normal(size=6000)}).findings.near


def test_the_watch_tolerates_neither_its_own_alarm_nor_a_sudden_fall():
    calm, alarmed, noisy = entries = docket.new_entries(np.arange(3), watch.ACCEPTED)
    entries["chance"], entries["jump"], entries["alarm"] = 0.01, [200, 200, 5], [0, 1000 + 10 * 200, 0]
    docket.tolerate(entries, 1000, np.array([0, 10, 0]), 1000, 0)
    assert alarmed["jump"] == calm["jump"]
    assert noisy["jump"] == 10


@pytest.mark.parametrize(("name", "seed"), [("sat40-30-short", 401), ("jobshop-flip10", 418)])
def test_a_false_rule_is_not_excused_by_non_solutions_that_true_ones_explain(name, seed):
    assert score(name, seed)["flagged"] <= 0.005


TAIL = {"name": "tail", "variables": {name: {"domain": [0, 40]} for name in "abcde"}}


def with_overshoots(count, limit):
    """Bell-shaped columns. In a third of the rows the first lies past a limit in its thin tail."""
    rng = np.random.default_rng(0)
    rows, over = rng.binomial(40, [0.5, 0.3, 0.6, 0.4, 0.7], (count, 5)), rng.random(count) < 0.3
    rows[over, 0] = rng.integers(limit + 1, 41, over.sum())
    return rows, rows[:, 0] <= limit


def test_a_limit_that_only_labels_show_has_their_evidence():
    learner = Learner(TAIL)
    learner.learn_many(*with_overshoots(3000, 28))
    assert [(found.constraint, found.evidence > 100) for found in learner.model().constraints] == [
        ("a <= 28", True)
    ]


def test_labels_speak_for_a_reopened_limit():
    rows, labels = with_overshoots(9000, 26)
    labels[:3000] = True
    assert "a <= 26" in {
        event.constraint for event in Learner(TAIL).learn_many(rows, labels).of_type("accept")
    }


@pytest.mark.parametrize("noisy", [False, True])
def test_wrong_labels_may_cost_a_large_pattern_a_member(noisy):
    pattern, held, support = Pooled(np.arange(1000), np.array([0, 1000])), np.arange(1000) > 0, np.zeros(1000)
    _pattern_support(pattern, np.array([50.0]), held, noisy, support)
    assert np.array_equal(support, 50 * held * noisy)


def test_decoys_do_not_depend_on_threads():
    solutions = np.random.default_rng(0).integers(9, size=(500, 300))
    assert np.array_equal(decoys_of(solutions, 1), decoys_of(solutions, 1, threads=3))


def test_a_code_with_no_neighbours_can_be_excluded():
    rows = np.random.default_rng(0).integers(5, size=(3000, 5)) * 10
    learner = Learner(TAIL)
    learner.learn_many(rows, rows[:, 0] != 20)
    assert [found.constraint for found in learner.model().constraints] == ["a != 20"]


def test_a_short_sorted_file_says_why_it_flagged_so_much():
    rows = np.random.default_rng(0).random((430, 20)) < 0.5
    rows[:, 0] = np.arange(430) >= 330
    learner = Learner({"name": "sorted", "variables": {"option": {"shape": [20], "type": "bool"}}})
    learner.learn_many(rows)
    assert "keep changing" in (text := learner.model().render())
    assert "expect the model to flag" not in text
