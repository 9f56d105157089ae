"""Expressions, and a parser that reads each recurring form once."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.expression import tree
from stream_acq.expression.evaluation import ColumnOf, evaluate, integer_type, surely
from stream_acq.expression.expansion import expand
from stream_acq.expression.syntax import read
from stream_acq.expression.tree import Node
from stream_acq.problem import Problem

# A quoted name, or a word with its indices that is neither called nor a keyword argument.
_WORD = re.compile(
    r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?<![\w.])[^\W\d]\w*+(?:\[[\d,]+\])?+(?!\(|\s*=[^=]))"""
)


class Form:
    """A tree over numbered slots, shared by the expressions that differ only in their cells.

    One that is not shared keeps the `quantified` tree that it was expanded from.
    """

    def __init__(self, tree: Node, quantified: Node | None = None) -> None:
        self.tree, self.quantified = tree, quantified

    @cached_property
    def integer(self) -> np.dtype:
        return integer_type(self.tree)

    @cached_property
    def operators(self) -> set[str]:
        return {node.op for node in self.tree.walk()}

    @cached_property
    def is_presence(self) -> bool:
        """Whether it says that its cell is never missing."""
        root = self.tree
        return root.op == "not" and root.args[0].op == "missing" and root.args[0].args[0].value == 0

    @cached_property
    def may_divide_by_zero(self) -> bool:
        return any(
            n.op in ("/", "//", "%") and n.args[1].low <= 0 <= n.args[1].high for n in self.tree.walk()
        )

    def evaluate(self, lookup: ColumnOf) -> np.ndarray:
        """Its value, where every cell is present, and whole and in bounds if it should be."""
        return evaluate(self.tree, lookup, self.integer)

    def broken(self, lookup: ColumnOf, *, regular: bool) -> np.ndarray:
        """Where it is false, rather than true or unknown. `regular` values are as `evaluate` needs them."""
        if self.tree.op in tree.ACROSS_ROWS:
            raise InputError(f"{self.tree.op}(...) looks across rows, so it cannot be used here")
        if regular and not self.may_divide_by_zero:
            return np.logical_not(self.evaluate(lookup))
        return surely(self.tree, False, lookup)


class Expression(NamedTuple):
    text: str
    form: Form
    cells: tuple[int, ...]  # the cell in each slot, in order of first appearance

    @property
    def across_rows(self) -> bool:
        return self.form.tree.op in tree.ACROSS_ROWS

    def holds(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of the validated `rows` passes: it is true there, or unknown for a missing value."""
        broken = self.form.broken(lambda slot: rows[:, self.cells[slot]], regular=not self.form.tree.loose)
        return ~np.full(len(rows), broken, bool)

    def decided(self, rows: np.ndarray) -> np.ndarray:
        """Whether it is true or false on each row, rather than unknown."""
        return ~self.holds(rows) | surely(self.form.tree, True, lambda slot: rows[:, self.cells[slot]])


def parse(text: str, problem: Problem, *, number: bool = False) -> Expression:
    """Read a condition, or else a `number`. Raises InputError for anything outside the language.

    >>> from stream_acq import Variable
    >>> problem = Problem("shop", (Variable("tip", "real", optional=True),))
    >>> parse("tip >= 0", problem).holds(np.array([[2], [-1], [np.nan]])).tolist()
    [True, False, True]
    """
    try:
        quantified = read(text)
        root, cells = expand(quantified, problem, number=number)
    except InputError as error:
        shown = text if len(text) <= 80 else f"{text[:77]}..."
        raise InputError(f"expression {shown!r}: {error}") from None
    return Expression(text.strip(), Form(root, quantified), cells)


class Parser:
    """`parse` for many texts. Those that differ only in cells of the same type share one Form."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._columns = problem.places
        types: dict[tuple, int] = {}
        numbers = {v.name: types.setdefault(tree.cell(0, v), len(types)) for v in problem.variables}
        self._types = {cell.symbol: numbers[cell.variable.name] for cell in problem.cells}
        self._forms: dict[tuple, Form] = {}
        self._rebound: dict[tuple, tuple[Form, list[int]]] = {}

    def parse(self, text: str) -> Expression:
        pieces = _WORD.split(text)
        words = pieces[1::2]
        pieces[1::2] = map(self._types.get, words, words, strict=True)
        mentions = [column for column in map(self._columns.get, words) if column is not None]
        cells = tuple(dict.fromkeys(mentions))
        if len(cells) < len(mentions):
            pieces.append(tuple(map(cells.index, mentions)))
        form = self._forms.get(key := tuple(pieces))
        if form is not None:
            return Expression(text, form, cells)
        expression = parse(text, self.problem)
        # Any other word, such as an array to be sliced, reaches cells that the key does not show.
        others = {word for word in words if word not in self._columns and word[0] not in "\"'"}
        if expression.cells == cells and others <= {"and", "in", "is", "None", "not", "or"}:
            self._forms[key], expression.form.quantified = expression.form, None
        return expression

    def rebound(self, expression: Expression, *, number: bool = False) -> Expression:
        """With the bounds and categories that its cells have in this problem."""
        text, form, cells = expression
        key = (form, number, *[self._types[self.problem.cells[cell].symbol] for cell in cells])
        if key not in self._rebound:
            root, columns = expand(form.tree.with_slots(cells), self.problem, number=number)
            places = {cell: slot for slot, cell in enumerate(cells)}
            self._rebound[key] = Form(root, form.quantified), [places[column] for column in columns]
        form, slots = self._rebound[key]
        return Expression(text, form, tuple([cells[slot] for slot in slots]))
