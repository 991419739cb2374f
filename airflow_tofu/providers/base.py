"""What the engine needs from a provider. Values go in with their marks, which are ignored, and come out with none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from airflow_tofu.exceptions import ProviderError
from airflow_tofu.state.addresses import Instance
from airflow_tofu.state.objects import StoredObject
from airflow_tofu.values.paths import Path
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.value import Value


class BrokenPluginError(ProviderError):
    """A call got no usable reply, so nothing is known about what it did."""


class Subject(Struct, frozen=True):
    """What a call is about."""

    address: Instance
    schema: Schema
    meta: Value | None = None
    """The `provider_meta` of its module."""


class Object(Struct, frozen=True):
    """A value, with what only its provider understands."""

    value: Value
    private: bytes = b""
    identity: bytes = b""
    """As JSON."""


class Planned(Struct, frozen=True):
    value: Value
    private: bytes = b""
    identity: bytes = b""
    """As the provider encoded it, since it may hold unknowns."""
    replace: Sequence[Path] = ()
    is_legacy: bool = False
    """Providers on the legacy SDK break the rules for plans and results in harmless ways."""


class Applied(Struct, frozen=True):
    object: Object
    error: str = ""
    """A failed call may still tell what became of the object."""
    is_legacy: bool = False


class Lease(Struct, frozen=True):
    """The hold on an open ephemeral resource."""

    private: bytes
    renew_at: float | None


class Provider(Protocol):
    """One instance of a provider configuration. A reported error is a `ProviderError`, except from `apply`."""

    @property
    def is_alive(self) -> bool: ...

    async def configure(self, config: Value) -> None: ...

    async def validate(self, subject: Subject, config: Value) -> None: ...

    async def upgrade(self, subject: Subject, stored: StoredObject) -> Object: ...

    async def read(self, subject: Subject, prior: Object) -> Object: ...

    async def plan(
        self, subject: Subject, prior: Object, proposed: Value, config: Value, saved_private: bytes = b""
    ) -> Planned:
        """`saved_private` is the private data of the change in the saved plan. Invalid UTF-8 is preserved."""

    async def apply(self, subject: Subject, prior: Object, planned: Planned, config: Value) -> Applied:
        """Invalid UTF-8 is preserved."""

    async def import_object(self, subject: Subject, import_id: str) -> Object:
        """Just enough of an object for `read` to find it."""

    async def identity_version(self, subject: Subject) -> int: ...

    async def read_data(self, subject: Subject, config: Value) -> Value:
        """Invalid UTF-8 is preserved."""

    async def open_ephemeral(self, subject: Subject, config: Value) -> tuple[Value, Lease]: ...

    async def renew_ephemeral(self, subject: Subject, lease: Lease) -> Lease: ...

    async def close_ephemeral(self, subject: Subject, lease: Lease) -> None: ...

    async def interrupt(self) -> None:
        """Asks the calls in flight to end early, with whatever result they have."""

    async def close(self) -> None: ...


def only_computes(source: str) -> bool:
    """Such a provider answers at once, has no session to lose, and makes nothing outside state."""
    return source.endswith(("/hashicorp/null", "/hashicorp/random"))
