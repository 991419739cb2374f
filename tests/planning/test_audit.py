"""Compaction bounds the number of audit keys and loses no record, whatever fails."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count

import msgspec
import pytest

from airflow_tofu.backends.base import missing_record
from airflow_tofu.backends.encrypting import EncryptingBackend
from airflow_tofu.backends.open import open_backend
from airflow_tofu.encryption.cipher import AesGcm, Cipher, is_encrypted
from airflow_tofu.exceptions import BackendError
from airflow_tofu.formats import NewerFormatError
from airflow_tofu.planning import audit_storage
from airflow_tofu.planning.audit import AuditRecord, last_to_reconcile, read_audit, write_audit
from airflow_tofu.planning.audit_storage import compact_records, create_record
from tests.formats.test_samples import SAMPLES
from tests.support.toolchain import REGION

ALL = 10**6


class MemoryBackend:
    """Keeps records in a dictionary, so that thousands of runs are cheap. Calls `before_call` with each operation."""

    location = "memory"

    def __init__(self):
        self.objects, self.calls, self._clock = {}, Counter(), count(1)
        self.before_call = lambda operation: None

    def _count_call(self, operation):
        self.calls[operation] += 1
        self.before_call(operation)

    def create_record(self, name, content):
        self._count_call("create")
        assert name not in self.objects
        self.objects[name] = (content, next(self._clock))

    def read_record(self, name):
        self._count_call("read")
        if (stored := self.objects.get(name)) is None:
            raise missing_record(name, self.location)
        return stored[0]

    def list_records(self, prefix):
        self._count_call("list")
        return {name: write_time for name, (_, write_time) in sorted(self.objects.copy().items())}

    def delete_record(self, name):
        self._count_call("delete")
        self.objects.pop(name, None)


class StaticKey:
    entry = "static"

    def __init__(self, key):
        self._key = key * 32

    def encryption_key(self):
        return self._key, {}

    def decryption_key(self, metadata):
        return self._key


def encrypt_with(backend, *keys):
    return EncryptingBackend(backend, Cipher([AesGcm(StaticKey(key)) for key in keys]))


def build_record(index):
    timestamp = (datetime(2020, 1, 1) + timedelta(hours=index)).isoformat(timespec="milliseconds")
    optional = dict.fromkeys(["triggered_by", "plan_id", "summary", "commit", "saved_plan", "approver"])
    return AuditRecord(
        time=f"{timestamp}Z",
        stack="app",
        dag_id="app",
        run_id=str(index),
        action="apply",
        outcome="applied",
        **optional,
    )


def write_records(backend, indexes, write=write_audit):
    for index in indexes:
        write(backend, build_record(index))


def read_indexes(backend, last=ALL):
    """Oldest first."""
    return [int(record.run_id) for record in reversed(read_audit(backend, last))]


@pytest.fixture
def backend():
    return MemoryBackend()


def test_key_count_and_request_count_do_not_grow_with_the_record_count(backend):
    for index in range(1200):
        write_audit(backend, build_record(index))
        assert len(backend.objects) < 32 + 2 * 16
    assert backend.calls.total() < 4.5 * 1200
    assert read_indexes(backend) == list(range(1200))

    backend.calls.clear()
    assert last_to_reconcile(backend) == "app"
    assert backend.calls == {"list": 1, "read": 1}
    assert read_indexes(backend, 100) == list(range(1100, 1200))
    assert read_audit(backend, 0) == []


def test_backlog_is_compacted_over_consecutive_runs(backend, monkeypatch):
    monkeypatch.setattr(audit_storage, "_COMPACTION_SECONDS", 0)
    write_records(backend, range(1000), create_record)
    write_records(backend, [1000])
    assert 900 < len(backend.objects) < 1000
    write_records(backend, range(1001, 1020))
    assert len(backend.objects) < 48
    assert read_indexes(backend) == list(range(1020))


@pytest.mark.parametrize("failure_rate", [0.01, 0.1])
def test_failures_and_out_of_order_writes_lose_no_record(backend, failure_rate):
    generator, indexes = random.Random(1), list(range(600))
    generator.shuffle(indexes)

    def fail_randomly(operation):
        if generator.random() < failure_rate:
            raise BackendError("Injected failure.")

    for index in indexes:
        backend.before_call = lambda operation: None
        create_record(backend, build_record(index))
        backend.before_call = fail_randomly
        with suppress(BackendError):
            compact_records(backend)
    backend.before_call = lambda operation: None
    assert read_indexes(backend) == list(range(600))
    write_records(backend, range(600, 632))
    assert len(backend.objects) < 64
    assert read_indexes(backend, 100) == list(range(532, 632))


@pytest.mark.parametrize(
    ("interrupted", "operation"),
    [(compact_records, "read"), (compact_records, "create"), (compact_records, "delete"), (read_indexes, "read")],
)
def test_concurrent_compaction_loses_and_hides_no_record(backend, interrupted, operation):
    write_records(backend, range(60), create_record)
    pending = [compact_records]

    def compact_once(current_operation):
        if current_operation == operation:
            with suppress(IndexError):
                pending.pop()(backend)

    backend.before_call = compact_once
    assert interrupted(backend) in (None, list(range(60)))
    assert read_indexes(backend) == list(range(60))


def test_denied_delete_is_logged_and_creates_no_archive(backend, caplog):
    def deny_delete(operation):
        if operation == "delete":
            raise BackendError("Access is denied.")

    backend.before_call = deny_delete
    write_records(backend, range(50))
    assert len(backend.objects) == 50
    assert "were not compacted" in caplog.text


def test_truncated_objects_are_skipped_and_kept(backend, caplog):
    write_records(backend, range(40))
    archive_key, *_, newest_key = sorted(backend.objects)
    for key in (archive_key, newest_key):
        backend.objects[key] = (backend.objects[key][0][:-9], backend.objects[key][1])
    truncated = {key: backend.objects[key] for key in (archive_key, newest_key)}
    assert last_to_reconcile(backend) == "app"
    assert newest_key in caplog.text

    write_records(backend, range(40, 400))
    assert truncated.items() <= backend.objects.items()
    assert read_indexes(backend) == [index for index in range(16, 400) if index != 39]


def test_newer_record_is_kept_and_reported(backend):
    write_records(backend, range(3))
    backend.create_record("audit/2020-01-01T023000.000Z-0.json", b'{"version":2}')
    with pytest.raises(NewerFormatError):
        last_to_reconcile(backend)
    write_records(backend, range(3, 60))
    assert last_to_reconcile(backend) == "app"
    with pytest.raises(NewerFormatError):
        read_audit(backend, ALL)


def test_records_under_a_rotated_key_are_kept_and_readable_with_a_fallback(backend):
    write_records(encrypt_with(backend, b"1"), range(60))
    old_objects, rotated = backend.objects.copy(), encrypt_with(backend, b"2")
    assert last_to_reconcile(rotated) is None
    write_records(rotated, range(60, 100))
    backend.calls.clear()
    write_records(rotated, range(100, 260))
    assert backend.calls["read"] < 4 * 160
    assert old_objects.items() <= backend.objects.items()
    assert read_indexes(rotated) == list(range(60, 260))

    with_fallback = encrypt_with(backend, b"2", b"1")
    assert read_indexes(with_fallback) == list(range(260))
    write_records(with_fallback, range(260, 300))
    assert read_indexes(with_fallback) == list(range(300))
    assert not any("archive" not in key for key in old_objects.keys() & backend.objects.keys())
    assert all(is_encrypted(content) for content, _ in backend.objects.values())


def test_archive_sample_is_readable(backend):
    records_directory = SAMPLES.with_name("2") / "records"
    (sample,) = records_directory.glob("audit/0-archive/*")
    backend.create_record(str(sample.relative_to(records_directory)), sample.read_bytes())
    assert read_audit(backend, ALL) == [build_record(index) for index in range(15, -1, -1)]


def test_concurrent_writers_in_s3_keep_the_released_sample_and_unknown_fields(minio, tmp_path, monkeypatch):
    for name, value in minio.environment().items():
        monkeypatch.setenv(name, value)
    settings = {"bucket": minio.create_bucket(), "key": "state", "region": REGION, "use_path_style": True}
    backend = open_backend("s3", settings | {"endpoints": {"s3": minio.endpoint}}, "blue", working_dir=tmp_path)
    (sample,) = (SAMPLES / "records" / "audit").iterdir()
    backend.create_record(f"audit/{sample.name}", sample.read_bytes())
    extended = msgspec.to_builtins(build_record(0)) | {"added_later": "kept"}
    backend.create_record("audit/2020-01-01T000000.000Z-0.json", json.dumps(extended).encode())
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda index: write_audit(backend, build_record(index)), range(1, 70)))

    keys = backend.list_records("audit/")
    assert len(keys) < 48
    assert any(b'"added_later": "kept"' in backend.read_record(key) for key in keys if "archive" in key)
    expected = [msgspec.json.decode(sample.read_bytes(), type=AuditRecord), *map(build_record, range(69, -1, -1))]
    assert read_audit(backend, ALL) == expected
