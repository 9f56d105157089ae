"""Adds to an engine's findings what its solutions show about whole arrays and groups of flags."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.bias.catalogue import Wording
from stream_acq.expression import Expression, Parser
from stream_acq.expression.printing import written
from stream_acq.expression.quantified import for_all, name, names_in
from stream_acq.expression.syntax import read
from stream_acq.expression.tree import Node, applied, constant, is_worded
from stream_acq.problem import Problem
from stream_acq.sequential.auto.diagnosis import TOO_FEW, UNEXPLAINED
from stream_acq.sequential.auto.tuning import BUDGET, FEW, MOST_WRONG
from stream_acq.sequential.auto.window import Sample as Window
from stream_acq.sequential.engine import Engine
from stream_acq.sequential.findings import Constraint, Findings, General
from stream_acq.sizes.grounding import instances_of
from stream_acq.sizes.groups import groups_in
from stream_acq.sizes.selection import Chosen, Selection
from stream_acq.sizes.skeleton import SizedSolutions, Skeleton, is_countable

# With more distinct solutions the bias finds each instance by itself, and can tell a limit from a thin tail.
FEW_SOLUTIONS = 256
_BEYOND_THE_BIAS = ("agreement", "inverse", "pairs", "product", "summary")
_FORMS = 300  # about how many kinds of constraint the default bias weighs as a whole


class OneSize:
    """What was learned at one size. `given` are the numbers that its file names."""

    def __init__(
        self, problem: Problem, findings: Findings, window: Window | None, given: Mapping[str, int]
    ) -> None:
        self.problem, self.findings, self.window, self.given = problem, findings, window, given
        self.parser = Parser(problem)

    def parsed(self, constraints: Iterable[Constraint]) -> Iterator[Expression]:
        expressions = (self.parser.parse(constraint.constraint) for constraint in constraints)
        return (expression for expression in expressions if not expression.across_rows)

    @cached_property
    def solutions(self) -> np.ndarray:
        """Those that the findings do not take for exceptions or wrong labels."""
        rows = self.window.solutions if self.window else np.empty((0, len(self.problem.cells)))
        broken = self.parsed(c for c in self.findings.constraints if c.r or c.exceptions)
        return rows[_passing(broken, rows)]

    @cached_property
    def sample(self) -> SizedSolutions:
        """Without what cannot be counted. It is empty if more than a few solutions have left the domains."""
        rows, (low, high, *_) = self.solutions, self.problem.bounds
        if rows.dtype.kind == "f":
            countable = np.array([is_countable(cell.variable) for cell in self.problem.cells])
            fits = (((rows >= low) & (rows <= high) & (rows == np.floor(rows))) | ~countable).all(axis=1)
            rows = np.where(countable, rows, 0)[fits & (np.count_nonzero(~fits) <= BUDGET * len(rows))]
        return SizedSolutions(self.problem, rows, self.given)


def one_size(engines: Sequence[Engine], given: Mapping[str, int] | None = None) -> OneSize:
    """Of the shards of one problem. Nothing is added to a bias or a published rule that the user chose."""
    first = min(engines, key=lambda engine: engine.examples)
    problem, families = first.problem, [table["family"] for table in first.problem.bias]
    suits = any(variable.shape or variable.kind == "bool" for variable in problem.variables)
    window = first.window() if suits and first.solutions and "default" in (families or ["default"]) else None
    return OneSize(problem, Engine.merged_findings(engines), window, given or {})


class _Stated(NamedTuple):
    rule: Chosen
    tree: Node  # in the user's names
    constraint: Constraint


def completed(learned: OneSize) -> Findings:
    """With further provisional constraints, and with the rules that can be carried to another size."""
    if not len(learned.solutions):
        return learned.findings
    started, findings = time.perf_counter(), learned.findings
    added = {constraint.constraint: constraint for constraint in _groups(learned)}
    if any(variable.shape for variable in learned.problem.variables) and len(learned.sample.rows):
        skeleton, selection, stated, findings = _selected([learned])
        if stated and len(learned.solutions) < FEW:
            findings.constraints = list(_not_explained(learned, selection))
        elif len(learned.solutions) < FEW and all(
            _restates_domain(c, learned.problem) for c in findings.constraints
        ):
            findings.constraints = []
        known = {constraint.constraint for constraint in findings.constraints}
        sizes, used = _sizes_of(skeleton, stated), list[Chosen]()
        for rule, root, general in (one for one in stated if _adds(one.rule, learned)):
            own = list(instances_of(root, general, replace(learned.problem, sizes=sizes)))
            if new := {c.constraint: c for c in own if c.constraint not in known}:
                added, used = new | added, [*used, rule]
        if stated:
            scalars = [c for c in _on_fixed_cells([learned]) if not _has_constant(c, learned)]
            findings.general = General(
                sizes, skeleton.outlines(), [one.constraint for one in stated] + scalars
            )
        findings.notes = _notes(findings.notes, used, [one.rule for one in stated], skeleton)
    known = {constraint.constraint for constraint in findings.constraints}
    if new_ones := [constraint for text, constraint in added.items() if text not in known]:
        findings = msgspec.structs.replace(findings, constraints=findings.constraints + new_ones)
        if findings.non_solutions and (findings.unexplained or len(learned.solutions) < FEW):
            _explain(findings, [(learned, learned.parsed(findings.constraints))])
    findings.seconds += time.perf_counter() - started
    return findings


def across_sizes(each_size: Sequence[OneSize]) -> tuple[Problem, Findings]:
    """The rules that hold at every size, with the largest problem."""
    started, each_size = (
        time.perf_counter(),
        sorted(each_size, key=lambda learned: len(learned.problem.cells)),
    )
    if any(learned.findings.solutions and not learned.window for learned in each_size):
        raise InputError(
            "examples of several sizes need arrays, the default bias and the rule auto: "
            "leave out --bias and --rule, or learn one size at a time"
        )
    if not (solved := [learned for learned in each_size if len(learned.sample.rows)]):
        raise InputError("there is no whole solution to learn from, at any size")
    skeleton, _, stated, findings = _selected(solved)
    findings.constraints = [one.constraint for one in stated] + _on_fixed_cells(solved)
    for total in ("examples", "solutions", "non_solutions", "repeats", "seconds"):
        setattr(findings, total, sum(getattr(learned.findings, total) for learned in each_size))
    findings.near, findings.suspects, findings.noise, findings.flag_rate = [], [], None, None
    rules = [one.rule for one in stated]
    findings.notes = _notes([], rules, rules, skeleton)
    findings.notes.append("A rule that holds at one size only is left out: learn that size alone to see it.")
    problems = [
        replace(learned.problem, sizes=_sizes_of(skeleton, stated, n)) for n, learned in enumerate(solved)
    ]
    parsed = [OneSize(problem, findings, None, {}).parsed(findings.constraints) for problem in problems]
    _explain(findings, list(zip(solved, parsed, strict=True)))
    findings.seconds += time.perf_counter() - started
    return General(problems[-1].sizes, skeleton.outlines(), []).problem_like(solved[-1].problem), findings


def _selected(each_size: Sequence[OneSize]) -> tuple[Skeleton, Selection, list[_Stated], Findings]:
    """Also a copy of the last one's findings, which tells of the search."""
    skeleton, findings = Skeleton([learned.sample for learned in each_size]), each_size[-1].findings
    selection = Selection(skeleton, each_size[-1].problem.test.error_rate)
    latest, stated = sum(learned.findings.examples for learned in each_size) - 1, []
    for rule in selection.rules:
        guards = [applied("!=", name(size), constant(skeleton.sizes[size].seen[-1])) for size in rule.only]
        body, loops = rule.part
        root = skeleton.spelt(for_all(applied("or", *guards, body) if guards else body, loops))
        scope = [term.variable.name for term in skeleton.terms if term.name in names_in(body)]
        wording = written(root), rule.family, rule.relation or "holds", scope
        stated.append(_Stated(rule, root, _provisional(wording, latest, rule.evidence, rule.instances)))
    left_out = [f"{family} on whole arrays" for family in sorted(selection.too_large)]
    return (
        skeleton,
        selection,
        stated,
        msgspec.structs.replace(findings, left_out=findings.left_out + left_out),
    )


