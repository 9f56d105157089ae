"""Keeps accepted constraints under watch, and retracts those that stop holding.

Each has Page's CUSUM for a violation rate `_RISE` times the tolerated one, in whole numbers: a violating
solution moves ALARM one JUMP further ahead of a clock that counts solutions.
"""

import math

import numpy as np

from bn_batch.common.compiling import helper, lean_kernel, lowest_bit
from stream_acq.sequential.events import NO_EVENTS, RETRACT
from stream_acq.sequential.simd import WORD
from stream_acq.sequential.stepping import (
    ACCEPTED,
    ALARM,
    CHANGED,
    CLOSED,
    DUE,
    JUMP,
    LIMIT,
    NEVER,
    ONSET,
    OPEN,
    SINCE,
    SPACING,
    WATCHED_R,
    A,
    R,
)
from stream_acq.sequential.stored import Block, Stored

_RISE, _RETRACT_AT = 4, 22.0
_PATIENCE = math.ceil(_RETRACT_AT / math.log(_RISE))  # jumps
_LEAST_OF_CHANCE, _MOST_OF_CHANCE = (
    0.002,
    0.4,
)  # the violation rates that are always and never put down to noise
# Wrong labels strike most rules at once, which a changed rule does not.
_FEWEST_RULES, _RAISED, _MOST = 4, 2, 0.5


def tolerate(
    tally: np.ndarray,
    places: np.ndarray,
    clock: int,
    seen: tuple[np.ndarray, int],
    floor: np.ndarray,
    chance: np.ndarray,
) -> None:
    """Set the tolerated rates: 1.5 times the violations `seen` in so many solutions, or times `floor`."""
    ahead, old = np.maximum(tally[places, ALARM] - clock, 0), np.maximum(tally[places, JUMP], 1)
    usual = (np.maximum(seen[0] - ahead / old, 0) + 1) / seen[1]  # a rising alarm must not excuse itself
    rate = np.maximum(1.5 * np.maximum(usual, floor), _LEAST_OF_CHANCE * np.minimum(chance, 0.2))
    jumps = np.ceil(math.log(_RISE) / ((_RISE - 1) * rate)).astype(np.int64)
    # The window lags behind noise that has just risen, so tolerance falls by half at most.
    jumps = np.where(tally[places, JUMP] > 0, np.minimum(jumps, 2 * old), jumps)
    tally[places, ALARM], tally[places, JUMP] = clock + ahead * jumps // old, jumps
    tally[places, SPACING] = 1 / (_MOST_OF_CHANCE * np.maximum(chance, 1e-9))


