"""Reading records as the operator has described them, for as long as the schema registry takes."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from stream_acq.examples.records import Decoded, RecordDecoder, infer_problem
from stream_acq.examples.registry import Registry, RegistryOutage
from stream_acq.problem import Problem
from stream_acq.schedules.records import decode_schedules
from stream_acq.service.errors import Outage

Decode = Callable[[Sequence[Any]], Decoded]
_RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Decoding:
    """`waiting` is told the cause at each try during an outage."""

    label: str | None
    ignore: tuple[str, ...]
    registry: Registry | None
    stopping: threading.Event
    waiting: Callable[[object], None]

    def decoder(self, problem: Problem) -> Decode:
        if problem.schedule is not None:
            return lambda records: decode_schedules(problem, [record.value for record in records])
        decoder = RecordDecoder(problem, label=self.label, ignore=self.ignore, registry=self.registry)
        return lambda records: self._patiently(lambda: decoder.decode(*_contents(records)))

    def infer(self, name: str, records: Sequence[Any]) -> Problem:
        return self._patiently(
            lambda: infer_problem(
                name, *_contents(records), label=self.label, ignore=self.ignore, registry=self.registry
            )
        )

    def _patiently[T](self, call: Callable[[], T]) -> T:
        while True:
            try:
                return call()
            except RegistryOutage as error:
                self.waiting(error)
                if self.stopping.wait(_RETRY_SECONDS):
                    raise Outage("stopping") from None


def _contents(records: Sequence[Any]) -> tuple[list[bytes | None], list[str | None] | None]:
    headed = any([record.headers for record in records])  # noqa: C419
    return [record.value for record in records], list(map(content_type, records)) if headed else None


def content_type(record: Any) -> str | None:
    for name, value in record.headers:
        if name.lower() == "content-type" and value:
            return value[:200].decode(errors="replace")
    return None
