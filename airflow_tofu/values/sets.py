"""Sets: which elements count as one, and the order in which they are visited."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Context
from typing import Final

from airflow_tofu.values.numbers import exact, format_number
from airflow_tofu.values.paths import all_marks, is_wholly_known, unmark_deep
from airflow_tofu.values.types import BOOL, NUMBER, STRING, MapType, ObjectType, Primitive, SetType, TupleType, Type
from airflow_tofu.values.value import Number, Unknown, Value

_SHORT_ESCAPES: Final = dict(zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\', strict=True))


def set_of(element_type: Type, items: Iterable[Value]) -> Value:
    """A set of items that already have the element type. It takes over all their marks."""
    marks = 0
    known: list[Value] = []
    unknowns: list[Value] = []
    nulls: list[Value] = []
    for item in items:
        if item_marks := all_marks(item):
            marks |= item_marks
            item = unmark_deep(item)
        (nulls if item.data is None else unknowns if type(item.data) is Unknown else known).append(item)
    if len(known) > 1:
        known = _arrange_primitives(known) if type(element_type) is Primitive else _arrange_structures(known)
    return Value(SetType(element_type), (*known, *unknowns, *nulls[:1]), marks)


def has_known_length(value: Value) -> bool:
    """False for a set whose unknown elements may turn out to be duplicates. Its order is then unknown too."""
    return type(value.type) is not SetType or len(value.data) < 2 or is_wholly_known(value)


def identity(value: Value) -> str:
    """Text that two wholly known values of one type share exactly when they are equal."""
    return _outline(value, _exact_number, sorted)


def go_quote(text: str) -> str:
    """The text as Go's `%q` prints it."""
    if text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return '"' + "".join(map(_escape, text)) + '"'


def _escape(character: str) -> str:
    if character in _SHORT_ESCAPES:
        return "\\" + _SHORT_ESCAPES[character]
    if character.isprintable():
        return character
    code = ord(character)
    return f"\\x{code:02x}" if code < 0x80 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _arrange_primitives(items: list[Value]) -> list[Value]:
    first_of_each = {item.data: item for item in reversed(items)}
    return sorted(first_of_each.values(), key=lambda item: exact(item.data))


def _arrange_structures(items: list[Value]) -> list[Value]:
    """Structures are ordered by an outline that rounds numbers, and by arrival where outlines are the same."""
    alike: dict[str, list[Value]] = {}
    for item in items:
        alike.setdefault(_outline(item, _ten_digits, list), []).append(item)
    arranged: list[Value] = []
    for outline in sorted(alike):
        group = alike[outline]
        if len(group) > 1 and is_wholly_known(group[0]):
            distinct: dict[str, Value] = {}
            for item in group:
                distinct.setdefault(identity(item), item)
            group = list(distinct.values())
        arranged += group
    return arranged


def _exact_number(amount: Number) -> str:
    return f"{amount:x}" if isinstance(amount, int) else format_number(amount)


def _ten_digits(amount: Number) -> str:
    plain = exact(amount)
    if isinstance(plain, float) or not plain:
        return format_number(amount)
    short = Context(prec=10).divide(plain.numerator, plain.denominator)
    return f"{short.normalize():e}" if abs(short.adjusted()) > 300 else f"{float(short):.10g}"


def _outline(value: Value, show: Callable[[Number], str], order_set: Callable[[list[str]], list[str]]) -> str:
    data, type_ = value.data, value.type
    if data is None:
        return "~"
    if type(data) is Unknown:
        return "?"
    if type_ is STRING:
        return go_quote(data)
    if type_ is NUMBER:
        return show(data)
    if type_ is BOOL:
        return "T" if data else "F"
    if type(type_) is MapType:
        return "{" + "".join([f"{go_quote(key)}:{_outline(data[key], show, order_set)};" for key in sorted(data)]) + "}"
    items = [data[name] for name in sorted(data)] if type(type_) is ObjectType else data
    parts = [_outline(item, show, order_set) + ";" for item in items]
    inside = "".join(order_set(parts) if type(type_) is SetType else parts)
    return f"<{inside}>" if isinstance(type_, ObjectType | TupleType) else f"[{inside}]"
