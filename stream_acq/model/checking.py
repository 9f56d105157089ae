"""Which examples satisfy a model, which constraints the others break, and their naive Bayes scores."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from stream_acq.expression import Expression, Form
from stream_acq.model.summary import shortened
from stream_acq.problem import Cell, Problem
from stream_acq.sequential.findings import Constraint

_BLOCK_ROWS, _NARROW_BLOCK_ROWS = 4096, 32_768
_CHUNK = 2**19  # values in one NumPy call: enough to hide its overhead, and still in the cache


class Batch:
    """Expressions that are evaluated a form at a time, on blocks with a row for each cell."""

    def __init__(self, expressions: Sequence[Expression]) -> None:
        by_form: dict[Form, list[int]] = defaultdict(list)
        for place, expression in enumerate(expressions):
            by_form[expression.form].append(place)
        self.size = len(expressions)
        self._groups = [
            (form, np.array(places), np.array([expressions[place].cells for place in places], np.intp).T)
            for form, places in by_form.items()
        ]

    def violations(self, block: np.ndarray, within_domains: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The places of some expressions, and for each a row that says which examples break it."""
        for form, places, cells in self._groups:
            width = len(cells) if form.tree.op == "alldifferent" else 1
            step = max(1, _CHUNK // (block.shape[1] * block.itemsize * width))
            for start in range(0, len(places), step):
                part, slots = places[start : start + step], cells[:, start : start + step]
                # Outside the domains a divisor can be zero; that example is in violation anyway.
                with np.errstate(all="ignore"):
                    broken = form.broken(partial(_gather, block, slots), regular=within_domains)
                yield part, np.broadcast_to((broken), (len(part), block.shape[1]))


class Checker:
    def __init__(
        self,
        problem: Problem,
        constraints: Sequence[Constraint],
        expressions: Sequence[Expression],
        compact: Sequence[Expression],
    ) -> None:
        self.problem = problem
        self._compact = compact
        self.full, self.compact = Batch(expressions), Batch(compact)
        self.texts = np.array(
            [c.constraint for c in constraints] + [*map(_domain_text, problem.cells)], object
        )
        self.base_score = sum(constraint.satisfied_weight for constraint in constraints)
        self.gains = np.array([c.weight - c.satisfied_weight for c in constraints])
        self.low, self.high = problem.bounds.low, problem.bounds.high

    @cached_property
    def compact_texts(self) -> np.ndarray:
        return np.array([*shortened(self._compact, self.problem), *self.texts[self.full.size :]], object)

    def outside(self, rows: np.ndarray) -> np.ndarray:
        return (rows < self.low) | (rows > self.high)

    def block(self, rows: np.ndarray) -> tuple[np.ndarray, bool]:
        """The rows as columns, and whether all their values lie within the domains."""
        bounds = self.problem.bounds
        within = bounds.shared_low <= rows.min().item() and rows.max().item() <= bounds.shared_high
        within = within or not self.outside(rows).any()
        return np.ascontiguousarray(
            (rows.astype(self.problem.dtype, copy=False) if within else rows).T
        ), within


class Checked:
    """The result of `Model.check`, an entry for each example. Each attribute is worked out on first use."""

    def __init__(self, checker: Checker, rows: np.ndarray) -> None:
        self._checker = checker
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<{int(self.satisfied.sum()):,} of {len(self):,} examples satisfy the model>"

    @cached_property
    def satisfied(self) -> np.ndarray:
        def satisfied(rows: np.ndarray) -> np.ndarray:
            block, within = self._checker.block(rows)
            broken = np.zeros(len(rows), bool)
            if not within:
                broken |= self._checker.outside(rows).any(axis=1)
            for _, violated in self._checker.compact.violations(block, within):
                broken |= violated.any(axis=0)
            return ~broken

        return _by_blocks(satisfied, self._rows, bool)

    @cached_property
    def score(self) -> np.ndarray:
        """The naive Bayes log-likelihood ratio, in nats. Higher speaks for a non-solution."""

        def gain(rows: np.ndarray) -> np.ndarray:
            total = np.zeros(len(rows))
            for places, violated in self._checker.full.violations(*self._checker.block(rows)):
                total += np.einsum("k,kr->r", self._checker.gains[places], violated.view(np.uint8))
            return total

        scores = np.full(len(self), self._checker.base_score, float)
        scores[~self.satisfied] += _by_blocks(gain, self._rows[~self.satisfied], float)
        return scores

    @cached_property
    def violated(self) -> list[list[str]]:
        """The learned constraints that each example breaks, then the domains that it leaves."""
        return self._broken(self._checker.full, self._checker.texts)

    @cached_property
    def violated_compact(self) -> list[list[str]]:
        """As `violated`, but of the compact model."""
        return self._broken(self._checker.compact, self._checker.compact_texts)

    def pieces(self) -> Iterator["Checked"]:
        """Runs of the examples, each short enough for its `violated` to take little memory."""
        step = _failing_at_once(len(self._checker.texts))
        ends = [*np.flatnonzero(~self.satisfied)[step::step].tolist(), len(self)]
        for start, end in pairwise([0, *ends]):
            piece = Checked(self._checker, self._rows[start:end])
            piece.satisfied = self.satisfied[start:end]
            yield piece

    def compact_counts(self) -> np.ndarray:
        """How many examples break each member of the compact model, and then each cell's domain."""
        batch, failing = self._checker.compact, self._rows[~self.satisfied]

        def counts(rows: np.ndarray) -> np.ndarray:
            block, within = self._checker.block(rows)
            total = np.zeros((1, batch.size + len(block)), np.int64)
            for places, violated in batch.violations(block, within):
                total[0, places] = [np.count_nonzero(row) for row in violated]
            total[0, batch.size :] = 0 if within else self._checker.outside(rows).sum(axis=0)
            return total

        return _by_blocks(counts, failing, np.int64).reshape(-1, batch.size + failing.shape[1]).sum(axis=0)

    def _broken(self, batch: Batch, texts: np.ndarray) -> list[list[str]]:
        broken: list[list[str]] = [[] for _ in range(len(self))]
        failing, step = np.flatnonzero(~self.satisfied), _failing_at_once(len(texts))
        for start in range(0, len(failing), step):
            examples = failing[start : start + step]
            rows = self._rows[examples]
            table = np.empty((len(texts), len(rows)), bool)
            for places, violated in batch.violations(*self._checker.block(rows)):
                table[places] = violated
            table[batch.size :] = self._checker.outside(rows).T
            places, columns = np.divmod(np.flatnonzero(table), len(rows))
            listed = texts[places[np.argsort(columns.astype(np.int16), kind="stable")]].tolist()
            ends = np.cumsum(np.bincount(columns, minlength=len(rows))).tolist()
            for example, (first, end) in zip(examples.tolist(), pairwise([0, *ends]), strict=True):
                broken[example] = listed[first:end]
        return broken


def _failing_at_once(constraints: int) -> int:
    return max(1, min(_BLOCK_ROWS, 32 * _CHUNK // constraints))


def _gather(block: np.ndarray, slots: np.ndarray, slot: int) -> np.ndarray:
    return block[slots[slot]]


def _by_blocks(work: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, dtype: type) -> np.ndarray:
    step = min(max(_CHUNK // rows.shape[1], _BLOCK_ROWS), _NARROW_BLOCK_ROWS)
    blocks = [rows[start : start + step] for start in range(0, len(rows), step)]
    if len(blocks) < 2:
        return work(rows) if blocks else np.empty(0, dtype)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        return np.concatenate(list(threads.map(work, blocks)))


def _domain_text(cell: Cell) -> str:
    variable = cell.variable
    if variable.values:
        return f"{cell.symbol} in {json.dumps(variable.values, ensure_ascii=False)}"
    low = f"{variable.low} <= " if variable.low > -np.inf else ""
    return low + cell.symbol + (f" <= {variable.high}" if variable.high < np.inf else "")
