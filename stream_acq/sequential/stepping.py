"""The kernel that advances every stored candidate's test over a block of examples, under any rule.

It adds popcounts to `a` and `r`, and walks single examples only where a threshold may be crossed.
"""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import helper, inner, lean_kernel, lowest_bit, popcount
from stream_acq.sequential.columns import Columns, violation_mask
from stream_acq.sequential.events import ACCEPT, REJECT
from stream_acq.sequential.simd import WORD

OPEN, CLOSED = range(2)
NEVER = 1 << 62

# The columns of a tally. The last two are those of the rule `auto`, which has no lines.
A, R = 0, 1
LIMIT = 2  # reject when r reaches this
EXCEPTIONS = 3  # r with repeats
WATCHED_COLUMNS = 4

# The rows of a block's label table, which has a column for each word. The first two leave out repeats.
SOLUTIONS, NON_SOLUTIONS, ALL_SOLUTIONS = range(3)
STRIKING = 3  # also those known as non-solutions: where few rows are possible, the only sign of a change


class Lines(NamedTuple):
    """With m = a + r: accept at r <= accept + accept_slope * m, reject at r >= reject + reject_slope * m."""

    accept: float = -np.inf
    accept_slope: float = 0.0
    reject: float = np.inf
    reject_slope: float = 0.0
    limits: bool = False  # instead, each candidate has its own LIMIT


@lean_kernel
def pack_labels(labels: np.ndarray, counted: np.ndarray, disputed: np.ndarray, table: np.ndarray) -> None:
    """Fill a zeroed label table."""
    for i in range(len(labels)):
        table[SOLUTIONS, i >> 6] |= np.int64(counted[i] & labels[i]) << (i & 63)
        table[NON_SOLUTIONS, i >> 6] |= np.int64(counted[i] & ~labels[i]) << (i & 63)
        table[ALL_SOLUTIONS, i >> 6] |= np.int64(labels[i]) << (i & 63)
        table[STRIKING, i >> 6] |= np.int64(counted[i] & labels[i] | disputed[i]) << (i & 63)


@lean_kernel
def advance(
    columns: Columns,
    labels: np.ndarray,
    first_example: int,
    lines: Lines,
    announce_rejections: bool,
    indices: np.ndarray,
    codes: np.ndarray,
    states: np.ndarray,
    tally: np.ndarray,
    mask: np.ndarray,
    events: np.ndarray,
) -> tuple[int, int]:
    """Update `states` and `tally`. Returns the numbers of `events` written and of candidates rejected."""
    written = rejected = 0
    for c in range(len(codes)):
        if states[c] == CLOSED:
            continue
        violation_mask(columns, codes, c, mask, 0, 0)
        more_a = more_r = exceptions = 0
        for word in range(mask.shape[1]):
            more_a += popcount(mask[0, word] & labels[NON_SOLUTIONS, word])
            more_r += popcount(mask[0, word] & labels[SOLUTIONS, word])
            exceptions += popcount(mask[0, word] & labels[ALL_SOLUTIONS, word])
        a, r = tally[c, A], tally[c, R]
        own = lines
        if lines.limits:
            tally[c, EXCEPTIONS] += exceptions
            own = Lines(-np.inf, 0.0, float(tally[c, LIMIT]), 0.0, True)
        if not _may_cross(own, a, r, more_a, more_r):
            tally[c, A], tally[c, R] = a + more_a, r + more_r
        elif _walk(labels, first_example, own, tally, c, mask, events[written]):
            states[c], events[written, 2] = CLOSED, indices[c]
            rejection = events[written, 1] == REJECT
            rejected += rejection
            written += announce_rejections or not rejection
    return written, rejected


@helper
def _may_cross(lines: Lines, a: int, r: int, more_a: int, more_r: int) -> bool:
    # Either line is nearest when the violations that lead towards it come first.
    return (r - 1e-6 <= lines.accept + lines.accept_slope * (a + r + more_a)) | (
        r + more_r + 1e-6 >= lines.reject + lines.reject_slope * (a + r + more_r)
    )


@inner
def _walk(
    labels: np.ndarray,
    first_example: int,
    lines: Lines,
    tally: np.ndarray,
    c: int,
    mask: np.ndarray,
    event: np.ndarray,
) -> bool:
    """Whether a line is crossed. If so, the `event` is filled in, but for its candidate."""
    a, r = tally[c, A], tally[c, R]
    for word in range(mask.shape[1]):
        solutions = labels[SOLUTIONS, word]
        violations = mask[0, word] & (solutions | labels[NON_SOLUTIONS, word])
        more_a, more_r = popcount(violations & ~solutions), popcount(violations & solutions)
        if not _may_cross(lines, a, r, more_a, more_r):
            a, r = a + more_a, r + more_r
            continue
        while violations:
            bit = lowest_bit(violations)
            violations &= violations - 1
            by_solution = (solutions >> bit) & 1
            a, r = a + 1 - by_solution, r + by_solution
            accepted = r <= lines.accept + lines.accept_slope * (a + r)
            if accepted | (r >= lines.reject + lines.reject_slope * (a + r)):
                event[0], event[1] = first_example + WORD * word + bit, ACCEPT if accepted else REJECT
                event[3], event[4], event[5] = a, r, 0
                return True
    tally[c, A], tally[c, R] = a, r
    return False
