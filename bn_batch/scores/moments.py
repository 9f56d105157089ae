"""Means and cross-products of real columns in each configuration of some categories.

A thread keeps those that it has gathered for all the columns, since they serve every child.
"""

from typing import NamedTuple

import numpy as np

from bn_batch.common.compiling import Array, inline, inner
from bn_batch.scores.counting import CodedRows, RowCells, make_counter, split_rows

ROWS_PER_STRAY = 1000
_ROOM = 1 << 23  # numbers
_SLOTS = 1 << 12
_FEW_COLUMNS = 16  # so many are always gathered together


class Store(NamedTuple):
    """An entry in `room` is each cell's rows, then for each cell the means and the cross-products."""

    cells: RowCells
    room: Array
    used: Array  # of `room`
    entries: Array  # (slots, 4): the categories' key, the entry's start, its cells, and its columns or 0
    centred: Array


def make_store(rows: CodedRows, numbers: Array) -> Store:
    length, columns = numbers.shape
    one_family = (length + columns * (1 + length // ROWS_PER_STRAY)) * (columns + 2)
    room, entries = np.zeros(_ROOM + length + one_family), np.zeros((_SLOTS, 4), np.int64)
    return Store(make_counter(rows).by_rows, room, np.zeros(1, np.int64), entries, np.zeros(columns))


@inline
def _has_many_strays(totals: Array, width: int, rows: int) -> bool:
    strays = 0.0
    for total in totals:
        strays += total * (total <= width)
    return strays * ROWS_PER_STRAY > rows


@inner
def gather(
    store: Store, rows: CodedRows, numbers: Array, key: int, splits: Array, columns: Array, prefer_all: bool
) -> tuple[int, int, bool]:
    """The entry's start, its cells, and whether it has all the columns, or just `columns` in their order.

    No cells means that too many rows are in cells with no more rows than there are `columns`.
    """
    (length, reals), entry, room = numbers.shape, store.entries[key & (_SLOTS - 1)], store.room
    if entry[0] == key:
        if _has_many_strays(room[entry[1] : entry[1] + entry[2]], len(columns), length):
            return 0, 0, False
        if entry[3]:
            return entry[1], entry[2], True
    ids = store.cells.ids[split_rows(rows, store.cells, splits, len(splits))]
    cells = store.cells.sizes[len(splits)]
    has_all = (prefer_all or reals <= _FEW_COLUMNS) and cells * reals * (reals + 1) <= _ROOM // 2
    count = reals if has_all else len(columns)
    stride = count * (count + 1)
    if store.used[0] + cells * (1 + stride) > len(room):
        store.entries[:] = 0
        store.used[0] = 0
    start = store.used[0]
    totals = room[start : start + cells]
    totals[:] = 0
    for row in range(length):
        totals[ids[row]] += 1
    fits = not _has_many_strays(totals, len(columns), length)
    entry[0], entry[1], entry[2], entry[3] = key, start, cells, count * (fits and has_all)
    store.used[0] += cells * (1 + stride * (fits and has_all))
    if not fits:
        return 0, 0, False

    moments, centred = room[start + cells : start + cells * (1 + stride)], store.centred
    moments[:] = 0
    for row in range(length):
        means = moments[ids[row] * stride :]
        for place in range(count):
            means[place] += numbers[row, place if has_all else columns[place]]
    for cell in range(cells):
        for place in range(count):
            moments[cell * stride + place] /= totals[cell]
    for row in range(length):
        means = moments[ids[row] * stride :]
        for one in range(count):
            centred[one] = numbers[row, one if has_all else columns[one]] - means[one]
            products = means[count * (one + 1) :]
            for other in range(one + 1):
                products[other] += centred[one] * centred[other]
    return start, cells, has_all
