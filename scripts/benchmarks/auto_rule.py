"""Measures how often the rule `auto` is right, beside `counts`. Every figure is a count, not a time.

matrix   the final model for each problem, order and noise level, with its own bias or the default one
false    how many clean streams ever accept a false constraint
retract  how soon a rule that stops holding is retracted
pace     how soon Sudoku's candidates are decided
"""

import argparse
import itertools
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np

from stream_acq.expression import Parser, parse
from stream_acq.generators import benchmark
from stream_acq.problem import Rule
from stream_acq.sequential.engine import Engine

PROBLEMS = {
    "sudoku": ("sudoku", {}, False),
    "sudoku-near": ("sudoku", {}, True),
    "latin": ("latin", {"size": 20}, False),
    "latin-near": ("latin", {"size": 20}, True),
    "golomb": ("golomb", {"marks": 12}, False),
    "sat-40": ("sat", {"variables": 40, "clauses": 20}, False),
    "sat-250": ("sat", {"variables": 250, "clauses": 5}, False),
}
ORDERS = {
    "shuffled": {},
    "non-solutions first": {"order": "non-solutions-first"},
    "solutions first": {"order": "solutions-first"},
    "bursts": {"order": "bursts"},
    "90% solutions": {"share": 0.9},
    "90% non-solutions": {"share": 0.1},
}
FLIPS = (0.0, 0.01, 0.1)


def outcome(case, rows, labels, rule):
    """The count of missed constraints and of wrong ones, the share that those flag, and if it says 'weak'.

    The rule "default" is `auto` with the default bias, whose texts the generator cannot judge. There, a
    constraint is wrong if one of 20,000 new solutions breaks it.
    """
    default = rule == "default"
    engine = Engine(replace(case.problem, bias=()) if default else replace(case.problem, test=Rule(rule)))
    engine.update(rows, labels)
    findings = engine.findings()
    learned, target = {found.constraint for found in findings.constraints}, set(case.target)
    if default:
        fresh = np.asfortranarray(case.solutions(20_000, np.random.default_rng(0)))
        parser = Parser(case.problem)
        broken = [mask for text in learned - target if (mask := ~parser.parse(text).holds(fresh)).any()]
        wrong, flagged = len(broken), np.any(broken, axis=0).mean()
    else:
        wrong, flagged = sum(not case.implies(text) for text in learned - target), 0
    return len(target - learned), wrong, flagged, any("weak" in note for note in findings.notes)


def matrix_cell(problem, order, flip, seed, rule="auto"):
    """Whether the run meets the mark, and an account of it. With 10% flips it may miss 0.5% of the rules."""
    name, sizes, near_miss = PROBLEMS[problem]
    case = benchmark(name, seed=seed, **sizes)
    if problem == "sat-250" and (rule == "default" or (rule == "counts" and "non-solutions" in order)):
        return False, "not run"  # the default bias has no room for its clauses; `counts` accepts millions
    rows, labels = case.examples(20_000, seed=seed, near_miss=near_miss, flip=flip, **ORDERS[order])
    missed, wrong, flagged, weak = outcome(case, rows, labels, rule)
    account = f"-{missed} +{wrong}" + (f" {flagged:.2%}" if flagged else "") if missed or wrong else "exact"
    if flip == 0.1 and order == "90% non-solutions":  # half of the "solutions" are wrong
        return weak, "says weak" if weak else account
    return not wrong and missed <= (0.005 * len(case.target) if flip == 0.1 else 0), account


def matrix(options):
    rules = options.rules
    print(
        "-missed +wrong, and the solutions flagged\n"
        + " " * 34
        + "".join(f"{f'{r} {f:.0%}':>20}" for r in rules for f in FLIPS)
    )
    passed = Counter()
    for problem, order in itertools.product(options.problems or PROBLEMS, ORDERS):
        cells = []
        for rule, flip in itertools.product(rules, FLIPS):
            good, account = matrix_cell(problem, order, flip, options.seed, rule)
            passed[rule] += good
            cells.append(account if good or rule == "counts" or account == "not run" else f"FAIL {account}")
        print(f"{problem:14}{order:20}" + "".join(f"{cell:>20}" for cell in cells), flush=True)
    runs = len(options.problems or PROBLEMS) * len(ORDERS) * len(FLIPS)
    print(", ".join(f"{rule}: {passed[rule]} of {runs} meet the mark" for rule in rules))


