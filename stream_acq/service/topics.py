"""The topics of a problem: their names, their creation, and reading single records from them."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from typing import Any, Self

from kafka import TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import InvalidPartitionsError, OffsetOutOfRangeError, TopicAlreadyExistsError

from bn_batch.common.errors import InputError
from stream_acq.service.cluster import MAX_OUTPUT_BYTES, PATIENCE, Cluster
from stream_acq.service.errors import Outage

_KEPT = {"retention.ms": "-1", "retention.bytes": "-1"}
_LATEST_KEPT = {"cleanup.policy": "compact", "segment.bytes": str(2 * MAX_OUTPUT_BYTES)}
_LARGE = {"max.message.bytes": str(MAX_OUTPUT_BYTES)}
_BROKER_DEFAULT_BYTES = 1_000_000
Needed = dict[str, tuple[int, dict[str, str]]]  # each topic's least number of partitions, and its settings
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Topics:
    examples: str
    events: str
    models: str
    networks: str
    dead_letters: str

    @classmethod
    def of(cls, name: str, **others: str | None) -> Self:
        """`<name>.examples` and so on, unless `others` gives another name."""
        topics = cls(
            *(others.get(kind) or f"{name}.{kind.replace('_', '-')}" for kind in cls.__dataclass_fields__)
        )
        names = [*astuple(topics), topics.checkpoints]
        for topic in names:
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic) or topic in (".", ".."):
                raise InputError(
                    f"{topic!r} cannot name a topic: use up to 249 ASCII letters, digits, '.', '_' and '-'"
                )
            if names.count(topic) > 1:
                raise InputError(f"the topic {topic} is given for two purposes: each needs its own")
        return topics

    @property
    def checkpoints(self) -> str:
        return f"{self.events}.checkpoints"

    def needed(self, shards: int) -> Needed:
        return {
            self.examples: (1, {}),
            self.events: (shards, _KEPT),
            self.checkpoints: (shards, _LATEST_KEPT),
            self.models: (1, _LATEST_KEPT | _LARGE),
            self.networks: (1, _KEPT | _LARGE),
            self.dead_letters: (1, _KEPT | _LARGE),
        }


def ensure_topics(
    cluster: Cluster, needed: Needed, waiting: Callable[[object], None] | None = None
) -> dict[str, int]:
    """Create what is missing. Returns the largest record, in bytes, that each topic takes."""
    with cluster.closing(cluster.admin(waiting)) as admin:
        return cluster.patiently(lambda: _ensure(admin, needed))


def _ensure(admin: Any, needed: Needed) -> dict[str, int]:
    held = {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics()}
    replicas = min(3, len(admin.describe_cluster()["brokers"]))
    for name, (partitions, settings) in needed.items():
        try:
            if name not in held:
                layout = {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}
                admin.create_topics({name: layout})
            elif held[name] < partitions:
                admin.create_partitions({name: partitions})
        except (TopicAlreadyExistsError, InvalidPartitionsError):
            pass  # another shard got there first
    admin.wait_for_topics(needed)
    return {name: _complete_settings(admin, name, settings) for name, (_, settings) in needed.items()}


def _complete_settings(admin: Any, name: str, settings: dict[str, str]) -> int:
    """A consumer may have made the topic by asking for it. What an operator has set on it stays."""
    resource = ConfigResource(ConfigResourceType.TOPIC, name)
    held = admin.describe_configs([resource], config_filter="all")["topic"][name]
    values = {key: setting["value"] for key, setting in held.items()}
    unset = {
        key: value
        for key, value in settings.items()
        if key in held and held[key]["config_source"] != "DYNAMIC_TOPIC_CONFIG" and values[key] != value
    }
    if unset:
        outcome = admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, unset)])["topic"][name]
        if outcome == "OK":
            values |= unset
        else:
            log.warning("Set %s on the topic %s yourself: %s", unset, name, outcome)
    return int(values.get("max.message.bytes", _BROKER_DEFAULT_BYTES))


class Inspector:
    """Looks at committed records, apart from the main stream."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._consumer = cluster.consumer(fetch_max_wait_ms=5, max_partition_fetch_bytes=65536)

    def close(self) -> None:
        self._cluster.close(self._consumer)

    def spans(self, partitions: list[TopicPartition]) -> dict[int, range]:
        """The offsets that each partition holds."""
        starts = self._cluster.patiently(lambda: self._consumer.beginning_offsets(partitions))
        ends = self._cluster.patiently(lambda: self._consumer.end_offsets(partitions))
        return {where.partition: range(starts[where], ends[where]) for where in partitions}

    def records(self, where: TopicPartition, offsets: range) -> Iterator[Any]:
        self._consumer.assign([where])
        self._consumer.seek(where, offsets.start)
        deadline = time.monotonic() + PATIENCE
        while self._consumer.position(where, timeout_ms=1000) < offsets.stop:
            if time.monotonic() > deadline or self._cluster.stopping.is_set():
                raise Outage(f"cannot read {where.topic}")
            # A short wait: a stretch of transaction markers moves the position but returns nothing.
            polled = self._consumer.poll(timeout_ms=10, max_records=len(offsets))
            yield from (record for record in polled.get(where, ()) if record.offset in offsets)

    def record_at(self, where: TopicPartition, offset: int) -> Any:
        """The record, or None if it has been deleted."""
        try:
            return next(self.records(where, range(offset, offset + 1)), None)
        except OffsetOutOfRangeError:
            return None

    def last_value(self, where: TopicPartition) -> bytes | None:
        """Reads backwards, so that the time does not grow with the topic."""
        span, length = self.spans([where])[where.partition], 16
        while span:
            if records := list(self.records(where, span[-length:])):
                return records[-1].value
            span, length = span[:-length], length * 4
        return None
