"""Sets of numbers, as ascending closed intervals with gaps between them."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

Values = tuple[tuple[Any, Any], ...]
EVERYTHING: Values = ((-math.inf, math.inf),)
NOT_ZERO: Values = ((-math.inf, -1), (1, math.inf))


def satisfying(relation: str, bound: float, *, real: bool = False) -> Values:
    """The integers, or the floats, that stand in `relation` to `bound`."""
    if real:
        below, above = math.nextafter(bound, -math.inf), math.nextafter(bound, math.inf)
        floor = ceiling = bound
    else:
        floor, ceiling = math.floor(bound), math.ceil(bound)
        below, above = ceiling - 1, floor + 1
    if relation == "!=":
        return ((-math.inf, below), (above, math.inf)) if floor == ceiling else EVERYTHING
    low = {"==": ceiling, ">=": ceiling, ">": above}.get(relation, -math.inf)
    high = {"==": floor, "<=": floor, "<": below}.get(relation, math.inf)
    return ((low, high),) if low <= high else ()


def after(value: Any, real: bool) -> Any:
    return math.nextafter(value, math.inf) if real else value + 1


def points(numbers: Iterable[float], real: bool) -> Values:
    values: list[tuple[Any, Any]] = []
    for number in sorted({n if real else int(n) for n in numbers if real or n == int(n)}):
        low = values.pop()[0] if values and after(values[-1][1], real) == number else number
        values.append((low, number))
    return tuple(values)


def complement(values: Values, real: bool) -> Values:
    lows = [-math.inf, *(after(high, real) for _, high in values)]
    highs = [*(-after(-low, real) for low, _ in values), math.inf]
    return tuple(
        (a, b) for a, b in zip(lows, highs, strict=True) if a < math.inf and b > -math.inf and a <= b
    )


def intersection(first: Values, second: Values) -> Values:
    return tuple((max(a, c), min(b, d)) for a, b in first for c, d in second if a <= d and c <= b)


def covers(values: Values, low: float, high: float) -> bool:
    return any(a <= low and high <= b for a, b in values)


@lru_cache(maxsize=4096)
def negated(values: Values) -> Values:
    return tuple((-high, -low) for low, high in reversed(values))


def with_either_sign(values: Values) -> Values:
    """The numbers whose absolute value is in `values`."""
    positive = intersection(values, ((0, math.inf),))
    negative = negated(positive)
    if positive and positive[0][0] == 0:
        return (*negative[:-1], (negative[-1][0], positive[0][1]), *positive[1:])
    return negative + positive


def size(values: Values) -> float:
    """How many integers it holds."""
    return sum(high - low + 1 for low, high in values)


def members(values: Values) -> list[int]:
    return [value for low, high in values for value in range(low, high + 1)]
