"""A runner's hold on a state: first the lease, then OpenTofu's lock, then whatever earlier runners left unfinished."""

from __future__ import annotations

import asyncio
import getpass
import os
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Final

from msgspec.structs import replace

from airflow_tofu.backends.base import LockedError
from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.engine.clearance import Clearance, read_clearance
from airflow_tofu.engine.doubts import Doubt
from airflow_tofu.engine.history import LOST_RECORDS
from airflow_tofu.engine.journal import Journal
from airflow_tofu.engine.journal_scan import rebuild_lease
from airflow_tofu.engine.lease import (
    FencedError,
    Holder,
    Lease,
    LeaseWatch,
    build_lock_info,
    parse_lock_holder,
    process_identity,
    taken_over,
)
from airflow_tofu.engine.reports import Event, RunOptions
from airflow_tofu.engine.retention import sweep
from airflow_tofu.engine.salvage import assess_lost_records, list_unrepeatable_addresses, mark_erased_journal
from airflow_tofu.engine.settings import lease_seconds, retention_seconds
from airflow_tofu.engine.site import Site
from airflow_tofu.engine.state_object import StateObject
from airflow_tofu.exceptions import BackendError, StalePlanError, TofuError

_POLL_SECONDS: Final = 0.5
_CONFIRMATION_SECONDS: Final = 0.1
"""Changes that start this close together share one look at the lock and the state."""


class BusyError(BackendError):
    """A living runner has the state."""

    is_busy = True


class HostedElsewhereError(BusyError):
    """That runner serves the same run, so it can be asked instead."""


