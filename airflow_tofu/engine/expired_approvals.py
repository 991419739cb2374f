"""The plans whose approval records retention has removed. Without this list they would be free to run. Calls block.

The list is one record, replaced by creating its successor first. Only the holder of the lease writes it.
"""

from __future__ import annotations

import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

import msgspec

from airflow_tofu.backends.base import Backend
from airflow_tofu.encryption.cipher import EncryptionError
from airflow_tofu.formats import CorruptRecordError, decode_versioned

FORMAT_VERSION: Final = 1
EXPIRED_APPROVALS: Final = "expired-approvals"


class _Record(msgspec.Struct, frozen=True):
    version: int
    plan_ids: list[str]


@dataclass
class ExpiredApprovals:
    plan_ids: set[str] = field(default_factory=set)
    readable_names: list[str] = field(default_factory=list)
    unreadable_timestamp: float = 0
    """When the newest unreadable record was written. It may list any plan that was made before."""

    def includes_plan(self, plan_id: str, planned_at: str) -> bool:
        """`planned_at` is the plan's RFC 3339 timestamp, or empty if the plan is not at hand."""
        may_be_listed = planned_at and datetime.fromisoformat(planned_at).timestamp() < self.unreadable_timestamp
        return plan_id in self.plan_ids or bool(may_be_listed)


def read_expired_approvals(backend: Backend) -> ExpiredApprovals:
    expired = ExpiredApprovals()
    for name, timestamp in backend.list_records(f"{EXPIRED_APPROVALS}/").items():
        try:
            record = decode_versioned(backend.read_record(name), _Record, FORMAT_VERSION, f"The record {name}")
        except (CorruptRecordError, EncryptionError):
            expired.unreadable_timestamp = max(expired.unreadable_timestamp, timestamp)
        else:
            expired.plan_ids.update(record.plan_ids)
            expired.readable_names.append(name)
    return expired


def add_expired_approvals(backend: Backend, plan_ids: Collection[str]) -> None:
    expired = read_expired_approvals(backend)
    if not expired.plan_ids.issuperset(plan_ids):
        record = _Record(FORMAT_VERSION, sorted(expired.plan_ids.union(plan_ids)))
        backend.create_record(f"{EXPIRED_APPROVALS}/{uuid.uuid4()}", msgspec.json.encode(record))
        for name in expired.readable_names:
            backend.delete_record(name)
