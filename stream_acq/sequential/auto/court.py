"""Brings candidates of the bias before a review: those that are stored, and those that get a second look."""

from functools import cached_property

import numpy as np

from stream_acq.sequential.auto.contenders import BY_PRIOR, Selector, Subjects
from stream_acq.sequential.auto.pooling import Patterns
from stream_acq.sequential.auto.review import Allowed, Review, review
from stream_acq.sequential.auto.sweep import Violations
from stream_acq.sequential.auto.tuning import FEW, NEAR_MISS, PATIENCE
from stream_acq.sequential.auto.watch import ACCEPTED
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.columns import Evaluator
from stream_acq.sequential.evidence import contrast
from stream_acq.sequential.screen import Screen, Sieve
from stream_acq.sequential.stepping import A, R
from stream_acq.sequential.stored import Stored, places_of

RESCREENED = 1 << 19  # candidates at one checkpoint: a limit on the work


class Court:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self.selector = Selector(screen)

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self._screen.bias, self._screen.shard)

    def stored_subjects(self, stored: Stored, sample: Sample, fresh: tuple[int, int]) -> Subjects:
        """`fresh` has the non-solutions and the solutions that the tallies are out of."""
        r = stored.tally[:, R] * (len(sample.solutions) / fresh[1])
        a = stored.tally[:, A] * (len(sample.non_solutions) / max(fresh[0], 1))
        d = stored.evaluator.counts(stored.codes, sample.decoys, stored.threads)
        return Subjects(stored.indices, stored.codes, r, a, d, np.zeros(len(stored), np.bool_))

    def counted_subjects(self, indices: np.ndarray, sample: Sample) -> Subjects:
        codes = self._screen.bias.codes(indices)
        evaluator = Evaluator(self._screen.tables, codes)
        r, a, d = (evaluator.counts(codes, rows, self._screen.threads) for rows in sample[:3])
        return Subjects(indices, codes, r * 1.0, a * 1.0, d, np.zeros(len(indices), np.bool_))

    def starting(self, stored: Stored, recent: Sample, first: int, solutions: int, wrong: float) -> Subjects:
        """Of the candidates from `first` on, those that `recent` solutions break far less than earlier ones.

        `solutions` is their number in all, and `wrong` the share that may break a true rule.
        """
        screen, glance = self._screen, recent.solutions[-2 * FEW :]
        indices = screen.shard.indices(first, min(first + RESCREENED, screen.bias.size))
        there, places = stored.find(indices)
        there[there] = stored.tally[places, R] < PATIENCE
        sieve = Sieve.on_solutions(glance, int(wrong * len(glance)) + NEAR_MISS)
        subjects = self.counted_subjects(screen.passing(sieve, indices[~there]), recent)
        # A column that is constant for now has changed before.
        changed = self.selector.sources(subjects.indices, subjects.codes) != BY_PRIOR
        there, places = stored.find(subjects.indices)
        fall = contrast(subjects.r[there], len(recent.solutions), stored.tally[places, R], solutions)
        changed[there] &= fall >= self.selector.provisional_at
        return subjects.only(changed)

    def review(
        self,
        subjects: Subjects,
        entries: np.ndarray,
        sample: Sample,
        allowed: Allowed,
        pooling: bool | None = None,
    ) -> Review | None:
        """Review the subjects together with the docket's `entries`.

        Patterns count unless `pooling` is None; if it is true, for the last time if they lack a member.
        """
        indices = np.ascontiguousarray(entries["index"])
        if len(absent := np.sort(indices[~places_of(indices, subjects.indices)[0]])):
            places = np.searchsorted(subjects.indices, absent)
            more = zip(subjects, self.counted_subjects(absent, sample), strict=True)
            subjects = Subjects(*(np.insert(own, places, others, axis=0) for own, others in more))
        subjects.accepted[np.searchsorted(subjects.indices, indices)] = entries["state"] == ACCEPTED
        patterns = None if pooling is None else self.patterns
        found, pooled = self.selector.select(subjects, sample, patterns, bool(pooling))
        if not len(found):
            return None
        screen = self._screen
        violations = Violations(Evaluator(screen.tables, found.codes), found.codes, sample, screen.threads)
        for since in np.unique(entries["since"][entries["since"] > sample.solution_examples[0]]):
            cut = np.isin(found.indices, indices[entries["since"] == since])
            violations.masks[cut] &= ~violations.rows(sample.solution_examples < since)
        return review(found, pooled, violations, sample, self.selector.provisional_at, allowed)
