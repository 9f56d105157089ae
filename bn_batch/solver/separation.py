"""Finding cuts that an LP solution violates, by tabu search over the groups of the variables.

A cut of rank r is violated when the amounts of its uncovered families sum to less than r.
"""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, inner, kernel
from bn_batch.sets import draw, members, random_states
from bn_batch.solver.cuts import Cuts, is_covered
from bn_batch.solver.effort import Effort
from bn_batch.solver.problem import Families

_LABELS = 8  # label 0 is outside the cut; label g is group bit g - 1
# Amounts are integers whose low bits are free to name a move, so one vectorised minimum finds the best.
_MOVES = 1 << 16
_WHOLE = _MOVES << 24
_BARRED = 1 << 58
_SIZE_PENALTY = _WHOLE // 200 & -_MOVES  # steers towards small cuts, which make sparse rows
_PATIENCE = 8
_TENURE = 4
_VARIABLES_PER_TASK = 32
LEAST_VIOLATION = 1e-3


class _Support(NamedTuple):
    variables: Array  # (families, 1 + most parents): the child, then its parents
    sizes: Array
    amounts: Array
    touching: Array  # (variables, most): the families that a variable is part of
    degrees: Array


class _Walk(NamedTuple):
    """Move `variable * _LABELS + label` gives the variable that label."""

    labels: Array
    changes: Array  # that each move makes to the uncovered amount and the size penalty
    bars: Array  # _BARRED for a move that is tabu, or is none
    best: Array
    recent: Array  # the variables that are tabu


