"""A MiniZinc model. Arrays count from 0, and categories are enumerations."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from stream_acq.expression import Expression
from stream_acq.expression.quantified import limits, name, shifted
from stream_acq.expression.tree import Node, applied, constant
from stream_acq.model.exports.names import Identifiers
from stream_acq.model.exports.printer import SolverPrinter
from stream_acq.problem import Problem, Variable

COMMENT = "%"
REAL_REACH = 1e15  # for a real without a domain: Gecode, the default solver, needs bounds
# Keywords, then the annotations and settings that the standard and solver libraries declare.
_RESERVED = re.compile(
    r"""ann|annotation|any|array|bool|case|constraint|default|diff|div|else|elseif|endif|enum|false|float
    |function|if|in|include|infinity|int|intersect|let|list|maximize|minimize|mod|not|of|op|opt|output|par
    |predicate|record|satisfy|set|solve|string|subset|superset|symdiff|test|then|true|tuple|type|union|var
    |variant_record|where|xor|it
    |bounds|complete|domain|impact|indomain|largest|occurrence|random|smallest
    |(activity|add|afc|annotated|anti|array|cache|ctx|debug|dom|empty|float|fzn|indomain|is|json|lazy|maybe
    |mzn|outdomain|promise|restart|MIP|NEURON|NT)_.*|.*_(propagation|constraint|constrained|regret|cut|cse)
    |first_fail|input_order|no_output|output_(only|var)|var_is_introduced|.*(MZN|EPS|SolverConfig).*
    |(MinMax|Orbi|Quadr|Use)[A-Za-z].*|[fn][A-Z].*""",
    re.VERBOSE,
)
_FUNCTIONS = {"+": "sum", "all": "forall", "any": "exists"}


class _MiniZincPrinter(SolverPrinter):
    spelling: ClassVar = {"and": "/\\", "or": "\\/", "//": "div", "%": "mod"}
    members: dict[tuple[str, ...], list[str]]  # the identifiers for each list of categories

    def constant(self, node: Node) -> str:
        if node.names:
            return self.members[node.names][node.value]
        return f"({node.value})" if node.value < 0 else repr(node.value).lower()

    def operation(self, node: Node) -> str:
        if node.op == "not":
            return f"(not {self.operand(node.args[0], max(self.binding.values()) + 1)})"
        if node.op == "!=" and "real" in (node.args[0].kind, node.args[1].kind):
            # Solvers of reals take strict inequalities more widely than `!=`.
            return "(" + " \\/ ".join(self.text(node._replace(op=op)) for op in "<>") + ")"
        return self.call(node) if node.op == "+" and len(node.args) > 3 else super().operation(node)

    def operand(self, node: Node, level: int) -> str:
        return self.text(node) if node.op == "not" else super().operand(node, level)

    def call(self, node: Node) -> str:
        match node:
            case Node("count", (*items, value)):
                return f"sum(it in [{self.numbers(items)}])(it == {self.numbers([value])})"
            case Node("abs" | "isqrt" as function, parts):
                return ("abs({})" if function == "abs" else "floor(sqrt({}))").format(self.numbers(parts))
            case Node("index"):
                return super().call(node)
            case Node("each", (element, *loops)):
                return f"{self.text(element)} | {self.items(loops)}"
            case Node("for", (over, *tests), value=index):
                first, end, step = limits(over)
                if step.value > 1:
                    tests.append(
                        applied("==", applied("%", applied("-", name(index), first), step), constant(0))
                    )
                where = f" where {self.text(applied('and', *tests))}" if tests else ""
                return f"{index} in {self.text(first)}..{self.text(shifted(end, -1))}{where}"
        return f"{_FUNCTIONS.get(node.op, node.op)}([{self.numbers(node.args)}])"

    def numbers(self, nodes: Sequence[Node]) -> str:
        return ", ".join(f"bool2int({self.text(n)})" if n.kind == "bool" else self.text(n) for n in nodes)


def _range(variable: Variable) -> str:
    low, high = variable.low, variable.high
    return f"{-REAL_REACH if math.isinf(low) else low}..{REAL_REACH if math.isinf(high) else high}"


def takes(variable: Variable) -> bool:
    return True


def export(problem: Problem, constraints: Sequence[Expression], any_size: bool = False) -> Iterator[str]:
    identifiers = Identifiers(_RESERVED.fullmatch)
    printer = _MiniZincPrinter(problem, identifiers, any_size)
    names = printer.names
    yield 'include "alldifferent.mzn";\n'
    enums, members = {}, {}
    for variable in problem.variables:
        if variable.values and variable.values not in enums:
            (enums[variable.values],) = identifiers.take([f"{names[variable.name]}_value"]).values()
            members[variable.values] = list(identifiers.take(variable.values).values())
            listed = ", ".join(members[variable.values])
            renamed = "" if tuple(members[variable.values]) == variable.values else f"  % {variable.values!a}"
            yield f"enum {enums[variable.values]} = {{{listed}}};{renamed}"
    printer.members = members
    yield from (f"int: {name} = {size};" for name, size in printer.sizes.items())
    for variable in problem.variables:
        span = _range(variable) if variable.kind == "real" else "..".join(printer.domain(variable))
        domain = "bool" if variable.kind == "bool" else enums.get(variable.values) or span
        axes = [f"0..{last}" for last in printer.shape(variable, -1)]
        array = f"array[{', '.join(axes)}] of " if axes else ""
        renamed = "" if names[variable.name] == variable.name else f"  % {variable.name!a}"
        yield f"{array}var {domain}: {names[variable.name]};{renamed}"
    yield ""
    yield from (f"constraint {printer.rule(expression)};" for expression in constraints)
    yield "\nsolve satisfy;"
