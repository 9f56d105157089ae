import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest

from bn_batch.common.errors import InputError
from stream_acq.examples.records import RecordDecoder, infer_problem
from stream_acq.examples.registry import Registry, RegistryOutage, RegistryRefusal
from tests.examples.registry import PASSWORD, MockRegistry, avro

BUYER = {"type": "record", "name": "Buyer", "fields": [{"name": "country", "type": "string"}]}
FIELDS = {
    "placed": {"type": "long", "logicalType": "timestamp-millis"},
    "due": ["null", {"type": "int", "logicalType": "date"}],
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    "buyer": "Buyer",
}
ORDER = {"type": "record", "name": "Order", "fields": [{"name": n, "type": t} for n, t in FIELDS.items()]}
ORDERS = [
    {
        "placed": datetime(2026, 3, 1, 9, 0, 0, 5000, UTC),
        "due": due,
        "price": price,
        "buyer": {"country": "DE"},
    }
    for due, price in ((date(2026, 3, 9), Decimal("12.50")), (None, Decimal("0.99")))
]
AS_JSON = [json.dumps(order, default=str).encode() for order in ORDERS]
PROBLEM = infer_problem("orders", AS_JSON)


@pytest.fixture
def mock():
    with MockRegistry() as mock:
        yield mock


@pytest.fixture
def framed(mock):
    mock.register(BUYER, subject="shop/buyer")
    frame = mock.register(ORDER, references=[{"name": "Buyer", "subject": "shop/buyer", "version": 1}])
    named = {}
    fastavro.parse_schema(BUYER, named)
    return [frame + avro(fastavro.parse_schema(ORDER, dict(named)), order) for order in ORDERS]


def test_avro_and_framed_json_read_like_plain_json(mock, framed):
    registry, frame = Registry(mock.url), mock.register({"type": "object"}, schemaType="JSON")
    assert infer_problem("orders", framed, registry=registry) == PROBLEM
    assert [variable.kind for variable in PROBLEM.variables] == ["time", "time", "real", "category"]
    decoded = RecordDecoder(PROBLEM, registry=registry).decode([*framed, *(frame + text for text in AS_JSON)])
    plain = RecordDecoder(PROBLEM).decode(AS_JSON * 2)
    assert (decoded.errors, repr(decoded.examples.rows.tolist())) == ([], repr(plain.examples.rows.tolist()))
    assert len(mock.requests) == 3  # each schema once


def test_an_outage_blames_no_record_and_passes(mock, framed):
    decoder, mock.status = RecordDecoder(PROBLEM, registry=Registry(mock.url)), 503
    with pytest.raises(RegistryOutage, match="answers 503"):
        decoder.decode(framed)
    mock.status = None
    assert decoder.decode(framed).counts.tolist() == [1, 1]
    mock.__exit__()
    with pytest.raises(RegistryOutage) as raised:
        RecordDecoder(PROBLEM, registry=Registry(mock.url)).decode(framed)
    assert "reader" not in str(raised.value) and PASSWORD not in str(raised.value)


def test_wrong_credentials_or_a_wrong_url_blame_no_record(mock, framed):
    for url, remedy in ((mock.address, "the password"), (mock.url + "/api", "its URL")):
        with pytest.raises(RegistryRefusal, match=remedy):
            RecordDecoder(PROBLEM, registry=Registry(url)).decode(framed)


def test_bad_framed_records(mock, framed):
    protobuf = mock.register("message Order {}", schemaType="PROTOBUF") + b"\0\x08\x01"
    bad = {
        "is Protobuf, which is not read": protobuf,
        "has no schemas/ids/99": b"\0\0\0\0\x63abc",
        "not Avro of schema 2": framed[0][:-2],
        "bytes follow its end": framed[0] + b"\0",
    }
    decoded = RecordDecoder(PROBLEM, registry=Registry(mock.url)).decode([*bad.values(), framed[0]])
    assert all(part in reason for part, (_, reason) in zip(bad, decoded.errors, strict=True))
    assert len(decoded.examples.rows) == 1
    with pytest.raises(InputError, match="is Protobuf"):
        infer_problem("orders", [protobuf], registry=Registry(mock.url))
    with pytest.raises(InputError, match="--schema-registry"):
        infer_problem("orders", framed)


@pytest.mark.parametrize(
    "url", ["http://u:secret@[x", "http://u:secret/1@x", "http://u:12#secret@x", "ftp://x"]
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="must be a URL") as raised:
        Registry(url)
    assert "secret" not in str(raised.value)
