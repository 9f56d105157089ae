"""Columns whose value is decided by one other column, or by two."""

import itertools
from collections.abc import Iterator, Sequence, Set

import numpy as np

from stream_acq.records.proposal import FEW_EXCEPTIONS, MOST_EXCEPTIONS, Proposal
from stream_acq.records.sample import RecordSample, SampledColumn, convincing, evidence

MOST_PAIRED = 24  # columns that are tried two at a time
_MOST_PAIR_RULES = 3
_GLANCE = 256  # repeats of a key that show which columns it may decide
_PAIR_ROWS, _PAIR_LEVELS = 2048, 180  # so that the codes of two columns fit one short integer
_LEAST_CHANCE = 0.1
_LEAST_CHANGES = 6  # of a sorted column; fewer may fall between two keys by luck


def can_be_key(column: SampledColumn) -> bool:
    """Rows hold long integers rounded, so equal ones may have differed."""
    return column.variable.kind != "real" and not column.variable.is_long and len(column.levels) > 1


def dependencies(
    sample: RecordSample, formulas: Sequence[Set[int]]
) -> tuple[list[Proposal], dict[int, set[int]]]:
    """The fewest dependencies from which the others follow, and the cells that each cell decides.

    `formulas` are the cells of each identity, which says more than a dependency among them would.
    """
    columns = [c for c in sample.columns if c.spread >= _LEAST_CHANCE and not c.variable.is_long]
    if len(columns) < 2:
        return [], {}
    codes = np.stack([column.codes for column in columns], axis=1)
    keys = [column for column in sample.columns if can_be_key(column)]
    differing = {key: _differing(key.codes, codes) for key in keys}
    found = {}
    for key in keys:
        for value in itertools.compress(columns, differing[key] <= 3 * MOST_EXCEPTIONS):
            clause = key.variable.kind == value.variable.kind == "bool"
            if (
                value is not key
                and not clause
                and (chance := _chance(sample, key.codes, value, sample.cost(2)))
            ):
                found[key, value] = chance
    decided = {key.cell: {value.cell for value in _reached(key, found)} for key in keys}
    singles = [((key,), value, found[key, value]) for key, value in _cover(list(found))]
    pairs = _by_pairs(sample, columns, codes, differing, formulas)
    proposals = []
    for parts, value, chance in (*singles, *pairs):
        if not any({column.cell for column in (*parts, value)} <= cells for cells in formulas):
            symbols = parts[0].symbol if len(parts) == 1 else f"[{', '.join(part.symbol for part in parts)}]"
            text, cost = f"decides({symbols}, {value.symbol})", sample.cost(len(parts) + 1)
            proposals.append(Proposal(text, "dependency", value.cell, cost, chance=chance))
    return proposals, decided


