"""The screen of a clause family on a CUDA device. Its survivors are those of the CPU kernel."""

from importlib import import_module
from typing import Any

import numba
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.bias.parts import Clauses
from stream_acq.sequential.screen_kernels import GLANCED_OTHERS, GLANCED_SOLUTIONS, ClauseScreen, passes
from stream_acq.sequential.shard import owned
from stream_acq.sequential.simd import WORD

cuda: Any = import_module("numba.cuda")  # replaced by the package numba-cuda, where that is installed
_PREFIXES_AT_ONCE = 1 << 21
_THREADS, _BLOCKS = 256, 1 << 16

if not cuda.is_available():
    raise InputError("no CUDA device can be used: install the extra `cuda`, or choose the device cpu")

_passes = cuda.jit(device=True)(passes.py_func)
_owned = cuda.jit(device=True)(owned.py_func)


@cuda.jit(device=True)
def _violations(masks: Any, prefix: Any, literal: int, start: int, stop: int, enough: int) -> int:
    count = 0
    for word in range(start, stop):
        mask = masks[word, literal]
        for earlier in prefix:
            mask &= masks[word, earlier]
        count += numba.int64(cuda.popc(mask))
        if count > enough:
            break
    return count


@cuda.jit
def _screen(
    masks: Any,
    ends: Any,
    by_a: Any,
    by_d: Any,
    most: int,
    lead: int,
    shard: Any,
    prefixes: Any,
    spans: Any,
    found: Any,
) -> None:
    """A block takes a prefix, and its threads the last literals. `found[0]` counts the survivors after it."""
    for place in range(cuda.blockIdx.x, len(prefixes), cuda.gridDim.x):
        prefix, later, index = prefixes[place], spans[place, 0], spans[place, 1]
        for literal in range(later + cuda.threadIdx.x, masks.shape[1] - WORD, cuda.blockDim.x):
            if not _owned(index + literal - later, shard):
                continue
            if lead >= 0:
                allowed = lead + _violations(
                    masks, prefix, literal, ends[0], ends[0] + GLANCED_OTHERS, WORD * GLANCED_OTHERS
                )
                if _violations(masks, prefix, literal, 0, GLANCED_SOLUTIONS, allowed) > allowed:
                    continue
            r = _violations(masks, prefix, literal, 0, ends[0], most)
            if r > most:
                continue
            a = _violations(masks, prefix, literal, ends[0], ends[1], len(by_a))
            d = _violations(masks, prefix, literal, ends[1], ends[2], len(by_d))
            if _passes(r, a, d, by_a, by_d):
                slot = cuda.atomic.add(found, 0, 1) + 1
                if slot < len(found):
                    found[slot] = index + literal - later


def screen_clauses(screen: ClauseScreen, part: Clauses, index: int) -> np.ndarray:
    """The passing clauses of a part that starts at `index`; more than `screen.room` if there are too many."""
    places = np.arange(part.literals.size).reshape(part.literals.shape)
    prefixes = Clauses(part.family, places[:-1], part.arity - 1)
    tables = (screen.masks.view(np.uint64), screen.ends, screen.most_by_a, screen.most_by_d)
    shared = (
        *map(cuda.to_device, tables),
        int(max(screen.most_by_a.max(), screen.most_by_d.max())),
        screen.lead,
    )
    found = cuda.device_array(screen.room + 2, np.int64)
    found[0] = 0
    for first in range(0, prefixes.size if screen.room >= 0 else 0, _PREFIXES_AT_ONCE):
        numbers = np.arange(first, min(first + _PREFIXES_AT_ONCE, prefixes.size))
        codes = np.empty((len(numbers), prefixes.width), np.int32)
        prefixes.decode(numbers, codes)
        later = (codes[:, -1].astype(np.int64) // screen.choices + 1) * screen.choices
        ends = index + np.cumsum(places.size - later)
        spans, index = np.column_stack([later, ends - (places.size - later)]), int(ends[-1])
        launch = _screen[min(len(numbers), _BLOCKS), min(places.size, _THREADS)]
        launch(
            *shared, tuple(screen.shard), cuda.to_device(codes[:, 1:].copy()), cuda.to_device(spans), found
        )
    return np.sort(found[: int(found[0]) + 1].copy_to_host()[1:])
