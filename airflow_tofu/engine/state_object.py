"""The stored state while a runner has it. Every write is conditional, and announced in a journal first."""

from __future__ import annotations

import asyncio
import hashlib
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Final

import msgspec

from airflow_tofu.backends.base import ConflictError
from airflow_tofu.engine.entries import Checkpoint, Merged, Stored
from airflow_tofu.engine.journal import Journal
from airflow_tofu.engine.merging import list_missing_objects, merge
from airflow_tofu.engine.salvage import mark_missing_objects_in_doubt
from airflow_tofu.engine.site import Site
from airflow_tofu.exceptions import StalePlanError, TofuError
from airflow_tofu.plan.model import Plan
from airflow_tofu.state.file import State, decode_state, encode_state

_RESTORE_ADVICE: Final = (
    "A new plan would create every object that the state lacks. Unless the change was intended, restore it or import "
    "those objects before you make a new plan."
)


class StateObject:
    def __init__(self, site: Site) -> None:
        self.current = State()
        self.digest = ""
        """Empty while there is no state."""
        self._site = site
        self._version: str | None = None
        self._needs_new_key = False
        self._turn = asyncio.Lock()

    def read(self) -> None:
        """Blocks."""
        stored, cipher = self._site.backend.read_state(), self._site.cipher
        if stored is None:
            self.current, self.digest, self._version = State(), "", None
        elif stored.version != self._version:
            self._adopt(decode_state(stored.content), stored.content, stored.version)
            self._needs_new_key = bool(cipher and cipher.used_fallback)

    def objection_to(self, plan: Plan, journal: Journal) -> StalePlanError | None:
        """Why the plan can neither start nor go on from this state."""
        planned, current, location = plan.prior_state, self.current, self._site.backend.location
        if journal.history.is_damaged:
            return StalePlanError(
                f"This plan cannot be resumed, because its journal beside {location} is damaged. "
                "Resolve any in-doubt operation, and then make a new plan."
            )
        if journal.history.started:
            return None if journal.history.is_own_state(self.digest) else self._build_superseded_error(journal)
        is_first = not planned.lineage and not planned.serial
        is_same_lineage = is_first or planned.lineage == current.lineage
        if not is_same_lineage:
            problem = "is not the one that the plan was made from" if self.digest else "is gone"
        elif planned.serial != current.serial:
            problem = f"has changed since the plan was made (serial {planned.serial}, now {current.serial})"
        else:
            return None
        is_successor = is_same_lineage and planned.serial < current.serial
        advice = "Make a new plan." if is_successor else _RESTORE_ADVICE
        return StalePlanError(f"The plan is stale: the state at {location} {problem}. {advice}")

    def _build_superseded_error(self, journal: Journal, *, is_running: bool = False) -> StalePlanError:
        """A run that `is_running` may still get results, which state must hold before a new plan is safe."""
        advice = "Make a new plan."
        if is_running or journal.history.has_uncommitted_results:
            advice = "Run `airflow-tofu recover PLAN` to store its results, and only then make a new plan."
        elif not self.digest:
            advice = _RESTORE_ADVICE
        elif list_missing_objects(journal.history, self.current):
            advice = (
                f"It lacks objects that this plan created, which `airflow-tofu status PLAN` lists. {_RESTORE_ADVICE}"
            )
        return StalePlanError(
            f"This plan is superseded: someone else has changed the state at {self._site.backend.location} since it "
            f"began. {advice}"
        )

    async def require_own(self, journal: Journal) -> None:
        """Notices if someone else has written. A write of ours that is under way does that itself."""
        if not self._turn.locked():
            async with self._turn:
                if await asyncio.to_thread(self._site.backend.state_version) != self._version:
                    # A write that seemed to fail, or one by the runner before us, may have landed after all.
                    await asyncio.to_thread(self.read)
        if not journal.history.is_own_state(self.digest):
            raise self._build_superseded_error(journal, is_running=True)

    async def checkpoint(self, journal: Journal, wanted: Callable[[], State]) -> None:
        """Stores a state that holds all the journal's results, unless that is there already."""
        async with self._turn:
            while journal.history.is_own_state(self.digest):
                if await self._write_checkpoint(journal, wanted()):
                    return
            raise self._build_superseded_error(journal, is_running=True)

    async def fold(self, journal: Journal, prior_state: State | None = None) -> list[str]:
        """Replay a journal that nobody is running into the state, and return a line on each merge conflict.

        `prior_state`, from the journal's plan, is needed only if the state was deleted during the run.
        """
        if journal.history.is_committed:
            return []
        async with self._turn:
            conflicts = None
            while conflicts is None:
                conflicts = await self._try_replay(journal, prior_state)
        journal.mark_committed()
        await journal.flush()
        return conflicts

    async def _try_replay(self, journal: Journal, prior_state: State | None) -> list[str] | None:
        """Return the merge conflicts, or None if the state changed before it could be written."""
        history, started, base = journal.history, journal.history.started, self.current
        is_own = history.is_own_state(self.digest)
        # With nothing to add, a plan that never wrote must not make others stale.
        if not (history.written or history.outputs if is_own else history.has_uncommitted_results):
            return []
        if not self.digest:
            if prior_state is None and started and started.base:
                raise _build_deleted_state_error(self._site.backend.location, journal.plan_id)
            base = prior_state or State()
        if started and (is_own or not self.digest):
            return [] if await self._write_checkpoint(journal, history.applied_to(base)) else None
        is_same_lineage = started is None or started.lineage == base.lineage
        writes = history.list_unstored_writes(self.current.serial if is_same_lineage else 0)
        merged, conflicts = merge(writes, history.created, base)
        merged.serial += 1
        merged.lineage = merged.lineage or str(uuid.uuid4())
        merged.terraform_version = merged.terraform_version or self._site.version
        if merged.objects != self.current.objects and not await self._write(merged, encode_state(merged)):
            return None
        mark_missing_objects_in_doubt(journal, merged)
        journal.add(Merged(tuple(conflicts)))
        return conflicts

    async def _write_checkpoint(self, journal: Journal, state: State) -> bool:
        """Return False if someone else has written the state, which is then read again."""
        state = replace(state, serial=max(state.serial, self.current.serial) + 1)
        if self.digest and not self._needs_new_key and _is_same(state, self.current):
            return True
        content = encode_state(state)
        journal.add(Checkpoint(_digest(content), state.serial))
        await journal.flush()
        if is_written := await self._write(state, content):
            journal.add(Stored(self.digest))
        return is_written

    async def _write(self, state: State, content: bytes) -> bool:
        try:
            version = await asyncio.to_thread(self._site.backend.write_state, content, replacing=self._version)
        except ConflictError:
            if await asyncio.to_thread(self._site.backend.state_version) == self._version:
                raise
            await asyncio.to_thread(self.read)
            return False
        self._adopt(state, content, version)
        return True

    def _adopt(self, state: State, content: bytes, version: str) -> None:
        self.current, self.digest, self._version, self._needs_new_key = state, _digest(content), version, False


def _build_deleted_state_error(location: str, plan_id: str) -> TofuError:
    return TofuError(
        f"The state at {location} was deleted while plan {plan_id} was being applied, so a new plan would create "
        "every object again. Restore the state's latest version and try again, or rebuild it by running "
        "`airflow-tofu recover` with that plan file (in Airflow, clear that plan's `commit` task). If you have "
        "neither, write an empty state with `tofu apply -refresh-only -lock=false`, try again, and "
        "import the objects that it lacks."
    )


def _is_same(ours: State, stored: State) -> bool:
    if ours.objects.keys() != stored.objects.keys() or ours.lineage != stored.lineage:
        return False
    return _content(ours) == _content(stored)


def _content(state: State) -> object:
    """What `tofu` compares to decide whether to write. Its files are indented, and its checks in any order."""
    checks = sorted(
        (
            msgspec.structs.replace(item, objects=sorted(item.objects or (), key=repr))
            for item in state.check_results or ()
        ),
        key=repr,
    )
    return msgspec.json.decode(encode_state(State(outputs=state.outputs, objects=state.objects, check_results=checks)))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
