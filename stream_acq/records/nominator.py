"""Runs the searches on recent solutions, and keeps the few rules that each add something."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.problem import Problem
from stream_acq.records import arrays, guards, presence
from stream_acq.records.conditionals import conditionals
from stream_acq.records.dependencies import MOST_PAIRED, dependencies
from stream_acq.records.identities import MOST_NUMBERS, identities
from stream_acq.records.keys import keys
from stream_acq.records.nominee import Nominee
from stream_acq.records.proposal import FEW_EXCEPTIONS, MOST_EXCEPTIONS, Proposal
from stream_acq.records.sample import Sample

MOST_ROWS = 8192
MOST_COLUMNS = 256
MOST_CONDITIONALS = 12
_GLANCE = 1024
_LEAST_NEW = 0.3  # of the faults that a rule catches, the share that stronger ones must miss


class Nominator:
    """Fits rules to the scalar variables of a problem. Arrays have the bias instead, and two guards.

    `left_out` says what the latest search passed over.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._cells, self._arrays = arrays.split(problem)
        default = not problem.bias or any(table["family"] == "default" for table in problem.bias)
        self.active = default and bool(self._cells or self._arrays)
        self.left_out: list[str] = []

    def nominate(
        self, rows: np.ndarray, names: Mapping[int, str], held: Sequence[Nominee] = ()
    ) -> list[Nominee]:
        """Every rule that these solutions, in their order of arrival, speak for.

        One of those `held` is returned as the same object, unless it has been replaced or is implied.
        """
        if not len(rows):
            return list(held)
        if not self._cells:
            # Without fields there is nothing to search, and examples may be very wide.
            rows = rows[-_GLANCE:]
        sample = Sample(self.problem, self._cells[:MOST_COLUMNS], rows[-MOST_ROWS:], names)
        choice = _Choice(self.problem, sample, held)
        equations, formulas = identities(sample)
        choice.take(equations)
        mappings, decided = dependencies(sample, formulas)
        choice.take(mappings)
        unique = choice.take(keys(sample))
        groups, leaders = presence.together(sample)
        choice.take(groups)
        choice.take_if_new(presence.implied(sample, leaders), "presence", {})
        passed_over = choice.take_if_new(conditionals(sample, decided, formulas), "conditional", decided)
        choice.take(presence.filled(sample))
        choice.take(guards.lists(sample))
        choice.take(guards.ranges(sample, [key.cells[0] for key in unique if len(key.cells) == 1]))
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


class _Choice:
    """The nominees so far. A rule *catches* a row that breaks it once a cell is taken from another row."""

    def __init__(self, problem: Problem, sample: Sample, held: Sequence[Nominee]) -> None:
        self.problem, self.sample = problem, sample
        self.taken: list[Nominee] = []
        self._held = {nominee.proposal.topic or nominee.text: nominee for nominee in held}

    def take(self, proposals: Iterable[Proposal]) -> list[Nominee]:
        nominees = list(filter(None, map(self._nominee, proposals)))
        self.taken += nominees
        return nominees

    def take_if_new(
        self, proposals: Iterable[Proposal], family: str, decided: Mapping[int, Set[int]]
    ) -> bool:
        """Strongest first, those that catch what the earlier ones miss. Says whether there were too many."""
        nominees = list(filter(None, map(self._nominee, proposals)))
        # A rule for a rare kind of row stays while it holds, though this sample may have too few to show it.
        unfound = [n for n in self._held.values() if n.family == family and n.chance and " or " in n.text]
        nominees += [
            n for n in unfound if self._exceptions(n) <= FEW_EXCEPTIONS * n.chance * self.sample.size
        ]
        catches = [(nominee, self._catches(nominee, nominee.proposal.target)) for nominee in nominees]
        caught: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(self.sample.size, bool))
        room = MOST_CONDITIONALS
        for nominee, rows in sorted(catches, key=lambda pair: -pair[1].sum() / pair[0].cost):
            target = nominee.proposal.target
            if np.count_nonzero(rows & ~caught[target]) < _LEAST_NEW * np.count_nonzero(rows):
                continue
            if not room:
                return True
            room -= 1
            self.taken.append(nominee)
            for cell in nominee.cells:
                caught[cell] |= self._catches(nominee, cell)
            for cell in decided.get(target, ()):
                caught[cell] |= rows
        return False

    def keep_unrefuted(self, decided: Mapping[int, Set[int]]) -> None:
        """Identities, dependencies and keys that were not found again stay, unless they are restated."""
        for nominee in self._held.values():
            cells = set(nominee.cells)
            if nominee.family == "identity":
                others = [
                    n for n in self.taken if n.family == "identity" and nominee.proposal.target in n.cells
                ]
                stays = not others and self._exceptions(nominee) <= MOST_EXCEPTIONS * self.sample.size
            elif nominee.family == "dependency":
                others = [n for n in self.taken if n.family == "identity" and cells <= set(n.cells)]
                others += [
                    n for n in self.taken if n.family == "dependency" and n.cells[-1] == nominee.cells[-1]
                ]
                stays = not others and nominee.cells[-1] not in decided.get(nominee.cells[0], ())
            else:
                stays = nominee.family == "key" and len(cells) == 1
            if stays:
                self.taken.append(nominee)

    def _nominee(self, proposal: Proposal) -> Nominee | None:
        """The version that is held stays, unless the new one has fewer exceptions."""
        held = self._held.pop(proposal.topic or proposal.text, None)
        if held and (held.text == proposal.text or not self._exceptions(held)):
            return held
        try:
            nominee = Nominee.of(self.problem, proposal)
        except InputError:  # as when a product of declared integers could overflow
            return None
        tried, broken = nominee.judge(self.sample.rows, np.ones(self.sample.size, bool))
        nominee.trials, nominee.exceptions = int(np.count_nonzero(tried)), int(np.count_nonzero(broken))
        if held and self._exceptions(held) <= nominee.exceptions:
            return held
        if proposal.chance is None:
            nominee.chance = int(self._catches(nominee, proposal.target).sum()) / nominee.trials
        else:
            nominee.chance = proposal.chance
        return nominee

    def _exceptions(self, nominee: Nominee) -> int:
        return int(np.count_nonzero(~nominee.expression.holds(self.sample.rows)))

    def _catches(self, nominee: Nominee, cell: int) -> np.ndarray:
        rows, cells = self.sample.rows, nominee.expression.cells
        swapped = rows[self.sample.shuffle, cell]
        return nominee.expression.form.broken(
            lambda slot: swapped if cells[slot] == cell else rows[:, cells[slot]], regular=False
        )
