"""The quantified candidates: each says one thing of every row, pair of neighbours, block, and so on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import combinations, product
from typing import NamedTuple

from stream_acq.expression.printing import written
from stream_acq.expression.quantified import names_in, shifted
from stream_acq.expression.syntax import read
from stream_acq.sizes.instances import Formula, formula_of
from stream_acq.sizes.skeleton import Operand, Skeleton

MOST_ARRAYS, MOST_SCALARS, MOST_AXES = 12, 24, 3
_MOST_KINDS = 8  # more values than this stand for amounts or places
_WINDOWS, _WEEK = range(3, 8), 7


class Stage(IntEnum):
    """Candidates are tried in this order, each against what the earlier ones leave to chance."""

    DISTINCT_CELLS = 0
    DIAGONAL = 1
    ORDER = 2
    ARRANGEMENT = 3
    TOTALS = 4
    LINKS = 5
    LIMITS = 6
    CONTENTS = 7


class Candidate(NamedTuple):
    """Its parts stand or fall together. With a `relation`, they are numbers with one learned constant."""

    stage: Stage
    family: str
    parts: tuple[Formula, ...]
    relation: str = ""
    term: str = ""  # what it sums or tells apart; a rule is likelier if one on the same term holds


class _Lines(NamedTuple):
    """Sets of cells: the `cell` at each value of the `inner` loops, for each value of the `outer` ones."""

    cell: str
    inner: str
    outer: str = ""

    def of(self, function: str, term: str = "{}") -> Formula:
        return formula_of(f"{function}({term.format(self.cell)} {self.inner})", self.outer)


class _Axis(NamedTuple):
    """The lines along one axis of an array."""

    template: str
    loop: str
    length: str
    outer: str

    def at(self, index: str) -> str:
        return self.template.format(index)

    def steps(self, reach: int = 1) -> tuple[list[str], str]:
        """Neighbouring cells, and the loop that moves them along the line."""
        cells = [self.at(f"{self.loop}+{k}" if k else self.loop) for k in range(reach + 1)]
        return cells, _loop(self.loop, f"{self.length} - {reach}")


def candidates(skeleton: Skeleton) -> list[Candidate]:
    arrays = [t for t in skeleton.terms if 0 < len(t.axes) <= MOST_AXES and t.levels > 1][:MOST_ARRAYS]
    scalars = [term for term in skeleton.terms if not term.axes and term.variable.kind == "int"][
        :MOST_SCALARS
    ]
    found: list[Candidate] = []
    for array in arrays:
        found += _on_sets(array, skeleton)
        found += _on_square(array) if _is_square(array) else ()
        for axis in _axes(array):
            found += _on_neighbours(array, axis)
            found += _on_differences(axis) if array.variable.kind == "int" else ()
            found += _on_pairs_of_slices(array, axis) if len(array.axes) > 1 else ()
        found += _inverse(array, array)
        found += (c for scalar in scalars if not array.variable.values for c in _beside(scalar, array))
    for first, second in combinations(arrays, 2):
        found += [*_on_two(first, second), *_inverse(first, second)]
    return list(dict.fromkeys(found))


def every_cell(array: Operand) -> Formula:
    return formula_of(_cell(array), _over(array))


def _loop(index: str, *limits: str) -> str:
    return f"for {index} in range({', '.join(limits)})"


def _joined(*loops: str) -> str:
    return " ".join(filter(None, loops))


def _indices(array: Operand) -> str:
    return "ijh"[: len(array.axes)]


def _cell(array: Operand) -> str:
    return f"{array.name}[{','.join(_indices(array))}]"


def _over(array: Operand, indices: Sequence[str] = "ijh") -> str:
    return _joined(*(_loop(i, n) for i, n in zip(_indices(array), array.axes, strict=True) if i in indices))


def _axes(array: Operand) -> Iterator[_Axis]:
    for index, length, last in zip(_indices(array), array.axes, array.variable.shape, strict=True):
        if last > 1:
            outer = _over(array, _indices(array).replace(index, ""))
            yield _Axis(_cell(array).replace(index, "{}"), index, length, outer)


def _is_square(array: Operand) -> bool:
    return len(array.axes) == 2 and array.axes[0] == array.axes[1] and array.variable.shape[0] > 2


def _kinds(array: Operand) -> list[str]:
    """The values that are worth a rule each."""
    if array.levels > (2 * _MOST_KINDS if array.variable.values else _MOST_KINDS):
        return []
    if array.variable.values:
        return [f"{array.name}_{code}" for code in range(len(array.variable.values))]
    numbered = any(_reaches(array, axis) for axis in array.axes) and array.levels > _MOST_KINDS // 2
    return [] if numbered else [*map(str, range(int(array.variable.low), int(array.variable.high) + 1))]


def _sets(array: Operand, skeleton: Skeleton) -> Iterator[tuple[_Lines, ...]]:
    """Rows, columns, slices, blocks and the two diagonals, and those kinds that often share a rule."""
    indices, x = _indices(array), array.name
    straight = [
        _Lines(_cell(array), _over(array, inner), _over(array, [i for i in indices if i not in inner]))
        for count in range(1, len(indices))
        for inner in combinations(indices[::-1], count)
    ]
    yield from ((lines,) for lines in straight)
    if len(indices) > 1 and len(set(array.axes)) == 1:
        yield tuple(straight[: len(indices)])
    if _is_square(array):
        n, side = array.axes[0], skeleton.side(array.axes[0])
        yield _Lines(f"{x}[i,i]", _loop("i", n)), _Lines(f"{x}[i,{n}-1-i]", _loop("i", n))
        sides = list(zip(skeleton.sizes[side].seen, skeleton.sizes[n].seen, strict=True))
        other = side if all(short * short == whole for short, whole in sides) else f"({n} // {side})"
        tiled = max(sides)[0] > 1 and not any(whole % short for short, whole in sides)
        for height, width in dict.fromkeys([(side, other), (other, side)] * tiled):
            inner = _joined(_loop("i", height), _loop("j", width))
            outer = _joined(_loop("a", width), _loop("b", height))
            yield (_Lines(f"{x}[{height}*a+i,{width}*b+j]", inner, outer),)


def _stretches(array: Operand) -> Iterator[tuple[_Lines, ...]]:
    """Sliding windows and whole weeks, on which a count may be limited."""
    windows: dict[int, list[_Lines]] = defaultdict(list)
    for axis in _axes(array):
        last, i = array.variable.shape[_indices(array).index(axis.loop)], axis.loop
        for width in (width for width in _WINDOWS if width < last):
            starts = _loop(i, f"{axis.length} - {width - 1}")
            windows[width].append(
                _Lines(axis.at(f"{i}+w"), _loop("w", str(width)), _joined(axis.outer, starts))
            )
            yield (windows[width][-1],)
        if last > _WEEK and last % _WEEK == 0:
            weeks = _joined(axis.outer, _loop(i, f"{axis.length} // {_WEEK}"))
            yield (_Lines(axis.at(f"{_WEEK}*{i}+w"), _loop("w", str(_WEEK)), weeks),)
    yield from map(tuple, windows.values()) if _is_square(array) else ()


def _diagonals(array: Operand) -> tuple[_Lines, ...]:
    n = array.axes[0]
    inner, outer = _loop("i", "max(0, -d)", f"min({n}, {n} - d)"), _loop("d", f"2 - {n}", f"{n} - 1")
    return tuple(_Lines(f"{array.name}[i,{j}]", inner, outer) for j in ("i+d", f"{n}-1-i-d"))


def _on_sets(array: Operand, skeleton: Skeleton) -> Iterator[Candidate]:
    whole, kind = _Lines(_cell(array), _over(array)), array.variable.kind
    kind = "bool" if kind == "int" and (array.low, array.levels) == ("0", 2) else kind
    counted = [f"{{}} == {value}" for value in _kinds(array)] if kind != "bool" else ["{}"]
    terms = counted + ["{}"] * (kind == "int")
    if kind != "bool":
        yield Candidate(Stage.DISTINCT_CELLS, "compare", (whole.of("alldifferent"),))
    for kinds in [*_sets(array, skeleton), (whole,)]:
        alone = kinds == (whole,)
        if kind != "bool" and not alone:
            parts = tuple(lines.of("alldifferent") for lines in kinds)
            yield Candidate(Stage.ARRANGEMENT, "compare", parts, term=array.name)
        for term, relation in product(terms, ["=="] if alone else ["==", "<=", ">="]):
            stage = Stage.CONTENTS if alone else Stage.TOTALS if relation == "==" else Stage.LIMITS
            yield _total(stage, kinds, term, relation, array)
        if kind == "int" and array.levels <= array.variable.size:
            values = _loop("v", array.low, _above(array, 0))
            each = tuple(lines._replace(outer=_joined(lines.outer, values)) for lines in kinds)
            for relation in ["=="] if alone else ["==", "<=", ">="]:
                stage = Stage.CONTENTS if alone else Stage.TOTALS if relation == "==" else Stage.LIMITS
                yield _total(stage, each, "{} == v", relation, array)
    for kinds, term, relation in product(_stretches(array), counted, ["<=", ">="]):
        yield _total(Stage.LIMITS, kinds, term, relation, array)
    # Among the totals, since it makes likely what those say of the two longest diagonals.
    yield from (_total(Stage.TOTALS, _diagonals(array), t, "<=", array) for t in counted if _is_square(array))


def _total(stage: Stage, kinds: tuple[_Lines, ...], term: str, relation: str, array: Operand) -> Candidate:
    parts = tuple(lines.of("sum", term) for lines in kinds)
    return Candidate(stage, "sum" if term == "{}" else "count", parts, relation, term.format(array.name))


def _single(stage: Stage, family: str, body: str, *loops: str, relation: str = "") -> Candidate:
    return Candidate(stage, family, (formula_of(body, _joined(*loops)),), relation)


def _on_neighbours(array: Operand, axis: _Axis) -> Iterator[Candidate]:
    (here, after), along = axis.steps()
    i, n, outer, kind = axis.loop, axis.length, axis.outer, array.variable.kind
    for relation in ("<", ">", "<=", ">=") if kind != "category" else ():
        yield _single(Stage.ORDER, "compare", f"{here} {relation} {after}", outer, along)
    yield _single(Stage.LINKS, "compare", f"{here} != {after}", outer, along)
    for index, relation in product([f"{n}-1-{i}", f"{i}+{n}//2"], ["==", "!="]):
        halves = f"{here} {relation} {axis.at(index)}"
        yield _single(Stage.LINKS, "compare", halves, outer, _loop(i, f"{n} // 2"))
    if kind != "category":
        yield _single(Stage.LINKS, "bound", axis.at("0"), outer, relation="==")
    kinds = _kinds(array)
    for first, second in product(kinds, kinds):
        yield _single(Stage.LIMITS, "implication", f"{here} != {first} or {after} != {second}", outer, along)
    (*_, third), along = axis.steps(2)
    for value in kinds:  # no run and no gap of just one
        for inside, outside in [("!=", "=="), ("==", "!=")][: 1 + (len(kinds) > 2)]:
            lone = f"{here} {outside} {value} or {after} {inside} {value} or {third} {outside} {value}"
            yield _single(Stage.LIMITS, "implication", lone, outer, along)


def _on_differences(axis: _Axis) -> Iterator[Candidate]:
    (here, after), along = axis.steps()
    i, n, outer = axis.loop, axis.length, axis.outer
    slanted = [formula_of(f"alldifferent({here} {sign} {i} {_loop(i, n)})", outer) for sign in "+-"]
    for parts in (slanted, slanted[:1], slanted[1:]):
        yield Candidate(Stage.LINKS, "difference", tuple(parts))
    pairs = f"abs({here} - {axis.at('a')}) {_loop(i, n)} {_loop('a', f'{i} + 1', n)}"
    yield _single(Stage.ARRANGEMENT, "distance-pairs", f"alldifferent({pairs})", outer)
    yield _single(Stage.ARRANGEMENT, "distance-pairs", f"alldifferent(abs({here} - {after}) {along})", outer)
    apart = f"alldifferent({axis.at(f'{i}+d')} - {here} {_loop(i, f'{n} - d')})"
    yield _single(Stage.LINKS, "difference-pairs", apart, outer, _loop("d", "1", f"{n} - 1"))
    for relation in ("<=", ">="):
        yield _single(Stage.LIMITS, "distance", f"abs({here} - {after})", outer, along, relation=relation)


def _on_pairs_of_slices(array: Operand, axis: _Axis) -> Iterator[Candidate]:
    here, there = axis.at("a"), axis.at("b")
    pairs = _loop("a", axis.length), _loop("b", "a + 1", axis.length)
    terms = [("agreement", f"{here} == {there}")]
    if array.variable.kind != "category" and array.levels <= 3:
        terms.insert(0, ("product", f"{here} * {there}"))
    for (family, term), relation in product(terms, ["==", "<=", ">="]):
        stage = Stage.LINKS if relation == "==" else Stage.LIMITS
        yield _single(stage, family, f"sum({term} {axis.outer})", *pairs, relation=relation)
    if array.variable.kind == "int":
        coded = f"{_levels(array)} * {here} + {there}"
        yield _single(Stage.LIMITS, "pairs", f"alldifferent({coded} {axis.outer})", *pairs)


def _reaches(array: Operand, size: str) -> bool:
    """Whether its highest value depends on that size."""
    return size in names_in(read(array.high))


def _above(array: Operand, low: int) -> str:
    """How many values there are from `low` to its highest."""
    return written(shifted(read(array.high), 1 - low))


def _levels(array: Operand) -> str:
    return (
        f"({_above(array, int(array.low))})" if array.low.isdigit() else f"({array.high} - {array.low} + 1)"
    )


def _on_square(array: Operand) -> Iterator[Candidate]:
    x, n = array.name, array.axes[0]
    above = _loop("i", n), _loop("j", "i + 1", n)
    for relation in ("==", "!="):
        yield _single(Stage.ORDER, "compare", f"{x}[i,j] {relation} {x}[j,i]", *above)
    if array.variable.kind != "category":
        yield _single(Stage.DIAGONAL, "bound", f"{x}[i,i]", _loop("i", n), relation="==")
    if array.variable.kind == "int":
        yield _single(Stage.LINKS, "sum", f"{x}[i,j] + {x}[j,i]", *above, relation="==")


def _inverse(first: Operand, second: Operand) -> Iterator[Candidate]:
    """Each line of the one holds the places of the other's values. An array may be its own inverse."""
    if first.axes != second.axes or {first.variable.kind, second.variable.kind} != {"int"}:
        return
    shift = "" if first.low == "0" else f" + {first.low}"
    for one, other in zip(_axes(first), _axes(second), strict=True):
        if first.low in ("0", "1") and _reaches(first, one.length):
            body = f"({one.at('a')} == b{shift}) == ({other.at('b')} == a{shift})"
            later = ["a + 1"] * (first is second)
            loops = one.outer, _loop("a", one.length), _loop("b", *later, one.length)
            yield _single(Stage.LINKS, "inverse", body, *loops)
            if first is second:
                moved = f"{one.at(one.loop)} != {one.loop}{shift}"
                yield _single(Stage.ARRANGEMENT, "bound", moved, _over(first))


