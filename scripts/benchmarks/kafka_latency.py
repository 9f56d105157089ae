"""From producing an example to consuming its event, beside a bare transactional relay.

Every example is a solution with a new pair of variables true, so every one rejects a clause.
"""

import argparse
import itertools
import json
import subprocess
import sys
import threading
import time

import numpy as np
from kafka import KafkaProducer, TopicPartition
from kafka_setup import PEERS, Stream, kafka, new_stream

VARIABLES, RATE, WARM_UP = 160, 1000, 2000
PROBLEM = f"""
name = "{{name}}"
[variables]
x = {{{{ shape = [{VARIABLES}], domain = [0, 1] }}}}
[[bias]]
family = "clause"
arity = 2
[test]
rule = "counts"
"""


def record(*true: int) -> bytes:
    return json.dumps({"values": [int(cell in true) for cell in range(VARIABLES)], "solution": True}).encode()


OPENING = [record()] + [record(cell) for cell in range(VARIABLES)]
PAIRS = [record(*pair) for pair in itertools.combinations(range(VARIABLES), 2)]


def measure(stream: Stream, count: int) -> np.ndarray:
    """Milliseconds for each example after the warm-up. The opening records have been dealt with."""
    sent, received = np.zeros(WARM_UP + count), np.zeros(WARM_UP + count)

    def produce() -> None:
        with KafkaProducer(bootstrap_servers=stream.bootstrap, metrics_enabled=False) as producer:
            start = time.perf_counter()
            for number in range(len(sent)):
                time.sleep(max(0, start + number / RATE - time.perf_counter()))
                sent[number] = time.perf_counter()
                producer.send(stream.topic("examples"), PAIRS[number], partition=0)

    with stream.consumer(auto_offset_reset="latest", metrics_enabled=False) as consumer:
        consumer.assign([where := TopicPartition(stream.topic("events"), 0)])
        consumer.position(where, 10_000)
        threading.Thread(target=produce).start()
        while not received[-1]:
            records, now = consumer.poll(timeout_ms=100).get(where, []), time.perf_counter()
            received[[json.loads(one.value)["example"] - len(OPENING) for one in records]] = now
    assert received.all()
    return (received - sent)[WARM_UP:] * 1000


def relay(stream: Stream, count: int) -> np.ndarray:
    stream.create("events")
    topics = stream.topic("examples"), stream.topic("events")
    with subprocess.Popen([sys.executable, PEERS, "relay", stream.bootstrap, *topics]) as process:
        try:
            stream.events(len(OPENING))
            return measure(stream, count)
        finally:
            process.kill()


def service(stream: Stream, count: int) -> np.ndarray:
    stream.serve("--network-every", 0).counted(len(OPENING))
    return measure(stream, count)


def service_with_jobs(stream: Stream, count: int) -> np.ndarray:
    running = stream.serve("--network-every", 0.1, "--network-method", "scip", models=5)
    running.counted(len(OPENING)).until(lambda: running.metric("bn_batch_runs_total"), "a network run")
    latencies = measure(stream, count)
    assert not running.metric("bn_batch_failures_total")
    running.stop()
    return latencies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=10_000, help=f"up to {len(PAIRS) - WARM_UP}")
    count = parser.parse_args().examples
    programs = {"bare relay": relay, "serve": service, "serve, with networks and models": service_with_jobs}
    print("| Program | Median, ms | p99, ms |\n|---|---|---|")
    with kafka() as bootstrap:
        for name, program in programs.items():
            with new_stream(bootstrap, PROBLEM) as stream:
                stream.send(OPENING)
                median, tail = np.percentile(program(stream, count), [50, 99])
                print(f"| {name} | {median:.1f} | {tail:.1f} |", flush=True)


if __name__ == "__main__":
    main()
