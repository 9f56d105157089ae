"""A problem's variables, from the names and values of columns."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import TRUTH, shown
from stream_acq.examples.columns import named_like_label, named_like_solution
from stream_acq.examples.domains import LABEL_WORDS
from stream_acq.problem import Variable
from stream_acq.problem.checks import HIGHEST, LOWEST, MAX_CATEGORIES, MAX_TEXT

_ELEMENT = re.compile(r"(.+)\[((?:0|[1-9][0-9]{0,8})(?:,(?:0|[1-9][0-9]{0,8}))*)\]")
_ROWS_THAT_SHOW_AN_ID = 50
_MOST_SHARED_LISTS = 100
_IGNORE = "leave it out with --ignore"


def _ranges(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's lowest and highest value, and whether it has a fraction."""
    low, high = values.min(axis=0), values.max(axis=0)
    if values.dtype.kind != "f":
        return low, high, np.zeros(values.shape[1:], bool)
    if not np.isfinite([low, high]).all():  # refused, with its line, when the examples are read
        values = np.where(np.isfinite(values), values, np.nan)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return low, high, (np.floor(values) < values).any(axis=0)


def _with_shared_categories(variables: list[Variable]) -> tuple[Variable, ...]:
    """A column that has some of another's categories gets them all, so that the two can be compared."""
    lists = sorted(dict.fromkeys(v.values for v in variables if v.values), key=len, reverse=True)
    longest = {values: frozenset(values) for values in lists[:_MOST_SHARED_LISTS]}
    wider = {
        own: next((v for v, members in longest.items() if members.issuperset(own)), own) for own in lists
    }
    return tuple(
        Variable(v.name, v.kind, shape=v.shape, values=wider[v.values]) if v.values else v for v in variables
    )


