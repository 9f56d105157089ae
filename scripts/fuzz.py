"""Runs the readers' seeded trials for as long as asked, with numba checking every array access.

python scripts/fuzz.py [--seconds S] [--first-seed N] [TRIAL ...]
"""

import argparse
import faulthandler
import itertools
import os
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

HANG_SECONDS = 60
MOST_FAILURES = 3


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "trials", nargs="*", metavar="TRIAL", help="from tests/examples/fuzzing.py; default: all"
    )
    parser.add_argument("--seconds", type=float, default=60, help="for each kind of trial")
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        # numba's cache does not tell checked kernels from unchecked ones.
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=folder)
        sys.path.insert(0, str(Path(__file__).parents[1]))
        from tests.examples.fuzzing import TRIALS

        faulthandler.enable()
        for name in options.trials or TRIALS:
            failures, end = [], time.monotonic() + options.seconds
            for seed in itertools.count(options.first_seed):
                faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
                try:
                    TRIALS[name](random.Random(seed), Path(folder))
                except Exception:
                    traceback.print_exc(-4)
                    failures.append(seed)
                if time.monotonic() > end or len(failures) == MOST_FAILURES:
                    break
            print(f"{name}: seeds {options.first_seed} to {seed}, failed: {failures or 'none'}", flush=True)
            failed |= bool(failures)
    sys.exit(failed)


if __name__ == "__main__":
    main()
