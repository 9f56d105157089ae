"""What each column of a schedule stands for."""

import re
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import msgspec
import numpy as np

from bn_batch.common.errors import InputError
from bn_batch.common.spelling import shown
from stream_acq.schedules.listing import DATE, Listing

REST_WORDS = frozenset(
    {"off", "o", "0", "day off", "free", "rest", "none", "-", "--", "/", "frei", "libre", "repos"}
    | {"leave", "annual leave", "al", "a/l", "holiday", "hol", "vacation", "pto", "sick", "urlaub", "krank"}
)
_PERSON_NAME = re.compile(
    r"(?i).*(name|employee|person|staff|worker|nurse|doctor|agent|driver|mitarbeiter).*"
)
_ORDERED_NAME = re.compile(r"(?i)(match|game|week)?[ _]?(date|day|round|week|tag|spieltag|runde|jour|d[ií]a)")
_SHIFT_NAME = re.compile(r"(?i).*(shift|duty|schicht|dienst|turno|poste).*")
MOST_KINDS = 30
_MOST_COLUMNS = 7
_FEWEST_STEPS = 7


class Roles(msgspec.Struct, frozen=True):
    """`who` is one column, or two with the same values, as home and away. `along` orders the rows.

    With `has_grid`, each of `who` has about one row a step at most, and `kinds` say what is done there,
    the shift first. `free` lists all the columns that make up an assignment, and `details` the others that
    follow from one of them.
    """

    who: tuple[str, ...]
    along: str | None
    has_grid: bool
    kinds: tuple[str, ...]
    free: tuple[str, ...]
    details: dict[str, str]
    off: tuple[str, ...] = ()  # the user's own words for not working

    def is_rest(self, text: str) -> bool:
        return text.casefold() in REST_WORDS or text.casefold() in self.off

    @property
    def party(self) -> str:
        return " or ".join(self.who)


def encode(texts: list[str | None]) -> tuple[list[str], np.ndarray]:
    """The sorted values, and each cell's place among them; -1 where it is missing."""
    values = sorted(filter(None, set(texts)), key=lambda text: (text.isdigit() and len(text), text))
    places = {value: place for place, value in enumerate(values)}
    return values, np.array([places.get(text or "", -1) for text in texts], np.int64)


def positions(values: list[str]) -> np.ndarray | None:
    """Dates as days since 1970, or whole numbers; None for anything else."""
    if all(map(DATE.match, values)):
        return np.array([value[:10] for value in values], "M8[D]").astype(np.int64)
    return np.array(values, np.int64) if all(re.fullmatch(r"-?\d{1,9}", value) for value in values) else None


def find_roles(listing: Listing, settings: Mapping[str, Any] = {}) -> Roles:
    along, off = settings.get("along"), tuple(word.casefold() for word in settings.get("off", ()))
    encoded = {name: encode(texts) for name, texts in listing.columns.items()}
    values = {name: own for name, (own, _) in encoded.items()}
    codes = {name: own for name, (_, own) in encoded.items()}
    if listing.headings:
        person, date, shift = listing.columns
        return Roles((person,), date, True, (shift,), (person, date, shift), {}, off)
    rows = len(next(iter(codes.values())))

    def distinct(*names: str) -> int:
        return len(
            np.unique(np.ravel_multi_index([codes[name] + 1 for name in names], [rows + 1] * len(names)))
        )

    ordered = {name: at for name in values if values[name] and (at := positions(values[name])) is not None}
    dates = [name for name in ordered if DATE.match(values[name][0])]
    if along is not None and along not in ordered:
        raise InputError(
            f"--along needs a column of dates or whole numbers, and those are {shown([*ordered])}"
        )
    for name in dates:  # a shift's start is on its day
        codes[name] = np.where(
            codes[name] < 0, -1, np.unique(ordered[name], return_inverse=True)[1][codes[name]]
        )
    steps = [name for name in ordered if name in dates or name == along or _ORDERED_NAME.fullmatch(name)]
    plain = [name for name in values if name not in dates and name != along and 1 < distinct(name) < rows]
    if not (people := [name for name in plain if name not in steps]):
        raise InputError(
            "no column names people, teams or the like: each has one value, or a new one in each row"
        )
    if (named := settings.get("who")) and named not in people:
        raise InputError(f"--who needs a column of names, and those are {shown(people)}")
    pairs = (pair for pair in combinations(people, 2) if _overlap(values[pair[0]], values[pair[1]]))
    # A nurse has one shift a day, while a ward has many nurses.
    single = {name for name in people for step in steps if distinct(name, step) >= 0.95 * rows}
    likeliest = max(
        people, key=lambda name: (name in single, bool(_PERSON_NAME.fullmatch(name)), distinct(name))
    )
    who: tuple[str, ...] = (named,) if named else next(pairs, (likeliest,))
    # Rounds group the dates of games, and weeks those of shifts; only in a round is nobody twice.
    once = [name for name in steps if distinct(who[0], name) >= 0.95 * rows]
    along = along or (min(once, key=distinct) if once else next(iter(dates or steps), None))
    bases, details = [*who, *filter(None, [along])], {}
    rest = [name for name in plain if name not in bases and not (dates and name in steps)]
    # The first is taken for the shift, in which a blank is a day off. Remarks are blank more often.
    rest.sort(key=lambda name: (not _SHIFT_NAME.fullmatch(name), np.sum(codes[name] < 0), -distinct(name)))
    for name in rest:
        if base := next((b for b in bases if distinct(b, name) == distinct(b) <= rows / 2), None):
            details[name] = base
        elif distinct(name) <= rows / 2 and len(bases) < _MOST_COLUMNS:
            bases.append(name)
    has_grid = (
        bool(along) and distinct(along or "") >= _FEWEST_STEPS and distinct(who[0], along or "") >= 0.7 * rows
    )
    kinds = [name for name in bases[len(who) + 1 :] if distinct(name) <= MOST_KINDS] if has_grid else []
    return Roles(
        who, along, has_grid, tuple(kinds), tuple(name for name in values if name in bases), details, off
    )


def _overlap(one: list[str], other: list[str]) -> bool:
    """Numbers coincide by chance, unless they are the same many."""
    shared, either = len(set(one) & set(other)), len({*one, *other})
    return shared >= 4 and (shared == either >= 10 if one[0].isdigit() else shared >= 0.7 * either)


def matched(listing: Listing, roles: Roles) -> dict[str, str]:
    """For each column of `roles`, the listing's that stands for it: by name, or else by its role there."""
    names = {name.casefold(): name for name in listing.columns}
    found = {
        name: names[name.casefold()] for name in (*roles.free, *roles.details) if name.casefold() in names
    }
    needed = [*roles.who, *filter(None, [roles.along]), *roles.kinds[:1]]
    if not found.keys() >= set(needed) and roles.has_grid:
        own = find_roles(listing)
        theirs = (
            [*own.who, own.along or "", *own.kinds[:1]]
            if own.has_grid and len(own.who) == len(roles.who)
            else []
        )
        found |= dict(zip(needed, theirs, strict=False))
    for name in (name for name in needed if name not in found):
        raise InputError(
            f"{listing.name or 'the schedule'} has no {shown(name)}, but {shown([*listing.columns])}"
        )
    return found
