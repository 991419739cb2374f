"""The two kinds of lock, and how they are taken and released together."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from msgspec import Struct

from airflow_tofu.backends.base import LockedError, LockInfo
from airflow_tofu.backends.lock_info import decode_lock, locked_error
from airflow_tofu.backends.s3.bucket import Bucket
from airflow_tofu.backends.s3.table import Table
from airflow_tofu.exceptions import BackendError

_ATTEMPTS = 4
_PAUSE_SECONDS = 0.1
_UNLOCK_ADVICE = "`airflow-tofu recover` or the next run releases it."


class HeldLock(Struct, frozen=True):
    info: LockInfo
    version: str


class Lock(Protocol):
    def create(self, body: bytes) -> bool: ...

    def read(self) -> HeldLock | None: ...

    def delete(self, version: str) -> None: ...


class LockFile:
    def __init__(self, bucket: Bucket, state_key: str, tags: Mapping[str, str] | None) -> None:
        self._bucket = bucket
        self._key = f"{state_key}.tflock"
        self._tags = tags

    def create(self, body: bytes) -> bool:
        return self._bucket.put(self._key, body, replacing=None, tags=self._tags) is not None

    def read(self) -> HeldLock | None:
        stored = self._bucket.get(self._key)
        return None if stored is None else HeldLock(decode_lock(stored.content), stored.etag)

    def delete(self, version: str) -> None:
        self._bucket.delete_once(self._key, version)


class LockItem:
    def __init__(self, table: Table, state_path: str) -> None:
        self._table = table
        self._item = state_path

    def create(self, body: bytes) -> bool:
        return self._table.put(self._item, "Info", body.decode(), replacing=None)

    def read(self) -> HeldLock | None:
        body = self._table.get(self._item, "Info")
        return None if body is None else HeldLock(decode_lock(body.encode()), body)

    def delete(self, version: str) -> None:
        self._table.delete(self._item, "Info", version)


def take_all(locks: Sequence[Lock], lock_id: str, body: bytes, location: str) -> None:
    created: list[Lock] = []
    try:
        for lock in locks:
            if _take(lock, lock_id, body, location):
                created.append(lock)
    except BackendError as error:
        # A passing fault must not give up a lock that this id held before the call.
        with suppress(BackendError):
            release_all(locks if isinstance(error, LockedError) else created, lock_id)
        raise


def release_all(locks: Sequence[Lock], lock_id: str) -> None:
    failures = []
    for lock in reversed(locks):
        try:
            _release(lock, lock_id)
        except BackendError as error:
            failures.append(error)
    if failures:
        raise BackendError(f"{failures[0]} The state may still be locked ({lock_id}). {_UNLOCK_ADVICE}")


def _take(lock: Lock, lock_id: str, body: bytes, location: str) -> bool:
    """False if the lock was found to have this id already."""
    for _ in range(_ATTEMPTS):
        if lock.create(body):
            return True
        held = lock.read()
        if held is None:
            continue
        if held.info.id == lock_id:
            return False
        remedy = f"run `tofu force-unlock {held.info.id}`" if held.info.id else "delete the lock by hand"
        raise locked_error(
            location, held.info, f"Wait for it or, if its holder is gone for good, {remedy} and try again."
        )
    raise BackendError(f"The lock on {location} keeps changing hands. Try again.")


def _release(lock: Lock, lock_id: str) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        held = lock.read()
        if held is None or held.info.id != lock_id:
            return
        try:
            lock.delete(held.version)
            return
        except BackendError:
            if attempt == _ATTEMPTS:
                raise
        time.sleep(_PAUSE_SECONDS * 3 ** (attempt - 1))  # A server that throttles would refuse a burst of attempts.
