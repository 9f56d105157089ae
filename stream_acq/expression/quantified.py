"""The nodes that only a quantified tree has.

`name` is a variable, a size, a loop's index or a place on an axis. `index` takes an array, then a number or
a `slice` for each axis. `each` takes an element, then its loops, and a `for` takes what it runs over, then
its tests. `list`, `range`, `diagonal`, `all`, `any`, `sum`, `isqrt`, `neg` and `**` are as in Python.
"""

from collections.abc import Mapping, Sequence

from stream_acq.expression.tree import Node, applied, constant

OPEN = Node("open")  # an end or a step that a slice leaves out
LISTS = ("list", "each", "range", "diagonal")


def name(identifier: str) -> Node:
    return Node("name", value=identifier)


def word(text: str) -> Node:
    """A quoted name, which gets its code once it meets its category."""
    return Node("constant", kind="text", word=text)


def loop(index: str, over: Node, *tests: Node) -> Node:
    return applied("for", over, *tests)._replace(value=index)


def for_all(body: Node, loops: Sequence[Node]) -> Node:
    return applied("all", applied("each", body, *loops)) if loops else body


def unwrapped(root: Node) -> tuple[Node, tuple[Node, ...]]:
    """The body and the loops that `for_all` was given."""
    match root:
        case Node("all", (Node("each", (element, *outer)),)):
            body, inner = unwrapped(element)
            return body, (*outer, *inner)
    return root, ()


def limits(over: Node) -> tuple[Node, Node, Node]:
    """The first value, the end and the step of a `range`."""
    given = [constant(0)] * (len(over.args) == 1) + [*over.args, constant(1)]
    return given[0], given[1], given[2]


def shifted(node: Node, offset: int) -> Node:
    """`node + offset`, with any constant at its end taken in."""
    match node:
        case Node("constant", value=value):
            return constant(value + offset)
        case Node("+" | "-" as sign, (rest, Node("constant", value=value))):
            node, offset = rest, offset + (value if sign == "+" else -value)
        case Node("-", (left, right)):
            return applied("-", shifted(left, offset), right)
    return applied("+" if offset > 0 else "-", node, constant(abs(offset))) if offset else node


def names_in(*roots: Node) -> list[str]:
    """In order of first appearance, with the indices of loops."""
    return list(dict.fromkeys(n.value for root in roots for n in root.walk() if n.op in ("name", "for")))


def renamed(node: Node, meanings: Mapping[str, Node]) -> Node:
    """With a tree in place of each name. A loop's index can only be given another name."""
    if node.op == "name":
        return meanings.get(node.value, node)
    value = meanings[node.value].value if node.op == "for" and node.value in meanings else node.value
    return node._replace(args=tuple(renamed(part, meanings) for part in node.args), value=value)
