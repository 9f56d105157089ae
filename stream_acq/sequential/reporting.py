"""Puts a rule's verdict into words."""

import numpy as np

from stream_acq.sequential.findings import Constraint, NearRule
from stream_acq.sequential.rule import Verdict


def listed(verdicts: list[Verdict], latest_example: int) -> tuple[list[Constraint], list[NearRule]]:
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
