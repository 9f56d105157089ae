"""The published rules as plain loops. They read a candidate only as text, which Python itself evaluates."""

import itertools
import math
from typing import NamedTuple


class Decision(NamedTuple):
    type: str
    constraint: str
    example: int
    a: int
    r: int


def namespace(problem, row):
    """Each variable's value by name. An array is a dict from index to value, so that `x[1,2]` works."""
    names, values = {"__builtins__": {"abs": abs, "min": min, "max": max}}, iter(row)
    for variable in problem.variables:
        convert = float if variable.kind == "real" else int
        array = {}
        for index in itertools.product(*map(range, variable.shape)):
            value = convert(next(values))
            array[index[0] if len(index) == 1 else index] = (
                variable.values[value] if variable.values else value
            )
        names[problem.symbols[variable.name]] = array if variable.shape else array[()]
    return names


def violations(problem, constraints, rows):
    """For each constraint, whether each row violates it."""
    spaces = [namespace(problem, row) for row in rows.tolist()]
    compiled = (compile(text, "<constraint>", "eval") for text in constraints)
    return [[not eval(code, space) for space in spaces] for code in compiled]


def counts(test, a, r):
    return "accept" if a >= test.accept else "reject" if r >= test.reject else None


def wald(test, a, r):
    d = math.log(test.p1 / test.p0) + math.log((1 - test.p0) / (1 - test.p1))
    s = math.log((1 - test.p0) / (1 - test.p1)) / d
    if r <= math.log(test.beta / (1 - test.alpha)) / d + s * (a + r):
        return "accept"
    return "reject" if r >= math.log((1 - test.beta) / test.alpha) / d + s * (a + r) else None


def bayes(test, a, r, non_solutions, solutions):
    given_non_solution = (a + test.smoothing) / (non_solutions + 2 * test.smoothing)
    given_solution = (r + test.smoothing) / (solutions + 2 * test.smoothing)
    return "accept" if given_non_solution > test.kappa * given_solution else "reject"


def learn(problem, constraints, rows, labels):
    """The decisions, by example and then by candidate, and the undecided candidates that are kept."""
    test, labels = problem.test, labels.tolist()
    decide = {"counts": counts, "wald": wald, "bayes": lambda *_: None}[test.rule]
    decisions, kept = [], []
    for constraint, violated in zip(constraints, violations(problem, constraints, rows), strict=True):
        a = r = 0
        verdict = None
        for example, solution in enumerate(labels):
            if violated[example]:
                a, r = a + (not solution), r + solution
                if verdict := decide(test, a, r):
                    break
        if test.rule == "bayes":
            verdict = bayes(test, a, r, labels.count(False), labels.count(True))
        if verdict:
            decisions.append(Decision(verdict, constraint, example, a, r))
        elif r == 0 and a > 0:
            kept.append(constraint)
    return sorted(decisions, key=lambda decision: decision.example), kept
