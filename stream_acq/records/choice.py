"""Which proposals become nominees, and which of the earlier nominees stay."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.problem import Problem
from stream_acq.records.nominee import Nominee
from stream_acq.records.proposal import FEW_EXCEPTIONS, Proposal
from stream_acq.records.sample import RecordSample

MOST_CONDITIONALS = 12
LATEST = 256  # rows that show what holds now
_LEAST_NEW = 0.3  # of the faults that a rule catches, the share that stronger ones must miss
_AS_GOOD = 0.9  # of what a new version catches: not worth a retraction
_FAR = 4  # how many times the rows, and how many times tighter, before an unbroken fence is moved in


class Choice:
    """The nominees so far. A rule *catches* a row that breaks it once a cell is taken from another row."""

    def __init__(self, problem: Problem, sample: RecordSample, held: Sequence[Nominee]) -> None:
        self.problem, self.sample = problem, sample
        self.taken: list[Nominee] = []
        self._held = {nominee.proposal.topic or nominee.text: nominee for nominee in held}

    def take(self, proposals: Iterable[Proposal]) -> list[Nominee]:
        nominees = list(filter(None, map(self._nominee, proposals)))
        self.taken += nominees
        return nominees

    def take_successors(self, nominees: Iterable[Nominee], scopes: Sequence[Set[int]]) -> None:
        """Those that have the cells of a rule which failed, and no other version yet."""
        topics = {nominee.proposal.topic for nominee in self.taken} | self._held.keys()
        self.taken += [n for n in nominees if set(n.cells) in scopes and n.proposal.topic not in topics]

    def take_if_new(
        self, proposals: Iterable[Proposal], family: str, decided: Mapping[int, Set[int]]
    ) -> bool:
        """Strongest first, those that catch what the earlier ones miss. Says whether there were too many."""
        nominees = list(filter(None, map(self._nominee, proposals)))
        # A rule for a rare kind of row stays while it holds, though this sample may have too few to show it.
        for held in self._held.values():
            restated = any(set(held.cells) <= {key, *values} for key, values in decided.items())
            if held.family == family and " or " in held.text and not restated:
                nominees += [held] * self._holds(held, FEW_EXCEPTIONS * held.chance)
        catches = [(nominee, self._catches(nominee)) for nominee in nominees]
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
        """Some rules stay though they were not found again, unless they are restated."""
        formulas = [set(nominee.cells) for nominee in self.taken if nominee.family == "identity"]
        values = {nominee.cells[-1] for nominee in self.taken if nominee.family == "dependency"}
        values.update(*decided.values())
        for held in self._held.values():
            if held.family == "identity":
                new = not any(held.proposal.target in cells for cells in formulas)
                lately = held.expression.holds(self.sample.rows[-LATEST:]).mean() >= 1 - FEW_EXCEPTIONS
                stays = new if self._holds(held, FEW_EXCEPTIONS) else bool(lately)
            elif held.family == "dependency":
                new = held.cells[-1] not in values and not any(set(held.cells) <= cells for cells in formulas)
                stays = new and self._holds(held, FEW_EXCEPTIONS)
            else:
                stays = held.proposal.lasting and all(held.text != other.text for other in self.taken)
            self.taken += [held] * stays

    def _nominee(self, proposal: Proposal) -> Nominee | None:
        """The version that is held stays, unless the new one is clearly better."""
        held = self._held.pop(proposal.topic or proposal.text, None)
        if held and held.text == proposal.text:
            return held
        try:
            nominee = Nominee.of(self.problem, proposal)
        except InputError:  # as when a product of declared integers could overflow
            return None
        nominee.trials, nominee.exceptions = self._counts(nominee)
        caught = int(self._catches(nominee).sum()) if proposal.chance is None else 0
        nominee.chance = caught / nominee.trials if proposal.chance is None else proposal.chance
        if not held or self._counts(held)[1] > nominee.exceptions:
            return nominee
        if nominee.family == "range":
            column = next(column for column in self.sample.columns if column.cell == proposal.target)
            return nominee if _has_moved(nominee, held, column.wanders) else held
        return nominee if caught and self._catches(held).sum() < _AS_GOOD * caught else held

    def _counts(self, nominee: Nominee) -> tuple[int, int]:
        tried, broken = nominee.judge(self.sample.rows, np.ones(self.sample.size, bool))
        return int(np.count_nonzero(tried)), int(np.count_nonzero(broken))

    def _holds(self, held: Nominee, share: float) -> bool:
        """On the sample alone, whatever it remembers."""
        trials, exceptions = self._counts(Nominee.of(self.problem, held.proposal) if held.memory else held)
        return exceptions <= share * trials

    def _catches(self, nominee: Nominee, cell: int | None = None) -> np.ndarray:
        """By default the cell is its target."""
        rows, cells = self.sample.rows, nominee.expression.cells
        cell = nominee.proposal.target if cell is None else cell
        swapped = rows[self.sample.shuffle, cell]
        return nominee.expression.form.broken(
            lambda slot: swapped if cells[slot] == cell else rows[:, cells[slot]], regular=False
        )


def _has_moved(found: Nominee, held: Nominee, wanders: bool) -> bool:
    """Far out, as wandering values use up their margin; or far in, if the held one came from a few rows.

    Later it never moves in, since the sample may be one season of a longer history.
    """
    new, old = found.fence[1], held.fence[1]
    if new > old:
        return wanders and new - old > abs(old)
    return found.trials >= _FAR * held.trials and old > 0 and _FAR * new <= old
