"""Puts the verdict of one shard, or of several together, into words."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stream_acq.sequential.findings import Constraint, Findings, NearRule
from stream_acq.sequential.rule import SequentialRule, Verdict
from stream_acq.sequential.stored import Stored


class Share(NamedTuple):
    """What one shard has learned."""

    rule: SequentialRule
    stored: Stored
    examples: int
    solutions: int
    notes: list[str]


def joined(
    first: Share, shares: Sequence[Share], rule: SequentialRule, store: Callable[[np.ndarray], Stored]
) -> Share:
    """All the shares as one, under a new `rule` that has seen the examples of the `first`."""
    parts = [share.stored.snapshot() for share in shares]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.argsort(arrays["indices"])
    stored = store(arrays["indices"][order])
    stored.restore({name: array[order] for name, array in arrays.items()})
    rule.solutions, rule.non_solutions = first.rule.solutions, first.rule.non_solutions
    rule.restore(first.rule.snapshot())
    for share in shares:
        if share is not first:
            rule.absorb(share.rule)
    notes = [note for share in shares for note in share.notes]
    return first._replace(rule=rule, stored=stored, notes=notes[:1])


def findings_of(whole: Share, shares: Sequence[Share]) -> Findings:
    """The verdict on the `whole` bias, and on the rules that its shares have added."""
    rule, bias = whole.rule, whole.rule.screen.bias
    verdict = rule.verdict(whole.stored)
    verdicts = [verdict, *(share.rule.added_verdict() for share in shares)]
    constraints, near = _listed(verdicts, whole.examples - 1)
    return Findings(
        rule=bias.vocabulary.problem.test.rule,
        examples=whole.examples,
        solutions=whole.solutions,
        non_solutions=whole.examples - whole.solutions,
        candidates=bias.size,
        seconds=0.0,
        bias=bias.sizes(),
        left_out=bias.left_out + [what for each in verdicts for what in each.left_out],
        constraints=constraints,
        repeats=whole.examples - rule.solutions - rule.non_solutions,
        noise=verdict.noise,
        unexplained=verdict.unexplained,
        suspects=verdict.suspects,
        near=near,
        flag_rate=verdict.flag_rate,
        notes=whole.notes + verdict.notes,
    )


def _listed(verdicts: list[Verdict], latest_example: int) -> tuple[list[Constraint], list[NearRule]]:
    """The constraints and the near rules. A text that several verdicts have is listed once, at its best."""
    constraints: dict[str, Constraint] = {}
    for found in (found for verdict in verdicts for found in _constraints_of(verdict, latest_example)):
        if found.constraint not in constraints or constraints[found.constraint].status != "accepted":
            constraints[found.constraint] = found
    near = {found.constraint: found for verdict in reversed(verdicts) for found in verdict.near}
    return list(constraints.values()), [found for text, found in near.items() if text not in constraints]


def _constraints_of(verdict: Verdict, latest_example: int) -> list[Constraint]:
    """The learned constraints, with Laplace-smoothed naive Bayes weights."""
    prior = np.where(verdict.chance, np.minimum(verdict.chance, 0.99), 0.5)
    by_non_solutions = (verdict.a + 2 * prior) / (verdict.non_solutions + 2)
    by_solutions = (verdict.r + 2 * prior) / (verdict.solutions + 2)
    weights = np.log(by_non_solutions / by_solutions), np.log1p(-by_non_solutions) - np.log1p(-by_solutions)
    columns = (
        np.where(verdict.accepted_at >= 0, "accepted", "provisional"),
        np.where(verdict.accepted_at >= 0, verdict.accepted_at, latest_example),
        verdict.a,
        verdict.r,
        *(numbers.round(4) for numbers in (verdict.evidence, *weights)),
    )
    fields = zip(*(column.tolist() for column in columns), *verdict.more, strict=True)
    return [Constraint(*wording, *rest) for wording, rest in zip(verdict.wordings, fields, strict=True)]
