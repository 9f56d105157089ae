"""Drop a clause when one of its literals is known to hold, or unit propagation refutes its negation."""

from collections import defaultdict

import numpy as np

from stream_acq.expression import Expression, Form
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.terms import Rule, Terms

MAX_VALUES = 62
BUDGET = 300_000  # clauses visited in all, after which the rest are kept

Clause = list[tuple[int, int]]  # each cell, with the bits of the values that satisfy the clause


def drop_satisfied_clauses(rules: list[Rule], absorbed: list[Rule], terms: Terms) -> None:
    known = {rule.term: rule.values for rule in absorbed + [rule for rule in rules if rule.live]}
    literals: dict[Form, list[Form]] = {}
    for rule in rules:
        _, form, cells = rule.expression
        if form not in literals:
            parts = form.tree.args if form.tree.op == "or" else ()
            # Literals on one cell with few values are left to propagation.
            literals[form] = [] if _literals(form, len(cells)) else [Form(part) for part in parts]
        for literal in literals[form] if rule.live else ():
            part = terms.rule(Expression("", literal, cells), 0)
            if (
                part.term
                and part.term in known
                and all(sets.covers(part.values, *v) for v in known[part.term])
            ):
                rule.live = False


def drop_implied_clauses(rules: list[Rule], terms: Terms) -> None:
    literals: dict[Form, list[int]] = {}
    clauses: dict[Rule, Clause] = {}
    for rule in rules:
        _, form, cells = rule.expression
        if rule.live and len(cells) > 1:
            if form not in literals:
                literals[form] = _literals(form, len(cells))
            if literals[form]:
                clauses[rule] = list(zip(cells, literals[form], strict=True))
    watching = defaultdict(list)
    for rule, clause in clauses.items():
        for cell, bits in clause:
            watching[cell].append((rule, bits, clause))
    domains = {cell: _domain_bits(cell, terms) for cell in watching}

    budget = BUDGET
    for tested in sorted(clauses, key=lambda rule: (-len(clauses[rule]), -rule.place)):
        tested.live = False
        left = {cell: domains[cell] & ~bits for cell, bits in clauses[tested]}
        queue, refuted = list(left), False
        while queue and not refuted and budget > 0:
            changed = queue.pop()
            budget -= len(watching[changed])
            for rule, satisfying, clause in watching[changed]:
                if satisfying & left[changed] or not rule.live:
                    continue
                possible = [(cell, bits) for cell, bits in clause if bits & left.get(cell, domains[cell])]
                if not possible:
                    refuted = True
                    break
                (cell, bits), *others = possible
                if not others and (values := left.get(cell, domains[cell])) & ~bits:
                    left[cell] = values & bits
                    queue.append(cell)
        tested.live = not refuted


def _literals(form: Form, size: int) -> list[int]:
    """For each slot, the bits of the values that make the form true. Empty unless the form is a clause."""
    root = form.tree
    if root.op in ("<=", ">=") and all(
        side.op == "cell" and (side.low, side.levels) == (0, 2) for side in root.args
    ):
        return [0b01, 0b10] if root.op == "<=" else [0b10, 0b01]
    literals = [0] * size
    for literal in root.args if root.op == "or" else ():
        cell, *others = {node for node in literal.walk() if node.op == "cell"}
        if others or cell.levels > MAX_VALUES:
            return []
        holds = Form(literal).evaluate({cell.value: np.arange(cell.low, cell.high + 1)}.__getitem__)
        literals[cell.value] |= sum(1 << int(place) for place in np.flatnonzero(holds))
    return literals if root.op == "or" else []


def _domain_bits(cell: int, terms: Terms) -> int:
    low = terms.bases[cell][0].tree.low
    return sum(1 << (value - low) for value in sets.members(terms.domains[cell]))
