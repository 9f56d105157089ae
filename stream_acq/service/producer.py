"""Sending examples to the service, many to a record."""

from collections import deque
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from bn_batch.common.errors import InputError
from stream_acq.examples.encoding import encode_arrow, encode_json, to_batch
from stream_acq.examples.records import ARROW_CONTENT_TYPE
from stream_acq.examples.tables import Converter
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem, load_problem
from stream_acq.service.cluster import Cluster
from stream_acq.service.errors import RunError
from stream_acq.service.provisioning import Need, ensure_topics
from stream_acq.service.topics import Topics

_RECORD_BYTES = 900_000  # a broker takes about a million unless told otherwise
_UNCONFIRMED_BYTES, _UNCONFIRMED_RECORDS = 16 << 20, 20_000
_ARROW_HEADERS = [("content-type", ARROW_CONTENT_TYPE.encode())]


class Producer:
    """Checks examples against the problem, and sends them to its topic.

    >>> from stream_acq import Variable
    >>> problem = Problem("pairs", [Variable("x", low=1, high=9, shape=(2,))])
    >>> with Producer(problem, "127.0.0.1:9092") as producer:
    ...     producer.send_many([[1, 2], [2, 1]], labels=[True, False])
    ...     producer.flush()
    ...     producer.send_one({"x": [3, 4]})
    >>> producer.topic
    'pairs.examples'

    Tables go as Arrow records, or with `packed=False` as one JSON record per example. Sending is
    asynchronous: all has arrived once `flush` or the `with` block ends, and a failure raises `RunError`.
    """

    def __init__(
        self,
        problem: Problem | str | PathLike[str],
        bootstrap: str,
        *,
        topic: str | None = None,
        client_config: Path | str | None = None,
        packed: bool = True,
    ) -> None:
        self.problem = problem if isinstance(problem, Problem) else load_problem(Path(problem))
        self.topic = Topics.of(self.problem.name, examples=topic).examples
        self._cluster, self._packed = Cluster(bootstrap, client_config), packed
        self._converter = Converter(self.problem)
        self._unconfirmed: deque[tuple[Any, int]] = deque()
        self._unconfirmed_bytes = 0
        with self._cluster.explained():
            limit = ensure_topics(self._cluster, {self.topic: Need()})[self.topic].record_bytes
            self._record_bytes = min(_RECORD_BYTES, limit * 9 // 10)
            self._client = self._cluster.producer(batch_size=min(1 << 16, self._record_bytes))

    def send_one(self, values: Any, solution: bool | None = None) -> None:
        """Send one example, as `Learner.learn_one` takes it, as a JSON record."""
        self.send_checked(self._converter.one(values, solution))

    def send_many(self, table: Any, labels: Any = None) -> None:
        """Send an array or a data frame, as `Learner.learn_many` takes it. One bad value stops all of it."""
        for examples in self._converter.parts(table, labels):
            self.send_checked(examples)

    def send_checked(self, examples: Examples) -> None:
        """Send examples that are already bound to the problem."""
        batch = to_batch(self.problem, examples)
        at_once = max(1, self._record_bytes * 19 // 20 * len(batch) // max(1, batch.nbytes))
        for start in range(0, len(batch), at_once):
            self._send_span(batch[start : start + at_once])

    def send_arrow(self, records: Sequence[bytes]) -> None:
        """Send Arrow streams that may not be split, as whole schedules. If one is too large, none goes."""
        if (size := max(map(len, records), default=0)) > self._record_bytes:
            raise InputError(
                f"a record would have {size:,} bytes, of at most {self._record_bytes:,}: send smaller ones"
            )
        for record in records:
            self._send(record, _ARROW_HEADERS)

    def flush(self) -> None:
        """Wait until everything that was sent has arrived."""
        while self._unconfirmed:
            self._confirm_oldest()

    def close(self) -> None:
        """Flush and disconnect, as the end of a `with` block does."""
        with self._cluster.closing(self._client):
            self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send_span(self, batch: pa.RecordBatch) -> None:
        # Arrow spends about a hundred bytes on each column, so JSON is smaller for a few rows.
        if not self._packed or len(batch) < 32:
            for record in encode_json(self.problem, batch):
                self._send(record)
        elif len(record := encode_arrow(batch)) <= self._record_bytes:
            self._send(record, _ARROW_HEADERS)
        else:
            half = len(batch) // 2
            self._send_span(batch[:half])
            self._send_span(batch[half:])

    def _send(self, record: bytes, headers: list[tuple[str, bytes]] | None = None) -> None:
        # The client buffers without bound.
        while self._unconfirmed_bytes > _UNCONFIRMED_BYTES or len(self._unconfirmed) > _UNCONFIRMED_RECORDS:
            self._confirm_oldest()
        with self._cluster.explained():
            self._unconfirmed.append((self._client.send(self.topic, record, headers=headers), len(record)))
        self._unconfirmed_bytes += len(record)

    def _confirm_oldest(self) -> None:
        sent, size = self._unconfirmed.popleft()
        self._unconfirmed_bytes -= size
        if not sent.succeeded():
            try:
                with self._cluster.explained():
                    sent.get(timeout=130)  # just past the client's own time limit for delivery
            except RunError:
                self._unconfirmed.clear()
                self._unconfirmed_bytes = 0
                raise
