"""The published rules as plain loops. They read a candidate only as text, which Python itself evaluates."""

import itertools
import math
import re
from datetime import timedelta
from typing import NamedTuple


class Decision(NamedTuple):
    type: str
    constraint: str
    example: int
    a: int
    r: int


def microseconds(**length):
    return timedelta(**length) // timedelta(microseconds=1)


def namespace(problem, row):
    """Each variable's value by name. An array is a dict from index to value, so that `x[1,2]` works."""
    names, values = (
        {"__builtins__": {"abs": abs, "min": min, "max": max}, "timedelta": microseconds},
        iter(row),
    )
    for variable in problem.variables:
        array = {}
        for index in itertools.product(*map(range, variable.shape)):
            value = next(values)
            listed = variable.values and value < len(variable.values)
            array[index[0] if len(index) == 1 else index] = variable.values[int(value)] if listed else value
        names[problem.symbols[variable.name]] = array if variable.shape else array[()]
    return names


def outcomes(problem, constraints, rows):
    """For each constraint, whether each row violates it: None if a cell that it names is missing."""
    rows = [(row, namespace(problem, row)) for row in rows.tolist()]
    results = []
    for text in constraints:
        code, words = compile(text, "<constraint>", "eval"), set(re.findall(r"\w+(?:\[[\d,]+\])?", text))
        read = [place for place, cell in enumerate(problem.cells) if cell.symbol in words]
        results.append(
            [None if any(math.isnan(row[i]) for i in read) else not eval(code, space) for row, space in rows]
        )
    return results


def violations(problem, constraints, rows):
    return [list(map(bool, violated)) for violated in outcomes(problem, constraints, rows)]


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
    for constraint, violated in zip(constraints, outcomes(problem, constraints, rows), strict=True):
        a = r = 0
        verdict = None
        for example, solution in enumerate(labels):
            if violated[example]:
                a, r = a + (not solution), r + solution
                if verdict := decide(test, a, r):
                    break
        if test.rule == "bayes":
            tried = [label for label, outcome in zip(labels, violated, strict=True) if outcome is not None]
            verdict = bayes(test, a, r, tried.count(False), tried.count(True))
        if verdict:
            decisions.append(Decision(verdict, constraint, example, a, r))
        elif r == 0 and a > 0:
            kept.append(constraint)
    return sorted(decisions, key=lambda decision: decision.example), kept
