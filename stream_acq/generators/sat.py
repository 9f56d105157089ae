"""Random 3-SAT, with solutions drawn uniformly."""

import math
import re

import numpy as np

from stream_acq.generators.base import Benchmark, check_range
from stream_acq.problem import Problem, Variable

# A clause maps each of its variables to the value that satisfies it.
Clause = dict[int, bool]
_MOST_WORDS = 1 << 14


class Sat(Benchmark):
    can_drop_rules = True

    def __init__(self, seed: int, variables: int = 50, clauses: int = 5) -> None:
        check_range("variables", variables, 4, 4000)
        # Each clause makes solutions rarer by an eighth, and they are found by trial.
        check_range("clauses", clauses, 1, min(64, 2 * variables))
        bias = ({"family": "clause", "arity": 3},)
        self.problem = Problem("sat", (Variable("x", "bool", 0, 1, (variables,)),), bias)
        rng = np.random.default_rng(seed)
        self.clauses: list[Clause] = []
        while len(self.clauses) < clauses:
            clause = {
                v: bool(rng.integers(2)) for v in sorted(rng.choice(variables, 3, replace=False).tolist())
            }
            if clause not in self.clauses:
                self.clauses.append(clause)

    @property
    def rules(self) -> dict[str, list[str]]:
        return {
            f"clause-{number}": [" or ".join(f"{'' if sign else 'not '}x[{v}]" for v, sign in clause.items())]
            for number, clause in enumerate(self.clauses)
        }

    @property
    def _held(self) -> list[Clause]:
        return [
            clause for number, clause in enumerate(self.clauses) if f"clause-{number}" not in self.dropped
        ]

    def implies(self, constraint: str) -> bool:
        denial = [{int(v): bool(negated)} for negated, v in re.findall(r"(not )?x\[(\d+)\]", constraint)]
        return not _satisfiable(denial + self._held)

    def satisfied(self, rows: np.ndarray) -> np.ndarray:
        holds = np.ones(len(rows), bool)
        for clause in self._held:
            holds &= (rows[:, list(clause)] == list(clause.values())).any(axis=1)
        return holds

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Try 64 assignments of the constrained variables in each word, and keep those that hold."""
        held = self._held
        words = min(math.ceil(n * (8 / 7) ** len(held) / 64), _MOST_WORDS)
        bits = {
            v: rng.bit_generator.random_raw(words) for v in sorted({v for clause in held for v in clause})
        }
        holds = ~np.zeros(words, np.uint64)
        for clause in held:
            holds &= np.bitwise_or.reduce([bits[v] if sign else ~bits[v] for v, sign in clause.items()])
        kept = np.flatnonzero(np.unpackbits(holds.view(np.uint8), bitorder="little"))[:n]
        rows = rng.integers(0, 2, (len(kept), self.problem.variables[0].size), np.int8)
        byte, bit = np.divmod(kept, 8)
        for v, column in bits.items():
            rows[:, v] = column.view(np.uint8)[byte] >> bit & 1
        return rows

    def _spoil(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Falsify one clause in each row, since flipping a variable at random seldom does."""
        held = self._held
        chosen = rng.integers(max(len(held), 1), size=len(rows))
        for number, clause in enumerate(held):
            rows[np.ix_(chosen == number, list(clause))] = np.logical_not(list(clause.values()))
        return rows


def _satisfiable(clauses: list[Clause]) -> bool:
    """DPLL: satisfy the shortest clause by one of its literals, or else by another."""
    if not clauses:
        return True
    shortest = min(clauses, key=len)
    if not shortest:
        return False
    variable, sign = next(iter(shortest.items()))
    return any(
        _satisfiable(
            [{v: s for v, s in c.items() if v != variable} for c in clauses if c.get(variable) != value]
        )
        for value in (sign, not sign)
    )
