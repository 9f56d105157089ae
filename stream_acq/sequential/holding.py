"""Examples kept aside while a bias is still too large to store."""

import numpy as np

MOST_BYTES = 1 << 29


class Held:
    def __init__(self, cells: int, dtype: np.dtype) -> None:
        self._rows = np.empty((256, cells), dtype)
        self._labels = np.empty(256, np.bool_)
        self._count = 0
        self.capacity = MOST_BYTES // (self._rows.strides[0] + 1)

    def __len__(self) -> int:
        return self._count

    @property
    def rows(self) -> np.ndarray:
        return self._rows[: self._count]

    @property
    def labels(self) -> np.ndarray:
        return self._labels[: self._count]

    def add(self, rows: np.ndarray, labels: np.ndarray) -> None:
        count = self._count + len(rows)
        if count > len(self._rows):
            self._rows = np.resize(
                self._rows, (min(2 * count, max(count, self.capacity)), self._rows.shape[1])
            )
            self._labels = np.resize(self._labels, len(self._rows))
        self._rows[self._count : count], self._labels[self._count : count] = rows, labels
        self._count = count
