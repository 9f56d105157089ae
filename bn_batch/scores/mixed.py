"""BIC of conditional linear Gaussian networks.

A category has only categories as parents. A real variable has one regression on its real parents for
each configuration of its discrete ones; a family is ruled out if more than one row in a thousand is in a
configuration with too few rows to leave a residual.

A variance near zero would score without limit, so it has two floors. Equal values are worth no more than
the chance of drawing them, and a few rows cannot show that they vary much less than the family's others.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from bn_batch.common.compiling import INNER_OPTIONS, Array, inner
from bn_batch.data import Data
from bn_batch.scores import discrete, interface
from bn_batch.scores.cache import toggled
from bn_batch.scores.gaussian import NOISE
from bn_batch.scores.interface import blanks
from bn_batch.scores.moments import Store, gather, make_store

_CHARGED_SLOTS = 1 << 10


class MixedScorer(NamedTuple):
    categories: discrete.DiscreteScorer
    column: Array  # of each variable in `numbers`; -1 for a category
    numbers: Array  # standardised
    log_variance: Array
    least_shares: Array
    store: Store
    splits: Array  # scratch: a family's discrete parents
    regressors: Array  # scratch: its real parents' columns, then the child's
    residuals: Array  # scratch, per cell
    factor: Array
    charged: Array  # the keys whose moments have counted as work since the restart
    work: Array

    def fork(self) -> MixedScorer:
        categories = self.categories.fork()
        return self._replace(
            categories=categories,
            store=make_store(categories.rows, self.numbers),
            work=categories.work,
            **blanks(self, "splits", "regressors", "residuals", "factor", "charged"),
        )

    def restart(self) -> None:
        self.charged[:] = self.work[0] = 0


def least_shares(data: Data, columns: Iterable[int]) -> Array:
    """The least share of each column's variance that counts as noise.

    If two rows are equal with chance p, it is p squared: an exact fit then gains log(1 / p) for each row, as
    it would on categories. For evenly spread whole numbers, that is the variance of rounding.
    """
    shares, places = [], np.cumsum(~data.discrete) - 1
    for column in columns:
        chance = 0.0
        if not data.discrete[column] and len(data.numbers):
            counts = np.unique(data.numbers[:, places[column]], return_counts=True)[1]
            chance = float(counts @ (counts - 1.0)) / (data.rows * (data.rows - 1))
        shares.append(max(NOISE, chance**2))
    return np.array(shares)


@register_jitable(**INNER_OPTIONS)
def cell_floor(pooled: float, freedom: int) -> float:
    """Each degree of freedom lets a cell halve the variance that all cells have together."""
    return pooled * 0.5 ** max(freedom, 0) if freedom < 64 else 0.0


@register_jitable(**INNER_OPTIONS)
def normal_misfit(rows: float, share: float, log_variance: float) -> float:
    """The negated log-likelihood of so many rows, whose residuals have this share of a column's variance."""
    return rows / 2 * (math.log(2 * math.pi * share) + log_variance + 1)


def mixed_scorer(data: Data, max_parents: int) -> MixedScorer:
    categories = discrete.discrete_scorer(data, "bic", 0.0, max_parents)
    count, real = len(data.names), ~data.discrete
    reals = int(real.sum())
    variance = np.where(real & ~data.constant, np.diag(data.scatter) / data.rows, 1.0)
    numbers = np.ascontiguousarray((data.numbers - data.mean[real]) / np.sqrt(variance[real]))
    return MixedScorer(
        categories=categories,
        column=np.where(real, np.cumsum(real) - 1, -1),
        numbers=numbers,
        log_variance=np.log(variance),
        least_shares=least_shares(data, range(count)),
        store=make_store(categories.rows, numbers),
        splits=np.zeros(count, np.int64),
        regressors=np.zeros(count, np.int64),
        residuals=np.zeros(data.rows),
        factor=np.zeros((reals, reals)),
        charged=np.zeros(_CHARGED_SLOTS, np.int64),
        work=categories.work,
    )


