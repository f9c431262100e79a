"""Which of the collected tests a variant runs."""

import os
import random

from .actors import USER
from .environment import EXTRA_ARGUMENTS, PROGRAM, SEED


def _repeats_the_plain_variant(item):
    """Whether the extra arguments change nothing for ITEM."""
    if EXTRA_ARGUMENTS == ["--passthrough"]:  # The kernel grants it to root alone.
        return hasattr(item, "callspec") and item.callspec.params.get("actor") == USER
    own = item.get_closest_marker("wsfs")
    return (len(EXTRA_ARGUMENTS) == 2 and EXTRA_ARGUMENTS[0] == "--cache"
            and "ws" in item.fixturenames and own is not None and "--cache" in own.args)


def _sample(items):
    """One case of each test that takes `scratch`. The seed says which."""
    cases = {}
    for item in items:
        key = item.nodeid.partition("[")[0] if "scratch" in item.fixturenames else item.nodeid
        cases.setdefault(key, []).append(item)
    return [random.Random(f"{SEED} {key}").choice(group) for key, group in cases.items()]


def select(items):
    unfit = "dynamic" if PROGRAM.name == "wsfs-static" else "static_only"
    items = [item for item in items
             if not item.get_closest_marker(unfit) and not _repeats_the_plain_variant(item)]
    if os.environ.get("WSFS_TEST_SAMPLE"):
        items = _sample(items)
    number, count = map(int, os.environ.get("WSFS_TEST_SHARD", "1/1").split("/"))
    return items[number - 1::count]
