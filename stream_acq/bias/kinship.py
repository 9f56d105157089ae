"""Variables that belong together, such as the marks of a ruler among the other columns of a table."""

import re

from stream_acq.bias.domains import is_discrete
from stream_acq.problem import Problem, Variable

_SHARED = 0.7  # of the values that either of two like variables has
_NUMBERED = re.compile(r"(.*?)\d+")


def kindred(problem: Problem) -> list[list[Variable]]:
    """Arrays of about one range, and runs of neighbouring scalars that are alike in type, range and name."""
    arrays: list[list[Variable]] = []
    runs: list[list[Variable]] = []
    for before, variable in zip((None, *problem.variables), problem.variables, strict=False):
        if variable.shape:
            if alike := [group for group in arrays if _have_one_range(group[0], variable)]:
                alike[0].append(variable)
            else:
                arrays.append([variable])
        elif before and not before.shape and _are_alike(before, variable):
            runs[-1].append(variable)
        else:
            runs.append([variable])
    return [*arrays, *runs]


def is_numbered(variable: Variable) -> bool:
    return bool(stem(variable))


def _are_alike(one: Variable, other: Variable) -> bool:
    """Numbered columns belong together whatever their ranges, as the first and the last mark of a ruler."""
    if stem(one) or stem(other):
        return (stem(one), one.kind) == (stem(other), other.kind)
    return _have_one_range(one, other)


def _have_one_range(one: Variable, other: Variable) -> bool:
    if (one.kind, one.values) != (other.kind, other.values):
        return False
    if not (is_discrete(one) and is_discrete(other)):
        return True
    lows, highs = sorted((one.low, other.low)), sorted((one.high, other.high))
    return highs[0] - lows[1] + 1 >= _SHARED * (highs[1] - lows[0] + 1)


def stem(variable: Variable) -> str:
    """`m` of `m3`; nothing if the name is not numbered."""
    numbered = _NUMBERED.fullmatch(variable.name)
    return numbered[1] if numbered else ""
