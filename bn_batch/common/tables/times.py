"""Dates and times as people write them, in microseconds. NaN stands for a text that is none."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bn_batch.common.tables import arrays

AMBIGUOUS = (
    "could have the day or the month first; write dates as 2024-03-01, or say in a problem file that "
    'the variable has type = "time" and day_first = true or false'
)
_SECOND = 1e6
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[\s\x{202f}]*(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = (
    r"(?P<zone>[a-z]{1,4})?(?:(?P<sign>[+-])(?P<east>\d\d?):?(?P<east_minutes>\d\d)?(?: [a-z]{3,4})?)?"
    r"(?:\[[\w/+-]+\])?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})", r"(?P<year>\d{4}|\d\d)"
# Each spelling of a date, and whether its day and month may be the other way round.
_DATES = {
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)": False,
    r"(?P<day>\d\d?)/(?P<month>\d\d?)/" + _YEAR: True,
    r"(?P<day>\d\d?)-(?P<month>\d\d?)-(?P<year>\d{4})": True,
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})": False,
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)": False,
    rf"{_DAY}[-./ ]+{_MONTH}[-./, ]+{_YEAR}": False,
    rf"{_MONTH}\.? {_DAY},? (?P<year>\d{{4}})": False,
}
_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_WORDS = {
    "month": {name[:end]: k for k, name in enumerate(_MONTHS, 1) for end in (3, 4, 9)},
    "half": {"a": 1, "p": 2},
    "sign": {"+": 1, "-": -1},
    "zone": dict.fromkeys(("z", "utc", "gmt", "wet"), 0)
    | {"bst": 1, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11}
    | {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*(Z|[+-][\d:]+)?)?")


class Readings(NamedTuple):
    """They differ only for dates such as 01/02/2024."""

    day_first: np.ndarray
    month_first: np.ndarray

    def chosen(self, day_first: bool | None) -> np.ndarray:
        """With no known order, only the dates that can be read in one way alone."""
        if day_first is not None:
            return self.day_first if day_first else self.month_first
        return np.where(self.ambiguous, np.nan, np.fmin(*self))

    @property
    def ambiguous(self) -> np.ndarray:
        return np.abs(self.day_first - self.month_first) > 0


def read_iso(texts: pa.Array) -> np.ndarray | None:
    """The usual case, quickly. None unless every text is ISO 8601, and all or none have a zone."""
    present = texts.drop_null() if texts.null_count else texts
    if not len(present):
        return np.full(len(texts), np.nan)
    if iso := _ISO.fullmatch(present[0].as_py()):
        with suppress(pa.ArrowInvalid):
            return arrays.to_floats(texts.cast(pa.timestamp("us", iso[1] and "UTC")).view(pa.int64()))
    return None


def read_times(texts: pa.Array) -> Readings:
    """Since 1970 in UTC. A time without a zone is taken as it stands."""
    if (times := read_iso(texts)) is not None:
        return Readings(times, times)
    readings = Readings(*np.full((2, len(texts)), np.nan))
    if not _any_has(texts, r"\d[-/. Tt]|[-/. ]\d"):
        return readings
    lower = pc.replace_substring_regex(
        pc.utf8_lower(texts), r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", r"\1-\2-\3t\4:\5:\6"
    )
    for date, swappable in _DATES.items():
        places, parts = _parts(lower, rf"{_WEEKDAY}{date}(?:(?:t|,? +|,? at ){_CLOCK} ?{_ZONE})?")
        if len(places):
            year = parts["year"] + np.select([parts["year"] < 69, parts["year"] < 100], [2000, 1900])
            east = parts["zone"] * 60 + parts["sign"] * (parts["east"] * 60 + parts["east_minutes"])
            time = _clock(parts) - east * 60 * _SECOND
            day, month = parts["day"], parts["month"]
            readings.day_first[places] = _midnight(year, month, day) + time
            readings.month_first[places] = (
                _midnight(year, *((day, month) if swappable else (month, day))) + time
            )
        if len(places) == len(texts):
            break
    return readings


def read_clocks(texts: pa.Array) -> np.ndarray:
    """Since midnight."""
    clocks = np.full(len(texts), np.nan)
    if _any_has(texts, ":"):
        places, parts = _parts(pc.utf8_lower(texts), _CLOCK)
        if len(places):
            clocks[places] = _clock(parts)
    return clocks


def _any_has(texts: pa.Array, pattern: str) -> bool:
    """Compiling a long pattern takes milliseconds, which a column of IDs or words is spared."""
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _parts(texts: pa.Array, pattern: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The texts that match, and their groups as numbers: 0 where absent, and NaN for an unknown word."""
    found = pc.extract_regex(texts, f"^{pattern}$")
    places, found, parts = np.flatnonzero(arrays.to_numpy(found.is_valid())), found.drop_null(), {}
    for field, group in zip(found.type, found.flatten(), strict=True) if len(places) else ():
        if field.name == "fraction":
            group = pc.utf8_rpad(pc.utf8_slice_codeunits(group, 0, 6), 6, "0")
        encoded, words = group.dictionary_encode(), _WORDS.get(field.name, {})
        distinct = (text or "0" for text in encoded.dictionary.to_pylist())
        numbers = np.array([int(t) if t.isdigit() else words.get(t, np.nan) for t in distinct], float)
        parts[field.name] = numbers[arrays.to_numpy(encoded.indices)]
    return places, parts


def _clock(parts: dict[str, np.ndarray]) -> np.ndarray:
    hour, minute, second, half = (parts[name] for name in ("hour", "minute", "second", "half"))
    valid = (hour <= np.where(half, 12, 24)) & (minute < 60) & (second <= 60)
    hour = np.where(half, hour % 12 + 12 * (half - 1), hour)
    return np.where(valid, ((hour * 60 + minute) * 60 + second) * _SECOND + parts["fraction"], np.nan)


def _midnight(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    first, following = (
        start.astype("M8[D]").astype(np.int64) for start in (months, months + np.timedelta64(1, "M"))
    )
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(valid, (first + day - 1) * 86_400 * _SECOND, np.nan)
