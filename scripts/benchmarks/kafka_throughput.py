"""Sudoku examples per second from a backlog: the service, a bare poll() loop and Quix Streams.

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
from kafka_setup import PEERS, RULES, Stream, kafka, new_stream, send_sudoku

SHORT, ROUNDS = 5000, 5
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


def cpu_and_wall(program: Program, stream: Stream, count: int) -> tuple[float, float]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall = program(stream, count)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, wall


def compare(bootstrap: str, programs: dict[str, Program], count: int, *, packed: bool) -> None:
    with new_stream(bootstrap, RULES["counts"]) as short, new_stream(bootstrap, RULES["counts"]) as long:
        send_sudoku(short, SHORT, packed=packed)
        started = time.perf_counter()
        send_sudoku(long, SHORT + count, packed=packed)
        kind = "Arrow" if packed else "JSON"
        print(
            f"| {kind} | Producer, sending | | {count / (time.perf_counter() - started):,.0f} |", flush=True
        )
        topics = ((short, SHORT), (long, SHORT + count))
        rounds = [
            [[cpu_and_wall(program, *topic) for topic in topics] for program in programs.values()]
            for _ in range(ROUNDS)
        ]
        for name, (start_up, whole) in zip(programs, np.median(rounds, axis=0), strict=True):
            per_cpu_second, per_second = count / (whole - start_up)
            print(f"| {kind} | {name} | {per_cpu_second:,.0f} | {per_second:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quix-python", help="a Python that has quixstreams and numpy")
    parser.add_argument("--json", type=int, default=500_000, help="examples sent one to a record")
    parser.add_argument("--arrow", type=int, default=10_000_000, help="examples sent as Arrow")
    options = parser.parse_args()
    ours: dict[str, Program] = {f"serve, `{rule}`": partial(service, rule) for rule in RULES}
    peers: dict[str, Program] = {"bare `poll()` loop": partial(peer, sys.executable, "poll")}
    if options.quix_python:
        peers["Quix Streams, NumPy counters"] = partial(peer, options.quix_python, "quix")
        peers["Quix Streams, dropping decided candidates"] = partial(
            peer, options.quix_python, "quix-dropping"
        )
    print("| Records | Program | Examples per CPU-second | Examples per second |\n|---|---|---|---|")
    with kafka() as bootstrap:
        if options.json:
            compare(bootstrap, peers | ours, options.json, packed=False)
        if options.arrow:
            compare(bootstrap, ours, options.arrow, packed=True)


if __name__ == "__main__":
    main()
