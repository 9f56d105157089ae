"""Which column of a table holds which cell, and which holds the label."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown, tidy_name
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

_LABEL_NAME = re.compile(
    r"(is_?)?(label|class|target|valid|feasible|sat|satisfied|ok|correct|result|outcome|status|positive|good"
    r"|accepted|sol|solved|soluci[oó]n|l[oö]e?sung)s?"
)


def find_column(names: Sequence[str], wanted: str) -> int | None:
    """The column of that name, or the only one that differs from it in letter case alone."""
    wanted = tidy_name(wanted)
    if wanted in names:
        return names.index(wanted)
    alike = [column for column, name in enumerate(names) if name.casefold() == wanted.casefold()]
    return alike[0] if len(alike) == 1 else None


def require_column(names: Sequence[str], wanted: str, purpose: str) -> int:
    column = find_column(names, wanted)
    if column is None:
        raise InputError(f"there is no column {shown(wanted)} {purpose}; {_nearest(wanted, names)}")
    return column


def label_column(names: Sequence[str], label: str | None) -> int | None:
    """`label` is a column's name, `last`, `none`, or None for the column `solution` if there is one."""
    if label is None:
        return find_column(names, LABEL)
    if label in ("last", "none"):
        return len(names) - 1 if label == "last" else None
    return require_column(names, label, "for the label")


def named_like_solution(name: str) -> bool:
    return LABEL in name.casefold() or bool(difflib.get_close_matches(name.casefold(), [LABEL], 1, 0.8))


def named_like_label(name: str) -> bool:
    return named_like_solution(name) or bool(
        _LABEL_NAME.fullmatch(re.sub(r"[\s-]", "_", name.casefold().rstrip("?")))
    )


def are_numbered(names: Sequence[str], columns: Iterable[int]) -> bool:
    """Whether the columns are named 0, 1, 2, ..., as in a data frame that was made from an array."""
    return all(names[column] == str(place) for place, column in enumerate(columns))


def cell_columns(problem: Problem, names: Sequence[str], free: Iterable[int]) -> np.ndarray:
    """Each cell's column, among the `free` ones, by name."""
    free = list(free)
    if len(free) == len(problem.cells) and "0" not in problem.columns and are_numbered(names, free):
        return np.array(free)
    exact = {names[column]: column for column in free}
    wanted = [tidy_name(cell.name) for cell in problem.cells]
    columns = [exact.pop(name, -1) for name in wanted]
    if -1 in columns:
        spellings = Counter(name.casefold() for name in exact)
        loose = {name.casefold(): column for name, column in exact.items() if spellings[name.casefold()] == 1}
        for number, cell in enumerate(problem.cells):
            if columns[number] < 0:
                columns[number] = loose.pop(wanted[number].casefold(), loose.get(cell.symbol.casefold(), -1))
        for variable in problem.variables:
            # An array may come as one flat list.
            flat = [exact.get(f"{variable.name}[{place}]", -1) for place in range(variable.size)]
            first = problem.columns[variable.name].item(0)
            if len(variable.shape) > 1 and -1 not in flat and columns[first] < 0:
                columns[first : first + variable.size] = flat
    spare = [names[column] for column in sorted(set(free) - set(columns))]
    if -1 in columns or len(set(columns)) < len(columns):
        cell = problem.cells[columns.index(-1 if -1 in columns else Counter(columns).most_common(1)[0][0])]
        if cell.position and cell.variable.name in spare:
            shape = list(cell.variable.shape)
            raise InputError(
                f"the column {cell.variable.name} must hold lists of the shape {shape} in every row"
            )
        raise InputError(
            f"there is no column for the variable {cell.name}; {_nearest(cell.name, spare or names)}"
        )
    for name in spare:
        stem = name.rpartition("[")[0]
        if stem in problem.columns and (shape := list(problem.columns[stem].shape)):
            raise InputError(
                f"the column {name} lies outside the shape {shape}; correct the shape or ignore it"
            )
    return np.array(columns)


def _nearest(wanted: str, names: Sequence[str]) -> str:
    close = difflib.get_close_matches(
        wanted[:200], [name for name in names[:2000] if len(name) < 200], 1, 0.7
    )
    return f"the nearest name is {shown(close[0])}" if close else f"the columns are {shown(list(names))}"
