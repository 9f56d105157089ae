"""Runs the searches on recent solutions, and keeps the few rules that each add something."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from stream_acq.expression import parse
from stream_acq.problem import Problem
from stream_acq.problem.calendar import date_parts
from stream_acq.records import arrays, guards, presence
from stream_acq.records.choice import LATEST, MOST_CONDITIONALS, Choice
from stream_acq.records.conditionals import conditionals
from stream_acq.records.dependencies import MOST_PAIRED, dependencies
from stream_acq.records.identities import MOST_NUMBERS, identities
from stream_acq.records.keys import keys
from stream_acq.records.nominee import Nominee
from stream_acq.records.sample import RecordSample

MOST_ROWS = 8192
MOST_COLUMNS = 256
_GLANCE = 1024
_LONGEST_WAIT = 1 << 18


class Nominator:
    """Fits rules to the scalar variables of a problem. Arrays have the bias instead, and two guards.

    `left_out` says what the latest search passed over.

    >>> from stream_acq.problem import Variable
    >>> problem = Problem("bills", tuple(Variable(name, low=0, high=2000) for name in ["net", "tip", "due"]))
    >>> parts = np.random.default_rng(0).integers(0, 1000, (100, 2))
    >>> [nominee.text for nominee in Nominator(problem).nominate(np.c_[parts, parts.sum(axis=1)], {})]
    ['due == net + tip']
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._cells, self._arrays = arrays.split(problem)
        self.has_fields = bool(self._cells)
        default = not problem.bias or any(table["family"] == "default" for table in problem.bias)
        self.active = default and bool(self._cells or self._arrays)
        self.left_out: list[str] = []

    @staticmethod
    def is_due(examples: int) -> bool:
        """A search costs as much as testing 50,000 rows, so a long stream is searched ever less often."""
        return examples.bit_count() == 1 or examples % _LONGEST_WAIT == 0

    def nominate(
        self,
        rows: np.ndarray,
        names: Mapping[int, str],
        held: Sequence[Nominee] = (),
        failed: Collection[str] = (),
    ) -> list[Nominee]:
        """Every rule that these solutions, in their order of arrival, speak for.

        One of those `held` is returned as the same object, unless it has been replaced or is implied.
        `failed` has the texts of those that have lately stopped holding.
        """
        if not len(rows):
            return list(held)
        if not self.has_fields:
            # Without fields there is nothing to search, and examples may be very wide.
            rows = rows[-_GLANCE:]
        sample = RecordSample(self.problem, self._cells[:MOST_COLUMNS], rows[-MOST_ROWS:], names)
        choice = Choice(self.problem, sample, held)
        equations, formulas = identities(sample)
        choice.take(equation for equation in equations if equation.text not in failed)
        # A rate that has changed would otherwise be found only once the old rows had left the sample.
        if changed := self.formulas_among(failed):
            latest = RecordSample(self.problem, self._cells[:MOST_COLUMNS], rows[-LATEST:], names)
            choice.take_successors(Choice(self.problem, latest, ()).take(identities(latest)[0]), changed)
        mappings, decided = dependencies(sample, formulas)
        choice.take(mappings)
        unique = choice.take(keys(sample))
        groups, leaders = presence.together(sample)
        choice.take(groups)
        choice.take_if_new(presence.implied(sample, leaders), "presence", {})
        passed_over = choice.take_if_new(conditionals(sample, decided, formulas), "conditional", decided)
        choice.take(presence.filled(sample))
        choice.take(guards.lists(sample))
        ids = [key.cells[0] for key in unique if len(key.cells) == 1]
        choice.take(guards.ranges(sample, ids, date_parts(self.problem)))
        choice.keep_unrefuted(decided)
        choice.take(arrays.guards(self._arrays, sample.rows))
        numbers = sum(column.is_number for column in sample.columns)
        limits = {
            f"rules of records past the first {MOST_COLUMNS} columns": len(self._cells) > MOST_COLUMNS,
            f"identities past the first {MOST_NUMBERS} numbers": numbers > MOST_NUMBERS,
            f"keys of two columns past the first {MOST_PAIRED}": len(self._cells) > MOST_PAIRED,
            "keys and dependencies of integers past 2**53": any(c.variable.is_long for c in sample.columns),
            f"conditional rules but the {MOST_CONDITIONALS} strongest": passed_over,
        }
        self.left_out = [what for what, reached in limits.items() if reached]
        return choice.taken

    def formulas_among(self, texts: Collection[str]) -> list[set[int]]:
        """The cells of each of these rules that does arithmetic."""
        rules = [parse(text, self.problem) for text in texts]
        return [set(rule.cells) for rule in rules if not rule.form.operators.isdisjoint("+-*/")]
