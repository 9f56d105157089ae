"""Settings of the allocator and the garbage collector, for a process that polls Kafka for a long time."""

import ctypes
import gc
import platform
import threading
import time

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_COLLECT_EVERY = 5  # seconds


def tune_memory() -> None:
    # A poll makes thousands of short-lived objects, and each collection would walk numba's heap.
    gc.freeze()
    gc.set_threshold(100_000)
    threading.Thread(target=_keep_collecting, daemon=True).start()
    # glibc would give each poll's buffers back to the system, and fault them in again for the next.
    # What it keeps instead, it keeps for each arena.
    if platform.libc_ver()[0] == "glibc":
        for parameter, size in (
            (_M_MMAP_THRESHOLD, 16 << 20),
            (_M_TRIM_THRESHOLD, 64 << 20),
            (_M_ARENA_MAX, 1),
        ):
            ctypes.CDLL(None).mallopt(parameter, size)


def _keep_collecting() -> None:
    """The client leaves the socket of each failed connection to the collector."""
    while True:
        time.sleep(_COLLECT_EVERY)
        gc.collect(1)
