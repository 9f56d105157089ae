"""The two guards of an inferred array: that no cell is missing, and that none has a new category."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_acq.problem import Problem, Variable
from stream_acq.records.guards import LONGEST_LIST
from stream_acq.records.presence import LEAST_ROWS
from stream_acq.records.proposal import GUARD_EXCEPTIONS, Proposal

_SMALL_DOMAIN = 100


class InferredArray(NamedTuple):
    text: str
    cells: np.ndarray
    values: tuple[str, ...]


def split(problem: Problem) -> tuple[list[int], list[InferredArray]]:
    """The cells that are the fields of a record, and the inferred arrays."""
    scalars = [variable for variable in problem.variables if not variable.shape]
    groups = [[variable] for variable in problem.variables if variable.shape]
    if _are_alike(scalars):
        groups, scalars = [*groups, scalars], []
    arrays = []
    for group in groups:
        if inferred := [variable for variable in group if variable.inferred]:
            text = ", ".join(problem.symbols[variable.name] for variable in inferred)
            cells = np.concatenate([problem.columns[variable.name].ravel() for variable in inferred])
            arrays.append(InferredArray(text if group[0].shape else f"[{text}]", cells, group[0].values))
    return [int(problem.columns[variable.name]) for variable in scalars], arrays


def _are_alike(scalars: Sequence[Variable]) -> bool:
    """Columns that all have one small domain are an array in all but name."""
    small = not any(v.is_endless or v.optional or v.high - v.low > _SMALL_DOMAIN for v in scalars)
    return small and len(scalars) > 1 and len({(v.kind, v.low, v.high, v.values) for v in scalars}) == 1


def guards(arrays: Sequence[InferredArray], rows: np.ndarray) -> Iterator[Proposal]:
    for text, cells, values in arrays if len(rows) >= LEAST_ROWS else ():
        part = rows[:, cells]
        claims = [("presence", "is not None", np.isnan(part))]
        if 0 < len(values) <= LONGEST_LIST:
            claims.append(("list", f"in {json.dumps(values, ensure_ascii=False)}", part >= len(values)))
        name = "cell"
        while name in text:
            name += "_"
        for family, claim, broken in claims:
            if broken.any(axis=1).mean() <= GUARD_EXCEPTIONS:
                rule = f"all({name} {claim} for {name} in {text})"
                yield Proposal(rule, family, int(cells[0]), chance=0, of_domains=True)
