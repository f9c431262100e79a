"""A store of version 1 with its workspace, as the program that wrote such stores left them.

tests/fixtures/make-store-1 makes the archive. Version 1 hashes inode numbers and birth times into
the store's name and into each file's version, and those are new once the archive is unpacked. So
unpack() works the hashes out again, with no help from the program under test.
"""

import ctypes
import hashlib
import json
import os
import stat
import struct

from .actors import ROOT
from .environment import CHECKOUT
from .journal import tree_of

ARCHIVE = CHECKOUT / "tests/fixtures/store-1.tar.xz"
TAR = ["tar", "--format=posix", "--xattrs", "--xattrs-include=user.*", "--numeric-owner"]
MASK = (1 << 64) - 1
AT_FDCWD, AT_SYMLINK_NOFOLLOW, STATX_BTIME = -100, 0x100, 0x800
RECORD_BYTES, NAME_RECORDS = 1, range(5, 11)
LIBC = ctypes.CDLL(None)


def hash_number(number):
    number = (number ^ number >> 32) * 0x9e3779b97f4a7c15 & MASK
    number = (number ^ number >> 29) * 0xbf58476d1ce4e5b9 & MASK
    return number ^ number >> 32


def hash_bytes(seed, data):
    result = hash_number(seed + len(data) & MASK)
    for start in range(0, len(data), 8):
        result = hash_number(result ^ int.from_bytes(data[start:start + 8], "little"))
    return result


def birth_of(path):
    found = ctypes.create_string_buffer(256)
    assert LIBC.statx(AT_FDCWD, bytes(path), AT_SYMLINK_NOFOLLOW, STATX_BTIME, found) == 0
    seconds, nanoseconds = struct.unpack_from("qI", found, 80)
    return seconds * 10**9 + nanoseconds if struct.unpack_from("I", found)[0] & STATX_BTIME else 0


def store_name(workspace):
    result = hash_bytes(hash_number(workspace.stat().st_ino) ^ birth_of(workspace),
                        bytes(workspace))
    handle = ctypes.create_string_buffer(struct.pack("I", 128), 136)
    if LIBC.name_to_handle_at(AT_FDCWD, bytes(workspace), handle, ctypes.byref(ctypes.c_int()),
                              0) == 0:
        result = hash_bytes(result, handle.raw[8:8 + struct.unpack_from("I", handle)[0]])
    return f"{workspace.name}-{result:016x}"


def identities(workspace):
    """The inode hash, the version and the time of change of each path."""
    found = {}
    for name in tree_of(workspace):
        path = workspace / name
        info = path.lstat()
        sized = (0, 0) if stat.S_ISDIR(info.st_mode) else (info.st_size, info.st_mtime_ns)
        parts = struct.pack("4Q", info.st_ino, birth_of(path), *sized)
        found[name] = (hash_bytes(0, parts[:16]), hash_bytes(0, parts) | 1, info.st_ctime_ns)
    return found


def summary_of(workspace):
    """tree_of(), in a form that JSON can hold. An undo leaves git's objects."""
    return {name: [file.mode, hashlib.sha256(os.fsencode(file.content or "")).hexdigest(),
                   {key: value.decode() for key, value in file.xattrs.items()}, sorted(file.names)]
            for name, file in tree_of(workspace).items() if not name.startswith(".git/objects")}


def _swap_words(data, swaps):
    count = len(data) // 8
    words = (swaps.get(word, word) for word in struct.unpack_from(f"{count}Q", data))
    return struct.pack(f"{count}Q", *words) + data[8 * count:]


def _rebase_records(path, swaps, unpacked_at):
    """A file that has changed since the time in a name's record would count as edited."""
    data, offset = bytearray(path.read_bytes()), 0
    while offset < len(data):
        checksum, size, kind = struct.unpack_from("QIH", data, offset)
        body = slice(offset + 16, offset + 16 + size)
        if kind != RECORD_BYTES:
            assert checksum == hash_bytes(kind, data[body])
            data[body] = _swap_words(data[body], swaps)
            if kind in NAME_RECORDS:
                struct.pack_into("q", data, body.start + 32, unpacked_at)
            struct.pack_into("Q", data, offset, hash_bytes(kind, data[body]))
        offset = body.stop
    path.write_bytes(data)


def _rebase_stamps(path, swaps, ctimes):
    data = bytearray(_swap_words(path.read_bytes(), swaps))
    for offset in range(64, len(data), 64):
        [version] = struct.unpack_from("Q", data, offset)
        if version in ctimes:
            struct.pack_into("Q", data, offset + 16, ctimes[version])
    path.write_bytes(data)


def unpack(directory):
    """Makes DIRECTORY/source and DIRECTORY/state. Returns the trees before each run, by number."""
    ROOT.run(*TAR, "-xf", ARCHIVE, "-C", directory)
    facts = json.loads((directory / "facts.json").read_text())
    workspace = directory / "source"
    [store] = (directory / "state/wsfs").iterdir()
    store = store.rename(store.with_name(store_name(workspace)))
    (store / "workspace").write_bytes(bytes(workspace))

    swaps, ctimes = {}, {}
    for name, (inode, version, ctime) in identities(workspace).items():
        old_inode, old_version, _ = facts["identities"][name]
        swaps.update({old_inode: inode, old_version: version})
        ctimes[version] = ctime
    for path in store.glob("journal/*/*"):
        if path.name in ("log", "changes"):
            _rebase_records(path, swaps, max(ctimes.values()))
        elif path.name == "stamps":
            _rebase_stamps(path, swaps, ctimes)
        elif path.name == "aliases":
            path.write_bytes(_swap_words(path.read_bytes(), swaps))
    return {int(run): tree for run, tree in facts["before"].items()}
