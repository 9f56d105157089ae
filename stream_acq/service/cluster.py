"""Kafka clients, and a time limit on calls that would wait out an outage."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import (
    AuthorizationError,
    KafkaError,
    SaslAuthenticationFailedError,
    UnsupportedSaslMechanismError,
)

from bn_batch.common.errors import InputError
from stream_acq.service.client_config import read_client_config
from stream_acq.service.errors import Outage, RunError

PATIENCE = 20.0  # seconds
MAX_OUTPUT_BYTES = 64 << 20
REFUSALS = (AuthorizationError, SaslAuthenticationFailedError, UnsupportedSaslMechanismError)
_TLS_ERROR = re.compile(r"\[(SSL|X509)\b")
_GRACE = 3.0  # seconds left to a call once the service is stopping
T = TypeVar("T")


class _ConnectionFailures(logging.Handler):
    """The client reports only a timeout when it cannot connect. The cause is in its log."""

    def __init__(self) -> None:
        super().__init__()
        self.latest: tuple[float, object] = (0.0, None)

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            self.latest = (time.monotonic(), record.args[1])

    def since(self, moment: float) -> object:
        when, cause = self.latest
        return cause if when >= moment else None


_failures = _ConnectionFailures()
logging.getLogger("kafka.net.manager").addHandler(_failures)


class _Producer(KafkaProducer):
    def close(self, timeout: float | None = None, null_logger: bool = False) -> None:
        # Closing starts with a flush. If that failed, the network thread would be left spinning for ever.
        self.flush = lambda timeout=None: None
        super().close(0, null_logger)


class Cluster:
    """Where Kafka is and how to connect. Setting `stopping` cuts every wait short."""

    def __init__(self, bootstrap: str, client_config: Path | str | None = None) -> None:
        self.bootstrap = bootstrap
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

    def _client(self, kind: type, settings: dict[str, Any]) -> Any:
        plain = {"metrics_enabled": False, "allow_auto_create_topics": False}
        return self._connect(lambda: kind(**self._config | plain | settings))

    def _connect(self, make: Callable[[], T], waiting: Callable[[object], None] | None = None) -> T:
        started, outcome = time.monotonic(), _in_background(make)
        tell_at = started + 1
        while not wait([outcome], 0.2).done:
            cause = _failures.since(started)
            # Once credentials have worked, a refusal may be a broker that is still starting.
            if not self._reached and (isinstance(cause, REFUSALS) or _TLS_ERROR.search(str(cause))):
                raise self.refusal(cause)
            if self.stopping.is_set():
                raise Outage("stopping")
            if waiting and time.monotonic() >= tell_at:
                waiting(cause or "no answer")
                tell_at += 30
        if isinstance(outcome.exception(), KafkaError):
            raise Outage(_failures.since(started) or outcome.exception())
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

    def patiently(self, call: Callable[[], T], seconds: float = PATIENCE) -> T:
        """The call's result, or `Outage`. After an outage its client may be stuck, and must be discarded."""
        started, outcome = time.monotonic(), _in_background(call)
        while not wait([outcome], 0.2).done:
            waited = time.monotonic() - started
            if waited > (_GRACE if self.stopping.is_set() else seconds):
                raise Outage(f"no answer in {waited:.0f} s")
        return outcome.result()

    def refusal(self, error: object) -> InputError:
        return InputError(
            f"Kafka at {self.bootstrap} and this client do not accept each other ({error}): check the "
            "certificates and credentials in --client-config, and their permissions on the cluster"
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        """For commands that report a failure rather than try again."""
        try:
            yield
        except REFUSALS as error:
            raise self.refusal(error) from None
        except (KafkaError, Outage) as error:
            raise RunError(
                f"Kafka at {self.bootstrap} failed ({error}): check that it runs there, and give "
                "--client-config if it needs TLS or SASL"
            ) from None


def _in_background(call: Callable[[], T]) -> Future[T]:
    """A daemon thread, unlike an executor's, may be left stuck without keeping the process alive."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
