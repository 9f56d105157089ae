"""Linear relations among terms on a handful of rows. So few rows are likely to be free of errors."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np

from stream_acq.records.identities.products import Products
from stream_acq.records.identities.terms import Term, distinct

SPARE_ROWS = 12  # beyond one for each term: the degrees of freedom that a relation must survive
MOST_TERMS = 11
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


def drafts(
    terms: Sequence[Term], rows: np.ndarray, products: Products, tried: np.ndarray | None, given: Set[str]
) -> Iterator[tuple[Draft, int | None]]:
    """The exact relations, those that hold to rounding, then those with one of the products `tried`.

    Each comes with its product's number. No product is sought for a column that is `given` already.
    With None for `tried`, only exact relations are.
    """
    values = np.array([term.values[rows] for term in terms]).T
    variety = distinct(values)
    # Each term is explained by those before it, so the most varied term of a relation ends it.
    order = [place for place in np.argsort(variety, kind="stable").tolist() if variety[place] > 1]
    centred = values - values.mean(axis=0)
    noise = np.array([term.noise or term.unit * 1e-3 for term in terms])

    def relation(last: int) -> Iterator[tuple[Draft, None]]:
        before = order[: order.index(last)]
        order.remove(last)
        if variety[last] >= _LEAST_VALUES:
            yield from ((d, None) for d in _sparsest([terms[place] for place in (*before, last)], rows))

    if not order:
        return
    unexplained = np.abs(_triangle(centred[:, order]).diagonal())
    for last in np.array(order)[unexplained <= _EXACT * np.linalg.norm(centred[:, order], axis=0)].tolist():
        yield from relation(last)
    if tried is None:
        return
    while order:
        basis, triangle = np.linalg.qr(centred[:, order] / noise[order])
        inverse = _inverse(triangle)
        deviations = 1 / np.linalg.norm(inverse, axis=0) / np.sqrt(len(rows) - 1 - np.arange(len(order)))
        if deviations.min() > _ROUNDING:
            break
        yield from relation(order[int(np.argmax(deviations <= _ROUNDING))])
    targets = [
        terms[p].column is not None and variety[p] >= _LEAST_VALUES and terms[p].text not in given
        for p in order
    ]
    if not any(targets):
        return

    numbers, multiplied, bends = products.on(rows, tried)
    projected = basis.T @ multiplied
    left = np.linalg.norm(multiplied - basis @ projected, axis=0) + _EXACT * np.linalg.norm(
        multiplied, axis=0
    )
    needed = np.abs(inverse[targets] @ projected) / np.linalg.norm(inverse[targets], axis=1)[:, None]
    needed[products.have([terms[place].cells[0] for place in np.array(order)[targets]], numbers)] = 0
    # A product of factors that hardly vary is nearly their sum, and explains nothing by being a product.
    gains = np.where(bends > _PRODUCT_GAIN / 3 * left, needed.max(axis=0) / np.maximum(left, 1e-300), 0)
    for group in (numbers < products.first_quotient, numbers >= products.first_quotient):
        if (most := gains[group].max(initial=0)) >= _PRODUCT_GAIN:
            simplest = int(numbers[np.argmax(group & (gains >= max(most / 3, _PRODUCT_GAIN)))])
            for draft in _sparsest([*(terms[place] for place in order), products.term(simplest)], rows):
                yield draft, simplest


def _triangle(values: np.ndarray) -> np.ndarray:
    """R of QR. Its diagonal is what the columns before each column leave unexplained of it."""
    return np.asarray(np.linalg.qr(values, mode="r"))


def _inverse(triangle: np.ndarray) -> np.ndarray:
    return np.linalg.inv(triangle + np.diag(1e-150 * (triangle.diagonal() == 0)))


def _sparsest(terms: list[Term], rows: np.ndarray) -> Iterator[Draft]:
    """The last term as a sum of as few of the others as will do, by backward elimination."""
    values = np.array([term.values[rows] for term in terms]).T
    if not np.isfinite(values).all():
        return
    centred = values - values.mean(axis=0)
    kept, floor = list(range(len(terms))), _EXACT * np.linalg.norm(centred[:, -1])
    while len(kept) > 1:
        triangle = _triangle(centred[:, kept])
        inverse = _inverse(triangle[:-1, :-1])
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
