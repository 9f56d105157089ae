"""Creating topics and completing their settings, within what the cluster allows."""

import functools
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import (
    AuthorizationError,
    InvalidConfigurationError,
    InvalidPartitionsError,
    InvalidReplicationFactorError,
    NoError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)

from bn_batch.common.errors import InputError
from stream_acq.service.cluster import MAX_OUTPUT_BYTES, Cluster, Upkeep
from stream_acq.service.errors import Outage
from stream_acq.service.topics import Topics

_DEAD_LETTER_DAYS, _VIOLATION_DAYS = 7, 30
_DAY = 86_400_000  # milliseconds
_AGES = 100 * 365 * _DAY  # some clusters spell "for ever" as a huge number
_SIZE = "max.message.bytes"
_BROKER_DEFAULT_BYTES = 1_000_000
_RECORD_OVERHEAD = 1024  # bytes
_SAFE_REPLICAS = 3
_REPLICA_SETTINGS = ("default.replication.factor", "transaction.state.log.replication.factor")
_WHOLE = {"cleanup.policy": "delete"}  # a compacted topic refuses records without a key
_LATEST_KEPT = {"cleanup.policy": "compact"}
_LARGE = {_SIZE: str(MAX_OUTPUT_BYTES)}
_ROOMY = {"segment.bytes": str(2 * MAX_OUTPUT_BYTES)}
KEPT = _WHOLE | {"retention.ms": "-1", "retention.bytes": "-1"}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Need:
    """What is asked of a topic. A setting that an operator has given it stays, unless it is `imposed`."""

    partitions: int = 1
    vital: dict[str, str] = field(default_factory=dict)  # against expiry: without these, results go wrong
    wished: dict[str, str] = field(default_factory=dict)
    imposed: dict[str, str] = field(default_factory=dict)
    private: bool = False  # it holds users' raw records, so it should expire


class Traits(NamedTuple):
    """A topic as it is."""

    record_bytes: int  # the largest that it takes
    compacted: bool | None  # None if its settings cannot be read

    @property
    def room(self) -> int:
        """For a record's value, or for a batch."""
        return self.record_bytes - _RECORD_OVERHEAD


def service_needs(topics: Topics, shards: int, upkeep: Upkeep) -> dict[str, Need]:
    days = upkeep.dead_letter_days
    expiry = {"retention.ms": str(round((days or _DEAD_LETTER_DAYS) * _DAY))}
    # Kafka deletes whole segments, once their newest record has expired.
    letters = _WHOLE | expiry | {"segment.ms": str(_DAY)} | _LARGE
    return {
        topics.examples: Need(),
        topics.events: Need(shards, vital=KEPT),
        topics.checkpoints: Need(shards, vital=_LATEST_KEPT, wished=_ROOMY),
        topics.violations: Need(shards, wished=_WHOLE | {"retention.ms": str(_VIOLATION_DAYS * _DAY)}),
        topics.models: Need(wished=_LATEST_KEPT | _ROOMY | _LARGE),
        topics.networks: Need(wished=KEPT | _LARGE),
        topics.dead_letters: Need(wished=letters, imposed=expiry if days else {}, private=not days),
    }


def ensure_topics(
    cluster: Cluster, needs: Mapping[str, Need], waiting: Callable[[object], None] | None = None
) -> dict[str, Traits]:
    """Create what is missing. Refuses a topic whose `vital` settings are in doubt."""
    with cluster.closing(cluster.admin(waiting)) as admin:
        return cluster.patiently(lambda: _Provisioner(admin, cluster.upkeep, needs).run())


