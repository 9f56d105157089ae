"""A new schedule in the form of an old one."""

from datetime import datetime

import msgspec
import numpy as np

from stream_acq.schedules.listing import DATE, Listing
from stream_acq.schedules.roles import matched
from stream_acq.schedules.schedule import Schedule

TextColumns = dict[str, list[str | None]]
_time = datetime.fromisoformat


def listing_like(like: Listing, new: Schedule) -> Listing:
    roles = new.roles
    names = {own: name for name, own in matched(like, roles).items() if name in new.codes}
    order = np.lexsort([new.codes[name] for name in (*roles.who[::-1], *filter(None, [roles.along]))])
    chosen = {
        own: np.array([*new.values[name], None], object)[new.codes[name][order]].tolist()
        for own, name in names.items()
    }
    if like.headings:
        person, date, shift = like.columns
        shifts = dict(zip(zip(chosen[person], chosen[date], strict=True), chosen[shift], strict=True))
        cells = [shifts.get(cell) for cell in zip(like.columns[person], like.columns[date], strict=True)]
        return msgspec.structs.replace(like, columns=like.columns | {shift: cells})
    columns = {name: own for own, name in names.items()}
    along, shift = columns.get(roles.along or "", ""), columns.get(new.shift or "", "")
    return Listing({own: _column(own, like.columns, chosen, along, shift) for own in like.columns}, like.name)


def _column(name: str, old: TextColumns, chosen: TextColumns, along: str, shift: str) -> list[str | None]:
    """One that is not chosen is copied, if it goes with the step. Times of day go with the shift."""
    column, rows = old[name], len(next(iter(chosen.values())))
    if all(DATE.match(text or "") for text in (column[0], old.get(along, [""])[0])) and any(
        map(_has_clock, column)
    ):
        kinds, new_kinds = old.get(shift, [None] * len(column)), chosen.get(shift, [None] * rows)
        found = zip(kinds, column, old[along], strict=True)
        offsets = {kind: _time(text) - _time(day[:10]) for kind, text, day in found if text and day}
        new = zip(new_kinds, chosen[along], strict=True)
        return [
            f"{_time(day or '') + offsets[kind]:%Y-%m-%d %H:%M}" if kind in offsets else day
            for kind, day in new
        ]
    if name in chosen:
        return chosen[name]
    steps = [step and step[:10] for step in old.get(along, [None] * len(column))]
    # The games of a round have a few dates, of which the first will do.
    if len(set(zip(column, steps, strict=True))) == len(set(steps)) or (
        along and DATE.match(column[0] or "")
    ):
        at_step = dict(zip(steps[::-1], column[::-1], strict=True))
        return list(map(at_step.get, chosen.get(along, [None] * rows)))
    return [None] * rows


def _has_clock(text: str | None) -> bool:
    return len(text or "") > len("2026-01-01")


def rows_of(listing: Listing) -> list[list[str | None]]:
    """With the header."""
    if not listing.headings:
        return [list(listing.columns), *map(list, zip(*listing.columns.values(), strict=True))]
    people, days, shifts = listing.columns.values()
    cells = dict(zip(zip(people, days, strict=True), shifts, strict=True))
    rows = [
        [*listing.headings],
        *([who, *(cells.get((who, day)) for day in dict.fromkeys(days))] for who in dict.fromkeys(people)),
    ]
    return [*map(list, zip(*rows, strict=True))] if listing.down else rows  # type: ignore[return-value]
