import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bn_batch
from stream_acq import Producer
from stream_acq.problem import problem_from_dict
from stream_acq.service.loop import learn_batches
from stream_acq.service.network_rows import TooFewExamples
from stream_acq.service.networks import NetworkOptions, read_network, run_network
from stream_acq.service.state import State
from tests.service.harness import COUNTS, run

PROBLEM = """
name = "{name}"
[variables]
x = {{ shape = [5], domain = [0, 2] }}
[[bias]]
family = "compare"
"""


def copies(count, *links, seed=0):
    """Independent columns, except that each link's second column mostly copies its first."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 3, (count, 5), np.int8)
    for source, target in links:
        rows[:, target] = np.where(rng.random(count) < 0.8, rows[:, source], rows[:, target])
    return rows


def skeleton(arcs):
    return {tuple(sorted(int(name[2]) for name in arc)) for arc in arcs}


def arcs(parents):
    return [(parent, child) for child in parents for parent in parents[child]]


def children(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for task in tasks for pid in task.read_text().split()]


def test_a_change_of_dependencies_is_published_while_events_flow_and_a_crash_is_survived(stream):
    stream.define(PROBLEM + COUNTS, reject=600)
    service = stream.serve("--network-every", 0.5, "--network-method", "scip").ready()
    with Producer(stream.problem, stream.bootstrap) as producer:
        producer.send_many(copies(1000, (0, 1)))
        (first,) = service.until(lambda: stream.read("networks"), "a network")
        assert (first["status"], first["method"], first["rows"]) == ("optimal", "scip", 1000)
        assert skeleton(arcs(first["parents"])) == {(0, 1)}
        assert service.metric("bn_batch_runs_total") == 1

        producer.send_many(copies(10, (0, 1), seed=1))
        (child,) = service.until(lambda: children(service.process), "a network run")
        service.until(lambda: os.getpriority(os.PRIO_PROCESS, child) > os.nice(0), "a lower priority")
        os.kill(child, signal.SIGSTOP)
        events = service.metric("stream_acq_events_total")
        producer.send_many(copies(2000, (0, 1), (3, 4), seed=2))
        assert service.counted(3010).metric("stream_acq_events_total") > events
        os.kill(child, signal.SIGKILL)

    (second,) = service.until(lambda: stream.read("networks")[1:], "another network")
    assert (second["status"], second["method"], second["rows"], second["gap"]) == ("optimal", "scip", 3010, 0)
    assert skeleton(second["changed"]["added"]) == {(3, 4)}
    assert second["changed"]["removed"] == second["changed"]["reversed"] == []
    service.until(lambda: service.metric("bn_batch_rows") == 3010, "its metrics")
    assert service.metric("bn_batch_failures_total") == 1
    for line in ("Learning a network at example 1000", "run ended after", "optimal, 2 arc(s), 3010 rows"):
        assert line in service.log
    assert service.metric("bn_batch_last_success_timestamp_seconds") == pytest.approx(
        second["finished"], abs=1
    )
    assert service.metric("bn_batch_score") == pytest.approx(second["score"])
    assert (service.metric("bn_batch_optimal"), service.metric("bn_batch_pending_examples")) == (1, 0)


def test_the_command_runs_beside_the_service_which_publishes_its_network_once(stream):
    stream.define(PROBLEM + COUNTS)
    service = stream.serve("--network-every", 0).ready()
    assert "needs 2 solutions" in run("network", "--state", stream.state, status=2).stderr
    with Producer(stream.problem, stream.bootstrap) as producer:
        producer.send_many(copies(500, (1, 2)))
    service.counted(500)
    printed = json.loads(run("network", "--state", stream.state, "--format", "json").stdout)
    assert service.until(lambda: stream.read("networks"), "the network") == [printed]
    service.stop()
    service = stream.serve("--network-every", 0)
    service.until(lambda: service.metric("bn_batch_rows") == 500, "the stored network's metrics")
    assert stream.read("networks") == [printed]
    assert "x[1]" in run("network", "--state", stream.state).stdout


def test_a_run_reads_only_what_is_new_and_finds_what_a_fresh_one_does(tmp_path):
    problem = problem_from_dict({"name": "p", "variables": {"x": {"shape": [5], "domain": [0, 2]}}})
    for seed in range(3):
        for folder in ("kept", "fresh"):
            batch = copies(400, (seed, 4), seed=seed), np.ones(400, bool)
            learn_batches(problem, [batch], state=tmp_path / folder, on_events=lambda events: None)
        network, _ = run_network(tmp_path / "kept")
        with State.for_learning(tmp_path / "kept", problem) as state:
            assert state.journal.drop_some(state.journal.end.entry)
    assert (network.rows, network.score) == (1200, pytest.approx(run_network(tmp_path / "fresh")[0].score))
    (tmp_path / "fresh" / "statistics.npz").write_bytes(b"torn")
    assert run_network(tmp_path / "fresh")[0].rows == 1200


def test_which_examples_are_used(tmp_path):
    problem = problem_from_dict({"name": "p", "variables": {"x": {"shape": [5], "domain": [0, 2]}}})
    rows = np.concatenate([copies(1000, (0, 1)), copies(1000, (2, 3), seed=1)])
    labels = rows[:, 4] > 0
    learn_batches(problem, [(rows, labels)], state=tmp_path, on_events=lambda events: None)
    assert read_network(tmp_path) is None
    with pytest.raises(TooFewExamples):
        run_network(tmp_path, NetworkOptions(examples=1))

    assert run_network(tmp_path)[0].rows == labels.sum()
    latest, _ = run_network(tmp_path, NetworkOptions(examples=900))
    assert (latest.rows, skeleton(arcs(latest.parents))) == (labels[-900:].sum(), {(2, 3)})
    assert (0, 1) in skeleton(latest.changed.removed)
    labelled, _ = run_network(tmp_path, NetworkOptions(label=True))
    assert labelled.rows == 2000
    assert {"x[4]", "solution"} in [set(arc) for arc in arcs(labelled.parents)]
    assert read_network(tmp_path) == labelled


def test_the_journal_is_read_as_its_table_is(tmp_path):
    random = np.random.default_rng(0)
    share, (price, noise) = random.choice([0, 50, 100], 600), random.normal(size=(2, 600))
    frame = pd.DataFrame(
        {"id": [f"A{row}x" for row in range(600)], "share": share, "price": price + share / 20}
    )
    frame["placed"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.rint(1e6 * (price + noise)), "s")
    frame["method"] = np.where(share == 0, None, random.choice(["card", "cash"], 600))
    frame["tip"] = np.where(share == 100, np.nan, random.normal(size=600))
    frame.loc[:4, "price"] = np.nan
    for name, table in (("records", frame), ("whole", frame[["share"]].assign(other=share // 100))):
        table.to_csv(path := tmp_path / f"{name}.csv", index=False)
        run("learn", path, "--label", "none", "--state", tmp_path / name)
        (network, _), expected = run_network(tmp_path / name), bn_batch.learn(table)
        assert (network.notes, network.rows, network.score_name) == (
            expected.notes,
            expected.rows,
            expected.score_name,
        )
        assert (network.score, network.proved_parents) == (
            pytest.approx(expected.score),
            expected.proved_parents,
        )


@pytest.mark.parametrize("kind", [{"domain": [0, 2]}, {"type": "real"}])
def test_counts_are_kept_unless_they_would_outlive_retention(kind, tmp_path):
    problem = problem_from_dict({"name": "p", "variables": {"x": {"shape": [5], **kind}}})
    rows = (copies(800, (0, 1)) + np.random.default_rng(0).random((800, 5))).astype(problem.dtype)
    for part in (rows[:400], rows[400:]):
        learn_batches(problem, [(part, np.ones(400, bool))], state=tmp_path, on_events=lambda events: None)
        network, _ = run_network(tmp_path)
    assert network.score == pytest.approx(bn_batch.learn(rows).score)
    assert bn_batch.Statistics.load(tmp_path / "statistics.npz").rows == 800
    with State.for_learning(tmp_path, problem) as state:
        state.amend(retained=400)
        assert state.journal.drop_some(state.journal.before_latest(400).entry)
    assert run_network(tmp_path)[0].score == pytest.approx(bn_batch.learn(rows[400:]).score)
    assert not (tmp_path / "statistics.npz").exists()
