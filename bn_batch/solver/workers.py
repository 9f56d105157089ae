"""Threads for the kernels, which release the GIL. No result depends on how many there are."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numba

from bn_batch.scores.interface import Scorer


class Workers:
    def __init__(self, scorer: Scorer | None, threads: int | None = 1) -> None:
        threads = threads or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        self.work = 0.0
        """Roughly the nanoseconds that one thread would have spent so far."""
        self._scorer, self._own = scorer, threading.local()
        self._executor = ThreadPoolExecutor(threads, "bn-batch") if threads > 1 else None

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)

    def map[Item, Answer](self, task: Callable[[Item], Answer], items: Sequence[Item]) -> Iterable[Answer]:
        """In order. Tasks that have not begun are dropped with the iterator."""
        return (
            map(task, items) if self._executor is None or len(items) < 2 else self._executor.map(task, items)
        )

    def score[Item, Answer](
        self, task: Callable[[Scorer, Item], Answer], items: Sequence[Item], in_turn: bool = False
    ) -> Iterator[Answer]:
        """As `map`, with the thread's own scorer. A task's work counts once its answer is taken."""

        def run(item: Item) -> tuple[Answer, float]:
            if not hasattr(self._own, "scorer"):
                assert self._scorer is not None
                self._own.scorer = self._scorer.fork()
            scorer = self._own.scorer
            scorer.restart()
            return task(scorer, item), float(scorer.work[0])

        for answer, work in (map if in_turn else self.map)(run, items):
            self.work += work
            yield answer
