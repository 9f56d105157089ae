"""A cached kernel never outlives the source that it was compiled from."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import bn_batch.common

FILES = {
    "limits.py": "STEP = 1\n",
    "helpers.py": """from bn_batch.common.compiling import helper
from bn_batch.limits import STEP
@helper
def step(x): return x + STEP
""",
    "kernels.py": """from bn_batch.common.compiling import kernel
from bn_batch import helpers
@kernel
def run(x): return helpers.step(x)
""",
}


def test_a_change_to_an_inlined_helper_or_constant_compiles_again(tmp_path):
    package = tmp_path / "bn_batch"
    shutil.copytree(Path(bn_batch.common.__file__).parent, package / "common")
    for name, text in (FILES | {"__init__.py": ""}).items():
        (package / name).write_text(text)

    def run():
        program = "from bn_batch.kernels import run; print(run(1), sum(run.stats.cache_hits.values()))"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        command = [sys.executable, "-B", "-c", program]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(), run()] == [["2", "0"], ["2", "1"]]
    (package / "limits.py").write_text("STEP = 20\n")
    assert run() == ["21", "0"]
