"""Records in Schema Registry framing: a zero byte, a schema's number, and Avro or JSON."""

import base64
import http.client
import io
import json
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import fastavro

from bn_batch.common.errors import InputError

FRAME_BYTES = 5
_TIMEOUT_SECONDS = 10
_MAX_SCHEMA_BYTES = 8 << 20
_UNKNOWN_SCHEMA = 40403
_JSON = "JSON"


class RegistryOutage(Exception):
    """The registry does not answer. The records may well be good, so they must wait."""


class RegistryRefusal(InputError):
    """The registry will not serve this client. That is no fault of any record."""


class Registry:
    """`url` may hold `user:password@` for basic authentication. `address` is fit for logs."""

    def __init__(self, url: str) -> None:
        try:  # the parser's own messages would quote the password
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or "@" in url.partition(parts.netloc)[2]:
            raise InputError(
                "--schema-registry must be a URL such as https://user:password@host:8081, with signs in the "
                "password written as %2F and the like"
            )
        credentials, _, host = parts.netloc.rpartition("@")
        self.address = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        self._authorization = (
            credentials and "Basic " + base64.b64encode(unquote(credentials).encode()).decode()
        )
        self._schemas: dict[int, Any] = {}

    def unframed(self, record: bytes) -> bytes | list[Any]:
        """JSON text, or a list of the one Avro example."""
        number, payload = int.from_bytes(record[1:FRAME_BYTES]), record[FRAME_BYTES:]
        if number not in self._schemas:
            self._schemas[number] = self._schema(number)
        if isinstance(schema := self._schemas[number], InputError):
            raise InputError(str(schema))
        if schema is _JSON:
            return payload
        stream = io.BytesIO(payload)
        try:
            document = fastavro.schemaless_reader(stream, schema)
        except Exception as error:  # fastavro lets through whatever the bytes happen to break
            raise InputError(
                f"this is not Avro of schema {number}: {error or type(error).__name__}"
            ) from None
        if stream.tell() < len(payload):
            raise InputError(f"this is not Avro of schema {number}: bytes follow its end")
        return [document]

    def _schema(self, number: int) -> Any:
        """A schema that can never be read is remembered as its error."""
        entry = self._get(f"/schemas/ids/{number}")
        if (kind := entry.get("schemaType", "AVRO")) == _JSON:
            return _JSON
        if kind != "AVRO":
            return InputError(f"schema {number} is {str(kind).title()}, which is not read; send Avro or JSON")
        try:
            return self._parsed(entry, {}, set())
        except (fastavro.schema.SchemaParseException, ValueError, KeyError, TypeError) as error:
            if isinstance(error, InputError):
                raise
            return InputError(f"schema {number} is not valid Avro: {error}")

    def _parsed(self, entry: dict[str, Any], named: dict[str, Any], seen: set[str]) -> Any:
        for reference in entry.get("references") or ():
            path = f"/subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if path not in seen:
                seen.add(path)
                self._parsed(self._get(path + "?deleted=true"), named, seen)
        return fastavro.parse_schema(json.loads(entry["schema"]), named)

    def _get(self, path: str) -> dict[str, Any]:
        request = urllib.request.Request(self.address + path, headers={"Accept": "application/json"})
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as answer:
                entry = json.loads(answer.read(_MAX_SCHEMA_BYTES))
            return {"schema": entry["schema"]} | entry
        except urllib.error.HTTPError as error:
            if error.code == 404 and str(_UNKNOWN_SCHEMA).encode() in error.read(4096):
                raise InputError(f"the schema registry has no {path[1:]}") from None
            if error.code < 500 and error.code not in (408, 429):
                remedy = "check the user and the password" if error.code in (401, 403) else "check its URL"
                raise RegistryRefusal(
                    f"the schema registry at {self.address} answers {error.code}; {remedy}"
                ) from None
            raise RegistryOutage(f"the schema registry at {self.address} answers {error.code}") from None
        except (OSError, http.client.HTTPException, ValueError, KeyError, TypeError) as error:
            raise RegistryOutage(f"the schema registry at {self.address} gives no schema: {error}") from None
