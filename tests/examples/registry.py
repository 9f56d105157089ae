"""A schema registry on loopback, written from its published REST API."""

import base64
import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import fastavro

USER, PASSWORD = "reader", "p@ss:word"


class MockRegistry:
    """Set `status` to have every request fail with it."""

    def __init__(self):
        self.entries, self.subjects, self.requests, self.status = {}, {}, [], None
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = registry._answer(self.path, self.headers.get("Authorization"))
                self.send_response(status)
                self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.address.replace("//", f"//{USER}:{quote(PASSWORD, safe='')}@")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, schema, *, subject=None, **fields):
        """Returns the five bytes that frame a record of this schema. An Avro schema has no `schemaType`."""
        number = len(self.entries) + 1
        self.entries[number] = self.subjects[subject] = {"schema": json.dumps(schema), **fields}
        return b"\0" + number.to_bytes(4)

    def _answer(self, path, authorization):
        self.requests.append(path)
        if self.status:
            return self.status, {"error_code": 50001, "message": "Error in the backend data store"}
        if authorization != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            entry = self.entries.get(int(found[1]))
            return (200, entry) if entry else (404, {"error_code": 40403, "message": "Schema not found"})
        if found := re.fullmatch(r"/subjects/([^/]+)/versions/1(\?.*)?", path):
            return 200, self.subjects[unquote(found[1])]
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


def avro(schema, document):
    sink = io.BytesIO()
    fastavro.schemaless_writer(sink, schema, document)
    return sink.getvalue()
