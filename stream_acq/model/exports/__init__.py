"""A model in the languages of other solvers.

Each solver's module has `COMMENT`, `takes(variable)` and `export(problem, constraints)`.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module

from stream_acq.expression import Expression
from stream_acq.model.across import Lookup
from stream_acq.model.exports.loops import with_loops
from stream_acq.model.portion import Portion
from stream_acq.problem import Problem

_log = logging.getLogger(__name__)


def exported(
    format: str,
    problem: Problem,
    any_size: Sequence[Expression] | None,
    compact: Callable[[], Sequence[Expression]],
    lookups: Mapping[str, Lookup],
) -> Iterator[str]:
    """The rules of `any_size`, if they can keep their loops, and else the `compact` ones."""
    exporter = import_module(f"{__name__}.{format}")
    yield f"{exporter.COMMENT} The model that stream-acq learned for {problem.name!a}."
    rules = None
    if any_size is not None:
        portion = Portion(problem, any_size, lookups, exporter.takes)
        rules = with_loops(portion.problem, portion.constraints)
    if rules is None:
        portion = Portion(problem, compact(), lookups, exporter.takes)
    if remarks := [*portion.left_out.lines()]:
        _log.warning("%s cannot express all of this model: the first lines name what is left out.", format)
    if problem.sizes and rules is None:
        remarks.append(f"It is written for {problem.sizes!a} alone.")
    yield from (f"{exporter.COMMENT} {remark}" for remark in remarks)
    if rules is None:
        yield from exporter.export(portion.problem, portion.constraints)
    else:
        yield from exporter.export(portion.problem, rules, any_size=True)
