"""Times every family and rule through Python, the command line and Kafka, and prints a Markdown table.

    python scripts/benchmarks/interfaces.py [--seed N] [--large N] [CASE ...]

Times are wall seconds on a small and a large input, with kernels already compiled. Python and `learn` end
with the compact model as text. `serve` ends when it has published the events of a backlog of Arrow records.
"""

import argparse
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from kafka_setup import Stream, kafka, new_stream
from kernel import COUNTS, FAMILIES, print_header, print_row, timed
from startup import COMMAND, best

from stream_acq import Learner, Producer
from stream_acq.generators import benchmark
from stream_acq.generators.base import Benchmark
from stream_acq.generators.writing import WRITERS
from stream_acq.problem import Problem, Rule, problem_to_toml

SMALL = 1000
DISTINCT = 100_000  # far more than the rule `auto` remembers, so it skips none as a repeat
Examples = tuple[np.ndarray, np.ndarray]


def cases(seed: int) -> Iterator[tuple[str, Benchmark, Problem]]:
    others = [("default", {}, name, {}) for name in ("latin", "golomb", "bandwidth", "sat")]
    for family, options, name, sizes in FAMILIES + others:
        chosen = benchmark(name, seed=seed, **sizes)
        yield f"{family}/{name}", chosen, replace(chosen.problem, bias=({"family": family, **options},))
    chosen = benchmark("sudoku", seed=seed)
    for rule in (COUNTS, Rule("wald"), Rule("bayes")):
        yield f"{rule.rule}/sudoku", chosen, replace(chosen.problem, bias=({"family": "compare"},), test=rule)


def in_python(problem: Problem, examples: Examples) -> Learner:
    learner = Learner(problem)
    learner.learn_many(*examples)
    learner.flush()
    learner.model().render()
    return learner


def served(stream: Stream, count: int, state: Path) -> float:
    started = time.perf_counter()
    running = stream.serve("--events-topic", f"events-{state.name}", state=state, models=60).counted(count)
    seconds = time.perf_counter() - started
    running.kill()
    return seconds


def measure(bootstrap: str, problem: Problem, examples: Examples, scratch: Path) -> dict[str, float]:
    text = problem_to_toml(replace(problem, name="NAME")).replace("{", "{{").replace("}", "}}")
    with new_stream(bootstrap, text.replace("NAME", "{name}")) as stream:
        table, model, state = (
            stream.folder / name for name in ("examples.csv", "model.json", uuid.uuid4().hex)
        )
        with table.open("wb") as file:
            WRITERS["csv"](problem, *examples, file)
        with Producer(stream.problem, bootstrap) as producer:
            producer.send_many(*examples)
        command, count = partial(best, COMMAND, folder=scratch, runs=2), len(examples[1])
        python, learner = timed(partial(in_python, problem, examples))
        model.write_text(learner.model().render("json"))
        return {
            "Python": python,
            "`learn`": command("learn", table, "--problem", stream.problem_file).seconds,
            "`serve`": served(stream, count, state),
            "`serve` after SIGKILL": served(stream, count, state),
            "`model --format cpmpy`": command("model", "--state", state, "--format", "cpmpy").seconds,
            "`check`": command("check", model, table, statuses=(0, 1)).seconds,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="such as compare/sudoku; default: all")
    parser.add_argument("--seed", type=int, default=0, help="for the instances and their examples")
    parser.add_argument("--large", type=int, default=1_000_000)
    options, first = parser.parse_args(), True
    with kafka() as bootstrap, tempfile.TemporaryDirectory() as scratch:
        # `serve` too finds its bytecode cached, as in an installed package.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=f"{scratch}/pyc")
        for title, chosen, problem in cases(options.seed):
            if options.cases and title not in options.cases:
                continue
            rows, labels = chosen.examples(DISTINCT, seed=options.seed)
            run = partial(measure, bootstrap, problem, scratch=Path(scratch))
            size = in_python(problem, (rows[:SMALL], labels[:SMALL])).bias.size  # which compiles
            if first:
                print_header("Case", "Candidates", *run((rows[:SMALL], labels[:SMALL])))
            picks, first = [np.arange(count) % DISTINCT for count in (SMALL, options.large)], False
            small, large = (run((rows[chosen], labels[chosen])) for chosen in picks)
            print_row(title, f"{size:,}", *(f"{small[name]:.2f}, {large[name]:.2f}" for name in small))


if __name__ == "__main__":
    main()
