"""When a candidate is violated by more solutions than wrong labels can explain."""

import math
from collections.abc import Iterator

import numpy as np

from stream_acq.sequential.auto.tuning import LEAD, MOST_OF_CHANCE, MOST_WRONG, SIGMAS
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.evidence import Numbers
from stream_acq.sequential.screen import Sieve


class Rejection:
    def __init__(self, odds: float) -> None:
        """`odds` are those of a wrong label, as far as the user has stated them."""
        # Wrong labels make solutions violate a true rule at most this share as often as non-solutions do.
        self._tolerance = max(2 * MOST_WRONG, odds / MOST_OF_CHANCE)

    def limit(self, violations: Numbers, trials: int, solutions: int) -> np.ndarray:
        """The r at which to reject, given the `violations` of so many non-solutions or decoys.

        It is a square-root test of two Poisson counts.
        """
        ratio = self._tolerance * solutions / trials
        limit = (np.sqrt(ratio * (violations + 3)) + SIGMAS / 2 * math.sqrt(1 + ratio)) ** 2
        # Even if every wrong label violated this one candidate, there would be no more.
        return np.minimum(limit, (math.sqrt(self._tolerance * solutions) + SIGMAS / 2) ** 2)

    def limits(self, violations: np.ndarray, trials: int, solutions: int) -> np.ndarray:
        """The same in whole numbers. Among many candidates, each count is worked out once."""
        counts = np.arange(trials + 1) if trials < len(violations) else violations
        limits = np.ceil(self.limit(counts, trials, solutions)).astype(np.int64)
        return limits if counts is violations else limits.take(violations)

    def sieves(self, sample: Sample, threshold: float) -> Iterator[Sieve]:
        """First the sieve that stops only what is rejected.

        The next also stops what could not contend, or could not have `threshold` nats; and so on.
        """
        solutions = sample.solutions
        # A screen is costly, so it reads no more rows than sharpen the test.
        others = sample.non_solutions[-2 * len(solutions) :], sample.decoys[: len(solutions)]
        if not sample.labelled:
            others = solutions[:0], others[1]
        counts = [np.arange(len(rows) + 1) for rows in others]
        limits = [self.limit(n, n[-1], len(solutions)) if n[-1] else n - 1.0 for n in counts]
        expected, least = [n * len(solutions) / max(n[-1], 1) for n in counts], 0.0
        while least <= 2 * len(solutions):
            by_a, by_d = (
                np.where(e >= least, most, -1).astype(np.int64)
                for e, most in zip(expected, limits, strict=True)
            )
            sieve = Sieve(solutions, *others, by_a, by_d)
            yield sieve.with_glance(LEAD) if self._tolerance == 2 * MOST_WRONG else sieve
            limits = [np.minimum(most, MOST_OF_CHANCE * e) for e, most in zip(expected, limits, strict=True)]
            least = max(2 * least, threshold)
        yield Sieve.on_solutions(solutions[:0], -1)
