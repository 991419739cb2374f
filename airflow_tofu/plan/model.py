"""A saved plan in memory. Values stay in their wire form, because only a provider's schema can give them a type."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from msgspec import Struct

from airflow_tofu.plan.producer import Producer
from airflow_tofu.state.addresses import Instance, ModulePath, ProviderAddress
from airflow_tofu.state.file import CheckResults, State
from airflow_tofu.values.msgpack_codec import decode_msgpack
from airflow_tofu.values.paths import Path, mark_paths
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.utf8 import InvalidUtf8
from airflow_tofu.values.value import SENSITIVE, Value


class Mode(Enum):
    NORMAL = 0
    DESTROY = 1
    REFRESH_ONLY = 2


class Action(Enum):
    NO_OP = "no-op"
    CREATE = "create"
    READ = "read"
    UPDATE = "update"
    DESTROY = "destroy"
    FORGET = "forget"
    OPEN = "open"
    DESTROY_THEN_CREATE = "destroy then create"
    CREATE_THEN_DESTROY = "create then destroy"
    FORGET_THEN_CREATE = "forget then create"
    CREATE_THEN_FORGET = "create then forget"

    def __init__(self, words: str) -> None:
        parts = words.split(" then ")
        self.creates = "create" in parts
        self.destroys = "destroy" in parts
        self.forgets = "forget" in parts
        self.deposes = words.startswith("create then")
        """Whether the old object is set aside while its successor is created."""
        self.has_new_value = self.creates or words in ("read", "update")


class Change(Struct, frozen=True):
    address: Instance
    deposed: str
    provider: ProviderAddress
    action: Action
    after: bytes
    after_sensitive: Sequence[Path]
    private: bytes
    before: bytes = b""
    before_sensitive: Sequence[Path] = ()
    replace_paths: Sequence[Path] = ()
    reason: int = 0
    """Why it has this action, as the plan file numbers reasons."""
    moved_from: str = ""
    is_import: bool = False

    def planned_value(self, schema: Schema, invalid_utf8: InvalidUtf8 = InvalidUtf8.REPLACE) -> Value:
        return mark_paths(decode_msgpack(self.after, schema.type, invalid_utf8), self.after_sensitive, SENSITIVE)

    def prior_value(self, schema: Schema) -> Value:
        return mark_paths(decode_msgpack(self.before, schema.type), self.before_sensitive, SENSITIVE)


class OutputChange(Struct, frozen=True):
    name: str
    action: Action
    before: Value
    after: Value
    is_sensitive: bool
    """Whether either of the two values is."""


@dataclass(frozen=True)
class BackendSettings:
    kind: str
    settings: Mapping[str, Any]
    workspace: str


@dataclass(frozen=True)
class ModuleSource:
    directory: str
    """Relative to the working directory: the module's `path.module`."""
    files: Mapping[str, bytes]


@dataclass(frozen=True)
class ProviderLock:
    version: str
    hashes: Sequence[str]


@dataclass(frozen=True, repr=False)
class Plan:
    producer: Producer
    mode: Mode
    timestamp: str
    is_targeted: bool
    """Made with `-target` or `-exclude`."""
    variables: Mapping[str, Value]
    """As given when planning: without defaults, and not yet converted."""
    changes: Sequence[Change]
    outputs: Mapping[str, Value]
    """The planned value of each root output that the plan covers. Null for one that goes away."""
    check_results: Sequence[CheckResults]
    backend: BackendSettings
    prior_state: State
    """With refreshes, moves and imports already in it."""
    modules: Mapping[ModulePath, ModuleSource]
    provider_locks: Mapping[str, ProviderLock]
    output_changes: Sequence[OutputChange] = ()
    drift: Sequence[Change] = ()
    """From the last state to what the refresh found."""
    relevant_attributes: Sequence[tuple[str, Path]] = ()
    """The addresses and attributes that the changes were computed from."""
    function_results: Mapping[bytes, bytes] = field(default_factory=dict)
    """The hashes of the results that the apply must repeat, by the hash of the call."""
