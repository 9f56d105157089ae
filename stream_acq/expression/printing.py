"""From a tree back to text. Subclasses print other languages."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from stream_acq.expression.quantified import LISTS
from stream_acq.expression.tree import ARITHMETIC, COMPARISONS, EPOCH, MICROSECOND, Node
from stream_acq.problem.values import duration_text

if TYPE_CHECKING:
    from stream_acq.expression.parser import Form

# How tightly each operator binds. Calls, cells and constants bind tightest.
_BINDING = {"or": 1, "and": 2, "not": 3, "+": 5, "-": 5, "*": 6, "/": 6, "//": 6, "%": 6}
_BINDING |= dict.fromkeys([*COMPARISONS, "in", "missing"], 4) | {"neg": 7, "**": 8}
_TIGHTEST = 9
_CONTROL = re.compile(rb"\xc2[\x80-\x9f]")
_SLOT = "\0"  # no printed name holds one


class Printer:
    """Prints the constraint language itself. `symbols` has the text of each of the problem's cells."""

    binding: ClassVar[dict[str, int]] = _BINDING
    spelling: ClassVar[dict[str, str]] = {}
    _space = " "

    def __init__(self, symbols: Sequence[str] = ()) -> None:
        self.symbols = symbols
        self._templates: dict[Form, str] = {}

    def write(self, form: Form, cells: Sequence[int]) -> str:
        if form not in self._templates:
            pieces = self.text(self.prepare(form.tree)).replace("{", "{{").replace("}", "}}").split(_SLOT)
            pieces[1::2] = [f"{{{slot}}}" for slot in pieces[1::2]]
            self._templates[form] = "".join(pieces)
        return self._templates[form].format(*[self.symbols[cell] for cell in cells])

    def prepare(self, root: Node) -> Node:
        return root

    def text(self, node: Node) -> str:
        if node.op == "cell":
            return self.cell(node)
        if node.op == "constant":
            return self.constant(node)
        if node.op == "name":
            return node.value
        return self.operation(node) if node.op in self.binding else self.call(node)

    def cell(self, node: Node) -> str:
        return f"{_SLOT}{node.value}{_SLOT}"

    def constant(self, node: Node) -> str:
        if node.unit == "duration":
            return duration_text(node.value)
        if node.unit:
            moment = (EPOCH + node.value * MICROSECOND).replace(tzinfo=None)
            return quoted(moment.isoformat() + "Z" if node.unit == "time" else moment.time().isoformat())
        return quoted(node.word) if node.kind in ("category", "text") else repr(node.value)

    def operation(self, node: Node) -> str:
        word, level = self.spelling.get(node.op, node.op), self.binding[node.op]
        match node:
            case Node("in" | "missing"):
                return self._test(node, "")
            case Node("not", (Node("in" | "missing") as test,)):
                return self._test(test, "not ")
            case Node("not" | "neg", (part,)):
                return ("-" if node.op == "neg" else f"{word} ") + self.operand(part, _TIGHTEST)
            case Node("**", (Node("constant", value=base), exponent)) if base < 0:
                return f"({base}) {word} {self.operand(exponent, _TIGHTEST)}"
        first, *rest = node.args
        parts = [self.operand(first, level + (node.op in COMPARISONS or node.op == "**"))]
        space = self._space if word in ARITHMETIC else " "
        return f"{space}{word}{space}".join(parts + [self.operand(argument, level + 1) for argument in rest])

    def _test(self, node: Node, negation: str) -> str:
        item = self.operand(node.args[0], self.binding["+"])
        if node.op == "missing":
            return f"{item} is {negation}None"
        return f"{item} {negation}in {self._listed(node.args[1:])}"

    def operand(self, node: Node, level: int) -> str:
        return f"({self.text(node)})" if self.binding.get(node.op, _TIGHTEST) < level else self.text(node)

    def call(self, node: Node) -> str:
        args = node.args
        match node.op:
            case "index":
                return f"{self.text(args[0])}[{','.join(map(self.tight, args[1:])) or '()'}]"
            case "slice":
                return ":".join(map(self.tight, args)).removesuffix(":")
            case "open":
                return ""
            case "list":
                return f"[{self.items(args)}]"
            case "each":
                return f"[{self.generator(node)}]"
            case "for":
                return f"for {node.value} in {' if '.join(map(self.text, args))}"
            case "diagonal":
                return f"{self.text(args[0])}.diagonal({self.items(args[1:])})"
            case "timedelta":
                amounts = zip(node.names, map(self.text, args), strict=True)
                return f"timedelta({', '.join(map('='.join, amounts))})"
            case "word":
                return self.text(args[0])
            case "count" if not _is_one_list(args[:-1]):
                return f"[{self.items(args[:-1])}].count({self.text(args[-1])})"
            case "decides" if len(args) > 2:
                return f"decides([{self.items(args[:-1])}], {self.text(args[-1])})"
        alone = len(args) == 1 and args[0].op == "each"
        return f"{node.op}({self.generator(args[0]) if alone else self.items(args)})"

    def generator(self, each: Node) -> str:
        return " ".join(map(self.text, each.args))

    def tight(self, node: Node) -> str:
        """Arithmetic has no spaces in an index."""
        outside, self._space = self._space, ""
        text, self._space = self.text(node), outside
        return text

    def _listed(self, nodes: Sequence[Node]) -> str:
        return self.text(nodes[0]) if _is_one_list(nodes) else f"[{self.items(nodes)}]"

    def items(self, nodes: Sequence[Node]) -> str:
        return ", ".join(map(self.text, nodes))


class PythonPrinter(Printer):
    """Also joins a lower and an upper bound on one term into a chain."""

    def operation(self, node: Node) -> str:
        match node:
            case Node("and", (Node("<=" | "<") as low, Node("<=" | "<") as high)) if (
                low.args[1] == high.args[0]
            ):
                return f"{self.text(low)} {high.op} {self.operand(high.args[1], _BINDING['+'])}"
        return super().operation(node)


class CellPrinter(PythonPrinter):
    """For a tree whose slots are the problem's columns."""

    def cell(self, node: Node) -> str:
        return self.symbols[node.value]


def written(root: Node) -> str:
    """The text of a quantified tree."""
    return PythonPrinter().text(root)


def _is_one_list(nodes: Sequence[Node]) -> bool:
    return len(nodes) == 1 and nodes[0].op in (*LISTS, "name", "index")


def quoted(name: str) -> str:
    """As a Python string."""
    return printable(json.dumps(name, ensure_ascii=False))


def printable_json(data: bytes) -> bytes:
    """Encoders leave the second block of control characters as they are."""
    return _CONTROL.sub(lambda found: b"\\u%04x" % found[0][-1], data) if b"\xc2" in data else data


def printable(text: str) -> str:
    """With escapes for what a terminal would act on, or not show."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() else f"\\u{ord(c):04x}" if ord(c) < 2**16 else ascii(c)[1:-1] for c in text
    )
