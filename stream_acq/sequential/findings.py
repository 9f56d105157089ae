"""What has been learned so far, as plain data."""

from dataclasses import replace
from typing import Literal

import msgspec

from stream_acq.problem import Problem

CHANGING = "The examples keep changing"  # how a note begins


class Constraint(msgspec.Struct):
    """A learned constraint. `example` is where it was accepted, or the latest example if provisional."""

    constraint: str
    family: str
    relation: str
    scope: list[str]
    status: Literal["accepted", "provisional"]
    example: int
    a: int
    r: int
    evidence: float  # in nats, against the constraint holding only by chance
    weight: float  # ln K: what a violation adds to an example's naive Bayes score
    satisfied_weight: float  # what satisfying it adds; higher scores speak for a non-solution
    # The rule `auto` fills in the rest.
    at_most: float | None = None  # a bound on the share of solutions that break it
    exceptions: int = 0  # solutions that have broken it since its test began, repeats included
    trials: int = 0  # out of so many
    table: list[list[float | str]] = []  # of a dependency: `[key..., value]` for each key


class NearRule(msgspec.Struct):
    """A rule that mostly holds, and is not enforced."""

    constraint: str
    family: str
    relation: str
    scope: list[str]
    exceptions: int
    trials: int


class Suspect(msgspec.Struct):
    """An example whose label disagrees with the model."""

    example: int
    solution: bool  # its label
    violated: int  # how many learned constraints it breaks


class General(msgspec.Struct):
    """The rules that hold at any size, beside a model of one size."""

    sizes: dict[str, int]  # as they were learned from
    variables: dict[str, dict[str, list[str]]]  # each one's shape and domain, as expressions in the sizes
    constraints: list[Constraint]

    def problem_like(self, problem: Problem) -> Problem:
        """The problem that these constraints are read in."""
        variables = (replace(v, general=self.variables.get(v.name, {})) for v in problem.variables)
        return replace(problem, variables=tuple(variables), sizes=self.sizes, origin=None)


class Findings(msgspec.Struct, kw_only=True):
    rule: str
    examples: int
    solutions: int
    non_solutions: int
    candidates: int
    seconds: float
    bias: dict[str, int]  # candidates in each family
    left_out: list[str]  # what the default bias omitted for size
    constraints: list[Constraint]
    # The rest is filled in by the rule `auto`, from the examples in its window.
    repeats: int = 0
    noise: float | None = None  # the estimated share of wrong labels
    unexplained: int | None = None  # non-solutions that break no learned constraint
    suspects: list[Suspect] = []
    near: list[NearRule] = []  # the strongest first
    flag_rate: float | None = None  # the share of new solutions that the model is expected to flag
    notes: list[str] = []  # plain statements, such as that there is too little data
    general: General | None = None
