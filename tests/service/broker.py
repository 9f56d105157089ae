"""`scripts/kafka`, from Python."""

import os
import random
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "kafka"


def free_ports(count=1):
    """The first of `count` free ports in a row, below those that outgoing connections take."""
    while True:
        first = random.SystemRandom().randrange(20_000, 32_000)
        with ExitStack() as stack:
            try:
                for port in range(first, first + count):
                    stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            except OSError:
                continue
        return first


class Broker:
    def __init__(self, folder, port=None, java=False):
        self.folder, self.port = folder, port or free_ports(2)
        self.address = f"127.0.0.1:{self.port}"
        self._environment = os.environ | ({"KAFKA_ENGINE": "java"} if java else {})

    def __call__(self, action):
        command = [SCRIPT, action, self.folder, str(self.port)]
        subprocess.run(command, check=True, capture_output=True, text=True, env=self._environment)

    def __enter__(self):
        try:
            self("start")
        except BaseException:
            self("stop")
            raise
        return self

    def __exit__(self, *_):
        self("stop")


def started_or_skipped(folder, **options):
    """The body of a fixture. In CI, having no broker is a failure."""
    with ExitStack() as stack:
        try:
            broker = stack.enter_context(Broker(folder, **options))
        except subprocess.CalledProcessError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no Kafka broker: {error.stderr.strip()}")
        yield broker
