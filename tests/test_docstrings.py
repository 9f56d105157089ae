"""What is public has a docstring and an example, and the examples run."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest

import bn_batch
import stream_acq
from stream_acq.bias.families.registry import FAMILIES

ROOT = Path(__file__).parent.parent
PATHS = [*ROOT.glob("stream_acq/**/*.py"), *ROOT.glob("bn_batch/**/*.py")]
MODULES = [".".join(p.relative_to(ROOT).with_suffix("").parts) for p in PATHS if b">>> " in p.read_bytes()]
MANUAL = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
EXPORTS = [(package, name) for package in (stream_acq, bn_batch) for name in package.__all__]
BROKER = "127.0.0.1:9092"


@pytest.mark.parametrize("name", sorted(MODULES))
def test_examples(name, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner()
    with mock.patch.dict(FAMILIES):
        for test in doctest.DocTestFinder().find(import_module(name.removesuffix(".__init__"))):
            for example in (example for example in test.examples if BROKER in example.source):
                example.source = example.source.replace(BROKER, request.getfixturevalue("bootstrap"))
            runner.run(test)
    assert runner.tries and not runner.failures


@pytest.mark.parametrize(("package", "name"), EXPORTS, ids=[name for _, name in EXPORTS])
def test_each_export_and_each_method_in_the_manual_has_an_example(package, name):
    export = getattr(package, name)
    assert not callable(export) or ">>> " in export.__doc__
    methods = {
        own: getattr(export, own).__doc__
        for own in (vars(export) if inspect.isclass(export) else ())
        if not own.startswith("_") and inspect.isroutine(getattr(export, own))
    }
    assert [own for own, text in methods.items() if not text] == []
    examples = "".join([export.__doc__, *methods.values()])
    named = [own for own in methods if re.search(rf"[.`]{own}\(", MANUAL)]
    assert [own for own in named if f".{own}(" not in examples] == []
