"""Keeps a short run short. These settings hold for the whole process, so only commands apply them."""

import atexit
import gc
import os
from contextlib import AbstractContextManager

from stream_acq.cli import terminal


def tune_process() -> None:
    """To be called before NumPy is imported."""
    from stream_acq.service.memory import keep_freed_buffers

    # Importing numba makes a million lasting objects, which the collector would walk again and again.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # The matrices here are small, so BLAS's threads would only spin beside those that have work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    keep_freed_buffers()


def announcing_compiles() -> AbstractContextManager[None]:
    from bn_batch.common import compiling

    return compiling.announcing_compiles(terminal.say)
