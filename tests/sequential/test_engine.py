import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from stream_acq import InputError, Learner
from stream_acq.generators import benchmark
from stream_acq.problem import Rule

SUDOKU = benchmark("sudoku")

WARM_UP = """
import gc
from dataclasses import replace
from numba.core.dispatcher import Dispatcher
from stream_acq import Learner
from stream_acq.generators import benchmark

def loaded():
    kernels = [thing for thing in gc.get_objects() if isinstance(thing, Dispatcher)]
    return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}

for case, bias in ((benchmark("roster"), ()), (benchmark("sat", variables=150), None)):
    rows, labels = case.examples(4000, flip=0.02)
    rows[-9:], labels[-9:] = rows[:9], ~labels[:9]
    rows.flags.writeable = False
    learner = Learner(case.problem if bias is None else replace(case.problem, bias=bias))
    learner._engine.warm_up()
    assert learner._engine.examples == 0
    before = loaded()
    list(learner._engine.update(rows, labels))
    learner._engine.findings()
    assert loaded() == before, loaded() - before
"""


def test_nothing_is_compiled_after_the_warm_up():
    result = subprocess.run([sys.executable, "-c", WARM_UP], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_one_at_a_time_equals_many_and_leaves_the_input_alone():
    rows, labels = SUDOKU.examples(400)
    original, one = rows.copy(), Learner(SUDOKU.problem)
    events = [e for row, label in zip(rows, labels, strict=True) for e in one.learn_one(row, label)]
    assert events == Learner(SUDOKU.problem).learn_many(rows, labels)
    assert [event["seq"] for event in events] == list(range(len(events))) != []
    assert np.array_equal(rows, original)


def test_a_new_epoch_opens_with_a_reset():
    events = Learner(SUDOKU.problem, epoch=2, first_seq=50).learn_many(*SUDOKU.examples(200))
    assert (events[0].type, events[0].seq, events[-1].epoch) == ("reset", 50, 2)


def test_a_snapshot_of_another_rule_is_refused():
    snapshot = Learner(SUDOKU.problem)._engine.snapshot()
    with pytest.raises(InputError, match="another bias, rule"):
        Learner(replace(SUDOKU.problem, test=Rule("counts")))._engine.restore(snapshot)


def test_a_bias_that_cannot_fit_is_refused_before_it_is_stored():
    case = benchmark("sat", variables=1000)
    learner = Learner(replace(case.problem, test=Rule("counts")))
    with pytest.raises(InputError, match="still open to store"):
        learner.learn_many(*case.examples(400, order="non-solutions-first"))


@pytest.mark.parametrize("rule", ["auto", "counts", "wald"])
def test_true_candidates_climb_towards_the_accept_threshold(rule):
    learner = Learner(replace(SUDOKU.problem, test=Rule(rule)))
    rows, labels = SUDOKU.examples(500)
    true = np.flatnonzero(
        [words[0] in SUDOKU.target for words in learner._engine.bias.describe(np.arange(300))]
    )
    heights = []
    for part in (slice(300), slice(300, None)):
        learner.learn_many(rows[part], labels[part])
        heights.append(np.nanmedian(learner._engine.standing(true)))
    assert 0 < heights[0] < heights[1] < 1
