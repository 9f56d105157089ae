"""A constant or a bound that holds for some kinds of row."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np

from stream_acq.problem.values import UNITS
from stream_acq.records.proposal import FEW_EXCEPTIONS, Proposal
from stream_acq.records.rounding import digits, shortest
from stream_acq.records.sample import (
    FEW_LEVELS,
    Condition,
    Duration,
    RecordSample,
    SampledColumn,
    convincing,
    evidence,
)

_LEAST_ROWS, _LEAST_SHARE = 16, 0.01  # of a kind that is worth a rule
_GLANCE = 64  # rows that show which columns may be constant under a condition
_LEAST_CHANCE = 0.03
_LEAST_CUT = 0.1  # the share of all rows that a bound must rule out
_TIP, _FLANK = 12, 256  # an edge is sharp if the last 12 values lie about as densely as the last 256
_LEAST_FLANK, _UNEVEN = 100, 1.7


class _Claim(NamedTuple):
    """What the rows of a condition say of a column. `excluded` marks the levels that it rules out."""

    target: SampledColumn
    text: str
    excluded: np.ndarray


def conditionals(
    sample: RecordSample, decided: Mapping[int, Set[int]], formulas: Sequence[Set[int]]
) -> Iterator[Proposal]:
    """What may follow from a dependency or an identity is not said again.

    `decided` has the cells that each cell decides, and `formulas` the cells of each identity.
    """
    targets = [c for c in sample.columns if c.spread >= _LEAST_CHANCE and not _is_calendar(c)]
    targets += [duration for duration in sample.durations if len(duration.levels) > 1]
    if not targets:
        return
    codes = np.stack([target.codes for target in targets], axis=1)
    tails = np.array([_tails(target) for target in targets])
    cost, least = sample.cost(2, 2), max(_LEAST_ROWS, int(_LEAST_SHARE * sample.size))
    for column in sample.columns:
        keys = [key for key in sample.columns if column.cell in decided.get(key.cell, ())]
        related = {*_tied(column.cell, formulas), *decided.get(column.cell, ()), *(key.cell for key in keys)}
        found: dict[tuple[int, str], list[int]] = defaultdict(list)
        for code, condition in _conditions(column, least):
            rows = sample.shuffle[condition.rows[sample.shuffle]]
            claims = [*_constants(targets, codes, rows)]
            if code is not None and len(column.levels) <= FEW_LEVELS // 2:
                # Where a kind is a stretch of the file, a wandering column shows only its season.
                steady = [
                    t for t in _cut_short(targets, codes, tails, rows) if not (column.in_runs and t.wanders)
                ]
                claims += [claim for target in steady for claim in _bounds(target, rows)]
            for claim in claims:
                cell = claim.target.cell
                shared = [key for key in keys if cell in decided[key.cell]]
                if cell in related or not convincing(_evidence(claim, condition, shared), cost):
                    continue
                if code is None:  # it costs more, so that a kind which says the same goes first
                    yield Proposal(f"{condition.unless} or {claim.text}", "conditional", cell, 1.5 * cost)
                else:
                    found[cell, claim.text].append(code)
        for (cell, text), levels in found.items():
            rule = f"{Condition.of(column, levels).unless} or {text}"
            yield Proposal(rule, "conditional", cell, cost, topic=f"{column.symbol}: {text}")


def _tied(cell: int, formulas: Sequence[Set[int]]) -> set[int]:
    cells = {cell}
    for _ in formulas:
        cells.update(*[formula for formula in formulas if cells & formula])
    return cells


def _is_calendar(column: SampledColumn) -> bool:
    return column.variable.is_time or (column.is_number and column.in_runs)


def _conditions(column: SampledColumn, least: int) -> Iterator[tuple[int | None, Condition]]:
    """Each value of a kind, with its code; or that an amount which is often zero is not."""
    if column.is_kind:
        yield from ((code, Condition.of(column, [code])) for code in column.common(least))
    elif column.is_number and not column.in_runs:
        rows = column.present & (column.values != 0)
        if least <= np.count_nonzero(rows) <= 0.8 * column.filled:
            yield None, Condition(column, rows, column.among([0]))


def _evidence(claim: _Claim, condition: Condition, keys: list[SampledColumn]) -> float:
    """Rows that share one of the `keys`, which decide both columns, are one case however many they are."""
    within, anywhere = map(claim.target.count_by_level, (condition.rows, condition.column.present))
    trials, exceptions = int(within.sum()), int(within[claim.excluded].sum())
    chance = float(anywhere[claim.excluded].sum() / anywhere.sum())
    if chance < _LEAST_CHANCE or exceptions > FEW_EXCEPTIONS * trials * min(1, 2 * chance):
        return 0.0
    cases = min([trials, *(len(np.unique(key.codes[condition.rows])) for key in keys)])
    return evidence(trials, exceptions, chance) * cases / trials


def _constants(targets: list[SampledColumn], codes: np.ndarray, rows: np.ndarray) -> Iterator[_Claim]:
    glance = np.sort(codes[rows[:_GLANCE]].T.copy())
    known = np.count_nonzero(glance >= 0, axis=1)
    usual = glance[np.arange(len(glance)), -1 - known // 2]
    agreeing = np.count_nonzero(glance == usual[:, None], axis=1)
    for place in np.flatnonzero((usual >= 0) & (agreeing >= known - 2)):
        target = targets[place]
        if target.literal(value := target.levels[usual[place]]) is not None:
            yield _Claim(target, target.among([value]), target.levels != value)


def _tails(target: SampledColumn) -> tuple[int, int]:
    """The codes up to and from which a bound would rule out enough rows."""
    below = np.cumsum(target.counts) / target.filled
    return int(np.searchsorted(below, _LEAST_CUT)), int(np.searchsorted(below, 1 - _LEAST_CUT, "right"))


def _cut_short(
    targets: list[SampledColumn], codes: np.ndarray, tails: np.ndarray, rows: np.ndarray
) -> Iterator[SampledColumn]:
    """The amounts of which, at a glance, these rows lack a tail."""
    glance = codes[rows[:_FLANK]].T
    low, high = ((glance >= 0) & (glance <= tails[:, :1])).sum(axis=1), (glance >= tails[:, 1:]).sum(axis=1)
    for target in itertools.compress(targets, np.minimum(low, high) < _TIP / 2):
        if (target.is_number or isinstance(target, Duration)) and len(target.levels) > FEW_LEVELS:
            yield target


def _bounds(target: SampledColumn, rows: np.ndarray) -> Iterator[_Claim]:
    """A round number at which the values stop short, though other rows go on. A thin tail gives none."""
    codes = np.sort(target.codes[rows])
    codes = codes[np.searchsorted(codes, 0) :]
    flank, stray = min(_FLANK, len(codes) // 2), int(FEW_EXCEPTIONS / 2 * len(codes))
    if flank < _LEAST_FLANK:
        return
    for sign, relation, inwards in ((1, "<=", codes[::-1]), (-1, ">=", codes)):
        beyond = target.counts[inwards[stray] + 1 :] if sign > 0 else target.counts[: inwards[stray]]
        if beyond.sum() >= _LEAST_CUT * target.filled:
            bound = _edge(target, sign * target.levels[inwards[: stray + flank]], flank)
            if bound is not None:
                text = f"{target.symbol} {relation} {target.literal(sign * bound)}"
                yield _Claim(target, text, sign * target.levels > bound)


def _edge(target: SampledColumn, values: np.ndarray, flank: int) -> float | None:
    """`values` fall. Those beyond `flank` in number may be strays, so the edge may come after them."""
    starts = np.arange(len(values) - flank + 1)
    tips, flanks = (values[starts] - values[starts + width - 1] for width in (_TIP, flank))
    sharp = np.flatnonzero((tips <= flanks * _UNEVEN * _TIP / flank) & (flanks > 0))
    if not len(sharp):
        return None
    edge, width = values[sharp[0]], flanks[sharp[0]]
    scales = UNITS.values() if isinstance(target, Duration) else ()
    scale = next((size for size in scales if abs(edge) >= 2 * size), 1)
    bound = shortest(edge / scale, (edge + 8 * width / flank) / scale)
    # Where values are few and far between, as in a list of fares, the last of them is no limit.
    dense = len(np.unique(values)) >= min(_TIP, width / target.unit / 2)
    return bound * scale if dense and digits(bound) <= 2 else None
