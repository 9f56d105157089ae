"""The kernels that take the docket through a block of examples: they accept, retract and count.

Each accepted rule has Page's CUSUM for a violation rate RISE times the tolerated one, in whole numbers: a
violating solution moves its `alarm` one `jump` further ahead of a clock that counts solutions.
"""

import numpy as np

from bn_batch.common.compiling import helper, lean_kernel, lowest_bit, popcount
from stream_acq.sequential import stepping
from stream_acq.sequential.auto.tuning import PATIENCE, RISE
from stream_acq.sequential.simd import WORD, first_bits
from stream_acq.sequential.stepping import ALL_SOLUTIONS, CLOSED, NEVER, NON_SOLUTIONS, SOLUTIONS, STRIKING

# The first two are not in the model. One that is gone leaves the docket at the next checkpoint.
GONE, ON_TRIAL, PROVISIONAL, ACCEPTED = range(4)

_WHOLE = [
    "index",
    "state",
    "enforced",  # it was in the model at the latest checkpoint
    "carried",  # from an earlier epoch
    "a",
    "r",
    "exceptions",  # r with repeats
    "trials",  # the solutions that r is out of
    "seen",  # trials with repeats
    "due",  # accept at this trial, unless one violates it first
    "accepted_at",  # examples
    "gone_at",
    "since",  # solutions before this example say nothing about it
    "alarm",  # the solution at which the retraction statistic will have decayed to zero
    "jump",
    "onset",  # the solution at which the alarm last rose from zero
    "spacing",  # violations fewer solutions apart than this are too many for noise
]
_REAL = [
    "stake",  # its bounds are ever wrong with a chance of exp(-stake)
    "worth",  # of one trial, as evidence
    "chance",
    "evidence",
    "nearness",  # to an accept, from 0 to 1
    "lately_broken",  # exceptions and seen, of about the latest window
    "lately_seen",
]
ENTRY = np.dtype([(name, np.int64) for name in _WHOLE] + [(name, np.float64) for name in _REAL])


