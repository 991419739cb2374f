"""Which runner has a state: one small object beside it, changed only by compare-and-swap.

OpenTofu's lock cannot say whether its holder lives, may not be configured, and can be forced. The lease settles that
among our own runners, and remembers what a dead one left. No clocks are compared: a lease has lapsed when whoever
waits has seen it unchanged for its whole length.
"""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from airflow_tofu.backends.base import Backend, ConflictError, LockInfo
from airflow_tofu.engine.settings import lease_seconds
from airflow_tofu.engine.site import Site
from airflow_tofu.exceptions import BackendError, TofuError
from airflow_tofu.formats import CorruptRecordError, decode_versioned

FORMAT_VERSION: Final = 1
_BEATS_PER_LEASE: Final = 6
_LOCK_INFO: Final = re.compile(r"airflow-tofu, plan ([^,]*)(?:, run (.*))?, process (\d+)\. ", re.DOTALL)


class FencedError(BackendError):
    """This runner no longer has the state. A new one can go on."""


class Holder(Struct, frozen=True, kw_only=True):
    id: str
    """Also the id of its lock, and the writer of its records."""
    plan_id: str
    run: str
    """The Airflow run that it serves, if any."""
    who: str
    pid: int
    process: str
    seconds: float
    renewed: float = 0

    def __str__(self) -> str:
        return f"{self.who} (process {self.pid}, plan {self.plan_id}{self.run and f', run {self.run}'})"

    def serves(self, run: str, plan_id: str) -> bool:
        return bool(run) and (self.run, self.plan_id) == (run, plan_id)

    @property
    def is_known_dead(self) -> bool:
        """Only a process of this very system can be looked up."""
        here = _system()
        return bool(here) and self.process.startswith(here) and self.process != process_identity(self.pid)


def build_lock_info(holder: Holder, lock_id: str, version: str) -> LockInfo:
    """Return the state lock of `holder`. `parse_lock_holder` reads its text, also that of earlier releases."""
    info = (
        f"airflow-tofu, plan {holder.plan_id}{holder.run and f', run {holder.run}'}, process {holder.pid}. "
        "Do not force-unlock: state may lack its results. If that process has ended, use `airflow-tofu recover`, or "
        "in Airflow clear the failed task"
    )
    return LockInfo(id=lock_id, operation="OperationTypeApply", info=info, who=holder.who, version=version)


def parse_lock_holder(lock: LockInfo | None) -> Holder | None:
    """Return the runner that took `lock`, or None if there is no lock or it belongs to another program."""
    if lock is None or not (match := _LOCK_INFO.match(lock.info)):
        return None
    plan_id, run, pid = match.groups("")
    return Holder(id=lock.id, plan_id=plan_id, run=run, who=lock.who, pid=int(pid), process="", seconds=lease_seconds())


