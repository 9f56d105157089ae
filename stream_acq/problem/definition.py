"""The types that describe a problem."""

import keyword
import math
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from bn_batch.common.spelling import element_name, is_number, spelling_key, tidy
from stream_acq.problem import checks
from stream_acq.problem.checks import Field, FieldError
from stream_acq.problem.origin import Origin
from stream_acq.problem.values import EXACT, text_code

_RESERVED = frozenset({"abs", "all", "alldifferent", "any", "max", "min", "range", "sum", "timedelta"})


@dataclass(frozen=True)
class Variable:
    """A scalar or an array. In a row of numbers, a category is its place in `values`.

    `low` and `high` are inclusive. Left out, they are 0 and 1, or what the type allows. An `optional`
    variable may be missing. If it is `inferred`, its domain and `optional` only say what has been seen: any
    other value of its type may come, or none.

    >>> grid = Variable("grid", low=1, high=9, shape=(9, 9))
    >>> grid.size, grid.cell_name((0, 8))
    (81, 'grid[0,8]')
    >>> Variable("site", "category", values=("north", "south")).code("south")
    1
    """

    name: str
    kind: Literal["int", "bool", "category", "real", "time", "clock", "text"] = "int"
    low: float = math.nan
    high: float = math.nan
    shape: tuple[int, ...] = ()
    values: tuple[str, ...] = ()
    optional: bool = False
    inferred: bool = False
    day_first: bool | None = None  # how a time reads 01/02/2024, where the data does not show it
    axes: tuple[tuple[str, ...], ...] = ()  # the names along each axis of an array, if they have any
    heading: str = ""  # how those make a column's name, as "{}_{}"; by default as `shift[Alice,Mon]`
    # Its "shape" and "domain" at any size, as expressions in the problem's `sizes`.
    general: dict[str, list[str]] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        _settle(self, shape=_as_tuple(self.shape), values=_as_tuple(self.values))
        if self.axes != ():
            axes = checks.checked_axes(self)
            _settle(self, axes=axes, shape=tuple(map(len, axes)))
        categories = len(self.values) if isinstance(self.values, tuple) else 0
        widest = (-math.inf, math.inf) if self.is_endless else (0, categories - 1 if categories else 1)
        for end, default in zip(("low", "high"), widest, strict=True):
            if isinstance(value := getattr(self, end), float) and math.isnan(value):
                _settle(self, **{end: default})
        checks.check_variable(self)
        number = float if self.is_endless else int
        _settle(self, low=number(self.low), high=number(self.high), shape=tuple(map(int, self.shape)))

    @property
    def size(self) -> int:
        """The number of its cells: 1 for a scalar."""
        return math.prod(self.shape)

    @property
    def is_endless(self) -> bool:
        """Whether its values cannot be listed."""
        return self.kind in ("real", "time", "clock", "text")

    @property
    def is_time(self) -> bool:
        """Whether it is a moment or a time of day."""
        return self.kind in ("time", "clock")

    @property
    def is_long(self) -> bool:
        """An integer too long for a float64. Rows keep the order among such values, but round them."""
        return self.kind == "int" and max(-self.low, self.high) > EXACT

    def cell_name(self, position: tuple[int, ...]) -> str:
        """The name of the column that holds this element."""
        if not self.axes:
            return element_name(self.name, position)
        names = [axis[index] for axis, index in zip(self.axes, position, strict=True)]
        if not self.heading:
            return f"{self.name}[{','.join(names)}]"
        return "".join(map(str.__add__, self.heading.split("{}"), [*names, ""], strict=False))

    def code(self, text: str) -> int:
        """What stands for a category or a text in a row."""
        text = tidy(text)
        return self.codes[text] if text in self.codes else text_code(text)

    @cached_property
    def codes_by_key(self) -> dict[str, int]:
        """Each category's code, by its `spelling_key`, which passes over letter case."""
        return {spelling_key(value): code for code, value in enumerate(self.values)}

    @cached_property
    def codes(self) -> dict[str, int]:
        """Each category's code, by its tidied text."""
        return {tidy(value): code for code, value in enumerate(self.values)}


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
    p0: float = 0.01
    p1: float = 0.1
    alpha: float = 1e-6
    beta: float = 1e-6
    # bayes
    smoothing: float = 0.01
    kappa: float = 20.0
    # None: summarise rejections only for a bias of more than 100,000 candidates
    summarise_rejections: bool | None = None

    def __post_init__(self) -> None:
        _settle(
            self,
            **{name: value.item() for name, value in vars(self).items() if isinstance(value, np.generic)},
        )
        checks.check_rule(self)


