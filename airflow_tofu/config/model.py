"""A configuration in memory: the parts of each module that matter when applying. Planning has validated it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, Literal

from airflow_tofu.hcl.source import Location
from airflow_tofu.hcl.syntax import Block, Body, Expression
from airflow_tofu.hcl.type_constraints import Constraint
from airflow_tofu.state.addresses import DATA, EPHEMERAL, MANAGED, ConfigResource, ModulePath, Resource
from airflow_tofu.values.paths import Path
from airflow_tofu.values.value import Value

RESOURCE_MODES: Final = {"resource": MANAGED, "data": DATA, "ephemeral": EPHEMERAL}
"""By the keyword that starts a block or a reference."""


@dataclass(frozen=True)
class Condition:
    """A validation, precondition, postcondition or assertion."""

    test: Expression
    message: Expression


@dataclass(frozen=True)
class Repetition:
    kind: Literal["count", "for_each", "enabled"]
    expression: Expression


@dataclass(frozen=True)
class ProviderChoice:
    """A provider configuration as a module names it, such as `aws.by_region[each.key]`."""

    source: str
    alias: str = ""
    key: Expression | str | None = None


@dataclass(frozen=True)
class Variable:
    name: str
    location: Location
    constraint: Constraint | None
    default: Value | None
    nullable: bool
    marks: int
    validations: Sequence[Condition]


@dataclass(frozen=True)
class Output:
    name: str
    value: Expression
    constraint: Constraint | None
    marks: int
    deprecated: str
    depends_on: Sequence[Expression]
    preconditions: Sequence[Condition]


@dataclass(frozen=True)
class Provisioner:
    type: str
    arguments: Body
    at_destroy: bool
    continues_on_failure: bool
    connection: Body | None
    location: Location


@dataclass(frozen=True)
class ActionBlock:
    """A Terraform action. A plan that invokes one is refused, so only its references matter."""

    body: Body
    provider: ProviderChoice


@dataclass(frozen=True)
class Lifecycle:
    create_before_destroy: bool = False
    skips_destroy: bool = False
    ignore_changes: Sequence[Path] | Literal["all"] = ()
    replace_triggered_by: Sequence[Expression] = ()
    preconditions: Sequence[Condition] = ()
    postconditions: Sequence[Condition] = ()
    prevent_destroy: Expression | None = None
    """Evaluated at plan time only. Its references are dependencies."""
    action_triggers: Sequence[Body] = ()

    @property
    def has_conditions(self) -> bool:
        return bool(self.preconditions or self.postconditions)


@dataclass(frozen=True)
class ResourceBlock:
    address: Resource
    location: Location
    arguments: Body
    provider: ProviderChoice
    repetition: Repetition | None
    depends_on: Sequence[Expression]
    lifecycle: Lifecycle
    provisioners: Sequence[Provisioner]
    connection: Body | None
    check: str | None = None
    """The check block that this data source is nested in."""


@dataclass(frozen=True)
class ProviderBlock:
    arguments: Body
    repetition: Repetition | None
    is_empty: bool


@dataclass(frozen=True)
class ModuleCall:
    arguments: Mapping[str, Expression]
    repetition: Repetition | None
    depends_on: Sequence[Expression]
    providers: Mapping[tuple[str, str], ProviderChoice]
    """By the name and alias that the called module knows them under."""


@dataclass(frozen=True)
class CheckBlock:
    assertions: Sequence[Condition]
    data_source: Resource | None


@dataclass(frozen=True)
class RemovedBlock:
    names: tuple[str, ...]
    """The parts of the address in `from`."""
    provisioners: Sequence[Provisioner]


@dataclass(eq=False, repr=False)
class Module:
    path: ModulePath
    directory: str
    parent: Module | None
    blocks: Sequence[Block] = ()
    """As parsed, and shared by every module with the same directory."""
    provider_sources: dict[str, str] = field(default_factory=dict)
    """The source address of each provider in `required_providers`, by local name."""
    variables: dict[str, Variable] = field(default_factory=dict)
    locals: dict[str, Expression] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    resources: dict[Resource, ResourceBlock] = field(default_factory=dict)
    providers: dict[tuple[str, str], ProviderBlock] = field(default_factory=dict)
    """By source address and alias."""
    provider_metas: dict[str, Body] = field(default_factory=dict)
    passed_providers: dict[tuple[str, str], ProviderChoice] = field(default_factory=dict)
    """What the caller passes in, by source address and the alias that it has here."""
    calls: dict[str, ModuleCall] = field(default_factory=dict)
    children: dict[str, Module] = field(default_factory=dict)
    checks: dict[str, CheckBlock] = field(default_factory=dict)
    actions: dict[tuple[str, ...], ActionBlock] = field(default_factory=dict)
    """By type and name."""
    removed: list[RemovedBlock] = field(default_factory=list)
    encryption: list[Block] = field(default_factory=list)
    backends: list[Block] = field(default_factory=list)
    """That of an override file comes last, and replaces the others."""

    @property
    def call(self) -> ModuleCall | None:
        return self.parent.calls[self.path[-1]] if self.parent else None

    def walk(self) -> Iterator[Module]:
        """This module and all below it, parents first."""
        yield self
        for child in self.children.values():
            yield from child.walk()

    def find(self, path: ModulePath) -> Module | None:
        module = self
        for name in path:
            if name not in module.children:
                return None
            module = module.children[name]
        return module

    def find_resource(self, address: ConfigResource) -> ResourceBlock | None:
        module = self.find(address.module)
        return module.resources.get(address.resource) if module else None

    def destroy_provisioners(self, address: ConfigResource) -> tuple[Module, list[Provisioner]]:
        """Those of the resource's own block or else of a `removed` block that names it, and the module they are in."""
        module = self
        removed: tuple[Module, Sequence[Provisioner]] = (self, ())
        for depth in range(len(address.module) + 1):
            below = [name for call in address.module[depth:] for name in ("module", call)]
            for block in module.removed:
                if block.names == (*below, address.resource.type, address.resource.name):
                    removed = (module, block.provisioners)
            if depth == len(address.module) or address.module[depth] not in module.children:
                break
            module = module.children[address.module[depth]]
        own = self.find_resource(address)
        module, provisioners = (module, own.provisioners) if own else removed
        return module, [provisioner for provisioner in provisioners if provisioner.at_destroy]
