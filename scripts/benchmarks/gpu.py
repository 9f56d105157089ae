"""Times the screen of clauses on a CUDA device beside all cores of the same machine, and compares the events.

    python scripts/benchmarks/gpu.py [VARIABLES ...]

The bias is every clause of three among so many variables. Each time is the best of a few runs.
"""

import sys
import time
from dataclasses import replace
from functools import partial

from kernel import COUNTS, print_header, print_row, timed

from stream_acq.generators import benchmark
from stream_acq.problem import Rule
from stream_acq.sequential.engine import Engine
from stream_acq.sequential.screen import Screen


class Stopwatch:
    """Keeps the time that each run spends in the screen."""

    def __init__(self):
        self.runs, survivors = [], Screen.survivors

        def timed_survivors(*arguments):
            started = time.perf_counter()
            try:
                return survivors(*arguments)
            finally:
                self.runs[-1] += time.perf_counter() - started

        Screen.survivors = timed_survivors

    def learn(self, problem, examples, device):
        self.runs.append(0.0)
        engine = Engine(problem, device=device)
        return engine.bias.size, [*engine.update(*examples), *engine.flush()]

    def measure(self, problem, examples, device):
        self.learn(problem, examples, device)  # which compiles
        self.runs.clear()
        seconds, outcome = timed(partial(self.learn, problem, examples, device), 2.0)
        return min(self.runs), seconds, outcome


if __name__ == "__main__":
    stopwatch = Stopwatch()
    print_header("Rule", "Candidates", "Screen: CPU, s", "GPU, s", "Gain", "Whole: CPU, s", "GPU, s", "Gain")
    for variables in map(int, sys.argv[1:] or (1000, 4000)):
        chosen = benchmark("sat", variables=variables, clauses=50)
        for rule, count in ((Rule("auto"), 5000), (COUNTS, 1000)):
            problem, examples = replace(chosen.problem, test=rule), chosen.examples(count)
            cpu, gpu = (stopwatch.measure(problem, examples, device) for device in ("cpu", "cuda"))
            if cpu[2] != gpu[2]:
                sys.exit(f"the events differ under {rule.rule} with {variables} variables")
            pairs = [(f"{cpu[i]:.3f}", f"{gpu[i]:.3f}", f"{cpu[i] / gpu[i]:.1f}x") for i in (0, 1)]
            print_row(rule.rule, f"{cpu[2][0]:.2g}", *pairs[0], *pairs[1])
