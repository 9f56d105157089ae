"""From Arrow to examples, for files, frames and records alike. Nothing is wrapped, cut or filled in."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import GAPS, MAX_TEXT, shown, spelling_key
from bn_batch.common.tables import arrays, cells
from bn_batch.common.tables.block import RowBlock
from bn_batch.common.tables.times import AMBIGUOUS, read_times
from stream_acq.examples import labels
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem, Variable
from stream_acq.problem.checks import LABEL
from stream_acq.problem.values import EXACT, text_codes

Faults = dict[int, str]  # by row: "x[1]: 5 is outside ..."


class Binding:
    """Ties a problem's cells to the columns that `Naming` has named after them. An absent one is missing.

    With `strict=False`, as `check` needs, a declared domain is not enforced, any cell may be missing, and
    rows may lie in memory column by column.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        strict: bool = True,
        decimal: str = ".",
        day_first: Mapping[str, bool | None] = {},
    ) -> None:
        self.problem, self._decimal, self._day_first = problem, decimal, day_first
        self._variables = variables = [cell.variable for cell in problem.cells]
        self._bounded = np.array([strict and not v.inferred for v in variables])
        self._required = self._bounded & [not v.optional for v in variables]
        self._whole = np.array([not (v.is_endless or v.inferred) for v in variables])
        self._numbers = np.array([v.kind in ("int", "bool", "real") for v in variables])
        self._long = [cell for cell, variable in enumerate(variables) if variable.is_long]
        self._order: Literal["C", "K"] = "C" if strict else "K"
        self._negative: float | None = None
        self._schema: pa.Schema | None = None

    def examples(self, block: RowBlock, *, labelled: bool) -> Examples:
        """Raises at the first row that is no example."""
        examples, faults = self.bind(block.batch, labelled=labelled)
        if labelled:
            faults = self._mixed_negatives(block.batch) | faults
        return _unless_faulty(examples._replace(where=block.where), faults)

    def bind(self, batch: pa.RecordBatch, *, labelled: bool) -> tuple[Examples, Faults]:
        """A row with a fault has arbitrary values. Unless `labelled`, a row with no label is a solution."""
        faults: Faults = {}
        names: dict[int, str] = {}
        spelt = {}
        self._plan(batch.schema)
        columns, direct = self._columns, self._direct
        for variable in self._misshapen:
            reason = f"{variable.name} must hold lists of the shape {list(variable.shape)}"
            faults |= dict.fromkeys(
                np.flatnonzero(arrays.to_numpy(batch[variable.name].is_valid())).tolist(), reason
            )
        matrix = (
            arrays.to_matrix(batch.select(columns[direct].tolist())) if direct.any() else np.empty((0, 0))
        )
        if not direct.all():
            by_cell = dict(zip(np.flatnonzero(direct).tolist(), matrix.T, strict=True))
            for cell in np.flatnonzero(~direct).tolist():
                column = (
                    cells.plain(batch[columns.item(cell)])
                    if columns[cell] >= 0
                    else pa.nulls(len(batch), pa.string())
                )
                by_cell[cell] = self._values(cell, column, names, faults)
                if self._variables[cell].kind == "text":
                    spelt[cell] = column
            matrix = np.array([by_cell[cell] for cell in range(len(columns))]).T
        rows = self.rows(matrix, faults)
        if self._long:
            spelt |= {
                cell: cells.plain(batch[columns.item(cell)]) for cell in self._long if columns[cell] >= 0
            }
            self._keep_order(rows, spelt)
        return Examples(rows, self._labels(batch, labelled, faults), names, spelt=spelt), faults

    def of_matrix(self, matrix: np.ndarray, where: Callable[[int], str]) -> Examples:
        """Numbers as rows hold them, all solutions. They are copied only if their type or layout differs."""
        faults: Faults = {}
        return _unless_faulty(
            Examples(self.rows(matrix, faults), np.ones(len(matrix), bool), where=where), faults
        )

    def rows(self, matrix: np.ndarray, faults: Faults) -> np.ndarray:
        """Checks a numeric matrix with a column for each cell."""
        low, high, whole, shared_low, shared_high = self.problem.bounds
        if matrix.dtype.kind != "f" and matrix.size:  # most such examples pass on two reductions
            if len(matrix) == 1:  # `min` and `max` take longer to start than these take to finish
                least, most = matrix.item(matrix.argmin()), matrix.item(matrix.argmax())
            else:
                least, most = matrix.min().item(), matrix.max().item()
            if shared_low <= least and most <= shared_high:
                return np.asarray(matrix, self.problem.dtype, self._order)
        if not matrix.size:
            return np.asarray(matrix, self.problem.dtype, self._order)
        least, most = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
        outside, doubtful = (least < low) | (most > high), np.isinf(least) | np.isinf(most)
        absent = fractional = np.zeros(len(low), bool)
        if matrix.dtype.kind == "f":
            if self._required.any() or self.problem.dtype.kind != "f":
                absent = np.isnan(matrix).any(axis=0)
            if self._whole.any() or self.problem.dtype.kind != "f":
                fractional = whole & (np.floor(matrix) < matrix).any(axis=0)
        doubtful |= (outside & self._bounded) | (absent & self._required) | (fractional & self._whole)
        for cell in np.flatnonzero(doubtful).tolist():
            values = matrix[:, cell]
            wrong = np.isinf(values) | (self._required[cell] & np.isnan(values))
            wrong |= self._bounded[cell] & ((values < low[cell]) | (values > high[cell]))
            wrong |= self._whole[cell] & (np.floor(values) < values)
            self._blame(cell, wrong, values.item, faults)
        fits = not (outside | absent | fractional).any()
        return np.asarray(matrix, self.problem.dtype if fits else np.float64, self._order)

    def _plan(self, schema: pa.Schema) -> None:
        """Blocks mostly repeat one schema. Columns of plain numbers are taken in one call."""
        if self._schema is None or not schema.equals(self._schema):
            places = {name: place for place, name in enumerate(schema.names)}
            numeric = np.array([*map(arrays.is_numeric, schema.types), False])
            self._schema, self._columns = (
                schema,
                np.array([places.get(c.name, -1) for c in self.problem.cells]),
            )
            self._misshapen = [v for v in self.problem.variables if v.shape and v.name in places]
            self._direct = self._numbers & numeric[self._columns]

    def _values(self, cell: int, column: pa.Array, names: dict[int, str], faults: Faults) -> np.ndarray:
        variable = self._variables[cell]
        if cells.is_opaque(column):
            values, wrong = np.full(len(column), np.nan), arrays.to_numpy(column.is_valid())
        elif variable.kind == "text" and pa.types.is_string(column.type):  # too varied to encode
            return self._codes(variable, cells.tidied(column), names)
        elif variable.kind in ("category", "text"):
            texts, places = cells.distinct_texts(column)
            values = self._codes(variable, texts, names).take(places)
            wrong = self._bounded[cell] & (values > variable.high)
        else:
            day_first = self._day_first.get(self.problem.cells[cell].name, variable.day_first)
            values, wrong = cells.read_values(column, variable.kind, cells.Dialect(self._decimal, day_first))
            wrong &= not (variable.inferred and variable.kind == "bool")  # neither yes nor no: unknown
        self._blame(cell, wrong, lambda row: column[row].as_py(), faults)
        return values

    def _codes(self, variable: Variable, texts: pa.Array, names: dict[int, str]) -> np.ndarray:
        words = texts.to_pylist() if variable.values else []
        codes = np.array([variable.codes.get(word, -1) for word in words], float)
        if len(codes) and codes.min() >= 0:
            return codes.astype(np.min_scalar_type(-len(variable.values)))
        hashes = text_codes(*arrays.text_bytes(texts))
        # NA is a category only where it is listed.
        gaps = variable.inferred and cells.among(texts, GAPS)
        hashes[arrays.to_numpy(texts.is_null()) | gaps] = np.nan
        for place in np.flatnonzero(codes < 0).tolist():
            word, codes[place] = words[place], hashes[place]
            if word and variable.inferred and (key := spelling_key(word)) in variable.codes_by_key:
                codes[place] = variable.codes_by_key[key]
            elif not np.isnan(codes[place]):
                names[int(codes[place])] = word[:MAX_TEXT]
        return codes if variable.values else hashes

    def _blame(self, cell: int, wrong: np.ndarray, value: Callable[[int], object], faults: Faults) -> None:
        for row in np.flatnonzero(wrong).tolist():
            if row not in faults:
                faults[row] = f"{self.problem.cells[cell].name}: {refusal(self._variables[cell], value(row))}"

    @cached_property
    def _origin(self) -> int:
        """Long integers are only compared with each other. Counted from the lowest, more stay exact."""
        variables = [self._variables[cell] for cell in self._long]
        own_rules = any(table["family"] == "expression" for table in self.problem.bias)
        return (
            0
            if own_rules or not all(v.inferred for v in variables)
            else max(0, min(int(v.low) for v in variables))
        )

    def _keep_order(self, rows: np.ndarray, spelt: Mapping[int, pa.Array]) -> None:
        """Rounding never turns two values round, but may make them equal. Then the larger moves up a step."""
        present, exact = [], []
        for cell in spelt.keys() & self._long:
            with suppress(
                pa.ArrowException
            ):  # a fraction or a gap's word: the column stays as it was rounded
                texts, places = cells.distinct_texts(spelt[cell])
                exact.append(arrays.to_numpy(texts.cast(pa.int64()))[places])
                present.append(cell)
        rounded = rows[:, self._long] - self._origin
        rows[:, self._long] = rounded
        if not present:
            return
        integers, rounded = np.transpose(exact), rows[:, present]
        near = np.abs(rounded) < EXACT
        rounded[near] = integers[near] - self._origin
        order = np.lexsort((integers, np.isnan(rounded)))
        integers, ranked = np.take_along_axis(integers, order, 1), np.take_along_axis(rounded, order, 1)
        for k in range(1, len(present)):
            above = np.where(integers[:, k] > integers[:, k - 1], np.inf, ranked[:, k - 1])
            ranked[:, k] = np.maximum(ranked[:, k], np.nextafter(ranked[:, k - 1], above))
        np.put_along_axis(rounded, order, ranked, 1)
        rows[:, present] = rounded

    def _labels(self, batch: pa.RecordBatch, labelled: bool, faults: Faults) -> np.ndarray:
        place = batch.schema.get_field_index(LABEL)
        if place < 0 and not labelled:
            return np.ones(len(batch), bool)
        column = batch[place] if place >= 0 else pa.nulls(len(batch))
        values = labels.read_labels(column)
        solutions = (values == 1) | (np.isnan(values) & (not labelled))
        for row in np.flatnonzero(~solutions & (values != 0) & (values != -1)).tolist():
            faults.setdefault(row, labels.label_fault(values[row], column[row].as_py()))
        return solutions

    def _mixed_negatives(self, batch: pa.RecordBatch) -> Faults:
        """Beside -1, a label of 0 may well mean "unknown"."""
        values = labels.read_labels(batch[LABEL]) if LABEL in batch.schema.names else np.empty(0)
        rows = np.flatnonzero((values == 0) | (values == -1))
        if len(rows) and self._negative is None:
            self._negative = values[rows[0]]
        reason = "the labels hold both 0 and -1; write one of them for a non-solution"
        return dict.fromkeys(rows[values[rows] != self._negative][:1].tolist(), reason)