def separate(
    support: Families, amounts: Array, count: int, tries: Array, random: np.random.Generator, effort: Effort
) -> tuple[Cuts, Array]:
    """Violated cuts, perhaps with repeats, and their violations. tries[r - 1] random starts have rank r.

    The search also starts from the shortest cycle through each variable, so a cyclic integer solution
    never goes uncut.
    """
    index, stop = _index(support, amounts, count), effort.status.stop
    following, tasks = _next_on_paths(index, stop), 2 * -(-count // (2 * _VARIABLES_PER_TASK))
    states, share = random_states(random, tasks), np.ceil(tries / tasks).astype(np.int64)
    parts = effort.workers.map(
        lambda task: _separate(index, following, np.arange(task, count, tasks), share, states[task], stop),
        range(tasks),
    )
    groups, ranks, violations = map(np.concatenate, zip(*parts, strict=True))
    effort.workers.work += (count + tries.sum()) * (3000.0 + 30 * count) + count**3 / 10
    return Cuts(np.ascontiguousarray(groups.T), ranks), violations


@kernel
def _index(support: Families, amounts: Array, count: int) -> _Support:
    variables = np.empty((len(amounts), count + 1), np.int64)
    sizes = np.empty(len(amounts), np.int64)
    touching, degrees = np.empty((count, len(amounts)), np.int64), np.zeros(count, np.int64)
    for family in range(len(amounts)):
        variables[family, 0] = support.children[family]
        sizes[family] = 1 + members(support.masks[family], variables[family, 1:])
        for place in range(sizes[family]):
            variable = variables[family, place]
            touching[variable, degrees[variable]] = family
            degrees[variable] += 1
    return _Support(variables, sizes, amounts, touching, degrees)


@inline
def _bit(label: int) -> int:
    return 1 << label >> 1


@inline
def _account(support: _Support, walk: _Walk, family: int, rank: int, amount: int) -> None:
    """Add `amount` to the moves that would uncover this family, and take it from those that cover it."""
    variables = support.variables[family]
    reached = twice = 0
    for place in range(1, support.sizes[family]):
        bit = _bit(walk.labels[variables[place]])
        twice |= reached & bit
        reached |= bit
    own = _bit(walk.labels[variables[0]])
    now = amount * ((own > 0) & (not is_covered(own, reached, rank)))
    row = walk.changes[_LABELS * variables[0] :]
    for label in range(_LABELS):
        row[label] += amount * ((label > 0) & (not is_covered(_bit(label), reached, rank))) - now
    for place in range(1, support.sizes[family] if own else 0):
        others = reached & ~(_bit(walk.labels[variables[place]]) & ~twice)
        row = walk.changes[_LABELS * variables[place] :]
        for label in range(_LABELS):
            row[label] += amount * (not is_covered(own, others | _bit(label), rank)) - now


@inline
def _relabel(support: _Support, walk: _Walk, variable: int, label: int, rank: int) -> int:
    """Make a move, and return its change."""
    row = walk.changes[_LABELS * variable :]
    change, growth = row[label], (label > 0) - (walk.labels[variable] > 0)
    for sign in (-_MOVES, _MOVES):
        for entry in range(support.degrees[variable]):
            family = support.touching[variable, entry]
            _account(support, walk, family, rank, sign * int(support.amounts[family] * (_WHOLE // _MOVES)))
        walk.labels[variable] = label
    for other in range(_LABELS):
        row[other] -= growth * _SIZE_PENALTY
    return change


@inline
def _bar(walk: _Walk, variable: int, open_labels: int) -> None:
    for label in range(_LABELS):
        walk.bars[_LABELS * variable + label] = _BARRED * (
            (label >= open_labels) | (label == walk.labels[variable])
        )


@inner
def _descend(support: _Support, walk: _Walk, seeds: Array, held: int, rank: int, state: Array) -> float:
    """Search from a cut of `seeds`, keeping the first `held`. Returns the best cut's uncovered amount."""
    count, labels = len(walk.labels), 2 if rank == 1 else min(_LABELS, rank + 4)
    walk.labels[:], walk.recent[:] = 0, -1
    for move in range(len(walk.changes)):
        label = move & (_LABELS - 1)
        walk.changes[move] = (label > 0) * (_WHOLE + _SIZE_PENALTY)  # every child's amounts sum to 1
        walk.bars[move] = _BARRED * ((label == 0) | (label >= labels))
    merit = 0
    for place in range(len(seeds)):
        merit += _relabel(support, walk, seeds[place], 1 + place * (rank > 1), rank)
        _bar(walk, seeds[place], labels * (place >= held))
    best_merit, step, last_gain = _BARRED, 0, 0
    while step - last_gain < _PATIENCE:
        step += 1
        if merit < best_merit - 100 * _MOVES:
            best_merit, last_gain = merit, step
            for variable in range(count):
                walk.best[variable] = walk.labels[variable]
        least, salt = _BARRED, draw(state, _MOVES)
        for move in range(len(walk.changes)):
            least = min(least, walk.changes[move] + walk.bars[move] + (move ^ salt))
        if least > _BARRED // 2:
            break
        mover, target = divmod(least & (_MOVES - 1) ^ salt, _LABELS)
        merit += _relabel(support, walk, mover, target, rank)
        _bar(walk, mover, 0)
        if walk.recent[step % _TENURE] >= 0:
            _bar(walk, walk.recent[step % _TENURE], labels)
        walk.recent[step % _TENURE] = mover
    for variable in range(count):
        best_merit -= _SIZE_PENALTY * (walk.best[variable] > 0)
    return best_merit / _WHOLE


@kernel
def _next_on_paths(support: _Support, stop: Array) -> Array:
    """[from, to]: the next variable on a shortest path up the arrows, where a whole arrow has no length."""
    count = len(support.degrees)
    lengths, following = np.full((count, count), np.inf), np.full((count, count), -1)
    for family in range(len(support.amounts)):
        child = support.variables[family, 0]
        for place in range(1, support.sizes[family]):
            parent = support.variables[family, place]
            lengths[child, parent] = min(lengths[child, parent], 1.01) - support.amounts[family]
            following[child, parent] = parent
    for middle in range(count):
        for start in range(0 if stop[0] else count):
            if lengths[start, middle] < 1.5:
                for end in range(count):
                    if lengths[start, middle] + lengths[middle, end] < lengths[start, end]:
                        lengths[start, end] = lengths[start, middle] + lengths[middle, end]
                        following[start, end] = following[start, middle]
    return following


@kernel
def _separate(
    support: _Support, following: Array, on_cycles: Array, tries: Array, state: Array, stop: Array
) -> tuple[Array, Array, Array]:
    count = len(support.degrees)
    walk = _Walk(
        np.empty(count, np.int64),
        np.empty(count * _LABELS, np.int64),
        np.empty(count * _LABELS, np.int64),
        np.empty(count, np.int64),
        np.empty(_TENURE, np.int64),
    )
    capacity = len(on_cycles) + 1
    for rank in range(len(tries)):
        capacity += tries[rank]
    groups, ranks, violations = (
        np.zeros((capacity, count), np.uint16),
        np.empty(capacity, np.uint16),
        np.empty(capacity),
    )
    seeds, renamed = np.empty(count + 1, np.int64), np.empty(_LABELS, np.int64)
    found = 0
    for rank in range(1, len(tries) + 1):
        for attempt in range(-len(on_cycles) if rank == 1 else 0, tries[rank - 1]):
            if stop[0]:
                break
            if attempt < 0:
                seeds[0], size, held = on_cycles[attempt], 1, 2
                if following[seeds[0], seeds[0]] < 0:
                    continue
                while size < count and following[seeds[size - 1], seeds[0]] != seeds[0]:
                    seeds[size] = following[seeds[size - 1], seeds[0]]
                    size += 1
            else:
                size = held = _draw_seeds(support, seeds, rank + 1, state)
                if size <= rank:
                    continue
            violations[found] = rank - _descend(support, walk, seeds[:size], held, rank, state)
            if violations[found] > LEAST_VIOLATION:
                # Groups are numbered by their first variable, so that equal cuts look equal.
                renamed[:] = 0
                used = 0
                for variable in range(count):
                    label = walk.best[variable]
                    if label and not renamed[label]:
                        used += 1
                        renamed[label] = used
                    groups[found, variable] = _bit(renamed[label])
                ranks[found] = rank
                found += 1
    return groups[:found], ranks[:found], violations[:found]


@inner
def _draw_seeds(support: _Support, seeds: Array, wanted: int, state: Array) -> int:
    """Some variables of a random fractional family, its child first. Returns 0 if none is large enough."""
    for _ in range(20):
        family = draw(state, len(support.amounts))
        size = support.sizes[family]
        if size >= wanted and support.amounts[family] < 1 - LEAST_VIOLATION:
            for place in range(size):
                seeds[place] = support.variables[family, place]
            for place in range(1, wanted):
                other = place + draw(state, size - place)
                seeds[place], seeds[other] = seeds[other], seeds[place]
            return wanted
    return 0