class Bounds(NamedTuple):
    """Each cell's domain, and the range that lies in all of them."""

    low: np.ndarray
    high: np.ndarray
    whole: np.ndarray  # False for a real, a time or a text
    shared_low: float
    shared_high: float


@dataclass(frozen=True)
class Problem:
    """What to learn: the variables of one example, the candidates, and the test that decides them.

    `bias` holds the `[[bias]]` tables of a problem file; none means every family that suits the variables.

    >>> variables = [Variable("start", low=0, high=23, shape=(2,)), Variable("night shift", "bool")]
    >>> problem = Problem("jobs", variables, bias=[{"family": "compare", "relations": ["<="]}])
    >>> [cell.symbol for cell in problem.cells]
    ['start[0]', 'start[1]', 'night_shift']
    """

    name: str
    variables: tuple[Variable, ...]
    bias: tuple[dict[str, Any], ...] = ()
    test: Rule = field(default_factory=Rule)
    origin: Origin | None = field(default=None, compare=False, repr=False)
    sizes: dict[str, int] = field(default_factory=dict, hash=False)  # constants that rules of any size name
    # If each example is a whole schedule: how to read it. Its one variable is then that text.
    schedule: dict[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        _settle(self, variables=_as_tuple(self.variables), bias=_as_tuple(self.bias))
        if not isinstance(self.variables, tuple) or not all(isinstance(v, Variable) for v in self.variables):
            raise FieldError(("variables",), "must be a list of Variable; for a dict, use problem_from_dict")
        if not isinstance(self.test, Rule):
            raise FieldError(("test",), "must be a Rule; for a dict, use problem_from_dict")
        checks.check_problem(self)

    def error(self, field: Field, reason: str) -> FieldError:
        """An error about a field such as `("bias", 0, "arity")`, with its file and line if it has them."""
        return FieldError(field, reason, self.origin.place(field) if self.origin else "")

    @cached_property
    def symbols(self) -> dict[str, str]:
        """Each variable's name, mapped to the Python identifier that stands for it in constraints."""
        wanted = {variable.name: _identifier(variable.name) for variable in self.variables}
        taken = {name for name, symbol in wanted.items() if name == symbol}
        for name, symbol in wanted.items():
            if name != symbol:
                wanted[name] = _claimed(symbol, taken)
        return wanted

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """The columns of an example, in declared, row-major order."""
        cells, taken = [], set(self.symbols.values())
        for variable in self.variables:
            for position in np.ndindex(variable.shape):
                name = variable.cell_name(position)
                if variable.axes:
                    symbol = _claimed(_identifier(name), taken)
                else:
                    symbol = element_name(self.symbols[variable.name], position)
                cells.append(Cell(name, symbol, variable, position))
        return tuple(cells)

    @cached_property
    def places(self) -> dict[str, int]:
        """Each cell's column number, by its symbol."""
        return {cell.symbol: column for column, cell in enumerate(self.cells)}

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """Each variable's column numbers, in the variable's own shape."""
        ends = np.cumsum([variable.size for variable in self.variables])
        return {
            variable.name: np.arange(end - variable.size, end).reshape(variable.shape)
            for variable, end in zip(self.variables, ends, strict=True)
        }

    @cached_property
    def bounds(self) -> Bounds:
        """Each cell's domain, as arrays."""
        domains = np.array([(v.low, v.high, not v.is_endless) for v in self.variables], np.float64)
        low, high, whole = np.repeat(domains, [v.size for v in self.variables], axis=0).T.copy()
        return Bounds(low, high, whole.astype(bool), float(low.max()), float(high.min()))

    @cached_property
    def has_numbered_categories(self) -> bool:
        """If so, a number given for a category is its text and not its code."""
        return any(is_number(value) for variable in self.variables for value in variable.values)

    @cached_property
    def dtype(self) -> np.dtype:
        """The smallest type that holds every value in the domains.

        Examples that leave an inferred domain come as float64.
        """
        reach = max(max(-variable.low, variable.high + 1) for variable in self.variables)
        if reach > 2**31 or any(variable.is_endless or variable.optional for variable in self.variables):
            return np.dtype(np.float64)
        return np.min_scalar_type(-int(reach))


def _settle(frozen: object, **values: Any) -> None:
    vars(frozen).update(values)


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _claimed(symbol: str, taken: set[str]) -> str:
    while symbol in taken:
        symbol += "_"
    taken.add(symbol)
    return symbol


def _identifier(name: str) -> str:
    # Python itself reads identifiers in NFKC.
    letters = "".join(c if f"_{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", name))
    symbol = re.sub(r"^__+", "_", letters)
    if not symbol.isidentifier():
        symbol = f"_{symbol}"
    return f"{symbol}_" if keyword.iskeyword(symbol) or symbol in _RESERVED else symbol
