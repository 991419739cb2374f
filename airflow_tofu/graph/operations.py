"""What a step of the execution graph can do. An operation holds its operands, so each reads as a small tree."""

from __future__ import annotations

from typing import TypeAlias

from msgspec import Struct

from airflow_tofu.config.references import ValueKind
from airflow_tofu.plan.model import Change
from airflow_tofu.state.addresses import ConfigResource, Instance, ModulePath, ProviderAddress
from airflow_tofu.state.file import Entry, ObjectAddress


class ProviderConfig(Struct, frozen=True):
    address: ProviderAddress


class ProviderOpen(Struct, frozen=True):
    """With `for_each`, each instance of the configuration starts when a change first needs it."""

    config: ProviderConfig


class ProviderClose(Struct, frozen=True):
    provider: ProviderOpen


class DesiredInstance(Struct, frozen=True):
    """An instance's configuration, evaluated once everything that it refers to is known."""

    address: Instance


class PriorInstance(Struct, frozen=True):
    """An object as the plan found it."""

    address: ObjectAddress
    entry: Entry


class ManagedFinalPlan(Struct, frozen=True):
    """Plans again with no unknown inputs, and holds the answer to the saved change."""

    change: Change
    desired: DesiredInstance
    prior: PriorInstance | None
    """None for a create, also for that of a replacement."""


class ManagedDepose(Struct, frozen=True):
    """Sets an object aside under a key, to make room for its successor."""

    prior: PriorInstance
    key: str

    @property
    def address(self) -> ObjectAddress:
        return ObjectAddress(self.prior.address.instance, self.key)


class ManagedApply(Struct, frozen=True):
    plan: ManagedFinalPlan
    provider: ProviderOpen
    depose: ManagedDepose | None
    dependencies: tuple[str, ...] = ()
    create_before_destroy: bool = False


class ManagedDestroy(Struct, frozen=True):
    target: PriorInstance | ManagedDepose
    provider: ProviderOpen
    private: bytes


class Forget(Struct, frozen=True):
    """Drops an object from state and leaves it in the world."""

    target: PriorInstance | ManagedDepose


class DataRead(Struct, frozen=True):
    change: Change
    desired: DesiredInstance
    provider: ProviderOpen
    dependencies: tuple[str, ...] = ()


class DataDrop(Struct, frozen=True):
    address: Instance


class EphemeralOpen(Struct, frozen=True):
    """Opens every instance of an ephemeral resource."""

    address: ConfigResource
    provider: ProviderOpen


class EphemeralClose(Struct, frozen=True):
    ephemeral: EphemeralOpen


class Evaluate(Struct, frozen=True):
    """Evaluates one named value in every instance of `module`."""

    module: ModulePath
    kind: ValueKind
    name: str


class InstanceCheck(Struct, frozen=True):
    """The conditions of an instance that does not change."""

    desired: DesiredInstance


class VariableCheck(Struct, frozen=True):
    module: ModulePath
    name: str


class OutputCheck(Struct, frozen=True):
    module: ModulePath
    name: str


class BlockCheck(Struct, frozen=True):
    """The assertions of a `check` block, which only warn."""

    module: ModulePath
    name: str


class RootOutput(Struct, frozen=True):
    name: str
    removes: bool


class Wait(Struct, frozen=True):
    """Succeeds once everything upstream has."""


class CloseBlocker(Struct, frozen=True):
    """Succeeds once everything upstream has ended, however it ended."""


Mutation: TypeAlias = ManagedApply | ManagedDestroy | Forget | DataRead
"""A change of the plan. It runs only when asked for."""
Observation: TypeAlias = Evaluate | InstanceCheck | VariableCheck | OutputCheck | BlockCheck | RootOutput | DataDrop
"""Touches nothing but state, so it has no task: it runs as soon as its upstream steps are done."""
Opening: TypeAlias = ProviderOpen | EphemeralOpen
Closing: TypeAlias = ProviderClose | EphemeralClose
Operation: TypeAlias = Mutation | Observation | Opening | Closing | Wait | CloseBlocker


def prior_of(target: PriorInstance | ManagedDepose) -> PriorInstance:
    return target.prior if isinstance(target, ManagedDepose) else target
