"""What a reader should be told about a network that its arcs do not show."""

import math
from itertools import combinations

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.data import Data
from bn_batch.parameters import fits_exactly
from bn_batch.solver.problem import Instance

_MOST_COLUMNS = 100  # whose pairs are looked at
_BEYOND_CHANCE = 5.0  # standard deviations
_SPARSE = 1.5  # times its degrees of freedom: G runs high in a table with few rows for each cell


def exact_fit_notes(data: Data, arrows: Array) -> list[str]:
    exact = ~data.discrete & (arrows & data.discrete).any(axis=1)
    for child in np.flatnonzero(exact).tolist():
        exact[child] = fits_exactly(data, child, np.flatnonzero(arrows[child]))
    note = f"fitted almost exactly in some category, so scored with a floor on the noise: {data.named(exact)}"
    return [note] if exact.any() else []


def no_arc_note(data: Data, problem: Instance, score: str) -> str:
    """Tells independent columns from dependent ones whose arcs BIC cannot yet afford, by a G-test."""
    levels, rows = data.level_counts, data.rows
    needs = []
    columns = np.flatnonzero(levels > 1)[: _MOST_COLUMNS if score in ("bic", "bic-cg") else 0].tolist()
    alone = problem.families(np.zeros_like(problem.allowed)).costs
    for child, parent in combinations(columns, 2):
        freedom = float((levels[child] - 1) * (levels[parent] - 1))
        if problem.allowed[child, parent] or problem.allowed[parent, child]:
            gain = (
                alone[child]
                - problem.cost(child, np.arange(problem.count) == parent)
                + freedom * math.log(rows) / 2
            )
            # Wilson and Hilferty: the cube root of a chi-square is nearly normal.
            spread = 2 / (9 * freedom)
            chance = max(
                (1 - spread + _BEYOND_CHANCE * math.sqrt(spread)) ** 3, _SPARSE * (rows < 5 * freedom)
            )
            if 2 * gain > chance * freedom:
                needs.append((_rows_needed((gain - freedom / 2) / rows, freedom, rows), child, parent))
    if not needs:
        return f"no arc: either the columns are independent, or {rows:,} rows are too few to show any arc"
    needed, child, parent = min(needs)
    pair, needed = f"{data.names[child]} and {data.names[parent]}", float(f"{needed:.2g}")
    return (
        f"{rows:,} rows are too few for any arc: {pair} do depend on each other, but an arc would pay for "
        f"its parameters only from about {needed:,.0f} rows. --score bdeu asks less where categories are many"
    )


def _rows_needed(information: float, freedom: float, rows: float) -> float:
    """Where the gain in fit, which starts from freedom / 2, meets the penalty."""
    for _ in range(20):
        rows = freedom * (math.log(rows) - 1) / 2 / information
    return rows
