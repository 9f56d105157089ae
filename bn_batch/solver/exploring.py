"""The search for a good network: anneal over orders, score the families near those chosen, and repeat.

It keeps a pool of its own, which stays small because only families near good networks enter it.
"""

import numpy as np

from bn_batch.common.compiling import Array
from bn_batch.scores.interface import Scorer
from bn_batch.sets import ONE, pack, unpack
from bn_batch.solver.incumbent import Incumbent, Visit
from bn_batch.solver.neighbours import expand, turned
from bn_batch.solver.pool import Pool
from bn_batch.solver.problem import Families, Instance, family_keys, joined, unseen
from bn_batch.solver.workers import Workers

_FIRST_SWEEPS, _MOST_SWEEPS, _GROWTH = 6, 300, 1.25
_MOST_CHAINS = 16
_FAMILIES_PER_TASK = 16
_NOTABLE = 1e-4  # of the gain so far


class Explorer:
    def __init__(self, problem: Instance, best: Incumbent, workers: Workers, stop: Array) -> None:
        """What it finds goes to `best`."""
        self.work = 0.0
        self._problem, self._best, self._workers, self._stop = problem, best, workers, stop
        self._own = best if problem.scorer is None else Incumbent(Pool(problem.count), stop)
        self._expanded: set[tuple[int, bytes]] = set()
        self._visits: list[Visit] = []
        self._rounds = self._last_notable_round = self._idle_rounds = 0
        if problem.scorer is not None:
            self._own.pool.add(problem.families(problem.required))

    @property
    def is_stagnant(self) -> bool:
        return self._rounds >= self._last_notable_round + 4 + self._problem.count.bit_length() // 2

    @property
    def share(self) -> float:
        """Of a proof's work, that it deserves beside it: more for many variables, and less once it idles."""
        return float(np.clip(self._problem.count / 400, 0.1, 4)) / (1 + self._idle_rounds / 16)

    def advance(self) -> None:
        """One round. They grow longer, and the first few are mostly scoring."""
        best, own, began, before = self._best, self._own, self._workers.work, self._best.cost
        assert best.network is not None
        if own is not best:
            own.pool.add(
                joined(best.network, *self._expand([Visit(best.network, best.order), *self._visits]))
            )
            own.offer(best.order)
        sweeps = int(min(_MOST_SWEEPS, _FIRST_SWEEPS * _GROWTH ** min(self._rounds, 100)))
        visits = own.anneal(self._workers, min(_MOST_CHAINS, 2 + self._rounds // 16 * 2), sweeps)
        # Warm networks show other families, but while the cold ones still gain they are not worth scoring.
        self._visits = visits[:: 1 if self._rounds > self._last_notable_round + 1 else 2]
        if own.cost < best.cost - best.rounding:
            assert own.network is not None
            best.pool.add(own.network)
            best.try_order(own.order)
        self._rounds += 1
        self._idle_rounds = 0 if best.cost < before else self._idle_rounds + 1
        if before - best.cost > _NOTABLE * own.gain:
            self._last_notable_round = self._rounds
        self._workers.work += 5e4 * own.pool.count + 100 * len(own.landscape.costs)
        self.work += self._workers.work - began

    def _expand(self, visits: list[Visit]) -> list[Families]:
        """What is one parent away from these networks' families: by adding, dropping or swapping."""
        problem, required, tasks = self._problem, pack(self._problem.required), []
        for network, order in visits:
            children, parents = np.nonzero(unpack(network.masks & ~required, problem.count))
            smaller = network.masks[children]
            smaller[np.arange(len(parents)), parents >> 6] ^= ONE << (parents & 63).astype(np.uint64)
            children, masks = np.append(network.children, children), np.vstack([network.masks, smaller])
            fresh = unseen(family_keys(children, masks), self._expanded)
            fresh = fresh[problem.has_choice[children[fresh]]]
            position = np.argsort(order)
            for first in range(0, len(fresh), _FAMILIES_PER_TASK):
                part = fresh[first : first + _FAMILIES_PER_TASK]
                tasks.append((children[part], masks[part], position))

        def run(scorer: Scorer, task: tuple[Array, Array, Array]) -> Families:
            found = expand(scorer, *task, problem.allowed, problem.max_parents, self._stop)
            return joined(found, turned(scorer, found, problem.allowed, required, self._stop))

        return list(self._workers.score(run, tasks))
