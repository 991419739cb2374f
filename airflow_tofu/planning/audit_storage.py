"""Stores audit records under few keys, by size-tiered compaction. Every call blocks.

    audit/<time>-<random>.json                                    one record
    audit/0-archive/<newest record's name>-<count>-<random>.json  many, by their original names

Objects are immutable. Compaction creates an archive under a new name and then deletes the objects that it has read
into it, so a crash or a concurrent compaction can duplicate a record but not lose it. Readers deduplicate by name.
An object that cannot be read stays where it is, and a later compaction tries it again.
"""

from __future__ import annotations

import re
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Final

import msgspec
from msgspec import Raw, Struct

from airflow_tofu.backends.base import Backend, MissingRecordError
from airflow_tofu.engine.retention import AUDIT
from airflow_tofu.exceptions import TofuError
from airflow_tofu.formats import decode_versioned

RECORD_VERSION: Final = 1
ARCHIVE_VERSION: Final = 2
"""The first release reads an archive as if it were a record, and this version makes it ask for an upgrade."""
THREAD_COUNT: Final = 8
_FANOUT: Final = 16
"""An object of tier n holds at least `_FANOUT ** n` records, and a tier is merged when it has this many objects."""
_FINAL_TIER: Final = 4
"""Its objects are not merged, which bounds the memory and time of one compaction."""
_BATCH_SIZE: Final = 64
_COMPACTION_SECONDS: Final = 10
"""After this, a backlog is left to the next compaction."""
_ARCHIVE_PREFIX: Final = f"{AUDIT}/0-archive/"
"""Sorts before every record, because the first release reads keys in descending order."""
_ARCHIVE_NAME: Final = re.compile(rf"{_ARCHIVE_PREFIX}(?P<newest>.+)-(?P<count>\d+)-[0-9a-f]+\.json")


class AuditRecord(Struct, frozen=True, kw_only=True):
    version: int = RECORD_VERSION
    time: str
    stack: str
    dag_id: str
    run_id: str
    triggered_by: str | None
    action: str | None
    plan_id: str | None
    summary: str | None
    commit: str | None
    saved_plan: str | None
    approver: str | None
    outcome: str


class _Archive(Struct, frozen=True):
    version: int
    records: dict[str, Raw]


@dataclass(frozen=True, order=True)
class _StoredObject:
    """One key, ordered by the name of its newest record."""

    newest_name: str
    key: str
    record_count: int
    write_time: float

    @property
    def is_archive(self) -> bool:
        return self.key.startswith(_ARCHIVE_PREFIX)

    def is_in_tier(self, tier: int) -> bool:
        return bool(_FANOUT**tier <= self.record_count < _FANOUT ** (tier + 1))


def create_record(backend: Backend, record: AuditRecord) -> None:
    key = f"{AUDIT}/{record.time.replace(':', '')}-{uuid.uuid4().hex[:8]}.json"
    backend.create_record(key, msgspec.json.encode(record))


def iter_records(backend: Backend, *, batch_size: int) -> Iterator[AuditRecord | TofuError]:
    """Yield the records, newest first, and the error of each unreadable object. Reads `batch_size` objects at once."""
    unread, visited_keys = _list_objects(backend), set[str]()
    buffered: dict[str, Raw] = {}
    yielded_names: set[str] = set()
    while unread:
        batch, unread = unread[:batch_size], unread[batch_size:]
        visited_keys.update(stored.key for stored in batch)
        results = _read_objects(backend, batch)
        for result in results:
            if isinstance(result, dict):
                buffered.update(result)
            elif not isinstance(result, MissingRecordError):
                yield result
        if any(isinstance(result, MissingRecordError) for result in results):  # Compacted since it was listed.
            unread = [stored for stored in _list_objects(backend) if stored.key not in visited_keys]
        # The ranges of archives can overlap, so an unread one may hold records newer than some in the buffer.
        newest_unread = unread[0].newest_name if unread else ""
        for name in sorted((name for name in buffered if name >= newest_unread), reverse=True):
            content = buffered.pop(name)
            if name not in yielded_names:
                yielded_names.add(name)
                try:
                    yield _decode_record(bytes(content), name)
                except TofuError as error:
                    yield error


