"""`stream-acq`, killed just after a chosen step: `python -m tests.service.crashing STEP ARGUMENTS...`."""

import os
import signal
import sys

from kafka import KafkaProducer

from stream_acq.cli import main
from stream_acq.service import loop, publisher
from stream_acq.service.journal import Journal
from stream_acq.service.snapshots import Learning
from stream_acq.service.state import State

# The method that ends each step. Only "sent" dies before its method runs.
STEPS = {
    "fenced": (publisher.Publisher, "fence"),
    "claimed": (publisher.Publisher, "claim"),
    "journalled": (Journal, "append"),
    "learned": (Learning, "advance"),
    "durable": (Journal, "make_durable"),
    "partly-sent": (KafkaProducer, "send"),
    "sent": (KafkaProducer, "commit_transaction"),
    "committed": (KafkaProducer, "commit_transaction"),
    "offsets-sent": (KafkaProducer, "send_offsets_to_transaction"),
    "snapshot-drafted": (os, "fsync"),
    "snapshot-saved": (State, "save"),
}


def arm(step):
    """Apart from the first two steps, wait for new examples, so that the kill finds work in flight."""
    armed = step in ("fenced", "claimed")
    append = Journal.append

    def noticing(journal, entry):
        nonlocal armed
        armed = armed or len(entry.examples.labels) > 0
        return append(journal, entry)

    Journal.append = noticing
    owner, name = STEPS[step]
    original = getattr(owner, name)

    def dying(*arguments, **options):
        if not armed and step != "journalled":
            return original(*arguments, **options)
        result = None if step == "sent" else original(*arguments, **options)
        if step == "partly-sent":
            arguments[0].flush()
        if armed:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, dying)


def insist_on_syncing():
    """A kill loses nothing that was written, as a power cut would. So the order is checked instead."""
    calls = []

    def record(owner, name):
        original = getattr(owner, name)

        def recording(*arguments):
            assert name != "commit_transaction" or calls[-1] != "append", "the journal has not been synced"
            calls.append(name)
            return original(*arguments)

        setattr(owner, name, recording)

    record(Journal, "append")
    record(Journal, "make_durable")
    record(KafkaProducer, "commit_transaction")


if __name__ == "__main__":
    # Snapshots and split transactions, as often as a short run needs to meet them.
    loop.SNAPSHOT_SECONDS, publisher.HEARTBEAT_SECONDS, publisher._RECORDS_AT_ONCE = 0.3, 0.3, 7
    insist_on_syncing()
    if sys.argv[1] != "never":
        arm(sys.argv[1])
    main(sys.argv[2:])
