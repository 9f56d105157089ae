"""Reads a form as a comparison: a sum of pieces, and the values that it may take."""

from collections import defaultdict
from typing import NamedTuple

from stream_acq.expression import Form, tree
from stream_acq.expression.tree import COMPARISONS, MIRRORED, Node
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.values import Values


class Piece(NamedTuple):
    """Part of a form, as a form of its own. With no form it is the cell in its one slot."""

    form: Form | None
    slots: tuple[int, ...]
    symmetric: bool = False


class LinearForm(NamedTuple):
    """A form as a comparison: the sum of `addends` is in `values`.

    `sides` are the two things that it says differ. `written` is the sum plus `offset`, as the form spells it.
    """

    addends: tuple[tuple[Piece, int], ...]
    values: Values
    sides: tuple[Piece, ...] = ()
    written: Node | None = None
    offset: int = 0
    real: bool = False


class Reader:
    """Reads each form once, and gives equal trees one Form."""

    def __init__(self) -> None:
        self._forms: dict[Node, Form] = {}
        self._matches: dict[tuple, Form] = {}
        self._readings: dict[Form, LinearForm | None] = {}

    def form(self, root: Node) -> Form:
        return self._forms.setdefault(root, Form(root))

    def reading(self, form: Form) -> LinearForm | None:
        if form not in self._readings:
            self._readings[form] = self._read(form.tree)
        return self._readings[form]

    def _read(self, root: Node) -> LinearForm | None:
        match root:
            case (Node("cell") as cell) | Node("not", (Node("cell") as cell,)):
                value = int(root.op == "cell")
                return LinearForm(((self._piece(cell), 1),), ((value, value),))
            case Node("in", (Node("cell") as cell, *options)):
                values = sets.points([option.value for option in options], cell.kind == "real")
                return LinearForm(((self._piece(cell), 1),), values, real=cell.kind == "real")
            case Node("not", (part,)) if reading := self._read(part):
                return LinearForm(
                    reading.addends, sets.complement(reading.values, reading.real), real=reading.real
                )
            case Node(relation, (Node("constant") as bound, left)) if relation in COMPARISONS:
                return self._read_bound(left, MIRRORED[relation], bound.value)
            case Node(relation, (left, Node("constant") as bound)) if relation in COMPARISONS:
                return self._read_bound(left, relation, bound.value)
            case Node(relation, (left, right)) if relation in COMPARISONS:
                kind: tree.Kind = "real" if "real" in (left.kind, right.kind) else "int"
                difference = Node("-", (left, right), kind, left.low - right.high, left.high - right.low)
                difference = difference._replace(unit="duration" if left.unit else "")
                reading = self._read_bound(difference, relation, 0)
                sides = (self._piece(left), self._piece(right)) if relation == "!=" else ()
                return reading and reading._replace(
                    sides=sides, written=None if tree.is_worded(left) else reading.written
                )
        return None

    def _read_bound(self, written: Node, relation: str, bound: float) -> LinearForm | None:
        absolute = written.op == "abs"
        inner = written.args[0] if absolute else written
        real = inner.kind == "real"
        values = sets.satisfying(relation, bound, real=real)
        if absolute:
            values = sets.with_either_sign(values)
        weights: dict[Piece, int] = defaultdict(int)
        offset = 0
        # Floats do not add up exactly, so a real term is opened only if it is a plain difference.
        if real and not _is_difference(inner):
            weights[self._piece(inner)] = 1
        else:
            offset = self._add(inner, 1, weights)
        addends = tuple((piece, weight) for piece, weight in weights.items() if weight)
        # A cell that cancels out is still read, and may be missing.
        if not addends or (len(addends) < len(weights) and any(node.loose for node in inner.walk())):
            return None
        shifted = tuple((low - offset, high - offset) for low, high in values)
        return LinearForm(
            addends, shifted, (), None if absolute or tree.is_worded(inner) else written, offset, real
        )

    def _add(self, node: Node, weight: int, weights: dict[Piece, int]) -> int:
        """Adds `weight * node` to `weights`, and returns the constant that is left over."""
        match node:
            case Node("cell"):
                pass
            case Node("constant"):
                return weight * node.value
            case Node("+", parts):
                return sum(self._add(part, weight, weights) for part in parts)
            case Node("-", (left, right)):
                return self._add(left, weight, weights) + self._add(right, -weight, weights)
            case Node("*", (Node("constant") as factor, other) | (other, Node("constant") as factor)):
                return self._add(other, weight * factor.value, weights)
            case Node("count", (*items, value)):
                return sum(self._add_match(item, value, weight, weights) for item in items)
            case Node("==", (item, Node("constant") as value)):
                return self._add_match(item, value, weight, weights)
        weights[self._piece(node)] += weight
        return 0

    def _add_match(self, item: Node, value: Node, weight: int, weights: dict[Piece, int]) -> int:
        """`_add` for `item == value`."""
        if item.op == "constant":
            return weight * (item.value == value.value)
        if item.op != "cell":
            weights[self._piece(Node("==", (item, value), "bool", 0, 1))] += weight
        elif item.levels == 2 and value.value in (item.low, item.high):
            sign, other = (1, item.low) if value.value == item.high else (-1, item.high)
            return self._add(item, sign * weight, weights) - sign * weight * other
        else:
            key = (item._replace(value=0), value.value)
            if key not in self._matches:
                self._matches[key] = self.form(tree.comparison("==", item._replace(value=0), value))
            weights[Piece(self._matches[key], (item.value,))] += weight
        return 0

    def _piece(self, node: Node) -> Piece:
        if node.op == "cell":
            return Piece(None, (node.value,))
        own, slots = node.by_itself()
        symmetric = is_distance(own) and own.args[0].args[0] == own.args[0].args[1]._replace(value=0)
        return Piece(self.form(own), slots, symmetric)


def divisor_of(base: Node) -> int:
    """`k` for `cell // k`, 1 for a whole cell, and otherwise 0."""
    match base:
        case Node("cell", kind="int"):
            return 1
        case Node("//", (Node("cell"), Node("constant", value=k))) if k > 1:
            return k
    return 0


def is_distance(node: Node) -> bool:
    return node.op == "abs" and _is_difference(node.args[0])


def _is_difference(node: Node) -> bool:
    return node.op == "-" and node.args[0].op == node.args[1].op == "cell" and node.args[0] != node.args[1]
