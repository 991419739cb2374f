"""The edges that come from the configuration's references.

They follow OpenTofu's apply graph part for part, because that graph decides both the order of changes and the
`dependencies` that state records. Where it connects every instance of one block to every instance of another, a join
stands between them here.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from airflow_tofu.config import references as ref
from airflow_tofu.config.loading import LoadedPlan
from airflow_tofu.config.model import Module, ResourceBlock
from airflow_tofu.config.providers import function_provider, resolve_provider
from airflow_tofu.graph import operations as op
from airflow_tofu.graph.changes import operations_of
from airflow_tofu.graph.steps import WAIT, Step, effect_of
from airflow_tofu.plan.model import Action, Change, Mode
from airflow_tofu.state.addresses import (
    EPHEMERAL,
    ConfigResource,
    Instance,
    Key,
    ModuleInstance,
    ModulePath,
    ProviderAddress,
    Resource,
    format_key,
    format_module,
    qualify,
)


class Role(Enum):
    """Decides whether a step is kept when nothing but a module's end waits for it."""

    ACTOR = auto()
    """Always kept, and so are the values and expansions that it waits for."""
    OBSERVER = auto()
    """Always kept, and so are the values that it waits for."""
    VALUE = auto()
    EXPANSION = auto()
    JOIN = auto()
    MODULE_END = auto()


class _BlockReferences(NamedTuple):
    own_keys: list[Key]
    """The literal keys in a resource block's references to itself, with None for one that has no literal key."""
    others: list[ref.Reference]


