import signal

from tests.service.crashing import STEPS
from tests.service.faults import CRASHING, PARTITIONS, PROBLEM, Load, random_faults, restarting
from tests.service.harness import Stream, until


def test_a_kill_after_each_step_of_the_commit_order(bootstrap, tmp_path, unique_name):
    with Stream(bootstrap, tmp_path, unique_name, PROBLEM, PARTITIONS) as stream:
        stream.define(PROBLEM, accept=200, reject=200)
        load = Load(stream)
        for step in STEPS:
            load.send(400)
            process = stream.serve(command=[*CRASHING, step]).process
            until(lambda: process.poll() is not None, f"the kill after {step}")  # noqa: B023
            assert process.returncode == -signal.SIGKILL, step
        events, _, violations = load.finish_and_check()
        assert len({event["example"] // 400 for event in stream.read("events")}) >= len(STEPS) - 2
        assert events > 1000 and violations > 20


def test_random_kills_and_a_broker_restart(broker, tmp_path, unique_name):
    with Stream(broker.address, tmp_path, unique_name, PROBLEM, PARTITIONS) as stream:
        assert min(random_faults(stream, lambda: restarting(broker), kills=5, restarts=1)) > 0
