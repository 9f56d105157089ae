"""The Python examples in the manual's page on the bias run as they stand."""

import re
from pathlib import Path
from unittest import mock

from stream_acq.bias.families.registry import FAMILIES

PAGE = (Path(__file__).parents[2] / "docs" / "bias.md").read_text(encoding="utf-8")


def test_every_family_and_option_is_described():
    for name, family in FAMILIES.items():
        assert all(f"`{word}`" in PAGE for word in (name, *family.options))


def test_the_examples_run(capsys):
    with mock.patch.dict(FAMILIES):
        for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
            exec(example, {})
    learned, target = capsys.readouterr().out.splitlines()
    assert f"# {learned}" in PAGE
    assert target.endswith(" True")
