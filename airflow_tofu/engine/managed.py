"""Creates, updates and destroys managed objects."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from typing import Final

from msgspec import Raw
from msgspec.structs import replace

from airflow_tofu.config.evaluator import Evaluator
from airflow_tofu.config.repetition import repeated
from airflow_tofu.engine.adoption import find_created, refuse_known
from airflow_tofu.engine.attempt import Attempt
from airflow_tofu.engine.doubts import clues_in, was_cut_off
from airflow_tofu.engine.entries import Call
from airflow_tofu.engine.final_plan import list_paths, plan_again, require_saved
from airflow_tofu.engine.holdings import Holdings
from airflow_tofu.engine.instances import Desired, blank_object, shown_id, with_marks_of
from airflow_tofu.engine.provisioners import provision
from airflow_tofu.engine.workshop import Workshop
from airflow_tofu.exceptions import InconsistentPlanError, ProviderError, TofuError
from airflow_tofu.graph import operations as op
from airflow_tofu.hcl.scopes import Bindings
from airflow_tofu.providers.base import Applied, Object, Planned, Provider, Subject, only_computes
from airflow_tofu.providers.salvage import salvage_decoded
from airflow_tofu.state.addresses import BUILTIN_PROVIDER
from airflow_tofu.state.file import Entry, ObjectAddress
from airflow_tofu.state.objects import TAINTED, StoredObject
from airflow_tofu.values.equality import equals
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.paths import all_marks, is_wholly_known, marked_paths, unknown_as_null
from airflow_tofu.values.promises import broken_promises
from airflow_tofu.values.utf8 import replace_surrogates
from airflow_tofu.values.value import EPHEMERAL, SENSITIVE, Value, null

_SHORT_PLAN_SECONDS: Final = 0.05


class Managed:
    def __init__(self, work: Workshop, evaluator: Evaluator, holdings: Holdings) -> None:
        self._work = work
        self._evaluator = evaluator
        self._holdings = holdings
        self._plan_seconds: dict[str, float] = {}
        """How long the last final plan of each resource type took."""

    async def apply(self, attempt: Attempt, operation: op.ManagedApply) -> None:
        plan = operation.plan
        desired = Desired(self._work, self._evaluator, plan.desired.address)
        desired.require_preconditions(attempt)
        subject = desired.subject()
        if self._work.journal.history.is_half_done(attempt.step.id):
            await self._finish_made(attempt, operation, desired, subject)
            return
        config = desired.config(subject)
        if all_marks(config) & EPHEMERAL:
            attempt.openings = self._holdings.require_same_openings(attempt.step)
        key = self._evaluator.provider_key(desired.address)
        async with self._holdings.provider(operation.provider, key) as provider:
            prior = await self._prior(attempt, provider, subject, plan.prior) if plan.prior else Object(null())
            if plan.prior and prior.value.is_null:
                raise InconsistentPlanError("The object no longer exists, so it cannot be updated. Make a new plan.")
            # A crash during the final plan would leave a doubt, so only a short one overlaps with the intent's write.
            # An update's never does, since it may show that no call is needed.
            kind, began = desired.address.resource.type, time.monotonic()
            is_early = not plan.prior and self._plan_seconds.get(kind, math.inf) < _SHORT_PLAN_SECONDS
            if is_early:
                _announce_apply(attempt, operation, subject, config)
            await provider.validate(subject, config)
            planned = await plan_again(provider, subject, desired.block.lifecycle, prior, config, plan.change.private)
            self._plan_seconds[kind] = time.monotonic() - began
            require_saved(plan.change, subject, prior, planned)
            needs_call = not (plan.prior and equals(planned.value, prior.value))
            if not needs_call:
                value, error = planned.value, None
                stored = self._without_call(attempt, operation, subject, prior, planned)
            else:
                if not is_early:
                    _announce_apply(attempt, operation, subject, config)
                value, stored, error = await self._call_apply(attempt, provider, subject, prior, planned, config)
                stored = self._placed(operation, desired, stored)
                if error:  # OpenTofu records `destroy = false` only after a call that succeeded.
                    stored = replace(stored, skip_destroy=bool(plan.prior and plan.prior.entry.object.skip_destroy))
        value = self._work.secrets.learn(subject.schema.mark_sensitive(stored.read_back(value, subject.schema)))
        if needs_call:
            # Only now is there an entry to store. An earlier failure leaves a create in doubt, so no retry repeats it.
            attempt.answered()
        await self._finish(
            attempt, operation, desired, Entry(stored, operation.provider.config.address, key), value, error
        )

    async def adopt(self, attempt: Attempt, operation: op.ManagedApply, import_id: str) -> None:
        """Takes an object that exists as the result of a create. On an error, nothing is recorded."""
        desired = Desired(self._work, self._evaluator, operation.plan.desired.address)
        subject, key = desired.subject(), self._evaluator.provider_key(desired.address)
        async with self._holdings.provider(operation.provider, key) as provider:
            lifecycle, config = desired.block.lifecycle, desired.config(subject)
            planned = await plan_again(provider, subject, lifecycle, Object(null()), config)
            found = await find_created(provider, subject, import_id, planned)
            value = self._work.secrets.learn(subject.schema.mark_sensitive(with_marks_of(planned.value, found.value)))
            stored = self._placed(
                operation, desired, await self._stored(provider, subject, replace(found, value=value))
            )
        refuse_known(desired.address, stored, self._work.custody.state.current)
        is_unprovisioned = any(not item.at_destroy for item in desired.block.provisioners)
        stored = replace(stored, status=TAINTED if is_unprovisioned else "")
        entry = Entry(stored, operation.provider.config.address, key)
        self._take_place(attempt, operation, value)
        attempt.store(ObjectAddress(desired.address), entry)
        if is_unprovisioned or lifecycle.has_conditions:
            attempt.record_part()
        else:
            attempt.conclude(None)

    async def destroy(self, attempt: Attempt, operation: op.ManagedDestroy) -> None:
        address, saved = operation.target.address, op.prior_of(operation.target)
        subject = self._work.subject(address.instance, operation.provider.config.address.source, self._evaluator)
        key = saved.entry.provider_key if self._holdings.has_instances(operation.provider) else None
        async with self._holdings.provider(operation.provider, key) as provider:
            has_provisioners = bool(self._work.loaded.root.destroy_provisioners(address.instance.block)[1])
            if not has_provisioners:
                _announce(attempt, operation, "destroy")
            prior = await self._prior(attempt, provider, subject, saved)
            if not prior.value.is_null:
                attempt.id = shown_id(self._work, subject.schema.mark_sensitive(prior.value))
                planned = Planned(null(), operation.private)
                if address.deposed:
                    planned = await provider.plan(subject, prior, null(), null())
                elif saved.entry.object.status != TAINTED:
                    await self._provision_destroy(attempt, address, prior.value)
                if has_provisioners:
                    _announce(attempt, operation, "destroy")
                await attempt.clear_to_call()
                applied = await provider.apply(subject, prior, replace(planned, value=null()), null())
                attempt.answered()
                if not applied.object.value.is_null:
                    left = replace(applied.object, value=unknown_as_null(applied.object.value))
                    old = saved.entry.object
                    stored = replace(
                        await self._stored(provider, subject, left),
                        status=old.status,
                        dependencies=old.dependencies,
                        skip_destroy=old.skip_destroy,
                    )
                    attempt.store(address, saved.entry._replace(object=stored))
                    raise ProviderError(applied.error or "The provider says that the object still exists.")
                if applied.error:
                    raise ProviderError(applied.error)
        attempt.store(address, None)

    async def _prior(self, attempt: Attempt, provider: Provider, subject: Subject, saved: op.PriorInstance) -> Object:
        """A failed call often returns what it was asked for, so a retry reads the object, starting from the plan's."""
        stored = saved.entry.object
        prior = await provider.upgrade(subject, stored)
        self._work.guard(stored.with_marks(prior.value), subject.schema)
        if attempt.is_retry:
            prior = await provider.read(subject, prior)
        return replace(prior, value=stored.with_marks(prior.value))

    async def _call_apply(
        self, attempt: Attempt, provider: Provider, subject: Subject, prior: Object, planned: Planned, config: Value
    ) -> tuple[Value, StoredObject, TofuError | None]:
        """An error that comes with an object is returned, so that the object is stored first."""
        await attempt.clear_to_call()
        applied = await provider.apply(subject, prior, planned, config)
        value = unknown_as_null(applied.object.value)
        error = _fault_in(applied, planned, subject)
        if value.is_null:
            # Without an error, the provider claims success, so an object may exist.
            if applied.error and not was_cut_off(applied.error, self._work.is_interrupted):
                attempt.answered()
            raise error or ProviderError("The provider returned no object. That is a fault in it.")
        result = replace(applied.object, value=with_marks_of(planned.value, value))
        try:
            return result.value, await self._stored(provider, subject, result), error
        except (InvalidValueError, RecursionError):
            salvaged = salvage_decoded(value, subject.schema, planned.value)
            if salvaged is None:
                raise
        result = replace(result, value=with_marks_of(planned.value, unknown_as_null(salvaged.value)))
        error = ProviderError(f"{applied.error}\n{salvaged.error}".strip())
        return result.value, await self._stored(provider, subject, result), error

    def _without_call(
        self, attempt: Attempt, operation: op.ManagedApply, subject: Subject, prior: Object, planned: Planned
    ) -> StoredObject:
        """An update that turned out empty leaves the object alone, unless its sensitivity changes or a retry found it
        already updated."""
        assert operation.plan.prior is not None
        stored = operation.plan.prior.entry.object
        if attempt.is_retry:
            stored = replace(stored, private=prior.private, create_before_destroy=operation.create_before_destroy)
        elif set(marked_paths(planned.value, SENSITIVE)) == set(marked_paths(prior.value, SENSITIVE)):
            return stored
        return replace(stored.holding(planned.value, subject.schema), dependencies=operation.dependencies)

    async def _stored(self, provider: Provider, subject: Subject, result: Object) -> StoredObject:
        schema = subject.schema
        stored = blank_object(self._work).holding(
            schema.mark_sensitive(schema.without_write_only(result.value)),
            schema,
            keeps_invalid_utf8=self._work.loaded.plan.producer.keeps_invalid_utf8,
        )
        stored = replace(stored, private=result.private)
        if result.identity:
            # The object exists by now, so nothing may keep it from being stored. The next refresh finds its identity.
            with suppress(ProviderError):
                version = await provider.identity_version(subject)
                stored = replace(stored, identity=Raw(result.identity), identity_schema_version=version)
        return stored

    def _placed(self, operation: op.ManagedApply, desired: Desired, stored: StoredObject) -> StoredObject:
        """With what state remembers of the configuration."""
        return replace(
            stored,
            dependencies=operation.dependencies,
            create_before_destroy=operation.create_before_destroy,
            skip_destroy=desired.block.lifecycle.skips_destroy and self._work.loaded.plan.producer.stores_skip_destroy,
        )

    def _take_place(self, attempt: Attempt, operation: op.ManagedApply, value: Value) -> None:
        attempt.id = shown_id(self._work, value)
        if operation.depose:
            attempt.store(operation.depose.address, operation.depose.prior.entry)
        self._evaluator.surroundings.objects.update(operation.plan.desired.address, value)

    async def _finish_made(
        self, attempt: Attempt, operation: op.ManagedApply, desired: Desired, subject: Subject
    ) -> None:
        """An earlier attempt made the object, and left its provisioners and postconditions."""
        entry = self._work.journal.history.written[ObjectAddress(desired.address)]
        assert entry is not None
        value = self._work.secrets.learn(subject.schema.mark_sensitive(entry.object.value(subject.schema)))
        await self._finish(
            attempt, operation, desired, entry._replace(object=replace(entry.object, status="")), value, None
        )

    async def _finish(
        self,
        attempt: Attempt,
        operation: op.ManagedApply,
        desired: Desired,
        entry: Entry,
        value: Value,
        error: TofuError | None,
    ) -> None:
        address, is_new = ObjectAddress(desired.address), operation.plan.prior is None
        provisioners = [item for item in desired.block.provisioners if is_new and not item.at_destroy]
        attempt.is_spent = is_new or error is None
        self._take_place(attempt, operation, value)
        if is_new and (error or provisioners):
            # Tainted until its provisioners have succeeded, so that a crash among them is safe.
            attempt.store(address, entry._replace(object=replace(entry.object, status=TAINTED)))
            if error is None:
                attempt.record_part()
                await provision(self._work, attempt, provisioners, desired.scope_with(value))
        if not (is_new and error):
            attempt.store(address, entry)
        try:
            desired.require_postconditions(attempt, value)
        except TofuError as unmet:
            raise error or unmet from None
        if error:
            raise error

    async def _provision_destroy(self, attempt: Attempt, address: ObjectAddress, value: Value) -> None:
        instance = address.instance
        module, provisioners = self._work.loaded.root.destroy_provisioners(instance.block)
        if provisioners and not self._work.journal.history.is_half_done(attempt.step.id):
            scope = repeated(self._evaluator.module(instance.module[: len(module.path)]), None, None, instance.key)
            await provision(self._work, attempt, provisioners, Bindings(scope, {"self": value}))
            attempt.record_part()


