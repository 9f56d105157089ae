"""What the service is compared with: `kafka_peers.py PROGRAM BOOTSTRAP TOPIC ARGUMENT`."""

import gc
import sys
import tempfile
import uuid
from collections.abc import Callable
from datetime import datetime
from functools import partial


def _consumer(bootstrap: str, topic: str):
    """With the service's own settings."""
    from kafka import KafkaConsumer, TopicPartition

    consumer = KafkaConsumer(
        bootstrap_servers=bootstrap,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        max_poll_records=50_000,
        max_partition_fetch_bytes=4 << 20,
        metrics_enabled=False,
    )
    consumer.assign([TopicPartition(topic, 0)])
    gc.freeze()
    gc.set_threshold(100_000)
    return consumer


def poll(bootstrap: str, topic: str, count: str) -> None:
    """Read the records and do nothing with them."""
    consumer, left = _consumer(bootstrap, topic), int(count)
    while left > 0:
        left -= sum(map(len, consumer.poll(timeout_ms=200).values()))
    print("done", flush=True)


def relay(bootstrap: str, topic: str, output: str, marked: str = "") -> None:
    """Answer each record that holds the text `marked` with its offset, in one transaction per poll."""
    from kafka import KafkaProducer, OffsetAndMetadata

    consumer = _consumer(bootstrap, topic)
    producer = KafkaProducer(
        bootstrap_servers=bootstrap, transactional_id=output, retry_backoff_ms=2, metrics_enabled=False
    )
    producer.init_transactions()
    while True:
        for where, records in consumer.poll(timeout_ms=200).items():
            if not (answered := [record for record in records if marked.encode() in record.value]):
                continue
            producer.begin_transaction()
            for record in answered:
                producer.send(output, b'{"example": %d}' % record.offset, partition=0)
            producer.send_offsets_to_transaction(
                {where: OffsetAndMetadata(records[-1].offset + 1, "", -1)}, output
            )
            producer.commit_transaction()


def quix(bootstrap: str, topic: str, count: str, *, dropping: bool) -> None:
    """The rule `counts` on Sudoku (A = 50, R = 1), exactly once.

    With `dropping`, decided candidates leave the arrays, so that past the first examples nothing is counted.
    """
    import numpy as np

    first, second = np.triu_indices(81, 1)
    # A candidate is violated when the sign of left - right is its `breach`: 1 for <=, 0 for !=, -1 for >=.
    left, right, breach = np.repeat(first, 3), np.repeat(second, 3), np.tile(np.int8([1, 0, -1]), len(first))
    a, undecided, seen, accepted = np.zeros(len(left), np.int32), np.ones(len(left), bool), 0, 0

    def learn(example: dict) -> list[dict]:
        nonlocal left, right, breach, a, undecided, seen, accepted
        row, events = np.array(example["values"], np.int8), []
        seen += 1
        if len(left):
            violated = np.sign(row.take(left) - row.take(right)) == breach
            if not example["solution"]:
                a += violated
            decided = undecided & (violated if example["solution"] else a >= 50)
            if decided.any():
                kind = "reject" if example["solution"] else "accept"
                for i, j, sign, tally in zip(
                    *(x[decided].tolist() for x in (left, right, breach, a)), strict=True
                ):
                    text = f"grid[{i // 9},{i % 9}] {('!=', '<=', '>=')[sign]} grid[{j // 9},{j % 9}]"
                    events.append({"type": kind, "constraint": text, "example": seen - 1, "a": tally})
                accepted += len(events) * (kind == "accept")
                undecided &= ~decided
                if dropping:
                    left, right, breach, a, undecided = (
                        x[undecided] for x in (left, right, breach, a, undecided)
                    )
        if seen == int(count):
            assert accepted == 810
            print("done", flush=True)
        return events

    _run_quix(bootstrap, topic, learn)


def quix_orders(bootstrap: str, topic: str, count: str) -> None:
    """Only checks the rules that the service learns of the orders, and reports the records that break one."""
    ids, seen = set(), 0

    def check(order: dict) -> list[dict]:
        nonlocal seen
        shipped = order["shipped"]
        rules = {
            "id is unique": order["id"] is not None and order["id"] not in ids,
            "placed < shipped": shipped is None or parse_time(order["placed"]) < parse_time(shipped),
            "placed is present": order["placed"] is not None,
            "qty is 1 to 9": order["qty"] is not None and 1 <= order["qty"] <= 9,
            "price is 0 to 200": order["price"] is not None and 0 <= order["price"] <= 200,
            "country is known": order["buyer"]["country"] in ("CH", "DE", "FR", "NL"),
        }
        ids.add(order["id"])
        if (seen := seen + 1) == int(count):
            print("done", flush=True)
        violated = [rule for rule, holds in rules.items() if not holds]
        return [{"id": order["id"], "violated": violated}] if violated else []

    parse_time = datetime.fromisoformat
    _run_quix(bootstrap, topic, check)


def _run_quix(bootstrap: str, topic: str, answers: Callable[[dict], list[dict]]) -> None:
    from quixstreams import Application

    with tempfile.TemporaryDirectory() as folder:
        app = Application(
            bootstrap,
            consumer_group=uuid.uuid4().hex,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            state_dir=folder,
            loglevel="WARNING",
        )
        app.dataframe(app.topic(topic)).apply(answers, expand=True).to_topic(app.topic(f"{topic}.quix"))
        app.run()


if __name__ == "__main__":
    quixes = {"quix": partial(quix, dropping=False), "quix-dropping": partial(quix, dropping=True)}
    ({"poll": poll, "relay": relay, "quix-orders": quix_orders} | quixes)[sys.argv[1]](*sys.argv[2:])
