"""The keys seen so far and the value of each, in bounded memory."""

import numpy as np

from bn_batch.common.compiling import Array, lean_kernel

_WAYS = 8  # entries in a bucket, the latest first
_FIRST_BUCKETS, _MOST_BUCKETS = 1 << 6, 1 << 16
_MOST_VOTES = 3  # so a key that has really changed its value is followed after as many rows
_VALUE, _VOTES = -2, -1  # an entry is its key's cells, then these; it is empty without votes


class Memory:
    """A hash table that doubles up to half a million entries, and then forgets the keys least recently seen.

    Each key's value is kept by majority vote (Boyer and Moore), so a wrong first value does not last.
    """

    def __init__(self, key_cells: int) -> None:
        self.buckets = np.zeros((_FIRST_BUCKETS, _WAYS, key_cells + 2))

    def visit(self, keys: np.ndarray, values: np.ndarray, learn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Row by row: whether its key is known, and with another value. It keeps those to `learn`."""
        entries = np.empty((len(keys), keys.shape[1] + 2))
        entries[:, :_VALUE], entries[:, _VALUE], entries[:, _VOTES] = keys + 0.0, values, learn  # no -0.0
        return self._visit(entries)

    def entries(self) -> np.ndarray:
        """A row for each key, with its value last; those with the most votes first."""
        entries = self.save()
        return entries[np.lexsort((*entries[:, :_VALUE].T, -entries[:, _VOTES])), :_VOTES]

    def save(self) -> np.ndarray:
        oldest_first = self.buckets[:, ::-1]
        return oldest_first[oldest_first[:, :, _VOTES] > 0]

    def load(self, entries: np.ndarray) -> None:
        """Into an empty table. Its size may come out smaller, which changes nothing that it will forget."""
        self._visit(np.array(entries))

    def _visit(self, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        known, differs = np.zeros((2, len(entries)), bool)
        done, words = 0, entries.view(np.uint64)
        while True:
            may_grow = len(self.buckets) < _MOST_BUCKETS
            done = _visit(self.buckets, entries, words, done, may_grow, known, differs)
            if done == len(entries):
                return known, differs
            kept = self.save()
            self.buckets = np.zeros((2 * len(self.buckets), *self.buckets.shape[1:]))
            self.load(kept)


@lean_kernel
def _visit(
    buckets: Array, entries: Array, words: Array, start: int, may_grow: bool, known: Array, differs: Array
) -> int:
    """Returns the first row that needs a larger table, or the number of rows."""
    width = entries.shape[1]
    value, votes = width + _VALUE, width + _VOTES
    for row in range(start, len(entries)):
        word, missing = np.uint64(0), np.isnan(entries[row, value])
        for cell in range(value):
            missing |= np.isnan(entries[row, cell])
            word ^= words[row, cell]
            for _ in range(2):
                word = (word ^ (word >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        if missing:
            continue
        bucket = np.int64(word >> np.uint64(32)) & (len(buckets) - 1)
        way, found = 0, False
        while way < _WAYS and buckets[bucket, way, votes] > 0:
            found = True
            for cell in range(value):
                found &= buckets[bucket, way, cell] == entries[row, cell]
            if found:
                break
            way += 1
        kept, count = entries[row, value], entries[row, votes]
        known[row], differs[row] = found, found and buckets[bucket, way, value] != kept
        if count == 0:
            continue
        if way == _WAYS and may_grow:
            return row
        if found and not differs[row]:
            count = min(buckets[bucket, way, votes] + 1, _MOST_VOTES)
        elif found and buckets[bucket, way, votes] > 1:
            kept, count = buckets[bucket, way, value], buckets[bucket, way, votes] - 1
        for later in range(min(way, _WAYS - 1), 0, -1):
            for cell in range(width):
                buckets[bucket, later, cell] = buckets[bucket, later - 1, cell]
        for cell in range(value):
            buckets[bucket, 0, cell] = entries[row, cell]
        buckets[bucket, 0, value], buckets[bucket, 0, votes] = kept, count
    return len(entries)
