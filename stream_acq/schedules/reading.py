"""Schedules from files and data frames."""

from collections.abc import Callable, Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from bn_batch.common.tables.block import Table
from bn_batch.common.tables.frames import Frame
from bn_batch.common.tables.reading import open_table
from bn_batch.common.tables.source import Source
from stream_acq.examples.documents import parse_documents
from stream_acq.examples.json_files import MAX_DOCUMENT_BYTES, is_json
from stream_acq.problem import Problem
from stream_acq.schedules.listing import MAX_COLUMNS, MAX_ROWS, Listing, as_dates, texts_of, tidied
from stream_acq.schedules.sheets import FEWEST_DAYS, sheet_of

_MOST_CELLS = 10 * MAX_ROWS


def read_listings(source: Any, settings: Mapping[str, Any]) -> list[Listing]:
    """A file or a data frame: one schedule, or one for each value of the column `per`, if it has that."""
    per, ignore = settings.get("per"), settings.get("ignore", ())
    if not isinstance(source, str | PathLike):
        return _split(_of_frame(source, ignore), per)
    file = Source(source)
    try:
        if is_json(file):
            documents = parse_documents(file.read(MAX_DOCUMENT_BYTES))
            whole = all(isinstance(document, list) for document in documents)
            listings = [_of_frame(rows, ignore) for rows in (documents if whole else [documents])]
        else:
            listings = [_of_file(file, ignore)]
    except InputError as error:
        raise (error if str(error).startswith(file.name) else file.error(str(error))) from None
    for number, listing in enumerate(listings, 1):
        listing.name = Path(file.name).name + f", schedule {number}" * (len(listings) > 1)
    return [part for listing in listings for part in _split(listing, per)]


def _of_frame(rows: Any, ignore: Collection[str]) -> Listing:
    if isinstance(rows, list) and not (rows and all(isinstance(row, dict) for row in rows)):
        raise InputError(
            f'a schedule is a list of rows such as {{"date": ..., "person": ...}}, not {shown(rows)}'
        )
    return _listed(_columns(Frame(_with_index(rows))), ignore)


def _with_index(rows: Any) -> Any:
    """In pandas, a schedule's people or dates are often its index. Plain row numbers are not."""
    if not hasattr(rows, "reset_index") or not hasattr(rows, "columns"):
        return rows
    numbers = rows.index.names == [None] and rows.index.dtype.kind in "iu"
    return rows if numbers or set(rows.index.names) & set(rows.columns) else rows.reset_index()


def _of_file(file: Source, ignore: Collection[str]) -> Listing:
    """A sheet's header may be all dates, or come second, so it is first read as one more row."""
    bare = open_table(file, header=False)
    if bare.names[0] != "x[0]":  # Parquet has names of its own
        return _listed(_columns(bare), ignore)
    return sheet_of([*zip(*_columns(bare).values(), strict=True)], ignore) or _listed(
        _columns(open_table(file)), ignore, False
    )


def _columns(table: Table) -> dict[str, list[str | None]]:
    columns: dict[str, list[str | None]] = {name: [] for name in table.names}
    for batch, _ in table.blocks(table.names):
        for name in columns.keys() & batch.schema.names:
            columns[name] += texts_of(batch[name])
        if (rows := len(columns[table.names[0]])) > MAX_ROWS or rows * len(columns) > _MOST_CELLS:
            raise InputError(f"a schedule is limited to {MAX_ROWS:,} rows and {_MOST_CELLS:,} cells")
    if not columns[table.names[0]]:
        raise InputError("it has a header and no rows")
    return columns


def _listed(
    columns: dict[str, list[str | None]], ignore: Collection[str], may_be_sheet: bool = True
) -> Listing:
    if may_be_sheet and (sheet := sheet_of([tuple(columns), *zip(*columns.values(), strict=True)], ignore)):
        return sheet
    kept = {name: tidied(texts) for name, texts in columns.items() if name not in ignore}
    if not 2 <= len(kept) <= MAX_COLUMNS:
        raise InputError(
            f"a schedule is a sheet with days across, or has 2 to {MAX_COLUMNS} columns, not {len(kept):,}"
        )
    return Listing(kept)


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
    if sum(map(bool, as_dates([variable.name for variable in problem.variables[:99]]))) >= FEWEST_DAYS:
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
