"""Places a directed acyclic graph in layers, after Sugiyama: arcs point down, and few cross."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

_GAP, _BEND_WIDTH, _SWEEPS = 14, 2, 12
Spot = tuple[float, int]  # the centre across, and the layer


class Placement(NamedTuple):
    nodes: dict[str, Spot]
    routes: list[list[Spot]]  # for each arc, a point in every layer from its parent to its child
    width: float
    layers: int


def lay_out(widths: dict[str, float], arcs: Sequence[tuple[str, str]], room: float) -> Placement:
    """`widths` are the nodes'. Unconnected parts stand side by side, in rows about `room` wide."""
    whole = Placement({}, [[] for _ in arcs], 0, 0)
    left, top = 0.0, 0
    for members in _components(arcs):
        own = [place for place, (parent, _) in enumerate(arcs) if parent in members]
        part = _connected(widths, [arcs[place] for place in own], room)
        if left and left + part.width > room:
            left, top = 0, whole.layers
        whole.nodes.update({name: (left + x, top + layer) for name, (x, layer) in part.nodes.items()})
        for place, route in zip(own, part.routes, strict=True):
            whole.routes[place] = [(left + x, top + layer) for x, layer in route]
        whole = whole._replace(
            width=max(whole.width, left + part.width), layers=max(whole.layers, top + part.layers)
        )
        left += part.width + 2 * _GAP
    return whole


def _components(arcs: Sequence[tuple[str, str]]) -> list[set[str]]:
    groups: list[set[str]] = []
    for arc in arcs:
        met = [group for group in groups if not group.isdisjoint(arc)]
        groups = [group for group in groups if group.isdisjoint(arc)] + [set(arc).union(*met)]
    return sorted(groups, key=len, reverse=True)


def _connected(widths: dict[str, float], arcs: Sequence[tuple[str, str]], room: float) -> Placement:
    named = _layers(widths, arcs, room)
    layer: dict[Hashable, int] = {**named}  # type: ignore[dict-item]
    chains: list[list[Hashable]] = []
    for parent, child in arcs:
        bends = {(parent, child, level): level for level in range(named[parent] + 1, named[child])}
        layer.update(bends.items())
        chains.append([parent, *bends, child])
    above: dict[Hashable, list[Hashable]] = defaultdict(list)
    below: dict[Hashable, list[Hashable]] = defaultdict(list)
    for chain in chains:
        for upper, lower in pairwise(chain):
            above[lower].append(upper)
            below[upper].append(lower)
    rows = [[node for node in layer if layer[node] == level] for level in range(max(named.values()) + 1)]
    size = {node: (widths[node] if isinstance(node, str) else _BEND_WIDTH) + _GAP for node in layer}
    x = dict.fromkeys(layer, 0.0)
    for sweep in range(_SWEEPS):
        neighbours, order = (below, rows[::-1]) if sweep % 2 else (above, rows)
        for row in order:
            wish = {node: fmean([x[other] for other in neighbours[node]] or [x[node]]) for node in row}
            row.sort(key=wish.__getitem__)
            x.update(zip(row, _packed([wish[n] for n in row], [size[n] for n in row]), strict=True))
    # Tall graphs drift sideways, so each row is moved into a band as wide as the widest.
    spans = [(x[row[0]] - size[row[0]] / 2, x[row[-1]] + size[row[-1]] / 2) for row in rows]
    left = min(first for first, _ in spans)
    width = min(max(last for _, last in spans) - left, max(room, *(last - first for first, last in spans)))
    for row, (_, last) in zip(rows, spans, strict=True):
        x.update({node: x[node] - max(left, last - width) for node in row})
    routes = [[(x[node], layer[node]) for node in chain] for chain in chains]
    return Placement({name: (x[name], level) for name, level in named.items()}, routes, width, len(rows))


def _layers(widths: dict[str, float], arcs: Sequence[tuple[str, str]], room: float) -> dict[str, int]:
    """Each node goes in the first layer below its parents that has room."""
    parents: dict[str, list[str]] = defaultdict(list)
    for parent, child in arcs:
        parents[child].append(parent)
    layer: dict[str, int] = {}
    used: Counter[int] = Counter()
    for node in TopologicalSorter(parents).static_order():
        level = 1 + max((layer[parent] for parent in parents.get(node, ())), default=-1)
        while used[level] and used[level] + widths[node] > 0.85 * room:
            level += 1
        layer[node] = level
        used[level] += round(widths[node]) + _GAP
    return layer


def _packed(wishes: list[float], sizes: list[float]) -> list[float]:
    """The centres nearest to the ascending `wishes` at which nothing overlaps (pool adjacent violators)."""
    blocks: list[tuple[float, int]] = []  # the sum of the members' wishes, and their number
    offsets, taken = [], 0.0
    for wish, size in zip(wishes, sizes, strict=True):
        offsets.append(taken + size / 2)
        taken += size
        total, count = wish - offsets[-1], 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / count:
            before = blocks.pop()
            total, count = total + before[0], count + before[1]
        blocks.append((total, count))
    shifts = [total / count for total, count in blocks for _ in range(count)]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]
