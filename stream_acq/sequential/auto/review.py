"""Decides, from a sample, which contenders make up the model."""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import lean_kernel
from stream_acq.sequential.auto.contenders import Contenders, Support
from stream_acq.sequential.auto.exceptions import Exceptions, Tolerance, leeway_in
from stream_acq.sequential.auto.pooling import Pooled
from stream_acq.sequential.auto.sweep import NON_SOLUTIONS, SOLUTIONS, Credit, Violations
from stream_acq.sequential.auto.tuning import ALIKE, NEAR_MISS, NEARLY_IMPLIED, RISK
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.evidence import contrast


class Review(NamedTuple):
    """The arrays are parallel to the contenders."""

    contenders: Contenders
    violations: Violations
    kept: np.ndarray  # it is in the model
    near: np.ndarray  # it is far from chance, but has too many exceptions
    trusted: np.ndarray  # its own counts are proof enough: its kind does not abound in nearly true candidates
    leeway: np.ndarray  # the share of its chance rate that stronger rules leave
    credit: Credit
    evidence: np.ndarray
    explained: np.ndarray  # the rows that break the model


def review(
    found: Contenders,
    pooled: Support,
    violations: Violations,
    sample: Sample,
    threshold: float,
    tolerance: Tolerance,
) -> Review:
    """`threshold` is what a provisional rule needs, in nats."""
    found.r, found.a, _ = violations.among(violations.everything).T
    evidence, strength = found.evidence(sample, found.r), found.evidence(sample, 0)
    strong, testable = evidence >= threshold, strength >= threshold
    exceptions = Exceptions(found, violations, sample, tolerance, testable, strong)
    held, order = exceptions.held, exceptions.order
    once = violations.explained(held)

    # A contender that holds is sure on its own counts, or on those of its pattern.
    trusted = held & strong
    # Where the user has said that rows are wrong, and no label tells which, a near miss shows nothing.
    if not held.all() and (sample.labelled or not tolerance.odds):
        near_miss = ~held & (violations.solutions_among(~once) * found.worth <= NEAR_MISS)
        trusted &= _few_near_misses(
            found.kind, strength, held, near_miss & (strength >= threshold / ALIKE), sample
        )
    trusted |= held & found.accepted
    support = np.zeros(len(found))
    _pattern_support(*pooled, held, bool(violations.size(once)[SOLUTIONS]), support)
    sure = trusted | (support > 0)

    # The others need evidence from rows that nothing else explains.
    order = order[held[order]]
    order = order[np.argsort(~sure[order], kind="stable")]
    needed = ~sure * threshold / np.maximum(found.label_worth, 1e-9)
    by_decoys = (found.steps == 0) * found.worth
    if sample.mostly_seen and not len(sample.non_solutions):
        # It takes so many draws for each distinct row to see this share of them all.
        by_decoys *= -np.log(max(1 - sample.coverage, RISK)) / sample.coverage
    elif sample.mostly_seen:
        # So few rows are possible that distinct ones would never add up to the threshold.
        unbroken = (found.r == 0) & ~sure
        needed[unbroken], by_decoys[unbroken] = 1e-9, 0
    credit = violations.credit(order, needed, by_decoys)
    new, left = credit.new.T, credit.left.T
    unaided = contrast(new[SOLUTIONS], left[SOLUTIONS], new[NON_SOLUTIONS], left[NON_SOLUTIONS])
    evidence = np.maximum(np.maximum(evidence, found.label_worth * unaided), support)

    kept = exceptions.afforded(credit.kept)
    near = ~kept & exceptions.few & (credit.kept | (evidence >= threshold) & ~held)
    leeway, explained = np.maximum(exceptions.leeway, leeway_in(credit, found)), violations.explained(kept)
    return Review(found, violations, kept, near, trusted, leeway, credit, evidence, explained)


def _few_near_misses(
    kinds: np.ndarray, strength: np.ndarray, held: np.ndarray, near_miss: np.ndarray, sample: Sample
) -> np.ndarray:
    """Good-Turing: as many false candidates are unrefuted as like ones were refuted by a single solution."""
    safe = np.ones(len(kinds), np.bool_)
    for kind in np.unique(kinds[near_miss]):
        alike = kinds == kind
        false, standing = (
            len(others) - np.searchsorted(others, strength[alike] / ALIKE)
            for others in (np.sort(strength[alike & near_miss]), np.sort(strength[alike & held]))
        )
        safe[alike] = false <= np.minimum(2 * RISK * len(sample.solutions), NEARLY_IMPLIED * standing)
    return safe


@lean_kernel
def _pattern_support(
    patterns: Pooled, evidence: np.ndarray, held: np.ndarray, noisy: bool, support: np.ndarray
) -> None:
    """Each contender's evidence from the best pattern that holds throughout."""
    for pattern in range(len(evidence)):
        members, failures = patterns.members[patterns.starts[pattern] : patterns.starts[pattern + 1]], 0
        for c in members:
            failures += not held[c]
        if failures <= RISK * noisy * len(members):
            for c in members:
                support[c] = max(support[c], evidence[pattern] * held[c])
