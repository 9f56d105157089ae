"""Examples in CSV, TSV and Parquet files."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import is_number, shown, spoilt_cell, tidy, tidy_name
from bn_batch.files import arrays
from bn_batch.files.block import Block
from bn_batch.files.source import Source
from bn_batch.files.table import open_table
from stream_acq.examples.blocks import Binding, column_numbers, plain_column
from stream_acq.examples.columns import are_numbered, cell_columns, find_column, label_column, require_column
from stream_acq.examples.files import Batch, ExampleFile
from stream_acq.examples.inference import Survey
from stream_acq.examples.spare import label_remedy, suspect_column
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

_NO_HEADER = "if the file has no header, give --no-header with --label last or --label none"


class TableExamples(ExampleFile):
    def __init__(
        self,
        source: Source,
        problem: Problem | None,
        label: str | None,
        header: bool,
        ignore: Sequence[str],
        strict: bool,
    ) -> None:
        self.source = source
        if not header and label not in ("last", "none"):
            raise InputError("--no-header needs --label last or --label none, to say where the label is")
        self._table = open_table(source, header=header, header_remedy=_NO_HEADER)
        self.notes, self._names = self._table.notes, list(self._table.names)
        with self._naming_the_file():
            labels, free = self._roles(label, ignore)
            self.labelled = labels is not None
            if not header or (problem is None and are_numbered(self._names, free)):
                for place, column in enumerate(free):
                    self._names[column] = f"x[{place}]"
            guarded = strict and label is None and labels is None
            self.problem = problem or self._infer(free, guarded)
            if header or problem is None:
                cells = cell_columns(self.problem, self._names, free)
            else:
                cells = self._in_order(free)
            if not header and labels is not None:
                self._names[labels] = f"{labels + 1} (the label)"
            if spare := sorted(set(free) - set(cells.tolist())):
                if guarded and (name := suspect_column(self._names, spare, self._table.blocks())):
                    raise _misnamed_label(name)
                names = shown([self._names[column] for column in spare])
                self.notes.append(f"Passed over the columns that the problem does not declare: {names}.")
        self._binding = Binding(self.problem, self._names, cells, labels, strict, negatives=set())

    def _batches(self) -> Iterator[Batch]:
        return map(self._binding.examples, self._table.blocks(self._binding.text_columns))

    def _roles(self, label: str | None, ignore: Sequence[str]) -> tuple[int | None, list[int]]:
        """The label's column, and those left for variables."""
        names, ignored = self._names, set()
        for name in ignore:
            elements = [c for c, other in enumerate(names) if other.startswith(f"{tidy_name(name)}[")]
            ignored.update(elements or [require_column(names, name, "to ignore")])
        kept = [column for column in range(len(names)) if column not in ignored]
        place = label_column([names[column] for column in kept], label) if kept else None
        labels = None if place is None else kept.pop(place)
        if (usual := find_column(names, LABEL)) in kept:
            self.notes.append(f"Passed over the column {names[usual]}, because of --label {label}.")
            kept.remove(usual)
        if not kept:
            raise InputError("no column is left for the variables; check the separator, --label and --ignore")
        return labels, kept

    def _in_order(self, free: list[int]) -> np.ndarray:
        if len(free) != len(self.problem.cells):
            raise InputError(
                f"a row has {len(free)} values {'besides the label ' * self.labelled}and the problem has "
                f"{len(self.problem.cells)}; check --label, --ignore and the problem's shapes"
            )
        for column, cell in zip(free, self.problem.cells, strict=True):
            self._names[column] = cell.name
        return np.array(free)

    def _infer(self, free: list[int], guarded: bool) -> Problem:
        survey, decimal = self._survey(free, ())
        words = [place for place in survey.texts if survey.has_words(place)]
        if mixed := {free[place] for place in words if survey.has_numbers(place)}:
            survey, decimal = self._survey(free, mixed)
        for place in words:
            if spoilt := spoilt_cell(survey.texts[place], decimal):
                raise self._error_at(free[place], *spoilt)
        ends = [place for place, column in enumerate(free) if column in (0, len(self._names) - 1)]
        if guarded and (suspect := survey.misnamed_label(ends)) is not None:
            raise _misnamed_label(survey.names[suspect])
        return self._problem_of(survey.variables(self.notes))

    def _survey(self, columns: list[int], text: Collection[int]) -> tuple[Survey, str]:
        survey, block = Survey([self._names[column] for column in columns]), None
        for block in self._table.blocks(text):
            survey.add_matrix(block.matrix, block.places[columns])
            for place, column in enumerate(columns):
                if block.places[column] < 0:
                    self._add_column(survey, place, block, column, as_text=column in text)
        if block is None:
            raise self._no_examples()
        return survey, block.decimal

    def _add_column(self, survey: Survey, place: int, block: Block, column: int, *, as_text: bool) -> None:
        if words := block.words.get(column):
            numeric = not as_text and is_number(words.texts[0])
            numbers = column_numbers(arrays.from_texts(words.texts), block.decimal) if numeric else None
        else:
            cells = plain_column(block, column, self._names[column])
            numbers = (
                None if as_text or pa.types.is_boolean(cells.type) else column_numbers(cells, block.decimal)
            )
        if numbers is not None:
            survey.add_numbers(place, numbers)
        elif words:
            survey.add_texts(place, arrays.total_counts(map(tidy, words.texts), words.counts))
        else:
            survey.add_texts(place, arrays.count_texts(arrays.as_text(cells)))

    def _error_at(self, column: int, text: str, reason: str) -> InputError:
        for block in self._table.blocks([column]):
            if (row := arrays.find_text(block.column(column), text)) is not None:
                return block.error(row, self._names[column], f"{shown(text)} {reason}")
        return InputError(f"column {self._names[column]}: {shown(text)} {reason}")


def _misnamed_label(name: str) -> InputError:
    return InputError(
        f"there is no column {LABEL!r}, and the column {shown(name)} looks like the label; "
        + label_remedy(name)
    )
