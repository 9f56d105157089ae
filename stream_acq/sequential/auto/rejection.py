"""When a candidate is violated by more solutions than wrong labels can explain.

Rejections are final, so these tests assume the most noise that the rule allows for.
"""

import math

import numpy as np

from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.screen import Sieve
from stream_acq.sequential.stored import Stored

FEW_NON_SOLUTIONS = 64
_SIGMAS = 5.0
_RARE = 0.03
_HUGE = 2_000_000


class Rejection:
    def __init__(self, odds: float | None) -> None:
        """`odds` are those of a wrong label, if the user has stated them."""
        self._odds = odds or 0.0
        # Wrong labels make solutions violate a true rule at most this share as often as non-solutions do.
        self._tolerance = max(0.3, 2.5 * self._odds)

    def by_labels(
        self, a: np.ndarray, non_solutions: int, d: np.ndarray, decoys: int, solutions: int
    ) -> np.ndarray:
        """The r at which to reject, given violations `a` by non-solutions and `d` by decoys."""
        return np.maximum(self._limit(a, non_solutions, solutions), self._limit(d, decoys, solutions))

    def by_decoys(self, d: np.ndarray, decoys: int, solutions: int, suspect: np.ndarray) -> np.ndarray:
        """The same without non-solutions, given the share of solutions that may be wrong."""
        most = _beyond(self._tolerance * solutions)
        by_noise = _beyond(np.maximum(2 * suspect, max(_RARE / 2, self._odds)) * solutions)
        return np.where(
            suspect > _RARE, most, np.maximum(self._limit(d, decoys, solutions), by_noise).clip(max=most)
        )

    def _limit(self, violations: np.ndarray, trials: int, solutions: float, leeway: float = 1) -> np.ndarray:
        """A square-root test of two Poisson counts."""
        ratio = leeway * self._tolerance * solutions / trials
        limit = (np.sqrt(ratio * (violations + 3)) + _SIGMAS / 2 * math.sqrt(1 + ratio)) ** 2
        # Even if every wrong label violated this one candidate, there would be no more.
        return limit.clip(max=_beyond(self._tolerance * solutions))

    def sieve(self, sample: Sample, candidates: int) -> Sieve | None:
        solutions, non_solutions, decoys = sample[:3]
        if not len(solutions):
            return None
        # A screen is costly, so it reads no more rows than sharpen the test.
        decoys, non_solutions = decoys[: len(solutions)], non_solutions[: 2 * len(solutions)]
        if len(sample.non_solutions) >= FEW_NON_SOLUTIONS:
            by_a = self._limit(np.arange(len(non_solutions) + 1), len(non_solutions), len(solutions))
            leeway = 1
        elif candidates > _HUGE:  # decoys alone are the weaker test, taken only where storing is no choice
            non_solutions, by_a, leeway = non_solutions[:0], np.zeros(1), 2
        else:
            return Sieve.passing_all(solutions)
        by_d = self._limit(np.arange(len(decoys) + 1), len(decoys), len(solutions), leeway)
        return Sieve(solutions, non_solutions, decoys, by_a.astype(np.int64), by_d.astype(np.int64))


def suspect_share(stored: Stored, rules: np.ndarray, later: np.ndarray, decoys: np.ndarray) -> float:
    """A bound on the share of wrong solutions, from how `rules` fare on solutions that came after them."""
    codes = stored.codes[stored.find(rules)[1]]
    if not len(codes) or not len(later):
        return 1.0

    def caught(rows: np.ndarray) -> int:
        broken = np.bitwise_or.reduce(stored.evaluator.masks(codes, [rows], stored.threads))
        return int(np.bitwise_count(broken.view(np.uint64)).sum())

    # Rules that let decoys through would let wrong rows through too.
    decoys = decoys[:256]
    return (caught(later) + 1) / len(later) if caught(decoys) >= 0.95 * len(decoys) else 1.0


def _beyond(mean: np.ndarray | float) -> np.ndarray:
    """The count that is significantly more than a known Poisson mean."""
    return (np.sqrt(mean) + _SIGMAS / 2) ** 2
