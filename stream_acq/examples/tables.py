"""Examples handed over in Python: arrays, lists and data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bn_batch.errors import InputError
from bn_batch.files.spelling import shown
from stream_acq.examples import columns
from stream_acq.examples.domains import checked_rows, flat_values, label_of, label_refusal
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL


def to_row(problem: Problem, values: Any) -> np.ndarray:
    """One example (a dict by name, a flat list or an array) as an array of one row."""
    if _holds_codes(problem, values):
        return checked_rows(problem, _as_matrix(problem, values[None]), lambda _: "the example")
    if hasattr(values, "to_dict"):  # a pandas row
        values = values.to_dict()
    return np.array([flat_values(problem, values)], problem.dtype)


def to_examples(
    problem: Problem, table: Any, labels: Any = None, *, strict: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """A table with a row per example as `(rows, labels)`.

    `labels` is a label per row, one label for all, or the name of a column. Left out, it is the column
    `solution`; without that column every row is a solution. A numeric array gives categories by their codes.
    """
    own: Any = True
    if _holds_codes(problem, table):
        rows = checked_rows(problem, _as_matrix(problem, table), _row_number, strict=strict)
    elif isinstance(table, np.ndarray) and table.dtype.names is None and table.ndim:
        rows, own = _of_list(problem, table.tolist(), LABEL, strict)
    elif isinstance(table, list | tuple):
        rows, own = _of_list(problem, table, labels if isinstance(labels, str) else LABEL, strict)
        labels = None if isinstance(labels, str) and own is not True else labels
    else:
        rows, own = _of_frame(problem, table, labels, strict)
        labels = None if isinstance(labels, str) else labels
    return rows, _checked_labels(own if labels is None else labels, len(rows))


def _row_number(row: int) -> str:
    return f"row {row}"


def _holds_codes(problem: Problem, table: Any) -> bool:
    numeric = type(table) in (np.ndarray, np.memmap) and table.dtype.kind in "iufb"
    return numeric and not problem.has_numbered_categories


def _as_matrix(problem: Problem, table: np.ndarray) -> np.ndarray:
    cells, first = len(problem.cells), problem.variables[0]
    shaped = len(problem.variables) == 1 and table.shape[1:] == first.shape and table.ndim
    if table.shape[1:] != (cells,) and not shaped and table.shape != (0,):
        raise InputError(
            f"each example needs {cells} values, and these have the shape {list(table.shape[1:])}"
        )
    return table.reshape(len(table), cells)


def _of_list(
    problem: Problem, examples: Any, label: str, strict: bool
) -> tuple[np.ndarray, list[Any] | bool]:
    flat, labelled = [], False
    labels: list[Any] = []
    for row, values in enumerate(examples):
        labels.append(None)
        if isinstance(values, Mapping):
            values = dict(values)
            labelled = labelled or label in values
            labels[-1] = values.pop(label, None)
            if values.keys() == {"values"} and "values" not in problem.columns:
                values = values["values"]
        try:
            flat.append(flat_values(problem, values, strict=strict))
        except InputError as error:
            raise InputError(f"{_row_number(row)}: {error}") from None
    matrix = np.array(flat, np.float64).reshape(len(flat), len(problem.cells))
    return checked_rows(problem, matrix, _row_number, strict=strict), labels if labelled else True


def _of_frame(problem: Problem, frame: Any, labels: Any, strict: bool) -> tuple[np.ndarray, Any]:
    from bn_batch.files.block import Block
    from bn_batch.files.frames import column_names, frame_to_arrow, spread_lists
    from stream_acq.examples.blocks import Binding

    table = frame_to_arrow(frame)
    if not len(table):
        return to_examples(problem, [], strict=strict)
    batch = spread_lists(table.combine_chunks().to_batches()[0])
    if len(batch) < len(table):
        raise InputError("the table holds more than 2 GB of text in one column; give it in parts")
    names = column_names(batch.schema)
    label = columns.label_column(names, labels if isinstance(labels, str) else None)
    free = [column for column in range(len(names)) if column != label]
    cells = columns.cell_columns(problem, names, free)
    if label is None and labels is None and strict:
        for column in set(free) - set(cells.tolist()):
            if columns.named_like_label(names[column]):
                name = shown(names[column])
                raise InputError(f"the column {name} looks like the label; pass labels={name}, or drop it")
    binding = Binding(
        problem, names, cells, label if labels is None or isinstance(labels, str) else None, strict
    )
    return binding.examples(Block.of_batch(batch, _row_number, binding.text_columns))


def _checked_labels(labels: Any, count: int) -> np.ndarray:
    if isinstance(labels, bool | np.bool_):
        return np.full(count, labels)
    given = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    if given.shape != (count,):
        raise InputError(f"there are {count} examples, so give {count} labels, not {shown(labels)}")
    if given.dtype.kind in "biuf" and not np.ma.is_masked(labels) and ((given == 0) | (given == 1)).all():
        return np.ascontiguousarray(given, bool)
    values = (labels if np.ma.is_masked(labels) else given).tolist()
    read = [label_of(value) for value in values]
    if None in read:
        row = read.index(None)
        raise InputError(f"{_row_number(row)}: {label_refusal(values[row])}")
    return np.array(read, bool)
