"""Some consecutive rows of a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bn_batch.errors import InputError


@dataclass(frozen=True)
class Block:
    """Columns of one numeric type lie together in `matrix`, so that they cost no call each.

    `places` gives each column's place in `matrix`, or -1 for a column in `others`.
    """

    matrix: np.ndarray
    places: np.ndarray
    others: dict[int, pa.Array]
    where: Callable[[int], str]  # a row's place, for a message: "a.csv, line 7"
    decimal: str = "."

    def __len__(self) -> int:
        return len(self.matrix)

    def error(self, row: int, column: str, message: str) -> InputError:
        return InputError(f"{self.where(row)}, column {column}: {message}")

    @classmethod
    def of_batch(
        cls, batch: pa.RecordBatch, where: Callable[[int], str], text: Collection[int] = ()
    ) -> Block:
        """`text` names the columns that are to stay out of the matrix."""
        kinds = [kind.id for kind in batch.schema.types]
        numeric = Counter(kind for kind in kinds if kind in _NUMERIC)
        usual = max(numeric, key=numeric.__getitem__, default=None)
        packed = [column for column, kind in enumerate(kinds) if kind == usual and column not in text]
        try:
            # By column: NumPy transposes three times as fast as pyarrow.
            matrix = np.asarray(batch.select(packed).to_tensor(row_major=False))
        except (pa.ArrowTypeError, pa.ArrowInvalid):  # no such column, or one with a null
            matrix, packed = np.empty((len(batch), 0), np.int8), []
        places = np.full(len(kinds), -1)
        places[packed] = np.arange(len(packed))
        return cls(matrix, places, {c: batch.column(c) for c in np.flatnonzero(places < 0).tolist()}, where)


_NUMERIC = {pa.type_for_alias(f"{sign}int{bits}").id for sign in ("", "u") for bits in (8, 16, 32, 64)}
_NUMERIC |= {pa.float32().id, pa.float64().id}
