"""The same identities, as a person would write them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_acq.records.identities.fitting import Identity, fit
from stream_acq.records.identities.products import product, reciprocal
from stream_acq.records.identities.search import Draft
from stream_acq.records.sample import Condition, RecordSample


class Scoped(NamedTuple):
    identity: Identity
    condition: Condition | None


def simplified(sample: RecordSample, found: Sequence[Scoped]) -> list[Scoped]:
    """Each identity with the others put into it or solved for a factor, wherever that shortens it."""
    found = list(found)
    for place, (identity, condition) in enumerate(found):
        rows = sample.shuffle[condition.rows[sample.shuffle]] if condition else sample.shuffle
        others = [other.identity for other in found[:place] + found[place + 1 :] if not other.condition]
        for other in others:
            identity = _shortest(identity, _substitutions(identity.draft(), other.draft()), rows)
        found[place] = Scoped(_shortest(identity, _quotients(identity), rows), condition)
    # Rewriting may show that two of them are one product, solved for different columns.
    distinct: dict[object, Scoped] = {}
    for place, (identity, condition) in sorted(enumerate(found), key=lambda pair: pair[1].identity.blur):
        same = (frozenset(identity.cells), condition and condition.unless) if identity.has_product else place
        distinct.setdefault(same, found[place])
    return list(distinct.values())


def _shortest(identity: Identity, drafts: Iterator[Draft], rows: np.ndarray) -> Identity:
    return min(
        [identity, *filter(None, (fit(draft, rows) for draft in drafts))], key=lambda each: each.length
    )


def _quotients(identity: Identity) -> Iterator[Draft]:
    """A product that holds only loosely may be a rounded quotient multiplied out."""
    factors = identity.terms[0].factors
    plain = len(identity.terms) == 1 and len(factors) == 2 and all(factor.column for factor in factors)
    if plain and not identity.constant and identity.tolerance > identity.target.unit:
        for result, divisor in (factors, factors[::-1]):
            quotient = product((identity.target, reciprocal(divisor)))
            yield Draft((result, quotient), np.array([identity.weights[0], -1]), 0)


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
