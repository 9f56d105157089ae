"""`serve`: the loop between two topics, connected again after every outage."""

import logging
import signal
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Literal

from kafka import TopicPartition
from kafka.errors import KafkaError

from stream_acq.problem import Problem
from stream_acq.sequential.engine import Engine
from stream_acq.service.caretaker import Caretaker
from stream_acq.service.claim import held_by_consumers, starting_point
from stream_acq.service.cluster import Cluster
from stream_acq.service.endpoints import serving_metrics
from stream_acq.service.entries import Entry
from stream_acq.service.errors import Outage
from stream_acq.service.intake import Intake
from stream_acq.service.jobs import Schedule, running_jobs
from stream_acq.service.loop import Loop
from stream_acq.service.memory import tune_memory
from stream_acq.service.metrics import Metrics
from stream_acq.service.provisioning import ensure_topics, service_needs
from stream_acq.service.publisher import Diverged, Publisher
from stream_acq.service.snapshots import Learning
from stream_acq.service.state import State
from stream_acq.service.topics import Inspector, Topics

_RETRY_SECONDS = 1.0
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings:
    state: Path
    shard: tuple[int, int] = (0, 1)
    start: Literal["earliest", "latest"] = "earliest"
    accept_gap: str | None = None
    retain_examples: int | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None
    schedule: Schedule = field(default_factory=Schedule)


def serve(problem: Problem, cluster: Cluster, topics: Topics, settings: Settings) -> None:
    """Run until SIGTERM or SIGINT."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: cluster.stopping.set())
    engine = Engine(problem, shard=settings.shard)  # refuses a bad bias before the folder is touched
    with State.for_learning(settings.state, problem, settings.shard) as state:
        state.follow(topics.examples)
        metrics = Metrics(state.folder, state.journal.end)
        with serving_metrics(metrics, settings.metrics_host, settings.metrics_port):
            engine.warm_up()
            del engine
            tune_memory()
            with running_jobs(cluster, topics, state, metrics, settings.schedule):
                _Server(cluster, topics, state, metrics, settings).run()
    log.info("Stopped.")


class _Server:
    def __init__(
        self, cluster: Cluster, topics: Topics, state: State, metrics: Metrics, settings: Settings
    ) -> None:
        self._cluster, self._topics, self._state = cluster, topics, state
        self._metrics, self._settings = metrics, settings
        self._owner, self._claimed = uuid.uuid4().hex, False
        self._diverged = False

    def run(self) -> None:
        while not self._cluster.stopping.is_set():
            try:
                with ExitStack() as clients:
                    clients.callback(self._metrics.disconnected)
                    self._session(clients)
            except Diverged:
                log.warning("Replaying %s does not give the events that were published.", self._state.folder)
                self._diverged = True
            except (KafkaError, Outage) as error:
                self._cluster.raise_if_lasting(error)
                if self._cluster.stopping.is_set():
                    return
                # The last commit may or may not have happened, so all is loaded again.
                log.warning("Kafka at %s: %s. Connecting again.", self._cluster.bootstrap, error)
                self._metrics.kafka_failures += 1
                time.sleep(_RETRY_SECONDS)

    def _waiting(self, cause: object) -> None:
        log.warning("Waiting for Kafka at %s: %s", self._cluster.bootstrap, cause)
        self._metrics.disconnected()

    def _session(self, clients: ExitStack) -> None:
        cluster, topics, state, settings = self._cluster, self._topics, self._state, self._settings
        needs = service_needs(topics, settings.shard[1], cluster.upkeep)
        traits = ensure_topics(cluster, needs, self._waiting)
        limits = {name: topic.record_bytes for name, topic in traits.items()}
        inspector = Inspector(cluster)
        clients.enter_context(closing(inspector))
        publisher = Publisher(cluster, topics, state, self._metrics, limits)
        clients.enter_context(closing(publisher))
        intake = Intake(cluster, inspector, topics.examples, state, traits[topics.examples].compacted)
        clients.enter_context(closing(intake))

        learning = self._claim(inspector, publisher)
        loop = Loop(learning, state, self._metrics)
        loop.run(self._entries(loop, intake, publisher), publisher.publish)
        loop.snapshot()
        publisher.beat(learning.position)

    def _claim(self, inspector: Inspector, publisher: Publisher) -> Learning:
        """Become the shard's publisher, in the folder's epoch or else in the next."""
        state, topics = self._state, self._topics
        # Asked before fencing, so that a wrong folder cannot stop a healthy instance; and again after it.
        starting_point(state, inspector, topics, self._owner, self._claimed)
        publisher.fence()
        while True:
            checkpoint = starting_point(state, inspector, topics, self._owner, self._claimed)
            if state.manifest.standing != "published" and not checkpoint.digest:
                carried = state.manifest.carried
                if state.manifest.lacks_examples:
                    events = TopicPartition(topics.events, state.manifest.shard[0])
                    carried = held_by_consumers(inspector, events, carried)
                place = {"epoch": checkpoint.epoch, "first_seq": checkpoint.seq, "carried": carried}
                state.amend(examples_topic=topics.examples, **place)
            published = (checkpoint.seq, checkpoint.dead_letters)
            if not self._diverged and (learning := state.resume(published)):
                break
            self._diverged = False
            state.move_on()
        publisher.claim(checkpoint)
        self._claimed = True
        state.amend(standing="published", retained=self._settings.retain_examples)
        if checkpoint.epoch and not checkpoint.digest:
            log.info(
                "Epoch %d starts: learning %d example(s) again, with %d accepted constraint(s) carried over.",
                checkpoint.epoch,
                state.journal.end.examples - state.manifest.first_example,
                len(state.manifest.carried),
            )
        return learning

    def _entries(self, loop: Loop, intake: Intake, publisher: Publisher) -> Iterator[Entry]:
        """The journal after the snapshot, and then the topic."""
        state, metrics, stopping = self._state, self._metrics, self._cluster.stopping
        start, caretaker = loop.learning.position, Caretaker(state, loop, publisher)
        for entry in state.ahead_of(loop.learning):
            yield entry
            if stopping.is_set():
                return
        opening = intake.open(self._settings.start, self._settings.accept_gap)
        replayed = state.journal.end.examples - start.examples
        log.info("Ready at example %d, after replaying %d.", loop.learning.engine.examples, replayed)
        for entry in chain([opening], iter(intake.poll, None)):
            if entry.cursors:
                caretaker.make_room(entry)
            # An empty poll adds no entry, but still drives heartbeats and snapshots.
            yield entry if entry.cursors else entry._replace(position=state.journal.end)
            caretaker.turn()
            metrics.connected, metrics.lag = True, intake.lag
            metrics.removed, metrics.damaged = intake.removed, caretaker.is_damaged
            if stopping.is_set():
                return
