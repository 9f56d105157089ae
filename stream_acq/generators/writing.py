"""Generated examples as files that `learn` and `send` read."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from stream_acq.examples.records import encode_json
from stream_acq.problem import Problem

_VALUES_PER_BLOCK = 1 << 21


def write_csv(problem: Problem, rows: np.ndarray, labels: np.ndarray, output: BinaryIO) -> None:
    names = [*(cell.name for cell in problem.cells), "solution"]
    for block in _blocks(rows):
        columns = [
            pa.array(cell.variable.values).take(column) if cell.variable.values else column
            for cell, column in zip(problem.cells, np.ascontiguousarray(rows[block].T), strict=True)
        ]
        options = pyarrow.csv.WriteOptions(include_header=block.start == 0, quoting_style="none")
        pyarrow.csv.write_csv(pa.table([*columns, labels[block].view(np.int8)], names), output, options)


def write_json_lines(problem: Problem, rows: np.ndarray, labels: np.ndarray, output: BinaryIO) -> None:
    for block in _blocks(rows):
        output.writelines(line + b"\n" for line in encode_json(problem, rows[block], labels[block]))


def _blocks(rows: np.ndarray) -> Iterator[slice]:
    step = _VALUES_PER_BLOCK // rows.shape[1]
    return (slice(start, start + step) for start in range(0, max(len(rows), 1), step))
