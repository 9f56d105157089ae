"""Finds the few candidates of a huge bias that are worth storing, without listing the others."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np

from bn_batch.common.vectors import aligned
from stream_acq.bias.catalogue import Bias
from stream_acq.bias.parts import Clauses, Pairs
from stream_acq.bias.vocabulary import CLAUSE
from stream_acq.sequential.columns import Evaluator, Tables
from stream_acq.sequential.screen_kernels import (
    GLANCED_OTHERS,
    GLANCED_SOLUTIONS,
    GLANCED_WORDS,
    ClauseScreen,
    passes,
    screen_clauses,
    screen_pairs,
)
from stream_acq.sequential.screen_triples import screen_triples, triples_of
from stream_acq.sequential.shard import Shard
from stream_acq.sequential.simd import WORD, words_for
from stream_acq.sequential.threads import run_all

_LISTED_AT_ONCE = 1 << 15
_CLAUSE_TASKS = 64
_PAIR_ROWS = 256
_PAIRS_AT_ONCE = 1 << 17

type ScreenTask = partial[np.ndarray]  # gives the survivors among some candidates, in any order


class Sieve(NamedTuple):
    """A candidate passes when `r <= most_by_a[a]` or `r <= most_by_d[d]`.

    Here r, a and d count its violations by the solutions, the non-solutions and the decoys. With a `lead`,
    it is first given a glance, which most fail: among the first solutions it may have only so many
    violations more than among the first non-solutions, or decoys if there are none.
    """

    solutions: np.ndarray
    non_solutions: np.ndarray
    decoys: np.ndarray
    most_by_a: np.ndarray
    most_by_d: np.ndarray
    lead: int = -1

    @classmethod
    def on_solutions(cls, solutions: np.ndarray, most: int) -> Sieve:
        return cls(solutions, solutions[:0], solutions[:0], np.array([most]), np.array([-1]))

    @classmethod
    def passing_all(cls, rows: np.ndarray) -> Sieve:
        return cls.on_solutions(rows[:0], 0)

    @property
    def groups(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.solutions, self.non_solutions, self.decoys

    def with_glance(self, lead: int) -> Sieve:
        """If it has the rows for one."""
        solutions, others = map(len, self.glanced)
        enough = solutions + others == WORD * GLANCED_WORDS
        return self._replace(lead=lead) if enough else self

    @property
    def glanced(self) -> tuple[np.ndarray, np.ndarray]:
        others = self.non_solutions if len(self.non_solutions) else self.decoys
        return self.solutions[: WORD * GLANCED_SOLUTIONS], others[: WORD * GLANCED_OTHERS]

    @property
    def unbroken_only(self) -> bool:
        """Whether the candidates that pass are just those that no solution violates."""
        return len(self.solutions) > 0 and bool(
            self.most_by_a.min() == self.most_by_a.max() == 0 >= self.most_by_d.max()
        )


class TooManySurvivors(Exception):
    pass


class Screen:
    def __init__(self, bias: Bias, tables: Tables, shard: Shard, threads: int, device: str) -> None:
        self.bias, self.tables, self.shard, self.threads = bias, tables, shard, threads
        self.size = shard.size(bias.size)
        self._gpu = import_module("stream_acq.sequential.gpu") if device == "cuda" else None

    def expects_at_most(self, sieve: Sieve, room: int) -> bool:
        """Whether a fixed sample of the bias says that this shard's survivors fit in `room`."""
        size = self.bias.size
        if self.size <= room:
            return True
        enough = min(max(12 * size // room, 256), 1 << 17)
        for draws in sorted({min(enough, 1 << 10), min(enough, 1 << 14), enough}):
            sample = np.sort(np.random.default_rng(0).integers(size, size=draws))
            passing, fitting = len(self.passing(sieve, sample)), room * draws * self.shard.count / size
            if passing > 2 * fitting + 4:
                break
        return passing <= fitting

    def survivors(self, sieve: Sieve, room: int) -> np.ndarray:
        """This shard's candidates that pass, in ascending order. Gives up once they outgrow `room`."""
        found: list[int] = []

        def run(task: ScreenTask) -> np.ndarray:
            survivors = np.sort(task())
            found.append(len(survivors))
            if sum(found) > room:
                raise TooManySurvivors
            return survivors

        return np.concatenate(
            [np.empty(0, np.int64), *run_all(run, list(self._tasks(sieve, room)), self.threads)]
        )

    def first_fitting(self, sieves: Iterable[Sieve], room: int, most: int) -> np.ndarray | None:
        """The survivors of the first sieve expected to leave at most `room`, if it leaves at most `most`."""
        for sieve in sieves:
            with suppress(TooManySurvivors):
                if self.expects_at_most(sieve, room):
                    return self.survivors(sieve, most)
        return None

    def most_violations(self, rows: np.ndarray) -> int:
        """A bound on how many of the rows violate any one candidate."""
        most = 0
        for part in self.bias.parts:
            if not isinstance(part, Clauses):
                return len(rows)
            counts = np.bitwise_count(self._literal_masks(part, [rows]).view(np.uint64)).sum(axis=1)
            most = max(most, int(np.sort(counts)[-part.arity]))
        return most

    def warm_up(self, rows: np.ndarray) -> None:
        # With no room, a clause task ends at once.
        plain, many = Sieve.on_solutions(rows, 0), rows[:1].repeat(WORD * GLANCED_SOLUTIONS, axis=0)
        none = np.full(len(many) + 1, -1)
        glancing = Sieve(many, many, many, none, none, lead=0)
        tasks = itertools.chain(self._tasks(plain, -1), self._tasks(glancing, -1))
        for task in {task.func: task for task in tasks}.values():
            task()

    def _tasks(self, sieve: Sieve, room: int) -> Iterator[ScreenTask]:
        for part, start in zip(self.bias.parts, self.bias.starts.tolist(), strict=False):
            if isinstance(part, Clauses) and part.arity > 1:
                yield from self._clause_tasks(part, start, sieve, room)
            elif isinstance(part, Pairs) and sieve.unbroken_only and len(sieve.solutions) <= _PAIR_ROWS:
                yield from self._pair_tasks(part, start, sieve)
            else:
                # Each task turns all the rows into columns, which must not outweigh its candidates.
                step = max(_LISTED_AT_ONCE, WORD * self.tables.cells)
                for first in range(start, start + part.size, step):
                    yield partial(self._listed, sieve, first, min(first + step, start + part.size))

    def _listed(self, sieve: Sieve, first: int, stop: int) -> np.ndarray:
        return self.passing(sieve, self.shard.indices(first, stop))

    def passing(self, sieve: Sieve, indices: np.ndarray) -> np.ndarray:
        codes = self.bias.codes(indices)
        evaluator = Evaluator(self.tables, codes)
        if sieve.lead >= 0:
            leads = np.subtract(*(evaluator.counts(codes, rows) for rows in sieve.glanced))
            indices, codes = (array.compress(leads <= sieve.lead, axis=0) for array in (indices, codes))
        r = evaluator.counts(codes, sieve.solutions)
        a, d = (evaluator.counts(codes, rows) if len(rows) else 0 for rows in sieve.groups[1:])
        return indices.compress(passes.py_func(r, a, d, sieve.most_by_a, sieve.most_by_d))

    def _pair_tasks(self, part: Pairs, start: int, sieve: Sieve) -> Iterator[ScreenTask]:
        terms, tests = part.terms.astype(np.int64), part.tests.astype(np.int64)
        codes = np.zeros((len(terms), 3), np.int32)
        codes[:, 1] = terms
        columns = Evaluator(self.tables, codes).columns(sieve.solutions)
        lines = columns.slots[terms] * columns.values.shape[1]
        starts = np.cumsum(np.append(0, np.arange(len(terms) - 1, 0, -1))) * len(tests)
        cuts = np.searchsorted(starts, np.linspace(0, part.size, part.size // _PAIRS_AT_ONCE + 2)).tolist()

        def unbroken(first: int, stop: int) -> np.ndarray:
            found = np.empty(starts[stop] - starts[first] + 1, np.int64)
            broken = np.empty(len(terms) * len(tests), np.int64)
            count = screen_pairs(columns, lines, tests, first, stop, start + starts[first], broken, found)
            return found[:count][self.shard.owns(found[:count])]

        return (partial(unbroken, first, stop) for first, stop in itertools.pairwise(cuts))

    def _literal_masks(self, part: Clauses, groups: Sequence[np.ndarray]) -> np.ndarray:
        codes = np.full((part.literals.size, 3), CLAUSE, np.int32)
        codes[:, 1:] = part.literals.reshape(-1, 1)
        return Evaluator(self.tables, codes).masks(codes, groups)

    def _clause_tasks(self, part: Clauses, start: int, sieve: Sieve, room: int) -> Iterator[ScreenTask]:
        ends = np.cumsum([words_for(len(rows)) for rows in sieve.groups])
        masks = aligned((max(ends[-1], 1), part.literals.size + WORD), np.dtype(np.int64))
        masks[:] = 0
        by_literal = self._literal_masks(part, sieve.groups)
        masks[: ends[-1], :-WORD] = by_literal.T
        rows, choices = part.literals.shape
        limits = (sieve.most_by_a, sieve.most_by_d, sieve.lead, sieve.unbroken_only)
        screen = ClauseScreen(masks, by_literal, ends, *limits, part.arity, choices, self.shard, room)
        triples = triples_of(screen)
        if self._gpu:
            if triples:
                yield partial(self._gpu.screen_triples, screen, triples, start)
            else:
                yield partial(self._gpu.screen_clauses, screen, part, start)
            return
        # A task begins at a first literal, or for triples at a first variable.
        task = partial(screen_triples, screen, triples) if triples else partial(screen_clauses, screen)
        sizes = np.repeat(part.completions[part.arity - 1, 1:], choices)
        starts = start + np.cumsum(sizes) - sizes
        starts = starts[: (rows - part.arity + 1) * choices : choices if triples else 1]
        cuts = np.searchsorted(starts, np.linspace(start, start + part.size, _CLAUSE_TASKS + 1))
        for first, stop in itertools.pairwise(cuts.tolist()):
            if first < stop:
                yield partial(task, first, stop, int(starts[first]))
