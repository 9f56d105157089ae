"""What each column of a table holds, judged from all its cells."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from bn_batch.common.tables import arrays, cells
from bn_batch.common.tables.block import MAX_COLUMNS, RowBlock, Table
from bn_batch.common.tables.profile import Profile, Stray, add_matrix

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt)(:| \(.*\))?")


class Survey:
    """Reads a table through `blocks`, and once more if a column of numbers turns out to be text.

    Only the `wanted` columns are looked at, though all get a profile.
    """

    def __init__(
        self,
        table: Table,
        blocks: Callable[[Collection[str]], Iterable[RowBlock]],
        wanted: Callable[[str], bool] = lambda name: True,
    ) -> None:
        self._table, self._blocks, self._wanted = table, blocks, wanted
        self._read(())
        if text := {name for name, profile in self.profiles.items() if profile.needs_spelling()}:
            self._read(text)
        if not self.rows:
            raise table.error("it has a header and no rows")

    def _read(self, text: Collection[str]) -> None:
        self.profiles: dict[str, Profile] = {}
        self.rows, self._text, table = 0, text, self._table
        for block in self._blocks(text):
            self._last, batch, numeric = block, block.batch, {}
            self.rows += len(batch)
            for place, (name, kind) in enumerate(zip(batch.schema.names, batch.schema.types, strict=True)):
                profile = self.profiles.get(name) or self.profiles.setdefault(
                    name, Profile(name, table.decimal)
                )
                profile.rows += len(batch)
                profile.declared |= table.has_categoricals and pa.types.is_dictionary(kind)
                if self._wanted(name) and arrays.is_numeric(kind) and name not in text:
                    numeric[place], profile.unspelt = profile, True
                elif self._wanted(name):
                    profile.add(cells.plain(batch[place]), spelt=name in text)
            if len(self.profiles) > MAX_COLUMNS:
                raise table.error(f"it has more than the limit of {MAX_COLUMNS:,} columns")
            if numeric:
                add_matrix(numeric.values(), arrays.to_matrix(batch.select(list(numeric))))
        for profile in self.profiles.values():
            profile.judge_pending()

    def settle(self, profiles: Sequence[Profile], day_first: Mapping[str, bool | None] = {}) -> list[str]:
        """Type these columns, and return notes. `day_first` serves where the table does not show it."""
        notes = []
        for profile in profiles:
            profile.kind = profile.kind_of(profile.forms)
        measured = [profile for profile in profiles if profile.kind in ("int", "real", "time")]
        gaps = self._table.gaps.union(*(profile.gaps for profile in measured))
        orders = set().union(*(profile.orders for profile in profiles))
        if not self._table.sparse:
            self._refuse_totals(profiles)
        for profile in profiles:
            try:
                notes += profile.settle(
                    gaps, min(orders) if len(orders) == 1 else day_first.get(profile.name)
                )
            except Stray as stray:
                if profile.kind == "time" or not self._table.forgiving:
                    raise self._placed(profile.name, *stray.args) from None
                profile.kind = profile.kind_of(dict(profile.forms.most_common(1)))
        return notes

    def _refuse_totals(self, profiles: Sequence[Profile]) -> None:
        """A last row that starts with such a word, or that has no text and sums up a short table."""
        batch, where = self._last
        present = set(batch.schema.names)
        kinds = {p.name: p.kind for p in profiles if p.name in present}
        texts = [
            str(batch[name][-1].as_py() or "").strip()
            for name in kinds
            if kinds[name] in ("category", "text")
        ]
        numbers = [arrays.to_floats(batch[name]) for name in kinds if arrays.is_numeric(batch[name].type)]
        summed = any(
            np.count_nonzero(n[:-1] > 0) > 5 and np.isclose(np.nansum(n[:-1]), n[-1], 1e-9) for n in numbers
        )
        named = [
            text for text in texts if _TOTAL.fullmatch(text) and not any(p.texts[text] > 1 for p in profiles)
        ]
        if numbers and (named or (summed and texts and not any(texts))):
            start = shown(named[0]) if named else "this"
            raise InputError(f"{where(len(batch) - 1)}: {start} looks like a row of totals; remove the row")

    def _placed(self, name: str, text: str, reason: str) -> InputError:
        place = self._table.name
        for batch, where in (block for block in self._blocks(self._text) if name in block.batch.schema.names):
            texts, places = cells.distinct_texts(cells.plain(batch[name]))
            if (found := np.array([other == text for other in texts.to_pylist()])[places]).any():
                place = where(int(found.argmax()))
                break
        return InputError(f"{place}, column {name}: {shown(text)} {reason}")
