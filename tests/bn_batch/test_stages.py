"""Stages, tiers and threads against exhaustive search."""

from dataclasses import replace
from itertools import count, product
from unittest import mock

import numpy as np
import pytest

from bn_batch import Tuning, learn
from bn_batch.common.errors import InputError
from bn_batch.sets import pack
from bn_batch.solver import dynamic, forest, proof
from bn_batch.solver.pool import Pool
from bn_batch.solver.problem import Families, Scoreboard
from bn_batch.solver.workers import Workers
from tests.bn_batch import reference
from tests.bn_batch.test_exhaustive import PRICING_ONLY, check

STAGED = (
    Tuning(staged=True),
    Tuning(staged=True, start_size=0),
    Tuning(staged=True, start_size=0, **PRICING_ONLY),
)


@pytest.mark.parametrize("score", ["bic", "bdeu", "bic-g", "bge", "bic-cg"])
def test_what_a_stage_claims_is_true_wherever_the_run_stops(score, monkeypatch):
    table = reference.random_table(4, score, 7, 1000, density=0.9)
    optima = [reference.best_score(table, score, max_parents=most) for most in range(7)]
    raise_bound, stages = Scoreboard.raise_bound, set()
    for (tuning, method), steps in product(
        zip(STAGED, ("auto", "scip", "scip"), strict=True), (1, 6, 12, 25, 50, 10**9)
    ):
        calls = count(1)

        def stop_later(status, *bound, calls=calls, steps=steps):
            raise_bound(status, *bound)
            status.stop[0] |= next(calls) >= steps

        monkeypatch.setattr(Scoreboard, "raise_bound", stop_later)
        result = learn(table, score=score, method=method, tuning=tuning)
        assert result.score == pytest.approx(reference.network_score(table, result.parents, score))
        assert optima[result.proved_parents] <= result.score + 1e-5
        assert optima[min(6, result.proved_parents + 1)] <= result.score + result.next_gap + 1e-5
        assert optima[6] <= result.bound + 1e-5
        assert result.next_gap <= result.gap + 1e-9
        assert (result.status == "optimal") == (result.proved_parents == 6)
        stages.add(result.proved_parents)
    assert {0, 6} < stages


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("score", ["bic", "bdeu", "bic-g", "bic-cg"])
def test_tiers_and_required_arrows_in_stages(score, seed):
    table = reference.random_table(seed, score, 7, 300, density=0.8)
    tiers = [["v3", "v0"], ["v5"], ["v1", "v2"]]
    backwards = [
        (a, b) for late in range(3) for early in range(late) for a in tiers[late] for b in tiers[early]
    ]
    require = [("v3", "v1"), ("v5", "v1")] * (seed == 1)
    limits = {"require": require, "max_parents": 3 if seed == 2 else None}
    expected = reference.best_score(table, score, forbid=backwards, **limits)
    for tuning, method in product((Tuning(), *STAGED), ("auto", "scip")):
        result = check(table, score, expected, tiers=tiers, tuning=tuning, method=method, **limits)
        assert not any(parent in result.parents[child] for parent, child in backwards)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"tiers": [["v0"], ["v9"]]}, "a tier names v9"),
        ({"tiers": [["v0"], ["v1", "v0"]]}, "more than one tier: v0"),
        ({"tiers": ["v0", "v1"]}, "a list of columns"),
        ({"tiers": [["v0"], ["v1"]], "require": [("v1", "v0")]}, "earlier tier: v1 -> v0"),
    ],
)
def test_bad_tiers_are_named(limits, message):
    with pytest.raises(InputError, match=message):
        learn(reference.random_table(0, "bic", 4, 50), **limits)


@pytest.mark.parametrize("score", ["bic", "bdeu", "bic-g", "bic-cg"])
def test_any_number_of_threads_takes_the_same_steps(score):
    small, large = (reference.random_table(1, score, size, 300, density=2.5 / size) for size in (7, 18))
    expected = reference.best_score(small, score)
    for method, tuning in zip(("auto", "scip", "scip"), (Tuning(), *STAGED[:2]), strict=True):
        runs = []
        for threads in (1, 2, 5):
            options = {"method": method, "tuning": replace(tuning, threads=threads)}
            check(small, score, expected, **options)
            result = learn(large, score=score, max_parents=3, **options)
            runs.append((result.status, result.score, result.parents, result.counters))
        assert runs[0] == runs[1] == runs[2]


def test_a_stage_far_below_the_best_network_is_proved_at_its_root():
    table = reference.random_table(0, "bic-g", 7, 2000, density=0.9)
    best, tuning = learn(table), Tuning(staged=True, start_size=0)
    with mock.patch.object(proof, "Master", wraps=proof.Master) as master:
        learn(table, start=best.parents, method="scip", tuning=tuning)
    assert not any(call.args[1].any() for call in master.call_args_list if call.kwargs["pricing"])


def test_a_hopeless_tree_is_built_only_without_a_time_limit(monkeypatch):
    monkeypatch.setattr(proof, "_MOST_ARROWS", 0)
    table = reference.random_table(0, "bic-g", 7, 300, density=0.9)
    options = {"method": "scip", "tuning": Tuning(start_size=0, **PRICING_ONLY)}
    assert check(
        table, "bic-g", reference.best_score(table, "bic-g"), time_limit=None, **options
    ).counters.nodes
    assert not learn(table, time_limit=0.5, **options).counters.nodes


@pytest.mark.parametrize("seed", range(20))
def test_the_best_forest(seed):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(8, 8)) - 2 * np.eye(8)  # [child, parent]; the diagonal is no parent
    scores = np.round(scores + seed % 2 * scores.T, 1)
    flags = np.tile(np.eye(8, dtype=bool), (8, 1)) & ~np.eye(8, dtype=bool).reshape(-1, 1)
    order = forest.best_order(Families(np.arange(64) // 8, pack(flags), -scores.ravel()), 8)
    reached = sum(scores[child, order[: place + 1]].max() for place, child in enumerate(order))
    expected = reference.best_of(
        range(8), lambda child, parents: scores[child, (*parents, child)[0]], max_parents=1
    )
    assert reached == pytest.approx(expected)


@pytest.mark.parametrize("variables", [16, 27])
def test_dropping_subsets_loses_no_optimum(variables):
    """Groups of variables that share no arrow, shuffled so that each spans the blocks."""
    random, scores, expected = np.random.default_rng(variables), {}, 0.0
    for group in np.array_split(random.permutation(variables), variables // 8):
        for child in group.tolist():
            for parents in reference.subsets([other for other in group.tolist() if other != child], 2):
                scores[child, parents] = random.normal(len(parents), 1)
        expected += reference.best_of(group.tolist(), lambda *family: scores[family], max_parents=2)
    flags = np.array([np.isin(np.arange(variables), parents) for _, parents in scores])
    listed = Families(np.array([child for child, _ in scores]), pack(flags), -np.array(list(scores.values())))
    families, running = Pool.complete(variables, listed).families, np.zeros(1, np.int64)
    order = dynamic.best_order(families, variables, 1 - expected, Workers(None), running).tolist()
    reached = sum(
        max(
            score
            for (child, parents), score in scores.items()
            if child == last and set(parents) <= set(order[:place])
        )
        for place, last in enumerate(order)
    )
    assert reached == pytest.approx(expected)
    assert not len(dynamic.best_order(families, variables, -expected - 1e-6, Workers(None), running))
