"""The types that describe a problem."""

import keyword
import math
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

_RESERVED = frozenset({"abs", "all", "alldifferent", "any", "max", "min", "range", "sum"})


@dataclass(frozen=True)
class Variable:
    """A scalar or an array. `low` and `high` are inclusive; a category is stored as its place in `values`."""

    name: str
    kind: Literal["int", "bool", "category", "real"] = "int"
    low: float = 0
    high: float = 1
    shape: tuple[int, ...] = ()
    values: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Cell:
    """One column of an example: a scalar variable, or one element of an array."""

    name: str  # as users write it: `Night shift[2]`
    symbol: str  # as constraints write it: `Night_shift[2]`
    variable: Variable
    position: tuple[int, ...]


@dataclass(frozen=True)
class Rule:
    """The `[test]` table of a problem file."""

    rule: Literal["auto", "counts", "wald", "bayes"] = "auto"
    # auto
    error_rate: float = 0.01
    noise: float | None = None
    # counts
    accept: int = 50
    reject: int = 1
    # wald
    p0: float = 0.1
    p1: float = 0.4
    alpha: float = 1e-6
    beta: float = 1e-6
    # bayes
    smoothing: float = 0.01
    kappa: float = 20.0
    # None: summarise rejections only for a bias of more than 100,000 candidates
    summarise_rejections: bool | None = None


@dataclass(frozen=True)
class Problem:
    """`bias` holds the `[[bias]]` tables as written; none means every family that suits the variables."""

    name: str
    variables: tuple[Variable, ...]
    bias: tuple[dict[str, Any], ...] = ()
    test: Rule = field(default_factory=Rule)

    @cached_property
    def symbols(self) -> dict[str, str]:
        """Each variable's name, mapped to the Python identifier that stands for it in constraints."""
        wanted = {variable.name: _identifier(variable.name) for variable in self.variables}
        taken = {name for name, symbol in wanted.items() if name == symbol}
        for name, symbol in wanted.items():
            if name != symbol:
                while symbol in taken:
                    symbol += "_"
                taken.add(symbol)
                wanted[name] = symbol
        return wanted

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """The columns of an example, in declared, row-major order."""
        cells = []
        for variable in self.variables:
            symbol = self.symbols[variable.name]
            for position in np.ndindex(variable.shape):
                index = f"[{','.join(map(str, position))}]" if position else ""
                cells.append(Cell(variable.name + index, symbol + index, variable, position))
        return tuple(cells)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each variable's column numbers, in the variable's own shape."""
        ends = np.cumsum([variable.size for variable in self.variables])
        return {
            variable.name: np.arange(end - variable.size, end).reshape(variable.shape)
            for variable, end in zip(self.variables, ends, strict=True)
        }

    @cached_property
    def dtype(self) -> np.dtype:
        """The smallest type that holds every value of an example."""
        if any(variable.kind == "real" for variable in self.variables):
            return np.dtype(np.float64)
        reach = max(max(-variable.low, variable.high + 1) for variable in self.variables)
        return np.min_scalar_type(-int(reach))


def _identifier(name: str) -> str:
    # Python itself reads identifiers in NFKC.
    letters = "".join(c if f"_{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", name))
    symbol = re.sub(r"^__+", "_", letters)
    if not symbol.isidentifier():
        symbol = f"_{symbol}"
    return f"{symbol}_" if keyword.iskeyword(symbol) or symbol in _RESERVED else symbol
