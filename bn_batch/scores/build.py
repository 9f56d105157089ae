"""From data and a score's name to the problem that the solver is given."""

import math
from dataclasses import replace

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.data import Data
from bn_batch.options import DISCRETE_SCORES, GAUSSIAN_SCORES
from bn_batch.scores import discrete, gaussian, mixed
from bn_batch.scores.costs import family_costs
from bn_batch.sets import pack
from bn_batch.solver.problem import Instance

_WORK_FOR_LEAST_MISFITS = 2e8


def default_score(data: Data, max_parents: int) -> str:
    if not data.discrete.any() and 0 < data.rows - 1 <= min(max_parents, (~data.constant).sum() - 1):
        return "bge"  # under bic-g, so many parents would fit exactly
    return _bic_for(data)


def _bic_for(data: Data) -> str:
    return "bic" if data.discrete.all() else "bic-cg" if data.discrete.any() else "bic-g"


def scored_problem(
    data: Data, score: str, limits: Instance, penalty: float | None, sample_size: float
) -> tuple[Instance, list[str]]:
    """`limits` with a scorer, less the arcs that the score rules out, and notes for the user."""
    if score == "bic-cg":
        score = _bic_for(data)
    if score in DISCRETE_SCORES and not data.discrete.all():
        raise InputError(
            f"{score} needs categories, but {data.named(~data.discrete)} were stored as real numbers"
        )
    if score in GAUSSIAN_SCORES and data.discrete.any():
        raise InputError(
            f"{score} needs real numbers, but {data.named(data.discrete)} were stored as categories"
        )

    constant, notes = data.constant, []
    allowed = (
        limits.allowed & ~constant & ~constant[:, None]
        | limits.required & data.discrete & data.discrete[:, None]
    )
    allowed &= data.discrete | ~data.discrete[:, None]
    if (unmet := limits.required & ~allowed).any():
        child, parent = (data.names[side[0]] for side in np.nonzero(unmet))
        raise InputError(
            f"{parent} -> {child} is required, but {score} has no arcs at a constant real column, "
            "nor from a real column to a discrete one"
        )
    if constant.any():
        notes.append(f"constant, so adding nothing to the score: {data.named(constant)}")
    problem = replace(limits, allowed=allowed, silent=constant & ~data.discrete)

    if score in DISCRETE_SCORES:
        scorer = discrete.discrete_scorer(data, score, sample_size, limits.max_parents)
        _find_least_misfits(scorer, data, limits.max_parents)
        # No network fits better than the frequencies of whole rows.
        entropy = float(data.weights @ np.log(data.rows / data.weights)) * (1 - 1e-12)
        return replace(problem, scorer=scorer, least_costs=scorer.least_misfit, least_cost=entropy), notes
    if score == "bic-cg":
        problem, collinear = _mixed_problem(data, problem)
    else:
        problem, collinear = _gaussian_problem(data, score, problem, penalty)
    if collinear.any():
        notes.append(
            f"exact or nearly exact linear functions of other columns: {data.named(collinear)}; "
            f"{gaussian.NOISE:g} of their variance counts as noise, which keeps the score finite"
        )
        problem = replace(problem, noise=1e-6 * data.rows * (score != "l0-sse"))
    return problem, notes


def _find_least_misfits(scorer: discrete.DiscreteScorer, data: Data, max_parents: int) -> None:
    """Strengthen BIC's floors, where that is cheap beside the search that they shorten."""
    columns = np.flatnonzero(data.discrete)
    budget = _WORK_FOR_LEAST_MISFITS / (1 if max_parents > 3 else 100)
    if scorer.penalty and len(columns) ** 2 * len(data.weights) <= budget:
        for child in columns[::-1]:
            others = pack((data.discrete & (np.arange(len(data.names)) != child))[None])
            scorer.least_misfit[child] = family_costs(
                scorer._replace(penalty=0.0), np.array([child]), others
            )[0]


def _gaussian_problem(
    data: Data, score: str, problem: Instance, penalty: float | None
) -> tuple[Instance, Array]:
    varying = ~data.constant
    largest = min(problem.max_parents, int(problem.allowed.sum(axis=1).max()))
    if score in ("bic-g", "l0-log") and largest and largest >= data.rows - 1:
        raise InputError(
            f"with {data.rows} rows, any {data.rows - 1} of {data.named(varying)} fit another exactly, so "
            f"{score} has no best network; add rows, use bge, or set --max-parents to {data.rows - 2} or less"
        )
    penalty = math.log(data.rows) if penalty is None else penalty
    scorer, collinear = gaussian.gaussian_scorer(data, score, penalty)
    if data.rows <= varying.sum():
        # Every column is then a function of the others; only equal pairs are worth a note.
        collinear = (np.abs(scorer.correlation) > 1 - gaussian.NOISE).sum(axis=1) > 1
    problem = replace(problem, scorer=scorer, least_costs=gaussian.least_costs(scorer) * varying)
    if score in ("bic-g", "l0-log"):
        # No network fits better than a complete one, whatever its order.
        complete = problem.families(np.tri(problem.count, k=-1, dtype=bool) & varying & varying[:, None])
        penalties = scorer.constant[: varying.sum()] - scorer.constant[0]
        problem = replace(problem, least_cost=complete.costs.sum() - penalties.sum() - 1e-6 * data.rows)
    return problem, collinear


def _mixed_problem(data: Data, problem: Instance) -> tuple[Instance, Array]:
    scorer = mixed.mixed_scorer(data, problem.max_parents)
    _find_least_misfits(scorer.categories, data, problem.max_parents)
    exact_fit = np.vectorize(mixed.normal_misfit)(data.rows, scorer.least_shares, scorer.log_variance)
    least_costs = np.where(data.discrete, scorer.categories.least_misfit, exact_fit * ~data.constant)
    problem = replace(problem, scorer=scorer, least_costs=least_costs)
    if (unfit := np.isinf(problem.families(problem.required).costs)).any():
        raise InputError(
            f"too few rows to fit {data.named(unfit)} in each configuration of the required parents"
        )
    return problem, gaussian.collinear_columns(gaussian.standardised(data.scatter)[0])
