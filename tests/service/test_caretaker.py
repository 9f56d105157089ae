"""The folder under a running service: what it keeps, for whom, and on how much disk."""

import re
import resource
import stat

import numpy as np

from stream_acq import Producer
from stream_acq.service.state import State, read_engine
from tests.service.harness import change_journal, held, latin_examples, read_examples, run, until
from tests.service.test_state import learn, pieces
from tests.service.test_upgrades import copy_of_sample


def contents(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


def test_bad_records_leave_the_folder_once_published_and_are_logged_sparingly(stream):
    stream.send_latin(300)
    service = stream.serve().counted(300)
    stream.send([b"\x1b[2J secret " * 20_000] * 100)
    service.until(lambda: service.metric("stream_acq_dead_letters_total") == 100, "dead letters")
    service.until(lambda: b"secret secret" not in contents(stream.state).replace(b"\x1b[2J ", b""), "erasure")
    log = service.stop()
    assert len(contents(stream.state)) < 10_000_000
    assert 1 <= log.count("could not be read") <= 3 and "\x1b" not in log
    stream.assert_events_are_the_journals()
    until(lambda: len(stream.read("dead-letters")) == 100, "all of them", 30)


def test_retention_overwrites_examples_but_waits_for_readers(stream):
    stream.define('name = "{name}"\n[variables]\na = {{ type = "real" }}\nb = {{ type = "real" }}\n')
    secret = np.array([1234.5678]).tobytes()
    stream.send([b'{"values": [1234.5678, 1], "solution": true}'])
    stream.serve().counted(1).stop()
    (stream.state / "statistics.npz").write_bytes(secret)
    with State(stream.state):
        stream.serve("--retain-examples", 0).counted(1).stop()
        assert secret in (stream.state / "journal.sqlite").read_bytes()
    stream.serve("--retain-examples", 0).counted(1).stop()
    assert [file.name for file in stream.state.iterdir() if secret in file.read_bytes()] == ["snapshot.npz"]


def test_on_a_full_disk_setting_retention_is_enough(stream):
    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    rows, labels = latin_examples(2000)
    stream.serve().ready().stop()  # compiled kernels may be larger than the limit
    service = stream.serve(preexec_fn=limited).ready()
    with Producer(stream.problem, stream.bootstrap) as producer:
        for sent in range(2000, 200_001, 2000):
            producer.send_many(rows, labels)
            producer.flush()
            # One batch at a time, or a backlog would make a single poll larger than the whole disk.
            until(lambda: service.metric("stream_acq_examples_total") in (None, sent), "them")  # noqa: B023
            if service.metric("stream_acq_examples_total") is None:
                break
        assert "--retain-examples" in service.ended(1)
        service = stream.serve("--retain-examples", 100, preexec_fn=limited).counted(sent)
        for total in range(sent + 10_000, sent + 200_001, 10_000):
            producer.send_many(np.tile(rows, (5, 1)), np.tile(labels, 5))
            producer.flush()
            service.counted(total)
    assert len(held(stream.all_events())) == 48


def test_a_flipped_bit_in_an_old_entry_is_reported_and_costs_no_rule(stream):
    for seed, count in enumerate((1500, 10, 10, 10)):
        stream.send_latin(count, seed)
        service = stream.serve().counted(1500 + 10 * seed)
        assert service.metric("stream_acq_journal_damaged") == 0
        service.stop()
    accepted = held(stream.all_events())
    change_journal(stream.state, "UPDATE entries SET cells = zeroblob(length(cells)) WHERE examples = 1500")
    service = stream.serve().counted(1530)
    service.until(lambda: service.metric("stream_acq_journal_damaged") == 1, "the metric")
    assert re.search(r"ERROR .* is damaged after example", service.stop())
    assert sum(len(labels) for _, labels in read_examples(stream.state)) in (10, 20, 30)
    run("relearn", "--state", stream.state, "--problem", stream.problem_file)
    assert set(read_engine(stream.state).accepted_texts()) == accepted != set()


def test_only_the_owner_can_read_a_folder(tmp_path):
    new, old, shared = tmp_path / "new", tmp_path / "old", tmp_path
    shared.chmod(0o755)
    learn(new, pieces())
    run("network", "--state", new, "--max-parents", 1)
    copy_of_sample("counts", old)
    with State(old) as state:
        problem = state.problem
    with State.for_learning(old, problem), State.for_learning(shared, problem):
        paths = [new, old, *new.iterdir(), *old.iterdir(), *shared.glob("journal*")]
        assert {path.name for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077} == set()
    assert stat.S_IMODE(shared.stat().st_mode) == 0o755
