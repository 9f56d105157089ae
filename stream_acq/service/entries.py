"""What the journal holds: examples, the records that they came in, and how far Kafka has been read."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from stream_acq.examples.value import Examples
from stream_acq.service.messages import DeadLetter

NO_PARTITION = -1


class Position(NamedTuple):
    """The end of an entry. The counts and the checksum cover every entry up to there."""

    entry: int = 0
    examples: int = 0
    solutions: int = 0
    dead_letters: int = 0
    checksum: int = 0


class Cursor(NamedTuple):
    """How far a partition has been read. Its first and last record tell whether it is still the same one."""

    next: int
    last: int = -1
    last_fingerprint: int = 0
    first: int = -1
    first_fingerprint: int = 0
    latest_time: int = -1  # the highest timestamp of the records read
    removed: int = 0  # records that Kafka removed before they were read


class Stretch(NamedTuple):
    """Records at consecutive offsets, with the same number of examples in each."""

    partition: int
    offset: int
    records: int
    examples_each: int


class Entry(NamedTuple):
    """One poll or one piece of a file. Read from the journal, it may be several of them joined."""

    examples: Examples
    dead_letters: Sequence[DeadLetter] = ()
    cursors: Mapping[int, Cursor] = MappingProxyType({})  # of the partitions that moved
    stretches: Sequence[Stretch] = ()  # in the order of the examples; none for a file
    position: Position | None = None  # set once it is in the journal
    produced: float | None = None  # the time on its oldest Kafka record

    def origins(self, places: np.ndarray) -> np.ndarray:
        """The partition, the offset and the row within its record, of the examples at these places."""
        table = np.array(self.stretches or [from_nowhere(len(self.examples.labels))], np.int64)
        sizes = table[:, 2] * table[:, 3]
        ends = sizes.cumsum()
        which = np.searchsorted(ends, places, side="right")
        records, rows = np.divmod(places - (ends - sizes)[which], table[which, 3])
        return np.column_stack([table[which, 0], table[which, 1] + records, rows])


def from_nowhere(examples: int) -> Stretch:
    return Stretch(NO_PARTITION, 0, 1, examples)


def stretches_of(partition: int, offsets: Sequence[int], counts: np.ndarray) -> list[Stretch]:
    """`counts` are the examples in the records at these ascending offsets."""
    changes = counts[1:] != counts[:-1]
    if offsets[-1] - offsets[0] >= len(offsets):
        changes |= np.diff(offsets) > 1
    starts = [0, *(np.flatnonzero(changes) + 1).tolist()]
    return [
        Stretch(partition, offsets[start], stop - start, int(counts[start]))
        for start, stop in zip(starts, [*starts[1:], len(offsets)], strict=True)
        if counts[start]
    ]
