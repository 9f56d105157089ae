"""Schedules from long tables and from sheets."""

import re
from collections.abc import Callable, Sequence
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from bn_batch.common.tables import cells
from bn_batch.common.tables.reading import as_arrow, open_table, read_table
from bn_batch.common.tables.source import Source
from bn_batch.common.tables.times import read_times
from stream_acq.examples.documents import parse_documents
from stream_acq.examples.json_files import MAX_DOCUMENT_BYTES, is_json
from stream_acq.problem import Problem

MAX_ROWS, MAX_COLUMNS = 2_000_000, 40
SHEET_COLUMNS = ("person", "date", "shift")
_FEWEST_DAYS, _MOST_HEADER_ROWS = 4, 3


class Listing(msgspec.Struct, omit_defaults=True):
    """One schedule as it came: each column's texts, with times in ISO. A sheet is listed cell by cell.

    `headings` are those of a sheet: the corner, and each day as it was written.
    """

    columns: dict[str, list[str | None]]
    name: str = ""
    headings: list[str] = []


def read_listings(source: Any, per: str | None = None, ignore: Sequence[str] = ()) -> list[Listing]:
    """A file or a data frame: one schedule, or one for each value of the column `per`, if it has that."""
    if not isinstance(source, str | PathLike):
        return _split(listing_of(source, ignore), per)
    file = Source(source)
    try:
        if is_json(file):
            documents = parse_documents(file.read(MAX_DOCUMENT_BYTES))
            whole = all(isinstance(document, list) for document in documents)
            listings = [listing_of(rows, ignore) for rows in (documents if whole else [documents])]
        else:
            listings = [
                _sheet(file) or _listed(read_table(file.path, rows=MAX_ROWS + 1, ignore=ignore), ignore)
            ]
    except InputError as error:
        message = str(error).replace(str(file.path), file.name)
        raise (InputError(message) if message.startswith(file.name) else file.error(message)) from None
    for number, listing in enumerate(listings, 1):
        listing.name = Path(file.name).name + f", schedule {number}" * (len(listings) > 1)
    return [part for listing in listings for part in _split(listing, per)]


def listing_of(rows: Any, ignore: Sequence[str] = ()) -> Listing:
    """A data frame, or a list of objects."""
    if isinstance(rows, list) and not (rows and all(isinstance(row, dict) for row in rows)):
        raise InputError(
            f'a schedule is a list of rows such as {{"date": ..., "person": ...}}, not {shown(rows)}'
        )
    return _listed(as_arrow(rows, ignore), ignore)


def _listed(table: pa.Table, ignore: Sequence[str]) -> Listing:
    names = [name for name in table.column_names if name not in ignore]
    if len(table) > MAX_ROWS or not 2 <= len(names) <= MAX_COLUMNS:
        raise InputError(
            f"a schedule has 2 to {MAX_COLUMNS} columns and up to {MAX_ROWS:,} rows, or is a sheet with "
            f"dates across; this has {len(names):,} columns and {len(table):,} rows or more"
        )
    return Listing({name: _texts(table[name].combine_chunks()) for name in names})


def _texts(column: pa.Array) -> list[str | None]:
    texts, places = cells.distinct_texts(column)
    spelt = texts.to_pylist()
    if pa.types.is_temporal(column.type):
        spelt = [text and re.sub(r"( 00:00)?:00\.0+$|\.0+$", "", text) for text in spelt]
    return np.array(spelt, object)[places].tolist()


def _sheet(file: Source) -> Listing | None:
    """Names down and days across. Other columns, such as totals, and rows with no name are passed over."""
    table = open_table(file, header=False)
    if len(table.names) <= _FEWEST_DAYS:
        return None
    blocks = table.blocks(table.names)
    rows: list[Any] = []
    for batch, _ in blocks:
        rows += zip(*(_texts(cells.plain(column)) for column in batch.columns), strict=True)
        found = ((line, days) for line, row in enumerate(rows[:_MOST_HEADER_ROWS]) if (days := _days(row)))
        line, days = next(found, (0, {}))
        if not days:
            return None
        if len(rows) * len(days) > MAX_ROWS:
            raise InputError(f"a sheet is limited to {MAX_ROWS:,} cells")
    if not rows:
        return None
    top, body = rows[line], [row for row in rows[line + 1 :] if row[0]]
    counts = [
        all((row[day] or "0").isdigit() for day in days) and any(row[day] for day in days) for row in body
    ]
    body = (
        body if 2 * sum(counts) > len(body) else [*compress(body, np.logical_not(counts))]
    )  # without totals
    person, date, shift = (top[0] or SHEET_COLUMNS[0], *SHEET_COLUMNS[1:])
    columns = {
        person: [row[0] for row in body for _ in days],
        date: [*days.values()] * len(body),
        shift: [row[day] for row in body for day in days],
    }
    return Listing(columns, headings=[top[0] or "", *(top[day] for day in days)])


def _days(row: Sequence[str | None]) -> dict[int, str | None]:
    """The days that head the columns, by field: dates, or the numbers from 1."""
    texts = pa.array([None, *row[1:]], pa.string())
    fields = np.flatnonzero(~np.isnan(np.fmin(*read_times(texts)))).tolist()
    if len(fields) >= _FEWEST_DAYS:
        dates = as_arrow({"date": [row[field] for field in fields]})["date"].combine_chunks()
        return dict(zip(fields, _texts(dates), strict=True))
    numbered = {field: text for field, text in enumerate(row) if field and text and text.isdigit()}
    counted = list(numbered.values()) == [str(day) for day in range(1, len(numbered) + 1)]
    return dict(numbered) if counted and len(numbered) >= 7 else {}


def _split(listing: Listing, per: str | None) -> list[Listing]:
    if per not in listing.columns:
        return [listing]
    groups: dict[str | None, list[int]] = {}
    for row, key in enumerate(listing.columns[per or ""]):
        groups.setdefault(key, []).append(row)
    return [
        Listing(
            {name: [texts[row] for row in rows] for name, texts in listing.columns.items()}, f"{per} {key}"
        )
        for key, rows in groups.items()
    ]


def looks_like_schedule(problem: Problem, first_rows: Callable[[], np.ndarray]) -> bool:
    """Whether dates head the columns, or nobody has two rows on one date where chance would give many."""
    names = pa.array([variable.name for variable in problem.variables], pa.string())
    if np.count_nonzero(~np.isnan(np.fmin(*read_times(names)))) >= _FEWEST_DAYS:
        return True
    kinds = [cell.variable.kind for cell in problem.cells]
    if len(kinds) > 8 or "real" in kinds or not {"category", "time"} <= set(kinds):
        return False
    columns = [np.unique(column, return_inverse=True)[1] for column in first_rows()[:5000].T]
    shuffled = [np.random.default_rng(0).permutation(column) for column in columns]

    def clashes(one: np.ndarray, other: np.ndarray) -> int:
        return len(one) - len(np.unique(one * len(one) + other))

    return any(
        clashes(columns[who], shuffled[when]) >= 10 + 10 * clashes(columns[who], columns[when])
        for who in range(len(kinds))
        for when in range(len(kinds))
        if kinds[who] == "category" and kinds[when] == "time"
    )
