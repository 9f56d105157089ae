"""The user's limits on a network, checked and turned into matrices."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.data import listed, named
from bn_batch.graphs import on_cycles
from bn_batch.solver.problem import Instance

MOST_VARIABLES = 5000
"""Several tables hold a number for each pair of variables."""

type NamePairs = Iterable[Sequence[str]]
type Tiers = Iterable[Sequence[str]]


def limited_problem(
    names: list[str], require: NamePairs, forbid: NamePairs, max_parents: int | None, tiers: Tiers = ()
) -> Instance:
    """A problem with no costs yet."""
    required, forbidden = _matrix(names, require, "required"), _matrix(names, forbid, "forbidden")
    for ruled_out, fault in (
        (forbidden, "both required and forbidden"),
        (backwards := _backwards(names, tiers), "required, but pointing to an earlier tier"),
    ):
        if (both := required & ruled_out).any():
            arcs = [f"{names[parent]} -> {names[child]}" for child, parent in np.argwhere(both)]
            raise InputError(f"{fault}: {listed(arcs)}")
    if (cyclic := on_cycles(required)).any():
        raise InputError(f"the required arcs make a cycle through {named(names, cyclic)}")
    most = len(names) - 1 if max_parents is None else min(int(max_parents), len(names) - 1)
    if (crowded := required.sum(axis=1) > most).any():
        raise InputError(f"more parents are required for {named(names, crowded)} than the limit of {most}")
    return Instance(~forbidden & ~backwards & ~np.eye(len(names), dtype=bool), required, most)


def starting_network(problem: Instance, names: list[str], start: Mapping[str, Sequence[str]]) -> Array | None:
    """As much of an earlier network as this problem permits."""
    places = {name: place for place, name in enumerate(names)}
    arrows = np.zeros_like(problem.allowed)
    for child, name in enumerate(names):
        arrows[child, [places[parent] for parent in start.get(name, ()) if parent in places]] = True
    arrows = np.where(problem.permits(arrows)[:, None], arrows, problem.required)
    arrows = np.where(np.isfinite(problem.families(arrows).costs)[:, None], arrows, problem.required)
    return None if on_cycles(arrows).any() else arrows


def _matrix(names: list[str], arcs: NamePairs, kind: str) -> Array:
    matrix = np.zeros((len(names), len(names)), bool)
    for arc in arcs:
        if isinstance(arc, str) or len(arc) != 2:
            raise InputError(f"a {kind} arc is a pair (parent, child), not {arc!r}")
        if unknown := [str(name) for name in arc if name not in names]:
            raise InputError(f"a {kind} arc names {listed(unknown)}, but the variables are {listed(names)}")
        matrix[names.index(arc[1]), names.index(arc[0])] = True
    return matrix


def _backwards(names: list[str], tiers: Tiers) -> Array:
    """The arcs that point to an earlier tier. A variable in no tier is free."""
    ranks = np.full(len(names), np.nan)
    for rank, tier in enumerate(tiers):
        if isinstance(tier, str):
            raise InputError(f"a tier is a list of columns, not {tier!r}")
        if unknown := [str(name) for name in tier if name not in names]:
            raise InputError(f"a tier names {listed(unknown)}, but the variables are {listed(names)}")
        places = [names.index(name) for name in tier]
        if twice := [names[place] for place in places if ranks[place] < rank]:
            raise InputError(f"in more than one tier: {listed(twice)}")
        ranks[places] = rank
    return ranks[:, None] < ranks
