import base64
import json
import os
import time

import numpy as np
from kafka import KafkaProducer, TopicPartition
from kafka.admin import ConfigResource

from stream_acq import Producer
from stream_acq.generators import benchmark
from stream_acq.sequential.engine import Engine
from tests.service.harness import (
    COUNTS,
    LATIN,
    SUDOKU,
    Stream,
    as_records,
    latin_examples,
    read_examples,
    run,
    until,
)


def sudoku_rules():
    cells = list(np.ndindex(9, 9))
    return {
        f"grid[{a},{b}] != grid[{c},{d}]"
        for a, b in cells
        for c, d in cells
        if (a, b) < (c, d) and (a == c or b == d or (a // 3, b // 3) == (c // 3, d // 3))
    }


def test_plain_clients_get_the_810_sudoku_rules_each_without_a_later_example(stream):
    stream.define(SUDOKU + COUNTS)
    rows, labels = benchmark("sudoku").examples(2000)
    records = as_records(rows, labels)
    due = [event.example for event in Engine(stream.problem).update(rows, labels).of_type("accept")]
    service, accepts, sent = stream.serve().ready(), [], 0
    with stream.consumer() as consumer, KafkaProducer(bootstrap_servers=stream.bootstrap) as producer:
        consumer.assign([TopicPartition(stream.topic("events"), 0)])

        def received(count):
            polled = [json.loads(r.value) for rs in consumer.poll(timeout_ms=2000).values() for r in rs]
            accepts.extend(event for event in polled if event["type"] == "accept")
            return len(accepts) >= count

        for example in sorted(set(due)):
            for record in records[sent : example + 1]:
                producer.send(stream.topic("examples"), record)
            sent = example + 1
            until(lambda: received(sum(at < sent for at in due)), "accepts", 30)  # noqa: B023
            assert accepts[-1]["example"] == example

    assert len(accepts) == 810
    assert {event["constraint"] for event in accepts} == sudoku_rules()
    assert {(event["a"], event["r"]) for event in accepts} == {(50, 0)}
    service.counted(sent)
    assert service.metric("stream_acq_examples_total", label="solution") == labels[:sent].sum()
    assert service.metric("stream_acq_events_total", type="accept") == 810
    assert service.metric("stream_acq_candidates", state="accepted") == 810
    assert service.metric("stream_acq_candidates") == 9720
    assert service.metric("stream_acq_dead_letters_total") == 0
    assert service.metric("stream_acq_consumer_lag_records") == 0
    assert service.metric("stream_acq_event_latency_seconds_count") >= len(set(due))
    assert service.metric("stream_acq_journal_bytes") > 40 * sent
    assert service.metric("bn_batch_last_success_timestamp_seconds") == 0
    assert (service.get("/healthz")[0], service.get("/other")[0]) == (200, 404)
    assert "http://127.0.0.1:" in service.log
    stream.assert_events_are_the_journals()


def test_sigterm_stops_cleanly_and_the_next_start_replays_nothing(stream):
    stream.send_latin(300)
    stream.serve().counted(300).stop()
    with stream.consumer(group_id=f"stream-acq.{stream.topic('events')}.0") as consumer:
        where = TopicPartition(stream.topic("examples"), 0)
        until(lambda: consumer.committed(where) == 300, "the group's offset", 30)
    stream.send_latin(500, seed=1)
    assert "at example 300, after replaying 0" in stream.serve().counted(800).log
    stream.assert_events_are_the_journals()


def test_bad_records_become_dead_letters_that_can_be_corrected_and_sent_again(stream, tmp_path):
    stream.create("dead-letters", **{"max.message.bytes": "20000"})
    good = as_records(*latin_examples(3))
    wrong = json.dumps({"values": [1] * 15 + [300], "solution": False}).encode()
    stream.send([good[0], b"{not json", wrong, good[1], b"\xff\x00", b"x" * 50_000, good[2]])
    service = stream.serve().counted(3)
    letters = until(lambda: stream.read("dead-letters"), "dead letters")
    assert [(letter["topic"], letter["offset"]) for letter in letters] == [
        (stream.topic("examples"), offset) for offset in (1, 2, 4, 5)
    ]
    assert "grid[3,3]" in letters[1]["reason"]
    assert base64.b64decode(letters[2]["value_base64"]) == b"\xff\x00"
    assert letters[3]["value_omitted"]
    assert service.metric("stream_acq_dead_letters_total") == 4

    shown = run("watch", *stream.kafka, "--show", "dead-letters", "--no-follow").stdout.splitlines()
    (tmp_path / "fixed.jsonl").write_text(json.loads(shown[1])["value"].replace("300", "3"))
    run("send", tmp_path / "fixed.jsonl", *stream.kafka)
    service.counted(4)


def test_a_record_that_the_client_cannot_parse_does_not_block_the_stream(stream):
    class NotUtf8(str):
        def encode(self, *_):
            return b"\xff"

    records, topic = as_records(*latin_examples(3)), stream.topic("examples")
    with KafkaProducer(bootstrap_servers=stream.bootstrap, linger_ms=1000) as producer:
        for record, name in zip(records, ("a", NotUtf8("b"), "c"), strict=True):
            producer.send(topic, record, headers=[(name, b"")])
    stream.send_latin(10)
    stream.serve().counted(11)
    letters = until(lambda: stream.read("dead-letters"), "dead letters")
    assert [(letter["offset"], letter["value_omitted"]) for letter in letters] == [(1, True), (2, True)]


def test_memory_at_ten_million_examples_is_that_at_one_million(stream):
    stream.define(LATIN)
    rows, labels = latin_examples(100_000)
    service, resident = stream.serve("--retain-examples", 0).ready(), []
    with Producer(stream.problem, stream.bootstrap) as producer:
        for sent in range(100_000, 10_000_001, 100_000):
            producer.send_many(rows, labels)
            if sent in (1_000_000, 10_000_000):
                producer.flush()
                resident.append(service.counted(sent).metric("process_resident_memory_bytes"))
    stream.delete("examples")
    assert resident[1] < 1.1 * resident[0]


def test_aborted_examples_are_not_counted_and_markers_are_not_lag(stream):
    records = as_records(*latin_examples(30))
    with KafkaProducer(bootstrap_servers=stream.bootstrap, transactional_id=stream.name) as producer:
        producer.init_transactions()
        for some, end in (
            (records[:20], producer.abort_transaction),
            (records[20:], producer.commit_transaction),
        ):
            producer.begin_transaction()
            for record in some:
                producer.send(stream.topic("examples"), record)
            producer.flush()
            end()
    service = stream.serve().counted(10)
    service.until(lambda: service.metric("stream_acq_consumer_lag_records") == 0, "no lag")


def test_settings_from_the_environment_and_start_latest(stream):
    stream.send_latin(40)
    settings = {"STREAM_ACQ_START": "latest", "STREAM_ACQ_EVENTS_TOPIC": stream.topic("other")}
    stream.serve(env=os.environ | settings).ready().kill()
    stream.send_latin(25, seed=1)  # while it is down: `latest` holds for the first start only
    stream.serve(env=os.environ | settings).counted(25)
    assert until(lambda: stream.read("other"), "events")[0]["seq"] == 0


def test_events_never_expire_even_if_a_consumer_made_the_topic(stream):
    stream.create("events")
    stream.serve().ready()
    with stream.admin() as admin:
        described = admin.describe_configs([ConfigResource("TOPIC", stream.topic("events"))])
    assert described["topic"][stream.topic("events")]["retention.ms"]["value"] == "-1"


def test_the_models_topic_and_the_model_command_carry_provisional_constraints(stream):
    stream.define(LATIN + COUNTS, accept=10_000)
    stream.send_latin(600)
    service = stream.serve(models=60).counted(600)
    record = service.until(lambda: stream.read("models"), "a model")[-1]
    assert (record["examples"], record["shard"], record["epoch"]) == (600, 0, 0)
    assert [constraint["status"] for constraint in record["constraints"]] == ["provisional"] * 48
    printed = json.loads(run("model", "--state", stream.state, "--format", "json").stdout)
    assert (printed["constraints"], printed["compact"]) == (record["constraints"], record["compact"])
    time.sleep(1.5)
    assert service.metric("stream_acq_model_runs_total") == 1


def test_three_partitions_under_the_default_rule(bootstrap, tmp_path, unique_name):
    with Stream(bootstrap, tmp_path, unique_name, SUDOKU, partitions=3) as stream:
        service = stream.serve().ready()
        stream.send(as_records(*benchmark("sudoku").examples(4000, flip=0.01)))
        service.counted(4000)
        stream.assert_events_are_the_journals()
        assert service.metric("stream_acq_candidates", state="accepted") == 810
        assert 0.005 < service.metric("stream_acq_label_noise_ratio") < 0.02
        assert service.metric("stream_acq_unexplained_non_solutions") > 0


def test_retention_trims_the_journal_and_changes_no_event(stream):
    rows, labels = latin_examples(900)
    records = as_records(rows, labels)
    for sent in (300, 600, 900):
        stream.send(records[sent - 300 : sent])
        stream.serve("--retain-examples", 100).counted(sent).stop()
    expected = Engine(stream.problem).update(rows, labels)
    assert [event["constraint"] for event in stream.events(len(expected))] == [e.constraint for e in expected]
    assert 100 <= sum(len(labels) for _, labels in read_examples(stream.state)) <= 600
    assert json.loads(run("model", "--state", stream.state, "--format", "json").stdout)["examples"] == 900
