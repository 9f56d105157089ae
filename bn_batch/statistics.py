"""Data reduced to what the scores need, added to chunk by chunk and stored without pickle."""

import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from bn_batch.common.compiling import Array, kernel
from bn_batch.common.errors import InputError
from bn_batch.common.replacing import replacing

FORMAT_VERSION = 1
_ROWS_PER_PASS = 1 << 16


class Statistics:
    """Sufficient statistics of a table, which `learn` takes in its place.

    Discrete tables are kept as distinct rows with weights, real ones as means and cross-products.
    A mixed table keeps its rows. `labels` gives the text of codes 0, 1, ... of discrete columns.

    >>> statistics = Statistics(["rain", "wet"], [True, True])
    >>> statistics.add(np.array([[0, 0], [1, 1], [1, 1]]))
    >>> statistics.save("lawn.npz", note="up to Monday")
    >>> statistics = Statistics.load("lawn.npz")
    >>> statistics.add(np.array([[0, 1]]))
    >>> statistics.rows, statistics.note
    (4, 'up to Monday')
    """

    def __init__(
        self,
        names: Sequence[str],
        discrete: Sequence[bool],
        labels: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        if len(set(names)) != len(names):
            twice = sorted({name for name in names if names.count(name) > 1})
            raise InputError(f"more than one column is named {', '.join(twice)}; rename them")
        if len(discrete) != len(names):
            raise InputError(f"{len(names)} names came with {len(discrete)} `discrete` flags")
        self.names = list(names)
        self.discrete = np.array(discrete, bool)
        self.labels = {name: list(texts) for name, texts in (labels or {}).items()}
        self.rows = 0
        self.note: Any = None
        reals = int((~self.discrete).sum())
        self.mean = np.zeros(reals)
        self.scatter = np.zeros((reals, reals))
        self._categories = [np.zeros((0, len(names) - reals), np.uint8)]
        self._weights = [np.zeros(0, np.int64)]
        self._numbers = [np.zeros((0, reals))]

    @property
    def mixed(self) -> bool:
        """Whether there are both categories and numbers."""
        return bool(self.discrete.any() and not self.discrete.all())

    def add(self, values: Array) -> None:
        """Count the rows of a numeric array of shape (rows, columns)."""
        try:
            values = np.asarray(values)
            if values.dtype.kind not in "biuf":  # a frame with columns of several types
                values = values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"statistics take numbers ({error}); give each category as a code") from None
        if values.ndim != 2 or values.shape[1] != len(self.names):
            raise InputError(f"expected rows of {len(self.names)} values, got shape {values.shape}")
        categories = values if self.discrete.all() else values[:, self.discrete]
        self.add_parts(categories, values[:, ~self.discrete])

    def add_parts(self, categories: Array, numbers: Array, weights: Array | None = None) -> None:
        """Count rows given as their discrete columns and their real columns, each in table order.

        Rows of categories alone may come with how often each occurs.
        """
        if not len(categories):
            return
        weights = np.ones(len(categories), np.int64) if weights is None else weights
        if categories.dtype.kind == "f":
            whole = np.isfinite(categories) & (categories == np.rint(categories))
            self._refuse(self.discrete, ~whole, "values that are not whole numbers")
        self._refuse(~self.discrete, ~np.isfinite(numbers), "missing or infinite values")
        if not self.discrete.all():
            self._add_moments(numbers)
        if self.discrete.any():
            self._categories.append(_narrowed(categories))
            self._weights.append(weights)
        if self.mixed:
            self._numbers.append(np.array(numbers, np.float64))
        elif sum(map(len, self._weights[1:])) > max(len(self._weights[0]), _ROWS_PER_PASS):
            self._merge()
        self.rows += int(weights.sum())

    def stored_rows(self) -> tuple[Array, Array, Array]:
        """Categories (rows, discrete columns), their weights, and the real columns of a mixed table."""
        self._merge()
        return self._categories[0], self._weights[0], self._numbers[0]

    def save(self, path: str | Path, note: Any = None) -> None:
        """Replace `path` atomically. `note` is any JSON value, and comes back as `load(path).note`."""
        with replacing(Path(path)) as file:
            self.write(file, note)

    def write(self, file: IO[bytes], note: Any = None) -> None:
        """As `save`, to an open file."""
        categories, weights, numbers = self.stored_rows()
        header = {
            "version": FORMAT_VERSION,
            "names": self.names,
            "discrete": self.discrete.tolist(),
            "labels": self.labels,
            "rows": self.rows,
            "note": note,
        }
        np.savez(
            file,
            header=np.frombuffer(json.dumps(header).encode(), np.uint8),
            categories=categories,
            weights=weights,
            numbers=numbers,
            mean=self.mean,
            scatter=self.scatter,
        )

    @classmethod
    def load(cls, path: str | Path) -> Statistics:
        """Read what `save` wrote."""
        try:
            with open(path, "rb") as file, np.load(file) as stored:
                header = json.loads(stored["header"].tobytes())
                if header["version"] > FORMAT_VERSION:
                    raise ValueError("a later release wrote it")
                self = cls(header["names"], header["discrete"], header["labels"])
                self.rows, self.note = header["rows"], header["note"]
                self.mean, self.scatter = stored["mean"], stored["scatter"]
                self._categories, self._weights = [stored["categories"]], [stored["weights"]]
                self._numbers = [stored["numbers"]]
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot load statistics from {path}: {error}") from error
        return self

    def _refuse(self, kind: Array, faulty: Array, fault: str) -> None:
        """`faulty` flags cells in the columns of one `kind`."""
        if faulty.any():
            names = [self.names[column] for column in np.flatnonzero(kind)[faulty.any(axis=0)]]
            raise InputError(f"{fault} in {', '.join(names)}; fill them in or drop those rows")

    def _add_moments(self, numbers: Array) -> None:
        """Chan's pairwise update. Centring on a real row first keeps a constant column exactly constant."""
        rows, mean, scatter = self.rows, self.mean, self.scatter
        with np.errstate(over="ignore", invalid="ignore"):
            for first in range(0, len(numbers), _ROWS_PER_PASS):
                block = np.asarray(numbers[first : first + _ROWS_PER_PASS], np.float64)
                centred = block - block[0]
                offset = centred.mean(axis=0)
                centred -= offset
                step = block[0] + offset - mean
                share = len(block) / (rows + len(block))
                scatter = scatter + centred.T @ centred + np.outer(step * (rows * share), step)
                mean = mean + step * share
                rows += len(block)
        self._refuse(~self.discrete, ~np.isfinite(np.diag(scatter))[None], "values too large to square")
        self.mean, self.scatter = mean, scatter

    def _merge(self) -> None:
        if len(self._weights) == 1:
            return
        categories, weights = np.concatenate(self._categories), np.concatenate(self._weights)
        self._numbers = [np.concatenate(self._numbers)]
        if not self.mixed:
            slots = np.zeros(2 << len(weights).bit_length(), np.uint32)
            distinct = _merge_equal_rows(categories.view(np.uint8), weights, slots)
            categories, weights = categories[:distinct], weights[:distinct]
        self._categories, self._weights = [categories], [weights]


