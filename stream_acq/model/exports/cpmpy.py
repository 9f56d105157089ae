"""A Python file that defines `model`, `variables` and `categories`."""

import keyword
from collections.abc import Iterator, Sequence
from typing import ClassVar

from stream_acq.expression import Expression
from stream_acq.expression.printing import Printer
from stream_acq.expression.tree import Node
from stream_acq.model.exports.names import Identifiers
from stream_acq.model.exports.printer import SolverPrinter
from stream_acq.problem import Problem, Variable

COMMENT = "#"
_RESERVED = {"build", "categories", "cp", "math", "model", "name", "print", "range", "value", "variables"}
_RESERVED.update(keyword.kwlist)
_FUNCTIONS = {"alldifferent": "AllDifferent", "and": "all", "or": "any", "+": "sum"}
_MAIN = """
if __name__ == "__main__":
    if not model.solve():
        raise SystemExit("no solution")
    for name, value in variables.items():
        print(name, "=", np.array(categories[name])[value.value()] if name in categories else value.value())
"""


class _CpmpyPrinter(SolverPrinter):
    binding: ClassVar = {op: level for op, level in Printer.binding.items() if op not in ("and", "or", "not")}

    def constant(self, node: Node) -> str:
        return f"cp.BoolVal({node.value})" if node.kind == "bool" else repr(node.value)

    def operation(self, node: Node) -> str:
        return self.call(node) if len(node.args) > 3 else super().operation(node)

    def call(self, node: Node) -> str:
        match node.op:
            case "not":
                return f"~{self.operand(node.args[0], max(self.binding.values()) + 1)}"
            case "abs" | "isqrt":
                return f"{'cp' if node.op == 'abs' else 'math'}.{node.op}({self.text(node.args[0])})"
            case "index" | "each" | "for" | "range":
                return super().call(node)
            case "count":
                return f"cp.Count([{self.items(node.args[:-1])}], {int(node.args[-1].value)})"
        items = self.text(node.args[0]) if node.args[0].op == "each" else f"[{self.items(node.args)}]"
        return f"cp.{_FUNCTIONS.get(node.op, node.op)}({items})"


def takes(variable: Variable) -> bool:
    return variable.kind != "real"


def export(problem: Problem, constraints: Sequence[Expression], any_size: bool = False) -> Iterator[str]:
    identifiers = Identifiers(
        lambda word: word in _RESERVED or word.startswith(("BV", "IV", "np", "SystemExit"))
    )
    printer = _CpmpyPrinter(problem, identifiers, any_size)
    names = printer.names
    body = []
    for variable in problem.variables:
        call = "boolvar(" if variable.kind == "bool" else "intvar({}, {}, ".format(*printer.domain(variable))
        shape = f"shape=({', '.join(printer.shape(variable))},), " if variable.shape else ""
        body.append(f"{names[variable.name]} = cp.{call}{shape}name={names[variable.name]!r})")
    body.append(f"variables = {{{', '.join(f'{name!a}: {symbol}' for name, symbol in names.items())}}}")
    body += ["", "model = cp.Model()"]
    body += [f"model += {printer.rule(expression)}" for expression in constraints]
    if any_size:
        bounds = [(v, f"{names[v.name]} >= {printer.domain(v)[0]}") for v in problem.variables]
        free = [f"cp.all({bound})" if variable.shape else bound for variable, bound in bounds]
    else:
        mentioned = {cell for expression in constraints for cell in expression.cells}
        free = [
            f"{printer.symbols[n]} >= {int(c.variable.low)}"
            for n, c in enumerate(problem.cells)
            if n not in mentioned
        ]
    body += ["# CPMpy gives a value only to the variables that a constraint mentions."] * bool(free)
    body += [f"model += {bound}" for bound in free]

    yield "import math\n\n" * any_size + "import cpmpy as cp\nimport numpy as np\n"
    yield "# A category's value is its place in this list."
    yield f"categories = { {v.name: list(v.values) for v in problem.variables if v.values}!a}\n"
    if any_size:
        yield f"\ndef build({', '.join(f'{name}={size}' for name, size in printer.sizes.items())}):"
        yield from (f"    {line}".rstrip() for line in [*body, "return model, variables"])
        yield "\n\nmodel, variables = build()"
    else:
        yield from body
    yield _MAIN.rstrip()
