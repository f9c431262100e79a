"""The structure that lets someone audit the jail by reading src/jail alone."""

import functools
import json
import re
from pathlib import Path

import pytest

from harness import BUILD, CHECKOUT, ROOT

pytestmark = pytest.mark.once

LAYERS = ["util", "jail", "policy", "fs", "daemon", "launch", "cli"]

# The C library's functions that take a path, without the 64, _2 or _chk of their variants.
PATH_CALLS = set("""
    access acct canonicalize_file_name chdir chmod chown chroot creat dlopen eaccess euidaccess
    execl execle execlp execv execve execveat execvp faccessat fanotify_mark fchmodat fchownat fopen
    freopen fstatat fts_open ftw futimesat fxstatat getxattr glob inotify_add_watch lchmod lchown
    lgetxattr link linkat listxattr llistxattr lremovexattr lsetxattr lstat lutimes lxstat mkdir
    mkdirat mkdtemp mkfifo mkfifoat mknod mknodat mkostemp mkstemp mount move_mount
    name_to_handle_at nftw open open_by_handle_at open_tree openat openat2 opendir pathconf popen
    posix_spawn posix_spawnp readlink readlinkat realpath remove removexattr rename renameat
    renameat2 rmdir scandir scandirat setxattr stat statfs statvfs statx symlink symlinkat syscall
    system truncate umount umount2 unlink unlinkat utime utimensat utimes xstat
""".split())

# Those that can also be called without a path, and how their arguments then begin.
PATHLESS_FORMS = {
    "fanotify_mark": r"[^();]*, NULL\)",
    "name_to_handle_at": r'\w+, "",',
    "syscall": r"SYS_(capget|capset|futex|gettid)\b",
}


def objects_of(layer):
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    objects = [BUILD / command["output"] for command in commands
               if (BUILD / command["file"]).resolve().is_relative_to(CHECKOUT / "src" / layer)]
    assert objects
    return objects


@functools.cache
def symbols(path, kind):
    listing = ROOT.run("nm", "--extern-only", f"--{kind}-only", "--portability", path).stdout
    return {line.split()[0] for line in listing.splitlines()}


def path_calls(layer):
    return {(path.name, name) for path in objects_of(layer) for name in symbols(path, "undefined")
            if re.sub(r"^_+|(64)?(_2|_chk|_time64)?$", "", name) in PATH_CALLS}


def test_the_filesystem_makes_no_call_that_takes_a_path():
    assert path_calls("jail"), "the check does not recognise the calls"
    assert {call for call in path_calls("fs") if call[1] not in PATHLESS_FORMS} == set()
    for source in (CHECKOUT / "src/fs").glob("**/*.[ch]"):
        for name, form in PATHLESS_FORMS.items():
            assert not re.findall(rf"\b{name}\((?!{form}).*", source.read_text()), source.name


def test_calls_point_down_the_layers():
    above = set()
    for layer in reversed(LAYERS):
        for path in objects_of(layer):
            assert not symbols(path, "undefined") & above, path.name
        above.update(*(symbols(path, "defined") for path in objects_of(layer)))


def test_includes_point_down_the_layers():
    """A header belongs to the layer that defines its functions. One that has none, to any."""
    defined_in = {name: rank for rank, layer in enumerate(LAYERS) for path in objects_of(layer)
                  for name in symbols(path, "defined")}

    def rank_of(path):
        text = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
        return max([defined_in.get(name, 0) for name in re.findall(r"(\w+)\(", text)] + [0])

    def includes(path):
        return re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)

    def reach(name):
        header = CHECKOUT / "include" / name
        return max([rank_of(header), *map(reach, includes(header))])

    for rank, layer in enumerate(LAYERS):
        for source in (CHECKOUT / "src" / layer).glob("**/*.[ch]"):
            for name in includes(source):
                if name.startswith("wsfs/"):
                    assert reach(name) <= rank, f"{layer}/{source.name} includes {name}"
                else:
                    assert ".." not in name, f"{layer}/{source.name} includes {name}"
