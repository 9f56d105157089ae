"""What the operator has told `serve`, apart from the problem and Kafka."""

from dataclasses import dataclass, field
from pathlib import Path

from stream_acq.examples.registry import Registry
from stream_acq.service.jobs import Periods
from stream_acq.service.topics import Start


@dataclass(frozen=True, kw_only=True)
class Settings:
    state: Path
    shard: tuple[int, int] = (0, 1)
    start: Start = "earliest"
    accept_gap: str | None = None
    retain_examples: int | None = None
    label: str | None = None
    ignore: tuple[str, ...] = ()
    registry: Registry | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None
    periods: Periods = field(default_factory=Periods)
