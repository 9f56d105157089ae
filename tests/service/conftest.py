import pytest

from tests.service.harness import Stream


@pytest.fixture
def stream(bootstrap, tmp_path, unique_name):
    """Latin squares of side 4 under the rule `counts`, on one partition."""
    with Stream(bootstrap, tmp_path, unique_name) as stream:
        yield stream
