"""Examples as everything after the binding holds them."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np


def row_number(row: int) -> str:
    return f"row {row}"


class Examples(NamedTuple):
    """`rows` has a column for each cell of the problem; see `problem.values`.

    Its type is the problem's own, or float64 where a value is missing or outside its domain.
    """

    rows: np.ndarray
    labels: np.ndarray  # True for a solution
    names: Mapping[int, str] = MappingProxyType({})  # of the categories here that no variable lists, by code
    where: Callable[[int], str] = row_number  # where a row came from: "orders.csv, line 7"
