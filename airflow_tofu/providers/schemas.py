"""A provider's schemas, decoded one at a time from its reply."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import msgspec

from airflow_tofu.exceptions import InvalidPlanError
from airflow_tofu.hcl.functions.signature import Function, Parameter
from airflow_tofu.plan.producer import Producer
from airflow_tofu.providers.wire import MESSAGES
from airflow_tofu.state.addresses import Resource
from airflow_tofu.values.json_codec import type_from_json
from airflow_tofu.values.schema import Attribute, Nested, Nesting, Schema
from airflow_tofu.values.types import Type


class PluginSchemas:
    def __init__(self, reply: Any, protocol: int, producer: Producer) -> None:
        self._reply = reply
        self._protocol = protocol
        self._indexes: dict[str, dict[str, Any]] = {}
        self._resources: dict[tuple[str, str], Schema] = {}
        self.uses_protocol_6_11 = protocol == 6 and producer.supports_protocol_6_11
        self.plans_destroys: bool = reply.capabilities.plans_destroys
        self.is_optional: bool = reply.capabilities.schema_is_optional
        """Whether a plugin works without having been asked for its schemas."""

    @cached_property
    def provider(self) -> Schema:
        return self._schema(self._reply.provider)

    @cached_property
    def meta(self) -> Schema | None:
        return self._schema(self._reply.meta) if self._reply.meta else None

    def resource(self, resource: Resource) -> Schema:
        mode, type_, _ = resource
        if (mode, type_) not in self._resources:
            encoded = self._find(mode, type_)
            if encoded is None:
                raise InvalidPlanError(f"The installed provider does not know the type of {resource}.")
            self._resources[mode, type_] = self._schema(encoded)
        return self._resources[mode, type_]

    def function(self, name: str) -> Function | None:
        encoded = self._find("functions", name)
        if encoded is None:
            return None
        declared = MESSAGES["Function"].FromString(encoded)
        variadic = _parameter(declared.variadic) if declared.HasField("variadic") else None
        return Function(name, list(map(_parameter, declared.parameters)), variadic, _type(declared.returns.type))

    def _find(self, section: str, name: str) -> bytes | None:
        if section not in self._indexes:
            self._indexes[section] = {item.name: item for item in getattr(self._reply, section)}
        found = self._indexes[section].get(name)
        return None if found is None else bytes(found.content)

    def _schema(self, encoded: bytes) -> Schema:
        declared = MESSAGES["Schema"].FromString(encoded)
        return self._block(declared.block, declared.version)

    def _block(self, block: Any, version: int = 0) -> Schema:
        blocks = {item.name: Nested(Nesting(item.nesting), self._block(item.block)) for item in block.blocks}
        return Schema(self._attributes(block.attributes), blocks, version, block.computed and self.uses_protocol_6_11)

    def _attributes(self, encoded: Iterable[bytes]) -> dict[str, Attribute]:
        attributes = {}
        for item in map(MESSAGES[f"Attribute{self._protocol}"].FromString, encoded):
            nested = None
            if item.type:
                type_ = _type(item.type)
            else:
                nested = Nested(Nesting(item.nested.nesting), Schema(self._attributes(item.nested.attributes)))
                type_ = nested.containing(nested.schema.type)
            attributes[item.name] = Attribute(
                type_, item.optional, item.computed, item.sensitive, item.write_only, nested
            )
        return attributes


def _type(encoded: bytes) -> Type:
    return type_from_json(msgspec.json.decode(encoded))


def _parameter(declared: Any) -> Parameter:
    return Parameter(_type(declared.type), declared.allow_null, declared.allow_unknown, declared.allow_unknown)
