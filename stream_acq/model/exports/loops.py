"""What the exports to modelling languages share: identifiers, and rules that keep their loops."""

from collections.abc import Mapping, Sequence

from bn_batch.common.spelling import element_name
from stream_acq.expression import Expression, tree
from stream_acq.expression.printing import Printer
from stream_acq.expression.quantified import name, names_in, renamed, shifted
from stream_acq.expression.syntax import read
from stream_acq.expression.tree import COMPARISONS, Node
from stream_acq.model.exports.names import Identifiers
from stream_acq.model.lowering import for_solvers
from stream_acq.problem import Problem, Variable

_OPERATORS = (*COMPARISONS, "+", "-", "*", "//", "%", "neg", "abs", "isqrt", "and", "or")
_OF_LISTS = ("all", "alldifferent", "max", "min", "sum")


class SolverPrinter(Printer):
    """With `any_size`, the sizes are parameters, and `keeps_loops` must hold."""

    def __init__(self, problem: Problem, identifiers: Identifiers, any_size: bool) -> None:
        self.names = identifiers.take(variable.name for variable in problem.variables)
        super().__init__([element_name(self.names[c.variable.name], c.position) for c in problem.cells])
        self._problem, self._identifiers, self._any_size = problem, identifiers, any_size
        self._meanings = {problem.symbols[own]: name(other) for own, other in self.names.items()}
        self.sizes = {self._spelt(name(size)): n for size, n in problem.sizes.items() if any_size}

    def prepare(self, root: Node) -> Node:
        return for_solvers(root)

    def tight(self, node: Node) -> str:
        return self.text(node)

    def rule(self, expression: Expression) -> str:
        if self._any_size and (root := expression.form.quantified):
            return self._spelt(_coded(root, _category(root, self._problem)))
        return self.write(expression.form, expression.cells)

    def shape(self, variable: Variable, offset: int = 0) -> list[str]:
        lengths = self._general(variable, "shape") or map(tree.constant, variable.shape)
        return [self._spelt(shifted(length, offset)) for length in lengths]

    def domain(self, variable: Variable) -> list[str]:
        return [*map(self._spelt, self._general(variable, "domain"))] or [
            f"{variable.low}",
            f"{variable.high}",
        ]

    def _general(self, variable: Variable, key: str) -> list[Node]:
        return [read(text) for text in variable.general.get(key, ()) if self._any_size]

    def _spelt(self, root: Node) -> str:
        new = self._identifiers.take(own for own in names_in(root) if own not in self._meanings)
        self._meanings |= {own: name(other) for own, other in new.items()}
        return self.text(renamed(root, self._meanings))


def keeps_loops(problem: Problem, constraints: Sequence[Expression]) -> bool:
    """Whether the solvers' languages have all that these say of the sizes. They do for any learned model."""
    axes = {problem.symbols[variable.name]: len(variable.shape) for variable in problem.variables}
    axes |= dict.fromkeys(problem.sizes, 0)
    forms = [expression.form for expression in constraints if expression.form.quantified]
    # Solvers round a negative quotient in another way.
    if any(
        n.op in ("//", "%") and min(a.low for a in n.args) < 0 for form in forms for n in form.tree.walk()
    ):
        return False
    roots = [read(text) for v in problem.variables for texts in v.general.values() for text in texts]
    roots += [form.quantified for form in forms if form.quantified]
    return all(_is_portable(root, axes, _category(root, problem).names) for root in roots)


def _is_portable(node: Node, axes: Mapping[str, int], words: Sequence[str]) -> bool:
    """`axes` says how many indices each known name takes."""
    match node:
        case Node("constant"):
            return node.kind == "int" or node.word in words
        case Node("name", value=symbol):
            return axes.get(symbol) == 0
        case Node("index", (array, *parts)):
            if axes.get(array.value) != len(parts) or any(p.op == "neg" or p.low < 0 for p in parts):
                return False
        case Node(function, (Node("each", (element, *loops)),)) if function in _OF_LISTS:
            axes, parts = {**axes, **{loop.value: 0 for loop in loops}}, [element, *loops]
        case Node("for", (Node("range", ([*parts])),)) if len(parts) < 3:
            pass
        case Node(op, [*parts]) if op in (*_OPERATORS, *_OF_LISTS):
            pass
        case _:
            return False
    return all(_is_portable(part, axes, words) for part in parts)


def _category(root: Node, problem: Problem) -> Node:
    """A cell with the categories of those that a rule names, if they have but one list."""
    named = names_in(root)
    cells = {
        v.values: tree.cell(0, v) for v in problem.variables if v.values and problem.symbols[v.name] in named
    }
    return cells.popitem()[1] if len(cells) == 1 else Node("cell")


def _coded(node: Node, category: Node) -> Node:
    if node.op == "constant" and tree.is_worded(node):
        return tree.named(node.word, category)
    return node._replace(args=tuple(_coded(part, category) for part in node.args))
