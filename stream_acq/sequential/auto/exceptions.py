"""Which contenders solutions refute, and which they break only as exceptions or through wrong labels."""

from typing import NamedTuple

import numpy as np

from stream_acq.sequential.auto import tuning
from stream_acq.sequential.auto.contenders import BY_EDGE, Contenders
from stream_acq.sequential.auto.sweep import DECOYS, NON_SOLUTIONS, SOLUTIONS, Credit, Excuses, Violations
from stream_acq.sequential.auto.tuning import IMPLAUSIBLE, MOST_OF_CHANCE, MOST_WRONG, NEARLY_TRUE, WILD
from stream_acq.sequential.auto.window import Sample

_ROUNDS = 3  # a limit on the work


class Tolerance(NamedTuple):
    """The exceptions that a rule may have and still be enforced."""

    of_chance: float  # for one rule, as a share of what chance would give
    budget: float  # for all together, as a share of the solutions
    odds: float  # of a wrong label

    @classmethod
    def of(cls, noise: float) -> Tolerance:
        """Where this share of the solutions is known to be wrong. It may fall mostly on weak rules."""
        of_chance = min(tuning.EXCEPTIONAL + noise / NEARLY_TRUE, MOST_OF_CHANCE)
        return cls(of_chance, tuning.BUDGET + noise, noise / (1 - noise))


