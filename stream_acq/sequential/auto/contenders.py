"""Picks the candidates that could be rules, and says how often chance would violate each."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bn_batch.common.compiling import lean_kernel
from stream_acq.bias.vocabulary import CLAUSE, RELATIONS
from stream_acq.sequential.auto.edges import EXPECTED, INSIDE, SPAN, STRAYS, edges_of
from stream_acq.sequential.auto.novelty import novelty
from stream_acq.sequential.auto.pooling import PatternTable, Pooled
from stream_acq.sequential.auto.tuning import FAINT, GUARD, MOST_OF_CHANCE, MOST_WRONG, NEARLY_TRUE, RISK
from stream_acq.sequential.auto.window import Sample
from stream_acq.sequential.columns import HOLDS_INSIDE, Evaluator, untried
from stream_acq.sequential.evidence import contrast
from stream_acq.sequential.screen import Screen
from stream_acq.sequential.simd import words_for

_MASK_BYTES = 1 << 30
# Where a candidate's chance rate comes from, if not from decoys alone. They break one on a single cell as
# often as solutions do.
BY_BOTH, BY_EDGE, BY_PRIOR = range(1, 4)


@dataclass
class Subjects:
    """Parallel arrays: candidates in ascending order, with about how many rows of a sample violate each."""

    indices: np.ndarray
    codes: np.ndarray
    r: np.ndarray
    a: np.ndarray
    d: np.ndarray  # decoys
    accepted: np.ndarray

    def __len__(self) -> int:
        return len(self.indices)

    def only(self, chosen: np.ndarray) -> Self:
        places = np.flatnonzero(chosen) if chosen.dtype == np.bool_ else chosen
        return type(self)(*(array.take(places, axis=0) for array in vars(self).values()))


@dataclass
class Contenders(Subjects):
    """Those that could be rules. `chance` is a share of the sample's solutions."""

    kind: np.ndarray  # like candidates share a number
    source: np.ndarray
    strict: np.ndarray  # it is `<` or `>`
    chance: np.ndarray
    trials: np.ndarray  # the rows on which `chance` was measured
    steps: np.ndarray  # over how many neighbouring constants it is spread; 0 if no constant is learned
    strays: np.ndarray  # at most so many violators lie where `chance` was measured
    ceiling: np.ndarray  # a chance rate that all its violators are held against; 0 if it may have none
    tried: np.ndarray  # the share of solutions that have all its cells
    typical: np.ndarray  # what becomes of `chance` if solutions count as often as they came
    worth: np.ndarray  # of one solution, as evidence
    label_worth: np.ndarray  # of a non-solution that nothing else explains

    @property
    def telling_a(self) -> np.ndarray:
        """Non-solutions overshoot accidental bounds too, so in bulk they do not support a constant."""
        return self.a * (self.steps == 0)

    def expected(self, sample: Sample) -> np.ndarray:
        """How many solutions would have violated it, were they like decoys or like non-solutions."""
        return len(sample.solutions) * np.maximum(self.chance, self.a / max(len(sample.non_solutions), 1))

    def evidence(self, sample: Sample, r: np.ndarray | int) -> np.ndarray:
        """Nats against chance, if `r` solutions violate it."""
        solutions, others = len(sample.solutions), len(sample.non_solutions)
        by_chance = contrast(np.minimum(r, self.strays), solutions, self.chance * self.trials, self.trials)
        return self.worth * np.maximum(by_chance, contrast(r, solutions, self.telling_a, others))


class Support(NamedTuple):
    """The patterns that have enough evidence as a whole. Their members are places among the contenders."""

    patterns: Pooled
    evidence: np.ndarray


