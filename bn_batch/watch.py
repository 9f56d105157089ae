"""Runs the solver in a thread, while the caller's thread minds the clock, Ctrl-C and progress."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

from numba.core import event

from bn_batch.solver.problem import Scoreboard

_TICK = 0.02
_SHARE_FOR_FINISHING = 0.04


class Standing(NamedTuple):
    """The score is -inf until there is a network, and the bound +inf until there is one."""

    seconds: float
    stage: str
    score: float
    bound: float
    proved_parents: int


class Stopwatch(event.Listener):
    """Elapsed time, less what numba spends inside one kind of event."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._counted, self._since = 0.0, time.perf_counter()

    @property
    def paused(self) -> bool:
        return self._depth > 0

    @property
    def seconds(self) -> float:
        with self._lock:
            return self._counted + (0.0 if self.paused else time.perf_counter() - self._since)

    def on_start(self, _event: Any) -> None:
        with self._lock:
            if not self.paused:
                self._counted += time.perf_counter() - self._since
            self._depth += 1

    def on_end(self, _event: Any) -> None:
        with self._lock:
            self._depth -= 1
            self._since = time.perf_counter()


def watched[T](
    task: Callable[[], T],
    status: Scoreboard,
    time_limit: float | None,
    progress: Callable[[Standing], None] | None,
) -> tuple[T, float, bool]:
    """The task's result, its seconds, and whether Ctrl-C cut it short.

    The limit leaves out compiling. The seconds also leave out loading compiled code. A second Ctrl-C, or
    one while compiling has yet to give a result, is raised at once.
    """
    limited, working = Stopwatch(), Stopwatch()
    future: Future[T] = Future()
    interrupted = False
    status.seconds_left = math.inf if time_limit is None else time_limit

    def work() -> None:
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    with (
        event.install_listener("numba:compile", limited),
        event.install_listener("numba:compiler_lock", working),
    ):
        threading.Thread(target=work, name="bn-batch", daemon=True).start()
        try:
            while not future.done():
                try:
                    wait([future], _TICK)
                    if progress is not None and not future.done():
                        stage = "compiling, on first use only" if limited.paused else status.stage
                        progress(
                            Standing(
                                working.seconds,
                                stage,
                                -status.cost,
                                -min(status.bound, status.cost),
                                status.proved_parents,
                            )
                        )
                except KeyboardInterrupt:
                    if interrupted or (limited.paused and math.isinf(status.bound)):
                        raise
                    interrupted = True
                if time_limit is not None:
                    status.seconds_left = time_limit * (1 - _SHARE_FOR_FINISHING) - limited.seconds
                if interrupted or status.seconds_left <= 0:
                    status.request_stop()
        finally:
            status.request_stop()
        return future.result(), working.seconds, interrupted
