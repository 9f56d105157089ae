"""Examples as records that read back the same."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from bn_batch.common.tables import arrays, cells
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL


class Example(msgspec.Struct):
    """One labelled example. `values` are by name, or one list in declared, row-major order."""

    values: dict[str, Any] | list[Any]
    solution: bool


def to_batch(problem: Problem, examples: Examples) -> pa.RecordBatch:
    """A column for each cell, and the label's."""
    columns = []
    for place, (cell, values) in enumerate(
        zip(problem.cells, np.ascontiguousarray(examples.rows.T), strict=True)
    ):
        variable, missing = cell.variable, np.isnan(values)
        if place in examples.spelt:
            columns.append(examples.spelt[place])
        elif variable.is_time:
            columns.append(arrays.from_floats(values, cells.TIME_TYPES[variable.kind]))
        elif variable.values:
            codes, places = np.unique(np.where(missing, 0, values).astype(np.int64), return_inverse=True)
            texts = arrays.from_texts(
                examples.names.get(code) or variable.values[code] for code in codes.tolist()
            )
            indices = arrays.from_numpy(places.astype(np.min_scalar_type(-len(codes))), missing)
            columns.append(pa.DictionaryArray.from_arrays(indices, texts))
        elif variable.kind == "int" and values.dtype.kind == "f" and not (values % 1 > 0).any():
            columns.append(arrays.from_floats(values, pa.int64()))
        else:
            columns.append(arrays.from_numpy(values, missing))
    columns.append(arrays.from_numpy(np.asarray(examples.labels, bool)))
    return pa.RecordBatch.from_arrays(columns, [*(cell.name for cell in problem.cells), LABEL])


def encode_arrow(batch: pa.RecordBatch) -> bytes:
    """One record that holds all the examples. Send it with the content type `ARROW_CONTENT_TYPE`."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def encode_json(problem: Problem, batch: pa.RecordBatch) -> list[bytes]:
    """One record for each example: with the values as a flat list if they are of one kind, else by name."""
    table = np.empty((len(batch), len(problem.cells)), object)
    for place, cell in enumerate(problem.cells):
        column = cells.plain(batch[place])
        if pa.types.is_integer(column.type) and not column.null_count:
            values = arrays.to_numpy(column)
            table[:, place] = (
                values > 0 if cell.variable.kind == "bool" and not (values >> 1).any() else values
            )
        else:
            table[:, place] = (
                column.cast(pa.string()) if cell.variable.is_time or cell.variable.values else column
            ).to_pylist()
    rows: list[Any] = table.tolist()
    if len({variable.kind for variable in problem.variables}) > 1:
        parts = zip(*(table[:, columns].tolist() for columns in problem.columns.values()), strict=True)
        rows = [dict(zip(problem.columns, part, strict=True)) for part in parts]
    encode = msgspec.json.Encoder().encode
    return [encode(Example(*pair)) for pair in zip(rows, batch[LABEL].to_pylist(), strict=True)]
