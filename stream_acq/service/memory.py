"""The allocator and the collector of a process that polls Kafka for long, and what memory is in use."""

import ctypes
import gc
import math
import platform
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_COLLECT_EVERY = 5  # seconds
# For cgroup v2 and v1: the controller, its folder, its limit, and the count of what cannot be evicted.
_CGROUPS = (("", "", "memory.max", "anon"), ("memory", "memory", "memory.limit_in_bytes", "total_rss"))


def tune_memory() -> None:
    # A poll makes thousands of short-lived objects, and each collection would walk numba's heap.
    gc.freeze()
    gc.set_threshold(100_000)
    threading.Thread(target=_keep_collecting, daemon=True).start()
    keep_freed_buffers()


def keep_freed_buffers() -> None:
    """glibc would give each batch's buffers back to the system, and fault them in again for the next.

    What it keeps instead, it keeps for each arena.
    """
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


def free_memory(root: Path = Path("/")) -> float:
    """Bytes left under the tightest limit, the container's or the machine's. Only Linux tells."""
    try:
        return min([1024 * _count(root / "proc/meminfo", "MemAvailable:"), *_left_in_cgroups(root)])
    except OSError:
        return math.inf


def memory_of(process: int) -> int:
    """The bytes that it holds, on Linux.

    A resource limit cannot stand in for watching this: it would count the gigabytes that Arrow and BLAS
    reserve and never touch.
    """
    try:
        return 1024 * _count(Path(f"/proc/{process}/status"), "RssAnon:")
    except OSError:
        return 0


def _left_in_cgroups(root: Path) -> Iterator[int]:
    for line in (root / "proc/self/cgroup").read_text("utf-8").splitlines():
        _, controllers, path = line.split(":", 2)
        for controller, folder, limit, used in _CGROUPS:
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents) if controller in controllers.split(",") else ():
                files = root / "sys/fs/cgroup" / folder / group
                with suppress(OSError, ValueError):  # outside the container, or with the limit "max"
                    yield max(0, int((files / limit).read_bytes()) - _count(files / "memory.stat", used))


def _count(path: Path, name: str) -> int:
    if not (found := re.search(rf"^{name}\s+(\d+)", path.read_text("utf-8"), re.MULTILINE)):
        raise OSError(f"{path} lacks {name}")
    return int(found[1])
