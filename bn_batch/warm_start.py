"""What one run passes to the next, as JSON: the cuts that its bound rested on, and their prices.

A cut holds for every acyclic network, so one from other data can waste time but not mislead.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bn_batch.solver.cuts import MOST_GROUPS, Cuts, Prices, no_prices

_VERSION = 1


def encode(prices: Prices, names: list[str], rows: int) -> dict[str, Any]:
    """Costs grow with the rows, so prices are stored per row."""
    cuts = []
    for rank, bits, toll in zip(
        prices.cuts.ranks.tolist(), prices.cuts.groups.T.tolist(), prices.tolls.tolist(), strict=True
    ):
        groups: dict[int, list[str]] = {}
        for name, bit in zip(names, bits, strict=True):
            if bit:
                groups.setdefault(bit, []).append(name)
        cuts.append({"rank": rank, "groups": list(groups.values()), "price": toll / rows})
    return {"version": _VERSION, "cuts": cuts}


def decode(stored: Mapping[str, Any] | None, names: list[str], rows: int) -> Prices:
    prices = no_prices(len(names))
    if not stored or stored.get("version") != _VERSION:
        return prices
    places = {name: place for place, name in enumerate(names)}
    listed = [cut for cut in stored["cuts"] if 1 <= cut["rank"] <= len(cut["groups"]) <= MOST_GROUPS]
    cuts = Cuts(
        np.zeros((len(names), len(listed)), np.uint16), np.array([cut["rank"] for cut in listed], np.uint16)
    )
    for column, cut in enumerate(listed):
        for bit, group in enumerate(cut["groups"]):
            cuts.groups[[places[name] for name in group if name in places], column] = 1 << bit
    kept = cuts.meaningful()
    return prices._replace(
        cuts=cuts.take(kept), tolls=rows * np.array([cut["price"] for cut in listed], float)[kept]
    )
