"""Decides, from a sample, which contenders make up the model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import lean_kernel
from stream_acq.sequential.auto import tuning
from stream_acq.sequential.auto.contenders import BY_EDGE, Contenders, Support
from stream_acq.sequential.auto.pooling import Pooled
from stream_acq.sequential.auto.sweep import DECOYS, NON_SOLUTIONS, SOLUTIONS, Credit, Excuses, Violations
from stream_acq.sequential.auto.tuning import IMPLAUSIBLE, MOST_OF_CHANCE, MOST_WRONG, NEARLY_TRUE, RISK, WILD
from stream_acq.sequential.auto.window import MOSTLY_SEEN, Sample
from stream_acq.sequential.evidence import contrast

_ROUNDS = 4  # a limit on the work


class Tolerance(NamedTuple):
    """The exceptions that are enforced against."""

    of_chance: float  # for one rule, as a share of what chance would give
    budget: float  # for all together, as a share of the solutions

    @classmethod
    def of(cls, noise: float) -> "Tolerance":
        """Where this share of the solutions is known to be wrong. It may fall mostly on weak rules."""
        of_chance = min(tuning.EXCEPTIONAL + noise / NEARLY_TRUE, MOST_OF_CHANCE)
        return cls(of_chance, tuning.BUDGET + noise)


@dataclass
class Review:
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


class Allowed(NamedTuple):
    """What the user's `noise` and the added rules leave a review."""

    tolerance: Tolerance
    odds: float  # of a wrong label, if stated


