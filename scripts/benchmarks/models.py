"""Times compaction, printing, export, checking and solving, on small and large models.

Each model is what the stated bias learns from a generated problem. `check` is compared with CPMpy's
evaluation of the exported model, which is timed on a sample of the same rows.
"""

import argparse
import itertools
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stream_acq import Learner, Model
from stream_acq.generators import benchmark
from stream_acq.sequential.findings import Constraint

# The generator, its sizes, and the bias: the default, or None for the generator's own target.
CASES = {
    "roster": ("roster", {}, ()),
    "sudoku": ("sudoku", {}, ()),
    "golomb-12": ("golomb", {"marks": 12}, ()),
    "latin-20": ("latin", {"size": 20}, ()),
    "latin-47": ("latin", {"size": 47}, None),
    "3-sat": ("sat", {"variables": 1000, "clauses": 50}, None),
}
VALUES_CHECKED = 81_000_000  # a million Sudoku grids
PEER_SECONDS = 0.3


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def build(name: str) -> tuple[Model, np.ndarray]:
    """The model, and examples of which half are solutions and half near misses."""
    generator, sizes, bias = CASES[name]
    chosen = benchmark(generator, **sizes)
    rows, labels = chosen.examples(4000 if bias is not None else 100, near_miss=True)
    if bias is not None:
        learner = Learner(replace(chosen.problem, bias=bias))
        learner.learn_many(rows, labels)
        return learner.model(), rows
    findings = Learner(
        {"name": "none", "variables": {"x": {"shape": [2], "domain": [0, 1]}}}
    )._engine.findings()
    findings.constraints = [
        Constraint(text, "", "", [], "accepted", 0, 0, 0, 0, 1, 0) for text in chosen.target
    ]
    return Model(chosen.problem, findings), rows


def cpmpy_rows_per_second(model: Model, rows: np.ndarray) -> float:
    names: dict = {"__name__": "export"}
    exec(model.render("cpmpy"), names)
    variables = [cell for array in names["variables"].values() for cell in array.flat]
    start = time.perf_counter()
    for done, row in enumerate(itertools.cycle(rows.tolist()), 1):
        for variable, value in zip(variables, row, strict=True):
            variable._value = value
        all(constraint.value() for constraint in names["model"].constraints)
        if (elapsed := time.perf_counter() - start) > PEER_SECONDS:
            return done / elapsed
    raise AssertionError("there are no rows")


def measure(name: str, solve: bool) -> list[str]:
    model, sample = build(name)
    compaction = seconds(lambda: model.compact)
    printing = [seconds(lambda form=form: model.render(form)) for form in ("text", "cpmpy", "minizinc")]
    rows = np.resize(sample, (min(10**6, VALUES_CHECKED // sample.shape[1]), sample.shape[1]))
    model.check(sample[:1])
    rate = len(rows) / seconds(lambda: model.check(rows).satisfied)
    scored = rows[: max(100, 10**9 // max(len(model.constraints), 1000) // 4)]
    scoring = len(scored) / seconds(lambda: model.check(scored).score)
    cells = [name, f"{len(model.constraints):,}", f"{len(model.compact):,}"]
    cells += [f"{1000 * value:,.0f}" for value in (compaction, *printing)]
    cells += [f"{rate:,.0f}", f"{rate / cpmpy_rows_per_second(model, sample):,.0f}x", f"{scoring:,.0f}"]
    if solve:
        start = time.perf_counter()
        status = model.solve(time_limit=10).status
        cells.append(f"{time.perf_counter() - start:.2f} s, {status}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--solve", action="store_true", help="also find one solution, within 10 s")
    options = parser.parse_args()
    header = ["Model", "Learned", "Compact", "Compaction, ms", "Text, ms", "CPMpy, ms", "MiniZinc, ms"]
    header += ["Checked, rows/s", "Against CPMpy", "Scored, rows/s"] + ["Solve"] * options.solve
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name in options.only:
        print(f"| {' | '.join(measure(name, options.solve))} |", flush=True)


if __name__ == "__main__":
    main()
