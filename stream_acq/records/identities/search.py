"""Linear relations among terms on a handful of rows. So few rows are likely to be free of errors."""

import math
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np

from stream_acq.records.identities.products import GAIN, Products
from stream_acq.records.identities.terms import EXACT, Addend, distinct

SPARE_ROWS = 12  # beyond one for each term: the degrees of freedom that a relation must survive
MOST_TERMS = 11
_LEAST_VALUES = 4  # a column with fewer in the handful can be matched by accident
_ROUNDING = 0.45  # in units; an error from rounding has a deviation of 0.29
_SIGNIFICANT = 6.0  # Student's t of a term that belongs in the relation


class Draft(NamedTuple):
    """On the handful, the terms times their weights add up to `constant`."""

    terms: tuple[Addend, ...]
    weights: np.ndarray
    constant: float


def handful(terms: Sequence[Addend], rows: np.ndarray) -> tuple[list[Addend], np.ndarray]:
    """The terms that the first row has, as far as enough rows have them all, and the first such rows."""
    rows, first = rows[: 40 * (len(terms) + SPARE_ROWS)], rows[0]
    chosen: list[int] = []
    gaps = {p: np.count_nonzero(np.isnan(t.values[rows])) for p, t in enumerate(terms) if t.has_gaps}
    for place in sorted(range(len(terms)), key=lambda place: gaps.get(place, 0)):
        values = terms[place].values
        if not np.isnan(values[first]):
            complete = rows[~np.isnan(values[rows])] if place in gaps else rows
            if len(complete) <= len(chosen) + SPARE_ROWS:
                break
            rows = complete
            chosen.append(place)
    if len(chosen) < 2:
        return [], rows[:0]
    return [terms[place] for place in sorted(chosen)], rows[: len(chosen) + SPARE_ROWS]


def drafts(
    terms: Sequence[Addend], rows: np.ndarray, products: Products, tried: np.ndarray | None, given: Set[str]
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
    varied = centred[:, order]
    unexplained = np.abs(_triangle(varied).diagonal())
    for last in np.array(order)[unexplained <= EXACT * np.linalg.norm(varied, axis=0)].tolist():
        yield from relation(last)
    if tried is None:
        return
    while order:
        scaled = np.column_stack([np.ones(len(rows)), centred[:, order] / noise[order]])
        axes, triangle = np.linalg.qr(scaled, "complete")
        inverse = _inverse(triangle[1 : len(order) + 1, 1:])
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

    basis, unexplained = axes[:, 1 : len(order) + 1], axes[:, len(order) + 1 :]
    numbers, multiplied, left = products.nearly_linear(rows, tried, unexplained)
    if not len(numbers):
        return
    needed = (
        np.abs(inverse[targets] @ basis.T @ multiplied) / np.linalg.norm(inverse[targets], axis=1)[:, None]
    )
    needed[products.have([terms[place].cells[0] for place in np.array(order)[targets]], numbers)] = 0
    gains = needed.max(axis=0) / left
    for group in (numbers < products.first_quotient, numbers >= products.first_quotient):
        if (most := gains[group].max(initial=0)) >= GAIN:
            simplest = int(numbers[np.argmax(group & (gains >= max(most / 3, GAIN)))])
            for draft in _sparsest([*(terms[place] for place in order), products.term(simplest)], rows):
                yield draft, simplest


def _triangle(values: np.ndarray) -> np.ndarray:
    """R of QR. Its diagonal is what the columns before each column leave unexplained of it."""
    return np.asarray(np.linalg.qr(values, mode="r"))


def _inverse(triangle: np.ndarray) -> np.ndarray:
    return np.linalg.inv(triangle + np.diag(1e-150 * (triangle.diagonal() == 0)))


def _sparsest(terms: list[Addend], rows: np.ndarray) -> Iterator[Draft]:
    """The last term as a sum of as few of the others as will do, by backward elimination."""
    values = np.array([term.values[rows] for term in terms]).T
    if not np.isfinite(values).all():
        return
    means = values.mean(axis=0)
    triangle = _triangle(values - means)
    inverse, explained, left = _inverse(triangle[:-1, :-1]), triangle[:-1, -1], triangle[-1, -1] ** 2
    kept, floor = np.ones(len(terms) - 1, bool), EXACT * np.linalg.norm(triangle[:, -1])
    for count in range(len(terms), 1, -1):
        weights, norms = inverse @ explained, np.sqrt(np.einsum("ij,ij->i", inverse, inverse))
        needed = np.where(kept, np.abs(weights) / norms, np.inf)
        weakest = needed.argmin()
        if needed[weakest] > max(floor, _SIGNIFICANT * math.sqrt(left / (len(rows) - count))):
            if count <= MOST_TERMS:
                places, weights = [*np.flatnonzero(kept), -1], np.append(weights[kept], -1)
                yield Draft(tuple(terms[place] for place in places), weights, float(means[places] @ weights))
            return
        # Leaving a term out is a projection of the inverse, so nothing is factored again.
        direction = inverse[weakest] / norms[weakest]
        inverse -= (inverse @ direction)[:, None] * direction
        kept[weakest], left = False, left + needed[weakest] ** 2
