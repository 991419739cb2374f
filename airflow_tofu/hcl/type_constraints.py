"""The `type` of an input variable, and what it does to a value."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Final, TypeVar

from msgspec import Struct

from airflow_tofu.hcl.source import HclError
from airflow_tofu.hcl.static import as_native
from airflow_tofu.hcl.syntax import BareKey, Call, Expression, ObjectConstructor, Traversal, TupleConstructor
from airflow_tofu.values.convert import collect, convert
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.paths import elements, has_decided_type
from airflow_tofu.values.types import (
    BOOL,
    COLLECTION_KINDS,
    DYNAMIC,
    NUMBER,
    STRING,
    ListType,
    MapType,
    ObjectType,
    SetType,
    TupleType,
    Type,
)
from airflow_tofu.values.unify import unify
from airflow_tofu.values.value import Value, object_of, string, tuple_of

_Key = TypeVar("_Key", bound=str | int | None)
_KEYWORDS: Final = {"string": STRING, "number": NUMBER, "bool": BOOL, "any": DYNAMIC}


class Constraint(Struct, frozen=True):
    type: Type
    defaults: Mapping[str, Value] = {}
    """The defaults of this object's own optional attributes."""
    nested: Mapping[str | int | None, Constraint] = {}
    """The parts with defaults somewhere inside: by attribute, by position, or under None for every element."""

    def apply(self, value: Value) -> Value:
        """Fills in the defaults, then converts. Raises `InvalidValueError`."""
        return convert(self.with_defaults(value), self.type)

    def with_defaults(self, value: Value) -> Value:
        data = value.data
        if not (self.defaults or self.nested) or not isinstance(data, dict | tuple):
            return value
        if isinstance(data, tuple):
            filled = tuple_of([self._fill(position, item) for position, item in enumerate(data)])
        else:
            missing = {name: item for name, item in self.defaults.items() if name not in data or data[name].is_null}
            filled = object_of({name: self._fill(name, item) for name, item in (data | missing).items()})
        if isinstance(value.type, ListType | SetType | MapType):
            filled = _as_collection(filled, value.type) if filled.data else value
        return filled.marked(value.marks)

    def _fill(self, key: str | int, item: Value) -> Value:
        inner = self.nested.get(key) or self.nested.get(None)
        return inner.with_defaults(item) if inner else item


def _as_collection(structure: Value, kind: ListType | SetType | MapType) -> Value:
    """A collection stays one if its elements, with their defaults, can still share a type."""
    items = list(elements(structure))
    shared = unify([item.type for item in items])
    if shared is None or not has_decided_type(structure):
        return structure
    try:
        return collect(kind, [convert(item, shared) for item in items], structure.data)
    except InvalidValueError:
        return structure


def parse_type_constraint(expression: Expression, evaluate_default: Callable[[Expression], Value]) -> Constraint:
    native = as_native(expression)
    # A whole constraint, but no part of one, may be a bare `list` or `map`.
    if isinstance(native, Traversal) and native.root in ("list", "map") and not native.steps:
        return Constraint(COLLECTION_KINDS[native.root](DYNAMIC))
    return _parse(native, evaluate_default)


def _parse(expression: Expression, evaluate_default: Callable[[Expression], Value]) -> Constraint:
    match expression:
        case Traversal(root=keyword, steps=()) if keyword in _KEYWORDS:
            return Constraint(_KEYWORDS[keyword])
        case Call(name=name, arguments=[argument]) if name in COLLECTION_KINDS:
            element = _parse(argument, evaluate_default)
            return Constraint(COLLECTION_KINDS[name](element.type), nested=_with_any_defaults({None: element}))
        case Call(name="tuple", arguments=[TupleConstructor(items=items)]):
            parts = [_parse(item, evaluate_default) for item in items]
            nested = _with_any_defaults(dict(enumerate(parts)))
            return Constraint(TupleType(tuple([part.type for part in parts])), nested=nested)
        case Call(name="object", arguments=[ObjectConstructor() as attributes]):
            return _parse_object(attributes, evaluate_default)
    raise HclError("this is not a type, such as string, list(number) or object({ name = string })", expression.location)


def _parse_object(attributes: ObjectConstructor, evaluate_default: Callable[[Expression], Value]) -> Constraint:
    parts: dict[str, Constraint] = {}
    defaults: dict[str, Value] = {}
    optional = set()
    for key, given in attributes.pairs:
        name = string(key.name.root).data if isinstance(key, BareKey) and not key.name.steps else None
        if name is None or name in parts:
            raise HclError("each attribute of an object type needs a name of its own, without quotes", key.location)
        if not (isinstance(given, Call) and given.name == "optional" and len(given.arguments) in (1, 2)):
            parts[name] = _parse(given, evaluate_default)
            continue
        optional.add(name)
        parts[name] = _parse(given.arguments[0], evaluate_default)
        for default in given.arguments[1:]:
            try:
                defaults[name] = convert(evaluate_default(default), parts[name].type)
            except InvalidValueError as error:
                raise HclError(f'the default of "{name}" does not suit its type: {error}', default.location) from None
    type_ = ObjectType({name: part.type for name, part in parts.items()}, frozenset(optional))
    return Constraint(type_, defaults, _with_any_defaults(parts))


def _with_any_defaults(parts: Mapping[_Key, Constraint]) -> dict[str | int | None, Constraint]:
    return {key: part for key, part in parts.items() if part.defaults or part.nested}
