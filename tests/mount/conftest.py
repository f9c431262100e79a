"""Keeps these files apart from what earlier ones did with Podman."""

import os

import pytest

from harness import USER


@pytest.fixture(scope="module", autouse=True)
def podman_has_not_run():
    """Where it has, the user's mounts in a private mount namespace are refused."""
    if os.path.exists(f"/run/user/{USER.uid}/libpod/tmp/pause.pid"):
        USER.run("podman", "system", "migrate")
