"""A quantified rule at one size, as the constraints that the bias's own families would write."""

from collections.abc import Iterator
from itertools import combinations

from msgspec.structs import replace

from stream_acq.expression import tree
from stream_acq.expression.expansion import expand
from stream_acq.expression.printing import CellPrinter
from stream_acq.expression.syntax import read
from stream_acq.expression.tree import Node
from stream_acq.problem import Problem
from stream_acq.sequential.findings import Constraint, Findings

_MOST_PAIRS = 20_000


def grounded(problem: Problem, findings: Findings) -> Findings:
    """With each rule on whole arrays as its instances. `problem` has the sizes that those rules name."""
    arrays = {variable.name for variable in problem.variables if variable.shape}
    parts = (
        instances_of(read(c.constraint), c, problem) if arrays.intersection(c.scope) else [c]
        for c in findings.constraints
    )
    return replace(findings, constraints=[one for part in parts for one in part])


def instances_of(root: Node, rule: Constraint, problem: Problem) -> Iterator[Constraint]:
    """An `alldifferent` is given in pairs, unless it is very long or on pairs of cells."""
    whole, cells = expand(root, problem)
    parts = whole.args if whole.op == "and" else (whole,)
    in_pairs = rule.family != "pairs" and sum(len(part.args) ** 2 for part in parts) // 2 <= _MOST_PAIRS
    printer = CellPrinter([cell.symbol for cell in problem.cells])
    for part in (part.with_slots(cells) for part in parts if part.op != "constant"):
        pairs = in_pairs and part.op == "alldifferent"
        for node in (_apart(*pair) for pair in combinations(part.args, 2)) if pairs else [_counting(part)]:
            scope = sorted({one.value for one in node.walk() if one.op == "cell"})
            text = printer.text(node)
            yield replace(
                rule, constraint=text, relation=node.op, scope=[problem.cells[c].name for c in scope]
            )


def _apart(one: Node, other: Node) -> Node:
    """`a + 1 != b + 3` is `a - b != 2`."""
    (left, ahead), (right, behind) = sorted((_shifted(one), _shifted(other)), key=lambda s: _order(s[0]))
    if ahead == behind:
        return tree.comparison("!=", left, right)
    return tree.comparison("!=", tree.arithmetic("-", left, right), tree.constant(behind - ahead))


def _shifted(node: Node) -> tuple[Node, int]:
    match node:
        case Node("+" | "-" as sign, (rest, Node("constant", value=offset))):
            return rest, offset if sign == "+" else -offset
    return node, 0


def _order(node: Node) -> list[int]:
    return [part.value for part in node.walk() if part.op == "cell"]


def _counting(node: Node) -> Node:
    """A sum of comparisons with one value is a count."""
    match node:
        case Node(_, (Node("+", [Node("==", (_, Node("constant") as value)), *_] as tests), limit)):
            return node._replace(args=(tree.count([test.args[0] for test in tests], value), limit))
    return node
