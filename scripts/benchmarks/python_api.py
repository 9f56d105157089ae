"""Times `Learner` beside PyConA and NumPy, and the decoding of Kafka records. Prints Markdown tables.

    pip install pycona==0.4.1
    python scripts/benchmarks/python_api.py

All on Sudoku, with all six comparisons: 19,440 candidates. No time includes building the bias or compiling.
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from stream_acq import Learner
from stream_acq.examples.encoding import encode_arrow, encode_json, to_batch
from stream_acq.examples.records import ARROW_CONTENT_TYPE, RecordDecoder
from stream_acq.examples.value import Examples
from stream_acq.generators import benchmark
from stream_acq.problem import Rule

RELATIONS = (np.less, np.less_equal, np.equal, np.not_equal, np.greater_equal, np.greater)
SUDOKU = benchmark("sudoku")
COUNTS = Rule("counts", accept=50, reject=1)


def best(prepare: Callable[[], Callable[[], object]], runs: int = 5) -> float:
    times = []
    for _ in range(runs):
        run = prepare()
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return min(times)


def new_learner(rule: Rule) -> Learner:
    learner = Learner(replace(SUDOKU.problem, bias=({"family": "compare"},), test=rule))
    learner._engine.warm_up()
    return learner


def pycona_elimination(solutions: np.ndarray) -> tuple[float, int]:
    """The time of removing each solution's kappa from the bias, and how many candidates are left."""
    from pycona.benchmarks import construct_sudoku
    from pycona.utils import get_kappa

    instance, _ = construct_sudoku(3, 3, 9)
    instance.construct_bias()
    bias, variables = instance.bias, list(instance.variables.flat)
    started = time.perf_counter()
    for row in solutions.tolist():
        for variable, value in zip(variables, row, strict=True):
            variable._value = value
        kappa = set(map(id, get_kappa(bias, variables)))
        bias = [candidate for candidate in bias if id(candidate) not in kappa]
    return time.perf_counter() - started, len(bias)


def against_pycona(count: int) -> None:
    solutions = SUDOKU.solutions(count, np.random.default_rng(0))
    peer, left = pycona_elimination(solutions)
    print(f"\n| {count:,} solutions | Seconds | Against PyConA |\n|---|---|---|")
    print(f"| PyConA, `get_kappa` for each | {peer:.2f} | |")
    for rule in (COUNTS, Rule()):
        learner = new_learner(rule)
        rejected = learner.learn_many(solutions).counts().get("reject", 0)
        if rule == COUNTS and learner._engine.bias.size - rejected != left:
            raise SystemExit(
                f"PyConA keeps {left} candidates, and Learner {learner._engine.bias.size - rejected}"
            )
        seconds = best(lambda rule=rule: partial(new_learner(rule).learn_many, solutions))
        print(f"| `learn_many`, `{rule.rule}` | {seconds:.4f} | {peer / seconds:,.0f}x |")


class NumpyCounts:
    """The rule `counts`, vectorised over the whole bias."""

    def __init__(self) -> None:
        self.left, self.right = np.triu_indices(81, 1)
        self.counts = np.zeros((2, len(RELATIONS), len(self.left)), np.int32)
        self.open = np.ones(self.counts.shape[1:], bool)
        self.holds = np.empty_like(self.open)

    def learn_one(self, row: np.ndarray, solution: bool) -> np.ndarray:
        left, right = row.take(self.left), row.take(self.right)
        for relation, holds in zip(RELATIONS, self.holds, strict=True):
            relation(left, right, out=holds)
        violated = self.open & ~self.holds
        counts = self.counts[int(solution)]
        counts += violated
        decided = np.flatnonzero(violated & (counts == (COUNTS.reject if solution else COUNTS.accept)))
        self.open.flat[decided] = False
        return decided


def against_numpy(count: int) -> None:
    rows, labels = SUDOKU.examples(count)
    examples = list(zip(rows, labels.tolist(), strict=True))

    def one_by_one(learner: Learner | NumpyCounts) -> Callable[[], int]:
        return lambda: sum(len(learner.learn_one(row, solution)) for row, solution in examples)

    if one_by_one(NumpyCounts())() != one_by_one(new_learner(COUNTS))():
        raise SystemExit("NumPy and Learner make different numbers of decisions")
    peer = best(lambda: one_by_one(NumpyCounts()), 3)
    print(f"\n| {count:,} examples, one at a time | Microseconds each | Against NumPy |\n|---|---|---|")
    print(f"| NumPy, `counts` | {peer / count * 1e6:.1f} | |")
    for rule in (COUNTS, Rule()):
        seconds = best(lambda rule=rule: one_by_one(new_learner(rule)), 3)
        print(f"| `learn_one`, `{rule.rule}` | {seconds / count * 1e6:.1f} | {peer / seconds:.2f}x |")


def decoding() -> None:
    problem, (rows, labels) = SUDOKU.problem, SUDOKU.examples(10_000)
    named = [{"values": {"grid": row.reshape(9, 9).tolist()}, "solution": True} for row in rows[:500]]
    batch = to_batch(problem, Examples(rows, labels))
    polls = {
        "JSON, flat list; 500 records": (encode_json(problem, batch[:500]), None),
        "JSON, by name; 500 records": ([json.dumps(example).encode() for example in named], None),
        "Arrow, 1,000 examples": ([encode_arrow(batch[:1000])], ARROW_CONTENT_TYPE),
        "Arrow, 10,000 examples": ([encode_arrow(batch)], ARROW_CONTENT_TYPE),
    }
    decoder = RecordDecoder(problem)
    print("\n| Decoding and checking one poll | Microseconds an example |\n|---|---|")
    for title, (records, content_type) in polls.items():
        decode = partial(decoder.decode, records, [content_type] * len(records))
        seconds = best(lambda decode=decode: decode, 50)
        print(f"| {title} | {seconds / decode().counts.sum() * 1e6:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--no-pycona", action="store_true", help="leave out the part that needs PyConA")
    parser.add_argument("--examples", type=int, nargs="+", default=[1000, 10_000])
    options = parser.parse_args()
    for count in () if options.no_pycona else options.examples:
        against_pycona(count)
    for count in options.examples:
        against_numpy(count)
    decoding()


if __name__ == "__main__":
    main()
