"""What makes a problem valid, whether it comes from a file or is built in Python."""

import difflib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import MAX_CATEGORIES, MAX_TEXT, shown, tidy, tidy_name
from stream_acq.problem.values import EXACT

if TYPE_CHECKING:
    from stream_acq.problem.definition import Problem, Rule, Variable

LABEL = "solution"
MAX_CELLS = 100_000
MAX_DIMENSIONS = 8
LOWEST, HIGHEST = -(2**63), 2**63 - 1

_SURROGATE = re.compile("[\ud800-\udfff]")
KINDS = ("int", "bool", "category", "real", "time", "clock", "text")
FLAGS = {"optional": False, "inferred": False, "day_first": None}  # and their defaults
SETTINGS = {
    "auto": ("error_rate", "noise"),
    "counts": ("accept", "reject"),
    "wald": ("p0", "p1", "alpha", "beta"),
    "bayes": ("smoothing", "kappa"),
}

Field = tuple[str | int, ...]  # ("bias", 0, "arity")


class FieldError(InputError):
    """A fault in one field of a problem. `place` is the file and line, where they are known."""

    def __init__(self, field: Field, reason: str, place: str = "") -> None:
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in field)[1:]
        super().__init__(": ".join(filter(None, [place, name if name.isprintable() else repr(name), reason])))
        self.field, self.reason, self.place = field, reason, place
        self.args = (field, reason, place)  # for pickling


def choices(given: object, known: Iterable[str]) -> str:
    """The remedy for a word that is not one of `known`."""
    known = list(known)
    close = difflib.get_close_matches(str(given)[:MAX_TEXT].casefold(), known, 1)
    return f"{f'did you mean {close[0]!r}? The' if close else 'the'} choices are {', '.join(known)}"


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_real(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def check_name(field: Field, name: Any) -> None:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_TEXT or not name.strip():
        raise FieldError(field, f"a name must be text of 1 to {MAX_TEXT} characters, not {shown(name)}")
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in name):
        raise FieldError(
            field, f"the name {shown(name)} holds a line break or a control character; remove it"
        )


def check_variable(variable: Variable) -> None:
    check_name(("variables",), variable.name)
    field = ("variables", variable.name)
    if variable.name == LABEL:
        raise FieldError(field, f"{LABEL!r} is the name of the label; give the variable another name")
    if variable.kind not in KINDS:
        raise FieldError(
            (*field, "type"), f"unknown type {shown(variable.kind)}; {choices(variable.kind, KINDS)}"
        )
    for flag in FLAGS:
        if not isinstance(value := getattr(variable, flag), bool | None):
            raise FieldError((*field, flag), f"must be true or false, not {shown(value)}")
    shape = variable.shape
    if not isinstance(shape, tuple) or not all(is_integer(length) and length > 0 for length in shape):
        raise FieldError(
            (*field, "shape"), f"must list positive integers, such as [9, 9], not {_listed(shape)}"
        )
    if len(shape) > MAX_DIMENSIONS:
        raise FieldError((*field, "shape"), f"has {len(shape)} dimensions and the limit is {MAX_DIMENSIONS}")
    if variable.kind == "category":
        _check_categories((*field, "values"), variable.values)
    elif variable.values != ():
        raise FieldError(
            (*field, "values"), f"only a category has values; remove them or type = {variable.kind!r}"
        )
    _check_domain((*field, "domain"), variable)


def checked_axes(variable: Variable) -> tuple[tuple[str, ...], ...]:
    field, axes = ("variables", variable.name), variable.axes
    if not isinstance(axes, list | tuple) or not all(
        isinstance(axis, list | tuple) and axis for axis in axes
    ):
        raise FieldError(
            (*field, "axes"), 'must list the names along each axis, as [["Ann", "Bo"], ["am", "pm"]]'
        )
    for name in (name for axis in axes for name in axis):
        check_name((*field, "axes"), name)
    if variable.shape not in ((), tuple(map(len, axes))):
        raise FieldError(
            (*field, "axes"), f"do not fit the shape {_listed(variable.shape)}; remove the shape"
        )
    if variable.heading != "":
        check_name((*field, "heading"), variable.heading)
        if variable.heading.count("{}") != len(axes):
            raise FieldError((*field, "heading"), 'needs {} for each axis, as in "{}_{}"')
    return tuple(map(tuple, axes))


def _check_categories(field: Field, values: Any) -> None:
    if not isinstance(values, tuple) or not values or not all(isinstance(value, str) for value in values):
        remedy = 'such as ["north", "south"]; for numbers, give a domain'
        raise FieldError(field, f"must list texts in quotes, not {_listed(values)}: {remedy}")
    if len(values) > MAX_CATEGORIES:
        raise FieldError(field, f"lists {len(values):,} categories and the limit is {MAX_CATEGORIES:,}")
    for value in values:
        if not value.strip() or len(value) > MAX_TEXT or _SURROGATE.search(value):
            raise FieldError(
                field, f"a category must be text of 1 to {MAX_TEXT} characters, not {shown(value)}"
            )
    if repeated := _repeated(map(tidy, values)):
        raise FieldError(field, f"lists {shown(repeated)} twice; remove one")


