"""Examples as JSON, read by msgspec. This decides what is a good example; the fast path only repeats it."""

import re
from typing import Any

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from stream_acq.examples.columns import named_like_label
from stream_acq.examples.domains import label_of
from stream_acq.problem.checks import LABEL

MAX_NESTING = 32
JSON_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_STRING = re.compile(JSON_STRING + b"?", re.DOTALL)
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_DECODER = msgspec.json.Decoder()


class JsonError(InputError):
    """`offset` is the byte at which the JSON goes wrong."""

    def __init__(self, message: str, offset: int = 0) -> None:
        super().__init__(message)
        self.offset = offset


def parse_documents(data: bytes) -> list[Any]:
    """The JSON values in `data`, one after another."""
    if data.count(b"[") + data.count(b"{") > MAX_NESTING:
        steps = _STEPS[np.frombuffer(_STRING.sub(b"", data), np.uint8)]
        if steps[steps != 0].cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
            raise JsonError(f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        return _DECODER.decode_lines(data)
    except UnicodeDecodeError:
        raise JsonError("this is not UTF-8 text; write JSON as UTF-8") from None
    except msgspec.DecodeError as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        place = re.search(r"\(byte (\d+)\)", reason)
        offset = int(place[1]) if place else len(data)
        near = shown(data[max(0, offset - 20) : offset + 20].decode(errors="replace"))
        raise JsonError(f"this is not valid JSON: {reason}, near {near}", offset) from None


def split_example(document: Any, label: str | None) -> tuple[Any, bool]:
    """An example's values and its label. With `label` None, every example is a solution."""
    if not isinstance(document, dict) or "values" not in document:
        raise InputError(f'an example is {{"values": ..., "{label or LABEL}": true}}, not {shown(document)}')
    if label is None:
        return document["values"], True
    if label not in document:
        alike = "".join(f" (is {shown(key)} meant?)" for key in list(filter(named_like_label, document))[:1])
        raise InputError(f'"{label}" is missing{alike}; set it to true or false')
    solution = None if isinstance(document[label], str) else label_of(document[label])
    if solution is None:
        raise InputError(f'"{label}" must be true or false, not {shown(document[label])}')
    return document["values"], solution
