"""Local scores from a `.jkl` file."""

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
    r"""Read local scores in GOBNILP's format, plain or gzipped, for `learn` to take in place of a table.

    The file gives the number of variables, then for each a line `name count` and `count` lines
    `score size parent...`.

    >>> from bn_batch import learn
    >>> _ = Path("lawn.jkl").write_text("2\n rain 1\n -7 0\n wet 2\n -7 0\n -3 1 rain\n")
    >>> result = learn(read_jkl("lawn.jkl"))
    >>> result.parents, result.score
    ({'rain': [], 'wet': ['rain']}, -10.0)
    """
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
                are_others = len(parents) == len(set(parents) - {name})
                if not (math.isfinite(float(score)) and int(size) == len(parents) and are_others):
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