def _provisional(wording: Wording, example: int, nats: float, trials: int) -> Constraint:
    weight = round(math.log(trials + 1), 4)  # Laplace's rule of succession, against even odds
    return Constraint(*wording, "provisional", example, 0, 0, round(nats, 4), weight, 0.0, trials=trials)


def _sizes_of(skeleton: Skeleton, stated: Sequence[_Stated], place: int = -1) -> dict[str, int]:
    """The axes, and those of the given numbers that are used."""
    named = skeleton.sizes_in(
        *(one.rule.part.body for one in stated), *(read(t.high) for t in skeleton.terms)
    )
    used = skeleton.of_source("axis") + [size for size in skeleton.of_source("given") if size in named]
    return {skeleton.spelt_text(size): skeleton.sizes[size].seen[place] for size in used}


def _adds(rule: Chosen, learned: OneSize) -> bool:
    """With many solutions, only if it refuses a decoy that the findings let through."""
    if len(learned.solutions) < FEW_SOLUTIONS:
        return True
    if rule.is_limit and rule.family not in _BEYOND_THE_BIAS:
        return False
    countable = np.array([is_countable(cell.variable) for cell in learned.problem.cells])
    decoys = rule.witnesses if countable.all() else np.where(countable, rule.witnesses, np.nan)
    return bool(_passing(learned.parsed(learned.findings.constraints), decoys).any())


