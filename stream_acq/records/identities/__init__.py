"""Sums, products and fixed rates, for all rows or for some kinds of row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_acq.records.identities.fitting import Identity, completed, fit
from stream_acq.records.identities.search import SPARE_ROWS, Draft, Products, drafts, handful
from stream_acq.records.identities.terms import Term, column_term, duration_term
from stream_acq.records.proposal import MOST_EXCEPTIONS, Proposal
from stream_acq.records.rounding import digits
from stream_acq.records.sample import Condition, Sample

MOST_NUMBERS = 64
_TRIES, _TRIES_FOR_A_KIND = 12, 2  # with 5% of the rows wrong, one of 12 handfuls is nearly always clean
_MOST_KINDS = 48
_LEAST_ROWS = 32
_CLEAN = 0.01  # with more exceptions, it is asked whether they are one kind of row


class _Found(NamedTuple):
    identity: Identity
    condition: Condition | None


def identities(sample: Sample) -> list[Proposal]:
    columns = [c for c in sample.columns if (c.is_number or c.variable.kind == "bool") and len(c.levels) > 1]
    terms = [*map(duration_term, sample.durations), *map(column_term, columns)][:MOST_NUMBERS]
    if len(terms) < 2 or sample.size < _LEAST_ROWS:
        return []
    search = _Search(sample, terms)
    with np.errstate(all="ignore"):
        search.among(np.ones(sample.size, bool), _TRIES, len(search.products.places))
        kinds = [column.codes == code for column in sample.kinds for code in column.common(_LEAST_ROWS)]
        for rows in sorted(kinds, key=lambda rows: -np.count_nonzero(rows))[:_MOST_KINDS]:
            search.among(rows, _TRIES_FOR_A_KIND, search.products.pairs)
        return [_proposal(sample, found) for found in search.simplified()]


class _Search:
    """A column that an identity gives leaves the search, so no identity follows from the earlier ones."""

    def __init__(self, sample: Sample, terms: list[Term]) -> None:
        self.sample, self.terms, self.products = sample, terms, Products(terms)
        self.found: list[_Found] = []
        self._given: dict[str, np.ndarray] = {}  # on which rows, for each target

    def among(self, scope: np.ndarray, tries: int, products: int) -> None:
        rows = self.sample.shuffle[scope[self.sample.shuffle]]
        failed: set[tuple[str, ...]] = set()
        while tries:
            terms = [term for term in self.terms if not self._is_given(term, scope)]
            start = tries * (len(terms) + SPARE_ROWS) % len(rows)
            terms, few = handful(terms, np.roll(rows, -start)) if terms else ([], rows)
            for draft in drafts(terms, few, self.products, products) if terms else ():
                if (support := tuple(sorted(term.text for term in draft.terms))) not in failed:
                    if self._take(draft, rows):
                        break
                    failed.add(support)
            else:
                tries -= 1

    def _is_given(self, term: Term, scope: np.ndarray) -> bool:
        given = self._given.get(term.text)
        return given is not None and bool(np.count_nonzero(given & scope) >= 0.8 * np.count_nonzero(scope))

    def _take(self, draft: Draft, rows: np.ndarray) -> bool:
        identity = fit(draft, rows)
        found = identity and self._scoped(completed(identity, self.terms))
        if not found:
            return False
        target = found.identity.target
        scope = found.condition.rows if found.condition else np.ones(self.sample.size, bool)
        if self._is_given(target, scope):
            return False
        self._given[target.text] = self._given.get(target.text, False) | scope
        self.found.append(found)
        return True

    def _scoped(self, identity: Identity) -> _Found | None:
        """For all rows, or else for those values of one column which cover the most."""
        residuals = identity.residuals()
        tried, broken = np.isfinite(residuals), np.abs(residuals) > identity.tolerance
        share = np.count_nonzero(broken) / np.count_nonzero(tried)
        options = []
        for column in self.sample.kinds if share > _CLEAN else ():
            trials, exceptions = column.count_by_level(tried), column.count_by_level(broken)
            most = min(MOST_EXCEPTIONS, share / 4)
            codes = [
                code for code in column.common(SPARE_ROWS) if exceptions[code] <= most * trials[code] > 0
            ]
            # Without another kind that it fails for outright, the exceptions are only dirt.
            if codes and np.any((2 * exceptions > trials) & (trials >= SPARE_ROWS / 2)):
                options.append(
                    (trials[codes].sum() - 10 * exceptions[codes].sum(), Condition.of(column, codes))
                )
        condition = max(options, key=lambda option: option[0])[1] if options else None
        if condition is None and share > MOST_EXCEPTIONS:
            return None
        rows = np.flatnonzero(tried & condition.rows if condition else tried)
        return _Found(identity, condition) if _is_earned(identity, rows, broken[rows]) else None

    def simplified(self) -> list[_Found]:
        """Each identity with the others put into it, wherever that shortens it."""
        for place, (identity, condition) in enumerate(self.found):
            rows = (
                self.sample.shuffle[condition.rows[self.sample.shuffle]] if condition else self.sample.shuffle
            )
            for other in self.found[:place] + self.found[place + 1 :]:
                for draft in (
                    _substitutions(identity.draft(), other.identity.draft()) if not other.condition else ()
                ):
                    if (shorter := fit(draft, rows)) and shorter.length < identity.length:
                        identity = shorter
            self.found[place] = _Found(identity, condition)
        return self.found


def _is_earned(identity: Identity, rows: np.ndarray, broken: np.ndarray) -> bool:
    """Whether the target varies, and it also holds where each part leaves its usual value."""
    values = identity.target.values[rows]
    if len(rows) < _LEAST_ROWS or np.mean(values[1:] != values[:-1]) <= 0.1:
        return False
    for part in (part for term in identity.terms for part in term.factors or (term,)):
        values = part.values[rows]
        unusual = broken[values != np.median(values[:: len(rows) // 16 + 1])]
        # A fee that never changes may stand for itself, but a code that never does is only a constant.
        if 2 * np.count_nonzero(unusual) > len(unusual) or (part.is_whole and not len(unusual)):
            return False
    return True


def _substitutions(draft: Draft, other: Draft) -> Iterator[Draft]:
    terms = {term.text: term for term in (*draft.terms, *other.terms)}
    own, others = (
        np.array(
            [
                dict(zip((term.text for term in d.terms), d.weights, strict=True)).get(text, 0)
                for text in terms
            ]
        )
        for d in (draft, other)
    )
    for ratio in np.unique((own / others)[own * others != 0]):
        weights = own - ratio * others
        kept = np.abs(weights) > 1e-6 * np.abs(own)
        if 1 < np.count_nonzero(kept) <= len(draft.terms):
            chosen = tuple(term for term, keep in zip(terms.values(), kept, strict=True) if keep)
            yield Draft(chosen, weights[kept], draft.constant - ratio * other.constant)


def _proposal(sample: Sample, found: _Found) -> Proposal:
    identity, condition = found
    unless = f"{condition.unless} or " if condition else ""
    numbers = sum(map(digits, (*identity.weights, identity.constant)))
    return Proposal(
        unless + identity.text,
        "identity",
        identity.target.cells[0],
        sample.cost(1 + len(identity.terms) + bool(condition), numbers + bool(condition)),
        topic=f"{unless}{identity.target.text} == {identity.formula}",
    )
