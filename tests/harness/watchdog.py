"""Turns a hang into a failure."""

import contextlib
import faulthandler
import os
import signal
import sys
import threading

import pytest

from .mounts import processes


@contextlib.contextmanager
def watchdog(seconds):
    """After SECONDS, kills the processes that the block started, and fails it.

    A signal alone would not do: a request that a daemon has read ends only when that daemon does.
    """
    older = set(processes())
    expired = threading.Event()

    def expire():
        expired.set()
        faulthandler.dump_traceback(sys.__stderr__)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR2)
        for pid in set(processes()) - older:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    signal.signal(signal.SIGUSR2, lambda *_: pytest.fail(f"still running after {seconds} s"))
    timer = threading.Timer(seconds, expire)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
    assert not expired.is_set(), f"still running after {seconds} s"
