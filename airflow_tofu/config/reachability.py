"""Static data flow: the locals, variables and module outputs that a set of expressions reads, transitively.

The traversal stops at resources, because their values come from the plan and the state.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from airflow_tofu.config.bodies import iter_attributes
from airflow_tofu.config.model import Condition, Module, Provisioner, Repetition, ResourceBlock
from airflow_tofu.config.references import LocalReference, ModuleReference, VariableReference, in_expressions
from airflow_tofu.hcl.static import function_calls
from airflow_tofu.hcl.syntax import Attribute, Expression
from airflow_tofu.state.addresses import EPHEMERAL, ConfigResource, ModulePath

ScopedExpression: TypeAlias = tuple[Module, Expression]
"""An expression and the module whose names it refers to."""


class NamedValue(NamedTuple):
    module: ModulePath
    kind: Literal["var", "local", "output"]
    name: str


class Closure(NamedTuple):
    roots: list[ScopedExpression]
    values: set[NamedValue]
    definitions: list[ScopedExpression]
    """The expressions that define `values`."""

    @property
    def expressions(self) -> list[ScopedExpression]:
        return [*self.roots, *self.definitions]

    @property
    def reads_files(self) -> bool:
        return any(calls_file_function(expression) for _, expression in self.expressions)

    @property
    def root_variables(self) -> set[str]:
        return {value.name for value in self.values if value.kind == "var" and not value.module}


def compute_closure(roots: Iterable[ScopedExpression]) -> Closure:
    closure = Closure(list(roots), set(), [])
    pending = list(closure.roots)
    while pending:
        for value, definition in _iter_referenced_values(*pending.pop()):
            if value not in closure.values:
                closure.values.add(value)
                closure.definitions.extend(definition)
                pending += definition
    return closure


def find_provider_only_values(root: Module) -> set[NamedValue]:
    """Return the values that reach a `provider` block and no resource, root output or condition."""
    provider_values = compute_closure(iter_provider_expressions(root)).values
    if not provider_values:
        return set()
    return provider_values - compute_closure(iter_consumer_expressions(root)).values


def calls_file_function(expression: Expression) -> bool:
    """Return whether `expression` itself calls a function that may access files. A template can call any function."""
    names = (call.name.removeprefix("core::") for call in function_calls(expression))
    return any(name.startswith(("file", "template", "provider::local::")) for name in names)


def resource_reads_files(root: Module, address: ConfigResource) -> bool:
    module = root.find(address.module)
    assert module is not None
    return compute_closure(iter_resource_expressions(module, module.resources[address.resource])).reads_files


def iter_consumer_expressions(root: Module, *, includes_ephemerals: bool = True) -> Iterator[ScopedExpression]:
    """Yield the expressions of every resource, root output and condition."""
    yield from iter_unconditional_expressions(root)
    for module in root.walk():
        for block in module.resources.values():
            if includes_ephemerals or block.address.mode != EPHEMERAL:
                yield from iter_resource_expressions(module, block)


def iter_provider_expressions(root: Module) -> Iterator[ScopedExpression]:
    return ((module, attribute.expression) for module, attribute in iter_provider_arguments(root))


def iter_provider_arguments(root: Module) -> Iterator[tuple[Module, Attribute]]:
    for module in root.walk():
        for block in module.providers.values():
            yield from ((module, attribute) for attribute in iter_attributes(block.arguments))


def iter_resource_expressions(module: Module, block: ResourceBlock) -> Iterator[ScopedExpression]:
    """Yield the expressions of the arguments, the instance keys and the provisioners of `block`."""
    yield from ((module, attribute.expression) for attribute in iter_attributes(block.arguments))
    yield from _iter_repetition(module, block.repetition)
    yield from _iter_provisioners(module, block.provisioners)
    while module.parent and module.call:
        yield from _iter_repetition(module.parent, module.call.repetition)
        module = module.parent


def iter_unconditional_expressions(root: Module) -> Iterator[ScopedExpression]:
    """Yield the expressions that an apply may evaluate whichever resources change.

    Variable validations are excluded: they refer to their own variable without passing its value on.
    """
    yield from ((root, output.value) for output in root.outputs.values())
    for module in root.walk():
        conditions: list[Condition] = [
            *(condition for output in module.outputs.values() for condition in output.preconditions),
            *(condition for check in module.checks.values() for condition in check.assertions),
        ]
        for block in module.resources.values():
            conditions += [*block.lifecycle.preconditions, *block.lifecycle.postconditions]
        yield from ((module, part) for condition in conditions for part in (condition.test, condition.message))
        for removed in module.removed:
            yield from _iter_provisioners(module, removed.provisioners)


def _iter_referenced_values(
    module: Module, expression: Expression
) -> Iterator[tuple[NamedValue, Collection[ScopedExpression]]]:
    """Yield each value that `expression` refers to, with the expressions that define it."""
    for reference in in_expressions([expression]):
        match reference:
            case LocalReference(name) if name in module.locals:
                yield NamedValue(module.path, "local", name), [(module, module.locals[name])]
            case VariableReference(name) if name in module.variables:
                definition = []
                if module.parent and module.call and name in module.call.arguments:
                    definition.append((module.parent, module.call.arguments[name]))
                    definition += _iter_repetition(module.parent, module.call.repetition)
                yield NamedValue(module.path, "var", name), definition
            case ModuleReference(name) if name in module.children:
                child, single_output = module.children[name], reference.single_output(module)
                for output in [single_output] if single_output else child.outputs:
                    yield NamedValue(child.path, "output", output), [(child, child.outputs[output].value)]


def _iter_repetition(module: Module, repetition: Repetition | None) -> Iterator[ScopedExpression]:
    if repetition:
        yield module, repetition.expression


def _iter_provisioners(module: Module, provisioners: Iterable[Provisioner]) -> Iterator[ScopedExpression]:
    for provisioner in provisioners:
        yield from ((module, attribute.expression) for attribute in iter_attributes(provisioner.arguments))
