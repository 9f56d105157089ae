"""One schedule as it came."""

import re

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bn_batch.common.spelling import usual_spellings
from bn_batch.common.tables import arrays, cells
from bn_batch.common.tables.times import read_times

MAX_ROWS, MAX_COLUMNS = 2_000_000, 40
DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_COMPACT_DATE = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)$"


class Listing(msgspec.Struct, omit_defaults=True):
    """Each column's texts. A sheet is listed cell by cell, as person, day and shift.

    Its `headings` are the corner and each day as it was written, and it may have the days going `down`.
    """

    columns: dict[str, list[str | None]]
    name: str = ""
    headings: list[str] = []
    down: bool = False


def texts_of(column: pa.Array) -> list[str | None]:
    """A time with a zone stays on its own clock, since that gives its day."""
    if getattr(column.type, "tz", None):
        column = pc.local_timestamp(column)
    column = cells.plain(column)
    if cells.is_opaque(column):
        return [None] * len(column)
    texts, places = cells.distinct_texts(column)
    spelt = texts.to_pylist()
    if pa.types.is_temporal(column.type):
        spelt = [text and re.sub(r"( 00:00)?:00\.0+$|\.0+$", "", text) for text in spelt]
    return np.array(spelt, object)[places].tolist()


def tidied(texts: list[str | None]) -> list[str | None]:
    """Dates and times in ISO, and each word in one letter case."""
    distinct = list(filter(None, dict.fromkeys(texts)))
    dates = as_dates(distinct)
    usual = (
        dict(zip(distinct, dates, strict=True)) if all(dates) else usual_spellings(dict.fromkeys(distinct, 1))
    )
    return [usual.get(text or "") for text in texts]


def as_dates(texts: list[str]) -> list[str | None]:
    """None for any that is no date. A schedule's days lie close, which tells 01/02 from 02/01."""
    local = pc.replace_substring_regex(arrays.from_texts(texts), _ZONE, r"\1")
    readings = read_times(pc.replace_substring_regex(local, _COMPACT_DATE, r"\1-\2-\3"))
    times = min(
        readings,
        key=lambda t: (np.isnan(t).sum(), np.fmax.reduce(t, initial=0) - np.fmin.reduce(t, initial=np.inf)),
    )
    return texts_of(arrays.from_floats(times, cells.TIME_TYPES["time"]))
