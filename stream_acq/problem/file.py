"""Problem files: TOML in and out."""

import json
import math
import re
import sys
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w

from bn_batch.common.spelling import shown
from bn_batch.common.tables.source import Source
from stream_acq.problem.checks import FLAGS, SETTINGS, Field, FieldError, check_settings_belong, choices
from stream_acq.problem.definition import Problem, Rule, Variable
from stream_acq.problem.origin import Origin

MAX_FILE_BYTES = 8 << 20
_OPEN_END = sys.float_info.max  # of a domain that is open on one side: JSON has no infinity
_OF_SCHEDULES = {"per": str, "along": str, "who": str, "ignore": list, "off": list}
_POSITION = re.compile(r"(.*) \(at (?:line (\d+), column \d+|end of document)\)", re.DOTALL)
# tomllib takes time that grows with the square of a dotted key's length.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){100}""")


def load_problem(path: str | PathLike[str]) -> Problem:
    r"""Read a problem file. Anything wrong raises an InputError that names the line and the field.

    >>> _ = Path("queens.toml").write_text("[variables]\nrow = { shape = [8], domain = [1, 8] }")
    >>> problem = load_problem("queens.toml")
    >>> problem.name, len(problem.cells), problem.test.rule
    ('queens', 8, 'auto')
    """
    source = Source(path)
    data = source.read(MAX_FILE_BYTES + 4)
    if len(data) > MAX_FILE_BYTES:
        raise source.error(
            f"a problem file is limited to {MAX_FILE_BYTES >> 20} MiB; use arrays of variables"
        )
    text = "\n".join(re.split(r"\r\n?|\n", source.text(0, data)))
    origin = Origin(source.name, text)
    try:
        return problem_from_dict({"name": Path(path).stem} | _parse(source, text), origin)
    except FieldError as error:
        raise FieldError(error.field, error.reason, origin.place(error.field)) from None


def _parse(source: Source, text: str) -> dict[str, Any]:
    try:
        if _LONG_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except RecursionError:
        raise source.error("its lists or tables are nested too deeply") from None
    except ValueError as error:
        found = _POSITION.fullmatch(str(error))
        lines = text.rstrip("\n").split("\n")
        line = min(int(found[2] or len(lines)), len(lines)) if found else None
        reason = f"{found[1]}, in {shown(lines[line - 1])}" if found and line else str(error)
        raise source.error(f"this is not valid TOML: {reason}; correct that line", line) from None


def problem_from_dict(table: Mapping[str, Any], origin: Origin | None = None) -> Problem:
    """Build a problem from a dict that is laid out like a problem file."""
    _check_table((), table, ("name", "variables", "bias", "test", "sizes", "schedule"))
    variables, test = table.get("variables", {}), table.get("test", {})
    _check_table(("variables",), variables)
    _check_table(("test",), test, [setting.name for setting in fields(Rule)])
    if (schedule := table.get("schedule")) is not None:
        _check_table(("schedule",), schedule, _OF_SCHEDULES)
        if variables or not all(
            isinstance(value, _OF_SCHEDULES[key]) and all(isinstance(part, str) for part in value)
            for key, value in schedule.items()
        ):
            raise FieldError(
                ("schedule",), "takes texts, in lists for `ignore` and `off`, and no [variables]"
            )
        variables = {"schedule": {"type": "text"}}
    rule = Rule(**test)
    check_settings_belong(rule.rule, test)
    declared = tuple(_variable(name, entry) for name, entry in variables.items())
    name, bias, sizes = table.get("name", "problem"), table.get("bias", ()), table.get("sizes", {})
    return Problem(name, declared, bias, rule, origin, sizes, schedule)


def _variable(name: str, entry: Any) -> Variable:
    field = ("variables", name)
    _check_table(field, entry, ("shape", "domain", "type", "values", "axes", "heading", "general", *FLAGS))
    kind = entry.get("type", "category" if "values" in entry else "int")
    if kind == "int" and "domain" not in entry:
        raise FieldError(field, 'needs domain = [lowest, highest], values = [...] or a type, such as "bool"')
    domain = entry.get("domain", [])
    if "domain" in entry and not (
        isinstance(domain, list | tuple) and len(domain) == 2 and all(end == end for end in domain)
    ):
        raise FieldError(
            (*field, "domain"), f"must be [lowest, highest], such as [1, 9], not {shown(domain)}"
        )
    domain = [end * math.inf if end in (-_OPEN_END, _OPEN_END) else end for end in domain]
    ends = dict(zip(("low", "high"), domain, strict=False))
    rest = {key: value for key, value in entry.items() if key not in ("domain", "type")}
    return Variable(name, kind, **ends, **rest)


def _check_table(field: Field, table: Any, keys: Iterable[str] | None = None) -> None:
    if not isinstance(table, Mapping):
        example = ", such as { domain = [1, 9] }" if len(field) == 2 else ""
        raise FieldError(field, f"must be a table{example}, not {shown(table)}")
    for key in table:
        if keys is not None and key not in keys:
            raise FieldError((*field, str(key)), f"unknown field; {choices(key, keys)}")


def problem_to_dict(problem: Problem) -> dict[str, Any]:
    """The problem in its file's layout, fit for JSON. The rule's settings are written out, defaults too."""
    settings = ("rule", *SETTINGS[problem.test.rule], "summarise_rejections")
    variables = {variable.name: _entry(variable) for variable in problem.variables}
    return {
        "name": problem.name,
        **(
            {"variables": variables}
            if problem.schedule is None
            else {"variables": {}, "schedule": problem.schedule}
        ),
        "bias": json.loads(json.dumps(problem.bias, default=_plain)),
        "test": {name: value for name in settings if (value := getattr(problem.test, name)) is not None},
    } | ({"sizes": problem.sizes} if problem.sizes else {})


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, range) else str(value)


def _entry(variable: Variable) -> dict[str, Any]:
    entry: dict[str, Any] = {"shape": list(variable.shape)} if variable.shape else {}
    if variable.kind not in ("int", "category"):
        entry["type"] = variable.kind
    if variable.kind == "category":
        entry["values"] = list(variable.values)
    elif variable.kind != "bool" and (variable.low, variable.high) != (-math.inf, math.inf):
        entry["domain"] = [max(variable.low, -_OPEN_END), min(variable.high, _OPEN_END)]
    if variable.axes:
        entry["axes"] = [*map(list, variable.axes)]
        if variable.heading:
            entry["heading"] = variable.heading
    if variable.general:
        entry["general"] = variable.general
    return entry | {flag: value for flag in FLAGS if (value := getattr(variable, flag)) is not FLAGS[flag]}


def problem_to_toml(problem: Problem) -> str:
    """The text of a problem file."""
    table = problem_to_dict(problem)
    table["bias"] = [
        {key: value for key, value in bias.items() if value is not None} for bias in table["bias"]
    ]
    return tomli_w.dumps({key: value for key, value in table.items() if value or key == "schedule"})
