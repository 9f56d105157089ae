"""The service as a process, and plain kafka-python clients around it."""

import json
import sqlite3
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path

import msgspec
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from stream_acq.generators import benchmark
from stream_acq.problem import load_problem
from stream_acq.sequential.engine import Engine
from stream_acq.service.state import State
from tests.service.broker import free_ports

ROOT = Path(__file__).parents[2]
COMMAND = [str(Path(sys.executable).with_name("stream-acq"))]
PATIENCE = 120  # seconds; the first start compiles the kernels
SUDOKU = """
name = "{name}"
[variables]
grid = {{ shape = [9, 9], domain = [1, 9] }}
[[bias]]
family = "compare"
relations = ["<=", "!=", ">="]
"""
LATIN = SUDOKU.replace("[9, 9]", "[4, 4]").replace("[1, 9]", "[1, 4]")
COUNTS = '[test]\nrule = "counts"\naccept = {accept}\nreject = {reject}\n'


def latin_examples(count, seed=0, **options):
    latin = benchmark("latin", size=4)
    rows, labels = latin.examples(count, seed=seed, **options)
    return rows + (1 - int(latin.problem.variables[0].low)), labels


def read_examples(folder):
    """The rows and labels that a journal holds, in order."""
    with State(folder) as state:
        for entry in state.entries():
            yield entry.examples.rows, entry.examples.labels


def as_records(rows, labels):
    pairs = zip(rows.tolist(), labels.tolist(), strict=True)
    return [json.dumps({"values": row, "solution": label}).encode() for row, label in pairs]


def change_journal(folder, statement):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as journal, journal:
        journal.execute(statement)


def held(events):
    """What a consumer that follows the manual holds after these events."""
    constraints = set()
    for event in events:
        if event["type"] == "reset":
            constraints.clear()
        elif event["type"] == "accept":
            constraints.add(event["constraint"])
        elif event["type"] == "retract":
            constraints.remove(event["constraint"])
    return constraints


def until(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def run(*arguments, status=0, **options):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


class Service:
    def __init__(self, command, log, **options):
        self.port, self._log = free_ports(), log
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [*map(str, command), "--metrics-port", str(self.port)], stderr=file, cwd=ROOT, **options
            )

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        """The status and the body. The status is None while nothing listens."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, ""
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        """The sum of the matching series, or None if there are none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def until(self, condition, what):
        def alive_and_true():
            assert self.process.poll() is None, self.log
            return condition()

        return until(alive_and_true, what)

    def ready(self):
        self.until(lambda: self.get("/readyz")[0] == 200, "readiness")
        return self

    def counted(self, examples):
        """Wait until exactly so many examples have been learned, and their events published."""
        self.ready().until(
            lambda: self.metric("stream_acq_examples_total") >= examples, f"{examples} examples"
        )
        assert self.metric("stream_acq_examples_total") == examples
        return self

    def ended(self, status):
        """Wait for the process to end by itself, and give its log."""
        assert self.process.wait(PATIENCE) == status, self.log
        assert "Traceback" not in self.log, self.log
        return self.log

    def stop(self):
        self.process.terminate()
        return self.ended(0)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Stream:
    """One problem's file, topics and services."""

    def __init__(self, bootstrap, folder, name, text=LATIN + COUNTS, partitions=1):
        self.bootstrap, self.folder, self.name = bootstrap, folder, name
        self.problem_file, self.state = folder / f"{name}.toml", folder / "state"
        self.kafka = ["--problem", self.problem_file, "--bootstrap", bootstrap]
        self.services = []
        self.define(text)
        self.create("examples", partitions)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self.services:
            service.kill()

    def define(self, text, accept=50, reject=1):
        self.problem_file.write_text(text.format(name=self.name, accept=accept, reject=reject))
        self.problem = load_problem(self.problem_file)

    def topic(self, kind):
        return f"{self.name}.{kind}"

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.bootstrap)

    def create(self, kind, partitions=1, **settings):
        replicas = len(self.bootstrap.split(","))
        layout = {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}
        with self.admin() as admin:
            answer = lambda: admin.create_topics({self.topic(kind): layout}, raise_errors=False)  # noqa: E731
            until(lambda: answer()["topics"][0]["error_code"] == 0, "the topic's creation", 30)
            admin.wait_for_topics([self.topic(kind)], 30_000)

    def delete(self, kind):
        with self.admin() as admin:
            admin.delete_topics([self.topic(kind)])

    def serve(self, *options, state=None, models=0, command=COMMAND, **popen):
        arguments = ["serve", *self.kafka, "--state", state or self.state, "--model-every", models, *options]
        log = self.folder / f"serve-{len(self.services)}.log"
        self.services.append(Service([*command, *arguments], log, **popen))
        return self.services[-1]

    def send(self, records, partition=None):
        """Round the partitions in turn, unless one is given."""
        topic = self.topic("examples")
        with KafkaProducer(bootstrap_servers=self.bootstrap, linger_ms=5) as producer:
            count = len(producer.partitions_for(topic))
            sends = [
                producer.send(topic, record, partition=place % count if partition is None else partition)
                for place, record in enumerate(records)
            ]
            for send in sends:
                send.get(PATIENCE)

    def send_latin(self, count, seed=0, partition=None):
        self.send(as_records(*latin_examples(count, seed)), partition)

    def consumer(self, **settings):
        defaults = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        return closing(KafkaConsumer(bootstrap_servers=self.bootstrap, **defaults | settings))

    def read(self, kind):
        """All that is committed to a topic now."""
        topic, values = self.topic(kind), []
        with self.consumer(fetch_max_wait_ms=20, max_poll_records=100_000) as consumer:
            partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
            if partitions:
                consumer.assign(partitions)
                ends = consumer.end_offsets(partitions)
                while any(consumer.position(where, 30_000) < end for where, end in ends.items()):
                    polled = consumer.poll(timeout_ms=20)
                    values += [json.loads(record.value) for records in polled.values() for record in records]
        return values

    def events(self, count):
        """Wait for so many: transaction markers reach the topic just after a commit has returned."""
        events = []

        def enough():
            events[:] = self.read("events")
            return len(events) >= count

        until(enough, f"{count} events", 30)
        return events

    def all_events(self):
        """Wait for all that the checkpoint covers. They must be numbered without a gap."""
        time.sleep(0.1)
        events = self.events(until(lambda: self.read("events.checkpoints"), "a checkpoint")[-1]["seq"])
        assert [event["seq"] for event in events] == list(range(len(events)))
        return events

    def replayed(self, **start):
        """The events that a new engine makes of the journal."""
        engine = Engine(self.problem, **start)
        return [msgspec.to_builtins(e) for batch in read_examples(self.state) for e in engine.update(*batch)]

    def assert_events_are_the_journals(self):
        expected = self.replayed()
        assert expected
        assert self.events(len(expected)) == expected


class PlainStream(Stream):
    """An application's own topic, with no problem file."""

    def __init__(self, bootstrap, folder, name, partitions=1):
        super().__init__(bootstrap, folder, name, partitions=partitions)
        self.kafka = ["--examples-topic", name, "--bootstrap", bootstrap]

    def topic(self, kind):
        return self.name if kind == "examples" else super().topic(kind)
