"""Missing cells, and domains that were only seen, under the default rule."""

from dataclasses import replace

import numpy as np
import pytest

from stream_acq.generators import benchmark
from stream_acq.problem import Problem, Variable
from stream_acq.sequential.engine import Engine

SUDOKU = benchmark("sudoku")


def inferred(problem):
    return replace(problem, bias=(), variables=tuple(replace(v, inferred=True) for v in problem.variables))


def numbers(*names, high=99, **options):
    return Problem("test", tuple(Variable(name, "int", 0, high, **options) for name in names))


def learned(problem, rows, labels=None):
    engine = Engine(problem)
    engine.update(rows, np.ones(len(rows), bool) if labels is None else labels)
    return {
        found.constraint for found in engine.findings().constraints if found.family in ("compare", "bound")
    }


def test_columns_that_are_never_present_together_yield_no_rule():
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 100, (3000, 3)).astype(float)
    rows[np.arange(3000), rng.integers(2, size=3000)] = np.nan
    assert not learned(numbers(*"abc", optional=True), rows)


def test_non_solutions_do_not_speak_for_a_rule_that_no_solution_tries():
    rows, labels = (
        np.random.default_rng(0).integers(0, 100, (3000, 3)).astype(float),
        np.arange(3000) % 2 == 0,
    )
    rows[labels, 0] = np.nan
    assert not learned(numbers(*"abc", optional=True), rows, labels)


def test_a_rule_is_learned_from_the_rows_that_have_its_cells():
    rng = np.random.default_rng(0)
    rows = np.sort(rng.integers(0, 100, (3000, 2))).astype(float)
    rows[rng.random(rows.shape) < 0.5] = np.nan
    assert "a <= b" in learned(numbers(*"ab", optional=True), rows)


@pytest.mark.parametrize("odd", [np.nan, 10, 2.5])
def test_the_type_of_a_batch_changes_no_event(odd):
    problem = replace(inferred(SUDOKU.problem), bias=SUDOKU.problem.bias)
    narrow, labels = SUDOKU.examples(3000)
    narrow[2000:2200], labels[2000:2200] = narrow[:200], labels[:200]
    rows = narrow.astype(float)
    rows[700, 5] = odd
    whole, engine, events = Engine(problem), Engine(problem), []
    for start in range(0, 3000, 50):
        events += engine.update(
            (rows if start == 700 else narrow)[start : start + 50], labels[start : start + 50]
        )
        if start in (300, 900):
            snapshot, engine = engine.snapshot(), Engine(problem)
            engine.restore(snapshot)
    assert events == whole.update(rows, labels)
    assert engine.findings().repeats == whole.findings().repeats == 200
    assert set(engine.accepted_texts()) == set(SUDOKU.target)


def test_the_ends_of_an_inferred_domain_are_candidates():
    rules = learned(inferred(SUDOKU.problem), SUDOKU.solutions(1000, np.random.default_rng(0)))
    assert all(f"{cell.name} {end}" in rules for cell in SUDOKU.problem.cells for end in (">= 1", "<= 9"))


def test_a_thin_tail_is_no_end():
    rows = np.random.default_rng(0).binomial(80, 0.5, (3000, 1)).astype(np.int8)
    variable = Variable("x", "int", int(rows.min()), int(rows.max()), inferred=True)
    assert not learned(Problem("test", (variable,)), rows)
