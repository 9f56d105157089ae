"""Kill the service at random and restart or kill its brokers, under load, and check exactly-once delivery."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.service.broker import Broker, Trio
from tests.service.faults import PARTITIONS, PROBLEM, losing, random_faults, restarting
from tests.service.harness import Stream


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--restarts", type=int, default=5, help="of the broker, or losses of one of three")
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=1)
    parser.add_argument("--port", type=int, help="the first of two for each broker (default: any)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=int, help="examples a second (default: 500, or 150 on three brokers)")
    options = vars(parser.parse_args())
    replicated = options.pop("brokers") == 3
    # Each ten examples bring a bad record, and the service under test publishes seven to a transaction.
    # So 500 a second need over seven transactions a second, which three brokers on a busy machine miss.
    options["rate"] = options["rate"] or (150 if replicated else 500)
    with (
        tempfile.TemporaryDirectory() as folder,
        (Trio if replicated else Broker)(Path(folder, "kafka"), options.pop("port")) as kafka,
        Stream(kafka.address, Path(folder), "faults", PROBLEM, PARTITIONS) as stream,
    ):
        outage = losing(kafka, stream) if replicated else lambda: restarting(kafka)
        counts = random_faults(stream, outage, report=lambda text: print(text, file=sys.stderr), **options)
    print("Exactly once: {:,} examples, {:,} events, {:,} dead letters, {:,} violations.".format(*counts))


if __name__ == "__main__":
    main()
