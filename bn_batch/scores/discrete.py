"""BIC and BDeu.

Both are a difference of one term per set of variables: cost = term(parents) - term(parents and child),
plus BIC's penalty. A set's term is counted once and cached, and serves each of its members as the child.
"""

import math
from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, inner
from bn_batch.data import Data
from bn_batch.scores import interface
from bn_batch.scores.counting import Counter, Rows, count_cells, make_counter, make_rows
from bn_batch.sets import ONE, flip, words_for, write_mask

_CACHE_BYTES = 1 << 28
_PROBES = 4
_TABULATED = 1 << 16
_MOST_CONFIGURATIONS = 1e250
_WORK_FOR_LEAST_MISFITS = 2e8


class Cache(NamedTuple):
    """A hash table that overwrites when full. An entry is a set's mask, its term and its occupied cells."""

    keys: Array
    values: Array  # the same memory, as floats
    hashes: Array  # of each variable; a set's hash is their exclusive or
    mask: Array  # scratch: the set to look up


class DiscreteScorer(NamedTuple):
    rows: Rows
    parent_counter: Counter
    family_counter: Counter
    cache: Cache
    penalty: float  # per parameter, for BIC
    sample_size: float  # BDeu's equivalent sample size; 0 for BIC
    empty_term: float
    n_log_n: Array
    log_gammas: Array  # (slot, 2): a table's cells, and lgamma(prior + n) - lgamma(prior) for the slot's n
    least_misfit: Array  # rows times each variable's entropy given all the others
    family: Array  # scratch: the child, then its parents
    work: Array


