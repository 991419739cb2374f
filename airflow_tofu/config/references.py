"""What each part of a module refers to. Needs no schema, so the graph can be built without a provider."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from airflow_tofu.config.model import (
    RESOURCE_MODES,
    CheckBlock,
    Condition,
    Module,
    ModuleCall,
    Output,
    ProviderBlock,
    Provisioner,
    Repetition,
    ResourceBlock,
)
from airflow_tofu.hcl.source import Location
from airflow_tofu.hcl.static import as_list, as_native, as_traversal, function_calls, traversals
from airflow_tofu.hcl.syntax import Block, Body, Expression
from airflow_tofu.state.addresses import MANAGED, Key, Resource
from airflow_tofu.values.paths import Index, Path

ValueKind: TypeAlias = Literal["var", "local", "output", "module", "instances", "provider"]
"""What the evaluator memoises. `module` is all outputs of a module call, `instances` the result of `count`, `for_each`
or `enabled`, and `provider` a provider configuration. The names of journal memos contain these strings."""

_NOT_RESOURCES: Final = frozenset({"count", "each", "path", "self", "terraform", "tofu"})


class VariableReference(Struct, frozen=True):
    name: str


class LocalReference(Struct, frozen=True):
    name: str


class ModuleReference(Struct, frozen=True):
    name: str
    attribute: str | None
    """The attribute after `name` or after a literal index. OpenTofu's graph takes it for the name of an output,
    which it is not in `module.a.KEY.b` or `module.a["b"].c`."""
    selectors: tuple[Key, ...]
    """The first two steps after `name`, whether they are attributes or literal indexes."""

    def split_selectors(self, caller: Module) -> tuple[Key, str | None]:
        """Return the instance key and the name of the output that the reference reads, or None for all outputs."""
        repetition = caller.calls[self.name].repetition
        has_keys = repetition is not None and repetition.kind != "enabled"
        key, output, *_ = (*self.selectors, None, None) if has_keys else (None, *self.selectors, None)
        return key, None if output is None else str(output)

    def single_output(self, caller: Module) -> str | None:
        """Return the only output that the reference reads, if the module declares it."""
        output = self.split_selectors(caller)[1]
        return output if output in caller.children[self.name].outputs else None


class ResourceReference(Struct, frozen=True):
    resource: Resource
    key: Key
    """Set when the reference has a literal index."""


class FunctionReference(Struct, frozen=True):
    name: str
    location: Location


ValueReference: TypeAlias = VariableReference | LocalReference | ModuleReference | ResourceReference
Reference: TypeAlias = ValueReference | FunctionReference


def parse_reference(root: str, steps: Path) -> tuple[ValueReference, int] | None:
    """What a traversal starts with, and how many of its steps that takes."""
    if root in _NOT_RESOURCES or not steps or not isinstance(name := steps[0], str):
        return None
    if root == "var":
        return VariableReference(name), 1
    if root == "local":
        return LocalReference(name), 1
    if root in RESOURCE_MODES:
        if not steps[1:] or not isinstance(steps[1], str):
            return None
        resource, used = Resource(RESOURCE_MODES[root], name, steps[1]), 2
    else:
        resource, used = Resource(MANAGED, root, name), 1
    key = step.key if steps[used:] and isinstance(step := steps[used], Index) else None
    if key is not None:
        used += 1
    if root != "module":
        return ResourceReference(resource, key), used
    attribute = following if steps[used:] and isinstance(following := steps[used], str) else None
    return ModuleReference(name, attribute, tuple(s if isinstance(s, str) else s.key for s in steps[1:3])), 1


def iterator_name(dynamic: Block) -> str:
    named = dynamic.body.content({"content": 0})[0].get("iterator")
    traversal = as_traversal(named.expression) if named else None
    return traversal.root if traversal else dynamic.labels[0]


def in_expressions(expressions: Iterable[Expression], hidden: frozenset[str] = frozenset()) -> Iterator[Reference]:
    for expression in expressions:
        for traversal in traversals(expression):
            if traversal.root not in hidden and (parsed := parse_reference(traversal.root, traversal.steps)):
                yield parsed[0]
        yield from (FunctionReference(call.name, call.location) for call in function_calls(expression))


def in_body(body: Body | None, hidden: frozenset[str] = frozenset()) -> Iterator[Reference]:
    if body is None:
        return
    attributes, blocks = body.content({"dynamic": 1})
    yield from in_expressions((item.expression for item in attributes.values()), hidden)
    for block in blocks:
        if block.type != "dynamic":
            yield from in_body(block.body, hidden)
            continue
        settings, contents = block.body.content({"content": 0})
        inner = hidden | {iterator_name(block)}
        for name, item in settings.items():
            yield from in_expressions([item.expression], hidden if name == "for_each" else inner)
        for content in contents:
            yield from in_body(content.body, inner)


def in_conditions(conditions: Iterable[Condition]) -> Iterator[Reference]:
    return in_expressions(part for condition in conditions for part in (condition.test, condition.message))


def in_resource(block: ResourceBlock) -> Iterator[Reference]:
    lifecycle = block.lifecycle
    yield from in_expressions([*block.depends_on, *lifecycle.replace_triggered_by])
    yield from in_prevent_destroy(block)
    yield from _in_selectors(block.repetition, [block.provider.key])
    yield from in_body(block.arguments)
    yield from in_body(block.connection)
    yield from _in_provisioners(item for item in block.provisioners if not item.at_destroy)
    yield from in_conditions([*lifecycle.preconditions, *lifecycle.postconditions])


def iter_post_apply_references(block: ResourceBlock) -> Iterator[Reference]:
    """Yield the references that are evaluated only after an instance of `block` has changed."""
    yield from _in_provisioners(item for item in block.provisioners if not item.at_destroy)
    yield from in_conditions(block.lifecycle.postconditions)


def in_prevent_destroy(block: ResourceBlock) -> Iterator[Reference]:
    return in_expressions(filter(None, [block.lifecycle.prevent_destroy]))


def iter_triggered_actions(block: ResourceBlock) -> Iterator[tuple[str, ...]]:
    """Yield the type and name of each action in the `action_trigger` blocks of `block`."""
    for trigger in block.lifecycle.action_triggers:
        actions = trigger.content({})[0].get("actions")
        for item in (as_list(actions.expression) if actions else None) or ():
            for traversal in traversals(as_native(item)):
                if traversal.root == "action":
                    yield tuple(map(str, traversal.steps[:2]))


def in_output(output: Output) -> Iterator[Reference]:
    yield from in_expressions([output.value, *output.depends_on])
    yield from in_conditions(output.preconditions)


def in_call(call: ModuleCall) -> Iterator[Reference]:
    """What the called module as a whole waits for. Each argument belongs to its own variable."""
    yield from in_expressions(call.depends_on)
    yield from _in_selectors(call.repetition, [choice.key for choice in call.providers.values()])


def in_provider(block: ProviderBlock) -> Iterator[Reference]:
    yield from in_body(block.arguments)
    yield from _in_selectors(block.repetition, [])


def in_check(check: CheckBlock) -> Iterator[Reference]:
    yield from in_conditions(check.assertions)
    if check.data_source:
        yield ResourceReference(check.data_source, None)


def functions_used(module: Module) -> Iterator[FunctionReference]:
    """Every call that applying could make in a module."""
    provisioners = [item for block in module.resources.values() for item in block.provisioners]
    provisioners += [item for removed in module.removed for item in removed.provisioners]
    groups = [
        in_expressions(module.locals.values()),
        _in_provisioners(item for item in provisioners if item.at_destroy),
        *(in_conditions(variable.validations) for variable in module.variables.values()),
        *(in_expressions(call.arguments.values()) for call in module.calls.values()),
        *map(in_call, module.calls.values()),
        *map(in_resource, module.resources.values()),
        *map(in_output, module.outputs.values()),
        *map(in_provider, module.providers.values()),
        *map(in_check, module.checks.values()),
    ]
    return (reference for group in groups for reference in group if isinstance(reference, FunctionReference))


def _in_provisioners(provisioners: Iterable[Provisioner]) -> Iterator[Reference]:
    for provisioner in provisioners:
        yield from in_body(provisioner.arguments)
        yield from in_body(provisioner.connection)


def _in_selectors(repetition: Repetition | None, keys: Iterable[Expression | str | None]) -> Iterator[Reference]:
    yield from in_expressions([repetition.expression] if repetition else [])
    yield from in_expressions(key for key in keys if key is not None and not isinstance(key, str))