def _announce_apply(attempt: Attempt, operation: op.ManagedApply, subject: Subject, config: Value) -> None:
    if operation.plan.prior:
        _announce(attempt, operation, "update")
    else:
        _announce(attempt, operation, "create", subject.schema.mark_sensitive(config))


def _announce(
    attempt: Attempt, operation: op.ManagedApply | op.ManagedDestroy, call: Call, config: Value | None = None
) -> None:
    """The built-in provider changes nothing but state, so a crash can leave nothing of its calls behind."""
    source = operation.provider.config.address.source
    if call == "create" and only_computes(source):
        attempt.announce("compute")
    elif source != BUILTIN_PROVIDER:
        attempt.announce(call, replace_surrogates(clues_in(config)) if config else "")


def _fault_in(applied: Applied, planned: Planned, subject: Subject) -> TofuError | None:
    value = applied.object.value
    if applied.error:
        return ProviderError(applied.error)
    if not is_wholly_known(value):
        return InconsistentPlanError("The provider left unknown values in its result. That is a fault in it.")
    if (
        not applied.is_legacy
        and not value.is_null
        and (paths := list_paths(broken_promises(planned.value, value, subject.schema)))
    ):
        return InconsistentPlanError(f"The provider's result differs from its plan at {paths}. That is a fault in it.")
    return None
