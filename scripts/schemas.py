"""Writes docs/schemas/ from the types that the service encodes. Run it after changing one of them."""

import json
from pathlib import Path
from typing import Any

import msgspec

from stream_acq.examples.encoding import Example
from stream_acq.sequential.events import Event
from stream_acq.service.messages import DeadLetter, ModelRecord, NetworkRecord, ViolationRecord

FOLDER = Path(__file__).parents[1] / "docs" / "schemas"
TYPES = {
    "example": Example,
    "event": Event,
    "violation": ViolationRecord,
    "model": ModelRecord,
    "network": NetworkRecord,
    "dead-letter": DeadLetter,
}


def schema_of(kind: type) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(kind)}


if __name__ == "__main__":
    for name, kind in TYPES.items():
        (FOLDER / f"{name}.schema.json").write_text(json.dumps(schema_of(kind), indent=2) + "\n")
