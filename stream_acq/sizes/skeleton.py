"""Names for the sizes and variables of several problems that differ only in size."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np

from stream_acq.expression import quantified
from stream_acq.expression.printing import written
from stream_acq.expression.syntax import read
from stream_acq.expression.tree import Node, applied, constant
from stream_acq.problem import Problem, Variable
from stream_acq.sizes.instances import number

_LOOPS = "ijhdvabwc"
WIDEST = 2**24  # products and long sums of such values fit 64 bits
_TAKEN = {"abs", "all", "alldifferent", "any", "count", "isqrt", "max", "min", "range", "sum", "timedelta"}


class SizedSolutions(NamedTuple):
    """Distinct solutions of one size, and the numbers that their file gives by name."""

    problem: Problem
    rows: np.ndarray
    given: Mapping[str, int] = {}


class Operand(NamedTuple):
    """A variable of whole numbers or categories, under a name that no user's can clash with."""

    name: str
    variable: Variable  # at the last size
    axes: tuple[str, ...]
    low: str
    high: str
    levels: int  # the most at any size


class Size(NamedTuple):
    """A number at each size. An `end` of a domain follows no form, and a `side` is the root of an axis."""

    source: Literal["axis", "given", "end", "side"]
    seen: list[int]


def is_countable(variable: Variable) -> bool:
    return not (variable.is_endless or variable.optional) and max(-variable.low, variable.high) < WIDEST


