"""When values are missing: never, together, or for some kinds of row."""

import itertools
from collections.abc import Iterator

import numpy as np

from stream_acq.records.proposal import FEW_EXCEPTIONS, GUARD_EXCEPTIONS, Proposal
from stream_acq.records.sample import FEW_LEVELS, RecordSample, SampledColumn, convincing, evidence

LEAST_ROWS = 20
_LEAST_CHANCE = 0.1  # that a value which is nearly always there is there for one kind of row says little
_IS = {True: "is not None", False: "is None"}


def filled(sample: RecordSample) -> Iterator[Proposal]:
    """The columns that are never missing. That an empty one starts to be filled is no fault of a record."""
    for column in sample.columns if sample.size >= LEAST_ROWS else ():
        if column.variable.inferred and column.filled >= (1 - GUARD_EXCEPTIONS) * sample.size:
            yield Proposal(f"{column.symbol} is not None", "presence", column.cell, chance=0, of_domains=True)


def together(sample: RecordSample) -> tuple[list[Proposal], list[SampledColumn]]:
    """The columns that are missing in the same rows or in opposite ones, and the first of each group."""
    proposals: list[Proposal] = []
    leaders: list[SampledColumn] = []
    for column in sample.columns:
        if not 0 < column.filled < sample.size:
            continue
        rarer = min(column.filled, sample.size - column.filled)
        for leader, same in itertools.product(leaders, (True, False)):
            exceptions = int(np.count_nonzero((leader.present == column.present) != same))
            if exceptions > rarer * FEW_EXCEPTIONS / 2:
                continue
            if convincing(evidence(rarer, exceptions, 1 - rarer / sample.size), sample.cost(2)):
                text = f"({leader.symbol} is None) == ({column.symbol} {_IS[not same]})"
                proposals.append(Proposal(text, "presence", column.cell, sample.cost(2)))
                break
        else:
            leaders.append(column)
    return proposals, leaders


def implied(sample: RecordSample, columns: list[SampledColumn]) -> Iterator[Proposal]:
    """What settles whether each of these columns is there: another of them, or the kind of row."""
    for first, second in itertools.combinations(columns, 2):
        for states in itertools.product((True, False), repeat=2):
            # No row has the two in these states. The rarer state is the condition.
            sides = sorted(zip((first, second), states, strict=True), key=lambda side: _share(*side))
            (cause, state), (column, excluded) = sides
            rows = cause.present == state
            exceptions = int(np.count_nonzero(rows & (column.present == excluded)))
            if _holds(int(rows.sum()), exceptions, _share(column, excluded), sample.cost(2)):
                text = f"{cause.symbol} {_IS[not state]} or {column.symbol} {_IS[not excluded]}"
                yield Proposal(text, "presence", column.cell, sample.cost(2))
    for column, kind in itertools.product(columns, sample.kinds):
        if kind is not column:
            yield from _by_kind(sample, column, kind)


def _by_kind(sample: RecordSample, column: SampledColumn, kind: SampledColumn) -> Iterator[Proposal]:
    cost, named = sample.cost(2, 1), kind.common(1)
    wrong = {state: kind.count_by_level(column.present != state) for state in (True, False)}
    settled = {
        state: [code for code in named if wrong[state][code] <= FEW_EXCEPTIONS * kind.counts[code]]
        for state in (True, False)
    }
    for state, codes in sorted(settled.items(), key=lambda item: len(item[1])):
        chance = float(wrong[state].sum() / kind.filled)
        nats = evidence(int(kind.counts[codes].sum()), wrong[state][codes].sum(), chance)
        complete = len(settled[True]) + len(settled[False]) == len(kind.levels) and len(codes) <= FEW_LEVELS
        if complete and convincing(nats, cost):
            text = f"({column.symbol} {_IS[state]}) == ({kind.among(kind.levels[codes].tolist())})"
            yield Proposal(text, "presence", column.cell, cost)
            return
        codes = [code for code in codes if _holds(kind.counts[code], wrong[state][code], chance, cost)]
        if codes:
            unless = kind.among(kind.levels[codes].tolist(), negated=True)
            yield Proposal(f"{unless} or {column.symbol} {_IS[state]}", "presence", column.cell, cost)


def _share(column: SampledColumn, present: bool) -> float:
    share = column.filled / len(column.values)
    return share if present else 1 - share


def _holds(trials: int, exceptions: int, chance: float, cost: float) -> bool:
    rare = exceptions <= FEW_EXCEPTIONS * chance * trials
    return rare and chance >= _LEAST_CHANCE and convincing(evidence(trials, exceptions, chance), cost)
