"""Directed graphs as `arrows`: Boolean matrices indexed [child, parent]. Users are told of arcs."""

import numpy as np

from bn_batch.common.compiling import Array


def ancestry(arrows: Array) -> Array:
    """[descendant, ancestor]: the transitive closure. A variable on a cycle is its own ancestor."""
    closure = arrows.copy()
    for middle in np.flatnonzero(arrows.any(axis=0) & arrows.any(axis=1)):
        closure[closure[:, middle]] |= closure[middle]
    return closure


def on_cycles(arrows: Array) -> Array:
    return np.diag(ancestry(arrows))


def topological_order(arrows: Array) -> Array:
    """Parents before children, as far as cycles allow."""
    return _parents_first(_lineages(arrows))


def strong_components(arrows: Array) -> list[Array]:
    """The strongly connected components, parents first."""
    lineages = _lineages(arrows)
    leaders, order = (lineages & lineages.T).argmax(axis=1), _parents_first(lineages)
    return [np.flatnonzero(leaders == variable) for variable in order if leaders[variable] == variable]


def _lineages(arrows: Array) -> Array:
    """Each variable with its ancestors."""
    return ancestry(arrows) | np.eye(len(arrows), dtype=bool)


def _parents_first(lineages: Array) -> Array:
    return np.argsort(lineages.sum(axis=1), kind="stable")


def compelled(arrows: Array) -> Array:
    """The arrows of an acyclic graph that every Markov-equivalent graph shares (Chickering, 1995)."""
    order = topological_order(arrows)
    position = np.argsort(order)
    result = np.zeros_like(arrows)
    for child in order:
        parents = arrows[child]
        if not parents.any():
            continue
        latest = np.where(parents, position, -1).argmax()
        unshielded = parents & ~arrows[latest]
        unshielded[latest] = False
        if (result[latest] & ~parents).any() or unshielded.any():
            result[child] = parents
        else:
            result[child] = result[latest]
    return result
