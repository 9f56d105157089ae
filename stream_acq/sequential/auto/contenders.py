"""Picks the stored candidates that could be rules, and says how often chance would violate each."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import lean_kernel
from stream_acq.bias.catalogue import Bias
from stream_acq.bias.vocabulary import CLAUSE, RELATIONS
from stream_acq.sequential.auto.edges import beyond_edge
from stream_acq.sequential.auto.pooling import Patterns, Pooled
from stream_acq.sequential.auto.window import MOSTLY_SEEN, Sample
from stream_acq.sequential.columns import HOLDS_INSIDE
from stream_acq.sequential.evidence import contrast, rarer
from stream_acq.sequential.simd import words_for
from stream_acq.sequential.stepping import ACCEPTED, SINCE, A, R
from stream_acq.sequential.stored import Stored

_MOST_OF_CHANCE = 0.4  # wrong labels do not violate a true rule more than this share as often as chance
_MOST_OF_SOLUTIONS = 0.15
_FAINT = 2.0  # nats
_MASK_BYTES = 1 << 30


@dataclass
class Contenders:
    """Parallel arrays. Chance would give `chance` violations in `trials` rows."""

    places: np.ndarray  # in the stored candidates
    r: np.ndarray
    solutions: np.ndarray
    a: np.ndarray
    non_solutions: np.ndarray
    chance: np.ndarray
    trials: np.ndarray
    steps: np.ndarray  # over how many neighbouring constants `chance` is spread; 0 if no constant is learned
    kind: np.ndarray  # like candidates share a number
    accepted: np.ndarray
    since: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    def only(self, chosen: np.ndarray) -> "Contenders":
        return Contenders(*(array[chosen] for array in vars(self).values()))

    @property
    def chance_rate(self) -> np.ndarray:
        return self.chance / self.trials

    @property
    def expected(self) -> np.ndarray:
        """How many solutions would have violated it, were they like decoys or like non-solutions."""
        return self.solutions * np.maximum(self.chance_rate, self.a / np.maximum(self.non_solutions, 1))

    @property
    def telling_a(self) -> np.ndarray:
        """Non-solutions overshoot accidental bounds too, so in bulk they do not support a constant."""
        return self.a * (self.steps == 0)

    def evidence(self, r: np.ndarray | int) -> np.ndarray:
        by_chance = contrast(r, self.solutions, self.chance, self.trials)
        return np.maximum(by_chance, contrast(r, self.solutions, self.telling_a, self.non_solutions))


class Support(NamedTuple):
    """The patterns that have enough evidence as a whole. Their members are places among the contenders."""

    patterns: Pooled
    evidence: np.ndarray


class Selector:
    def __init__(self, bias: Bias, patterns: Patterns, error_rate: float) -> None:
        self._bias, self._patterns = bias, patterns
        families = list(bias.sizes())
        self._family = np.array([families.index(part.family) for part in bias.parts], np.int64)
        self._learned = np.array([part.learned_constant for part in bias.parts], np.bool_)
        # The last entry is the one that CLAUSE picks.
        self._relation = np.array(
            [RELATIONS.index(test.relation) for test in bias.vocabulary.tests] + [len(RELATIONS)]
        )
        self._cells = np.array([len(term.cells) for term in bias.vocabulary.terms])
        self._scale = np.log2(np.maximum(self._cells, 2)).astype(np.int64)
        # Fewer than one candidate in the whole bias is expected to get this far by chance.
        self.provisional_at = math.log(max(bias.size, 1 / error_rate)) + 2

    def on_one_cell(self, codes: np.ndarray) -> np.ndarray:
        """Decoys break such a candidate exactly as often as solutions do."""
        marks = np.empty(len(codes), np.bool_)
        _mark_one_cell(codes, self._cells, marks)
        return marks

    def _kinds(self, parts: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """A number for each family, relation and, roughly, size of scope."""
        tests = codes[:, 0]
        scale = self._scale.take(codes[:, 1] * (tests != CLAUSE))
        return (self._family.take(parts) * (len(RELATIONS) + 1) + self._relation.take(tests)) * 64 + scale

    def select(
        self, stored: Stored, sample: Sample, d: np.ndarray, solutions: int, non_solutions: int, lasting: bool
    ) -> tuple[Contenders, Support]:
        """`d` counts violations by decoys. `lasting` says that what is not stored is rejected for good."""
        decoys, window = len(sample.decoys), len(sample.solutions)
        one_cell = self.on_one_cell(stored.codes)
        in_parts = np.diff(np.searchsorted(stored.indices, self._bias.starts))
        alone = one_cell & np.repeat(self._learned, in_parts)
        chosen, excess = np.empty(len(stored), np.bool_), np.empty(len(stored))
        sizes = (solutions, non_solutions, decoys)
        _shortlist(stored.tally, stored.states, d, alone, sizes, sample.coverage, chosen, excess)
        patterns = self._patterns.plausible(stored.indices, excess, forget=lasting)
        wanted = chosen.copy()
        wanted[patterns.members] = True
        places = np.flatnonzero(wanted)
        parts, codes = self._bias.part_of(stored.indices[places]), stored.codes.take(places, axis=0)
        tally = stored.tally.take(places, axis=0)

        def each(value: float) -> np.ndarray:
            return np.full(len(places), value, np.float64)

        found = Contenders(
            places,
            tally[:, R].copy(),
            each(solutions),
            tally[:, A].copy(),
            each(non_solutions),
            d[places].astype(np.float64),
            each(decoys),
            each(0),
            self._kinds(parts, codes),
            stored.states[places] == ACCEPTED,
            tally[:, SINCE].copy(),
        )
        chosen = chosen[places]
        # Non-solutions say nothing for a candidate that solutions seldom try.
        tried = [1 - stored.untried(rows, places) / max(len(rows), 1) for rows in sample[:2]]
        chosen &= (2 * tried[0] >= tried[1]) | found.accepted
        learned = np.flatnonzero(self._learned[parts])
        if len(learned):
            codes = codes.take(learned, axis=0)
            edge, found.steps[learned] = beyond_edge(stored.tables, codes, sample.solutions, stored.threads)
            by_decoys = np.where(one_cell[places[learned]], np.inf, found.chance[learned] * window / decoys)
            found.chance[learned], found.trials[learned] = np.minimum(edge, by_decoys), window
            # A bound that no solution comes near says less than a tighter one does.
            slack = (edge == 0) & stored.tables.flags[codes[:, 0], HOLDS_INSIDE]
            followed = found.accepted | (found.since > 0)
            chosen[learned[slack & ~followed[learned]]] = False
        patterns = patterns.renumbered(wanted)
        evidence = np.empty(len(patterns.starts) - 1)
        _pool(patterns, found.r, found.a, found.chance, found.trials, found.steps, sizes, evidence)
        # Members overlap, so their sum overstates the evidence: ask for twice as much.
        enough = evidence >= 2 * self.provisional_at
        patterns, evidence = patterns.only(enough), evidence[enough]
        chosen[patterns.members] = True
        most = _MASK_BYTES // (8 * sum(words_for(len(rows)) for rows in sample[:3]))
        if np.count_nonzero(chosen) > most:
            weakest = np.argsort(-np.where(found.accepted, np.inf, found.evidence(found.r) * chosen))[most:]
            chosen[weakest] = False
            whole = np.logical_and.reduceat(chosen[patterns.members], patterns.starts[:-1])
            patterns, evidence = patterns.only(whole), evidence[whole]
        if not chosen.all():
            found, patterns = found.only(np.flatnonzero(chosen)), patterns.renumbered(chosen)
        return found, Support(patterns, evidence)


@lean_kernel
def _mark_one_cell(codes: np.ndarray, cells: np.ndarray, marks: np.ndarray) -> None:
    for c in range(len(codes)):
        left, right = np.uint64(codes[c, 1]), np.uint64(codes[c, 2])
        marks[c] = left == right if codes[c, 0] == CLAUSE else cells[left] + cells[right] == 1


@lean_kernel
def _shortlist(
    tally: np.ndarray,
    states: np.ndarray,
    d: np.ndarray,
    alone: np.ndarray,
    sizes: tuple[int, int, int],
    coverage: float,
    chosen: np.ndarray,
    excess: np.ndarray,
) -> None:
    """Who contends on its own counts, and by how much each `r` exceeds what wrong labels could cause."""
    solutions, non_solutions, decoys = sizes
    for c in range(len(states)):
        a, r = tally[c, A], tally[c, R]
        expected = solutions * max(d[c] / decoys, a / max(non_solutions, 1))
        excess[c] = r - _MOST_OF_CHANCE * expected
        telling = (expected >= _FAINT) | ((a > 0) & (coverage >= MOSTLY_SEEN))
        plausible = r <= _MOST_OF_SOLUTIONS * solutions if alone[c] else (excess[c] <= 0) & telling
        chosen[c] = plausible | (states[c] == ACCEPTED) | (tally[c, SINCE] > 0)


@lean_kernel
def _pool(
    patterns: Pooled,
    r: np.ndarray,
    a: np.ndarray,
    chance: np.ndarray,
    trials: np.ndarray,
    steps: np.ndarray,
    sizes: tuple[int, int, int],
    evidence: np.ndarray,
) -> None:
    """`Contenders.evidence` for the sum of each pattern's members."""
    members, starts = patterns
    for pattern in range(len(evidence)):
        all_r = all_a = all_chance = 0.0
        for c in members[starts[pattern] : starts[pattern + 1]]:
            all_r, all_a, all_chance = all_r + r[c], all_a + a[c], all_chance + chance[c]
        first, solutions = members[starts[pattern]], float(sizes[0])
        evidence[pattern] = max(
            rarer(all_r, solutions, all_chance, trials[first]),
            rarer(all_r, solutions, all_a * (steps[first] == 0), float(sizes[1])),
        )
