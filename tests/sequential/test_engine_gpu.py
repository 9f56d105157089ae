"""The CUDA screen, in numba's simulator. That shows its logic, not that it compiles or how fast it is."""

import os
import subprocess
import sys

COMPARE = """
from dataclasses import replace
from stream_acq.generators import benchmark
from stream_acq.problem import Rule
from stream_acq.sequential import gpu
from stream_acq.sequential.engine import Engine
from stream_acq.sequential.rule import SequentialRule

SequentialRule.stored_at_once = 0
screens, screen_clauses = [], gpu.screen_clauses
gpu.screen_clauses = lambda *arguments: screens.append(screen_clauses(*arguments)) or screens[-1]
case = benchmark("sat", variables=10, clauses=3)
rows, labels = case.examples(1500, flip=0.002)
for rule, shard in (("counts", (0, 1)), ("counts", (1, 2)), ("bayes", (0, 1)), ("auto", (0, 1))):
    problem = replace(case.problem, test=Rule(rule, summarise_rejections=True))
    results = []
    for device in ("cpu", "cuda"):
        engine = Engine(problem, shard=shard, device=device)
        results.append(([*engine.update(rows, labels), *engine.flush()], engine.findings().constraints))
    assert results[0] == results[1], rule
    assert results[0][0], f"{rule} gave no events"
assert len(screens) >= 4 and 0 < len(screens[0]) < 960, list(map(len, screens))

from tests.sequential.test_screen import glancing
for shard in ((0, 1), (1, 2), (2, 9)):
    screen, sieve, expected = glancing(12, True, shard, device="cuda")
    assert screen.survivors(sieve, 10**6).tolist() == expected
"""


def run(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )


def test_the_simulated_device_gives_the_same_events():
    result = run(COMPARE, NUMBA_ENABLE_CUDASIM="1")
    assert result.returncode == 0, result.stderr


def test_asking_for_a_device_that_is_not_there_is_an_input_error():
    result = run(COMPARE, NUMBA_DISABLE_CUDA="1")
    assert "InputError: no CUDA device" in result.stderr
