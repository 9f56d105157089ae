"""Turns a checkpoint's findings into the whole numbers that the kernel compares with, example by example."""

import numpy as np

from bn_batch.common.compiling import lean_kernel
from stream_acq.sequential.auto.review import Review
from stream_acq.sequential.auto.sweep import NON_SOLUTIONS, SOLUTIONS
from stream_acq.sequential.evidence import as_table, rarer
from stream_acq.sequential.stepping import NEVER

# A rule is accepted against the hypothesis that solutions break it this share as often as chance does.
_NEARLY_TRUE, _NEARLY_IMPLIED = 0.25, 0.02


def due_solutions(
    found: Review, threshold: float, solutions: int, last: int
) -> tuple[np.ndarray, np.ndarray]:
    """The solution, up to `last`, at which each contender's evidence reaches `threshold` if none violates it.

    Also the share of that evidence which it has now.
    """
    own, new, left = found.contenders, found.credit.new.T, found.credit.left.T
    # A candidate with r > 0 is looked at many times, and its exceptions had to be excused: ask for more.
    needed = np.where(own.r > 0, 2 * threshold, threshold)
    share = np.where(found.shadowed, _NEARLY_IMPLIED, _NEARLY_TRUE)
    wrong, right, _ = found.violations.size(found.explained)
    # A nearly true rule would have its own violations on top of those from wrong labels.
    noise = min(
        wrong / max(right, 1) * left[NON_SOLUTIONS].max() / max(left[SOLUTIONS].max(), 1), _NEARLY_TRUE
    )
    routes = (
        (found.trusted, share, own.r, own.solutions, own.chance / np.maximum(own.steps, 1), own.trials),
        (found.trusted, _NEARLY_IMPLIED, own.r, own.solutions, own.telling_a, own.non_solutions),
        (
            own.since == 0,
            _NEARLY_TRUE + noise * (own.r > 0),
            new[SOLUTIONS],
            left[SOLUTIONS],
            new[NON_SOLUTIONS] / np.maximum(own.steps, 1),
            left[NON_SOLUTIONS].max(),
        ),
    )
    waits, nearness = np.full(len(own), NEVER), np.zeros(len(own))
    waiting = found.kept & ~own.accepted
    for usable, *counts in routes:
        table = as_table(usable & waiting, needed, *counts)
        _shorten_waits(table, last - solutions, waits, nearness)
    return np.where(waits == NEVER, NEVER, solutions + waits), nearness.clip(max=0.99) * found.held


@lean_kernel
def _shorten_waits(table: np.ndarray, most: int, waits: np.ndarray, nearness: np.ndarray) -> None:
    for c in range(len(waits)):
        needed, share, r = table[1, c], table[2, c], table[3, c]
        solutions, a, others = table[4, c], table[5, c], table[6, c]
        nearness[c] = max(nearness[c], rarer(r, share * solutions, a, others) / needed)
        low, high = 0, min(most, waits[c])
        if not table[0, c] or rarer(r, share * (solutions + high), a, others) < needed:
            continue
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (low, middle)
                if rarer(r, share * (solutions + middle), a, others) >= needed
                else (middle + 1, high)
            )
        waits[c] = low
