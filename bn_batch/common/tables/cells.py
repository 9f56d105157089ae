"""The one place where cells become values. The same text gives the same value in every format."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bn_batch.common.spelling import GAPS, NUMBER, TRUTH, is_number, tidy
from bn_batch.common.tables import arrays
from bn_batch.common.tables.times import read_clocks, read_iso, read_times

TIME_TYPES = {"time": pa.timestamp("us"), "clock": pa.time64("us")}


class Dialect(NamedTuple):
    decimal: str = "."
    day_first: bool | None = None


def plain(column: pa.Array) -> pa.Array:
    """As numbers, Booleans, times or text (encoded or not), if it is any. A duration is in seconds."""
    kind = column.type
    if arrays.is_numeric(kind) or pa.types.is_string(kind):
        return column
    if pa.types.is_dictionary(kind):
        if (
            pa.types.is_string(kind.value_type)
            and not column.null_count
            and len(column.dictionary) <= len(column)
        ):
            return column
        return plain(column.dictionary).take(column.indices)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        zone = getattr(kind, "tz", None)
        return column.cast(pa.timestamp("us", zone), safe=False).view(TIME_TYPES["time"])
    if pa.types.is_time(kind):
        return column.cast(TIME_TYPES["clock"], safe=False)
    if pa.types.is_duration(kind):
        microseconds = column.cast(pa.duration("us"), safe=False).view(pa.int64())
        return arrays.from_floats(arrays.to_floats(microseconds) / 1e6, pa.float64())
    if not (pa.types.is_boolean(kind) or kind.num_fields):
        with suppress(pa.ArrowException):
            return column.cast(pa.float64() if pa.types.is_floating(kind) else pa.string())
    return column


def is_opaque(column: pa.Array) -> bool:
    """Whether a plain column holds lists, objects or bytes."""
    return not any(
        is_a(column.type) for is_a in (pa.types.is_primitive, pa.types.is_string, pa.types.is_dictionary)
    )


def distinct_texts(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """A plain column's tidied texts, null where blank, and each cell's place among them. Texts may repeat."""
    if pa.types.is_floating(column.type):
        values = arrays.to_floats(column) + 0.0  # without -0
        whole = (np.abs(values) < 2**63).all(where=~np.isnan(values)) and not (values % 1 > 0).any()
        column = arrays.from_floats(values, pa.int64() if whole else pa.float64())
    encoded = column if pa.types.is_dictionary(column.type) else column.dictionary_encode("encode")
    return tidied(encoded.dictionary.cast(pa.string())), arrays.to_numpy(encoded.indices)


def tidied(texts: pa.Array) -> pa.Array:
    if arrays.text_bytes(texts)[0].max(initial=0) > 127:  # pyarrow's utf8_normalize leaves accents decomposed
        return arrays.from_texts(text and tidy(text) for text in texts.to_pylist())
    texts = pc.utf8_trim_whitespace(texts)
    ends = arrays.text_bytes(texts)[1]
    filled = ends[1:] > ends[:-1]
    if np.count_nonzero(filled) + texts.null_count == len(texts):
        return texts
    return pc.if_else(arrays.from_numpy(filled), texts, pa.nulls(1, pa.string())[0])


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True)
    return arrays.to_numpy(found) & arrays.to_numpy(found.is_valid())


def among(texts: pa.Array, words: frozenset[str]) -> np.ndarray:
    return arrays.to_numpy(pc.is_in(texts, value_set=_listed(words)))


_listed = cache(arrays.from_texts)


def read_numbers(texts: pa.Array, decimal: str) -> np.ndarray:
    """NaN for a text that is no number."""
    numbers, found = np.full(len(texts), np.nan), matches(texts, NUMBER[decimal].pattern)
    written = pc.replace_substring(texts.filter(arrays.from_numpy(found)), decimal, ".")
    numbers[found] = arrays.to_numpy(written.cast(pa.float64()))
    return numbers


def read_values(column: pa.Array, kind: str, dialect: Dialect) -> tuple[np.ndarray, np.ndarray]:
    """A plain column as numbers for a variable of this kind, and which cells cannot be read as such.

    Those, and the missing ones, are NaN.
    """
    native = arrays.is_numeric(column.type) and kind not in TIME_TYPES
    if native or column.type == TIME_TYPES.get(kind):
        return arrays.to_floats(column if native else column.view(pa.int64())), np.zeros(len(column), bool)
    if kind == "time" and pa.types.is_string(column.type) and (times := read_iso(column)) is not None:
        return times, np.zeros(len(column), bool)
    texts, places = distinct_texts(column)
    if kind == "time":
        values = read_times(texts).chosen(dialect.day_first)
    elif kind == "clock":
        values = read_clocks(texts)
    elif kind == "bool":
        values = np.array([_flag(text or "") for text in texts.to_pylist()], float)
    else:
        values = read_numbers(texts, dialect.decimal)
    unread = np.isnan(values) & arrays.to_numpy(texts.is_valid())
    if unread.any():
        unread &= ~among(texts, GAPS)
    if kind == "bool" and np.isin(values, (0, 1)).all():
        values = values.astype(np.int8)
    return values.take(places), unread.take(places)


def _flag(text: str) -> float:
    return float(text.replace(",", ".")) if is_number(text) else TRUTH.get(text.casefold(), np.nan)
