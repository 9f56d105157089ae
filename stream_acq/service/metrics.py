"""What the service tells Prometheus. The loop sets plain attributes, and a scrape reads them."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from stream_acq.sequential.engine import Engine
from stream_acq.sequential.events import TYPE, TYPES
from stream_acq.sequential.rule import Progress
from stream_acq.service.entries import Position

if TYPE_CHECKING:
    from stream_acq.service.messages import NetworkRecord

READY_WITHIN = 12.0  # seconds since the last transaction; there is one every five
HEALTHY_WITHIN = 600.0  # seconds since the loop last turned, or tried to connect
_LATENCY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Metrics:
    """Counts of records and examples go on across restarts. Other counters start at zero."""

    def __init__(self, folder: Path | None = None, journal: Position | None = None) -> None:
        self._folder, self.journal = folder, journal or Position()
        self.connected, self.lag, self.kafka_failures = False, 0, 0
        # Unknown until Kafka has answered. A zero meanwhile would make each restart look like an increase.
        self.removed: int | None = None
        self._violations: int | None = None
        self.damaged = False
        self.runs: Counter[str] = Counter()  # by job
        self.failures: Counter[str] = Counter()
        self.network: NetworkRecord | None = None
        self.network_examples = 0  # the journal's length when the network was last found up to date
        self.model_at = 0.0
        self._events = np.zeros(len(TYPES), np.int64)
        self._progress: Progress | None = None
        self._kernel_seconds, self._epoch = 0.0, 0
        self._turned_at, self._committed_at = time.time(), 0.0
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._latency = Histogram(
            "stream_acq_event_latency_seconds",
            "From the timestamp of a poll's first record to the commit of the poll's events.",
            buckets=_LATENCY_BUCKETS,
            registry=self.registry,
        )

    def learned(self, engine: Engine, journal: Position | None) -> None:
        self.journal = journal or Position(examples=engine.examples, solutions=engine.solutions)
        self._progress, self._kernel_seconds, self._epoch = engine.progress(), engine.seconds, engine.epoch
        self._turned_at = time.time()

    def published(self, events: np.ndarray, produced: float | None = None) -> None:
        self._events += np.bincount(events[:, TYPE], minlength=len(TYPES))
        if produced is not None:
            self._latency.observe(max(0.0, time.time() - produced))

    def committed(self, violations: int) -> None:
        self._violations = violations
        self._turned_at = self._committed_at = time.time()

    def awaiting_records(self) -> None:
        """Kafka answers, but there is no problem yet to publish for."""
        self.connected = True
        self.committed(self._violations or 0)

    def disconnected(self) -> None:
        self.connected, self._turned_at = False, time.time()

    def ready(self) -> bool:
        return self.connected and time.time() - self._committed_at < READY_WITHIN

    def healthy(self) -> bool:
        """An outage is not ill health: a restart would not cure it."""
        return time.time() - self._turned_at < HEALTHY_WITHIN

    def collect(self) -> Iterator[Metric]:
        for group in (self._of_stream, self._of_learning, self._of_storage, self._of_jobs):
            yield from group()

    def _of_stream(self) -> Iterator[Metric]:
        end = self.journal
        labels = {"solution": end.solutions, "non_solution": end.examples - end.solutions}
        yield _metric("stream_acq_examples_total", "Examples counted.", labels, "label")
        events = dict(zip(TYPES, self._events.tolist(), strict=True))
        yield _metric("stream_acq_events_total", "Events published.", events, "type")
        yield _metric("stream_acq_dead_letters_total", "Records that could not be read.", end.dead_letters)
        if self._violations is not None:
            yield _metric("stream_acq_violations_total", "Solutions that broke a rule.", self._violations)
        if self.removed is not None:
            yield _metric("stream_acq_removed_records_total", "Records removed unread.", self.removed)
        yield _metric("stream_acq_consumer_lag_records", "Records not yet read.", self.lag)
        yield _metric("stream_acq_ready", "1 while connected and learning.", self.ready())
        yield _metric("stream_acq_kafka_failures_total", "Lost or failed connections.", self.kafka_failures)
        yield _metric(
            "stream_acq_last_commit_timestamp_seconds", "The latest transaction.", self._committed_at
        )

    def _of_learning(self) -> Iterator[Metric]:
        progress = self._progress
        states = {s: getattr(progress, s, 0) for s in ("open", "accepted", "provisional", "rejected")}
        yield _metric("stream_acq_candidates", "Candidates of this shard.", states, "state")
        yield _metric("stream_acq_kernel_seconds_total", "Time spent learning.", self._kernel_seconds)
        yield _metric("stream_acq_epoch", "Rises each time learning starts again.", self._epoch)
        if progress is None:
            return
        yield _metric("stream_acq_repeated_examples_total", "Examples skipped as repeats.", progress.repeats)
        if progress.noise is not None:
            yield _metric("stream_acq_label_noise_ratio", "Estimated share of wrong labels.", progress.noise)
        if progress.flag_rate is not None:
            meaning = "Share of new solutions that the model is expected to flag."
            yield _metric("stream_acq_flag_rate_ratio", meaning, progress.flag_rate)
        if progress.unexplained is not None:
            meaning = "Recent non-solutions that break no learned constraint."
            yield _metric("stream_acq_unexplained_non_solutions", meaning, progress.unexplained)

    def _of_storage(self) -> Iterator[Metric]:
        if self._folder is None:
            return
        yield _metric("stream_acq_journal_damaged", "1 if old examples fail their checksum.", self.damaged)
        with suppress(OSError):
            size = sum(file.stat().st_size for file in self._folder.glob("journal.sqlite*"))
            disk = shutil.disk_usage(self._folder)
            yield _metric("stream_acq_journal_bytes", "Size of the journal's files.", size)
            yield _metric("stream_acq_disk_free_bytes", "Free space beside the state folder.", disk.free)
            yield _metric("stream_acq_disk_size_bytes", "Size of the state folder's disk.", disk.total)

    def _of_jobs(self) -> Iterator[Metric]:
        yield _metric("stream_acq_model_runs_total", "Attempts to publish the model.", self.runs["model"])
        yield _metric("stream_acq_model_failures_total", "Those that failed.", self.failures["model"])
        yield _metric("stream_acq_last_model_timestamp_seconds", "The latest model record.", self.model_at)
        yield _metric("bn_batch_runs_total", "Network runs started.", self.runs["network"])
        yield _metric("bn_batch_failures_total", "Network runs that failed.", self.failures["network"])
        network = self.network
        finished = network.finished if network else 0
        yield _metric("bn_batch_last_success_timestamp_seconds", "When the network was learned.", finished)
        pending = max(0, self.journal.examples - self.network_examples)
        yield _metric("bn_batch_pending_examples", "Examples that arrived after the network's.", pending)
        if network:
            yield _metric("bn_batch_optimal", "1 if proved optimal.", network.status == "optimal")
            yield _metric("bn_batch_score", "The network's score; higher is better.", network.score)
            yield _metric("bn_batch_bound", "No network scores more.", network.bound)
            yield _metric("bn_batch_gap", "Between the score and the bound.", network.gap)
            yield _metric("bn_batch_duration_seconds", "Scoring and solving.", network.seconds)
            yield _metric("bn_batch_rows", "Rows that the network was learned from.", network.rows)
            yield _metric("bn_batch_arcs", "Arcs in the network.", len(network.arcs))


def _metric(name: str, meaning: str, value: float | dict, label: str = "") -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    if not isinstance(value, dict):
        return kind(name, meaning, value=float(value))
    family = kind(name, meaning, labels=[label])
    for key, number in value.items():
        family.add_metric([key], number)
    return family
