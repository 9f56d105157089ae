"""The short numbers that people write in rules."""

import math

import numpy as np


def number_text(value: float) -> str:
    """
    >>> number_text(400.0), number_text(0.1 + 0.2)
    ('400', '0.3')
    """
    return str(int(value)) if value == int(value) and abs(value) < 1e18 else f"{value:.12g}"


def digits(value: float) -> int:
    """How many significant digits it has."""
    return len(f"{abs(value):.11e}".partition("e")[0].replace(".", "").rstrip("0"))


def shortest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`; of several, the nearest to the middle.

    >>> shortest(0.1893, 0.1904), shortest(399, 404), shortest(-3, 80)
    (0.19, 400.0, 0.0)
    """
    if low <= 0 <= high:
        return 0.0
    middle = (low + high) / 2
    rounded = (float(f"{middle:.{places}e}") for places in range(12))
    return next((value for value in rounded if low <= value <= high), middle)


def round_above(value: float) -> float:
    """The least of 0 and 1, 2 or 5 times a power of ten, of either sign, that is at least `value`.

    >>> round_above(24), round_above(-5.8)
    (50.0, -5.0)
    """
    if value == 0:
        return 0.0
    power = math.floor(math.log10(abs(value)))
    steps = (math.copysign(float(f"{step}e{power}"), value) for step in (1, 2, 5, 10))
    return min(step for step in steps if step >= value)


def rounding_unit(values: np.ndarray) -> float:
    """The power of ten, 1 at most, that nearly all of the values are rounded to."""
    size = float(np.abs(values).max(initial=0))
    precision = 1e-7 if size < 1e38 and np.array_equal(values.astype(np.float32), values) else 1e-12
    places = 0
    # Money keeps its cents in large sums. A longer fraction was computed, and six digits of it will do.
    while size * 10.0**places < (1e9 if places < 4 else 1e6) and places < 300:
        scaled = values * 10.0**places
        if (
            np.count_nonzero(np.abs(scaled - np.rint(scaled)) > precision * np.abs(scaled))
            <= len(values) / 500
        ):
            break
        places += 1
    return 10.0**-places