class ReferenceGraph:
    def __init__(self, loaded: LoadedPlan) -> None:
        self.roles: dict[Step, Role] = {}
        self.blocks: dict[Step, ConfigResource] = {}
        """The resource block that a step belongs to, if any."""
        self.instances: dict[Step, Change] = {}
        self.opens: dict[ProviderAddress, Step] = {}
        self.evaluations: dict[Step, op.Evaluate] = {}
        """For each step that stands for a value, the operation that would evaluate it."""
        self.undeclared_reads: dict[Step, Step] = {}
        """Maps an empty join to a module output that its downstream steps read, but that OpenTofu has no edge to."""
        self._loaded = loaded
        self._named: dict[tuple[ModulePath, str], Step] = {}
        self._joins: dict[Hashable, Step] = {}
        self._members: defaultdict[ModulePath, list[Step]] = defaultdict(list)
        self._referable: defaultdict[tuple[ConfigResource, Key], dict[ModuleInstance, list[Step]]] = defaultdict(dict)
        self._block_references: dict[ConfigResource, _BlockReferences] = {}
        self._opened = {change.address.block for change in loaded.plan.changes if change.action is Action.OPEN}
        self._validates = loaded.plan.mode is not Mode.DESTROY or loaded.plan.producer.validates_when_destroying

        for change in loaded.plan.changes:
            self._add_change(change)
        for module in loaded.root.walk():
            self._connect_module(module)
        for step, change in self.instances.items():
            self._connect_instance(step, change)
        self._connect_members()

    def _add_change(self, change: Change) -> None:
        address = change.address
        for operation in operations_of(change, self._loaded):
            if isinstance(operation, op.InstanceCheck | op.DataDrop):
                name = f"{'check' if isinstance(operation, op.InstanceCheck) else 'drop'} {address}"
            else:
                name = str(effect_of(operation))
            step = Step(name, operation)
            self.roles[step], self.blocks[step], self.instances[step] = Role.ACTOR, address.block, change
            if self._takes_part_in_references(step):
                self._members[address.block.module].append(step)
                for key in {None, address.key}:
                    self._referable[address.block, key].setdefault(address.module, []).append(step)

    def _connect_module(self, module: Module) -> None:
        path = module.path
        is_destroy = self._loaded.plan.mode is Mode.DESTROY
        if module.parent and module.call:
            self._start(path).upstream += self._targets(module.parent, ref.in_call(module.call))
            if module.call.repetition:
                self.evaluations[self._start(path)] = op.Evaluate(path[:-1], "instances", f"module.{path[-1]}")
        for name, variable in module.variables.items():
            value = self._value(path, f"var.{name}")
            if module.parent and module.call and name in module.call.arguments:
                value.upstream += self._targets(module.parent, ref.in_expressions([module.call.arguments[name]]))
                self.evaluations[value] = op.Evaluate(path, "var", name)
            if variable.validations and self._validates:
                others = [r for r in ref.in_conditions(variable.validations) if r != ref.VariableReference(name)]
                self._variable(module, name).upstream += [value, *self._targets(module, others)]
        for name, expression in module.locals.items():
            value = self._value(path, f"local.{name}")
            value.upstream += self._targets(module, ref.in_expressions([expression]))
            self.evaluations[value] = op.Evaluate(path, "local", name)
        for name, output in module.outputs.items():
            if module.parent or not is_destroy:
                step = self._output(module, name)
                step.upstream += self._targets(module, ref.in_output(output))
                self.evaluations[step] = op.Evaluate(path, "output", name)
        if module.parent is None:
            for name in sorted(module.outputs.keys() | self._loaded.plan.prior_state.outputs.keys()):
                self._output(module, name)
        for name, check in {} if is_destroy else module.checks.items():
            step = self._part(path, f"check.{name}", Role.ACTOR, op.BlockCheck(path, name))
            step.upstream += self._targets(module, ref.in_check(check))
        for (source, alias), provider in module.providers.items():
            step = self._provider_config(ProviderAddress(path, source, alias))
            step.upstream += self._targets(module, ref.in_provider(provider))
            self.evaluations[step] = op.Evaluate(path, "provider", str(ProviderAddress(path, source, alias)))
        for block in module.resources.values():
            step = self._expansion(module, block)
            provider_address = resolve_provider(module, block.provider).address
            is_ephemeral = block.address.mode == EPHEMERAL
            step.upstream.append(
                self._open(provider_address) if is_ephemeral else self._provider_config(provider_address)
            )
            step.upstream += self._targets(module, self._split_references(module, block).others)
            if block.repetition:
                self.evaluations[step] = op.Evaluate(path, "instances", str(block.address))
        if module.actions and self._loaded.plan.producer.depends_on_actions:
            self._connect_actions(module)

    def _connect_actions(self, module: Module) -> None:
        """A resource waits for what its triggers and their actions refer to. An action may refer to its callers."""
        callers: defaultdict[tuple[str, ...], set[Resource]] = defaultdict(set)
        for block in module.resources.values():
            references = (item for trigger in block.lifecycle.action_triggers for item in ref.in_body(trigger))
            expansion = self._expansion(module, block)
            expansion.upstream += self._targets(module, _exclude_resources(references, {block.address}))
            for name in ref.iter_triggered_actions(block):
                callers[name].add(block.address)
                expansion.upstream.append(self._value(module.path, ".".join(("action", *name))))
        for name, action in module.actions.items():
            step = self._value(module.path, ".".join(("action", *name)))
            step.upstream.append(self._provider_config(resolve_provider(module, action.provider).address))
            step.upstream += self._targets(module, _exclude_resources(ref.in_body(action.body), callers[name]))

    def _connect_instance(self, step: Step, change: Change) -> None:
        address = change.address
        if isinstance(step.operation, op.ManagedApply | op.ManagedDestroy | op.DataRead):
            step.upstream.append(self._open(change.provider))
        elif not isinstance(step.operation, op.DataDrop):
            step.upstream.append(self._provider_config(change.provider))
        module = self._loaded.root.find(address.block.module)
        block = module.resources.get(address.resource) if module else None
        if module is None or block is None:
            return
        if isinstance(step.operation, op.ManagedDestroy) and block.lifecycle.prevent_destroy:
            step.upstream += self._targets(module, ref.in_prevent_destroy(block), address.module)
        if not self._takes_part_in_references(step):
            return
        step.upstream.append(self._inputs(module, block, address))
        is_repeated = any(key is not None for _, key in address.module)
        is_separate = is_repeated and self._loaded.plan.producer.separates_module_instances
        if not is_separate and not isinstance(step.operation, op.Forget):
            step.upstream.append(self._expansion(module, block))
        if not isinstance(step.operation, op.Forget):
            step.upstream += self._find_siblings(module, block, step)

    def _find_siblings(self, module: Module, block: ResourceBlock, step: Step) -> Iterator[Step]:
        """Yield the other instances of `block` that the provisioners or `connection` blocks of `step` refer to."""
        address = self.instances[step].address
        for key in self._split_references(module, block).own_keys:
            if key is None or (address.block, key) not in self._referable:
                key = None
                yield self._expansion(module, block)
            siblings = self._referable[address.block, key].get(address.module, ())
            yield from (sibling for sibling in siblings if sibling is not step)

    def _connect_members(self) -> None:
        """What is in a module waits for the module's start, and the module's end waits for all of it."""
        for module in self._loaded.root.walk():
            if module.parent is None:
                continue
            start = self._start(module.path)
            members = self._members[module.path]
            for step in (*members, *(self._start(child.path) for child in module.children.values())):
                step.upstream.append(start)
            if not self._loaded.plan.producer.waits_for_module_checks:
                members = [step for step in members if not self._belongs_to_check(module, step)]
            self._end(module.path).upstream += [start, *members, *(self._end(c.path) for c in module.children.values())]

    def _belongs_to_check(self, module: Module, step: Step) -> bool:
        block = module.resources.get(self.blocks[step].resource) if step in self.blocks else None
        return isinstance(step.operation, op.BlockCheck) or bool(block and block.check)

    def _takes_part_in_references(self, step: Step) -> bool:
        """What removes an object is ordered by the dependencies in state instead, but for a forget in OpenTofu."""
        if isinstance(step.operation, op.Forget):
            return not self._loaded.plan.producer.orders_forgets
        return not isinstance(step.operation, op.ManagedDestroy | op.DataDrop)

    def _inputs(self, module: Module, block: ResourceBlock, address: Instance) -> Step:
        """What the instances of a block in one instance of its module refer to."""
        return self._join(
            address[:2],
            lambda: f"inputs of {qualify(address.module, str(address.resource))}",
            lambda: self._targets(module, self._split_references(module, block).others, address.module),
        )

    def _split_references(self, module: Module, block: ResourceBlock) -> _BlockReferences:
        address = ConfigResource(module.path, block.address)
        if address not in self._block_references:
            references = self._block_references[address] = _BlockReferences([], [])
            for reference in dict.fromkeys(ref.in_resource(block)):
                if isinstance(reference, ref.ResourceReference) and reference.resource == block.address:
                    references.own_keys.append(reference.key)
                else:
                    references.others.append(reference)
        return self._block_references[address]

    def _targets(
        self, module: Module, references: Iterable[ref.Reference], within: ModuleInstance | None = None
    ) -> Iterator[Step]:
        """`within` leaves out the resource instances of the module's other instances."""
        for reference in references:
            match reference:
                case ref.VariableReference(name) if name in module.variables:
                    yield self._variable(module, name)
                case ref.LocalReference(name) if name in module.locals:
                    yield self._value(module.path, f"local.{name}")
                case ref.ResourceReference(resource, key) if resource in module.resources:
                    yield from self._resource(module, module.resources[resource], key, within)
                case ref.ModuleReference(name) if name in module.children:
                    yield from self._resolve_module(module, reference)
                case ref.FunctionReference(name) if name.startswith("provider::"):
                    yield self._provider_config(resolve_provider(module, function_provider(module, name)[0]).address)

    def _resolve_module(self, caller: Module, reference: ref.ModuleReference) -> Iterator[Step]:
        child, attribute = caller.children[reference.name], reference.attribute
        if attribute is not None and attribute in child.outputs:
            yield self._output(child, attribute)
        elif attribute is None or not self._loaded.plan.producer.ignores_missing_outputs:
            yield from (self._end(child.path), *(self._output(child, name) for name in child.outputs))
            return
        output = reference.split_selectors(caller)[1]
        for name in child.outputs if output is None else [output]:
            if name != attribute and name in child.outputs:
                yield self._add_undeclared_read(self._output(child, name))

    def _add_undeclared_read(self, output: Step) -> Step:
        join = self._join(output, lambda: f"read of {output.id}", tuple)
        self.undeclared_reads[join] = output
        return join

    def _resource(
        self, module: Module, block: ResourceBlock, key: Key, within: ModuleInstance | None
    ) -> Iterator[Step]:
        address = ConfigResource(module.path, block.address)
        # A literal key narrows the reference only if that instance has something to do.
        if key is None or (address, key) not in self._referable:
            key = None
            yield self._expansion(module, block)
        if found := self._referable.get((address, key)):
            yield self._join(
                (address, key, within),
                lambda: qualify(module.path if within is None else within, f"{block.address}{format_key(key)}"),
                lambda: [s for steps in found.values() for s in steps] if within is None else found.get(within, ()),
            )

    def _expansion(self, module: Module, block: ResourceBlock) -> Step:
        address = ConfigResource(module.path, block.address)
        if block.address.mode == EPHEMERAL:
            provider = op.ProviderOpen(op.ProviderConfig(resolve_provider(module, block.provider).address))
            role = Role.ACTOR if address in self._opened else Role.VALUE
            step = self._part(module.path, str(block.address), role, op.EphemeralOpen(address, provider), "open ")
        else:
            step = self._part(module.path, f"{block.address} (expand)", Role.EXPANSION)
        self.blocks[step] = address
        return step

    def _variable(self, module: Module, name: str) -> Step:
        if not (module.variables[name].validations and self._validates):
            return self._value(module.path, f"var.{name}")
        plan = self._loaded.plan
        is_always = plan.mode is not Mode.DESTROY or plan.producer.validates_unread_variables_when_destroying
        role = Role.OBSERVER if is_always else Role.VALUE
        return self._part(module.path, f"var.{name}", role, op.VariableCheck(module.path, name), "validate ")

    def _output(self, module: Module, name: str) -> Step:
        is_destroy = self._loaded.plan.mode is Mode.DESTROY
        if module.parent is None:
            operation = op.RootOutput(name, removes=is_destroy or name not in module.outputs)
            return self._part((), f"output.{name}", Role.OBSERVER, operation)
        is_checked = module.outputs[name].preconditions and not is_destroy
        return self._part(
            module.path, f"output.{name}", Role.VALUE, op.OutputCheck(module.path, name) if is_checked else WAIT
        )

    def _provider_config(self, address: ProviderAddress) -> Step:
        return self._value(address.module, str(address._replace(module=())))

    def _open(self, address: ProviderAddress) -> Step:
        if address not in self.opens:
            step = Step(
                f"open {address}", op.ProviderOpen(op.ProviderConfig(address)), [self._provider_config(address)]
            )
            self.opens[address], self.roles[step] = step, Role.JOIN
        return self.opens[address]

    def _value(self, path: ModulePath, name: str) -> Step:
        return self._part(path, name, Role.VALUE)

    def _part(self, path: ModulePath, name: str, role: Role, operation: op.Operation = WAIT, verb: str = "") -> Step:
        """A part of a module, standing for that part in all of the module's instances."""
        if (path, verb + name) not in self._named:
            step = self._named[path, verb + name] = Step(verb + qualify(path, name), operation)
            self.roles[step] = role
            self._members[path].append(step)
        return self._named[path, verb + name]

    def _start(self, path: ModulePath) -> Step:
        return self._join((path, "start"), lambda: f"{format_module(path)} (expand)", tuple, Role.EXPANSION)

    def _end(self, path: ModulePath) -> Step:
        return self._join((path, "end"), lambda: format_module(path), tuple, Role.MODULE_END)

    def _join(
        self, key: Hashable, name: Callable[[], str], members: Callable[[], Iterable[Step]], role: Role = Role.JOIN
    ) -> Step:
        if key not in self._joins:
            step = self._joins[key] = Step(name())
            self.roles[step] = role
            step.upstream += members()
        return self._joins[key]


def _exclude_resources(references: Iterable[ref.Reference], resources: Container[Resource]) -> Iterator[ref.Reference]:
    return (item for item in references if not (isinstance(item, ref.ResourceReference) and item.resource in resources))
