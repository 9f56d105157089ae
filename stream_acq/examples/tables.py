"""Examples handed over in Python: arrays, lists and data frames."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from bn_batch.common.tables.block import row_number
from bn_batch.common.tables.frames import Frame, column_of
from stream_acq.examples.binding import Binding
from stream_acq.examples.documents import Documents
from stream_acq.examples.files import ExampleTable
from stream_acq.examples.json_files import Objects
from stream_acq.examples.labels import label_fault, read_labels
from stream_acq.examples.naming import VALUES, Naming
from stream_acq.examples.value import Examples, joined, no_examples
from stream_acq.problem import Problem, Variable
from stream_acq.problem.checks import LABEL

_REMEDY = "pass labels={0} if it is, and otherwise labels='none'"
_LABELS = {True: np.array([True]), False: np.array([False])}


def infer_problem(
    table: Any, labels: str | None = None, *, ignore: Sequence[str] = (), name: str = "problem"
) -> Problem:
    """The problem that `stream-acq learn` would find in a data frame, or in a list of dicts.

    `labels` names the label column, if it is not `solution`; `"none"` says that there is none.

    >>> [(v.name, v.kind) for v in infer_problem({"qty": [1, 5, None], "day": ["2024-03-01"] * 3}).variables]
    [('qty', 'int'), ('day', 'time')]
    """
    return _opened(table, Naming(None, labels, ignore), name=name).problem


def to_examples(problem: Problem, table: Any, labels: Any = None, *, strict: bool = True) -> Examples:
    """A table with a row per example.

    `labels` is a label per row, one label for all, or the name of a column. Left out, it is the column
    `solution`; without that column every row is a solution. A numeric array gives categories by their codes.
    """
    return Converter(problem, strict=strict).many(table, labels)


class Converter:
    """`to_examples` for one problem, with what can be worked out once."""

    def __init__(self, problem: Problem, *, strict: bool = True) -> None:
        self._problem, self._strict = problem, strict
        self._binding = Binding(problem, strict=strict)
        self._takes_codes = not problem.has_numbered_categories and not any(
            variable.is_long or variable.kind == "text" for variable in problem.variables
        )

    def many(self, table: Any, labels: Any = None) -> Examples:
        return joined(self.parts(table, labels))

    def parts(self, table: Any, labels: Any = None) -> list[Examples]:
        """All the examples, in at least one run."""
        labelled, label = False, labels if isinstance(labels, str) else None
        if isinstance(table, list | tuple) and not any(
            variable.values for variable in self._problem.variables
        ):
            with suppress(ValueError):  # rows of several lengths
                table = array if (array := np.array(table)).dtype.kind in "iuf" else table
        if self._holds_codes(table):
            parts = [self._binding.of_matrix(self._as_matrix(table), row_number)]
        elif (isinstance(table, list | tuple | np.ndarray) or hasattr(table, "columns")) and not len(table):
            parts = [no_examples(self._problem)]
        else:
            opened = _opened(table, Naming(self._problem, label), strict=self._strict, guarded=labels is None)
            parts, labelled = list(opened.batches()) or [no_examples(self._problem)], opened.labelled
            labels = None if label else labels
        if labels is None:
            return parts
        own = [part.labels for part in parts]
        given = _checked_labels(labels, sum(map(len, own)))
        if labelled and (differ := given != np.concatenate(own)).any():
            row = int(differ.argmax())
            raise InputError(
                f'{row_number(row)}: its "{LABEL}" is {not given[row]}, and the label given beside it is '
                f"{given[row]}; give only one"
            )
        shares = np.split(given, np.cumsum(list(map(len, own)))[:-1])
        return [part._replace(labels=share) for part, share in zip(parts, shares, strict=True)]

    def one(self, example: Any, solution: Any = None) -> Examples:
        """With no label of its own and no `solution`, it is a solution."""
        if solution is not None and solution not in (True, False):
            raise InputError(f"solution must be True or False, not {solution!r}")
        row, own = (example, solution) if self._holds_codes(example) else self._plain_row(example, solution)
        if row is not None:
            faults: dict[int, str] = {}
            rows = self._binding.rows(self._as_matrix(row[None]), faults)
            if faults:
                raise InputError(faults[0])
            return Examples(rows, _LABELS[own is None or bool(own)])
        if not hasattr(example, "columns"):
            example = [example.to_dict() if hasattr(example, "to_dict") else example]  # a pandas row
        if len(example) != 1:
            raise InputError(f"one example is a table of one row, and this has {len(example):,}")
        return self.many(example, None if solution is None else bool(solution))

    def _plain_row(self, example: Any, solution: Any) -> tuple[np.ndarray | None, Any]:
        """An example of plain values, and its label. Arrow would take far longer than learning it."""
        with suppress(KeyError, OverflowError, ValueError):
            own = solution
            if type(example) is dict:
                fields = self._documents.fields(example)
                own = fields.pop(LABEL, solution)
                example = [*map(fields.pop, self._documents.naming.cells), *fields]
            if type(example) in (list, tuple) and (
                own is solution or (solution is None and type(own) is bool)
            ):
                pairs = zip(self._readings, example, strict=True)
                return np.array([read[type(value)](value) for read, value in pairs], float), own
        return None, None

    @cached_property
    def _readings(self) -> list[dict[type, Any]]:
        def reading(variable: Variable) -> dict[type, Any]:
            numbers: dict[type, Any] = {int: float, float: float}
            by_kind = {
                "int": {} if variable.is_long else numbers,
                "real": numbers,
                "bool": numbers | {bool: float},
            }
            return {str: variable.codes.__getitem__} if variable.values else by_kind.get(variable.kind, {})

        return [reading(cell.variable) for cell in self._problem.cells]

    @cached_property
    def _documents(self) -> Documents:
        return Documents(Naming(self._problem))

    def _holds_codes(self, table: Any) -> bool:
        return self._takes_codes and type(table) in (np.ndarray, np.memmap) and table.dtype.kind in "iufb"

    def _as_matrix(self, table: np.ndarray) -> np.ndarray:
        cells, (first, *others) = len(self._problem.cells), self._problem.variables
        if table.shape[1:] == (cells,):
            return table
        if table.shape != (0,) and (others or not table.ndim or table.shape[1:] != first.shape):
            raise InputError(
                f"each example needs {cells} values, and these have the shape {list(table.shape[1:])}"
            )
        return table.reshape(len(table), cells)


def _opened(
    table: Any, naming: Naming, *, name: str = "", strict: bool = True, guarded: bool = True
) -> ExampleTable:
    if isinstance(table, np.ndarray) and table.dtype.names is None and table.ndim:
        table = table.tolist()
    if isinstance(table, list | tuple):
        objects = [row if isinstance(row, Mapping) else {VALUES: row} for row in table]
        table = Objects(naming, objects, row_number)
    table = table if isinstance(table, Objects) else Frame(table)
    return ExampleTable(table, naming, name=name, strict=strict, remedy=_REMEDY if guarded else None)


def _checked_labels(labels: Any, count: int) -> np.ndarray:
    if isinstance(labels, bool | np.bool_):
        return np.full(count, labels)
    given = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    if given.shape != (count,):
        raise InputError(f"there are {count} examples, so give {count} labels, not {shown(labels)}")
    if given.dtype.kind not in "biuf" or np.ma.is_masked(labels):
        given = read_labels(column_of((labels if np.ma.is_masked(labels) else given).tolist()))
    negative = -1 if (given == -1).any() and not (given == 0).any() else 0
    if (wrong := (given != 1) & (given != negative)).any():
        row = int(wrong.argmax())
        raise InputError(f"{row_number(row)}: {label_fault(given[row], np.asarray(labels, object)[row])}")
    return given == 1
