"""The default rule, judged by what it learns from streams whose true model is known."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from scripts.benchmarks import auto_rule
from stream_acq import Learner
from stream_acq.generators import benchmark
from stream_acq.problem import Rule
from stream_acq.sequential.engine import Engine
from tests.reference import violations

SUDOKU = benchmark("sudoku")


def learned(learner):
    return {found.constraint for found in learner._engine.findings().constraints}


def learn(variables, rows, labels=None, **tables):
    learner = Learner({"name": "test", "variables": variables, **tables})
    learner.learn_many(rows, labels)
    return learner


@pytest.mark.parametrize(
    ("problem", "order", "flip"),
    [
        *itertools.product(["sudoku", "sudoku-near", "golomb", "sat-40"], auto_rule.ORDERS, auto_rule.FLIPS),
        ("latin-near", "shuffled", 0.1),
        ("sat-250", "non-solutions first", 0.01),
        ("sat-250", "solutions first", 0.1),
    ],
)
def test_final_model_is_the_target(problem, order, flip):
    good, account = auto_rule.matrix_cell(problem, order, flip, seed=11)
    assert good, account


def test_clean_streams_accept_nothing_false():
    sizes = {"variables": 40, "clauses": 20}
    assert not any(auto_rule.ever_accepts_falsely("sat", sizes, seed) for seed in range(12))


def test_decisions_come_about_as_soon_as_under_counts():
    auto, counts, rejected = auto_rule.sudoku_pace(seed=3)
    assert auto <= 1.5 * counts
    assert rejected >= 0.9


@pytest.mark.parametrize(
    ("case", "rule"),
    [(benchmark("roster"), "rest-after-night"), (benchmark("sat", variables=40, clauses=20), "clause-0")],
)
def test_a_rule_that_stops_holding_is_retracted(case, rule):
    delays, true_ones = auto_rule.retraction(case, rule, seed=5)
    assert 0 < max(delays.values()) <= 30
    assert not true_ones


def test_a_retracted_rule_returns_only_on_new_evidence():
    case, rng = benchmark("sat", variables=20, clauses=4), np.random.default_rng(0)
    (clause,) = case.rules["clause-0"]
    learner = Learner(case.problem)
    history = [*learner.learn_many(*case.examples(20_000, seed=1))]
    history += learner.learn_many(case.without("clause-0").solutions(200, rng))
    assert clause not in learned(learner)
    history += learner.learn_many(*case.examples(40_000, seed=2))
    assert [event.type for event in history if event.constraint == clause] == ["accept", "retract", "accept"]


@pytest.mark.parametrize("junk", [0, 20, 200])
def test_solutions_alone_give_the_model_in_spite_of_random_rows(junk):
    rng = np.random.default_rng(junk)
    order = rng.permutation(2000 + junk)
    rows = np.vstack([SUDOKU.solutions(2000, rng), SUDOKU.non_solutions(junk, rng)])[order]
    learner = Learner(SUDOKU.problem)
    counts = learner.learn_many(rows).counts()
    findings = learner._engine.findings()
    assert learned(learner) == set(SUDOKU.target)
    assert (findings.noise, findings.suspects) == (None, [])
    assert findings.flag_rate == pytest.approx(junk / len(rows), abs=0.01)
    assert counts["reject"] >= 6480
    assert junk or counts == {"accept": 810, "reject": 8910}


@pytest.mark.parametrize("flip", [0.01, 0.1])
def test_noise_and_suspects_match_the_flipped_labels(flip):
    rows, labels = SUDOKU.examples(6000, seed=2, flip=flip)
    flipped = np.flatnonzero(labels != SUDOKU.satisfied(rows))
    learner = Learner(SUDOKU.problem)
    learner.learn_many(rows, labels)
    findings = learner._engine.findings()
    assert [suspect.example for suspect in findings.suspects] == flipped.tolist()
    assert findings.unexplained == np.count_nonzero(~labels[flipped])
    assert findings.noise == pytest.approx(flip, rel=0.3)
    assert learner._engine.progress().noise == pytest.approx(flip, rel=0.3)


def test_zero_noise_rejects_at_the_first_violating_solution():
    rows, labels = SUDOKU.examples(3000, seed=4)
    rows, labels = np.vstack([rows, np.ones((1, 81), rows.dtype)]), np.append(labels, True)
    events = Learner(replace(SUDOKU.problem, test=Rule(noise=0.0))).learn_many(rows, labels)
    rejects = events.of_type("reject")[::40]
    first = [np.argmax(broken & labels) for broken in by_constraint(SUDOKU.problem, rejects, rows)]
    assert [event.example for event in rejects] == first
    assert events.counts() == {"accept": 810, "retract": 810, "reject": 9720}


def by_constraint(problem, events, rows):
    return np.array(violations(problem, [event.constraint for event in events], rows))


def test_events_carry_the_counts_at_their_own_example():
    rows, labels = SUDOKU.examples(2500, seed=6, flip=0.002)
    events = Learner(SUDOKU.problem).learn_many(rows, labels)
    chosen = events.of_type("accept")[::20] + events.of_type("reject")[::200]
    for event, broken in zip(chosen, by_constraint(SUDOKU.problem, chosen, rows), strict=True):
        seen = slice(event.example + 1)
        assert (event.a, event.r) == ((broken & ~labels)[seen].sum(), (broken & labels)[seen].sum())
    assert len({event.example for event in events.of_type("accept")}) > 50


def test_repeats_are_no_evidence():
    rows = SUDOKU.solutions(5, np.random.default_rng(0))
    once, often = Learner(SUDOKU.problem), Learner(SUDOKU.problem)
    once.learn_many(rows)
    assert not often.learn_many(np.tile(rows, (4000, 1))).of_type("accept")
    assert learned(often) == learned(once)
    assert often._engine.findings().repeats == 19_995
    assert "Too little data" in often._engine.findings().notes[0]


def test_rows_that_recur_under_both_labels_count_under_the_commoner():
    case = benchmark("sat", variables=10, clauses=3)
    learner = Learner(case.problem)
    learner.learn_many(*case.examples(30_000, seed=1, flip=0.05))
    assert set(case.target) <= learned(learner)
    assert all(map(case.implies, learned(learner)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("with_non_solutions", [False, True])
def test_chance_regularities_stay_out(seed, with_non_solutions):
    rng = np.random.default_rng(seed)
    rows = np.hstack([rng.binomial(60, 0.4, (300, 6)), rng.random((300, 12)) < 0.1])
    labels = np.ones(300, bool)
    if with_non_solutions:  # these are like the solutions, so nothing in the bias tells them apart
        labels = rng.random(300) < 0.7
    variables = {"x": {"shape": [6], "domain": [0, 60]}, "on": {"shape": [12], "type": "bool"}}
    assert not learned(learn(variables, rows, labels))


def test_a_bound_that_solutions_crowd_up_to_is_learned():
    rows = np.random.default_rng(0).integers(0, [13, 41, 41], (1500, 3))
    variables = {name: {"domain": [0, 40]} for name in ("hours", "b", "c")}
    assert learn(variables, rows).model().compact == ["hours <= 12"]


def test_a_bound_that_only_non_solutions_reveal_is_learned():
    rows = np.random.default_rng(0).binomial(40, 0.5, (4000, 3))
    variables = {name: {"domain": [0, 40]} for name in ("hours", "b", "c")}
    assert learn(variables, rows, rows[:, 0] <= 25).model().compact == ["hours <= 25"]


@pytest.mark.parametrize("non_solutions", [0, 75])
def test_patterns_pool_evidence_that_no_single_rule_has(non_solutions):
    def safe(queens):
        return all(abs(a - b) != j - i for (i, a), (j, b) in itertools.combinations(enumerate(queens), 2))

    boards = np.array(list(itertools.permutations(range(8))))
    valid = np.array([safe(board) for board in boards.tolist()])
    solutions, rng = boards[valid][np.arange(92) % 5 > 0], np.random.default_rng(0)
    rows = np.vstack([solutions, rng.choice(boards[~valid], non_solutions)])
    learner = learn({"q": {"shape": [8], "domain": [0, 7]}}, rows, np.arange(len(rows)) < len(solutions))
    assert np.array_equal(learner.model().check(boards).satisfied, valid)


@pytest.mark.parametrize("name", ["sudoku", "sat", "huge", "roster"])
def test_batching_restarts_threads_and_questions_change_no_event(name):
    case = benchmark("sat", variables=150) if name == "huge" else benchmark(name)
    problem = replace(case.problem, bias=()) if name == "roster" else case.problem
    rows, labels = case.examples(5000, seed=8, flip=0.02, order="bursts")
    rows[4000:4300], labels[4000:4300] = rows[100:400], labels[100:400]
    whole = Learner(problem, threads=1)
    expected = list(whole.learn_many(rows, labels))
    rng, learner, events = np.random.default_rng(1), Learner(problem, threads=3), []
    cuts = np.sort(np.append(rng.integers(5000, size=60), np.arange(1000, 1100)))
    for number, batch in enumerate(zip(np.split(rows, cuts), np.split(labels, cuts), strict=True)):
        events += learner.learn_many(*batch)
        if number % 23 == 0:
            learner._engine.findings()
        if number % 17 == 5:
            snapshot, learner = learner._engine.snapshot(), Learner(problem)
            learner._engine.restore(snapshot)
    assert events == expected
    assert any(event.type == "accept" for event in events)
    assert learner._engine.findings().constraints == whole._engine.findings().constraints


@pytest.mark.parametrize("flip", [0, 0.05])
@pytest.mark.parametrize(
    "case", [SUDOKU, benchmark("sat", variables=40, clauses=20), benchmark("sat", variables=150)]
)
def test_three_shards_end_with_the_model_of_one_instance(case, flip):
    examples = case.examples(12_000, seed=9, flip=flip)
    whole, *shards = (Learner(case.problem, shard=shard) for shard in [(0, 1), (0, 3), (1, 3), (2, 3)])
    for learner in (whole, *shards):
        learner.learn_many(*examples)
    assert {
        found.constraint for found in Engine.merged_findings([shard._engine for shard in shards]).constraints
    } == learned(whole)


def test_a_very_common_solution_is_never_a_wrong_label():
    rng = np.random.default_rng(0)
    rows = rng.integers(1, 101, (5000, 4)) * (rng.random((5000, 4)) < 0.05)
    assert not learned(learn({name: {"domain": [0, 100]} for name in "abcd"}, rows))


def test_the_thin_tail_of_a_skewed_column_is_not_noise():
    rows = np.random.default_rng(0).lognormal(3, 1, (5000, 4))
    model = learn({name: {"type": "real"} for name in "abcd"}, rows).model()
    assert model.check(rows).satisfied.all()
    assert not model.accepted_only().constraints


def test_values_beside_a_peak_are_not_holes():
    rng = np.random.default_rng(0)
    rows = np.where(
        rng.random((500, 3)) < 0.9, 5 * rng.integers(0, 21, (500, 3)), rng.integers(0, 101, (500, 3))
    )
    assert not learned(learn({name: {"domain": [0, 100]} for name in "abc"}, rows))


@pytest.mark.parametrize("flip", [0.02, 0.1])
@pytest.mark.parametrize("case", [SUDOKU, benchmark("sat", variables=40, clauses=10)])
def test_noise_that_begins_later_retracts_nothing(case, flip):
    learner = Learner(case.problem)
    assert learner.learn_many(*case.examples(20_000, seed=1)).of_type("accept")
    assert not learner.learn_many(*case.examples(20_000, seed=2, flip=flip)).of_type("retract")


def test_a_change_of_every_rule_is_not_taken_for_noise():
    learner = Learner(SUDOKU.problem)
    learner.learn_many(*SUDOKU.examples(5000))
    events = learner.learn_many(SUDOKU.non_solutions(500, np.random.default_rng(0)))
    assert events.counts()["retract"] == 810


@pytest.mark.parametrize("variables", [9, 13])
def test_a_rule_is_retracted_even_where_every_row_has_been_seen(variables):
    delays, true_ones = auto_rule.retraction(
        benchmark("sat", variables=variables, clauses=3), "clause-0", seed=1
    )
    assert 0 < max(delays.values()) <= 30
    assert not true_ones


def test_retractions_fall_on_the_same_example_whatever_the_batching():
    case = benchmark("roster")
    parts = (
        case.examples(6000, flip=0.002),
        case.examples(1500, seed=1, flip=0.06),
        case.without("rest-after-night").examples(3000),
    )
    rows, labels = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    expected, learner = Learner(case.problem).learn_many(rows, labels), Learner(case.problem)
    assert expected == [
        e for i in range(0, len(rows), 37) for e in learner.learn_many(rows[i : i + 37], labels[i : i + 37])
    ]
    retracted = expected.of_type("retract")[:5]
    for event, broken in zip(retracted, by_constraint(case.problem, retracted, rows), strict=True):
        seen = slice(event.example + 1)
        assert (event.a, event.r) == ((broken & ~labels)[seen].sum(), (broken & labels)[seen].sum())
    assert retracted


def test_approximations_of_a_rule_outside_the_bias_are_not_taken_for_noisy_rules():
    rows = np.random.default_rng(0).integers(0, 21, (20_000, 3))
    labels = rows[:, 0] + 2 * rows[:, 1] <= rows[:, 2] + 12
    model = learn({name: {"domain": [0, 20]} for name in "abc"}, rows, labels).model()
    assert model.constraints
    assert max(found.r for found in model.constraints) <= 2  # an accepted rule outlives two odd solutions
    assert model.findings.noise < 0.001


@pytest.mark.parametrize("flip", [0, 0.05])
@pytest.mark.parametrize(
    ("variable", "high", "rule"),
    [
        ({"shape": [4], "type": "bool"}, 1, lambda x: x[:, 0] | x[:, 1] > 0),
        ({"shape": [2], "domain": [0, 8]}, 8, lambda x: x[:, 0] < x[:, 1]),
    ],
)
def test_rules_are_accepted_once_every_possible_row_has_been_seen(variable, high, rule, flip):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, high + 1, (4000, *variable["shape"]))
    model = learn({"x": variable}, rows, rule(rows) ^ (rng.random(4000) < flip)).model()
    assert np.array_equal(model.accepted_only().check(rows).satisfied, rule(rows))
    assert not model.findings.notes
