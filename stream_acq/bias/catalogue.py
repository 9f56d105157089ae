"""A whole bias: the parts of every family, numbered end to end."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.bias.parts import Part
from stream_acq.bias.vocabulary import Vocabulary

MAX_CANDIDATES = 10**11

Wording = tuple[str, str, str, list[str]]  # a constraint, its family, its relation and its scope


class PatternTable(NamedTuple):
    """The row `(start, stop, offset)` of `table` is the pattern `firsts[start:stop] + offset`, ascending."""

    firsts: np.ndarray
    table: np.ndarray


class Bias:
    """`left_out` says, for people, what a default bias omitted for size.

    Rules that no part holds are `added` while learning. They are numbered from `size` on, and have no code.
    """

    def __init__(self, vocabulary: Vocabulary, parts: Sequence[Part], left_out: Sequence[str] = ()) -> None:
        self.vocabulary = vocabulary
        self.parts = [part for part in parts if part.size]
        self.left_out = list(left_out)
        self.added: list[Wording] = []
        ends = list(accumulate((part.size for part in self.parts), initial=0))
        self.size = ends[-1]
        if self.size > MAX_CANDIDATES:
            raise InputError(
                f"the bias has {self.size:,} candidates and the limit is {MAX_CANDIDATES:,}: "
                "use fewer variables, fewer families or a lower arity"
            )
        self.starts = np.array(ends, np.int64)
        self.width = max([3] + [part.width for part in self.parts])

    def sizes(self) -> dict[str, int]:
        """The number of candidates in each family."""
        sizes: dict[str, int] = {}
        for part in self.parts:
            sizes[part.family] = sizes.get(part.family, 0) + part.size
        return sizes

    def part_of(self, indices: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, indices, side="right") - 1

    def codes(self, indices: np.ndarray) -> np.ndarray:
        """One code for each of the ascending candidate `indices`."""
        codes = np.empty((len(indices), self.width), np.int32)
        edges = np.searchsorted(indices, self.starts)
        for number in np.flatnonzero(np.diff(edges)):
            part, span = self.parts[number], slice(edges[number], edges[number + 1])
            part.decode(indices[span] - self.starts[number] if number else indices[span], codes[span])
            codes[span, part.width :] = codes[span, part.width - 1, None]
        return codes

    def add(self, wording: Wording) -> int:
        """The index of a rule that no part holds."""
        if wording not in self.added:
            self.added.append(wording)
        return self.size + self.added.index(wording)

    def describe(self, indices: np.ndarray) -> list[Wording]:
        """These candidates, in any order."""
        distinct, places = np.unique(indices, return_inverse=True)
        coded, added = np.split(distinct, [np.searchsorted(distinct, self.size)])
        cells = self.vocabulary.problem.cells
        described = []
        for code, part in zip(self.codes(coded).tolist(), self.part_of(coded).tolist(), strict=True):
            text, relation, scope = self.vocabulary.describe(code)
            described.append((text, self.parts[part].family, relation, [cells[cell].name for cell in scope]))
        described += [self.added[index - self.size] for index in added.tolist()]
        return [described[place] for place in places.tolist()]

    @cached_property
    def patterns(self) -> PatternTable:
        """The sets of candidates whose evidence may be pooled."""
        firsts, rows, end = [np.empty(0, np.int64)], [], 0
        for part, start in zip(self.parts, self.starts.tolist(), strict=False):
            for members, count in part.patterns():
                if len(members) > 1:
                    firsts.append(np.sort(members, kind="stable"))
                    rows.append((end, end := end + len(members), start, count))
        alike = np.array(rows, np.int64).reshape(-1, 4)
        table, counts = np.repeat(alike[:, :3], alike[:, 3], axis=0), alike[:, 3]
        table[:, 2] += np.arange(len(table)) - np.repeat(np.cumsum(counts) - counts, counts)
        return PatternTable(np.concatenate(firsts), table)
