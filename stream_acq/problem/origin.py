"""Which line of a problem file holds a field."""

import tomllib
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

from stream_acq.problem.checks import Field

_LONGEST_STATEMENT = 30  # in lines; past this the line found may be a little early


@dataclass(frozen=True)
class Origin:
    file: str
    text: str

    def place(self, field: Field) -> str:
        """The file and the line of the field, or of the nearest table around it that is there.

        tomllib reports no positions, so this looks for the shortest start of the file that holds the field.
        """
        lines = self.text.split("\n")
        whole = tomllib.loads(self.text)
        while field and not _holds(whole, field):
            field = field[:-1]
        if not field:
            return self.file

        def holds_by(line: int) -> bool:
            for end in range(line, line + _LONGEST_STATEMENT):
                try:
                    return _holds(tomllib.loads("\n".join(lines[:end])), field)
                except tomllib.TOMLDecodeError:
                    continue  # cut inside a statement of several lines
            return True

        return f"{self.file}, line {bisect_left(range(len(lines)), True, key=holds_by)}"


def _holds(table: Any, field: Field) -> bool:
    try:
        for part in field:
            table = table[part]
    except KeyError, IndexError, TypeError:
        return False
    return True
