"""DIMACS CNF. A cell of two values is one variable, and any other cell is a variable for each value.

The cells' variables come first, in order. The later ones are defined by them, so counts of solutions agree.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import Any

from bn_batch.common.errors import InputError
from stream_acq.expression import Expression
from stream_acq.expression.tree import ARITHMETIC, COMPARISONS, Node
from stream_acq.problem import Problem, Variable

COMMENT = "c"
MAX_CLAUSES = 5_000_000
MAX_VALUES = 1000
_TRUE = 10**12  # no variable: clauses are simplified as they are added
_FOLDS: dict[str, Any] = {**ARITHMETIC, **COMPARISONS, "min": min, "max": max}

ValueLiterals = dict[Any, int]  # each possible value, and the literal that says it is taken


class _Formula:
    def __init__(self, problem: Problem) -> None:
        self.size = 0
        self.clauses: list[list[int]] = []
        self.cells: list[ValueLiterals] = []
        self._conjunctions: dict[frozenset[int], int] = {}
        for cell in problem.cells:
            variable = cell.variable
            values = range(int(variable.low), int(variable.high) + 1)
            if len(values) == 2:
                true = self._variable()
                self.cells.append({values[0]: -true, values[1]: true})
            else:
                self.cells.append({value: self._variable() for value in values})
                self._add(self.cells[-1].values())
                for a, b in combinations(self.cells[-1].values(), 2):
                    self._add([-a, -b])

    def require(self, node: Node, cells: Sequence[int]) -> None:
        if node.op == "and":
            for part in node.args:
                self.require(part, cells)
        elif node.op == "alldifferent":
            for a, b in self._clashes(node, cells):
                self._add([-a, -b])
        elif node.op in COMPARISONS:
            left, right = (self._choice(side, cells) for side in node.args)
            for value, literal in left.items():
                self._add([-literal, *(b for other, b in right.items() if _FOLDS[node.op](value, other))])
        else:
            self._add([self._literal(part, cells) for part in (node.args if node.op == "or" else [node])])

    def _literal(self, node: Node, cells: Sequence[int]) -> int:
        match node.op:
            case "not":
                return -self._literal(node.args[0], cells)
            case "and" | "or":
                literals = [self._literal(part, cells) for part in node.args]
                return self._all(literals) if node.op == "and" else self._any(literals)
            case "alldifferent":
                return -self._any([self._all(pair) for pair in self._clashes(node, cells)])
            case "in":
                item = self._choice(node.args[0], cells)
                return self._any([item.get(option.value, -_TRUE) for option in node.args[1:]])
            case "!=":
                return -self._literal(node._replace(op="=="), cells)
        return self._choice(node, cells).get(True, -_TRUE)

    def _choice(self, node: Node, cells: Sequence[int]) -> ValueLiterals:
        match node.op:
            case "cell":
                return self.cells[cells[node.value]]
            case "constant":
                return {node.value: _TRUE}
            case "not" | "and" | "or" | "alldifferent" | "!=" | "in":
                return _either(self._literal(node, cells))
            case "count":
                wanted = node.args[-1].value
                parts = [_either(self._choice(item, cells).get(wanted, -_TRUE)) for item in node.args[:-1]]
                return reduce(lambda a, b: self._combine("+", a, b), parts)
            case "abs":
                ways = defaultdict(list)
                for value, literal in self._choice(node.args[0], cells).items():
                    ways[abs(value)].append(literal)
                return {value: self._any(literals) for value, literals in ways.items()}
        parts = [self._choice(part, cells) for part in node.args]
        return reduce(lambda a, b: self._combine(node.op, a, b), parts)

    def _combine(self, op: str, left: ValueLiterals, right: ValueLiterals) -> ValueLiterals:
        self._make_room(3 * len(left) * len(right))
        ways = defaultdict(list)
        for a, first in left.items():
            for b, second in right.items():
                ways[_FOLDS[op](a, b)].append((first, second))
        if op in COMPARISONS:
            return _either(self._any([self._all(pair) for pair in ways[True]]))
        return {value: self._any([self._all(pair) for pair in pairs]) for value, pairs in ways.items()}

    def _clashes(self, node: Node, cells: Sequence[int]) -> Iterator[tuple[int, int]]:
        for left, right in combinations([self._choice(item, cells) for item in node.args], 2):
            yield from ((literal, right[value]) for value, literal in left.items() if value in right)

    def _any(self, literals: Iterable[int]) -> int:
        return -self._all([-literal for literal in literals])

    def _all(self, literals: Iterable[int]) -> int:
        parts = frozenset(literals) - {_TRUE}
        if -_TRUE in parts:
            return -_TRUE
        if len(parts) < 2:
            return next(iter(parts), _TRUE)
        if parts not in self._conjunctions:
            gate = self._conjunctions[parts] = self._variable()
            self._add([gate, *(-part for part in parts)])
            for part in parts:
                self._add([-gate, part])
        return self._conjunctions[parts]

    def _variable(self) -> int:
        self.size += 1
        return self.size

    def _add(self, literals: Iterable[int]) -> None:
        clause = dict.fromkeys(literals)
        if _TRUE not in clause:
            self._make_room(1)
            self.clauses.append([literal for literal in clause if literal != -_TRUE])

    def _make_room(self, clauses: int) -> None:
        if len(self.clauses) + clauses > MAX_CLAUSES:
            raise InputError(f"this model needs more than {MAX_CLAUSES:,} clauses: use --format minizinc")


def _either(literal: int) -> ValueLiterals:
    return {False: -literal, True: literal}


def takes(variable: Variable) -> bool:
    return variable.kind != "real" and variable.high - variable.low < MAX_VALUES


def export(problem: Problem, constraints: Sequence[Expression]) -> Iterator[str]:
    formula = _Formula(problem)
    for _, form, cells in constraints:
        formula.require(form.tree, cells)
    for cell, choice in zip(problem.cells, formula.cells, strict=True):
        name, names = ascii(cell.name)[1:-1], cell.variable.values
        for value, literal in choice.items():
            if literal > 0:
                shown = ascii(names[value]) if names else value
                yield (
                    f"c {literal} {name}"
                    if cell.variable.kind == "bool"
                    else f"c {literal} {name} == {shown}"
                )
    yield f"p cnf {formula.size} {len(formula.clauses)}"
    for clause in formula.clauses:
        yield " ".join(map(str, [*clause, 0]))
