"""Extracts the sensitive attributes of stored objects from their JSON, without the cost of building typed values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Final, TypeAlias

import msgspec

from airflow_tofu.config.objects import SchemaLookup
from airflow_tofu.exceptions import TofuError
from airflow_tofu.state.addresses import DATA, Instance, ProviderAddress, Resource
from airflow_tofu.state.file import Entry
from airflow_tofu.state.objects import StoredObject
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.json_codec import type_from_json
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.secret_rating import is_secret_name

_KeyPath: TypeAlias = tuple[object, ...]
_ANY_KEY: Final = object()
_SECRET_TYPE: Final = re.compile(r"secret|sensitive|password|credential|api_key|ssm_parameter|kms_ciphertext")
_PAYLOAD_NAME: Final = re.compile(r"(binary_|secret_)?data(_json)?|content(_base64)?|plaintext|secret_binary|values?")
_DECODER: Final = msgspec.json.Decoder(float_hook=str)


class SensitiveAttributeFinder:
    """Combines `sensitive_attributes` with the schema, because OpenTofu stores no schema marks for a data source."""

    def __init__(self, schemas: SchemaLookup | None) -> None:
        self._schemas = schemas
        self._schema_paths: dict[tuple[str, str, str], Sequence[_KeyPath] | None] = {}

    def iter_attributes(self, address: Instance, entry: Entry) -> Iterator[tuple[str, object]]:
        """Yield the name and the JSON-like data of each sensitive attribute. Without a schema, names are the guide."""
        paths = [tuple(map(_get_step_key, steps)) for steps in entry.object.sensitive_attributes or ()]
        schema_paths = self.get_schema_paths(entry.provider, address)
        if not paths and schema_paths == []:
            return
        attributes = decode_attributes(entry.object)
        if address.resource.type == "random_password":
            yield "password", attributes.get("result")
        # State has either all of a managed object's schema marks or none, and never those of a data source.
        if schema_paths is None and (not paths or address.resource.mode == DATA):
            schema_paths = [
                (name,) for name in attributes if _is_likely_sensitive(address.resource, name, attributes[name])
            ]
        for path in dict.fromkeys([*paths, *(schema_paths or ())]):
            yield from _select(attributes, path, "")

    def get_schema_paths(self, provider: ProviderAddress, address: Instance) -> Sequence[_KeyPath] | None:
        """Return the paths that the provider declares sensitive, or None if its schema is unavailable."""
        key = (provider.source, address.resource.mode, address.resource.type)
        if key not in self._schema_paths:
            self._schema_paths[key] = None
            with suppress(TofuError):  # A targeted plan keeps objects of types that the provider has dropped.
                if self._schemas:
                    self._schema_paths[key] = list(iter_sensitive_paths(self._schemas(key[0], address.resource)))
        return self._schema_paths[key]


def _is_likely_sensitive(resource: Resource, name: str, data: object) -> bool:
    """Return whether the attribute `name` is a credential, or the payload of a type that stores secrets."""
    is_payload = _SECRET_TYPE.search(resource.type) and _PAYLOAD_NAME.fullmatch(name)
    return bool(is_payload) or (isinstance(data, str) and is_secret_name(name))


def iter_sensitive_paths(schema: Schema) -> Iterator[_KeyPath]:
    yield from ((name,) for name, attribute in schema.attributes.items() if attribute.sensitive)
    for name, nested in schema.nested.items():
        prefix = (name,) if nested.is_single else (name, _ANY_KEY)
        yield from ((*prefix, *path) for path in iter_sensitive_paths(nested.schema))


def decode_attributes(stored: StoredObject) -> dict[str, Any]:
    if not len(stored.attributes):
        return stored.attributes_flat or {}
    attributes = _DECODER.decode(bytes(stored.attributes).decode(errors="replace"))
    return attributes if isinstance(attributes, dict) else {}


def _get_step_key(step: dict[str, Any]) -> object:
    """The key of a set's element is the element itself, so it selects every element."""
    key = step.get("value")
    key = key.get("value") if isinstance(key, dict) else key
    return key if isinstance(key, str | int) else _ANY_KEY


def _select(data: object, path: _KeyPath, name: str) -> Iterator[tuple[str, object]]:
    data = unwrap_dynamic(data)
    if not path:
        yield name, data
    elif isinstance(data, dict):
        for key in data if path[0] is _ANY_KEY else data.keys() & path[:1]:
            yield from _select(data[key], path[1:], key)
    elif isinstance(data, list):
        index = path[0]
        for item in data[index : index + 1] if isinstance(index, int) else data:
            yield from _select(item, path[1:], name)


def unwrap_dynamic(data: object) -> object:
    """State stores the value of a dynamically typed attribute as `{"value": ..., "type": ...}`."""
    if isinstance(data, dict) and data.keys() == {"value", "type"}:
        with suppress(InvalidValueError):
            type_from_json(data["type"])
            return data["value"]
    return data
