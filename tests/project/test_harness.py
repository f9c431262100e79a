"""The harness must not let a test pass that has lost a part."""

import os
import signal

import pytest

from harness import ROOT, is_running, wait_for

pytestmark = pytest.mark.once


def run_to_its_end(function):
    with ROOT.background(function) as task:
        wait_for(lambda: not is_running(task.pid))


def test_an_exception_in_the_background_fails_the_test():
    with pytest.raises(FileNotFoundError):
        run_to_its_end(lambda: os.stat("/absent"))


def test_a_crash_in_the_background_fails_the_test():
    with pytest.raises(AssertionError, match=f"status -{signal.SIGTERM:d}"):
        run_to_its_end(lambda: signal.raise_signal(signal.SIGTERM))


def test_what_still_runs_in_the_background_is_ended_quietly():
    with ROOT.background(signal.pause) as task:
        assert is_running(task.pid)
    assert not is_running(task.pid)
