"""Conversion of a value to a type or a type constraint."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, Final

from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.numbers import format_number, parse_number
from airflow_tofu.values.paths import Index, all_marks, elements, has_decided_type
from airflow_tofu.values.sets import has_known_length, set_of
from airflow_tofu.values.types import (
    DYNAMIC,
    NUMBER,
    STRING,
    ListType,
    MapType,
    ObjectType,
    Primitive,
    SetType,
    TupleType,
    Type,
    conforms,
    describe,
    has_dynamic,
    inner_types,
    without_optional,
)
from airflow_tofu.values.unify import SOURCE_KINDS, element_type_for, is_convertible, unify
from airflow_tofu.values.value import FALSE, TRUE, UNKNOWN, Value, null, object_of, tuple_of, unknown

_BOOLS: Final = {"true": TRUE, "1": TRUE, "false": FALSE, "0": FALSE}


def convert(value: Value, target: Type) -> Value:
    """The value as that type, with its marks and unknowns. Raises `InvalidValueError`."""
    if conforms(value.type, target) and (value.type is target or not has_dynamic(target)):
        return value
    return _convert(value, target)


def collect(target: ListType | SetType | MapType, items: Sequence[Value], keys: Iterable[str] = ()) -> Value:
    """A collection of items that share a type. Those with no type yet take that of the others."""
    element = next((item.type for item in items if item.type is not DYNAMIC), DYNAMIC if items else target.element)
    if any(item.type is not element and item.type != element for item in items):
        items = [Value(element, item.data, item.marks) if item.type is DYNAMIC else item for item in items]
        if any(item.type != element for item in items):
            raise _mixed_elements()
    if isinstance(target, SetType):
        return set_of(element, items)
    data = dict(zip(keys, items, strict=True)) if isinstance(target, MapType) else tuple(items)
    return Value(target if element is target.element else type(target)(element), data)


def _mismatch(source: Type, target: Type) -> InvalidValueError:
    given, wanted = describe(source), describe(target)
    return InvalidValueError(
        f"{wanted} is required, but this is {f'another kind of {given}' if given == wanted else given}"
    )


def _mixed_elements() -> InvalidValueError:
    return InvalidValueError("all elements must have the same type")


def _convert(value: Value, target: Type) -> Value:
    source = value.type
    if target is DYNAMIC or source is target or source == target:
        return value
    if value.marks:
        try:
            return _convert(value.unmarked(), target).marked(value.marks)
        except InvalidValueError as error:
            # The keys of a sensitive value are sensitive.
            raise InvalidValueError(error.problem) from None
    if not value.is_known and has_dynamic(source):
        # Against an open target, only the kind can be ruled out before the inner types are decided.
        is_open = has_dynamic(target) and type(source) in SOURCE_KINDS[type(target)]
        if not is_open and not is_convertible(source, target):
            raise _mismatch(source, target)
        return unknown(without_optional(target))
    if value.is_null or not value.is_known:
        if not is_convertible(source, target):
            raise _mismatch(source, target)
        return Value(_settle(source, without_optional(target)), None if value.is_null else UNKNOWN)
    if type(source) not in SOURCE_KINDS[type(target)]:
        raise _mismatch(source, target)
    match target:
        case Primitive():
            return _to_primitive(value, target)
        case ObjectType():
            return _to_object(value, target)
        case TupleType():
            if len(value.data) != len(target.elements):
                raise InvalidValueError(f"a tuple of {len(target.elements)} elements is required")
            return tuple_of(_convert_each(value.data, target.elements, range(len(value.data))))
        case _:
            return _to_collection(value, target)


def _convert_each(items: Iterable[Value], targets: Iterable[Type], keys: Iterable[str | int]) -> list[Value]:
    converted = []
    for item, target, key in zip(items, targets, keys, strict=False):
        try:
            converted.append(_convert(item, target))
        except InvalidValueError as error:
            raise error.under(Index(key)) from None
    return converted


def _to_primitive(value: Value, target: Primitive) -> Value:
    if target is STRING:
        return Value(STRING, format_number(value.data) if value.type is NUMBER else "true" if value.data else "false")
    if value.type is not STRING:
        raise _mismatch(value.type, target)
    if target is NUMBER:
        return Value(NUMBER, parse_number(value.data))
    if value.data not in _BOOLS:
        raise InvalidValueError('a bool is required; only "true" and "false" convert to one')
    return _BOOLS[value.data]


def _unmarked_if_null(item: Value) -> Value:
    """OpenTofu drops the marks of a null in most of the conversions that rebuild its container."""
    return item.unmarked() if item.data is None else item


def _to_object(value: Value, target: ObjectType) -> Value:
    attributes = {}
    for name, wanted in target.attributes.items():
        if name in value.data:
            try:
                attributes[name] = _unmarked_if_null(_convert(value.data[name], wanted))
            except InvalidValueError as error:
                raise error.under(name) from None
        elif name in target.optional:
            attributes[name] = null(without_optional(wanted))
        else:
            raise InvalidValueError(f'the attribute "{name}" is required')
    return object_of(attributes)


def _to_collection(value: Value, target: ListType | SetType | MapType) -> Value:
    source, kind = value.type, type(target)
    from_structure = isinstance(source, TupleType | ObjectType)
    if kind is ListType and not has_known_length(value):
        return _convert(unknown(source), target)
    if not value.data:
        if not is_convertible(source, target):
            raise _mismatch(source, target)
        keeps_element = target.element is DYNAMIC and not from_structure
        return collect(kind(inner_types(source)[0] if keeps_element else without_optional(target.element)), ())

    items = list(elements(value))
    keys: Any = value.data if kind is MapType else range(len(items))
    is_open = has_dynamic(target.element)
    if is_open and not has_decided_type(value):
        # The type that the unknown turns out to have can change every other element.
        undecided = without_optional(target.element)
        return collect(target, [unknown(undecided).marked(all_marks(item)) for item in items], keys)
    element = element_type_for([item.type for item in items], target)
    if element is None:
        raise _mixed_elements()
    items = _convert_each(items, repeat(element), keys)

    if kind is SetType or (kind is ListType and not from_structure):
        items = list(map(_unmarked_if_null, items))
    elif is_open and (kind is ListType or not isinstance(element, Primitive | TupleType)):
        shared = unify([item.type for item in items])
        if shared is None:
            raise _mixed_elements()
        items = _convert_each(items, repeat(shared), keys)
    return collect(target, items, keys)


def _settle(source: Type | None, target: Type) -> Type:
    """The target, with whatever it leaves dynamic taken from the source."""
    if source is None or source is DYNAMIC:
        return target
    match target:
        case Primitive():
            return source if target is DYNAMIC else target
        case ObjectType():
            given = source.attributes if isinstance(source, ObjectType) else {}
            other = source.element if isinstance(source, MapType) else None
            return ObjectType({name: _settle(given.get(name, other), t) for name, t in target.attributes.items()})
        case _ if type(source) not in SOURCE_KINDS[type(target)]:
            return target
        case TupleType():
            return TupleType(tuple(map(_settle, inner_types(source), target.elements)))
        case _:
            return type(target)(_settle(unify(inner_types(source)), target.element))
