"""Random runs, with the host's edits among them, are undone: also after a kill (G7)."""

import collections
import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import ROOT, SEED, WSFS, is_running, length, need_programs, wait_for
from harness.random_edits import Editor

TOKEN = re.compile(rb"<host edit \d+>")
WRITING = ["create", "overwrite", "append", "replace"]
OTHERS = ["remove", "rename", "mkdir", "chmod", "set_xattr"]
# A store to a mapping is SIGBUS if the file has been truncated, or the daemon killed.
UNMAPPED = [kind for kind in Editor.ALL if kind != "store"]

# How long a change that a kill has cut short is taken to have lasted.
CHANGE_SECONDS = 0.3

Run = collections.namedtuple("Run", "id before after edits replaced", defaults=[frozenset()])


class HostEditor(Editor):
    """Each write is a token of its own."""

    count = 0

    def data(self):
        self.count += 1
        return b"<host edit %d>" % self.count + b"." * self.rng.choice([0, 9, 70_000])


class RunEditor(Editor):
    def copy_source(self):
        """A copy of a token would pass for the host's work."""
        path = self.file()
        if TOKEN.search(path.read_bytes()):
            raise FileNotFoundError
        return path


def tokens_in(tree, paths=None):
    contents = [file.content for path, file in tree.items() if paths is None or path in paths]
    return {token for content in contents if isinstance(content, bytes)
            for token in TOKEN.findall(content)}


def differing(one, other):
    """The paths that differ in anything but their files' other names."""
    return {path for path in {*one, *other} if one.get(path, [])[:3] != other.get(path, [])[:3]}


def with_other_names(paths, *trees):
    return paths.union(*(tree[path].names for tree in trees for path in paths if path in tree))


def plant(journal, rng):
    journal.host("chmod -R u+rwx .; find . -mindepth 1 -delete")
    planter = Editor(rng, journal.source, journal.source)
    planter.edit(rng.randrange(25), Editor.GROWING)
    if rng.random() < 0.1:
        planter.edit(1, ["enlarge"])


