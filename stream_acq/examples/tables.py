"""Examples handed over in Python: arrays, lists and data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from stream_acq.examples import columns
from stream_acq.examples.domains import checked_rows, flat_values, label_of, label_refusal
from stream_acq.examples.spare import suspect_column
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

_LABELS = {True: np.array([True]), False: np.array([False])}


def to_example(problem: Problem, example: Any, solution: Any = None) -> Examples:
    return Examples(*_to_example(problem, example, solution))


def to_examples(problem: Problem, table: Any, labels: Any = None, *, strict: bool = True) -> Examples:
    return Examples(*_to_examples(problem, table, labels, strict=strict))


def _to_example(problem: Problem, example: Any, solution: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """One example as `(rows, labels)`. With no label of its own and no `solution`, it is a solution."""
    if solution is not None and solution not in (True, False):
        raise InputError(f"solution must be True or False, not {solution!r}")
    label = _LABELS[solution is None or bool(solution)]
    if _holds_codes(problem, example):
        return checked_rows(problem, _as_matrix(problem, example[None]), lambda _: "the example"), label
    given = None if solution is None else label
    if hasattr(example, "columns"):
        if len(example) != 1:
            raise InputError(f"one example is a table of one row, and this has {len(example):,}")
        return _to_examples(problem, example, given)
    if hasattr(example, "to_dict"):  # a pandas row
        example = example.to_dict()
    values, own = _split(problem, example, LABEL)
    rows = np.array([flat_values(problem, values)], problem.dtype)
    return rows, _agreed_labels(own, given, 1) if own else label


def _to_examples(
    problem: Problem, table: Any, labels: Any = None, *, strict: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """A table with a row per example as `(rows, labels)`.

    `labels` is a label per row, one label for all, or the name of a column. Left out, it is the column
    `solution`; without that column every row is a solution. A numeric array gives categories by their codes.
    """
    own: Any = None
    if _holds_codes(problem, table):
        rows = checked_rows(problem, _as_matrix(problem, table), _row_number, strict=strict)
    elif isinstance(table, np.ndarray) and table.dtype.names is None and table.ndim:
        rows, own = _of_list(problem, table.tolist(), LABEL, strict)
    elif isinstance(table, list | tuple):
        rows, own = _of_list(problem, table, labels if isinstance(labels, str) else LABEL, strict)
        labels = None if isinstance(labels, str) and own is not None else labels
    else:
        rows, own = _of_frame(problem, table, labels, strict)
        labels = None if isinstance(labels, str) else labels
    return rows, _agreed_labels(own, labels, len(rows))


def _row_number(row: int) -> str:
    return f"row {row}"


def _holds_codes(problem: Problem, table: Any) -> bool:
    numeric = type(table) in (np.ndarray, np.memmap) and table.dtype.kind in "iufb"
    return numeric and not problem.has_numbered_categories


def _as_matrix(problem: Problem, table: np.ndarray) -> np.ndarray:
    cells, first = len(problem.cells), problem.variables[0]
    if table.shape[1:] == (cells,):
        return table
    shaped = len(problem.variables) == 1 and table.shape[1:] == first.shape and table.ndim
    if not shaped and table.shape != (0,):
        raise InputError(
            f"each example needs {cells} values, and these have the shape {list(table.shape[1:])}"
        )
    return table.reshape(len(table), cells)


def _split(problem: Problem, example: Any, label: str) -> tuple[Any, list[Any]]:
    """An example's values, and a list of its label, which is empty if it has none."""
    if not isinstance(example, Mapping):
        return example, []
    values = dict(example)
    own = [values.pop(label)] if label in values else []
    # Without a label, a key beside "values" may be a misnamed one, so it is not passed over.
    wrapped = "values" in values and (own or len(values) == 1)
    if wrapped and ("values" not in problem.columns or isinstance(values["values"], Mapping)):
        return values["values"], own
    return values, own


def _of_list(
    problem: Problem, examples: Any, label: str, strict: bool
) -> tuple[np.ndarray, list[Any] | None]:
    flat, labels, labelled = [], [], False
    for row, example in enumerate(examples):
        values, own = _split(problem, example, label)
        labels.append(own[0] if own else None)
        labelled = labelled or bool(own)
        try:
            flat.append(flat_values(problem, values, strict=strict))
        except InputError as error:
            raise InputError(f"{_row_number(row)}: {error}") from None
    matrix = np.array(flat, np.float64).reshape(len(flat), len(problem.cells))
    return checked_rows(problem, matrix, _row_number, strict=strict), labels if labelled else None


def _of_frame(problem: Problem, frame: Any, labels: Any, strict: bool) -> tuple[np.ndarray, Any]:
    from bn_batch.files.block import Block
    from bn_batch.files.frames import column_names, frame_to_arrow, spread_lists
    from stream_acq.examples.blocks import Binding

    table = frame_to_arrow(frame)
    if not len(table):
        return _to_examples(problem, [], strict=strict)
    batch = spread_lists(table.combine_chunks().to_batches()[0])
    if len(batch) < len(table):
        raise InputError("the table holds more than 2 GB of text in one column; give it in parts")
    names = column_names(batch.schema)
    label = columns.label_column(names, labels if isinstance(labels, str) else None)
    free = [column for column in range(len(names)) if column != label]
    cells = columns.cell_columns(problem, names, free)
    binding = Binding(problem, names, cells, label, strict)
    block = Block.of_batch(batch, _row_number, binding.text_columns)
    if label is None and labels is None and strict:
        spare = sorted(set(free) - set(cells.tolist()))
        named = next(filter(columns.named_like_label, (names[column] for column in spare)), None)
        if name := named or suspect_column(names, spare, [block]):
            raise InputError(
                f"the column {shown(name)} looks like the label; pass labels={shown(name)}, or drop it"
            )
    rows, own = binding.examples(block)
    return rows, None if label is None else own


def _agreed_labels(own: Any, given: Any, count: int) -> np.ndarray:
    """`own` came with the examples and `given` beside them. Either may be None."""
    if own is None:
        return _checked_labels(True if given is None else given, count)
    labels = _checked_labels(own, count)
    if given is not None and (differ := labels != _checked_labels(given, count)).any():
        row = int(differ.argmax())
        raise InputError(
            f'{_row_number(row)}: its "{LABEL}" is {labels[row]}, and the label given beside it is '
            f"{not labels[row]}; give only one"
        )
    return labels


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
