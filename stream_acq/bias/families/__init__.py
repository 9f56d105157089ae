"""The families of candidates, and the bias that a problem's `[[bias]]` tables make of them."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from bn_batch.errors import InputError
from stream_acq.bias.catalogue import Bias
from stream_acq.bias.families.default import default_bias
from stream_acq.bias.families.registry import DEFAULT, FAMILIES, register_family
from stream_acq.bias.parts import Part
from stream_acq.bias.request import Request
from stream_acq.bias.vocabulary import Vocabulary
from stream_acq.problem import Problem

__all__ = ["build_bias", "register_family"]


def build_bias(problem: Problem) -> Bias:
    """The candidates of each table in turn, or the default bias if there is no table."""
    words = Vocabulary(problem)
    parts: list[Part] = []
    left_out: list[str] = []
    tables = problem.bias or ({"family": DEFAULT},)
    for number, table in enumerate(tables):
        _check_names(table)
        if table in tables[:number]:
            raise InputError(
                f"bias family {table['family']!r} is given twice with the same options: remove one"
            )
        if table["family"] == DEFAULT:
            built, left_out = default_bias(words)
            needs = "a variable with more than one value"
        else:
            family = FAMILIES[table["family"]]
            built, needs = list(family.build(Request(words, table))), family.needs
        if not any(part.size for part in built):
            raise InputError(f"bias family {table['family']!r} has no candidates here: it needs {needs}")
        parts += built
    return Bias(words, parts, left_out)


def _check_names(table: Mapping[str, Any]) -> None:
    name, known = table.get("family"), [*FAMILIES, DEFAULT]
    if name not in known:
        raise InputError(f"unknown bias family {name!r}: {_remedy(str(name), known)}")
    options = () if name == DEFAULT else FAMILIES[name].options
    for option in table:
        if option != "family" and option not in options:
            raise InputError(f"bias family {name!r} has no option {option!r}: {_remedy(option, options)}")


def _remedy(name: str, known: Sequence[str]) -> str:
    if close := get_close_matches(name, known, 1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(known)}" if known else "remove it"
