"""Puts a rule's verdict into words."""

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.sequential.findings import Constraint
from stream_acq.sequential.rule import Verdict


def constraints_of(verdict: Verdict, bias: Bias, latest_example: int) -> list[Constraint]:
    """The learned constraints in the bias's order, with Laplace-smoothed naive Bayes weights."""
    prior = np.where(verdict.chance, np.minimum(verdict.chance, 0.99), 0.5)
    by_non_solutions = (verdict.a + 2 * prior) / (verdict.non_solutions + 2)
    by_solutions = (verdict.r + 2 * prior) / (verdict.solutions + 2)
    weights = np.log(by_non_solutions / by_solutions), np.log1p(-by_non_solutions) - np.log1p(-by_solutions)
    order = np.argsort(verdict.indices)
    numbers = (verdict.accepted_at, verdict.a, verdict.r, *(x.round(4) for x in (verdict.evidence, *weights)))
    accepted_at, *columns = (column[order] for column in numbers)
    statuses = np.where(accepted_at >= 0, "accepted", "provisional").tolist()
    examples = np.where(accepted_at >= 0, accepted_at, latest_example).tolist()
    fields = zip(statuses, examples, *(column.tolist() for column in columns), strict=True)
    described = bias.describe(verdict.indices[order])
    return [Constraint(*words, *rest) for words, rest in zip(described, fields, strict=True)]
