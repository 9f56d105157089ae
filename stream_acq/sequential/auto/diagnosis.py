"""What a review says about the data: noise, suspect labels, and how far to rely on the model."""

from typing import NamedTuple

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.sequential.auto.review import Review
from stream_acq.sequential.auto.sweep import NON_SOLUTIONS, SOLUTIONS
from stream_acq.sequential.auto.tuning import BUDGET, FEW, MOST_WRONG, MOSTLY_SEEN, NEARLY_TRUE
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.findings import CHANGING, NearRule, Suspect

_MOST_SUSPECTS = 1000
TOO_FEW = "distinct solutions cannot tell a rule from chance."
UNEXPLAINED = (
    "of recent non-solutions break no learned rule. Many labels are wrong, more data is needed, or the bias "
    "lacks their rule."
)


class Fit(NamedTuple):
    """How the model classifies the window, and how many fresh examples the window stands for."""

    wrong_solutions: int
    solutions: int
    unexplained: int
    non_solutions: int
    all_solutions: int
    all_non_solutions: int

    @property
    def wrong_share(self) -> float:
        return self.wrong_solutions / max(self.solutions, 1)

    @property
    def noise(self) -> float:
        """The share of wrong labels. An unexplained non-solution may instead show a gap in the bias."""
        per_solution = self.all_solutions / max(self.solutions, 1)
        per_non_solution = self.all_non_solutions / max(self.non_solutions, 1)
        wrong, unexplained = self.wrong_solutions * per_solution, self.unexplained * per_non_solution
        if not wrong:
            return 0.0
        among_violators = wrong / (wrong + self.all_non_solutions - unexplained)
        return min(among_violators, (wrong + unexplained) / (self.all_solutions + self.all_non_solutions))


def fit_of(found: Review | None, sample: Sample) -> Fit:
    wrong, explained, _ = found.violations.size(found.explained).tolist() if found else (0, 0, 0)
    in_window = len(sample.non_solutions)
    return Fit(wrong, len(sample.solutions), in_window - explained, in_window, *sample.fresh[::-1])


def flagged_by(found: Review | None, listed: np.ndarray, sample: Sample) -> float:
    """The share of the sample's solutions, with their repeats, that break a `listed` candidate."""
    if not found:
        return 0.0
    broken = found.contenders.r > 0
    broken[broken] = np.isin(found.contenders.indices[broken], listed)
    return found.violations.weight(found.violations.explained(broken)) / len(sample.solutions)


def suspects_of(found: Review, sample: Sample, fit: Fit) -> list[Suspect]:
    """The latest examples that the model contradicts."""
    broken = found.violations.broken(found.kept, SOLUTIONS)
    examples, counts = sample.solution_examples[broken > 0], broken[broken > 0]
    # Blame the labels of non-solutions only where noise accounts for that many.
    by_noise = fit.noise * fit.all_solutions / max(fit.all_non_solutions, 1)
    if fit.unexplained <= fit.non_solutions * (BUDGET + 2 * by_noise):
        passing = sample.non_solution_examples[~found.violations.members(found.explained, NON_SOLUTIONS)]
        examples, counts = np.append(examples, passing), np.append(counts, np.zeros_like(passing))
    latest = np.argsort(examples)[-_MOST_SUSPECTS:]
    pairs = zip(examples[latest].tolist(), counts[latest].tolist(), strict=True)
    return [Suspect(example, count > 0, count) for example, count in pairs]


def near_rules(found: Review, listed: np.ndarray, bias: Bias, solutions: int) -> list[NearRule]:
    """The cleanest first, and only one constant for each quantity. `listed` are in the model already."""
    near = found.contenders.only(found.near & ~np.isin(found.contenders.indices, listed))
    near = near.only(np.argsort(near.r / near.chance, kind="stable"))
    _, firsts = np.unique(np.column_stack([near.kind, near.codes[:, 1:]]), axis=0, return_index=True)
    near = near.only(np.sort(firsts))
    named = zip(bias.describe(near.indices), near.r.tolist(), (near.tried * solutions).tolist(), strict=True)
    return [NearRule(*wording, r, round(trials)) for wording, r, trials in named]


def notes_on(fit: Fit, threshold: float, coverage: float, flag_rate: float | None) -> list[str]:
    notes = []
    if coverage >= MOSTLY_SEEN:
        unseen = f"{1 - coverage:.1%} of the possible examples have not been seen, and may refute a rule."
        notes += [unseen] * (coverage < 1)
    elif fit.all_solutions <= threshold:
        notes.append(f"Too little data: {fit.all_solutions} {TOO_FEW}")
    elif fit.all_solutions < threshold / BUDGET:
        notes.append(
            f"Too little data to be complete: {fit.all_solutions} distinct solutions reveal a lone rule only "
            f"if chance would break it in about {threshold / fit.all_solutions:.0%} of examples or more."
        )
    if fit.non_solutions >= FEW and fit.noise > BUDGET:
        smallest = threshold / NEARLY_TRUE / min(fit.solutions, fit.non_solutions)
        notes.append(
            f"With {fit.noise:.0%} wrong labels, a rule may be missing unless about {min(smallest, 1):.1%} "
            "of the non-solutions break it alone, or chance would break it often."
        )
    if flag_rate and flag_rate > 2 * (fit.wrong_share + max(BUDGET, threshold / max(fit.all_solutions, 1))):
        notes.append(
            f"{CHANGING}: {flag_rate:.0%} of recent solutions broke rules that had held until they came, "
            "and later ones may do the same. If their order means nothing, shuffle them."
        )
    if fit.wrong_solutions > MOST_WRONG * fit.solutions:
        notes.append(
            f"The evidence is weak: {fit.wrong_solutions / fit.solutions:.0%} of recent solutions break the "
            "model, which is more than the test allows for."
        )
    if fit.unexplained > MOST_WRONG * fit.non_solutions and fit.solutions:
        notes.append(f"The evidence is weak: {fit.unexplained / fit.non_solutions:.0%} {UNEXPLAINED}")
    return notes
