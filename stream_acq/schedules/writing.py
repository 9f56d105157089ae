"""A new schedule in the form of an old one."""

import numpy as np

from stream_acq.schedules.reading import Listing
from stream_acq.schedules.roles import DATE, matched
from stream_acq.schedules.schedule import Schedule


def listing_like(like: Listing, new: Schedule) -> Listing:
    """A column that the model does not choose is copied from the same step, if it follows the step."""
    roles = new.roles
    names = {own: name for name, own in matched(like, roles).items() if name in new.codes}
    texts = {name: np.array([*new.values[name], None], object)[codes] for name, codes in new.codes.items()}
    if like.headings:
        person, date, shift = like.columns
        shifts = dict(
            zip(zip(texts[names[person]], texts[names[date]], strict=True), texts[names[shift]], strict=True)
        )
        days = (day and day[:10] for day in like.columns[date])
        cells = [shifts.get(cell) for cell in zip(like.columns[person], days, strict=True)]
        return Listing(like.columns | {shift: cells}, like.name, like.headings)
    order = np.lexsort([new.codes[name] for name in (*roles.who[::-1], *filter(None, [roles.along]))])
    along = next((own for own, name in names.items() if name == roles.along), None)
    columns = {}
    for own, column in like.columns.items():
        if own in names:
            columns[own] = texts[names[own]][order].tolist()
        elif along and _follows(column, like.columns[along]):
            at_step = {
                step and step[:10]: text
                for step, text in zip(like.columns[along][::-1], column[::-1], strict=True)
            }
            columns[own] = list(map(at_step.get, texts[names[along]][order]))
        else:
            columns[own] = [column[0] if len(set(column)) == 1 else None] * len(order)
    return Listing(columns, like.name)


def _follows(column: list[str | None], steps: list[str | None]) -> bool:
    """Whether each step has one value, or these are dates, of which a round has a few."""
    return len(set(zip(column, steps, strict=True))) == len(set(steps)) or bool(DATE.match(column[0] or ""))


def rows_of(listing: Listing) -> list[list[str | None]]:
    """With the header."""
    if not listing.headings:
        return [list(listing.columns), *map(list, zip(*listing.columns.values(), strict=True))]
    (people, _, shifts), days = listing.columns.values(), len(listing.headings) - 1
    return [
        [*listing.headings],
        *([people[start], *shifts[start : start + days]] for start in range(0, len(people), days)),
    ]
