"""Examples in JSON Lines, in one JSON list, or in a PTHG-21 file."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import is_number, second_spelling, shown, tidy, tidy_name
from bn_batch.files.source import Source
from stream_acq.examples import pthg
from stream_acq.examples.columns import named_like_label
from stream_acq.examples.documents import JsonError, parse_documents, split_example
from stream_acq.examples.domains import value_parts
from stream_acq.examples.files import Batch, ExampleFile
from stream_acq.examples.inference import Survey
from stream_acq.examples.records import RecordDecoder
from stream_acq.examples.spare import label_remedy, suspect
from stream_acq.problem import Problem, Variable
from stream_acq.problem.checks import HIGHEST, LABEL, LOWEST

MAX_DOCUMENT_BYTES = 128 << 20
# Below this, loading the compiled decoder takes longer than it saves.
_COMPILED_FROM_BYTES = 1 << 20
_EXAMPLES_PER_BATCH = 8192
# An object on one line, with more to follow; or one too long to see the end of, that starts like an example.
_LINES = re.compile(rb'\{[^\r\n]*\},?\s*[\r\n]\s*\S|\{[^\r\n]*"values"[^\r\n]*\Z')

_Lines = tuple[list[bytes], Callable[[int], str]]  # none of them empty, and the place of each for a message


class JsonExamples(ExampleFile):
    def __init__(
        self, source: Source, problem: Problem | None, label: str | None, ignore: Sequence[str], strict: bool
    ) -> None:
        self.source, self.notes, self._strict = source, [], strict
        self._ignore = {tidy_name(name) for name in ignore}
        self._whole: list[bytes] | None = None
        with self._naming_the_file():
            declared = () if _LINES.match(source.start) else self._read_whole()
            lines, where = next(self._lines(), ([], str))
            if not lines:
                raise self._no_examples()
            first = _at(where, 0, _document, lines[0])
            self._label = _label_key(first, label)
            self.labelled = self._label is not None
            self._forbids_label = label is None and not self.labelled and strict
            if self._forbids_label:
                self._refuse_misnamed_label(first)
            self._compiled = sum(map(len, lines)) >= _COMPILED_FROM_BYTES
            if problem is None and declared:
                problem = self._problem_of(tuple(v for v in declared if v.name not in self._ignore))
            self.problem = problem or self._infer(_at(where, 0, split_example, first, self._label)[0])

    def _batches(self) -> Iterator[Batch]:
        decoder = RecordDecoder(self.problem, label=self._label, compiled=self._compiled, strict=self._strict)
        for lines, where in self._lines():
            decoded = decoder.decode(lines)
            for place, reason in decoded.errors:
                raise InputError(f"{where(place)}: {reason}")
            for place, line in enumerate(lines) if self._forbids_label else ():
                if f'"{LABEL}"'.encode() in line and LABEL in _at(where, place, _document, line):
                    raise InputError(
                        f"{where(place)}: it has a label and the first example has none; label all"
                    )
            yield decoded.rows, decoded.labels

    def _refuse_misnamed_label(self, first: dict[str, Any]) -> None:
        keys = [key for key in first if key != "values" and tidy_name(key) not in self._ignore]
        parts = (
            [_at(where, place, _document, line) for place, line in enumerate(lines)]
            for lines, where in self._lines()
        )
        evident = next((key for key in keys if isinstance(first[key], bool) or named_like_label(key)), None)
        if key := evident or suspect(keys, parts, lambda part, place: (d.get(keys[place]) for d in part)):
            raise InputError(
                f'there is no "{LABEL}", and {shown(key)} looks like the label; {label_remedy(key)}'
            )

    def _read_whole(self) -> tuple[Variable, ...]:
        """Take a file that is not a line per example. Returns the variables that it declares, if any."""
        data = self.source.read(MAX_DOCUMENT_BYTES + 4)
        if len(data) > MAX_DOCUMENT_BYTES:
            limit = f"one JSON document is limited to {MAX_DOCUMENT_BYTES >> 20} MiB"
            raise InputError(f"{limit}; write JSON Lines, with one example on each line")
        try:
            documents = parse_documents(data)
        except JsonError as error:
            raise self.source.error(str(error), self.source.line_at(error.offset)) from None
        declared: tuple[Variable, ...] = ()
        if len(documents) == 1 and pthg.is_challenge(documents[0]):
            declared, documents = pthg.template_variables(documents[0]), pthg.challenge_examples(documents[0])
        elif len(documents) == 1 and isinstance(documents[0], list):
            documents = documents[0]
        self._whole = [msgspec.json.encode(document) for document in documents]
        return declared

    def _lines(self) -> Iterator[_Lines]:
        for lines, where in self._lines_as_written():
            if self._ignore:
                lines = [_at(where, place, self._without_ignored, line) for place, line in enumerate(lines)]
            if lines:
                yield lines, where

    def _lines_as_written(self) -> Iterator[_Lines]:
        if self._whole is None:
            for offset, chunk in self.source.chunks():
                lines = chunk.splitlines() if b"\r" in chunk else chunk.split(b"\n")
                yield list(filter(bytes.strip, lines)), partial(self._line_place, offset, chunk)
            return
        for start in range(0, len(self._whole), _EXAMPLES_PER_BATCH):
            yield self._whole[start : start + _EXAMPLES_PER_BATCH], partial(self._example_place, start)

    def _line_place(self, offset: int, chunk: bytes, place: int) -> str:
        filled = [number for number, line in enumerate(chunk.splitlines()) if line.strip()]
        return f"{self.source.name}, line {self.source.line_at(offset) + filled[place]}"

    def _example_place(self, start: int, place: int) -> str:
        return f"{self.source.name}, example {start + place + 1}"

    def _without_ignored(self, line: bytes) -> bytes:
        document = _document(line)
        if isinstance(values := document["values"], dict):
            document["values"] = {
                name: values[name] for name in values if tidy_name(name) not in self._ignore
            }
        return msgspec.json.encode(document)

    def _infer(self, first: Any) -> Problem:
        """The first example gives the names and shapes, and all of them give the types and domains."""
        named = first if isinstance(first, dict) else {"x": first}
        outline = self._problem_of(tuple(_outline(tidy_name(name), value) for name, value in named.items()))
        survey = Survey([cell.name for cell in outline.cells])
        numeric = self._compiled and all(isinstance(v, int) for v in chain(*value_parts(outline, first)))
        decoder = RecordDecoder(outline, label=self._label) if numeric else None
        for lines, where in self._lines():
            if decoder and not (decoded := decoder.decode(lines)).errors:
                survey.add_matrix(decoded.rows, np.arange(len(outline.cells)))
                continue
            decoder = None
            rows = [_at(where, place, self._cells, outline, line) for place, line in enumerate(lines)]
            for column, values in enumerate(zip(*rows, strict=True)):
                _add_values(survey, column, values)
        for column, counts in survey.texts.items():
            if slip := second_spelling(counts):
                raise InputError(f"{survey.names[column]}: {shown(slip[0])} {slip[1]}")
        if self._forbids_label and (alike := survey.misnamed_label(())) is not None:
            raise InputError(
                f"{shown(survey.names[alike])} among the values looks like the label; move it beside "
                f'"values" as "{LABEL}", or, if every example is a solution, give --label none or --ignore'
            )
        return self._problem_of(survey.variables(self.notes))

    def _cells(self, outline: Problem, line: bytes) -> list[Any]:
        return list(chain(*value_parts(outline, split_example(_document(line), self._label)[0])))


def _at(where: Callable[[int], str], place: int, read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except InputError as error:
        raise InputError(f"{where(place)}: {error}") from None


def _document(line: bytes) -> dict[str, Any]:
    documents = parse_documents(line.removeprefix(b"\xef\xbb\xbf"))
    if len(documents) != 1:
        raise InputError(
            f"the line holds {len(documents)} JSON values; put each example on a line of its own"
        )
    split_example(documents[0], None)
    return documents[0]


def _label_key(first: dict[str, Any], label: str | None) -> str | None:
    if label not in (None, "last"):
        return None if label == "none" else label
    return LABEL if LABEL in first or label == "last" else None


def _outline(name: str, value: Any) -> Variable:
    shape = []
    while isinstance(value, list) and value:
        shape.append(len(value))
        value = value[0]
    if isinstance(value, bool):
        return Variable(name, "bool", shape=tuple(shape))
    return Variable(name, "int", LOWEST, HIGHEST, tuple(shape))


def _add_values(survey: Survey, column: int, values: Sequence[Any]) -> None:
    """What suits no variable is left out here, and refused with its line when the examples are read."""
    numbers = [value for value in values if isinstance(value, int | float) and abs(value) < 1e308]
    texts = Counter(map(tidy, (value for value in values if isinstance(value, str))))
    if texts and all(map(is_number, texts)):  # numbers in quotes are not categories
        numbers += [float(text.replace(",", ".")) for text in texts]
    survey.add_numbers(column, np.array(numbers, np.float64))
    survey.add_texts(column, texts)
