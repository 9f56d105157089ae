"""Sums, products and fixed rates, for all rows or for some kinds of row."""

from collections import defaultdict

import numpy as np

from stream_acq.records.identities.fitting import Identity, completed, fit
from stream_acq.records.identities.products import Products
from stream_acq.records.identities.rewriting import Scoped, simplified
from stream_acq.records.identities.search import SPARE_ROWS, Draft, drafts, handful
from stream_acq.records.identities.terms import Addend, column_term, duration_term
from stream_acq.records.proposal import MOST_EXCEPTIONS, Proposal
from stream_acq.records.rounding import digits
from stream_acq.records.sample import Condition, RecordSample, convincing, evidence

MOST_NUMBERS = 64
_TRIES, _TRIES_FOR_A_KIND = 12, 2  # with 5% of the rows wrong, one of 12 handfuls is nearly always clean
_KINDS_BY_TERMS = 768  # 48 kinds of row are searched, or fewer where there are over 16 numbers
_LEAST_ROWS = 32
_CLEAN = 0.01  # with more exceptions, it is asked whether they are one kind of row


def identities(sample: RecordSample) -> tuple[list[Proposal], list[set[int]]]:
    """The identities, and the cells in the formula of each."""
    columns = [c for c in sample.columns if (c.is_number or c.variable.kind == "bool") and len(c.levels) > 1]
    terms = [*map(column_term, columns[:MOST_NUMBERS]), *map(duration_term, sample.durations[:MOST_NUMBERS])]
    if len(terms) < 2 or sample.size < _LEAST_ROWS:
        return [], []
    with np.errstate(all="ignore"):
        search = _Search(sample, terms)
        # Exact sums go first, or one wrong row could leave a rate in the place of a sum.
        search.among(np.ones(sample.size, bool), _TRIES // 2, None)
        search.among(np.ones(sample.size, bool), _TRIES, search.products.all)
        kinds = [column.codes == code for column in sample.kinds for code in column.common(_LEAST_ROWS)]
        for rows in sorted(kinds, key=lambda rows: -np.count_nonzero(rows))[
            : _KINDS_BY_TERMS // max(len(terms), 16)
        ]:
            search.among(rows, _TRIES_FOR_A_KIND, search.products.pairs)
        found = simplified(sample, search.found)
    return [_proposal(sample, *each) for each in found], [identity.cells for identity, _ in found]


class _Search:
    """A column that a sum gives leaves the search, so no sum follows from the earlier ones."""

    def __init__(self, sample: RecordSample, terms: list[Addend]) -> None:
        self.sample, self.terms, self.products = sample, terms, Products(terms)
        self.found: list[Scoped] = []

    def among(self, scope: np.ndarray, tries: int, products: np.ndarray | None) -> None:
        rows = self.sample.shuffle[scope[self.sample.shuffle]]
        seen: set[frozenset[str]] = set()
        products = None if products is None else products.copy()
        while tries:
            known = [identity for identity, _ in self._covering(scope)]
            given = {identity.target.text for identity in known}
            sums = {identity.target.text for identity in known if not identity.has_product}
            terms = [term for term in self.terms if term.text not in sums]
            start = tries * (len(terms) + SPARE_ROWS) % len(rows)
            terms, few = handful(terms, np.roll(rows, -start))
            for draft, product in drafts(terms, few, self.products, products, given) if terms else ():
                support = frozenset(term.text for term in draft.terms)
                found = None if support in seen else self._fitted(draft, rows, self.terms)
                if products is not None and product is not None and (found or support in seen):
                    products[product] = False  # or it would hide the next best
                seen.add(support)
                if found and product is not None and not found.condition:
                    self.products.retire(product)
                if found:
                    self.found.append(found)
                    break
            else:
                tries -= 1

    def _covering(self, scope: np.ndarray) -> list[Scoped]:
        """Those with a target that is given on most of these rows, by themselves or by others."""
        given: dict[tuple[str, bool], np.ndarray | bool] = defaultdict(bool)
        for identity, condition in self.found:
            given[identity.target.text, identity.has_product] |= (
                condition.rows & scope if condition else scope
            )
        enough = 0.8 * np.count_nonzero(scope)
        return [
            found
            for found in self.found
            if np.count_nonzero(given[found.identity.target.text, found.identity.has_product]) >= enough
        ]

    def _fitted(self, draft: Draft, rows: np.ndarray, addable: list[Addend]) -> Scoped | None:
        identity = fit(draft, rows)
        if identity is None or (found := self._scoped(completed(identity, addable))) is None:
            return None
        identity, condition = found
        rows = np.flatnonzero(np.isfinite(identity.residuals()) & (condition.rows if condition else True))
        values = identity.target.values[rows]
        if len(rows) < _LEAST_ROWS or np.mean(values[1:] != values[:-1]) <= 0.1:
            return None
        broken = identity.broken()[rows]
        for place, (term, weight) in enumerate(zip(identity.terms, identity.weights, strict=True)):
            if _is_code(term, weight) or not all(
                _is_earned(part, rows, broken) for part in term.factors or [term]
            ):
                if term.factors or len(identity.terms) == 1:
                    return None
                usual, others = _usual(term.values[rows]), [other for other in addable if other is not term]
                return self._fitted(
                    identity.without(place, usual).draft(), rows[term.values[rows] == usual], others
                )
        scope = condition.rows if condition else np.ones(self.sample.size, bool)
        return None if _follows(identity, [other for other, _ in self._covering(scope)]) else found

    def _scoped(self, identity: Identity) -> Scoped | None:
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
            covered, wrong = int(trials[codes].sum()), int(exceptions[codes].sum())
            # Without another kind that it fails for outright, the exceptions are only dirt.
            fails = np.any((2 * exceptions > trials) & (trials >= SPARE_ROWS / 2))
            nats = evidence(covered, wrong, float(share))
            if fails and covered >= _CLEAN * self.sample.size and convincing(nats, self.sample.cost(1, 1)):
                options.append((covered - 10 * wrong, Condition.of(column, codes)))
        condition = max(options, key=lambda option: option[0])[1] if options else None
        if condition is None and share > MOST_EXCEPTIONS:
            return None
        return Scoped(identity, condition)


def _follows(identity: Identity, known: list[Identity]) -> bool:
    """Whether its target is given already, or it has only what a known product has once sums are put in."""

    def sources(cells: set[int]) -> set[int]:
        for other in known:  # no sum has the target of an earlier one, so one pass will do
            if not other.has_product and other.target.cells[0] in cells:
                cells = (cells | other.cells) - set(other.target.cells)
        return cells

    return any(
        (other.target is identity.target and other.has_product == identity.has_product)
        or (other.has_product and identity.cells <= other.cells)
        or (other.has_product and identity.has_product and sources(identity.cells) <= sources(other.cells))
        for other in known
    )


def _is_code(term: Addend, weight: float) -> bool:
    """A multiple of a number with two or three usual values only tells kinds of row apart."""
    if term.column is None or not term.is_whole or abs(weight) == 1:
        return False
    return bool(np.count_nonzero(term.column.counts >= _CLEAN * term.column.filled) <= 3)


def _is_earned(part: Addend, rows: np.ndarray, broken: np.ndarray) -> bool:
    """Whether the identity also holds where this part leaves its usual value."""
    values = part.values[rows]
    unusual = broken[values != _usual(values)]
    # A fee that never changes may stand for itself, but a code that never does is only a constant.
    return bool(unusual.mean() <= 0.5) if len(unusual) else not part.is_whole


def _usual(values: np.ndarray) -> float:
    """The value of the majority, if there is one."""
    return float(np.quantile(values[:: len(values) // 64 + 1], 0.5, method="lower"))


def _proposal(sample: RecordSample, identity: Identity, condition: Condition | None) -> Proposal:
    unless = f"{condition.unless} or " if condition else ""
    # Whichever column it is solved for, and whichever rare values join the commonest, it is the same rule.
    kind = ""
    if condition:
        column = condition.column
        kind = column.among([column.levels[column.count_by_level(condition.rows).argmax()]])
    numbers = sum(map(digits, (*identity.weights, identity.constant)))
    return Proposal(
        unless + identity.text,
        "identity",
        identity.target.cells[0],
        sample.cost(1 + len(identity.terms) + bool(condition), numbers + bool(condition)),
        topic=f"{sorted(identity.cells)} {kind}",
    )
