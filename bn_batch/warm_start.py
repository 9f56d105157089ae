"""What one run passes to the next, as JSON: the cuts that its bound rested on.

A cut holds for every acyclic network, so one from other data can waste time but not mislead.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bn_batch.solver.cuts import MOST_GROUPS, Cuts, no_cuts

_VERSION = 1


def encode(cuts: Cuts, names: list[str]) -> dict[str, Any]:
    def groups(column: Any) -> list[list[str]]:
        return [[names[place] for place in np.flatnonzero(column == bit)] for bit in np.unique(column) if bit]

    pairs = zip(cuts.ranks.tolist(), cuts.groups.T, strict=True)
    return {"version": _VERSION, "cuts": [{"rank": rank, "groups": groups(column)} for rank, column in pairs]}


def decode(stored: Mapping[str, Any] | None, names: list[str]) -> Cuts:
    if not stored or stored.get("version") != _VERSION:
        return no_cuts(len(names))
    places = {name: place for place, name in enumerate(names)}
    listed = [cut for cut in stored["cuts"] if 1 <= cut["rank"] <= len(cut["groups"]) <= MOST_GROUPS]
    cuts = Cuts(
        np.zeros((len(names), len(listed)), np.uint16), np.array([cut["rank"] for cut in listed], np.uint16)
    )
    for column, cut in enumerate(listed):
        for bit, group in enumerate(cut["groups"]):
            cuts.groups[[places[name] for name in group if name in places], column] = 1 << bit
    return cuts.restricted(np.arange(len(names)))