def review(
    found: Contenders,
    pooled: Support,
    violations: Violations,
    sample: Sample,
    threshold: float,
    allowed: Allowed,
) -> Review:
    """`threshold` is what a provisional rule needs, in nats."""
    solutions, (of_chance, budget) = len(sample.solutions), allowed.tolerance
    found.r, found.a, _ = violations.among(violations.everything).T
    evidence, expected = found.evidence(sample, found.r), found.expected(sample)
    exceptions = violations.exceptions(violations.everything)
    # Of a bound's violators, only those next to it say that its constant is wrong.
    telling = np.minimum(found.strays + 1, found.r + 1) / (found.r + 1)
    of_expected = telling * np.minimum(found.r, exceptions) / (expected + 1e-9)
    testable = found.evidence(sample, 0) >= threshold
    testable[pooled.patterns.members] = True
    hopeful = testable & (of_expected <= NEARLY_TRUE)
    # The widest come first, or a rule would be explained away by its own special cases that miss the dirt.
    # But `<` has to answer for what it adds to `<=`.
    order = np.flatnonzero(hopeful)
    order = order[np.lexsort([-found.d[order], found.strict[order], of_expected[order] > of_chance])]
    leeway = _leeway(violations.credit(order, *np.zeros((2, len(found)))), found)
    # Dirt scatters. Violators that huddle at a bound are held against a single step of its constant.
    huddled = (2 * found.strays > found.r) & (found.strays < np.inf)
    steps = np.where(huddled, np.maximum(found.steps, 1), 1)
    room = (
        (hopeful | found.accepted)
        * solutions
        * leeway
        * np.minimum(found.chance / telling / steps, found.ceiling)
    )

    # Refutation, cleanest first. A solution that comes far more often than the others is no slip.
    order = np.argsort((np.sqrt(telling * found.r) + 1.5) ** 2 / (expected + 1e-9), kind="stable")
    order = order[(exceptions <= found.r + MOST_OF_CHANCE * expected)[order]]
    held, counted, budget = np.ones(len(found), np.bool_), violations.everything, budget * solutions
    distinct, wild = hopeful & (leeway > MOST_OF_CHANCE), counted & 0
    if found.r.any():
        wild = _wild_rows(violations, distinct & (evidence >= threshold), found.d / len(sample.decoys))
    counted = counted & ~wild
    allowance = of_chance * room * found.typical * found.worth
    slips = violations.exceptions(counted) if wild.any() else exceptions
    # Dirt leaves rules far from all other candidates. Among many that are nearly as good, it is no excuse.
    within, beyond = (
        np.bincount(found.kind, distinct & (slips > 0) & side)
        for side in (slips <= allowance, slips > allowance)
    )
    crowded = (beyond > NEARLY_TRUE * within)[found.kind] & (not allowed.odds)
    allowance *= np.where(crowded, tuning.NEARLY_IMPLIED / tuning.EXCEPTIONAL, 1)
    # Nor may nested bounds creep along a tail, each with a few exceptions more.
    allowance = np.minimum(allowance, budget) * (found.accepted | (slips * leeway <= allowance))
    allowance[huddled & (found.source == BY_EDGE) & (found.r > tuning.NEAR_MISS)] = 0  # a rare value
    doubted = found.accepted & ~(found.strict & ~distinct)
    allowance = np.maximum(allowance, doubted * RISK * solutions / 2)
    excuses = Excuses(1.0, sample.labelled, allowance, np.inf, doubted)
    if found.r.any():
        if sample.labelled:
            held, excuses = _excused_by_labels(
                violations, order, counted, excuses, found, allowed.odds, sample.shift
            )
            budget += 2 * excuses.noise * len(sample.non_solutions)
        else:
            held = violations.excuse(order, counted, excuses)
    once, exactly_once = violations.explained(held)
    refuting = violations.solutions_among(~once) if not held.all() else np.zeros(len(found))

    # Support: a rule's own counts, those of its pattern, or rows that nothing else explains.
    near_miss = ~held & (refuting * found.worth <= tuning.NEAR_MISS)
    trusted = held & (evidence >= threshold) & _few_near_misses(found, sample, held, near_miss, threshold)
    trusted |= held & found.accepted
    support = np.zeros(len(found))
    _pattern_support(*pooled, held, bool(violations.size(once)[SOLUTIONS]), support)
    sure = trusted | (support > 0)
    alone = violations.among(exactly_once)
    essential = alone[:, NON_SOLUTIONS] + alone[:, DECOYS] > alone[:, SOLUTIONS]
    order = order[held[order]]
    order = order[np.argsort(2 * ~sure[order] + ~essential[order], kind="stable")]
    needed, by_decoys = (
        ~sure * threshold / np.maximum(found.label_worth, 1e-9),
        (found.steps == 0) * found.worth,
    )
    if sample.coverage >= MOSTLY_SEEN:
        # So few rows are possible that distinct ones would never add up to the threshold.
        unbroken = (found.r == 0) & ~sure
        needed[unbroken], by_decoys[unbroken] = 1e-9, 0
    credit = violations.credit(order, needed, by_decoys)
    new, left = credit.new.T, credit.left.T
    unaided = contrast(new[SOLUTIONS], left[SOLUTIONS], new[NON_SOLUTIONS], left[NON_SOLUTIONS])
    evidence = np.maximum(np.maximum(evidence, found.label_worth * unaided), support)

    # Others' exceptions do not license a rule that is not itself far from chance. One budget serves all.
    kept = credit.kept & (sample.labelled | found.accepted | (slips * leeway <= NEARLY_TRUE * room))
    if violations.weight(violations.explained(kept)[0] & counted) > budget:
        order = np.flatnonzero(kept)
        order = order[np.lexsort([of_expected[order], ~found.accepted[order]])]
        kept = violations.excuse(order, counted, excuses._replace(budget=budget))
    near = ~kept & (exceptions > 0) & (credit.kept | (evidence >= threshold) & ~held)
    near &= exceptions <= np.minimum(NEARLY_TRUE * room, MOST_WRONG * solutions)
    near &= (found.steps == 0) | (found.strays < np.inf) & (steps == 1)
    leeway = np.maximum(leeway, _leeway(credit, found))
    return Review(
        found, violations, kept, near, trusted, leeway, credit, evidence, violations.explained(kept)[0]
    )


