"""Brings candidates of the bias before a review: those that are stored, and those that get a second look."""

from functools import cached_property
from itertools import islice

import numpy as np

from stream_acq.sequential.auto.contenders import BY_EDGE, Selector, Subjects
from stream_acq.sequential.auto.exceptions import Tolerance
from stream_acq.sequential.auto.pooling import PatternTable
from stream_acq.sequential.auto.rejection import Rejection
from stream_acq.sequential.auto.review import Review, review
from stream_acq.sequential.auto.sweep import Violations
from stream_acq.sequential.auto.tuning import FEW, NEAR_MISS, PATIENCE, RECENT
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
        self._screen, self.selector = screen, Selector(screen)
        self.threshold = self.selector.provisional_at

    @cached_property
    def _patterns(self) -> PatternTable:
        return PatternTable(self._screen.bias, self._screen.shard)

    def stored_subjects(self, stored: Stored, sample: Sample) -> Subjects:
        r = stored.tally[:, R] * (len(sample.solutions) / sample.fresh[1])
        a = stored.tally[:, A] * (len(sample.non_solutions) / max(sample.fresh[0], 1))
        d = stored.evaluator.counts(stored.codes, sample.decoys, stored.threads)
        return Subjects(stored.indices, stored.codes, r, a, d, np.zeros(len(stored), np.bool_))

    def _counted_subjects(self, indices: np.ndarray, sample: Sample) -> Subjects:
        codes = self._screen.bias.codes(indices)
        evaluator = Evaluator(self._screen.tables, codes)
        r, a, d = (evaluator.counts(codes, rows[: len(rows) * len(codes)]) for rows in sample[:3])
        return Subjects(indices, codes, r * 1.0, a * 1.0, d, np.zeros(len(indices), np.bool_))

    def starting(self, stored: Stored, recent: Sample, first: int, wrong: float) -> Subjects:
        """Of the candidates from `first` on, those that `recent` solutions break far less than earlier ones.

        `wrong` is the share of solutions that may break a true rule.
        """
        screen, glance, count = self._screen, recent.solutions[-2 * FEW :], len(recent.solutions)
        indices = screen.shard.indices(first, min(first + RESCREENED, screen.bias.size))
        # To save work: so few violations in all cannot have become fewer.
        unchanged = places_of(stored.indices[stored.tally[:, R] < PATIENCE], indices)[1]
        sieve = Sieve.on_solutions(glance, int(wrong * len(glance)) + NEAR_MISS)
        subjects = self._counted_subjects(screen.passing(sieve, np.delete(indices, unchanged)), recent)
        sources = self.selector.sources(subjects.indices, subjects.codes)
        chance = np.maximum(subjects.d / len(recent.decoys), subjects.a / max(len(recent.non_solutions), 1))
        most = np.where(chance * count < self.threshold, -1, Tolerance.of(wrong).of_chance * chance)
        holding = subjects.r <= np.where(sources == BY_EDGE, wrong, most) * count
        there, places = stored.find(subjects.indices)
        change = contrast(subjects.r[there], count, stored.tally[places, R], recent.fresh[1])
        holding[there] &= change >= self.threshold
        return subjects.only(holding)

    def by_labels(self, stored: Stored, sample: Sample, rejection: Rejection) -> np.ndarray:
        """Screen the whole bias again, for rejected candidates that only non-solutions speak for."""
        sieves = islice(rejection.sieves(sample.latest(RECENT // 4), self.threshold), 1, None)
        indices = self._screen.first_fitting(sieves, RESCREENED // 4, RESCREENED)
        assert indices is not None  # the last sieve passes nothing
        return indices[~stored.find(indices)[0]]

    def review(
        self,
        subjects: Subjects,
        entries: np.ndarray,
        sample: Sample,
        tolerance: Tolerance,
        pooling: bool | None,
    ) -> Review | None:
        """Review the subjects together with the docket's `entries`.

        Patterns count unless `pooling` is None; if it is true, for the last time if they lack a member.
        """
        screen, indices = self._screen, entries["index"]
        if len(absent := np.sort(indices[~places_of(indices, subjects.indices)[0]])):
            places = np.searchsorted(subjects.indices, absent)
            more = zip(
                vars(subjects).values(), vars(self._counted_subjects(absent, sample)).values(), strict=True
            )
            subjects = Subjects(*(np.insert(own, places, others, axis=0) for own, others in more))
        subjects.accepted[np.searchsorted(subjects.indices, indices)] = entries["state"] == ACCEPTED
        patterns = None if pooling is None else self._patterns
        found, pooled = self.selector.select(subjects, sample, patterns, bool(pooling))
        if not len(found):
            return None
        violations = Violations(Evaluator(screen.tables, found.codes), found.codes, sample, screen.threads)
        for since in set(entries["since"][entries["since"] > sample.solution_examples[0]].tolist()):
            cut = np.isin(found.indices, indices[entries["since"] == since])
            violations.masks[cut] &= ~violations.rows(sample.solution_examples < since)
        return review(found, pooled, violations, sample, self.threshold, tolerance)
