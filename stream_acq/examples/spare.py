"""Whether a column that the problem does not declare may be a label under another name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from bn_batch.common.spelling import shown
from stream_acq.examples.columns import named_like_label, named_like_solution
from stream_acq.examples.domains import label_of

if TYPE_CHECKING:
    from bn_batch.files.block import Block

Part = TypeVar("Part")
_MOST_VALUES = 3  # of a column with a label's name, which may also mark unknown cases
_MOST_SPELLINGS = 100


def label_remedy(name: str) -> str:
    return (
        f"give --label {shown(name)} if it is; if every example is a solution, give --label none, "
        f"or leave it out with --ignore {shown(name)}"
    )


def suspect(
    names: Sequence[str], parts: Iterable[Part], values: Callable[[Part, int], Iterable[Any]]
) -> str | None:
    """The name that may be the label's. `values` gives what a part of the data holds for one of the names.

    All parts count, since a file may be sorted by its label.
    """
    if alike := next(filter(named_like_solution, names), None):
        return alike
    seen: dict[int, set[bool | str]] = {p: set() for p, name in enumerate(names) if not name.endswith("]")}
    for part in parts if seen else ():
        for place in list(seen):
            seen[place].update(_meaning(value) for value in values(part, place) if not _is_blank(value))
            if len(seen[place]) > _MOST_VALUES:
                del seen[place]
        if not seen:
            break
    named = [place for place, found in seen.items() if found and named_like_label(names[place])]
    two_valued = [place for place, found in seen.items() if len(found) == 2 or found == {False}]
    return next((names[place] for place in named + two_valued[::-1]), None)


def suspect_column(names: Sequence[str], columns: Sequence[int], blocks: Iterable[Block]) -> str | None:
    return suspect([names[c] for c in columns], blocks, lambda block, place: _distinct(block, columns[place]))


def _distinct(block: Block, column: int) -> list[Any]:
    import pyarrow as pa

    from bn_batch.files import arrays

    if block.places[column] >= 0:
        return np.unique(block.matrix[:, block.places[column]])[:_MOST_SPELLINGS].tolist()
    try:
        return arrays.without_views(block.column(column)).unique()[:_MOST_SPELLINGS].to_pylist()
    except pa.ArrowException:  # lists and the like, which are no labels
        return []


def _is_blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def _meaning(value: Any) -> bool | str:
    text = str(value).strip().casefold().removesuffix(".0")
    label = False if text == "-1" else label_of(text)
    return text if label is None else label
