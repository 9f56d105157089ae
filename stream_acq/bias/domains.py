"""What a variable's domain allows, and the constants worth trying on a range of values."""

import math
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from stream_acq.problem import Variable
from stream_acq.problem.values import EXACT

BOUNDS = ("<=", ">=", "!=", "==")

_MOST_BEYOND = 24
_MANTISSAS = (10, 12, *range(15, 100, 5))
_ROUND = sorted(
    {0.0} | {float(f"{sign}{m}e{power}") for sign in "+-" for m in _MANTISSAS for power in range(-3, 6)}
)


class Span(NamedTuple):
    """The values that a term can take. The ends are inclusive, and infinite for an open domain."""

    low: float
    high: float
    whole: bool = True


def levels(variable: Variable) -> float:
    """The number of values in the domain."""
    return math.inf if not is_discrete(variable) else variable.high - variable.low + 1


def is_number(variable: Variable) -> bool:
    """Whether sums and differences of the variable mean anything."""
    return variable.kind in ("int", "bool", "real") and not variable.is_long


def is_ordered(variable: Variable) -> bool:
    return variable.kind not in ("category", "text")


def is_discrete(variable: Variable) -> bool:
    return not (variable.is_endless or variable.is_long)


def is_binary(variable: Variable) -> bool:
    return levels(variable) == 2


def is_quantity(variable: Variable) -> bool:
    """Whether differences of the variable say more than comparisons do."""
    return is_number(variable) and levels(variable) > 2


def domain(variable: Variable) -> tuple:
    return variable.kind, variable.low, variable.high, variable.values, variable.inferred


def grouped(variables: Iterable[Variable], key: Callable[[Variable], Hashable]) -> list[list[Variable]]:
    groups: dict[Hashable, list[Variable]] = {}
    for variable in variables:
        groups.setdefault(key(variable), []).append(variable)
    return list(groups.values())


def comparable(variables: Iterable[Variable]) -> list[list[Variable]]:
    """Numbers compare with numbers, times with times, and categories with those that list the same values."""
    return grouped(variables, lambda v: v.values or ("number" if is_number(v) else v.kind))


def constants(relation: str, span: Span, most: int) -> list[float]:
    """The ascending k for which `term <relation> k` can both hold and fail, and which no bound restates."""
    if relation in ("==", "!=") and not span.whole:
        return []
    return [
        k
        for k in _grid(span, most)
        if (k > span.low or relation == "<=") and (k < span.high or relation == ">=")
    ]


def outer_constants(relation: str, span: Span) -> list[float]:
    """Bounds at and beyond an end of values that have only been seen: that end is no law, and may move."""
    low, high, whole = span
    if relation not in ("<=", ">=") or not math.isfinite(high - low):
        return []
    if relation == "<=":
        end, beyond = high, Span(high, 2 * high - low, whole)
    else:
        end, beyond = low, Span(max(2 * low - high, 0) if low >= 0 else 2 * low - high, low, whole)
    # The extreme of a sample of reals is an accident.
    return [*([end] if whole else []), *_grid(beyond, _MOST_BEYOND)]


@lru_cache(maxsize=256)
def _grid(span: Span, most: int) -> list[float]:
    """Every value of a span of up to `most` integers. Otherwise round numbers: about `most` evenly spaced
    ones, those with few digits (as limits usually have), and the middle (as a balanced sum has)."""
    low, high, whole = span
    if whole and high - low < most:
        return list(range(int(low), int(high) + 1))
    grid = set(_ROUND)
    if 1e-300 < high - low < 1e300:
        power = math.floor(math.log10((high - low) / most))
        step = next(m for m in (1, 2, 5, 10) if m * 10.0**power * most >= high - low)
        size = step * 10.0**power
        multiples = range(math.floor(low / size), math.ceil(high / size) + 1)
        grid.update(float(f"{multiple * step}e{power}") for multiple in multiples)
        grid.update([(low + high) / 2] if whole else [])
    return sorted(k for k in grid if low <= k <= high and abs(k) <= EXACT and (not whole or k == int(k)))