def _check_domain(field: Field, variable: Variable) -> None:
    ends = low, high = variable.low, variable.high
    if not all(map(is_real, ends)) or not low <= high:
        raise FieldError(field, f"must be [lowest, highest], such as [1, 9], not {_listed(ends)}")
    if variable.kind == "real":
        if any(is_integer(end) and abs(end) > EXACT for end in ends) or math.inf in (low, -high):
            raise FieldError(field, f"{_listed(ends)} is out of range; write large bounds like 1e20")
    elif variable.is_endless:
        if ends != (-math.inf, math.inf):
            raise FieldError(field, f"a variable of type {variable.kind!r} takes no domain; remove it")
    elif not LOWEST <= low <= high <= HIGHEST:
        remedy = 'rescale the values, or use type = "real"'
        raise FieldError(
            field, f"integers are limited to {LOWEST} to {HIGHEST}, not {_listed(ends)}; {remedy}"
        )
    elif low != int(low) or high != int(high):
        raise FieldError(field, f'{_listed(ends)} are not integers; round them, or add type = "real"')
    elif variable.kind != "int" and ends != (0, len(variable.values or "01") - 1):
        raise FieldError(field, f"a variable of type {variable.kind!r} takes no domain; remove it")


_COUNT = (lambda value: is_integer(value) and 1 <= value < 2**31, f"an integer from 1 to {2**31 - 1}")
_SHARE = (lambda value: is_real(value) and 0 < value < 1, "a number above 0 and below 1")
_POSITIVE = (lambda value: is_real(value) and 0 < value < 1e300, "a positive number")
_RANGES: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(("error_rate", "p0", "p1", "alpha", "beta"), _SHARE),
    **dict.fromkeys(("accept", "reject"), _COUNT),
    **dict.fromkeys(("smoothing", "kappa"), _POSITIVE),
    "noise": (
        lambda value: value is None or (is_real(value) and 0 <= value < 0.5),
        "at least 0 and below 0.5",
    ),
    "summarise_rejections": (lambda value: value is None or isinstance(value, bool), "true or false"),
}


def check_rule(rule: Rule) -> None:
    if not isinstance(rule.rule, str) or rule.rule not in SETTINGS:
        raise FieldError(("test", "rule"), f"unknown rule {shown(rule.rule)}; {choices(rule.rule, SETTINGS)}")
    for setting, (allows, wanted) in _RANGES.items():
        if not allows(value := getattr(rule, setting)):
            raise FieldError(("test", setting), f"must be {wanted}, not {shown(value)}")
    check_settings_belong(rule.rule, (f.name for f in fields(rule) if getattr(rule, f.name) != f.default))
    if rule.p0 >= rule.p1:
        raise FieldError(("test", "p0"), f"must be below p1, which is {rule.p1}, not {rule.p0}")
    if rule.alpha + rule.beta >= 1:
        raise FieldError(("test", "alpha"), "alpha and beta must add up to less than 1; lower them")


def check_settings_belong(rule: str, settings: Iterable[str]) -> None:
    for setting in settings:
        for owner, owned in SETTINGS.items():
            if setting in owned and owner != rule:
                reason = f"is a setting of the rule {owner!r}, and the rule is {rule!r}"
                raise FieldError(("test", setting), f"{reason}; remove it, or choose the rule {owner!r}")


def check_problem(problem: Problem) -> None:
    check_name(("name",), problem.name)
    if not problem.variables:
        raise FieldError(("variables",), "declare at least one, such as x = { shape = [9], domain = [1, 9] }")
    cells = sum(variable.size for variable in problem.variables)
    if cells > MAX_CELLS:
        largest = max(problem.variables, key=lambda variable: variable.size)
        reason = f"an example would have {shown(cells)} values and the limit is {MAX_CELLS:,}; use fewer"
        raise FieldError(("variables", largest.name), reason)
    names = [tidy_name(variable.name) for variable in problem.variables]
    if any("[" in name for name in names) or any(variable.axes for variable in problem.variables):
        names += [tidy_name(cell.name) for cell in problem.cells if cell.position]
    if repeated := _repeated(names):
        raise FieldError(("variables", repeated), "two variables have this name; rename one")
    _check_sizes(problem)
    if not isinstance(problem.bias, tuple) or not all(isinstance(table, dict) for table in problem.bias):
        raise FieldError(("bias",), "must be a list of tables; start each with [[bias]], in double brackets")
    for number, table in enumerate(problem.bias):
        if not isinstance(table.get("family"), str):
            raise FieldError(("bias", number, "family"), 'each table needs one, such as family = "compare"')


def _check_sizes(problem: Problem) -> None:
    sizes = problem.sizes
    if not isinstance(sizes, dict) or not all(str(n).isidentifier() and is_integer(sizes[n]) for n in sizes):
        raise FieldError(("sizes",), "must give whole numbers by name, such as n = 9")
    if shared := sizes and sizes.keys() & problem.symbols.values():
        raise FieldError(("sizes", min(shared)), "a variable has this name too; rename one")
    for variable in problem.variables:
        general, lengths = variable.general, {"shape": len(variable.shape), "domain": 2}
        if not isinstance(general, dict) or not all(
            isinstance(texts, list) and [*map(type, texts)] == [str] * lengths.get(key, -1) and texts
            for key, texts in general.items()
        ):
            example = '{ shape = ["n", "n"], domain = ["1", "n"] }'
            raise FieldError(("variables", variable.name, "general"), f"must be like {example}")


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _listed(value: Any) -> str:
    return shown(list(value) if isinstance(value, tuple) else value)
