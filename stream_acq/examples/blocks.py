"""A block of a table as examples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from bn_batch.common.spelling import NUMBER, shown
from bn_batch.files import arrays
from bn_batch.files.block import Block
from stream_acq.examples.domains import category_code, checked_rows, label_of, label_refusal, refusal
from stream_acq.problem import Problem, Variable

_PLAIN_TYPES = (pa.types.is_string, pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)


@dataclass(frozen=True)
class Binding:
    """A problem's cells, and the label, tied to the columns of one table."""

    problem: Problem
    names: list[str]
    columns: np.ndarray  # of each cell
    label: int | None
    strict: bool = True
    # If given, -1 may stand for a non-solution in place of 0, and this holds the one seen so far.
    negatives: set[int] | None = None

    @cached_property
    def text_columns(self) -> set[int]:
        """The columns of categories, in which `07` is not the number 7."""
        categories = [self.problem.columns[v.name].ravel() for v in self.problem.variables if v.values]
        return set(self.columns[np.concatenate(categories)].tolist()) if categories else set()

    def examples(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """`block` must have been read with `text_columns` as text."""
        return self._rows(self._with_codes(block) if block.words else block), self._labels(block)

    @cached_property
    def _discrete(self) -> dict[int, Variable]:
        cells = zip(self.columns.tolist(), self.problem.cells, strict=True)
        return {column: cell.variable for column, cell in cells if cell.variable.kind != "real"}

    def _with_codes(self, block: Block) -> Block:
        """Read all the columns of known words at once. Any other is left to `_numbers`."""
        codes = {
            column: [self._code(variable, text, block.decimal) for text in words.texts]
            for column, words in block.words.items()
            if (variable := self._discrete.get(column))
        }
        known = {
            column: some for column, some in codes.items() if all(abs(c) < 2**31 and c % 1 == 0 for c in some)
        }
        return block.with_codes(known) if known else block

    def _rows(self, block: Block) -> np.ndarray:
        places = block.places[self.columns]
        if places[0] >= 0 and (np.diff(places) == 1).all():
            matrix = block.matrix[:, places[0] : places[-1] + 1]
        elif places.min() >= 0:
            matrix = block.matrix.take(places, axis=1)
        else:
            by_cell = [
                block.matrix[:, place] if place >= 0 else self._numbers(block, column, cell.variable)
                for place, column, cell in zip(
                    places.tolist(), self.columns.tolist(), self.problem.cells, strict=True
                )
            ]
            matrix = np.array(by_cell).T
        return checked_rows(self.problem, matrix, block.where, strict=self.strict)

    def _numbers(self, block: Block, column: int, variable: Variable) -> np.ndarray:
        cells = plain_column(block, column, self.names[column])
        if not variable.values and (numbers := column_numbers(cells, block.decimal)) is not None:
            if variable.kind == "bool" or not pa.types.is_boolean(cells.type):
                return numbers
            raise block.error(0, self.names[column], refusal(variable, cells[0].as_py()))
        texts, places = arrays.distinct_texts(arrays.as_text(cells))
        codes = np.array([self._code(variable, text, block.decimal) for text in texts])
        if np.isnan(codes).any() and (unknown := np.isnan(codes)[places]).any():
            row = int(unknown.argmax())
            raise block.error(row, self.names[column], refusal(variable, texts[places[row]]))
        return (codes.astype(np.int32) if codes.dtype.kind == "i" else codes).take(places)

    def _code(self, variable: Variable, text: str, decimal: str) -> float:
        if not variable.values and NUMBER[decimal].fullmatch(text):
            return float(text.replace(",", "."))
        code = category_code(variable, text) if variable.kind in ("category", "bool") else np.nan
        return np.nan if code == -1 and self.strict else code

    def _labels(self, block: Block) -> np.ndarray:
        if self.label is None:
            return np.ones(len(block), bool)
        return column_labels(block, self.label, self.names[self.label], self.negatives)


def plain_column(block: Block, column: int, name: str) -> pa.Array:
    """A column outside the matrix, with no null, as numbers, Booleans or text (plain or encoded)."""
    cells, places = block.column(column), None
    if pa.types.is_dictionary(cells.type) and not cells.null_count:
        cells, places = arrays.without_views(cells.dictionary), cells.indices
        if cells.null_count or len(cells) > len(places):
            used = places.dictionary_encode()
            cells, places = cells.take(used.dictionary), used.indices
    if cells.null_count:
        nulls = cells.is_null() if places is None else cells.is_null().take(places)
        raise block.error(
            arrays.first_true(nulls), name, "the value is missing; fill it in or remove the row"
        )
    cells = cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else arrays.without_views(cells)
    if not any(suits(cells.type) for suits in _PLAIN_TYPES):
        remedy = "convert it or ignore it; lists must all have one shape"
        raise block.error(0, name, f"{shown(str(cells.type))} is not a number or text; {remedy}")
    if places is None:
        return cells
    if pa.types.is_string(cells.type):
        return pa.DictionaryArray.from_arrays(places, cells, safe=False)
    return cells.take(places)


def column_numbers(cells: pa.Array, decimal: str) -> np.ndarray | None:
    """The numbers in a plain column, or None if it holds other text."""
    if pa.types.is_string(cells.type) or pa.types.is_dictionary(cells.type):
        numbers = arrays.parse_numbers(cells, decimal)
        return None if numbers is None else arrays.to_numpy(numbers)
    return arrays.to_numpy(cells.cast(pa.int8()) if pa.types.is_boolean(cells.type) else cells)


def column_labels(block: Block, column: int, name: str, negatives: set[int] | None = None) -> np.ndarray:
    values: Any
    if block.places[column] >= 0:
        values = block.matrix[:, block.places[column]]
    elif (values := column_numbers(cells := plain_column(block, column, name), block.decimal)) is None:
        texts, places = arrays.distinct_texts(cells)
        values = np.array([2 if (label := label_of(text)) is None else label for text in texts], np.int8)[
            places
        ]
    labels, negative = values == 1, 0
    if negatives is not None:
        if not negatives and not labels.all():
            negatives.add(-1 if values[labels.argmin()] == -1 else 0)
        negative = min(negatives, default=0)
    if not (known := labels | (values == negative)).all():
        row = int(known.argmin())
        if negatives and values[row] in (0, -1):
            raise block.error(
                row, name, "the labels hold both 0 and -1; write one of them for a non-solution"
            )
        value = values[row].item() if block.places[column] >= 0 else cells[row].as_py()
        raise block.error(row, name, label_refusal(value))
    return labels
