"""The state folder, with no broker."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from stream_acq import InputError
from stream_acq.problem import problem_from_dict
from stream_acq.sequential.engine import Engine
from stream_acq.service import loop
from stream_acq.service.loop import learn_batches
from stream_acq.service.relearning import relearn
from stream_acq.service.state import State, read_engine
from tests.service.harness import change_journal, latin_examples, read_examples

ROWS, LABELS = latin_examples(1500, flip=0.01)


def problem(domain=(1, 4), **test):
    variables = {"grid": {"shape": [4, 4], "domain": list(domain)}}
    return problem_from_dict(
        {"name": "p", "variables": variables, "bias": [{"family": "compare"}], "test": test}
    )


def pieces(start=0, stop=1500):
    return [(ROWS[at : at + 100], LABELS[at : at + 100]) for at in range(start, stop, 100)]


def learn(folder, batches, **test):
    events = []
    learn_batches(problem(**test), batches, state=folder, on_events=events.extend)
    return events


def expected(**settings):
    engine = Engine(problem(**settings))
    engine.update(ROWS.astype(engine.problem.dtype), LABELS)
    return engine.findings().constraints


def change_snapshots_layout(folder):
    with np.load(folder / "snapshot.npz") as stored:
        header = stored["__header__"]
    np.savez(folder / "snapshot.npz", __header__=header, something=np.arange(3))


@pytest.mark.parametrize("rule", ["auto", "counts", "wald"])
def test_a_folder_changes_no_event_and_can_be_continued(tmp_path, rule):
    events = learn(None, pieces(), rule=rule)
    assert (
        events
        and learn(tmp_path, pieces(0, 700), rule=rule) + learn(tmp_path, pieces(700), rule=rule) == events
    )
    assert read_engine(tmp_path).findings().constraints == expected(rule=rule)
    assert np.array_equal(np.concatenate([rows for rows, _ in read_examples(tmp_path)]), ROWS)


def test_a_failed_or_repeated_file_leaves_the_folder_as_it_was(tmp_path, monkeypatch):
    def failing():
        yield from pieces(1000)
        raise InputError("line 501")

    monkeypatch.setattr(loop, "SNAPSHOT_SECONDS", 0)
    learn(tmp_path, pieces(0, 700))
    with pytest.raises(InputError, match="line 501"):
        learn(tmp_path, failing())
    with pytest.raises(InputError, match="already holds these 700 examples"):
        learn(tmp_path, pieces(0, 700))
    learn(tmp_path, pieces(700))
    assert read_engine(tmp_path).findings().constraints == expected()


def test_reading_starts_from_the_snapshot(tmp_path):
    learn(tmp_path, pieces())
    change_journal(tmp_path, "DELETE FROM entries WHERE entry < 15")
    assert read_engine(tmp_path).findings().constraints == expected()


def test_a_snapshot_of_another_layout_loses_nothing(tmp_path):
    learn(tmp_path, pieces())
    change_snapshots_layout(tmp_path)
    assert read_engine(tmp_path).findings().constraints == expected()
    change_journal(tmp_path, "DELETE FROM entries WHERE entry < 5")
    assert relearn(tmp_path, problem()).examples == read_engine(tmp_path).examples == 1000


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE entries SET labels = zeroblob(100) WHERE entry = 3", "entry 3 fails its checksum"),
        ("UPDATE entries SET packing = '<i2' WHERE entry = 3", "entry 3 fails its checksum"),
        ("UPDATE entries SET examples = 5 WHERE entry = 3", "entry 3 fails its checksum"),
        ("UPDATE entries SET cells = NULL WHERE entry = 3", "entry 3 fails its checksum"),
        ("DELETE FROM entries WHERE entry = 3", "entry 3 is missing"),
        ("UPDATE notes SET value = replace(value, '[1,4]', '[1,5]')", "checksum of the manifest"),
        ("DELETE FROM notes", "lost its manifest"),
        ("DROP TABLE entries", "is damaged"),
        ("PRAGMA user_version = 99", "a later release"),
    ],
)
def test_damage_is_reported(tmp_path, statement, message):
    learn(tmp_path, pieces())
    change_journal(tmp_path, statement)
    with pytest.raises(InputError, match=message):
        list(read_examples(tmp_path))


def test_a_folder_that_has_lost_its_journal_is_not_taken_for_a_new_one(tmp_path):
    learn(tmp_path, pieces())
    (tmp_path / "journal.sqlite").unlink()
    with pytest.raises(InputError, match="not a state folder"):
        read_engine(tmp_path)
    with pytest.raises(InputError, match="is damaged"):
        State.for_learning(tmp_path, problem())


def test_an_unpublished_folder_takes_another_name_but_no_other_order_of_variables(tmp_path, caplog):
    def named(name, order):
        return problem_from_dict({"name": name, "variables": {v: {"domain": [1, 4]} for v in order}})

    learn_batches(named("day1", "ab"), [(ROWS[:, :2].copy(), LABELS)], state=tmp_path, on_events=list)
    with pytest.raises(InputError, match="the order of `variables`"):
        State.for_learning(tmp_path, named("day1", "ba"))
    with State.for_learning(tmp_path, named("live", "ab")) as state:
        assert (state.problem.name, state.resume().engine.examples, caplog.text) == ("live", 1500, "")
        state.amend(standing="published")
    with pytest.raises(InputError, match="`name`"):
        State.for_learning(tmp_path, named("other", "ab"))


def test_relearn_needs_a_folder_though_it_may_be_empty(tmp_path):
    with pytest.raises(InputError, match="create an empty one"):
        relearn(tmp_path / "typo", problem())
    assert not list(tmp_path.iterdir())
    assert relearn(tmp_path, problem()).epoch == 1


def test_relearn_takes_another_rule_and_a_wider_domain_but_not_a_narrower_one(tmp_path):
    learn(tmp_path, pieces())
    with pytest.raises(InputError, match="`grid` differs"):
        relearn(tmp_path, problem(domain=(1, 3)))
    with pytest.raises(InputError, match="stream-acq relearn"):
        learn(tmp_path, [], rule="wald")
    relearn(tmp_path, problem(domain=(0, 1000), rule="wald"))
    engine = read_engine(tmp_path)
    assert (engine.epoch, engine.findings().constraints) == (1, expected(domain=(0, 1000), rule="wald"))


KILLED_MIDWAY = """
import os, signal, sys
from pathlib import Path
from tests.service.test_state import learn, pieces

def batches():
    yield from pieces(500, 1000)
    os.kill(os.getpid(), signal.SIGKILL)

learn(Path(sys.argv[1]), batches())
"""


def test_a_killed_run_is_not_counted_again_by_the_rerun(tmp_path):
    learn(tmp_path, pieces(0, 500))
    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, tmp_path], cwd=Path(__file__).parents[2])
    assert killed.returncode == -9
    assert read_engine(tmp_path).examples == 1000
    learn(tmp_path, pieces(500, 1500))
    assert np.array_equal(np.concatenate([rows for rows, _ in read_examples(tmp_path)]), ROWS)
