"""Picks the stored candidates that could be rules, and says how often chance would violate each."""

import math
from dataclasses import dataclass, fields

import numpy as np

from stream_acq.bias.catalogue import Bias
from stream_acq.bias.vocabulary import CLAUSE, RELATIONS
from stream_acq.sequential.auto.edges import beyond_edge
from stream_acq.sequential.auto.pooling import Patterns
from stream_acq.sequential.auto.window import MOSTLY_SEEN, Sample
from stream_acq.sequential.columns import HOLDS_INSIDE
from stream_acq.sequential.evidence import contrast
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
        return Contenders(*(getattr(self, field.name)[chosen] for field in fields(self)))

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


@dataclass
class Pooled:
    """The members of the patterns that have enough evidence as a whole."""

    members: np.ndarray  # among the contenders
    owners: np.ndarray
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
        # Fewer than one candidate in the whole bias is expected to get this far by chance.
        self.provisional_at = math.log(max(bias.size, 1 / error_rate)) + 2

    def on_one_cell(self, codes: np.ndarray) -> np.ndarray:
        """Decoys break such a candidate exactly as often as solutions do."""
        relation = codes[:, 0] != CLAUSE
        cells = self._cells[codes[:, 1] * relation] + self._cells[codes[:, 2] * relation]
        return np.where(relation, cells == 1, codes[:, 1] == codes[:, 2])

    def _kinds(self, parts: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """A number for each family, relation and, roughly, size of scope."""
        scale = np.log2(np.maximum(self._cells[codes[:, 1] * (codes[:, 0] != CLAUSE)], 2)).astype(np.int64)
        return np.ravel_multi_index(
            (self._family[parts], self._relation[codes[:, 0]], scale),
            (len(self._family), len(RELATIONS) + 1, 64),
        )

    def select(
        self, stored: Stored, sample: Sample, d: np.ndarray, solutions: int, non_solutions: int, lasting: bool
    ) -> tuple[Contenders, Pooled]:
        """`d` counts violations by decoys. `lasting` says that what is not stored is rejected for good."""
        a, r, since = stored.tally[:, A], stored.tally[:, R], stored.tally[:, SINCE]
        decoys, window = len(sample.decoys), len(sample.solutions)
        expected = solutions * np.maximum(d / decoys, a / max(non_solutions, 1))
        parts = self._bias.part_of(stored.indices)
        one_cell = self.on_one_cell(stored.codes)
        alone = self._learned[parts] & one_cell
        followed = (stored.states == ACCEPTED) | (since > 0)
        plausible = r <= np.where(alone, _MOST_OF_SOLUTIONS * solutions, _MOST_OF_CHANCE * expected)
        patterns = self._patterns
        members, intact = patterns.locate(stored.indices, forget=lasting)
        intact &= patterns.total((r - _MOST_OF_CHANCE * expected)[members]) <= 0
        chosen = (
            plausible & (alone | (expected >= _FAINT) | ((a > 0) & (sample.coverage >= MOSTLY_SEEN)))
        ) | followed
        wanted = chosen.copy()
        wanted[members[intact[patterns.owners]]] = True
        places = np.flatnonzero(wanted)

        def each(value: float) -> np.ndarray:
            return np.full(len(places), value, np.float64)

        found = Contenders(
            places,
            r[places],
            each(solutions),
            a[places],
            each(non_solutions),
            d[places].astype(np.float64),
            each(decoys),
            each(0),
            self._kinds(parts[places], stored.codes[places]),
            stored.states[places] == ACCEPTED,
            since[places],
        )
        chosen = chosen[places]
        learned = np.flatnonzero(self._learned[parts[places]])
        if len(learned):
            codes = stored.codes[places[learned]]
            edge, found.steps[learned] = beyond_edge(stored.tables, codes, sample.solutions, stored.threads)
            by_decoys = np.where(one_cell[places[learned]], np.inf, found.chance[learned] * window / decoys)
            found.chance[learned], found.trials[learned] = np.minimum(edge, by_decoys), window
            # A bound that no solution comes near says less than a tighter one does.
            slack = (edge == 0) & stored.tables.flags[codes[:, 0], HOLDS_INSIDE]
            chosen[learned[slack & ~followed[places[learned]]]] = False
        pooled = self._pool(found, (np.cumsum(wanted) - 1)[members], intact)
        chosen[pooled.members] = True
        most = _MASK_BYTES // (8 * sum(words_for(len(rows)) for rows in sample[:3]))
        if np.count_nonzero(chosen) > most:
            chosen[np.argsort(-np.where(found.accepted, np.inf, found.evidence(found.r) * chosen))[most:]] = (
                False
            )
            whole = ~np.isin(pooled.owners, pooled.owners[~chosen[pooled.members]])
            pooled = Pooled(pooled.members[whole], pooled.owners[whole], pooled.evidence[whole])
        pooled.members = (np.cumsum(chosen) - 1)[pooled.members]
        return found.only(chosen), pooled

    def _pool(self, found: Contenders, members: np.ndarray, intact: np.ndarray) -> Pooled:
        inside = intact[self._patterns.owners]
        members = members[inside]
        _, first, owners = np.unique(self._patterns.owners[inside], return_index=True, return_inverse=True)
        whole = found.only(members[first])
        whole.r, whole.a, whole.chance = (
            np.bincount(owners, x[members]) for x in (found.r, found.a, found.chance)
        )
        evidence = whole.evidence(whole.r)[owners]
        # Members overlap, so their sum overstates the evidence: ask for twice as much.
        enough = evidence >= 2 * self.provisional_at
        return Pooled(members[enough], owners[enough], evidence[enough])
