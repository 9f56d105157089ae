import re

import pytest

from stream_acq.demo.shop import MISTAKES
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


@pytest.mark.parametrize("seed", [0, 7])
def test_the_orders_demo_catches_each_mistake_and_follows_the_new_tax(tmp_path, seed):
    told = run("demo", "orders", "--state", tmp_path, "--seed", seed).stdout
    appear, wrong, change = re.split(r"^\d\. .*", told, flags=re.MULTILINE)[1:]
    for rule in ("total == net + tax + fee", "id is unique", "buyer.country decides currency"):
        assert rule in appear
    assert all(re.search(f"breaks .*{mistake}", wrong) for mistake in MISTAKES) and "caught 6 of 6" in wrong
    assert re.search(r"retract .*0\.19 \* net", change) and re.search(r"accept .*0\.21 \* net", change)
    learned = " ".join(constraint.constraint for constraint in read_engine(tmp_path).findings().constraints)
    assert "0.21 * net" in learned and "0.19 * net" not in learned
    assert "0.21 * net" in run("report", "--state", tmp_path, "--output", "-").stdout