def _unless_faulty(examples: Examples, faults: Faults) -> Examples:
    if faults:
        raise InputError(f"{examples.where(row := min(faults))}: {faults[row]}")
    return examples


def refusal(variable: Variable, value: object) -> str:
    """Why a value does not suit a variable, and what to do."""
    if isinstance(value, float) and value.is_integer() and abs(value) < EXACT:
        value = int(value)
    text, number = shown(value), isinstance(value, int | float) and not isinstance(value, bool)
    if value is None or value != value:
        return "the value is missing; fill it in, or give the variable optional = true"
    if isinstance(value, list | dict | bytes):
        return f"{text} is not a single value; correct it, or the variable's shape"
    if variable.kind == "category":
        return f"{text} is not one of {shown(list(variable.values))}; correct it or add it to the values"
    if variable.kind == "bool":
        return f"{text} is not a Boolean; write true or false, or 1 or 0"
    if variable.kind == "time" and read_times(arrays.from_texts([str(value).strip()])).ambiguous[0]:
        return f"{text} {AMBIGUOUS}"
    if variable.is_time:
        example = "2024-03-01T08:30:00Z" if variable.kind == "time" else "08:30"
        return f"{text} is not a time like the others; write it as {example}"
    if not number or abs(float(text)) == np.inf:
        return f"{text} is not a plain, finite number; write one with no unit or thousands separator"
    if variable.kind == "int" and isinstance(value, float) and not value.is_integer():
        return f'{text} is not an integer; correct it or give the variable type = "real"'
    return f"{text} is outside the domain [{variable.low}, {variable.high}]; correct it or widen the domain"
