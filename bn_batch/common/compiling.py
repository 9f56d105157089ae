"""How kernels are compiled and kept on the disk, and the instructions that numba lacks."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import extending, types
from numba.core import event
from numpy.typing import NDArray

Array = NDArray[Any]
Decorator = Callable[[Callable[..., Any]], Any]

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from ((?:bn_batch|stream_acq)[\w.]*) import (\([^)]*|.*)", re.MULTILINE)

# Without reference counting, passing arrays is free; such code cannot allocate.
_UNCOUNTED: Any = {"_nrt": False, "error_model": "numpy"}
INNER_OPTIONS: Any = _UNCOUNTED | {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}

_njit: Any = numba.njit  # numba's stubs lack these options, and mistype intrinsics
intrinsic: Decorator = extending.intrinsic
inner: Decorator = _njit(**INNER_OPTIONS)
inline: Decorator = _njit(forceinline=True, **INNER_OPTIONS)  # by LLVM
helper: Decorator = _njit(inline="always", **_UNCOUNTED)  # by numba, before types are inferred


def _cached(**options: Any) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        # numba checks a cached kernel against its own file alone, not against the helpers and constants that
        # it inlines. It files the kernel under this name, so any change to those gives it a new entry.
        function.__qualname__ += f"_{_digest(function.__module__)}"
        return _njit(cache=True, nogil=True, no_cfunc_wrapper=True, **options)(function)

    return decorate


kernel = _cached(error_model="numpy")
lean_kernel = _cached(**_UNCOUNTED)  # allocates nothing


@cache
def _digest(module: str) -> str:
    """Of a module's source, and that of all it imports from this project."""
    reached, waiting = set(), {module}
    while waiting:
        reached |= waiting
        waiting = {other for name in waiting for other in _imports(name)} - reached
    return hashlib.sha256(b"".join(map(_source, sorted(reached)))).hexdigest()[:12]


@cache
def _source(module: str) -> bytes:
    """Empty for a name that is no module."""
    path = _ROOT.joinpath(*module.split("."))
    files = (path.with_suffix(".py"), path / "__init__.py")
    return b"".join(file.read_bytes() for file in files if file.is_file())


@cache
def _imports(module: str) -> list[str]:
    found = []
    for package, names in _IMPORT.findall(_source(module)):
        found.append(package.decode())
        if _ROOT.joinpath(*found[-1].split(".")).is_dir():
            found += [f"{package.decode()}.{name}" for name in re.findall(r"\w+", names.decode())]
    return found


@contextmanager
def announcing_compiles(say: Callable[[str], None]) -> Iterator[None]:
    """`say` so, once, if any kernel has to be compiled."""

    class Announcer(event.Listener):
        said = False

        def on_start(self, event: event.Event) -> None:
            if not self.said:
                self.said = True
                say("Compiling kernels for this machine. They are kept for later runs.")

        def on_end(self, event: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


@intrinsic
def popcount(_context: Any, word: Any) -> Any:
    return word(word), lambda _c, builder, _s, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_context: Any, word: Any) -> Any:
    """The place of the lowest set bit of a 64-bit word."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return types.int64(word), generate
