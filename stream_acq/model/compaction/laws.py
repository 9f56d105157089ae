"""What compaction may assume of a cell: what is declared or learned, and never what was merely seen."""

import math
from collections.abc import Container

from stream_acq.expression import Form, tree
from stream_acq.expression.tree import ARITHMETIC, Node

_WIDEST = 2**64  # past every integer and code, yet exact in sums, as infinity is not


def widened(node: Node, slots: Container[int]) -> Node:
    """With bounds that hold wherever the inferred cells in `slots` go."""
    if not node.inferred:
        return node
    if node.op == "cell":
        reach = math.inf if node.kind == "real" else _WIDEST
        return node._replace(low=-reach, high=reach) if node.value in slots else node
    node = node._replace(args=tuple(widened(part, slots) for part in node.args))
    if node.op not in (*ARITHMETIC, "abs", "min", "max"):
        return node
    low, high = tree.bounds(node.op, node.args)
    return node._replace(low=low, high=high)


def is_opaque(root: Node) -> bool:
    """Whether it takes no part in compaction: it looks across rows, or could divide by zero."""
    return root.op in tree.ACROSS_ROWS or Form(widened(root, range(root.size))).may_divide_by_zero


def reads_every_cell(root: Node) -> bool:
    """Whether only a row in which all its cells are present can break it."""
    literals = root.args if root.op == "or" else (root,)
    return not any(n.op in ("and", "or", "alldifferent", "missing") for part in literals for n in part.walk())
