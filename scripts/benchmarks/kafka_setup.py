"""What the Kafka benchmarks share: a broker, Sudoku topics, and the tests' harness."""

import os
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2]))

from stream_acq import Producer
from stream_acq.generators import benchmark
from tests.service.broker import Broker
from tests.service.harness import COUNTS, SUDOKU, PlainStream, Service, Stream
from tests.service.orders import as_json, order, shipped_early

__all__ = ["ONE_IN", "PEERS", "RULES", "Service", "Stream", "kafka", "new_stream", "orders", "send_sudoku"]
PEERS = str(Path(__file__).with_name("kafka_peers.py"))
RULES = {"counts": SUDOKU + COUNTS, "auto": SUDOKU}
ONE_IN = 200
_DISTINCT = 250_000  # far more than the rule `auto` remembers, so it skips none as a repeat


@contextmanager
def kafka() -> Iterator[str]:
    """The address in KAFKA_BOOTSTRAP, or that of a new broker."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        yield os.environ.get("KAFKA_BOOTSTRAP") or stack.enter_context(Broker(Path(folder))).address


@contextmanager
def new_stream(bootstrap: str, text: str | None) -> Iterator[Stream]:
    """With no text, there is no problem file."""
    name = f"bench-{uuid.uuid4().hex[:8]}"
    kind = partial(Stream, text=text) if text else PlainStream
    with tempfile.TemporaryDirectory() as folder, kind(bootstrap, Path(folder), name) as stream:
        try:
            yield stream
        finally:
            stream.delete("examples")


@cache
def _sudoku() -> tuple[np.ndarray, np.ndarray]:
    return benchmark("sudoku").examples(_DISTINCT)


def send_sudoku(stream: Stream, count: int, *, packed: bool) -> None:
    rows, labels = _sudoku()
    with Producer(stream.problem, stream.bootstrap, packed=packed) as producer:
        for start in range(0, count, _DISTINCT):
            producer.send_many(rows[: count - start], labels[: count - start])


def orders(numbers: range) -> list[bytes]:
    """As JSON. The last of every `ONE_IN` is shipped too early, and has "early" in its ID."""
    return as_json(order(n) if (n + 1) % ONE_IN else shipped_early(n) | {"id": f"early{n}"} for n in numbers)
