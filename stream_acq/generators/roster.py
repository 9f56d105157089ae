"""A week on a ward: `shift[nurse,day]` is off, early, late or night."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from stream_acq.generators.base import Benchmark
from stream_acq.problem import Problem, Variable

NURSES, DAYS = 6, 7
SHIFTS = ("off", "early", "late", "night")
OFF, EARLY, LATE, NIGHT = range(4)
_BY_DAY, _BY_NURSE = 1, 2  # the axis that is counted, in an array of rosters
# The rules that count: the axis, the shift, and the fewest and the most allowed.
_QUOTAS = {
    "early-cover": (_BY_DAY, EARLY, 1, NURSES),
    "late-cover": (_BY_DAY, LATE, 1, NURSES),
    "night-cover": (_BY_DAY, NIGHT, 1, NURSES),
    "one-night-nurse": (_BY_DAY, NIGHT, 0, 1),
    "day-off": (_BY_NURSE, OFF, 1, DAYS),
    "two-nights-at-most": (_BY_NURSE, NIGHT, 0, 2),
}
_REST = "rest-after-night"
_BIAS = (
    {"family": "count", "over": ["rows", "columns"], "relations": ["<=", ">="]},
    {"family": "implication", "pairs": "adjacent", "relations": ["!="]},
)


class Roster(Benchmark):
    can_drop_rules = True

    def __init__(self, seed: int) -> None:
        variable = Variable("shift", "category", 0, len(SHIFTS) - 1, (NURSES, DAYS), SHIFTS)
        self.problem = Problem("roster", (variable,), _BIAS)

    @property
    def rules(self) -> dict[str, list[str]]:
        rules = {
            name: _counts(axis, shift, [f">= {fewest}" if fewest else f"<= {most}"])
            for name, (axis, shift, fewest, most) in _QUOTAS.items()
        }
        rules[_REST] = [
            f'shift[{nurse},{day}] != "night" or shift[{nurse},{day + 1}] != "early"'
            for nurse, day in product(range(NURSES), range(DAYS - 1))
        ]
        return rules

    def _consequences(self) -> Iterator[str]:
        """Looser quotas, the room that the quotas of other shifts leave, and no two night nurses."""
        for axis, length in ((_BY_DAY, NURSES), (_BY_NURSE, DAYS)):
            possible = self._possible_lines(axis, length)
            for shift in range(len(SHIFTS)):
                most = (possible == shift).sum(axis=1).max()
                yield from _counts(axis, shift, [f"<= {k}" for k in range(most, length)])
        if "one-night-nurse" not in self.dropped:
            for nurse, day in product(range(NURSES - 1), range(DAYS)):
                yield f'shift[{nurse},{day}] != "night" or shift[{nurse + 1},{day}] != "night"'

    def satisfied(self, rows: np.ndarray) -> np.ndarray:
        rosters = rows.reshape(-1, NURSES, DAYS)
        holds = self._unrested(rosters[:, :, :-1], rosters[:, :, 1:]).sum(axis=(1, 2)) == 0
        for axis in (_BY_DAY, _BY_NURSE):
            holds &= self._within_quotas(axis, np.moveaxis(rosters, axis, -1)).all(axis=1)
        return holds

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Choose day after day among the well-staffed days that may follow, then check each nurse's week."""
        days = self._possible_lines(_BY_DAY, NURSES)
        rosters = np.empty((n, NURSES, DAYS), np.int8)
        for day in range(DAYS):
            waiting = np.arange(n)
            while len(waiting):
                rosters[waiting, :, day] = drawn = days[rng.integers(len(days), size=len(waiting))]
                unrested = self._unrested(rosters[waiting, :, day - 1], drawn).any(axis=1)
                waiting = waiting[unrested & (day > 0)]
        return rosters[self._within_quotas(_BY_NURSE, rosters).all(axis=1)].reshape(-1, NURSES * DAYS)

    def _unrested(self, today: np.ndarray, tomorrow: np.ndarray) -> np.ndarray:
        return (today == NIGHT) & (tomorrow == EARLY) & (_REST not in self.dropped)

    def _within_quotas(self, axis: int, lines: np.ndarray) -> np.ndarray:
        holds = np.ones(lines.shape[:-1], bool)
        for name, (counted, shift, fewest, most) in _QUOTAS.items():
            if counted == axis and name not in self.dropped:
                count = (lines == shift).sum(axis=-1)
                holds &= (fewest <= count) & (count <= most)
        return holds

    def _possible_lines(self, axis: int, length: int) -> np.ndarray:
        lines = np.indices((len(SHIFTS),) * length, np.int8).reshape(length, -1).T
        return lines[self._within_quotas(axis, lines)]


def _counts(axis: int, shift: int, bounds: Iterable[str]) -> list[str]:
    names = np.array([[f"shift[{nurse},{day}]" for day in range(DAYS)] for nurse in range(NURSES)])
    lines = names.T if axis == _BY_DAY else names
    return [f'[{", ".join(line)}].count("{SHIFTS[shift]}") {bound}' for bound in bounds for line in lines]
