"""The products and quotients that an identity may have one of."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from stream_acq.records.identities.terms import Term, distinct

_MOST_TRIPLES = 4000
_MOST_RATES = 50  # values of a column that may be a discount or a rate of tax


class Products:
    """Numbered: the pairs, then products of three if there is room, then the quotients.

    Each is three places in `factors`, where the place past the last stands for 1.
    """

    def __init__(self, terms: Sequence[Term]) -> None:
        rates = [rate for term in terms for rate in _complements(term)]
        divisors = [reciprocal(term) for term in terms if term.column and len(term.column.levels) > 2]
        self.factors = [*terms, *rates, *divisors]
        plain, one = range(len(terms)), len(self.factors)
        pairs = list(itertools.combinations(plain, 2))
        places = [(*pair, one) for pair in pairs]
        if len(pairs) * len(rates) <= _MOST_TRIPLES:
            places += [(*pair, len(terms) + rate) for rate in range(len(rates)) for pair in pairs]
        if math.comb(len(terms), 3) <= _MOST_TRIPLES:
            places += itertools.combinations(plain, 3)
        self.first_quotient = len(places)
        places += itertools.product(plain, range(one - len(divisors), one), [one])
        self._places = np.array(places, np.intp).reshape(-1, 3)
        self._cells = np.array([factor.cells[0] for factor in self.factors] + [-1])[self._places.T]
        self.all: np.ndarray = np.logical_and.reduce(
            self._cells != np.roll(self._cells, 1, axis=0)
        )  # no squares
        self.pairs = self.all & (np.arange(len(places)) < len(pairs))

    def on(self, rows: np.ndarray, tried: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Those that these rows can show: their numbers, centred values, and distances from being linear."""
        values = np.array([factor.values[rows] for factor in self.factors] + [np.ones(len(rows))])
        # A factor with only two values is better said by a condition.
        usable = np.isfinite(values).all(axis=1) & np.append(distinct(values[:-1].T) > 2, True)
        numbers = np.flatnonzero(tried & usable[self._places].all(axis=1))
        means = values.mean(axis=1, keepdims=True)
        (a, b, c), (mean_a, mean_b, mean_c) = (table[self._places[numbers].T] for table in (values, means))
        multiplied = a * b * c
        bends = multiplied - a * (mean_b * mean_c) - b * (mean_a * mean_c) - c * (mean_a * mean_b)
        return numbers, multiplied.T - multiplied.mean(axis=1), bends.std(axis=1) * math.sqrt(len(rows))

    def have(self, cells: Sequence[int], numbers: np.ndarray) -> np.ndarray:
        """For each cell and product, whether the cell is a factor."""
        return np.logical_or.reduce(self._cells[:, None, numbers] == np.array(cells)[:, None])

    def term(self, number: int) -> Term:
        factors = tuple(self.factors[place] for place in self._places[number] if place < len(self.factors))
        return product(factors)


def product(factors: tuple[Term, ...]) -> Term:
    sizes = [float(np.nanmax(np.abs(factor.values))) for factor in factors]
    share = sum(f.noise / size for f, size in zip(factors, sizes, strict=True) if not f.is_whole)
    return Term(
        " * ".join(f"({factor.text})" if factor.is_duration else factor.text for factor in factors),
        tuple(cell for factor in factors for cell in factor.cells),
        np.prod([factor.values for factor in factors], axis=0),
        math.prod(factor.unit for factor in factors),
        share * math.prod(sizes),
        all(factor.is_whole for factor in factors),
        factors=factors,
    )


def _complements(term: Term) -> list[Term]:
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


def reciprocal(term: Term) -> Term:
    values = 1 / np.where(term.values == 0, np.nan, term.values)
    return Term(f"1 / {term.text}", term.cells, values, term.unit * float(np.nanmedian(values)) ** 2, 0.0)
