"""Drop the bounds on `x - z` that follow from those on `x - y` and `y - z`."""

import math
from collections import defaultdict

import numpy as np

from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.terms import Pending, Terms, is_plain_difference

MAX_BASES = 4000


def drop_transitive(rules: list[Pending], terms: Terms) -> None:
    differences = [rule for rule in rules if rule.live and rule.values and is_plain_difference(rule.term)]
    for real in (False, True):
        alike = [rule for rule in differences if any(terms.is_real(base) for base, _ in rule.term) == real]
        # Floats add up exactly only as small whole numbers, or as the least step either side of zero.
        _drop(alike, math.ulp(0) if real else 2**50, terms)


def _drop(rules: list[Pending], largest: float, terms: Terms) -> None:
    bases = sorted({base for rule in rules if len(rule.values) == 1 for base, _ in rule.term})
    if not 3 <= len(bases) <= MAX_BASES:
        return
    number = {base: place for place, base in enumerate(bases)}
    by_pair = defaultdict(list)
    for rule in rules:
        (first, _), (second, _) = rule.term
        if first in number and second in number:
            by_pair[number[first], number[second]].append(rule)
    most = np.full((len(bases), len(bases)), np.inf)  # at [a, b], the most that a - b can be

    def record(a: int, b: int) -> None:
        live = [rule.values for rule in by_pair[a, b] if rule.live]
        for at, ends in (((a, b), [v[-1][1] for v in live]), ((b, a), [-v[0][0] for v in live])):
            most[at] = min((end for end in ends if abs(end) <= largest), default=np.inf)

    for pair in by_pair:
        record(*pair)
    # Pairs with the most between them go first, while the steps that lead there are still present.
    bounded = np.isfinite(most).astype(np.float32)
    # A step through a missing value leads nowhere.
    detour = np.array([0 if terms.is_present(base) else np.inf for base in bases])
    between = (bounded * (detour == 0)) @ bounded
    between += between.T
    for a, b in sorted(by_pair, key=lambda pair: (-between[pair], pair[0] - pair[1])):
        if between[a, b]:
            low, high = (
                -float((most[b] + detour + most[:, a]).min()),
                float((most[a] + detour + most[:, b]).min()),
            )
            for rule in by_pair[a, b]:
                rule.live = not sets.covers(rule.values, low, high)
            record(a, b)
