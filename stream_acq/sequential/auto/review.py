"""Decides, from the window, which contenders make up the model, and how noisy the labels are."""

from dataclasses import dataclass

import numpy as np

from stream_acq.sequential.auto.contenders import Contenders, Pooled
from stream_acq.sequential.auto.sweep import DECOYS, NON_SOLUTIONS, SOLUTIONS, Credit, Violations
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.columns import Evaluator
from stream_acq.sequential.evidence import contrast
from stream_acq.sequential.stored import Stored

_HIGHEST_ODDS = 0.3  # of a wrong label, where the search for the noise level starts
_ROUNDS = 4
_ALLOWANCE = (
    0.02  # a rule may have this share of the violations that chance would give, with no label to excuse them
)
_PLAIN_NOISE = 0.02
_FEWEST_BROKEN = 8  # by a row that looks random
_NEAR_MISS = 3  # violating solutions
_HELD_OUT_RISK = 0.002  # the share of new solutions that one kind of candidate may wrongly exclude


@dataclass
class Review:
    """The arrays are parallel to the contenders."""

    contenders: Contenders
    violations: Violations
    held: np.ndarray  # no solution refutes it
    trusted: np.ndarray  # its own counts are proof enough: its kind does not abound in nearly true candidates
    shadowed: np.ndarray  # stronger rules nearly imply it
    credit: Credit
    evidence: np.ndarray
    window_r: np.ndarray
    explained: np.ndarray  # the rows that break the model

    @property
    def kept(self) -> np.ndarray:
        return self.credit.kept


def review(
    stored: Stored, sample: Sample, found: Contenders, pooled: Pooled, threshold: float, odds: float | None
) -> Review:
    """`threshold` is what a provisional rule needs, in nats. `odds` are those of a wrong label, if known."""
    codes = stored.codes[found.places]
    violations = Violations(Evaluator(stored.tables, codes), codes, sample[:3], stored.threads)
    _forget_before_retraction(violations, found, sample)
    counts = violations.among(violations.everything)
    found.r = np.where(counts[:, SOLUTIONS], found.r, 0)  # outvoted labels, or long ago
    evidence = found.evidence(found.r)
    order = np.argsort((found.r + 2 * np.sqrt(found.r) + 3) / (found.expected + 1e-9), kind="stable")
    if counts[:, SOLUTIONS].any():
        held = _not_refuted(violations, found, pooled, sample, order, evidence >= threshold, odds)
    else:
        held = np.ones(len(found), np.bool_)
    once, exactly_once = violations.explained(held)

    against = violations.among(~once)[:, SOLUTIONS] if not held.all() else np.zeros(len(found))
    trusted = held & (evidence >= threshold)
    trusted &= _few_near_misses(
        found, held, ~held & (against <= _NEAR_MISS), threshold, len(sample.solutions)
    )
    trusted |= held & found.accepted
    support = _pattern_support(pooled, held, noisy=bool(violations.size(once)[SOLUTIONS]))
    sure = trusted | (support > 0)

    alone = violations.among(exactly_once)
    essential = alone[:, NON_SOLUTIONS] + alone[:, DECOYS] > alone[:, SOLUTIONS]
    order = order[held[order]]
    order = order[np.argsort(2 * ~sure[order] + ~essential[order], kind="stable")]
    needed = np.where(sure, 0, np.where(found.since > 0, np.inf, threshold))
    credit = violations.credit(order, needed, found.steps == 0)
    new, left = credit.new.T, credit.left.T
    unaided = contrast(new[SOLUTIONS], left[SOLUTIONS], new[NON_SOLUTIONS], left[NON_SOLUTIONS])
    evidence = np.maximum(np.maximum(evidence, unaided), support)
    explained, _ = violations.explained(credit.kept)
    shadowed = _shadowed(credit, counts, sample)
    return Review(
        found, violations, held, trusted, shadowed, credit, evidence, counts[:, SOLUTIONS], explained
    )


def _forget_before_retraction(violations: Violations, found: Contenders, sample: Sample) -> None:
    for since in np.unique(found.since[found.since > 0]):
        chosen = np.flatnonzero(found.since == since)
        later = (sample.solution_examples >= since, sample.non_solution_examples >= since)
        rows = violations.rows(*later, np.ones(len(sample.decoys), np.bool_))
        violations.masks[chosen] &= rows
        found.r[chosen], found.a[chosen], _ = violations.among(rows, chosen).T
        found.solutions[chosen], found.non_solutions[chosen], _ = violations.size(rows)