class Custody:
    def __init__(
        self, site: Site, options: RunOptions, on_event: Callable[[Event], None], loaded: LoadedPlan | None = None
    ) -> None:
        """`loaded` is the plan of `site.plan_id`. With it, more can be salvaged from damage to its journal or state."""
        self.holder = Holder(
            id=str(uuid.uuid4()),
            plan_id=site.plan_id,
            run=options.run,
            who=f"{_user()}@{socket.gethostname()}",
            pid=os.getpid(),
            process=process_identity(os.getpid()),
            seconds=lease_seconds(),
        )
        retention_seconds()  # A mistake in it is better reported now than after the changes.
        self.state = StateObject(site)
        self.journal = Journal(site, site.plan_id, self.holder.id)
        self.journals = {site.plan_id: self.journal}
        """The plan's own, and those of the plans that are unsettled."""
        self.clearance = Clearance(site.plan_id)
        self.outage: BackendError | None = None
        """Why the journal or the lock could not be reached. Until someone tries again, no change need be tried."""
        self._site = site
        self._loaded = loaded
        self._orphan: Holder | None = None
        """The runner that left a lock which the lease did not know."""
        self._lease = Lease(site, self.holder, self._count_records)
        self._timeout = options.lock_timeout
        self._on_event = on_event
        self._may_hold_lock = False
        self._has_started_calls = False
        self._abandoned: tuple[str, ...] = ()
        self._settled: set[str] = set()
        self._loss: TofuError | None = None
        self._confirmation: tuple[float, asyncio.Task[None]] | None = None
        self._confirmed_at = 0.0

    async def take(self, watch: LeaseWatch | None = None, is_cancelled: Callable[[], bool] = lambda: False) -> None:
        """Afterwards state holds the results of every earlier runner. `release` must follow, even if it fails."""
        deadline = time.monotonic() + self._timeout
        await self._take_lease(watch or LeaseWatch(), deadline, is_cancelled)
        self._abandoned = self._lease.record.abandoned_locks
        if self._abandoned:
            held = await asyncio.to_thread(self._site.backend.read_lock)
            if held and held.id in self._abandoned:
                # Under the dead runner's own lock, so that `tofu` never gets to see a state without its results.
                await self._lock(held.id, deadline, is_cancelled)
                await self._settle()
            for lock_id in self._abandoned:
                await asyncio.to_thread(self._site.backend.unlock, lock_id)
            self._abandoned = ()
        self._may_hold_lock = True
        await self._lock(self.holder.id, deadline, is_cancelled)
        await self._settle()

    @property
    def loss(self) -> TofuError | None:
        """Why this runner can never start another change."""
        if self._lease.is_lost or self.journal.is_fenced:
            return taken_over(self._site.backend.location)
        return self._loss

    def doubts(self) -> list[Doubt]:
        """The calls of this runner that are in flight are among them."""
        return [Doubt(name, intent) for name, journal in self.journals.items() for intent in journal.history.doubts()]

    def earlier_doubt(self, address: str) -> Doubt | None:
        """One that another plan left."""
        others = (journal for journal in self.journals.values() if journal is not self.journal)
        doubts = (Doubt(journal.plan_id, intent) for journal in others for intent in journal.history.doubts())
        for doubt in doubts:
            is_lost_record = doubt.intent.step == LOST_RECORDS
            if address in (self._unrepeatable_addresses if is_lost_record else (doubt.intent.address,)):
                return doubt
        return None

    @cached_property
    def _unrepeatable_addresses(self) -> set[str]:
        return list_unrepeatable_addresses(self._loaded) if self._loaded else set()

    @property
    def has_unstored_results(self) -> bool:
        """Whether a journal holds results that state may lack, so that a new plan would repeat their changes."""
        return any(journal.history.has_uncommitted_results for journal in self.journals.values())

    def begin_saving(self) -> None:
        """Starts what `clear_call` will wait for."""
        self.journal.start_write()
        self._recent_confirmation()

    async def save(self, position: int | None = None) -> None:
        """Makes the journal durable, by default all of it."""
        with self._noting_outage():
            await self.journal.flush(position)

    async def clear_call(self, intent: int) -> None:
        """Saves as far as the position of an intent, and then raises unless the state is still ours."""
        with self._noting_outage():
            confirmation = self._recent_confirmation()
            await self.journal.flush(intent)
            if not self._has_started_calls:  # Without waiting for a heartbeat, note that the journal has records.
                self._has_started_calls = True
                self._lease.renew_in_background()
            await asyncio.shield(confirmation)
            if time.monotonic() - self._confirmed_at > _CONFIRMATION_SECONDS:  # The write was slow.
                await self.confirm()
            await self.require_lease()
            if loss := self.loss:
                raise loss

    @contextmanager
    def _noting_outage(self) -> Iterator[None]:
        try:
            yield
        except BackendError as error:
            self.outage = error
            raise

    async def confirm(self) -> None:
        """Raises unless the lock is still ours, and the state as we left it."""
        await asyncio.shield(self._recent_confirmation())

    def _recent_confirmation(self) -> asyncio.Task[None]:
        now = time.monotonic()
        if self._confirmation is None or now - self._confirmation[0] > _CONFIRMATION_SECONDS:
            self._confirmation = (now, asyncio.create_task(self._confirm()))
            # A call whose intent cannot be saved never asks how this ended.
            self._confirmation[1].add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._confirmation[1]

    async def require_lease(self) -> None:
        if not self._lease.is_fresh:
            await asyncio.to_thread(self._lease.require)

    async def fold_own(self) -> None:
        """For a plan that was settled rather than applied."""
        await self._fold(self.journal)

    async def fold_after_forced_unlock(self) -> None:
        """Store the plan's results under a new lock, if the lock was forced and nobody holds it now."""
        backend = self._site.backend
        if self._loss and not await asyncio.to_thread(backend.holds_lock, self.holder.id):
            await asyncio.to_thread(self._lease.renew)  # Fails if it was a successor that released the lock.
            await self._lock(self.holder.id, deadline=0, is_cancelled=lambda: True)
            await asyncio.to_thread(self.state.read)
            await self.fold_own()

    async def release(self) -> None:
        """Release the lease, and the lock unless state lacks results or another runner has taken over."""
        lease = self._lease
        try:
            with suppress(FencedError):
                if lease.record.holder:
                    for warning in await asyncio.to_thread(self._release):
                        self._tell(warning)
        finally:
            lease.abandon()

    def _release(self) -> list[str]:
        """Return the warnings of retention."""
        if self.journal.is_fenced:
            self._lease.renew()  # Someone else has written, so a lease that seems fresh may be theirs by now.
        else:
            self._lease.require()
        backend, record = self._site.backend, self._lease.record
        unsettled = tuple(name for name in record.unsettled if not self._is_settled(name))
        record = replace(record, unsettled=unsettled, abandoned_locks=(*self._abandoned, self.holder.id))
        try:
            if self._may_hold_lock:
                # As after a crash, the lock keeps `tofu` from planning the missing objects again.
                if self.has_unstored_results:
                    return []
                backend.unlock(self.holder.id)
            record = replace(record, abandoned_locks=self._abandoned)
            swept, warnings = sweep(backend, record.swept, {*unsettled, self.holder.plan_id})
            record = replace(record, swept=swept)
            return warnings
        finally:
            # If this fails the lease lapses, which costs the next runner a wait and nothing more.
            with suppress(BackendError):
                self._lease.release(record)

    def _count_records(self) -> dict[str, int]:
        """Called from the lease's thread."""
        return {name: journal.record_count for name, journal in self.journals.copy().items()}

    def _is_settled(self, name: str) -> bool:
        if name not in self._settled:
            return name not in self._lease.inherited
        return self.journals[name].is_settled

    async def _take_lease(self, watch: LeaseWatch, deadline: float, is_cancelled: Callable[[], bool]) -> None:
        told = None
        while True:
            holder = await asyncio.to_thread(watch.look, self._site.backend)
            if holder is None:
                self._orphan = await asyncio.to_thread(rebuild_lease, self._site, watch)
                if await asyncio.to_thread(self._lease.take, watch):
                    break
                continue
            busy = self._describe_holder(holder)
            if holder.serves(self.holder.run, self.holder.plan_id):
                raise HostedElsewhereError(f"{busy}.")
            # A silent holder is waited out however short the timeout, since only that tells whether it lives.
            if is_cancelled() or (watch.is_beating and time.monotonic() > deadline):
                raise BusyError(f"{busy}, which is still running. Try again when it has finished.")
            if told != holder.id:
                told = holder.id
                self._tell(f"{busy}. Waiting until it finishes, or has been silent for {holder.seconds:g} s.")
            await asyncio.sleep(_POLL_SECONDS)
        if dead := watch.record.holder:
            self._tell(f"Taking over from {dead}, which ended without releasing the state.")

    async def _lock(self, lock_id: str, deadline: float, is_cancelled: Callable[[], bool]) -> None:
        info = build_lock_info(self.holder, lock_id, self._site.version)
        told = None
        while True:
            try:
                return await asyncio.to_thread(self._site.backend.lock, info)
            except LockedError as error:
                if is_cancelled() or time.monotonic() > deadline:
                    if owner := parse_lock_holder(error.holder):  # The next run takes it over, with its results.
                        raise BusyError(f"{self._describe_holder(owner)}. Try again.") from None
                    raise
                if told != error.holder.id:
                    told = error.holder.id
                    self._tell(f"Waiting up to {self._timeout:g} s for the lock of {error.holder.who or 'someone'}.")
            await asyncio.sleep(_POLL_SECONDS)

    async def _settle(self) -> None:
        new = [name for name in self._lease.record.unsettled if name not in self._settled]
        record_counts = self._lease.record.record_counts
        for name in new:
            self.journals.setdefault(name, Journal(self._site, name, self.holder.id))
        await asyncio.gather(
            asyncio.to_thread(self._read_clearance),
            asyncio.to_thread(self.state.read),
            *(asyncio.to_thread(self.journals[name].load, record_counts.get(name, 0)) for name in new),
        )
        # Nothing is written before the state has been read, which proves the encryption key right.
        for name in new:
            await self._open(self.journals[name])
            await self._fold(self.journals[name])
            self._settled.add(name)

    def _read_clearance(self) -> None:
        """Once is enough: a plan that may run is withdrawn only by whoever holds the lease."""
        planned_at = self._loaded.plan.timestamp if self._loaded else ""
        self.clearance = read_clearance(self._site.backend, self._site.plan_id, planned_at)

    async def _fold(self, journal: Journal) -> None:
        loaded = self._loaded if journal is self.journal else None
        if journal.history.length:
            await self.require_lease()
            for line in await self.state.fold(journal, loaded.plan.prior_state if loaded else None):
                self._tell(f"A result of plan {journal.plan_id} was left out of state. {line}")

    async def _open(self, journal: Journal) -> None:
        was_settled = journal.plan_id not in self._lease.inherited
        mark_erased_journal(journal, self._orphan)
        await journal.flush()
        if journal.has_work or (self._lease.record.abandoned_locks and not was_settled):
            await asyncio.to_thread(journal.seal)
        await journal.collect_late()
        assess_lost_records(journal, self._loaded if journal is self.journal else None, was_settled=was_settled)
        await journal.flush()

    async def _confirm(self) -> None:
        backend = self._site.backend
        if self._loss is None:
            try:
                is_held, _ = await asyncio.gather(
                    asyncio.to_thread(backend.holds_lock, self.holder.id), self.state.require_own(self.journal)
                )
            except StalePlanError as error:
                self._loss = error
            else:
                self._confirmed_at = time.monotonic()
                if not is_held:
                    self._loss = FencedError(
                        f"The lock on {backend.location} was taken away, so no further change was started. "
                        "Apply the same plan again to resume it."
                    )
        if self._loss:
            raise self._loss

    def _describe_holder(self, holder: Holder) -> str:
        return f"The state at {self._site.backend.location} is locked by airflow-tofu for {holder}"

    def _tell(self, text: str) -> None:
        self._on_event(Event("", "warning", text))


def _user() -> str:
    # Containers often run as a user with no name.
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())
