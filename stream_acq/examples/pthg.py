"""Files of the PTHG-21 Constraint Acquisition Challenge."""

import keyword
from typing import Any

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from stream_acq.problem import Variable
from stream_acq.problem.checks import LABEL, is_integer

_LISTS = {"solutions": True, "nonSolutions": False}


def is_challenge(document: Any) -> bool:
    return isinstance(document, dict) and "values" not in document and not _LISTS.keys().isdisjoint(document)


def challenge_examples(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The solutions, then the non-solutions, as ordinary examples."""
    examples = []
    for key, solution in _LISTS.items():
        if not isinstance(entries := document.get(key, []), list):
            raise InputError(f"{key} must be a list of examples, not {shown(entries)}")
        examples += [{"values": _by_name(e) if isinstance(e, dict) else e, LABEL: solution} for e in entries]
    return examples


def template_variables(document: dict[str, Any]) -> tuple[Variable, ...]:
    """The variables of `formatTemplate`, if there is one. An array takes its elements' widest domain."""
    template = document.get("formatTemplate")
    variables = []
    for name, tree in _by_name(template).items() if isinstance(template, dict) else ():
        elements = np.array(tree, object)
        if not elements.size or not all(map(_is_variable, elements.flat)):
            raise InputError(
                f"formatTemplate.{name} must be a full array of objects with integers low and high"
            )
        low, high = min(e["low"] for e in elements.flat), max(e["high"] for e in elements.flat)
        variables.append(
            Variable(name, "bool" if (low, high) == (0, 1) else "int", low, high, elements.shape)
        )
    return tuple(variables)


def given_sizes(document: dict[str, Any], notes: list[str]) -> dict[str, int]:
    """`size` and the whole numbers of `inputData`, under names that rules can use."""
    data = document.get("inputData", {})
    given = {"size": document["size"]} if "size" in document else {}
    given |= data if isinstance(data, dict) else {"inputData": data}
    usable = [name for name, value in given.items() if is_integer(value) and 0 <= value < 2**31]
    usable = [name for name in usable if name.isidentifier() and name.isascii()]
    if unused := [name for name in given if name not in usable]:
        notes.append(f"Not used: {shown(unused)}. Of inputData, only plain whole numbers serve, as sizes.")
    return {name + "_" * keyword.iskeyword(name): given[name] for name in usable}


def _is_variable(tree: Any) -> bool:
    return isinstance(tree, dict) and is_integer(tree.get("low")) and is_integer(tree.get("high"))


def _by_name(tree: Any, name: str = "") -> dict[str, Any]:
    """Objects inside lists, turned inside out: `{"list": [{"colour": 1}]}` is `{"list_colour": [1]}`."""
    if isinstance(tree, dict) and not (name and _is_variable(tree)):
        parts = [_by_name(part, f"{name}_{key}" if name else key) for key, part in tree.items()]
        return {key: value for part in parts for key, value in part.items()}
    if isinstance(tree, list) and tree and isinstance(tree[0], dict | list):
        parts = [_by_name(part, name) for part in tree]
        return {key: [part.get(key) for part in parts] for key in parts[0]}
    return {name: tree}
