"""State folders that earlier releases wrote. Every later release must open them."""

import json
import shutil

import msgspec
import pytest

from stream_acq.service.messages import Checkpoint
from stream_acq.service.networks import read_network, run_network
from stream_acq.service.state import State, read_engine
from tests.service.write_samples import SAMPLES


@pytest.fixture(params=["format-1-counts", "format-1-auto"])
def sample(request, tmp_path):
    folder = shutil.copytree(SAMPLES / request.param, tmp_path / "state")
    return folder, json.loads((folder / "expected.json").read_text())


def learned(folder):
    findings = read_engine(folder).findings()
    return findings.examples, sorted(constraint.constraint for constraint in findings.constraints)


def test_the_journal_still_leads_to_the_checkpoint_once_it_is_migrated(sample):
    folder, expected = sample
    checkpoint = msgspec.convert(expected["checkpoint"], Checkpoint)
    with State(folder) as state:
        problem = state.problem
    for opened in (State, lambda folder: State.for_learning(folder, problem)):
        with opened(folder) as state:
            assert state.manifest.id == checkpoint.state
            assert state.journal.at(checkpoint.entry).checksum == checkpoint.checksum
            assert sum(cursor.next for cursor in state.journal.cursors().values()) == 3001
            assert [letter.value for entry in state.entries() for letter in entry.dead_letters] == ["bad"]
        assert learned(folder) == (3000, expected["constraints"])


def test_the_journal_alone_gives_the_model(sample):
    folder, expected = sample
    (folder / "snapshot.npz").unlink()
    assert len(expected["constraints"]) == 48
    assert learned(folder) == (3000, expected["constraints"])


def test_the_network_is_read_and_kept(sample, caplog):
    folder, expected = sample
    assert read_network(folder).parents == run_network(folder)[0].parents == expected["parents"]
    assert not caplog.text
