"""Examples as everything after the binding holds them."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from stream_acq.problem import Problem


class Examples(NamedTuple):
    """`rows` has a column for each cell of the problem; see `problem.values`.

    Its type is the problem's own, or float64 where a value is missing or outside its domain.
    """

    rows: np.ndarray
    labels: np.ndarray  # True for a solution
    names: Mapping[int, str] = MappingProxyType({})  # of the categories here that no variable lists, by code
    where: Callable[[int], str] = "row {}".format  # where a row came from: "orders.csv, line 7"
    spelt: Mapping[int, Any] = MappingProxyType({})  # as Arrow, the cells that `rows` only hashes or rounds


def no_examples(problem: Problem) -> Examples:
    return Examples(np.empty((0, len(problem.cells)), problem.dtype), np.empty(0, bool))


def joined(parts: Sequence[Examples]) -> Examples:
    """Several runs of examples as one."""
    if len(parts) == 1:
        return parts[0]
    rows, labels = (
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.labels for part in parts]),
    )
    names = {code: name for part in parts for code, name in part.names.items()}
    return Examples(rows, labels, names)