def _narrowed(categories: Array) -> Array:
    """A C-ordered copy in the smallest integer type that holds it."""
    low, high = categories.min(), categories.max()
    for dtype in (np.uint8, np.int8, np.int16, np.int32):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return categories.astype(dtype, order="C")
    return categories.astype(np.int64, order="C")


@kernel
def _merge_equal_rows(rows: Array, weights: Array, slots: Array) -> int:
    """Move the distinct rows of bytes to the front, in first-seen order, and sum their weights."""
    width = rows.shape[1]
    factors = np.empty(width, np.uint32)
    seed = np.uint64(1)
    for column in range(width):
        seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        factors[column] = seed >> np.uint64(32)
    last_slot = np.uint64(len(slots) - 1)
    distinct = 0
    for row in range(len(rows)):
        digest = np.uint64(0)
        for column in range(width):
            digest += np.uint64(factors[column]) * np.uint64(rows[row, column])
        slot = ((digest * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & last_slot
        while slots[slot]:
            earlier = np.int64(slots[slot]) - 1
            different = 0
            for column in range(width):
                different |= rows[earlier, column] ^ rows[row, column]
            if not different:
                weights[earlier] += weights[row]
                break
            slot = (slot + np.uint64(1)) & last_slot
        else:
            for column in range(width):
                rows[distinct, column] = rows[row, column]
            weights[distinct] = weights[row]
            distinct += 1
            slots[slot] = distinct
    return distinct
