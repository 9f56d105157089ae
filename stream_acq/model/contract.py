"""Rules on the fields of records, as the lines of a data contract: in words, and in the users' own names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from itertools import accumulate
from typing import NamedTuple

from stream_acq.expression import Expression, tree
from stream_acq.expression.printing import PythonPrinter, printable, quoted
from stream_acq.expression.tree import COMPARISONS, OPPOSITE, Node
from stream_acq.model.across import Lookup
from stream_acq.model.summary import summarise, whole_arrays
from stream_acq.problem import Problem

_PLAIN_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*")
_LONGEST_LIST = 90  # characters
_MOST_CONDITIONS = 2
_PRESENT = "never missing: "


class Topic(Enum):
    ARRAYS = "Arrays"
    IDENTITIES = "Identities"
    DEPENDENCIES = "Keys and dependencies"
    COMPARISONS = "Comparisons"
    CONDITIONS = "Conditions"
    PRESENCE = "Presence"
    VALUES = "Values"


class Statement(NamedTuple):
    """Those with a `joint` and the same `opening` can share a line, with the joint between their texts."""

    topic: Topic
    text: str
    members: list[int]  # places among the expressions
    opening: str = ""
    joint: str = ""


def statements(
    expressions: Sequence[Expression], problem: Problem, lookups: Mapping[str, Lookup]
) -> Iterator[Statement]:
    """The entries of short `lookups` are spelt out."""
    if problem.sizes:
        yield from (Statement(Topic.ARRAYS, printable(t), own) for t, own in summarise(expressions, problem))
        return
    on_arrays, wording = [], _Wording(problem, lookups)
    complete = [
        (v, places)
        for v, places in whole_arrays(expressions, problem)
        if expressions[places[0]].form.is_presence
    ]
    mutual = _one_to_one(expressions)
    said = {place for places in [*mutual, *(places for _, places in complete)] for place in places}
    for pair in mutual:
        one, other = (users_name(problem.cells[cell].name) for cell in expressions[pair[0]].cells)
        yield Statement(Topic.DEPENDENCIES, f"{one} and {other} decide each other", pair)
    for place, expression in enumerate(expressions):
        if place in said:
            continue
        if any(problem.cells[cell].position for cell in expression.cells):
            on_arrays.append(place)
        else:
            yield wording.statement(expression)._replace(members=[place])
    for text, members in summarise([expressions[place] for place in on_arrays], problem):
        yield Statement(Topic.ARRAYS, printable(text), [on_arrays[member] for member in members])
    for variable, places in complete:
        yield Statement(Topic.ARRAYS, users_name(variable.name), places, _PRESENT, ", ")


def users_name(name: str) -> str:
    return printable(name if _PLAIN_NAME.fullmatch(name) else f"`{name}`")


def _listed(values: Sequence[str]) -> str:
    """As many as fit on a line."""
    if len(whole := ", ".join(values)) <= _LONGEST_LIST:
        return whole
    fitting = sum(end <= _LONGEST_LIST - 20 for end in accumulate(len(value) + 2 for value in values))
    return ", ".join([*values[:fitting], f"... {len(values):,} values in all"])


def _one_to_one(expressions: Sequence[Expression]) -> list[list[int]]:
    """The places of dependencies between two cells that decide each other and nothing else."""
    places = {e.cells: place for place, e in enumerate(expressions) if e.form.tree.op == "decides"}
    keys = Counter(cells[:-1] for cells in places)
    mutual = (cells for cells in places if len(cells) == 2 and cells < cells[::-1] and cells[::-1] in places)
    return [[places[a, b], places[b, a]] for a, b in mutual if keys[a,] == keys[b,] == 1]


class _Wording(PythonPrinter):
    def __init__(self, problem: Problem, lookups: Mapping[str, Lookup]) -> None:
        self._problem, self._lookups = problem, lookups
        self._cells: Sequence[int] = ()

    def statement(self, expression: Expression) -> Statement:
        root, self._cells = expression.form.tree, expression.cells
        match root:
            case Node("unique", cells):
                text = f"({self.items(cells)})" if len(cells) > 1 else self.items(cells)
                return Statement(Topic.DEPENDENCIES, f"{text} is unique", [])
            case Node("decides", (*key, value)):
                opening = f"({self.items(key)}) decide " if len(key) > 1 else f"{self.items(key)} decides "
                if mapping := self._mapping(expression):
                    return Statement(Topic.DEPENDENCIES, f"{opening}{self.text(value)}: {mapping}", [])
                return Statement(Topic.DEPENDENCIES, self.text(value), [], opening, ", ")
            case Node("not", (Node("missing", cells),)):
                return Statement(Topic.PRESENCE, self.items(cells), [], _PRESENT, ", ")
            case Node("missing", cells):
                return Statement(Topic.PRESENCE, self.items(cells), [], "always missing: ", ", ")
            case (Node("cell") as cell) | Node("not", (Node("cell") as cell,)):
                opening = f"always {'true' if cell is root else 'false'}: "
                return Statement(Topic.VALUES, self.text(cell), [], opening, ", ")
            case Node("==", (Node("missing", (one,)), Node("missing", (other,)))):
                return Statement(
                    Topic.PRESENCE, self.text(other), [], f"missing together: {self.text(one)}, ", ", "
                )
            case Node("==", (one, other)) if one.kind == other.kind == "bool" and one.op != "cell":
                return Statement(_topic(root), f"{self.text(one)} just when {self.text(other)}", [])
            case Node("or", literals) if implication := _implication(literals):
                conditions, conclusion = implication
                opening = (
                    f"if {' and '.join(self.operand(c, self.binding['not']) for c in conditions)}, then "
                )
                return Statement(_topic(root), self.text(conclusion), [], opening, " and ")
        return Statement(_topic(root), self.text(root), [])

    def cell(self, node: Node) -> str:
        return users_name(self._problem.cells[self._cells[node.value]].name)

    def operation(self, node: Node) -> str:
        match node:
            case Node("missing", (cell,)):
                return f"{self.text(cell)} is missing"
            case Node("not", (Node("missing", (cell,)),)):
                return f"{self.text(cell)} is present"
            case Node("in", (item, *options)):
                return f"{self.operand(item, self.binding['+'])} in [{_listed([*map(self.text, options)])}]"
            case Node("<=", (Node("abs", (Node("-", (left, right)),)), tolerance)) if _is_identity(node):
                return f"{self.text(left)} == {self.text(right)} (within {self.text(tolerance)})"
        return super().operation(node)

    def _mapping(self, expression: Expression) -> str:
        """Empty unless it fits on the line."""
        lookup, keys = self._lookups.get(expression.text), defaultdict(list)
        kinds = {self._problem.cells[cell].variable.kind for cell in expression.cells}
        if (
            not lookup
            or len(lookup) > _LONGEST_LIST
            or len(expression.cells) > 2
            or kinds - {"category", "int", "real"}
        ):
            return ""
        for entry in lookup.spelt:
            key, value = (quoted(item) if isinstance(item, str) else f"{item:.15g}" for item in entry)
            keys[value].append(key)
        text = "; ".join(f"{', '.join(some)} -> {value}" for value, some in keys.items())
        return text if len(text) <= _LONGEST_LIST and len(lookup.spelt) == len(lookup) else ""


def _implication(literals: Sequence[Node]) -> tuple[list[Node], Node] | None:
    """The conditions and the conclusion. A literal that denies something makes the best condition."""
    last = max(range(len(literals)), key=lambda place: (not _denies(literals[place]), place))
    conditions = [literal for place, literal in enumerate(literals) if place != last]
    if len(conditions) > _MOST_CONDITIONS or not all(_denies(c) or c.op != "==" for c in conditions):
        return None
    if all(literal.op == "cell" for literal in literals):
        return None
    denied = [c._replace(op=OPPOSITE[c.op]) if c.op in OPPOSITE else tree.negation(c) for c in conditions]
    return denied, literals[last]


def _denies(literal: Node) -> bool:
    return literal.op == "!=" or (literal.op == "not" and literal.args[0].op != "missing")


def _is_identity(node: Node) -> bool:
    match node:
        case Node("<=", (Node("abs", (Node("-", (left, right)),)), Node("constant") as tolerance)):
            # Two plain cells within some wide distance are no identity.
            return left.op == "cell" and (right.op != "cell" or tolerance.value < 0.1)
        case Node("==", sides):
            return any(side.op in tree.ARITHMETIC for side in sides)
    return False


def _topic(root: Node) -> Topic:
    nodes = list(root.walk())
    if any(node.op == "missing" for node in nodes):
        return Topic.PRESENCE
    if any(map(_is_identity, root.args if root.op == "or" else [root])):
        return Topic.IDENTITIES
    if len({node.value for node in nodes if node.op == "cell"}) == 1:
        return Topic.VALUES
    return Topic.COMPARISONS if root.op in (*COMPARISONS, "and", "alldifferent") else Topic.CONDITIONS
