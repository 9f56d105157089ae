"""Rules of any size, in the plain loops that every modelling language has."""

from collections.abc import Sequence
from itertools import count

from stream_acq.expression import Expression, Form, tree
from stream_acq.expression.expansion import expand
from stream_acq.expression.quantified import OPEN, limits, loop, name, names_in, shifted
from stream_acq.expression.syntax import read
from stream_acq.expression.tree import COMPARISONS, Node, applied, constant
from stream_acq.model.lowering import denied
from stream_acq.problem import Problem

_OF_NUMBERS = (
    *COMPARISONS,
    "+",
    "-",
    "*",
    "//",
    "%",
    "neg",
    "abs",
    "isqrt",
    "alldifferent",
    "max",
    "min",
    "sum",
)
_OF_CONDITIONS = ("and", "or", "all", "any")
_OF_LISTS = ("all", "any", "alldifferent", "max", "min", "sum")
_ZERO, _WHOLE = constant(0), Node("slice", (OPEN, OPEN, OPEN))

Loops = tuple[Node, ...]  # those around a node, outermost first


class _NoLoop(Exception):
    """The solvers' languages cannot say this for every size."""


def with_loops(problem: Problem, constraints: Sequence[Expression]) -> list[Expression] | None:
    """The same rules, on ranges and single cells. None if one has no such form; a learned one always has."""

    def rewritten(expression: Expression) -> Expression:
        if not (root := expression.form.quantified):
            return expression
        return expression._replace(
            form=Form(expression.form.tree, _Rewriter(root, problem).condition(root, ()))
        )

    try:
        for text in (text for v in problem.variables for texts in v.general.values() for text in texts):
            _Rewriter(outline := read(text), problem).item(outline, ())
        return [*map(rewritten, constraints)]
    except _NoLoop:
        return None


class _Rewriter:
    def __init__(self, root: Node, problem: Problem) -> None:
        self._problem, named = problem, names_in(root)
        self._variables = {problem.symbols[variable.name]: variable for variable in problem.variables}
        taken = {*named, *self._variables, *problem.sizes}
        self._indices = (index for n in count() if (index := f"k{n or ''}") not in taken)
        # A quoted name gets its code only if the rule reads one list of categories.
        lists = {
            v.values: tree.cell(0, v) for symbol, v in self._variables.items() if v.values and symbol in named
        }
        self._category = lists.popitem()[1] if len(lists) == 1 else Node("cell")

    def condition(self, node: Node, loops: Loops) -> Node:
        variable = self._variables.get(node.args[0].value if node.op == "index" else node.value)
        is_flag = node.op in ("name", "index") and variable and variable.kind == "bool"
        if is_flag or node.op in (*COMPARISONS, *_OF_CONDITIONS, "not", "alldifferent"):
            return self.item(node, loops)
        return applied("!=", self.item(node, loops), _ZERO)

    def item(self, node: Node, loops: Loops) -> Node:
        part = self.condition if node.op in _OF_CONDITIONS else self.item
        match node:
            case Node("constant", kind="int"):
                return node
            case Node("constant", word=word) if word in self._category.names:
                return tree.named(word, self._category)
            case Node("name") if not self._lengths(node, loops):
                return node
            case Node("index", (array, *places)) if len(lengths := self._lengths(array, loops)) == len(
                places
            ):
                pairs = zip(places, lengths, strict=True)
                return applied("index", array, *(self._place(*pair, loops) for pair in pairs))
            case Node("not", (inner,)):
                return denied(self.condition(inner, loops))
            case Node("count", (items, value)):
                element, own = self._listed(items, loops)
                return self.item(applied("sum", applied("each", applied("==", element, value), *own)), loops)
            case Node(function, (items,)) if function in _OF_LISTS:
                element, own = self._listed(items, loops)
                ranges = (self._loop(one, loops + own[:depth]) for depth, one in enumerate(own))
                return applied(function, applied("each", part(element, loops + own), *ranges))
            case Node(op, parts) if op in (*_OF_NUMBERS, *_OF_CONDITIONS):
                # Solvers round a negative quotient in another way.
                if op in ("//", "%") and any(self._may_be_negative(one, loops) for one in parts):
                    raise _NoLoop
                return applied(op, *(part(one, loops) for one in parts))
        raise _NoLoop

    def _listed(self, items: Node, loops: Loops) -> tuple[Node, Loops]:
        """A comprehension, an array or a slice, as an element and its loops."""
        if items.op == "each":
            return items.args[0], items.args[1:]
        array, *places = items.args if items.op == "index" else (items,)
        lengths, own = self._lengths(array, loops), []
        places += [_WHOLE] * (len(lengths) - len(places))
        for axis, (place, length) in enumerate(zip(places, lengths, strict=False)):
            if place.op == "slice":
                own.append(loop(next(self._indices), self._span(place, length, loops)))
                places[axis] = name(own[-1].value)
        if not own:
            raise _NoLoop
        return applied("index", array, *places), tuple(own)

    def _span(self, piece: Node, length: Node, loops: Loops) -> Node:
        """The range of a slice, which stops at the ends of its axis."""
        first, end, step = piece.args
        if first != OPEN:
            start = self._place(first, length, loops)
            first = applied("max", _ZERO, start) if first.low < 0 else start
        if end != OPEN:
            stop = self._place(end, length, loops)
            end = stop if end.low < 0 else applied("min", stop, length)
        return applied(
            "range",
            _ZERO if first == OPEN else first,
            length if end == OPEN else end,
            *[step] * (step != OPEN),
        )

    def _loop(self, one: Node, outer: Loops) -> Node:
        over, *tests = one.args
        if over.op != "range" or limits(over)[2].low < 1:
            raise _NoLoop
        span = applied("range", *(self.item(limit, outer) for limit in over.args))
        return loop(
            one.value, span, *(self.condition(test, (*outer, loop(one.value, over))) for test in tests)
        )

    def _place(self, index: Node, length: Node, loops: Loops) -> Node:
        """Solvers do not count from the end."""
        if index.op == "constant" and index.low < 0:
            return shifted(length, index.value)
        place = self.item(index, loops)
        if self._may_be_negative(index, loops):
            raise _NoLoop
        return place

    def _lengths(self, array: Node, loops: Loops) -> list[Node]:
        """Of its axes: none for a scalar, a size or a loop's index."""
        if array.op == "name" and array.value in (*self._problem.sizes, *(one.value for one in loops)):
            return []
        if array.op != "name" or not (variable := self._variables.get(array.value)):
            raise _NoLoop
        return [*map(read, variable.general.get("shape", ()))] or [*map(constant, variable.shape)]

    def _may_be_negative(self, number: Node, loops: Loops) -> bool:
        """At the problem's own size."""
        least = applied("min", _ZERO, applied("each", number, *loops))
        return expand(least, self._problem, number=True)[0].low < 0
