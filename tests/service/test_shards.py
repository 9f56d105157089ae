import json

import pytest

from stream_acq import Learner
from stream_acq.generators import benchmark
from tests.service.harness import COUNTS, SUDOKU, as_records, run


def decisions(events):
    return sorted((e["example"], e["constraint"], e["type"], e["a"], e["r"]) for e in events)


@pytest.mark.parametrize("rule", ["counts", "auto"])
def test_three_shards_learn_what_one_instance_does(stream, tmp_path, rule):
    stream.define(SUDOKU + (COUNTS if rule == "counts" else ""))
    rows, labels = benchmark("sudoku").examples(2500, flip=0.01 * (rule == "auto"))
    stream.send([*as_records(rows, labels), b"bad"])
    folders = [tmp_path / f"shard-{index}" for index in range(3)]
    services = [stream.serve("--shard", f"{index}/3", state=folders[index]) for index in range(3)]
    for service in services:
        service.counted(2500).stop()

    one = Learner(stream.problem)
    expected = one.learn_many(rows, labels)
    states = [word for folder in folders for word in ("--state", folder)]
    merged = json.loads(run("model", *states, "--format", "json").stdout)
    assert merged["examples"] == 2500
    assert len(merged["constraints"]) == 810
    assert {c["constraint"] for c in merged["constraints"]} == {c.constraint for c in one.model().constraints}
    assert len(stream.read("dead-letters")) == 1
    if rule == "counts":
        events = stream.events(len(expected))
        assert decisions(events) == decisions(expected)
        for shard in range(3):
            numbers = [event["seq"] for event in events if event["shard"] == shard]
            assert numbers == list(range(len(numbers))) and numbers
        assert "shard 1, 2" in run("model", *states[:2]).stderr
        assert "shard 0 again" in run("model", *states[:2], *states[:2], status=2).stderr
        assert "--shard" in stream.serve("--shard", "0/2", state=folders[0]).ended(2)
