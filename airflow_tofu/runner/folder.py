"""The private folder where a run's tasks find their runner.

Whoever holds the folder's `flock` owns it: first the task that starts the runner, then the runner, which inherits the
descriptor. So there is one runner however tasks race, and the kernel frees the folder if its owner dies.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import socket
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from airflow_tofu.exceptions import TofuError

_LONGEST_SOCKET_PATH = 103  # On macOS; Linux allows 107.


class RunnerFolder:
    def __init__(self, *, path: Path) -> None:
        self.path = path
        self._socket = path / "socket"

    @classmethod
    def for_run(cls, key: str) -> RunnerFolder:
        name = f"airflow-tofu-{hashlib.sha256(f'{os.geteuid()} {key}'.encode()).hexdigest()[:24]}"
        folder = cls(path=Path(tempfile.gettempdir(), name))
        return folder if len(bytes(folder._socket)) <= _LONGEST_SOCKET_PATH else cls(path=Path("/tmp", name))

    def connect(self) -> socket.socket | None:
        """A connection to the runner, or None if none is listening."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            self._require_private(self.path.lstat())
            connection.connect(str(self._socket))
        except BaseException as error:
            connection.close()
            if isinstance(error, FileNotFoundError | ConnectionError):
                return None
            raise
        return connection

    def claim(self) -> int | None:
        """The descriptor that owns the folder until it is closed, or None if someone else does."""
        with suppress(FileExistsError):
            self.path.mkdir(mode=0o700)
        try:
            claim = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except FileNotFoundError:
            return None
        try:
            self._require_private(os.fstat(claim))
            # The last owner may have removed the folder that we opened.
            with suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(claim), self.path.lstat()):
                    return os.dup(claim)
            return None
        finally:
            os.close(claim)

    def listen(self) -> socket.socket:
        """For the owner only, as are the methods below."""
        self.stop_listening()
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(self._socket))
        listener.listen(socket.SOMAXCONN)
        return listener

    def stop_listening(self) -> None:
        self._socket.unlink(missing_ok=True)

    def remove(self, claim: int) -> None:
        self.stop_listening()
        with suppress(FileNotFoundError):
            self.path.rmdir()
        os.close(claim)

    def _require_private(self, status: os.stat_result) -> None:
        # The name is predictable, and its parent is open to every user.
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
            raise TofuError(f"{self.path} is not a folder that only this user can open. Remove it and try again.")
