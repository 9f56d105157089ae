"""`serve`: the loop between two topics, connected again after every outage."""

import logging
import signal
import time
from contextlib import ExitStack

from kafka.errors import KafkaError

from stream_acq.problem import Problem
from stream_acq.service.cluster import Cluster
from stream_acq.service.endpoints import serving_metrics
from stream_acq.service.errors import Outage
from stream_acq.service.jobs import running_jobs
from stream_acq.service.learners import engine_for
from stream_acq.service.memory import tune_memory
from stream_acq.service.metrics import Metrics
from stream_acq.service.sessions import Sessions
from stream_acq.service.settings import Settings
from stream_acq.service.state import State
from stream_acq.service.topics import Topics

_RETRY_SECONDS = 1.0
log = logging.getLogger(__name__)


def serve(problem: Problem | None, cluster: Cluster, topics: Topics, settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. With no problem, it is the folder's own, or else is inferred."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: cluster.stopping.set())
    engine = problem and engine_for(
        problem, shard=settings.shard
    )  # refuses a bad bias before the folder is touched
    with State.for_learning(settings.state, problem, settings.shard) as state:
        state.follow(topics.examples)
        metrics = Metrics(state.folder, state.journal.end)
        with serving_metrics(metrics, settings.metrics_host, settings.metrics_port):
            if not state.manifest.awaits_problem:
                (engine or state.new_engine()).warm_up()
            del engine
            tune_memory()
            with running_jobs(cluster, topics, state, metrics, settings.periods):
                _keep_connected(Sessions(cluster, topics, state, metrics, settings), cluster, metrics)
    log.info("Stopped.")


def _keep_connected(sessions: Sessions, cluster: Cluster, metrics: Metrics) -> None:
    while not cluster.stopping.is_set():
        try:
            with ExitStack() as clients:
                clients.callback(metrics.disconnected)
                sessions.run_one(clients)
        except (KafkaError, Outage) as error:
            cluster.raise_if_lasting(error)
            if cluster.stopping.is_set():
                return
            # The last commit may or may not have happened, so all is loaded again.
            log.warning("Kafka at %s: %s. Connecting again.", cluster.bootstrap, error)
            metrics.kafka_failures += 1
            time.sleep(_RETRY_SECONDS)
