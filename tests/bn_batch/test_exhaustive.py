"""The solver against exhaustive search."""

from itertools import product

import numpy as np
import pytest

from bn_batch import Tuning, learn
from bn_batch.options import SCORES
from tests.bn_batch import reference

PRICING_ONLY = {"listing_limit": 0, "matroid_cuts": False}


def check(table, score, expected, require=(), forbid=(), **options):
    result = learn(table, score=score, require=require, forbid=forbid, **options)
    assert result.status == "optimal"
    assert result.score == pytest.approx(expected, abs=1e-5)
    assert (result.bound, result.gap) == (result.score, 0)
    assert reference.is_acyclic(result.parents)
    rescored = reference.network_score(table, result.parents, score, options.get("penalty"))
    assert rescored == pytest.approx(expected, abs=1e-5)
    assert all(parent in result.parents[child] for parent, child in require)
    assert not any(parent in result.parents[child] for parent, child in forbid)
    return result


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("score", SCORES)
def test_every_setting_finds_the_optimum(score, seed):
    table = reference.random_table(seed, score, variables=5 + seed % 3, rows=(60, 400)[seed % 2])
    require, forbid = reference.random_arrows(seed, table) if seed >= 2 else ((), ())
    limits = {"require": require, "forbid": forbid, "max_parents": 2 if seed == 5 else None}
    if score.startswith("l0"):
        limits["penalty"] = 1.0 + seed
    expected = reference.best_score(table, score, **limits)
    check(table, score, expected, **limits)
    assert check(table, score, expected, method="scip", **limits).method == "scip"
    for size, delay, extra in product((0, 1), (True, False), ({}, PRICING_ONLY)):
        tuning = Tuning(start_size=size, delay_pricing=delay, **extra)
        check(table, score, expected, method="scip", tuning=tuning, **limits)


@pytest.mark.parametrize("delay", [True, False])
def test_branching_prices_and_propagates_below_the_root(delay):
    """With plain cluster cuts alone, dense data leaves a gap at the root."""
    totals = dict.fromkeys(("nodes", "priced_below_root", "arrows_propagated"), 0)
    for seed in range(4):
        table = reference.random_table(seed, "bic-g", variables=7, rows=300, density=0.9)
        tuning = Tuning(start_size=0, delay_pricing=delay, **PRICING_ONLY)
        result = check(table, "bic-g", reference.best_score(table, "bic-g"), method="scip", tuning=tuning)
        for name in totals:
            totals[name] += getattr(result.counters, name)
    assert totals["nodes"] > 8
    assert min(totals.values()) > 0, totals


@pytest.mark.parametrize("score", ["bic", "bdeu", "bic-g", "bge"])
def test_methods_agree_on_larger_tables(score):
    for seed in range(3):
        table = reference.random_table(seed, score, variables=12, rows=300, density=0.25)
        tunings = Tuning(), Tuning(start_size=1), Tuning(start_size=1, listing_limit=0)
        scores = [learn(table, score=score, method="scip", tuning=tuning).score for tuning in tunings]
        by_subsets = learn(table, score=score)
        assert by_subsets.method == "dp"
        assert scores == pytest.approx([by_subsets.score] * 3, abs=1e-5)


@pytest.mark.parametrize("score", ["bic-g", "l0-log", "l0-sse"])
def test_the_published_pricer_agrees(score):
    table = reference.random_table(3, score, variables=5, rows=200, density=0.8)
    tuning = Tuning(start_size=0, pricer="nonlinear")
    result = check(table, score, reference.best_score(table, score), method="scip", tuning=tuning)
    assert result.counters.searches > 0
    assert result.counters.families_priced > 0


@pytest.mark.parametrize("score", ["bic", "bic-g"])
def test_more_variables_than_a_word_has_bits(score):
    """Blocks with no arrows allowed between them: the optimum is the sum of theirs."""
    blocks = [
        {f"{name}_{block}": column for name, column in reference.random_table(block, score, 5, 200).items()}
        for block in range(14)
    ]
    whole = {name: column for block in blocks for name, column in block.items()}
    table = {name: whole[name] for name in np.random.default_rng(0).permutation(list(whole)).tolist()}
    forbid = [(a, b) for a in table for b in table if a.split("_")[1] != b.split("_")[1]]
    expected = sum(reference.best_score(block, score) for block in blocks)
    check(table, score, expected, forbid=forbid)
    check(table, score, expected, forbid=forbid, method="scip", tuning=Tuning(start_size=1))
