"""Times the learner's kernels, and prints Markdown tables.

    python scripts/benchmarks/kernel.py [huge] [published] [families]

huge       3-SAT with 1,000 and 2,000 variables: time and peak memory, beside the published loop
published  the other published benchmarks, beside the published loop
families   each family under each rule

The learner's time runs from the problem to the last event, and includes building the bias. Every time is the
best of a few runs, after one that compiles.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

from published_loop import ACCEPTED, PROVISIONAL, REJECTED, published_loop

from stream_acq.generators import benchmark
from stream_acq.problem import Rule
from stream_acq.sequential.engine import Engine

COUNTS = Rule("counts", accept=50, reject=1)
PUBLISHED = [
    ("Sudoku", "sudoku", {}, 10_000),
    *((f"Latin square {n}", "latin", {"size": n}, 10_000) for n in (10, 20)),
    *((f"Golomb ruler {n}", "golomb", {"marks": n}, 10_000) for n in (12, 27)),
    ("Bandwidth colouring", "bandwidth", {}, 10_000),
    *((f"3-SAT {n}", "sat", {"variables": n}, 1000) for n in (50, 100, 150, 200, 250)),
]
# Each family, its options, and the benchmark whose examples it is given.
FAMILIES = [
    ("compare", {}, "sudoku", {}),
    ("clause", {}, "sat", {"variables": 40, "clauses": 20}),
    ("bound", {}, "bandwidth", {}),
    ("difference", {}, "latin", {"size": 6}),
    ("distance", {"relations": [">="], "constants": range(2, 11)}, "bandwidth", {}),
    ("distance-pairs", {}, "golomb", {}),
    ("difference-pairs", {}, "golomb", {}),
    ("quotient", {}, "sudoku", {}),
    ("triple", {}, "latin", {"size": 6}),
    ("implication", {}, "roster", {}),
    ("sum", {}, "latin", {"size": 6}),
    ("count", {}, "roster", {}),
    ("expression", {"expressions": [f"mark[{i}] * 2 <= mark[11] + 200" for i in range(11)]}, "golomb", {}),
    ("default", {}, "sudoku", {}),
    ("default", {}, "roster", {}),
]
FAMILY_EXAMPLES = 20_000


def learn(problem, rows, labels, threads):
    engine = Engine(problem, threads=threads)
    engine.update(rows, labels)
    engine.flush()
    return engine


def timed(function, patience=0.5):
    """The best time and the result. Runs at least once, and again until `patience` seconds have passed."""
    times = []
    while not times or (sum(times) < patience and len(times) < 20):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def timed_learner(problem, rows, labels, threads, patience=0.5):
    Engine(problem).warm_up()
    return timed(partial(learn, problem, rows, labels, threads), patience)


def timed_loop(problem, rows, labels):
    small = rows[:, :4].copy()
    published_loop(problem, small, labels)
    return timed(partial(published_loop, problem, rows, labels))


def check_agreement(outcomes, progress):
    ours = [progress.accepted, progress.rejected, progress.provisional]
    if ours != outcomes[[ACCEPTED, REJECTED, PROVISIONAL]].tolist():
        sys.exit(f"the learner and the published loop disagree: {progress} against {outcomes}")


def model_of(chosen, engine):
    model = {constraint.constraint for constraint in engine.findings().constraints}
    missed, wrong = len(set(chosen.target) - model), sum(not chosen.implies(text) for text in model)
    return f"{missed:,} missed, {wrong:,} wrong" if missed or wrong else "target"


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def measure_huge(variables, rule, n, flip):
    """Runs in a process of its own, so that the peak memory is this case's."""
    chosen = benchmark("sat", variables=variables, clauses=50)
    problem, examples = replace(chosen.problem, test=rule), chosen.examples(n, flip=flip)
    (one, _), (two, engine) = (timed_learner(problem, *examples, threads, 8.0) for threads in (1, 2))
    model = model_of(chosen, engine)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return engine.bias.size, one, two, peak, model, engine.progress()


def huge():
    cases = [(1000, COUNTS, 1000, 0), (1000, Rule("auto"), 5000, 0), (1000, Rule("auto"), 5000, 0.1)]
    cases.append((2000, COUNTS, 1000, 0))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = [pool.submit(measure_huge, *case).result() for case in cases]
    chosen = benchmark("sat", variables=1000, clauses=50)
    loop, outcomes = timed_loop(replace(chosen.problem, test=COUNTS), *chosen.examples(1000))
    check_agreement(outcomes, results[0][-1])
    print(f"\nThe published loop takes {loop:.1f} s on the first row.")
    print_header(
        *("Variables", "Rule", "Examples", "Candidates", "1 thread, s", "2 threads, s", "Gain"),
        *("Loop / 1 thread", "Peak, MB", "Model"),
    )
    for (variables, rule, n, flip), (size, one, two, peak, model, _) in zip(cases, results, strict=True):
        ratio = f"{loop / one:.1f}x" if variables == 1000 else ""
        times = f"{one:.3f}", f"{two:.3f}", f"{one / two:.2f}x"
        print_row(
            f"{variables:,}",
            rule.rule,
            f"{n:,}, {flip:.0%} wrong",
            f"{size:.2g}",
            *times,
            ratio,
            f"{peak / 1e6:.0f}",
            model,
        )


def published():
    print_header(
        "Benchmark", "Examples", "Candidates", "Loop, ms", "1 thread, ms", "2 threads, ms", "Loop / 1 thread"
    )
    for title, name, sizes, n in PUBLISHED:
        chosen = benchmark(name, **sizes)
        problem, examples = replace(chosen.problem, test=COUNTS), chosen.examples(n)
        loop, outcomes = timed_loop(problem, *examples)
        (one, _), (two, engine) = (timed_learner(problem, *examples, threads) for threads in (1, 2))
        check_agreement(outcomes, engine.progress())
        times = (f"{1000 * seconds:.1f}" for seconds in (loop, one, two))
        print_row(title, f"{n:,}", f"{engine.bias.size:,}", *times, f"{loop / one:.1f}x")


def families():
    rules = [COUNTS, Rule("wald"), Rule("bayes"), Rule("auto")]
    print(f"\n{FAMILY_EXAMPLES:,} examples, one thread.")
    print_header("Family", "Examples of", "Candidates", *(f"{rule.rule}, ms" for rule in rules))
    for family, options, name, sizes in FAMILIES:
        chosen = benchmark(name, **sizes)
        problem = replace(chosen.problem, bias=({"family": family, **options},))
        examples = chosen.examples(FAMILY_EXAMPLES)
        runs = [timed_learner(replace(problem, test=rule), *examples, 1, 0.1) for rule in rules]
        title = " ".join(map(str, [name, *list(sizes.values())[:1]]))
        print_row(
            family, title, f"{runs[0][1].bias.size:,}", *(f"{1000 * seconds:.1f}" for seconds, _ in runs)
        )


if __name__ == "__main__":
    tables = {table.__name__: table for table in (huge, published, families)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help="default: all three")
    wanted = parser.parse_args().tables or tables
    if unknown := set(wanted) - set(tables):
        parser.error(f"no such table: {', '.join(unknown)}")
    for name, table in tables.items():
        if name in wanted:
            table()
