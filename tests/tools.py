"""Outside programs, which `.ci/install-tools` installs."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def tool(name):
    """Its path. A missing one skips the test, but fails it in CI."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{name} is not on PATH: see .ci/install-tools"
        )
    return path


def succeed(*command, **options):
    """Run a program, by default in the project's root, and give its output."""
    options = {"cwd": ROOT, "timeout": 600} | options
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()
