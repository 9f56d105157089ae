"""Whether values lie in their variables' domains. Nothing is ever wrapped, rounded or filled in.

With `strict=False`, as `check` needs, a value outside its domain is kept and an unknown category becomes -1.
"""

import math
from collections.abc import Callable, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import TRUTH, shown, tidy, tidy_name
from stream_acq.problem import Problem, Variable

LABEL_WORDS = (
    TRUTH
    | dict.fromkeys(("1", "1.0", "solution", "valid", "feasible", "positive", "pos", "sat"), True)
    | dict.fromkeys(("0", "0.0", "non-solution", "invalid", "infeasible", "negative", "neg", "unsat"), False)
)
_EXACT = 2**53 - 1  # a float64 holds every integer up to here
_LISTS = (list, tuple, np.ndarray)


def checked_rows(
    problem: Problem, matrix: np.ndarray, where: Callable[[int], str], *, strict: bool = True
) -> np.ndarray:
    """A numeric matrix with a column per cell, as rows. It is copied only if its type or layout differs."""
    low, high, whole, shared_low, shared_high = problem.bounds
    dtype = problem.dtype if strict or problem.dtype.kind == "f" else np.dtype(np.int64)
    if not strict:
        high = np.where(whole, _EXACT, np.inf)
        low, shared_low, shared_high = -high, -_EXACT, _EXACT
    if matrix.size:
        # Most examples pass on two reductions; NaN fails every comparison.
        if len(matrix) == 1:  # `min` and `max` take longer to start than these take to finish
            least, most = matrix.item(matrix.argmin()), matrix.item(matrix.argmax())
        else:
            least, most = matrix.min().item(), matrix.max().item()
        good = shared_low <= least and most <= shared_high
        good = good or ((low <= matrix.min(axis=0)).all() and (matrix.max(axis=0) <= high).all())
        if good and matrix.dtype.kind == "f":
            good = np.isfinite(matrix).all() and ((matrix == np.rint(matrix)) | ~whole).all()
        if not good:
            fine = (
                (low <= matrix)
                & (matrix <= high)
                & np.isfinite(matrix)
                & ((matrix == np.rint(matrix)) | ~whole)
            )
            row, column = divmod(int(fine.argmin()), matrix.shape[1])
            cell = problem.cells[column]
            raise InputError(
                f"{where(row)}, {cell.name}: {refusal(cell.variable, matrix[row, column].item())}"
            )
    return np.ascontiguousarray(matrix, dtype)


def refusal(variable: Variable, value: Any) -> str:
    """Why a value does not suit a variable, and what to do."""
    if value is None or value != value:
        return f"the value is {'missing' if value is None else 'NaN'}; fill it in or remove the example"
    number = isinstance(value, int | float) and not isinstance(value, bool)
    text = _as_written(value)
    if variable.kind == "category":
        return f"{text} is not one of {shown(list(variable.values))}; correct it or add it to the values"
    if variable.kind == "bool":
        return f"{text} is not a Boolean; write true or false, or 1 or 0"
    if isinstance(value, str):
        return f"{text} is not a plain number; write one with no quotes, unit or thousands separator"
    if not number or abs(value) == math.inf:
        return f"{text} is not a {'finite' if number else 'plain'} number; correct it or remove the example"
    if variable.kind == "int" and value != int(value):
        return f'{text} is not an integer; correct it or give the variable type = "real"'
    return f"{text} is outside the domain [{variable.low}, {variable.high}]; correct it or widen the domain"


def _as_written(value: Any) -> str:
    """A whole number may have been read as a float."""
    return shown(
        int(value) if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT else value
    )


def category_code(variable: Variable, text: str) -> int:
    """The code of a category or of a Boolean's word, or -1."""
    return variable.codes.get(tidy(text), -1) if variable.values else TRUTH.get(text.strip().casefold(), -1)


def label_of(value: Any) -> bool | None:
    """What a label says, or None if it is no label."""
    if isinstance(value, str):
        return LABEL_WORDS.get(value.strip().casefold())
    return bool(value) if isinstance(value, int | float | np.number | np.bool_) and value in (0, 1) else None


