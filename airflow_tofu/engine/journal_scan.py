"""Finds unsettled journals when the lease, which normally lists them, is missing or out of date. Calls block."""

from __future__ import annotations

import time
from collections import defaultdict

from msgspec.structs import replace

from airflow_tofu.engine.journal import RECORD_NAME, Journal
from airflow_tofu.engine.lease import Holder, LeaseWatch, parse_lock_holder
from airflow_tofu.engine.settings import retention_seconds
from airflow_tofu.engine.site import Site


def rebuild_lease(site: Site, watch: LeaseWatch) -> Holder | None:
    """Add the unsettled plans and the abandoned lock that `watch.record` lacks. The lease must have no live holder.

    Return the runner that left a lock which the lease did not know, if there is one.
    """
    record, orphan = watch.record, parse_lock_holder(site.backend.read_lock())
    if orphan and not watch.is_missing and orphan.id in (*record.abandoned_locks, record.holder and record.holder.id):
        orphan = None
    if watch.is_missing or orphan:
        unsettled = [*record.unsettled, *_scan_journals(site), *([orphan.plan_id] if orphan else [])]
        abandoned_locks = (*record.abandoned_locks, orphan.id) if orphan else record.abandoned_locks
        watch.record = replace(record, unsettled=tuple(dict.fromkeys(unsettled)), abandoned_locks=abandoned_locks)
    return orphan


def _scan_journals(site: Site) -> list[str]:
    """Return the ids of the plans with unsettled journals, the oldest first."""
    timestamps: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for name, timestamp in site.backend.list_records("").items():
        if match := RECORD_NAME.fullmatch(name):
            timestamps[match["plan_id"]][int(match["number"])] = timestamp
    unsettled = []
    for last_written, plan_id in sorted((max(times.values()), plan_id) for plan_id, times in timestamps.items()):
        is_partly_expired = 1 not in timestamps[plan_id] and time.time() - last_written > retention_seconds()
        if not is_partly_expired:
            journal = Journal(site, plan_id, "")
            journal.load()
            if not journal.is_settled:
                unsettled.append(plan_id)
    return unsettled
