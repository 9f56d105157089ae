"""One `[[bias]]` table as a family reads it: checked options, and room for its candidates."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from stream_acq.bias import layout
from stream_acq.bias.catalogue import MAX_CANDIDATES
from stream_acq.bias.vocabulary import RELATIONS, Vocabulary
from stream_acq.problem import Variable
from stream_acq.problem.checks import choices, is_integer, is_real
from stream_acq.problem.values import EXACT

MAX_LISTED = 20_000_000
MAX_OPERANDS = 1_000_000
MAX_OPTION_LENGTH = 10_000


class OverBudget(Exception):
    """A family asked the default bias for more room than it has."""


class Request:
    """A family reads its options, and calls `reserve` before it builds anything large.

    `number` is the table's place in the problem. A request with a `budget` comes from the default bias,
    and is `lean`: it wants no candidate that another default family states.
    It may keep to the variables `among`.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        table: Mapping[str, Any],
        *,
        number: int | None = None,
        budget: int | None = None,
        among: Collection[str] | None = None,
    ) -> None:
        self.vocabulary = vocabulary
        self.problem = vocabulary.problem
        self.table = table
        self.family: str = table["family"]
        self._field = () if number is None else ("bias", number)
        self.budget, self._among = budget, among
        self.lean = budget is not None

    def error(self, reason: str, *option: str) -> InputError:
        return self.problem.error((*self._field, *option), reason)

    def reserve(self, candidates: int, *, listed: int = 0, operands: int = 0) -> None:
        """Refuse a family too large to build. `listed` counts the entries of its tables, and `operands` the
        values that its sums, counts and other terms read from each example."""
        for amount, limit, unit in (
            (candidates, MAX_CANDIDATES, "candidates"),
            (listed, MAX_LISTED, "combinations of variables"),
            (operands, MAX_OPERANDS, "operands in its terms"),
        ):
            if self.budget is not None and amount > min(limit, self.budget):
                raise OverBudget
            if amount > limit:
                size = f"{amount:,}" if amount < 10**15 else f"about 1e{math.log10(amount):.0f}"
                raise self.error(
                    f"the family {self.family} would have {size} {unit} and the limit is {limit:,}; "
                    "name fewer `variables` or narrow its other options"
                )

    def variables(self, suits: Callable[[Variable], bool] = lambda _: True) -> list[Variable]:
        """The variables that suit the family, in declared order. Any that the table names has to suit it."""
        suitable = [variable for variable in self.problem.variables if suits(variable)]
        suitable = [variable for variable in suitable if self._among is None or variable.name in self._among]
        if "variables" not in self.table:
            return suitable
        names = set(self.items("variables", (), _is_text, "names of variables"))
        for name in sorted(names - {variable.name for variable in suitable}):
            if name in self.problem.columns:
                raise self.error(f"the type or domain of {name!r} does not suit {self.family}", "variables")
            remedy = choices(name, list(self.problem.columns)[:50])
            raise self.error(f"{shown(name)} is not a declared variable; {remedy}", "variables")
        return [variable for variable in suitable if variable.name in names]

    def cells(self, variables: Sequence[Variable]) -> np.ndarray:
        columns = [self.problem.columns[variable.name].ravel() for variable in variables]
        return np.concatenate(columns) if columns else np.empty(0, np.int64)

    def pairs(self, variables: Sequence[Variable]) -> tuple[np.ndarray, np.ndarray]:
        """The left and the right cells of all pairs, or of neighbours only if the option `pairs` says so."""
        if self.choice("pairs", ["all", "adjacent"]) == "adjacent":
            return layout.neighbours(layout.grids(self.problem, variables))
        cells = self.cells(variables)
        self.reserve(0, listed=math.comb(len(cells), 2))
        return layout.all_pairs(cells)

    def relations(self, default: Sequence[str], allowed: Sequence[str] = RELATIONS) -> list[str]:
        return self.choices("relations", default, allowed)

    def tests(self, relations: Sequence[str]) -> np.ndarray:
        """The tests that compare two terms directly."""
        return np.array([self.vocabulary.test(relation) for relation in relations])

    def constants(self) -> list[float] | None:
        """The constants that the table lists, ascending; None leaves them to the family."""
        return sorted(self.items("constants", (), _is_constant, "finite numbers")) or None

    def choices(self, option: str, default: Sequence[str], allowed: Collection[str]) -> list[str]:
        wanted = f"any of {_quoted(allowed)}"
        return self.items(option, default, lambda item: _is_text(item) and item in allowed, wanted)

    def choice(self, option: str, allowed: Sequence[str]) -> str:
        """One of `allowed`, by default the first."""
        value = self.table.get(option, allowed[0])
        if value not in allowed:
            raise self.error(f"use one of {_quoted(allowed)}, not {shown(value)}", option)
        return value

    def integers(self, option: str, default: Sequence[int], low: int, high: int = 2**31 - 1) -> list[int]:
        wanted = f"whole numbers from {low} to {high:,}"
        return [
            int(n) for n in self.items(option, default, lambda n: is_integer(n) and low <= n <= high, wanted)
        ]

    def items(self, option: str, default: Sequence, valid: Callable[[Any], bool], wanted: str) -> list:
        """An option that takes one value or a list of them, without repeats."""
        if option not in self.table:
            return list(default)
        value = self.table[option]
        items = value if isinstance(value, list | tuple | range) else [value]
        if not 0 < len(items) <= MAX_OPTION_LENGTH:
            raise self.error(f"give 1 to {MAX_OPTION_LENGTH:,} entries, not {len(items):,}", option)
        for item in items:
            if not valid(item):
                raise self.error(f"use {wanted}, not {shown(item)}", option)
        return list(dict.fromkeys(items))


def _is_text(item: object) -> bool:
    return isinstance(item, str)


def _is_constant(item: Any) -> bool:
    return is_real(item) and abs(item) <= EXACT


def _quoted(names: Collection[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
