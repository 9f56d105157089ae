"""Runs that are cut short, repeated or started from an earlier one."""

import _thread
import json
import math
import signal
from unittest import mock

import numpy as np
import pytest

from bn_batch import Tuning, learn
from bn_batch.solver import pricing
from bn_batch.solver.problem import Scoreboard
from bn_batch.solver.solve import Solver
from bn_batch.watch import Stopwatch
from tests.bn_batch import reference


@pytest.mark.parametrize("score", ["bic", "bdeu", "bic-g", "bge", "l0-sse", "bic-cg"])
def test_the_bound_is_true_wherever_the_run_stops(score, monkeypatch):
    table = reference.random_table(4, score, 7, 300, density=0.9)
    optimum = reference.best_score(table, score)
    raise_bound, statuses = Scoreboard.raise_bound, set()
    for steps in (1, 2, 5, 12, 30, 80):
        for tuning in (Tuning(start_size=0, listing_limit=0, matroid_cuts=False), Tuning(matroid_cuts=False)):
            countdown = iter(range(steps, -(10**9), -1))

            def stop_later(status, *bound, countdown=countdown):
                raise_bound(status, *bound)
                status.stop[0] |= next(countdown) <= 1

            monkeypatch.setattr(Scoreboard, "raise_bound", stop_later)
            result = learn(table, score=score, method="scip", tuning=tuning)
            assert result.score - 1e-5 <= optimum <= result.bound + 1e-5 < math.inf
            assert result.score == pytest.approx(reference.network_score(table, result.parents, score))
            statuses.add(result.status)
    assert "time_limit" in statuses


@pytest.mark.parametrize("score", ["bic", "bdeu", "bic-g", "bge", "bic-cg"])
def test_a_time_limit_gives_a_network_and_a_finite_bound(score):
    table = reference.random_table(0, score, 70, 500, density=0.1)
    for limit in (0, 0.5):
        result = learn(table, score=score, time_limit=limit)
        assert result.status == "time_limit"
        assert 0 < result.gap < math.inf
        assert reference.is_acyclic(result.parents)
        assert result.score == pytest.approx(reference.network_score(table, result.parents, score))


@pytest.fixture
def heeding_ctrl_c():
    """A shell's background job starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_returns_the_best_network_so_far(heeding_ctrl_c):
    seen = []

    def interrupt_once_there_is_a_bound(progress):
        if math.isfinite(progress.bound) and not seen:
            seen.append(progress)
            _thread.interrupt_main()

    result = learn(reference.random_table(0, "bic-g", 50, 500), progress=interrupt_once_there_is_a_bound)
    assert result.status == "time_limit"
    assert seen[0].score - 1e-6 <= result.score < result.bound <= seen[0].bound
    assert "interrupted" in result.notes[-1]


def test_by_default_a_run_ends(monkeypatch):
    """On a clock that gains a minute at once."""
    monkeypatch.setattr(Stopwatch, "seconds", 60.0)
    table = reference.random_table(0, "bic-g", 50, 500)
    assert learn(table).status == "time_limit"
    assert learn(table, max_parents=1, time_limit=math.inf).status == "optimal"


@pytest.mark.parametrize("score", ["bic", "bic-g"])
def test_hundreds_of_variables_reach_the_score_of_their_true_network(score):
    """A pedigree: each child has a part of each of two parents. The run ends with the first search."""
    random, table, truth = np.random.default_rng(0), {}, {}
    for child in range(300):
        parents = [f"v{parent}" for parent in random.choice(child, 2, replace=False)] if child >= 60 else []
        if score == "bic":
            column = sum(random.random(2000) < table.get(parent, 1) / 2 for parent in parents or "ab")
        else:
            column = sum(0.6 * table[parent] for parent in parents) + random.normal(size=2000)
        table[f"v{child}"], truth[f"v{child}"] = column, parents
    table = {name: table[name] for name in random.permutation(list(table)).tolist()}
    with mock.patch.object(Solver, "_prove"):
        result = learn(table, score=score, time_limit=None)
    assert result.bound > result.score >= reference.network_score(table, truth, score) - 1e-5


def test_an_error_in_a_callback_comes_out_as_itself(monkeypatch):
    monkeypatch.setattr(pricing.Pricing, "from_pool", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        learn(reference.random_table(0, "bic-g", 6, 200), method="scip")


@pytest.mark.parametrize("method", ["auto", "scip"])
def test_optimal_runs_repeat_exactly(method):
    table = reference.random_table(0, "bic", 14, 1000, density=0.2)
    networks = [learn(table, method=method, time_limit=limit).parents for limit in (None, None, 500)]
    assert networks[0] == networks[1] == networks[2]


def test_the_start_is_kept_on_a_tie_and_dropped_when_beaten():
    a, noise, lone = np.random.default_rng(0).normal(size=(3, 300))
    table = {"a": a, "b": a + noise, "lone": lone}
    for start in ({"a": ["b"], "b": [], "lone": []}, {"a": [], "b": ["a"], "lone": []}):
        assert learn(table, start=start).parents == start
    best = learn(table).score
    for start in ({"a": ["lone"]}, {"a": ["b"], "b": ["a"]}, {"gone": ["a"], "a": ["gone"]}):
        assert learn(table, start=start).score == pytest.approx(best)
    assert learn(table, start={"a": ["b"]}, forbid=[("b", "a")]).parents["b"] == ["a"]


def test_a_warm_start_saves_cuts_and_a_stale_one_is_harmless():
    table = reference.random_table(1, "bic", 16, 2200, density=0.2)
    earlier = learn({name: column[:2000] for name, column in table.items()}, method="scip")
    stored = json.loads(json.dumps(earlier.warm_start))
    cold, warm = (
        learn(table, method="scip"),
        learn(table, method="scip", start=earlier.parents, warm_start=stored),
    )
    assert warm.score == pytest.approx(cold.score, abs=1e-5)
    assert warm.counters.cuts < cold.counters.cuts
    other = reference.random_table(2, "bic-g", 6, 200)
    assert learn(other, method="scip", warm_start=stored).score == pytest.approx(
        reference.best_score(other, "bic-g")
    )
