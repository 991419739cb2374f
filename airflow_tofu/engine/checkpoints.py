"""Writes the journal's results to the state object during an apply, at the times when `tofu` would."""

from __future__ import annotations

import asyncio
import uuid
from contextlib import suppress
from typing import Final

from airflow_tofu.engine.check_results import check_results
from airflow_tofu.engine.custody import Custody
from airflow_tofu.engine.entries import Started, Write, build_write, fingerprint
from airflow_tofu.engine.settings import get_persist_interval
from airflow_tofu.engine.target import Target
from airflow_tofu.exceptions import TofuError
from airflow_tofu.state.addresses import MANAGED
from airflow_tofu.state.file import ObjectAddress, State

_POLL_SECONDS: Final = 0.5


class Checkpoints:
    def __init__(self, target: Target, custody: Custody) -> None:
        self._digest = target.loaded.digest
        self._plan = target.loaded.plan
        self._custody = custody
        self._journal = custody.journal
        self._interval = get_persist_interval()
        self._ending = asyncio.Event()
        self._writing: asyncio.Task[None] | None = None

    def _state(self) -> State:
        history = self._journal.history
        state = history.applied_to(self._plan.prior_state)
        state.check_results = check_results(self._plan, history.checks)
        return state

    def begin(self) -> None:
        """For a plan that fits the state."""
        stored, prior = self._custody.state, self._plan.prior_state
        if self._journal.history.started is None:
            lineage = stored.current.lineage or prior.lineage or str(uuid.uuid4())
            writes = _diff_managed_objects(stored.current, prior)
            self._journal.add(Started(self._digest, stored.digest, lineage, self._plan.producer.version, writes))

    def keep_up(self) -> None:
        self._writing = asyncio.create_task(self._write_regularly())

    async def commit(self) -> None:
        self._ending.set()
        if self._writing:
            await self._writing
        await self._journal.flush()
        await self._write()
        if not self._journal.history.is_committed:
            self._journal.mark_committed()
        await self._journal.flush()

    async def _write(self) -> None:
        await self._custody.confirm()
        await self._custody.require_lease()
        await self._custody.state.checkpoint(self._journal, self._state)

    async def _write_regularly(self) -> None:
        """Write at the first result that arrives one interval or more after the first result or the last write."""
        await self._wait_for_result()
        while await self._sleep_unless_ending(self._interval) and await self._wait_for_result():
            # The journal has the results, and the commit reports a failure that lasts.
            with suppress(TofuError):
                await self._write()
                await self._journal.flush()

    async def _wait_for_result(self) -> bool:
        """Return True once there is a new result, or False once the commit has begun."""
        revision = self._journal.history.revision
        while await self._sleep_unless_ending(_POLL_SECONDS):
            if self._journal.history.revision != revision:
                return True
        return False

    async def _sleep_unless_ending(self, seconds: float) -> bool:
        """Return whether the whole time passed before the commit began."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ending.wait(), seconds)
        return not self._ending.is_set()


def _diff_managed_objects(stored: State, prior: State) -> tuple[Write, ...]:
    """Return the writes that turn `stored` into `prior`, or none if both have the same managed addresses."""
    old, new = _list_managed_addresses(stored), _list_managed_addresses(prior)
    if set(old) == set(new):
        return ()
    writes = (build_write(key, prior.objects.get(key), stored.objects.get(key)) for key in dict.fromkeys(old + new))
    return tuple(write for write in writes if write.was != fingerprint(write.object))


def _list_managed_addresses(state: State) -> list[ObjectAddress]:
    return [address for address in state.objects if address.instance.resource.mode == MANAGED]
