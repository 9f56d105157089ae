"""The screen of a clause family on a CUDA device. Its survivors are those of the CPU kernel."""

from importlib import import_module
from typing import Any

import numba
import numpy as np

from bn_batch.common.errors import InputError
from stream_acq.bias.parts import Clauses
from stream_acq.sequential.screen_kernels import (
    GLANCED_OTHERS,
    GLANCED_SOLUTIONS,
    GLANCED_WORDS,
    ClauseScreen,
    passes,
)
from stream_acq.sequential.screen_triples import SIGNS, Triples, number_of, within_lead
from stream_acq.sequential.shard import owned
from stream_acq.sequential.simd import WORD

cuda: Any = import_module("numba.cuda")  # replaced by the package numba-cuda, where that is installed
_PREFIXES_AT_ONCE = 1 << 21
_THREADS, _BLOCKS = 256, 1 << 16
_QUEUED = SIGNS * _THREADS

if not cuda.is_available():
    raise InputError("no CUDA device can be used: install the extra `cuda`, or choose the device cpu")

_passes, _owned, _within_lead, _number_of = (
    cuda.jit(device=True)(function.py_func) for function in (passes, owned, within_lead, number_of)
)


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


@cuda.jit(device=True)
def _count_in_full(tables: Any, prefix: Any, literal: int, index: int, found: Any) -> None:
    """Lists the clause if it passes. `found[0]` counts the survivors after it."""
    masks, ends, by_a, by_d, most = tables
    r = _violations(masks, prefix, literal, 0, ends[0], most)
    if r <= most:
        a = _violations(masks, prefix, literal, ends[0], ends[1], len(by_a))
        d = _violations(masks, prefix, literal, ends[1], ends[2], len(by_d))
        if _passes(r, a, d, by_a, by_d):
            slot = cuda.atomic.add(found, 0, 1) + 1
            if slot < len(found):
                found[slot] = index


@cuda.jit
def _clauses(tables: Any, lead: int, shard: Any, prefixes: Any, spans: Any, found: Any) -> None:
    """A block takes a prefix, and its threads the last literals."""
    masks, others = tables[0], tables[1][0]
    for place in range(cuda.blockIdx.x, len(prefixes), cuda.gridDim.x):
        prefix, later, index = prefixes[place], spans[place, 0], spans[place, 1]
        for literal in range(later + cuda.threadIdx.x, masks.shape[1] - WORD, cuda.blockDim.x):
            if not _owned(index + literal - later, shard):
                continue
            if lead >= 0:
                allowed = lead + _violations(
                    masks, prefix, literal, others, others + GLANCED_OTHERS, WORD * GLANCED_OTHERS
                )
                if _violations(masks, prefix, literal, 0, GLANCED_SOLUTIONS, allowed) > allowed:
                    continue
            _count_in_full(tables, prefix, literal, index + literal - later, found)


@cuda.jit
def _triples(
    tables: Any, lead: int, shard: Any, triples: Any, variables: int, index: int, found: Any
) -> None:
    """A block takes two variables, and its threads the third.

    The few clauses that pass the glance are queued and dealt out again, so that they do not idle many warps.
    """
    glanced, singles, pairs = triples
    queue = cuda.shared.array(_QUEUED, numba.int32)
    queued = cuda.shared.array(1, numba.int32)
    thread, threads = cuda.threadIdx.x, cuda.blockDim.x
    i = cuda.blockIdx.y
    for j in range(i + 1 + cuda.blockIdx.x, variables - 1, cuda.gridDim.x):
        for first in range(j + 1, variables, threads):
            queued[0] = 0
            cuda.syncthreads()
            k = first + thread
            if k < variables:
                ijk = 0
                for word in range(GLANCED_WORDS):
                    count = numba.int64(cuda.popc(glanced[word, i] & glanced[word, j] & glanced[word, k]))
                    ijk += -count if word < GLANCED_SOLUTIONS else count
                hits = _within_lead(
                    lead, singles[i], singles[j], singles[k], pairs[i, j], pairs[i, k], pairs[j, k], ijk
                )
                for signs in range(SIGNS if hits else 0):
                    if hits >> signs & 1:
                        queue[cuda.atomic.add(queued, 0, 1)] = SIGNS * k + signs
            cuda.syncthreads()
            for place in range(thread, queued[0], threads):
                last, signs = queue[place] // SIGNS, queue[place] % SIGNS
                number = index + _number_of(variables, i, j, last, signs)
                if _owned(number, shard):
                    prefix = 2 * i + (signs >> 2), 2 * j + (signs >> 1 & 1)
                    _count_in_full(tables, prefix, 2 * last + (signs & 1), number, found)
            cuda.syncthreads()


def _on_device(screen: ClauseScreen) -> tuple[tuple, Any]:
    """The first arguments of both kernels, and their last."""
    arrays = (screen.masks.view(np.uint64), screen.ends, screen.most_by_a, screen.most_by_d)
    tables = (*map(cuda.to_device, arrays), int(max(screen.most_by_a.max(), screen.most_by_d.max())))
    found = cuda.device_array(screen.room + 2, np.int64)
    found[0] = 0
    return (tables, screen.lead, tuple(screen.shard)), found


def _listed(found: Any) -> np.ndarray:
    return found[: int(found[0]) + 1].copy_to_host()[1:]


def screen_clauses(screen: ClauseScreen, part: Clauses, index: int) -> np.ndarray:
    """The passing clauses of a part that starts at `index`; more than `screen.room` if there are too many."""
    places = np.arange(part.literals.size).reshape(part.literals.shape)
    prefixes = Clauses(part.family, places[:-1], part.arity - 1)
    shared, found = _on_device(screen)
    for first in range(0, prefixes.size if screen.room >= 0 else 0, _PREFIXES_AT_ONCE):
        numbers = np.arange(first, min(first + _PREFIXES_AT_ONCE, prefixes.size))
        codes = np.empty((len(numbers), prefixes.width), np.int32)
        prefixes.decode(numbers, codes)
        later = (codes[:, -1].astype(np.int64) // screen.choices + 1) * screen.choices
        ends = index + np.cumsum(places.size - later)
        spans, index = np.column_stack([later, ends - (places.size - later)]), int(ends[-1])
        launch = _clauses[min(len(numbers), _BLOCKS), min(places.size, _THREADS)]
        launch(*shared, cuda.to_device(codes[:, 1:].copy()), cuda.to_device(spans), found)
    return _listed(found)


def screen_triples(screen: ClauseScreen, triples: Triples, index: int) -> np.ndarray:
    """The same for clauses of three Booleans."""
    shared, found = _on_device(screen)
    variables = len(screen.by_literal) // 2
    if screen.room >= 0:
        arrays = tuple(map(cuda.to_device, (triples.masks.view(np.uint64), triples.singles, triples.pairs)))
        launch = _triples[(-(-variables // 16), variables), min(variables, _THREADS)]
        launch(*shared, arrays, variables, index, found)
    return _listed(found)
