"""Loads compiled kernels quickly. This holds for the whole process, so only commands ask for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import caching, event

# The releases whose source `_load_without_compiler` was checked against. Others load in their own way.
_CHECKED_NUMBA = [(0, 68)]


@contextmanager
def quick_kernels(say: Callable[[str], None]) -> Iterator[None]:
    """Load cached kernels quickly, and `say` so once if any has to be compiled."""

    class Announcer(event.Listener):
        said = False

        def on_start(self, event: event.Event) -> None:
            if not self.said:
                self.said = True
                say("Compiling kernels for this machine. They are kept for later runs.")

        def on_end(self, event: event.Event) -> None:
            pass

    usual = caching.Cache.load_overload
    if numba.version_info.short in _CHECKED_NUMBA:
        caching.Cache.load_overload = _load_without_compiler  # type: ignore[method-assign]
    try:
        with event.install_listener("numba:compile", Announcer()):
            yield
    finally:
        caching.Cache.load_overload = usual  # type: ignore[method-assign]


def _load_without_compiler(cache: Any, signature: Any, context: Any) -> Any:
    """numba imports all of its compiler, and SciPy, before it looks in the cache: a third of a short run.

    Machine code needs only the symbols that the runtime and `hashing` register. The compiler sets itself up
    when it is used.
    """
    import numba.cpython.hashing  # noqa: F401
    from numba.core.runtime import rtsys

    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)
