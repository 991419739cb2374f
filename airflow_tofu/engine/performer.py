"""Performs one step: asks the journal what is left of it, does that, and makes the result durable."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Final

from airflow_tofu.engine.attempt import STOPPED, Attempt, WithdrawnError, explain, failure_of, spent
from airflow_tofu.engine.data import read_data
from airflow_tofu.engine.doubts import Doubt
from airflow_tofu.engine.file_reads import FileReads
from airflow_tofu.engine.history import Next
from airflow_tofu.engine.holdings import Holdings
from airflow_tofu.engine.managed import Managed
from airflow_tofu.engine.observations import observe
from airflow_tofu.engine.reports import Event, Failure
from airflow_tofu.engine.restarts import Restarts
from airflow_tofu.engine.slots import Slots
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import TofuError
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.builder import users_of_opens
from airflow_tofu.graph.steps import Step, effect_of, remaining_chains

_QUICK_CALL_SECONDS: Final = 0.25


class Performer:
    def __init__(self, work: Workshop, steps: Sequence[Step], parallelism: int) -> None:
        self.is_stopping = False
        self._work = work
        self._history = work.journal.history
        self._evaluator = work.evaluator(applying=True)
        self._evaluator.open_read_log = FileReads(work, steps).open_log
        self.holdings = Holdings(work, self._evaluator, steps)
        self.restarts = Restarts(self.holdings)
        self._managed = Managed(work, self._evaluator, self.holdings)
        self._users = users_of_opens(steps)
        self._slots = Slots(parallelism)
        self._chains = remaining_chains(steps)
        self._is_quick: dict[tuple[str, str], bool] = {}
        """For each action and resource type, whether its last call was quick."""

    async def perform(self, step: Step) -> Failure | None:
        try:
            failure = await self._perform(step, step.operation)
        except Exception as error:
            is_retryable = isinstance(error, TofuError) and error.retryable
            failure = failure_of(step, self._work.secrets.redact(explain(error)), retryable=is_retryable)
        if failure and failure.step:
            self._work.tell(Event(step.id, "failed", failure.message))
        return failure

    async def adopt(self, step: Step, import_id: str) -> None:
        assert isinstance(step.operation, op.ManagedApply)
        async with self._turn(step), self.holdings.ephemerals(step.ephemerals):
            await self._managed.adopt(Attempt(self._work, step), step.operation, import_id)

    async def _perform(self, step: Step, operation: op.Operation) -> Failure | None:
        if isinstance(operation, op.Mutation | op.Observation):
            return await self._journaled(step, operation)
        if isinstance(operation, op.Closing):
            await self.holdings.close(operation)
        elif isinstance(operation, op.Opening):
            if self.is_stopping:
                return STOPPED
            if self.is_needed(step):
                await self.restarts.replace_stale()
                await self.holdings.open(step, operation)
        return None

    def is_needed(self, opening: Step) -> bool:
        """An ephemeral resource that nothing uses is still opened, as OpenTofu does, unless the plan has run before."""
        users = self._users.get(opening)
        if not users:
            return not self._work.journal.is_resumed
        return any(
            self.is_needed(user) if isinstance(user.operation, op.Opening) else not self._history.is_done(user.id)
            for user in users
        )

    async def _journaled(self, step: Step, operation: op.Mutation | op.Observation) -> Failure | None:
        custody = self._work.custody
        if step.id in self._history.unanswered:
            await self._collect_late()
        match self._history.next_for(step.id):
            case Next.STOP_IN_DOUBT:
                return failure_of(step, str(Doubt(custody.journal.plan_id, self._history.unanswered[step.id].intent)))
            case Next.STOP_SPENT:
                return spent(step, self._history.results[step.id][0].message)
            case Next.SKIP:
                pass
            case _ if isinstance(operation, op.Observation):
                # Whatever depends on it has a later entry, so this one need not be waited for.
                return await self._try(Attempt(self._work, step), operation)
            case _ if doubt := custody.earlier_doubt(str(effect_of(operation).address.instance)):
                return failure_of(step, str(doubt))
            case _:
                return await self._change(step, operation)
        await custody.save()
        if isinstance(operation, op.Mutation):
            self._tell_done(step)
        return None

    async def _change(self, step: Step, operation: op.Mutation) -> Failure | None:
        chain, keeps_slot = self._chains[step], False
        await self._slots.take(chain)
        try:
            async with self._turn(step), self._slots.working:
                if hindrance := self._hindrance():
                    return hindrance
                failure = await self._try_change(step, operation)
            # Its dependents cannot ask for a slot until the result is durable.
            keeps_slot = failure is None and self._slots.would_jump_queue(chain - 1)
        finally:
            if not keeps_slot:
                self._slots.give_back()
        try:
            await self._work.custody.save()
        finally:
            if keeps_slot:
                self._slots.give_back_to_dependents()
        if failure is None:
            self._tell_done(step)
        return failure

    @asynccontextmanager
    async def _turn(self, step: Step) -> AsyncIterator[None]:
        async with self.restarts.held_off():
            self._work.journal.stragglers.expect(step.id)
            try:
                yield
            finally:
                self._work.journal.stragglers.leave(step.id)

    def _hindrance(self) -> Failure | None:
        """Why no change may start now."""
        if self.is_stopping:
            return STOPPED
        error = self._work.custody.loss or self._work.custody.outage or self._work.objection
        return Failure("", str(error), error.retryable) if error else None

    async def _try_change(self, step: Step, operation: op.Mutation) -> Failure | None:
        self._work.tell(Event(step.id, "started"))
        effect = effect_of(operation)
        kind = (effect.action, effect.address.instance.resource.type)
        attempt = Attempt(self._work, step, self._stand_aside if self._is_quick.get(kind) else None)
        failure = await self._try(attempt, operation)
        if attempt.call_seconds is not None:
            self._is_quick[kind] = attempt.call_seconds < _QUICK_CALL_SECONDS
        return failure

    @asynccontextmanager
    async def _stand_aside(self) -> AsyncIterator[None]:
        """Quick changes would otherwise spend most of their time in a slot waiting for the journal."""
        async with self._slots.lent():
            yield
        # Getting the slot back can take as long as the slowest calls of those that borrowed it.
        if hindrance := self._hindrance():
            raise WithdrawnError(hindrance)

    def _tell_done(self, step: Step) -> None:
        result = self._history.results[step.id][0]
        # Not redacted: the id has been checked, and hiding a digit of the time would give a short secret away.
        self._work.on_event(
            Event(step.id, "done", f"{result.seconds:.1f} s" + (f", id {result.id}" if result.id else ""))
        )

    async def _collect_late(self) -> None:
        for result in await self._work.journal.collect_late():
            objects = dict(write.decoded() for write in result.writes)
            self._work.secrets.register_results(objects, {})
            for address, entry in objects.items():
                if entry and not address.deposed:
                    self._evaluator.surroundings.objects.update(address.instance, entry.object)

    async def _try(self, attempt: Attempt, operation: op.Mutation | op.Observation) -> Failure | None:
        try:
            async with self.holdings.ephemerals(attempt.step.ephemerals):
                with self._work.files.track_step(attempt.step):
                    match operation:
                        case op.ManagedApply():
                            if self._work.journal.is_resumed:
                                # A value whose file has changed must fail before the change, which can then be retried.
                                self._evaluator.evaluate_post_apply_inputs(operation.plan.desired.address)
                            await self._managed.apply(attempt, operation)
                        case op.ManagedDestroy():
                            await self._managed.destroy(attempt, operation)
                        case op.DataRead():
                            await read_data(self._work, self._evaluator, self.holdings, attempt, operation)
                        case op.Forget():
                            attempt.store(operation.target.address, None)
                        case _:
                            observe(self._work, self._evaluator, attempt, operation)
        except Exception as error:
            return attempt.conclude(error)
        return attempt.conclude(None)