def _not_explained(learned: OneSize, selection: Selection) -> Iterator[Constraint]:
    """Without the engine's guesses on arrays that are only likely because of the rules on whole arrays.

    It weighs like constraints together, so those of one form stay or go together here too.
    """
    arrays = {cell.name for cell in learned.problem.cells if cell.position and is_countable(cell.variable)}
    forms: dict[tuple, list[Constraint]] = defaultdict(list)
    for constraint in learned.findings.constraints:
        guess = constraint.status == "provisional" and constraint.family not in ("presence", "membership")
        if guess and len(constraint.scope) > 1 and arrays.intersection(constraint.scope):
            forms[_without_indices(learned.parser.parse(constraint.constraint), learned.problem)].append(
                constraint
            )
        else:
            yield constraint
    assert learned.window
    unexplained = learned.window.non_solutions[selection.allows(np.nan_to_num(learned.window.non_solutions))]
    for alike in forms.values():
        expressions = list(learned.parsed(alike))

        def violations(rows: np.ndarray, expressions: list[Expression] = expressions) -> np.ndarray:
            return sum((~expression.holds(rows) for expression in expressions), np.zeros(len(rows), int))

        if violations(unexplained).any() or selection.adds(violations, _FORMS):
            yield from alike


def _without_indices(expression: Expression, problem: Problem) -> tuple:
    return tuple(
        problem.cells[expression.cells[n.value]].variable.name
        if n.op == "cell"
        else (n.op, n.value, len(n.args))
        for n in expression.form.tree.walk()
    )


def _restates_domain(constraint: Constraint, problem: Problem) -> bool:
    """Such bounds serve the other rules. By themselves they say only what the list of variables does."""
    match read(constraint.constraint):
        case Node("<=" | ">=" as relation, (Node("index"), Node("constant", kind="int", value=end))):
            ends = [v.low if relation == ">=" else v.high for v in problem.variables]
            return constraint.status == "provisional" and end in ends
    return False


def _has_constant(constraint: Constraint, learned: OneSize) -> bool:
    """A number or a time, which may depend on the size."""
    nodes = learned.parser.parse(constraint.constraint).form.tree.walk()
    return any(node.op == "constant" and not is_worded(node) for node in nodes)


def _passing(expressions: Iterable[Expression], rows: np.ndarray) -> np.ndarray:
    places, passing = np.arange(len(rows)), np.zeros(len(rows), bool)
    for expression in expressions:
        if not len(places):
            break
        if not (holds := expression.holds(rows)).all():
            rows, places = rows[holds], places[holds]
    passing[places] = True
    return passing


def _groups(learned: OneSize) -> Iterator[Constraint]:
    problem, latest = learned.problem, learned.findings.examples - 1
    for text, cells, nats in groups_in(problem, learned.solutions, problem.test.error_rate):
        scope = [problem.cells[cell].name for cell in cells]
        yield _provisional((text, "sum", "==", scope), latest, nats, len(learned.solutions))


def _on_fixed_cells(each_size: Sequence[OneSize]) -> list[Constraint]:
    """The constraints on scalars alone that every size has."""
    scalars = {variable.name for variable in each_size[-1].problem.variables if not variable.shape}
    if not scalars:
        return []
    found = [
        {c.constraint: c for c in [*_groups(learned), *learned.findings.constraints]} for learned in each_size
    ]
    shared = (constraint for text, constraint in found[-1].items() if all(text in own for own in found))
    return [constraint for constraint in shared if scalars.issuperset(constraint.scope)]


def _explain(findings: Findings, models: Sequence[tuple[OneSize, Iterable[Expression]]]) -> None:
    """Count again the non-solutions that break no constraint."""
    windows = [(learned.window, expressions) for learned, expressions in models if learned.window]
    passing = [w.non_solution_examples[_passing(expressions, w.non_solutions)] for w, expressions in windows]
    findings.unexplained = sum(map(len, passing))
    findings.suspects = [s for s in findings.suspects if s.solution or s.example in passing[0]]
    findings.notes = [note for note in findings.notes if not note.endswith(UNEXPLAINED)]
    share = findings.unexplained / max(sum(len(window.non_solutions) for window, _ in windows), 1)
    findings.notes += [f"The evidence is weak: {share:.0%} {UNEXPLAINED}"] * (share > MOST_WRONG)


def _notes(
    notes: list[str], rules: Sequence[Chosen], everything: Sequence[Chosen], skeleton: Skeleton
) -> list[str]:
    said = []
    if rules:
        solutions, places = sum(len(s.rows) for s in skeleton.samples), sum(rule.instances for rule in rules)
        said.append(
            f"The provisional rules on whole arrays rest on {'only ' * (solutions < FEW_SOLUTIONS)}"
            f"{solutions:,} distinct solution{'s' * (solutions > 1)}"
            f"{f' of {len(skeleton.samples)} sizes' * (len(skeleton.samples) > 1)}, "
            f"in which they hold at {places:,} place{'s' * (places > 1)} in all."
        )
        notes = [note for note in notes if not note.endswith(TOO_FEW)]
    used = skeleton.sizes_in(*(rule.part.body for rule in everything))
    roots = [skeleton.sizes[side].seen for side in skeleton.of_source("side")]
    spare = [
        size
        for size in skeleton.of_source("given")
        if size not in used and skeleton.sizes[size].seen not in roots
    ]
    if spare:
        said.append(f"No rule was found that uses {', '.join(map(skeleton.spelt_text, spare))}.")
    return said + notes
