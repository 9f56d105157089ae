import re

import pytest

from stream_acq.generators import benchmark
from stream_acq.service.networks import read_network
from stream_acq.service.state import read_engine
from tests.service.harness import COMMAND, run
from tests.tools import succeed


@pytest.mark.parametrize("seed", [0, 7])
def test_the_story_is_what_the_state_folder_holds(tmp_path, seed):
    told = succeed(*COMMAND, "demo", "--state", tmp_path, "--seed", seed).stdout
    appear, wrong, change, network = re.split(r"^\d\. .*", told, flags=re.MULTILINE)[1:]
    findings = read_engine(tmp_path).findings()
    learned = {constraint.constraint for constraint in findings.constraints}
    ward = benchmark("roster")

    assert all(rule.replace("-", " ") in appear for rule in ward.rules)
    (slip,) = re.findall(r"Roster #(\d+) is approved", wrong)
    assert re.findall(r"#(\d+) +suspect", wrong) == [slip]
    assert "0 retractions. The model is unchanged." in wrong
    assert change.count(" retract ") == len(ward.rules["two-nights-at-most"])
    assert learned.isdisjoint(ward.rules["two-nights-at-most"])
    assert learned >= set(ward.without("two-nights-at-most").target)
    stored = read_network(tmp_path)
    assert (stored.method, stored.status) == ("scip", "optimal")
    assert f"Proved optimal: no network scores higher. Score {stored.score:,.1f}" in network


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not empty" in run("demo", "--state", tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
