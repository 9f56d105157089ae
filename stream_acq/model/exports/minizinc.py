"""A MiniZinc model. Arrays count from 0, and categories are enumerations."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from stream_acq.expression import Expression
from stream_acq.expression.printing import Printer
from stream_acq.expression.tree import Node
from stream_acq.model.exports.loops import Loops, Syntax, shared_categories
from stream_acq.model.exports.names import Identifiers, cell_symbols
from stream_acq.model.lowering import for_solvers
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
_SYNTAX = Syntax(
    {name: f"{name}({{}})" for name in ("abs", "alldifferent", "max", "min", "sum")}
    | {"all": "forall({})", "any": "exists({})", "count": "sum(it in {})(it == {})", "not": "(not {})"}
    | {"isqrt": "floor(sqrt({}))", "least": "min({}, {})", "//": "div", "%": "mod", "**": "^"},
    loop="{} in {}..{} - 1",
    test=" where {}",
    comprehension="[{} | {}]",
    between_loops=", ",
    between_lists=" ++ ",
)


class _MiniZincPrinter(Printer):
    spelling: ClassVar = {"and": "/\\", "or": "\\/", "//": "div", "%": "mod"}

    def __init__(self, symbols: Sequence[str], members: dict[tuple[str, ...], list[str]]) -> None:
        super().__init__(symbols)
        self.members = members

    def prepare(self, root: Node) -> Node:
        return for_solvers(root)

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
        if node.op == "count":
            return f"sum(it in [{self.numbers(node.args[:-1])}])(it == {self.numbers(node.args[-1:])})"
        items = self.numbers(node.args)
        return f"abs({items})" if node.op == "abs" else f"{'sum' if node.op == '+' else node.op}([{items}])"

    def numbers(self, nodes: Sequence[Node]) -> str:
        return ", ".join(f"bool2int({self.text(n)})" if n.kind == "bool" else self.text(n) for n in nodes)


def _range(variable: Variable) -> str:
    low, high = variable.low, variable.high
    return f"{-REAL_REACH if math.isinf(low) else low}..{REAL_REACH if math.isinf(high) else high}"


def takes(variable: Variable) -> bool:
    return True


def export(problem: Problem, constraints: Sequence[Expression], any_size: bool = False) -> Iterator[str]:
    identifiers = Identifiers(_RESERVED.fullmatch)
    names = identifiers.take(variable.name for variable in problem.variables)
    yield 'include "alldifferent.mzn";\n'
    enums, members = {}, {}
    for variable in problem.variables:
        if variable.values and variable.values not in enums:
            (enums[variable.values],) = identifiers.take([f"{names[variable.name]}_value"]).values()
            members[variable.values] = list(identifiers.take(variable.values).values())
            listed = ", ".join(members[variable.values])
            renamed = "" if tuple(members[variable.values]) == variable.values else f"  % {variable.values!a}"
            yield f"enum {enums[variable.values]} = {{{listed}}};{renamed}"
    words = {word: next(iter(members.values()))[code] for word, code in shared_categories(problem).items()}
    loops = Loops(problem, _SYNTAX, identifiers, names, words, any_size)
    yield from (f"int: {name} = {size};" for name, size in loops.sizes.items())
    for variable in problem.variables:
        span = _range(variable) if variable.kind == "real" else "..".join(loops.domain(variable))
        domain = "bool" if variable.kind == "bool" else enums.get(variable.values) or span
        axes = [f"0..{int(n) - 1}" if n.isdigit() else f"0..{n} - 1" for n in loops.shape(variable)]
        array = f"array[{', '.join(axes)}] of " if axes else ""
        renamed = "" if names[variable.name] == variable.name else f"  % {variable.name!a}"
        yield f"{array}var {domain}: {names[variable.name]};{renamed}"
    yield ""
    printer = _MiniZincPrinter(cell_symbols(problem, names), members)
    for rule in constraints:
        yield f"constraint {loops.rule(rule) if any_size else printer.write(rule.form, rule.cells)};"
    yield "\nsolve satisfy;"
