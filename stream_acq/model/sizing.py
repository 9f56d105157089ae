"""A problem at another size."""

import math
from collections.abc import Mapping
from dataclasses import replace

from bn_batch.common.errors import InputError
from stream_acq.expression import parse
from stream_acq.expression.quantified import names_in
from stream_acq.expression.syntax import read
from stream_acq.problem import Problem, Variable

_LARGEST_TRIED = 1000  # of a size that is not itself the length of an axis


def at(problem: Problem, sizes: Mapping[str, int]) -> Problem:
    """A shape or a domain that is no expression in the sizes stays as it is."""
    if unknown := sizes.keys() - problem.sizes.keys():
        known = f"its sizes are {', '.join(problem.sizes)}" if problem.sizes else "it holds at one size only"
        raise InputError(f"the model has no size {min(unknown)!r}: {known}")
    sized = replace(problem, sizes={**problem.sizes, **sizes}, origin=None)

    def resized(variable: Variable) -> Variable:
        shape, domain = (
            [_value(text, sized) for text in variable.general.get(key, ())] for key in ("shape", "domain")
        )
        if shape and tuple(shape) != variable.shape:
            variable = replace(variable, shape=tuple(shape), axes=(), heading="")
        return replace(variable, low=domain[0], high=domain[1]) if domain else variable

    return replace(sized, variables=tuple(map(resized, problem.variables)))


def like(problem: Problem, other: Problem, known: Mapping[str, int]) -> Problem:
    """At the size of `other`, which also gives its axes' names and the domains that are no expression."""
    theirs = {variable.name: variable for variable in other.variables}
    if absent := [v.name for v in problem.variables if "shape" in v.general and v.name not in theirs]:
        raise InputError(f"there is no array {absent[0]} to take the size from")
    lengths = {
        text: length
        for v in problem.variables
        for text, length in zip(v.general.get("shape", ()), theirs.get(v.name, v).shape, strict=False)
    }
    sizes = {name: size for name, size in {**known, **lengths}.items() if name in problem.sizes}
    for text, length in lengths.items():
        for name in {*names_in(read(text))} & problem.sizes.keys() - sizes.keys():
            tried = (
                n
                for n in (problem.sizes[name], *range(1, _LARGEST_TRIED))
                if _fits(text, length, problem, sizes | {name: n})
            )
            sizes[name] = next(tried, problem.sizes[name])
    sized = at(problem, sizes)

    def adopted(variable: Variable) -> Variable:
        given = theirs.get(variable.name, variable)
        if given.shape != variable.shape:
            raise InputError(
                f"{variable.name} has the shape {list(given.shape)}, which the model takes at no size"
            )
        if (
            sized.sizes != problem.sizes
            and "domain" not in variable.general
            and variable.kind == given.kind == "int"
        ):
            variable = replace(variable, low=given.low, high=given.high, inferred=given.inferred)
        return replace(variable, axes=given.axes, heading=given.heading)

    return replace(sized, variables=tuple(map(adopted, sized.variables)))


def _fits(text: str, length: int, problem: Problem, sizes: Mapping[str, int]) -> bool:
    try:
        return _value(text, replace(problem, sizes={**problem.sizes, **sizes})) == length
    except InputError:
        return False


def _value(text: str, problem: Problem) -> int:
    root = parse(text, problem, number=True).form.tree
    if root.op != "constant" or root.value != math.floor(root.value):
        raise InputError(f"{text} is no whole number at the size {problem.sizes}")
    return int(root.value)
