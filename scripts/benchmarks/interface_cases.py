"""The tables that interfaces.py times: `count` rows, about `width` times as wide as the case's usual one."""

import numpy as np
import pyarrow as pa

from stream_acq.generators import benchmark

DISTINCT = 100_000  # far more than the rule `auto` remembers, so it skips none as a repeat
_DAYS, _SHIFTS = 56, np.array(["Early", "Early", "Day", "Late", "Night", "", ""])


def orders(count: int, width: int, seed: int) -> pa.Table:
    """Times, gaps, keys, lookups, sums and products, in groups of ten columns."""
    rng, columns = np.random.default_rng(seed), {}
    for group in range(width):
        placed = np.datetime64("2026-01-01", "s") + 60 * np.arange(count) + rng.integers(600, size=count)
        qty, cents, shop = (rng.integers(1, top, count) for top in (10, 10_000, 200))
        sent, tax = rng.random(count) < 0.8, rng.integers(500, size=count)
        made = {
            "id": np.char.add("A", rng.permutation(count).astype(str)),
            "placed": placed,
            "shipped": pa.array(placed + rng.integers(60, 90_000, count), mask=~sent),
            "status": np.where(sent, "shipped", "new"),
            "shop": np.char.add("S", shop.astype(str)),
            "region": np.char.add("R", (shop % 7).astype(str)),
            "qty": qty,
            "price": cents / 100,
            "tax": tax / 100,
            "total": (qty * cents + tax) / 100,
        }
        columns |= {f"{name}_{group}": values for name, values in made.items()}
    return pa.table(columns)


def rosters(count: int, width: int, seed: int) -> pa.Table:
    """Schedules of eight weeks, one for each ward, which are wider by having more nurses."""
    rng, nurses = np.random.default_rng(seed), 14 * width
    wards = max(1, count // (nurses * _DAYS * 5 // 7))
    ward, day, nurse = np.indices((wards, _DAYS, nurses)).reshape(3, -1)
    turns = rng.permuted(np.tile(np.arange(nurses), (wards, 1)), axis=1)
    shift = _SHIFTS[(day + turns[ward, nurse]) % 7]
    names = {"ward": np.char.add("W", ward.astype(str)), "nurse": np.char.add("N", nurse.astype(str))}
    return pa.table(names | {"date": np.datetime64("2026-03-02") + day, "shift": shift}).filter(shift != "")


def golomb(count: int, width: int, seed: int) -> pa.Table:
    """Rulers have at most 27 marks, so the wide one is only about twice as wide."""
    chosen = benchmark("golomb", seed=seed, marks=min(27, 12 * width))
    rows, labels = chosen.examples(min(count, DISTINCT), seed=seed)
    columns = {cell.name: rows[:, place] for place, cell in enumerate(chosen.problem.cells)}
    return pa.table(columns | {"solution": labels}).take(np.arange(count) % len(labels))


CASES = {case.__name__: case for case in (orders, rosters, golomb)}