class Survey:
    """What has been seen in each column."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.low, self.high = np.full(len(names), np.inf), np.full(len(names), -np.inf)
        self.fractional = np.zeros(len(names), bool)
        # A label has a name of its own, unlike `x[3]` or `x3`.
        self._unnumbered = np.array([not re.search(r"\d", name) for name in names], bool)
        self._without_zero = self._unnumbered.copy()
        self.texts: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def add_matrix(self, matrix: np.ndarray, places: np.ndarray) -> None:
        """`places` gives each column's place in the matrix, or -1."""
        if (columns := np.flatnonzero(places >= 0)).size and len(matrix):
            self._widen(columns, *(seen[places[columns]] for seen in _ranges(matrix)))
            watched = columns[self._may_be_signs(columns)]
            self._without_zero[watched] = matrix[:, places[watched]].all(axis=0)

    def add_numbers(self, column: int, numbers: np.ndarray) -> None:
        if len(numbers):
            self._widen(column, *_ranges(numbers))
            if self._may_be_signs(column):
                self._without_zero[column] = numbers.all()

    def _may_be_signs(self, columns: int | np.ndarray) -> np.ndarray:
        """Whether the columns have held nothing but 1 and -1."""
        within = (self.low[columns] >= -1) & (self.high[columns] <= 1)
        return self._without_zero[columns] & within & ~self.fractional[columns]

    def _widen(
        self, columns: int | np.ndarray, low: np.ndarray, high: np.ndarray, fractional: np.ndarray
    ) -> None:
        self.low[columns], self.high[columns] = (
            np.fmin(self.low[columns], low),
            np.fmax(self.high[columns], high),
        )
        self.fractional[columns] |= fractional

    def add_texts(self, column: int, counts: Counter[str]) -> None:
        self.texts[column].update(counts)
        name = shown(self.names[column])
        if len(self.texts[column]) > MAX_CATEGORIES:
            raise InputError(
                f"the column {name} has more than the limit of {MAX_CATEGORIES:,} categories; {_IGNORE}"
            )
        if max(map(len, counts), default=0) > MAX_TEXT:
            raise InputError(f"the column {name} has text over the limit of {MAX_TEXT} characters; {_IGNORE}")

    def has_numbers(self, column: int) -> bool:
        return bool(self.low[column] <= self.high[column])

    def has_words(self, column: int) -> bool:
        """Whether the column has text other than true, false, yes and no."""
        texts = [text.casefold() for text in self.texts.get(column, ())]
        # Letters alone are as likely to be categories: F and M, or Y and N among shifts.
        return not all(len(text) > 1 and text in TRUTH for text in texts)

    def is_two_valued(self, column: int) -> bool:
        """Whether the column could be read as labels."""
        ends = {self.low[column], self.high[column]} if self.has_numbers(column) else set()
        words = all(text.casefold() in LABEL_WORDS for text in self.texts.get(column, ()))
        return words and ends <= {0, 1} and not self.fractional[column]

    def misnamed_label(self, ends: Sequence[int]) -> int | None:
        """The column that looks like a label: by name, as the lone 1/-1, or as a lone Boolean at an end."""
        scalars = [column for column, name in enumerate(self.names) if not _ELEMENT.fullmatch(name)]
        for column in scalars:
            name = self.names[column]
            few = self.is_two_valued(column) or len(self.texts.get(column, ())) == 2
            few = few or (self.high[column] - self.low[column] in (1, 2) and abs(self.low[column]) == 1)
            if named_like_solution(name) or (named_like_label(name) and few):
                return column
        signs = [c for c in scalars if self._may_be_signs(c) and self.low[c] < self.high[c]]
        if len(signs) == 1:
            return signs[0]
        booleans = [c for c in scalars if self.is_two_valued(c) and self._unnumbered[c]]
        if len(booleans) == 1 and booleans[0] in ends:
            column = booleans[0]
            return column if self.low[column] < self.high[column] or len(self.texts[column]) > 1 else None
        return None

    def variables(self, notes: list[str]) -> tuple[Variable, ...]:
        """Columns such as `x[2,3]` that fill an array from zero become that array."""
        groups: dict[str, dict[int, tuple[int, ...]]] = {}
        for column, name in enumerate(self.names):
            element = _ELEMENT.fullmatch(name)
            stem, position = (element[1], tuple(map(int, element[2].split(",")))) if element else (name, ())
            groups.setdefault(stem, {})[column] = position
        flags_only = not any(
            self.has_numbers(c) and not self.is_two_valued(c) for c in range(len(self.names))
        )
        variables = []
        for stem, positions in groups.items():
            shape = tuple(max(axis) + 1 for axis in zip(*positions.values(), strict=False))
            filled = len(set(map(len, positions.values()))) == 1 and math.prod(shape) == len(positions)
            if filled and self._of_one_kind(list(positions)):
                variables.append(self._variable(stem, list(positions), shape, flags_only))
                continue
            cause = "differ in type" if filled else "do not fill an array that is numbered from 0"
            notes.append(f"The columns {stem}[...] {cause}, so each is a variable of its own.")
            variables += [
                self._variable(self.names[column], [column], (), flags_only) for column in positions
            ]
        return _with_shared_categories(variables)

    def _of_one_kind(self, columns: list[int]) -> bool:
        return len({self.has_numbers(column) for column in columns}) == 1

    def _variable(self, name: str, columns: list[int], shape: tuple[int, ...], flags_only: bool) -> Variable:
        low, high = self.low[columns].min(), self.high[columns].max()
        texts = sorted({text for column in columns for text in self.texts.get(column, ())})
        if texts and low > high and any(map(self.has_words, columns)):
            if not shape and len(texts) == self.texts[columns[0]].total() >= _ROWS_THAT_SHOW_AN_ID:
                raise InputError(
                    f"the column {shown(name)} differs in every row, like an ID or a date; {_IGNORE}"
                )
            return Variable(name, "category", shape=shape, values=tuple(texts))
        if self.fractional[columns].any():
            return Variable(name, "real", shape=shape)
        # A column that is always 0, among integers, is an integer.
        if low > high or (low >= 0 and high <= 1 and (low < high or flags_only or texts)):
            return Variable(name, "bool", shape=shape)
        if low < LOWEST or high > HIGHEST:
            raise InputError(
                f"the column {shown(name)} reaches {max(low, high, key=abs):.17g}, and integers have "
                f'32 bits; {_IGNORE}, or give it type = "real" in a problem file'
            )
        return Variable(name, "int", low, high, shape)
