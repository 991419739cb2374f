"""Schemas: what a provider says about the attributes and nested blocks of an object."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Literal, TypeAlias, get_args

from airflow_tofu.values.paths import Index, Path, children, mark_paths
from airflow_tofu.values.structures import with_elements
from airflow_tofu.values.types import (
    BOOL,
    DYNAMIC,
    NUMBER,
    STRING,
    ListType,
    MapType,
    ObjectType,
    SetType,
    TupleType,
    Type,
    has_dynamic,
)
from airflow_tofu.values.value import EPHEMERAL, SENSITIVE, Value, null, object_of, tuple_of

_Flag: TypeAlias = Literal["sensitive", "write_only"]


class Nesting(IntEnum):
    """Numbered as in the plugin protocol."""

    SINGLE = 1
    LIST = 2
    SET = 3
    MAP = 4
    GROUP = 5
    """A single block that is never null: left out, it is an object of nulls."""


@dataclass(frozen=True)
class Nested:
    """Objects inside an object: blocks of one type, or the structure of one attribute."""

    nesting: Nesting
    schema: Schema

    @property
    def is_single(self) -> bool:
        return self.nesting in (Nesting.SINGLE, Nesting.GROUP)

    def containing(self, element: Type) -> Type:
        if self.is_single:
            return element
        if self.nesting is Nesting.SET:
            return SetType(element)
        return ListType(element) if self.nesting is Nesting.LIST else MapType(element)

    @cached_property
    def block_type(self) -> Type:
        # Blocks with a dynamic attribute can differ in type, so they make a tuple or an object.
        if self.nesting in (Nesting.LIST, Nesting.MAP) and has_dynamic(self.schema.type):
            return DYNAMIC
        return self.containing(self.schema.type)

    @cached_property
    def no_blocks(self) -> Value:
        if self.is_single:
            return self.schema.empty if self.nesting is Nesting.GROUP else null(self.schema.type)
        if self.block_type is DYNAMIC:
            return tuple_of(()) if self.nesting is Nesting.LIST else object_of({})
        return Value(self.block_type, {} if self.nesting is Nesting.MAP else ())

    def objects(self, value: Value) -> list[tuple[Path, Value]]:
        """The objects that a value of this nesting holds, each with the path to it."""
        if self.is_single:
            return [((), value)] if type(value.data) is dict else []
        return [((step,), item) for step, item in children(value) if type(item.data) is dict]

    def transform(self, value: Value, change: Callable[[Schema, Value], Value]) -> Value:
        """The value with each of its objects changed."""
        if self.is_single:
            return change(self.schema, value)
        items = [change(self.schema, item) for _, item in children(value)]
        return with_elements(value, items) if items else value


@dataclass(frozen=True)
class Attribute:
    type: Type
    optional: bool = False
    computed: bool = False
    sensitive: bool = False
    write_only: bool = False
    nested: Nested | None = None

    @cached_property
    def constraint(self) -> Type:
        """What a configured value is converted to: the type, less the need to write optional nested attributes."""
        if self.nested is None:
            return self.type
        inner = self.nested.schema.attributes
        optional = frozenset(name for name, attribute in inner.items() if attribute.optional or attribute.computed)
        return self.nested.containing(ObjectType({name: a.constraint for name, a in inner.items()}, optional))


@dataclass(frozen=True)
class Schema:
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    blocks: Mapping[str, Nested] = field(default_factory=dict)
    version: int = 0
    computed: bool = False
    """For a nested block: whether the provider may supply blocks if the configuration has none."""

    @cached_property
    def type(self) -> ObjectType:
        types = {name: attribute.type for name, attribute in self.attributes.items()}
        return ObjectType(types | {name: nested.block_type for name, nested in self.blocks.items()})

    @cached_property
    def empty(self) -> Value:
        """The value of a body with nothing in it."""
        nulls = {name: null(attribute.type) for name, attribute in self.attributes.items()}
        return object_of(nulls | {name: nested.no_blocks for name, nested in self.blocks.items()})

    @cached_property
    def nested(self) -> Mapping[str, Nested]:
        """Structured attributes and blocks alike."""
        return {name: a.nested for name, a in self.attributes.items() if a.nested} | dict(self.blocks)

    @cached_property
    def block_labels(self) -> Mapping[str, int]:
        """How many labels each kind of block in a body of this schema has."""
        return {name: int(nested.nesting is Nesting.MAP) for name, nested in self.blocks.items()} | {"dynamic": 1}

    @cached_property
    def fits_legacy_sdk(self) -> bool:
        """Whether the legacy SDK could have made this schema, as far as the types in it show."""
        return all(a.nested is None and _is_legacy_type(a.type) for a in self.attributes.values()) and all(
            nested.schema.fits_legacy_sdk and not nested.schema.computed for nested in self.blocks.values()
        )

    def object(self, attributes: dict[str, Value]) -> Value:
        """An object of this schema. Dynamic attributes give it a type of its own."""
        return object_of(attributes) if self._has_dynamic else Value(self.type, attributes)

    @cached_property
    def _has_dynamic(self) -> bool:
        return has_dynamic(self.type)

    def attribute_at(self, path: Path) -> Attribute | None:
        """The attribute that a path ends at, if it ends at one."""
        names = [step for step in path if not isinstance(step, Index)]
        schema = self
        for name in names[:-1]:
            if name not in schema.nested:
                return None
            schema = schema.nested[name].schema
        return schema.attributes.get(names[-1]) if names else None

    def without(self, value: Value, unwanted: Callable[[Attribute], bool]) -> Value:
        """The object with some attributes null, at any depth. Marks stay."""
        if type(value.data) is not dict:
            return value
        values = dict(value.data)
        for name, nested in self.nested.items():
            values[name] = nested.transform(values[name], lambda schema, item: schema.without(item, unwanted))
        for name, attribute in self.attributes.items():
            if unwanted(attribute):
                values[name] = null(values[name].type).marked(values[name].marks)
        return self.object(values).marked(value.marks)

    def without_write_only(self, value: Value) -> Value:
        return self.without(value, lambda attribute: attribute.write_only) if self._has["write_only"] else value

    def nullify_empty_computed_blocks(self, value: Value) -> Value:
        """Replace each empty collection of computed blocks with null, which leaves it to the provider."""
        if not self._has_computed_blocks or type(value.data) is not dict:
            return value
        values = dict(value.data)
        for name, nested in self.blocks.items():
            if nested.schema.computed and not nested.is_single and values[name].data in ((), {}):
                values[name] = null(values[name].type)
            else:
                values[name] = nested.transform(values[name], Schema.nullify_empty_computed_blocks)
        return self.object(values).marked(value.marks)

    @cached_property
    def _has_computed_blocks(self) -> bool:
        return any(nested.schema.computed or nested.schema._has_computed_blocks for nested in self.blocks.values())

    def mark_write_only(self, value: Value) -> Value:
        return mark_paths(value, self._paths(value, "write_only"), EPHEMERAL)

    def mark_sensitive(self, value: Value) -> Value:
        """Marks the attributes that the provider declares sensitive, null or not."""
        return mark_paths(value, self._paths(value, "sensitive"), SENSITIVE)

    @cached_property
    def _has(self) -> Mapping[_Flag, bool]:
        """Whether any attribute, at any depth, has a flag."""
        return {
            flag: any(getattr(attribute, flag) for attribute in self.attributes.values())
            or any(nested.schema._has[flag] for nested in self.nested.values())
            for flag in get_args(_Flag)
        }

    def _paths(self, value: Value, flag: _Flag) -> list[Path]:
        if not self._has[flag] or type(value.data) is not dict:
            return []
        paths: list[Path] = [(name,) for name, attribute in self.attributes.items() if getattr(attribute, flag)]
        for name, nested in self.nested.items():
            if nested.schema._has[flag]:
                for step, item in nested.objects(value.data[name]):
                    paths += [(name, *step, *path) for path in nested.schema._paths(item, flag)]
        return paths


def _is_legacy_type(type_: Type) -> bool:
    """The legacy SDK has no tuples, and puts an object nowhere but directly in a list or a set."""
    match type_:
        case TupleType() | ObjectType() | MapType(element=ObjectType()):
            return False
        case ListType(element=inner) | SetType(element=inner) | MapType(element=inner):
            return not isinstance(inner, ListType | SetType | MapType) or inner.element in (STRING, NUMBER, BOOL)
    return True
