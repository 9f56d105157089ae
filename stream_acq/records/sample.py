"""The recent solutions, column by column, as the nominators read them."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stream_acq.problem import Cell, Problem
from stream_acq.problem.values import UNITS, duration_text
from stream_acq.records.rounding import number_text, rounding_unit

FEW_LEVELS = 16  # a column with no more values than this sorts rows into kinds
_GLANCE = 512
_MARGIN = 7.0  # nats beyond the cost of the search, so that one table in a thousand yields a rule by luck


class SampledColumn:
    """`levels` are its distinct values in order, and `codes` each row's place in them, or -1 if missing."""

    def __init__(self, cell: int, described: Cell, values: np.ndarray, names: Mapping[int, str]) -> None:
        self.cell, self.values, self._names = cell, values, names
        self.symbol, self.variable = described.symbol, described.variable
        self.present = np.isfinite(values)
        self.levels, places, self.counts = np.unique(
            values[self.present], return_inverse=True, return_counts=True
        )
        self.codes = np.full(len(values), -1, np.int16)
        self.codes[self.present] = places
        self.filled = len(places)

    @property
    def is_number(self) -> bool:
        return self.variable.kind in ("int", "real") and not self.variable.is_long

    @cached_property
    def unit(self) -> float:
        return rounding_unit(self.values[self.present])

    @cached_property
    def spread(self) -> float:
        """The chance that two rows differ in it."""
        return 1 - float(np.square(self.counts / self.filled).sum()) if self.filled else 0.0

    @cached_property
    def in_runs(self) -> bool:
        """Whether equal values come together, as the months of a sorted file do."""
        codes = self.codes[self.present]
        return int(np.count_nonzero(codes[1:] != codes[:-1])) < 0.25 * self.spread * self.filled

    @cached_property
    def wanders(self) -> bool:
        """Whether neighbouring rows are much closer in it than distant ones."""
        codes = self.codes[self.present].astype(np.int32)
        return bool(2 * np.abs(np.diff(codes)).sum() < np.abs(codes - np.roll(codes, len(codes) // 3)).sum())

    @cached_property
    def is_kind(self) -> bool:
        """Whether its values name a few kinds of row. A number that comes in runs is a calendar instead."""
        if self.variable.kind == "category":
            common = self.counts[self.counts * 200 >= self.filled]
            return len(self.levels) > 1 and len(common) <= FEW_LEVELS and 2 * int(common.sum()) > self.filled
        whole = self.variable.kind in ("int", "bool") and not self.variable.is_long
        return whole and 1 < len(self.levels) <= FEW_LEVELS // 2 and not self.in_runs

    def literal(self, value: float) -> str | None:
        """A value as rules write it, if its name is known."""
        if self.is_number or self.variable.kind == "bool":
            return number_text(value)
        listed = self.variable.values
        name = listed[int(value)] if 0 <= value < len(listed) else self._names.get(int(value))
        return None if name is None or self.variable.is_time else json.dumps(name, ensure_ascii=False)

    def among(self, values: Sequence[float], *, negated: bool = False) -> str:
        """The condition that it has one of these values, all of which have a `literal`."""
        if len(values) > 1:
            listed = ", ".join(str(self.literal(value)) for value in values)
            return f"{self.symbol} {'not in' if negated else 'in'} [{listed}]"
        if self.variable.kind == "bool":
            return self.symbol if bool(values[0]) != negated else f"not {self.symbol}"
        return f"{self.symbol} {'!=' if negated else '=='} {self.literal(values[0])}"

    def common(self, least: int) -> list[int]:
        """The codes of the values that can be named and have that many rows."""
        codes = np.flatnonzero(self.counts >= least).tolist()
        return [code for code in codes if self.literal(self.levels[code]) is not None]

    def count_by_level(self, flags: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes[flags & self.present], minlength=len(self.levels))


class Duration(SampledColumn):
    """The microseconds from one time of a row to another. Its cell is the later one's."""

    def __init__(self, start: SampledColumn, end: SampledColumn) -> None:
        symbol = f"{end.symbol} - {start.symbol}"
        super().__init__(end.cell, Cell(symbol, symbol, end.variable, ()), end.values - start.values, {})
        self.start = start

    @cached_property
    def unit(self) -> float:
        return next((size for size in UNITS.values() if not np.any(self.levels % size)), 1)

    def literal(self, value: float) -> str:
        return duration_text(value)


class Condition(NamedTuple):
    """Some of the rows. A rule for them reads `{unless} or ...`."""

    column: SampledColumn
    rows: np.ndarray
    unless: str

    @classmethod
    def of(cls, column: SampledColumn, codes: Sequence[int]) -> Condition:
        chosen = np.zeros(len(column.levels) + 1, bool)
        chosen[list(codes)] = True
        return cls(
            column, chosen[column.codes], column.among(column.levels[list(codes)].tolist(), negated=True)
        )


class RecordSample:
    """Fewer than 2**15 solutions, in the order of their arrival."""

    def __init__(
        self, problem: Problem, cells: Sequence[int], rows: np.ndarray, names: Mapping[int, str]
    ) -> None:
        self.size = len(rows)
        self.rows = np.array(rows, np.float64, order="F")
        self.columns = [SampledColumn(cell, problem.cells[cell], self.rows[:, cell], names) for cell in cells]
        self.kinds = [column for column in self.columns if column.is_kind]
        # NumPy keeps this generator's output the same in every release.
        self.shuffle = np.random.RandomState(0).permutation(self.size)

    @cached_property
    def durations(self) -> list[Duration]:
        """Between the times that keep closest together, and enough of them to tie all times to each other."""
        times = [column for column in self.columns if column.variable.is_time and column.filled][:FEW_LEVELS]
        rows, gaps = self.shuffle[:_GLANCE], []
        for first, second in itertools.combinations(times, 2):
            gap = (second.values[rows] - first.values[rows])[first.present[rows] & second.present[rows]]
            if first.variable.kind == second.variable.kind and len(gap):
                pair = (first, second) if np.sign(gap).sum() >= 0 else (second, first)
                gaps.append((np.abs(gap - np.median(gap)).mean(), pair))
        # Kruskal's spanning tree.
        groups, durations = {time: {time} for time in times}, []
        for _, (start, end) in sorted(gaps, key=lambda gap: gap[0]):
            if groups[start] is not groups[end]:
                groups |= dict.fromkeys(joined := groups[start] | groups[end], joined)
                durations.append(Duration(start, end))
        return durations

    def cost(self, columns: int, constants: int = 0) -> float:
        """The nats that it takes to pick a rule with that many columns and listed constants."""
        return columns * math.log(len(self.columns) + 1) + constants * math.log(FEW_LEVELS)


def evidence(trials: float, exceptions: float, chance: float) -> float:
    """Nats against so few exceptions where each trial is one with the probability `chance`."""
    if exceptions >= trials * chance:
        return 0.0
    chance = min(chance, 0.999)
    kept = trials - exceptions
    nats = kept * math.log(kept / trials / (1 - chance))
    return nats + (exceptions * math.log(exceptions / trials / chance) if exceptions else 0)


def convincing(nats: float, cost: float) -> bool:
    return nats >= cost + _MARGIN
