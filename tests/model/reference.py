"""Random constraints, and their meaning by Python's own `eval`."""

import ast
import dataclasses
import itertools
import random

import numpy as np

from stream_acq.bias.families import build_bias
from stream_acq.model import Model
from stream_acq.problem import Problem, Variable
from stream_acq.sequential.findings import Constraint, Findings

RELATIONS = ["<", "<=", "==", "!=", ">=", ">"]
MIXED = Problem(
    "mixed",
    (
        Variable("x", "int", -3, 2, (2,)),
        Variable("k", "int", 1, 3),
        Variable("on", "bool", shape=(2,)),
        Variable("c", "category", values=("red", "dark 2", 'a"b'), shape=(2,)),
    ),
)
SMALL = [
    Problem("vector", (Variable("x", "int", 1, 5, (5,)),)),
    Problem("signed", (Variable("x", "int", -2, 3, (4,)),)),
    Problem("wide", (Variable("x", "int", -4, 13, (3,)),)),
    Problem("square", (Variable("x", "int", 0, 2, (3, 3)),)),
    Problem("board", (Variable("x", "bool", shape=(3, 4)),)),
    Problem("bits", (Variable("x", "int", 0, 1, (9,)),)),
    Problem("roster", (Variable("x", "category", values=("day", "night", "off"), shape=(2, 4)),)),
    Problem("scalars", tuple(Variable(name, "int", low, low + 4) for low, name in enumerate("abcd"))),
    MIXED,
]


def model_of(problem, texts, provisional=()):
    constraints = [
        Constraint(
            text,
            "test",
            "",
            [],
            "provisional" if text in provisional else "accepted",
            0,
            0,
            0,
            1.0,
            2.0 + i,
            -0.1 * i,
        )
        for i, text in enumerate(texts)
    ]
    counts = dict.fromkeys(["examples", "solutions", "non_solutions", "candidates", "seconds"], 0)
    return Model(problem, Findings(rule="auto", bias={}, left_out=[], constraints=constraints, **counts))


def all_rows(problem):
    domains = [range(cell.variable.low, cell.variable.high + 1) for cell in problem.cells]
    return np.array(list(itertools.product(*domains)), problem.dtype)


def _flat(items):
    return [
        x
        for item in items
        for x in (_flat(item) if np.iterable(item) and not isinstance(item, str) else [item])
    ]


FUNCTIONS = {
    "alldifferent": lambda *items: len(set(flat := _flat(items))) == len(flat),
    "count": lambda items, value: _flat([items]).count(value),
    "sum": lambda *items: sum(_flat(items)),
    "min": lambda *items: min(_flat(items)),
    "max": lambda *items: max(_flat(items)),
}


def environment(problem, row):
    names = dict(FUNCTIONS)
    for variable in problem.variables:
        codes = row[problem.columns[variable.name]]
        values = np.array(variable.values, object)[codes.astype(int)] if variable.values else codes
        if not variable.values:
            values = values.astype({"int": int, "bool": bool, "real": float}[variable.kind]).astype(object)
        names[problem.symbols[variable.name]] = values if variable.shape else np.array(values, object).item()
    return names


def accepted_by(texts, problem, rows, **extra):
    codes = [compile(text, "constraint", "eval") for text in texts]
    names = (environment(problem, row) | extra for row in rows)
    return np.array([all(eval(code, scope) for code in codes) for scope in names], bool)


def loosened(problem):
    """The problem as it would be inferred from data."""
    return Problem(problem.name, tuple(dataclasses.replace(v, inferred=True) for v in problem.variables))


def unseen_rows(problem, seed, count, share=0.12):
    """Rows with some cells missing, and some just outside their domains."""
    rng, columns = np.random.default_rng(seed), []
    for cell in problem.cells:
        v = cell.variable
        others = [v.code("new"), v.code("newer")] if v.values else [v.low - 1, v.high + 1, v.high + 200]
        odd = rng.choice([np.nan, np.nan] + ([] if v.kind == "bool" else others), count)
        columns.append(np.where(rng.random(count) < share, odd, rng.integers(v.low, v.high + 1, count)))
    return np.column_stack(columns)


