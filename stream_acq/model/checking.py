"""Which examples satisfy a model, which constraints the others break, and their naive Bayes scores."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from stream_acq.expression import Expression, Form
from stream_acq.expression.printing import quoted
from stream_acq.model.across import Lookup, SeenKeys
from stream_acq.model.summary import shortened
from stream_acq.problem import Cell, Problem
from stream_acq.sequential.findings import Constraint

_BLOCK_ROWS, _NARROW_BLOCK_ROWS = 4096, 32_768
_CHUNK = 2**19  # values in one NumPy call: enough to hide its overhead, and still in the cache
_FEWEST_GATHERED = 4  # rules that are worth copying their cells side by side for

Breaks = Iterator[tuple[np.ndarray, np.ndarray]]  # some rules' places, and which examples break each


class FormEvaluator:
    """Expressions that are evaluated a form at a time, on blocks with a row for each cell."""

    def __init__(self, expressions: Sequence[Expression]) -> None:
        by_form: dict[Form, list[int]] = defaultdict(list)
        self.size, self.across = len(expressions), {}
        for place, expression in enumerate(expressions):
            if expression.across_rows:
                self.across[place] = expression.text
            else:
                by_form[expression.form].append(place)
        self._groups = [
            (form, np.array(places), np.array([expressions[place].cells for place in places], np.intp).T)
            for form, places in by_form.items()
        ]

    def verdicts(self, block: np.ndarray, within: bool) -> Breaks:
        """`within` says that the block has the problem's own type, and no value outside its domain."""
        for form, places, cells in self._groups:
            regular = within and not (form.tree.loose and block.dtype == np.float64)
            width = len(cells) if form.tree.op == "alldifferent" else 1
            step = max(1, _CHUNK // (block.shape[1] * block.itemsize * width))
            step = step if step >= _FEWEST_GATHERED else 1
            for start in range(0, len(places), step):
                part, slots = places[start : start + step], cells[:, start : start + step]
                broken = form.broken(partial(_gather, block, slots), regular=regular)
                yield part, np.broadcast_to(broken, (len(part), block.shape[1]))


class Checker:
    """After the constraints come the laws: the declared domains, then the cells that may not be missing."""

    def __init__(
        self,
        problem: Problem,
        constraints: Sequence[Constraint],
        expressions: Sequence[Expression],
        compact: Sequence[Expression],
        lookups: Mapping[str, Lookup],
    ) -> None:
        self.problem = problem
        self._compact, self._lookups = compact, lookups
        self.full, self.compact = FormEvaluator(expressions), FormEvaluator(compact)
        self._declared, self._required = _bound_by_laws(problem)
        laws = law_texts(problem)
        self.texts = np.array([c.constraint for c in constraints] + laws, object)
        self.base_score = sum(constraint.satisfied_weight for constraint in constraints)
        self.gains = np.array([c.weight - c.satisfied_weight for c in constraints] + [0.0] * len(laws))

    @cached_property
    def compact_texts(self) -> np.ndarray:
        return np.array([*shortened(self._compact, self.problem), *self.texts[self.full.size :]], object)

    def checked(self, rows: np.ndarray) -> Checked:
        return self.in_turn()(rows)

    def in_turn(self) -> Callable[[np.ndarray], Checked]:
        """A function that checks one table a batch at a time, and remembers its keys."""
        across = [expression for expression in self._compact if expression.across_rows]
        judges = [self._lookups[e.text] if e.text in self._lookups else SeenKeys() for e in across]

        def checked(rows: np.ndarray) -> Checked:
            pairs = zip(across, judges, strict=True)
            return Checked(self, rows, {e.text: judge.broken(rows.T[list(e.cells)]) for e, judge in pairs})

        return checked

    def verdicts(self, evaluator: FormEvaluator, rows: np.ndarray) -> Breaks:
        within = self._is_within(rows)
        by_column = rows.strides[0] == rows.itemsize
        block = np.asarray(rows.T, self.problem.dtype if within else None, "K" if by_column else "C")
        yield from evaluator.verdicts(block, within)
        if not within and (self._declared or self._required):
            low, high = (end[self._declared, None] for end in self.problem.bounds[:2])
            values = block[self._declared]
            broken = np.vstack([(values < low) | (values > high), np.isnan(block[self._required])])
            yield np.arange(evaluator.size, evaluator.size + len(broken)), broken

    def _is_within(self, rows: np.ndarray) -> bool:
        if not (self._declared or self._required) and self.problem.dtype == np.float64:
            return False  # every form is loose, so there is nothing to gain
        low, high, _, shared_low, shared_high = self.problem.bounds
        within = shared_low <= rows.min().item() and rows.max().item() <= shared_high
        within = within or bool(((low <= rows) & (rows <= high)).all())
        return within and (
            rows.dtype == self.problem.dtype or bool((rows == rows.astype(self.problem.dtype)).all())
        )


class Checked:
    """The result of `Model.check`, an entry for each example. Each attribute is worked out on first use."""

    def __init__(self, checker: Checker, rows: np.ndarray, across: dict[str, np.ndarray]) -> None:
        """`across` has, for each rule that looks across rows, the rows that break it."""
        self._checker, self._rows, self._across = checker, rows, across

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<{int(self.satisfied.sum()):,} of {len(self):,} examples satisfy the model>"

    def __getitem__(self, examples: int | slice | np.ndarray) -> Checked:
        if isinstance(examples, int | np.integer):
            examples = np.array([examples])
        across = {text: broken[examples] for text, broken in self._across.items()}
        part = Checked(self._checker, self._rows[examples], across)
        if "satisfied" in vars(self):
            part.satisfied = self.satisfied[examples]
        return part

    @cached_property
    def satisfied(self) -> np.ndarray:
        def satisfied(part: Checked) -> np.ndarray:
            broken = np.zeros(len(part), bool)
            for _, violated in part._verdicts(self._checker.compact):
                broken |= violated.any(axis=0)
            return ~broken

        return np.concatenate([np.empty(0, bool), *self._by_blocks(satisfied)])

    @cached_property
    def score(self) -> np.ndarray:
        """The naive Bayes log-likelihood ratio, in nats. Higher speaks for a non-solution."""

        def gain(part: Checked) -> np.ndarray:
            total = np.zeros(len(part))
            for places, violated in part._verdicts(self._checker.full):
                total += np.einsum("k,kr->r", self._checker.gains[places], violated.view(np.uint8))
            return total

        scores, failing = np.full(len(self), self._checker.base_score, float), ~self.satisfied
        scores[failing] += np.concatenate([np.empty(0), *self[failing]._by_blocks(gain)])
        return scores

    @cached_property
    def violated(self) -> list[list[str]]:
        """The learned constraints that each example breaks, then the declared domains that it leaves."""
        return self._broken(self._checker.full, self._checker.texts)

    @cached_property
    def violated_compact(self) -> list[list[str]]:
        """As `violated`, but of the compact model."""
        return self._broken(self._checker.compact, self._checker.compact_texts)

    def pieces(self) -> Iterator[Checked]:
        """Runs of the examples, each short enough for its `violated` to take little memory."""
        step = _failing_at_once(len(self._checker.texts))
        ends = [*np.flatnonzero(~self.satisfied)[step::step].tolist(), len(self)]
        return (self[start:end] for start, end in pairwise([0, *ends]))

    def compact_counts(self) -> np.ndarray:
        """How many examples break each of the checker's `compact_texts`."""
        nothing = np.zeros(len(self._checker.compact_texts), np.int64)

        def counts(part: Checked) -> np.ndarray:
            total = nothing.copy()
            for places, violated in part._verdicts(self._checker.compact):
                total[places] = [np.count_nonzero(row) for row in violated]
            return total

        return sum(self[~self.satisfied]._by_blocks(counts), nothing)

    def _verdicts(self, evaluator: FormEvaluator) -> Breaks:
        yield from self._checker.verdicts(evaluator, self._rows)
        for place, text in evaluator.across.items():
            yield np.array([place]), self._across[text][None]

    def _broken(self, evaluator: FormEvaluator, texts: np.ndarray) -> list[list[str]]:
        broken: list[list[str]] = [[] for _ in range(len(self))]
        failing, step = np.flatnonzero(~self.satisfied), _failing_at_once(len(texts))
        for start in range(0, len(failing), step):
            examples = failing[start : start + step]
            table = np.zeros((len(texts), len(examples)), bool)
            for places, violated in self[examples]._verdicts(evaluator):
                table[places] = violated
            places, columns = np.divmod(np.flatnonzero(table), len(examples))
            listed = texts[places[np.argsort(columns.astype(np.int16), kind="stable")]].tolist()
            ends = np.cumsum(np.bincount(columns, minlength=len(examples))).tolist()
            for example, (first, end) in zip(examples.tolist(), pairwise([0, *ends]), strict=True):
                broken[example] = listed[first:end]
        return broken

    def _by_blocks(self, work: Callable[[Checked], np.ndarray]) -> Iterable[np.ndarray]:
        step = min(max(_CHUNK // self._rows.shape[1], _BLOCK_ROWS), _NARROW_BLOCK_ROWS)
        blocks = [self[start : start + step] for start in range(0, len(self), step)]
        if len(blocks) < 2:
            return map(work, blocks)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
            return list(threads.map(work, blocks))


def law_texts(problem: Problem) -> list[str]:
    confined, required = ([problem.cells[n] for n in cells] for cells in _bound_by_laws(problem))
    return [*map(_domain_text, confined), *(f"{cell.symbol} is not None" for cell in required)]


def _bound_by_laws(problem: Problem) -> tuple[list[int], list[int]]:
    """The cells that have a declared domain, and those that may not be missing."""
    declared = [(n, cell.variable) for n, cell in enumerate(problem.cells) if not cell.variable.inferred]
    confined = [n for n, v in declared if v.low > -np.inf or v.high < np.inf]
    return confined, [n for n, variable in declared if not variable.optional]


def _domain_text(cell: Cell) -> str:
    variable = cell.variable
    if variable.values:
        return f"{cell.symbol} in [{', '.join(map(quoted, variable.values))}]"
    low = f"{variable.low} <= " if variable.low > -np.inf else ""
    return low + cell.symbol + (f" <= {variable.high}" if variable.high < np.inf else "")


def _failing_at_once(constraints: int) -> int:
    return max(1, min(_BLOCK_ROWS, 32 * _CHUNK // max(constraints, 1)))


def _gather(block: np.ndarray, slots: np.ndarray, slot: int) -> np.ndarray:
    cells = slots[slot]
    return block[cells[0], None] if len(cells) == 1 else block[cells]
