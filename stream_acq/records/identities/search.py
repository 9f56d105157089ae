"""Linear relations among terms on a handful of rows. So few rows are likely to be free of errors."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_acq.records.identities.terms import Term, complements, product

SPARE_ROWS = 12  # beyond one for each term: the degrees of freedom that a relation must survive
MOST_TERMS = 11
_MOST_PRODUCTS = 4000
_LEAST_VALUES = 4  # a column with fewer in the handful can be matched by accident
_EXACT = 1e-10
_ROUNDING = 0.45  # in units; an error from rounding has a deviation of 0.29
_SIGNIFICANT = 6.0  # Student's t of a term that belongs in the relation
_PRODUCT_GAIN = 15.0  # how many times a product must shrink what is unexplained of a column


class Draft(NamedTuple):
    """On the handful, the terms times their weights add up to `constant`."""

    terms: tuple[Term, ...]
    weights: np.ndarray
    constant: float


class Products:
    """Products of two or three `factors`, by their places. The place past the last stands for 1."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.factors = [*terms, *(other for term in terms for other in complements(term))]
        plain, one = range(len(terms)), len(self.factors)
        pairs = list(itertools.combinations(plain, 2))
        places = [(*pair, one) for pair in pairs]
        rated = (
            (*pair, rate)
            for rate in range(len(terms), one)
            for pair in pairs
            if all(terms[place].cells != self.factors[rate].cells for place in pair)
        )
        for more in (rated, itertools.combinations(plain, 3)):
            listed = list(itertools.islice(more, _MOST_PRODUCTS))
            places += listed if len(places) + len(listed) < _MOST_PRODUCTS else []
        self.places = np.array(places, np.intp).reshape(-1, 3)
        self.pairs = len(pairs)
        self.first_cells = np.array([factor.cells[0] for factor in self.factors] + [-1])[self.places]

    def on(self, rows: np.ndarray, count: int) -> np.ndarray:
        """The first `count` of them, a column each."""
        values = np.array([factor.values[rows] for factor in self.factors] + [np.ones(len(rows))])
        first, second, third = self.places[:count].T
        return (values[first] * values[second] * values[third]).T

    def varied(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Whether each one's factors have three values or more. Two are better said by a condition."""
        varied = np.append(_variety(np.array([factor.values[rows] for factor in self.factors]).T) > 2, True)
        return np.logical_and.reduce(varied[self.places[:count].T])

    def term(self, number: int) -> Term:
        return product(
            tuple(self.factors[place] for place in self.places[number] if place < len(self.factors))
        )


def handful(terms: Sequence[Term], rows: np.ndarray) -> tuple[list[Term], np.ndarray]:
    """The terms that the first row has, as far as enough rows have them all, and the first such rows."""
    rows = rows[: 40 * (len(terms) + SPARE_ROWS)]
    present = np.isfinite([term.values[rows] for term in terms])
    order = [place for place in np.argsort(-present.sum(axis=1), kind="stable") if present[place, 0]]
    complete = np.logical_and.accumulate(present[order])
    count = int(np.count_nonzero(complete.sum(axis=1) > np.arange(len(order)) + SPARE_ROWS))
    if count < 2:
        return [], rows[:0]
    return [terms[place] for place in sorted(order[:count])], rows[complete[count - 1]][: count + SPARE_ROWS]


def drafts(terms: Sequence[Term], rows: np.ndarray, products: Products, tried: int) -> Iterator[Draft]:
    """The exact relations, then those that hold to rounding, then one with a product of the first `tried`."""
    values = np.array([term.values[rows] for term in terms]).T
    variety = _variety(values)
    # Each term is explained by those before it, so the most varied term of a relation ends it.
    order = [place for place in np.argsort(variety, kind="stable").tolist() if variety[place] > 1]
    centred = values - values.mean(axis=0)
    noise = np.array([term.noise or term.unit * 1e-3 for term in terms])

    def relation(last: int) -> Iterator[Draft]:
        before = order[: order.index(last)]
        order.remove(last)
        if variety[last] >= _LEAST_VALUES:
            yield from _sparsest([terms[place] for place in (*before, last)], rows)

    if not order:
        return
    unexplained = np.abs(_triangle(centred[:, order]).diagonal())
    for last in np.array(order)[unexplained <= _EXACT * np.linalg.norm(centred[:, order], axis=0)].tolist():
        yield from relation(last)
    while order:
        basis, triangle = np.linalg.qr(centred[:, order] / noise[order])
        inverse = np.linalg.inv(triangle)
        deviations = 1 / np.linalg.norm(inverse, axis=0) / np.sqrt(len(rows) - 1 - np.arange(len(order)))
        if deviations.min() > _ROUNDING:
            break
        yield from relation(order[int(np.argmax(deviations <= _ROUNDING))])
    targets = [terms[place].column is not None and variety[place] >= _LEAST_VALUES for place in order]
    if not tried or not any(targets):
        return

    multiplied = products.on(rows, tried)
    multiplied[:, ~(products.varied(rows, tried) & np.isfinite(multiplied).all(axis=0))] = 0
    multiplied -= multiplied.mean(axis=0)
    projected = basis.T @ multiplied
    left = np.linalg.norm(multiplied - basis @ projected, axis=0) + _EXACT * np.linalg.norm(
        multiplied, axis=0
    )
    needed = np.abs(inverse[targets] @ projected) / np.linalg.norm(inverse[targets], axis=1)[:, None]
    cells = np.array([terms[place].cells[0] for place in order])[targets]
    needed[(products.first_cells[:tried].T[:, None] == cells[:, None]).any(axis=0)] = 0
    gains = needed.max(axis=0) / (left + 1e-300)
    # Of products that serve equally well, the first is the simplest.
    best = int(np.argmax(gains >= gains.max() / 3))
    if gains[best] >= _PRODUCT_GAIN:
        yield from _sparsest([*(terms[place] for place in order), products.term(best)], rows)


def _variety(values: np.ndarray) -> np.ndarray:
    """How many distinct values each column has."""
    return 1 + np.count_nonzero(np.diff(np.sort(values, axis=0), axis=0), axis=0)


def _triangle(values: np.ndarray) -> np.ndarray:
    """R of QR. Its diagonal is what the columns before each column leave unexplained of it."""
    return np.asarray(np.linalg.qr(values, mode="r"))


def _sparsest(terms: list[Term], rows: np.ndarray) -> Iterator[Draft]:
    """The last term as a sum of as few of the others as will do, by backward elimination."""
    values = np.array([term.values[rows] for term in terms]).T
    if not np.isfinite(values).all():
        return
    centred = values - values.mean(axis=0)
    kept, floor = list(range(len(terms))), _EXACT * np.linalg.norm(centred[:, -1])
    while len(kept) > 1:
        triangle = _triangle(centred[:, kept])
        inverse = np.linalg.inv(triangle[:-1, :-1])
        weights = inverse @ triangle[:-1, -1]
        needed = np.abs(weights) / np.linalg.norm(inverse, axis=1)
        if needed.min() > max(floor, _SIGNIFICANT * abs(triangle[-1, -1]) / np.sqrt(len(rows) - len(kept))):
            if len(kept) <= MOST_TERMS:
                weights = np.append(weights, -1)
                yield Draft(
                    tuple(terms[place] for place in kept),
                    weights,
                    float(values[:, kept].mean(axis=0) @ weights),
                )
            return
        del kept[int(needed.argmin())]
