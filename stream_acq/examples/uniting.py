"""The problems of several files, made to agree in all but size."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import MAX_CATEGORIES, shown
from stream_acq.examples.files import ExampleTable
from stream_acq.problem import Problem, Variable

_WIDENING = (("bool", "int", "real"), ("category", "text"))


def by_size(tables: Sequence[ExampleTable]) -> list[tuple[Problem, list[int]]]:
    """For each size, a problem that suits its tables, and their places."""
    first = tables[0]
    versions: dict[str, list[Variable]] = {variable.name: [] for variable in first.problem.variables}
    sizes: dict[tuple, list[int]] = {}
    for place, table in enumerate(tables):
        own = {variable.name: variable for variable in table.problem.variables}
        if odd := sorted(own.keys() ^ versions.keys()):
            raise InputError(
                f"only one of {first.name} and {table.name} has {shown(odd)}: give files with the same "
                "variables, or leave columns out with --ignore"
            )
        for name, alike in versions.items():
            alike.append(own[name])
            if len(own[name].shape) != len(alike[0].shape):
                raise InputError(f"{name} has another number of axes in {table.name} than in {first.name}")
        variables = map(own.__getitem__, versions)
        outline = [(v.shape, v.axes, v.inferred or (v.low, v.high)) for v in variables]
        sizes.setdefault((*outline, *sorted(table.sizes.items())), []).append(place)
    types = [_shared_type(alike, tables) for alike in versions.values()]

    def problem(places: list[int]) -> Problem:
        pairs = zip(types, versions.values(), strict=True)
        variables = tuple(_widest(shared, [alike[place] for place in places]) for shared, alike in pairs)
        return replace(tables[places[0]].problem, variables=variables)

    return [(problem(places), places) for places in sizes.values()]


def _shared_type(alike: list[Variable], tables: Sequence[ExampleTable]) -> Variable:
    """A column that one file leaves empty is an optional text there."""
    filled = [v for v in alike if not (v.kind == "text" and v.optional)] or alike
    kinds = {variable.kind for variable in filled}
    if kinds == {"category"} and len(filled) < len(alike):
        kinds.add("text")
    order = next((order for order in (*_WIDENING, (filled[0].kind,)) if kinds <= {*order}), None)
    if order is None:
        each = ", ".join(f"{v.kind} in {table.name}" for v, table in zip(alike, tables, strict=True))
        raise InputError(f"{alike[0].name} is {each}: give its type with --problem, or --ignore it")
    values = tuple(dict.fromkeys(value for variable in filled for value in variable.values))
    kind = "text" if len(values) > MAX_CATEGORIES else max(kinds, key=order.index)
    day_first = next((v.day_first for v in filled if v.day_first is not None), None)
    return Variable(alike[0].name, kind, values=values * (kind == "category"), day_first=day_first)


def _widest(shared: Variable, alike: list[Variable]) -> Variable:
    numbers = [v for v in alike if v.kind in ("int", "bool") and shared.kind == "int"]
    return replace(
        alike[0],
        kind=shared.kind,
        values=shared.values,
        day_first=shared.day_first,
        low=min((variable.low for variable in numbers), default=math.nan),
        high=max((variable.high for variable in numbers), default=math.nan),
        optional=any(variable.optional for variable in alike),
    )
