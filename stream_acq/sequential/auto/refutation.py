"""Decides which contenders solutions refute, and which they violate only through wrong labels."""

import numpy as np

from stream_acq.sequential.auto.contenders import Contenders, Support
from stream_acq.sequential.auto.sweep import DECOYS, NON_SOLUTIONS, SOLUTIONS, Credit, Noise, Violations
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.evidence import contrast

NEAR_MISS = 3  # violating solutions
_HIGHEST_ODDS = 0.3  # of a wrong label, where the search for the noise level starts
_ROUNDS = 4
_ALLOWANCE = 0.02  # of the violations that chance would give, even with no label to excuse them
_SLACK, _FEWEST_EXPECTED = 2, 10  # the same as counts, where noise is certain
_CERTAIN_NOISE = 8  # suspect solutions
_PLAIN_NOISE, _MOST_NOISE = 0.02, 0.15  # their share
_FEWEST_BROKEN = 8  # by a row that looks random


def not_refuted(
    violations: Violations,
    counts: np.ndarray,
    found: Contenders,
    pooled: Support,
    sample: Sample,
    order: np.ndarray,
    threshold: float,
    odds: float | None,
) -> np.ndarray:
    """Starts by excusing much, then takes back what the noise that remains cannot account for."""
    solutions, non_solutions = len(sample.solutions), len(sample.non_solutions)
    strong, testable = found.evidence(found.r) >= threshold, found.evidence(0) >= threshold
    testable[pooled.patterns.members] = True
    anything = np.zeros(len(found))
    distinct = ~shadowed(violations.credit(order[testable[order]], anything, anything > 0), counts, sample)

    witnesses = strong & distinct & (found.r <= 0.25 * found.expected)
    left = violations.everything & ~_random_rows(
        violations, witnesses, counts[:, DECOYS] / len(sample.decoys)
    )
    # A solution that comes far more often than the others is no slip.
    common = sample.sightings >= max(_FEWEST_BROKEN, 4 * sample.sightings.mean())
    if common.any():
        order = order[
            (found.accepted | (violations.solutions_among(violations.rows(common) & left) == 0))[order]
        ]

    distinct &= found.since == 0
    constant = found.steps > 0
    allowance = (strong & distinct) * max(_ALLOWANCE, 2 * (odds or 0)) * solutions * found.chance_rate
    fine_allowance = allowance / np.maximum(found.steps, 1)
    # The window keeps as many rows of the rarer label as of the other, which shifts the odds.
    stated = (
        (odds or 0)
        * solutions
        / max(found.solutions.max(), 1)
        * found.non_solutions.max()
        / max(non_solutions, 1)
    )
    highest = max(_HIGHEST_ODDS * solutions / non_solutions, stated) if non_solutions else np.inf
    ceiling, cleanest = _cleanest_odds(counts[found.since == 0])

    def settle(
        order: np.ndarray, allowance: np.ndarray, slack: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The contenders that hold, and the rows that they explain."""
        held, wrong_to_right, most = np.zeros(len(found), np.bool_), highest, np.inf
        for _ in range(_ROUNDS):
            noise = Noise(*(1 - 1 / (1 + x) for x in (wrong_to_right, min(wrong_to_right, most))))
            allowed = np.maximum(allowance, slack)
            held, before = violations.excuse(order, left, noise, allowed, found.accepted), held
            once, exactly_once = violations.explained(held)
            if np.array_equal(held, before):
                break
            wrong, right, _ = violations.size(once)
            wrong_to_right = max((wrong + 0.5) / right, stated) if right else np.inf
            if wrong_to_right > ceiling:
                most = max(cleanest, stated)
            # Where a kind abounds in nearly true candidates, a few violations are probably real.
            # Every true bound has nearly true neighbours, so they show nothing.
            allowance = allowance * (constant | _rare_in_kind(found, strong & ~held, strong & held, 0.1))
            # Unless noise is plain, a solution just past a bound shows that the bound is too tight.
            if wrong < _PLAIN_NOISE * solutions:
                allowance = np.minimum(allowance, fine_allowance)
            # Next time, start with the rules that alone explain non-solutions, and end with their opposites.
            alone = violations.among(exactly_once, last=NON_SOLUTIONS)
            lead = np.where(held, np.sign(alone[:, SOLUTIONS] - alone[:, NON_SOLUTIONS]), 1)
            order = order[np.argsort(lead[order], kind="stable")]
        return held, once

    held, explained = settle(order, allowance, 0)
    if not non_solutions or violations.size(explained)[SOLUTIONS] < _CERTAIN_NOISE:
        return held
    # Where there is noise, it also hits rules too weak for an allowance. Their kind must be clear-cut.
    clearly = testable & (violations.solutions_among(~explained) > NEAR_MISS)
    weak = testable & distinct & ~constant & (found.expected >= _FEWEST_EXPECTED)
    weak &= _rare_in_kind(found, clearly, testable & held, 0.02)
    if not (weak & ~held).any():
        return held
    lenient, explained = settle(order, allowance, _SLACK * weak)
    return lenient if violations.size(explained)[SOLUTIONS] <= _MOST_NOISE * solutions else held


def _cleanest_odds(counts: np.ndarray) -> tuple[float, float]:
    """The lowest odds of a solution among any contender's violators: a safe ceiling, and an estimate.

    Wrong labels would strike that contender too. Where the others' odds exceed its ceiling, they only
    approximate a rule that the bias lacks.
    """
    if not counts[:, NON_SOLUTIONS].any():
        return np.inf, np.inf
    root, a = np.sqrt(counts[:, SOLUTIONS]), counts[:, NON_SOLUTIONS] + 1e-9
    ceilings = (root + np.sqrt(np.log(len(counts)) + 4)) ** 2 / np.maximum(np.sqrt(a) - 1, 1e-9) ** 2
    best = np.argmin(ceilings)
    return ceilings[best], root[best] * (root[best] + 2) / a[best]


def _rare_in_kind(found: Contenders, some: np.ndarray, others: np.ndarray, ratio: float) -> np.ndarray:
    """For each contender, whether its kind has at most `ratio` times as many of `some` as of `others`."""
    return (np.bincount(found.kind, some) <= ratio * np.bincount(found.kind, others))[found.kind]


def shadowed(credit: Credit, counts: np.ndarray, sample: Sample) -> np.ndarray:
    """Whether the decoys that pass the stronger rules violate it far less often than decoys in general."""
    new, left = credit.new[:, DECOYS], credit.left[:, DECOYS]
    return contrast(new, left, 0.4 * counts[:, DECOYS], len(sample.decoys)) >= 2


def _random_rows(violations: Violations, witnesses: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The solutions that break about as many otherwise unbroken rules as a decoy does."""
    enough = max(_FEWEST_BROKEN, chance[witnesses].sum() / 2)
    rows = violations.rows(violations.broken(witnesses, SOLUTIONS) >= enough)
    if not rows.any():
        return rows
    inside, outside = map(violations.solutions_among, (rows, ~rows))
    return violations.rows(violations.broken(witnesses & (4 * outside <= inside), SOLUTIONS) >= enough)
