"""Provably optimal Bayesian networks by branch-price-and-cut.

The names below load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bn_batch.jkl import read_jkl
    from bn_batch.learning import learn
    from bn_batch.network import Network
    from bn_batch.options import FEW_VALUES, Tuning
    from bn_batch.result import Result
    from bn_batch.statistics import Statistics

__all__ = ["FEW_VALUES", "Network", "Result", "Statistics", "Tuning", "learn", "read_jkl"]

_MODULES = {
    "FEW_VALUES": "options",
    "Network": "network",
    "Result": "result",
    "Statistics": "statistics",
    "Tuning": "options",
    "learn": "learning",
    "read_jkl": "jkl",
}


def __getattr__(name: str) -> Any:
    if name in ("errors", "files"):
        return import_module(f"{__name__}.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
