"""Scores of linear Gaussian networks, by a Cholesky factor that grows one parent at a time."""

import math
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, inner
from bn_batch.data import Data
from bn_batch.scores import interface
from bn_batch.scores.interface import blanks
from bn_batch.sets import shared_start

NOISE = 1e-9
"""The least share of a column's variance that counts as unexplained. An exact fit would score infinity."""

_BGE_PRIOR_SCALE = 0.5  # with bnlearn's defaults: iss.mu = 1, iss.w = variables + 2, prior mean = sample mean
_TINY = 1e-15


class GaussianScorer(NamedTuple):
    """With k parents, residual sum of squares RSS and parents' cross-products P, a family costs

    slope[k] * (log(RSS) if logarithmic else RSS) + determinant_weight * log(det P) + constant[k].
    """

    correlation: Array
    log_scale: Array
    logarithmic: bool
    slope: Array
    constant: Array
    determinant_weight: float
    least_residual: Array  # of each variable given all others, as a share of its variance
    least_log_pivot: float
    path: Array  # the parents that the rows below belong to; the last entry is how many
    factor: Array  # (depth, variable)
    residual: Array  # (depth, variable): the variance share left by path[:depth]
    log_determinant: Array
    covariance: Array  # scratch: of each variable with the child, given the parents
    work: Array

    def fork(self) -> GaussianScorer:
        twin = self._replace(
            **blanks(self, "path", "factor", "residual", "log_determinant", "covariance", "work")
        )
        twin.residual[0] = self.residual[0]
        return twin

    def restart(self) -> None:
        self.path[-1] = self.work[0] = 0


def gaussian_scorer(data: Data, score: str, penalty: float) -> tuple[GaussianScorer, Array]:
    """The scorer, and flags for the columns so collinear that they were given noise."""
    count, rows = len(data.names), data.rows
    scatter = data.scatter + (_BGE_PRIOR_SCALE * np.eye(count) if score == "bge" else 0)
    correlation, scale = standardised(scatter)
    collinear = collinear_columns(correlation)
    correlation[np.diag_indices(count)] += NOISE * collinear
    least_residual = residual_shares(correlation) * (1 - 1e-6 * collinear.any())

    sizes = np.arange(count + 3.0)
    if score == "bge":
        slope = (rows + sizes + 3) / 2
        constant = np.array([_bge_constant(rows, size) for size in sizes])
    elif score == "bic-g":
        slope = np.full_like(sizes, rows / 2)
        constant = rows / 2 * (math.log(2 * math.pi / rows) + 1) + math.log(rows) / 2 * (sizes + 2)
    elif score == "l0-log":
        slope, constant = np.full_like(sizes, rows), penalty * sizes - rows * math.log(rows)
    else:
        slope, constant = np.ones_like(sizes), penalty * sizes
    residual = np.empty((count + 1, count))
    residual[0] = np.diag(correlation)
    scorer = GaussianScorer(
        correlation=correlation,
        log_scale=np.log(scale),
        logarithmic=score != "l0-sse",
        slope=slope,
        constant=constant,
        determinant_weight=0.5 if score == "bge" else 0.0,
        least_residual=least_residual,
        least_log_pivot=float(np.log(least_residual * scale).min()),
        path=np.zeros(count + 1, np.int64),
        factor=np.empty((count, count)),
        residual=residual,
        log_determinant=np.zeros(count + 1),
        covariance=np.empty(count),
        work=np.zeros(1),
    )
    return scorer, collinear


def least_costs(s: GaussianScorer) -> Array:
    """A floor under the cost of each child's families."""
    residual = s.least_residual * np.exp(s.log_scale)
    misfit = np.log(residual) if s.logarithmic else residual
    determinant = s.determinant_weight * s.least_log_pivot * np.arange(len(s.slope))
    return np.asarray((np.outer(misfit, s.slope) + determinant + s.constant).min(axis=1))


def standardised(scatter: Array) -> tuple[Array, Array]:
    """Correlations and the diagonal they were scaled by. A constant column is unrelated to the rest."""
    scale = np.where(np.diag(scatter) > 0, np.diag(scatter), 1.0)
    correlation = scatter / np.sqrt(scale) / np.sqrt(scale)[:, None]
    np.fill_diagonal(correlation, 1.0)
    return correlation, scale


def residual_shares(correlation: Array) -> Array:
    """The share of each column's variance that all the others together leave unexplained."""
    values, vectors = np.linalg.eigh(correlation)
    return np.asarray(1 / (vectors**2 / np.maximum(values, _TINY)).sum(axis=1))


def collinear_columns(correlation: Array) -> Array:
    return residual_shares(correlation) < NOISE


