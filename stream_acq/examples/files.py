"""Files of examples, whatever their format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.files.source import Source
from stream_acq.examples.value import Examples
from stream_acq.problem import Problem, Variable

Batch = tuple[np.ndarray, np.ndarray]

UNLABELLED = "There is no label column, so every row is taken to be a solution."

_JSON_START = re.compile(rb'\{\s*["}]|\[\s*[\[{]')
_JSON_NAME = re.compile(r".*\.(json|jsonl|ndjson)(\.gz)?", re.IGNORECASE | re.DOTALL)


class ExampleFile(ABC):
    """`notes` tell the user what was passed over or assumed."""

    source: Source
    problem: Problem
    labelled: bool
    notes: list[str]

    def batches(self) -> Iterator[Examples]:
        """`(rows, labels)` in the file's order and in flat memory. Each call starts again."""
        empty = True
        for batch in self._batches():
            empty = False
            yield Examples(*batch)
        if empty:
            raise self._no_examples()

    @abstractmethod
    def _batches(self) -> Iterator[Batch]: ...

    def _no_examples(self) -> InputError:
        return self.source.error("it holds no examples")

    def _problem_of(self, variables: tuple[Variable, ...]) -> Problem:
        """Named after the file, in the letters that a Kafka topic may have."""
        stem = self.source.name.replace("\\", "/").rpartition("/")[2].partition(".")[0]
        return Problem(re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-")[:100] or "examples", variables)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error).startswith((f"{self.source.name}:", f"{self.source.name},")):
                raise
            raise self.source.error(str(error)) from None


def open_examples(
    path: str | PathLike[str],
    problem: Problem | None = None,
    *,
    label: str | None = None,
    header: bool = True,
    ignore: Sequence[str] = (),
    strict: bool = True,
) -> ExampleFile:
    """Open CSV, TSV, Parquet, JSON Lines or PTHG-21 JSON. Without a problem, one is inferred.

    `label` is a column's name, `last` or `none`. With `strict=False` values outside their domains are kept
    (as int64 or float64; an unknown category is -1), and nothing is taken for a misnamed label.
    """
    source = Source(path)
    examples: ExampleFile
    if _JSON_START.match(source.start) or _JSON_NAME.fullmatch(source.name):
        from stream_acq.examples.json_files import JsonExamples

        examples = JsonExamples(source, problem, label, ignore, strict)
    else:
        from stream_acq.examples.table_files import TableExamples

        examples = TableExamples(source, problem, label, header, ignore, strict)
    if not examples.labelled:
        examples.notes.append(UNLABELLED)
    return examples
