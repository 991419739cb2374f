"""The version 4 state file."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from airflow_tofu.exceptions import TofuError
from airflow_tofu.state.addresses import (
    Instance,
    Key,
    ModuleInstance,
    ProviderAddress,
    Resource,
    format_key,
    format_module,
    parse_module,
    parse_provider,
)
from airflow_tofu.state.objects import StoredObject
from airflow_tofu.values.json_codec import decode_json, encode_json, type_from_json, type_to_json
from airflow_tofu.values.nesting import TooDeepError, shallow_json
from airflow_tofu.values.value import Value

FORMAT_VERSION: Final = 4


class InvalidStateError(TofuError):
    """The bytes are not a version 4 state file."""


class ObjectAddress(NamedTuple):
    instance: Instance
    deposed: str = ""
    """Empty for the instance's current object."""


class Entry(NamedTuple):
    """An object and the provider instance that manages it."""

    object: StoredObject
    provider: ProviderAddress
    provider_key: Key = None


class StoredOutput(Struct, frozen=True, omit_defaults=True):
    value: Raw
    type: Any
    sensitive: bool = False
    deprecated: str = ""

    @classmethod
    def of(cls, value: Value, *, sensitive: bool, deprecated: str) -> StoredOutput:
        return cls(Raw(encode_json(value, value.type)), type_to_json(value.type), sensitive, deprecated)

    def decoded(self) -> Value:
        try:
            return decode_json(bytes(self.value), type_from_json(self.type))
        except RecursionError:
            raise TooDeepError from None


class CheckedObject(Struct, frozen=True, omit_defaults=True):
    object_addr: str
    status: str
    failure_messages: tuple[str, ...] = ()


class CheckResults(Struct, frozen=True):
    object_kind: str
    config_addr: str
    status: str
    objects: list[CheckedObject] | None


@dataclass
class State:
    terraform_version: str = ""
    serial: int = 0
    lineage: str = ""
    outputs: dict[str, StoredOutput] = field(default_factory=dict)
    objects: dict[ObjectAddress, Entry] = field(default_factory=dict)
    check_results: list[CheckResults] | None = None


class _StoredResource(Struct, omit_defaults=True, kw_only=True):
    module: str = ""
    mode: str
    type: str
    name: str
    provider: str = ""
    instances: list[StoredObject]


class _Header(Struct):
    version: int


class _StateFile(Struct):
    version: int
    terraform_version: str = ""
    serial: int = 0
    lineage: str = ""
    outputs: dict[str, StoredOutput] = {}
    resources: list[_StoredResource] = []
    check_results: list[CheckResults] | None = None


def decode_state(content: bytes) -> State:
    try:
        version = msgspec.json.decode(shallow_json(content), type=_Header).version
        if version != FORMAT_VERSION:
            raise InvalidStateError(f"The state has format {version}, not 4. Apply once with tofu to upgrade it.")
        file = msgspec.json.decode(content, type=_StateFile)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidStateError(f"The state cannot be read: {error}.") from error
    except RecursionError:
        raise InvalidStateError("The state cannot be read: it is nested hundreds of levels deep.") from None
    objects = {}
    for stored in file.resources:
        module, resource = parse_module(stored.module), Resource(stored.mode, stored.type, stored.name)
        for item in stored.instances:
            address = ObjectAddress(Instance(module, resource, item.index_key), item.deposed)
            bare = replace(item, index_key=None, deposed="", provider="")
            objects[address] = Entry(bare, *parse_provider(item.provider or stored.provider))
    return State(file.terraform_version, file.serial, file.lineage, file.outputs, objects, file.check_results)


def encode_state(state: State) -> bytes:
    grouped: dict[tuple[ModuleInstance, Resource], list[tuple[ObjectAddress, Entry]]] = {}
    for item in state.objects.items():
        grouped.setdefault(item[0].instance[:2], []).append(item)
    resources = [_stored_resource(*owner, entries) for owner, entries in grouped.items()]
    # OpenTofu puts data sources before managed resources, as the alphabet does.
    resources.sort(key=lambda stored: (stored.module, stored.mode, stored.type, stored.name))
    outputs = dict(sorted(state.outputs.items()))
    file = _StateFile(
        FORMAT_VERSION, state.terraform_version, state.serial, state.lineage, outputs, resources, state.check_results
    )
    return msgspec.json.encode(file) + b"\n"


def _stored_resource(
    module: ModuleInstance, resource: Resource, entries: list[tuple[ObjectAddress, Entry]]
) -> _StoredResource:
    # A resource names its provider once, unless its objects use different instances of it.
    keyed = any(entry.provider_key is not None for _, entry in entries)
    instances = [
        replace(
            entry.object,
            index_key=address.instance.key,
            deposed=address.deposed,
            exact_attributes=b"",
            provider=f"{entry.provider}{format_key(entry.provider_key)}" if keyed else "",
        )
        for address, entry in entries
    ]
    instances.sort(
        key=lambda item: (item.index_key is not None, type(item.index_key) is str, item.index_key, item.deposed)
    )
    return _StoredResource(
        module=format_module(module),
        mode=resource.mode,
        type=resource.type,
        name=resource.name,
        provider="" if keyed else str(entries[-1][1].provider),
        instances=instances,
    )