def _shadowed(credit: Credit, counts: np.ndarray, sample: Sample) -> np.ndarray:
    """Whether the decoys that pass the stronger rules violate it far less often than decoys in general."""
    new, left = credit.new[:, DECOYS], credit.left[:, DECOYS]
    return contrast(new, left, 0.4 * counts[:, DECOYS], len(sample.decoys)) >= 2


def _not_refuted(
    violations: Violations,
    found: Contenders,
    pooled: Pooled,
    sample: Sample,
    order: np.ndarray,
    strong: np.ndarray,
    odds: float | None,
) -> np.ndarray:
    solutions, non_solutions = len(sample.solutions), len(sample.non_solutions)
    counts = violations.among(violations.everything)
    anything = np.zeros(len(found))
    distinct = strong & ~_shadowed(
        violations.credit(order[strong[order]], anything, anything > 0), counts, sample
    )

    witnesses = distinct & (found.r <= 0.25 * found.expected)
    left = violations.everything & ~_random_rows(
        violations, witnesses, counts[:, DECOYS] / len(sample.decoys)
    )

    allowance = distinct * max(_ALLOWANCE, 2 * (odds or 0)) * solutions * found.chance_rate
    fine_allowance = allowance / np.maximum(found.steps, 1)
    # The window keeps as many rows of the rarer label as of the other, which shifts the odds.
    if odds is None:
        wrong, right = _HIGHEST_ODDS * solutions, float(non_solutions)
    else:
        wrong, right = (
            odds * solutions / found.solutions.max(),
            non_solutions / max(found.non_solutions.max(), 1),
        )
    held = np.zeros(len(found), np.bool_)
    for _ in range(_ROUNDS):
        noise = wrong / (wrong + right) if right else 1.0
        held, before = violations.excuse(order, left, noise, allowance, found.accepted), held
        if np.array_equal(held, before):
            break
        once, exactly_once = violations.explained(held)
        if odds is None:
            wrong, right, _ = violations.size(once) + np.array([0.5, 0, 0])
        # Where a kind abounds in nearly true candidates, a few violations are more likely real than noise.
        # Every true bound has nearly true neighbours, so they show nothing.
        refuted, standing = (np.bincount(found.kind, strong & chosen) for chosen in (~held, held))
        allowance *= (refuted <= 0.1 * standing)[found.kind] | (found.steps > 0)
        # Unless noise is plain, a solution just past a bound more likely shows that the bound is too tight.
        if violations.size(once)[SOLUTIONS] < _PLAIN_NOISE * solutions:
            allowance = np.minimum(allowance, fine_allowance)
        # Next time, start with the rules that alone explain non-solutions, and end with their opposites.
        alone = violations.among(exactly_once)
        lead = np.where(held, np.sign(alone[:, SOLUTIONS] - alone[:, NON_SOLUTIONS]), 1)
        order = order[np.argsort(lead[order], kind="stable")]
    return held


def _random_rows(violations: Violations, witnesses: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The solutions that break about as many otherwise unbroken rules as a decoy does."""
    enough = max(_FEWEST_BROKEN, chance[witnesses].sum() / 2)
    rows = violations.rows(violations.broken(witnesses, SOLUTIONS) >= enough)
    if not rows.any():
        return rows
    inside, outside = (violations.among(chosen)[:, SOLUTIONS] for chosen in (rows, ~rows))
    return violations.rows(violations.broken(witnesses & (4 * outside <= inside), SOLUTIONS) >= enough)


def _few_near_misses(
    found: Contenders, held: np.ndarray, near_miss: np.ndarray, threshold: float, solutions: int
) -> np.ndarray:
    """Good-Turing: as many false candidates are unrefuted as like ones were refuted by a single solution."""
    safe = np.ones(len(found), np.bool_)
    if not near_miss.any():
        return safe
    strength = found.evidence(0)
    near_miss = near_miss & (strength >= threshold / 1.5)
    for kind in np.unique(found.kind[near_miss]):
        alike = found.kind == kind
        false, standing = (
            len(others) - np.searchsorted(others, strength[alike] / 1.5)
            for others in (np.sort(strength[alike & near_miss]), np.sort(strength[alike & held]))
        )
        safe[alike] = false / 2 <= np.minimum(_HELD_OUT_RISK * solutions, 0.01 * standing)
    return safe


def _pattern_support(pooled: Pooled, held: np.ndarray, noisy: bool) -> np.ndarray:
    """Each contender's evidence from the best pattern that holds throughout."""
    failures, sizes = np.bincount(pooled.owners, ~held[pooled.members]), np.bincount(pooled.owners)
    holding = (failures <= 0.005 * noisy * sizes)[pooled.owners] & held[pooled.members]
    support = np.zeros(len(held))
    np.maximum.at(support, pooled.members[holding], pooled.evidence[holding])
    return support
