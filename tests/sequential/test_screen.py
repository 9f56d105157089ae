"""The screen of a huge bias under the default rule."""

import numpy as np
import pytest

from stream_acq.generators import benchmark
from stream_acq.sequential.engine import Engine


def glancing(variables, labelled, shard=(0, 1), device="cpu"):
    """A screen, a sieve that starts with a glance, and the survivors by plain NumPy."""
    case = benchmark("sat", variables=variables, clauses=4)
    engine, (rows, labels) = Engine(case.problem, shard=shard, device=device), case.examples(1600, flip=0.05)
    engine.update(rows[labels | labelled], labels[labels | labelled])
    sieve = next(engine._rule.sieves(rows, labels, forced=False, final=True))
    indices = engine._screen.shard.indices(0, engine.bias.size)
    literals = engine.bias.codes(indices)[:, 1:]  # 2i is x[i], and 2i + 1 its negation

    def violations(rows):
        return (rows[:, literals // 2] == literals % 2).all(axis=2).sum(axis=0)

    r, a, d = map(violations, sieve.groups)
    lead = violations(sieve.solutions[:384]) - violations(sieve.groups[1 if labelled else 2][:128])
    counted = (r <= sieve.most_by_a[a]) | (r <= sieve.most_by_d[d])
    assert (counted & (lead > 8)).any()
    return engine._screen, sieve, indices[counted & (lead <= 8)].tolist()


# Among many shards, each clause gets its own glance; otherwise eight share one.
@pytest.mark.parametrize("shard", [(0, 1), (1, 3), (2, 9)])
@pytest.mark.parametrize("labelled", [False, True])
def test_the_survivors_equal_plain_counting(labelled, shard):
    screen, sieve, expected = glancing(37, labelled, shard)
    assert screen.survivors(sieve, 10**6).tolist() == expected != []
    assert screen.passing(sieve, screen.shard.indices(0, screen.bias.size)).tolist() == expected


def test_rows_with_missing_cells_do_not_count_in_the_screen():
    screen, sieve, _ = glancing(12, True)
    screen.tables = type(screen.tables)(screen.bias.vocabulary, wide=True)
    gaps = sieve._replace(solutions=np.full(sieve.solutions.shape, np.nan))
    assert len(screen.survivors(gaps, 10**6)) == screen.bias.size


def test_a_missing_cell_violates_neither_literal():
    screen, sieve, _ = glancing(12, True)
    screen.tables = type(screen.tables)(screen.bias.vocabulary, wide=True)
    solutions = sieve.solutions.astype(float)
    solutions[::2, 3] = np.nan
    gaps = sieve._replace(solutions=solutions)
    listed = screen.passing(gaps, np.arange(screen.bias.size))
    assert screen.survivors(gaps, 10**6).tolist() == listed.tolist()


def test_a_held_bias_is_screened_at_the_first_checkpoint_that_leaves_few_enough():
    case = benchmark("sat", variables=80, clauses=10)
    engine = Engine(case.problem)
    engine.update(*case.examples(1023))  # the last pause was at 512, with too little room
    assert engine.progress().rejected > 0


def test_wrong_labels_cost_a_screened_bias_none_of_many_clauses():
    case = benchmark("sat", variables=300, clauses=50)
    engine = Engine(case.problem)
    engine.update(*case.examples(5000, seed=1, flip=0.1))
    assert {found.constraint for found in engine.findings().constraints} == set(case.target)