@lean_kernel
def calm(entries: np.ndarray, states: np.ndarray, tally: np.ndarray, clock: int) -> int:
    """How many more solutions can come before any candidate could be accepted, rejected or retracted."""
    most = NEVER
    for c in range(len(states)):
        if states[c] != CLOSED:
            most = min(most, tally[c, stepping.LIMIT] - tally[c, stepping.R] - 1)
    for entry in entries:
        if entry.state == ACCEPTED:
            most = min(most, PATIENCE - 1 - max(entry.alarm - clock, 0) // entry.jump)
        elif entry.state != GONE:
            most = min(most, entry.due - entry.trials - 1)
    return max(most, 0)


@lean_kernel
def pass_quiet(
    entries: np.ndarray,
    places: np.ndarray,
    states: np.ndarray,
    tally: np.ndarray,
    solutions: tuple[int, int],
    eventful: np.ndarray,
) -> int:
    """Advance the entries whose stored twins show that nothing happened. List the others, and count them.

    `solutions` are those of the block, without and with repeats.
    """
    count = 0
    for e in range(len(entries)):
        entry, place = entries[e], places[e]
        if entry.state == GONE:
            continue
        stored = place >= 0 and states[place] != CLOSED
        unbroken = stored and tally[place, stepping.EXCEPTIONS] == entry.exceptions
        if unbroken and entry.trials + solutions[0] < entry.due:
            entry.a = tally[place, stepping.A]
            entry.trials += solutions[0]
            entry.seen += solutions[1]
            entry.lately_seen += solutions[1]
        else:
            eventful[count] = e
            count += 1
    return count


@lean_kernel
def accept(
    entries: np.ndarray, chosen: np.ndarray, masks: np.ndarray, labels: np.ndarray, first_example: int
) -> None:
    """`masks[0]` has the rows that violate each chosen entry, and `masks[1]` those that try it."""
    for c in range(len(chosen)):
        entry = entries[chosen[c]]
        trials = entry.trials
        for word in range(masks.shape[2] if entry.due != NEVER else 0):
            broken = masks[0, c, word] & labels[SOLUTIONS, word]
            unbroken = masks[1, c, word] & labels[SOLUTIONS, word] & ((broken & -broken) - 1)
            if trials + popcount(unbroken) >= entry.due:
                for _ in range(entry.due - trials - 1):
                    unbroken &= unbroken - 1
                entry.state, entry.accepted_at = ACCEPTED, first_example + WORD * word + lowest_bit(unbroken)
            elif not broken:
                trials += popcount(unbroken)
                continue
            entry.due = NEVER
            break


@lean_kernel
def retract(
    entries: np.ndarray,
    chosen: np.ndarray,
    broken: np.ndarray,
    labels: np.ndarray,
    start: tuple[int, int],
    strict: bool,
    struck: np.ndarray,
) -> None:
    """`start` has the block's first example and the clock before it. If `strict`, one violation is enough."""
    first_example, clock = start
    for word in range(broken.shape[1]):
        count = rows = 0
        for c in range(len(chosen)):
            struck[count] = c
            count += broken[c, word] & labels[STRIKING, word] != 0
            rows |= broken[c, word] & labels[STRIKING, word]
        while rows:
            bit = lowest_bit(rows)
            rows &= rows - 1
            example = first_example + WORD * word + bit
            now = clock + popcount(labels[ALL_SOLUTIONS, word] & first_bits(bit + 1))
            for c in struck[:count]:
                entry = entries[chosen[c]]
                if broken[c, word] >> bit & 1 and (
                    entry.state != GONE if strict else _alarmed(entries, chosen[c], example, now)
                ):
                    entry.state, entry.gone_at = GONE, example
        clock += popcount(labels[ALL_SOLUTIONS, word])


@helper
def _watched(entry: np.record, example: int) -> bool:
    return entry.state == ACCEPTED and entry.accepted_at < example


@lean_kernel
def _alarmed(entries: np.ndarray, e: int, example: int, clock: int) -> bool:
    """Note a violation. Unlike a change, wrong labels strike most rules at once, and not too often."""
    entry = entries[e]
    if not _watched(entry, example):
        return False
    if entry.alarm <= clock:
        entry.alarm = entry.onset = clock
    entry.alarm += entry.jump
    if entry.alarm - clock < PATIENCE * entry.jump:
        return False
    if clock - entry.onset < PATIENCE * entry.spacing:
        return True
    rules, raised, total = 0, 0.0, 0.0
    for other in entries:
        if _watched(other, example):
            rules, total = rules + 1, total + 1 / other.spacing
            raised += (other.alarm - clock >= 2 * other.jump) / other.spacing
    if rules < RISE or 2 * raised < total:
        return True
    for other in entries:
        if _watched(other, example):
            other.alarm, other.jump = 0, max(other.jump // RISE, 1)
    return False


@lean_kernel
def add_counts(
    entries: np.ndarray,
    chosen: np.ndarray,
    masks: np.ndarray,
    labels: np.ndarray,
    rows: np.ndarray,
    flagged: np.ndarray,
) -> None:
    """Count so many first `rows` for each chosen entry, and mark the solutions that the model flags."""
    for c in range(len(chosen)):
        entry = entries[chosen[c]]
        for word in range((rows[c] + WORD - 1) >> 6):
            some = first_bits(rows[c] - WORD * word)
            broken, tried = masks[0, c, word] & some, masks[1, c, word] & some
            exceptions = broken & labels[ALL_SOLUTIONS, word]
            seen = popcount(tried & labels[ALL_SOLUTIONS, word])
            entry.a += popcount(broken & labels[NON_SOLUTIONS, word])
            entry.r += popcount(broken & labels[SOLUTIONS, word])
            entry.trials += popcount(tried & labels[SOLUTIONS, word])
            entry.exceptions += popcount(exceptions)
            entry.seen += seen
            entry.lately_broken += popcount(exceptions)
            entry.lately_seen += seen
            if entry.enforced:
                flagged[word] |= exceptions
