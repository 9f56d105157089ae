"""Stores a state folder for each rule, in the present format: `python -m tests.service.write_samples`.

Once a format is released its samples are never written again, because they stand for what users hold.
"""

import json
import shutil
import tempfile
from pathlib import Path

from stream_acq.service.journal import FORMAT
from stream_acq.service.networks import run_network
from stream_acq.service.state import State
from tests.service.broker import Broker
from tests.service.harness import COUNTS, LATIN, Stream, as_records, latin_examples, until

SAMPLES = Path(__file__).with_name("samples")


def write_sample(stream, target):
    """A service that was killed some examples after its snapshot."""
    records = as_records(*latin_examples(3000))
    stream.send([b"bad", *records[:2800]])
    stream.serve().counted(2800).stop()
    stream.send(records[2800:])
    service = stream.serve().counted(3000)
    network, _ = run_network(stream.state)
    service.kill()
    with State.for_learning(stream.state, stream.problem) as state:  # closing it empties SQLite's log
        learned = state.caught_up().engine.findings().constraints
    expected = {
        "constraints": sorted(constraint.constraint for constraint in learned),
        "checkpoint": until(lambda: stream.read("events.checkpoints"), "a checkpoint")[-1],
        "parents": network.parents,
    }
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(stream.state, target, ignore=shutil.ignore_patterns("*lock"))
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as broker:
        for rule, text in {"counts": LATIN + COUNTS, "auto": LATIN}.items():
            (folder := Path(scratch, rule)).mkdir()
            with Stream(broker.address, folder, rule, text, partitions=2) as stream:
                write_sample(stream, SAMPLES / f"format-{FORMAT}-{rule}")
