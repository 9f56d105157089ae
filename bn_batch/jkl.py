"""Local scores from a `.jkl` file.

The file gives the number of variables, then for each a line `name count` and `count` lines
`score size parent...`.
"""

import gzip
import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.sets import pack
from bn_batch.solver.problem import Families


@dataclass(frozen=True)
class LocalScores:
    names: list[str]
    families: Families


def read_jkl(path: str | Path) -> LocalScores:
    try:
        content = Path(path).read_bytes()
        text = (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).decode("utf-8-sig")
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    numbered = ((number, line.split()) for number, line in enumerate(text.splitlines(), 1))
    lines = ((number, words) for number, words in numbered if words and not words[0].startswith("#"))
    places: dict[str, int] = {}
    entries = []
    number, expected = 0, "the number of variables"
    try:
        number, (count,) = next(lines)
        for child in range(_positive(count)):
            expected = "a new variable's name and its number of parent sets"
            number, words = next(lines)
            name, sets = words
            if places.setdefault(name, child) != child:
                raise ValueError
            expected = f"a finite score for {name}, the number of parents, and those parents"
            for _ in range(_positive(sets)):
                number, words = next(lines)
                score, size, *parents = words
                if not math.isfinite(float(score)) or not int(size) == len(parents) == len(
                    set(parents) - {name}
                ):
                    raise ValueError
                entries.append((number, child, float(score), parents))
        expected = "the end of the file"
        for number, _ in lines:  # noqa: B007 (the message needs the line's number)
            raise ValueError
    except StopIteration:
        raise InputError(f"{path} ends after line {number}; expected {expected}") from None
    except ValueError:
        raise InputError(f"{path}, line {max(number, 1)}: expected {expected}") from None

    flags = np.zeros((len(entries), len(places)), bool)
    for row, (number, _, _, parents) in enumerate(entries):
        for parent in parents:
            if parent not in places:
                raise InputError(f"{path}, line {number}: the parent {parent} is not one of the variables")
            flags[row, places[parent]] = True
    children, scores = (np.array([entry[field] for entry in entries]) for field in (1, 2))
    return LocalScores(list(places), Families(children, pack(flags), -scores))


def _positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)