def _bge_constant(rows: int, size: float) -> float:
    """The terms of Kuipers, Moffa and Heckerman's BGe score that depend on no data."""
    return (
        math.log(rows + 1) / 2
        + rows / 2 * math.log(math.pi)
        - math.lgamma((rows + size + 3) / 2)
        + math.lgamma((size + 3) / 2)
        - (size + 1.5) * math.log(_BGE_PRIOR_SCALE)
    )


@inline
def _partial_covariances(s: GaussianScorer, variable: int, depth: int, out: Array) -> None:
    for other in range(len(out)):
        out[other] = s.correlation[variable, other]
    for level in range(depth):
        weight = s.factor[level, variable]
        for other in range(len(out)):
            out[other] -= weight * s.factor[level, other]
    s.work[0] += 10 + 0.25 * len(out) * (depth + 2)


@inner
def _condition_on(s: GaussianScorer, parents: Array, size: int) -> None:
    for depth in range(shared_start(s.path, parents, size), size):
        parent = parents[depth]
        pivot = max(s.residual[depth, parent], _TINY)
        row = s.factor[depth]
        _partial_covariances(s, parent, depth, row)
        scale = 1 / math.sqrt(pivot)
        for other in range(len(row)):
            row[other] *= scale
            s.residual[depth + 1, other] = s.residual[depth, other] - row[other] ** 2
        if s.determinant_weight:
            s.log_determinant[depth + 1] = s.log_determinant[depth] + math.log(pivot) + s.log_scale[parent]
        s.path[depth] = parent
        s.path[-1] = depth + 1


@inline
def _misfit(s: GaussianScorer, child: int, residual: float) -> float:
    if s.logarithmic:
        return math.log(max(residual, _TINY)) + s.log_scale[child]
    return residual * math.exp(s.log_scale[child])


@inline
def _floor(s: GaussianScorer, child: int, size: int, residual: float, most_added: int) -> float:
    """A floor under families with two to `most_added` more parents that leave at least `residual`."""
    misfit = _misfit(s, child, residual)
    floor = np.inf
    for added in range(2, max(2, most_added if s.determinant_weight else 2) + 1):
        determinant = s.log_determinant[size] + added * s.least_log_pivot
        total = size + added
        floor = min(floor, s.slope[total] * misfit + s.determinant_weight * determinant + s.constant[total])
    return floor


@inner
def _cost(s: GaussianScorer, child: int, parents: Array, size: int) -> float:
    _condition_on(s, parents, size)
    misfit = _misfit(s, child, s.residual[size, child])
    return s.slope[size] * misfit + s.determinant_weight * s.log_determinant[size] + s.constant[size]


@inner
def _extend(
    s: GaussianScorer,
    child: int,
    parents: Array,
    size: int,
    fixed: int,
    candidates: Array,
    ceiling: float,
    costs: Array,
    floors: Array,
) -> None:
    _condition_on(s, parents, size)
    _partial_covariances(s, child, size, s.covariance)
    floor = _floor(s, child, size, s.least_residual[child], len(candidates))
    for place in range(len(candidates)):
        candidate = candidates[place]
        pivot = max(s.residual[size, candidate], _TINY)
        residual = s.residual[size, child] - s.covariance[candidate] ** 2 / pivot
        costs[place] = s.slope[size + 1] * _misfit(s, child, residual) + s.constant[size + 1]
        if s.determinant_weight:
            determinant = s.log_determinant[size] + math.log(pivot) + s.log_scale[candidate]
            costs[place] += s.determinant_weight * determinant
        floors[place] = floor
    s.work[0] += 10 * len(candidates)


@inner
def _trim(
    s: GaussianScorer, child: int, parents: Array, size: int, candidates: Array, order: Array, ceiling: float
) -> int:
    """Regress on the least useful candidate, again and again, until the fit could pay for two parents."""
    _condition_on(s, parents, size)
    _partial_covariances(s, child, size, s.covariance)
    depth, hopeful = size, len(order)
    while hopeful:
        weakest, least_gain = 0, np.inf
        for place in range(hopeful):
            candidate = candidates[order[place]]
            gain = s.covariance[candidate] ** 2 / max(s.residual[depth, candidate], _TINY)
            if gain < least_gain:
                weakest, least_gain = place, gain
        s.work[0] += 20 + 2 * hopeful
        residual = s.residual[depth, child] - least_gain
        if depth > size and _floor(s, child, size, residual, depth + 1 - size) < ceiling:
            break
        hopeful -= 1
        chosen = order[weakest]
        for place in range(weakest, hopeful):
            order[place] = order[place + 1]
        order[hopeful] = chosen
        parents[depth] = candidates[chosen]
        _condition_on(s, parents, depth + 1)
        for other in range(len(s.covariance)):
            s.covariance[other] -= s.factor[depth, child] * s.factor[depth, other]
        depth += 1
    return hopeful


interface.implement(interface.cost, GaussianScorer, _cost)
interface.implement(interface.extend, GaussianScorer, _extend)
interface.implement(interface.trim, GaussianScorer, _trim)
