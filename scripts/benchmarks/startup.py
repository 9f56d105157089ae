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
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

COMMAND = Path(sys.executable).with_name("stream-acq")
OUTPUT = "output"  # the file that holds what the latest command printed
ORDERS = Path(__file__).parents[2] / "docs" / "samples" / "orders.csv"
NUMBA_START = "import numba, pyarrow; numba.core.registry.cpu_target.target_context.refresh()"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return "{:.2f} s, {:.2f} CPU s, {:.0f} MB".format(*self)

    def against(self, other: Run) -> str:
        return f"{self.seconds / other.seconds:.1f}x, and {self.cpu_seconds / other.cpu_seconds:.1f}x in CPU"


def timed(*command: object, folder: Path, statuses: tuple[int, ...] = (0,), **settings: str) -> Run:
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "pyc")}
    started = time.perf_counter()
    with (
        (folder / OUTPUT).open("wb") as output,
        subprocess.Popen(
            list(map(str, command)), env=environment | settings, stdout=output, stderr=output
        ) as child,
    ):
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{(folder / OUTPUT).read_text()[-2000:]}")
    return Run(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def best(*command: object, folder: Path, runs: int, statuses: tuple[int, ...] = (0,)) -> Run:
    return min(timed(*command, folder=folder, statuses=statuses) for _ in range(runs))


def in_turns(
    commands: Collection[Sequence[object]], folder: Path, runs: int, statuses: tuple[int, ...] = (0,)
) -> list[Run]:
    """The best run of each. They take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [
        [timed(*command, folder=folder, statuses=statuses) for command in commands] for _ in range(runs)
    ]
    return list(map(min, zip(*rounds, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cold", action="store_true", help="also time runs that have to compile")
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
        runs = dict(zip(commands, in_turns(commands.values(), folder, options.runs), strict=True))
        cold = {"`learn --bias compare`": learn, "`learn` on the sample orders": (COMMAND, "learn", ORDERS)}
        for title, command in cold.items() if options.cold else ():
            empty = tempfile.mkdtemp(dir=folder)
            runs[f"{title}, compiling"] = timed(*command, folder=folder, NUMBA_CACHE_DIR=empty)
    imports = next(iter(runs.values())).seconds
    print("| Command | Seconds | Against the imports |\n|---|---|---|")
    for title, run in runs.items():
        print(f"| {title} | {run.seconds:.2f} | {run.seconds / imports:.2f}x |")


if __name__ == "__main__":
    main()
