"""A fitted rule under test, and how it is stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType

import msgspec
import numpy as np

from stream_acq.expression import Expression, parse
from stream_acq.expression.evaluation import surely
from stream_acq.problem import Problem
from stream_acq.records.memory import Memory
from stream_acq.records.proposal import Proposal

MOST_LISTED = 20_000  # entries of a dependency in a model
_RELATIONS = {
    "identity": "==",
    "conditional": "or",
    "dependency": "decides",
    "key": "unique",
    "presence": "is",
    "range": "<=",
    "list": "in",
}


@dataclass(eq=False)
class Nominee:
    """`chance` is how often a trial would break it if it were no rule; 0 for a guard, which has no such rate.

    `trials` and `exceptions` are those of the rows that nominated it.
    """

    proposal: Proposal
    expression: Expression
    memory: Memory | None
    chance: float = 0.0
    trials: int = 0
    exceptions: int = 0

    @classmethod
    def of(cls, problem: Problem, proposal: Proposal) -> Nominee:
        expression = parse(proposal.text, problem)
        key_cells = len(expression.cells) - (proposal.family == "dependency")
        return cls(proposal, expression, Memory(key_cells) if expression.across_rows else None)

    @property
    def text(self) -> str:
        return self.proposal.text

    @property
    def family(self) -> str:
        return self.proposal.family

    @property
    def relation(self) -> str:
        return ">=" if self.family == "range" and ">=" in self.text else _RELATIONS[self.family]

    @property
    def cells(self) -> tuple[int, ...]:
        """A dependency's value comes last."""
        cells = self.expression.cells
        return cells if self.memory is None else tuple(cells[a.value] for a in self.expression.form.tree.args)

    @cached_property
    def fence(self) -> tuple[int, float]:
        """Of a range: a sign, and the most that its cell times the sign may be."""
        sign = 1 if self.relation == "<=" else -1
        return sign, sign * float(self.text.rpartition(" ")[2])

    @property
    def cost(self) -> float:
        return self.proposal.cost

    def judge(
        self, rows: np.ndarray, solutions: np.ndarray, *, filled: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which of the next rows try it, and which break it. Its memory takes in the solutions.

        `filled` promises that none of its cells is missing.
        """
        if self.memory is None:
            form, cells = self.expression.form, self.expression.cells
            broken = form.broken(lambda slot: rows[:, cells[slot]], regular=False)
            if filled and "/" not in form.operators:
                return np.ones(len(rows), bool), broken
            return broken | surely(form.tree, True, lambda slot: rows[:, cells[slot]]), broken
        values = rows[:, self.cells]
        if self.family == "dependency":
            return self.memory.visit(values[:, :-1], values[:, -1], solutions)
        known, _ = self.memory.visit(values, np.zeros(len(rows)), solutions)
        return ~np.isnan(values).any(axis=1), known

    def table(self, names: Mapping[int, str] = MappingProxyType({})) -> list[list[float | str]] | None:
        """A dependency's `[key..., value]` entries as codes, or as their `names` where they have one."""
        if self.memory is None or self.family != "dependency":
            return None
        entries = self.memory.entries()[:MOST_LISTED]
        entries = entries[np.lexsort(entries.T[::-1])].tolist()
        return [[names.get(code, code) for code in entry] for entry in entries]


def can_break(nominees: Iterable[Nominee], rows: np.ndarray) -> bool:
    """Rows of whole numbers are complete and within their domains, which is all that some rules ask."""
    return any(rows.dtype == np.float64 or not nominee.proposal.of_domains for nominee in nominees)


def judge(nominees: Sequence[Nominee], rows: np.ndarray, solutions: np.ndarray) -> np.ndarray:
    """`Nominee.judge` for all of them, as flags of shape `(2, nominees, rows)`: tried, then broken."""
    flags = np.zeros((2, len(nominees), len(rows)), bool)
    flags[0] = True
    if not can_break(nominees, rows):
        return flags
    within_domains = rows.dtype != np.float64
    rows = np.asfortranarray(rows, np.float64)
    present = rows == rows
    gaps = set(np.flatnonzero(~present.all(axis=0)).tolist())
    reach = {1: np.fmax.reduce(rows, initial=-np.inf), -1: -np.fmin.reduce(rows, initial=np.inf)}
    for place, nominee in enumerate(nominees):
        filled, cell = gaps.isdisjoint(nominee.expression.cells), nominee.proposal.target
        if nominee.family == "range" and reach[nominee.fence[0]][cell] <= nominee.fence[1]:
            flags[0, place] = present[:, cell]
        elif not (
            nominee.proposal.of_domains and (within_domains or (filled and nominee.family == "presence"))
        ):
            flags[0, place], flags[1, place] = nominee.judge(rows, solutions, filled=filled)
    return flags


def revived(problem: Problem, text: str) -> Nominee | None:
    """A dependency or a key from its text alone. It knows no keys yet."""
    family = {"decides": "dependency", "unique": "key"}.get(text.partition("(")[0])
    if family is None:
        return None
    return Nominee.of(problem, Proposal(text, family, target=-1))


def save(nominees: Sequence[Nominee]) -> dict[str, np.ndarray]:
    described = [(n.proposal, n.chance, n.trials, n.exceptions) for n in nominees]
    arrays = {f"memory_{place}": n.memory.save() for place, n in enumerate(nominees) if n.memory}
    return arrays | {"nominees": np.frombuffer(msgspec.json.encode(described), np.uint8)}


def load(problem: Problem, arrays: Mapping[str, np.ndarray]) -> list[Nominee]:
    described = msgspec.json.decode(arrays["nominees"].tobytes(), type=list[tuple[Proposal, float, int, int]])
    nominees = []
    for place, (proposal, chance, trials, exceptions) in enumerate(described):
        nominee = Nominee.of(problem, proposal)
        nominee.chance, nominee.trials, nominee.exceptions = chance, trials, exceptions
        if nominee.memory:
            nominee.memory.load(arrays[f"memory_{place}"])
        nominees.append(nominee)
    return nominees
