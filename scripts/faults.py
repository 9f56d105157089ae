"""Kill the service at random and restart its broker, under load, and check exactly-once delivery."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.service.broker import Broker
from tests.service.faults import PARTITIONS, PROBLEM, random_faults
from tests.service.harness import Stream


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--restarts", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "kafka")) as broker,
        Stream(broker.address, Path(folder), "faults", PROBLEM, PARTITIONS) as stream,
    ):
        counts = random_faults(stream, broker, report=lambda text: print(text, file=sys.stderr), **options)
    print("Exactly once: {:,} examples, {:,} events, {:,} dead letters.".format(*counts))


if __name__ == "__main__":
    main()
