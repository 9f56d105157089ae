"""The model as text for people."""

import textwrap
from collections.abc import Iterator, Sequence

from stream_acq.model.summary import Line
from stream_acq.problem import Problem, Variable
from stream_acq.sequential.findings import Findings

_WIDTH = 110
_MOST_LISTED = 10


def describe(
    problem: Problem, findings: Findings, lines: Sequence[Line], provisional: set[int]
) -> Iterator[str]:
    """`provisional` holds the members of the compact model that rest on a provisional constraint."""
    examples = f"{counted(findings.examples, 'example')} ("
    examples += (
        f"{counted(findings.solutions, 'solution')}, {counted(findings.non_solutions, 'non-solution')}"
    )
    examples += f", {counted(findings.repeats, 'repeat')})" if findings.repeats else ")"
    yield f"{problem.name}: learned from {examples} by the rule {findings.rule}"
    yield from _wrapped("Variables", _some([_declaration(problem, v) for v in problem.variables], "; "))
    families = ", ".join(f"{family} {size:,}" for family, size in findings.bias.items())
    yield from _wrapped("Bias", f"{counted(findings.candidates, 'candidate')} ({families})")
    if findings.left_out:
        yield from _wrapped("Left out for size", "; ".join(findings.left_out))
    accepted = sum(constraint.status == "accepted" for constraint in findings.constraints)
    yield f"Learned: {accepted:,} accepted, {len(findings.constraints) - accepted:,} provisional"
    yield ""
    size = sum(len(line.members) for line in lines)
    if lines:
        caveat = ", all provisional" if len(provisional) == size else ""
        yield f"Compact model ({counted(size, 'constraint')}{caveat}):"
    else:
        yield "No constraint so far: every assignment is allowed."
    for text, members in lines:
        unsure = sum(member in provisional for member in members)
        mark = "provisional" if unsure == len(members) else f"{unsure:,} of {len(members):,} provisional"
        yield f"  {text}  # {mark}" if unsure and len(provisional) < size else f"  {text}"
    if remarks := list(_remarks(findings)):
        yield ""
        yield from remarks


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _remarks(findings: Findings) -> Iterator[str]:
    if findings.noise is not None:
        yield f"Label noise: {findings.noise:.1%}"
    if findings.unexplained is not None and findings.non_solutions:
        yield f"Non-solutions that the model does not explain: {findings.unexplained:,}"
    if findings.suspects:
        suspects = [
            f"{s.example} (a solution that breaks {s.violated:,})"
            if s.solution
            else f"{s.example} (a non-solution that breaks none)"
            for s in findings.suspects
        ]
        yield from _wrapped("Suspect labels, by example counted from 0", _some(suspects, ", "))
    for note in findings.notes:
        yield from _wrapped("Note", note)


def _declaration(problem: Problem, variable: Variable) -> str:
    symbol = problem.symbols[variable.name]
    name = symbol if symbol == variable.name else f"{symbol} ({variable.name!r})"
    domain = {
        "int": f"in {variable.low}..{variable.high}",
        "category": f"in {_some([repr(value) for value in variable.values], ', ')}",
    }.get(variable.kind, variable.kind)
    return (
        f"{name}, {' x '.join(map(str, variable.shape))}, {domain}" if variable.shape else f"{name} {domain}"
    )


def _some(items: list[str], separator: str) -> str:
    more = [f"and {len(items) - _MOST_LISTED:,} more"] * (len(items) > _MOST_LISTED)
    return separator.join(items[:_MOST_LISTED] + more)


def _wrapped(label: str, text: str) -> list[str]:
    return textwrap.wrap(f"{label}: {text}", _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
