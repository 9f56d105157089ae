"""Plain scores and exhaustive search, sharing no code with the package, and random tables to try them on."""

import math
from collections import Counter
from functools import cache
from itertools import combinations

import numpy as np


def is_category(column):
    return column.dtype.kind != "f"


def discrete_score(table, child, parents, score):
    rows = len(table[child])
    levels = len(set(table[child]))
    configurations = math.prod(len(set(table[parent])) for parent in parents)
    cells = Counter(zip(*(table[name] for name in (child, *parents)), strict=True))
    margins = Counter()
    for cell, count in cells.items():
        margins[cell[1:]] += count
    if score == "bdeu":
        prior = 1 / configurations
        return sum(math.lgamma(prior) - math.lgamma(prior + count) for count in margins.values()) + sum(
            math.lgamma(prior / levels + count) - math.lgamma(prior / levels) for count in cells.values()
        )
    fit = sum(count * math.log(count / margins[cell[1:]]) for cell, count in cells.items())
    return fit - math.log(rows) / 2 * configurations * (levels - 1)


def squared_error(table, child, parents, rows=slice(None)):
    target = table[child][rows]
    design = np.column_stack([np.ones(len(target)), *(table[parent][rows] for parent in parents)])
    return float(((target - design @ np.linalg.lstsq(design, target)[0]) ** 2).sum())


def conditional_gaussian_score(table, child, parents):
    splits = [parent for parent in parents if is_category(table[parent])]
    reals = [parent for parent in parents if parent not in splits]
    if is_category(table[child]):
        return -math.inf if reals else discrete_score(table, child, parents, "bic")
    rows = len(table[child])
    groups = {}
    for row in range(rows):
        groups.setdefault(tuple(table[split][row] for split in splits), []).append(row)
    if sum(len(group) for group in groups.values() if len(group) <= len(reals) + 1) > rows / 1000:
        return -math.inf
    errors = [(len(group), squared_error(table, child, reals, group)) for group in groups.values()]
    pooled = sum(error for _, error in errors) / rows
    tie = sum(count * (count - 1) for count in Counter(table[child]).values()) / (rows * (rows - 1))
    fit = 0.0
    for size, error in errors:
        variance = max(
            error / size, pooled / 2 ** min(max(size - len(reals) - 1, 0), 99), tie**2 * table[child].var()
        )
        fit -= size / 2 * (math.log(2 * math.pi * variance) + 1)
    return fit - math.log(rows) / 2 * (len(reals) + 2) * math.prod(len(set(table[split])) for split in splits)


def bge_marginal(table, names):
    """The log marginal likelihood of some columns under the normal-Wishart prior."""
    if not names:
        return 0.0
    values = np.column_stack([table[name] for name in names])
    rows, size = values.shape
    freedom = size + 2
    centred = values - values.mean(axis=0)
    gammas = sum(math.lgamma((freedom + rows - j) / 2) - math.lgamma((freedom - j) / 2) for j in range(size))
    return (
        gammas
        - size / 2 * math.log(rows + 1)
        - size * rows / 2 * math.log(math.pi)
        + freedom / 2 * size * math.log(0.5)
        - (freedom + rows) / 2 * np.linalg.slogdet(centred.T @ centred + 0.5 * np.eye(size))[1]
    )


def local_score(table, child, parents, score, penalty=None):
    rows = len(table[child])
    penalty = math.log(rows) if penalty is None else penalty
    if score in ("bic", "bdeu"):
        return discrete_score(table, child, parents, score)
    if score in ("bic-g", "bic-cg"):
        return conditional_gaussian_score(table, child, parents)
    if score == "bge":
        return bge_marginal(table, [child, *parents]) - bge_marginal(table, parents)
    error = squared_error(table, child, parents)
    return -(rows * math.log(error / rows) if score == "l0-log" else error) - penalty * len(parents)


def network_score(table, parents, score, penalty=None):
    return sum(local_score(table, child, list(chosen), score, penalty) for child, chosen in parents.items())


def subsets(names, most=None):
    return [
        chosen
        for size in range((len(names) if most is None else most) + 1)
        for chosen in combinations(names, size)
    ]


def best_of(names, score_of, require=(), forbid=(), max_parents=None):
    """The best score of any acyclic network, by trying every sink and every parent set."""
    options = {
        child: [
            (frozenset(parents), score_of(child, parents))
            for parents in subsets([name for name in names if name != child], max_parents)
            if all(parent in parents for parent, head in require if head == child)
            and not any((parent, child) in forbid for parent in parents)
        ]
        for child in names
    }

    @cache
    def best(variables):
        return max(
            (
                best(variables - {sink}) + score
                for sink in variables
                for parents, score in options[sink]
                if parents <= variables
            ),
            default=-math.inf if variables else 0.0,
        )

    return best(frozenset(names))


def best_score(table, score, penalty=None, **limits):
    return best_of(
        list(table), lambda child, parents: local_score(table, child, parents, score, penalty), **limits
    )


def is_acyclic(parents):
    placed = set()
    while ready := {child for child in parents if child not in placed and set(parents[child]) <= placed}:
        placed |= ready
    return len(placed) == len(parents)


def random_table(seed, score, variables, rows, density=0.6):
    """A linear network with shuffled columns, cut into categories as the score needs."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, variables))
    for child in range(1, variables):
        weights = random.normal(size=child) * (random.random(child) < density)
        values[:, child] += values[:, :child] @ weights
        values[:, child] /= values[:, child].std()
    table = {}
    for place, column in enumerate(random.permutation(variables)):
        if score in ("bic", "bdeu") or (score == "bic-cg" and place % 2):
            edges = np.quantile(values[:, column], np.sort(random.uniform(0.2, 0.8, random.integers(1, 3))))
            table[f"v{place}"] = np.digitize(values[:, column], edges)
        else:
            table[f"v{place}"] = values[:, column] * random.uniform(0.5, 3) + random.normal()
    return table


def random_arrows(seed, table):
    """Required and forbidden arrows that some network of any score can meet."""
    random = np.random.default_rng(seed)
    names = sorted(random.permutation(list(table)).tolist(), key=lambda name: not is_category(table[name]))
    forward = list(combinations(names, 2))
    require = [forward[place] for place in random.choice(len(forward), 2, replace=False)]
    others = [(a, b) for a in names for b in names if a != b and (a, b) not in require]
    return require, [others[place] for place in random.choice(len(others), 3, replace=False)]