def discrete_scorer(data: Data, score: str, sample_size: float, max_parents: int) -> DiscreteScorer:
    count = len(data.names)
    rows = make_rows(data.codes, data.level_counts, data.weights)
    width = words_for(count) + 2
    sets = sum(math.comb(count, size) for size in range(min(max_parents, 8) + 2))
    slots = 1 << min(sets.bit_length() + 1, (_CACHE_BYTES // (8 * width)).bit_length() - 1)
    keys = np.zeros((slots, width), np.uint64)
    hashes = np.random.default_rng(0).integers(0, 1 << 63, count, np.uint64)
    bdeu = score == "bdeu"
    counts = np.arange(min(data.rows + 1, _TABULATED))
    scorer = DiscreteScorer(
        rows=rows,
        parent_counter=make_counter(rows),
        family_counter=make_counter(rows),
        cache=Cache(keys, keys.view(np.float64), hashes, np.zeros(width - 2, np.uint64)),
        penalty=0.0 if bdeu else math.log(data.rows) / 2,
        sample_size=float(sample_size) if bdeu else 0.0,
        empty_term=(
            math.lgamma(sample_size + data.rows) - math.lgamma(sample_size)
            if bdeu
            else data.rows * math.log(data.rows)
        ),
        n_log_n=counts * np.log(np.maximum(counts, 1)),
        log_gammas=np.zeros((_TABULATED if bdeu else 0, 2)),
        least_misfit=np.zeros(count),
        family=np.zeros(count + 1, np.int64),
        work=rows.work,
    )
    return scorer


def find_least_misfits(scorer: DiscreteScorer, data: Data) -> None:
    """Strengthen BIC's floors, where that is cheap."""
    columns = np.flatnonzero(data.discrete)
    if scorer.penalty and len(columns) ** 2 * len(data.weights) <= _WORK_FOR_LEAST_MISFITS:
        for child in columns[::-1]:
            others = columns[columns != child]
            scorer.least_misfit[child] = interface.family_cost(scorer._replace(penalty=0.0), child, others)


@inner
def _count_term(
    s: DiscreteScorer, counter: Counter, variables: Array, size: int, configurations: float
) -> tuple[float, float]:
    length = count_cells(s.rows, counter, variables, size)
    term, occupied = 0.0, 0
    if not s.sample_size:
        for cell in range(length):
            count = np.uint64(counter.counts[cell])
            term += s.n_log_n[count] if count < np.uint64(_TABULATED) else count * math.log(count)
        return term, 1.0
    prior = s.sample_size / configurations
    offset = np.int64(math.log(configurations) * 1e9)
    for cell in range(length):
        count = counter.counts[cell]
        if count >= _TABULATED:
            term += math.lgamma(prior + count) - math.lgamma(prior)
        elif count:
            slot = (offset + count) & (_TABULATED - 1)
            if s.log_gammas[slot, 0] != configurations:
                s.log_gammas[slot, 0] = configurations
                s.log_gammas[slot, 1] = math.lgamma(prior + count) - math.lgamma(prior)
            term += s.log_gammas[slot, 1]
        occupied += count > 0
    s.work[0] += 3 * length
    return term, float(occupied)


@inline
def _find(cache: Cache, digest: np.uint64) -> tuple[np.uint64, bool]:
    """The slot that holds `cache.mask`, or else the slot to put it in."""
    last_slot = np.uint64(len(cache.keys) - 1)
    words = len(cache.mask)
    slot = digest & last_slot
    for _ in range(_PROBES):
        if not cache.keys[slot, words + 1]:
            return slot, False
        different = np.uint64(0)
        for word in range(words):
            different |= cache.keys[slot, word] ^ cache.mask[word]
        if not different:
            return slot, True
        slot = (slot + ONE) & last_slot
    return digest & last_slot, False


@inline
def _term(
    s: DiscreteScorer, counter: Counter, variables: Array, size: int, digest: np.uint64, configurations: float
) -> tuple[float, float]:
    """The term and the occupied cells of variables[:size], whose mask is in `s.cache.mask`."""
    cache, words = s.cache, len(s.cache.mask)
    slot, found = _find(cache, digest)
    if not found:
        term, occupied = _count_term(s, counter, variables, size, min(configurations, _MOST_CONFIGURATIONS))
        for word in range(words):
            cache.keys[slot, word] = cache.mask[word]
        cache.values[slot, words], cache.values[slot, words + 1] = term, occupied
    return cache.values[slot, words], cache.values[slot, words + 1]


@inner
def _enter(s: DiscreteScorer, child: int, parents: Array, size: int) -> tuple[np.uint64, float, float, float]:
    """Load a family into the scratch space. Returns the parents' hash, configurations, term and misfit."""
    digest, configurations = np.uint64(0), 1.0
    s.family[0] = child
    for place in range(size):
        s.family[place + 1] = parents[place]
        digest ^= s.cache.hashes[parents[place]]
        configurations = min(configurations * s.rows.levels[parents[place]], _MOST_CONFIGURATIONS)
    write_mask(s.cache.mask, parents, size)
    term = _term(s, s.parent_counter, parents, size, digest, configurations)[0] if size else s.empty_term
    flip(s.cache.mask, child)
    joint_digest, cells = digest ^ s.cache.hashes[child], configurations * s.rows.levels[child]
    joint = _term(s, s.family_counter, s.family, size + 1, joint_digest, cells)[0]
    flip(s.cache.mask, child)
    s.work[0] += 100
    return digest, configurations, term, term - joint


@inner
def cost(s: DiscreteScorer, child: int, parents: Array, size: int) -> float:
    _, configurations, _, misfit = _enter(s, child, parents, size)
    return misfit + s.penalty * configurations * (s.rows.levels[child] - 1)


@inline
def _affordable_penalty(
    s: DiscreteScorer, parents: Array, size: int, fixed: int, digest: np.uint64, term: float
) -> float:
    """The BIC penalty from which dropping one of these parents pays.

    A parent explains no more than its own entropy given the other parents (de Campos et al., 2018).
    """
    affordable = np.inf
    for place in range(fixed, size):
        parent = parents[place]
        flip(s.cache.mask, parent)
        slot, found = _find(s.cache, digest ^ s.cache.hashes[parent])
        flip(s.cache.mask, parent)
        if found or size == 1:
            entropy = (s.cache.values[slot, len(s.cache.mask)] if found else s.empty_term) - term
            affordable = min(affordable, entropy / (1 - 1 / s.rows.levels[parent]))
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
    digest, configurations, term, _ = _enter(s, child, parents, size)
    cache, child_levels = s.cache, s.rows.levels[child]
    penalty = s.penalty * configurations * (child_levels - 1)
    log_levels = math.log(child_levels)
    pruning = ceiling < np.inf and not s.sample_size
    affordable = fewest_levels = np.inf
    for candidate in candidates:
        fewest_levels = min(fewest_levels, s.rows.levels[candidate])
    if pruning:
        affordable = _affordable_penalty(s, parents, size, fixed, digest, term)
        affordable = min(affordable, ceiling - s.least_misfit[child])
    for place in range(len(candidates)):
        candidate = candidates[place]
        levels = s.rows.levels[candidate]
        costs[place] = floors[place] = np.inf
        if penalty * levels >= affordable:
            continue
        parents[size] = s.family[size + 1] = candidate
        wider, cells = digest ^ cache.hashes[candidate], configurations * levels
        flip(cache.mask, candidate)
        margin = _term(s, s.parent_counter, parents, size + 1, wider, cells)[0]
        if not pruning or term - margin > penalty * (levels - 1):
            flip(cache.mask, child)
            wider ^= cache.hashes[child]
            joint, occupied = _term(s, s.family_counter, s.family, size + 2, wider, cells * child_levels)
            flip(cache.mask, child)
            costs[place] = margin - joint + penalty * levels
            if s.sample_size:
                # The first row of each cell has chance 1/levels or less.
                floors[place] = occupied * log_levels
            elif fewest_levels * penalty * levels < affordable:
                floors[place] = s.least_misfit[child] + fewest_levels * penalty * levels
        flip(cache.mask, candidate)
        s.work[0] += 50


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
