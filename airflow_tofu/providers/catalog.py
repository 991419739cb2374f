"""The providers of one plan: their schemas, their functions, and new instances of them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import grpc

from airflow_tofu.exceptions import ProviderError, UnsupportedError
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.hcl.functions.tfvars import BUILTIN_PROVIDER_NAMES, call_builtin_provider
from airflow_tofu.plan.model import Plan
from airflow_tofu.plan.producer import Producer
from airflow_tofu.providers import cache
from airflow_tofu.providers.base import Provider
from airflow_tofu.providers.builtin import BuiltinProvider, BuiltinSchemas, RemoteStateReader
from airflow_tofu.providers.packages import Installer, MissingProviderError, Package, find_package
from airflow_tofu.providers.plugin import PluginProvider, decode, describe, encode
from airflow_tofu.providers.process import PluginProcess
from airflow_tofu.providers.schemas import PluginSchemas
from airflow_tofu.providers.wire import MESSAGES, METHODS, method_path
from airflow_tofu.state.addresses import BUILTIN_PROVIDER, Resource
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.utf8 import InvalidUtf8
from airflow_tofu.values.value import Value


class Catalog:
    def __init__(
        self, plan: Plan, working_dir: Path, read_remote_state: RemoteStateReader, install: Installer | None
    ) -> None:
        self._install = install
        self._plan = plan
        self._working_dir = working_dir
        self._read_remote_state = read_remote_state
        self._builtin_schemas = BuiltinSchemas(plan.producer)
        self._plugins: dict[str, _Plugin] = {}

    def load(self, needed_soon: Collection[str]) -> None:
        """Checks every package and reads its schemas. Those that are needed soon are started meanwhile. Blocks."""

        def load_one(source: str) -> None:
            package = find_package(source, self._plan.provider_locks[source], self._working_dir, self._install)
            self._plugins[source] = plugin = _Plugin(package, self._working_dir, self._plan.producer)
            plugin.prepare(keep_process=source in needed_soon)

        with ThreadPoolExecutor() as threads:
            list(threads.map(load_one, self._plan.provider_locks))

    def schemas(self, source: str) -> PluginSchemas | BuiltinSchemas:
        return self._builtin_schemas if source == BUILTIN_PROVIDER else self._plugin(source).schemas

    def schema(self, source: str, resource: Resource) -> Schema:
        return self.schemas(source).resource(resource)

    async def start(self, source: str, warn: Callable[[str], None]) -> Provider:
        """An instance that is not configured yet."""
        if source == BUILTIN_PROVIDER:
            return BuiltinProvider(self._read_remote_state)
        plugin = self._plugin(source)
        process = plugin.take_process()
        try:
            await asyncio.to_thread(lambda: process.endpoint)
        except ProviderError:
            process.end()
            raise
        return PluginProvider(process, plugin.schemas, self._plan.producer, warn)

    def has_function(self, source: str, name: str) -> bool:
        if source == BUILTIN_PROVIDER:
            return name in BUILTIN_PROVIDER_NAMES
        return self._plugin(source).schemas.function(name) is not None

    def call_function(self, source: str, name: str, arguments: Sequence[Value]) -> Value:
        if source == BUILTIN_PROVIDER:
            return call_builtin_provider(name, arguments, self._plan.producer.dialect)
        return self._plugin(source).call_function(name, arguments)

    def close(self) -> None:
        for plugin in self._plugins.values():
            plugin.close()

    def _plugin(self, source: str) -> _Plugin:
        if source not in self._plugins:
            raise MissingProviderError(
                f"The plan's lock file does not list the provider {source}. Plan again without `dev_overrides`."
            )
        return self._plugins[source]


class _Plugin:
    """One package. It keeps an unconfigured process for its schemas and functions, until an instance takes that."""

    schemas: PluginSchemas

    def __init__(self, package: Package, working_dir: Path, producer: Producer) -> None:
        self._package = package
        self._producer = producer
        self._working_dir = working_dir
        self._spare: _Unconfigured | None = None

    def prepare(self, *, keep_process: bool) -> None:
        key = f"schemas {self._package.checksum}"
        known = cache.recall(key)
        if known is None:
            spare = self._unconfigured()
            reply = spare.call("GetProviderSchema")
            if errors := [describe(item) for item in reply.diagnostics if item.severity == 1]:
                raise ProviderError(f"The provider {self._package.source} cannot give its schemas: {errors[0]}")
            known = bytes([spare.process.endpoint.protocol]) + reply.SerializeToString()
            cache.remember(key, known)
        self.schemas = PluginSchemas(MESSAGES["Schemas"].FromString(known[1:]), known[0], self._producer)
        if keep_process:
            self._unconfigured()
        else:
            self.close()

    def take_process(self) -> PluginProcess:
        spare, self._spare = self._unconfigured(), None
        spare.disconnect()
        return spare.process

    def call_function(self, name: str, arguments: Sequence[Value]) -> Value:
        function = self.schemas.function(name)
        if function is None:
            raise UnsupportedError(f"The provider {self._package.source} declares no function {name}().")

        def ask(prepared: list[Value]) -> Value:
            parameters = chain(function.parameters, repeat(function.variadic) if function.variadic else ())
            encoded = [encode(value, parameter.type) for value, parameter in zip(prepared, parameters, strict=False)]
            reply = self._unconfigured().call("CallFunction", name=name, arguments=encoded)
            if reply.HasField("error"):
                raise CallError("the provider rejects the arguments", reply.error.text.decode(errors="replace"))
            return decode(reply.result, function.returns, InvalidUtf8.REJECT)

        return function.call(arguments, ask)

    def close(self) -> None:
        if self._spare:
            self.take_process().end()

    def _unconfigured(self) -> _Unconfigured:
        self._spare = self._spare or _Unconfigured(PluginProcess(self._package, self._working_dir))
        return self._spare


class _Unconfigured:
    """Its calls block, because expressions are evaluated without yielding."""

    def __init__(self, process: PluginProcess) -> None:
        self.process = process

    @cached_property
    def _channel(self) -> Any:
        return self.process.endpoint.connect(grpc)

    def call(self, method: str, **fields: object) -> Any:
        request, reply = METHODS[method]
        stub: Any = self._channel.unary_unary(method_path(method, self.process.endpoint.protocol))
        try:
            return MESSAGES[reply].FromString(stub(MESSAGES[request](**fields).SerializeToString()))
        except grpc.RpcError as error:
            raise self.process.broken(f"gave no reply to {method} ({error.details()})") from None

    def disconnect(self) -> None:
        if "_channel" in vars(self):
            self._channel.close()
