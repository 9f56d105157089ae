"""Times the start of `stream-acq`, beside importing numba and pyarrow, and prints a Markdown table.

    python scripts/benchmarks/startup.py [--cold]

Each time is the best wall time of a few runs, with Python's bytecode cached as in an installed package.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

COMMAND = Path(sys.executable).with_name("stream-acq")
NUMBA_START = "import numba, pyarrow; numba.core.registry.cpu_target.target_context.refresh()"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def timed(*command: object, folder: Path, statuses: tuple[int, ...] = (0,), **settings: str) -> Run:
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "pyc")}
    started = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), env=environment | settings, stdout=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    return Run(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def best(*command: object, folder: Path, runs: int, statuses: tuple[int, ...] = (0,)) -> Run:
    return min(timed(*command, folder=folder, statuses=statuses) for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cold", action="store_true", help="also time a run that has to compile")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sudoku, roster = folder / "sudoku.csv", folder / "roster.csv"
        for file in (sudoku, roster):
            timed(COMMAND, "generate", file.stem, "-n", 2000, "-o", file, folder=folder)
        learn = (COMMAND, "learn", sudoku, "--bias", "compare")
        commands = {
            "`import numba, pyarrow`": (sys.executable, "-c", "import numba, pyarrow"),
            "The same, and what numba loads for any kernel": (sys.executable, "-c", NUMBA_START),
            "`stream-acq --help`": (COMMAND, "--help"),
            "`learn --bias compare`, 2,000 Sudoku rows": learn,
            "The same with `--rule counts`": (*learn, "--rule", "counts"),
            "The same with the default bias": learn[:3],
            "`learn`, 2,000 rosters, with the default bias": (COMMAND, "learn", roster),
        }
        # In turns, so that a slow spell of the machine falls on all alike.
        rounds = [
            [timed(*command, folder=folder) for command in commands.values()] for _ in range(options.runs)
        ]
        runs = dict(zip(commands, map(min, zip(*rounds, strict=True)), strict=True))
        if options.cold:
            runs["`learn --bias compare`, compiling"] = timed(
                *learn, folder=folder, NUMBA_CACHE_DIR=f"{name}/numba"
            )
    imports = next(iter(runs.values())).seconds
    print("| Command | Seconds | Against the imports |\n|---|---|---|")
    for title, run in runs.items():
        print(f"| {title} | {run.seconds:.2f} | {run.seconds / imports:.2f}x |")


if __name__ == "__main__":
    main()
