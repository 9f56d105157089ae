"""From a tree back to text. Subclasses print other languages."""

import json
from collections.abc import Sequence
from typing import ClassVar

from stream_acq.expression.parser import Expression, Form
from stream_acq.expression.tree import COMPARISONS, Node

# How tightly each operator binds. Calls, cells and constants bind tightest.
_BINDING = {"or": 1, "and": 2, "not": 3, "+": 5, "-": 5, "*": 6, "/": 6, "//": 6, "%": 6}
_BINDING |= dict.fromkeys(COMPARISONS, 4)
_TIGHTEST = 7
_SLOT = "\0"  # no printed name holds one


class Printer:
    """Prints the constraint language itself. `symbols` has the text of each of the problem's cells."""

    binding: ClassVar[dict[str, int]] = _BINDING
    spelling: ClassVar[dict[str, str]] = {}

    def __init__(self, symbols: Sequence[str]) -> None:
        self.symbols = symbols
        self._templates: dict[Form, str] = {}

    def write(self, form: Form, cells: Sequence[int]) -> str:
        if form not in self._templates:
            pieces = self.text(self.prepare(form.tree)).replace("{", "{{").replace("}", "}}").split(_SLOT)
            pieces[1::2] = [f"{{{slot}}}" for slot in pieces[1::2]]
            self._templates[form] = "".join(pieces)
        return self._templates[form].format(*[self.symbols[cell] for cell in cells])

    def expression(self, form: Form, cells: tuple[int, ...]) -> Expression:
        return Expression(self.write(form, cells), form, cells)

    def prepare(self, root: Node) -> Node:
        return root

    def text(self, node: Node) -> str:
        if node.op == "cell":
            return self.cell(node)
        if node.op == "constant":
            return self.constant(node)
        return self.operation(node) if node.op in self.binding else self.call(node)

    def cell(self, node: Node) -> str:
        return f"{_SLOT}{node.value}{_SLOT}"

    def constant(self, node: Node) -> str:
        return json.dumps(node.names[node.value], ensure_ascii=False) if node.names else repr(node.value)

    def operation(self, node: Node) -> str:
        word, level = self.spelling.get(node.op, node.op), self.binding[node.op]
        if node.op == "not":
            return f"{word} {self.operand(node.args[0], _TIGHTEST)}"
        first, *rest = node.args
        parts = [self.operand(first, level + (node.op in COMPARISONS))]
        return f" {word} ".join(parts + [self.operand(argument, level + 1) for argument in rest])

    def operand(self, node: Node, level: int) -> str:
        return f"({self.text(node)})" if self.binding.get(node.op, _TIGHTEST) < level else self.text(node)

    def call(self, node: Node) -> str:
        if node.op == "count":
            return f"[{self.items(node.args[:-1])}].count({self.text(node.args[-1])})"
        return f"{node.op}({self.items(node.args)})"

    def items(self, nodes: Sequence[Node]) -> str:
        return ", ".join(map(self.text, nodes))


class PythonPrinter(Printer):
    """Also joins a lower and an upper bound on one term into a chain."""

    def operation(self, node: Node) -> str:
        match node:
            case Node("and", (Node("<=", (low, term)), Node("<=", (same, high)))) if term == same:
                return " <= ".join(self.operand(part, _BINDING["+"]) for part in (low, term, high))
        return super().operation(node)
