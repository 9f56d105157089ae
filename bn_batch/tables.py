"""From a table to statistics: which columns are categories, and which cannot be used."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bn_batch.common.compiling import Array
from bn_batch.common.errors import InputError
from bn_batch.common.spelling import NUMBER
from bn_batch.common.tables.arrays import from_numpy, to_numpy
from bn_batch.data import listed
from bn_batch.options import DISCRETE_SCORES, FEW_VALUES, GAUSSIAN_SCORES
from bn_batch.statistics import Statistics

_ROWS_TO_RECOGNISE_IDS = 30
_ROWS_TO_GLANCE_AT = 1000


def summarise(table: pa.Table, score: str | None, ignore: Sequence[str] = ()) -> Statistics:
    """Read the columns as `score` needs them; with None or `bic-cg`, as their types suggest."""
    if unknown := [name for name in ignore if name not in table.column_names]:
        raise InputError(f"cannot ignore {listed(unknown)}: the columns are {listed(table.column_names)}")
    table = table.select([place for place, name in enumerate(table.column_names) if name not in ignore])
    names = table.column_names
    if not names or not table.num_rows:
        raise InputError(f"the table has {table.num_rows} rows and {len(names)} columns: nothing to learn")
    columns = [
        _plain(name, column.combine_chunks()) for name, column in zip(names, table.columns, strict=True)
    ]
    _refuse_missing(names, columns)
    discrete = _choose_kinds(names, columns, score)

    labels, codes, numbers, identifiers = {}, [], [], []
    for name, column, is_discrete in zip(names, columns, discrete, strict=True):
        if is_discrete:
            labels[name], column_codes = _encode(column)
            codes.append(column_codes)
            is_identifier = len(labels[name]) == table.num_rows
        else:
            numbers.append(_numbers(column))
            is_identifier = _counts_rows(numbers[-1])
        if is_identifier and table.num_rows >= _ROWS_TO_RECOGNISE_IDS:
            identifiers.append(name)
    if identifiers:
        raise InputError(
            f"every row has its own value of {listed(identifiers)}, like an ID; leave such columns out "
            "with --ignore" + (", or choose a score for real numbers" if score in DISCRETE_SCORES else "")
        )
    statistics = Statistics(names, discrete, labels)
    statistics.add_parts(*(np.array(part).reshape(len(part), table.num_rows).T for part in (codes, numbers)))
    return statistics


def _plain(name: str, column: pa.Array) -> pa.Array:
    """Numbers stay numbers. Anything else, a declared category included, becomes text."""
    if pa.types.is_nested(column.type):
        raise InputError(f"{name} holds lists or records; give each value its own column, or use --ignore")
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return column.cast(pa.float64())
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column
    return column.cast(pa.large_string())


def _is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_large_string(column.type))


def _numbers(column: pa.Array) -> Array:
    return to_numpy(column.cast(pa.float64(), safe=False))


def _refuse_missing(names: list[str], columns: list[pa.Array]) -> None:
    faults = []
    for name, column in zip(names, columns, strict=True):
        if column.null_count or pa.types.is_floating(column.type):
            missing = pc.is_null(column, nan_is_null=True)
            if missing.true_count:
                faults.append(f"{name} ({missing.true_count}, first in row {to_numpy(missing).argmax() + 1})")
    if faults:
        raise InputError(
            f"missing cells in {listed(faults)}; fill them in, drop those rows, or --ignore the columns"
        )


def _choose_kinds(names: list[str], columns: list[pa.Array], score: str | None) -> list[bool]:
    if score in DISCRETE_SCORES:
        return [True] * len(columns)
    if score in GAUSSIAN_SCORES:
        if text := [name for name, column in zip(names, columns, strict=True) if _is_text(column)]:
            raise InputError(f"{score} needs numbers, but there is text in {listed(text)}; try bic-cg")
        return [False] * len(columns)
    for name, column in zip(names, columns, strict=True):
        _refuse_stray_text(name, column)
    kinds = [_is_text(column) or _has_few_integers(column) for column in columns]
    # A constant number suits either kind, so it should not make the table a mixed one.
    free = [not _is_text(column) and len(set(pc.min_max(column).as_py().values())) == 1 for column in columns]
    rest_discrete = any(kind for kind, is_free in zip(kinds, free, strict=True) if not is_free)
    return [rest_discrete if is_free else kind for kind, is_free in zip(kinds, free, strict=True)]


def _refuse_stray_text(name: str, column: pa.Array) -> None:
    """Measurements with a few cells such as `NA` or `?` would silently become hundreds of categories."""
    if not _is_text(column) or len(values := pc.unique(column)) <= FEW_VALUES:
        return
    numeric = pc.match_substring_regex(values, rf"^\s*{NUMBER['.'].pattern}\s*$")
    stray = values.filter(pc.invert(numeric)).to_pylist()
    if 0 < len(stray) <= 3:
        raise InputError(
            f"{name} holds numbers and also {listed([repr(text) for text in stray])}; "
            "if those are missing cells, fill them in, drop those rows, or --ignore the column"
        )


def _has_few_integers(column: pa.Array) -> bool:
    few = min(FEW_VALUES, max(2, len(column) // 2))
    if len(pc.unique(column.slice(0, _ROWS_TO_GLANCE_AT))) > few:
        return False
    values = pc.unique(column).to_pylist()
    return len(values) <= few and all(float(value).is_integer() for value in values)


def _counts_rows(values: Array) -> bool:
    """Whether the values are consecutive integers, in any order."""
    low = values.min()
    return values.max() - low == len(values) - 1 and np.array_equal(
        np.sort(values), np.rint(low) + np.arange(len(values))
    )


def _encode(column: pa.Array) -> tuple[list[str], Array]:
    if pa.types.is_floating(column.type):
        column = from_numpy(to_numpy(column) + 0.0)  # -0.0 and 0.0 are one category
    values = pc.unique(column).sort()
    codes = to_numpy(pc.index_in(column, value_set=values))
    return values.cast(pa.large_string()).to_pylist(), codes.astype(np.min_scalar_type(len(values)))
