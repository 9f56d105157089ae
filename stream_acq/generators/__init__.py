"""Seeded examples of problems whose true model is known."""

from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING, Any

from bn_batch.common.errors import InputError

if TYPE_CHECKING:
    from stream_acq.generators.base import Benchmark

# Imported on first use, so that `stream-acq generate --help` stays quick.
_HOMES = {
    "sudoku": ("squares", "Sudoku"),
    "latin": ("squares", "Latin"),
    "golomb": ("golomb", "Golomb"),
    "bandwidth": ("bandwidth", "Bandwidth"),
    "sat": ("sat", "Sat"),
    "roster": ("roster", "Roster"),
}
NAMES = tuple(_HOMES)
ORDERS = ("shuffled", "solutions-first", "non-solutions-first", "bursts")


def benchmark(name: str, *, seed: int = 0, **sizes: Any) -> Benchmark:
    """The instance of a problem that `seed` picks.

    >>> rows, labels = benchmark("latin", size=5).examples(100)
    >>> rows.shape, int(labels.sum())
    ((100, 25), 50)
    """
    if name not in _HOMES:
        raise InputError(f"unknown benchmark {name!r}: choose from {', '.join(NAMES)}")
    module, class_name = _HOMES[name]
    kind = getattr(import_module(f"{__name__}.{module}"), class_name)
    known = list(signature(kind).parameters)[1:]
    for size in sizes:
        if size not in known:
            raise InputError(f"{name} has no size {size!r}: it takes {', '.join(known) or 'none'}")
    return kind(seed, **sizes)
