"""Each way in which the surroundings can go wrong: nothing is skipped, repeated or restarted in silence."""

import re
import resource
import shutil
import signal
import time

import pytest
from kafka import TopicPartition

from tests.service.harness import COUNTS, LATIN, Stream, as_records, latin_examples, run, until


def relearn(stream, state=None):
    run("relearn", "--state", state or stream.state, "--problem", stream.problem_file)


def assert_a_new_epoch_follows(stream, before, epoch=1):
    after = stream.replayed(epoch=epoch, first_seq=len(before))
    assert after[0]["type"] == "reset"
    assert stream.events(len(before) + len(after)) == before + after


def token(log):
    return re.search(r"--accept-gap (\w+)", log)[1]


@pytest.fixture
def served(stream):
    """A stream whose service has learned 300 examples and stopped."""
    stream.send_latin(300)
    stream.serve().counted(300).stop()
    return stream


def test_a_second_instance_on_the_same_or_an_empty_folder_leaves_the_first_alone(stream, tmp_path):
    first = stream.serve().ready()
    assert "in use by another instance" in stream.serve().ended(2)
    assert "another state folder" in stream.serve(state=tmp_path / "empty").ended(2)
    stream.send_latin(300)
    assert first.counted(300).metric("stream_acq_kafka_failures_total") == 0
    stream.assert_events_are_the_journals()


@pytest.mark.parametrize("earlier", [0, 200], ids=["new", "from a file"])
def test_a_folder_is_bound_to_a_topic_only_by_an_example_from_it(stream, tmp_path, earlier):
    if earlier:
        (tmp_path / "day1.jsonl").write_bytes(b"\n".join(as_records(*latin_examples(earlier, seed=1))))
        (tmp_path / "day1.toml").write_text(stream.problem_file.read_text().replace(stream.name, "day1"))
        run("learn", tmp_path / "day1.jsonl", "--problem", tmp_path / "day1.toml", "--state", stream.state)
    mistyped = ("--examples-topic", stream.topic("exmaples"))
    stream.create("exmaples", partitions=2)
    stream.send_latin(300)
    stream.serve(*mistyped).ready().stop()
    stream.serve().counted(earlier + 300).stop()
    stream.assert_events_are_the_journals()
    assert f"reads {stream.topic('examples')}, not" in stream.serve(*mistyped).ended(2)


def test_a_second_instance_on_a_copy_fences_the_first(served, tmp_path):
    shutil.copytree(served.state, tmp_path / "copy")
    first = served.serve(state=tmp_path / "copy").ready()
    second = served.serve().ready()
    served.send_latin(500, seed=1)
    assert "fenced" in first.ended(1)
    second.counted(800)
    served.assert_events_are_the_journals()


def test_a_lost_folder_is_refused_until_relearn_starts_a_new_epoch(served):
    before = served.events(len(served.replayed()))
    shutil.rmtree(served.state)
    assert "stream-acq relearn" in served.serve().ended(2)
    relearn(served)
    served.serve().counted(300)
    assert_a_new_epoch_follows(served, before)


def test_an_old_backup_is_refused_until_relearn(served, tmp_path):
    shutil.copytree(served.state, tmp_path / "backup")
    served.send_latin(400, seed=1)
    served.serve().counted(700).stop()
    before = served.events(len(served.replayed()))
    shutil.rmtree(served.state)
    (tmp_path / "backup").rename(served.state)
    assert "old or diverged copy" in served.serve().ended(2)
    relearn(served)
    served.serve().counted(700)
    assert_a_new_epoch_follows(served, before)


def test_a_damaged_snapshot_is_replaced_from_the_journal_and_a_damaged_journal_is_refused(served):
    (served.state / "snapshot.npz").write_bytes(b"PK\x03\x04 torn")
    served.send_latin(400, seed=1)
    assert "replaying the journal" in served.serve().counted(700).stop()
    served.assert_events_are_the_journals()
    (served.state / "journal.sqlite").write_bytes(b"not a journal" * 999)
    assert "is damaged" in served.serve().ended(2)


def test_a_full_disk_stops_the_service_and_loses_nothing(served):
    service = served.serve().ready()
    size = (served.state / "journal.sqlite-wal").stat().st_size
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size + 20_000,) * 2)
    served.send_latin(3000, seed=1)
    assert "free space" in service.ended(1)
    served.serve().counted(3300)
    served.assert_events_are_the_journals()


