"""Which column or field holds which cell, and which holds the label."""

import difflib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import ELEMENT, element_name, shown, tidy_name
from stream_acq.problem import Problem
from stream_acq.problem.checks import LABEL

VALUES = "values"
BESIDE = " (beside values)"  # marks a key that may be the label, but is no variable
_UNUSED = " (not the label)"


class Naming:
    """Renames columns: a cell's gets that cell's name, the label's `solution`, and an ignored one None.

    `label` is a column's name, `last`, `none`, or None for the column `solution` if there is one. `cells`
    names the places of a flat list, when there is no problem to do so.
    """

    def __init__(
        self,
        problem: Problem | None,
        label: str | None = None,
        ignore: Sequence[str] = (),
        cells: Sequence[str] = (),
    ) -> None:
        self.problem, self.label, self.ignore = problem, label, ignore
        self.cells = [cell.name for cell in problem.cells] if problem else list(cells)
        self.arrays = {found[1] for name in self.cells if (found := ELEMENT.fullmatch(name))}
        self._ignored = {tidy_name(name).casefold() for name in ignore}
        self._exact = {tidy_name(name): name for name in self.cells}
        self._loose: dict[str, str] = {}
        for variable in problem.variables if problem else ():
            assert problem
            for place, column in enumerate(problem.columns[variable.name].flat):
                cell = problem.cells[column]
                # An array may come as one flat list.
                for spelling in (
                    cell.symbol,
                    f"{variable.name}[{place}]" if cell.position else "",
                    cell.name,
                ):
                    self._loose[tidy_name(spelling).casefold()] = cell.name
        self._in_a_list = (problem and VALUES in problem.columns) or VALUES in self.arrays
        self._in_an_object = any(name.startswith(f"{VALUES}.") for name in self.cells)
        self.of_fields = lru_cache(256)(self._of_fields)

    def of_columns(self, names: Sequence[str], *, header: bool = True) -> list[str | None]:
        """For a table, whose columns are all known at once."""
        for name in self.ignore:
            if not any(_is_part(other, {tidy_name(name).casefold()}) for other in names):
                raise InputError(f"there is no column {shown(name)} to ignore; {nearest(name, names)}")
        kept = [name for name in names if not _is_part(name, self._ignored)]
        label = kept[-1] if kept and self.label == "last" else self._label_among(kept)
        if label is None and self.label not in (None, "none"):
            raise InputError(
                f"there is no column {shown(self.label)} for the label; {nearest(self.label, kept)}"
            )
        free = [name for name in kept if name != label]
        if not free:
            raise InputError("no column is left for the variables; check the separator, --label and --ignore")
        # A data frame that was made from an array has the columns 0, 1, 2, ...
        numbered = all(name == str(place) for place, name in enumerate(free)) and "0" not in self.cells
        in_order = not header or (numbered and len(self.cells) in (0, len(free)))
        renamed = dict(zip(free, self._in_order(len(free)) if in_order else self._matched(free), strict=True))
        return [LABEL if name == label else renamed.get(name) for name in names]

    def _of_fields(self, names: tuple[str, ...]) -> list[str | None]:
        """For the flattened fields of objects, which may hold the example under `values`."""
        listed = [] if self._in_a_list else [name for name in names if name.startswith(f"{VALUES}[")]
        named = [] if self._in_an_object else [name for name in names if name.startswith(f"{VALUES}.")]
        flat = self.cells or not listed or "," not in listed[0]
        inner = dict(zip(listed, self._in_order(len(listed)), strict=True)) if listed and flat else {}
        inner = inner or {name: name.replace(VALUES, "x", 1) for name in listed}
        inner |= {name: name.removeprefix(f"{VALUES}.") for name in named}
        outer = [name for name in names if name not in inner and not _is_part(name, self._ignored)]
        label = self._label_among(outer)
        rest = {name: name + BESIDE * bool(inner) for name in outer if name != label}
        free = {name: own for name, own in (inner | rest).items() if not _is_part(own, self._ignored)}
        renamed = dict(zip(free, self._matched(list(free.values())), strict=True))
        if len(set(renamed.values())) < len(renamed):
            twice = Counter(renamed.values()).most_common(1)[0][0]
            raise InputError(f"{shown(twice)} is given twice; remove one")
        return [LABEL if name == label else renamed.get(name) for name in names]

    def is_wrapped(self, names: Sequence[str]) -> bool:
        starts = (f"{VALUES}[",) * (not self._in_a_list) + (f"{VALUES}.",) * (not self._in_an_object)
        return any(name.startswith(starts) for name in names)

    def _label_among(self, names: Sequence[str]) -> str | None:
        """That of the label's name, or the only one that differs from it in letter case alone."""
        wanted = tidy_name(LABEL if self.label in (None, "last") else self.label or "")
        alike = [wanted] if wanted in names else [n for n in names if n.casefold() == wanted.casefold()]
        return alike[0] if len(alike) == 1 and self.label != "none" else None

    def _in_order(self, count: int) -> list[str]:
        if self.cells and count != len(self.cells):
            raise InputError(
                f"there are {count} values and the problem has {len(self.cells)}; check its shapes, "
                "the label and what is ignored"
            )
        return self.cells or [element_name("x", [place]) for place in range(count)]

    def _matched(self, names: Sequence[str]) -> list[str]:
        taken = {self._exact[name] for name in names if name in self._exact}
        matched = []
        for name in names:
            cell = self._exact.get(name)
            if cell is None and (cell := self._loose.get(name.casefold())) and cell not in taken:
                taken.add(cell)
            elif name not in self._exact:
                cell = name + _UNUSED * (name.casefold() == LABEL)
                element = ELEMENT.fullmatch(name)
                if self.problem and element and np.ndim(columns := self.problem.columns.get(element[1], 0)):
                    shape = list(np.shape(columns))
                    raise InputError(f"{name} lies outside the shape {shape}; correct it")
            matched.append(str(cell))
        return matched


def is_variable(name: str) -> bool:
    """Whether a column that `Naming` has named so may become a variable."""
    return name != LABEL and not name.endswith((BESIDE, _UNUSED))


def nearest(wanted: object, names: Sequence[str]) -> str:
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
