"""Types. They are immutable and compare by structure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, TypeAlias

from msgspec import Struct


class Primitive(Struct, frozen=True):
    """Only the four constants below exist, so they can be compared with `is`."""

    name: str


class ListType(Struct, frozen=True):
    element: Type


class SetType(Struct, frozen=True):
    element: Type


class MapType(Struct, frozen=True):
    element: Type


class TupleType(Struct, frozen=True):
    elements: tuple[Type, ...]


class ObjectType(Struct, frozen=True):
    attributes: Mapping[str, Type]
    optional: frozenset[str] = frozenset()
    """Attributes that conversion fills with null. Only constraints have any; a value's own type never does."""


Type: TypeAlias = Primitive | ListType | SetType | MapType | TupleType | ObjectType

STRING: Final = Primitive("string")
NUMBER: Final = Primitive("number")
BOOL: Final = Primitive("bool")
DYNAMIC: Final = Primitive("dynamic")
"""`any` in a constraint; in a value, the type of a null or an unknown whose type is not decided."""

COLLECTION_KINDS: Final[dict[str, type[ListType | SetType | MapType]]] = {
    "list": ListType,
    "set": SetType,
    "map": MapType,
}


def has_dynamic(type_: Type) -> bool:
    match type_:
        case Primitive():
            return type_ is DYNAMIC
        case TupleType():
            return any(map(has_dynamic, type_.elements))
        case ObjectType():
            return any(map(has_dynamic, type_.attributes.values()))
        case _:
            return has_dynamic(type_.element)


def inner_types(type_: Type) -> tuple[Type, ...]:
    """The types of the elements or attributes."""
    match type_:
        case Primitive():
            return ()
        case TupleType():
            return type_.elements
        case ObjectType():
            return tuple(type_.attributes.values())
        case _:
            return (type_.element,)


def without_optional(type_: Type) -> Type:
    """The type of the values that a constraint yields."""
    match type_:
        case Primitive():
            return type_
        case TupleType():
            return TupleType(tuple(map(without_optional, type_.elements)))
        case ObjectType():
            return ObjectType({name: without_optional(inner) for name, inner in type_.attributes.items()})
        case _:
            return type(type_)(without_optional(type_.element))


def conforms(given: Type, wanted: Type) -> bool:
    """Whether the types are the same, apart from what the wanted one leaves dynamic or optional."""
    if given is wanted or wanted is DYNAMIC:
        return True
    if isinstance(given, ObjectType) and isinstance(wanted, ObjectType):
        ours, theirs = given.attributes, wanted.attributes
        return ours == theirs or (ours.keys() == theirs.keys() and all(conforms(ours[n], theirs[n]) for n in ours))
    if isinstance(given, Primitive) or type(given) is not type(wanted):
        return False
    inner_given, inner_wanted = inner_types(given), inner_types(wanted)
    return len(inner_given) == len(inner_wanted) and all(map(conforms, inner_given, inner_wanted))


def describe(type_: Type) -> str:
    """A name for messages. It leaves out attribute names, which may have come from a sensitive value."""
    match type_:
        case Primitive():
            return "any type" if type_ is DYNAMIC else type_.name
        case TupleType():
            return "tuple"
        case ObjectType():
            return "object"
        case _:
            return f"{type(type_).__name__.removesuffix('Type').lower()} of {describe(type_.element)}"
