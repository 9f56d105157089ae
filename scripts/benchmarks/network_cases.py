"""What the network benchmarks share: the public cases, and one measured run."""

import argparse
import json
import math
import re
import resource
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bn_batch import Result, Tuning, learn, read_jkl
from bn_batch.common.tables.reading import read_table


class Case(NamedTuple):
    """An entry of reference.json. `gobnilp` is its recorded CPU seconds, if it finished."""

    number: int
    path: Path
    rows: int | None
    score: str
    max_parents: int | None
    best_score: float | None = None
    proven: bool = False
    gobnilp: float | None = None
    others: dict[str, dict[str, float]] | None = None

    @property
    def title(self) -> str:
        limit = "" if self.max_parents is None else f", {self.max_parents} parents"
        rows = "" if self.rows is None else f", {self.rows}"
        return f"{re.split('.csv|.jkl', self.path.name)[0]}{rows}, {self.score}{limit}"

    def table(self) -> Any:
        return read_jkl(self.path) if self.score == "jkl" else read_table(self.path, rows=self.rows)

    def learn(self, table: Any, **options: Any) -> Result:
        return learn(
            table, score=None if self.score == "jkl" else self.score, max_parents=self.max_parents, **options
        )


class Measured(NamedTuple):
    result: Result
    cpu: float
    wall: float


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds bn/")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="case numbers, as printed")
    parser.add_argument("--large", action="store_true", help="the cases in bn/large/")
    return parser


def read_cases(options: argparse.Namespace, unscored: bool = False) -> list[Case]:
    """With `unscored`, also the two large tables that have no reference score."""
    folder = options.data / ("bn/large" if options.large else "bn")
    fields = ("rows", "score", "max_parents", "best_score", "proven", "gobnilp_cpu_seconds", "others")
    cases = [
        Case(number, folder / entry["file"], *(entry.get(field) for field in fields))
        for number, entry in enumerate(json.loads((folder / "reference.json").read_text()))
    ]
    for file, rows in (("arth150.csv.gz", 1000), ("wdbc_continuous.csv", 569)) * unscored:
        cases.append(Case(len(cases), folder / file, rows, "bic-g", None))
    return [case for case in cases if options.only is None or case.number in options.only]


def warm_up() -> None:
    """Compile or load every kernel, which the measurements leave out."""
    values = np.random.default_rng(0).normal(size=(300, 40)).cumsum(axis=1)
    for table in (values, values > 0):
        learn(table[:, :5])
        learn(table[:, :5], method="scip", tuning=Tuning(start_size=0))
        learn(table, time_limit=1)


def measure(case: Case, table: Any, **options: Any) -> Measured:
    cpu, wall = time.process_time(), time.perf_counter()
    result = case.learn(table, **options)
    return Measured(result, time.process_time() - cpu, time.perf_counter() - wall)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def geometric_mean(ratios: list[float]) -> float:
    return math.exp(sum(map(math.log, ratios)) / len(ratios))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|" + "---|" * len(titles))
