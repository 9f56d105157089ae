"""BIC of conditional linear Gaussian networks.

A category has only categories as parents. A real variable has one regression on its real parents for
each configuration of its discrete ones; a family is ruled out if some configuration that occurs has too
few rows to leave a residual.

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
from bn_batch.scores.counting import RowCells, make_counter, split_rows
from bn_batch.scores.gaussian import NOISE
from bn_batch.scores.interface import blanks

_MOMENTS = 1 << 22


class MixedScorer(NamedTuple):
    categories: discrete.DiscreteScorer
    cells: RowCells
    column: Array  # of each variable in `numbers`; -1 for a category
    numbers: Array  # standardised
    log_variance: Array
    least_shares: Array
    splits: Array  # scratch: a family's discrete parents
    regressors: Array  # scratch: its real parents' columns, then the child's
    tracked: Array  # the columns that `moments` covers; the last entry is how many
    place: Array  # of each column in `tracked`, or -1
    split_by: Array  # the discrete parents that `moments` belongs to; the last entry is how many
    totals: Array
    residuals: Array  # per cell
    moments: Array  # per cell: the means, then the lower triangle of cross-products as a square
    factor: Array
    work: Array

    def fork(self) -> "MixedScorer":
        categories = self.categories.fork()
        scratch = (
            "splits",
            "regressors",
            "tracked",
            "place",
            "split_by",
            "totals",
            "residuals",
            "moments",
            "factor",
        )
        return self._replace(
            categories=categories,
            cells=make_counter(categories.rows).by_rows,
            work=categories.work,
            **blanks(self, *scratch),
        )

    def restart(self) -> None:
        self.split_by[-1], self.work[0] = -1, 0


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
            chance = counts @ (counts - 1.0) / (data.rows * (data.rows - 1))
        shares.append(max(NOISE, chance**2))
    return np.array(shares)


@register_jitable(**INNER_OPTIONS)
def cell_floor(pooled: float, freedom: int) -> float:
    """Each degree of freedom lets a cell halve the variance that all cells have together."""
    return pooled * 0.5**freedom if freedom < 64 else 0.0


def mixed_scorer(data: Data, max_parents: int) -> MixedScorer:
    categories = discrete.discrete_scorer(data, "bic", 0.0, max_parents)
    discrete.find_least_misfits(categories, data)
    count, real = len(data.names), ~data.discrete
    reals = int(real.sum())
    variance = np.where(real & ~data.constant, np.diag(data.scatter) / data.rows, 1.0)
    return MixedScorer(
        categories=categories,
        cells=make_counter(categories.rows).by_rows,
        column=np.where(real, np.cumsum(real) - 1, -1),
        numbers=np.ascontiguousarray((data.numbers - data.mean[real]) / np.sqrt(variance[real])),
        log_variance=np.log(variance),
        least_shares=least_shares(data, range(count)),
        splits=np.zeros(count, np.int64),
        regressors=np.zeros(count, np.int64),
        tracked=np.zeros(reals + 1, np.int64),
        place=np.full(reals, -1, np.int64),
        split_by=np.full(count + 1, -1, np.int64),
        totals=np.zeros(data.rows, np.int64),
        residuals=np.zeros(data.rows),
        moments=np.zeros(max(_MOMENTS, (data.rows + reals) * (reals + 1))),
        factor=np.zeros((reals + 1, reals)),
        work=categories.work,
    )


@inner
def _gather_moments(s: MixedScorer, splits: int, width: int, every_column: bool) -> bool:
    """Moments per cell for regressors[:width] at least. False if a cell has too few rows for those."""
    ready = s.split_by[-1] == splits
    for place in range(splits):
        ready &= s.split_by[place] == s.splits[place]
    for place in range(width):
        ready &= s.place[s.regressors[place]] >= 0
    ids = s.cells.ids[split_rows(s.categories.rows, s.cells, s.splits, splits)]
    cells = s.cells.sizes[splits]
    if not ready:
        s.split_by[-1] = -1
        s.totals[:cells] = 0
        for row in range(len(ids)):
            s.totals[ids[row]] += 1
        s.work[0] += 3 * len(ids)
    for cell in range(cells):
        if s.totals[cell] <= width:
            return False
    if ready:
        return True

    reals = len(s.place)
    every_column &= cells * reals * (reals + 1) <= len(s.moments)
    count = s.tracked[-1] = reals if every_column else width
    s.place[:] = -1
    for place in range(count):
        s.tracked[place] = place if every_column else s.regressors[place]
        s.place[s.tracked[place]] = place
    stride = count * (count + 1)
    s.moments[: cells * stride] = 0
    for row in range(len(ids)):
        means = s.moments[ids[row] * stride :]
        for place in range(count):
            means[place] += s.numbers[row, s.tracked[place]] / s.totals[ids[row]]
    centred = s.factor[-1]
    for row in range(len(ids)):
        means = s.moments[ids[row] * stride :]
        for one in range(count):
            centred[one] = s.numbers[row, s.tracked[one]] - means[one]
            products = means[count * (one + 1) :]
            for other in range(one + 1):
                products[other] += centred[one] * centred[other]
    s.work[0] += len(ids) * (5 + 0.5 * stride)
    for place in range(splits):
        s.split_by[place] = s.splits[place]
    s.split_by[-1] = splits
    return True


@inner
def _regress(
    s: MixedScorer, child: int, parents: Array, size: int, every_column: bool, as_bound: bool
) -> tuple[float, float, int]:
    """A real child's negated log-likelihood, the penalty per coefficient, and its number of real parents.

    `as_bound` leaves out the floor for small cells, under which more real parents could fit worse.
    """
    splits, width, penalty = 0, 0, s.categories.penalty
    for parent in parents[:size]:
        if s.column[parent] < 0:
            s.splits[splits] = parent
            splits += 1
            penalty *= s.categories.rows.levels[parent]
        else:
            s.regressors[width] = s.column[parent]
            width += 1
    s.regressors[width] = s.column[child]
    if not _gather_moments(s, splits, width + 1, every_column):
        return np.inf, penalty, width
    count, misfit, pooled = s.tracked[-1], 0.0, 0.0
    for cell in range(s.cells.sizes[splits]):
        products = s.moments[cell * count * (count + 1) + count :]
        total, pivot = s.totals[cell], 0.0
        for one in range(width + 1):
            for other in range(one + 1):
                first, second = s.place[s.regressors[one]], s.place[s.regressors[other]]
                pivot = products[max(first, second) * count + min(first, second)]
                for level in range(other):
                    pivot -= s.factor[one, level] * s.factor[other, level]
                if other < one:
                    s.factor[one, other] = pivot * s.factor[other, other]
            # The diagonal holds inverses; a parent that the others determine adds nothing.
            s.factor[one, one] = 1 / math.sqrt(pivot) if pivot > 1e-3 * NOISE * total else 0.0
        s.residuals[cell] = pivot / total
        pooled += 0.0 if as_bound else pivot / len(s.numbers)
    for cell in range(s.cells.sizes[splits]):
        total = s.totals[cell]
        variance = max(s.residuals[cell], s.least_shares[child], cell_floor(pooled, total - width - 1))
        misfit += total / 2 * (math.log(2 * math.pi * variance) + s.log_variance[child] + 1)
    s.work[0] += 100 + s.cells.sizes[splits] * (20 + 3 * width * width)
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
    least_misfit = (
        len(s.numbers) / 2 * (math.log(2 * math.pi * s.least_shares[child]) + s.log_variance[child] + 1)
    )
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