def lenient(allowance: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    """An accepted rule may have more exceptions, so that it does not come and go."""
    return np.where(accepted, 2 * allowance + 2, allowance)


class Exceptions:
    """The arrays are parallel to the contenders. Those that are `held` are not refuted.

    A contender is `testable` if it would have evidence were it unbroken, and `strong` if it has.
    """

    def __init__(
        self,
        found: Contenders,
        violations: Violations,
        sample: Sample,
        tolerance: Tolerance,
        testable: np.ndarray,
        strong: np.ndarray,
    ) -> None:
        self._found, self._violations, self._sample = found, violations, sample
        solutions, expected = len(sample.solutions), found.expected(sample) + 1e-9
        self._all = self._slips = violations.exceptions(violations.everything)
        # Of a bound's violators, only those next to it say that its constant is wrong.
        telling = np.minimum(found.strays + 1, found.r + 1) / (found.r + 1)
        self._of_chance = telling * np.minimum(found.r, self._all) / expected
        hopeful = testable & (self._of_chance <= NEARLY_TRUE)

        # The widest come first, or a rule would be explained away by its special cases that miss the dirt.
        # But `<` has to answer for what it adds to `<=`.
        order = np.lexsort([-found.d, found.strict, self._of_chance > tolerance.of_chance])
        credit = violations.credit(order[hopeful[order]], *np.zeros((2, len(found))))
        self.leeway = leeway_in(credit, found)
        distinct = hopeful & (self.leeway > MOST_OF_CHANCE)
        # Dirt scatters. Violators that huddle at a bound are held against a single step of its constant.
        self._huddled = (2 * found.strays > found.r) & (found.strays < np.inf)
        steps = np.where(self._huddled, np.maximum(found.steps, 1), 1)
        chance = np.minimum(found.chance / telling / steps, found.ceiling)
        self._room = (hopeful | found.accepted) * solutions * self.leeway * chance
        self._rare_value = self._huddled & (found.source == BY_EDGE) & (found.r > tuning.NEAR_MISS)

        # The cleanest first, by an upper estimate of each one's share of chance.
        self.order = np.argsort((np.sqrt(telling * found.r) + 1.5) ** 2 / expected, kind="stable")
        self.held, self._counted = np.ones(len(found), np.bool_), violations.everything
        if found.r.any() and (wild := self._wild_rows(distinct & strong)).any():
            self._counted = violations.everything & ~wild
            self._slips = violations.exceptions(self._counted)
        self._budget = tolerance.budget * solutions
        clear = distinct & strong & (credit.new[:, DECOYS] > 0)
        self._excuses = self._allowed(tolerance, distinct, clear)
        if found.r.any() and sample.labelled:
            self._blame_labels(tolerance.odds * sample.shift)
            if self._excuses.noise > tuning.BUDGET:
                self._judge_again()
        elif found.r.any():
            self.held = violations.excuse(self.order, self._counted, self._excuses)

    def _wild_rows(self, witnesses: np.ndarray) -> np.ndarray:
        """The solutions that break about as many otherwise unbroken rules as a decoy does."""
        violations = self._violations
        enough = max(WILD, self._found.d[witnesses].sum() / len(self._sample.decoys) / 2)
        rows = violations.rows(violations.broken(witnesses, SOLUTIONS) >= enough)
        if not rows.any():
            return rows
        inside, outside = map(violations.solutions_among, (rows, ~rows))
        clean = witnesses & (outside <= NEARLY_TRUE * inside)
        return violations.rows(violations.broken(clean, SOLUTIONS) >= enough)

    def _allowed(self, tolerance: Tolerance, distinct: np.ndarray, clear: np.ndarray) -> Excuses:
        found, slips, labelled = self._found, self._slips, self._sample.labelled
        allowance = tolerance.of_chance * self._room * found.typical * found.worth
        # Dirt leaves rules far from all other candidates. Among many nearly as good, it is no excuse.
        broken, within = distinct & (slips > 0), slips <= allowance
        beyond, excused = (np.bincount(found.kind, broken & side) for side in (~within, within))
        crowded = beyond > NEARLY_TRUE * excused
        allowance[crowded[found.kind] & (not tolerance.odds)] *= tuning.NEARLY_IMPLIED / tuning.EXCEPTIONAL
        # Nor may nested bounds creep along a tail, each with a few exceptions more. Where labels
        # can excuse a random row, it counts here; but not against a rule that is clear on its own counts.
        creeping = (self._all * ~clear if labelled else slips) * self.leeway > allowance
        allowance[creeping & ~found.accepted] = 0
        allowance[self._rare_value] = 0
        doubted = found.accepted & (distinct | ~found.strict)
        # Exceptions too few to matter never cost an accept, however seldom chance would break the rule.
        least = doubted * tuning.RISK * len(self._sample.solutions) / 2
        return Excuses(
            1.0, labelled, lenient(allowance.clip(least, self._budget), doubted), np.inf, doubted, clear
        )

    def _blame_labels(self, stated: float) -> None:
        """Starts by excusing much, then takes back what the noise that remains cannot account for.

        Approximations of a rule that the bias lacks look like rules under noise. But wrong labels would
        strike the cleanest contender too.
        """
        found, violations, shift = self._found, self._violations, self._sample.shift
        solutions, non_solutions = map(len, self._sample[:2])
        root, a, luck = np.sqrt(found.r), found.a + 1e-9, np.sqrt(np.log(len(found)) + IMPLAUSIBLE / 2)
        own_odds = (found.r + 2 * root + 0.5) / a
        ceilings = (root + luck) ** 2 / np.maximum(np.sqrt(a) - 1, 1e-9) ** 2

        def excuse(odds: float, cleanest: np.intp | None) -> np.ndarray:
            if cleanest is not None:
                odds = min(odds, own_odds[cleanest])
                self._excuses = self._excuses._replace(evident=bool(found.r[cleanest] or stated))
            self._excuses = self._excuses._replace(noise=1 - 1 / (1 + max(odds, stated)))
            return violations.excuse(self.order, self._counted, self._excuses)

        self.held = excuse(2 * MOST_WRONG * solutions / non_solutions, None)
        for _ in range(_ROUNDS):
            wrong, right, _ = violations.size(violations.explained(before := self.held))
            odds = (wrong + 0.5) / (right + 1e-9)
            self.held = excuse(odds, ceilings.argmin() if odds > ceilings.min() else None)
            if np.array_equal(self.held, before):
                break
        # Few examples give no tight ceiling. Then doubt noise that is too high, or explains too little.
        unexplained = 2 * odds * solutions / shift**2 + MOST_WRONG * non_solutions
        doubtful = odds / shift > MOST_WRONG / (1 - MOST_WRONG) or non_solutions - right > unexplained
        if doubtful and solutions + non_solutions < 2 * tuning.RECENT:
            self.held = excuse(odds, own_odds.argmin())
        self._budget += 2 * self._excuses.noise * non_solutions

    def _judge_again(self) -> None:
        """A false rule that came early was excused by non-solutions that later ones explain as well.

        So this time those come last that have the least to show among the rows that break one rule alone.
        """
        violations, order = self._violations, self.order[self.held[self.order]][::-1]
        alone = violations.rows(*(violations.broken(self.held, g) == 1 for g in (SOLUTIONS, NON_SOLUTIONS)))
        r, a = violations.among(alone, last=NON_SOLUTIONS)[order].T
        excuses = self._excuses._replace(allowance=np.full(len(self.held), np.inf))
        self.held = violations.excuse(order[np.argsort(r - a, kind="stable")], self._counted, excuses)

    def afforded(self, supported: np.ndarray) -> np.ndarray:
        """Those of the supported contenders that the budget has room for, the furthest from chance first."""
        found, violations = self._found, self._violations
        # Others' exceptions do not make dirt of a rare value.
        supported = supported & (self._sample.labelled | found.accepted | ~self._rare_value)
        broken = supported & (found.r > 0)
        if violations.weight(violations.explained(broken) & self._counted) <= self._budget:
            return supported
        order = np.lexsort([self._of_chance, ~found.accepted])
        excuses = self._excuses._replace(budget=self._budget)
        return violations.excuse(order[supported[order]], self._counted, excuses)

    @property
    def few(self) -> np.ndarray:
        """Whether a contender's exceptions are those of a near rule. A constant needs a cliff for that.

        On one cell the cliff must be steep, or any step in the cell's values would do.
        """
        found, most = self._found, MOST_WRONG * len(self._sample.solutions)
        cliff = (found.steps == 0) | (found.strays < np.inf) & ~(self._huddled & (found.steps > 1))
        cliff &= (found.source != BY_EDGE) | ~self._huddled & (self._of_chance <= tuning.EXCEPTIONAL)
        return cliff & (self._all > 0) & (self._all <= np.minimum(NEARLY_TRUE * self._room, most))


def leeway_in(credit: Credit, found: Contenders) -> np.ndarray:
    """How often the decoys that pass earlier rules violate each one, against decoys in general, at most."""
    new, left = credit.new[:, DECOYS], credit.left[:, DECOYS]
    return np.minimum((np.sqrt(new) + 1) ** 2 / np.maximum(left * found.d / max(left.max(), 1), 1), 1)
