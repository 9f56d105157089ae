"""Rounds of cuts on the master problem: which to add, and when to stop."""

from typing import Any

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.solver.cuts import Cuts, coverage
from bn_batch.solver.effort import Effort
from bn_batch.solver.master import Master
from bn_batch.solver.problem import Families, unseen
from bn_batch.solver.separation import LEAST_VIOLATION, separate

_ROOT_TRIES = np.array([2, 6, 3, 1])  # random starts per variable, for each rank
_TRIES_BELOW_ROOT = 2  # times as many
_LAST_PUSH = 6  # times the tries, once the root stalls: branching would cost more
_CUTS_PER_VARIABLE = 2
# Cutting goes on while this many rounds close this share of the gap.
_PACE_AT_ROOT = (5, 0.02)
_PACE_BELOW_ROOT = (1, 0.1)


class Cutting:
    def __init__(self, master: Master, effort: Effort, lasting: int) -> None:
        """A relaxation forgets the cuts that leave its LP, except the first `lasting`."""
        self._lasting = lasting
        self._master, self._effort = master, effort
        self._tries = _ROOT_TRIES[: None if effort.tuning.matroid_cuts else 1] * master.count
        self._random = np.random.default_rng(0)
        self._node, self._is_pushing = -1, False
        self._objectives: list[float] = []

    def is_stalled(self, gap: float) -> bool:
        """Whether this node's latest rounds closed too little of the `gap` that is left to it."""
        model = self._master.model
        if (node := model.getNNodes()) != self._node:
            self._node, self._objectives = node, []
        self._objectives.append(self._master.cost_of(model.getLPObjVal()))
        rounds, share = _PACE_BELOW_ROOT if model.getDepth() else _PACE_AT_ROOT
        gain = (
            self._objectives[-1] - self._objectives[-1 - rounds] if len(self._objectives) > rounds else np.inf
        )
        return gain < share * gap and not self._push()

    def _push(self) -> bool:
        """Search harder from now on, if that is still to be tried."""
        if self._is_pushing or self._master.absent:
            return False
        self._is_pushing, self._objectives = True, self._objectives[-3:]
        self._tries = self._tries * _LAST_PUSH
        return True

    def restart(self) -> None:
        """New columns have changed the LP, so earlier rounds say nothing about the next."""
        self._objectives = []

    def violated_rows(self, support: Families, amounts: Array) -> list[Any]:
        """Rows for the best violated cuts, old or new."""
        master = self._master
        if not master.absent:
            master.keep_cuts(master.in_lp() | (np.arange(len(master.rows)) < self._lasting))
        most = _CUTS_PER_VARIABLE * master.count
        violations = amounts @ coverage(support, master.cuts) - master.cuts.limits
        old = np.flatnonzero(violations > LEAST_VIOLATION)
        old = old[np.argsort(-_merit(master.cuts.take(old), violations[old]), kind="stable")[:most]]
        rows = [master.rows[place] for place in old]
        if len(rows) >= most / 4:
            return rows

        tries = self._tries * (_TRIES_BELOW_ROOT if master.model.getDepth() else 1)
        cuts, violations = separate(support, amounts, master.count, tries, self._random, self._effort)
        cuts = cuts.take(np.argsort(-_merit(cuts, violations), kind="stable"))
        # Cuts that cover the same part of the support are interchangeable here: one of each will do.
        seen = {row.tobytes() for row in coverage(support, master.cuts.take(old)).T}
        chosen = unseen((row.tobytes() for row in coverage(support, cuts).T), seen)
        if not len(chosen):
            return self.violated_rows(support, amounts) if not rows and self._push() else rows
        new = master.add_cuts(cuts.take(chosen[:most]))
        self._effort.status.counters.cuts += len(new)
        return rows + new


def _merit(cuts: Cuts, violations: Array) -> Array:
    return np.asarray(violations / np.count_nonzero(cuts.groups, axis=0))
