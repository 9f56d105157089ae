"""SCIP, on the constraints written as a mixed-integer programme."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from typing import Any

import pyscipopt
from pyscipopt import quicksum

from stream_acq.expression import tree
from stream_acq.expression.tree import OPPOSITE, Node
from stream_acq.model.solvers import SolverAnswer, Task
from stream_acq.problem import Problem

# SCIP has no strict inequality, and takes reals within 1e-6 to be equal.
STRICT_MARGIN = 1e-4
# A binary variable for each value gives a far better relaxation than a disjunction, while values are few.
MAX_ONE_HOT = 256
# Up to here a bound can multiply a binary variable without upsetting SCIP's tolerances.
MAX_BIG_M = 10_000

Linear = Any  # a PySCIPOpt expression, or a number


def search(task: Task) -> SolverAnswer:
    encoding = _Encoding(task.problem, task.slack)
    scip = encoding.scip
    for column, value in task.fixed.items():
        scip.fixVar(encoding.cells[column], value)
    for constraint in task.constraints:
        encoding.require(constraint)
    if task.minimized:
        scip.setObjective(quicksum([encoding.number(task.minimized)]))
    scip.setParam("limits/time", task.time_limit)
    scip.optimize()
    status = scip.getStatus()
    if status == "userinterrupt":
        raise KeyboardInterrupt
    if status in ("unbounded", "inforunbd") and task.minimized:
        possible = search(task._replace(minimized=None))
        return SolverAnswer("unbounded") if possible.row else possible
    if not scip.getNSols():
        return SolverAnswer("time_limit" if status == "timelimit" else "infeasible")
    row, bound = [scip.getVal(variable) for variable in encoding.cells], scip.getDualbound()
    return SolverAnswer(
        "optimal" if status == "optimal" else "feasible", row, None if scip.isInfinity(-bound) else bound
    )


class _Encoding:
    def __init__(self, problem: Problem, slack: float) -> None:
        self.slack = slack
        self.scip = pyscipopt.Model()
        self.scip.hideOutput()
        self.cells = [self._variable(tree.cell(0, cell.variable)) for cell in problem.cells]
        self._numbers: dict[Node, Linear] = {}
        self._choices: dict[Node, dict[int, Linear]] = {}

    def require(self, node: Node) -> None:
        match node.op:
            case "and":
                for part in node.args:
                    self.require(part)
            case "or":
                self._add(quicksum(map(self.number, node.args)), ">=", 1)
            case "alldifferent" | "!=" if all(map(_has_few_values, node.args)):
                self._require_distinct(node.args)
            case "alldifferent":
                self.require(tree.in_pairs(node))
            case relation if relation in OPPOSITE and relation != "!=":
                self._compare(relation, node.args)
            case _:
                self._add(self.number(node), ">=", 1)

    def number(self, node: Node) -> Linear:
        """The node's value. A condition is 1 or 0."""
        if node.op == "cell":
            return self.cells[node.value]
        if node.op == "constant":
            return float(node.value)
        if node not in self._numbers:
            self._numbers[node] = self._truth(node) if node.kind == "bool" else self._arithmetic(node)
        return self._numbers[node]

    def _arithmetic(self, node: Node) -> Linear:
        if node.op == "count":
            return quicksum(
                self.number(tree.comparison("==", item, node.args[-1])) for item in node.args[:-1]
            )
        parts = [self.number(part) for part in node.args]
        if node.op == "+":
            return quicksum(parts)
        if node.op == "-" or (node.op in "*/" and node.args[1].op == "constant"):
            return reduce(tree.ARITHMETIC[node.op], parts)
        if node.op == "*" and node.args[0].op == "constant":
            return parts[0] * parts[1]
        if node.op == "%":
            quotient = tree.arithmetic("//", *node.args)
            return parts[0] - self.number(tree.arithmetic("*", quotient, node.args[1]))
        result = self._variable(node)
        if node.op == "*":
            self._add(parts[0] * parts[1] - result, "==", 0)
        elif node.op == "/":
            self._add(result * parts[1] - parts[0], "==", 0)
        elif node.op == "//":
            remainder = parts[0] - result * parts[1]
            self._add(remainder, ">=", 0)
            self._add(parts[1] - remainder, ">=", 1)
        else:
            options = [parts[0], -parts[0]] if node.op == "abs" else parts
            reach = node.high - min(-node.high if node.op == "abs" else part.low for part in node.args)
            reach = max(reach, max(part.high for part in node.args) - node.low)
            chosen = [self.scip.addVar(vtype="B") for _ in options]
            self._add(quicksum(chosen), "==", 1)
            for option, flag in zip(options, chosen, strict=True):
                excess = option - result if node.op == "min" else result - option
                self._add(excess, ">=", 0)
                self._at_most_zero(excess, reach, flag)
        return result

    def _truth(self, node: Node) -> Linear:
        match node:
            case Node("not", (part,)):
                return 1 - self.number(part)
            case Node("alldifferent"):
                return self.number(tree.in_pairs(node))
            case Node("!=", sides):
                return 1 - self.number(node._replace(op="==", args=sides))
            case Node("==", (left, Node("constant", value=value))) if _has_few_values(left):
                return self._choice(left).get(value, 0.0)
            case Node("==", sides):
                return self.number(tree.connective("and", [node._replace(op=op) for op in ("<=", ">=")]))
        flag = self.scip.addVar(vtype="B")
        if node.op in OPPOSITE:
            self._compare(node.op, node.args, flag)
            self._compare(OPPOSITE[node.op], node.args, flag, active=False)
            return flag
        parts = [self.number(part) for part in node.args]
        result: Linear = flag
        if node.op == "and":
            parts, result = [1 - part for part in parts], 1 - flag
        self._add(quicksum(parts) - result, ">=", 0)
        for part in parts:
            self._add(result - part, ">=", 0)
        return flag

    def _compare(self, relation: str, sides: Sequence[Node], flag: Any = None, active: bool = True) -> None:
        small, large = reversed(sides) if relation in (">", ">=") else sides
        strict, loose = (STRICT_MARGIN, self.slack) if "real" in (small.kind, large.kind) else (1, 0)
        margin = 0 if relation == "==" else loose if "=" in relation else strict
        excess = self.number(small) - self.number(large) + margin
        if flag is None:
            self._add(excess, "==" if relation == "==" else "<=", 0)
        else:
            self._at_most_zero(excess, small.high - large.low + margin, flag, active)

    def _at_most_zero(self, excess: Linear, most: float, flag: Any, active: bool = True) -> None:
        """Where `flag` equals `active`. Elsewhere `excess` may be as much as `most`."""
        if most <= MAX_BIG_M:
            self._add(excess - max(most, 0) * (1 - flag if active else flag), "<=", 0)
        else:
            self.scip.addConsIndicator(quicksum([excess]) <= 0, flag, activeone=active)

    def _require_distinct(self, items: Sequence[Node]) -> None:
        takers = defaultdict(list)
        for item in items:
            for value, flag in self._choice(item).items():
                takers[value].append(flag)
        for flags in takers.values():
            self._add(quicksum(flags), "==" if len(takers) == len(items) else "<=", 1)

    def _choice(self, node: Node) -> dict[int, Linear]:
        """For each value, whether the node takes it."""
        match node:
            case Node("constant"):
                return {node.value: 1.0}
            case Node("+" | "-" as op, (part, Node("constant", value=shift))):
                return {tree.ARITHMETIC[op](value, shift): flag for value, flag in self._choice(part).items()}
        if node not in self._choices:
            flags = {value: self.scip.addVar(vtype="B") for value in range(node.low, node.high + 1)}
            self._add(quicksum(flags.values()), "==", 1)
            self._add(quicksum(value * flag for value, flag in flags.items()) - self.number(node), "==", 0)
            self._choices[node] = flags
        return self._choices[node]

    def _variable(self, node: Node) -> Any:
        low, high = (None if math.isinf(end) else end for end in (node.low, node.high))
        return self.scip.addVar(vtype={"bool": "B", "real": "C"}.get(node.kind, "I"), lb=low, ub=high)

    def _add(self, left: Linear, relation: str, right: float) -> None:
        self.scip.addCons(tree.COMPARISONS[relation](quicksum([left]), right))


def _has_few_values(node: Node) -> bool:
    return node.levels <= MAX_ONE_HOT
