"""Keeps a short run short. These settings hold for the whole process, so only commands apply them."""

import atexit
import gc
from contextlib import AbstractContextManager

from stream_acq.cli import options


def collect_less() -> None:
    """Importing numba makes a million lasting objects, which the collector would walk again and again."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def announcing_compiles() -> AbstractContextManager[None]:
    from bn_batch.common import compiling

    return compiling.announcing_compiles(options.say)