class Selector:
    def __init__(self, screen: Screen) -> None:
        self.screen, bias = screen, screen.bias
        families, words = list(bias.sizes()), bias.vocabulary
        self._family = np.array([families.index(part.family) for part in bias.parts], np.int64)
        self._learned = np.array([part.learned_constant for part in bias.parts], np.bool_)
        # The last entry is the one that CLAUSE picks.
        self._relation = np.array([RELATIONS.index(test.relation) for test in words.tests] + [len(RELATIONS)])
        self._strict = np.isin(self._relation, [RELATIONS.index("<"), RELATIONS.index(">")])
        self._cells = np.array([len(term.cells) for term in words.terms])
        self._is_time = np.zeros(len(words.terms), np.bool_)
        self._is_time[: len(words.problem.cells)] = [cell.variable.is_time for cell in words.problem.cells]
        # Fewer than one candidate in the whole bias is expected to get this far by chance.
        self.provisional_at = math.log(max(bias.size, 1 / words.problem.test.error_rate)) + FAINT

    def sources(self, indices: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Where the chance rate of each of these candidates comes from."""
        in_parts = np.diff(np.searchsorted(indices, self.screen.bias.starts))
        sources = np.repeat(self._learned, in_parts).view(np.int8)
        _mark_sources(codes, self._cells, self._is_time, self._relation == RELATIONS.index("!="), sources)
        return sources

    def _kinds(self, indices: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """A number for each family, relation and, roughly, size of scope."""
        tests, family = codes[:, 0], self._family.take(self.screen.bias.part_of(indices))
        scale = np.log2(np.maximum(self._cells.take(codes[:, 1] * (tests != CLAUSE)), 2)).astype(np.int64)
        scale += (tests == CLAUSE) * np.count_nonzero(np.diff(codes[:, 1:]), axis=1)
        return (family * (len(RELATIONS) + 1) + self._relation.take(tests)) * 64 + scale

    def select(
        self, subjects: Subjects, sample: Sample, patterns: PatternTable | None, lasting: bool = False
    ) -> tuple[Contenders, Support]:
        """`lasting` says that patterns which lack a member among the subjects will never be whole again."""
        sources = self.sources(subjects.indices, subjects.codes)
        chosen, excess = np.empty(len(sources), np.bool_), np.empty(len(sources))
        counts, sizes = (subjects.r, subjects.a, subjects.d), tuple(map(len, sample[:3]))
        _shortlist(*counts, sizes, sources, sample.mostly_seen, chosen, excess)
        chosen |= subjects.accepted
        pooled = patterns.plausible(subjects.indices, excess, forget=lasting) if patterns else Pooled.none()
        wanted = chosen.copy()
        wanted[pooled.members] = True
        places = np.flatnonzero(wanted)
        found = self._measured(subjects.only(places), sources[places], sample)
        # To save work: far from all solutions, a bound says less than a tighter one, and a hole must matter.
        remote = (found.steps > 0) & (found.chance == 0) & (found.strays == np.inf)
        remote &= self.screen.tables.flags[found.codes[:, 0], HOLDS_INSIDE] | (found.a < RISK * sizes[1])
        chosen = chosen[places] & ~remote | found.accepted
        pooled = pooled.renumbered(wanted)
        # Members overlap, so their sum overstates the evidence: ask for twice as much.
        pooled = pooled.only(_pooled_evidence(pooled, found, sample) >= 2 * self.provisional_at)
        chosen[pooled.members] = True
        most = _MASK_BYTES // (8 * sum(words_for(len(rows)) for rows in sample[:3]))
        if np.count_nonzero(chosen) > most:
            strength = np.where(found.accepted, np.inf, found.evidence(sample, found.r) * chosen)
            chosen[np.argsort(-strength, kind="stable")[most:]] = False
            pooled = pooled.only(np.logical_and.reduceat(chosen[pooled.members], pooled.starts[:-1]))
        if not chosen.all():
            found, pooled = found.only(np.flatnonzero(chosen)), pooled.renumbered(chosen)
        worth, usual = np.ones(len(found)), 1.0
        if not sample.mostly_seen:  # otherwise the order in which rows came cannot matter
            worth, usual = novelty(self.screen.tables, found.codes, sample.solutions)
        # Non-solutions say nothing for a candidate that solutions seldom try.
        tried = 2 * found.tried >= self._tried(found.codes, sample.non_solutions)
        found.worth, found.label_worth = tried * worth, tried * np.maximum(worth, usual)
        if sample.sightings.mean() > 1 + MOST_WRONG:
            decoys = sample.typical_decoys()
            typical = Evaluator(self.screen.tables, found.codes).counts(found.codes, decoys)
            found.typical = (typical * len(sample.decoys) / len(decoys) + 1) / (found.d + 1)
        evidence = _pooled_evidence(pooled, found, sample)
        enough = evidence >= 2 * self.provisional_at
        return found, Support(pooled.only(enough), evidence[enough])

    def _tried(self, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        missed = untried(self.screen.tables, codes, rows, self.screen.threads)
        return np.full(len(codes), 1 - missed / len(rows) if len(rows) else 0.0)

    def _measured(self, subjects: Subjects, sources: np.ndarray, sample: Sample) -> Contenders:
        count, solutions, decoys = len(sources), len(sample.solutions), len(sample.decoys)
        tried = self._tried(subjects.codes, sample.solutions)
        found = Contenders(
            **vars(subjects),
            kind=self._kinds(subjects.indices, subjects.codes),
            strict=self._strict.take(subjects.codes[:, 0]),
            chance=np.maximum(subjects.d / decoys, (sources == BY_PRIOR) * GUARD * tried),
            trials=np.full(count, float(decoys)),
            steps=np.zeros(count),
            strays=np.full(count, np.inf),
            # A rare value of one cell is not dirt.
            ceiling=(sources != BY_PRIOR) + 1.0 * self._is_time.take(subjects.codes[:, 1], mode="clip"),
            tried=tried,
            typical=np.ones(count),
            worth=np.ones(count),
            label_worth=np.ones(count),
            source=sources,
        )
        if len(learned := np.flatnonzero((sources == BY_BOTH) | (sources == BY_EDGE))):
            screen, alone = self.screen, sources[learned] == BY_EDGE
            edges = edges_of(screen.tables, found.codes[learned], sample.solutions, screen.threads)
            by_edge = edges[EXPECTED] / solutions
            by_edge[alone & (by_edge >= tried[learned])] = 0  # a constant column has no edge
            found.chance[learned] = np.where(alone, by_edge, np.minimum(by_edge, found.chance[learned]))
            found.trials[learned], found.steps[learned] = solutions, edges[SPAN]
            found.strays[learned] = edges[STRAYS]
            spread_out = (edges[INSIDE] > 0) & (2 * edges[INSIDE] < solutions * tried[learned])
            found.ceiling[learned] = np.where(
                alone, spread_out * by_edge / NEARLY_TRUE, found.d[learned] / decoys
            )
        return found


def _pooled_evidence(pooled: Pooled, found: Contenders, sample: Sample) -> np.ndarray:
    """`Contenders.evidence` for the sum of each pattern's members."""
    members, starts = pooled
    if not len(members):
        return np.empty(0)
    counts = (found.r, found.telling_a, found.chance * found.trials, found.worth)
    r, a, by_chance, worth = (np.add.reduceat(count.take(members), starts[:-1]) for count in counts)
    solutions, trials = len(sample.solutions), found.trials[members[starts[:-1]]]
    by_labels = contrast(r, solutions, a, len(sample.non_solutions))
    return worth / np.diff(starts) * np.maximum(contrast(r, solutions, by_chance, trials), by_labels)


@lean_kernel
def _mark_sources(
    codes: np.ndarray, cells: np.ndarray, is_time: np.ndarray, excluding: np.ndarray, sources: np.ndarray
) -> None:
    """`sources` comes as BY_BOTH where a constant is learned.

    A constant column has only a prior. So has the order of two times: they may lie further apart than
    the whole sample spans.
    """
    for c in range(len(codes)):
        test, left, right = codes[c, 0], np.uint64(codes[c, 1]), np.uint64(codes[c, 2])
        alone = left == right if test == CLAUSE else cells[left] + cells[right] == 1
        if sources[c] == BY_BOTH:
            sources[c] = BY_EDGE if alone else BY_BOTH
        elif not excluding[test] and (alone or (test != CLAUSE and is_time[left])):
            sources[c] = BY_PRIOR


@lean_kernel
def _shortlist(
    r: np.ndarray,
    a: np.ndarray,
    d: np.ndarray,
    sizes: tuple[int, int, int],
    sources: np.ndarray,
    mostly_seen: bool,
    chosen: np.ndarray,
    excess: np.ndarray,
) -> None:
    """Who contends on its own counts, and by how much each `r` exceeds what wrong labels could cause."""
    solutions, non_solutions, decoys = sizes
    for c in range(len(sources)):
        chance = max(d[c] / decoys, a[c] / max(non_solutions, 1), GUARD * (sources[c] == BY_PRIOR))
        excess[c] = r[c] - MOST_OF_CHANCE * solutions * chance
        telling = (solutions * chance >= FAINT) | ((a[c] > 0) & mostly_seen)
        chosen[c] = r[c] <= MOST_WRONG * solutions if sources[c] == BY_EDGE else (excess[c] <= 0) & telling