def _on_two(first: Operand, second: Operand) -> Iterator[Candidate]:
    if first.axes != second.axes or first.variable.values != second.variable.values:
        return
    one, other, every = _cell(first), _cell(second), _over(first)
    for relation in ("==", "!=") if first.variable.values else ("==", "<", ">", "<=", ">=", "!="):
        yield _single(Stage.LINKS, "compare", f"{one} {relation} {other}", every)
    if first.variable.kind == second.variable.kind == "int":
        coded = f"{_levels(second)} * {one} + {other}"
        yield _single(Stage.ARRANGEMENT, "pairs", f"alldifferent({coded} {every})")
        yield _single(Stage.LINKS, "difference", f"{other} - {one}", every, relation="==")
        for axis, twin in zip(_axes(first), _axes(second), strict=True):
            (here, after), along = axis.steps()
            in_turn = f"{twin.at(twin.loop)} <= {after}", f"{here} <= {twin.steps()[0][1]}"
            yield from (_single(Stage.LIMITS, "compare", body, axis.outer, along) for body in in_turn)


def _beside(scalar: Operand, array: Operand) -> Iterator[Candidate]:
    """A scalar that sums an array up."""
    whole = _Lines(_cell(array), _over(array))
    ends = [f"{array.name}[{index}]" for index in (f"{array.axes[0]}-1", "0")] if len(array.axes) == 1 else []
    totals = [f"{function}({whole.cell} {whole.inner})" for function in ("max", "min", "sum")]
    for summary in [*ends, *totals]:
        yield _single(Stage.LINKS, "summary", f"{scalar.name} == {summary}")
    for relation in ("<=", ">="):
        yield _single(Stage.LIMITS, "compare", f"{whole.cell} {relation} {scalar.name}", whole.inner)