def compact_records(backend: Backend) -> None:
    """Merge every full tier, about once in `_FANOUT` records. Otherwise this costs one listing."""
    objects = _list_objects(backend)
    if not _is_compaction_due(objects):
        return
    # If deletes are denied, fail before an archive duplicates records that can never be removed.
    backend.delete_record(f"{AUDIT}/delete-probe")
    deadline = time.monotonic() + _COMPACTION_SECONDS
    # The newest records stay unarchived, so that reading the last few never loads a large archive.
    recent = [stored for stored in objects if not stored.is_archive][:_FANOUT]
    objects = [stored for stored in objects if stored not in recent]
    for tier in range(_FINAL_TIER):
        candidates = sorted((stored for stored in objects if stored.is_in_tier(tier)), reverse=True)
        while len(candidates) >= _FANOUT:
            batch, candidates = candidates[:_BATCH_SIZE], candidates[_BATCH_SIZE:]
            if archive := _merge_objects(backend, batch):
                objects.append(archive)
            if time.monotonic() > deadline:
                break


def _is_compaction_due(objects: Sequence[_StoredObject]) -> bool:
    """Count only records written since the last archive, so that unreadable ones do not trigger it on every write."""
    write_times = [stored.write_time for stored in objects if not stored.is_archive]
    if len(write_times) < 2 * _FANOUT:
        return False
    archives = [(stored.write_time, stored.record_count) for stored in objects if stored.is_archive]
    archive_time, record_count = max(archives, default=(0, 0))
    may_have_backlog = record_count >= _BATCH_SIZE
    return may_have_backlog or sum(write_time >= archive_time for write_time in write_times) >= _FANOUT


def _merge_objects(backend: Backend, objects: Sequence[_StoredObject]) -> _StoredObject | None:
    """Replace the readable ones among `objects` with one archive. Return None if fewer than two are readable."""
    results = zip(objects, _read_objects(backend, objects), strict=True)
    readable = {stored.key: result for stored, result in results if isinstance(result, dict)}
    if len(readable) < 2:
        return None
    records = {name: content for result in readable.values() for name, content in result.items()}
    key = f"{_ARCHIVE_PREFIX}{max(records)}-{len(records)}-{uuid.uuid4().hex}.json"
    backend.create_record(key, msgspec.json.encode(_Archive(ARCHIVE_VERSION, records)))
    with ThreadPoolExecutor(THREAD_COUNT) as threads:
        list(threads.map(backend.delete_record, readable))
    return _parse_key(key, time.time())


def _list_objects(backend: Backend) -> list[_StoredObject]:
    """Newest first."""
    write_times = backend.list_records(f"{AUDIT}/")
    return sorted((_parse_key(*item) for item in write_times.items() if item[0].endswith(".json")), reverse=True)


def _parse_key(key: str, write_time: float) -> _StoredObject:
    if parsed := _ARCHIVE_NAME.fullmatch(key):
        return _StoredObject(parsed["newest"], key, int(parsed["count"]), write_time)
    return _StoredObject(key.removeprefix(f"{AUDIT}/").removesuffix(".json"), key, 1, write_time)


def _read_objects(backend: Backend, objects: Sequence[_StoredObject]) -> list[dict[str, Raw] | TofuError]:
    with ThreadPoolExecutor(THREAD_COUNT) as threads:
        return list(threads.map(partial(_read_object, backend), objects))


def _read_object(backend: Backend, stored: _StoredObject) -> dict[str, Raw] | TofuError:
    """Return the records by name, as stored, so that compaction keeps fields that this release does not know."""
    try:
        content = backend.read_record(stored.key)
        if stored.is_archive:
            return decode_versioned(content, _Archive, ARCHIVE_VERSION, f"The record {stored.key}").records
        _decode_record(content, stored.newest_name)
    except TofuError as error:
        return error
    return {stored.newest_name: Raw(content)}


def _decode_record(content: bytes, name: str) -> AuditRecord:
    return decode_versioned(content, AuditRecord, RECORD_VERSION, f"The record {AUDIT}/{name}.json")
