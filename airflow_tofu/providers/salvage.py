"""Recovers a storable object from an apply result of which some attributes cannot be decoded or encoded.

The object exists by then, and losing it would make a retry create a duplicate. Each unusable attribute gets its planned
value, and the change fails, so a new object is stored as tainted. An object that could not be found again is not
salvaged: its create stays in doubt.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import msgspec

from airflow_tofu.exceptions import TofuError
from airflow_tofu.values.json_codec import encode_json
from airflow_tofu.values.msgpack_codec import read_unpacked, unpack_msgpack
from airflow_tofu.values.paths import child, unknown_as_null, unmark_deep
from airflow_tofu.values.schema import Schema
from airflow_tofu.values.types import Type
from airflow_tofu.values.utf8 import InvalidUtf8
from airflow_tofu.values.value import Value

_Attribute = TypeVar("_Attribute")
_CODEC_ERRORS = (TofuError, msgspec.DecodeError, RecursionError)


class SalvagedObject(NamedTuple):
    value: Value
    error: str


def salvage_encoded(data: bytes, schema: Schema, planned: Value) -> SalvagedObject | None:
    """Salvage msgpack `data` that does not conform to `schema`."""
    try:
        attributes = unpack_msgpack(data, InvalidUtf8.PRESERVE)
    except _CODEC_ERRORS:
        return None
    return _salvage_attributes(attributes, read_unpacked, schema, planned) if isinstance(attributes, dict) else None


def salvage_decoded(value: Value, schema: Schema, planned: Value) -> SalvagedObject | None:
    """Salvage a `value` that cannot be written as JSON, such as one that holds an infinity."""
    return _salvage_attributes(value.data, lambda attribute, _: attribute, schema, planned)


def _salvage_attributes(
    attributes: Mapping[str, _Attribute], decode: Callable[[_Attribute, Type], Value], schema: Schema, planned: Value
) -> SalvagedObject | None:
    values: dict[str, Value] = {}
    replaced_names = []
    for name, type_ in schema.type.attributes.items():
        try:
            values[name] = unknown_as_null(decode(attributes[name], type_))
            encode_json(values[name], type_)
        except (KeyError, *_CODEC_ERRORS):
            values[name] = unknown_as_null(unmark_deep(child(planned, name) or schema.empty.data[name]))
            replaced_names.append(name)
    # Without an `id`, any attribute may be the one that identifies the object.
    identifying_names = {"id"} & values.keys() or values.keys()
    if any(name in identifying_names and values[name].is_null for name in replaced_names):
        return None
    problem = (
        f"an invalid value for {', '.join(sorted(replaced_names))}. The planned value is stored instead"
        if replaced_names
        else "attributes that are not in its schema. They are not stored"
    )
    return SalvagedObject(schema.object(values), f"The provider returned {problem}. This is a bug in the provider.")
