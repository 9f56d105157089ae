"""From a relation on a handful of rows to an identity with short coefficients and a tolerance."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_acq.problem.values import SECOND, duration_text
from stream_acq.records.identities.search import MOST_TERMS, SPARE_ROWS, Draft
from stream_acq.records.identities.terms import Addend
from stream_acq.records.rounding import digits, number_text, round_above, shortest

_FIRST_ROWS = 512
_MOST_DIGITS, _MOST_NUMBERS = 7, 3
_DIGITS_FOR_PRECISION = 4  # that a way of writing it may take, if it pins its target ten times as finely
_TIGHT_SHARE = (
    0.9  # where fewer rows are right to the target's last digit, the other columns were rounded too
)


class Identity(NamedTuple):
    """`target == sum(weights * terms) + constant`, to within `tolerance`."""

    target: Addend
    terms: tuple[Addend, ...]
    weights: tuple[float, ...]
    constant: float
    tolerance: float

    def residuals(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        parts = (weight * term.values[rows] for weight, term in zip(self.weights, self.terms, strict=True))
        return self.target.values[rows] - sum(parts, np.float64(self.constant))

    def broken(self) -> np.ndarray:
        return np.abs(self.residuals()) > self.tolerance

    @property
    def cells(self) -> set[int]:
        return {cell for term in (self.target, *self.terms) for cell in term.cells}

    @property
    def has_product(self) -> bool:
        return any(term.factors for term in self.terms)

    def draft(self) -> Draft:
        return Draft((*self.terms, self.target), np.array([*self.weights, -1]), -self.constant)

    def without(self, place: int, value: float) -> Identity:
        """With one term fixed at a value."""
        terms = self.terms[:place] + self.terms[place + 1 :]
        weights = self.weights[:place] + self.weights[place + 1 :]
        return Identity(
            self.target, terms, weights, self.constant + self.weights[place] * value, self.tolerance
        )

    @property
    def blur(self) -> float:
        """The tolerance against the target's spread, in powers of ten."""
        return math.log10(self.tolerance / np.nanstd(self.target.values))

    @property
    def length(self) -> float:
        """How much there is to read."""
        numbers = sum(min(digits(w), digits(1 / w) + 0.5) for w in self.weights if abs(w) != 1)
        signs = sum(weight < 0 for weight in self.weights) / 10
        loose = 4 * (self.tolerance > self.target.unit)
        return sum(len(term.cells) for term in self.terms) + numbers + digits(self.constant) + signs + loose

    @property
    def formula(self) -> str:
        parts = [
            (weight, _times(abs(weight), term)) for weight, term in zip(self.weights, self.terms, strict=True)
        ]
        parts += [(self.constant, number_text(abs(self.constant)))] if self.constant else []
        parts.sort(key=lambda part: part[0] < 0 and self.weights[0] < 0)
        text = "".join(f" {'-' if weight < 0 else '+'} {text}" for weight, text in parts)
        return text.removeprefix(" + ").strip().replace(" * 1 / ", " / ")

    @property
    def text(self) -> str:
        whole = all(term.is_whole for term in (self.target, *self.terms))
        if whole and self.tolerance < 1 and not any(number % 1 for number in (*self.weights, self.constant)):
            return f"{self.target.text} == {self.formula}"
        bare = len(self.terms) == 1 and not self.constant and self.weights[0] > 0
        formula = self.formula if bare else f"({self.formula})"
        return f"abs({self.target.text} - {formula}) <= {number_text(self.tolerance)}"


def _times(weight: float, term: Addend) -> str:
    timed = next((part for part in (term, *term.factors) if part.is_duration), None)
    if timed is not None and digits(1 / weight) <= _MOST_DIGITS and weight <= SECOND:
        others = "".join(f" * {factor.text}" for factor in term.factors if factor is not timed)
        return f"({timed.text}) / {duration_text(round(SECOND / weight))}{others}"
    if timed is not None:
        return f"{number_text(weight)} * {_times(1, term)}"
    if weight == 1:
        return term.text
    if digits(1 / weight) < digits(weight) - 1:
        return f"{term.text} / {number_text(1 / weight)}"
    return f"{number_text(weight)} * {term.text}"


def fit(draft: Draft, rows: np.ndarray) -> Identity | None:
    """The shortest way to write a relation, judged on those of the rows that come close to it."""
    weights, constant = draft.weights, draft.constant
    noise = np.array([max(term.noise, term.unit * 1e-3) for term in draft.terms])
    for count, width in ((_FIRST_ROWS, 2), (_FIRST_ROWS, 1), (len(rows), 1)):
        values = np.array([term.values[rows[:count]] for term in draft.terms]).T
        close = values[np.abs(values @ weights - constant) <= width * (np.abs(weights) @ noise)]
        if len(close) < max(len(weights) + 2 * SPARE_ROWS, np.isfinite(values).all(axis=1).sum() / 4):
            return None
        means = close.mean(axis=0)
        weights = np.append(np.linalg.lstsq(close[:, :-1] - means[:-1], close[:, -1] - means[-1])[0], -1)
        constant = means @ weights
    if not weights.all() or not np.ptp(close, axis=0).all():
        return None
    factors = {cell for term in draft.terms if term.factors for cell in term.cells}
    targets = [
        place for place, term in enumerate(draft.terms) if term.column and term.cells[0] not in factors
    ]
    written = {place: _solved_for(place, draft.terms, weights, close[:_FIRST_ROWS]) for place in targets}
    exact = np.std(close @ weights) < np.min(np.abs(weights) * [term.unit for term in draft.terms]) / 1000
    # In a tie, a result tends to stand after its parts.
    options = [
        (
            identity.length + (0 if exact else _DIGITS_FOR_PRECISION * identity.blur),
            -identity.target.cells[0],
            place,
        )
        for place, identity in written.items()
        if identity
    ]
    return _solved_for(min(options)[-1], draft.terms, weights, close) if options else None


