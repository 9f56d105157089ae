"""Where the table is in a file or a sheet: its header, and in text its separator and its decimal mark."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from bn_batch.common.spelling import TRUTH, is_number, shown, tidy_name
from bn_batch.common.tables.source import Source

BAD_QUOTE = 'a quote is out of place or never closed; inside quotes, write " as ""'

# Commas come last: they also turn up inside numbers and names.
_SEPARATORS = "\t;|,"
SAMPLE_ROWS = 60
_UNREADABLE = "\0"
_MOST_TITLE_ROWS = 8
_OPEN_INDEX = re.compile(r"\[[0-9, ]+$")
_INDEX_PART = re.compile(r"[0-9 ]+\]?")
# Whole cells with a decimal mark, and those among them that could be a whole number in thousands.
_CELL = r"(?<![^{edge}\r\n]) *[-+]?{number} *(?![^{edge}\r\n])"
_THOUSANDS = r"[1-9]\d{{0,2}}{0}\d{{3}}\b"
_DECIMAL = rf"(?!{_THOUSANDS})\d+{{0}}\d+(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Heading:
    names: list[str]  # one for each field of a row; empty where the header has none
    row_numbers: bool  # the first field is the unnamed index that pandas and R write
    above: int  # lines before the first row of data
    notes: list[str]


@dataclass(frozen=True)
class Layout:
    heading: Heading
    separator: str
    decimal: str
    offset: int  # of the first row of data


class Row(NamedTuple):
    line: int  # where it ends
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def find_layout(source: Source, *, header: bool, header_remedy: str) -> Layout:
    offset, chunk = next(source.chunks(quoted=True), (0, b""))
    text = source.text(offset, chunk)
    lines = chunk.splitlines(keepends=True)
    separator, rows = max(
        ((separator, _sample(lines, separator)) for separator in _SEPARATORS),
        key=lambda tried: _agreement(tried[1]),
    )
    if not any(row.filled for row in rows):
        raise source.error("the file is empty")
    if _usual_width(rows) == 1:
        separator, rows = ",", _sample(lines, ",")
    heading = find_heading(source, rows, header=header, header_remedy=header_remedy)
    body = [row for row in rows if row.line > heading.above and len(row.cells) == len(heading.names)]
    spaced = sum(" " in row.cells[0] for row in body)
    if len(heading.names) == 1 and 2 * spaced > len(body) and (" " in heading.names[0] or not header):
        raise source.error("the values are separated by spaces; use commas, semicolons or tabs", body[0].line)
    start = offset + sum(map(len, lines[: heading.above]))
    return Layout(heading, separator, _decimal_mark(text, separator), start)


def find_heading(source: Source, rows: list[Row], *, header: bool, header_remedy: str) -> Heading:
    width = _usual_width(rows)
    first = _first_table_row(source, rows, width)
    top, body = rows[first], [row for row in rows[first + 1 :] if row.filled and len(row.cells) == width]
    if header:
        if all(_data_cells(top, body)):
            raise source.error(f"the header holds values and no column names; {header_remedy}", top.line)
        names = [tidy_name(cell) for cell in [*top.cells, *[""] * width][:width]]
        above = top.line
    else:
        used = max(place for row in [top, *body] for place, cell in enumerate(row.cells) if cell) + 1
        names = [f"x[{place}]" if place < used else "" for place in range(width)]
        above = rows[first - 1].line if first else 0
    row_numbers = names[0] in ("", "Unnamed: 0") and len({row.cells[0] for row in body}) == len(body)
    skipped = sum(bool(row.filled) for row in rows[:first])
    notes = [f"Passed over {skipped} line(s) of text above the table."] * bool(skipped)
    notes += ["Passed over the unnamed first column, which numbers the rows."] * row_numbers
    return Heading(names, row_numbers, above, notes)


def _sample(lines: list[bytes], separator: str) -> list[Row]:
    """The first rows, with each run of empty rows as one."""
    reader = csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[Row] = []
    while len(rows) < SAMPLE_ROWS and reader.line_num < len(lines):
        try:
            cells = _rejoin_indices(next(reader))
        except csv.Error:  # the wrong separator, or a fault that reading will report
            cells = [_UNREADABLE]
        if rows and not any(cells) and not rows[-1].filled:
            rows.pop()
        rows.append(Row(reader.line_num, cells))
    return rows


def _rejoin_indices(cells: list[str]) -> list[str]:
    """`x[2,3]` is often written without the quotes that its comma needs."""
    joined: list[str] = []
    for cell in cells:
        if (
            joined
            and "[" in joined[-1]
            and _OPEN_INDEX.search(joined[-1])
            and _INDEX_PART.fullmatch(cell.strip())
        ):
            joined[-1] += f",{cell.strip()}"
        else:
            joined.append(cell.strip())
    return joined


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if row.filled)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _agreement(rows: list[Row]) -> float:
    """How many rows split alike. A separator that splits nothing counts for half a row."""
    width = _usual_width(rows)
    # A first line that stands apart may be a title, with commas of its own.
    title = len(rows) > 3 and not rows[1].filled and len(rows[0].cells) == width
    return sum(len(row.cells) == width for row in rows if row.filled) - title if width > 1 else width / 2


def _first_table_row(source: Source, rows: list[Row], width: int) -> int:
    """The header, or the first row if there is none. Titles and export details above it are passed over."""
    full = [row.cells for row in rows if len(row.cells) == width and row.filled]
    used = [
        place
        for place, column in enumerate(zip(*full, strict=True))
        if 2 * sum(map(bool, column)) >= len(full)
    ]
    needed = [place for place in used if place] or used

    def spans(row: Row) -> bool:
        named = all(place < len(row.cells) and row.cells[place] for place in needed)
        return bool(row.filled) and named and not any(row.cells[width:])

    first = next((place for place, row in enumerate(rows) if spans(row)), 0)
    # A title may happen to have as many fields as the table.
    for place in range(first + 2, min(len(rows), _MOST_TITLE_ROWS)):
        if not rows[place - 1].filled:
            below = [row for row in rows[place + 1 :] if row.filled and len(row.cells) == width]
            if spans(rows[place]) and _heads_numbers(rows[place], below):
                first = place
            break
    gap = max((place for place in range(first) if not rows[place].filled), default=-1)
    for place, row in islice(enumerate(rows), first + 1):
        if row.cells == [_UNREADABLE]:
            raise source.error(
                f"a cell is too long, or {BAD_QUOTE}", rows[place - 1].line + 1 if place else 1
            )
    for place, row in islice(enumerate(rows), first):
        remark = place < gap or len(row.filled) <= max(1, len(used) // 2) or row.cells[0].startswith("#")
        if row.filled and (not remark or all(map(is_number, row.filled))):
            if len(row.cells) == width:
                return place
            message = f"it has {len(row.cells)} fields and the rows below have {width}: {shown(row.cells)}"
            raise source.error(f"{message}; give each column one name, or remove the line", row.line)
    return next(place for place in range(first, len(rows)) if rows[place].filled)


def _is_value(cell: str) -> bool:
    return is_number(cell) or (len(cell) > 1 and cell.casefold() in TRUTH)


def _data_cells(top: Row, body: list[Row]) -> list[bool]:
    """For each filled cell of a row, whether it is a value, or a word that recurs in its column."""
    others = [row.cells for row in body if row.cells != top.cells]
    return [
        _is_value(cell) or (len(cell) > 1 and any(cells[place] == cell for cells in others))
        for place, cell in enumerate(top.cells)
        if cell
    ]


def _heads_numbers(top: Row, body: list[Row]) -> bool:
    columns = zip(*(row.cells for row in body), strict=True)
    return not any(_data_cells(top, body)) and any(all(map(_is_value, column)) for column in columns)


def _decimal_mark(text: str, separator: str) -> str:
    """A number with the other mark is refused when it is read, so nothing ambiguous is guessed."""
    text = text[: 1 << 18]

    def occurs(number: str, mark: str) -> bool:
        edge = '"' if mark == separator else f'"{separator}'
        cell = _CELL.format(edge=edge, number=number.format(re.escape(mark)))
        return mark in text and edge[-1] in text and re.search(cell, text) is not None

    if occurs(_DECIMAL, "."):
        return "."
    # Where semicolons part the fields, 1.200 is as likely to mean 1200.
    doubtful = separator == ";" and occurs(_THOUSANDS, ".") and not occurs(_THOUSANDS, ",")
    return "," if doubtful or occurs(_DECIMAL, ",") else "."
