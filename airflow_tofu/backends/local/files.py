"""Files that survive a crash, and the lock that OpenTofu takes on them."""

from __future__ import annotations

import errno
import fcntl
import os
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def opened(path: Path, flags: int, mode: int = 0o600) -> Iterator[int]:
    descriptor = os.open(path, flags, mode)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def read_if_present(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def sync_folder(folder: Path) -> None:
    with opened(folder, os.O_RDONLY) as descriptor:
        os.fsync(descriptor)


def make_folder(folder: Path, mode: int) -> None:
    """Unlike `Path.mkdir`, gives missing parents the same mode, and is durable."""
    if not folder.is_dir():
        make_folder(folder.parent, mode)
        folder.mkdir(mode, exist_ok=True)
        sync_folder(folder.parent)


def write_through(descriptor: int, content: bytes) -> None:
    written = 0
    while written < len(content):
        written += os.pwrite(descriptor, memoryview(content)[written:], written)
    os.fsync(descriptor)


@contextmanager
def staged(content: bytes, folder: Path) -> Iterator[Path]:
    """A private, durable file with that content, to be linked or renamed into place."""
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=".staged-")
    try:
        write_through(descriptor, content)
        yield Path(name)
    finally:
        os.close(descriptor)
        Path(name).unlink(missing_ok=True)


def try_lock(descriptor: int) -> bool:
    """Excludes OpenTofu's POSIX lock until the descriptor is closed.

    A POSIX lock of our own would be lost as soon as anything in this process closed the same file. These two kinds
    conflict with it but belong to the descriptor.
    """
    try:
        if sys.platform == "linux":
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
        else:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def is_locked(path: Path) -> bool:
    """Only asks, because taking the lock for a moment could make a `tofu` command fail."""
    try:
        with opened(path, os.O_RDONLY) as descriptor:
            try:
                os.lockf(descriptor, os.F_TEST, 0)
            except OSError as error:
                if error.errno in (errno.EACCES, errno.EAGAIN):
                    return True
                raise
    except FileNotFoundError:
        pass
    return False
