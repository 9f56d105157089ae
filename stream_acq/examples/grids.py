"""Finds the columns that fill an array whose axes have names: `shift[Alice,Mon]`, or `Alice_Mon`."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from bn_batch.common.spelling import ELEMENT
from bn_batch.common.tables.profile import Profile
from stream_acq.problem.checks import MAX_DIMENSIONS

_INDEXED = re.compile(r"([^][{}]+\[)([^][{}]+)\]")
_COMMA = re.compile(", ?")
_JOINED = re.compile(r"([^][{}]*[_ ])??([^\W_]+)([_ ])([^\W_]+)")
_LEAST_ALONG = 3  # names on each axis, where only the spelling suggests an array
_MOST_VALUES = 16


class Grid(NamedTuple):
    name: str
    axes: tuple[tuple[str, ...], ...]
    heading: str


def find_grids(profiles: Sequence[Profile]) -> dict[str, tuple[Grid, tuple[int, ...]]]:
    """The array and position of each such column, by its name.

    The fields of a record may be spelt so too (`dep_time`, `arr_time`, `price[net]`), and they must stay
    variables of their own. So without brackets and two axes, the columns must be choices from one short list.
    """
    groups: dict[str, dict[tuple[str, ...], Profile]] = defaultdict(dict)
    for profile in profiles:
        if found := _INDEXED.fullmatch(profile.name):
            heading = found[1] + "".join(f"{{}}{comma}" for comma in _COMMA.findall(found[2])) + "{}]"
            groups[heading][tuple(_COMMA.split(found[2]))] = profile
        elif found := _JOINED.fullmatch(profile.name):
            groups[f"{found[1] or ''}{{}}{found[3]}{{}}"][found[2], found[4]] = profile
    # Numbered columns, as `x[0]`, make their own array.
    taken = {found[1] if (found := ELEMENT.fullmatch(p.name)) else p.name for p in profiles}
    places: dict[str, tuple[Grid, tuple[int, ...]]] = {}
    for heading, columns in groups.items():
        name, plain = heading.partition("{")[0].strip("[_ ") or "x", "[" not in heading
        for axes in _rectangles(columns) if plain else [tuple(map(_distinct, zip(*columns, strict=True)))]:
            if name in taken or math.prod(map(len, axes)) > len(columns):
                continue
            members = [columns[names] for names in product(*axes)]
            if _is_array(axes, members, plain):
                taken.add(name)
                positions = product(*(range(len(axis)) for axis in axes))
                places |= {p.name: (Grid(name, axes, heading), next(positions)) for p in members}
    return places


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def _rectangles(columns: dict[tuple[str, ...], Profile]) -> Iterator[tuple[tuple[str, ...], ...]]:
    """First parts that have the same second parts, with those."""
    seconds, firsts = defaultdict(list), defaultdict(list)
    for first, second in columns:
        seconds[first].append(second)
    for first, own in seconds.items():
        firsts[frozenset(own)].append(first)
    return ((tuple(rows), tuple(seconds[rows[0]])) for rows in firsts.values())


def _is_array(axes: Sequence[Sequence[str]], columns: list[Profile], plain: bool) -> bool:
    kinds = {profile.kind for profile in columns}
    names = [name for axis in axes for name in axis]
    if all(map(str.isdigit, names)) or not all(map(str.strip, names)) or len(axes) > MAX_DIMENSIONS:
        return False
    if not plain and len(axes) > 1:
        return len(columns) > 1 and (kinds <= {"int", "real", "bool"} or kinds <= {"category"})
    if min(map(len, axes)) < _LEAST_ALONG:
        return False
    if kinds == {"category"}:
        values = set().union(*(profile.texts for profile in columns))
        return len(values) <= min(_MOST_VALUES, 2 * max(len(profile.texts) for profile in columns))
    return all(p.kind == "bool" or (p.kind == "int" and p.low >= 0 and p.high <= 1) for p in columns)
