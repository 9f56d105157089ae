"""Sheets: names down and days across, or the other way round."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from bn_batch.common.errors import InputError
from stream_acq.schedules.listing import Listing, as_dates

SheetRow = Sequence[str | None]
FEWEST_DAYS = 4
_MOST_HEADER_ROWS = 3
_WEEKDAY = r"(mo|tu|we|th|fr|sa|su|di|mi|do|so)[a-z]{0,7}\.?"
# Days with no year: `Mon`, `2`, `Mon 2`, `02-Mar`, `2/3`.
_DAY = re.compile(
    rf"(?i){_WEEKDAY}|({_WEEKDAY},? )?\d\d?([-/. ]+(\d\d?|[a-z]{{3,9}})\.?)?|[a-z]{{3,9}}[-. ]+\d\d?"
)
_GROUP = r"team|staff|crew|group|unit|section|department|shifts?|nurses|doctors"
_SECTION = re.compile(rf"(?i)(.* )?({_GROUP})|({_GROUP}|ward) \w{{1,3}}|.*:")
_TOTAL = re.compile(r"\d+([.,]\d+)?")


def sheet_of(rows: Sequence[SheetRow], ignore: Collection[str]) -> Listing | None:
    """None for a long table. Totals, headings of sections, and rows with no name are passed over."""
    tops = [(line, days) for line, row in enumerate(rows[:_MOST_HEADER_ROWS]) if (days := _days(row))]
    if not tops:
        return _with_days_down(rows, ignore)
    # Dates go before the weekdays above or below them.
    line, days = max(tops, key=lambda top: len(next(iter(top[1].values()))))
    top, leading = rows[line], [field for field in range(min(days)) if rows[line][field] not in ignore]
    headings, body = {day: top[field] or "" for field, day in days.items()}, []
    for row in rows[line + 1 :]:
        if (later := _days(row)) and len(next(iter(later.values()))) > 3:  # the next weeks, further down
            days, headings = later, headings | {day: row[field] or "" for field, day in later.items()}
        elif not later and any(row[field] for field in leading):
            body.append((row, days))
    counts = [
        any(row[f] for f in own) and all(_TOTAL.fullmatch(row[f] or "0") for f in own) for row, own in body
    ]
    body = [
        pair for pair, count in zip(body, counts, strict=True) if not count or 2 * sum(counts) > len(body)
    ]
    names = [" ".join(filter(None, (row[field] for field in leading))) for row, _ in body]
    sections = _sections(names, [any(row[field] for field in own) for row, own in body])
    body = [pair for place, pair in enumerate(body) if place not in sections]
    if not body:
        raise InputError("this sheet has days across, but no names before them")
    naming = _naming([row for row, own in body if own is body[0][1]], leading)
    cells = [
        (" ".join(filter(None, (row[f] for f in naming))), day, row[field])
        for row, own in body
        if any(row[f] for f in naming)
        for field, day in own.items()
    ]
    return _listing(" ".join(filter(None, (top[field] for field in naming))), cells, list(headings.values()))


def _sections(names: Sequence[str], filled: Sequence[bool]) -> set[int]:
    """The blank rows that head others. A person's row may be blank too, and is then to be filled in."""
    blank = {place for place in range(len(names)) if not filled[place]}
    above = {place for place in blank if any(filled[place + 1 : place + 2])}
    # Whatever its sections are called, a sheet that has them starts with one.
    sectioned = 0 in above and len({names[place] for place in above}) > 1
    worded = {place for place, name in enumerate(names) if _SECTION.fullmatch(name)}
    # Where most rows are like `Team A`, those are who works.
    return (blank & worded if 2 * len(worded) <= len(names) else set()) | (above if sectioned else set())


def _listing(corner: str, cells: Sequence[SheetRow], headings: list[str], *, down: bool = False) -> Listing:
    person = corner if corner.casefold() not in ("", "date", "day", "shift") and not down else "person"
    columns = dict(zip((person, "date", "shift"), map(list, zip(*cells, strict=True)), strict=True))
    return Listing(columns, headings=[corner, *headings], down=down)


def _days(row: SheetRow) -> dict[int, str]:
    """The days that head the columns, by field: dates, or else their numbers from 1."""
    filled = {field: text for field, text in enumerate(row) if field and text}
    if sum(any(map(str.isdigit, text)) for text in filled.values()) >= FEWEST_DAYS:
        dates = dict(zip(filled, as_dates(list(filled.values())), strict=True))
        if len(found := {field: date[:10] for field, date in dates.items() if date}) >= FEWEST_DAYS:
            return found if len(set(found.values())) == len(found) else {}
    texts = {field: text for field, text in filled.items() if _DAY.fullmatch(text)}
    numbers = [int(text) for text in texts.values() if text.isdigit()]
    in_turn = all(later in (earlier + 1, 1) and later != earlier for earlier, later in pairwise(numbers))
    if (
        len(texts) < 5
        or len(set(list(texts.values())[:5])) < 5
        or not in_turn
        or 2 * len(texts) <= len(filled)
    ):
        return {}
    return {field: str(number) for number, field in enumerate(texts, 1)}


def _naming(rows: Sequence[SheetRow], leading: list[int]) -> list[int]:
    """The last leading column that tells the rows apart, as a name after a team; else all together."""
    named = [row for row in rows if sum(bool(row[field]) for field in leading) > 1] or rows
    own = [field for field in leading if len({row[field] for row in named} - {None}) == len(named)]
    words = [field for field in own if not _TOTAL.fullmatch(named[0][field] or "")]
    return (words or own)[-1:] or leading


def _with_days_down(rows: Sequence[SheetRow], ignore: Collection[str]) -> Listing | None:
    """A row for each date, and a column for each person, or for each shift with the names in its cells."""
    top, *body = rows
    fields = [field for field in range(1, len(top)) if top[field] and top[field] not in ignore]
    written = [row[0] or "" for row in body]
    if (
        len(fields) < 2
        or len(set(written)) < len(written)
        or not all(dates := as_dates(written[:1]) + as_dates(written))
    ):
        return None
    fields = [f for f in fields if not all(re.fullmatch(f"(?i){_WEEKDAY}", row[f] or "") for row in body)]
    cells = [(top[f], date, row[f]) for row, date in zip(body, dates[1:], strict=True) for f in fields]
    filled = [(date, text) for _, date, text in cells if text]
    columns = [{row[field] for row in body} - {None} for field in fields]
    if not filled or len(set().union(*columns)) > 0.7 * sum(map(len, columns)):  # they share no values
        return None
    if len(set(filled)) >= 0.95 * len(filled) >= 0.9 * len(cells):  # nobody is in two cells of a row
        listed = [(date, name, shift) for shift, date, name in cells if name]
        return Listing(
            dict(zip(("date", "person", "shift"), map(list, zip(*listed, strict=True)), strict=True))
        )
    return _listing(top[0] or "", cells, written, down=True)
