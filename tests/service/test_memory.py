"""A child's memory is bounded, since Kubernetes would end the whole container."""

import sys

import pytest

from stream_acq.service.memory import free_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the limits")
GIB = 1 << 30
IN_A_SMALL_CONTAINER = """
from stream_acq.cli import main
from stream_acq.service import jobs
jobs.free_memory = lambda: 20 << 20
main()
"""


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


@pytest.mark.parametrize(
    ("options", "allowed"), [([], 10), (["--network-memory", 7], 7)], ids=["by default", "as given"]
)
def test_a_network_run_that_outgrows_its_memory_fails_alone(stream, options, allowed):
    stream.send_latin(300)
    command = [sys.executable, "-c", IN_A_SMALL_CONTAINER]
    service = stream.serve("--network-every", 0.1, *options, command=command).counted(300)
    service.until(lambda: f"needs more than the {allowed} MiB" in service.log, "a failure")
    stream.send_latin(100, seed=1)
    assert service.counted(400).metric("bn_batch_failures_total")
    assert not stream.read("networks")