def _leeway(credit: Credit, found: Contenders) -> np.ndarray:
    """How often the decoys that pass earlier rules violate each one, against decoys in general, at most."""
    new, left = credit.new[:, DECOYS], credit.left[:, DECOYS]
    return np.minimum((np.sqrt(new) + 1) ** 2 / np.maximum(left * found.d / max(left.max(), 1), 1), 1)


def _wild_rows(violations: Violations, witnesses: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The solutions that break about as many otherwise unbroken rules as a decoy does."""
    enough = max(WILD, chance[witnesses].sum() / 2)
    rows = violations.rows(violations.broken(witnesses, SOLUTIONS) >= enough)
    if not rows.any():
        return rows
    inside, outside = map(violations.solutions_among, (rows, ~rows))
    clean = witnesses & (outside <= NEARLY_TRUE * inside)
    return violations.rows(violations.broken(clean, SOLUTIONS) >= enough)


def _excused_by_labels(
    violations: Violations,
    order: np.ndarray,
    left: np.ndarray,
    excuses: Excuses,
    found: Contenders,
    stated: float,
    shift: float,
) -> tuple[np.ndarray, Excuses]:
    """Starts by excusing much, then takes back what the noise that remains cannot account for.

    Gives the contenders that hold, and the excuses with that noise.
    """
    solutions, non_solutions, _ = violations.size(violations.everything)
    root, a = np.sqrt(found.r), found.a + 1e-9
    luck = np.sqrt(np.log(len(found)) + IMPLAUSIBLE / 2)
    ceilings = (root + luck) ** 2 / np.maximum(np.sqrt(a) - 1, 1e-9) ** 2
    cleanest, stated = np.argmin(ceilings), stated * shift
    odds, held = max(2 * MOST_WRONG * solutions / non_solutions, stated), np.zeros(len(found), np.bool_)
    for _ in range(_ROUNDS):
        excuses = excuses._replace(noise=1 - 1 / (1 + odds))
        held, before = violations.excuse(order, left, excuses), held
        if np.array_equal(held, before):
            break
        once, exactly_once = violations.explained(held)
        wrong, right, _ = violations.size(once)
        odds = (wrong + 0.5) / (right + 1e-9)
        # Wrong labels would strike the cleanest contender too, and leave only so many non-solutions
        # unexplained. Otherwise the contenders only approximate a rule that the bias lacks.
        mislabelled = odds * solutions / shift**2
        if odds > ceilings[cleanest] or non_solutions - right > 2 * mislabelled + MOST_WRONG * non_solutions:
            odds = min(odds, (found.r[cleanest] + 2 * root[cleanest] + 0.5) / a[cleanest])
            excuses = excuses._replace(evident=bool(found.r[cleanest] or stated))
        odds = max(odds, stated)
        # Next time, start with the rules that alone explain non-solutions, and end with their opposites.
        alone = violations.among(exactly_once, last=NON_SOLUTIONS)
        lead = np.where(held, np.sign(alone[:, SOLUTIONS] - alone[:, NON_SOLUTIONS]), 1)
        order = order[np.argsort(lead[order], kind="stable")]
    return held, excuses


def _few_near_misses(
    found: Contenders, sample: Sample, held: np.ndarray, near_miss: np.ndarray, threshold: float
) -> np.ndarray:
    """Good-Turing: as many false candidates are unrefuted as like ones were refuted by a single solution."""
    safe = np.ones(len(found), np.bool_)
    if not near_miss.any():
        return safe
    strength = found.evidence(sample, 0)
    near_miss = near_miss & (strength >= threshold / 1.5)
    for kind in np.unique(found.kind[near_miss]):
        alike = found.kind == kind
        false, standing = (
            len(others) - np.searchsorted(others, strength[alike] / 1.5)
            for others in (np.sort(strength[alike & near_miss]), np.sort(strength[alike & held]))
        )
        safe[alike] = false / 2 <= np.minimum(RISK * len(sample.solutions), 0.01 * standing)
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
