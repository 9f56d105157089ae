"""Which column or field holds which cell, and which holds the label."""

import difflib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import element_name, shown, tidy_name
from bn_batch.common.tables.block import naming_fault
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

VALUES = "values"
BESIDE = " (beside values)"  # marks a key that may be the label, but is no variable
_UNUSED = " (not the label)"


class Naming:
    """Renames columns: a cell's gets that cell's name, the label's `solution`, and an ignored one None.

    `label` is a column's name, `last`, `none`, or None for the column `solution` if there is one. Without a
    `header`, columns count by their order. `cells` names the places of a flat list, if no problem does.
    """

    def __init__(
        self,
        problem: Problem | None,
        label: str | None = None,
        ignore: Sequence[str] = (),
        *,
        header: bool = True,
        cells: Sequence[str] = (),
    ) -> None:
        self.problem, self.label, self.ignore, self._header = problem, label, ignore, header
        self.cells = [cell.name for cell in problem.cells] if problem else list(cells)
        self.shapes = {v.name: list(v.shape) for v in problem.variables if v.shape} if problem else {}
        self._ignored = {tidy_name(name).casefold() for name in ignore}
        self._exact = {tidy_name(name): name for name in self.cells}
        self._loose: dict[str, str] = {}
        for cell in problem.cells if problem else ():
            # An array may come as one flat list.
            flat = [int(np.ravel_multi_index(cell.position, cell.variable.shape))] if cell.position else []
            numbered = (element_name(cell.variable.name, index) for index in (flat, cell.position))
            spellings = (cell.symbol, *numbered, cell.name)
            self._loose |= {tidy_name(spelling).casefold(): cell.name for spelling in spellings}
        # A variable may itself be called `values`.
        starts = (f"{VALUES}[", f"{VALUES}.")
        self.wrappers = tuple(start for start in starts if not any(c.startswith(start) for c in self.cells))
        self.of_fields = lru_cache(256)(self._of_fields)

    def of_columns(self, names: Sequence[str]) -> list[str | None]:
        """For a table, whose columns are all known at once. Each cell must have one."""
        for name in self.ignore:
            if not any(_is_part(other, {tidy_name(name).casefold()}) for other in names):
                raise InputError(f"there is no column {shown(name)} to ignore; {_nearest(name, names)}")
        kept = [name for name in names if not _is_part(name, self._ignored)]
        label = kept[-1] if kept and self.label == "last" else self._label_among(kept)
        self.finds_label([LABEL] if label else kept)
        free = [name for name in kept if name != label]
        # A data frame that was made from an array has the columns 0, 1, 2, ...
        numbered = all(name == str(place) for place, name in enumerate(free)) and "0" not in self.cells
        in_order = not self._header or (numbered and len(self.cells) in (0, len(free)))
        renamed = dict(zip(free, self._in_order(len(free)) if in_order else self._matched(free), strict=True))
        present = set(renamed.values())
        for cell in (cell for cell in self.cells if not {cell, cell.partition("[")[0]} & present):
            spare = sorted(present - set(self.cells)) or free
            raise InputError(f"there is no column for the variable {cell}; {_nearest(cell, spare)}")
        return [LABEL if name == label else renamed.get(name) for name in names]

    def finds_label(self, renamed: Sequence[str]) -> bool:
        """One that was asked for by name must be there."""
        if LABEL not in renamed and self.label not in (None, "none"):
            raise InputError(
                f"there is no column {shown(self.label)} for the label; {_nearest(self.label, renamed)}"
            )
        return LABEL in renamed

    def _of_fields(self, names: tuple[str, ...]) -> list[str | None]:
        """For the flattened fields of objects, which may hold the example under `values`."""
        wrapped = [name for name in names if name.startswith(self.wrappers)]
        listed = [name for name in wrapped if name.startswith(f"{VALUES}[")]
        inner = {name: name.removeprefix(f"{VALUES}.") for name in wrapped}
        if listed:
            places = (
                self._in_order(len(listed)) if self.cells else [n.replace(VALUES, "x", 1) for n in listed]
            )
            inner |= zip(listed, places, strict=True)
        outer = [name for name in names if name not in inner and not _is_part(name, self._ignored)]
        label = self._label_among(outer)
        rest = {name: name + BESIDE * bool(inner) for name in outer if name != label}
        free = {name: own for name, own in (inner | rest).items() if not _is_part(own, self._ignored)}
        renamed = dict(zip(free, self._matched(list(free.values())), strict=True))
        if renamed and (fault := naming_fault(list(renamed.values()))):
            raise InputError(fault)
        return [LABEL if name == label else renamed.get(name) for name in names]

    def _label_among(self, names: Sequence[str]) -> str | None:
        """That of the label's name, or the only one that differs from it in letter case alone."""
        wanted = tidy_name(LABEL if self.label in (None, "last") else self.label or "")
        alike = [wanted] if wanted in names else [n for n in names if n.casefold() == wanted.casefold()]
        return alike[0] if len(alike) == 1 and self.label != "none" else None

    def _in_order(self, count: int) -> list[str]:
        if self.cells and count != len(self.cells):
            remedy = "check its shapes, the label and what is ignored"
            raise InputError(f"there are {count} values and the problem has {len(self.cells)}; {remedy}")
        return self.cells or [element_name("x", [place]) for place in range(count)]

    def _matched(self, names: Sequence[str]) -> list[str]:
        """An exact name goes before one in another letter case or spelling."""
        matched = {name: self._exact[name] for name in names if name in self._exact}
        taken = set(matched.values())
        for name in (name for name in names if name not in matched):
            if (cell := self._loose.get(name.casefold())) and cell not in taken:
                matched[name] = cell
                taken.add(cell)
            elif "[" in name and (shape := self.shapes.get(name.rpartition("[")[0])):
                raise InputError(f"{name} lies outside the shape {shape}; correct the shape or ignore it")
        return [matched.get(name) or name + _UNUSED * (name.casefold() == LABEL) for name in names]


def is_variable(name: str) -> bool:
    """Whether a column that `Naming` has named so may become a variable."""
    return name != LABEL and not name.endswith((BESIDE, _UNUSED))


def _nearest(wanted: object, names: Sequence[str]) -> str:
    close = difflib.get_close_matches(
        str(wanted)[:200], [name for name in names[:2000] if len(name) < 200], 1, 0.7
    )
    return f"the nearest name is {shown(close[0])}" if close else f"the columns are {shown(list(names))}"


def _is_part(name: str, wholes: set[str]) -> bool:
    """Whether the column is one of these, or an element or a field of one."""
    if not wholes:
        return False
    name = name.casefold()
    return name in wholes or any(name[:at] in wholes for at, letter in enumerate(name) if letter in ".[")
