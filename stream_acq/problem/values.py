"""How values that are not numbers lie in a row of numbers.

A missing value is NaN. A time is microseconds since 1970 in UTC, and a clock time those since midnight.
A text, and a category that its variable does not list, is a hash that no place in a list can equal.
"""

import numpy as np

SECOND = 1_000_000
UNITS = {
    "days": 86_400 * SECOND,
    "hours": 3600 * SECOND,
    "minutes": 60 * SECOND,
    "seconds": SECOND,
    "microseconds": 1,
}
EXACT = 2**53  # a float64 holds every integer up to here
FIRST_HASH = 2**52


def duration_text(microseconds: float) -> str:
    """As constraints write it, in the largest unit that divides it.

    >>> duration_text(5400 * SECOND)
    'timedelta(minutes=90)'
    """
    unit = next(name for name, size in UNITS.items() if int(microseconds) % size == 0)
    return f"timedelta({unit}={int(microseconds) // UNITS[unit]})"


def text_code(text: str) -> int:
    data = np.frombuffer(text.encode(errors="replace"), np.uint8)
    return int(text_codes(data, np.array([0, len(data)]))[0])


def text_codes(data: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The code of each text `data[ends[i]:ends[i + 1]]`. Journals store these, so they may never change."""
    data, ends = data[ends[0] : ends[-1]], ends - ends[0]
    lengths = np.diff(ends)
    weights = mixed(np.arange(lengths.max(initial=0), dtype=np.uint64))
    if len(data) == len(weights) * len(lengths):  # all of one length, as IDs often are
        sums = data.reshape(len(lengths), len(weights)) @ weights
    else:
        totals = np.zeros(len(data) + 1, np.uint64)
        np.cumsum(weights[np.arange(len(data)) - np.repeat(ends[:-1], lengths)] * data, out=totals[1:])
        sums = np.diff(totals[ends])
    hashes = mixed(sums + lengths.astype(np.uint64))
    return (hashes >> np.uint64(12)).astype(np.float64) + FIRST_HASH


def mixed(words: np.ndarray) -> np.ndarray:
    words = (words + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        words = (words ^ (words >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return words ^ (words >> np.uint64(32))
