"""The README's walks run as written, and print what it shows."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.harness import PlainStream, held, run, until

ROOT = Path(__file__).parent.parent
SECTIONS = dict(part.split("\n", 1) for part in (ROOT / "README.md").read_text("utf-8").split("\n## "))


def blocks(section, language):
    found = re.findall(r"```(\w*)\n(.*?)```", SECTIONS[section], re.DOTALL)
    return [text for kind, text in found if kind == language]


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    return tmp_path


@pytest.mark.parametrize("section", ["A table", "A roster"])
def test_a_walk_with_files(section, clone):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-ec", blocks(section, "sh")[-1]]
    output = subprocess.check_output(command, cwd=clone, env=os.environ | {"PATH": path}, text=True)
    assert set(blocks(section, "")[0].splitlines()) <= set(output.splitlines())


def test_the_walk_with_a_topic(bootstrap, clone, unique_name):
    (send,) = (line for line in blocks("A topic", "sh")[0].splitlines() if line.startswith("stream-acq send"))
    own = {"orders": unique_name, "127.0.0.1:9092": bootstrap}
    with PlainStream(bootstrap, clone, unique_name) as stream:
        stream.serve().ready()
        run(*(own.get(word, word) for word in shlex.split(send)[1:]), cwd=clone)
        until(lambda: "unique(id)" in held(stream.read("events")), "the key")


def test_the_walk_in_python(clone):
    output = subprocess.check_output([sys.executable, "-c", *blocks("From Python", "python")], cwd=clone)
    assert b"accept" in output
