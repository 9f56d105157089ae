"""Finds nested loops in trees that differ only in their whole numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from operator import add, sub
from typing import NamedTuple

from stream_acq.expression.quantified import loop, name, names_in
from stream_acq.expression.tree import Node, constant

Point = tuple[int, ...]
Affine = tuple[int, ...]  # a constant, then a coefficient for each loop, outermost first

# The most loops to try in each round. What one round leaves over goes to the next.
_ROUNDS = (3, 2, 1, 1)
# A few points fit some lattice by chance, the more easily the more loops it has and the steeper they are.
_LEAST_MEMBERS = {1: 3, 2: 6, 3: 12}
_STEEPNESS_COST = 4
_SAMPLE = 300


class Pattern(NamedTuple):
    body: Node
    loops: list[Node]
    members: list[int]  # places among the trees given


class _Lattice(NamedTuple):
    """`point` holds the numbers of the first member, then the length of each loop, outermost last.

    `steps` says how the point moves along each loop, innermost first. An outer loop may lengthen inner ones.
    """

    point: Point
    steps: tuple[Point, ...]
    members: list[int]


def find_patterns(roots: Sequence[Node], letters: str) -> list[Pattern]:
    """Patterns that spell out exactly these quantified trees, by first member. Loops take the `letters`."""
    alike: dict[tuple, dict[Point, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, root in enumerate(roots):
        nodes = [*root.walk()]
        key = tuple([_is_whole(n) or ((n.op, len(n.args), n.value, n.names) if n.args else n) for n in nodes])
        alike[key][tuple([n.value for n in nodes if _is_whole(n)])].append(place)
    patterns = []
    for points in alike.values():
        shared = roots[next(iter(points.values()))[0]]
        inside = [*_is_place(shared)]
        left = [_Lattice(point, (), members) for point, members in sorted(points.items())]
        for loops in _ROUNDS:
            nested = (one for one in _nest(left, inside, loops) if len(one.members) > 2 and one.steps)
            found = [pattern for one in nested if (pattern := _written(one, shared, letters))]
            patterns += found
            taken = {member for pattern in found for member in pattern.members}
            left = [lattice for lattice in left if lattice.members[0] not in taken]
        patterns += [Pattern(roots[lattice.members[0]], [], lattice.members) for lattice in left]
    return sorted(patterns, key=lambda pattern: min(pattern.members))


def _nest(lattices: list[_Lattice], inside: list[bool], loops: int) -> list[_Lattice]:
    """Chains the lattices along their commonest step, then chains the chains."""
    if len(lattices) < 2 or not loops:
        return lattices
    by_point = {lattice.point: lattice for lattice in lattices}
    step = _best_step(by_point, inside)
    if step is None:
        return lattices
    chains = []
    for point, first in by_point.items():
        if tuple(map(sub, point, step, strict=True)) not in by_point:
            members, length = [], 0
            while point in by_point:
                members += by_point[point].members
                point, length = tuple(map(add, point, step, strict=True)), length + 1
            chains.append(_Lattice((*first.point, length), (*first.steps, step), members))
    return _nest(chains, inside, loops - 1)


def _best_step(points: dict[Point, _Lattice], inside: list[bool]) -> Point | None:
    sample = list(points)[:_SAMPLE]
    gaps = (1, 2, 3, 4, 5) if len(points) > 2 else (1,)
    seen = Counter(
        tuple(map(sub, b, a, strict=True)) for gap in gaps for a, b in zip(sample, sample[gap:], strict=False)
    )
    # Moving every index along one axis at once is likely too, though sorting may put such points far apart.
    for a, b in pairwise(sample[:: max(1, len(sample) // 20)]):
        seen[tuple(map(sub, b, a, strict=True))] += 1
    steps = [step for step, _ in seen.most_common(8)]
    steps.append(tuple(map(int, inside)) + (0,) * (len(sample[0]) - len(inside)))
    best, most = None, 0
    for step in steps:
        if not _nameable(step[: len(inside)]):
            continue
        links = sum(tuple(map(add, point, step, strict=True)) in points for point in sample)
        # Any two points lie on a line, which is no reason to tie a constant to an index.
        ties = len({flag for flag, move in zip(inside, step, strict=False) if move}) > 1
        if links > most and links >= (3 if ties else 1) and 4 * links >= len(sample):
            best, most = step, links
    return best


def _nameable(step: Point) -> bool:
    """Whether one number can name the loop, with the others whole multiples of it."""
    moves = [abs(move) for move in step if move]
    return bool(moves) and all(move % min(moves) == 0 for move in moves)


def _written(lattice: _Lattice, shared: Node, letters: str) -> Pattern | None:
    """None if it looks like a coincidence."""
    taken = names_in(shared)
    names = (one for n in count() for letter in letters if (one := letter + str(n or "")) not in taken)
    size = len(lattice.point) - len(lattice.steps)
    numbers: list[Affine] = [(value,) for value in lattice.point]
    loops: list[Node] = []
    used: list[Affine] = []
    for step in reversed(lattice.steps):
        length = numbers.pop()
        if length == (1, *[0] * len(loops)):
            continue
        least = min(abs(move) for move in step[:size] if move)
        # The loop takes the values of one number, best of all one that starts low and rises.
        lead = min((i for i in range(size) if abs(step[i]) == least), key=lambda i: step[i] < 0)
        first, stride = numbers[lead], step[lead]
        if any(move % stride for move in step):  # an inner loop grows more slowly than any number
            first, stride = (0,) * len(length), 1
        last = tuple(a + stride * b for a, b in zip(first, (length[0] - 1, *length[1:]), strict=True))
        low, high = (first, last) if stride > 0 else (last, first)
        used += [low, high]
        start, end = (_affine(end, loops) for end in (low, (high[0] + 1, *high[1:])))
        limits = (start, end, constant(abs(stride))) if abs(stride) > 1 else (start, end)[not any(low) :]
        loops.append(loop(next(names), Node("range", limits)))
        numbers = [
            (*(a - move // stride * b for a, b in zip(number, first, strict=True)), move // stride)
            for number, move in zip(numbers, step, strict=True)
        ]
    steepness = sum(abs(weight) - 1 for number in used + numbers for weight in number[1:] if weight)
    if not loops or len(lattice.members) < _LEAST_MEMBERS[len(loops)] + _STEEPNESS_COST * steepness:
        return None
    return Pattern(_filled(shared, (_affine(number, loops) for number in numbers)), loops, lattice.members)


def _affine(number: Affine, loops: list[Node]) -> Node:
    """What is added comes before what is taken away."""

    def term(weight: int, index: Node | None) -> Node:
        if index and abs(weight) == 1:
            return index if weight > 0 else Node("neg", (index,))
        return Node("*", (constant(weight), index)) if index else constant(weight)

    parts = zip((*number[1:], number[0]), [*(name(one.value) for one in loops), None], strict=True)
    first, *others = sorted((p for p in parts if p[0]), key=lambda part: part[0] < 0) or [(0, None)]
    total = term(*first)
    for weight, index in others:
        total = Node("+" if weight > 0 else "-", (total, term(abs(weight), index)))
    return total


def _is_whole(node: Node) -> bool:
    return node.op == "constant" and node.kind == "int" and not node.unit


def _is_place(node: Node, on_axis: bool = False) -> Iterator[bool]:
    """For each whole number in a tree, whether it is an index or an end of a slice."""
    if _is_whole(node):
        yield on_axis
    for place, part in enumerate(node.args):
        yield from _is_place(part, node.op == "index" or (node.op == "slice" and place < 2))


def _filled(node: Node, numbers: Iterator[Node]) -> Node:
    if _is_whole(node):
        return next(numbers)
    return node._replace(args=tuple([_filled(part, numbers) for part in node.args]))
