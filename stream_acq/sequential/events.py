"""The decisions that a learner announces."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, get_args, overload

import msgspec
import numpy as np

from stream_acq.bias.catalogue import Bias

EventType = Literal["accept", "reject", "retract", "reject_summary", "reset"]
TYPES: tuple[EventType, ...] = get_args(EventType)
ACCEPT, REJECT, RETRACT, REJECT_SUMMARY, RESET = range(len(TYPES))

# The columns of an event table. A summary keeps its count in CANDIDATE.
EXAMPLE, TYPE, CANDIDATE, A, R, AT_MOST = range(6)
WHOLE = 10**15  # what stands for 1 in AT_MOST, where 0 says that there is no bound
NO_EVENTS = np.empty((0, 6), np.int64)
_DESCRIBED_AT_ONCE = 8192


def table_of(
    example: np.ndarray | int, kind: np.ndarray | int, candidates: np.ndarray, *counts: np.ndarray
) -> np.ndarray:
    """An event for each candidate. `counts` are the columns from A on."""
    table = np.zeros((len(candidates), NO_EVENTS.shape[1]), np.int64)
    for column, values in enumerate((example, kind, candidates, *counts)):
        table[:, column] = values
    return table


def in_order(table: np.ndarray) -> np.ndarray:
    """By example, then by candidate. One candidate's events keep their order."""
    if len(table) < 2:
        return table
    table = table.take(table[:, CANDIDATE].argsort(kind="stable"), axis=0)
    # A step never crosses a multiple of 2**16, and NumPy sorts 16-bit keys in linear time.
    offsets = table[:, EXAMPLE].astype(np.uint16)
    return table.take(offsets.argsort(kind="stable"), axis=0)


class Event(msgspec.Struct, omit_defaults=True):
    """One decision. Fields read as attributes or as keys: `event.type`, `event["type"]`."""

    seq: int
    shard: int
    epoch: int
    type: EventType
    constraint: str | None = None
    family: str | None = None
    relation: str | None = None
    scope: list[str] | None = None
    example: int | None = None
    a: int | None = None
    r: int | None = None
    count: int | None = None
    at_most: float | None = None

    def __getitem__(self, field: str) -> Any:
        return getattr(self, field)


class Violation(msgspec.Struct):
    """A solution that breaks constraints which were accepted before it came."""

    example: int
    violated: list[str]  # a few of them: those that were accepted first


class Events(Sequence[Event]):
    """Events in order. They are held as a table of numbers, and put into words only when read."""

    __slots__ = ("_bias", "_epoch", "_shard", "_violations", "first_seq", "table")

    def __init__(
        self,
        table: np.ndarray,
        bias: Bias,
        first_seq: int,
        shard: int,
        epoch: int,
        violations: Callable[[], list[Violation]] = list,
    ) -> None:
        self.table, self.first_seq = table, first_seq
        self._bias, self._shard, self._epoch, self._violations = bias, shard, epoch, violations

    @property
    def violations(self) -> list[Violation]:
        """The solutions among these examples that broke an accepted constraint. Found when first read."""
        found = self._violations()
        self._violations = found.copy
        return found

    def __len__(self) -> int:
        return len(self.table)

    @overload
    def __getitem__(self, place: int) -> Event: ...
    @overload
    def __getitem__(self, place: slice) -> list[Event]: ...
    def __getitem__(self, place: int | slice) -> Event | list[Event]:
        places = np.arange(len(self))[place]
        return self._at(places) if isinstance(place, slice) else self._at(places.reshape(1))[0]

    def __iter__(self) -> Iterator[Event]:
        for start in range(0, len(self), _DESCRIBED_AT_ONCE):
            yield from self._at(np.arange(start, min(len(self), start + _DESCRIBED_AT_ONCE)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Events({self.counts()})"

    def counts(self) -> dict[str, int]:
        """How many events there are of each type that occurs."""
        counts = np.bincount(self.table[:, TYPE]).tolist()
        return {kind: count for kind, count in zip(TYPES, counts, strict=False) if count}

    def of_type(self, *types: EventType) -> list[Event]:
        """Only these events, which spares putting the others into words."""
        return self._at(np.flatnonzero(np.isin(self.table[:, TYPE], [TYPES.index(kind) for kind in types])))

    def _at(self, places: np.ndarray) -> list[Event]:
        table = self.table[places]
        described = iter(self._bias.describe(table[table[:, TYPE] < REJECT_SUMMARY, CANDIDATE]))
        events = []
        for seq, row in zip((self.first_seq + places).tolist(), table.tolist(), strict=True):
            example, kind, candidate, a, r, at_most = row
            head = (seq, self._shard, self._epoch, TYPES[kind])
            if kind < REJECT_SUMMARY:
                events.append(Event(*head, *next(described), example, a, r, None, at_most / WHOLE or None))
            else:
                events.append(Event(*head, example=example, count=candidate if kind != RESET else None))
        return events
