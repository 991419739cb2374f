"""The provider that OpenTofu has built in: `terraform_data` and `terraform_remote_state`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, Final, NoReturn, TypeAlias

from airflow_tofu.exceptions import ProviderError, UnsupportedError
from airflow_tofu.plan.model import BackendSettings
from airflow_tofu.plan.producer import Producer
from airflow_tofu.providers import terraform_data
from airflow_tofu.providers.base import Applied, Lease, Object, Planned, Subject
from airflow_tofu.state.addresses import DATA, MANAGED, Instance, Resource
from airflow_tofu.state.file import State
from airflow_tofu.state.objects import StoredObject
from airflow_tofu.values.json_codec import to_python
from airflow_tofu.values.paths import unmark_deep
from airflow_tofu.values.schema import Attribute, Schema
from airflow_tofu.values.types import DYNAMIC, STRING
from airflow_tofu.values.value import Value, object_of, string

RemoteStateReader: TypeAlias = Callable[[Instance, BackendSettings], State | None]

_ANYTHING: Final = Attribute(DYNAMIC, optional=True)
_TERRAFORM_DATA: Final = (MANAGED, "terraform_data")
_SCHEMAS: Final = {
    _TERRAFORM_DATA: terraform_data.SCHEMA,
    (DATA, "terraform_remote_state"): Schema(
        {
            "backend": Attribute(STRING),
            "config": _ANYTHING,
            "defaults": _ANYTHING,
            "outputs": Attribute(DYNAMIC, computed=True),
            "workspace": Attribute(STRING, optional=True),
        }
    ),
}

_SCHEMAS_WITH_STORE: Final = _SCHEMAS | {_TERRAFORM_DATA: terraform_data.SCHEMA_WITH_STORE}


class BuiltinSchemas:
    provider: Final = Schema()
    meta: Final = None

    def __init__(self, producer: Producer) -> None:
        self._schemas = _SCHEMAS_WITH_STORE if producer.has_store_block else _SCHEMAS

    def resource(self, resource: Resource) -> Schema:
        if resource[:2] not in self._schemas:
            raise UnsupportedError(f"The built-in type of {resource} is not supported.")
        return self._schemas[resource[:2]]


class BuiltinProvider:
    is_alive = True

    def __init__(self, read_remote_state: RemoteStateReader) -> None:
        self._read_remote_state = read_remote_state

    async def configure(self, config: Value) -> None:
        pass

    async def validate(self, subject: Subject, config: Value) -> None:
        for name in config.data.keys() & {"config", "defaults"}:
            if not isinstance(config.data[name].data, dict | None):
                raise ProviderError(f"`{name}` must be an object.")

    async def upgrade(self, subject: Subject, stored: StoredObject) -> Object:
        return Object(unmark_deep(stored.value(subject.schema)))

    async def read(self, subject: Subject, prior: Object) -> Object:
        return prior

    async def plan(
        self, subject: Subject, prior: Object, proposed: Value, config: Value, saved_private: bytes = b""
    ) -> Planned:
        if proposed.is_null:
            return Planned(proposed)
        return terraform_data.plan_change(unmark_deep(prior.value), unmark_deep(proposed))

    async def apply(self, subject: Subject, prior: Object, planned: Planned, config: Value) -> Applied:
        if planned.value.is_null:
            return Applied(Object(planned.value))
        return Applied(Object(terraform_data.apply_change(unmark_deep(planned.value), config)))

    async def import_object(self, subject: Subject, import_id: str) -> Object:
        return Object(object_of(subject.schema.empty.data | {"id": string(import_id)}))

    async def identity_version(self, subject: Subject) -> int:
        return 0

    async def read_data(self, subject: Subject, config: Value) -> Value:
        given: Mapping[str, Value] = unmark_deep(config).data
        settings: dict[str, Any] = to_python(given["config"]) or {}
        backend = BackendSettings(given["backend"].data, settings, given["workspace"].data or "default")
        state = await asyncio.to_thread(self._read_remote_state, subject.address, backend)
        if state is None:
            raise ProviderError(f'The {backend.kind} backend holds no state for the workspace "{backend.workspace}".')
        outputs = (given["defaults"].data or {}) | {name: output.decoded() for name, output in state.outputs.items()}
        return object_of({**given, "outputs": object_of(outputs)})

    async def open_ephemeral(self, subject: Subject, config: Value) -> NoReturn:
        raise _no_ephemerals()

    async def renew_ephemeral(self, subject: Subject, lease: Lease) -> NoReturn:
        raise _no_ephemerals()

    async def close_ephemeral(self, subject: Subject, lease: Lease) -> NoReturn:
        raise _no_ephemerals()

    async def interrupt(self) -> None:
        pass

    async def close(self) -> None:
        pass


def _no_ephemerals() -> UnsupportedError:
    return UnsupportedError("The built-in provider has no ephemeral resources.")
