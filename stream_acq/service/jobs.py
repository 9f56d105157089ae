"""The periodic jobs of `serve`: the model and the network, each made by a child process.

Neither the work nor its memory nor its crash touches the loop. A thread per job starts the child, waits,
and publishes the result outside the loop's transactions.
"""

import logging
import subprocess
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import msgspec
from kafka import TopicPartition
from kafka.errors import KafkaError

from bn_batch.common.errors import InputError
from stream_acq.service.causes import is_lasting
from stream_acq.service.cluster import Cluster
from stream_acq.service.errors import Outage, RunError
from stream_acq.service.memory import free_memory, memory_of
from stream_acq.service.metrics import Metrics
from stream_acq.service.networks import NETWORK, NetworkOptions, read_network
from stream_acq.service.state import State
from stream_acq.service.topics import Inspector, Topics

_LOOK_EVERY, _WEIGH_EVERY = 0.25, 0.05  # seconds
_ALLOWANCE = 900.0  # seconds for a child to start, compile and read, before it counts as hung
# Of the memory that is free when a child starts. Only a network's need has no bound of its own.
_MEMORY_SHARES = {"model": 0.8, "network": 0.5}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Periods:
    """Periods are in seconds, and 0 is never."""

    model_every: float = 60
    network_every: float = 300
    network: NetworkOptions = field(default_factory=NetworkOptions)
    network_memory: int | None = None  # MiB


@contextmanager
def running_jobs(
    cluster: Cluster, topics: Topics, state: State, metrics: Metrics, periods: Periods
) -> Iterator[None]:
    has_networks = state.manifest.shard[0] == 0 and "schedule" not in state.manifest.problem
    kinds = [_ModelJob] * bool(periods.model_every) + [_NetworkJob] * has_networks
    threads = [threading.Thread(target=kind(cluster, topics, state, metrics, periods).run) for kind in kinds]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        cluster.stopping.set()
        for thread in threads:
            thread.join()


class _Job(ABC):
    name: str

    def __init__(
        self, cluster: Cluster, topics: Topics, state: State, metrics: Metrics, periods: Periods
    ) -> None:
        self._cluster, self._topics, self._metrics, self._periods = cluster, topics, metrics, periods
        self._folder, self._shard = state.folder, state.manifest.shard[0]
        self._started_at = time.monotonic()

    @abstractmethod
    def _turn(self) -> None: ...

    def run(self) -> None:
        stopping = self._cluster.stopping
        while not stopping.wait(_LOOK_EVERY):
            try:
                if self._metrics.ready():
                    self._turn()
            except (KafkaError, Outage, RunError, InputError, OSError) as error:
                if not stopping.is_set():
                    log.warning("The %s job failed, and learning goes on: %s", self.name, error)
                    self._metrics.failures[self.name] += 1
                    stopping.wait(60 if is_lasting(error) else 1)

    def _run_child(self, *arguments: str, seconds: float = 0, mebibytes: int | None = None) -> bytes:
        self._started_at = time.monotonic()
        self._metrics.runs[self.name] += 1
        command = [sys.executable, "-P", "-m", "stream_acq.service.child", self.name, str(self._folder)]
        allowed = mebibytes << 20 if mebibytes else free_memory() * _MEMORY_SHARES[self.name]
        # In a process group of its own, so that Ctrl-C reaches only the service.
        with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, process_group=0) as child:
            ending = None
            while True:
                try:
                    output, _ = child.communicate(timeout=_WEIGH_EVERY)
                    break
                except subprocess.TimeoutExpired:
                    # Kubernetes ends every process of a container that runs out of memory.
                    if memory_of(child.pid) > allowed:
                        ending = (
                            f"it needs more than the {allowed / 2**20:,.0f} MiB of memory that it may take"
                        )
                    elif time.monotonic() - self._started_at > seconds + _ALLOWANCE:
                        ending = "it ran far past its time"
                    if ending or self._cluster.stopping.is_set():
                        child.kill()
        if child.returncode:
            raise RunError(ending or f"its process ended with status {child.returncode}")
        return output

    def _send(self, topic: str, value: bytes) -> None:
        cluster = self._cluster
        with cluster.closing(cluster.producer(compression_type="gzip", enable_idempotence=False)) as producer:
            cluster.patiently(lambda: producer.send(topic, value, b"%d" % self._shard, partition=0).get())


class _ModelJob(_Job):
    name = "model"
    _published = _tried = _seen = 0  # numbers of examples
    _seen_at = 0.0

    def _turn(self) -> None:
        examples, now = self._metrics.journal.examples, time.monotonic()
        if examples != self._seen:
            self._seen, self._seen_at = examples, now
        # After a burst, people look for the model at once. Asking for growth keeps such runs rare.
        after_burst = now - self._seen_at >= 1 and examples > 1.1 * self._tried
        if examples != self._published and (
            after_burst or now - self._started_at >= self._periods.model_every
        ):
            self._tried = examples
            self._send(self._topics.models, self._run_child())
            self._published, self._metrics.model_at = examples, time.time()


class _NetworkJob(_Job):
    """Also publishes what `stream-acq network` has stored."""

    name = "network"
    _stored: int | None = None  # the modification time of the file last dealt with

    def _turn(self) -> None:
        periods, metrics = self._periods, self._metrics
        self._publish_if_new()
        journal, waited = metrics.journal, time.monotonic() - self._started_at
        examples = journal.examples
        if metrics.network and metrics.network.solutions == journal.solutions and not periods.network.label:
            metrics.network_examples = examples  # non-solutions do not enter it
        if 0 < periods.network_every <= waited and examples > metrics.network_examples:
            log.info("Learning a network at example %d.", examples)
            options = msgspec.json.encode(periods.network).decode()
            self._run_child(options, seconds=periods.network.time_limit, mebibytes=periods.network_memory)
            log.info("The network run ended after %.1f s.", time.monotonic() - self._started_at)
            metrics.network_examples = examples
            self._publish_if_new()

    def _publish_if_new(self) -> None:
        path, metrics = self._folder / NETWORK, self._metrics
        stored = path.stat().st_mtime_ns if path.exists() else None
        if stored == self._stored:
            return
        if network := read_network(self._folder):
            value = msgspec.json.encode(network)
            with closing(Inspector(self._cluster)) as inspector:
                latest = inspector.last_value(TopicPartition(self._topics.networks, 0))
            if value != latest:
                self._send(self._topics.networks, value)
                arcs = len(network.arcs)
                log.info("Published a network: %s, %d arc(s), %d rows.", network.status, arcs, network.rows)
            metrics.network = network
            metrics.network_examples = max(metrics.network_examples, network.examples)
        self._stored = stored
