"""Removes the records of plans that are long over. They hold resource attributes."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Final

from airflow_tofu.backends.base import Backend
from airflow_tofu.engine.expired_approvals import EXPIRED_APPROVALS, add_expired_approvals
from airflow_tofu.engine.outputs import WITHHELD_OUTPUTS
from airflow_tofu.engine.settings import retention_seconds
from airflow_tofu.exceptions import TofuError

AUDIT: Final = "audit"
"""The folder of the records that are kept for good."""
_SWEEP_SECONDS: Final = 24 * 3600
_DELETERS: Final = 8
_MAX_FAILURES: Final = 8


def sweep(backend: Backend, last_swept: float, keep: Collection[str]) -> tuple[float, list[str]]:
    """Remove expired records about once a day, except those of the plans in `keep`. Blocks.

    Return the time of the last complete sweep, and a warning if this one failed. The next run then tries again.
    """
    now, retention = time.time(), retention_seconds()
    if now - last_swept < min(_SWEEP_SECONDS, retention):
        return last_swept, []
    errors: list[TofuError] = []
    try:
        expired = _list_expired_records(backend, now - retention, {*keep, AUDIT, EXPIRED_APPROVALS, WITHHELD_OUTPUTS})
        if gated := [plan_id for plan_id, names in expired.items() if any("/clearance/" in name for name in names)]:
            add_expired_approvals(backend, gated)
    except TofuError as error:
        expired, errors = {}, [error]
    for names in expired.values():
        if len(errors) == _MAX_FAILURES:
            break
        try:
            _delete_records(backend, names)
        except TofuError as error:
            errors.append(error)
    if errors:
        return last_swept, [f"Expired records, which hold resource attributes, were not removed. {errors[0]}"]
    return now, []


def _list_expired_records(backend: Backend, cutoff: float, keep: Collection[str]) -> dict[str, list[str]]:
    """Return the names of the records, by their first path segment, of the groups last written before `cutoff`."""
    timestamps = backend.list_records("")
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name in timestamps:
        groups[name.partition("/")[0]].append(name)
    return {
        owner: names
        for owner, names in groups.items()
        if owner not in keep and max(timestamps[name] for name in names) < cutoff
    }


def _delete_records(backend: Backend, names: list[str]) -> None:
    # Without its first record, what a crash leaves of a journal cannot pass for the whole.
    first = next((name for name in names if "/journal/" in name), names[0])
    backend.delete_record(first)
    with ThreadPoolExecutor(_DELETERS) as threads:
        list(threads.map(backend.delete_record, set(names) - {first}))
