"""Generated examples as files that `learn` and `send` read."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from stream_acq.examples.encoding import encode_json, to_batch
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

_VALUES_PER_BLOCK = 1 << 21


def _write_text(
    problem: Problem, rows: np.ndarray, labels: np.ndarray, output: BinaryIO, separator: str
) -> None:
    for block in _blocks(rows):
        options = pyarrow.csv.WriteOptions(
            include_header=block.start == 0, delimiter=separator, quoting_style="none"
        )
        pyarrow.csv.write_csv(_table(problem, rows[block], labels[block].view(np.int8)), output, options)


def _write_parquet(problem: Problem, rows: np.ndarray, labels: np.ndarray, output: BinaryIO) -> None:
    with pyarrow.parquet.ParquetWriter(output, _table(problem, rows[:0], labels[:0]).schema) as writer:
        for block in _blocks(rows):
            writer.write_table(_table(problem, rows[block], labels[block]))


def _write_json_lines(problem: Problem, rows: np.ndarray, labels: np.ndarray, output: BinaryIO) -> None:
    for block in _blocks(rows):
        output.writelines(
            line + b"\n"
            for line in encode_json(problem, to_batch(problem, Examples(rows[block], labels[block])))
        )


WRITERS: dict[str, Callable[[Problem, np.ndarray, np.ndarray, BinaryIO], None]] = {
    "csv": partial(_write_text, separator=","),
    "tsv": partial(_write_text, separator="\t"),
    "jsonl": _write_json_lines,
    "parquet": _write_parquet,
}


def _table(problem: Problem, rows: np.ndarray, labels: np.ndarray) -> pa.Table:
    bound = to_batch(problem, Examples(rows, labels)).columns[:-1]
    columns = [*(c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in bound), labels]
    return pa.table(columns, [*(cell.name for cell in problem.cells), LABEL])


def _blocks(rows: np.ndarray) -> Iterator[slice]:
    step = _VALUES_PER_BLOCK // rows.shape[1]
    return (slice(start, start + step) for start in range(0, max(len(rows), 1), step))
