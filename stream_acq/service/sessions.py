"""One connection to Kafka: claim the topics, replay the journal, and then learn from what arrives."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain

from kafka import TopicPartition

from stream_acq.service.caretaker import Caretaker
from stream_acq.service.claim import held_by_consumers, starting_point
from stream_acq.service.cluster import Cluster
from stream_acq.service.decoding import Decoding
from stream_acq.service.entries import Entry
from stream_acq.service.errors import Outage
from stream_acq.service.excerpts import take_excerpt
from stream_acq.service.inferring import InferredProblem, Inferrer, announcement, unreadable
from stream_acq.service.intake import Intake
from stream_acq.service.loop import Loop
from stream_acq.service.metrics import Metrics
from stream_acq.service.provisioning import ensure_topics, service_needs
from stream_acq.service.publisher import Diverged, Publisher
from stream_acq.service.settings import Settings
from stream_acq.service.snapshots import Learning
from stream_acq.service.sparing import Sparing
from stream_acq.service.state import State
from stream_acq.service.topics import Inspector, Topics

_MANY_BAD_RECORDS = 200
log = logging.getLogger(__name__)


class Sessions:
    def __init__(
        self, cluster: Cluster, topics: Topics, state: State, metrics: Metrics, settings: Settings
    ) -> None:
        self._cluster, self._topics, self._state = cluster, topics, state
        self._metrics, self._settings = metrics, settings
        self._owner, self._claimed, self._diverged = uuid.uuid4().hex, False, False
        self._is_readable = state.has_examples_from_kafka
        self._next_problem: InferredProblem | None = None
        self._tell = Sparing(log)

    def run_one(self, clients: ExitStack) -> None:
        """Until the service stops, or has to start another epoch."""
        cluster, topics, state, settings = self._cluster, self._topics, self._state, self._settings
        needs = service_needs(topics, settings.shard[1], cluster.upkeep)
        traits = ensure_topics(cluster, needs, self._waiting_for_kafka)
        inspector = clients.enter_context(closing(Inspector(cluster)))
        # Asked before fencing, so that a wrong folder cannot stop a healthy instance; and again after it.
        starting_point(state, inspector, topics, self._owner, self._claimed)
        inferrer = None
        if state.manifest.inference:
            inferrer = Inferrer(
                state, clients.enter_context(closing(Inspector(cluster))), topics, self._decoding()
            )
            if state.manifest.awaits_problem:
                inferred = inferrer.first(settings.start, self._idle)
                self._metrics.disconnected()
                inferrer.adopt(inferred)

        publisher = clients.enter_context(closing(Publisher(cluster, topics, state, self._metrics, traits)))
        decode, compacted = self._decoding().decoder(state.problem), traits[topics.examples].compacted
        intake = Intake(cluster, inspector, topics.examples, state, decode, compacted)
        clients.enter_context(closing(intake))

        loop, self._next_problem = Loop(self._claim(inspector, publisher), state, self._metrics), None
        caretaker = Caretaker(state, loop, publisher)
        try:
            loop.run(self._entries(loop, intake, caretaker, inferrer), publisher.publish)
        except Diverged:
            log.warning("Replaying %s does not give the events that were published.", state.folder)
            self._diverged = True
            return
        caretaker.settle()
        if inferrer and self._next_problem:
            self._metrics.disconnected()
            inferrer.adopt(self._next_problem)

    def _claim(self, inspector: Inspector, publisher: Publisher) -> Learning:
        """Become the shard's publisher, in the folder's epoch or else in the next."""
        state, topics = self._state, self._topics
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
        publisher.claim(checkpoint, announcement(state))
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

    def _entries(
        self, loop: Loop, intake: Intake, caretaker: Caretaker, inferrer: Inferrer | None
    ) -> Iterator[Entry]:
        """The journal after the snapshot, and then the topic."""
        state, metrics, stopping = self._state, self._metrics, self._cluster.stopping
        start = loop.learning.position
        for entry in state.ahead_of(loop.learning):
            yield entry
            if stopping.is_set():
                return
        opening = intake.open(self._settings.start, self._settings.accept_gap)
        replayed = state.journal.end.examples - start.examples
        log.info("Ready at example %d, after replaying %d.", loop.learning.engine.examples, replayed)
        for entry in chain([opening], iter(intake.poll, None)):
            if inferrer and (inferred := inferrer.before(entry)):
                self._next_problem = inferred
                return
            if entry.cursors:
                self._refuse_unreadable_topic(entry)
                caretaker.make_room(entry)
            # An empty poll adds no entry, but still drives heartbeats and snapshots.
            yield entry if entry.cursors else entry._replace(position=state.journal.end)
            caretaker.turn()
            metrics.removed, metrics.damaged = intake.removed, caretaker.is_damaged
            metrics.connected, metrics.lag = True, intake.lag
            if stopping.is_set():
                return

    def _refuse_unreadable_topic(self, entry: Entry) -> None:
        """A few bad records are dead letters, but a whole topic of them is a mistake in the settings."""
        self._is_readable |= len(entry.examples.labels) > 0
        bad = self._state.journal.end.dead_letters + len(entry.dead_letters)
        if not self._is_readable and entry.dead_letters and bad >= _MANY_BAD_RECORDS:
            with closing(Inspector(self._cluster)) as inspector:
                records = take_excerpt(inspector, self._topics.examples).records
            if not self._decoding().decoder(self._state.problem)(records).counts.any():
                raise unreadable(self._topics.examples, entry.dead_letters[-1].reason)
            self._is_readable = True

    def _decoding(self) -> Decoding:
        """Options that are not given stay as they were when the problem was inferred."""
        settings, stored = self._settings, self._state.manifest.inference
        label, ignore = settings.label, settings.ignore
        if stored and settings.shard[0]:
            label, ignore = stored.label, stored.ignore
        elif stored:
            label, ignore = label or stored.label, ignore or stored.ignore
        return Decoding(label, ignore, settings.registry, self._cluster.stopping, self._waiting_for_registry)

    def _idle(self, seconds: float) -> None:
        self._metrics.awaiting_records()
        if self._cluster.stopping.wait(seconds):
            raise Outage("stopping")

    def _waiting_for_kafka(self, cause: object) -> None:
        log.warning("Waiting for Kafka at %s: %s", self._cluster.bootstrap, cause)
        self._metrics.disconnected()

    def _waiting_for_registry(self, cause: object) -> None:
        self._tell("Waiting, because %s", cause)
        self._metrics.disconnected()
