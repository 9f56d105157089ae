"""The families by name, each with the options that it takes."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from bn_batch.common.errors import InputError
from stream_acq.bias.families.bound import bound
from stream_acq.bias.families.clause import clause
from stream_acq.bias.families.compare import compare
from stream_acq.bias.families.difference import difference, distance
from stream_acq.bias.families.duration import duration
from stream_acq.bias.families.expression import expression, from_function
from stream_acq.bias.families.gap_pairs import difference_pairs, distance_pairs
from stream_acq.bias.families.implication import MAX_LEVELS, implication
from stream_acq.bias.families.quotient import quotient
from stream_acq.bias.families.totals import MOST_COUNTED, count, sum_
from stream_acq.bias.families.triple import triple
from stream_acq.bias.parts import Part
from stream_acq.bias.request import Request

DEFAULT = "default"


class Family(NamedTuple):
    build: Callable[[Request], Iterable[Part]]
    options: Sequence[str]
    needs: str  # what to tell a user for whom it has no candidates


_COMMON = ("variables", "relations")
_TOTALS = (*_COMMON, "constants", "over", "windows", "block")
FAMILIES = {
    "compare": Family(
        compare, _COMMON, "two numbers, or `==` or `!=` on two categories with the same values"
    ),
    "clause": Family(clause, ("variables", "arity"), "`arity` variables with two values each"),
    "bound": Family(bound, (*_COMMON, "constants"), "a variable whose domain suits its relations"),
    "difference": Family(difference, (*_COMMON, "constants", "pairs"), "two numbers"),
    "distance": Family(distance, (*_COMMON, "constants", "pairs"), "two numbers"),
    "duration": Family(duration, (*_COMMON, "constants"), "two times"),
    "distance-pairs": Family(distance_pairs, (*_COMMON, "pairs"), "three numbers"),
    "difference-pairs": Family(difference_pairs, (*_COMMON, "pairs"), "three numbers"),
    "quotient": Family(
        quotient,
        (*_COMMON, "divisors"),
        "two integers, and `divisors` if their domain is very narrow or wide",
    ),
    "triple": Family(triple, ("variables",), "three integers, or three categories with the same values"),
    "implication": Family(implication, (*_COMMON, "pairs"), f"two variables with 2 to {MAX_LEVELS} values"),
    "sum": Family(sum_, _TOTALS, "an array of numbers with the lines named in `over`"),
    "count": Family(
        count,
        (*_TOTALS, "values"),
        f"an array with the lines named in `over`, and `values` if it has more than {MOST_COUNTED}",
    ),
    "expression": Family(expression, ("expressions",), 'a list such as `expressions = ["x + y <= 9"]`'),
}
_BUILT_IN = frozenset([*FAMILIES, DEFAULT])


def register_family(name: str, function: Callable[..., Iterable[str]]) -> None:
    """Add a family for this process. `function(problem, **options)` gives its candidates as expressions,
    and its named parameters are the options of its `[[bias]]` table.

    >>> def budgets(problem, limits=(10, 20)):
    ...     return [f"2 * wages + rent <= {limit}" for limit in limits]
    >>> register_family("budgets", budgets)
    """
    if name in _BUILT_IN:
        raise InputError(f"{name!r} is a built-in bias family: choose another name")
    options = list(inspect.signature(function).parameters)[1:]
    FAMILIES[name] = Family(partial(from_function, function), options, "its function to give an expression")
