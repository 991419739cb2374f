"""Which types convert to which, and the one type that several can share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from airflow_tofu.values.types import (
    DYNAMIC,
    STRING,
    ListType,
    MapType,
    ObjectType,
    Primitive,
    SetType,
    TupleType,
    Type,
    inner_types,
)

SOURCE_KINDS: Final[dict[type, tuple[type, ...]]] = {
    Primitive: (Primitive,),
    ListType: (ListType, SetType, TupleType),
    SetType: (ListType, SetType, TupleType),
    TupleType: (TupleType,),
    MapType: (MapType, ObjectType),
    ObjectType: (MapType, ObjectType),
}
"""For each kind of type, the kinds that may convert to it."""

_PREFERRED_KINDS: Final = {(ListType, TupleType), (ListType, SetType), (TupleType, SetType), (MapType, ObjectType)}


def is_convertible(source: Type, target: Type) -> bool:
    """Whether a conversion exists. It may still fail for some values, as from string to number."""
    if source is target or source is DYNAMIC or target is DYNAMIC:
        return True
    if type(source) not in SOURCE_KINDS[type(target)]:
        return False
    inner = inner_types(source)
    match target:
        case Primitive():
            return source is STRING or target is STRING
        case TupleType():
            return len(inner) == len(target.elements) and all(map(is_convertible, inner, target.elements))
        case ObjectType() if isinstance(source, ObjectType):
            return all(
                is_convertible(source.attributes[name], wanted)
                if name in source.attributes
                else name in target.optional
                for name, wanted in target.attributes.items()
            )
        case ObjectType():
            required = (wanted for name, wanted in target.attributes.items() if name not in target.optional)
            return all(is_convertible(inner[0], wanted) for wanted in required)
        case _:
            element = element_type_for(inner, target)
            return element is not None and all(is_convertible(each, element) for each in inner)


def element_type_for(inner: Sequence[Type], target: ListType | SetType | MapType) -> Type | None:
    """The type to which elements of these types are converted on their way into a collection."""
    if target.element is not DYNAMIC or not inner:
        return target.element
    element = unify(inner)
    if element is DYNAMIC and not isinstance(target, MapType) and any(each is not DYNAMIC for each in inner):
        return None
    return element


def unify(types: Sequence[Type]) -> Type | None:
    """The type that OpenTofu converts all of these to, if there is one."""
    if not types:
        return None
    if types.count(types[0]) == len(types):
        return types[0]
    kinds = {type(each) for each in types if each is not DYNAMIC}
    if len(kinds) == 1 and Primitive not in kinds:
        return DYNAMIC if any(each is DYNAMIC for each in types) else _unify_one_kind(types)
    if kinds >= {ObjectType, TupleType}:
        return None
    for structure, collection in ((ObjectType, MapType), (TupleType, ListType)):
        if kinds == {structure, collection}:
            merged = _as_collection(collection, [each for each in types if isinstance(each, structure)])
            unified = merged and unify([merged if isinstance(each, structure) else each for each in types])
            if isinstance(unified, collection):
                return unified
    return next((candidate for candidate in _by_preference(types) if _suits_all(candidate, types)), None)


def _suits_all(candidate: Type, types: Iterable[Type]) -> bool:
    return all(each == candidate or is_convertible(each, candidate) for each in types)


def _as_collection(kind: type[ListType | SetType | MapType], types: Sequence[Type]) -> Type | None:
    element = unify([inner for each in types for inner in inner_types(each)])
    return kind(element) if element is not None and _suits_all(kind(element), types) else None


def _columns(types: Sequence[Type]) -> list[Sequence[Type]] | None:
    """The types found at each position of structures of one kind, or None if their shapes differ."""
    objects = [each.attributes for each in types if isinstance(each, ObjectType)]
    if objects:
        same = all(each.keys() == objects[0].keys() for each in objects)
        return [[each[name] for each in objects] for name in objects[0]] if same else None
    rows = [inner_types(each) for each in types]
    return list(zip(*rows, strict=True)) if len(set(map(len, rows))) == 1 else None


def _unify_one_kind(types: Sequence[Type]) -> Type | None:
    first = types[0]
    if isinstance(first, ListType | SetType | MapType):
        return _as_collection(type(first), types)
    columns = _columns(types)
    if columns is not None:
        inner = [unified for unified in map(unify, columns) if unified is not None]
        if len(inner) < len(columns):
            return None
        structure: Type = TupleType(tuple(inner))
        if isinstance(first, ObjectType):
            structure = ObjectType(dict(zip(first.attributes, inner, strict=True)))
        if _suits_all(structure, types):
            return structure
    return _as_collection(MapType if isinstance(first, ObjectType) else ListType, types)


def _by_preference(types: Sequence[Type]) -> Iterator[Type]:
    remaining: list[Type] = []
    for each in types:
        if each not in remaining:
            remaining.append(each)
    while best := [each for each in remaining if not any(_is_preferred(other, each) for other in remaining)]:
        yield from best
        remaining = [each for each in remaining if each not in best]


def _is_preferred(one: Type, other: Type) -> bool:
    if one is DYNAMIC or other is DYNAMIC:
        return one is not DYNAMIC
    if type(one) is not type(other):
        return (type(one), type(other)) in _PREFERRED_KINDS
    if isinstance(one, Primitive):
        return one is STRING and other is not STRING
    pairs = _columns([one, other]) or []
    return any(_is_preferred(a, b) for a, b in pairs) and not any(_is_preferred(b, a) for a, b in pairs)
