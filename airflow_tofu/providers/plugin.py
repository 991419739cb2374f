"""A provider that runs as a plugin, called over gRPC."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, Final

import grpc
import msgspec
from google.protobuf.message import DecodeError

from airflow_tofu.exceptions import ProviderError
from airflow_tofu.plan.producer import Producer
from airflow_tofu.providers.base import Applied, BrokenPluginError, Lease, Object, Planned, Subject
from airflow_tofu.providers.process import PluginProcess
from airflow_tofu.providers.salvage import salvage_encoded
from airflow_tofu.providers.schemas import PluginSchemas
from airflow_tofu.providers.wire import MESSAGES, METHODS, method_path
from airflow_tofu.state.addresses import DATA, EPHEMERAL, MANAGED, ConfigResource
from airflow_tofu.state.objects import StoredObject
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.json_codec import decode_json, dump_json
from airflow_tofu.values.msgpack_codec import decode_msgpack, encode_msgpack, unpack_msgpack
from airflow_tofu.values.nesting import TooDeepError
from airflow_tofu.values.paths import Index, Path, Step, format_path
from airflow_tofu.values.types import Type
from airflow_tofu.values.utf8 import InvalidUtf8
from airflow_tofu.values.value import Unknown, Value, null

_WARNING: Final = 2
_VALIDATORS: Final = {
    MANAGED: "ValidateResourceConfig",
    DATA: "ValidateDataResourceConfig",
    EPHEMERAL: "ValidateEphemeralResourceConfig",
}


class PluginProvider:
    """Takes over a process that has finished its handshake."""

    def __init__(
        self, process: PluginProcess, schemas: PluginSchemas, producer: Producer, warn: Callable[[str], None]
    ) -> None:
        self._process = process
        self._schemas = schemas
        self._producer = producer
        self._warn = warn
        self._offer = {"write_only": producer.knows_write_only}
        if schemas.uses_protocol_6_11:
            self._offer |= {"planned_private": True, "computed_blocks": True}
        self._identity_versions: dict[str, int] | None = None
        self._valid: set[tuple[ConfigResource, bytes]] = set()
        self._is_closed = False
        protocol = process.endpoint.protocol
        self._channel = process.endpoint.connect(grpc.aio)
        self._methods: dict[str, Any] = {
            name: self._channel.unary_unary(method_path(name, protocol)) for name in METHODS
        }
        self._draining = asyncio.create_task(self._drain_output())

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive

    async def configure(self, config: Value) -> None:
        if not self._schemas.is_optional:
            await self._call("GetProviderSchema")
        encoded = encode(config, self._schemas.provider.type)
        await self._ask("ValidateProviderConfig", None, config=encoded)
        version = self._producer.version_for_providers
        await self._ask("ConfigureProvider", None, version=version, config=encoded, offer=self._offer)

    async def validate(self, subject: Subject, config: Value) -> None:
        method = _VALIDATORS[subject.address.resource.mode]
        encoded = encode(config, subject.schema.type)
        # The instances of a block often have the same configuration, and the provider is told nothing else of them.
        question = (subject.address.block, hashlib.sha256(encoded["msgpack"]).digest())
        if question not in self._valid:
            await self._ask(method, subject, config=encoded, offer=self._offer)
            self._valid.add(question)

    async def upgrade(self, subject: Subject, stored: StoredObject) -> Object:
        flat = [{"name": name, "value": text} for name, text in (stored.attributes_flat or {}).items()]
        raw = {"json": bytes(stored.attributes), "flat": flat}
        reply = await self._ask("UpgradeResourceState", subject, version=stored.schema_version, stored=raw)
        return Object(self._state(reply, subject), stored.private, bytes(stored.identity))

    async def read(self, subject: Subject, prior: Object) -> Object:
        reply = await self._ask(
            "ReadResource",
            subject,
            state=encode(prior.value, subject.schema.type),
            private=prior.private,
            meta=self._meta(subject),
            offer=self._offer,
            identity=_sent_identity(prior),
        )
        return Object(self._state(reply, subject), reply.private, self._identity(reply))

    async def plan(
        self, subject: Subject, prior: Object, proposed: Value, config: Value, saved_private: bytes = b""
    ) -> Planned:
        if proposed.is_null and not self._schemas.plans_destroys:
            return Planned(proposed, prior.private)
        type_ = subject.schema.type
        encoded = encode(config, type_)
        reply = await self._ask(
            "PlanResourceChange",
            subject,
            prior=encode(prior.value, type_),
            proposed=encoded if proposed is config else encode(proposed, type_),
            config=encoded,
            private=prior.private,
            meta=self._meta(subject),
            offer=self._offer,
            identity=_sent_identity(prior),
            planned_private=saved_private if self._schemas.uses_protocol_6_11 else None,
        )
        identity = reply.identity.SerializeToString() if self._producer.stores_identity else b""
        value = self._state(reply, subject, InvalidUtf8.PRESERVE)
        return Planned(value, reply.private, identity, list(map(_path, reply.replace)), reply.is_legacy)

    async def apply(self, subject: Subject, prior: Object, planned: Planned, config: Value) -> Applied:
        type_ = subject.schema.type
        identity = MESSAGES["Identity"].FromString(planned.identity) if planned.identity else None
        if planned.value.is_null and prior.identity:
            identity = _sent_identity(prior)
        reply = await self._call(
            "ApplyResourceChange",
            type=subject.address.resource.type,
            prior=encode(prior.value, type_),
            planned=encode(planned.value, type_),
            config=encode(config, type_),
            private=planned.private,
            meta=self._meta(subject),
            identity=identity,
        )
        errors = self._errors(reply.diagnostics, subject)
        try:
            value = self._state(reply, subject, InvalidUtf8.PRESERVE)
        except BrokenPluginError as error:
            salvaged = salvage_encoded(reply.state.msgpack, subject.schema, planned.value)
            if salvaged is None:
                raise BrokenPluginError(f"{errors}\n{error}".strip()) from None
            value, errors = salvaged.value, f"{errors}\n{salvaged.error}".strip()
        return Applied(Object(value, reply.private, self._identity(reply)), errors, reply.is_legacy)

    async def import_object(self, subject: Subject, import_id: str) -> Object:
        reply = await self._ask("ImportResourceState", subject, id=import_id, offer=self._offer)
        found = [item for item in reply.objects if item.type == subject.address.resource.type]
        if len(found) != 1:
            raise ProviderError(f"The provider finds {len(found)} objects with that id.")
        return Object(self._state(found[0], subject), found[0].private, self._identity(found[0]))

    async def identity_version(self, subject: Subject) -> int:
        if self._identity_versions is None:
            reply = await self._ask("GetResourceIdentitySchemas", None)
            self._identity_versions = {
                item.name: MESSAGES["Versioned"].FromString(item.content).version for item in reply.schemas
            }
        return self._identity_versions.get(subject.address.resource.type, 0)

    async def read_data(self, subject: Subject, config: Value) -> Value:
        encoded = encode(config, subject.schema.type)
        reply = await self._ask("ReadDataSource", subject, config=encoded, meta=self._meta(subject), offer=self._offer)
        return self._state(reply, subject, InvalidUtf8.PRESERVE)

    async def open_ephemeral(self, subject: Subject, config: Value) -> tuple[Value, Lease]:
        encoded = encode(config, subject.schema.type)
        reply = await self._ask("OpenEphemeralResource", subject, config=encoded, offer=self._offer)
        invalid_utf8 = InvalidUtf8.PRESERVE if self._producer.keeps_invalid_utf8 else InvalidUtf8.REPLACE
        return self._state(reply, subject, invalid_utf8), _lease(reply)

    async def renew_ephemeral(self, subject: Subject, lease: Lease) -> Lease:
        return _lease(await self._ask("RenewEphemeralResource", subject, private=lease.private))

    async def close_ephemeral(self, subject: Subject, lease: Lease) -> None:
        await self._ask("CloseEphemeralResource", subject, private=lease.private)

    async def interrupt(self) -> None:
        await self._call("StopProvider")

    async def close(self) -> None:
        self._is_closed = True
        self._draining.cancel()
        # The plugin stops serving before it replies.
        with suppress(grpc.RpcError):
            await self._channel.unary_unary("/plugin.GRPCController/Shutdown")(b"", timeout=2)
        await self._channel.close(None)
        await asyncio.to_thread(self._process.end, was_asked_to_exit=True)

    async def _drain_output(self) -> None:
        """A plugin that prints blocks until someone reads. What it prints may hold secrets, so it is dropped."""
        with suppress(grpc.RpcError):
            async for _ in self._channel.unary_stream("/plugin.GRPCStdio/StreamStdio")(b""):
                pass

    async def _call(self, method: str, **fields: object) -> Any:
        if self._is_closed:  # One that has died is closed and replaced while changes may still hold it.
            raise BrokenPluginError(f"The provider {self._process.source} had ended before {method}.")
        request, reply = METHODS[method]
        try:
            return MESSAGES[reply].FromString(
                await self._methods[method](MESSAGES[request](**fields).SerializeToString())
            )
        except grpc.aio.AioRpcError as error:
            raise self._process.broken(f"gave no reply to {method} ({error.details()})") from None
        except DecodeError:
            raise self._process.broken(f"gave a reply to {method} that is not valid protobuf") from None

    async def _ask(self, method: str, subject: Subject | None, **fields: object) -> Any:
        reply = await self._call(method, **fields, **({"type": subject.address.resource.type} if subject else {}))
        if errors := self._errors(reply.diagnostics, subject):
            raise ProviderError(errors)
        return reply

    def _errors(self, diagnostics: Iterable[Any], subject: Subject | None) -> str:
        errors = []
        for item in diagnostics:
            if item.severity == _WARNING:
                self._warn(f"{subject.address.block if subject else self._process.source}: {describe(item)}")
            else:
                errors.append(describe(item))
        return "\n".join(errors)

    def _state(self, reply: Any, subject: Subject, invalid_utf8: InvalidUtf8 = InvalidUtf8.REPLACE) -> Value:
        try:
            return decode(reply.state, subject.schema.type, invalid_utf8)
        except (InvalidValueError, TooDeepError) as error:
            raise self._process.broken(f"returned an object that does not fit its own schema ({error})") from None

    def _meta(self, subject: Subject) -> dict[str, bytes] | None:
        return encode(subject.meta or null(), self._schemas.meta.type) if self._schemas.meta else None

    def _identity(self, reply: Any) -> bytes:
        """An identity holds only primitives and lists of them, so it needs no schema to become JSON."""
        encoded = reply.identity.data.msgpack if self._producer.stores_identity else b""
        # An invalid identity must not keep its object out of state. The next refresh reads it again.
        with suppress(msgspec.DecodeError, InvalidValueError, RecursionError, TypeError):
            if encoded and isinstance(identity := unpack_msgpack(encoded, InvalidUtf8.PRESERVE), dict):
                return b"" if _has_unknown(identity) else dump_json(identity)
        return b""


def encode(value: Value, type_: Type) -> dict[str, bytes]:
    return {"msgpack": encode_msgpack(value, type_)}


def decode(encoded: Any, type_: Type, invalid_utf8: InvalidUtf8) -> Value:
    if encoded.msgpack:
        return decode_msgpack(encoded.msgpack, type_, invalid_utf8)
    return decode_json(encoded.json, type_) if encoded.json else null(type_)


def describe(diagnostic: Any) -> str:
    place = format_path(_path(diagnostic.path))
    text = b": ".join(filter(None, [diagnostic.summary, diagnostic.detail])).decode(errors=InvalidUtf8.REPLACE).strip()
    return f"{text} (in {place})" if place else text


def _path(path: Any) -> Path:
    return tuple(map(_decode_step, path.steps))


def _decode_step(step: Any) -> Step:
    if step.HasField("attribute"):
        return str(step.attribute, errors=InvalidUtf8.REPLACE)
    return Index(str(step.key, errors=InvalidUtf8.REPLACE) if step.HasField("key") else step.index)


def _has_unknown(identity: dict[str, Any]) -> bool:
    items = chain.from_iterable(item if isinstance(item, list) else [item] for item in identity.values())
    return any(isinstance(item, Unknown) for item in items)


def _sent_identity(prior: Object) -> dict[str, Any] | None:
    """The legacy SDK reads only msgpack."""
    return (
        {"data": {"msgpack": msgspec.msgpack.encode(msgspec.json.decode(prior.identity))}} if prior.identity else None
    )


def _lease(reply: Any) -> Lease:
    return Lease(reply.private, reply.renew_at.seconds if reply.HasField("renew_at") else None)
