from itertools import combinations, permutations

import numpy as np
import pytest

from bn_batch.graphs import compelled, strong_components


def colliders(arrows):
    adjacent = arrows | arrows.T
    return {
        (child, a, b)
        for child, row in enumerate(arrows)
        for a, b in combinations(np.flatnonzero(row), 2)
        if not adjacent[a, b]
    }


@pytest.mark.parametrize("seed", range(30))
def test_compelled_arrows_are_those_of_every_equivalent_network(seed):
    random = np.random.default_rng(seed)
    shuffle = random.permutation(6)
    arrows = np.tril(random.random((6, 6)) < 0.5, -1)[np.ix_(shuffle, shuffle)]
    shared, wanted = arrows.copy(), colliders(arrows)
    for order in map(np.array, permutations(range(6))):
        other = (arrows | arrows.T) & (order < order[:, None])
        if colliders(other) == wanted:
            shared &= other
    assert (compelled(arrows) == shared).all()


def test_components_come_parents_first():
    arrows = np.zeros((5, 5), bool)
    for parent, child in ((3, 4), (4, 3), (4, 1), (1, 0), (0, 2), (2, 0)):
        arrows[child, parent] = True
    assert [part.tolist() for part in strong_components(arrows)] == [[3, 4], [1], [0, 2]]