def repeats(key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose key came before, and where each last did."""
    order = np.argsort(key, kind="stable")
    ordered = key[order]
    again = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0))
    return order[again + 1], order[again]


def paired(first: SampledColumn, second: SampledColumn, rows: int | None = None) -> np.ndarray:
    """Codes for the two together, in so many of the first rows."""
    high, low = first.codes[:rows].astype(np.int32), second.codes[:rows]
    return np.where((high | low) >= 0, high * len(second.levels) + low, -1)


def _differing(key: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Roughly how often each column differs between rows with the same key."""
    later, earlier = (codes.take(rows[:: len(rows) // _GLANCE + 1], axis=0) for rows in repeats(key))
    tried = (later | earlier) >= 0
    differing, trials = (flags.sum(axis=0, dtype=np.int16) for flags in (tried & (later != earlier), tried))
    return (differing + 0.1) / (trials + 0.1)


def _minorities(key: np.ndarray, value: np.ndarray) -> tuple[int, int, int]:
    """The trials, the rows without their key's commonest value, and those among them that are no slips."""
    pairs, counts = np.unique(
        (key.astype(np.int64) << 16 | value)[(key >= 0) & (value >= 0)], return_counts=True
    )
    if not len(pairs):
        return 0, 0, 0
    opens_key = np.append(True, pairs[1:] >> 16 != pairs[:-1] >> 16)
    starts, places = np.flatnonzero(opens_key), np.cumsum(opens_key) - 1
    most, totals = np.maximum.reduceat(counts, starts), np.add.reduceat(counts, starts)
    regular = (
        counts[(counts >= 3) & (counts * 10 >= totals[places])].sum()
        - most[(most >= 3) & (most * 10 >= totals)].sum()
    )
    return int(totals.sum() - len(totals)), int(totals.sum() - most.sum()), int(regular)


def _chance(sample: RecordSample, key: np.ndarray, value: SampledColumn, cost: float) -> float:
    """How often a repeated key would come with another value by chance; 0 if it does not decide the value."""
    trials, exceptions, regular = _minorities(key, value.codes)
    dense = trials >= sample.size / 2
    if (
        exceptions >= trials * (MOST_EXCEPTIONS if dense else FEW_EXCEPTIONS)
        or regular > trials * FEW_EXCEPTIONS / 3
    ):
        return 0.0
    tried = np.flatnonzero((key >= 0) & value.present)
    key, codes = key[tried], value.codes[tried]
    chance = _minorities(key, codes[sample.shuffle[sample.shuffle < len(codes)]])[1] / trials
    lucky = chance
    if value.in_runs:
        # Neighbours agree whatever their key, so the decoys keep the runs and only move them.
        moved = [_minorities(key, np.roll(codes, len(codes) // part + 1))[1] for part in (3, 7, 11)]
        lucky = min(chance, sum(moved) / len(moved) / trials)
        lucky *= np.count_nonzero(np.diff(codes)) >= _LEAST_CHANGES
    rare = chance >= _LEAST_CHANCE and exceptions <= trials * lucky / 3
    return chance if rare and convincing(evidence(trials, exceptions, lucky), cost) else 0.0


Arrow = tuple[SampledColumn, SampledColumn]


def _reached(start: SampledColumn, arrows: Set[Arrow] | dict[Arrow, float]) -> set[SampledColumn]:
    reached: set[SampledColumn] = set()
    latest = {start}
    while latest := {value for key, value in arrows if key in latest} - reached:
        reached |= latest
    return reached


def _cover(arrows: list[Arrow]) -> list[Arrow]:
    """Without those that chains give. The first of columns that decide each other speaks for all."""
    kept = set(arrows)
    reached = {column: _reached(column, kept) for column in {column for arrow in arrows for column in arrow}}
    first = {c: min([c.cell, *(other.cell for other in reached[c] if c in reached[other])]) for c in reached}

    def indirect(arrow: Arrow) -> int:
        return sum(first[column] != column.cell for column in arrow) - (first[arrow[0]] == first[arrow[1]])

    for key, value in sorted(arrows, key=indirect)[::-1]:
        if value in _reached(key, kept - {(key, value)}):
            kept.remove((key, value))
    return [arrow for arrow in arrows if arrow in kept]


def _by_pairs(
    sample: RecordSample,
    columns: list[SampledColumn],
    codes: np.ndarray,
    differing: dict[SampledColumn, np.ndarray],
    formulas: Sequence[Set[int]],
) -> Iterator[tuple[tuple[SampledColumn, ...], SampledColumn, float]]:
    """Price lists and tables of distances: with keys that keep coming, and better than either alone."""
    keys = [key for key in differing if len(key.levels) <= _PAIR_LEVELS]
    keys = [key for key in keys if not (key.in_runs or key.variable.is_time)][:MOST_PAIRED]
    keys.sort(key=lambda key: key.is_number)
    varied = np.array([column.spread > 0.6 and not column.in_runs for column in columns])
    given: set[SampledColumn] = set()
    for first, second in sorted(itertools.combinations(keys, 2), key=lambda pair: pair[1].is_number):
        alone = np.minimum(differing[first], differing[second])
        open_ = np.flatnonzero(varied & (alone >= 2 * _LEAST_CHANCE))
        if not len(open_) or given & {first, second}:
            continue
        glance = _differing(paired(first, second, _PAIR_ROWS).astype(np.int16), codes)
        for place in open_[glance[open_] <= 2 * FEW_EXCEPTIONS]:
            value = columns[place]
            trials, exceptions, _ = _minorities(paired(first, second), value.codes)
            known = any({first.cell, second.cell, value.cell} <= cells for cells in formulas)
            if value in given or known or trials < sample.size / 2 or exceptions > trials * FEW_EXCEPTIONS:
                continue
            if len(given) < _MOST_PAIR_RULES and convincing(
                evidence(trials, exceptions, alone[place]), sample.cost(3)
            ):
                given.add(value)
                yield tuple(sorted((first, second), key=lambda key: key.cell)), value, float(alone[place])
