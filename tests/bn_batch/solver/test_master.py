import numpy as np
import pytest

from bn_batch import Tuning, learn
from bn_batch.solver.cuts import no_cuts
from bn_batch.solver.effort import Effort
from bn_batch.solver.incumbent import Incumbent
from bn_batch.solver.master import Master
from bn_batch.solver.plugins import MasterSolve
from bn_batch.solver.pool import Pool
from bn_batch.solver.pricing import Pricing
from bn_batch.solver.problem import Scoreboard
from bn_batch.solver.workers import Workers
from tests.bn_batch import reference
from tests.bn_batch.solver.test_search import problem_for


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("score", ["bic", "bic-g"])
def test_farkas_pricing_repairs_a_node_that_its_columns_cannot_satisfy(score, seed, monkeypatch):
    """The only columns are empty parent sets, and the node requires two arrows of the best network."""
    table = reference.random_table(seed, score, 5, 500, density=0.9)
    problem, status, pool = problem_for(table, score), Scoreboard(), Pool(5)
    pool.add(problem.families(problem.required))
    incumbent = Incumbent(pool, status.stop, lambda cost: None)
    incumbent.try_order(np.arange(5))
    monkeypatch.setattr(incumbent, "try_lp", lambda *_: None)
    master = Master(pool.families, problem.allowed, incumbent, pricing=True)
    parents = learn(table, score=score).parents
    best = np.array([[name in parents[child] for name in table] for child in table])
    for arrow in np.flatnonzero(best[master.arrows])[:2]:
        master.model.chgVarUb(master.absent[arrow], 0)
    effort = Effort(Tuning(listing_limit=0), status, Workers(problem.scorer), status.raise_bound)
    pricing = Pricing(problem, incumbent, effort, None)
    assert MasterSolve(master, no_cuts(5), incumbent, pricing, effort).solve()
    assert status.counters.farkas_rounds > 0
    assert -incumbent.cost == pytest.approx(reference.best_score(table, score))
