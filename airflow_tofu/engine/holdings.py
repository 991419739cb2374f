"""The providers and ephemeral resources that a run holds open."""

from __future__ import annotations

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial

from airflow_tofu.config.evaluator import Evaluator
from airflow_tofu.config.model import ProviderBlock
from airflow_tofu.engine.accounts import require_same_account
from airflow_tofu.engine.attempt import Attempt
from airflow_tofu.engine.instances import Desired, require_whole, with_marks_of
from airflow_tofu.engine.planned_files import hash_secret
from airflow_tofu.engine.shared import Shared
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import InconsistentPlanError, ProviderError
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.steps import Step
from airflow_tofu.providers.base import Lease, Provider, Subject, only_computes
from airflow_tofu.state.addresses import Instance, Key, ProviderAddress
from airflow_tofu.values.msgpack_codec import encode_msgpack
from airflow_tofu.values.types import DYNAMIC
from airflow_tofu.values.value import EPHEMERAL, Value

_SHORTEST_LEASE_SECONDS = 0.2
_USES_PER_PROCESS = 1500
"""The plugin framework keeps about 15 KB for every call that it has served."""


class Holdings:
    def __init__(self, work: Workshop, evaluator: Evaluator, steps: Sequence[Step]) -> None:
        self._work = work
        self._evaluator = evaluator
        self.opens = {step.operation: step for step in steps if isinstance(step.operation, op.Opening)}
        self._digests: dict[str, str] = {}
        self._providers: dict[op.ProviderOpen, dict[Key, Shared[Provider]]] = {}
        self._uses: Counter[op.ProviderOpen] = Counter()
        self._worn: set[op.ProviderOpen] = set()
        self._ephemerals: dict[Step, Shared[str]] = {
            step: Shared(partial(self._open_ephemeral, step, operation))
            for operation, step in self.opens.items()
            if isinstance(operation, op.EphemeralOpen)
        }

    def provider(self, operation: op.ProviderOpen, key: Key) -> AbstractAsyncContextManager[Provider]:
        instances = self._providers.setdefault(operation, {})
        if key not in instances:
            instances[key] = Shared(partial(self._open_provider, operation, key), lambda provider: provider.is_alive)
        self._uses[operation] += 1
        if self._uses[operation] % _USES_PER_PROCESS == 0 and only_computes(operation.config.address.source):
            self._worn.add(operation)
        return instances[key].use()

    def ephemerals(self, steps: Collection[Step]) -> AbstractAsyncContextManager[None]:
        return self._using(steps) if steps else nullcontext()

    @asynccontextmanager
    async def _using(self, steps: Collection[Step]) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for step in steps:
                await stack.enter_async_context(self._ephemerals[step].use())
            yield

    def has_instances(self, operation: op.ProviderOpen) -> bool:
        block = _provider_block(self._work, operation.config.address)
        return bool(block and block.repetition)

    async def open(self, step: Step, operation: op.Opening) -> None:
        if isinstance(operation, op.EphemeralOpen):
            async with self.ephemerals([step]):
                pass
        elif not self.has_instances(operation):
            async with self.provider(operation, None):
                pass

    async def close(self, operation: op.Closing) -> None:
        if isinstance(operation, op.EphemeralClose):
            await self._ephemerals[self.opens[operation.ephemeral]].close()
        else:
            await asyncio.gather(*(shared.close() for shared in self._providers.get(operation.provider, {}).values()))

    def retire_providers(self) -> None:
        self._work.catalog.close()
        for instances in self._providers.values():
            for shared in instances.values():
                shared.retire()

    def has_worn_providers(self) -> bool:
        return bool(self._worn)

    def settle_wear(self, *, retire: bool) -> None:
        """Those that are not retired now have their next chance after as many uses again."""
        for operation in self._worn if retire else ():
            for shared in self._providers[operation].values():
                if not shared.is_in_use:  # An open ephemeral resource would keep the old process alive.
                    shared.retire()
        self._worn.clear()

    async def interrupt(self) -> None:
        providers = [shared.current for instances in self._providers.values() for shared in instances.values()]
        await asyncio.gather(*(provider.interrupt() for provider in providers if provider), return_exceptions=True)

    def require_same_openings(self, step: Step) -> dict[str, str]:
        """For a step that writes ephemeral values. Opening again may give others, and nothing stored could tell."""
        openings = {f"var.{name}": self._digest_of(name) for name in step.ephemeral_variables}
        pending = list(step.ephemerals)
        while pending:
            ephemeral = pending.pop()
            if ephemeral.id not in openings:
                openings[ephemeral.id] = self._ephemerals[ephemeral].current or ""
                pending += ephemeral.ephemerals
        users = self._work.journal.history.openings
        for name, opening in openings.items():
            first_user = next((user for user in users if user != step.id and name in users[user]), None)
            if first_user and users[first_user][name] != opening:
                raise _other_opening(name, first_user)
        return openings

    def _digest_of(self, variable: str) -> str:
        if variable not in self._digests:
            value = encode_msgpack(self._evaluator.module(()).variable(variable), DYNAMIC)
            self._digests[variable] = hash_secret(value, self._work.loaded.digest)
        return self._digests[variable]

    @asynccontextmanager
    async def _open_provider(self, operation: op.ProviderOpen, key: Key) -> AsyncIterator[Provider]:
        async with (
            self.ephemerals(self.opens[operation].ephemerals),
            configured_provider(self._work, self._evaluator, operation.config.address, key) as provider,
        ):
            yield provider

    @asynccontextmanager
    async def _open_ephemeral(self, step: Step, operation: op.EphemeralOpen) -> AsyncIterator[str]:
        """Yields a name for this opening."""
        evaluator, resource = self._evaluator, operation.address.resource
        objects = evaluator.surroundings.objects
        attempt = Attempt(self._work, step)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.ephemerals(step.ephemerals))
            stack.callback(evaluator.forget_values)
            try:
                for scope in list(evaluator.instances_of(operation.address.module)):
                    values: dict[Key, Value] = {}
                    for key in scope.resource_expansion(scope.module.resources[resource]) or ():
                        address = Instance(scope.address, resource, key)
                        values[key] = await self._open_instance(attempt, address, operation.provider, stack)
                    objects.replace_all(scope.address, resource, values)
                    stack.callback(objects.replace_all, scope.address, resource, None)
            finally:
                if attempt.checks:
                    attempt.record_part()
            yield uuid.uuid4().hex

    async def _open_instance(
        self, attempt: Attempt, address: Instance, opening: op.ProviderOpen, stack: AsyncExitStack
    ) -> Value:
        desired = Desired(self._work, self._evaluator, address)
        desired.require_preconditions(attempt)
        subject = desired.subject()
        config = desired.config(subject)
        provider = await stack.enter_async_context(self.provider(opening, self._evaluator.provider_key(address)))
        await provider.validate(subject, config)
        value, lease = await provider.open_ephemeral(subject, config)
        await stack.enter_async_context(self._leased(provider, subject, lease))
        value = subject.schema.mark_sensitive(with_marks_of(config, require_whole(value))).marked(EPHEMERAL)
        desired.require_postconditions(attempt, self._work.secrets.learn(value))
        return value

    @asynccontextmanager
    async def _leased(self, provider: Provider, subject: Subject, lease: Lease) -> AsyncIterator[None]:
        async def renew() -> None:
            nonlocal lease
            try:
                while lease.renew_at is not None:
                    await asyncio.sleep(max(lease.renew_at - time.time(), _SHORTEST_LEASE_SECONDS))
                    lease = await provider.renew_ephemeral(subject, lease)
            except ProviderError as error:
                self._work.warn(f"{subject.address} could not be renewed: {error}")

        renewing = asyncio.create_task(renew())
        try:
            yield
        finally:
            renewing.cancel()
            with suppress(asyncio.CancelledError):
                await renewing
            await provider.close_ephemeral(subject, lease)


@asynccontextmanager
async def configured_provider(
    work: Workshop, evaluator: Evaluator, address: ProviderAddress, key: Key
) -> AsyncIterator[Provider]:
    schema = work.catalog.schemas(address.source).provider
    config = evaluator.evaluate_provider(address, key, schema)
    provider = await work.catalog.start(address.source, work.warn)
    try:
        await provider.configure(work.guard(config, schema))
        await require_same_account(work, provider, address, key, config)
        yield provider
    finally:
        await provider.close()


def _other_opening(name: str, first_user: str) -> InconsistentPlanError:
    if name.startswith("var."):
        return InconsistentPlanError(
            f"{name} had another value when it went into a write-only argument of `{first_user}`. Give it that value "
            "again, or make a new plan in which both write it."
        )
    return InconsistentPlanError(
        f"{name.removeprefix('open ')} has been closed since it gave a write-only value to `{first_user}`, and may "
        "give another one now. Make a new plan in which both write it again, for instance by raising their version "
        "arguments."
    )


def _provider_block(work: Workshop, address: ProviderAddress) -> ProviderBlock | None:
    module = work.loaded.root.find(address.module)
    return module.providers.get((address.source, address.alias)) if module else None
