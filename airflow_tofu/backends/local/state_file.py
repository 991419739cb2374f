"""Rewrites the state file in place, and recovers from a crash in the middle of that.

Renaming a new file over it would be atomic, but a `tofu` that waits for the lock keeps the old file open. It would go
on to lock, read and write a file that nobody else can see. So the new content is first made durable beside the state,
and a state that turns out to be the beginning of that copy is read, and later completed, from it.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from airflow_tofu.backends.local.files import opened, read_if_present, staged, sync_folder, write_through


class StateFile:
    def __init__(self, path: Path, folder: Path) -> None:
        self._path = path
        self._folder = folder
        self._pending = folder / "pending-state"
        self._mutex = folder / "mutex"

    def read(self) -> bytes:
        """Creates nothing, and never sees half of a write of ours."""
        if not os.access(self._mutex, os.R_OK):
            content = read_if_present(self._path)
            if not os.access(self._mutex, os.R_OK):
                return content
        with opened(self._mutex, os.O_RDONLY) as mutex:
            fcntl.flock(mutex, fcntl.LOCK_SH)
            return self._interrupted_write() or read_if_present(self._path)

    @contextmanager
    def editing(self) -> Iterator[bytes]:
        """Gives the current content, and keeps our readers out. The caller must hold the state's lock."""
        with opened(self._mutex, os.O_RDWR | os.O_CREAT) as mutex:
            fcntl.flock(mutex, fcntl.LOCK_EX)
            if content := self._interrupted_write():
                self._overwrite(content)
            self._pending.unlink(missing_ok=True)
            yield read_if_present(self._path)

    def write(self, content: bytes) -> None:
        """Only while `editing`."""
        with staged(content, self._folder) as file:
            file.replace(self._pending)
        sync_folder(self._folder)
        self._overwrite(content)
        self._pending.unlink()

    def _overwrite(self, content: bytes) -> None:
        with opened(self._path, os.O_WRONLY | os.O_CREAT, 0o666) as descriptor:
            # The opening brace stays, so that after a crash `tofu` finds a broken state rather than none at all.
            os.ftruncate(descriptor, min(os.fstat(descriptor).st_size, 1))
            write_through(descriptor, content)
        sync_folder(self._path.parent)

    def _interrupted_write(self) -> bytes | None:
        pending = read_if_present(self._pending)
        if not pending:
            return None
        written = read_if_present(self._path)
        # After a power cut, what had not reached the disk can read as zeros.
        return pending if written and pending.startswith(written.rstrip(b"\0")) else None
