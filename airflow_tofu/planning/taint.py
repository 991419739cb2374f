"""Decides statically whether the block that a diagnostic points at can be given a sensitive value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from airflow_tofu.config.bodies import iter_attributes, layers
from airflow_tofu.config.model import RESOURCE_MODES, Module, ResourceBlock
from airflow_tofu.config.objects import SchemaLookup
from airflow_tofu.config.reachability import (
    NamedValue,
    ScopedExpression,
    compute_closure,
    iter_provider_arguments,
    iter_resource_expressions,
)
from airflow_tofu.config.references import ResourceReference, parse_reference
from airflow_tofu.engine.sensitive_attributes import iter_sensitive_paths
from airflow_tofu.exceptions import TofuError
from airflow_tofu.hcl.source import Location
from airflow_tofu.hcl.static import function_calls, is_sensitive_call, literal_texts, traversals
from airflow_tofu.hcl.syntax import Attribute, Block, Body, Expression, Traversal
from airflow_tofu.state.addresses import EPHEMERAL, MANAGED, ModulePath, Resource


class _Declaration(NamedTuple):
    line: int
    module: Module
    block: Block
    attributes: list[Attribute]


class TaintAnalysis:
    """Over-approximates the propagation of OpenTofu's marks, so it needs no value.

    :param schemas: None if they are unavailable, in which case any attribute of a resource may be sensitive.
    :param has_read_resources: False if `tofu` failed during validation, when every resource is still unknown.
    """

    def __init__(self, root: Module, schemas: SchemaLookup | None, *, has_read_resources: bool) -> None:
        self._root = root
        self._schemas = schemas
        self._has_read_resources = has_read_resources
        self._declarations: dict[str, list[_Declaration]] = defaultdict(list)
        for module in root.walk():
            for block in module.blocks:
                attributes = list(iter_attributes(block.body))
                if block.type == "locals":
                    parts = [(attribute.location, [attribute]) for attribute in attributes]
                else:
                    parts = [(body.location, attributes) for body in layers(block.body)]
                for location, own_attributes in parts:
                    self._declarations[location.file].append(_Declaration(location.line, module, block, own_attributes))

    def is_tainted(self, location: Location | None) -> bool:
        """Return whether a diagnostic at `location` may quote a sensitive value, or a value derived from one."""
        if location is None:
            return self._is_provider_tainted(None)
        if location.file.endswith((".tfvars", ".tfvars.json")):
            return any(variable.marks for variable in self._root.variables.values())
        declarations = self._find_declarations(location)
        return not declarations or any(map(self._is_declaration_tainted, declarations))

    def iter_public_texts(self) -> Iterator[str]:
        """Yield the identifiers and the custom error messages of the configuration."""
        for _, _, block, attributes in chain.from_iterable(self._declarations.values()):
            yield from block.labels
            for attribute in attributes:
                expression = attribute.expression
                yield attribute.name
                yield from (call.name for call in function_calls(expression))
                for traversal in traversals(expression):
                    yield from (step for step in (traversal.root, *traversal.steps) if isinstance(step, str))
                if attribute.name == "error_message":
                    yield from literal_texts(expression)

    def _find_declarations(self, location: Location) -> list[_Declaration]:
        """Several can start on one line, and one directory can be the source of several modules."""
        preceding = [item for item in self._declarations.get(location.file, ()) if item.line <= location.line]
        last_line = max((item.line for item in preceding), default=0)
        return [item for item in preceding if item.line == last_line]

    def _is_declaration_tainted(self, declaration: _Declaration) -> bool:
        _, module, block, attributes = declaration
        if block.type == "variable" and module.variables[block.labels[0]].marks:
            return True
        if block.type == "module":
            variables = module.children[block.labels[0]].variables
            if any(variables[item.name].marks for item in attributes if item.name in variables):
                return True
        if block.type in RESOURCE_MODES:
            resource = module.resources[Resource(RESOURCE_MODES[block.type], *block.labels)]
            uses_self = any(each.root == "self" for item in attributes for each in traversals(item.expression))
            # State identifies the secrets of a managed object, but not those of a read that failed.
            if (uses_self or resource.address.mode != MANAGED) and self._is_attribute_sensitive(resource, None):
                return True
            if self._is_provider_tainted(resource.provider.source):
                return True
        return self._reaches_secret((module, attribute.expression) for attribute in attributes)

    def _is_provider_tainted(self, source: str | None) -> bool:
        """A provider can echo its configuration. The redactor knows the exact value of a root variable."""
        return self._reaches_secret(
            (module, attribute.expression)
            for module, attribute in iter_provider_arguments(self._root)
            if source is None or any(configured == source for configured, _ in module.providers)
            if module.parent or not _is_variable_reference(attribute.expression)
        )

    def _reaches_secret(self, roots: Iterable[ScopedExpression]) -> bool:
        visited: set[tuple[ModulePath, Resource, str | None]] = set()
        pending = list(roots)
        while pending:
            closure, pending = compute_closure(pending), []
            if any(map(self._is_declared_sensitive, closure.values)):
                return True
            for module, expression in closure.expressions:
                if any(map(is_sensitive_call, function_calls(expression))):
                    return True
                for block, name in _iter_resource_references(module, expression):
                    if (module.path, block.address, name) not in visited:
                        visited.add((module.path, block.address, name))
                        if self._is_attribute_sensitive(block, name):
                            return True
                        # A computed attribute carries no mark of its arguments.
                        if name is None or _is_configured(block.arguments, name):
                            pending += iter_resource_expressions(module, block)
        return False

    def _is_declared_sensitive(self, value: NamedValue) -> bool:
        module = self._root.find(value.module)
        assert module is not None
        if value.kind == "var":
            return bool(module.variables[value.name].marks)
        return value.kind == "output" and bool(module.outputs[value.name].marks)

    def _is_attribute_sensitive(self, block: ResourceBlock, name: str | None) -> bool:
        """`name` is None for a reference to the whole resource."""
        if not self._has_read_resources:
            return False
        if self._schemas is None or block.address.mode == EPHEMERAL or block.address.type == "terraform_remote_state":
            return True
        try:
            schema = self._schemas(block.provider.source, block.address)
        except TofuError:
            return True
        return any(name in (None, path[0]) for path in iter_sensitive_paths(schema))


def _iter_resource_references(module: Module, expression: Expression) -> Iterator[tuple[ResourceBlock, str | None]]:
    """Yield each resource that `expression` refers to, with the name of the attribute if it names one."""
    for traversal in traversals(expression):
        match parse_reference(traversal.root, traversal.steps):
            case ResourceReference(resource), step_count if resource in module.resources:
                step = next(iter(traversal.steps[step_count:]), None)
                yield module.resources[resource], step if isinstance(step, str) else None


def _is_configured(body: Body, name: str) -> bool:
    attributes, blocks = body.content({})
    return name in attributes or "dynamic" in attributes or any(name in (item.type, *item.labels) for item in blocks)


def _is_variable_reference(expression: Expression) -> bool:
    return isinstance(expression, Traversal) and expression.root == "var"
