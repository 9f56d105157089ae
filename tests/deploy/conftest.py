import pytest

from tests.service.harness import Stream
from tests.tools import ROOT


@pytest.fixture
def ward(bootstrap, tmp_path, unique_name):
    """The Compose stack's problem, under a name of its own."""
    text = (ROOT / "deploy/roster.toml").read_text().replace("{", "{{").replace("}", "}}")
    with Stream(bootstrap, tmp_path, unique_name, text.replace('"roster"', '"{name}"')) as stream:
        yield stream
