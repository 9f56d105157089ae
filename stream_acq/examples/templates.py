"""The fast path for JSON examples.

A producer writes every example the same way. So an example that msgspec has accepted becomes a *template*:
its bytes, with a *slot* for each value. A line that equals a template between the slots, and has a plain,
valid value in each, needs no parsing. Every other line is left to msgspec.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import njit

from bn_batch.common.compiling import kernel
from stream_acq.examples.documents import JSON_STRING
from stream_acq.problem import Problem

_TOKEN = re.compile(JSON_STRING + rb"|[-+.\w]+", re.DOTALL)
_MOST_TEMPLATES = 4
_INTEGER, _BOOLEAN, _CATEGORY, _OTHER, _END = range(5)
# A slot's fields: the bytes before it, what it holds, its column, and its domain (or its range of words).
_START, _STOP, _KIND, _COLUMN, _LOW, _HIGH = range(6)
_LF, _CR, _QUOTE, _MINUS, _ZERO, _BACKSLASH, _POINT = b'\n\r"-0\\.'
_TRUE, _FALSE = tuple(b"true"), tuple(b"false")

_Slot = tuple[bytes, int, int, int, int]


class Templates:
    """`label` is the label's key, or None if examples have none. The problem must have no reals."""

    def __init__(self, problem: Problem, label: str | None) -> None:
        self._problem, self._label = problem, label
        self._known: list[list[_Slot]] = []
        # Each category as JSON writes it, with and without escapes: rows of (start, stop, code).
        self._spellings = bytearray()
        self._word_ranges: dict[str, tuple[int, int]] = {}
        words: list[tuple[int, int, int]] = []
        for variable in problem.variables:
            first = len(words)
            for code, value in enumerate(variable.values):
                for spelling in {json.dumps(value, ensure_ascii=plain).encode() for plain in (True, False)}:
                    words.append((len(self._spellings), len(self._spellings) + len(spelling), code))
                    self._spellings += spelling
            self._word_ranges[variable.name] = (first, len(words))
        self._words = np.array(words, np.int64).reshape(-1, 3)
        self._compile()

    def learn(self, line: bytes, document: dict[str, Any]) -> bool:
        """Add the template of a good example. False if it is known already or cannot have one."""
        tokens, roles = list(_TOKEN.finditer(line)), list(self._roles(document))
        if len(tokens) != len(roles):  # a key is repeated
            return False
        slots, end = [], 0
        for token, role in zip(tokens, roles, strict=True):
            if role is not None:
                slots.append((line[end : token.start()], *role))
                end = token.end()
        slots.append((line[end:], _END, 0, 0, 0))
        if slots in self._known:
            return False
        self._known = [slots, *self._known[: _MOST_TEMPLATES - 1]]
        self._compile()
        return True

    def match(self, records: list[bytes]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows and labels of the records whose every line matches, and each record's count of them."""
        data = np.frombuffer(b"\n".join([*records, b""]), np.uint8)
        lengths = np.fromiter(map(len, records), np.int64, len(records))
        cells = len(self._problem.cells)
        # The label follows the cells. A value and the mark after it take two bytes or more.
        table = np.empty((len(data) // (2 * cells + 10) + 1, cells + 1), np.int32)
        counts = np.zeros(len(records), np.int64)
        rows = _match(data, lengths, self._text, self._slots, self._firsts, self._words, table, counts)
        labels = table[:rows, cells].astype(bool) if self._label is not None else np.ones(rows, bool)
        return table[:rows, :cells].astype(self._problem.dtype, order="C"), labels, counts

    def _compile(self) -> None:
        text, slots = bytearray(self._spellings), []
        for before, *role in (slot for template in self._known for slot in template):
            slots.append((len(text), len(text) + len(before), *role))
            text += before
        self._text = np.array(text, np.uint8)
        self._slots = np.array(slots, np.int64).reshape(-1, 6)
        self._firsts = np.cumsum([0, *map(len, self._known)])[:-1]

    def _roles(self, document: dict[str, Any]) -> Iterator[tuple[int, int, int, int] | None]:
        """What each token of the example is: a slot, or None for a key."""
        for key, value in document.items():
            yield None
            if key == "values":
                yield from self._value_roles(value)
            elif key == self._label:
                yield _BOOLEAN, len(self._problem.cells), 0, 1
            else:
                yield from _other_roles(value)

    def _value_roles(self, values: Any) -> Iterator[tuple[int, int, int, int] | None]:
        problem = self._problem
        if isinstance(values, list):
            yield from map(self._cell_role, range(len(problem.cells)))
            return
        cells = {cell.name: column for column, cell in enumerate(problem.cells)}
        for name in values:
            yield None
            # A name in another spelling gets no slots, and so the example gets no template.
            columns = (
                problem.columns[name].flat
                if name in problem.columns
                else [cells[name]]
                if name in cells
                else []
            )
            yield from map(self._cell_role, map(int, columns))

    def _cell_role(self, column: int) -> tuple[int, int, int, int]:
        variable = self._problem.cells[column].variable
        if variable.values:
            return _CATEGORY, column, *self._word_ranges[variable.name]
        return (
            _BOOLEAN if variable.kind == "bool" else _INTEGER,
            column,
            int(variable.low),
            int(variable.high),
        )


def _other_roles(value: Any) -> Iterator[tuple[int, int, int, int] | None]:
    if isinstance(value, dict):
        for part in value.values():
            yield None
            yield from _other_roles(part)
    elif isinstance(value, list):
        for part in value:
            yield from _other_roles(part)
    else:
        yield None if value is None or isinstance(value, bool) else (_OTHER, 0, 0, 0)


# Each record is followed by a line feed, which no template holds, so every loop below stops inside the data.
# Positions are unsigned, to spare each access numba's test for a negative index; 0 stands for no match.


@kernel
def _match(
    data: np.ndarray,
    lengths: np.ndarray,
    text: np.ndarray,
    slots: np.ndarray,
    firsts: np.ndarray,
    words: np.ndarray,
    table: np.ndarray,
    counts: np.ndarray,
) -> int:
    rows, template, end = 0, 0, np.uint64(0)
    for record in range(len(lengths)):
        at, first_row = end, rows
        end = at + np.uint64(lengths[record] + 1)
        while at < end:
            if data[at] == _LF or data[at] == _CR:
                at += np.uint64(1)
                continue
            after = np.uint64(0)
            for _ in range(len(firsts)):
                after = _match_line(data, at, text, slots, np.uint64(firsts[template]), words, table, rows)
                if after:
                    break
                template = (template + 1) % len(firsts)
            if not after:
                rows = first_row
                break
            at, rows = after, rows + 1
        counts[record] = rows - first_row
    return rows


@njit(inline="always")
def _match_line(
    data: np.ndarray,
    at: Any,
    text: np.ndarray,
    slots: np.ndarray,
    slot: Any,
    words: np.ndarray,
    table: np.ndarray,
    row: int,
) -> Any:
    one, failed = np.uint64(1), np.uint64(0)
    while True:
        place, stop = np.uint64(slots[slot, _START]), np.uint64(slots[slot, _STOP])
        while place < stop:
            if data[at] != text[place]:
                return failed
            at += one
            place += one
        kind, value = slots[slot, _KIND], 0
        if kind <= _BOOLEAN:
            if kind == _BOOLEAN and data[at] > _ZERO + 9:
                value = int(data[at] == _TRUE[0])
                for k in range(len(_FALSE) - value):
                    if data[at] != (_TRUE[k] if value else _FALSE[k]):
                        return failed
                    at += one
            else:
                negative = data[at] == _MINUS
                at += np.uint64(negative)
                value = data[at] - _ZERO
                if not 0 <= value < 10:
                    return failed
                at += one
                # A leading zero ends the number, and a long one stops early: the next bytes then differ.
                while np.uint8(data[at] - _ZERO) < 10 and 0 < value < 1 << 32:
                    value = 10 * value + (data[at] - _ZERO)
                    at += one
                value = -value if negative else value
            if not slots[slot, _LOW] <= value <= slots[slot, _HIGH]:
                return failed
        elif kind == _END:
            return at if data[at] == _LF or data[at] == _CR else failed
        elif kind == _CATEGORY:
            at, value = _match_word(data, at, text, words, slots[slot, _LOW], slots[slot, _HIGH])
        else:
            at = _skip_value(data, at)
        if not at:
            return failed
        if kind != _OTHER:
            table[np.uint64(row), np.uint64(slots[slot, _COLUMN])] = value
        slot += one


@kernel
def _match_word(data: np.ndarray, at: Any, text: np.ndarray, words: np.ndarray, first: int, last: int) -> Any:
    for word in range(first, last):
        place, stop, after = np.uint64(words[word, 0]), np.uint64(words[word, 1]), at
        while place < stop and data[after] == text[place]:
            place += np.uint64(1)
            after += np.uint64(1)
        if place == stop:
            return after, words[word, 2]
    return np.uint64(0), 0


@kernel
def _skip_value(data: np.ndarray, at: Any) -> Any:
    """Pass over a field of the producer's own: plain ASCII text, or a short number with no exponent."""
    one, start = np.uint64(1), at
    if data[at] == _QUOTE:
        at += one
        while 32 <= data[at] < 127 and data[at] != _QUOTE and data[at] != _BACKSLASH:
            at += one
        return at + one if data[at] == _QUOTE else np.uint64(0)
    if data[at] == _ZERO:
        at += one
    else:
        while np.uint8(data[at] - _ZERO) < 10:
            at += one
    if at > start and data[at] == _POINT and np.uint8(data[at + one] - _ZERO) < 10:
        at += one
        while np.uint8(data[at] - _ZERO) < 10:
            at += one
    return at if 0 < at - start < 20 else np.uint64(0)