class Sequence:
    def __init__(self, journal, seed, counts):
        self.journal, self.seed, self.counts = journal, seed, counts
        self.rng = random.Random(seed)
        self.host = HostEditor(self.rng, journal.source, journal.source)
        self.history = self.host.done
        self.host_edits = 0
        self.superseded = set()  # the tokens that the host itself has overwritten or removed
        self.lookalikes = set()  # the paths at which the host has put another, equal file
        plant(journal, self.rng)
        self.history.append(sorted((path, file.mode, file.names)
                                   for path, file in journal.tree().items()))

    @contextlib.contextmanager
    def explained(self):
        try:
            yield
        except AssertionError as error:
            steps = "\n".join(map(str, self.history))
            raise AssertionError(f"sequence {self.seed}: {error}\n{steps}") from error

    def edit_inside(self, count, editor=None, kinds=Editor.ALL):
        editor = editor or RunEditor(self.rng, self.journal.ws, self.journal.source)
        editor.done = self.history
        editor.edit(count, kinds)
        return editor

    def edit_on_host(self, count, kinds):
        self.history.append("host:")
        for _ in range(count):
            old, inodes = self.journal.tree(), self.inodes()
            self.host.edit(1, kinds)
            new = self.journal.tree()
            paths = differing(old, new)
            self.lookalikes |= {path for path, _ in inodes.items() - self.inodes().items()} - paths
            self.superseded |= tokens_in(old, paths) - tokens_in(new, paths)
        self.history.append("end of host")
        self.host_edits += count

    def last_id(self):
        return int((self.journal.store / "journal/counter").read_text()) - 1

    def inodes(self):
        source = self.journal.source
        return {os.path.relpath(path, source): os.lstat(path).st_ino
                for parent, _, names in os.walk(source)
                for path in (os.path.join(parent, name) for name in names)}

    def run(self, with_host):
        self.journal.wsfs("mark")
        run_id, before, edits = self.last_id(), self.journal.tree(), self.host_edits
        inodes = self.inodes()
        self.history.append(f"run {run_id}:")
        editor = self.edit_inside(self.rng.randrange(1, 14))
        replaced = set()
        if with_host and self.rng.random() < 0.4:
            present = self.inodes()
            self.edit_on_host(1, WRITING)
            lost = {inode for _, inode in present.items() - self.inodes().items()}
            replaced = {path for path, inode in inodes.items() if inode in lost}
            self.edit_inside(self.rng.randrange(6), editor)
        editor.close()
        self.journal.wsfs("mark")
        return Run(run_id, before, self.journal.tree(), edits, replaced)

    def undo(self, run_id, *options):
        """Returns the paths that it names as skipped."""
        done = self.journal.wsfs("undo", run_id, *options, check=False)
        self.history.append(f"undo {run_id} {options}: {done.stderr}")
        assert done.returncode == ("Skipped" in done.stderr)
        assert not re.search("could not|not recorded", done.stderr)
        return set(re.findall(r"(?:: |^ {8})([\w/.]+)$", done.stderr, re.MULTILINE))

    def check(self, run, start, skipped):
        """START is the tree as the undo of RUN found it."""
        end = self.journal.tree()
        self.counts["undos"] += 1
        if run.edits == self.host_edits:
            assert not skipped and end == run.before, differing(end, run.before)
            return
        self.counts["after host edits"] += 1
        self.counts["that skipped"] += bool(skipped)
        assert tokens_in(start) - self.superseded <= tokens_in(end), "a host edit is lost"

        trees = (run.before, run.after, start)
        edited = differing(run.after, start)
        new_tokens = {path for path in end if tokens_in(end, [path]) - tokens_in(run.before)}
        written_during = {path for path in run.after
                          if tokens_in(run.after, [path]) - tokens_in(run.before)}
        on_the_way = {str(parent) for path in new_tokens for parent in Path(path).parents}
        given_back = (new_tokens | on_the_way | written_during) - set(start)
        only_moved = {path for path in start if path in end and len(end[path].names) > 1
                      and start[path][:3] in [file[:3] for file in run.after.values()]}
        not_spared = edited & differing(start, end) - given_back - only_moved
        assert not not_spared
        excused = with_other_names(edited | skipped | new_tokens, *trees)
        # A directory that is made again for the host's file, and a file that the host itself has
        # replaced, wherever the run had moved it.
        excused |= on_the_way - set(start) - set(run.before) | run.replaced - set(end)
        assert differing(end, run.before) <= excused, \
            f"not restored: {differing(end, run.before) - excused}"
        restored = set(end) - excused - self.lookalikes
        for path in restored:
            assert end[path].names & restored == run.before[path].names & restored, path

    def undo_and_check(self, run):
        start, last = self.journal.tree(), self.last_id()
        self.check(run, start, self.undo(run.id))
        return start, last

    def check_that_force_destroys_nothing(self, run):
        start, last = self.journal.tree(), self.last_id()
        self.undo(run.id, "--force")
        if self.last_id() > last:
            assert not self.undo(self.last_id())
        assert self.journal.tree() == start, differing(self.journal.tree(), start)

    def play(self):
        with_host = self.rng.random() < 0.6
        runs = []
        for _ in range(self.rng.randint(1, 3)):
            runs.append(self.run(with_host))
            if with_host:
                self.edit_on_host(self.rng.randrange(3), WRITING + OTHERS)
        if self.rng.random() < 0.3:
            self.check_that_force_destroys_nothing(self.rng.choice(runs))
        for run in reversed(runs):
            self.undo_and_check(run)


def seeds(quick, long):
    return range(SEED * 1_000_000, SEED * 1_000_000 + length(quick, long))


@pytest.mark.jail
def test_random_runs_are_undone_and_no_host_edit_is_lost(actor, journal, figures):
    def play():
        counts, failures = collections.Counter(), []
        for seed in seeds(quick=20, long=5000):
            sequence = Sequence(journal, seed, counts)
            try:
                with sequence.explained():
                    sequence.play()
            except AssertionError as failure:
                failures.append(str(failure))
            if seed % 10 == 9:
                journal.wsfs("prune", check=False)
        return counts, failures

    journal.mount()
    counts, failures = actor.call(play)
    figures(dict(counts))
    if failures:
        pytest.fail("\n\n".join([f"{len(failures)} failed", *failures[:3]]))
    assert counts["undos"] > counts["after host edits"] > counts["that skipped"] > 0


