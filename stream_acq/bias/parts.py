"""The shapes that a family's candidates take. A family is a list of parts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stream_acq.bias import decoding
from stream_acq.bias.vocabulary import CLAUSE

Indices = np.ndarray


class Alike(NamedTuple):
    """`count` patterns: the candidate numbers `firsts`, those numbers plus one, and so on."""

    firsts: Indices
    count: int = 1  # type: ignore[assignment]


@dataclass(eq=False)
class Part(ABC):
    """Candidates numbered from zero.

    `patterns` yields sets of candidates that tend to hold or fail together ("in each row"), so
    that their evidence may be pooled. It is called only when needed. `learned_constant` says that the
    candidates differ in a constant chosen by the data, which then has to show a sharp edge there.
    """

    family: str
    _: KW_ONLY
    patterns: Callable[[], Iterable[Alike]] = tuple
    learned_constant: bool = False

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    def width(self) -> int:
        """The length of a code."""
        return 3

    @abstractmethod
    def decode(self, numbers: Indices, codes: np.ndarray) -> None:
        """Write the code of each of the ascending `numbers` into the first `width` columns of `codes`."""


@dataclass(eq=False)
class Relations(Part):
    """Every test on every `left[i] - right[i]`. Candidate `i * len(tests) + j` is test `j` on pair `i`."""

    left: Indices
    right: Indices
    tests: Indices

    @property
    def size(self) -> int:
        return len(self.left) * len(self.tests)

    def decode(self, numbers: Indices, codes: np.ndarray) -> None:
        decoding.relations(numbers, _as_table(self.left), _as_table(self.right), _as_table(self.tests), codes)


@dataclass(eq=False)
class Pairs(Part):
    """`Relations` on every pair of `terms`, unlisted, in the order of `itertools.combinations`."""

    terms: Indices
    tests: Indices

    @property
    def size(self) -> int:
        return math.comb(len(self.terms), 2) * len(self.tests)

    def decode(self, numbers: Indices, codes: np.ndarray) -> None:
        decoding.pairs(numbers, _as_table(self.terms), _as_table(self.tests), codes)


@dataclass(eq=False)
class Clauses(Part):
    """Every clause that takes one literal from each of `arity` different rows of `literals`.

    Clauses are numbered in lexicographic order of their literals' places in the flattened table.
    """

    literals: Indices
    arity: int

    @cached_property
    def size(self) -> int:
        rows, choices = self.literals.shape
        return math.comb(rows, self.arity) * choices**self.arity

    @property
    def width(self) -> int:
        return 1 + self.arity

    @cached_property
    def completions(self) -> np.ndarray:
        """At `[k, row]`, the number of ways to take `k` more literals from `row` and the rows after it."""
        rows, choices = self.literals.shape
        return np.array(
            [
                [min(math.comb(rows - row, k) * choices**k, self.size) for row in range(rows + 1)]
                for k in range(self.arity + 1)
            ],
            np.int64,
        )

    def decode(self, numbers: Indices, codes: np.ndarray) -> None:
        codes[:, 0] = CLAUSE
        state = np.zeros((3, self.arity), np.int64)
        decoding.clauses(numbers, _as_table(self.literals), self.completions, state, codes)


@dataclass(eq=False)
class ListedClauses(Part):
    """One clause for each row of `literals`."""

    literals: Indices

    @property
    def size(self) -> int:
        return len(self.literals)

    @property
    def width(self) -> int:
        return 1 + self.literals.shape[1]

    def decode(self, numbers: Indices, codes: np.ndarray) -> None:
        codes[:, 0] = CLAUSE
        codes[:, 1 : self.width] = self.literals[numbers]


def _as_table(numbers: Indices) -> np.ndarray:
    return np.ascontiguousarray(numbers, np.int32)
