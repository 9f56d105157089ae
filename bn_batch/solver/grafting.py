"""The better parts of two networks, put together."""

import numpy as np

from bn_batch.common.compiling import Array, inline, inner, kernel
from bn_batch.sets import members
from bn_batch.solver.problem import Families

_OPEN, _PLACED = 1, 2


@kernel
def graft(base: Families, other: Families, order: Array) -> None:
    """Change `order`, which suits `base`, to suit it with some families of `other` put in.

    The variables that differ fall into connected patches. Each that is cheaper and makes no cycle is taken.
    """
    count = len(order)
    patches, gains = _patches(base.masks, other.masks), np.zeros(count)
    for child in range(count):
        if patches[child] >= 0:
            gains[patches[child]] += base.costs[child] - other.costs[child]
    kept, trial, scratch = base.masks.copy(), base.masks.copy(), np.empty((4, count), np.int64)
    for patch in range(count):
        if gains[patch] > 0:
            _copy_patch(trial, other.masks, patches, patch)
            if _sort(trial, order, scratch):
                _copy_patch(kept, trial, patches, patch)
            else:
                _copy_patch(trial, kept, patches, patch)


@kernel
def _patches(one: Array, other: Array) -> Array:
    """A number for each variable that the arrows which differ connect; -1 if its parents are the same."""
    count, words = one.shape
    patches, parents, changed = np.full(count, -1), np.empty(count, np.int64), np.empty(words, np.uint64)
    for child in range(count):
        for word in range(words):
            if one[child, word] != other[child, word]:
                patches[child] = child
    for child in range(count):
        for word in range(words):
            changed[word] = one[child, word] ^ other[child, word]
        for place in range(members(changed, parents)):
            old, new = patches[parents[place]], patches[child]
            for variable in range(count if old >= 0 and old != new else 0):
                if patches[variable] == old:
                    patches[variable] = new
    return patches


@inline
def _copy_patch(target: Array, source: Array, patches: Array, patch: int) -> None:
    for child in range(len(patches)):
        for word in range(target.shape[1] if patches[child] == patch else 0):
            target[child, word] = source[child, word]


@inner
def _sort(masks: Array, order: Array, scratch: Array) -> bool:
    """Bring parents forward in `order`, depth first. If there is a cycle, leave it and return False."""
    result, stack, marks, parents = scratch[0], scratch[1], scratch[2], scratch[3]
    marks[:] = 0
    placed = 0
    for root in order:
        stack[0], depth = root, int(marks[root] == 0)
        while depth:
            child, waiting = stack[depth - 1], -1
            marks[child] = _OPEN
            for place in range(members(masks[child], parents)):
                if marks[parents[place]] == _OPEN:
                    return False
                if not marks[parents[place]]:
                    waiting = parents[place]
            if waiting >= 0:
                stack[depth] = waiting
                depth += 1
            else:
                marks[child], result[placed] = _PLACED, child
                placed, depth = placed + 1, depth - 1
    for place in range(len(order)):
        order[place] = result[place]
    return True
