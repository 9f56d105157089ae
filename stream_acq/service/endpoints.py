"""`/metrics`, `/healthz` and `/readyz` over HTTP."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client.exposition import choose_encoder

from bn_batch.common.errors import InputError
from stream_acq.service.metrics import Metrics

DEFAULT_PORT = 9464
log = logging.getLogger(__name__)


@contextmanager
def serving_metrics(metrics: Metrics, host: str, port: int | None) -> Iterator[None]:
    """With no port given, take the default one, or any free one if another instance has that."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, content_type, body = _answer(metrics, self.path, self.headers.get("Accept", ""))
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def handle_error(self, *_: Any) -> None:
            log.debug("A metrics request failed.", exc_info=True)

    for choice in (DEFAULT_PORT, 0) if port is None else (port,):
        try:
            server = Server((host, choice), Handler)
            break
        except OSError as error:
            failure = f"cannot serve metrics on {host}:{choice}: {error.strerror}"
    else:
        raise InputError(f"{failure}. Give another --metrics-host or --metrics-port")
    log.info("Metrics are at http://%s:%d/metrics", host, server.server_port)
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


def _answer(metrics: Metrics, target: str, accepted: str) -> tuple[int, str, bytes]:
    path = target.partition("?")[0]
    if path == "/metrics":
        encode, content_type = choose_encoder(accepted)
        return 200, content_type, encode(metrics.registry)
    if check := {"/healthz": metrics.healthy, "/readyz": metrics.ready}.get(path):
        return (200, "text/plain", b"ok\n") if check() else (503, "text/plain", b"not ok\n")
    return 404, "text/plain", b"Try /metrics, /healthz or /readyz.\n"
