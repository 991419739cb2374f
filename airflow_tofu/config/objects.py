"""The resource instances as expressions see them: prior objects, then planned ones, then results as they arrive."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

from airflow_tofu.config.model import ResourceBlock
from airflow_tofu.plan.model import Change, Mode, Plan
from airflow_tofu.state.addresses import EPHEMERAL, Instance, Key, ModuleInstance, Resource
from airflow_tofu.state.objects import StoredObject
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.secrets import Secrets
from airflow_tofu.values.value import EPHEMERAL as EPHEMERAL_MARK
from airflow_tofu.values.value import Value, null, object_of, tuple_of, unknown

SchemaLookup: TypeAlias = Callable[[str, Resource], Schema]
"""Gives the schema of a resource, from the provider with a source address."""

_Owner: TypeAlias = tuple[ModuleInstance, Resource]


class Objects:
    """Destroying changes nothing here: what a plan destroys is either left out from the start, or, in a plan that
    destroys everything, stays for the providers that are configured from it."""

    def __init__(self, plan: Plan, schemas: SchemaLookup, secrets: Secrets) -> None:
        self._schemas = schemas
        self._secrets = secrets
        self._instances: dict[_Owner, dict[Key, StoredObject | Change | Value]] = {}
        self._whole: dict[_Owner, Value] = {}
        for address, entry in plan.prior_state.objects.items():
            if not address.deposed:
                self.update(address.instance, entry.object)
        for change in plan.changes:
            if change.action.has_new_value:
                self.update(change.address, change)
            elif (
                (change.action.destroys or change.action.forgets)
                and not change.deposed
                and plan.mode is not Mode.DESTROY
            ):
                self._instances.get(change.address[:2], {}).pop(change.address.key, None)

    def update(self, address: Instance, latest: StoredObject | Change | Value) -> None:
        self._instances.setdefault(address[:2], {})[address.key] = latest
        self._whole.pop(address[:2], None)

    def replace_all(self, module: ModuleInstance, resource: Resource, values: Mapping[Key, Value] | None) -> None:
        """Sets every instance of an ephemeral resource as it is opened, or with None drops them as it is closed."""
        self._whole.pop((module, resource), None)
        self._instances.pop((module, resource), None)
        if values is not None:
            self._instances[module, resource] = dict(values)

    def instance(self, module: ModuleInstance, block: ResourceBlock, key: Key) -> Value | None:
        instances = self._instances.get((module, block.address), {})
        found = instances.get(key)
        if found is None or isinstance(found, Value):
            return found
        schema = self._schemas(block.provider.source, block.address)
        value = found.planned_value(schema) if isinstance(found, Change) else found.value(schema)
        instances[key] = value = self._secrets.learn(schema.mark_sensitive(value))
        return value

    def whole(self, module: ModuleInstance, block: ResourceBlock) -> Value:
        """What a reference to the resource gives: one object, or a tuple or object of them."""
        owner = (module, block.address)
        if owner not in self._whole:
            self._whole[owner] = self._assemble(module, block)
        return self._whole[owner]

    def _assemble(self, module: ModuleInstance, block: ResourceBlock) -> Value:
        if block.address.mode == EPHEMERAL and (module, block.address) not in self._instances:
            return unknown().marked(EPHEMERAL_MARK)
        keys = self._instances.get((module, block.address), {})
        type_ = self._schemas(block.provider.source, block.address).type
        kind = block.repetition.kind if block.repetition else None

        def at(key: Key) -> Value:
            return self.instance(module, block, key) or (null(type_) if kind == "enabled" else unknown(type_))

        if kind == "count":
            return tuple_of(map(at, range(1 + max((key for key in keys if isinstance(key, int)), default=-1))))
        if kind == "for_each":
            return object_of({key: at(key) for key in keys if isinstance(key, str)})
        return at(None)
