"""The examples in the manual's page on networks run as they stand."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.tools import ROOT, succeed


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """Gives all the page's code in one language, and moves to a folder that looks like a clone."""
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    monkeypatch.chdir(tmp_path)
    page = Path("docs/networks.md").read_text("utf-8")
    return lambda language: "".join(re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL))


def test_the_commands(examples, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    output = succeed("bash", "-ec", examples("sh"), cwd=None).stdout
    assert "of 20 resamples" in output
    assert json.loads(Path("orders.json").read_text())["status"] == "optimal"


def test_the_python(examples):
    names = {}
    exec(examples("python"), names)
    assert names["result"].status == names["later"].status == "optimal"
    assert names["later"].score >= names["result"].score


def test_the_error_has_the_name_that_the_page_gives_it():
    succeed(
        sys.executable, "-c", "import bn_batch; assert issubclass(bn_batch.errors.InputError, ValueError)"
    )
