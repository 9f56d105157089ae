"""A problem's variables, from what a survey has seen in the columns."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import ELEMENT, MAX_CATEGORIES, shown, usual_spellings
from bn_batch.common.tables.profile import Form, Profile
from stream_acq.examples.grids import find_grids
from stream_acq.problem import Variable
from stream_acq.problem.checks import HIGHEST, LOWEST

_MOST_SHARED_LISTS = 100
_MOST_RARE_FIELDS = 100
_WORDS = {"category", "text"}


def name_of(text: str) -> str:
    """For a problem, in the letters that a Kafka topic may have."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-")[:200] or "examples"


def infer_variables(profiles: Sequence[Profile], rows: int, notes: list[str], sparse: bool) -> list[Variable]:
    """Columns such as `x[2,3]` that fill an array from zero become that array.

    In `sparse` data these come from lists, and lists of varying length are no array.
    """
    if sparse:
        profiles = _fields_proper(profiles, rows, notes)
    groups: dict[str, list[tuple[Profile, tuple[int, ...]]]] = {}
    named, grids = find_grids(profiles), {}
    for profile in profiles:
        element = ELEMENT.fullmatch(profile.name)
        stem, position = (
            (element[1], tuple(map(int, element[2].split(",")))) if element else (profile.name, ())
        )
        if profile.name in named:
            grid, position = named[profile.name]
            stem, grids[grid.name] = grid.name, grid
        groups.setdefault(stem, []).append((profile, position))
    flags_only = all(p.kind != "real" and p.low >= 0 and p.high <= 1 for p in profiles)
    variables, uneven = [], []
    for stem, members in groups.items():
        members = [(p, position) for p, position in members if position or p.present] or members
        columns, positions = [p for p, _ in members], [position for _, position in members]
        shape = tuple(max(axis) + 1 for axis in zip(*positions, strict=False))
        filled = len(set(map(len, positions))) == 1 and math.prod(shape) == len(positions)
        kinds = {profile.kind for profile in columns if profile.present}
        if "opaque" in kinds or (sparse and len({profile.rows for profile in columns}) > 1):
            uneven.append(stem)
        elif filled and (len(kinds) <= 1 or kinds <= {"int", "real", "bool"} or _are_words(columns)):
            variable = _variable(stem, columns, shape, rows, flags_only)
            variables.append(replace(variable, **grids[stem]._asdict()) if stem in grids else variable)
        else:
            cause = "differ in type" if filled else "do not fill an array that is numbered from 0"
            notes.append(f"The columns {stem}[...] {cause}, so each is a variable of its own.")
            variables += [_variable(profile.name, [profile], (), rows, flags_only) for profile in columns]
    if uneven:
        notes.append(
            f"Passed over {shown(uneven)}, which hold bytes, lists of objects or lists of varying length."
        )
    if not variables:
        raise InputError("no column is left for the variables; check the label and what is ignored")
    if (
        sum(variable.size for variable in variables if variable.is_long) == 1
    ):  # nothing to compare it with: an ID
        variables = [
            Variable(v.name, "text", optional=v.optional, inferred=True) if v.is_long else v
            for v in variables
        ]
    return _with_shared_categories(variables)


def _fields_proper(profiles: Sequence[Profile], rows: int, notes: list[str]) -> list[Profile]:
    """Without an object that is sometimes null, and without the keys of a map, which hardly ever repeat."""
    objects = {profile.name.rpartition(".")[0] for profile in profiles}
    rare = Counter(profile.name.rpartition(".")[0] for profile in profiles if profile.present < rows / 50)
    maps = [name for name, keys in rare.items() if name and keys > _MOST_RARE_FIELDS]
    notes += [f"Passed over {shown(maps)}, whose keys keep changing."] * bool(maps)
    kept = (profile for profile in profiles if profile.name.rpartition(".")[0] not in maps)
    return [profile for profile in kept if profile.present or profile.name not in objects]


def _are_words(columns: Sequence[Profile]) -> bool:
    return all(p.kind in _WORDS or (p.kind == "bool" and not p.forms[Form.NUMBER]) for p in columns)


def _variable(
    name: str, columns: list[Profile], shape: tuple[int, ...], rows: int, flags_only: bool
) -> Variable:
    seen = Variable(name, "text", shape=shape, optional=any(p.present < rows for p in columns), inferred=True)
    columns = [profile for profile in columns if profile.present]
    kinds = {profile.kind for profile in columns}
    if not kinds:
        return seen

    def of_kind(kind: str, low: float = math.nan, high: float = math.nan, **more: object) -> Variable:
        return replace(seen, kind=kind, low=low, high=high, **more)  # type: ignore[arg-type]

    if kinds & _WORDS:
        if "category" not in kinds or any(profile.has_many_texts for profile in columns):
            return seen
        values = sorted(set(usual_spellings(sum((profile.texts for profile in columns), Counter())).values()))
        return of_kind("category", values=values) if len(values) <= MAX_CATEGORIES else seen
    if kinds <= {"time", "clock"}:
        return of_kind(columns[0].kind, day_first=columns[0].day_first)
    low, high = min(profile.low for profile in columns), max(profile.high for profile in columns)
    if "real" in kinds:
        return of_kind("real")
    # A column that is always 0, among integers, is an integer.
    if low >= 0 and high <= 1 and (low != high or flags_only or "bool" in kinds):
        return of_kind("bool")
    return of_kind("int", max(int(min(low, 0) if "bool" in kinds else low), LOWEST), min(int(high), HIGHEST))


def _with_shared_categories(variables: list[Variable]) -> list[Variable]:
    """A column that has some of another's categories gets them all, so that the two can be compared.

    Some may be shared by chance: it must have half of them, or they must be words that several columns list.
    """
    uses = Counter(variable.values for variable in variables if variable.values)
    longest = {
        values: frozenset(values) for values in sorted(uses, key=len, reverse=True)[:_MOST_SHARED_LISTS]
    }

    def widened(own: tuple[str, ...]) -> tuple[str, ...]:
        alike = (
            values
            for values in longest
            if 2 * len(own) >= len(values) or (uses[values] > 1 and any(word[1:] for word in own))
        )
        return next((values for values in alike if longest[values].issuperset(own)), own)

    wider = {own: widened(own) for own in uses}
    return [replace(v, values=wider[v.values], high=math.nan) if v.values else v for v in variables]
