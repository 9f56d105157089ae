"""The core of `auto` against plain NumPy and plain loops, which share no code with its kernels."""

import math
from itertools import pairwise

import numpy as np
import pytest

from stream_acq.problem import Problem, Variable
from stream_acq.sequential.auto import docket, watch
from stream_acq.sequential.auto.accepting import at_most
from stream_acq.sequential.auto.sweep import Excuses, Violations
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.columns import Evaluator
from stream_acq.sequential.engine import Engine
from stream_acq.sequential.events import ACCEPT, RETRACT
from stream_acq.sequential.stored import Block
from tests.reference import outcomes

CELLS = 12


def candidates(rows):
    """An engine whose candidates are `x[i] == 0`, and what each row says of each (None if missing)."""
    variable = Variable("x", "int", 0, 5, (CELLS,), optional=True)
    engine = Engine(Problem("test", (variable,), ({"family": "bound", "relations": "==", "constants": 0},)))
    texts = [text for text, *_ in engine.bias.describe(np.arange(CELLS))]
    return engine, outcomes(engine.problem, texts, rows)


def nats(r, a, share):
    """The log-likelihood ratio of r's share of r + a against `share`."""
    return sum(n * math.log(n / ((r + a) * p)) for n, p in ((r, share), (a, 1 - share)) if n)


def plain_excuse(broken, weights, order, excuses):
    noise, _, allowance, budget, accepted, clear = excuses
    left, held, spent = [np.ones(group.shape[1], bool) for group in broken[:2]], set(), 0
    for c in [*order, *order]:
        new = [group[c] & rows for group, rows in zip(broken, left, strict=False)]
        r, a, usual = new[0].sum(), new[1].sum(), left[0].sum() / (left[0].sum() + left[1].sum() + 0.5)
        if c in held or (r > (r + a) * noise and nats(r, a, noise) > 8 * (1 + accepted[c])):
            continue
        if r and not (noise < usual and noise**r * (1 - noise) ** a > usual**r * (1 - usual) ** a):
            weight = weights[new[0]].sum()
            if weight > allowance[c] or spent + weight > ((budget**0.5 + 1) ** 2 if accepted[c] else budget):
                continue
            spent += weight
        held.add(c)
        n, m = map(sum, left)
        if not r or clear[c] or (r * m < a * n and nats(r, a, n / (n + m)) >= 8):
            left = [rows & ~gone for rows, gone in zip(left, new, strict=True)]
    return held


def plain_credit(broken, order, needed):
    left, kept = [np.ones(group.shape[1], bool) for group in broken], set()
    for c in order:
        (r, *others), (n, *sizes) = (
            [(g[c] & rows).sum() for g, rows in zip(broken, left, strict=True)],
            map(sum, left),
        )
        lower = [nats(r, k, n / (n + m)) for k, m in zip(others, sizes, strict=True) if r * m < k * n]
        if max(lower, default=0) >= needed[c]:
            kept.add(c)
            left = [rows & ~group[c] for group, rows in zip(broken, left, strict=True)]
    return kept


@pytest.mark.parametrize("seed", range(20))
def test_explaining_away_equals_its_twin(seed):
    rng = np.random.default_rng(seed)
    sizes, scales = rng.integers(100, 400, 3), (0.03, 0.1, 0.1)
    groups = [
        1.0 * (rng.random((n, CELLS)) < p * rng.random(CELLS)) for n, p in zip(sizes, scales, strict=True)
    ]
    sightings = rng.integers(1, 4, sizes[0])
    sample = Sample(*groups, np.arange(sizes[0]), np.arange(sizes[1]), sightings, 0.0, (1, 1))
    engine, _ = candidates(groups[0][:0])
    codes, broken = engine.bias.codes(np.arange(CELLS)), [rows.T > 0 for rows in groups]
    violations, order = Violations(Evaluator(engine._tables, codes), codes, sample, 1), rng.permutation(CELLS)
    excuses = Excuses(
        rng.uniform(0.02, 0.3), True, 6 * rng.random(CELLS), 12.0, *rng.random((2, CELLS)) < 0.3
    )
    held = violations.excuse(order, violations.everything, excuses)
    assert set(np.flatnonzero(held)) == plain_excuse(broken, sightings / sightings.mean(), order, excuses)
    needed = 5 * rng.random(CELLS)
    kept = violations.credit(order, needed, np.ones(CELLS)).kept
    assert set(np.flatnonzero(kept)) == plain_credit(broken, order, needed)


def plain_watch(said, labels, counted, due, jump):
    """One rule's events, as `(example, type, a, r)`."""
    events, a, r, trials, clock, height, accepted = [], 0, 0, 0, 0, 0, False
    for example, (violated, solution, fresh) in enumerate(zip(said, labels, counted, strict=True)):
        clock += solution
        height = max(height - solution, 0)
        if violated is None or not fresh:
            continue
        a, r, trials = a + (violated and not solution), r + (violated and solution), trials + solution
        if not accepted and solution and not r and trials == due:
            accepted = True
            events.append((example, ACCEPT, a, r))
        elif accepted and solution and violated and (height := height + jump) >= 16 * jump:
            return [*events, (example, RETRACT, a, r)]
    return events


@pytest.mark.parametrize("seed", range(10))
def test_accepts_and_retractions_equal_their_twin(seed):
    rng, count = np.random.default_rng(seed), 1500
    rates = np.where(
        np.arange(count)[:, None] < rng.integers(100, count, CELLS), 0.003, 0.4 * rng.random(CELLS)
    )
    rows = np.where(rng.random((count, CELLS)) < 0.1, np.nan, rng.random((count, CELLS)) < rates)
    labels, counted = rng.random((2, count)) < 0.8
    engine, said = candidates(rows)
    tested, entries = docket.Docket(engine._screen), docket.new_entries(np.arange(CELLS), watch.PROVISIONAL)
    entries["due"], entries["jump"] = rng.integers(1, 200, CELLS), rng.integers(5, 60, CELLS)
    entries["spacing"] = count  # never taken for a rise of the noise
    tested.replace(entries)
    found, cuts = [], np.unique([0, count, *rng.integers(count, size=6)])
    for start, stop in pairwise(cuts):
        some, none = slice(start, stop), np.zeros(stop - start, bool)
        block = Block(rows[some], labels[some], counted[some], none, int(start), 0, int(labels[:start].sum()))
        found += [row for table in tested.advance(block, None, None) for row in table.tolist()]
    for c, entry in enumerate(entries):
        expected = plain_watch(said[c], labels.tolist(), counted, entry["due"], entry["jump"])
        assert [(example, kind, a, r) for example, kind, index, a, r, _ in found if index == c] == expected
    assert {row[1] for row in found} == {ACCEPT, RETRACT}


@pytest.mark.parametrize("rate", [0.002, 0.05, 0.4])
def test_a_bound_is_seldom_wrong_however_often_it_is_looked_at(rate):
    exceptions = (np.random.default_rng(0).random((400, 3000)) < rate).cumsum(axis=1)
    bounds = at_most(exceptions, np.arange(1, 3001), np.log([20.0]))
    assert (bounds < rate).any(axis=1).mean() <= 1 / 20
    assert np.median(bounds[:, -1]) < 2 * rate + 0.01
