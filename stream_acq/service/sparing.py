"""Warnings that may come by the million."""

import logging
import time

_SECONDS = 10.0


class Sparing:
    """Logs the first warning at once, and then at most one in ten seconds."""

    def __init__(self, log: logging.Logger) -> None:
        self._log, self._quiet_until = log, 0.0

    def __call__(self, message: str, *arguments: object) -> None:
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + _SECONDS
            self._log.warning(message, *arguments)
