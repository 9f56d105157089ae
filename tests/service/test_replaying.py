"""Dead letters are sent again once, whatever their kind and however often the command runs."""

import json
import subprocess

from kafka import KafkaProducer, TopicPartition

from stream_acq import Producer
from tests.service.harness import COMMAND, COUNTS, LATIN, as_records, latin_examples, run, until

NARROW = LATIN.replace("[1, 4]", "[1, 3]") + COUNTS


def letters(stream, count):
    until(lambda: len(stream.read("dead-letters")) >= count, "dead letters")
    return stream.read("dead-letters")


def examples_records(stream):
    where = TopicPartition(stream.topic("examples"), 0)
    with stream.consumer(fetch_max_wait_ms=20, max_poll_records=100_000) as consumer:
        consumer.assign([where])
        records, end = [], consumer.end_offsets([where])[where]
        while consumer.position(where) < end:
            records += consumer.poll(timeout_ms=20).get(where, [])
    return records


def publish(stream, values):
    """Dead letters as the service would write them, for records at offsets 0, 1, ..."""
    origin = {"topic": stream.topic("examples"), "partition": 0, "timestamp": 1, "reason": "bad"}
    with KafkaProducer(bootstrap_servers=stream.bootstrap, linger_ms=5) as producer:
        for offset, value in enumerate(values):
            letter = origin | {"offset": offset, "value": value}
            producer.send(stream.topic("dead-letters"), json.dumps(letter).encode())


def test_json_arrow_and_omitted_records_are_counted_once_after_a_domain_is_widened(stream):
    stream.create("dead-letters", **{"max.message.bytes": "20000"})
    with Producer(stream.problem, stream.bootstrap) as producer:
        for count in (3, 100, 2000):
            rows, labels = latin_examples(count, seed=count)
            rows[:, 0] = 4
            producer.send_many(rows, labels)
    stream.define(NARROW)
    stream.serve().ready().until(lambda: len(stream.read("dead-letters")) == 5, "dead letters")
    stream.__exit__()
    kinds = [{"value", "value_base64", "value_omitted"} & letter.keys() for letter in letters(stream, 5)]
    assert kinds == [{"value"}] * 3 + [{"value_base64"}, {"value_omitted"}]

    stream.define(LATIN + COUNTS)
    run("relearn", "--state", stream.state, "--problem", stream.problem_file)
    assert "Sent 5 " in run("replay", *stream.kafka).stderr
    again = run("replay", *stream.kafka).stderr
    assert "Sent 0 " in again and "5 that had been replayed" in again
    stream.serve().counted(2103)
    sent = [(record.value, record.headers) for record in examples_records(stream)]
    assert sent[:5] == sent[5:]


def test_corrected_letters_are_sent_once_and_the_others_go_on_waiting(stream, tmp_path):
    (good,) = as_records(*latin_examples(1))
    stream.send([good[:-1], b"hopeless", b""])
    service = stream.serve().ready()
    letters(stream, 3)
    named = ["--bootstrap", stream.bootstrap, "--examples-topic", stream.topic("examples")]
    first, *others = map(json.loads, run("replay", *named, "--list").stdout.splitlines())
    (fixed := tmp_path / "fixed.jsonl").write_text(
        json.dumps(first | {"value": first["value"] + "}"}) + "\n{"
    )
    assert "line 2" in run("replay", fixed, *named, status=2).stderr
    fixed.write_text(fixed.read_text()[:-1] * 2)
    assert "Sent 1 " in run("replay", fixed, *named).stderr
    assert "Sent 0 " in run("replay", fixed, *named).stderr
    service.counted(1)
    assert list(map(json.loads, run("replay", *named, "--list").stdout.splitlines())) == others
    assert "1 that are empty" in run("replay", *named).stderr
    assert letters(stream, 4)[3]["value"] == "hopeless"


def test_a_killed_run_and_letters_published_twice_repeat_nothing(stream):
    values = [f"bad {number}" for number in range(6000)]
    stream.create("dead-letters")
    publish(stream, values)
    publish(stream, values[:10])
    with (
        stream.consumer(isolation_level="read_uncommitted", fetch_max_wait_ms=5) as consumer,
        subprocess.Popen([*COMMAND, "replay", *map(str, stream.kafka)]) as killed,
    ):
        where = TopicPartition(stream.topic("examples"), 0)
        until(lambda: consumer.end_offsets([where])[where] > 1100, "the second transaction")
        killed.kill()
    run("replay", *stream.kafka)
    until(lambda: len(examples_records(stream)) >= len(values), "the last commit")
    assert [record.value.decode() for record in examples_records(stream)] == values


def test_a_mistyped_or_compacted_topic_is_refused(stream):
    stream.create("dead-letters")
    done = run("replay", *stream.kafka, "--examples-topic", stream.topic("exmaples"), status=2)
    assert f"there is no topic {stream.topic('exmaples')}" in done.stderr
    stream.create("changes", **{"cleanup.policy": "compact"})
    done = run("replay", *stream.kafka, "--examples-topic", stream.topic("changes"), status=2)
    assert "is compacted" in done.stderr
