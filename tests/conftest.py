"""A real Apache Kafka for the tests that need one."""

import os
import uuid

import pytest

from tests.service.broker import started_or_skipped


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """A broker of the tests' own, which they may restart."""
    yield from started_or_skipped(tmp_path_factory.mktemp("kafka"))


@pytest.fixture(scope="session")
def bootstrap(request):
    """The address in KAFKA_BOOTSTRAP, or else that of `broker`."""
    return os.environ.get("KAFKA_BOOTSTRAP") or request.getfixturevalue("broker").address


@pytest.fixture
def unique_name():
    """A problem name whose topics no other test or earlier run has used."""
    return f"test-{uuid.uuid4().hex[:12]}"
