"""Columns that hold a part of a date. A file shows only the stretch of them that it happens to cover."""

import re
from typing import NamedTuple

from stream_acq.problem.definition import Problem, Variable


class DatePart(NamedTuple):
    low: int
    high: int
    slow: bool  # a whole file may not see all its values


_YEAR = DatePart(1900, 2100, slow=True)
_PARTS = {
    "year": _YEAR,
    "quarter": DatePart(1, 4, slow=True),
    "month": DatePart(1, 12, slow=True),
    "week": DatePart(0, 53, slow=True),
    "day": DatePart(1, 31, slow=False),
    "hour": DatePart(0, 23, slow=False),
    "minute": DatePart(0, 59, slow=False),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_OF_AN_AMOUNT = {"per", "a", "age"}  # as in trips_per_day


def date_parts(problem: Problem) -> dict[str, DatePart]:
    """The inferred integers that are named and valued like one, if the table has a year or a time.

    >>> columns = {"order_year": 2024, "Month": 3, "trips_per_day": 3, "day": 40}
    >>> variables = [Variable(name, low=k, high=k, inferred=True) for name, k in columns.items()]
    >>> list(date_parts(Problem("trips", variables)))
    ['order_year', 'Month']
    """
    parts = {variable.name: part for variable in problem.variables if (part := _part_of(variable))}
    dated = _YEAR in parts.values() or any(variable.kind == "time" for variable in problem.variables)
    return parts if dated else {}


def _part_of(variable: Variable) -> DatePart | None:
    *others, last = [word.lower() for word in _WORD.findall(variable.name)] or [""]
    part = _PARTS.get(last)
    if not part or variable.kind != "int" or not variable.inferred or _OF_AN_AMOUNT.intersection(others):
        return None
    return part if part.low <= variable.low and variable.high <= part.high else None
