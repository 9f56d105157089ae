"""Groups of flags of which exactly one is set: always, or just where another flag is."""

import math
from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from stream_acq.problem import Problem

_MOST_FLAGS = 256
_MOST_STEPS = 2000  # of one search for a group
_SMALLEST = 3  # two flags are a matter for `compare` and `clause`


class Group(NamedTuple):
    text: str
    cells: list[int]
    evidence: float


def groups_in(problem: Problem, solutions: np.ndarray, error_rate: float) -> Iterator[Group]:
    """Each is an exact cover of the solutions, less likely by chance than the search was to find one."""
    flags = (n for n, c in enumerate(problem.cells) if c.variable.kind == "bool" and len(c.position) < 2)
    whole = (n for n in islice(flags, _MOST_FLAGS) if np.isin(solutions[:, n], (0, 1)).all())
    supports = {n: int.from_bytes(np.packbits(solutions[:, n] == 1).tobytes()) for n in whole}
    everywhere = int.from_bytes(np.packbits(np.ones(len(solutions), bool)).tobytes())
    free = {n: rows for n, rows in supports.items() if 0 < rows < everywhere}
    # Subgroups come first, so that a group names their flags and not their members.
    parents: list[tuple[int | None, int]] = sorted(free.items(), key=lambda flag: flag[1].bit_count())
    for parent, rows in [*parents, (None, everywhere)]:
        inside = {n: own for n, own in free.items() if own | rows == rows != own}
        while members := sorted(_cover(rows, inside, count()) or ()):
            shares = np.array([inside.pop(n).bit_count() for n in members]) / rows.bit_count()
            nats = -rows.bit_count() * math.log(np.prod(1 - shares) * (shares / (1 - shares)).sum())
            adjacent = members[-1] - members[0] == len(members) - 1
            searched = len(supports) ** 2 if adjacent else math.comb(len(supports), len(members))
            searched *= len(supports) if parent is not None else 1
            if len(members) + (parent is not None) >= _SMALLEST and nats >= math.log(searched / error_rate):
                total = " + ".join(problem.cells[n].symbol for n in members)
                sides = ("1", []) if parent is None else (problem.cells[parent].symbol, [parent])
                yield Group(f"{total} == {sides[0]}", sorted(members + sides[1]), nats)
                free = {n: own for n, own in free.items() if n not in members}


def _cover(rows: int, flags: dict[int, int], steps: Iterator[int]) -> list[int] | None:
    """Flags that are set in each of the rows just once. Rows are the bits of an integer."""
    if not rows:
        return []
    reach = 0
    for own in flags.values():
        reach |= own
    for flag, own in flags.items() if reach == rows else ():
        if own & rows & -rows and next(steps) < _MOST_STEPS:
            apart = {other: theirs for other, theirs in flags.items() if not theirs & own}
            if (rest := _cover(rows & ~own, apart, steps)) is not None:
                return [flag, *rest]
    return None
