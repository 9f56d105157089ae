"""BIC and BDeu.

Both are a difference of one term per set of variables: cost = term(parents) - term(parents and child),
plus BIC's penalty. A set's term is counted once and cached, and serves each of its members as the child.
Terms are summed as integers, so they do not depend on which thread counted them, or in which order.
"""

import math
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, inner
from bn_batch.data import Data
from bn_batch.scores import interface
from bn_batch.scores.cache import Cache, Key, expect, look_up, make_cache, store, toggled
from bn_batch.scores.counting import CodedRows, Counter, count_cells, counting_work, make_counter, make_rows

_TABULATED = 1 << 16
_MOST_CONFIGURATIONS = 1e250
_LOOK_AHEAD = 8  # candidates


class Scratch(NamedTuple):
    parent_counter: Counter
    family_counter: Counter
    family: Array  # the child, then its parents
    subset: Array
    gamma_cells: Array  # for each slot, the cells of the table that its entry below is for
    log_gammas: Array  # lgamma(prior + n) - lgamma(prior), for the slot's n


class DiscreteScorer(NamedTuple):
    rows: CodedRows
    cache: Cache
    penalty: float  # per parameter, for BIC
    sample_size: float  # BDeu's equivalent sample size; 0 for BIC
    unit: float  # of the terms
    empty_term: int
    n_log_n: Array
    least_misfit: Array  # rows times each variable's entropy given all the others
    scratch: Scratch
    work: Array

    def fork(self) -> DiscreteScorer:
        return self._replace(scratch=_scratch(self.rows, bool(self.sample_size)), work=np.zeros(1))

    def restart(self) -> None:
        self.work[0] = 0


def _scratch(rows: CodedRows, bdeu: bool) -> Scratch:
    family, subset = np.zeros((2, len(rows.levels) + 1), np.int64)
    gammas = np.zeros(_TABULATED * bdeu), np.zeros(_TABULATED * bdeu, np.int64)
    return Scratch(make_counter(rows), make_counter(rows), family, subset, *gammas)


def discrete_scorer(data: Data, score: str, sample_size: float, max_parents: int) -> DiscreteScorer:
    count, bdeu = len(data.names), score == "bdeu"
    rows = make_rows(data.codes, data.level_counts, data.weights)
    sets = sum(math.comb(count, size) for size in range(min(max_parents, 8) + 2))
    empty_term = largest = data.rows * math.log(data.rows)
    if bdeu:
        empty_term = math.lgamma(sample_size + data.rows) - math.lgamma(sample_size)
        largest += data.rows * (abs(math.log(sample_size)) + math.log(_MOST_CONFIGURATIONS))
    unit = 2.0 ** (math.frexp(largest)[1] - 61)
    counts = np.arange(min(data.rows + 1, _TABULATED))
    return DiscreteScorer(
        rows=rows,
        cache=make_cache(count, sets, with_cells=bdeu),
        penalty=0.0 if bdeu else math.log(data.rows) / 2,
        sample_size=float(sample_size) if bdeu else 0.0,
        unit=unit,
        empty_term=int(empty_term / unit),
        n_log_n=(counts * np.log(np.maximum(counts, 1)) / unit).astype(np.int64),
        least_misfit=np.zeros(count),
        scratch=_scratch(rows, bdeu),
        work=np.zeros(1),
    )


@inner
def _count_term(
    s: DiscreteScorer, counter: Counter, variables: Array, size: int, configurations: float
) -> tuple[int, int]:
    length = count_cells(s.rows, counter, variables, size)
    term = occupied = 0
    if not s.sample_size:
        for cell in range(length):
            count = np.uint64(counter.counts[cell])
            term += (
                s.n_log_n[count] if count < np.uint64(_TABULATED) else int(count * math.log(count) / s.unit)
            )
        return term, 0
    prior = s.sample_size / configurations
    offset = np.int64(math.log(configurations) * 1e9)
    for cell in range(length):
        count = counter.counts[cell]
        if count >= _TABULATED:
            term += int((math.lgamma(prior + count) - math.lgamma(prior)) / s.unit)
        elif count:
            slot = (offset + count) & (_TABULATED - 1)
            if s.scratch.gamma_cells[slot] != configurations:
                s.scratch.gamma_cells[slot] = configurations
                s.scratch.log_gammas[slot] = int((math.lgamma(prior + count) - math.lgamma(prior)) / s.unit)
            term += s.scratch.log_gammas[slot]
        occupied += count > 0
    return term, occupied


@inline
def _term(
    s: DiscreteScorer, counter: Counter, variables: Array, size: int, key: Key, configurations: float
) -> tuple[int, int]:
    """The term of variables[:size], and for BDeu their occupied cells."""
    if not size:
        return s.empty_term, 1
    found, term, occupied = look_up(s.cache, key)
    if not found:
        term, occupied = _count_term(s, counter, variables, size, min(configurations, _MOST_CONFIGURATIONS))
        store(s.cache, key, term, occupied)
    return term, occupied


