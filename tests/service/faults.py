"""Kills and broker restarts under load, and then the checks of exactly-once delivery."""

import itertools
import random
import re
import sys
import threading
import time
from contextlib import contextmanager

import numpy as np
from kafka import KafkaProducer

from tests.service.harness import as_records, read_examples, until

CRASHING = [sys.executable, "-m", "tests.service.crashing"]
PARTITIONS = 3
# Thresholds that candidates cross at widely different times, so that events never stop coming.
PROBLEM = """
name = "{name}"
[variables]
x = {{ shape = [60], domain = [0, 1] }}
serial = {{ domain = [0, 1_000_000_000] }}
[[bias]]
family = "clause"
arity = 2
[test]
rule = "counts"
accept = {accept}
reject = {reject}
"""


class Load:
    """Numbered examples, some of which break the rules, and bad records."""

    def __init__(self, stream, seed=0):
        self._stream, self._rng = stream, np.random.default_rng(seed)
        self._producer = KafkaProducer(
            bootstrap_servers=stream.bootstrap, linger_ms=5, reconnect_backoff_max_ms=500
        )
        self._chances = self._rng.uniform(0.02, 0.98, 60)
        self._bad, self._sends, self._example_sends, self.examples = set(), [], [], 0

    def send(self, count):
        values, labels = self._rng.random((count, 60)) < self._chances, self._rng.random(count) < 0.7
        planted = self._rng.random(count) < 0.03
        values[labels & ~planted, :30] = True  # the rules: the rest is chance
        rows = np.column_stack([values, self.examples + np.arange(count)])
        bad = f"bad {len(self._bad)}"
        for record in [*as_records(rows, labels), bad.encode()]:
            partition = int(self._rng.integers(PARTITIONS))
            self._sends.append(
                self._producer.send(self._stream.topic("examples"), record, partition=partition)
            )
        self._example_sends += self._sends[-1 - count : -1]
        self._bad.add(bad)
        self.examples += count

    def finish_and_check(self):
        """Returns the numbers of events, dead letters and violations."""
        stream = self._stream
        for send in self._sends:
            send.get(180)
        self._producer.close()
        service = stream.serve().counted(self.examples)
        service.until(
            lambda: service.metric("stream_acq_dead_letters_total") >= len(self._bad), "dead letters"
        )
        service.stop()
        rows, labels = map(np.concatenate, zip(*read_examples(stream.state), strict=True))
        assert np.array_equal(np.sort(rows[:, -1]), np.arange(self.examples))
        stream.assert_events_are_the_journals()
        events = stream.read("events")
        assert [event["seq"] for event in events] == list(range(len(events)))
        until(lambda: len(stream.read("dead-letters")) >= len(self._bad), "dead letters", 30)
        assert sorted(letter["value"] for letter in stream.read("dead-letters")) == sorted(self._bad)
        return len(events), len(self._bad), self._check_violations(rows, labels, events)

    def _check_violations(self, rows, labels, events):
        """Against the clauses as the events spell them, and the offsets that the broker gave the producer."""
        stream, cells = self._stream, np.ascontiguousarray(rows[:, :-1].T).astype(bool)
        accepted_at = {event["constraint"]: event["example"] for event in events if event["type"] == "accept"}
        breaking = np.zeros(len(labels), bool)
        for clause, example in accepted_at.items():
            breaking[example + 1 :] |= _breaks(clause, cells[:, example + 1 :])
        expected = np.flatnonzero(breaking & labels).tolist()
        until(lambda: len(stream.read("violations")) >= len(expected), "violations", 30)
        violations = stream.read("violations")
        assert [violation["example"] for violation in violations] == expected
        for violation, example in zip(violations, expected, strict=True):
            sent = self._example_sends[int(rows[example, -1])].get()
            origin = [violation[field] for field in ("topic", "partition", "offset", "row")]
            assert origin == [sent.topic, sent.partition, sent.offset, 0]
            assert violation["violated"]
            for clause in violation["violated"]:
                assert accepted_at[clause] < example and _breaks(clause, cells[:, example])
        return len(violations)


def _breaks(clause, cells):
    literals = [re.fullmatch(r"x\[(\d+)\] == ([01])", literal).groups() for literal in clause.split(" or ")]
    return np.logical_and.reduce([cells[int(cell)] != int(value) for cell, value in literals])


@contextmanager
def restarting(broker):
    broker("restart")
    yield "a restart of the broker"


def losing(trio, stream):
    """Kills, in turn, the brokers that lead each of these, and brings each back once the service goes on."""
    roles = itertools.cycle(
        {
            "the leader of the events": stream.topic("events"),
            "the transaction coordinator": "__transaction_state",
            "a leader of the examples": stream.topic("examples"),
            "the group coordinator": "__consumer_offsets",
            "the leader of the checkpoints": stream.topic("events.checkpoints"),
        }.items()
    )

    def partitions(topics=None):
        with stream.admin() as admin:
            return [partition for topic in admin.describe_topics(topics) for partition in topic["partitions"]]

    @contextmanager
    def loss():
        role, topic = next(roles)
        until(lambda: all(len(one["isr_nodes"]) == 3 for one in partitions()), "three replicas in sync")
        node = until(lambda: partitions([topic]), topic)[0]["leader_id"]
        trio.kill(node)
        yield f"the loss of {role}, broker {node}"
        trio.start()

    return loss


def random_faults(stream, outage, *, kills, restarts, seed=0, rate=500, report=lambda text: None):
    """Returns the numbers of examples, events, dead letters and violations. `outage()` upsets Kafka."""
    threshold = 30 * kills
    stream.define(PROBLEM, accept=threshold, reject=threshold)
    chance, load, done = random.Random(seed), Load(stream, seed), threading.Event()

    def keep_sending():
        while not done.wait(10 / rate):
            load.send(10)

    sender = threading.Thread(target=keep_sending)
    sender.start()
    try:
        restart_at = chance.sample(range(kills), restarts)
        for kill in range(kills):
            service = stream.serve(command=[*CRASHING, "never"])
            # Most kills fall in normal work, and the rest in start-up and recovery.
            if kill in restart_at or chance.random() < 0.75:
                service.ready()
                if kill in restart_at:
                    with outage() as what:
                        _wait_for_progress(service, load)
                    report(f"The service has outlived {what}.")
            time.sleep(chance.uniform(0, 1.2))
            assert service.process.poll() is None, service.log
            service.kill()
            report(f"Kill {kill + 1}, with {load.examples:,} examples sent.")
    finally:
        done.set()
        sender.join()
    return (load.examples, *load.finish_and_check())


def _wait_for_progress(service, load):
    """Until it has learned what was sent in the outage, and has committed since."""
    sent, moment = load.examples, time.time()

    def has_gone_on():
        assert service.process.poll() is None, service.log
        committed = service.metric("stream_acq_last_commit_timestamp_seconds")
        return service.metric("stream_acq_examples_total") > sent and committed > moment + 1

    # At seven records to a transaction, a burst of events takes three busy brokers minutes.
    until(has_gone_on, "the service to go on", 600)