class LeaseRecord(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    holder: Holder | None = None
    abandoned_locks: tuple[str, ...] = ()
    """The ids of runners that ended without unlocking."""
    unsettled: tuple[str, ...] = ()
    """The plans whose journals may hold results that state lacks, or open doubts."""
    record_counts: dict[str, int] = {}
    """For each of those, how many journal records existed at the last renewal. It reveals a deleted last record."""
    swept: float = 0
    """When expired records were last removed."""


class LeaseWatch:
    """Reads the lease again and again, and so learns whether its holder lives. `look` blocks."""

    def __init__(self) -> None:
        self.record = LeaseRecord(swept=time.time())
        self.version: str | None = None
        self.is_beating = False
        """The present holder has been seen to renew it."""
        self.is_missing = False
        """The lease is absent or corrupt, so `record` does not list the unsettled plans."""
        self._unchanged_since = 0.0

    def read_lease(self, backend: Backend) -> None:
        stored = backend.read_lease()
        version = stored.version if stored else None
        if version == self.version and self._unchanged_since:
            return
        before, self.record, self.is_missing = self.record.holder, LeaseRecord(swept=time.time()), True
        if stored:
            with suppress(CorruptRecordError):
                self.record, self.is_missing = decode_lease(stored.content, backend.location), False
        self.is_beating = bool(before and self.record.holder)
        self.version, self._unchanged_since = version, time.monotonic()

    def look(self, backend: Backend) -> Holder | None:
        """The holder, unless there is none or it counts as dead."""
        asked = time.monotonic()
        self.read_lease(backend)
        if self.is_missing:
            # If the lock's runner is alive, its next heartbeat restores the lease.
            self.record = replace(self.record, holder=parse_lock_holder(backend.read_lock()))
        holder = self.record.holder
        if holder is None or holder.is_known_dead or asked - self._unchanged_since >= holder.seconds:
            return None
        return holder

    def glance(self, backend: Backend) -> Holder | None:
        """As `look`, but trusts the clocks, so one look is enough. Only for show."""
        self.read_lease(backend)
        holder = self.record.holder
        if holder is None or holder.is_known_dead or time.time() - holder.renewed > holder.seconds:
            return None
        return holder


class Lease:
    """One runner's hold. It is renewed from a thread, so that a busy event loop cannot let it lapse. Calls block."""

    def __init__(self, site: Site, holder: Holder, count_records: Callable[[], dict[str, int]] = dict) -> None:
        """`count_records` returns the number of records in each open journal, by plan id."""
        self.record = LeaseRecord()
        self.inherited: tuple[str, ...] = ()
        """The plans that were unsettled before."""
        self.is_lost = False
        self._count_records = count_records
        self._site = site
        self._holder = holder
        self._version: str | None = None
        self._released = threading.Event()

    def take(self, seen: LeaseWatch) -> bool:
        """Succeeds unless the lease has changed since it was seen to be free or lapsed."""
        old = seen.record
        record = replace(
            old,
            holder=replace(self._holder, renewed=time.time()),
            abandoned_locks=old.abandoned_locks + ((old.holder.id,) if old.holder else ()),
            unsettled=tuple(dict.fromkeys([*old.unsettled, self._holder.plan_id])),
        )
        try:
            self._version = self._site.backend.write_lease(msgspec.json.encode(record), replacing=seen.version)
        except ConflictError:
            return False
        self.record, self.inherited = record, old.unsettled
        threading.Thread(target=self._beat, name="lease", daemon=True).start()
        return True

    @property
    def is_fresh(self) -> bool:
        """Whether nobody can have taken over yet. The wall clock counts, because it goes on during a suspension."""
        holder = self.record.holder
        return not self.is_lost and holder is not None and 0 <= time.time() - holder.renewed < holder.seconds / 2

    def require(self) -> None:
        if not self.is_fresh:
            self.renew()

    def renew(self) -> None:
        if not self._released.is_set():
            self._swap(replace(self.record, holder=replace(self._holder, renewed=time.time())))

    def release(self, record: LeaseRecord) -> None:
        self._released.set()
        self._swap(replace(record, holder=None))

    def abandon(self) -> None:
        """Lets it lapse."""
        self._released.set()

    def renew_in_background(self) -> None:
        """Each renewal has its own thread, so that one request that hangs does not delay the next."""
        threading.Thread(target=self._try_to_renew, name="beat", daemon=True).start()

    def _beat(self) -> None:
        while not self._released.wait(self._holder.seconds / _BEATS_PER_LEASE) and not self.is_lost:
            self.renew_in_background()

    def _try_to_renew(self) -> None:
        with suppress(TofuError):
            self.renew()

    def _swap(self, record: LeaseRecord) -> None:
        backend, counts = self._site.backend, self._count_records()
        counts = {name: max(counts.get(name, 0), record.record_counts.get(name, 0)) for name in record.unsettled}
        record = replace(record, record_counts=counts)
        while not self.is_lost:
            try:
                self._version = backend.write_lease(msgspec.json.encode(record), replacing=self._version)
            except ConflictError:
                # An earlier write of ours may have been stored although it seemed to fail, or the lease was deleted.
                found = LeaseWatch()
                found.read_lease(backend)
                if found.is_missing or (found.record.holder and found.record.holder.id == self._holder.id):
                    self._version = found.version
                else:
                    self.is_lost = True
            else:
                self.record = record
                return
        raise taken_over(backend.location)


def decode_lease(content: bytes, location: str) -> LeaseRecord:
    return decode_versioned(content, LeaseRecord, FORMAT_VERSION, f"The lease on {location}")


def taken_over(location: str) -> FencedError:
    return FencedError(
        f"Another runner has taken over the state at {location}, because this one was silent for too long. "
        "Its results are kept for that runner."
    )


def process_identity(pid: int) -> str:
    """Names a living process for all time, on Linux. Empty for one that has ended."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return ""
    return "" if state == "Z" else f"{_system()}{fields[18]}"


def _system() -> str:
    """Names this boot, and the processes that this user can see in it."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').stat().st_ino} {Path('/proc/self').stat().st_uid} "
    except OSError:
        return ""
