"""From producing an example to consuming its event or violation, beside a bare transactional relay.

For events, every example is a solution with a new pair of variables true, so every one rejects a clause.
For violations, the service infers the problem of JSON orders, of which one in 200 is shipped too early.
"""

import argparse
import itertools
import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import numpy as np
from kafka import KafkaProducer, TopicPartition
from kafka_setup import ONE_IN, PEERS, Stream, kafka, new_stream, orders

from tests.service.harness import until

VARIABLES, RATE, WARM_UP = 160, 1000, 2000
LEARNED_ORDERS = 20_000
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


def latencies(stream: Stream, records: list[bytes], kind: str, before: int) -> np.ndarray:
    """Milliseconds until each record after the warm-up is answered on the topic `kind`, or NaN."""
    sent, received = np.zeros(len(records)), np.full(len(records), np.nan)

    def produce() -> None:
        with KafkaProducer(bootstrap_servers=stream.bootstrap, metrics_enabled=False) as producer:
            start = time.perf_counter()
            for number, value in enumerate(records):
                time.sleep(max(0, start + number / RATE - time.perf_counter()))
                sent[number] = time.perf_counter()
                producer.send(stream.topic("examples"), value, partition=0)

    with stream.consumer(auto_offset_reset="latest", metrics_enabled=False) as consumer:
        consumer.assign([where := TopicPartition(stream.topic(kind), 0)])
        consumer.position(where, 10_000)
        threading.Thread(target=produce).start()
        while np.isnan(received[-1]):
            answers, now = consumer.poll(timeout_ms=100).get(where, []), time.perf_counter()
            received[[json.loads(one.value)["example"] - before for one in answers]] = now
    return (received - sent)[WARM_UP:] * 1000


def measure(stream: Stream, count: int) -> np.ndarray:
    """The opening records have been dealt with."""
    return latencies(stream, PAIRS[: WARM_UP + count], "events", len(OPENING))


def violations(bootstrap: str, count: int, *, by_relay: bool) -> np.ndarray:
    records = orders(range(LEARNED_ORDERS, LEARNED_ORDERS + WARM_UP + count // ONE_IN * ONE_IN))
    with new_stream(bootstrap, None) as stream, ExitStack() as stack:
        stream.send(orders(range(LEARNED_ORDERS)))
        if by_relay:
            stream.create("violations")
            command = [
                sys.executable,
                PEERS,
                "relay",
                bootstrap,
                stream.name,
                stream.topic("violations"),
                "early",
            ]
            stack.callback(subprocess.Popen(command).kill)
            until(lambda: len(stream.read("violations")) == LEARNED_ORDERS // ONE_IN, "the relay")
        else:
            stream.serve("--network-every", 0).counted(LEARNED_ORDERS)
        return latencies(stream, records, "violations", LEARNED_ORDERS)[ONE_IN - 1 :: ONE_IN]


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
    milliseconds = measure(stream, count)
    assert not running.metric("bn_batch_failures_total")
    running.stop()
    return milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=10_000, help=f"up to {len(PAIRS) - WARM_UP}")
    parser.add_argument("--only", choices=["events", "violations"])
    options = parser.parse_args()

    def show(name: str, milliseconds: np.ndarray) -> None:
        assert not np.isnan(milliseconds).any()
        median, tail = np.percentile(milliseconds, [50, 99])
        print(f"| {name} | {median:.1f} | {tail:.1f} |", flush=True)

    programs = {"bare relay": relay, "serve": service, "serve, with networks and models": service_with_jobs}
    print("| Program | Median, ms | p99, ms |\n|---|---|---|")
    with kafka() as bootstrap:
        for name, program in programs.items() if options.only != "violations" else ():
            with new_stream(bootstrap, PROBLEM) as stream:
                stream.send(OPENING)
                show(name, program(stream, options.examples))
        for name in ("bare relay", "serve") if options.only != "events" else ():
            show(f"violations: {name}", violations(bootstrap, options.examples, by_relay=name != "serve"))


if __name__ == "__main__":
    main()