def verdict(text, problem, row):
    """True, False, or None for unknown: a loop over Python's own syntax tree, with SQL's rules for None."""
    cells = {}
    for cell, code in zip(problem.cells, row.tolist(), strict=True):
        v = cell.variable
        names = {v.code(name): name for name in (*v.values, "new", "newer")} if v.values else {}
        cells[cell.symbol] = None if code != code else names.get(code, code)

    def both(parts, deciding=False):
        parts = [None if part is None else bool(part) for part in parts]
        return deciding if deciding in parts else None if None in parts else not deciding

    def apply(template, *parts):
        try:
            return None if None in _flat(parts) else eval(template.format(*map(repr, parts)), dict(FUNCTIONS))
        except ZeroDivisionError:
            return None

    def compare(op, a, b):
        if isinstance(op, ast.Is | ast.IsNot):
            return (a is None) == isinstance(op, ast.Is)
        return apply(ast.unparse(ast.Compare(ast.Name("{}"), [op], [ast.Name("{}")])), a, b)

    def value(node):
        match node:
            case ast.Constant():
                return node.value
            case ast.Name() | ast.Subscript():
                name = ast.unparse(node).replace(" ", "")
                return (
                    cells[name]
                    if name in cells
                    else [v for k, v in cells.items() if k.startswith(f"{name}[")]
                )
            case ast.List() | ast.Tuple():
                return [*map(value, node.elts)]
            case ast.BoolOp():
                return both(map(value, node.values), isinstance(node.op, ast.Or))
            case ast.Compare():
                sides = [*map(value, [node.left, *node.comparators])]
                return both(map(compare, node.ops, sides, sides[1:], strict=False))
            case ast.UnaryOp():
                return apply(ast.unparse(ast.UnaryOp(node.op, ast.Name("({})"))), value(node.operand))
            case ast.BinOp():
                blank = ast.BinOp(ast.Name("({})"), node.op, ast.Name("({})"))
                return apply(ast.unparse(blank), value(node.left), value(node.right))
            case ast.Call(func=ast.Attribute()):
                return apply("{}.count({})", value(node.func.value), value(node.args[0]))
        items = [*map(value, node.args)]
        if node.func.id == "alldifferent":
            return both(apply("{} != {}", *pair) for pair in itertools.combinations(_flat(items), 2))
        return apply(node.func.id + "(*{})", items)

    return both([value(ast.parse(text, mode="eval").body)])


def random_number(rng, depth):
    if depth == 0:
        return rng.choice(["x[0]", "x[1]", "x[0]", "x[1]", "k", "on[0]", "on[1]", str(rng.randint(-3, 4))])
    a, b = (random_number(rng, rng.randrange(depth)) for _ in "ab")
    divisor = rng.choice(["2", "3", "-2", "k", "(0 - k)"])
    return rng.choice(
        [
            *(f"({a} {op} {b})" for op in "+-*"),
            *(f"({a} {op} {divisor})" for op in ("//", "%")),
            *(f"{name}({a}, {b})" for name in ("min", "max")),
            f"abs({a})",
            f"(-{a})",
            "sum(x)",
            f"sum([{a}, {b}, k, on[1]])",
            f"[x[0], x[1], k].count({rng.choice([a, '1'])})",
            '[c[0], c[1]].count("red")',
            f"({random_condition(rng, depth - 1)})",
        ]
    )


def random_condition(rng, depth, presence=False):
    a, b = (random_number(rng, rng.randint(0, depth)) for _ in "ab")
    relation, equality = rng.choice(RELATIONS), rng.choice(["==", "!="])
    choices = [f"{a} {relation} {b}"] * 6 + [
        f"{a} / 4 {relation} 0.5 * {b} - 0.25",
        f"{a} <= k < {b}",
        f"{a} in [0, 2]",
        f"alldifferent({a}, {b}, k)",
        f"c[0] {equality} c[1]",
        f"c[1] {equality} {rng.choice(MIXED.variables[-1].values)!r}",
        rng.choice(["on[0]", "not on[1]"]),
    ]
    if presence:
        x, y = rng.sample(["x[0]", "x[1]", "k", "on[0]", "c[0]"], 2)
        choices += [f"{x} is None", f"{x} is not None", f"({x} is None) == ({y} is None)"]
        choices += [f'({x} is None) == (c[1] == "red")', 'c[0] not in ["red", "new"]']
    if depth:
        p, q = (random_condition(rng, depth - 1, presence) for _ in "pq")
        choices += [f"({p}) or ({q})", f"({p}) or not ({q})", f"({p}) and ({q})", f"not ({p})"]
    return rng.choice(choices)


def random_expressions(seed, count):
    """Expressions on MIXED that some one assignment satisfies."""
    rng = random.Random(seed)
    witness = rng.choice(all_rows(MIXED))[None]
    texts = (random_condition(rng, 2) for _ in itertools.count())
    return list(itertools.islice((text for text in texts if accepted_by([text], MIXED, witness)[0]), count))


def random_learned(problem, seed):
    """Part of what the default bias holds true of a few solutions, which tend to share some structure."""
    rng = np.random.default_rng(seed)
    rows = all_rows(problem)
    for _ in range(rng.integers(5)):
        cells = rng.permutation(rows.shape[1])[: rng.integers(2, 5)]
        ordered = np.sort(rows[:, cells] + rng.integers(-1, 2) * cells)
        keep = [
            (np.diff(ordered) > 0).all(axis=1),
            (np.diff(rows[:, np.sort(cells)]) >= rng.integers(2)).all(axis=1),
            rows[:, cells[0] : cells[0] + 4].sum(axis=1)
            == rows[len(rows) // 2, cells[0] : cells[0] + 4].sum(),
        ][rng.choice([0, 0, 1, 2])]
        rows = rows[keep] if keep.any() else rows
    rows = rng.permutation(rows)[: rng.choice([2, 4, 10, 40, 200])]
    bias = build_bias(problem)
    candidates = model_of(problem, [text for text, *_ in bias.describe(np.arange(bias.size))]).expressions
    true = [expression.text for expression in candidates if expression.holds(rows).all()]
    share = rng.choice([0.03, 0.1, 0.3, 1])
    return [text for text in true if rng.random() < share]
