"""The entry point: from a table to a result."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from bn_batch import warm_start as warm
from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.data import Data, listed, prepare
from bn_batch.explaining import exact_fit_notes, no_arc_note
from bn_batch.graphs import compelled, on_cycles
from bn_batch.jkl import LocalScores
from bn_batch.limits import MOST_VARIABLES, NamePairs, Tiers, limited_problem, starting_network
from bn_batch.options import METHODS, PRICERS, SCORES, TIME_LIMIT, Tuning
from bn_batch.resampling import resample, with_confidence
from bn_batch.result import LearnedArc, Result
from bn_batch.scores.build import default_score, scored_problem
from bn_batch.solver.cuts import no_prices
from bn_batch.solver.nonlinear import NonlinearPricer
from bn_batch.solver.problem import Instance, Scoreboard
from bn_batch.solver.solve import Solver
from bn_batch.solver.workers import Workers
from bn_batch.statistics import Statistics
from bn_batch.summarising import Summary, summarise
from bn_batch.watch import Standing, watched


def learn(
    table: Any,
    *,
    score: str | None = None,
    method: str = "auto",
    time_limit: float | None = TIME_LIMIT,
    max_parents: int | None = None,
    require: NamePairs = (),
    forbid: NamePairs = (),
    tiers: Tiers = (),
    penalty: float | None = None,
    sample_size: float | None = None,
    ignore: Sequence[str] = (),
    category: Sequence[str] = (),
    number: Sequence[str] = (),
    resamples: int = 0,
    start: Mapping[str, Sequence[str]] | None = None,
    warm_start: Mapping[str, Any] | None = None,
    tuning: Tuning | None = None,
    progress: Callable[[Standing], None] | None = None,
) -> Result:
    """Find the Bayesian network with the highest score, by branch-price-and-cut (Cussens, 2022).

    `table` is a NumPy array (rows, columns), a pandas, Polars or Arrow table, `Statistics`, or the local
    scores from `read_jkl`. `require` and `forbid` hold (parent, child) pairs, and no arc points to an
    earlier one of the `tiers`. `category` and `number` name columns to read as such. `penalty` is per parent,
    for the l0 scores; `sample_size` is BDeu's. `start` is an earlier result's `parents`, and is kept on a
    tie. At `time_limit` seconds (None: never) or on Ctrl-C, the result is the best network so far, with a
    true bound.

    >>> rain = np.arange(200) % 2
    >>> len(learn(np.column_stack([rain, rain, np.arange(200) // 100])).arcs)
    1
    """
    tuning, time_limit = tuning or Tuning(), None if time_limit == math.inf else time_limit
    if tuning.pricer == "nonlinear" and tuning.start_size is None:
        tuning = replace(tuning, start_size=1)  # or the compiled search would leave it nothing to price
    _check_options(score, method, time_limit, max_parents, penalty, sample_size, tuning)
    if isinstance(table, LocalScores) and score is not None:
        raise InputError(f"local scores are already scored, so {score} cannot apply")
    source = _source(table, score, ignore, category, number)
    summary = source if isinstance(source, Summary) else None
    names = source.statistics.names if isinstance(source, Summary) else source.names
    if len(names) > MOST_VARIABLES:
        raise InputError(f"{len(names)} variables are over the limit of {MOST_VARIABLES}")
    _check_resamples(resamples, summary)
    try:
        limits = limited_problem(names, require, forbid, max_parents, tiers)
    except InputError as error:  # perhaps it names a column that was left out
        notes = [note for note in summary.notes if note.startswith("left out")] if summary else []
        raise InputError("; ".join([error.message, *notes])) from None
    status = Scoreboard()

    def scored(data: Data, name: str) -> tuple[Instance, list[str]]:
        return scored_problem(data, name, limits, penalty, sample_size or 1.0)

    def task() -> Result:
        notes: list[str] = []
        if isinstance(source, LocalScores):
            data, name, problem = None, "jkl", _listed_problem(source, limits)
        else:
            if source.statistics.rows < 2:
                raise InputError(f"a network needs at least 2 rows, not {source.statistics.rows}")
            data = prepare(source.statistics)
            name = score or default_score(data, limits.max_parents)
            problem, notes = scored(data, name)
            notes += ["scored by bge, since the rows are too few for bic-g"] * (name == "bge" and not score)
        first = None if start is None else starting_network(problem, names, start)
        pricer = NonlinearPricer(problem, name, status) if tuning.pricer == "nonlinear" else None
        rows = 1 if data is None else data.rows
        prices = warm.decode(warm_start, names, rows)
        with closing(Workers(problem.scorer, tuning.threads)) as workers:
            outcome = Solver(problem, method, tuning, status, workers, prices).solve(first, pricer)

        arrows, cost = outcome.arrows, _checked_cost(problem, outcome.arrows)
        if first is not None and (kept := problem.families(first).costs.sum()) <= cost + outcome.tolerance:
            arrows, cost = first, float(kept)
        if data is not None:
            notes += exact_fit_notes(data, arrows)
            if not arrows.any() and status.proved_parents and problem.allowed.any():
                notes.append(no_arc_note(data, problem, name))
        next_bound = status.bound_within(status.proved_parents + 1)
        return Result(
            status="optimal" if outcome.optimal else "time_limit",
            score=0.0 - cost,
            bound=0.0 - (cost if outcome.optimal else min(status.bound, cost)),
            proved_parents=status.proved_parents,
            next_gap=0.0 if outcome.optimal else max(0.0, cost - next_bound),
            parents={
                names[child]: [names[p] for p in np.flatnonzero(row)] for child, row in enumerate(arrows)
            },
            arcs=_arcs(problem, names, arrows),
            score_name=name,
            rows=None if data is None else data.rows,
            method=outcome.method,
            seconds=0.0,
            notes=notes + (summary.notes if summary else []),
            counters=status.counters,
            warm_start=warm.encode(outcome.prices, names, rows),
            data=data,
            readings=summary.readings if summary else {},
        )

    first_limit = time_limit / 2 if time_limit and resamples else time_limit
    result, seconds, interrupted = watched(task, status, first_limit, progress)
    cut_short = ["interrupted before the proof was complete"] * (interrupted and result.status != "optimal")
    result = replace(result, seconds=seconds, notes=result.notes + cut_short)
    if not resamples or interrupted or summary is None:
        return result

    resampling = Scoreboard(stage="resampling")

    def search(statistics: Statistics) -> Array:
        problem = scored(prepare(statistics), result.score_name)[0]
        with closing(Workers(problem.scorer, tuning.threads)) as workers:
            return Solver(
                problem, "auto", Tuning(), Scoreboard(stop=resampling.stop), workers, no_prices(len(names))
            ).search()

    votes, more_seconds, _ = watched(
        lambda: resample(summary.statistics, summary.numbers, resamples, search, resampling),
        resampling,
        time_limit and max(0.0, time_limit - seconds),
        progress,
    )
    return with_confidence(replace(result, seconds=seconds + more_seconds), votes, resamples)


def _source(
    table: Any, score: str | None, ignore: Sequence[str], category: Sequence[str], number: Sequence[str]
) -> LocalScores | Summary:
    if isinstance(table, LocalScores | Statistics | Summary):
        if ignore or category or number:
            raise InputError("only the columns of a table can be ignored, or given a type")
        return Summary(table, {}, []) if isinstance(table, Statistics) else table
    # Arrow is slow to import, and statistics do not need it.
    from bn_batch.arrow import columns_of
    from bn_batch.common.tables.reading import as_arrow

    columns = columns_of(as_arrow(table, ignore))
    names = [column.name for column in columns]
    if unknown := [name for name in ignore if name not in names]:
        raise InputError(f"cannot ignore {listed(unknown)}: the columns are {listed(names)}")
    return summarise([column for column in columns if column.name not in ignore], score, category, number)


def _check_resamples(resamples: int, summary: Summary | None) -> None:
    if not isinstance(resamples, int | np.integer) or resamples < 0:
        raise InputError(f"the number of resamples must be a whole number, 0 or more, not {resamples}")
    if resamples and (summary is None or (summary.numbers is None and not summary.statistics.discrete.any())):
        raise InputError("resampling needs rows, which local scores and statistics of numbers do not hold")


def _check_options(
    score: str | None,
    method: str,
    time_limit: float | None,
    max_parents: int | None,
    penalty: float | None,
    sample_size: float | None,
    tuning: Tuning,
) -> None:
    for name, choice, choices in (
        ("score", score, SCORES),
        ("method", method, METHODS),
        ("pricer", tuning.pricer, PRICERS),
    ):
        if choice is not None and choice not in choices:
            raise InputError(f"unknown {name} {choice!r}; choose from {', '.join(choices)}")
    numbers = {
        "time limit": time_limit,
        "parent limit": max_parents,
        "penalty": penalty,
        "start size": tuning.start_size,
        "number of threads": tuning.threads,
    }
    for name, number in numbers.items():
        if number is not None and not 0 <= number < math.inf:
            raise InputError(f"the {name} must be a finite number, 0 or more, not {number}")
    if penalty is not None and score not in ("l0-log", "l0-sse"):
        raise InputError("a penalty applies only to the scores l0-log and l0-sse")
    if sample_size is not None and (score != "bdeu" or not 0 < sample_size < math.inf):
        raise InputError("an equivalent sample size applies only to the score bdeu, and must be above 0")


def _listed_problem(scores: LocalScores, limits: Instance) -> Instance:
    """Every listed family keeps its cost, for arc strengths; the solver takes those that are permitted."""
    problem = replace(limits, listed=scores.families)
    if len(missing := np.setdiff1d(np.arange(limits.count), problem.permitted_listed().children)):
        raise InputError(
            f"no listed parent set of {scores.names[missing[0]]} meets the limits on its parents"
        )
    return problem


def _checked_cost(problem: Instance, arrows: Array) -> float:
    """Score the answer afresh, and make sure that it is one."""
    if on_cycles(arrows).any() or not problem.permits(arrows).all():
        raise RuntimeError("the solver returned a network that is cyclic or not permitted")
    return float(problem.families(arrows).costs.sum())


def _arcs(problem: Instance, names: list[str], arrows: Array) -> list[LearnedArc]:
    decided, (children, parents) = compelled(arrows), np.array(np.nonzero(arrows))
    others = arrows[children]
    others[np.arange(len(parents)), parents] = False
    losses = problem.costs(children, others) - problem.families(arrows).costs[children]
    return [
        LearnedArc(
            names[parent], names[child], loss if loss < math.inf else None, bool(decided[child, parent])
        )
        for child, parent, loss in zip(children.tolist(), parents.tolist(), losses.tolist(), strict=True)
    ]
