"""How unlikely it is that a candidate holds by chance, in nats."""

import math

import numpy as np


def against_chance(violations: np.ndarray) -> float:
    """For one example to have no violation, given how many each decoy has.

    Too few decoys may have none to count, so the counts are also fitted by their mean and variance: as
    binomial, Poisson or negative binomial (Katz, 1965). Instances that fall together thus count as one.
    """
    decoys, clean = len(violations), np.count_nonzero(violations == 0)
    if clean == decoys:
        return 0.0
    mean = float(violations.mean())
    dispersion = max(float(violations.var()) / mean, 0.05)
    fitted = math.exp(-mean * (math.log(dispersion) / (dispersion - 1) if dispersion != 1 else 1))
    return -math.log(max(min(fitted, (clean + 2) / (decoys + 2)), clean / decoys, 1e-300))


def of_edge(at_edge: int, decoys_at_edge: int, decoys_beyond: int) -> float:
    """For so many values to reach a bound while none passes it. The first of them only sets the bound."""
    return (at_edge - 1) * math.log1p(decoys_beyond / (decoys_at_edge + 1))


def novelty(solutions: np.ndarray, decoys: np.ndarray) -> float:
    """The share of the solutions that count. Those from one search may differ in a few cells only."""
    usual = float((decoys != np.roll(decoys, 1, axis=0)).sum(axis=1).mean())
    nearest = [(solutions[:n] != solutions[n]).sum(axis=1).min() for n in range(1, len(solutions))]
    return (1 + float(np.minimum(2 * np.array(nearest) / max(usual, 1), 1).sum())) / len(solutions)
