"""Running commands and Python code as root or as an ordinary user."""

import contextlib
import ctypes
import dataclasses
import os
import pickle
import signal
import subprocess
import sys
import traceback

import pytest

PR_SET_DUMPABLE = 4


class ChildTraceback(Exception):
    """Where an exception was raised in a forked child."""


class ChildSkipped(Exception):
    """Stands in for pytest's own exception, which cannot be pickled."""


class Task:
    """A function running in a forked child."""

    def __init__(self, function):
        self._file = open(os.memfd_create("outcome"), "w+b", buffering=0)
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self._file.write(self._outcome(function))
                sys.stdout.flush()
            finally:
                os._exit(0)

    @staticmethod
    def _outcome(function):
        try:
            return pickle.dumps((function(), None))
        except pytest.skip.Exception as skip:
            return pickle.dumps((ChildSkipped(skip.msg), None))
        except BaseException as error:
            trace = traceback.format_exc()
            try:
                return pickle.dumps((pickle.loads(pickle.dumps(error)), trace))
            except Exception:
                return pickle.dumps((AssertionError(repr(error)), trace))

    def _reap(self):
        _, status = os.waitpid(self.pid, 0)
        with self._file:
            self._file.seek(0)
            return self._file.read(), os.waitstatus_to_exitcode(status)

    @staticmethod
    def _unpack(outcome, status):
        assert outcome, f"the child ended with status {status}"
        value, trace = pickle.loads(outcome)
        if isinstance(value, ChildSkipped):
            pytest.skip(str(value))
        if trace:
            raise value from ChildTraceback(trace)
        return value

    def result(self):
        """Waits for the function. Returns what it returned, or raises what it raised."""
        return self._unpack(*self._reap())

    def kill(self):
        """Ends the function. If it had already failed or crashed, raises as result() does."""
        if self._file.closed:
            return
        os.kill(self.pid, signal.SIGKILL)
        outcome, status = self._reap()
        if outcome or status != -signal.SIGKILL:
            self._unpack(outcome, status)


@dataclasses.dataclass(frozen=True)
class Actor:
    name: str
    uid: int
    gid: int
    groups: tuple = ()

    def environment(self):
        variables = dict(os.environ, USER=self.name, LOGNAME=self.name)
        if self.name == "tester":
            variables.update(HOME="/run/test-host/home", XDG_RUNTIME_DIR=f"/run/user/{self.uid}")
        return variables

    def _process_options(self, options):
        options["env"] = {**self.environment(), **options.get("env", {})}
        options.setdefault("text", True)
        if options["text"]:
            options.setdefault("errors", "surrogateescape")
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return options

    def _command(self, command, cwd):
        # Only its owner can enter a user's mount, so the directory changes after the ids do.
        prefix = ["env", "-C", cwd] if cwd else []
        if os.getuid() != self.uid:
            groups = ",".join(map(str, self.groups))
            prefix = ["setpriv", f"--reuid={self.uid}", f"--regid={self.gid}",
                      f"--groups={groups}" if groups else "--clear-groups", *prefix]
        return [word if isinstance(word, bytes) else str(word) for word in (*prefix, *command)]

    def popen(self, *command, cwd=None, **options):
        """subprocess.Popen, in text mode. ENV adds to the environment."""
        return subprocess.Popen(self._command(command, cwd), **self._process_options(options))

    def run(self, *command, check=True, cwd=None, **options):
        """subprocess.run, as popen() and with the output captured. CHECK asserts success."""
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        done = subprocess.run(self._command(command, cwd), **self._process_options(options))
        assert not check or done.returncode == 0, \
            f"{command} ended with status {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def sh(self, script, **options):
        """Runs a shell script that stops at its first failure, and returns its output."""
        return self.run("sh", "-ec", script, **options).stdout

    def _start(self, function, arguments):
        def as_this_actor():
            os.environ.update(self.environment())
            if os.getuid() != self.uid:
                os.setgroups(self.groups)
                os.setgid(self.gid)
                os.setuid(self.uid)
                # Changing ids closed /proc/self to this process.
                ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)
            return function(*arguments)

        return Task(as_this_actor)

    def call(self, function, *arguments):
        """Calls FUNCTION in a forked child. Its result or exception comes back; nothing else does.
        """
        return self._start(function, arguments).result()

    @contextlib.contextmanager
    def background(self, function, *arguments):
        """Yields a Task that runs FUNCTION, and kills it at the end unless it was waited for.

        If FUNCTION has failed by then, so does the block.
        """
        task = self._start(function, arguments)
        try:
            yield task
        finally:
            task.kill()


ROOT = Actor("root", 0, 0)
USER = Actor("tester", 1500, 1500)