def label_refusal(value: Any) -> str:
    cause = "the label is missing" if value is None else f"{_as_written(value)} is not a label"
    return f"{cause}; write true, yes or 1 for a solution and false, no or 0 for a non-solution"


def value_parts(problem: Problem, values: Any) -> list[Any]:
    """One example, by name or as one list, as a flat list of unchecked values for each variable."""
    variables = problem.variables
    if isinstance(values, Mapping):
        return _parts_by_name(problem, values)
    if not isinstance(values, _LISTS) or getattr(values, "ndim", 1) == 0:
        raise InputError(f"the values must be a list, or be given by name, not {shown(values)}")
    if len(variables) == 1 and variables[0].shape:
        return [_unnested(variables[0], values)]
    if len(values) != len(problem.cells):
        raise InputError(f"there are {len(values)} values and the problem has {len(problem.cells)}")
    rest = iter(values)
    return [list(islice(rest, variable.size)) for variable in variables]


def flat_values(problem: Problem, values: Any, *, strict: bool = True) -> list[float]:
    """One example as checked numbers, in the order of the cells."""
    flat: list[float] = []
    for variable, part in zip(problem.variables, value_parts(problem, values), strict=True):
        plain = variable.kind == "int" and set(map(type, part)) == {int}
        if plain and variable.low <= min(part) and max(part) <= variable.high:
            flat += part
            continue
        for value in part:
            if (number := _number(variable, value, strict)) is None:
                raise InputError(f"{problem.cells[len(flat)].name}: {refusal(variable, _plain(value))}")
            flat.append(number)
    return flat


def _parts_by_name(problem: Problem, values: Mapping[Any, Any]) -> list[Any]:
    variables = problem.variables
    if values.keys() == problem.columns.keys():
        return [_unnested(variable, values[variable.name]) for variable in variables]
    given = {tidy_name(str(name)): value for name, value in values.items()}
    if len(given) < len(values):
        raise InputError("a name is given twice, in two spellings; remove one")
    parts = []
    for variable in variables:
        if (name := tidy_name(variable.name)) in given:
            parts.append(_unnested(variable, given.pop(name)))
            continue
        cells = [tidy_name(problem.cells[column].name) for column in problem.columns[variable.name].flat]
        if absent := [cell for cell in cells if cell not in given]:
            missing = absent[0] if len(absent) < len(cells) else name
            raise InputError(f"{missing} is missing from the values, which name {shown(list(values))}")
        parts.append([given.pop(cell) for cell in cells])
    if given:
        raise InputError(f"{shown(next(iter(given)))} is not a variable of the problem; remove or declare it")
    return parts


def _unnested(variable: Variable, value: Any) -> Any:
    """An array's elements, given nested or flat."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if len(variable.shape) > 1 and isinstance(value, _LISTS) and len(value) == variable.size:  # noqa: SIM102
        if not isinstance(value[0], _LISTS):
            return value
    level = [value]
    for length in variable.shape:
        if not all(isinstance(part, _LISTS) and len(part) == length for part in level):
            wanted = f"{variable.size} values, in the shape {list(variable.shape)}"
            found = f"a list of {len(value)}: " if isinstance(value, _LISTS) else ""
            raise InputError(f"{variable.name} needs {wanted}, not {found}{shown(value)}")
        level = list(chain.from_iterable(level))
    return level


def _number(variable: Variable, value: Any, strict: bool) -> float | None:
    value = _plain(value)
    if variable.kind == "category":
        if not isinstance(value, str | int):
            return None
        code = category_code(variable, value if isinstance(value, str) else shown(value))
        return code if code >= 0 or not strict else None
    if not isinstance(value, int | float) or (isinstance(value, bool) and variable.kind != "bool"):
        return None
    if not abs(value) < 1.7e308 or (variable.kind != "real" and (value != int(value) or abs(value) > _EXACT)):
        return None
    return value if variable.low <= value <= variable.high or not strict else None


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
