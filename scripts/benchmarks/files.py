"""Times `stream-acq learn --bias compare` on large files, beside pyarrow, and prints a Markdown table.

    python scripts/benchmarks/files.py [--rows N] [CASE ...]

pyarrow's time is that of reading the file into a table, on all cores and with its import left out. Start-up
is the time of the same command on 100 rows. Each is the best wall time of a few runs. Memory is the peak of
the whole process, on a tenth of the rows and on all of them.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from startup import COMMAND, best

# The benchmark, the file's name, and whether the problem file is given.
CASES = {
    "csv": ("sudoku", "plain.csv", True),
    "csv-inferred": ("sudoku", "plain.csv", False),
    "csv-latin": ("latin", "latin.csv", False),
    "csv-gzip": ("sudoku", "plain.csv.gz", True),
    "csv-categories": ("roster", "roster.csv", True),
    "csv-categories-inferred": ("roster", "roster.csv", False),
    "csv-true-false": ("sat", "words.csv", False),
    "csv-reals": ("golomb", "reals.csv", True),
    "csv-reals-inferred": ("golomb", "reals.csv", False),
    "csv-long-reals-inferred": ("golomb", "long-reals.csv", False),
    "jsonl": ("sudoku", "plain.jsonl", True),
    "jsonl-inferred": ("sudoku", "plain.jsonl", False),
    "parquet": ("sudoku", "plain.parquet", True),
}
READ = """
import sys, time, pyarrow.csv, pyarrow.json, pyarrow.parquet
path = sys.argv[1]
readers = {"jsonl": pyarrow.json.read_json, "parquet": pyarrow.parquet.read_table}
read, times = readers.get(path.rpartition(".")[2], pyarrow.csv.read_csv), []
for _ in range(int(sys.argv[2])):
    started = time.perf_counter()
    read(path)
    times.append(time.perf_counter() - started)
print(min(times))
"""


def write(name: str, paths: dict[int, Path], problem_file: Path) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    from stream_acq.generators import benchmark
    from stream_acq.generators.writing import WRITERS
    from stream_acq.problem import Problem, Variable, problem_to_toml

    chosen = benchmark(name)
    problem = chosen.problem
    if problem_file.name.endswith("reals.csv.toml"):
        problem = Problem(name, tuple(Variable(v.name, "real", shape=v.shape) for v in problem.variables))
    problem_file.write_text(problem_to_toml(problem))
    names = [*(cell.name for cell in chosen.problem.cells), "solution"]
    all_rows, all_labels = chosen.examples(max(paths))
    for count, path in paths.items():
        rows, labels = all_rows[:count], all_labels[:count]
        if path.suffix == ".parquet":
            pyarrow.parquet.write_table(pa.table([*rows.T, labels], names), path)
        elif path.name.endswith("words.csv"):
            pyarrow.csv.write_csv(pa.table([*rows.T.astype(bool), labels], names), path)
        elif path.name.endswith("reals.csv"):
            measured = rows + np.random.default_rng(0).random(rows.shape)
            measured = measured if "long" in path.name else measured.round(4)
            pyarrow.csv.write_csv(pa.table([*measured.T, labels], names), path)
        else:
            with pa.output_stream(path) as output:
                WRITERS["jsonl" if path.suffix == ".jsonl" else "csv"](chosen.problem, rows, labels, output)


def measure(case: str, rows: int, runs: int, folder: Path) -> str:
    name, file, given = CASES[case]
    paths = {count: folder / f"{count}-{file}" for count in (100, rows // 10, rows)}
    problem_file = folder / f"{file}.toml"
    if not paths[rows].exists():
        # In a process of its own, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write, name, paths, problem_file).result()
    options = ("--bias", "compare", *(("--problem", problem_file) if given else ()))
    start, tenth, whole = (
        best(COMMAND, "learn", path, *options, folder=folder, runs=runs) for path in paths.values()
    )
    peer = float(subprocess.check_output([sys.executable, "-c", READ, paths[rows], str(runs)]))
    return (
        f"| {case} | {paths[rows].stat().st_size / 1e6:.0f} | {whole.seconds:.2f} | {start.seconds:.2f} "
        f"| {peer:.2f} | {(whole.seconds - start.seconds) / peer:.2f}x "
        f"| {tenth.megabytes:.0f}, {whole.megabytes:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keep the generated files here, for later runs")
    options = parser.parse_args()
    print("| Case | MB | `learn`, s | Start-up, s | pyarrow, s | Less start-up, against pyarrow | Peak MB |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases or CASES:
            print(measure(case, options.rows, options.runs, options.folder or Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
