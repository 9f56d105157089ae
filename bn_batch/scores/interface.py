"""The three questions that compiled searches ask of a score.

A scorer is a named tuple of arrays. Each kind registers its answers with `implement`, and numba
picks them by the tuple's class when it compiles a search. Every scorer has a `work` array of one
number, to which it adds roughly the nanoseconds it spends: budgets in work are reproducible.
`fork()` gives a scorer for another thread, with the same data and its own scratch space. After `restart()`,
neither its answers nor its work depend on what it or any other was asked before.

`parents[:size]` is the current parent set; a scorer may use the rest of `parents` as scratch space.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from bn_batch.common.compiling import INNER_OPTIONS, Array

Scorer = Any


def cost(scorer: Scorer, child: int, parents: Array, size: int) -> float:
    """The cost of one family; infinite if the score does not allow it."""
    raise TypeError("only compiled code can call this")


def extend(
    scorer: Scorer,
    child: int,
    parents: Array,
    size: int,
    fixed: int,
    candidates: Array,
    ceiling: float,
    costs: Array,
    floors: Array,
) -> None:
    """For each candidate, the cost of adding it, and a floor under the cost of adding it and more.

    Under a finite `ceiling`, both may be set to infinity where those families all cost at least the
    ceiling or lose to one of their subsets that keeps the first `fixed` parents.
    """
    raise TypeError("only compiled code can call this")


def trim(
    scorer: Scorer, child: int, parents: Array, size: int, candidates: Array, order: Array, ceiling: float
) -> int:
    """Move hopeless candidates to the end of `order`, and return how many others there are.

    Adding any two or more of the hopeless ones, and no others, costs at least `ceiling`.
    """
    raise TypeError("only compiled code can call this")


def blanks(scorer: Scorer, *fields: str) -> dict[str, Any]:
    """Zeroed arrays like those in some fields. Their pages take no memory until they are used."""
    return {field: np.zeros(getattr(scorer, field).shape, getattr(scorer, field).dtype) for field in fields}


def implement(question: Callable[..., Any], kind: type, answer: Any) -> None:
    """Make the compiled function `answer` the way that scorers of class `kind` answer `question`."""

    def choose(scorer: Any, *_: Any) -> Any:
        return answer.py_func if scorer.instance_class is kind else None

    overload(question, jit_options=INNER_OPTIONS, strict=False)(choose)
