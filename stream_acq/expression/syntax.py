"""From text to a quantified tree. Python's parser reads the text, and nothing is executed."""

import ast
import re
from collections.abc import Iterable, Iterator

from bn_batch.common.errors import InputError
from stream_acq.expression import quantified
from stream_acq.expression.tree import ACROSS_ROWS, Node, applied, constant

MAX_LENGTH = 1_000_000
MAX_NESTING = 50

_OPERATORS: dict[type, str] = {ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"}
_OPERATORS |= {ast.Pow: "**", ast.Not: "not", ast.USub: "neg", ast.And: "and", ast.Or: "or"}
_OPERATORS |= {ast.Lt: "<", ast.LtE: "<=", ast.Eq: "==", ast.NotEq: "!=", ast.GtE: ">=", ast.Gt: ">"}
_OF_LISTS = ("all", "alldifferent", "any", "list", "max", "min", "sum", *ACROSS_ROWS)
_ARGUMENTS = {"abs": [1], "count": [2], "isqrt": [1], "range": [1, 2, 3]}
_FUNCTIONS = "abs, all, alldifferent, any, count, decides, isqrt, max, min, sum, timedelta and unique"
_TOO_DEEP = f"it nests more than {MAX_NESTING} deep"
# Python's parser recurses once for each `+`, so the middle of a long sum reaches it as a list.
_LONG_SUM = re.compile(r"(?<=[\w\]]) \+ ((?:\w+(?:\[[\d,]+\])? \+ ){100,})")


def read(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise InputError(f"it is longer than {MAX_LENGTH:,} characters")
    source = _LONG_SUM.sub(lambda run: f" + sum([{run[1].replace(' +', ',')}]) + ", text.strip())
    try:
        syntax = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise InputError(f"it is not a Python expression ({error.args[0]})") from None
    except RecursionError, MemoryError:
        raise InputError(_TOO_DEEP) from None
    return _tree(syntax, 1)


def _tree(syntax: ast.expr | None, depth: int) -> Node:
    if depth > MAX_NESTING:
        raise InputError(_TOO_DEEP)
    match syntax:
        case ast.Name(id=name):
            return quantified.name(name)
        case ast.Constant(value=int(value) | float(value)):
            return constant(value)
        case ast.Constant(value=str(name)):
            return quantified.word(name)
        case ast.Subscript(value=array, slice=ast.Tuple(elts=indices)):
            return _of("index", [array, *indices], depth)
        case ast.Subscript(value=array, slice=index):
            return _of("index", [array, index], depth)
        case ast.BinOp(op=ast.Add()):
            addends = []
            while isinstance(syntax, ast.BinOp) and isinstance(syntax.op, ast.Add):
                addends.append(syntax.right)
                syntax = syntax.left
            return _of("+", [syntax, *reversed(addends)], depth)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _of(_OPERATORS[type(op)], [left, right], depth)
        case ast.Compare():
            first, *others = _comparisons(syntax, depth + 1)
            return applied("and", first, *others) if others else first
        case ast.BoolOp(op, values):
            return _of(_OPERATORS[type(op)], values, depth)
        case ast.UnaryOp(ast.USub(), ast.Constant(value=int(value) | float(value))):
            return constant(0 - value)
        case ast.UnaryOp(ast.UAdd(), operand):
            return _of("+", [ast.Constant(0), operand], depth)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _of(_OPERATORS[type(op)], [operand], depth)
        case ast.Call(ast.Name(id="timedelta"), [], parts):
            amounts = _of("timedelta", [part.value for part in parts], depth)
            return amounts._replace(names=tuple(str(part.arg) for part in parts))
        case ast.Call(ast.Name(id=name), [_, *_] as args, []):
            return _call(name, args, depth)
        case ast.Call(ast.Attribute(items, "count" | "sum" as name), args, []):
            return _call(name, [items, *args], depth)
        case ast.Call(ast.Attribute(array, "diagonal"), [] | [_] as offset, []):
            return _of("diagonal", [array, *offset], depth)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return _of("list", items, depth)
        case ast.GeneratorExp(element, loops) | ast.ListComp(element, loops):
            nested = [_loop(loop, own) for own, loop in enumerate(loops, depth)]
            return applied("each", _tree(element, depth + 1), *nested)
        case ast.Slice(lower, upper, step):
            return _of("slice", [lower, upper, step], depth)
        case None:
            return quantified.OPEN
    raise InputError(f"{type(syntax).__name__} is not allowed: use arithmetic, comparisons, {_FUNCTIONS}")


def _of(op: str, parts: Iterable[ast.expr | None], depth: int) -> Node:
    return applied(op, *[_tree(part, depth + 1) for part in parts])


def _call(name: str, args: list[ast.expr], depth: int) -> Node:
    if name not in _OF_LISTS and len(args) not in _ARGUMENTS.get(name, ()):
        raise InputError(f"cannot call {name} with {len(args)} arguments: the functions are {_FUNCTIONS}")
    if name in ACROSS_ROWS and depth > 1:
        raise InputError(f"{name} looks across rows, so it cannot be a part of a longer expression")
    return _of(name, args, depth)


def _loop(loop: ast.comprehension, depth: int) -> Node:
    if not isinstance(loop.target, ast.Name):
        raise InputError("a loop takes one name")
    return quantified.loop(loop.target.id, *_of("for", [loop.iter, *loop.ifs], depth).args)


def _comparisons(syntax: ast.Compare, depth: int) -> Iterator[Node]:
    left = _tree(syntax.left, depth)
    for op, operand in zip(syntax.ops, syntax.comparators, strict=True):
        if type(op) in _OPERATORS:
            test = applied(_OPERATORS[type(op)], left, left := _tree(operand, depth))
        elif isinstance(op, ast.In | ast.NotIn):
            test = applied("in", left, _tree(operand, depth))
        elif isinstance(operand, ast.Constant) and operand.value is None:
            test = applied("missing", left)
        else:
            raise InputError("compare with == or !=, and keep `is` for `is None`")
        yield applied("not", test) if isinstance(op, ast.NotIn | ast.IsNot) else test
