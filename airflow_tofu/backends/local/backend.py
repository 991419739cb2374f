"""One workspace's state, lock and records on this host's file system."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from airflow_tofu.arguments import Arguments
from airflow_tofu.backends.base import (
    LockInfo,
    StoredState,
    lease_conflict,
    missing_record,
    record_conflict,
    state_conflict,
)
from airflow_tofu.backends.layout import FOLDER_SUFFIX, LEASE, RECORDS, record_path
from airflow_tofu.backends.local import files
from airflow_tofu.backends.local.state_file import StateFile
from airflow_tofu.backends.lock_info import decode_lock, encode_lock, locked_error
from airflow_tofu.encryption.cipher import Cipher
from airflow_tofu.exceptions import BackendError


class LocalSettings(Arguments):
    path: str = ""
    workspace_dir: str = ""


class LocalBackend:
    def __init__(
        self, settings: LocalSettings, workspace: str, working_dir: Path, backup_cipher: Cipher | None
    ) -> None:
        working_dir = working_dir.absolute()
        workspaces = working_dir / (settings.workspace_dir or "terraform.tfstate.d")
        if workspace == "default":
            self._path = working_dir / (settings.path or "terraform.tfstate")
        else:
            self._path = workspaces / workspace / "terraform.tfstate"
        self._folder = self._path.with_name(self._path.name + FOLDER_SUFFIX)
        if self._path.parent == workspaces != working_dir:
            # Every folder in there counts as a workspace.
            self._folder = workspaces.with_name(f"{workspaces.name}.{self._folder.name}")
        self._lock_info = self._path.with_name(f".{self._path.name.removeprefix('.')}.lock.info")
        self._state = StateFile(self._path, self._folder)
        self._backup_cipher = backup_cipher
        self._guard = threading.Lock()
        self._held: tuple[str, ExitStack] | None = None
        self._backup_is_due = True
        self._last_seen: tuple[object, str | None] = (None, None)

    @property
    def location(self) -> str:
        return str(self._path)

    def read_state(self) -> StoredState | None:
        with self._explaining("read"):
            content = self._state.read()
        return StoredState(content, _version(content)) if content else None

    def state_version(self) -> str | None:
        with self._explaining("read"):
            status = self._path.stat() if self._path.exists() else None
        stamp = status and (status.st_ino, status.st_size, status.st_ctime_ns)
        if stamp != self._last_seen[0]:
            stored = self.read_state()
            self._last_seen = (stamp, stored.version if stored else None)
        return self._last_seen[1]

    def write_state(self, content: bytes, *, replacing: str | None) -> str:
        with self._guard, self._explaining("write"), ExitStack() as stack:
            if self._held is None:
                stack.enter_context(self._locking())
            current = stack.enter_context(self._state.editing())
            if current != content:
                if replacing != (_version(current) if current else None):
                    raise state_conflict(self.location)
                self._back_up(current)
                self._state.write(content)
                self._last_seen = ((), None)  # The file system's clock may not have moved.
        return _version(content)

    def lock(self, info: LockInfo) -> None:
        with self._guard, self._explaining("lock"), ExitStack() as stack:
            if self._held and self._held[0] == info.id:
                return
            stack.enter_context(self._locking())
            with files.staged(encode_lock(info, self.location), self._path.parent) as file:
                file.replace(self._lock_info)
            stack.callback(self._lock_info.unlink, missing_ok=True)
            with self._state.editing():  # Completes a write that a crash interrupted.
                self._backup_is_due = True
            self._held = (info.id, stack.pop_all())

    def unlock(self, lock_id: str) -> None:
        with self._guard, self._explaining("unlock"):
            if self._held and self._held[0] == lock_id:
                (_, stack), self._held = self._held, None
                stack.close()
            elif self._last_holder().id == lock_id and not files.is_locked(self._path):
                self._lock_info.unlink(missing_ok=True)  # Left by a process that died.

    def read_lock(self) -> LockInfo | None:
        with self._explaining("read the lock of"):
            return self._last_holder() if files.is_locked(self._path) else None

    def holds_lock(self, lock_id: str) -> bool:
        return self._held is not None and self._held[0] == lock_id

    def read_lease(self) -> StoredState | None:
        with self._explaining("read the lease on"):
            content = files.read_if_present(self._folder / LEASE)
        return StoredState(content, _version(content)) if content else None

    def write_lease(self, content: bytes, *, replacing: str | None) -> str:
        path = self._folder / LEASE
        with self._explaining("write the lease on"):
            self._make_folder(path.parent)
            with files.staged(content, self._folder) as file, files.opened(path.parent, os.O_RDONLY) as folder:
                fcntl.flock(folder, fcntl.LOCK_EX)
                current = self.read_lease()
                if (current and current.version) not in (replacing, _version(content)):
                    raise lease_conflict(self.location)
                file.replace(path)
                os.fsync(folder)
        return _version(content)

    def create_record(self, name: str, content: bytes) -> None:
        path = self._folder / record_path(name)
        with self._explaining(f"write the record {name} beside"):
            self._make_folder(path.parent)
            with files.staged(content, self._folder) as file:
                try:
                    path.hardlink_to(file)
                except FileExistsError:
                    if path.read_bytes() != content:
                        raise record_conflict(name, self.location) from None
            files.sync_folder(path.parent)

    def read_record(self, name: str) -> bytes:
        with self._explaining(f"read the record {name} beside"):
            try:
                return (self._folder / record_path(name)).read_bytes()
            except FileNotFoundError:
                raise missing_record(name, self.location) from None

    def list_records(self, prefix: str) -> dict[str, float]:
        root = self._folder / RECORDS
        parent = prefix.rpartition("/")[0]
        with self._explaining("list the records beside"):
            walk = os.walk(self._folder / record_path(parent) if parent else root, onerror=_raise_unless_missing)
            paths = (f"{folder}/{name}".removeprefix(f"{root}/") for folder, _, names in walk for name in names)
            found = {}
            for name in sorted(name for name in paths if name.startswith(prefix)):
                with suppress(FileNotFoundError):
                    found[name] = (root / name).stat().st_mtime
            return found

    def delete_record(self, name: str) -> None:
        with self._explaining(f"delete the record {name} beside"):
            (self._folder / record_path(name)).unlink(missing_ok=True)

    @contextmanager
    def _locking(self) -> Iterator[None]:
        """The file stays even if it is empty, since a waiting `tofu` may already have it open."""
        self._make_folder(self._folder)
        while True:
            with files.opened(self._path, os.O_RDWR | os.O_CREAT, 0o666) as descriptor:
                if not files.try_lock(descriptor):
                    raise locked_error(self.location, self._last_holder(), "The lock ends when that process does.")
                if os.fstat(descriptor).st_nlink:  # `tofu` removes an empty state as it unlocks.
                    yield
                    return

    def _last_holder(self) -> LockInfo:
        try:
            return decode_lock(self._lock_info.read_bytes())
        except (FileNotFoundError, PermissionError):
            return LockInfo(id="")

    def _back_up(self, content: bytes) -> None:
        """Keeps the state as it was when the lock was taken, under the current key as `tofu` does."""
        if self._backup_is_due and content:
            if cipher := self._backup_cipher:
                content = cipher.encrypt(cipher.decrypt(content))
            with files.staged(content, self._path.parent) as file:
                shutil.copymode(self._path, file)
                file.replace(f"{self._path}.backup")
        self._backup_is_due = False

    def _make_folder(self, folder: Path) -> None:
        files.make_folder(self._path.parent, 0o755)
        files.make_folder(folder, 0o700)

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            culprit = "" if error.filename in (None, self.location) else f" ({error.filename})"
            raise BackendError(f"Cannot {action} the state at {self.location}: {error.strerror}{culprit}.") from None


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
