"""System calls that Python does not offer, or not conveniently."""

import contextlib
import ctypes
import os

AT_FDCWD = -100
RENAME_NOREPLACE = 1
RENAME_EXCHANGE = 2

_libc = ctypes.CDLL(None, use_errno=True)


def libc_call(name, *arguments):
    """Calls a C function that sets errno, without the retry that Python makes after a signal."""
    result = getattr(_libc, name)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def rename2(old, new, flags):
    libc_call("renameat2", AT_FDCWD, os.fsencode(old), AT_FDCWD, os.fsencode(new), flags)


@contextlib.contextmanager
def opened(path, flags=os.O_RDWR | os.O_CREAT, mode=0o644, **options):
    """Yields a descriptor."""
    fd = os.open(path, flags, mode, **options)
    try:
        yield fd
    finally:
        os.close(fd)
