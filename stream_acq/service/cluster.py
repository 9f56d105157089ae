"""Kafka clients, and a time limit on calls that would wait out an outage."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from bn_batch.common.errors import InputError
from stream_acq.service.causes import causes, is_denial, is_lasting, is_mistrust
from stream_acq.service.client_config import read_client_config
from stream_acq.service.errors import Outage, Refusal, RunError

PATIENCE = 20.0  # seconds
PARTITION_CHECK_SECONDS = 3
MAX_OUTPUT_BYTES = 64 << 20
_GRACE = 3.0  # seconds left to a call once the service is stopping


@dataclass(frozen=True, kw_only=True)
class Upkeep:
    """What the operator has said about the topics."""

    managed: bool = False  # by someone else, so none is created or altered
    replicas: int | None = None
    dead_letter_days: float | None = None


class _Producer(KafkaProducer):
    def init_transactions(self) -> None:
        # The client waits for the coordinator without a word.
        causes.note("no transaction coordinator answers: its log may have too few in-sync replicas")
        super().init_transactions()
        causes.note(None)
        # This thread sleeps so long when a transaction starts before the last one's markers are written.
        # The public setting would also hurry the retries of refused records and of metadata.
        self._sender.config["retry_backoff_ms"] = 2

    def commit_if_sent(self, sends: Iterable[Any]) -> None:
        """Left to itself, the client would commit the rest of a transaction after some failed sends."""
        for send in sends:
            send.get()
        self.commit_transaction()

    def close(self, timeout: float | None = None, null_logger: bool = False) -> None:
        # Closing starts with a flush. If that failed, the network thread would be left spinning for ever.
        self.flush = lambda timeout=None: None
        super().close(0, null_logger)


class Cluster:
    """Where Kafka is and how to connect. Setting `stopping` cuts every wait short."""

    def __init__(
        self, bootstrap: str, client_config: Path | str | None = None, upkeep: Upkeep | None = None
    ) -> None:
        self.bootstrap, self.upkeep = bootstrap, upkeep or Upkeep()
        self.stopping = threading.Event()
        self._reached = False
        servers = [server.strip() for server in bootstrap.split(",")]
        for server in servers:
            host, _, port = server.rpartition(":")
            if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
                raise InputError(f"--bootstrap takes HOST:PORT, or several with commas, not {server!r}")
        self._config = {
            "bootstrap_servers": servers,
            "client_id": "stream-acq",
            "bootstrap_timeout_ms": 10_000,
            "reconnect_backoff_max_ms": 1000,
        } | (read_client_config(Path(client_config)) if client_config else {})
        # The client logs its whole configuration, passwords included, at the debug level.
        logging.getLogger("kafka.admin.client").setLevel(logging.WARNING)

    def admin(self, waiting: Callable[[object], None] | None = None) -> Any:
        """With `waiting`, which is told the cause now and then, there is no time limit.

        One client waits out the whole outage, because a client that fails to start leaks its thread.
        """
        config = self._config | ({"bootstrap_timeout_ms": None} if waiting else {})
        return self._connect(lambda: KafkaAdminClient(**config), waiting)

    def consumer(self, **settings: Any) -> Any:
        fixed = {
            "isolation_level": "read_committed",
            "auto_offset_reset": "none",  # anything else skips lost records in silence
            "enable_auto_commit": False,
        }
        return self._client(KafkaConsumer, fixed | settings)

    def producer(self, **settings: Any) -> Any:
        return self._client(_Producer, {"acks": "all", "max_request_size": MAX_OUTPUT_BYTES} | settings)

    def partitions(self, consumer: Any, topic: str) -> list[TopicPartition]:
        """Empty if the topic does not exist."""
        numbers = self.patiently(lambda: consumer.partitions_for_topic(topic))
        return [TopicPartition(topic, number) for number in sorted(numbers)]

    def _client(self, kind: type, settings: dict[str, Any]) -> Any:
        plain = {"metrics_enabled": False, "allow_auto_create_topics": False}
        return self._connect(lambda: kind(**self._config | plain | settings))

    def _connect[T](self, make: Callable[[], T], waiting: Callable[[object], None] | None = None) -> T:
        started, outcome = time.monotonic(), _in_background(make)
        tell_at = started + 1
        while not wait([outcome], 0.2).done:
            cause = causes.since(started)
            # Once credentials have worked, a refusal may be a broker that is still starting.
            if not self._reached and is_mistrust(cause):
                raise self._refusal(cause)
            if self.stopping.is_set():
                raise Outage("stopping")
            if waiting and time.monotonic() >= tell_at:
                # The client drops a broker's last words when they arrive together with its hanging up.
                cut_off = not self._reached and "disconnected" in str(cause)
                waiting(f"{cause}, as after a wrong --client-config" if cut_off else cause or "no answer")
                tell_at += 30
        if isinstance(error := outcome.exception(), KafkaError):
            self.raise_if_lasting(error)
            raise Outage(causes.since(started) or error)
        self._reached = True
        return outcome.result()

    def close(self, client: Any) -> None:
        """Whatever the client has not sent is dropped."""
        with suppress(Outage, KafkaError):
            self.patiently(client.close, _GRACE)

    @contextmanager
    def closing(self, client: Any) -> Iterator[Any]:
        try:
            yield client
        finally:
            self.close(client)

    def patiently[T](self, call: Callable[[], T], seconds: float = PATIENCE) -> T:
        """The call's result, or `Outage`. After an outage its client may be stuck, and must be discarded."""
        started, outcome = time.monotonic(), _in_background(call)
        while not wait([outcome], 0.2).done:
            waited = time.monotonic() - started
            if waited > (_GRACE if self.stopping.is_set() else seconds):
                raise Outage(f"gave up after {waited:.0f} s: {causes.since(started) or 'no answer'}")
        return outcome.result()

    def raise_if_lasting(self, error: Exception) -> None:
        """Connecting again would not cure it, so it is bad input."""
        if is_denial(error):
            raise self._refusal(error) from None
        if is_lasting(error):
            raise Refusal(f"Kafka at {self.bootstrap} refuses: {error}") from None

    def _refusal(self, error: object) -> Refusal:
        return Refusal(
            f"Kafka at {self.bootstrap} and this client do not accept each other ({error}): check the "
            "certificates and credentials in --client-config, and their permissions on the cluster"
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        """For commands that report a failure rather than try again."""
        try:
            yield
        except (KafkaError, Outage) as error:
            self.raise_if_lasting(error)
            raise RunError(
                f"Kafka at {self.bootstrap} failed ({error}): check that it runs there, and give "
                "--client-config if it needs TLS or SASL"
            ) from None


def _in_background[T](call: Callable[[], T]) -> Future[T]:
    """A daemon thread, unlike an executor's, may be left stuck without keeping the process alive."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
