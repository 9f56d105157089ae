"""Directed graphs as Boolean matrices indexed [child, parent]."""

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
    closure = ancestry(arrows)
    np.fill_diagonal(closure, True)
    return np.argsort(closure.sum(axis=1), kind="stable")


def strong_components(arrows: Array) -> list[Array]:
    """The strongly connected components, parents first."""
    closure = ancestry(arrows)
    np.fill_diagonal(closure, True)
    leaders = (closure & closure.T).argmax(axis=1)
    order = np.argsort(closure.sum(axis=1), kind="stable")
    return [np.flatnonzero(leaders == variable) for variable in order if leaders[variable] == variable]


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
