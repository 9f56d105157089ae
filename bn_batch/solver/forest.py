"""The best network with one parent at most for each variable: Chu, Liu and Edmonds's arborescence."""

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.graphs import topological_order
from bn_batch.sets import unpack
from bn_batch.solver.problem import Families


def best_order(families: Families, count: int) -> Array:
    """The order of a cheapest network. There must be an acyclic one."""
    flags, root = unpack(families.masks, count), count
    parents = np.where(flags.any(axis=1), flags.argmax(axis=1), root)
    costs, alive = families.costs.copy(), np.arange(len(parents))
    nodes, contractions = np.arange(count + 1), []  # the node that each variable has been merged into
    while True:
        heads, least = nodes[families.children[alive]], np.full(count + 1, np.inf)
        np.minimum.at(least, heads, costs[alive])
        costs[alive] -= least[heads]
        best, cheapest = np.full(count + 1, -1), costs[alive] == 0
        best[heads[cheapest]] = alive[cheapest]
        # By doubling, each node learns the least one above it, and where it ends up.
        above, lowest = np.where(best < 0, root, nodes[parents[best]]), np.arange(count + 1)
        for _ in range(count.bit_length()):
            lowest, above = np.minimum(lowest, lowest[above]), above[above]
        cyclic = np.setdiff1d(above, root)
        if not len(cyclic):
            break
        contractions.append((nodes, cyclic, best))
        nodes = np.where(np.isin(nodes, cyclic), lowest[nodes], nodes)
        alive = alive[nodes[families.children[alive]] != nodes[parents[alive]]]
    chosen = best[best >= 0]
    for nodes, cyclic, best in reversed(contractions):
        chosen = np.append(chosen, best[np.setdiff1d(cyclic, nodes[families.children[chosen]])])
    return topological_order(flags[chosen[np.argsort(families.children[chosen])]])
