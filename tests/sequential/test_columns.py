"""Counts of violations, against each candidate's own text."""

import numpy as np

from stream_acq import Problem, Variable
from stream_acq.expression import parse
from stream_acq.sequential.columns import Evaluator
from stream_acq.sequential.engine import Engine


def test_a_long_block_of_reals_counts_as_its_rows_do_one_by_one():
    """Its extremes settle the candidates that it is far from breaking."""
    bias = ({"family": "compare"}, {"family": "bound", "constants": [-1, 0, 1, 2, 5]})
    problem = Problem("reals", [Variable(name, "real", optional=True) for name in "abcd"], bias)
    rows = np.random.default_rng(0).integers(0, 3, (1000, 4)) + np.array([0.0, 2, 5, np.nan])
    rows[::7, 0], rows[-1, 2] = np.nan, 4
    engine = Engine(problem)
    indices = np.arange(engine.bias.size)
    codes = engine.bias.codes(indices)
    plain = [
        np.count_nonzero(~parse(text, problem).holds(rows)) for text, *_ in engine.bias.describe(indices)
    ]
    assert Evaluator(engine._tables, codes).counts(codes, rows).tolist() == plain


def test_reals_are_counted_between_two_values_whether_or_not_the_extremes_reach_them():
    problem = Problem(
        "reals", [Variable(name, "real", optional=True) for name in "ab"], ({"family": "compare"},)
    )
    rows = np.random.default_rng(0).integers(0, 4, (1000, 2)) + np.array([0.0, 5])
    rows[::7, 0], rows[-1] = np.nan, (0, 9)
    low, absolute = np.tile(np.arange(-12.0, 12), 2), np.arange(48) >= 24
    tables = Engine(problem)._tables.counting(low, low + 1, absolute)
    codes = np.array([(test, 0, 1) for test in range(48)], np.int32)
    gaps = np.subtract(*rows.T)[:, None]
    gaps = np.where(absolute, abs(gaps), gaps)
    plain = ((low <= gaps) & (gaps <= low + 1)).sum(axis=0)
    assert Evaluator(tables, codes).counts(codes, rows).tolist() == plain.tolist()
