"""Where the table is in a delimited file: its separator, its header and its decimal mark."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from bn_batch.files.source import Source
from bn_batch.files.spelling import TRUTH, is_number, shown, tidy_name

# Commas come last: they also turn up inside numbers and names.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 60
_OPEN_INDEX = re.compile(r"\[[0-9, ]+$")
_INDEX_PART = re.compile(r"[0-9 ]+\]?")
_SPACED_NUMBERS = re.compile(r"[-0-9.]+(?: +[-0-9.]+){2,}")
# Whole cells with a decimal mark, and those among them that could be a whole number in thousands.
_CELL = r"(?<![^{edge}\r\n]) *[-+]?{number} *(?![^{edge}\r\n])"
_THOUSANDS = r"[1-9]\d{{0,2}}{0}\d{{3}}\b"
_DECIMAL = rf"(?!{_THOUSANDS})\d+{{0}}\d+(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    names: list[str]  # one for each field of a row; empty where the header has none
    row_numbers: bool  # the first field is the unnamed index that pandas and R write
    offset: int  # of the first row of data
    skipped: int  # lines of text above the table


class _Row(NamedTuple):
    line: int  # where it ends
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def find_layout(source: Source, *, header: bool, header_remedy: str) -> Layout:
    offset, chunk = next(source.chunks(quoted=True), (0, b""))
    if chunk.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise source.error("this is a spreadsheet or a zip archive; save the table as CSV")
    text = source.text(offset, chunk)
    lines = chunk[: max(1 << 16, _SAMPLE_ROWS * 64 * len(chunk.partition(b"\n")[0]))].splitlines(
        keepends=True
    )
    separator, rows = max(
        ((separator, _sample(source, lines, separator)) for separator in _SEPARATORS),
        key=lambda tried: _agreement(tried[1]),
    )
    if not any(row.filled for row in rows):
        raise source.error("the file is empty")
    width = _usual_width(rows)
    if width == 1:
        separator, rows = ",", _sample(source, lines, ",")
    first = _first_table_row(source, rows, width)
    top, body = rows[first], [row for row in rows[first + 1 :] if row.filled and len(row.cells) == width]
    if width == 1 and body and _SPACED_NUMBERS.fullmatch(body[0].cells[0]):
        raise source.error("the values are separated by spaces; use commas, semicolons or tabs", body[0].line)
    if header:
        if _reads_as_data(top, body):
            raise source.error(f"the header holds values and no column names; {header_remedy}", top.line)
        names = [tidy_name(cell) for cell in [*top.cells, *[""] * width][:width]]
        above = top.line
    else:
        used = max(place for row in [top, *body] for place, cell in enumerate(row.cells) if cell) + 1
        names = [f"x[{place}]" if place < used else "" for place in range(width)]
        above = rows[first - 1].line if first else 0
    row_numbers = names[0] in ("", "Unnamed: 0") and len({row.cells[0] for row in body}) == len(body)
    start = offset + sum(map(len, lines[:above]))
    skipped = sum(bool(row.filled) for row in rows[:first])
    return Layout(separator, _decimal_mark(text, separator), names, row_numbers, start, skipped)


def _sample(source: Source, lines: list[bytes], separator: str) -> list[_Row]:
    reader = csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=True)
    rows: list[_Row] = []
    try:
        for cells in reader:
            row = _Row(reader.line_num, _rejoin_indices(cells))
            if row.filled or not rows or rows[-1].filled:
                rows.append(row)
            else:
                rows[-1] = row
            if len(rows) == _SAMPLE_ROWS:
                break
    except (csv.Error, UnicodeDecodeError):
        pass  # With the wrong separator a wide row is one huge cell. Faults in rows are reported on reading.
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


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if row.filled)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _agreement(rows: list[_Row]) -> float:
    """How many rows split alike. A separator that splits nothing counts for half a row."""
    width = _usual_width(rows)
    return sum(len(row.cells) == width for row in rows if row.filled) if width > 1 else width / 2


def _first_table_row(source: Source, rows: list[_Row], width: int) -> int:
    """The header, or the first row if there is none. Titles and export details above it are passed over."""
    full = [row.cells for row in rows if len(row.cells) == width and row.filled]
    used = [
        place
        for place, column in enumerate(zip(*full, strict=True))
        if 2 * sum(map(bool, column)) >= len(full)
    ]
    needed = [place for place in used if place] or used

    def spans(row: _Row) -> bool:
        named = all(place < len(row.cells) and row.cells[place] for place in needed)
        return bool(row.filled) and named and not any(row.cells[width:])

    first = next((place for place, row in enumerate(rows) if spans(row)), 0)
    gap = max((place for place in range(first) if not rows[place].filled), default=-1)
    for place, row in islice(enumerate(rows), first):
        remark = place < gap or len(row.filled) <= max(1, len(used) // 2) or row.cells[0].startswith("#")
        if row.filled and (not remark or all(map(is_number, row.filled))):
            if len(row.cells) == width:
                return place
            message = f"it has {len(row.cells)} fields and the rows below have {width}: {shown(row.cells)}"
            raise source.error(f"{message}; give each column one name, or remove the line", row.line)
    return next(place for place in range(first, len(rows)) if rows[place].filled)


def _reads_as_data(top: _Row, body: list[_Row]) -> bool:
    def is_value(place: int, cell: str) -> bool:
        recurs = any(row.cells[place] == cell for row in body if row.cells != top.cells)
        return is_number(cell) or recurs or (len(cell) > 1 and cell.casefold() in TRUTH)

    return all(is_value(place, cell) for place, cell in enumerate(top.cells) if cell)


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
