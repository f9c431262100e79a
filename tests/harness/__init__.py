"""What the tests share. The fixtures are in conftest.py; docs/testing.md lists the environment."""

from .actors import ROOT, USER, Actor
from .environment import (CHECKOUT, EXTRA_ARGUMENTS, SEED, WSFS, cache_mode, length, need,
                          need_programs, program)
from .expect import fails_with, snapshot, wait_for
from .images import make_image, podman_run
from .mounts import Mount, is_running, mount_entry, mounts_below
from .scratch import CANARY, Scratch

__all__ = [
    "Actor", "CANARY", "CHECKOUT", "EXTRA_ARGUMENTS", "Mount", "ROOT", "SEED", "Scratch", "USER",
    "WSFS", "cache_mode", "fails_with", "is_running", "length", "make_image", "mount_entry",
    "mounts_below", "need", "need_programs", "podman_run", "program", "snapshot", "wait_for",
]
