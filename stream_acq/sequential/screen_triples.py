"""The glance at clauses of three Booleans, eight clauses at a time.

The eight clauses on three variables split the rows between them. So the lead of one, with the leads of its
pairs and of its single literals, gives the other seven by inclusion and exclusion.
"""

from typing import Any, NamedTuple

import numpy as np

from bn_batch.common.compiling import helper, kernel, lean_kernel, lowest_bit
from stream_acq.sequential.screen_kernels import (
    GLANCED_OTHERS,
    GLANCED_SOLUTIONS,
    GLANCED_WORDS,
    ClauseScreen,
    glance,
    passes_in_full,
)
from stream_acq.sequential.shard import owned
from stream_acq.sequential.simd import WORD

SIGNS = 8
_LEAD_OF_ALL = WORD * (GLANCED_SOLUTIONS - GLANCED_OTHERS)
_VECTOR = 32


class Triples(NamedTuple):
    """On the first literal of each variable. Rows are padded to whole vectors."""

    masks: np.ndarray  # [glanced word, variable]
    singles: np.ndarray  # by variable: the rows that violate it, as non-solutions less solutions
    pairs: np.ndarray  # the same for [variable, variable]


def triples_of(screen: ClauseScreen) -> Triples | None:
    """None if the screen is of another kind, a value is missing, or a shard saves more by skipping."""
    if screen.lead < 0 or (screen.arity, screen.choices) != (3, 2) or screen.shard.count > SIGNS:
        return None
    glanced = screen.masks[np.r_[:GLANCED_SOLUTIONS, screen.ends[0] + np.arange(GLANCED_OTHERS)], :-WORD]
    if (glanced[:, ::2] != ~glanced[:, 1::2]).any():
        return None
    variables = glanced.shape[1] // 2
    masks = np.ascontiguousarray(np.pad(glanced[:, ::2], ((0, 0), (0, -variables % _VECTOR))))
    pairs = np.empty((masks.shape[1],) * 2, np.int16)
    _glance_at_pairs(masks, pairs)
    return Triples(masks, pairs.diagonal().copy(), pairs)


@lean_kernel
def _glance_at_pairs(masks: np.ndarray, pairs: np.ndarray) -> None:
    for variable in range(len(pairs)):
        glance(masks, masks[:, variable], GLANCED_SOLUTIONS, 0, len(pairs), 0, pairs[variable])


@helper
def within_lead(lead: int, i: int, j: int, k: int, ij: int, ik: int, jk: int, ijk: int) -> Any:
    """A bit for each clause on three variables that passes the glance, given the figures of `Triples`."""
    least, ij_only, ik_only, jk_only = np.int16(-lead), ij - ijk, ik - ijk, jk - ijk
    i_only, j_only, k_only = i - ij - ik_only, j - ij - jk_only, k - ik - jk_only
    none = -_LEAD_OF_ALL - i - j_only - k_only - jk_only
    # The casts let the compiler use sixteen-bit lanes.
    return (
        (np.int16(ijk) >= least)
        | (np.int16(ij_only) >= least) << 1
        | (np.int16(ik_only) >= least) << 2
        | (np.int16(i_only) >= least) << 3
        | (np.int16(jk_only) >= least) << 4
        | (np.int16(j_only) >= least) << 5
        | (np.int16(k_only) >= least) << 6
        | (np.int16(none) >= least) << 7
    )


@helper
def number_of(variables: int, i: int, j: int, k: int, signs: int) -> int:
    """The number of a clause in its part. `signs` has a bit for the choice of each literal."""
    n, after_i, after_j = variables, variables - i - 1, variables - j - 1
    by_first = 4 * (n * (n - 1) * (n - 2) - (after_i + 1) * after_i * (after_i - 1)) // 3
    by_second = 2 * ((1 + (signs >> 2)) * after_i * (after_i - 1) - (after_j + 1) * after_j)
    return by_first + by_second + (signs & 2) * after_j + 2 * (k - j - 1) + (signs & 1)


@kernel
def screen_triples(screen: ClauseScreen, triples: Triples, first: int, stop: int, index: int) -> np.ndarray:
    """As `screen_clauses`, for the first variables in `range(first, stop)`, but in no order."""
    by_literal, variables = screen.by_literal, len(screen.by_literal) // 2
    found, count = np.empty(2 * SIGNS * variables, np.int64), 0
    glanced, prefixes = np.empty(GLANCED_WORDS, np.int64), np.empty((4, by_literal.shape[1]), np.int64)
    leads, signs = np.empty(len(triples.pairs), np.int16), np.empty(len(triples.pairs), np.uint8)
    hits = signs.view(np.int64)
    index -= number_of(variables, first, first + 1, first + 2, 0)
    for i in range(first, stop):
        for j in range(i + 1, variables - 1):
            if count > screen.room:
                return found[:count].copy()
            if count + SIGNS * variables > len(found):
                found = np.concatenate((found, found))
            _glance_at_last(triples, screen.lead, i, j, variables, glanced, leads, signs)
            count = _count_hits(screen, i, j, hits, prefixes, index, found, count)
    return found[:count].copy()


@lean_kernel
def _glance_at_last(
    triples: Triples,
    lead: int,
    i: int,
    j: int,
    variables: int,
    prefix: np.ndarray,
    leads: np.ndarray,
    signs: np.ndarray,
) -> None:
    """Sets `signs[k]` for each last variable k."""
    masks, singles, pairs = triples
    for word in range(GLANCED_WORDS):
        prefix[word] = masks[word, i] & masks[word, j]
    start = j + 1 & -_VECTOR
    glance(masks, prefix, GLANCED_SOLUTIONS, start, len(signs), 0, leads[start:])
    of_i, of_j, of_both, with_i, with_j = singles[i], singles[j], pairs[i, j], pairs[i], pairs[j]
    for k in range(np.uint64(start), np.uint64(len(signs))):
        signs[k] = within_lead(lead, of_i, of_j, singles[k], of_both, with_i[k], with_j[k], leads[k])
    signs[start : j + 1] = signs[variables:] = 0


@lean_kernel
def _count_hits(
    screen: ClauseScreen,
    i: int,
    j: int,
    hits: np.ndarray,
    prefixes: np.ndarray,
    index: int,
    found: np.ndarray,
    count: int,
) -> int:
    _, by_literal, ends, most_by_a, most_by_d, _, _, _, _, shard, _ = screen
    for signs in range(len(prefixes)):
        left, right, prefix = by_literal[2 * i + signs // 2], by_literal[2 * j + signs % 2], prefixes[signs]
        for word in range(len(prefix)):
            prefix[word] = left[word] & right[word]
    for word in range((j + 1) // SIGNS, len(hits)):
        bits = hits[word]
        while bits:
            k, signs = divmod(WORD * word + lowest_bit(bits), SIGNS)
            bits &= bits - 1
            if passes_in_full(
                by_literal, prefixes[signs >> 1], 2 * k + signs % 2, ends, most_by_a, most_by_d
            ):
                found[count] = index + number_of(len(by_literal) // 2, i, j, k, signs)
                count += owned(found[count], shard)
    return count
