"""Keeps the quantified candidates that hold at every size, and that the simpler ones do not explain."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from stream_acq.expression.quantified import names_in
from stream_acq.expression.syntax import read
from stream_acq.expression.tree import applied
from stream_acq.sizes import evidence
from stream_acq.sizes.candidates import Candidate, Stage, candidates, every_cell
from stream_acq.sizes.decoys import Decoys, Law
from stream_acq.sizes.instances import Formula, Instances, TooManyTerms
from stream_acq.sizes.skeleton import WIDEST, Skeleton

_FITTED_CELLS, _MOST_FITTED = 20_000, 64  # of the solutions that sift the candidates, before all are asked
_AT_ONCE = 1 << 20  # terms
_FEWEST_AT_EDGE = 5
_FORETOLD = math.log(5)  # what is true of rows and columns is often meant for blocks or diagonals too
_EXTREMES: dict[str, Callable] = {"==": np.max, "<=": np.max, ">=": np.min}
_BREAKS: dict[str, Callable] = {"==": np.not_equal, "<=": np.greater, ">=": np.less}


class Chosen(NamedTuple):
    """In the skeleton's names."""

    part: Formula  # a condition
    family: str
    relation: str
    instances: int  # where it was seen to hold, in all solutions together
    evidence: float
    only: list[str]  # sizes that it may depend on, which were never seen to vary
    is_limit: bool
    witnesses: np.ndarray  # decoys of the last size that break it, and none of the rules before it


class _Fit(NamedTuple):
    """A candidate that the solutions of one size obey."""

    laws: list[Law]
    constant: int
    at_edge: int  # how many instances meet the constant


class _Contender(NamedTuple):
    candidate: Candidate
    fits: list[_Fit]
    constant: str
    only: list[str]


class _Scored(NamedTuple):
    contender: _Contender
    nats: float
    said: float


