"""The kernel that advances every stored candidate's test over a block of examples, under any rule.

It adds popcounts to `a` and `r`, and walks single examples only where a threshold may be crossed.
"""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import helper, lean_kernel, lowest_bit, popcount
from stream_acq.sequential.columns import Columns, violation_mask
from stream_acq.sequential.events import ACCEPT, REJECT, RETRACT
from stream_acq.sequential.simd import WORD, first_bits

OPEN, ACCEPTED, CLOSED = range(3)
NEVER = 1 << 62

# The columns of a tally. Only watched candidates (the rule `auto`) have more than A and R.
A, R = 0, 1
LIMIT = 2  # reject when r reaches this; once accepted, only the 1 of a stream without noise remains
DUE = 3  # accept at this solution, unless one violates the candidate first
CHANGED = 4  # the example of the latest accept or retract
SINCE = 5  # evidence from before this example is void: the candidate stopped holding there
NEARNESS = 6  # the evidence at the latest checkpoint, in thousandths of what an accept needs
ALARM = 7  # the solution at which the retraction statistic will have decayed to zero
JUMP = 8  # what a violating solution adds to ALARM
ONSET = 9  # the solution at which ALARM last rose from zero
SPACING = 10  # violations fewer solutions apart than this are too many for noise
WATCHED_R = 11  # r when ALARM was last brought up to date
WATCHED_COLUMNS = 12
MOST_EVENTS = 3  # for one candidate in one block: accept, retract, reject

# The rows of a block's label table, which has a column for each word.
SOLUTIONS, NON_SOLUTIONS, SOLUTIONS_BEFORE = range(3)


class Lines(NamedTuple):
    """With m = a + r: accept at r <= accept + accept_slope * m, reject at r >= reject + reject_slope * m."""

    accept: float = -np.inf
    accept_slope: float = 0.0
    reject: float = np.inf
    reject_slope: float = 0.0


@lean_kernel
def pack_labels(labels: np.ndarray, counted: np.ndarray, solutions: int, table: np.ndarray) -> None:
    """Fill a zeroed label table, given how many solutions came before."""
    for i in range(len(labels)):
        if i % WORD == 0:
            table[SOLUTIONS_BEFORE, i >> 6] = solutions
        table[SOLUTIONS, i >> 6] |= np.int64(counted[i] & labels[i]) << (i & 63)
        table[NON_SOLUTIONS, i >> 6] |= np.int64(counted[i] & ~labels[i]) << (i & 63)
        solutions += counted[i] & labels[i]
    table[SOLUTIONS_BEFORE, -1] = solutions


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
    watched = tally.shape[1] == WATCHED_COLUMNS
    for c in range(len(codes)):
        if states[c] == CLOSED:
            continue
        violation_mask(columns, codes, c, mask, 0, 0)
        more_a = more_r = 0
        for word in range(mask.shape[1]):
            more_a += popcount(mask[0, word] & labels[NON_SOLUTIONS, word])
            more_r += popcount(mask[0, word] & labels[SOLUTIONS, word])
        a, r = tally[c, A], tally[c, R]
        if watched:
            eventful = tally[c, DUE] <= labels[SOLUTIONS_BEFORE, -1] or (
                more_r > 0 and (tally[c, DUE] != NEVER or r + more_r >= tally[c, LIMIT])
            )
        else:
            eventful = _may_cross(lines, a, r, more_a, more_r)
        if not eventful:
            tally[c, A], tally[c, R] = a + more_a, r + more_r
            continue
        before = written
        if watched:
            written = _walk_watched(labels, first_example, states, tally, c, mask, events, written)
        else:
            written = _walk_lines(labels, first_example, lines, states, tally, c, mask, events, written)
        for event in range(before, written):
            events[event, 2] = indices[c]
        if written > before and events[written - 1, 1] == REJECT:
            rejected += 1
            written -= not announce_rejections
    return written, rejected


@helper
def _may_cross(lines: Lines, a: int, r: int, more_a: int, more_r: int) -> bool:
    # Either line is nearest when the violations that lead towards it come first.
    return (r - 1e-6 <= lines.accept + lines.accept_slope * (a + r + more_a)) | (
        r + more_r + 1e-6 >= lines.reject + lines.reject_slope * (a + r + more_r)
    )


@helper
def _record(events: np.ndarray, place: int, example: int, kind: int, a: int, r: int) -> int:
    events[place, 0], events[place, 1], events[place, 3], events[place, 4] = example, kind, a, r
    return place + 1


@lean_kernel
def _walk_lines(
    labels: np.ndarray,
    first_example: int,
    lines: Lines,
    states: np.ndarray,
    tally: np.ndarray,
    c: int,
    mask: np.ndarray,
    events: np.ndarray,
    written: int,
) -> int:
    a, r = tally[c, A], tally[c, R]
    for word in range(mask.shape[1]):
        violations, solutions = mask[0, word], labels[SOLUTIONS, word]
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
                states[c] = CLOSED
                example = first_example + WORD * word + bit
                return _record(events, written, example, ACCEPT if accepted else REJECT, a, r)
    tally[c, A], tally[c, R] = a, r
    return written


@lean_kernel
def _walk_watched(
    labels: np.ndarray,
    first_example: int,
    states: np.ndarray,
    tally: np.ndarray,
    c: int,
    mask: np.ndarray,
    events: np.ndarray,
    written: int,
) -> int:
    own = tally[c]
    for word in range(mask.shape[1]):
        solutions, against = labels[SOLUTIONS, word], mask[0, word] & labels[NON_SOLUTIONS, word]
        visited = solutions if own[DUE] <= labels[SOLUTIONS_BEFORE, word + 1] else solutions & mask[0, word]
        while visited:
            bit = lowest_bit(visited)
            visited &= visited - 1
            example = first_example + WORD * word + bit
            solution = labels[SOLUTIONS_BEFORE, word] + popcount(solutions & first_bits(bit + 1))
            a = own[A] + popcount(against & first_bits(bit))
            if not (mask[0, word] >> bit) & 1:
                if solution >= own[DUE]:
                    states[c], own[DUE], own[ALARM], own[CHANGED] = ACCEPTED, NEVER, 0, example
                    own[LIMIT] = NEVER if own[LIMIT] > 1 else 1
                    written = _record(events, written, example, ACCEPT, a, own[R])
                continue
            own[R] += 1
            own[DUE] = NEVER
            if own[R] >= own[LIMIT]:
                if states[c] == ACCEPTED:
                    written = _record(events, written, example, RETRACT, a, own[R])
                states[c] = CLOSED
                return _record(events, written, example, REJECT, a, own[R])
        own[A] += popcount(against)
    return written
