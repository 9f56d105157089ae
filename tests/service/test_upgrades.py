"""A release that changes the bias or the rule takes a folder over with no flag, and loses no rule."""

import gzip
import json
import shutil
import signal
import sys

import pytest
from kafka import KafkaProducer, TopicPartition

from stream_acq.sequential.engine import Engine
from stream_acq.service.state import State, read_engine
from tests.service.faults import CRASHING
from tests.service.harness import LATIN, Stream, as_records, change_journal, held, latin_examples, run
from tests.service.test_state import ROWS, expected, learn, pieces
from tests.service.write_samples import CUT, SAMPLES

TRUE_OF_THE_WARD = {"staff <= beds", "start < end"}
# The command as a later release would be: another revision, or the same one with other decisions.
REVISED = "Engine.signature = 'another'"
DRIFTED = "update = Engine.update; Engine.update = lambda e, r, l, n=None: update(e, r[:, ::-1].copy(), l, n)"


def later_release(change):
    start = "from stream_acq.sequential.engine import Engine; from stream_acq.cli import main"
    return [sys.executable, "-c", f"{start}; {change}; main()"]


def copy_of_sample(rule, target):
    """And what the service had published."""
    shutil.copytree(SAMPLES / f"format-1-cut-{rule}", target)
    published = json.loads(gzip.decompress((target / "published.json.gz").read_bytes()))
    (target / "published.json.gz").unlink()
    return published


def stage(stream, rule):
    """The folder and the topics as 0.1.0 left them, once the examples have expired. Returns the events."""
    published = copy_of_sample(rule, stream.state)
    renamed = f"CAST(replace(value, '\"cut-{rule}', '\"{stream.name}') AS BLOB)"
    change_journal(stream.state, f"UPDATE notes SET value = {renamed}")
    with State(stream.state) as state:
        ends = {partition: cursor.next for partition, cursor in state.journal.cursors().items()}
    for partition, end in ends.items():
        stream.send([b""] * end, partition)
    with stream.admin() as admin:
        admin.delete_records({TopicPartition(stream.topic("examples"), p): end for p, end in ends.items()})
    for kind, records in (("events", published["events"]), ("events.checkpoints", [published["checkpoint"]])):
        stream.create(kind)
        with KafkaProducer(bootstrap_servers=stream.bootstrap, linger_ms=5) as producer:
            for record in records:
                producer.send(stream.topic(kind), json.dumps(record).encode(), b"latest")
    return published["events"]


@pytest.mark.parametrize(("rule", "relearned"), [("counts", False), ("auto", False), ("auto", True)])
def test_a_service_of_the_first_release_with_retention_goes_on(
    bootstrap, tmp_path, unique_name, rule, relearned
):
    text, records = CUT[rule]
    with Stream(bootstrap, tmp_path, unique_name, text, partitions=2) as stream:
        before = stage(stream, rule)
        true = held(before) if rule == "counts" else TRUE_OF_THE_WARD
        assert true and true <= held(before)
        if relearned:
            run("relearn", "--state", stream.state, "--problem", stream.problem_file)
        elif rule == "counts":
            assert stream.serve(command=[*CRASHING, "claimed"]).process.wait(120) == -signal.SIGKILL
        service = stream.serve("--retain-examples", 100).counted(6000)
        events = stream.all_events()
        assert events[: len(before)] == before and events[len(before)]["type"] == "reset"
        assert true <= held(events)
        stream.send(records(300, seed=1))
        service.counted(6300).stop()
        stream.serve("--retain-examples", 100).counted(6300).stop()
        events = stream.all_events()
        assert [event["type"] for event in events].count("reset") == events[-1]["epoch"] == 1
        assert true <= held(events) == set(read_engine(stream.state).accepted_texts())
        assert not stream.read("dead-letters")


