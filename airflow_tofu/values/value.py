"""Values. They are immutable, and `==` compares type, data and marks exactly; it is not the language's `==`."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, Final, TypeAlias

from msgspec import Struct

from airflow_tofu.values.types import BOOL, DYNAMIC, NUMBER, STRING, ListType, MapType, ObjectType, TupleType, Type

Number: TypeAlias = int | Fraction | float

SENSITIVE: Final = 1
EPHEMERAL: Final = 2


class Unknown(Struct, frozen=True):
    """The data of a value that only the apply will tell, with what a plan promised about it.

    The promises are kept so that a final plan can be held to them. Evaluation neither makes nor uses them.
    """

    not_null: bool = False
    prefix: str = ""
    min_length: int = 0
    max_length: int | None = None
    lower: tuple[Number, bool] | None = None
    """A bound and whether it is inclusive."""
    upper: tuple[Number, bool] | None = None


class Value(Struct, frozen=True, gc=False):
    type: Type
    data: Any
    """None for null, an `Unknown`, or by type: a `str` in NFC, a `bool`, a `Number`, a tuple of values (list, tuple,
    and set, in iteration order) or a dict of values (map, object; in no particular order)."""
    marks: int = 0
    """`SENSITIVE` and `EPHEMERAL`, as bits. A set carries the marks of its elements, which have none themselves."""

    @property
    def is_null(self) -> bool:
        return self.data is None

    @property
    def is_known(self) -> bool:
        """Whether the value itself is known. Its elements may still be unknown."""
        return type(self.data) is not Unknown

    def marked(self, marks: int) -> Value:
        return Value(self.type, self.data, self.marks | marks) if marks & ~self.marks else self

    def unmarked(self) -> Value:
        """The value without its own marks. Those of its elements stay."""
        return Value(self.type, self.data) if self.marks else self


UNKNOWN: Final = Unknown()
TRUE: Final = Value(BOOL, True)
FALSE: Final = Value(BOOL, False)


def null(type_: Type = DYNAMIC) -> Value:
    return Value(type_, None)


def unknown(type_: Type = DYNAMIC) -> Value:
    return Value(type_, UNKNOWN)


def string(text: str) -> Value:
    return Value(STRING, text if text.isascii() else unicodedata.normalize("NFC", text))


def number(amount: Number) -> Value:
    return Value(NUMBER, amount)


def boolean(truth: bool) -> Value:
    return TRUE if truth else FALSE


def tuple_of(items: Iterable[Value]) -> Value:
    data = tuple(items)
    return Value(TupleType(tuple([item.type for item in data])), data)


def object_of(attributes: Mapping[str, Value]) -> Value:
    return Value(ObjectType({name: item.type for name, item in attributes.items()}), dict(attributes))


def list_of(element: Type, items: Iterable[Value]) -> Value:
    return Value(ListType(element), tuple(items))


def map_of(element: Type, items: Mapping[str, Value]) -> Value:
    return Value(MapType(element), dict(items))
