"""The products and quotients that an identity may have one of."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from stream_acq.records.identities.terms import EXACT, Addend, distinct

GAIN = 15.0  # how many times a product must shrink what is unexplained of a column
_MOST_TRIPLES = 4000
_MOST_RATES = 50  # values of a column that may be a discount or a rate of tax


class Products:
    """Numbered: the pairs, then products of three if there is room, then the quotients.

    Each is three places in `factors`, where the place past the last stands for 1.
    """

    def __init__(self, terms: Sequence[Addend]) -> None:
        rates = [rate for term in terms for rate in _complements(term)]
        divisors = [reciprocal(term) for term in terms if term.column and len(term.column.levels) > 2]
        self.factors = [*terms, *rates, *divisors]
        plain, one = range(len(terms)), len(self.factors)
        pairs = list(itertools.combinations(plain, 2))
        places = [(first, one, second) for first, second in pairs]
        if len(pairs) * len(rates) <= _MOST_TRIPLES:
            places += [(*pair, len(terms) + rate) for rate in range(len(rates)) for pair in pairs]
        if math.comb(len(terms), 3) <= _MOST_TRIPLES:
            places += itertools.combinations(plain, 3)
        self.first_quotient = len(places)
        places += itertools.product(plain, [one], range(one - len(divisors), one))
        self._places = np.array(places, np.intp).reshape(-1, 3)
        heads, self._head_of = np.unique(self._places[:, :2] @ [one + 1, 1], return_inverse=True)
        self._heads = np.array(np.divmod(heads, one + 1))
        self._values = np.array([*(factor.values for factor in self.factors), np.ones(len(terms[0].values))])
        self._cells = np.array([factor.cells[0] for factor in self.factors] + [-1])[self._places.T]
        self.all: np.ndarray = np.logical_and.reduce(
            self._cells != np.roll(self._cells, 1, axis=0)
        )  # no squares
        self.pairs = self.all & (np.arange(len(places)) < len(pairs))

    def nearly_linear(
        self, rows: np.ndarray, tried: np.ndarray, unexplained: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Those that the terms nearly add up to on these rows: their numbers, values, and what is left over.

        `unexplained` has orthonormal columns, which span what no sum of the terms reaches.
        """
        values, numbers = self._values.take(rows, axis=1), np.flatnonzero(tried)
        # A factor with only two values is better said by a condition.
        usable = np.isfinite(values).all(axis=1) & np.append(distinct(values[:-1].T) > 2, True)
        values[~usable] = 0
        # Each is its first two factors times its last, so matrix products sift them without forming any.
        head_of, used = self._head_of[numbers], np.zeros(self._heads.shape[1], bool)
        used[head_of] = True
        heads = values[self._heads[0, used]] * values[self._heads[1, used]]
        pick = (np.cumsum(used) - 1)[head_of], self._places[numbers, 2]
        parts = (heads * unexplained.T[:, None]) @ values.T
        squares = np.einsum("ijk,ijk->jk", parts, parts)
        powers = np.square(heads) @ np.square(values).T
        spreads = powers * (1 + EXACT) - np.square(heads @ values.T) / len(rows)
        numbers = numbers[(spreads > GAIN**2 * squares)[pick]]
        if not len(numbers):
            return numbers, np.empty((len(rows), 0)), np.empty(0)

        means = values.mean(axis=1, keepdims=True)
        (a, b, c), (mean_a, mean_b, mean_c) = (table[self._places[numbers].T] for table in (values, means))
        multiplied = a * b * c
        # A product of factors that hardly vary is nearly their sum, and explains nothing by being a product.
        bends = multiplied - a * (mean_b * mean_c) - b * (mean_a * mean_c) - c * (mean_a * mean_b)
        multiplied -= multiplied.mean(axis=1, keepdims=True)
        left = np.linalg.norm(multiplied @ unexplained, axis=1) + EXACT * np.linalg.norm(multiplied, axis=1)
        bent = (bends.std(axis=1) * math.sqrt(len(rows)) > GAIN / 3 * left) & (left > 0)
        return numbers[bent], multiplied[bent].T, left[bent]

    def retire(self, number: int) -> None:
        """Once an identity has it, a sum of the terms can stand for it in any other."""
        self.all[number] = self.pairs[number] = False

    def have(self, cells: Sequence[int], numbers: np.ndarray) -> np.ndarray:
        """For each cell and product, whether the cell is a factor."""
        return np.logical_or.reduce(self._cells[:, None, numbers] == np.array(cells)[:, None])

    def term(self, number: int) -> Addend:
        factors = tuple(self.factors[place] for place in self._places[number] if place < len(self.factors))
        return product(factors)


def product(factors: tuple[Addend, ...]) -> Addend:
    sizes = [float(np.nanmax(np.abs(factor.values))) for factor in factors]
    share = sum(f.noise / size for f, size in zip(factors, sizes, strict=True) if not f.is_whole)
    return Addend(
        " * ".join(f"({factor.text})" if factor.is_duration else factor.text for factor in factors),
        tuple(cell for factor in factors for cell in factor.cells),
        np.prod([factor.values for factor in factors], axis=0),
        math.prod(factor.unit for factor in factors),
        share * math.prod(sizes),
        all(factor.is_whole for factor in factors),
        factors=factors,
    )


def _complements(term: Addend) -> list[Addend]:
    """`1 - rate` and `1 + rate`, for a column that could be a share or a percentage."""
    if term.column is None or not 2 < len(term.column.levels) <= _MOST_RATES:
        return []
    low, high = term.column.levels[[0, -1]]
    whole = 1 if high <= 1 else 100
    return [
        term._replace(text=f"({whole} {sign} {term.text})", values=whole + step * term.values, column=None)
        for sign, step in (("-", -1), ("+", 1))
        if low >= 0 and high <= 100
    ]


def reciprocal(term: Addend) -> Addend:
    values = 1 / np.where(term.values == 0, np.nan, term.values)
    count = np.count_nonzero(values == values)
    median = float(np.sort(values)[[(count - 1) // 2, count // 2]].mean())  # far quicker than `nanmedian`
    return Addend(f"1 / {term.text}", term.cells, values, term.unit * median**2, 0.0)
