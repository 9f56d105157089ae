"""Some consecutive rows of a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.files import arrays


class Words(NamedTuple):
    """A column of a few texts, none of them empty. At its `place`, a matrix says which one each cell has."""

    place: int
    texts: list[str]  # may repeat
    counts: list[int]


class Fields(NamedTuple):
    """Rows of delimited text. A field that is in neither dict holds the numbers of `matrix`."""

    matrix: np.ndarray
    others: dict[int, pa.Array]
    words: dict[int, Words]


@dataclass(frozen=True)
class Block:
    """Columns of one numeric type lie together in `matrix`, so that they cost no call each.

    `places` gives each column's place in `matrix`, or -1 for a column in `others` or `words`.
    """

    matrix: np.ndarray
    places: np.ndarray
    others: dict[int, pa.Array]
    where: Callable[[int], str]  # a row's place, for a message: "a.csv, line 7"
    decimal: str = "."
    words: dict[int, Words] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.matrix)

    def column(self, column: int) -> pa.Array:
        """A column that has no place."""
        if words := self.words.get(column):
            numbers = arrays.from_numpy(self.matrix[:, words.place].astype(np.int32))
            return pa.DictionaryArray.from_arrays(numbers, arrays.from_texts(words.texts), safe=False)
        return self.others[column]

    def with_codes(self, codes: dict[int, list[float]]) -> Block:
        """Give some columns of `words` a place, with an int32 code for each of their texts."""
        from bn_batch.files.scanner import recode

        places, firsts = self.places.copy(), np.full(self.matrix.shape[1], -1, np.int32)
        places[list(codes)] = own = [self.words[column].place for column in codes]
        firsts[own] = np.cumsum([0, *map(len, codes.values())])[:-1]
        matrix = recode(self.matrix, firsts, np.array([c for some in codes.values() for c in some], np.int32))
        words = {column: words for column, words in self.words.items() if column not in codes}
        return replace(self, matrix=matrix, places=places, words=words)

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
