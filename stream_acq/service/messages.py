"""The records that the service writes to Kafka, other than events."""

from typing import Any, Literal

import msgspec

from stream_acq.sequential.findings import Findings


class DeadLetter(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A record that could not be read. Its content is in `value` if it is text, else in `value_base64`."""

    topic: str
    partition: int
    offset: int
    timestamp: int  # of the record, in milliseconds
    reason: str
    content_type: str | None = None
    value: str | None = None
    value_base64: bytes | None = None
    value_omitted: bool = False  # too large, or unreadable: it is still at its origin


class ViolationRecord(msgspec.Struct):
    """A solution that broke constraints which were accepted before it arrived."""

    topic: str
    partition: int
    offset: int
    row: int  # within its record
    example: int
    violated: list[str]  # the strongest few
    shard: int
    epoch: int


class Checkpoint(msgspec.Struct, kw_only=True, frozen=True):
    """What one shard has published. It is committed in the same transaction as those records."""

    version: int = 2
    state: str  # the id of the state folder
    owner: str  # the id of the process
    epoch: int
    seq: int  # of the next event
    digest: int  # CRC-32 of the epoch's events so far
    dead_letters: int
    judged: int = 0  # the journal's examples whose violations have been published
    violations: int = 0
    entry: int  # the latest journal entry that anything published depends on
    checksum: int  # of the journal up to that entry
    problem_at: int | None = None  # the offset, in this topic, of the problem that shard 0 has inferred


class ModelRecord(Findings, kw_only=True):
    """One shard's whole model, as `model --format json` prints it. It reflects the events before `seq`."""

    version: int
    problem: dict[str, Any]
    compact: list[str]
    shard: int
    shards: int
    epoch: int
    seq: int


class Arc(msgspec.Struct):
    parent: str
    child: str
    strength: float | None  # the score lost by dropping this arc alone
    decided: bool  # whether every equivalent network has this direction


class ArcChanges(msgspec.Struct):
    """Since the previous network, as (parent, child). A reversed arc is given in its new direction."""

    added: list[tuple[str, str]]
    removed: list[tuple[str, str]]
    reversed: list[tuple[str, str]]


class NetworkRecord(msgspec.Struct, kw_only=True):
    """A Bayesian network. Higher scores are better, and `gap` is `bound - score`."""

    version: int = 1
    status: Literal["optimal", "time_limit"]
    score: float
    bound: float
    gap: float
    parents: dict[str, list[str]]
    rows: int
    method: str
    seconds: float
    score_name: str
    relative_gap: float
    arcs: list[Arc]
    notes: list[str]
    changed: ArcChanges
    examples: int  # the journal's counts when the run began
    solutions: int
    finished: float  # Unix time
    proved_parents: int | None = None  # no network with at most so many for each variable scores higher
    next_gap: float | None = None  # nor does one with a parent more, by more than this
