"""Decides, from the window, which contenders make up the model."""

from dataclasses import dataclass

import numpy as np

from bn_batch.common.compiling import lean_kernel
from stream_acq.sequential.auto.contenders import Contenders, Support
from stream_acq.sequential.auto.pooling import Pooled
from stream_acq.sequential.auto.refutation import NEAR_MISS, not_refuted, shadowed
from stream_acq.sequential.auto.sweep import DECOYS, NON_SOLUTIONS, SOLUTIONS, Credit, Violations
from stream_acq.sequential.auto.window import MOSTLY_SEEN, Sample
from stream_acq.sequential.columns import Evaluator
from stream_acq.sequential.evidence import contrast
from stream_acq.sequential.stored import Stored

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
    stored: Stored, sample: Sample, found: Contenders, pooled: Support, threshold: float, odds: float | None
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
        held = not_refuted(violations, counts, found, pooled, sample, order, threshold, odds)
    else:
        held = np.ones(len(found), np.bool_)
    once, exactly_once = violations.explained(held)

    against = violations.solutions_among(~once) if not held.all() else np.zeros(len(found))
    trusted = held & (evidence >= threshold)
    trusted &= _few_near_misses(found, held, ~held & (against <= NEAR_MISS), threshold, len(sample.solutions))
    trusted |= held & found.accepted
    support = np.zeros(len(found))
    _pattern_support(*pooled, held, bool(violations.size(once)[SOLUTIONS]), support)
    sure = trusted | (support > 0)

    alone = violations.among(exactly_once)
    essential = alone[:, NON_SOLUTIONS] + alone[:, DECOYS] > alone[:, SOLUTIONS]
    order = order[held[order]]
    order = order[np.argsort(2 * ~sure[order] + ~essential[order], kind="stable")]
    needed = np.where(sure, 0, np.where(found.since > 0, np.inf, threshold))
    by_decoys = found.steps == 0
    if sample.coverage >= MOSTLY_SEEN:
        # So few rows are possible that distinct ones would never add up to the threshold.
        unbroken = (counts[:, SOLUTIONS] == 0) & ~sure
        needed[unbroken], by_decoys[unbroken] = 1e-9, False
    credit = violations.credit(order, needed, by_decoys)
    new, left = credit.new.T, credit.left.T
    unaided = contrast(new[SOLUTIONS], left[SOLUTIONS], new[NON_SOLUTIONS], left[NON_SOLUTIONS])
    evidence = np.maximum(np.maximum(evidence, unaided), support)
    explained, _ = violations.explained(credit.kept)
    implied = shadowed(credit, counts, sample)
    return Review(
        found, violations, held, trusted, implied, credit, evidence, counts[:, SOLUTIONS], explained
    )


def _forget_before_retraction(violations: Violations, found: Contenders, sample: Sample) -> None:
    for since in np.unique(found.since[found.since > 0]):
        chosen = np.flatnonzero(found.since == since)
        later = (sample.solution_examples >= since, sample.non_solution_examples >= since)
        rows = violations.rows(*later, np.ones(len(sample.decoys), np.bool_))
        violations.masks[chosen] &= rows
        found.r[chosen], found.a[chosen], _ = violations.among(rows, chosen).T
        found.solutions[chosen], found.non_solutions[chosen], _ = violations.size(rows)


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


@lean_kernel
def _pattern_support(
    patterns: Pooled, evidence: np.ndarray, held: np.ndarray, noisy: bool, support: np.ndarray
) -> None:
    """Each contender's evidence from the best pattern that holds throughout."""
    for pattern in range(len(evidence)):
        members, failures = patterns.members[patterns.starts[pattern] : patterns.starts[pattern + 1]], 0
        for c in members:
            failures += not held[c]
        if failures <= 0.005 * noisy * len(members):
            for c in members:
                support[c] = max(support[c], evidence[pattern] * held[c])
