"""The model as text for people."""

import math
import statistics
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from stream_acq.expression import Expression, Parser
from stream_acq.expression.printing import printable
from stream_acq.model.across import Lookup
from stream_acq.model.contract import Statement, Topic, statements
from stream_acq.model.summary import briefly
from stream_acq.problem import Problem, Variable
from stream_acq.sequential.findings import CHANGING, Constraint, Findings

_WIDTH = 110
_PAGE = 60  # lines, past which short rules share them and near rules are cut short
_LEAST_NEAR, _LEAST_GROUPED = 12, 7  # lines
_PACKED = (Topic.COMPARISONS, Topic.VALUES)
_MOST_LISTED, _MOST_COUNTS = 10, 8


class Member(NamedTuple):
    """A constraint to be printed, with what is known of the learned ones that it states."""

    expression: Expression
    exceptions: list[tuple[int, int]]  # each count, and out of how many
    provisional: bool = False  # the accepted constraints alone do not give it
    at_most: float = 0
    evidence: float = 0

    @classmethod
    def stating(cls, expression: Expression, sources: list[Constraint], provisional: bool) -> Member:
        exceptions = [(source.exceptions, source.trials) for source in sources if source.exceptions]
        at_most = max((source.at_most or 0 for source in sources), default=0)
        return cls(
            expression, exceptions, provisional, at_most, max((s.evidence for s in sources), default=0)
        )


def describe(
    problem: Problem, findings: Findings, members: Sequence[Member], lookups: Mapping[str, Lookup] | None
) -> list[str]:
    """Without `lookups`, it lists no category or key beyond those that its rules name."""
    if unsure := all(member.provisional for member in members):
        members = [member._replace(provisional=False) for member in members]
    bound = _usual([m.at_most for m in members if not m.provisional and not m.exceptions])
    head, foot = [*_origin(problem, findings, lookups is not None), ""], [*_remarks(problem, findings, bound)]
    foot = [""] * bool(foot) + foot
    size = counted(len(briefly([member.expression for member in members], problem)), "constraint")
    head.append(
        f"Compact model ({size}{', all provisional' * unsure}):"
        if members
        else "No constraint so far: every assignment is allowed."
    )
    rules = _Rules(members, problem, lookups, bound)
    parser = Parser(problem)
    nearly = [
        Member(parser.parse(rule.constraint), [(rule.exceptions, rule.trials)]) for rule in findings.near
    ]
    near = _Rules(nearly, problem, None, bound).lines(grouped=False)
    near = ["", "Near rules, which are not enforced:"] * bool(near) + near

    room = _PAGE - len(head) - len(foot)
    body = rules.lines(grouped=True)
    if len(body) + min(len(near), _LEAST_NEAR) > room:
        body = rules.lines(grouped=True, packed=True)
    if len(near) > (most := max(_LEAST_NEAR, room - len(body))):
        near[most - 1 :] = [f"  and {len(near) - most + 1:,} more: see --format json"]
    return head + body + near + foot


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def share(fraction: float) -> str:
    """To two digits, rounded up, so that a bound stays one."""
    step = 10 ** (math.floor(math.log10(fraction)) - 1) if fraction > 0 else 1
    return f"{100 * math.ceil(round(fraction / step, 9)) * step:.10f}".rstrip("0").rstrip(".") + "%"


class _Rules:
    """By topic, and the strongest first. A rule states its own bound only if that is above `bound`."""

    def __init__(
        self, members: Sequence[Member], problem: Problem, lookups: Mapping[str, Lookup] | None, bound: float
    ) -> None:
        self._members, self._bound = members, bound
        found = statements([member.expression for member in members], problem, lookups or {})
        self._statements = sorted(found, key=self._weakness)

    def lines(self, grouped: bool, packed: bool = False) -> list[str]:
        folded = self._folded(self._statements)
        if packed:
            short = (s._replace(joint="; ") if self._is_packed(s) else s for s in folded)
            folded = self._folded(short)
        topics = [topic for topic in Topic if any(statement.topic is topic for statement in folded)]
        if not grouped or len(topics) < 2 or len(folded) < _LEAST_GROUPED:
            order = sorted(folded, key=lambda statement: grouped and topics.index(statement.topic))
            return [f"  {self._line(statement)}" for statement in order]
        return [
            line
            for topic in topics
            for line in (f"  {topic.value}", *(f"    {self._line(s)}" for s in folded if s.topic is topic))
        ]

    def _weakness(self, statement: Statement) -> tuple[bool, float]:
        first = self._members[statement.members[0]]
        return (False, 0) if statement.topic is Topic.ARRAYS else (first.provisional, -first.evidence)

    def _folded(self, statements: Iterable[Statement]) -> list[Statement]:
        """Like statements of like standing share a line, as far as it has room."""
        runs: dict[object, list[Statement]] = {}
        for place, (topic, text, members, opening, joint) in enumerate(statements):
            first = self._members[members[0]]
            standing = (first.provisional, bool(first.exceptions), first.at_most > self._bound)
            lines = runs.setdefault((topic, opening, joint, standing) if joint else place, [])
            if lines and len(longer := lines[-1].text + joint + text) <= _WIDTH - 4:
                lines[-1] = Statement(topic, longer, lines[-1].members + members)
            else:
                lines.append(Statement(topic, opening + text, members))
        return [line for lines in runs.values() for line in lines]

    def _is_packed(self, statement: Statement) -> bool:
        return statement.topic in _PACKED and not self._members[statement.members[0]].exceptions

    def _line(self, statement: Statement) -> str:
        members = [self._members[place] for place in statement.members]
        remarks, bound = [], max(member.at_most for member in members)
        if unsure := sum(member.provisional for member in members):
            remarks.append(f"{unsure:,} of {len(members):,} " * (unsure < len(members)) + "provisional")
        if pairs := [pair for member in members for pair in member.exceptions]:
            counts, trials = [count for count, _ in pairs], max(trials for _, trials in pairs)
            each = (
                f"up to {max(counts):,}"
                if len(pairs) > _MOST_COUNTS
                else " + ".join(f"{n:,}" for n in counts)
            )
            remarks.append(f"{each} exception{'s' * (counts != [1])} in {trials:,}")
        if bound > self._bound and (self._bound or pairs):
            remarks.append(f"at most {share(bound)}" if bound < 1 else "no bound yet")
        return f"{statement.text}  # {'; '.join(remarks)}" if remarks else statement.text


