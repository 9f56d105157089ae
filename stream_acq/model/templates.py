"""Text in which each whole number is marked with its role, so that a loop or a name can take its place."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

_MARK = "\1"  # no printed name or value holds one


class Role(StrEnum):
    CONSTANT = "c"
    FACTOR = "f"  # a constant in arithmetic, where a sum in its place needs brackets
    LIMIT = "l"  # of a range, or a slice's step
    INDEX = "i"
    START = "s"  # of a slice
    END = "e"


class Hole(NamedTuple):
    role: Role
    axis: int = -1  # of an index or a slice, counting through all the variables' axes


class Template(NamedTuple):
    pieces: tuple[str, ...]  # the text around the holes
    holes: tuple[Hole, ...]


def marked(number: int, role: Role, axis: int = -1) -> str:
    return f"{_MARK}{role}{axis}{_MARK}{number}{_MARK}"


def split(text: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """A key for `template`, which texts share if they differ only in their numbers; and those numbers."""
    parts = text.split(_MARK)
    numbers = tuple(map(int, parts[2::3]))
    del parts[2::3]
    return tuple(parts), numbers


def template(key: tuple[str, ...]) -> Template:
    return Template(key[::2], tuple(Hole(Role(hole[0]), int(hole[1:])) for hole in key[1::2]))


def plain(text: str, names: Sequence[Sequence[str]]) -> str:
    """Without marks. `names` has those along each axis, if any; a slice of them includes both its ends."""
    if not any(names):
        parts = text.split(_MARK)
        del parts[1::3]
        return "".join(parts)
    key, numbers = split(text)
    (text, *pieces), holes = template(key)
    for (role, axis), number, after in zip(holes, numbers, pieces, strict=True):
        if axis < 0 or not names[axis]:
            text += str(number)
        else:
            text = (
                text.removesuffix(":") + f"..{names[axis][number - 1]}"
                if role is Role.END
                else text + names[axis][number]
            )
        text += after
    return text