def test_a_changed_problem_is_refused_until_relearn_and_dead_letters_are_not_repeated(stream):
    stream.send([b"bad"])
    stream.send_latin(300)
    stream.serve().counted(300).stop()
    before = stream.events(len(stream.replayed()))
    stream.define(LATIN + COUNTS, accept=20, reject=2)
    log = stream.serve().ended(2)
    assert "`test`" in log and "stream-acq relearn" in log
    relearn(stream)
    service = stream.serve().counted(300)
    assert_a_new_epoch_follows(stream, before)
    assert service.metric("stream_acq_epoch") == 1
    assert len(stream.read("dead-letters")) == 1


def test_deleted_unread_records_stop_the_service_until_the_gap_is_accepted(served):
    def send_100_and_delete_up_to(offset):
        served.send_latin(100, seed=offset)
        with served.admin() as admin:
            admin.delete_records({TopicPartition(served.topic("examples"), 0): offset})

    send_100_and_delete_up_to(300)  # all of those were read
    served.serve().counted(400).stop()
    send_100_and_delete_up_to(430)
    log = served.serve().ended(2)
    assert "offsets 400 to 429 of partition 0" in log
    served.serve("--accept-gap", token(log)).counted(470).stop()
    send_100_and_delete_up_to(510)
    assert "offsets 500 to 509" in served.serve("--accept-gap", token(log)).ended(2)


@pytest.mark.parametrize("refilled", [100, 500])
def test_a_recreated_topic_is_noticed_whether_shorter_or_longer(served, refilled):
    served.delete("examples")
    served.create("examples")
    served.send_latin(refilled, seed=1)
    log = served.serve().ended(2)
    assert "re-created" in log
    served.serve("--accept-gap", token(log)).counted(300 + refilled)
    served.assert_events_are_the_journals()


def test_a_topic_recreated_and_refilled_under_a_running_service_is_noticed(served):
    service = served.serve().ready()
    service.process.send_signal(signal.SIGSTOP)
    served.delete("examples")
    served.create("examples")
    served.send_latin(500, seed=1)
    service.process.send_signal(signal.SIGCONT)
    assert "re-created" in service.ended(2)


def test_deleted_events_or_checkpoints_are_refused(served):
    served.delete("events")
    served.create("events")
    assert "its events are gone" in served.serve().ended(2)
    served.delete("events.checkpoints")
    served.create("events.checkpoints")
    assert "has no trace of it" in served.serve().ended(2)
    relearn(served)
    served.serve().counted(300)
    assert_a_new_epoch_follows(served, [])


def test_added_partitions_are_read_from_their_start(stream):
    def add_partition(count):
        with stream.admin() as admin:
            admin.create_partitions({stream.topic("examples"): count})
            until(
                lambda: len(admin.describe_topics([stream.topic("examples")])[0]["partitions"]) == count, "it"
            )
        stream.send_latin(100, seed=count, partition=count - 1)

    service = stream.serve("--start", "latest").ready()
    add_partition(2)
    service.counted(100).stop()
    add_partition(3)
    stream.serve("--start", "latest").counted(200)
    stream.assert_events_are_the_journals()


def test_an_outage_is_waited_out_without_leaks_and_does_not_hold_up_sigterm(broker, tmp_path, unique_name):
    with Stream(broker.address, tmp_path, unique_name) as stream:
        stream.send_latin(300)
        service = stream.serve().counted(300)
        files = service.metric("process_open_fds")
        other = stream.serve("--events-topic", stream.topic("other"), state=tmp_path / "other").counted(300)
        broker("stop")
        try:
            other.stop()
            service.until(lambda: "Waiting for Kafka" in service.log, "a warning")
            assert (service.get("/readyz")[0], service.get("/healthz")[0]) == (503, 200)
        finally:
            broker("start")
        stream.send_latin(500, seed=1)
        service.counted(800)
        stream.assert_events_are_the_journals()
        service.until(lambda: service.metric("process_open_fds") < files + 10, "sockets to close")
        busy = service.metric("process_cpu_seconds_total")
        time.sleep(2)
        assert service.metric("process_cpu_seconds_total") - busy < 0.5, "a discarded client is still running"