def _usual(bounds: list[float]) -> float:
    """A bound for all the rules but those that have had far fewer trials; 0 if there is none."""
    limit = 3 * statistics.median_low(bounds or [0])
    return max((bound for bound in bounds if bound <= limit and bound < 1), default=0)


def _origin(problem: Problem, findings: Findings, with_values: bool) -> Iterator[str]:
    labels = [counted(findings.solutions, "solution"), counted(findings.non_solutions, "non-solution")]
    labels += [counted(findings.repeats, "repeat")] * bool(findings.repeats)
    examples = f"{counted(findings.examples, 'example')} ({', '.join(labels)})"
    yield printable(f"{problem.name}: learned from {examples} by the rule {findings.rule}")
    declarations = [_declaration(problem, variable, with_values) for variable in problem.variables]
    yield from _wrapped("Variables", _some(declarations, "; ", 2 * _WIDTH - 40))
    if problem.sizes:
        yield f"Sizes: any; here {', '.join(f'{name} = {size}' for name, size in problem.sizes.items())}"
    families = ", ".join(f"{family} {size:,}" for family, size in findings.bias.items())
    fitted = [
        family
        for family in dict.fromkeys(c.family for c in findings.constraints)
        if family not in findings.bias
    ]
    more = f", and rules fitted to the data ({', '.join(fitted)})" * bool(fitted)
    yield from _wrapped("Bias", f"{counted(findings.candidates, 'candidate')} ({families}){more}")
    if findings.left_out:
        yield from _wrapped("Left out", "; ".join(findings.left_out))
    accepted = sum(constraint.status == "accepted" for constraint in findings.constraints)
    yield f"Learned: {accepted:,} accepted, {len(findings.constraints) - accepted:,} provisional"


def _remarks(problem: Problem, findings: Findings, bound: float) -> Iterator[str]:
    if bound:
        sureness = f"{100 * (1 - problem.test.error_rate):.10g}% sure"
        claim = f"at most {share(bound)} of solutions break any one rule, unless its line says otherwise"
        yield f"Bound: {claim} ({sureness})"
    # On a sorted file the rate says how the file ran, and nothing of what is to come.
    if findings.flag_rate is not None and not any(note.startswith(CHANGING) for note in findings.notes):
        yield f"Flag rate: expect the model to flag about {findings.flag_rate:.1%} of new solutions"
    # With no non-solution there are no labels to be wrong, only exceptions.
    if findings.non_solutions:
        if findings.noise is not None:
            yield f"Label noise: {findings.noise:.1%}"
        if findings.unexplained is not None:
            yield f"Non-solutions that the model does not explain: {findings.unexplained:,}"
        suspects = [
            f"{s.example} (a solution that breaks {s.violated:,})"
            if s.solution
            else f"{s.example} (a non-solution that breaks none)"
            for s in findings.suspects
        ]
        if suspects:
            yield from _wrapped("Suspect labels, by example counted from 0", _some(suspects, ", "))
    for note in findings.notes:
        yield from _wrapped("Note", note)


def _declaration(problem: Problem, variable: Variable, with_values: bool) -> str:
    symbol = problem.symbols[variable.name]
    name = symbol if symbol == variable.name else f"{symbol} ({variable.name!r})"
    domain: str = variable.kind
    if variable.kind == "int" and not variable.is_long:
        domain = "in {}..{}".format(*variable.general.get("domain", (variable.low, variable.high)))
    elif variable.values:
        values = ", ".join(map(repr, variable.values[:_WIDTH]))
        domain = (
            f"in {values}"
            if with_values and len(values) <= 50
            else f"of {counted(len(variable.values), 'value')}"
        )
    axes = (
        variable.general.get("shape")
        or [f"{axis[0]}..{axis[-1]}" for axis in variable.axes]
        or map(str, variable.shape)
    )
    return f"{name}, {' x '.join(axes)}, {domain}" if variable.shape else f"{name} {domain}"


def _some(items: list[str], separator: str, room: float = math.inf) -> str:
    fitting = (
        n for n in range(min(len(items), _MOST_LISTED), 0, -1) if len(separator.join(items[:n])) <= room
    )
    shown = next(fitting, 1)
    return separator.join(items[:shown] + [f"and {len(items) - shown:,} more"] * (len(items) > shown))


def _wrapped(label: str, text: str) -> list[str]:
    return textwrap.wrap(
        printable(f"{label}: {text}"), _WIDTH, subsequent_indent="  ", break_on_hyphens=False
    )
