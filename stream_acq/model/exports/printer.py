"""What the exports to modelling languages share: identifiers, shapes, domains and rules."""

from bn_batch.common.spelling import element_name
from stream_acq.expression import Expression, tree
from stream_acq.expression.printing import Printer
from stream_acq.expression.quantified import name, names_in, renamed, shifted
from stream_acq.expression.syntax import read
from stream_acq.expression.tree import Node
from stream_acq.model.exports.names import Identifiers
from stream_acq.model.lowering import for_solvers
from stream_acq.problem import Problem, Variable


class SolverPrinter(Printer):
    """With `any_size`, the sizes are parameters, and the rules come from `with_loops`."""

    def __init__(self, problem: Problem, identifiers: Identifiers, any_size: bool) -> None:
        self.names = identifiers.take(variable.name for variable in problem.variables)
        super().__init__([element_name(self.names[c.variable.name], c.position) for c in problem.cells])
        self._identifiers, self._any_size = identifiers, any_size
        self._meanings = {problem.symbols[own]: name(other) for own, other in self.names.items()}
        self.sizes = {self._spelt(name(size)): n for size, n in problem.sizes.items() if any_size}

    def prepare(self, root: Node) -> Node:
        return for_solvers(root)

    def tight(self, node: Node) -> str:
        return self.text(node)

    def rule(self, expression: Expression) -> str:
        if self._any_size and (root := expression.form.quantified):
            return self._spelt(root)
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
