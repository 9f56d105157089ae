"""The terms, tests and literals from which every candidate is built.

A *relation* applies a test to the difference of two terms. A *clause* is a disjunction of literals, and a
literal is a relation. The kernels read a candidate as a *code*: a row of integers that is either
`(test, left, right)` or `(CLAUSE, literal, literal, ...)`, padded by repeating its last entry.
"""

import json
from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from stream_acq.problem import Problem
from stream_acq.problem.values import duration_text

if TYPE_CHECKING:
    from stream_acq.expression import Expression

CLAUSE = -1
RELATIONS = ("<", "<=", "==", "!=", ">=", ">")


class Operation(IntEnum):
    COLUMN = 0
    SUM = 1  # of no cells: the constant zero
    COUNT = 2  # how many cells equal the argument
    DIFFERENCE = 3
    DISTANCE = 4
    QUOTIENT = 5  # cell // argument
    COMPUTED = 6  # 1 where a function of the row holds


class Term(NamedTuple):
    operation: Operation
    cells: tuple[int, ...]
    argument: int = 0


class Comparison(NamedTuple):
    """A test: `left - right`, or its absolute value, stands in `relation` to `constant`."""

    relation: str
    constant: float = 0
    absolute: bool = False


class Vocabulary:
    """Numbers each term, test and literal once. Term `i` is cell `i`, for every cell of the problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.terms = [Term(Operation.COLUMN, (cell,)) for cell in range(len(problem.cells))]
        self.tests: list[Comparison] = []
        self.literals: list[tuple[int, int, int]] = []
        self.computed: list[Expression] = []
        self._numbers: dict[tuple, int] = {}
        self.zero = self.term(Operation.SUM, ())

    def term(self, operation: Operation, cells: Sequence[int], argument: int = 0) -> int:
        return self._number("term", self.terms, Term(operation, tuple(map(int, cells)), int(argument)))

    def computed_term(self, expression: Expression) -> int:
        """A term that is 1 on the rows where the expression holds. A candidate on it reads as its text."""
        self.computed.append(expression)
        return self.term(Operation.COMPUTED, expression.cells, len(self.computed) - 1)

    def test(self, relation: str, constant: float = 0, *, absolute: bool = False) -> int:
        number = int(constant) if constant == int(constant) else float(constant)
        return self._number("test", self.tests, Comparison(relation, number, absolute))

    def literal(self, test: int, left: int, right: int) -> int:
        return self._number("literal", self.literals, (int(test), int(left), int(right)))

    def cell_literal(self, cell: int, relation: str, value: float) -> int:
        return self.literal(self.test(relation, value), cell, self.zero)

    def _number(self, table_name: str, table: list, entry: tuple) -> int:
        number = self._numbers.setdefault((table_name, entry), len(table))
        if number == len(table):
            table.append(entry)
        return number

    def describe(self, code: Sequence[int]) -> tuple[str, str, list[int]]:
        """A candidate's Python expression, its relation and the cells in its scope."""
        if code[0] == CLAUSE:
            relations = [self.literals[literal] for literal in dict.fromkeys(code[1:])]
            relation = "or"
        else:
            relations = [(code[0], code[1], code[2])]
            relation = self.tests[code[0]].relation
        cells = (cell for _, *terms in relations for term in terms for cell in self.terms[term].cells)
        return " or ".join(self._relation_text(*r) for r in relations), relation, list(dict.fromkeys(cells))

    def _relation_text(self, test: int, left: int, right: int) -> str:
        relation, constant, absolute = self.tests[test]
        operation, cells, _ = self.terms[left]
        text = self._term_text(left)
        if right != self.zero:
            other = self._term_text(right)
            if not constant and not absolute:
                return f"{text} {relation} {other}"
            if self.problem.cells[cells[0]].variable.is_time:
                return f"{text} - {other} {relation} {duration_text(constant)}"
            compound = self.terms[right].operation in (Operation.SUM, Operation.DIFFERENCE)
            text = f"{text} - ({other})" if compound else f"{text} - {other}"
        elif operation == Operation.COMPUTED:
            return text
        elif operation == Operation.COLUMN and relation in ("==", "!="):
            if self.problem.cells[cells[0]].variable.kind == "bool":
                return text if (relation == "==") == bool(constant) else f"not {text}"
            return f"{text} {relation} {self._value_text(cells[0], constant)}"
        return f"abs({text}) {relation} {constant}" if absolute else f"{text} {relation} {constant}"

    def _term_text(self, term: int) -> str:
        operation, cells, argument = self.terms[term]
        symbols = [self.problem.cells[cell].symbol for cell in cells]
        match operation:
            case Operation.COUNT:
                return f"[{', '.join(symbols)}].count({self._value_text(cells[0], argument)})"
            case Operation.DIFFERENCE:
                return " - ".join(symbols)
            case Operation.DISTANCE:
                return f"abs({' - '.join(symbols)})"
            case Operation.QUOTIENT:
                return f"{symbols[0]} // {argument}"
            case Operation.COMPUTED:
                return self.computed[argument].text
        return " + ".join(symbols)

    def _value_text(self, cell: int, value: float) -> str:
        names = self.problem.cells[cell].variable.values
        return json.dumps(names[int(value)], ensure_ascii=False) if names else str(value)
