"""Maximum-likelihood parameters of a network."""

import math
from typing import Any

import numpy as np

from bn_batch.columns import distinct
from bn_batch.common.compiling import Array
from bn_batch.data import Data
from bn_batch.scores.gaussian import standardised
from bn_batch.scores.mixed import cell_floor, least_shares

_MOST_LISTED = 1 << 16  # probabilities of a variable, if most are 0


def fit(data: Data, child: int, parents: Array) -> dict[str, Any]:
    """One entry of `cases` for each configuration of the discrete parents that occurs in the data."""
    splits = parents[data.discrete[parents]]
    configurations, cells = _cells(data, splits)
    head: dict[str, Any]
    if data.discrete[child]:
        head, cases = {"type": "discrete", "levels": data.levels[child]}, _shares(data, child, cells)
    else:
        head, cases = {"type": "gaussian"}, _regressions(data, child, parents, cells)[0]
        if len(splits):
            deviation = math.sqrt(data.scatter[child, child] / data.rows)
            head["otherwise"] = {"intercept": float(data.mean[child]), "standard_deviation": deviation}
    levels_given = [data.levels[split] for split in splits]
    return head | {
        "given": [data.names[split] for split in splits],
        "cases": [
            {"when": [levels[code] for levels, code in zip(levels_given, codes, strict=True)], **case}
            for codes, case in zip(configurations.tolist(), cases, strict=True)
        ],
    }


def fits_exactly(data: Data, child: int, parents: Array) -> bool:
    """Whether a real child's noise is at its floor in some configuration of its discrete parents."""
    return _regressions(data, child, parents, _cells(data, parents[data.discrete[parents]])[1])[1]


def _cells(data: Data, splits: Array) -> tuple[Array, Array]:
    """The configurations that occur, in order, and each stored row's index among them."""
    configurations, cells = np.zeros((1, 0), np.int64), np.zeros(len(data.weights), np.int64)
    for split in splits:
        levels = len(data.levels[split])
        seen, cells = distinct(cells.astype(np.int64) * levels + data.codes[split])
        configurations = np.column_stack([configurations[seen // levels], seen % levels])
    return configurations, cells.astype(np.int64)


def _shares(data: Data, child: int, cells: Array) -> list[dict[str, Any]]:
    """A large table that is mostly empty lists only the levels `seen`, so it cannot outgrow the data."""
    levels, totals = data.levels[child], np.bincount(cells, data.weights)
    keys, places = distinct(cells * len(levels) + data.codes[child])
    shares = np.bincount(places, data.weights) / totals[keys // len(levels)]
    cases: list[dict[str, Any]] = [{"rows": int(total)} for total in totals]
    is_sparse = len(cases) * len(levels) > max(_MOST_LISTED, 10 * len(keys))
    for case in cases:
        case["seen" if is_sparse else "probabilities"] = {} if is_sparse else [0.0] * len(levels)
    for key, share in zip(keys.tolist(), shares.tolist(), strict=True):
        cell, level = divmod(key, len(levels))
        if is_sparse:
            cases[cell]["seen"][levels[level]] = share
        else:
            cases[cell]["probabilities"][level] = share
    return cases


def _regressions(data: Data, child: int, parents: Array, cells: Array) -> tuple[list[dict[str, Any]], bool]:
    """With the floors on the noise that the score has, and whether any was reached."""
    regressors = parents[~data.discrete[parents]]
    variables, names = np.append(regressors, child), [data.names[regressor] for regressor in regressors]
    if len(regressors) < len(parents):
        numbers = data.numbers[:, (np.cumsum(~data.discrete) - 1)[variables]]
        blocks = np.split(numbers[np.argsort(cells, kind="stable")], np.cumsum(np.bincount(cells))[:-1])
        moments = [(len(block), block.mean(axis=0), _scatter(block)) for block in blocks]
    else:
        moments = [(data.rows, data.mean[variables], data.scatter[np.ix_(variables, variables)])]
    cases = [_regression(names, *moment) for moment in moments]
    pooled = sum(case["rows"] * case["standard_deviation"] ** 2 for case in cases) / data.rows
    least = least_shares(data, [child])[0] * data.scatter[child, child] / data.rows
    reached = False
    for case in cases:
        floor = math.sqrt(max(least, cell_floor(pooled, case["rows"] - len(variables))))
        reached |= case["standard_deviation"] < floor
        case["standard_deviation"] = max(case["standard_deviation"], floor)
    return cases, reached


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
