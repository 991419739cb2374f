"""Rebuilds a collection or a structure around other elements."""

from __future__ import annotations

from airflow_tofu.values.sets import set_of
from airflow_tofu.values.types import ObjectType, SetType, TupleType
from airflow_tofu.values.value import Value, object_of, tuple_of


def with_elements(value: Value, items: list[Value]) -> Value:
    """The value with other elements, in the order of `children`."""
    if isinstance(value.type, SetType):
        rebuilt = set_of(value.type.element, items)
    elif type(value.data) is dict:
        keyed = dict(zip(value.data, items, strict=True))
        rebuilt = object_of(keyed) if isinstance(value.type, ObjectType) else Value(value.type, keyed)
    else:
        rebuilt = tuple_of(items) if isinstance(value.type, TupleType) else Value(value.type, tuple(items))
    return rebuilt.marked(value.marks)