@inner
def _regress(
    s: MixedScorer, child: int, parents: Array, size: int, every_column: bool, as_bound: bool
) -> tuple[float, float, int]:
    """A real child's negated log-likelihood, the penalty per coefficient, and its number of real parents.

    `as_bound` leaves out the floor for small cells, under which more real parents could fit worse.
    """
    splits, width, penalty, keys = 0, 0, s.categories.penalty, (0, 1)
    for parent in parents[:size]:
        if s.column[parent] < 0:
            s.splits[splits] = parent
            splits += 1
            penalty *= s.categories.rows.levels[parent]
            keys = toggled(s.categories.cache, keys, parent)
        else:
            s.regressors[width] = s.column[parent]
            width += 1
    s.regressors[width] = s.column[child]
    (rows, reals), key, columns = s.numbers.shape, keys[1], s.regressors[: width + 1]
    start, cells, has_all = gather(
        s.store, s.categories.rows, s.numbers, key, s.splits[:splits], columns, every_column
    )
    if s.charged[key & (_CHARGED_SLOTS - 1)] != key:
        s.charged[key & (_CHARGED_SLOTS - 1)] = key
        s.work[0] += rows * (2 + min(reals, 16) / 2 * (cells > 0))
    s.work[0] += 100 + cells * (30 + 3 * width * width)
    if not cells:
        return np.inf, penalty, width
    totals, count, misfit, pooled = s.store.room[start:], reals if has_all else width + 1, 0.0, 0.0
    for cell in range(cells):
        products, pivot = totals[cells + cell * count * (count + 1) + count :], 0.0
        for one in range(width + 1):
            for other in range(one + 1):
                first, second = (columns[one], columns[other]) if has_all else (one, other)
                pivot = products[max(first, second) * count + min(first, second)]
                for level in range(other):
                    pivot -= s.factor[one, level] * s.factor[other, level]
                if other < one:
                    s.factor[one, other] = pivot * s.factor[other, other]
            # The diagonal holds inverses; a parent that the others determine adds nothing.
            s.factor[one, one] = 1 / math.sqrt(pivot) if pivot > 1e-3 * NOISE * totals[cell] else 0.0
        s.residuals[cell] = pivot / totals[cell]
        pooled += 0.0 if as_bound else pivot / rows
    for cell in range(cells):
        floor = max(s.least_shares[child], cell_floor(pooled, int(totals[cell]) - width - 1))
        misfit += normal_misfit(totals[cell], max(s.residuals[cell], floor), s.log_variance[child])
    return misfit, penalty, width


@inner
def _cost(s: MixedScorer, child: int, parents: Array, size: int) -> float:
    if s.column[child] < 0:
        return discrete.cost(s.categories, child, parents, size)
    misfit, penalty, width = _regress(s, child, parents, size, False, False)
    return misfit + penalty * (width + 2)


@inner
def _extend(
    s: MixedScorer,
    child: int,
    parents: Array,
    size: int,
    fixed: int,
    candidates: Array,
    ceiling: float,
    costs: Array,
    floors: Array,
) -> None:
    if s.column[child] < 0:
        discrete.extend(s.categories, child, parents, size, fixed, candidates, ceiling, costs, floors)
        return
    least_misfit = normal_misfit(len(s.numbers), s.least_shares[child], s.log_variance[child])
    for place in range(len(candidates)):
        parents[size] = candidates[place]
        misfit, penalty, width = _regress(
            s, child, parents, size + 1, s.column[candidates[place]] >= 0, False
        )
        costs[place] = misfit + penalty * (width + 2)
        floors[place] = least_misfit + penalty * (width + 3) if misfit < np.inf else np.inf


@inner
def _trim(
    s: MixedScorer, child: int, parents: Array, size: int, candidates: Array, order: Array, ceiling: float
) -> int:
    """Put the real candidates last, where they share moments, and regress on the last ones together."""
    if s.column[child] < 0:
        return discrete.trim(s.categories, child, parents, size, candidates, order, ceiling)
    categories = 0
    for place in range(len(order)):
        entry = order[place]
        if s.column[candidates[entry]] < 0:
            for later in range(place, categories, -1):
                order[later] = order[later - 1]
            order[categories] = entry
            categories += 1
    hopeful, added = len(order), 0
    while hopeful > categories:
        parents[size + added] = candidates[order[hopeful - 1]]
        added += 1
        if added > 1:
            misfit, penalty, width = _regress(s, child, parents, size + added, True, True)
            if misfit == np.inf or misfit + penalty * (width - added + 4) < ceiling:
                break
        hopeful -= 1
    return hopeful


interface.implement(interface.cost, MixedScorer, _cost)
interface.implement(interface.extend, MixedScorer, _extend)
interface.implement(interface.trim, MixedScorer, _trim)
