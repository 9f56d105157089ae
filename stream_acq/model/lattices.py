"""Finds nested loops in marked texts that differ only in their whole numbers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count, pairwise
from operator import add, sub
from typing import NamedTuple

from stream_acq.model.templates import Hole, Role, Template, marked, split, template

Point = tuple[int, ...]
Affine = tuple[int, ...]  # a constant, then a coefficient for each loop, outermost first

# The most loops to try in each round. What one round leaves over goes to the next.
_ROUNDS = (3, 2, 1, 1)
# A few points fit some lattice by chance, the more easily the more loops it has and the steeper they are.
_LEAST_MEMBERS = {1: 3, 2: 6, 3: 12}
_STEEPNESS_COST = 4
_SAMPLE = 300


class Loop(NamedTuple):
    """Its ends are marked text."""

    name: str
    first: str
    end: str  # exclusive, as for `range`
    span: str  # `first..last`
    step: int
    spanned: Sequence[
        tuple[int, int]
    ] = ()  # each axis that it alone indexes from 0 in steps of 1, and how far


class Pattern(NamedTuple):
    loops: list[Loop]
    text: str
    members: list[int]  # places among the texts given


class _Lattice(NamedTuple):
    """`point` holds the numbers of the first member, then the length of each loop, outermost last.

    `steps` says how the point moves along each loop, innermost first. An outer loop may lengthen inner ones.
    """

    point: Point
    steps: tuple[Point, ...]
    members: list[int]


def find_patterns(texts: Sequence[str], names: str) -> list[Pattern]:
    """Patterns that spell out exactly the `texts`, by first member. Loops take letters of `names`."""
    alike: dict[tuple[str, ...], dict[Point, list[int]]] = defaultdict(lambda: defaultdict(list))
    for place, text in enumerate(texts):
        key, point = split(text)
        alike[key][point].append(place)
    patterns = []
    for key, points in alike.items():
        shared = template(key)
        inside = [hole.axis >= 0 for hole in shared.holes]
        left = [_Lattice(point, (), members) for point, members in sorted(points.items())]
        for loops in _ROUNDS:
            nested = (one for one in _nest(left, inside, loops) if len(one.members) > 2 and one.steps)
            found = [pattern for one in nested if (pattern := _written(one, shared, names))]
            patterns += found
            taken = {member for pattern in found for member in pattern.members}
            left = [lattice for lattice in left if lattice.members[0] not in taken]
        patterns += [Pattern([], texts[lattice.members[0]], lattice.members) for lattice in left]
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


def _written(lattice: _Lattice, shared: Template, letters: str) -> Pattern | None:
    """None if it looks like a coincidence."""
    pieces, holes = shared
    words = set("".join(c if c.isalnum() or c == "_" else " " for c in " ".join(pieces)).split())
    names = (name for n in count() for letter in letters if (name := letter + str(n or "")) not in words)
    size = len(holes)
    numbers: list[Affine] = [(value,) for value in lattice.point]
    loops: list[Loop] = []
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
        start, stop, end = (
            _affine(end, loops, Hole(Role.LIMIT)) for end in (low, high, (high[0] + 1, *high[1:]))
        )
        loops.append(Loop(next(names), start, end, f"{start}..{stop}", abs(stride)))
        numbers = [
            (*(a - move // stride * b for a, b in zip(number, first, strict=True)), move // stride)
            for number, move in zip(numbers, step, strict=True)
        ]
    steepness = sum(abs(weight) - 1 for number in used + numbers for weight in number[1:] if weight)
    if not loops or len(lattice.members) < _LEAST_MEMBERS[len(loops)] + _STEEPNESS_COST * steepness:
        return None
    for place, loop in enumerate(loops):
        alone = tuple(int(n == place + 1) for n in range(len(loops) + 1))
        axes = [
            hole.axis
            for hole, n in zip(holes, numbers, strict=True)
            if n == alone and hole.role is Role.INDEX
        ]
        low, high = used[2 * place : 2 * place + 2]
        if axes and not any((*low[1:], *high[1:])):
            span = "..".join(marked(end[0], Role.INDEX, axes[0]) for end in (low, high))
            spanned = [(axis, high[0] + 1) for axis in axes if (low[0], loop.step) == (0, 1)]
            loops[place] = loop._replace(span=span, spanned=spanned)
    values = (_affine(number, loops, hole) for number, hole in zip(numbers, holes, strict=True))
    return Pattern(loops, "".join(map(add, pieces, [*values, ""], strict=False)), lattice.members)


def _affine(number: Affine, loops: list[Loop], hole: Hole) -> str:
    constant, *weights = number
    if not any(weights):
        return marked(constant, *hole)
    space, text = " " * (hole.role in (Role.CONSTANT, Role.FACTOR)), ""
    parts = [(weight, loop.name) for weight, loop in zip(weights, loops, strict=True)] + [(constant, "")]
    for weight, name in sorted((part for part in parts if part[0]), key=lambda part: part[0] < 0):
        sign = f"{space}{'-' if weight < 0 else '+'}{space}" if text else "-" * (weight < 0)
        size = str(abs(weight)) if name else marked(abs(weight), Role.FACTOR)
        text += sign + (name if name and abs(weight) == 1 else f"{size}{name and '*'}{name}")
    return f"({text})" if hole.role is Role.FACTOR and not text.isidentifier() else text
