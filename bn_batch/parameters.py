"""Maximum-likelihood parameters of a network."""

import math
from typing import Any

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.data import Data
from bn_batch.scores.gaussian import NOISE, standardised


def fit(data: Data, child: int, parents: Array) -> dict[str, Any]:
    """One entry of `cases` for each configuration of the discrete parents that occurs in the data."""
    splits, regressors = parents[data.discrete[parents]], parents[~data.discrete[parents]]
    configurations, cells = _cells(data, splits)
    if data.discrete[child]:
        levels = len(data.levels[child])
        counts = np.bincount(cells * levels + data.codes[child], data.weights, len(configurations) * levels)
        counts = counts.reshape(-1, levels)
        totals = counts.sum(axis=1)
        shares = (counts / totals[:, None]).tolist()
        cases = [
            {"rows": int(total), "probabilities": row} for total, row in zip(totals, shares, strict=True)
        ]
        head = {"type": "discrete", "levels": data.levels[child]}
    else:
        variables = np.append(regressors, child)
        names = [data.names[regressor] for regressor in regressors]
        if len(splits):
            numbers = data.numbers[:, (np.cumsum(~data.discrete) - 1)[variables]]
            blocks = np.split(numbers[np.argsort(cells, kind="stable")], np.cumsum(np.bincount(cells))[:-1])
            moments = [(len(block), block.mean(axis=0), _scatter(block)) for block in blocks]
        else:
            moments = [(data.rows, data.mean[variables], data.scatter[np.ix_(variables, variables)])]
        cases = [_regression(names, *moment) for moment in moments]
        head = {"type": "gaussian"}
    levels_given = [data.levels[split] for split in splits]
    return head | {
        "given": [data.names[split] for split in splits],
        "cases": [
            {"when": [levels[code] for levels, code in zip(levels_given, codes, strict=True)], **case}
            for codes, case in zip(configurations.tolist(), cases, strict=True)
        ],
    }


def fits_exactly(data: Data, child: int, parents: Array) -> bool:
    """Whether a real child has no noise left in some configuration of its discrete parents."""
    least = math.sqrt(NOISE * data.scatter[child, child] / data.rows)
    return any(case["standard_deviation"] < least for case in fit(data, child, parents)["cases"])


def _cells(data: Data, splits: Array) -> tuple[Array, Array]:
    """The configurations that occur, in order, and each stored row's index among them."""
    configurations, cells = np.zeros((1, 0), np.int64), np.zeros(len(data.weights), np.int64)
    for split in splits:
        levels = len(data.levels[split])
        keys = cells * levels + data.codes[split]
        occurs = np.bincount(keys) > 0
        seen, cells = np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]
        configurations = np.column_stack([configurations[seen // levels], seen % levels])
    return configurations, cells


def _scatter(block: Array) -> Array:
    centred = block - block[0]
    centred -= centred.mean(axis=0)
    return np.asarray(centred.T @ centred)


def _regression(names: list[str], rows: int, mean: Array, scatter: Array) -> dict[str, Any]:
    """Least squares of the last variable on the others."""
    correlation, scale = standardised(scatter)
    weights = np.linalg.lstsq(correlation[:-1, :-1], correlation[:-1, -1])[0]
    unexplained = max(0.0, 1 - weights @ correlation[:-1, -1]) * scatter[-1, -1]
    coefficients = weights * np.sqrt(scale[-1] / scale[:-1])
    return {
        "rows": rows,
        "intercept": float(mean[-1] - coefficients @ mean[:-1]),
        "coefficients": dict(zip(names, coefficients.tolist(), strict=True)),
        "standard_deviation": math.sqrt(unexplained / rows),
    }
