"""The periodic run after 10% more rows, against a cold start on the same journal.

By default the journals hold the proven cases that took GOBNILP 1 s or more. With --examples, they hold
that many examples drawn from the networks learned for a few cases. Times are CPU seconds of the whole run,
reading the journal included.
"""

import graphlib
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from network_cases import Case, geometric_mean, parser_for, print_header, print_row, read_cases, warm_up

from bn_batch import Result
from stream_acq.examples.value import Examples
from stream_acq.problem import problem_from_dict
from stream_acq.service.entries import Entry
from stream_acq.service.network_rows import STATISTICS
from stream_acq.service.networks import NETWORK, NetworkOptions, run_network
from stream_acq.service.state import State

LARGE_CASES = [0, 2, 7]
ROWS_PER_BATCH = 50_000


def own_rows(case: Case) -> np.ndarray:
    columns = [column.to_numpy() for column in case.table().columns]
    if case.score != "bic-g":
        columns = [np.unique(column, return_inverse=True)[1] for column in columns]
    return np.column_stack(columns)


def drawn_rows(result: Result, count: int, random: np.random.Generator) -> np.ndarray:
    """Ancestral sampling. A configuration that the data lacked gets the uniform distribution."""
    fitted, drawn = result.parameters(), {}
    for name in graphlib.TopologicalSorter(result.parents).static_order():
        entry = fitted[name]
        if entry["type"] == "gaussian":
            (case,) = entry["cases"]
            mean = case["intercept"] + sum(
                drawn[parent] * weight for parent, weight in case["coefficients"].items()
            )
            drawn[name] = random.normal(mean, case["standard_deviation"], count)
            continue
        levels = [fitted[parent]["levels"] for parent in entry["given"]]
        table = np.full([*map(len, levels), len(entry["levels"])], 1 / len(entry["levels"]))
        for case in entry["cases"]:
            table[tuple(map(list.index, levels, case["when"], strict=False))] = case["probabilities"]
        steps = table.cumsum(axis=-1)[..., :-1][tuple(drawn[parent] for parent in entry["given"])]
        drawn[name] = (steps < random.random((count, 1))).sum(axis=1)
    return np.column_stack([drawn[name] for name in result.parents])


def halves(case: Case, examples: int | None) -> tuple[Iterator[np.ndarray], Iterator[np.ndarray]]:
    """The batches of the first run, and those of the 10% more."""
    if examples is None:
        rows = own_rows(case)
        first = round(len(rows) / 1.1)
        return iter([rows[:first]]), iter([rows[first:]])
    result, random = case.learn(case.table()), np.random.default_rng(0)

    def batches(count: int) -> Iterator[np.ndarray]:
        for done in range(0, count, ROWS_PER_BATCH):
            yield drawn_rows(result, min(ROWS_PER_BATCH, count - done), random)

    return batches(examples), batches(examples // 10)


def compare(case: Case, examples: int | None, folder: Path) -> tuple[float, float, bool]:
    """Warm and cold seconds, and whether both proved the same score."""
    kind = {"type": "real"} if case.score == "bic-g" else {"domain": [0, 15]}
    variables = {"x": {"shape": [case.table().num_columns], **kind}}
    problem = problem_from_dict({"name": "relearning", "variables": variables})
    options = NetworkOptions(time_limit=300, score=case.score, max_parents=case.max_parents)

    def timed_run() -> tuple[float, Result]:
        started = time.process_time()
        result = run_network(folder, options)[1]
        return time.process_time() - started, result

    with State.for_learning(folder, problem) as state:
        for batches in halves(case, examples):
            for rows in batches:
                state.journal.append(Entry(Examples(rows.astype(problem.dtype), np.ones(len(rows), bool))))
            warm_seconds, warm = timed_run()
        for name in (NETWORK, STATISTICS):
            (folder / name).unlink()
        cold_seconds, cold = timed_run()
    agreed = warm.status == cold.status == "optimal" and abs(warm.score - cold.score) <= 1e-9 * abs(
        cold.score
    )
    return warm_seconds, cold_seconds, agreed


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--examples", type=int)
    options = parser.parse_args()
    options.only = options.only or (LARGE_CASES if options.examples else None)
    cases = [case for case in read_cases(options) if options.only or (case.gobnilp or 0) >= 1]
    warm_up()
    print_header("No.", "Case", "Warm, CPU s", "Cold, CPU s", "Share", "Same optimum")
    shares, failed = [], False
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            warm, cold, agreed = compare(case, options.examples, Path(folder))
        shares.append(warm / cold)
        failed |= not agreed
        print_row(case.number, case.title, f"{warm:.2f}", f"{cold:.2f}", f"{warm / cold:.2f}", agreed)
    print(f"\nGeometric mean of warm over cold: {geometric_mean(shares):.2f}")
    sys.exit(failed)


if __name__ == "__main__":
    main()
