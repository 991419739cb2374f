"""One workspace's state, locks and records in a bucket."""

from __future__ import annotations

import time
from pathlib import Path

from airflow_tofu.aws.session import open_session
from airflow_tofu.backends.base import (
    LockInfo,
    StoredState,
    lease_conflict,
    missing_record,
    record_conflict,
    state_conflict,
)
from airflow_tofu.backends.layout import FOLDER_SUFFIX, LEASE, RECORDS, record_path
from airflow_tofu.backends.lock_info import encode_lock
from airflow_tofu.backends.s3.bucket import Bucket
from airflow_tofu.backends.s3.conditions import Conditions
from airflow_tofu.backends.s3.digest import Digest
from airflow_tofu.backends.s3.locks import Lock, LockFile, LockItem, release_all, take_all
from airflow_tofu.backends.s3.settings import S3Settings
from airflow_tofu.backends.s3.table import Table

# Long enough for another writer to get from its state to its digest.
_DIGEST_WAITS = (0.1, 0.4, 1.5)
_SWAP_ATTEMPTS = 4


class S3Backend:
    def __init__(self, settings: S3Settings, workspace: str, working_dir: Path) -> None:
        session = open_session(settings, working_dir)
        self._bucket = Bucket(session, settings)
        self._key = settings.state_key(workspace)
        self._path = f"{settings.bucket}/{self._key}"
        self._folder = f"{self._key}{FOLDER_SUFFIX}/"
        self._tags = settings.state_tags
        self._conditions = Conditions(
            self._bucket, f"{self._folder}checks/conditional-writes", self._tags, self.location
        )
        self._digest: Digest | None = None
        self._locks: list[Lock] = []
        if settings.use_lockfile:
            self._locks.append(LockFile(self._bucket, self._key, settings.lock_tags))
        if settings.dynamodb_table:
            table = Table(session, settings.dynamodb_table)
            self._locks.append(LockItem(table, self._path))
            self._digest = Digest(table, self._path)

    @property
    def location(self) -> str:
        return self._bucket.url(self._key)

    def read_state(self) -> StoredState | None:
        waits = list(_DIGEST_WAITS)
        stored = self._bucket.get(self._key)
        while self._digest and not self._digest.accepts(stored):
            if not waits:
                raise self._digest.mismatch(stored, self.location)
            time.sleep(waits.pop(0))
            stored = self._bucket.get(self._key)
        return StoredState(stored.content, stored.etag) if stored and stored.content else None

    def state_version(self) -> str | None:
        return self._bucket.etag(self._key) or None

    def write_state(self, content: bytes, *, replacing: str | None) -> str:
        if replacing is not None and not self._bucket.is_amazon and self._bucket.etag(self._key) is None:
            raise state_conflict(self.location)  # MinIO lets If-Match pass when there is no object.
        if self._digest is None:
            return self._put_state(content, replacing, {})
        replaced = self._digest.read()
        version = self._put_state(content, replacing, self._digest.note(replaced))
        self._digest.advance(content, replacing=replaced)
        return version

    def _put_state(self, content: bytes, replacing: str | None, metadata: dict[str, str]) -> str:
        if etag := self._swap(self._key, content, replacing, metadata):
            return etag
        raise state_conflict(self.location)

    def _swap(self, key: str, content: bytes, replacing: str | None, metadata: dict[str, str]) -> str | None:
        """The ETag of this content, or None if someone else has written."""
        for _ in range(_SWAP_ATTEMPTS):
            if etag := self._bucket.put(key, content, replacing=replacing, tags=self._tags, metadata=metadata):
                return etag
            found = self._bucket.get(key)
            if found is None:
                return None
            if found.content == content:
                return found.etag
            if replacing is None and not found.content:
                replacing = found.etag  # An empty object counts as none.
            elif found.etag == replacing:
                self._conditions.drop_quotes()
            else:
                return None
        raise self._conditions.unsupported("refuses If-Match with the right ETag")

    def lock(self, info: LockInfo) -> None:
        self._conditions.require()
        take_all(self._locks, info.id, encode_lock(info, self._path), self.location)

    def unlock(self, lock_id: str) -> None:
        release_all(self._locks, lock_id)

    def read_lock(self) -> LockInfo | None:
        return next((held.info for lock in self._locks if (held := lock.read())), None)

    def holds_lock(self, lock_id: str) -> bool:
        return all((held := lock.read()) and held.info.id == lock_id for lock in self._locks)

    def read_lease(self) -> StoredState | None:
        stored = self._bucket.get(self._folder + LEASE)
        return StoredState(stored.content, stored.etag) if stored else None

    def write_lease(self, content: bytes, *, replacing: str | None) -> str:
        self._conditions.require()
        if etag := self._swap(self._folder + LEASE, content, replacing, {}):
            return etag
        raise lease_conflict(self.location)

    def create_record(self, name: str, content: bytes) -> None:
        key = self._folder + record_path(name)
        if self._bucket.put(key, content, replacing=None, tags=self._tags, content_type="application/octet-stream"):
            return
        found = self._bucket.get(key)
        if found is None or found.content != content:
            raise record_conflict(name, self.location)

    def read_record(self, name: str) -> bytes:
        stored = self._bucket.get(self._folder + record_path(name))
        if stored is None:
            raise missing_record(name, self.location)
        return stored.content

    def list_records(self, prefix: str) -> dict[str, float]:
        root = f"{self._folder}{RECORDS}/"
        keys = sorted(self._bucket.keys(root + prefix).items())
        # Consoles and sync tools create directory markers, which are not records.
        return {key.removeprefix(root): written for key, written in keys if not key.endswith("/")}

    def delete_record(self, name: str) -> None:
        self._bucket.delete(self._folder + record_path(name))
