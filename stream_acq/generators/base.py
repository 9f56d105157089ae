"""What every benchmark offers: a problem, its target model, and labelled examples."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Self

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.generators import ORDERS
from stream_acq.problem import Problem

PUBLISHED_COMPARISONS = {"family": "compare", "relations": ["<=", "!=", ">="]}
BURST = 500
MAX_VALUES = 2 * 10**9
_BLOCK = 8192
_MOST_EMPTY_DRAWS = 100


class Benchmark(ABC):
    """A problem of one array variable. Constraints are spelt as events spell them."""

    problem: Problem
    # Whether the samplers heed `dropped`.
    can_drop_rules = False
    dropped: frozenset[str] = frozenset()

    @property
    @abstractmethod
    def rules(self) -> dict[str, list[str]]:
        """The constraints of the target model, under the name of the rule that they express."""

    @abstractmethod
    def satisfied(self, rows: np.ndarray) -> np.ndarray:
        """Whether each row is a solution."""

    @abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `n` solutions."""

    def _consequences(self) -> Iterable[str]:
        """The other candidates of the problem's bias that the target implies."""
        return ()

    @property
    def target(self) -> list[str]:
        held = (constraints for name, constraints in self.rules.items() if name not in self.dropped)
        return [constraint for constraints in held for constraint in constraints]

    def implies(self, constraint: str) -> bool:
        """Whether a candidate of the problem's bias holds in every solution."""
        return constraint in self._true

    @cached_property
    def _true(self) -> frozenset[str]:
        return frozenset([*self.target, *self._consequences()])

    def without(self, rule: str) -> Self:
        """The same problem after one of its `rules` has stopped holding."""
        if not self.can_drop_rules:
            raise InputError(f"{self.problem.name} cannot drop a rule: only roster and sat can")
        if rule not in self.rules:
            raise InputError(f"{self.problem.name} has no rule {rule!r}: choose from {', '.join(self.rules)}")
        relaxed = copy.copy(self)
        relaxed.dropped = self.dropped | {rule}
        vars(relaxed).pop("_true", None)
        return relaxed

    def solutions(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self._collect(n, lambda wanted: self._draw(wanted, rng), "solutions")

    def non_solutions(self, n: int, rng: np.random.Generator, near_miss: bool = False) -> np.ndarray:
        """Uniformly random non-solutions, or solutions spoilt by a small change."""
        variable = self.problem.variables[0]

        def draw(wanted: int) -> np.ndarray:
            if near_miss:
                rows = self._spoil(self.solutions(wanted, rng), rng)
            else:
                shape = (wanted, variable.size)
                rows = rng.integers(int(variable.low), int(variable.high) + 1, shape, self.problem.dtype)
            return rows[~self.satisfied(rows)]

        return self._collect(n, draw, "non-solutions")

    def examples(
        self,
        n: int,
        *,
        seed: int = 0,
        share: float = 0.5,
        near_miss: bool = False,
        flip: float = 0.0,
        order: str = "shuffled",
    ) -> tuple[np.ndarray, np.ndarray]:
        """`n` rows and their labels. `share` of the rows are solutions. Each label is then flipped with
        probability `flip`, and only then are the rows put in `order`."""
        check_range("the number of examples", n, 0, MAX_VALUES // self.problem.variables[0].size)
        if not (0 <= share <= 1 and 0 <= flip <= 1):
            raise InputError(f"share is {share} and flip is {flip}: each has to lie between 0 and 1")
        if order not in ORDERS:
            raise InputError(f"unknown order {order!r}: choose from {', '.join(ORDERS)}")
        rng = np.random.default_rng(seed)
        truth = rng.permutation(n) < round(n * share)
        rows = np.empty((n, self.problem.variables[0].size), self.problem.dtype)
        rows[truth] = self.solutions(int(truth.sum()), rng)
        rows[~truth] = self.non_solutions(int((~truth).sum()), rng, near_miss)
        labels = truth ^ (rng.random(n) < flip)
        if order == "shuffled":
            return rows, labels
        turns = _bursts(labels) if order == "bursts" else labels ^ (order == "solutions-first")
        sequence = np.argsort(turns, kind="stable")
        return rows[sequence], labels[sequence]

    def _spoil(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Give one cell of each row a random value."""
        variable, n = self.problem.variables[0], len(rows)
        values = rng.integers(int(variable.low), int(variable.high), n, endpoint=True)
        rows[np.arange(n), rng.integers(variable.size, size=n)] = values
        return rows

    def _collect(self, n: int, draw: Callable[[int], np.ndarray], what: str) -> np.ndarray:
        rows = np.empty((n, self.problem.variables[0].size), self.problem.dtype)
        filled = empty_draws = 0
        while filled < n:
            drawn = draw(min(max(n - filled, 64), _BLOCK))[: n - filled]
            rows[filled : filled + len(drawn)] = drawn
            filled += len(drawn)
            empty_draws = 0 if len(drawn) else empty_draws + 1
            if empty_draws > _MOST_EMPTY_DRAWS:
                raise InputError(f"this {self.problem.name} has too few {what} to sample: change its sizes")
        return rows


def check_range(name: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, int | np.integer) or not low <= value <= high:
        raise InputError(f"{name} is {value!r}: give a whole number from {low:,} to {high:,}")


def _bursts(labels: np.ndarray) -> np.ndarray:
    """A sort key that puts like labels in runs of `BURST`, and spreads each label's runs over the stream."""
    turns = np.empty(len(labels))
    for label in (True, False):
        runs = np.arange(np.count_nonzero(labels == label)) // BURST
        turns[labels == label] = (runs + (0.5 if label else 0.500001)) / (runs.max(initial=0) + 1)
    return turns