def _solved_for(
    place: int, terms: Sequence[Addend], weights: np.ndarray, values: np.ndarray
) -> Identity | None:
    target, goal = terms[place], values[:, place]
    others = sorted(
        set(range(len(terms))) - {place}, key=lambda other: (not terms[other].factors, terms[other].cells)
    )
    rates, values = -weights[others] / weights[place], values[:, others]
    widest = (target.unit + np.abs(rates) @ [terms[other].noise for other in others]) / 2
    best: tuple[float, Identity] | None = None
    rooms = [widest, target.unit / 2, target.unit / 20, target.unit / 200]
    if np.std(goal - values @ rates) < target.unit / 1000:
        rooms.insert(0, target.unit / 200)  # what is exact stays so
    for room in rooms:
        short = [
            _short(rate, room / span)
            for rate, span in zip(rates, np.ptp(values, axis=0) + 1e-300, strict=True)
        ]
        residuals = goal - values @ short
        middle = float(residuals.mean())
        constant = shortest(middle - room * 1.2, middle + room * 1.2)
        if not all(short) or max(min(digits(rate), digits(1 / rate)) for rate in short) > _MOST_DIGITS:
            continue
        errors = np.abs(residuals - constant) / target.unit
        tolerance = _tolerance(errors)
        loosest = goal.std() / 2 if tolerance < 1 else min(4 * widest, goal.std() / 10)
        # With many numbers to choose, a fit to within rounding is a regression and no formula.
        numbers = sum(abs(rate) != 1 for rate in short) + bool(constant)
        numbers += (tolerance > 1) + any(term.factors for term in terms)
        if tolerance * target.unit > loosest or (tolerance > 0.5 and numbers > _MOST_NUMBERS):
            continue
        # A longer coefficient must earn its digits.
        misfit = math.log(tolerance) + 0.3 * int(np.count_nonzero(errors > tolerance))
        if best is None or misfit < best[0] - 0.5:
            parts = tuple(terms[other] for other in others)
            best = misfit, Identity(target, parts, tuple(short), constant, tolerance * target.unit)
        if tolerance < 1 and errors.max() <= tolerance:
            break
    return best[1] if best else None


def _short(rate: float, room: float) -> float:
    """The shortest number near `rate`, or the reciprocal of one."""
    direct = shortest(rate - room, rate + room)
    if abs(rate) <= room or abs(rate) > 1:
        return direct
    divisor = shortest(1 / (rate + room), 1 / (rate - room))
    return 1 / divisor if digits(divisor) < digits(direct) else direct


def _tolerance(errors: np.ndarray) -> float:
    """In units of the target's last digit. At a whole number of them, float errors would decide."""
    for usual, tolerance in ((0.01, 0.5), (0.501, 0.6)):
        if np.mean(errors <= usual) >= _TIGHT_SHARE and (
            usual > 0.5 or not np.any((errors > usual) & (errors < 0.6))
        ):
            return tolerance
    return round_above(float(np.quantile(errors, 0.998)) * 0.999) + 0.5


def completed(identity: Identity, terms: Sequence[Addend]) -> Identity:
    """With the columns that hardly vary, such as a fixed fee, which a handful of rows took for constants."""
    residuals = identity.residuals()
    holding = np.flatnonzero(np.abs(residuals) <= identity.tolerance)
    quiet = []
    for term in terms:
        if term.column and term.cells[0] not in identity.cells and len(holding):
            usual = float(np.median(term.values[holding[:: len(holding) // 8 + 1]]))
            if np.mean(term.values[holding] == usual) >= 0.99:
                quiet.append((term, usual))
    while quiet and len(identity.terms) < MOST_TERMS - 1:
        broken = np.flatnonzero(identity.broken())[:_FIRST_ROWS]
        best = min([identity, *_extensions(identity, quiet)], key=lambda option: _faults(option, broken))
        if best is identity or np.count_nonzero(best.broken()) > np.count_nonzero(identity.broken()):
            break
        identity = best
        quiet = [(term, usual) for term, usual in quiet if all(term is not other for other in best.terms)]
    return identity


def _extensions(identity: Identity, quiet: Sequence[tuple[Addend, float]]) -> Iterator[Identity]:
    for count in (1, 2) if len(quiet) <= 6 else (1,):
        for chosen in itertools.combinations(quiet, count):
            for signs in itertools.product((1.0, -1.0), repeat=count):
                constant = identity.constant - sum(
                    sign * usual for sign, (_, usual) in zip(signs, chosen, strict=True)
                )
                constant = shortest(constant - identity.tolerance / 10, constant + identity.tolerance / 10)
                # A whole number may equal the constant by accident, so it has to mend some rows.
                if constant == identity.constant or not constant or any(usual % 1 for _, usual in chosen):
                    parts = [*zip(identity.terms, identity.weights, strict=True)]
                    parts += [(term, sign) for sign, (term, _) in zip(signs, chosen, strict=True)]
                    terms, weights = zip(
                        *sorted(parts, key=lambda p: (not p[0].factors, p[0].cells)), strict=True
                    )
                    yield identity._replace(terms=terms, weights=weights, constant=constant)


def _faults(identity: Identity, rows: np.ndarray) -> tuple[int, bool, int]:
    broken = np.count_nonzero(~(np.abs(identity.residuals(rows)) <= identity.tolerance))
    return int(broken), bool(identity.constant % 1), len(identity.terms)
