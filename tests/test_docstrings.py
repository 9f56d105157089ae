"""The examples in docstrings run."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PATHS = [*ROOT.glob("stream_acq/**/*.py"), *ROOT.glob("bn_batch/**/*.py")]
MODULES = [".".join(p.relative_to(ROOT).with_suffix("").parts) for p in PATHS if b">>> " in p.read_bytes()]


@pytest.mark.parametrize("name", sorted(MODULES))
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(name.removesuffix(".__init__")))
    assert attempted and not failed
