"""Stores a state folder for each rule, in the present format: `python -m tests.service.write_samples`.

Once a format is released its samples are never written again, because they stand for what users hold.
"""

import gzip
import json
import os
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from stream_acq.service.journal import FORMAT
from stream_acq.service.networks import run_network
from stream_acq.service.state import State
from tests.service.broker import Broker
from tests.service.harness import COUNTS, LATIN, Stream, as_records, latin_examples, until

SAMPLES = Path(__file__).with_name("samples")
WARD = """
name = "{name}"
[variables]
staff = {{ domain = [0, 60] }}
beds = {{ domain = [0, 60] }}
start = {{ domain = [0, 500] }}
end = {{ domain = [0, 500] }}
site = {{ values = ["north", "south", "west"] }}
night = {{ type = "bool" }}
"""


def ward_records(count, seed=0):
    """`staff <= beds`, `start < end`, and no nights in the west."""
    rng = np.random.default_rng(seed)
    rows = np.column_stack([rng.integers(0, high + 1, count) for high in (60, 60, 500, 500, 2, 1)])
    staff, beds, start, end, site, night = rows.T
    labels = (staff <= beds) & (start < end) & ~((site == 2) & (night == 1))
    values = [[*row[:4], ["north", "south", "west"][row[4]], bool(row[5])] for row in rows.tolist()]
    pairs = zip(values, labels.tolist(), strict=True)
    return [json.dumps({"values": row, "solution": label}).encode() for row, label in pairs]


CUT = {
    "counts": (LATIN + COUNTS, lambda count, seed=0: as_records(*latin_examples(count, seed))),
    "auto": (WARD, ward_records),
}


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
    shutil.copytree(stream.state, target, ignore=shutil.ignore_patterns("*lock"))
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


def write_cut_sample(stream, records, target):
    """A service with retention that was stopped, and all that it had published."""
    for start, stop in ((0, 5900), (5900, 5950), (5950, 6000), (6000, 6000)):
        stream.send([b"bad", *records[start:stop]])
        service = stream.serve("--retain-examples", 100).counted(stop)
        time.sleep(1)
        service.stop()
    shutil.copytree(stream.state, target, ignore=shutil.ignore_patterns("*lock"))
    published = {"events": stream.read("events"), "checkpoint": stream.read("events.checkpoints")[-1]}
    (target / "published.json.gz").write_bytes(gzip.compress(json.dumps(published).encode()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        address = os.environ.get("KAFKA_BOOTSTRAP") or stack.enter_context(Broker(Path(scratch))).address

        def streams(name, text):
            """Yields the stream, unless the sample exists."""
            if not (target := SAMPLES / f"format-{FORMAT}-{name}").exists():
                (folder := Path(scratch, name)).mkdir()
                with Stream(address, folder, name, text, partitions=2) as stream:
                    yield stream, target

        for rule, text in {"counts": LATIN + COUNTS, "auto": LATIN}.items():
            for stream, target in streams(rule, text):
                write_sample(stream, target)
        for rule, (text, records) in CUT.items():
            for stream, target in streams(f"cut-{rule}", text):
                write_cut_sample(stream, records(6000), target)