def ever_accepts_falsely(name, sizes, seed):
    case = benchmark(name, seed=seed, **sizes)
    order = list(ORDERS.values())[seed % len(ORDERS)]
    events = Engine(case.problem).update(*case.examples(20_000, seed=seed, **order))
    implies, target = cache(case.implies), set(case.target)
    return any(e.constraint not in target and not implies(e.constraint) for e in events.of_type("accept"))


def false_accepts(options):
    for name, sizes in (
        ("sudoku", {}),
        ("sat", {"variables": 40, "clauses": 20}),
        ("sat", {"variables": 20, "clauses": 15}),
    ):
        seeds = range(options.seed, options.seed + options.runs)
        count = sum(ever_accepts_falsely(name, sizes, seed) for seed in seeds)
        print(f"{name} {sizes}: {count} of {options.runs} streams ever accept a false constraint", flush=True)


def retraction(case, rule, seed, before=100_000, after=20_000):
    """For each retracted constraint, the violating solutions it took; and the true ones retracted.

    A constraint of the dropped rule that is violated 30 times and never retracted counts as infinity.
    """
    engine, changed = Engine(case.problem), case.without(rule)
    early = engine.update(*case.examples(before, seed=seed))
    accepted = {found.constraint for found in engine.findings().constraints if found.status == "accepted"}
    rows, labels = changed.examples(after, seed=seed + 1)
    retracted = {e.constraint: e.example for e in reversed(engine.update(rows, labels).of_type("retract"))}
    delays, true_ones = {}, [e.constraint for e in early.of_type("retract") if e.constraint in case.target]
    for text in accepted:
        violations = np.cumsum(~parse(text, case.problem).holds(rows) & labels)
        if text in retracted and not violations[-1]:
            true_ones.append(text)
        elif text in retracted or violations[-1] > 30:
            delays[text] = violations[retracted[text] - before] if text in retracted else np.inf
    return delays, true_ones


def retract(options):
    for seed in range(options.seed, options.seed + 3):
        for case, rule in (
            (benchmark("roster", seed=seed), "rest-after-night"),
            (benchmark("sat", seed=seed, variables=40, clauses=20), "clause-0"),
        ):
            delays, true_ones = retraction(case, rule, seed)
            print(
                f"{case.problem.name}: {len(delays)} constraints stop holding, retracted within "
                f"{max(delays.values(), default=np.inf)} violating solutions; "
                f"{len(true_ones)} true ones retracted"
            )


def sudoku_pace(seed):
    """The median accept under `auto` and `counts`, and the share of false candidates rejected by 2,000."""
    case = benchmark("sudoku")
    examples = case.examples(4000, seed=seed)
    auto, counts = (Engine(replace(case.problem, test=Rule(r))).update(*examples) for r in ("auto", "counts"))
    medians = [np.median([event.example for event in events.of_type("accept")]) for events in (auto, counts)]
    return *medians, sum(event.example < 2000 for event in auto.of_type("reject")) / (9720 - 810)


def pace(options):
    auto, counts, rejected = sudoku_pace(options.seed)
    print(f"median accept at example {auto:.0f} against {counts:.0f} under counts: {auto / counts:.2f}x")
    print(f"{rejected:.1%} of the false candidates are rejected within 2,000 examples")


if __name__ == "__main__":
    parts = {"matrix": matrix, "false": false_accepts, "retract": retract, "pace": pace}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts, help="default: all")
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, help="for the matrix")
    rules = ["auto", "default", "counts"]
    parser.add_argument(
        "--rules", nargs="+", choices=rules, default=rules, help="default: auto, default bias"
    )
    parser.add_argument("--runs", type=int, default=200, help="streams for each problem, for false")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for part in [parts[arguments.part]] if arguments.part else parts.values():
        part(arguments)
