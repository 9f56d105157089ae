"""Rules of any size in another language, with their loops kept and the sizes as parameters.

A tree holds one size, so this reads the rules' Python syntax. It has been checked by the parser already.
"""

import ast
from collections.abc import Mapping, Sequence
from itertools import count, pairwise
from typing import NamedTuple

from stream_acq.expression import Expression
from stream_acq.model.exports.names import Identifiers
from stream_acq.problem import Problem, Variable

_SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
}
_SIGNS |= {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=", ast.GtE: ">=", ast.Gt: ">"}


class Syntax(NamedTuple):
    """Formats. `calls` has one for each function, `and`, `or`, `not` and each operator that differs."""

    calls: Mapping[str, str]
    loop: str  # of a name, a first value and an end
    test: str  # a loop's condition
    comprehension: str  # of an element and its loops
    between_loops: str
    between_lists: str


class OneSizeOnly(Exception):
    """A rule can be written only as its instances."""


class Loops:
    """`names` has the identifier of each variable, and `words` that of each category."""

    def __init__(
        self,
        problem: Problem,
        syntax: Syntax,
        identifiers: Identifiers,
        names: Mapping[str, str],
        words: Mapping[str, str],
        any_size: bool,
    ) -> None:
        self._syntax, self._identifiers, self._words = syntax, identifiers, words
        self._variables = {problem.symbols[v.name]: v for v in problem.variables}
        self._names = {problem.symbols[name]: identifier for name, identifier in names.items()}
        self._cells = {cell.symbol for cell in problem.cells if cell.variable.axes}
        self._indices = (f"k{number}" for number in count())
        self._general = {v.name: v.general if any_size else {} for v in problem.variables}
        self.sizes = {self._name(name): size for name, size in problem.sizes.items() if any_size}

    def shape(self, variable: Variable) -> list[str]:
        return [*map(self.text, self._general[variable.name].get("shape", ()))] or [*map(str, variable.shape)]

    def domain(self, variable: Variable) -> list[str]:
        return [*map(self.text, self._general[variable.name].get("domain", ()))] or [
            str(variable.low),
            str(variable.high),
        ]

    def rule(self, expression: Expression) -> str:
        # Solvers round a negative quotient in another way.
        if any(n.op in ("//", "%") and min(a.low for a in n.args) < 0 for n in expression.form.tree.walk()):
            raise OneSizeOnly
        return self.text(expression.text)

    def text(self, source: str) -> str:
        return self._scalar(ast.parse(source.strip(), mode="eval").body, bare=True)

    def _name(self, name: str) -> str:
        if name not in self._names:
            self._names |= self._identifiers.take([name])
        return self._names[name]

    def _call(self, name: str, *parts: str) -> str:
        if name not in self._syntax.calls:
            raise OneSizeOnly
        return self._syntax.calls[name].format(*parts)

    def _scalar(self, node: ast.expr, bare: bool = False) -> str:
        def infix(left: ast.expr, sign: ast.AST, right: ast.expr) -> str:
            if type(sign) not in _SIGNS:
                raise OneSizeOnly
            word = _SIGNS[type(sign)]
            text = f"{self._scalar(left)} {self._syntax.calls.get(word, word)} {self._scalar(right)}"
            return text if bare else f"({text})"

        match node:
            case ast.Constant(value=value) if type(value) is int or value in self._words:
                return self._words[value] if isinstance(value, str) else str(value)
            case ast.Name(id=name) if name not in self._cells:
                return self._name(name)
            case ast.Subscript(value=ast.Name(id=name), slice=index) if not self._is_list(node):
                return f"{self._name(name)}[{', '.join(self._scalar(i, True) for i in _parts(index))}]"
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return infix(left, sign, right)
            case ast.Compare(left, signs, others):
                pairs = zip(signs, pairwise([left, *others]), strict=True)
                return self._call("all", f"[{', '.join(infix(a, sign, b) for sign, (a, b) in pairs)}]")
            case ast.UnaryOp(ast.USub(), operand):
                return f"(-{self._scalar(operand)})"
            case ast.UnaryOp(ast.Not(), operand):
                return self._call("not", self._scalar(operand))
            case ast.BoolOp(sign, values):
                return self._call("any" if isinstance(sign, ast.Or) else "all", self._items(values))
            case ast.Call(func=ast.Name(id="abs" | "isqrt" as name), args=[argument]):
                return self._call(name, self._scalar(argument, True))
            case ast.Call(func=ast.Name(id="count"), args=[items, value]):
                return self._call("count", self._items([items]), self._scalar(value))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return self._call(name, self._items(arguments))
        raise OneSizeOnly

    def _is_list(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(id=name):
                return name in self._variables and bool(self._variables[name].shape)
            case ast.Subscript(value=ast.Name(id=name), slice=index):
                parts = _parts(index)
                if any(isinstance(p, ast.UnaryOp) for part in parts for p in ast.walk(part)):
                    raise OneSizeOnly  # counting from the end
                return len(parts) < len(self._variables[name].shape) or any(
                    isinstance(p, ast.Slice) for p in parts
                )
        return isinstance(node, ast.List | ast.Tuple | ast.GeneratorExp | ast.ListComp)

    def _items(self, nodes: Sequence[ast.expr]) -> str:
        """One flat list."""
        if not any(map(self._is_list, nodes)):
            return f"[{', '.join(self._scalar(node, True) for node in nodes)}]"
        return self._syntax.between_lists.join(
            self._list(n) if self._is_list(n) else self._items([n]) for n in nodes
        )

    def _list(self, node: ast.expr) -> str:
        syntax, loops = self._syntax, []
        match node:
            case ast.List(elts=parts) | ast.Tuple(elts=parts):
                return self._items(parts)
            case (
                ast.GeneratorExp(elt=element, generators=given) | ast.ListComp(elt=element, generators=given)
            ) if not self._is_list(element):
                loops, item = [*map(self._loop, given)], self._scalar(element, True)
            case ast.Name(id=name) | ast.Subscript(value=ast.Name(id=name)):
                lengths, indices = self.shape(self._variables[name]), []
                parts = _parts(node.slice) if isinstance(node, ast.Subscript) else []
                for part, length in zip([*parts, *[ast.Slice()] * len(lengths)], lengths, strict=False):
                    if not isinstance(part, ast.Slice):
                        indices.append(self._scalar(part, True))
                    elif part.step:
                        raise OneSizeOnly
                    else:
                        indices.append(self._name(f"{next(self._indices)}_"))
                        first = self._scalar(part.lower) if part.lower else "0"
                        end = (
                            self._call("least", self._scalar(part.upper, True), length)
                            if part.upper
                            else length
                        )
                        loops.append(syntax.loop.format(indices[-1], first, end))
                item = f"{self._name(name)}[{', '.join(indices)}]"
            case _:
                raise OneSizeOnly
        return syntax.comprehension.format(item, syntax.between_loops.join(loops))

    def _loop(self, loop: ast.comprehension) -> str:
        match loop:
            case ast.comprehension(ast.Name(id=name), ast.Call(func=ast.Name(id="range"), args=limits)) if (
                name not in self._variables
            ):
                first, end, *step = (
                    self._scalar(n) for n in ([ast.Constant(0)] * (len(limits) == 1) + limits)
                )
                tests = [self._scalar(test) for test in loop.ifs]
                if step and "-" in step[0]:
                    raise OneSizeOnly
                tests += [
                    f"(({self._name(name)} - {first}) {self._syntax.calls.get('%', '%')} {n} == 0)"
                    for n in step
                ]
                test = self._call("all", f"[{', '.join(tests)}]") if len(tests) > 1 else "".join(tests)
                return self._syntax.loop.format(self._name(name), first, end) + (
                    test and self._syntax.test.format(test)
                )
        raise OneSizeOnly


def shared_categories(problem: Problem) -> dict[str, int]:
    """Each category's code, if the variables have just one list: a quoted name then needs no context."""
    lists = {variable.values for variable in problem.variables if variable.values}
    return {word: code for code, word in enumerate(lists.pop())} if len(lists) == 1 else {}


def _parts(index: ast.expr) -> list[ast.expr]:
    return index.elts if isinstance(index, ast.Tuple) else [index]
