"""A child's memory is bounded, since Kubernetes would end the whole container."""

import resource
import subprocess
import sys
from pathlib import Path

import pytest

from stream_acq.service.memory import free_memory
from tests.tools import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the limits")
GIB = 1 << 30


@pytest.mark.parametrize(
    ("groups", "files", "free"),
    [
        ("0::/", {"memory.max": 4 * GIB, "memory.stat": f"file 9\nanon {GIB}\nanon_thp 0"}, 3 * GIB),
        ("0::/", {"memory.max": "max", "memory.stat": "anon 0"}, 8 * GIB),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 2 * GIB, "a/memory.stat": "anon 0"}, 2 * GIB),
        (
            "5:cpu:/pod\n4:memory:/pod",
            {"memory/memory.limit_in_bytes": 2 * GIB, "memory/memory.stat": f"rss 1\ntotal_rss {GIB}"},
            GIB,
        ),
    ],
    ids=["container", "no limit", "limit on a parent", "cgroup v1"],
)
def test_free_memory_is_what_the_tightest_limit_leaves(tmp_path, groups, files, free):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files |= {"proc/self/cgroup": groups, "proc/meminfo": f"MemFree: 1 kB\nMemAvailable: {8 << 20} kB"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert free_memory(tmp_path) == free


def test_an_allocation_past_the_bound_fails():
    program = (
        "from stream_acq.service.memory import bound_memory; bound_memory(100 << 20); "
        "print(len(bytearray(50 << 20))); bytearray(150 << 20)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert done.stdout and done.stderr.endswith("MemoryError\n")


def test_a_network_run_is_bounded_by_default(stream):
    def bounds():
        """Of the service's children."""
        try:
            tasks = Path(f"/proc/{service.process.pid}/task").iterdir()
            children = " ".join((task / "children").read_text() for task in tasks).split()
            return {resource.prlimit(int(child), resource.RLIMIT_DATA)[0] for child in children}
        except OSError:
            return set()

    stream.send_latin(300)
    service = stream.serve("--network-every", 0.1, "--network-max-parents", 1).counted(300)
    (bound,) = service.until(lambda: bounds() - {resource.RLIM_INFINITY}, "a bounded child")
    assert bound < free_memory() * 0.75 + GIB


def test_a_network_run_that_outgrows_its_memory_fails_alone(stream):
    stream.send_latin(300)
    service = stream.serve("--network-every", 0.1, "--network-memory", 1).counted(300)
    service.until(lambda: "was allowed 1 MiB" in service.log, "a failure")
    stream.send_latin(100, seed=1)
    assert service.counted(400).metric("bn_batch_failures_total")
