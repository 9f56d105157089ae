"""A Python file that defines `model`, `variables` and `categories`."""

import keyword
from collections.abc import Iterator, Sequence
from typing import ClassVar

from stream_acq.expression import Expression
from stream_acq.expression.printing import Printer
from stream_acq.expression.tree import Node
from stream_acq.model.exports.loops import Loops, Syntax, shared_categories
from stream_acq.model.exports.names import Identifiers, cell_symbols
from stream_acq.model.lowering import for_solvers
from stream_acq.problem import Problem, Variable

COMMENT = "#"
_RESERVED = {
    "build",
    "categories",
    "cp",
    "math",
    "min",
    "model",
    "name",
    "print",
    "range",
    "value",
    "variables",
}
_RESERVED.update(keyword.kwlist)
_SYNTAX = Syntax(
    {name: f"cp.{name}({{}})" for name in ("abs", "all", "any", "max", "min", "sum")}
    | {"alldifferent": "cp.AllDifferent({})", "count": "cp.Count({}, {})", "not": "({} == 0)"}
    | {"isqrt": "math.isqrt({})", "least": "min({}, {})"},
    loop=" for {} in range({}, {})",
    test=" if {}",
    comprehension="[{}{}]",
    between_loops="",
    between_lists=" + ",
)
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


def export(problem: Problem, constraints: Sequence[Expression], any_size: bool = False) -> Iterator[str]:
    identifiers = Identifiers(
        lambda word: word in _RESERVED or word.startswith(("BV", "IV", "np", "SystemExit"))
    )
    names = identifiers.take(variable.name for variable in problem.variables)
    words = {word: str(code) for word, code in shared_categories(problem).items()}
    loops = Loops(problem, _SYNTAX, identifiers, names, words, any_size)
    body = []
    for variable in problem.variables:
        call = "boolvar(" if variable.kind == "bool" else "intvar({}, {}, ".format(*loops.domain(variable))
        shape = f"shape=({', '.join(loops.shape(variable))},), " if variable.shape else ""
        body.append(f"{names[variable.name]} = cp.{call}{shape}name={names[variable.name]!r})")
    body.append(f"variables = {{{', '.join(f'{name!a}: {symbol}' for name, symbol in names.items())}}}")
    body += ["", "model = cp.Model()"]
    if any_size:
        body += [f"model += {loops.rule(expression)}" for expression in constraints]
        bounds = [(v, f"{names[v.name]} >= {loops.domain(v)[0]}") for v in problem.variables]
        free = [f"cp.all({bound})" if variable.shape else bound for variable, bound in bounds]
    else:
        printer = _CpmpyPrinter(symbols := cell_symbols(problem, names))
        body += [f"model += {printer.write(form, cells)}" for _, form, cells in constraints]
        mentioned = {cell for expression in constraints for cell in expression.cells}
        free = [
            f"{symbols[n]} >= {int(c.variable.low)}"
            for n, c in enumerate(problem.cells)
            if n not in mentioned
        ]
    body += ["# CPMpy gives a value only to the variables that a constraint mentions."] * bool(free)
    body += [f"model += {bound}" for bound in free]

    yield "import math\n\n" * any_size + "import cpmpy as cp\nimport numpy as np\n"
    yield "# A category's value is its place in this list."
    yield f"categories = { {v.name: list(v.values) for v in problem.variables if v.values}!a}\n"
    if any_size:
        yield f"\ndef build({', '.join(f'{name}={size}' for name, size in loops.sizes.items())}):"
        yield from (f"    {line}".rstrip() for line in [*body, "return model, variables"])
        yield "\n\nmodel, variables = build()"
    else:
        yield from body
    yield _MAIN.rstrip()
