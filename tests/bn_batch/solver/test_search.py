"""The exact pricer and the cuts against plain enumeration."""

from itertools import permutations

import numpy as np
import pytest

from bn_batch.arrow import columns_of
from bn_batch.common.tables.reading import as_arrow
from bn_batch.data import prepare
from bn_batch.limits import limited_problem
from bn_batch.options import SCORES, Tuning
from bn_batch.scores.build import scored_problem
from bn_batch.sets import pack, unpack
from bn_batch.solver.cuts import Cuts, Prices, coverage
from bn_batch.solver.effort import Effort
from bn_batch.solver.pool import query_for
from bn_batch.solver.problem import Families, Scoreboard
from bn_batch.solver.search import search
from bn_batch.solver.separation import separate
from bn_batch.solver.workers import Workers
from bn_batch.summarising import summarise
from tests.bn_batch import reference


def problem_for(table, score, require=()):
    data = prepare(summarise(columns_of(as_arrow(table)), score).statistics)
    return scored_problem(data, score, limited_problem(list(table), require, (), None), None, 1.0)[0]


def random_cuts(random, variables, count):
    groups = (1 << random.integers(0, 5, (variables, count)) >> 1).astype(np.uint16)
    return Cuts(groups, random.integers(1, 4, count).astype(np.uint16)).restricted(np.arange(variables))


def plain_value(child, parents, cost, prices):
    value = prices.weight * cost + sum(prices.arrows[child, parent] for parent in parents)
    for groups, rank, toll in zip(prices.cuts.groups.T, prices.cuts.ranks, prices.tolls, strict=True):
        reached = {groups[parent] for parent in parents} - {0}
        value += toll * bool(groups[child] and (groups[child] in reached or len(reached) >= rank))
    return value


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("score", SCORES)
def test_search_misses_no_useful_family(score, seed):
    random = np.random.default_rng(seed)
    table = reference.random_table(seed, score, 9, 3000 if score == "bic" else 200, density=0.3)
    names, required = list(table), (1,) * (seed % 2)
    problem = problem_for(table, score, [("v1", "v0")] * (seed % 2))
    costs = {
        frozenset(parents + required): -reference.local_score(
            table, "v0", [names[p] for p in parents + required], score
        )
        for parents in reference.subsets(range(1 + len(required), 9))
    }
    useful = [one for one in costs if all(costs[one] < costs[other] - 1e-7 for other in costs if other < one)]
    cuts = random_cuts(random, 9, 12)
    for weight, slack, budget in (
        (1.0, 0.0, np.inf),
        (1.0, 15.0, np.inf),
        (1.0, np.inf, np.inf),
        (0.0, 1.0, np.inf),
        (1.0, 0.0, 0.0),
    ):
        prices = Prices(weight, random.normal(0, 2, (9, 9)), cuts, random.exponential(5, len(cuts.ranks)))
        query = query_for(problem, 0)._replace(slack=slack, budget=budget)
        found = search(problem.scorer, query, prices, 1000, np.zeros(1, np.int64))
        sets = [frozenset(np.flatnonzero(row)) for row in unpack(found.families.masks, 9)]
        assert found.families.costs == pytest.approx([costs[parents] for parents in sets])
        missed = [
            plain_value(0, parents, costs[parents], prices) for parents in useful if parents not in sets
        ]
        assert min(missed, default=np.inf) >= found.rest - 1e-7
        if budget:
            best = min(plain_value(0, parents, costs[parents], prices) for parents in sets)
            assert found.rest == pytest.approx(best + slack)


@pytest.mark.parametrize("score", ["bic", "bdeu"])
@pytest.mark.parametrize("levels", [2, 7, 40, 300])
def test_counting_at_every_table_size(score, levels):
    """From bit sets with heavy weights to hashed cells."""
    random = np.random.default_rng(levels)
    table = {f"v{place}": random.zipf(1.3, 2000) % levels for place in range(7)}
    problem = problem_for(table, score)
    for _ in range(25):
        flags = random.random(7) < 0.5
        flags[child := random.integers(7)] = False
        expected = reference.local_score(table, f"v{child}", [f"v{p}" for p in np.flatnonzero(flags)], score)
        assert -problem.cost(child, flags) == pytest.approx(expected)


def test_no_acyclic_network_violates_a_cut():
    cuts = random_cuts(np.random.default_rng(0), 5, 300)
    most = np.zeros(len(cuts.ranks), int)
    for order in map(np.array, permutations(range(5))):
        complete = Families(np.arange(5), pack(order < order[:, None]), np.zeros(5))
        most = np.maximum(most, coverage(complete, cuts).sum(axis=0))
    assert (most == cuts.limits).all()


@pytest.mark.parametrize("length", [2, 3, 90])
def test_a_cycle_of_any_length_is_cut(length):
    arrows = np.eye(100, k=-1, dtype=bool)
    arrows[0, length - 1] = True
    network = Families(np.arange(100), pack(arrows), np.zeros(100))
    effort = Effort(Tuning(), Scoreboard(), Workers(None), print)
    cuts, violations = separate(network, np.ones(100), 100, np.zeros(1), np.random.default_rng(0), effort)
    assert len(violations)
    assert (coverage(network, cuts).sum(axis=0) - cuts.limits == violations).all()
