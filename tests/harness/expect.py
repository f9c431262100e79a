"""Ways to state what should happen."""

import contextlib
import errno
import os
import stat
import time
from pathlib import Path


def wait_for(condition, what=None, timeout=30):
    """Calls CONDITION until its result is true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.001
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return result


def outlast_the_timed_cache():
    """For a test of what happens when that second has passed. Others use wait_for()."""
    time.sleep(1.1)


@contextlib.contextmanager
def fails_with(*codes):
    """The block must raise an OSError with one of the errno values CODES."""
    expected = " or ".join(errno.errorcode[code] for code in codes)
    try:
        yield
    except OSError as error:
        assert error.errno in codes, f"expected {expected}, got {error}"
    else:
        raise AssertionError(f"expected {expected}, but it succeeded")


def _describe(path):
    info = path.lstat()
    content = None
    if stat.S_ISREG(info.st_mode):
        content = path.read_bytes()
    elif stat.S_ISLNK(info.st_mode):
        content = os.readlink(path)
    return (stat.filemode(info.st_mode), info.st_uid, info.st_gid, info.st_mtime_ns,
            info.st_ctime_ns, content)


def snapshot(root):
    """Everything about a tree but its access times, to compare before and after."""
    paths = [Path(root)]
    for parent, directories, files in os.walk(root):
        paths += (Path(parent, name) for name in directories + files)
    return {str(path.relative_to(root)): _describe(path) for path in paths}
