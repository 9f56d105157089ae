"""A loopback proxy that makes the tests' broker look like a newer or a managed one."""

import socket
import socketserver
import struct
import threading
from contextlib import suppress

from kafka.protocol import admin, metadata, sasl
from kafka.protocol.broker_version_data import BROKER_API_VERSIONS
from kafka.protocol.producer import InitProducerIdRequest, InitProducerIdResponse

_MODULES = {
    metadata: ("ApiVersions", "Metadata", "FindCoordinator"),
    admin: (
        "CreateTopics",
        "CreatePartitions",
        "DescribeConfigs",
        "IncrementalAlterConfigs",
        "DescribeCluster",
    ),
    sasl: ("SaslHandshake", "SaslAuthenticate"),
}
_PAIRS = [
    *(
        (getattr(m, f"{n}Request"), getattr(m, f"{n}Response"))
        for m, names in _MODULES.items()
        for n in names
    ),
    (InitProducerIdRequest, InitProducerIdResponse),
]
_APIS = {request.API_KEY: (request, response) for request, response in _PAIRS}
_TRANSLATED = {
    metadata.MetadataRequest.API_KEY,
    *(getattr(admin, f"{n}Request").API_KEY for n in _MODULES[admin]),
}


def _frame(connection):
    """Without its length. Empty once the other side has gone."""
    head = connection.read(4)
    return connection.read(struct.unpack(">i", head)[0]) if len(head) == 4 else b""


class Facade(socketserver.ThreadingTCPServer):
    """With `release`, the admin and metadata requests have that release's versions.

    `answer(request)` may return a response in the broker's place. `seen` counts requests by their API key.
    """

    daemon_threads, block_on_close = True, False

    def __init__(self, broker, *, release=None, answer=lambda request: None, tls=None):
        super().__init__(("127.0.0.1", 0), _Connection)
        host, _, port = broker.rpartition(":")
        self.broker, self.release, self.answer, self.tls = (host, int(port)), release, answer, tls
        self.address, self.seen = f"127.0.0.1:{self.server_address[1]}", []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        facade = self.server
        with suppress(OSError), socket.create_connection(facade.broker) as self._broker:
            client = facade.tls.wrap_socket(self.request, server_side=True) if facade.tls else self.request
            with client, client.makefile("rb") as requests, self._broker.makefile("rb") as self._answers:
                while (request := _frame(requests)) and (response := self._respond(request)):
                    client.sendall(struct.pack(">i", len(response)) + response)

    def _forward(self, request):
        self._broker.sendall(struct.pack(">i", len(request)) + request)
        return _frame(self._answers)

    def _respond(self, frame):
        key, version, correlation = struct.unpack_from(">hhi", frame)
        self.server.seen.append(key)
        if key not in _APIS or (key == metadata.ApiVersionsRequest.API_KEY and version > 2):
            return self._forward(frame)
        asking, answering = _APIS[key]
        request = asking.decode(frame, version, header=True)
        response = self.server.answer(request)
        if asking is admin.DescribeClusterRequest:
            broker = answering.DescribeClusterBroker(broker_id=1, host="127.0.0.1", port=0)
            response = answering(cluster_id="facade", controller_id=1, brokers=[broker])
        if response is None:
            known = min(version, BROKER_API_VERSIONS[2, 3][key][1]) if key in _TRANSLATED else version
            request.API_VERSION = known
            request.with_header(correlation)
            response = answering.decode(self._forward(request.encode(header=True)), known, header=True)
        self._disguise(response)
        response._header = None  # with one, its version cannot be changed
        response.API_VERSION = version
        response.with_header(correlation)
        return response.encode(header=True)

    def _disguise(self, response):
        port, release = self.server.server_address[1], self.server.release
        for broker in getattr(response, "brokers", ()):
            broker.port = port
        if isinstance(response, metadata.FindCoordinatorResponse) and not response.error_code:
            response.port = port
        if isinstance(response, metadata.ApiVersionsResponse) and release:
            newer = {key: span for key, span in BROKER_API_VERSIONS[release].items() if key in _TRANSLATED}
            response.api_keys = [api for api in response.api_keys if api.api_key not in newer] + [
                response.ApiVersion(api_key=key, min_version=low, max_version=high)
                for key, (low, high) in newer.items()
            ]
