"""What chance would give: solutions rearranged at random, as far as the rules found so far allow.

Each decoy is a Markov chain that starts at a solution and takes only the moves that break no such rule
(Besag and Clifford, 1989). Where those rules leave it little room it stays near its start, so that a further
rule gets less evidence than it deserves, and never more.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from stream_acq.sizes.instances import Instances
from stream_acq.sizes.skeleton import Operand, SizedSolutions

_CELLS, _FEWEST, _MOST = 40_000, 32, 384  # in all decoys together; and limits on their number
_ROUNDS = 32
_PLENTY = 32  # with more solutions, a quarter of the rounds and half the decoys give evidence enough
_FREE = 0.4  # of the cells that a whole shuffle changes
_MOSTLY = 0.7  # a shuffle that so many decoys take has done its work

Move = Callable[[np.ndarray], np.ndarray]


class Law(NamedTuple):
    instances: Instances
    breaks: Callable[[np.ndarray], np.ndarray]  # from its values to how often each instance is broken

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.breaks(self.instances(rows))


class Decoys:
    def __init__(self, sample: SizedSolutions, terms: Sequence[Operand], solutions: np.ndarray) -> None:
        self._rng = np.random.default_rng(0)
        count = int(np.clip(_CELLS // solutions.shape[1], _FEWEST, _MOST // (1 + (len(solutions) > _PLENTY))))
        self._solutions, self._starts = solutions, solutions[np.arange(count) % len(solutions)]
        self._rows, self._laws, self._mixed = self._starts.copy(), list[Law](), False
        variables = {variable.name: variable for variable in sample.problem.variables}
        self._columns = [np.asarray(sample.problem.columns[term.variable.name]) for term in terms]
        self._domains = [(int(v.low), int(v.high)) for v in (variables[t.variable.name] for t in terms)]
        self._ordered: list[int] = []
        self._refilled: np.ndarray | None = None
        self._last_free = self._starts.copy()
        for cells in (columns.ravel() for columns in self._columns):
            self._last_free[:, cells] = self._rng.permuted(self._starts[:, cells], axis=1)
        self._reach = (self._last_free != self._starts).mean()

    def obey(self, laws: Sequence[Law], *, ordering: bool = False) -> None:
        """An order leaves no other arrangement, so the values of such an array are drawn anew."""
        self._laws += laws
        self._mixed, self._refilled = False, None
        broken = self._broken(self._rows, laws)
        self._rows[broken] = self._starts[broken]
        read = {column for law in laws for column in law.instances.columns.tolist()} if ordering else set()
        self._ordered += [n for n, columns in enumerate(self._columns) if columns.flat[0] in read]

    def uniform(self) -> np.ndarray:
        """Each value from its whole domain, which makes repeats as rare as any distribution can."""
        rows = self._starts.copy()
        for columns, (low, high) in zip(self._columns, self._domains, strict=True):
            rows[:, columns] = self._rng.integers(low, high + 1, (len(rows), *columns.shape))
        return rows

    def refilled(self) -> np.ndarray:
        """Also with other values, each as frequent as in the solutions."""
        if self._refilled is not None:
            return self._refilled
        rows = self._refilled = self.rearranged().copy()
        arrays = [columns.ravel() for columns in self._columns if columns.ndim]
        moves = [(cells, partial(self._resampled, cells, one)) for cells in arrays for one in (False, True)]
        self._walk(rows, [(cells, move, move.args[1]) for cells, move in moves])
        return rows

    def rearranged(self) -> np.ndarray:
        if not self._mixed:
            self._walk(self._rows, list(self._moves()))
            self._mixed = True
            if self._have_moved():
                self._last_free = self._rows.copy()
        return self._rows

    def freest(self) -> tuple[np.ndarray, bool]:
        """Decoys under as many of the rules as left them free to move, and whether that is all of them."""
        self.rearranged()
        return (self.refilled(), True) if self._have_moved() else (self._last_free, False)

    def _have_moved(self) -> bool:
        return bool((self._rows != self._starts).mean() >= _FREE * self._reach)

    def _walk(self, rows: np.ndarray, moves: list[tuple[np.ndarray, Move, bool]]) -> None:
        """A move has the columns that it changes, and is small or a whole shuffle."""
        settled = np.zeros(rows.shape[1], bool)
        for turn in range(_ROUNDS // (4 if len(self._solutions) > _PLENTY else 1)):
            useful = []
            for columns, move, small in moves:
                if settled[columns].all():
                    continue
                laws = [law for law in self._laws if np.isin(law.instances.columns, columns).any()]
                proposed = rows.copy()
                proposed[:, columns] = move(rows.take(columns, axis=1))
                taken = (proposed != rows).any(axis=1) & ~self._broken(proposed, laws)
                rows[taken] = proposed[taken]
                settled[columns] = not laws
                if taken.any() and (small or taken.mean() < _MOSTLY or turn % 4 == 0):
                    useful.append((columns, move, small))
            moves = useful

    @staticmethod
    def _broken(rows: np.ndarray, laws: Sequence[Law]) -> np.ndarray:
        broken = np.zeros(len(rows), bool)
        for law in laws:
            if not broken.all():
                broken[~broken] = law(rows[~broken]).any(axis=1)
        return broken

    def _moves(self) -> Iterator[tuple[np.ndarray, Move, bool]]:
        arrays = [columns for columns in self._columns if columns.ndim]
        for place, columns in enumerate(self._columns):
            if not columns.ndim:
                yield columns.ravel(), partial(self._redrawn, self._scalar_domain(place)), False
        for place in dict.fromkeys(self._ordered):
            columns, domain = self._columns[place], self._domains[place]
            for axis in range(columns.ndim):
                yield columns.ravel(), partial(self._sorted_anew, columns.shape, axis, domain), False
            yield columns.ravel(), partial(self._one_redrawn, domain), True
        groups = [[columns] for columns in arrays]
        for _, alike in groupby(sorted(arrays, key=np.shape), np.shape):
            if len(together := list(alike)) > 1:
                groups.append(together)
        for group in groups:
            cells = np.stack(group).ravel()
            for order, small in self._orders(group[0].shape):
                yield cells, partial(self._reordered, order, len(group)), small
            if len(group) == 1 and group[0].ndim > 1:
                yield cells, self._relabelled, False

    def _orders(self, shape: tuple[int, ...]) -> Iterator[tuple[Callable[[], np.ndarray], bool]]:
        """Ways to draw a new order of an array's cells for each decoy."""
        rng, count, size = self._rng, len(self._rows), int(np.prod(shape))
        places, each = np.arange(size).reshape(shape), np.arange(count)[:, None]
        unmoved = np.broadcast_to(places, (count, *shape))

        def permutations(length: int) -> np.ndarray:
            return rng.random((count, length), np.float32).argsort(axis=1)

        def slices(axis: int) -> np.ndarray:
            return np.moveaxis(np.moveaxis(places, axis, 0)[permutations(shape[axis])], 1, axis + 1)

        def conjugated() -> np.ndarray:
            order = permutations(shape[0])
            return places[order[:, :, None], order[:, None, :]]

        def in_twins(pairs: np.ndarray) -> np.ndarray:
            order, columns = unmoved.reshape(count, -1).copy(), permutations(pairs.shape[1])
            turned = rng.integers(2, size=columns.shape)
            order[:, pairs[0]], order[:, pairs[1]] = pairs[turned, columns], pairs[1 - turned, columns]
            return order

        def exchanged(lines: np.ndarray, many: int) -> np.ndarray:
            """Two places change their values, in each of so many lines."""
            chosen = (rng.integers(len(lines), size=(count, 1)) + np.arange(many)) % len(lines)
            if many == 2:
                chosen[:, 1] = (chosen[:, 0] + rng.integers(1, len(lines), count)) % len(lines)
            first = rng.integers(lines.shape[1], size=(count, 1))
            second = (first + rng.integers(1, lines.shape[1], (count, 1))) % lines.shape[1]
            order, one, other = unmoved.reshape(count, -1).copy(), lines[chosen, first], lines[chosen, second]
            order[each, one], order[each, other] = other, one
            return order

        yield partial(permutations, size), False
        if size > 1:
            yield partial(exchanged, places.reshape(1, -1), 1), True
        for axis in (axis for axis, length in enumerate(shape) if 1 < length < size):
            lines = np.moveaxis(places, axis, -1).reshape(-1, shape[axis])
            yield partial(rng.permuted, unmoved, axis=axis + 1), False
            yield partial(slices, axis), False
            yield from ((partial(exchanged, lines, many), True) for many in (1, 2))
            if lines.shape[0] > 2:
                yield partial(exchanged, lines, len(lines)), True
        if len(shape) == 1 and size > 3:  # for rules that tie a cell to its twin in the other half
            half = size // 2
            for twins in (np.arange(half, 2 * half), np.arange(size - 1, size - 1 - half, -1)):
                yield partial(in_twins, np.stack([np.arange(half), twins])), False
        if len(shape) == 2 and shape[0] == shape[1]:
            yield conjugated, False
            above = np.triu_indices(shape[0], 1)
            yield partial(in_twins, np.stack([places[above], places.T[above]])), False

    @staticmethod
    def _reordered(order: Callable[[], np.ndarray], arrays: int, values: np.ndarray) -> np.ndarray:
        places = order().reshape(len(values), 1, -1)
        starts = np.arange(len(values) * arrays).reshape(-1, arrays, 1) * places.shape[2]
        return values.take(places + starts).reshape(values.shape)

    def _relabelled(self, values: np.ndarray) -> np.ndarray:
        """Values change places only if all are equally frequent."""
        kinds, counts = np.unique(values[0], return_counts=True)
        codes = np.searchsorted(kinds, values).clip(0, len(kinds) - 1)
        if counts.min() < counts.max() or (kinds[codes] != values).any():
            return values
        return np.take_along_axis(self._rng.permuted(np.tile(kinds, (len(values), 1)), axis=1), codes, axis=1)

    def _scalar_domain(self, place: int) -> tuple[int, int]:
        """One that never changed might have had any of the arrays' values."""
        low, high = self._domains[place]
        ends = [
            d for d, columns in zip(self._domains, self._columns, strict=True) if columns.ndim and low == high
        ]
        return min(low, *(d[0] for d in ends), low), max(high, *(d[1] for d in ends), high)

    def _redrawn(self, domain: tuple[int, int], values: np.ndarray) -> np.ndarray:
        return self._rng.integers(domain[0], domain[1] + 1, values.shape)

    def _sorted_anew(
        self, shape: tuple[int, ...], axis: int, domain: tuple[int, int], values: np.ndarray
    ) -> np.ndarray:
        drawn = np.sort(self._redrawn(domain, values).reshape(-1, *shape), axis=axis + 1)
        falling = np.diff(values.reshape(drawn.shape), axis=axis + 1).sum() < 0
        return (np.flip(drawn, axis + 1) if falling else drawn).reshape(values.shape)

    def _one_redrawn(self, domain: tuple[int, int], values: np.ndarray) -> np.ndarray:
        return np.where(self._one_each(values), self._redrawn(domain, values), values)

    def _resampled(self, cells: np.ndarray, one: bool, values: np.ndarray) -> np.ndarray:
        drawn = self._rng.choice(self._solutions[:, cells].ravel(), values.shape)
        return np.where(self._one_each(values), drawn, values) if one else drawn

    def _one_each(self, values: np.ndarray) -> np.ndarray:
        return np.arange(values.shape[1]) == self._rng.integers(values.shape[1], size=(len(values), 1))