@inline
def _enter(s: DiscreteScorer, child: int, parents: Array, size: int) -> tuple[Key, float, int, float]:
    """Load a family into the scratch space. Returns the parents' key, configurations, term and misfit."""
    key, configurations, family = (0, 0), 1.0, s.scratch.family
    family[0] = child
    for place in range(size):
        family[place + 1] = parents[place]
        key = toggled(s.cache, key, parents[place])
        configurations = min(configurations * s.rows.levels[parents[place]], _MOST_CONFIGURATIONS)
    term = _term(s, s.scratch.parent_counter, parents, size, key, configurations)[0]
    cells = configurations * s.rows.levels[child]
    joint = _term(s, s.scratch.family_counter, family, size + 1, toggled(s.cache, key, child), cells)[0]
    s.work[0] += 150 + 2 * counting_work(s.rows, cells)
    return key, configurations, term, (term - joint) * s.unit


@inner
def cost(s: DiscreteScorer, child: int, parents: Array, size: int) -> float:
    _, configurations, _, misfit = _enter(s, child, parents, size)
    return misfit + s.penalty * configurations * (s.rows.levels[child] - 1)


@inline
def _affordable_penalty(
    s: DiscreteScorer, parents: Array, size: int, fixed: int, key: Key, term: int
) -> float:
    """The BIC penalty from which dropping one of these parents pays.

    A parent explains no more than its own entropy given the other parents (de Campos et al., 2018).
    """
    affordable, subset = np.inf, s.scratch.subset
    for dropped in range(fixed, size):
        for place in range(size - 1):
            subset[place] = parents[place + (place >= dropped)]
        others = toggled(s.cache, key, parents[dropped])
        entropy = (_term(s, s.scratch.parent_counter, subset, size - 1, others, 1.0)[0] - term) * s.unit
        affordable = min(affordable, entropy / (1 - 1 / s.rows.levels[parents[dropped]]))
    return affordable


@inner
def extend(
    s: DiscreteScorer,
    child: int,
    parents: Array,
    size: int,
    fixed: int,
    candidates: Array,
    ceiling: float,
    costs: Array,
    floors: Array,
) -> None:
    cache, scratch, child_levels, key = s.cache, s.scratch, s.rows.levels[child], (0, 0)
    for place in range(size):
        key = toggled(cache, key, parents[place])
    family_key = toggled(cache, key, child)
    for place in range(size):
        expect(cache, toggled(cache, key, parents[place]))
    for place in range(min(_LOOK_AHEAD, len(candidates))):
        expect(cache, toggled(cache, key, candidates[place]))
        expect(cache, toggled(cache, family_key, candidates[place]))
    _, configurations, term, _ = _enter(s, child, parents, size)
    penalty = s.penalty * configurations * (child_levels - 1)
    log_levels = math.log(child_levels)
    pruning = ceiling < np.inf and not s.sample_size
    affordable = fewest_levels = np.inf
    for candidate in candidates:
        fewest_levels = min(fewest_levels, s.rows.levels[candidate])
    if pruning:
        affordable = ceiling - s.least_misfit[child]
        affordable = min(affordable, _affordable_penalty(s, parents, size, fixed, key, term))
    work = 0.0
    for place in range(len(candidates)):
        if place + _LOOK_AHEAD < len(candidates):
            coming = candidates[place + _LOOK_AHEAD]
            if penalty * s.rows.levels[coming] < affordable:
                expect(cache, toggled(cache, key, coming))
                expect(cache, toggled(cache, family_key, coming))
        candidate = candidates[place]
        levels = s.rows.levels[candidate]
        costs[place] = floors[place] = np.inf
        if penalty * levels >= affordable:
            continue
        parents[size] = scratch.family[size + 1] = candidate
        cells = configurations * levels
        margin = _term(s, scratch.parent_counter, parents, size + 1, toggled(cache, key, candidate), cells)[0]
        work += 15
        if not pruning or (term - margin) * s.unit > penalty * (levels - 1):
            wider, cells = toggled(cache, family_key, candidate), cells * child_levels
            joint, occupied = _term(s, scratch.family_counter, scratch.family, size + 2, wider, cells)
            costs[place] = (margin - joint) * s.unit + penalty * levels
            if s.sample_size:
                # The first row of each cell has chance 1/levels or less.
                floors[place] = occupied * log_levels
            elif fewest_levels * penalty * levels < affordable:
                floors[place] = s.least_misfit[child] + fewest_levels * penalty * levels
            # Whether it was cached depends on other threads, so a share is charged either way.
            work += 15 + counting_work(s.rows, cells) / 2
    s.work[0] += work


@inner
def trim(
    s: DiscreteScorer, child: int, parents: Array, size: int, candidates: Array, order: Array, ceiling: float
) -> int:
    """Condition on the last candidates together, for as long as their fit could not pay for two of them."""
    hopeful = len(order)
    if s.sample_size:
        return hopeful
    penalty = s.penalty * _enter(s, child, parents, size)[1] * (s.rows.levels[child] - 1)
    if 40 * penalty > ceiling - s.least_misfit[child]:
        return hopeful  # the penalty will end this branch sooner than these large tables would
    depth, fewest, next_fewest = size, np.inf, np.inf
    while hopeful:
        parents[depth] = candidates[order[hopeful - 1]]
        levels = float(s.rows.levels[parents[depth]])
        fewest, next_fewest = min(fewest, levels), min(next_fewest, max(fewest, levels))
        depth += 1
        if (
            depth > size + 1
            and _enter(s, child, parents, depth)[3] + penalty * fewest * next_fewest < ceiling
        ):
            break
        hopeful -= 1
    return hopeful


interface.implement(interface.cost, DiscreteScorer, cost)
interface.implement(interface.extend, DiscreteScorer, extend)
interface.implement(interface.trim, DiscreteScorer, trim)
