"""A Python file that defines `model`, `variables` and `categories`."""

import keyword
from collections.abc import Iterator, Sequence
from typing import ClassVar

from stream_acq.expression import Expression
from stream_acq.expression.printing import Printer
from stream_acq.expression.tree import Node
from stream_acq.model.exports.names import Identifiers, cell_symbols
from stream_acq.model.lowering import for_solvers
from stream_acq.problem import Problem, Variable

COMMENT = "#"
_RESERVED = {"categories", "cp", "model", "name", "print", "value", "variables", *keyword.kwlist}
_FUNCTIONS = {"abs": "abs", "alldifferent": "AllDifferent", "and": "all", "or": "any", "+": "sum"}
_MAIN = """
if __name__ == "__main__":
    if not model.solve():
        raise SystemExit("no solution")
    for name, value in variables.items():
        print(name, "=", np.array(categories[name])[value.value()] if name in categories else value.value())
"""


class _CpmpyPrinter(Printer):
    binding: ClassVar = {op: level for op, level in Printer.binding.items() if op not in ("and", "or", "not")}

    def prepare(self, root: Node) -> Node:
        return for_solvers(root)

    def constant(self, node: Node) -> str:
        return f"cp.BoolVal({node.value})" if node.kind == "bool" else repr(node.value)

    def operation(self, node: Node) -> str:
        return self.call(node) if len(node.args) > 3 else super().operation(node)

    def call(self, node: Node) -> str:
        match node.op:
            case "not":
                return f"~{self.operand(node.args[0], max(self.binding.values()) + 1)}"
            case "abs":
                return f"cp.abs({self.text(node.args[0])})"
            case "count":
                return f"cp.Count([{self.items(node.args[:-1])}], {int(node.args[-1].value)})"
        return f"cp.{_FUNCTIONS.get(node.op, node.op)}([{self.items(node.args)}])"


def takes(variable: Variable) -> bool:
    return variable.kind != "real"


def export(problem: Problem, constraints: Sequence[Expression]) -> Iterator[str]:
    identifiers = Identifiers(
        lambda word: word in _RESERVED or word.startswith(("BV", "IV", "np", "SystemExit"))
    ).take(variable.name for variable in problem.variables)
    symbols = cell_symbols(problem, identifiers)
    yield "import cpmpy as cp\nimport numpy as np\n"
    for variable in problem.variables:
        name = identifiers[variable.name]
        call = (
            "boolvar(" if variable.kind == "bool" else f"intvar({int(variable.low)}, {int(variable.high)}, "
        )
        shape = f"shape={variable.shape}, " if variable.shape else ""
        yield f"{name} = cp.{call}{shape}name={name!r})"
    yield f"variables = {{{', '.join(f'{name!a}: {symbol}' for name, symbol in identifiers.items())}}}"
    yield "# A category's value is its place in this list."
    yield f"categories = { {v.name: list(v.values) for v in problem.variables if v.values}!a}"
    yield "\nmodel = cp.Model()"
    printer = _CpmpyPrinter(symbols)
    for _, form, cells in constraints:
        yield f"model += {printer.write(form, cells)}"
    constrained = {cell for expression in constraints for cell in expression.cells}
    free = [cell for cell in range(len(symbols)) if cell not in constrained]
    if free:
        yield "# CPMpy gives a value only to the variables that a constraint mentions."
        yield from (f"model += {symbols[cell]} >= {int(problem.cells[cell].variable.low)}" for cell in free)
    yield _MAIN.rstrip()
