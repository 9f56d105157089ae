"""Of the comparisons on one term, keep the strongest."""

import math
from collections import defaultdict
from functools import lru_cache

from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.reading import divisor_of, is_distance
from stream_acq.model.compaction.terms import LinearTerm, Pending, Terms, by_term, is_plain_difference, normal
from stream_acq.model.compaction.values import Values


def merge(rules: list[Pending], terms: Terms) -> dict[LinearTerm, Values]:
    """Also narrows the domains. Returns the values left to each term."""
    groups, allowed = by_term(rules), {}
    for term in sorted(groups, key=len):
        group = groups[term]
        needed, allowed[term] = _strongest(*terms.bounds(term), tuple([rule.values for rule in group]))
        for place, rule in enumerate(group):
            rule.live = place in needed
        if terms.is_cell(term) and allowed[term]:
            terms.narrow(term[0][0], allowed[term])
    return allowed


@lru_cache(maxsize=4096)
def _strongest(low: float, high: float, options: tuple[Values, ...]) -> tuple[set[int], Values]:
    """The places of a few `options` that leave as little of `low..high` as all do, and what is left."""
    whole: Values = ((low, high),)
    within = [sets.intersection(whole, option) for option in options]

    def meet(places: set[int]) -> Values:
        left = whole
        for place in places:
            left = sets.intersection(left, within[place])
        return left

    left, needed = whole, []
    for place in sorted(range(len(options)), key=lambda place: sets.size(within[place])):
        if (less := sets.intersection(left, within[place])) != left:
            left = less
            needed.append(place)
    kept = set(needed)
    # Whole numbers came strongest first. The unbounded sets of reals have no sizes to sort by.
    for place in needed[:-1] if math.isinf(high - low) or len(needed) < 10 else ():
        if meet(kept - {place}) == left:
            kept.remove(place)
    return kept, left


def drop_implied_quotients(rules: list[Pending], allowed: dict[LinearTerm, Values], terms: Terms) -> None:
    """`a // k != b // k` follows if `a` and `b` are `k` apart, or if it holds for a multiple of `k`."""
    divisors = [divisor_of(form.tree) for form, _ in terms.bases]
    by_pair: dict[LinearTerm, dict[int, Pending]] = defaultdict(dict)
    for rule in rules if max(divisors) > 1 else ():
        if rule.live and rule.values == sets.NOT_ZERO and is_plain_difference(rule.term):
            (left, _), (right, _) = rule.term
            if divisors[left] == divisors[right] > 0:
                a, b = terms.bases[left][1] + terms.bases[right][1]
                by_pair[normal([(a, 1), (b, -1)])[0]][divisors[left]] = rule
    for pair, by_divisor in by_pair.items():
        gaps = allowed.get(pair, sets.EVERYTHING)
        for k, rule in sorted(by_divisor.items(), reverse=True):
            # With a divisor of 1 the rule is itself one of those that made `gaps`.
            apart = k > 1 and not sets.intersection(gaps, ((1 - k, k - 1),))
            coarser = any(other.live and m > k and m % k == 0 for m, other in by_divisor.items())
            rule.live = not (apart or coarser)


def drop_differences_of_distances(rules: list[Pending], terms: Terms) -> None:
    """`abs(a - b) != abs(c - d)` implies both `a - b != c - d` and `a - b != d - c`."""
    weaker = by_term([rule for rule in rules if len(rule.term) > 2 and rule.values == sets.NOT_ZERO])
    for rule in rules if weaker else ():
        if not rule.live or not is_plain_difference(rule.term) or sets.covers(rule.values, 0, 0):
            continue
        distances = [terms.bases[base] for base, _ in rule.term]
        if all(is_distance(form.tree) and form.tree.kind == "int" for form, _ in distances):
            (a, b), (c, d) = (cells for _, cells in distances)
            for sign in (1, -1):
                for implied in weaker.get(normal([(a, 1), (b, -1), (c, sign), (d, -sign)])[0], ()):
                    implied.live = False