class _Size:
    """The solutions of one size, and their decoys."""

    def __init__(self, skeleton: Skeleton, place: int) -> None:
        sample = skeleton.samples[place]
        self._names, self.count = skeleton.names(place), len(sample.rows)
        wide = any(max(-term.variable.low, term.variable.high) > 1000 for term in skeleton.terms)
        self._rows = sample.rows.astype(np.int64 if wide else np.int32)
        most = np.clip(_FITTED_CELLS // self._rows.shape[1], 1, _MOST_FITTED)
        self.some = self._rows[np.linspace(0, self.count - 1, min(self.count, most)).astype(int)]
        self.decoys = Decoys(sample, skeleton.terms, self.some)
        self._known: dict[Formula, tuple[Instances, np.ndarray]] = {}

    def fit(self, candidate: Candidate) -> _Fit | None:
        for part in (part for part in candidate.parts if part not in self._known):
            instances = Instances(part, self._names)
            self._known[part] = instances, instances(self.some) if instances.terms else self.some[:, :0]
        parts = [self._known[part] for part in candidate.parts]
        if not all(instances.terms for instances, _ in parts):
            return None
        values, relation = np.concatenate([own for _, own in parts], axis=1), candidate.relation
        constant = int(_EXTREMES[relation](values)) if relation else 0
        breaks = partial(_breaks, relation, constant)
        if breaks(values).any():
            return None
        laws = [Law(instances, breaks) for instances, _ in parts]
        return _Fit(laws, constant, int(np.count_nonzero(values == constant)))

    def obeys(self, fit: _Fit) -> bool:
        return not any(law(rows).any() for law in fit.laws for rows in _chunks(self._rows, law.instances))

    def evidence(self, candidate: Candidate, fit: _Fit, decoys: np.ndarray, foretold: bool) -> np.ndarray:
        """That it is a rule; and how much it says, which is more where its constant had to be learned.

        A constant that is `foretold` by another rule costs nothing.
        """
        decoys = next(_chunks(decoys, max((law.instances for law in fit.laws), key=lambda own: own.terms)))
        values = np.concatenate([law.instances(decoys) for law in fit.laws], axis=1)
        broken = fit.laws[0].breaks(values)
        nats = said = self.count * evidence.against_chance(broken.sum(axis=1))
        if candidate.relation == "==" and not foretold:
            nats *= 1 - 1 / (self.count * values.shape[1])
        if candidate.relation in ("<=", ">="):
            met = int(np.count_nonzero(values == fit.constant))
            nats = min(nats, evidence.of_edge(fit.at_edge, met, int(np.count_nonzero(broken))))
        return np.array([nats, said])


def _breaks(relation: str, constant: int, values: np.ndarray) -> np.ndarray:
    if relation:
        return _BREAKS[relation](values, constant)
    return ~values if values.dtype == bool else values


def _chunks(rows: np.ndarray, instances: Instances) -> Iterator[np.ndarray]:
    step = max(_AT_ONCE // instances.terms, 16)
    return (rows[start : start + step] for start in range(0, len(rows), step))


class Selection:
    """`rules` are the simplest first. With no rule at all, one is found with a chance of `error_rate`."""

    def __init__(self, skeleton: Skeleton, error_rate: float) -> None:
        self._skeleton, self._least = skeleton, -math.log(error_rate)
        pool = sorted(candidates(skeleton), key=lambda candidate: candidate.stage)
        self._sizes = [_Size(skeleton, place) for place in range(len(skeleton.samples))] if pool else []
        self._kept: list[_Contender] = []
        self.rules: list[Chosen] = []
        self.too_large: set[str] = set()
        for stage, members in groupby(pool, lambda candidate: candidate.stage):
            self._settle(stage, list(members))
        self.rules += list(self._filled_domains())

    def allows(self, rows: np.ndarray) -> np.ndarray:
        """Which rows of the last size break no rule."""
        broken, rows = np.zeros(len(rows), bool), rows.clip(-WIDEST, WIDEST).astype(np.int64)
        for law in (law for kept in self._kept for law in kept.fits[-1].laws if len(rows)):
            broken |= np.concatenate([law(some).any(axis=1) for some in _chunks(rows, law.instances)])
        return ~broken

    def adds(self, violations: Callable[[np.ndarray], np.ndarray], rivals: int) -> bool:
        """Whether another rule, which the last size's solutions obey, is unlikely by chance under these."""
        size = self._sizes[-1]
        decoys, under_all = size.decoys.freest()
        nats = evidence.novelty(size.some, decoys) * size.count * evidence.against_chance(violations(decoys))
        # Half of it may be owed to the rules that these decoys do not obey.
        return nats / (1 if under_all else 2) >= self._least + math.log(rivals)

    def _settle(self, stage: Stage, members: list[Candidate]) -> None:
        """The strongest is kept, and the others then have to show what they add to it."""
        contenders = [contender for contender in map(self._contender, members) if contender]
        while contenders:
            views = [self._view(size, stage) for size in self._sizes]
            scored = [_Scored(one, *self._evidence(one, views)) for one in contenders]
            strong = [s for s in scored if s.nats >= self._threshold(s.contender, len(members))]
            if not strong:
                return
            # Of two that are about as strong, the earlier is the simpler.
            decoys, most = views[-1][0].copy(), max(s.said for s in strong)
            best, nats, _ = next(s for s in strong if s.said >= 0.95 * most)
            contenders = [
                one for one, _, said in scored if one is not best and said >= self._least - _FORETOLD
            ]
            # One limit may leave the decoys no room to show that the opposite limit is needed too.
            twins = [s for s in strong if s.contender.candidate.parts == best.candidate.parts]
            for one, own, _ in twins:
                pairs = zip(self._sizes, one.fits, strict=True)
                chosen = one is best or (stage == Stage.LIMITS and 2 * own >= nats >= 3 * self._least)
                if chosen and all(size.obeys(fit) for size, fit in pairs):
                    contenders = [other for other in contenders if other is not one]
                    self._keep(one, own, decoys)

    def _contender(self, candidate: Candidate) -> _Contender | None:
        skeleton, fits = self._skeleton, []
        for size in self._sizes:
            try:
                fit = size.fit(candidate)
            except TooManyTerms:
                self.too_large.add(candidate.family)
                return None
            if not fit:
                return None
            fits.append(fit)
        constant, only = "", list[str]()
        if candidate.relation:
            if candidate.relation != "==" and sum(fit.at_edge for fit in fits) < _FEWEST_AT_EDGE:
                return None
            summed = skeleton.sizes_in(*(node for node in candidate.parts[0].body.walk() if node.op == "for"))
            spanned = [size for size in summed if skeleton.sizes[size].source == "axis"]
            spanned = spanned or skeleton.of_source("axis") * bool(summed)
            found = skeleton.constant([fit.constant for fit in fits], spanned, candidate.relation == "==")
            if not found:
                return None
            constant, only = found
        named = skeleton.sizes_in(*(node for body, loops in candidate.parts for node in (body, *loops)))
        if ends := {*named} & {*skeleton.of_source("end")}:
            if any(map(skeleton.varies, ends)):
                return None
            only = skeleton.of_source("axis")
        return _Contender(candidate, fits, constant, only)

    @staticmethod
    def _view(size: _Size, stage: Stage) -> tuple[np.ndarray, float]:
        decoys = size.decoys
        draw = {Stage.DISTINCT_CELLS: decoys.uniform, Stage.CONTENTS: decoys.refilled}
        rows = draw.get(stage, decoys.rearranged)()
        return rows, evidence.novelty(size.some, rows)

    def _evidence(self, contender: _Contender, views: list[tuple[np.ndarray, float]]) -> list[float]:
        foretold = self._is_foretold(contender)
        each = [
            novelty * size.evidence(contender.candidate, fit, decoys, foretold)
            for size, fit, (decoys, novelty) in zip(self._sizes, contender.fits, views, strict=True)
        ]
        return np.sum(each, axis=0).tolist()

    def _is_foretold(self, contender: _Contender) -> bool:
        """Whether a kept rule says the same of other sets of cells."""

        def claim(one: _Contender) -> tuple:
            return one.candidate.term, one.candidate.relation, one.constant

        return bool(contender.candidate.term) and claim(contender) in map(claim, self._kept)

    def _threshold(self, contender: _Contender, rivals: int) -> float:
        """The stages share the error rate until a first rule shows that the arrays are not random."""
        if self._is_foretold(contender):
            return self._least - _FORETOLD
        return self._least + math.log(rivals * (1 if self._kept else len(Stage)))

    def _keep(self, contender: _Contender, nats: float, decoys: np.ndarray) -> None:
        candidate, fits, constant, only = contender
        self._kept.append(contender)
        pairs = list(zip(self._sizes, fits, strict=True))
        ordering = candidate.stage == Stage.ORDER and candidate.parts[0].body.op not in ("==", "!=")
        decoys = next(_chunks(decoys, fits[-1].laws[0].instances))
        witnesses = [decoys[law(decoys).any(axis=1)] for law in fits[-1].laws]
        for size, fit in pairs:
            size.decoys.obey(fit.laws, ordering=ordering)
        for place, (body, loops) in enumerate(candidate.parts):
            instances = sum(size.count * fit.laws[place].instances.count for size, fit in pairs)
            condition = applied(candidate.relation, body, read(constant)) if constant else body
            wording = Formula(condition, loops), candidate.family, candidate.relation
            is_limit = candidate.stage == Stage.LIMITS
            self.rules.append(Chosen(*wording, instances, nats, only, is_limit, witnesses[place]))

    def _filled_domains(self) -> Iterator[Chosen]:
        """The ends of an inferred domain are rules too, if they follow the size of an array with rules."""
        for term in self._skeleton.terms:
            rule = next((rule for rule in self.rules if term.name in names_in(rule.part.body)), None)
            low, high = read(term.low), read(term.high)
            sizes = {self._skeleton.sizes[size].source for size in self._skeleton.sizes_in(low, high)}
            if rule and term.axes and term.variable.inferred and sizes == {"axis"}:
                cell, loops = every_cell(term)
                for relation, end in ((">=", low), ("<=", high)):
                    part = Formula(applied(relation, cell, end), loops)
                    yield Chosen(part, "bound", relation, 0, rule.evidence, [], True, rule.witnesses[:0])
