"""Runs kernels, which release the GIL, on several threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba

_WORTH_A_THREAD = 80_000  # word operations; waking a thread costs about as much
_LONGEST_SLICE = 1 << 16


def default_threads() -> int:
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "kernel")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_all[Task, Result](
    function: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> list[Result]:
    """The results in the order of the tasks."""
    if threads == 1 or len(tasks) <= 1:
        return [function(task) for task in tasks]
    results: dict[int, Result] = {}
    waiting = iter(range(len(tasks)))

    def work() -> None:
        try:
            for place in waiting:
                results[place] = function(tasks[place])
        finally:
            list(waiting)  # after an error or Ctrl-C, leave the other threads nothing

    others = [_pool(threads - 1).submit(work) for _ in range(min(threads, len(tasks)) - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()
    return [results[place] for place in range(len(tasks))]


def run_sliced[Result](
    function: Callable[[slice], Result], count: int, words: int, threads: int
) -> list[Result]:
    """Call `function` on slices that cover `count` candidates, each of which costs `words` operations."""
    if count * (words + 4) <= _WORTH_A_THREAD:
        return [function(slice(None))]
    length = min(_LONGEST_SLICE, -(-count // threads))
    return run_all(function, [slice(start, start + length) for start in range(0, count, length)], threads)