@pytest.mark.race
def test_changes_that_are_made_at_the_same_time_are_undone(actor, journal, figures):
    def edit(seed):
        editor = Editor(random.Random(seed), journal.ws, journal.source)
        editor.edit(30, UNMAPPED)
        editor.close()

    journal.mount()
    counts = collections.Counter()
    for seed in seeds(quick=5, long=500):
        actor.call(plant, journal, random.Random(seed))
        journal.wsfs("mark")
        before = journal.tree()
        with contextlib.ExitStack() as tasks:
            for task in [tasks.enter_context(actor.background(edit, 4 * seed + number))
                         for number in range(4)]:
                task.result()
        counts["runs that changed something"] += journal.tree() != before
        done = journal.wsfs("undo", check=False)
        assert journal.tree() == before and "Skipped" not in done.stderr, (seed, done.stderr)
        journal.wsfs("prune", check=False)
    figures(dict(counts))
    assert counts["runs that changed something"] > 0


CALLS = {"pwrite64": 60, "statx": 90, "openat2": 50, "unlinkat": 4, "renameat2": 4, "renameat": 4,
         "linkat": 4, "mkdirat": 3, "ftruncate": 3, "utimensat": 4, "fchmodat": 3, "fchmod": 3}


def kill_at_a_call(rng):
    """The command that kills its tracee just before one of its system calls."""
    call = rng.choice(list(CALLS))
    return ["strace", "-f", "-o", "/dev/null", f"--trace={call}",
            f"--inject={call}:signal=KILL:when={rng.randint(1, CALLS[call])}"]


@pytest.mark.once
def test_a_run_that_is_killed_at_a_random_moment_is_undone(journal, figures):
    need_programs("strace")
    counts = collections.Counter()
    # The last is killed just before it links a file under a name that it has removed.
    for seed in [*seeds(quick=15, long=1000), 1_000_069]:
        sequence = Sequence(journal, seed, counts)
        ws, before, rng = journal.mount(), journal.tree(), sequence.rng
        worker = ws.worker
        # By its path, the edits would go on in the directory under the mount.
        root = os.open(ws, os.O_PATH)
        if rng.random() < 0.7:
            killer = ROOT.popen(*kill_at_a_call(rng), "-p", worker, stderr=subprocess.PIPE)
            sequence.history.append(killer.args)
            assert "attached" in killer.stderr.readline()
        else:
            killer = ROOT.popen("sh", "-c", f"sleep {rng.random() / 50}; kill -9 {ws.supervisor}")
        with killer:
            editor = RunEditor(rng, f"/proc/self/fd/{root}", journal.source)
            sequence.edit_inside(40, editor, UNMAPPED).close()
            os.close(root)
            counts["killed midway"] += not is_running(worker)
            killer.kill()
        # Also where the worker was the first to go: the supervisor ends no run that it has lost.
        for pid in (ws.supervisor, worker) if rng.random() < 0.7 else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        ws.process.terminate()
        ws.wait()
        wait_for(lambda: not is_running(worker))
        ROOT.run("umount", "--lazy", ws, check=False)

        run = Run(sequence.last_id(), before, journal.tree(), 0)
        if rng.random() < 0.2:
            time.sleep(CHANGE_SECONDS)
            sequence.edit_on_host(2, WRITING + OTHERS)
        with sequence.explained():
            sequence.undo_and_check(run)
        journal.wsfs("prune")
    figures(dict(counts))
    assert counts["killed midway"] > 0


@pytest.mark.once
def test_an_undo_that_is_killed_at_a_random_moment_can_be_run_again(actor, journal, figures):
    def play():
        counts = collections.Counter()
        for seed in seeds(quick=15, long=1000):
            sequence = Sequence(journal, seed, counts)
            with sequence.explained():
                run = sequence.run(with_host=False)
                sequence.edit_on_host(sequence.rng.choice([0, 0, 2]), WRITING + OTHERS)
                start = journal.tree()
                for _ in range(3):
                    killer = kill_at_a_call(sequence.rng)
                    done = actor.run(*killer, WSFS, "undo", run.id, check=False, env=journal.env,
                                     cwd=journal.source)
                    sequence.history.append((killer[-1], done.returncode))
                    counts["kills"] += done.returncode == -signal.SIGKILL
                sequence.check(run, start, sequence.undo(run.id))
            journal.wsfs("prune", check=False)
        return counts

    need_programs("strace")
    journal.mount()
    counts = actor.call(play)
    figures(dict(counts))
    assert counts["kills"] > 0