class Skeleton:
    """Rules are written in its own names, which `spelt` turns into the user's."""

    def __init__(self, samples: Sequence[SizedSolutions]) -> None:
        self.samples, self.problem = samples, samples[-1].problem
        self.sizes: dict[str, Size] = {}
        self._spelling: dict[str, Node] = {}
        self._taken = {*self.problem.symbols.values(), *_TAKEN}
        everywhere = [{variable.name: variable for variable in s.problem.variables} for s in samples]
        self._versions = {name: [own[name] for own in everywhere] for name in everywhere[-1]}
        self._axes = {name: tuple(self._named_axes(versions)) for name, versions in self._versions.items()}
        lengths = [size.seen for size in self.sizes.values()]
        for name in samples[-1].given:
            seen = [sample.given[name] for sample in samples if name in sample.given]
            if len(seen) == len(samples) and seen not in lengths:
                self._size(self._free(name), Size("given", seen))
        self.terms = [
            self._term(f"X{place}", versions)
            for place, versions in enumerate(self._versions.values())
            if all(map(is_countable, versions))
        ]
        for loop in _LOOPS:
            self._spelling[loop] = self._free(loop)

    def _free(self, name: str) -> Node:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return quantified.name(name)

    def _size(self, spelling: Node, size: Size) -> str:
        name = f"S{len(self.sizes)}"
        self.sizes[name], self._spelling[name] = size, spelling
        return name

    def of_source(self, source: str) -> list[str]:
        return [name for name, size in self.sizes.items() if size.source == source]

    def _named_axes(self, versions: list[Variable]) -> Iterator[str]:
        """Axes that were always equally long share a name."""
        for seen in map(list, zip(*(variable.shape for variable in versions), strict=True)):
            known = self.of_source("axis")
            wanted = "nmpq"[len(known)] if len(known) < 4 else f"n{len(known)}"
            alike = [name for name in known if self.sizes[name].seen == seen]
            yield alike[0] if alike else self._size(self._free(wanted), Size("axis", seen))

    def _term(self, name: str, versions: list[Variable]) -> Operand:
        variable, levels = versions[-1], max(int(v.high - v.low) + 1 for v in versions)
        self._spelling[name] = quantified.name(self.problem.symbols[variable.name])
        self._spelling |= {
            f"{name}_{code}": quantified.word(value) for code, value in enumerate(variable.values)
        }
        lows, highs = [int(v.low) for v in versions], [int(v.high) for v in versions]
        low, high = str(lows[-1]), str(highs[-1])
        if variable.kind == "int":
            low = low if len(set(lows)) == 1 else self._size(constant(lows[-1]), Size("end", lows))
            high = self._highest(lows, highs) or self._size(constant(highs[-1]), Size("end", highs))
        return Operand(name, variable, self._axes[variable.name], low, high, levels)

    def _highest(self, lows: list[int], highs: list[int]) -> str | None:
        """Values are mostly numbered from 0 or 1, up to a size or the number of cells."""
        axes = self.of_source("axis")
        if len(set(highs)) == 1 and any(map(self.varies, axes)):
            return str(highs[0])
        forms = [*axes, *self.of_source("given"), *(f"{n} * {n}" for n in axes)]
        forms += [f"{n} * {m}" for n, m in combinations(axes, 2)]
        usual = [f"{form} - 1" for form in forms] if set(lows) == {0} else forms
        return self._fitting(usual, highs) or (self._trend(highs) if len(set(highs)) > 1 else None)

    def varies(self, size: str) -> bool:
        return len(set(self.sizes[size].seen)) > 1

    def side(self, axis: str) -> str:
        """The name of an axis's square root, rounded down."""
        spelling = applied("isqrt", self._spelling[axis])
        known = [name for name in self.of_source("side") if self._spelling[name] == spelling]
        sides = [*map(math.isqrt, self.sizes[axis].seen)]
        return known[0] if known else self._size(spelling, Size("side", sides))

    def numbers(self, place: int) -> dict[str, int]:
        return {name: size.seen[place] for name, size in self.sizes.items()}

    def names(self, place: int) -> dict[str, Any]:
        """What each name stands for in one of the samples."""
        columns = self.samples[place].problem.columns
        names: dict[str, Any] = {term.name: np.asarray(columns[term.variable.name]) for term in self.terms}
        for term in self.terms:
            names |= {f"{term.name}_{code}": code for code in range(len(term.variable.values))}
        return names | self.numbers(place)

    def constant(
        self, values: list[int], spanned: Sequence[str], exact: bool
    ) -> tuple[str, list[str]] | None:
        """An expression with these values at the sizes seen, and the sizes for which alone it is known.

        `spanned` are the sizes that its terms grow in number with. A bound is not `exact`.
        """
        unvaried = [size for size in spanned if not self.varies(size)]
        same = len(set(values)) == 1
        if same and len(unvaried) < len(spanned):
            return str(values[0]), unvaried * (abs(values[0]) > 1)
        if same and (not spanned or abs(values[0]) <= 1):
            return str(values[0]), []
        forms = self.of_source("given")
        for n in spanned if exact else ():
            forms += [f"{n} * ({n} * {n} {sign} 1) // 2" for sign in "+-"]
            forms += [f"{n} * ({n} {sign} 1) // 2" for sign in "+-"]
            forms += [f"{n} // 2"] * (self.sizes[n].seen[0] % 2 == 0)
        if form := self._fitting(forms, values) or (not same and self._trend(values)):
            return form, []
        return (str(values[0]), unvaried) if same else None

    def _trend(self, values: list[int]) -> str | None:
        """A short form in one size; or any straight line, if a third size bears it out."""
        for n in filter(self.varies, self.of_source("axis") + self.of_source("given")):
            forms = [n, f"{n} - 1", f"{n} + 1", f"{n} - 2", f"{n} // 2", f"({n} + 1) // 2", f"{n} * {n}"]
            forms += [form for k in range(2, 8) for form in (f"{k} * {n}", f"{n} // {k}", f"{k} * {n} // 7")]
            forms += [f"{n} * ({n} {sign} 1) // 2" for sign in "+-"]
            (first, start), *_, (last, end) = sorted(zip(self.sizes[n].seen, values, strict=True))
            if len(set(self.sizes[n].seen)) > 2:
                slope = (end - start) // (last - first)
                line = read(n if slope == 1 else f"{slope} * {n}")
                forms.append(written(quantified.shifted(line, start - slope * first)))
            if form := self._fitting(forms, values):
                return form
        return None

    def _fitting(self, forms: list[str], values: list[int]) -> str | None:
        numbers = [self.numbers(place) for place in range(len(self.samples))]
        return next((form for form in forms if [number(form, own) for own in numbers] == values), None)

    def sizes_in(self, *roots: Node) -> list[str]:
        return [name for name in quantified.names_in(*roots) if name in self.sizes]

    def spelt(self, root: Node) -> Node:
        return quantified.renamed(root, self._spelling)

    def spelt_text(self, form: str) -> str:
        return written(self.spelt(read(form)))

    def outlines(self) -> dict[str, dict[str, list[str]]]:
        """Each variable's shape and domain as `Variable.general` has them."""
        outlines = {name: {"shape": list(axes)} for name, axes in self._axes.items() if axes}
        for term in self.terms:
            if term.variable.kind == "int" and not {term.low, term.high} & {*self.of_source("end")}:
                outlines.setdefault(term.variable.name, {})["domain"] = [term.low, term.high]
        return {
            name: {key: [*map(self.spelt_text, texts)] for key, texts in outline.items()}
            for name, outline in outlines.items()
        }