@pytest.mark.parametrize("rule", CUT)
def test_readers_open_a_cut_folder_of_the_first_release_and_leave_it_as_it_is(tmp_path, rule):
    folder = tmp_path / "state"
    accepted = held(copy_of_sample(rule, folder)["events"])
    stored = {file: file.read_bytes() for file in folder.iterdir()}
    model = json.loads(run("model", "--state", folder, "--format", "json").stdout)
    found = {one["constraint"] for one in model["constraints"] if one["status"] == "accepted"}
    assert found >= (accepted if rule == "counts" else TRUE_OF_THE_WARD)
    with State(folder) as state:
        state.move_on()
        assert set(state.manifest.carried) == accepted
    assert model["examples"] == 6000 if rule == "auto" else 100 <= model["examples"] < 6000
    run("report", "--state", folder, "--output", tmp_path / "report.html")
    run("network", "--state", folder, "--max-parents", 1)
    assert {file: file.read_bytes() for file in stored} == stored


def test_learn_announces_the_new_epoch_whole_and_only_once(tmp_path, monkeypatch):
    events = learn(tmp_path, pieces(0, 700))
    monkeypatch.setattr(Engine, "signature", "another")
    assert read_engine(tmp_path).examples == 700
    events += learn(tmp_path, pieces(700, 1000)) + learn(tmp_path, pieces(1000))
    assert [event.seq for event in events] == list(range(len(events)))
    assert [event.epoch for event in events if event.type == "reset"] == [1]
    assert held(events) == {one.constraint for one in expected() if one.status == "accepted"} != set()
    assert read_engine(tmp_path).examples == len(ROWS)


@pytest.mark.parametrize("change", [REVISED, DRIFTED], ids=["revised", "drifted"])
def test_the_service_moves_to_a_new_epoch_and_repeats_no_dead_letter(stream, change):
    stream.send([b"bad"])
    stream.send_latin(1500)
    stream.serve().counted(1500).kill()
    before = stream.all_events()
    assert stream.serve(command=later_release(change)).counted(1500).metric("stream_acq_epoch") == 1
    assert held(stream.all_events()) == held(before) != set()
    assert len(stream.read("dead-letters")) == 1


def cut_to_its_last_examples(stream):
    """Returns what consumers hold."""
    for seed, count in enumerate((2000, 10)):
        stream.send_latin(count, seed)
        stream.serve("--retain-examples", 5).counted(2000 + 10 * seed).stop()
    with State(stream.state) as state:
        assert state.journal.start().examples >= 2000
    accepted = held(stream.all_events())
    assert len(accepted) == 48
    return accepted


def test_rules_outlive_their_examples_through_relearn_an_upgrade_and_a_lost_snapshot(stream):
    stream.define(LATIN)
    accepted = cut_to_its_last_examples(stream)
    run("relearn", "--state", stream.state, "--problem", stream.problem_file)
    for epoch, command in enumerate([later_release("pass"), later_release(REVISED)], 1):
        assert set(read_engine(stream.state).accepted_texts()) == accepted
        stream.serve(command=command).counted(2010).stop()
        events = stream.all_events()
        assert (events[-1]["epoch"], held(events)) == (epoch, accepted)

    stream.send_latin(10, seed=3)
    stream.serve("--retain-examples", 0, command=later_release(REVISED)).counted(2020).stop()
    (stream.state / "snapshot.npz").write_bytes(b"torn")
    assert set(read_engine(stream.state).accepted_texts()) == accepted
    service = stream.serve(command=later_release(REVISED)).counted(2020)
    events = stream.all_events()
    assert (events[-1]["epoch"], held(events)) == (3, accepted)

    rows, labels = latin_examples(1000, seed=4)
    rows[:, 1] = rows[:, 0]  # they are under watch
    stream.send(as_records(rows[labels][:400], labels[labels][:400]))
    service.counted(2420)
    assert "grid[0,0] != grid[0,1]" in accepted - held(stream.all_events())
