"""Examples per second from a backlog: the service, a bare poll() loop and Quix Streams.

Each program reads a short topic and a long one. The difference leaves out its start-up. The programs take
turns, so that a slow spell of the machine falls on all alike, and the medians count.
"""

import argparse
import resource
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from functools import partial

import numpy as np
from kafka_setup import ONE_IN, PEERS, RULES, Stream, kafka, new_stream, orders, send_sudoku

SHORT = 20_000
Program = Callable[[Stream, int], float]  # reads so many examples, and returns the seconds that took


def peer(python: str, name: str, stream: Stream, count: int) -> float:
    started = time.perf_counter()
    command = [python, PEERS, name, stream.bootstrap, stream.topic("examples"), str(count)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"done\n"
        process.kill()
        return time.perf_counter() - started


def service(rule: str, stream: Stream, count: int) -> float:
    stream.define(RULES[rule])
    name, started = uuid.uuid4().hex, time.perf_counter()
    running = stream.serve("--events-topic", name, state=stream.folder / name, models=60).counted(count)
    seconds = time.perf_counter() - started
    assert running.metric("stream_acq_candidates", state="accepted") == 810
    running.kill()
    return seconds


def service_on_orders(stream: Stream, count: int) -> float:
    """With no problem file and no option."""
    name, started = uuid.uuid4().hex, time.perf_counter()
    running = stream.serve("--events-topic", name, state=stream.folder / name, models=60).counted(count)
    seconds = time.perf_counter() - started
    assert running.metric("stream_acq_violations_total") > 0.9 * count / ONE_IN
    running.kill()
    return seconds


def cpu_and_wall(program: Program, stream: Stream, count: int) -> tuple[float, float]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall = program(stream, count)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, wall


def compare(bootstrap: str, kind: str, programs: dict[str, Program], count: int, rounds: int) -> None:
    text = None if kind == "JSON orders" else RULES["counts"]
    with new_stream(bootstrap, text) as short, new_stream(bootstrap, text) as long:
        topics = ((short, SHORT), (long, SHORT + count))
        for stream, size in topics:
            if text:
                send_sudoku(stream, size, packed=kind == "Arrow Sudoku")
            else:
                stream.send(orders(range(size)))
        times = [
            [[cpu_and_wall(program, *topic) for topic in topics] for program in programs.values()]
            for _ in range(rounds)
        ]
        for name, (start_up, whole) in zip(programs, np.median(times, axis=0), strict=True):
            per_cpu_second, per_second = count / (whole - start_up)
            print(f"| {kind} | {name} | {per_cpu_second:,.0f} | {per_second:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quix-python", help="a Python that has quixstreams and numpy")
    parser.add_argument("--orders", type=int, default=500_000, help="plain JSON records")
    parser.add_argument("--json", type=int, default=500_000, help="Sudoku examples sent one to a record")
    parser.add_argument("--arrow", type=int, default=10_000_000, help="Sudoku examples sent as Arrow")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    def quix(names: dict[str, str]) -> dict[str, Program]:
        python = options.quix_python
        return {f"Quix Streams, {how}": partial(peer, python, name) for name, how in names.items() if python}

    ours: dict[str, Program] = {f"serve, `{rule}`": partial(service, rule) for rule in RULES}
    bare: dict[str, Program] = {"bare `poll()` loop": partial(peer, sys.executable, "poll")}
    counting = quix({"quix": "NumPy counters", "quix-dropping": "dropping decided candidates"})
    checking = quix({"quix-orders": "checking finished rules"})
    cases = {
        "JSON orders": (bare | checking | {"serve": service_on_orders}, options.orders),
        "JSON Sudoku": (bare | counting | ours, options.json),
        "Arrow Sudoku": (ours, options.arrow),
    }
    print("| Records | Program | Examples per CPU-second | Examples per second |\n|---|---|---|---|")
    with kafka() as bootstrap:
        for kind, (programs, count) in cases.items():
            if count:
                compare(bootstrap, kind, programs, count, options.rounds)


if __name__ == "__main__":
    main()