@lean_kernel
def calm(states: np.ndarray, tally: np.ndarray, solutions: int, clock: int) -> int:
    """How many more solutions can come before any candidate could be accepted, rejected or retracted."""
    most = NEVER
    for c in range(len(states)):
        if states[c] != CLOSED:
            most = min(most, tally[c, DUE] - solutions - 1, tally[c, LIMIT] - tally[c, R] - 1)
        if states[c] == ACCEPTED:
            ahead = tally[c, ALARM] - clock
            most = min(most, _PATIENCE - 1 - (ahead // tally[c, JUMP] if ahead > 0 else 0))
        if most <= 0:
            return 0
    return most


def retractions(stored: Stored, block: Block) -> np.ndarray:
    """Go over the block that the candidates have just been advanced by.

    Fresh solutions strike. So do the `disputed` ones, known as non-solutions: where few rows are possible,
    they are the only sign of a changed rule.
    """
    rows, labels, fresh, disputed, first_example, _, clock = block
    places = np.empty(len(stored), np.int64)
    places = places[: _list_struck(stored.states, stored.tally, disputed, places)]
    if not len(places):
        return NO_EVENTS
    masks = stored.evaluator.masks(stored.codes[places], [rows], stored.threads)
    striking = np.zeros(masks.shape[1] * WORD, np.bool_)
    striking[: len(rows)] = fresh & labels | disputed
    struck = masks & np.packbits(striking, bitorder="little").view(np.int64)
    strikes = (
        np.empty(np.bitwise_count(struck.view(np.uint64)).sum(), np.int64),
        np.zeros(len(rows), np.int64),
    )
    _list_by_example(struck, *strikes)
    fired = np.full(len(places), -1)
    _raise_alarms(
        strikes, places, first_example, clock + np.cumsum(labels), stored.states, stored.tally, fired
    )
    chosen = np.flatnonzero(fired >= 0)
    later = np.unpackbits(masks[chosen].view(np.uint8), axis=1, count=len(rows), bitorder="little").view(
        np.bool_
    )
    later &= fresh & (np.arange(len(rows)) > fired[chosen, None])
    a, r = (
        stored.tally[places[chosen], column] - (later & side).sum(axis=1)
        for column, side in ((A, ~labels), (R, labels))
    )
    return np.column_stack(
        [first_example + fired[chosen], np.full(len(chosen), RETRACT), stored.indices[places[chosen]], a, r]
    )


@lean_kernel
def _list_struck(states: np.ndarray, tally: np.ndarray, disputed: np.ndarray, places: np.ndarray) -> int:
    count, unknown = 0, False
    for row in range(len(disputed)):
        unknown |= disputed[row]
    for c in range(len(states)):
        if states[c] == ACCEPTED and (unknown or tally[c, R] != tally[c, WATCHED_R]):
            tally[c, WATCHED_R], places[count] = tally[c, R], c
            count += 1
    return count


@lean_kernel
def _list_by_example(masks: np.ndarray, listed: np.ndarray, ends: np.ndarray) -> None:
    """For each example in turn, the masks that have its bit; and where each example's list ends."""
    for filling in range(2):
        for c in range(len(masks)):
            for word in range(masks.shape[1]):
                bits = masks[c, word]
                while bits:
                    example = WORD * word + lowest_bit(bits)
                    bits &= bits - 1
                    if filling:
                        listed[ends[example]] = c
                    ends[example] += 1
        if not filling:
            total = 0
            for example in range(len(ends)):
                ends[example], total = total, total + ends[example]


@lean_kernel
def _raise_alarms(
    strikes: tuple[np.ndarray, np.ndarray],
    places: np.ndarray,
    first_example: int,
    clocks: np.ndarray,
    states: np.ndarray,
    tally: np.ndarray,
    fired: np.ndarray,
) -> None:
    listed, ends = strikes
    for row in range(len(clocks)):
        example, clock = first_example + row, clocks[row]
        for i in range(ends[row - 1] if row else 0, ends[row]):
            c = places[listed[i]]
            if not _watched(states, tally, c, example):
                continue
            if tally[c, ALARM] <= clock:
                tally[c, ALARM] = tally[c, ONSET] = clock
            tally[c, ALARM] += tally[c, JUMP]
            if tally[c, ALARM] - clock < _PATIENCE * tally[c, JUMP]:
                continue
            if clock - tally[c, ONSET] >= _PATIENCE * tally[c, SPACING] and _noise_has_risen(
                states, tally, example, clock
            ):
                _tolerate_more(states, tally, example)
            else:
                states[c], tally[c, CHANGED], tally[c, SINCE], fired[listed[i]] = (
                    OPEN,
                    example,
                    example + 1,
                    row,
                )


@helper
def _watched(states: np.ndarray, tally: np.ndarray, c: int, example: int) -> bool:
    return states[c] == ACCEPTED and tally[c, CHANGED] < example


@lean_kernel
def _noise_has_risen(states: np.ndarray, tally: np.ndarray, example: int, clock: int) -> bool:
    rules, raised, total = 0, 0.0, 0.0
    for c in range(len(states)):
        if _watched(states, tally, c, example):
            exposure = 1 / max(tally[c, SPACING], 1)
            rules, total = rules + 1, total + exposure
            raised += exposure * (tally[c, ALARM] - clock >= _RAISED * tally[c, JUMP])
    return rules >= _FEWEST_RULES and raised >= _MOST * total


@lean_kernel
def _tolerate_more(states: np.ndarray, tally: np.ndarray, example: int) -> None:
    for c in range(len(states)):
        if _watched(states, tally, c, example):
            tally[c, ALARM], tally[c, JUMP] = 0, max(tally[c, JUMP] // _RISE, 1)
