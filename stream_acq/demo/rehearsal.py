"""Compiles the network solver's kernels on another core, while the story's first chapters run."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rehearsing() -> Iterator[subprocess.Popen[bytes]]:
    """The process only fills the kernel cache, so its failure would cost time and nothing else."""
    # In a session of its own, so that Ctrl-C reaches only the demo.
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _rehearse() -> None:
    import numpy as np

    import bn_batch
    from stream_acq.generators import benchmark

    rosters = benchmark("roster").solutions(400, np.random.default_rng(0))
    bn_batch.learn(rosters, method="scip", time_limit=2)


if __name__ == "__main__":
    _rehearse()
