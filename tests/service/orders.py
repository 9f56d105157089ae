"""Orders as an application writes them. The country CH first appears at order 1,500."""

import json
import random
from datetime import UTC, datetime, timedelta

ORDERED = {"placed < shipped", "placed <= shipped"}
_TIME = {"type": "long", "logicalType": "timestamp-millis"}
_BUYER = {"type": "record", "name": "Buyer", "fields": [{"name": "country", "type": "string"}]}
_FIELDS = {"id": "string", "placed": _TIME, "shipped": ["null", _TIME], "qty": "int", "price": "double"}
_FIELDS |= {"buyer": _BUYER, "note": ["null", "string"]}
SCHEMA = {"type": "record", "name": "Order", "fields": [{"name": n, "type": t} for n, t in _FIELDS.items()]}


def order(number):
    chance = random.Random(number)
    placed = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=60 * number + chance.randrange(600))
    return {
        "id": f"A{number:06}",
        "placed": placed,
        "shipped": placed + timedelta(minutes=chance.randint(1, 2000)) if chance.random() < 0.8 else None,
        "qty": chance.randint(1, 9),
        "price": chance.randint(100, 9999) / 100,
        "buyer": {"country": chance.choice(["DE", "FR", "NL", "CH"][: 3 + (number >= 1500)])},
        "note": f"ring {chance.random()}" if chance.random() < 0.1 else None,
    }


def shipped_early(number):
    early = order(number)
    return early | {"shipped": early["placed"] - timedelta(hours=1)}


def as_json(orders):
    return [json.dumps(one, default=datetime.isoformat).encode() for one in orders]
