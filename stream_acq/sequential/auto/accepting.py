"""When a rule is accepted, and the bound that is stated with it."""

import numpy as np

from bn_batch.common.compiling import lean_kernel
from stream_acq.sequential.auto.review import Review
from stream_acq.sequential.auto.sweep import NON_SOLUTIONS, SOLUTIONS
from stream_acq.sequential.auto.tuning import NEARLY_IMPLIED, NEARLY_TRUE
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.evidence import Numbers, as_table, rarer

_LONGEST_WAIT = 1 << 17  # no checkpoint is further off


def at_most(exceptions: np.ndarray, trials: np.ndarray, stake: np.ndarray) -> np.ndarray:
    """A bound on a violation rate that, however often it is looked at, is ever wrong with chance exp(-stake).

    A binomial count of mean m is at most r with chance exp(-(sqrt(m) - sqrt(r))^2) or less, and each r gets
    the share 1 / ((r + 1)(r + 2)) of the risk. The result is rounded up to three digits.
    """
    nats = stake + np.log((exceptions + 1.0) * (exceptions + 2))
    bound = np.minimum((np.sqrt(exceptions) + np.sqrt(nats)) ** 2 / np.maximum(trials, 1e-9), 1)
    scale = 10 ** (2 - np.floor(np.log10(bound)))
    return np.ceil(bound * scale) / scale


def waits(needed: Numbers, share: Numbers, *counts: Numbers) -> np.ndarray:
    """`[0]` is how many more unbroken solutions give the nats `needed`, and `[1]` the share of them so far.

    `counts` are r, the solutions, and the same two by chance. The evidence is against `share` of chance.
    """
    table = as_table(needed, share, *counts)
    _find_waits(table)
    return table[:2]


def waits_in(found: Review, sample: Sample, threshold: float) -> np.ndarray:
    """`waits` for the kept contenders, each by the quicker of two routes: decoys or labels."""
    kept = np.flatnonzero(found.kept)
    own, new, left = found.contenders.only(kept), found.credit.new[kept].T, found.credit.left[kept].T
    solutions, others, steps = len(sample.solutions), len(sample.non_solutions), np.maximum(own.steps, 1)
    # A candidate with r > 0 is looked at many times, and its exceptions had to be excused: ask for more.
    nats = np.where(own.accepted, 0, threshold * (1 + (own.r > 0)))
    needed = nats / np.maximum(own.worth, 1e-9)
    share = np.maximum(NEARLY_TRUE * found.leeway[kept], NEARLY_IMPLIED)
    r, by_chance = np.minimum(own.r, own.strays) / steps, own.chance * own.trials / steps
    # A nearly true rule would have its own violations on top of those from wrong labels.
    wrong, right, _ = found.violations.size(found.explained)
    noise = min(wrong / max(right, 1) * others / solutions, NEARLY_TRUE) * (own.r > 0)
    unexplained = (new[SOLUTIONS], left[SOLUTIONS], new[NON_SOLUTIONS] / steps, others)
    routes = np.array(
        [
            waits(needed, share, r, solutions, by_chance, own.trials),
            waits(nats / np.maximum(own.label_worth, 1e-9), NEARLY_TRUE + noise, *unexplained),
        ]
    )
    routes[0, 0, ~found.trusted[kept]] = np.inf
    wait = np.ceil(routes[:, 0].min(axis=0) * np.maximum(own.tried, 1e-9))
    if sample.coverage == 1:  # no unseen row is left that could refute it
        wait[(own.r == 0) & (own.a > 0)] = 0
    return np.array([wait, routes[:, 1].max(axis=0)])


def later_chance(found: Review, sample: Sample) -> np.ndarray:
    """For each kept contender, one chance rate that stands for those routes."""
    own, by_labels = found.contenders, found.credit.new[:, NON_SOLUTIONS] / max(len(sample.non_solutions), 1)
    by_decoys = found.trusted * own.chance * np.maximum(found.leeway, NEARLY_IMPLIED / NEARLY_TRUE)
    return (np.maximum(by_decoys, by_labels) / np.maximum(own.steps, 1))[found.kept]


@lean_kernel
def _find_waits(table: np.ndarray) -> None:
    for c in range(table.shape[1]):
        needed, share, r = table[0, c], table[1, c], table[2, c]
        solutions, a, others = table[3, c], table[4, c], table[5, c]
        table[0, c] = np.inf
        table[1, c] = min(rarer(r, share * solutions, a, others) / needed, 1) if needed else 1
        low, high = 0, _LONGEST_WAIT if table[1, c] < 1 else 0
        if high and rarer(r, share * (solutions + high), a, others) < needed:
            continue
        while low < high:
            middle = (low + high) // 2
            if rarer(r, share * (solutions + middle), a, others) >= needed:
                high = middle
            else:
                low = middle + 1
        table[0, c] = low
