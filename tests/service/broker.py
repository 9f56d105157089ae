"""`scripts/kafka`, from Python."""

import os
import random
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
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


class Trio:
    """Three brokers that replicate as a cluster in production does. The first has the ZooKeeper."""

    def __init__(self, folder, port=None, up=3):
        port, self._up = port or free_ports(6), up
        self.brokers = {node: Broker(folder / str(node), port + 2 * (node - 1), True) for node in (1, 2, 3)}
        self.address = ",".join(broker.address for broker in self.brokers.values())
        for node, broker in self.brokers.items():
            lines = [f"broker.id={node}", "min.insync.replicas=2", "transaction.state.log.min.isr=2"]
            lines += [f"{log}.replication.factor=3" for log in ("offsets.topic", "transaction.state.log")]
            lines += [f"zookeeper.connect=127.0.0.1:{port + 1}"] * (node > 1)
            broker.folder.mkdir(parents=True)
            (broker.folder / "extra.properties").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        try:
            self.start(self._up)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node, broker in reversed(self.brokers.items()):
            with suppress(OSError):
                self.kill(node)  # the last ones would wait for another to take their partitions
            broker("stop")

    def start(self, count=3):
        """Those that run are left alone."""
        for broker in list(self.brokers.values())[:count]:
            broker("start")

    def kill(self, node):
        pid_file = self.brokers[node].folder / "kafka.pid"
        os.kill(int(pid_file.read_text()), signal.SIGKILL)
        pid_file.unlink()


def started_or_skipped(folder, **options):
    """The body of a fixture. In CI, having no broker is a failure."""
    with ExitStack() as stack:
        try:
            broker = stack.enter_context(Broker(folder, **options))
        except subprocess.CalledProcessError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no Kafka broker: {error.stderr.strip()}")
        yield broker