class _Provisioner:
    def __init__(self, admin: Any, upkeep: Upkeep, needs: Mapping[str, Need]) -> None:
        self._admin, self._upkeep, self._needs = admin, upkeep, needs
        self._held = {topic["name"]: topic for topic in admin.describe_topics(list(needs))}

    def run(self) -> dict[str, Traits]:
        for name, need in self._needs.items():
            self._make(name, need)
        self._admin.wait_for_topics(self._needs)
        return {name: self._settle(name, need) for name, need in self._needs.items()}

    def _make(self, name: str, need: Need) -> None:
        kind, partitions = for_code(self._held[name]["error_code"]), self._held[name]["partitions"]
        if kind not in (NoError, UnknownTopicOrPartitionError):
            raise kind(f"on the topic {name}")
        if len(partitions) >= need.partitions:
            if need.vital and not self._upkeep.managed:
                self._check_replicas(name)
        elif self._upkeep.managed:
            raise InputError(
                f"with --managed-topics, {name} must be made for the service, with at least "
                f"{need.partitions} partition(s)" + (f" and {_listed(need.vital)}" if need.vital else "")
            )
        elif partitions:
            (answer,) = self._admin.create_partitions({name: need.partitions}, raise_errors=False).results
            if (kind := for_code(answer.error_code)) not in (NoError, InvalidPartitionsError):
                raise kind(f"adding partitions to {name}: {answer.error_message}")
        else:
            self._create(name, need)

    def _create(self, name: str, need: Need) -> None:
        layout = {"num_partitions": need.partitions, "replication_factor": self._replicas}
        for settings in (*_ever_smaller(need.vital | need.wished), need.vital):
            answers = self._admin.create_topics({name: layout | {"configs": settings}}, raise_errors=False)
            kind, words = for_code(answers["topics"][0]["error_code"]), answers["topics"][0]["error_message"]
            if kind not in (PolicyViolationError, InvalidConfigurationError):
                break
        if kind is InvalidReplicationFactorError:
            raise Outage(
                f"{name} is to have {self._replicas} replicas ({words}). If the cluster has no more brokers, "
                "have `serve` make it, with a lower --replication-factor"
            )
        if issubclass(kind, AuthorizationError | PolicyViolationError):
            words = f"{words}. Have it made for you, and see --managed-topics"
        if kind not in (NoError, TopicAlreadyExistsError):  # another shard may get there first
            raise kind(f"creating the topic {name}: {words}")

    @functools.cached_property
    def _replicas(self) -> int:
        """The brokers that are up may be few of the cluster's, so its settings and topics are heard too."""
        return self._upkeep.replicas or min(_SAFE_REPLICAS, self._known_size or _SAFE_REPLICAS)

    @functools.cached_property
    def _known_size(self) -> int | None:
        """At least how many brokers the cluster is meant to have, if it tells."""
        # `describe_cluster` fails on the answer of brokers 2.8 to 3.6.
        brokers = self._admin._manager.cluster.brokers()
        settings = self._describe(ConfigResourceType.BROKER, str(brokers[0].node_id))
        stated = [int(settings[key]["value"]) for key in _REPLICA_SETTINGS if key in settings]
        in_use = {node for name in self._held for nodes in self._placement(name) for node in nodes}
        return max(len(brokers), len(in_use), *stated) if stated else None

    def _placement(self, name: str) -> list[list[int]]:
        return [partition["replica_nodes"] for partition in self._held[name]["partitions"]]

    def _check_replicas(self, name: str) -> None:
        if min(map(len, self._placement(name))) == 1 and self._known_size and self._replicas > 1:
            _warn(f"{name} has one replica, and is lost with its broker: reassign it to {self._replicas}.")

    def _settle(self, name: str, need: Need) -> Traits:
        """A consumer may have made the topic by asking for it, with the cluster's defaults."""
        held = self._settings(name, tries=5 if need.vital and not self._upkeep.managed else 1)
        values = {key: setting["value"] for key, setting in held.items()}
        refusals = []
        for key, value in ({} if self._upkeep.managed else need.vital | need.wished).items():
            if key not in held or values[key] == value:
                continue
            if held[key]["config_source"] != "DYNAMIC_TOPIC_CONFIG" or key in need.imposed:
                refusals += self._alter(name, key, value, values)
        if need.vital and (not values or _expires(values)):
            self._face_expiry(name, need, values, refusals)
        elif refusals:
            _warn(f"{name} keeps settings of the cluster's: {'; '.join(refusals)}")
        if need.private and values and not _expires(values):
            _warn(f"{name} keeps raw records for ever: set its retention.ms, or give --dead-letter-days.")
        compacted = "compact" in values["cleanup.policy"] if "cleanup.policy" in values else None
        return Traits(int(values.get(_SIZE) or _BROKER_DEFAULT_BYTES), compacted)

    def _settings(self, name: str, tries: int) -> dict[str, Any]:
        """The client gives nothing both when denied and when a broker has yet to hear of a new topic."""
        while not (held := self._describe(ConfigResourceType.TOPIC, name)) and (tries := tries - 1):
            time.sleep(0.3)
        return held

    def _describe(self, kind: ConfigResourceType, name: str) -> dict[str, Any]:
        answer = self._admin.describe_configs([ConfigResource(kind, name)], config_filter="all")
        settings = answer.get(kind.name.lower(), {}).get(name, {})
        return {key: setting for key, setting in settings.items() if setting["value"] is not None}

    def _alter(self, name: str, key: str, value: str, values: dict[str, str]) -> list[str]:
        """Brings `values` up to date, or returns the refusal."""
        outcome = None
        for change in _ever_smaller({key: value}):
            if key == _SIZE and int(change[key]) <= int(values[key]):
                break
            resource = ConfigResource(ConfigResourceType.TOPIC, name, dict(change))
            outcome = self._admin.alter_configs([resource], raise_on_unknown=False)["topic"][name]
            if outcome == "OK":
                values |= change
                return []
        return [f"{key}={value} was refused with {outcome}"] if outcome else []

    def _face_expiry(self, name: str, need: Need, values: dict[str, str], refusals: list[str]) -> None:
        if values:
            present = _listed({key: values[key] for key in KEPT if key in values})
            fault = f"Kafka will delete records of {name} ({'; '.join([present, *refusals])})"
            remedy = f"Set {_listed(need.vital)} on it"
        else:
            fault = f"the settings of {name} cannot be read, so its records may expire"
            remedy = f"Grant DescribeConfigs on it, or have it given {_listed(need.vital)}"
        if not self._upkeep.managed:
            raise InputError(
                f"{fault}, and a later reader would get a wrong result. {remedy}. "
                "If you answer for the topics' settings yourself, give --managed-topics"
            )
        if values:
            _warn(f"{fault}. {remedy}.")


def _ever_smaller(settings: dict[str, str]) -> Iterator[dict[str, str]]:
    """A cluster does not say how large a record it would allow, other than in prose."""
    yield settings
    size = int(settings.get(_SIZE, 0))
    while (size := size // 2) >= _BROKER_DEFAULT_BYTES:
        yield settings | {_SIZE: str(size)}


def _expires(values: dict[str, str]) -> bool:
    age, size = (int(values.get(key, -1)) for key in ("retention.ms", "retention.bytes"))
    return "delete" in values.get("cleanup.policy", "delete") and (0 <= age < _AGES or size >= 0)


def _listed(settings: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


@functools.cache
def _warn(text: str) -> None:
    """Once, however often the service connects again."""
    log.warning("%s", text)
