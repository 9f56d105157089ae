"""Drop a clause when one of its literals is known to hold, or unit propagation refutes its negation.

A literal confines a term. The literals cut each term's line into segments, and a set of segments is the
bits of an integer. The lowest bit stands for a missing value, which passes all but `is not None`.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product

from stream_acq.expression import Expression, Form, tree
from stream_acq.expression.tree import Node
from stream_acq.model.compaction import values as sets
from stream_acq.model.compaction.terms import LinearTerm, Pending, Terms
from stream_acq.model.compaction.values import Values

BUDGET = 300_000  # clauses visited in all, after which the rest are kept
MAX_CHOICE = 40  # Booleans in a sum that is opened into clauses
_MISSING = 1
_FALSE, _TRUE = ((0, 0),), ((1, 1),)
_AT_MOST_ONE = ((-math.inf, 1),)

Literal = tuple[LinearTerm, Values, bool]  # the values that pass, and whether a missing one does
CodedClause = list[tuple[int, int]]  # each term's number, with the bits that pass


class ClauseSet:
    def __init__(
        self, rules: list[Pending], facts: Iterable[tuple[Pending, list[Literal]]], terms: Terms
    ) -> None:
        """`facts` are clauses that follow from rules which are not clauses themselves."""
        self.terms = terms
        self._forms: dict[Form, list[list[Form]]] = {}
        written = [(rule, clause) for rule in rules for clause in self._read(rule.expression)]
        self._tested = dict.fromkeys(rule for rule, _ in written)
        if written or any(rule.values == _FALSE and len(rule.term) > 2 for rule in rules):
            choices = [(rule, clause) for rule in rules for clause in _of_choice(rule, terms)]
            # "At most one" says no more than its clauses do.
            self._tested |= dict.fromkeys(rule for rule, _ in choices if rule.values == _AT_MOST_ONE)
            written += [*facts, *choices]
        cuts: dict[LinearTerm, set[float]] = defaultdict(lambda: {-math.inf})
        literals = {literal for _, clause in written for literal in clause}
        for term, values, _ in literals:
            real = any(terms.is_real(base) for base, _ in term)
            cuts[term].update(end for low, high in values for end in (low, sets.after(high, real)))
        self._cuts = {term: sorted(ends - {math.inf}) for term, ends in cuts.items()}
        self._numbers = {term: number for number, term in enumerate(cuts)}
        coded = {one: (self._numbers[one[0]], self._bits(*one)) for one in literals}
        self._clauses: dict[Pending, list[CodedClause]] = defaultdict(list)
        for rule, clause in written:
            passing: dict[int, int] = defaultdict(int)
            for number, bits in map(coded.__getitem__, clause):
                passing[number] |= bits
            self._clauses[rule].append(list(passing.items()))

    def drop(self, given: list[Pending], budget: int) -> None:
        """The rules in `given` hold, and say what values their terms can have."""
        domains = [self._domain(term) for term in self._cuts]
        for rule in given:
            if rule.term in self._numbers and rule not in self._tested:
                domains[self._numbers[rule.term]] &= self._bits(rule.term, rule.values, True)
        watching = defaultdict(list)
        for rule, clauses in self._clauses.items() if budget else ():
            for clause in clauses if rule.live else ():
                for number, bits in clause:
                    watching[number].append((rule, bits, clause))

        def implied(tested: CodedClause) -> bool:
            nonlocal budget
            left = {number: domains[number] & ~bits for number, bits in tested}
            if not all(left.values()):
                return True
            queue = list(left)
            while queue and budget > 0:
                changed = queue.pop()
                budget -= len(watching[changed])
                for rule, passing, clause in watching[changed]:
                    if passing & left[changed] or not rule.live:
                        continue
                    possible = [(n, bits) for n, bits in clause if bits & left.get(n, domains[n])]
                    if not possible:
                        return True
                    (number, bits), *others = possible
                    if not others and (values := left.get(number, domains[number])) & ~bits:
                        left[number] = values & bits
                        queue.append(number)
            return False

        # An equivalence says two clauses in one line, so it is the last to go.
        def order(rule: Pending) -> tuple[int, ...]:
            return len(self._clauses[rule]), -len(self._clauses[rule][0]), -rule.place

        for rule in sorted((rule for rule in self._tested if rule.live), key=order):
            rule.live = False
            rule.live = not all(map(implied, self._clauses[rule]))

    def _read(self, expression: Expression) -> list[list[Literal]]:
        _, form, cells = expression
        if form not in self._forms:
            self._forms[form] = [[self.terms.form(part) for part in parts] for parts in _clausal(form.tree)]
        clauses = [[self._literal(part, cells) for part in parts] for parts in self._forms[form]]
        return clauses if all(term for clause in clauses for term, _, _ in clause) else []

    def _literal(self, form: Form, cells: tuple[int, ...]) -> Literal:
        match form.tree:
            case Node("missing", (cell,)):
                return ((cells[cell.value], 1),), (), True
            case Node("not", (Node("missing", (cell,)),)):
                return ((cells[cell.value], 1),), sets.EVERYTHING, False
        part = self.terms.rule(Expression("", form, cells), 0)
        return part.term, part.values, True

    def _domain(self, term: LinearTerm) -> int:
        terms = self.terms
        values = terms.domains[term[0][0]] if terms.is_cell(term) else (terms.bounds(term),)
        return self._bits(term, values, not all(terms.is_present(base) for base, _ in term))

    def _bits(self, term: LinearTerm, values: Values, missing: bool) -> int:
        """Of the segments that `values` touch."""
        cuts, bits = self._cuts[term], _MISSING * missing
        for low, high in values:
            bits |= (2 << bisect_right(cuts, high)) - (1 << bisect_right(cuts, low))
        return bits


def _clausal(root: Node) -> Sequence[Sequence[Node]]:
    if root.op == "or":
        return [root.args]
    if root.op not in ("<=", ">=", "==", "!=") or not all(map(_is_two_valued, root.args)):
        return []
    p, q = map(tree.condition, root.args)
    q = tree.negation(q) if root.op == "!=" else q
    forwards, backwards = (tree.negation(p), q), (p, tree.negation(q))
    return {"<=": [forwards], ">=": [backwards]}.get(root.op, [forwards, backwards])


def _is_two_valued(node: Node) -> bool:
    return node.op != "constant" and node.kind in ("bool", "int") and (node.low, node.high) == (0, 1)


def _of_choice(rule: Pending, terms: Terms) -> Iterator[list[Literal]]:
    """The clauses of "at least one" and "at most one" of some Booleans, and of `a + b + c == parent`."""
    if not (2 < len(rule.term) <= MAX_CHOICE and rule.values):
        return
    if not all(
        abs(weight) == 1 and base < terms.cell_count and terms.is_flag(base) for base, weight in rule.term
    ):
        return
    sides: list[list[LinearTerm]] = [
        [((base, 1),) for base, weight in rule.term if weight == sign] for sign in (1, -1)
    ]
    parents, cells = sorted(sides, key=len)
    if len(parents) > 1 or (parents and rule.values != _FALSE):
        return
    if parents or rule.values[0][0] >= 1:
        yield [*((parent, _FALSE, True) for parent in parents), *((cell, _TRUE, True) for cell in cells)]
    # A sum with a missing cell says nothing of the others.
    if rule.values[-1][1] <= 1 and all(terms.is_present(base) for base, _ in rule.term):
        for pair in combinations(cells, 2):
            yield [(cell, _FALSE, True) for cell in pair]
        for cell, parent in product(cells, parents):
            yield [(cell, _FALSE, True), (parent, _TRUE, True)]
