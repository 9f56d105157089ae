"""Times each kind of data through Python, the command line and Kafka, and prints a Markdown table.

    python scripts/benchmarks/interfaces.py [--seed N] [--rows N ...] [CASE ...]

Each cell has CPU seconds and peak megabytes, with no options and with kernels already compiled. Every step
but Python's includes its start-up. Python and `learn` end with the model. `serve` ends when it has published
the events and violations of a backlog of Arrow records; its memory is read then. A case's last row has the
cells of its second, in ten times the columns.
"""

import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
from interface_cases import CASES
from kafka import KafkaProducer
from kafka_setup import kafka, new_stream
from kernel import print_header, print_row
from startup import COMMAND, timed

import stream_acq

STEPS = ("Python", "`learn`", "`check`", "`serve`", "`report`", "`network`")
_RECORD_BYTES = 500_000


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def prepare(
    case: str, size: tuple[int, int, int], folder: Path, bootstrap: str, topic: str
) -> tuple[int, ...]:
    """Writes and sends the table. Returns its rows and columns, and how many examples it holds."""
    table = CASES[case](*size).combine_chunks()
    pyarrow.csv.write_csv(table, folder / "table.csv")
    pyarrow.feather.write_feather(table, folder / "table.arrow")
    wards = len(table["ward"].unique()) if case == "rosters" else 0
    at_once = len(table) // wards if wards else max(1, _RECORD_BYTES * len(table) // table.nbytes)
    with KafkaProducer(bootstrap_servers=bootstrap) as producer:
        for batch in (table.drop("ward") if wards else table).to_batches(at_once):
            with pa.ipc.new_stream(record := pa.BufferOutputStream(), batch.schema) as writer:
                writer.write(batch)
            producer.send(topic, record.getvalue().to_pybytes()).get()
    return *table.shape, wards or len(table)


def in_python(case: str, folder: Path) -> tuple[float, float]:
    def learned(table: pa.Table) -> Any:
        if case == "rosters":
            return stream_acq.learn_schedules(table, per="ward")
        learner = stream_acq.Learner(stream_acq.infer_problem(table))
        learner.learn_many(table)
        return learner.model()

    table = pyarrow.feather.read_table(folder / "table.arrow")
    learned(table[:560]).render()  # loads the kernels
    started = time.process_time()
    (model := learned(table)).render()
    seconds = time.process_time() - started
    (folder / "model.json").write_text(model.render("json"), "utf-8")
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(bootstrap: str, scratch: Path, case: str, size: tuple[int, int, int]) -> list[str]:
    with new_stream(bootstrap, None) as stream:
        folder, table = stream.folder, stream.folder / "table.csv"
        rows, columns, examples = apart(prepare, case, size, folder, bootstrap, stream.topic("examples"))
        schedule = ["--schedule"] if case == "rosters" else []

        def command(*arguments: object) -> tuple[float, float]:
            return timed(
                COMMAND, *arguments, folder=scratch, statuses=(0, 1) if arguments[0] == "check" else (0,)
            )[1:]

        def served() -> tuple[float, float]:
            service = stream.serve(*schedule, "--network-every", 0).counted(examples)
            seconds, size = map(
                service.metric, ("process_cpu_seconds_total", "process_resident_memory_bytes")
            )
            service.stop()
            return seconds, size / 2**20

        runs = [
            apart(in_python, case, folder),
            command("learn", table, *(schedule and [*schedule, "--per", "ward"])),
            command("check", folder / "model.json", table),
            served(),
            command("report", "--state", stream.state, "--output", folder / "report.html"),
            None if schedule else command("network", "--state", stream.state, "--max-parents", 1),
        ]
    return [f"{rows:,} x {columns}", *("{:.2f} s, {:.0f}".format(*run) if run else "" for run in runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; default: all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, nargs=3, default=[1000, 100_000, 1_000_000])
    options = parser.parse_args()
    small, large, larger = options.rows
    print_header("Case", "Rows x columns", *STEPS)
    with kafka() as bootstrap, tempfile.TemporaryDirectory() as scratch:
        # `serve` too finds its bytecode cached, as in an installed package.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=f"{scratch}/pyc")
        for case in options.cases or CASES:
            run = partial(measure, bootstrap, Path(scratch), case)
            run((small, 1, options.seed))  # compiles
            for size in ((small, 1), (large, 1), (larger, 1), (large // 10, 10)):
                print_row(case, *run((*size, options.seed)))


if __name__ == "__main__":
    main()
