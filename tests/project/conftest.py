import pytest

from harness.machine import boot


@pytest.fixture
def machine(scratch):
    with boot(scratch) as booted:
        yield booted
