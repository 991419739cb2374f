"""Functions of maps and objects."""

from typing import Annotated, TypeAlias

from airflow_tofu.hcl.functions.builtin import Container, Context, Open, Table, Texts, Untouched, strings
from airflow_tofu.hcl.functions.sequences import require_ordered
from airflow_tofu.hcl.functions.signature import CallError, Parameter
from airflow_tofu.hcl.functions.text import without_nulls
from airflow_tofu.hcl.unicode import is_identifier
from airflow_tofu.values.convert import convert
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.paths import is_wholly_known
from airflow_tofu.values.types import DYNAMIC, STRING, ListType, MapType, ObjectType, SetType
from airflow_tofu.values.value import Value, list_of, map_of, object_of, string, tuple_of, unknown

FUNCTIONS = Table()

_STRING_LISTS = MapType(ListType(STRING))
_StringLists: TypeAlias = Annotated[Value, Parameter(_STRING_LISTS, allow_partly_unknown=False)]


def require_mapping(value: Value) -> None:
    if not isinstance(value.type, MapType | ObjectType):
        raise CallError("a map or an object is required")


def require_variables(variables: Value) -> None:
    require_mapping(variables)
    for name in variables.data:
        if not is_identifier(name):
            raise CallError("the name of a variable is not an identifier")


@FUNCTIONS.add
def keys(mapping: Open) -> Value:
    if isinstance(mapping.type, ObjectType):
        return tuple_of(map(string, sorted(mapping.type.attributes)))
    if mapping.type is DYNAMIC:
        return unknown()
    require_mapping(mapping)
    return strings(sorted(mapping.data)) if mapping.is_known else unknown(ListType(STRING))


@FUNCTIONS.add
def values(mapping: Container) -> Value:
    require_mapping(mapping)
    items = [mapping.data[key] for key in sorted(mapping.data)]
    return list_of(mapping.type.element, items) if isinstance(mapping.type, MapType) else tuple_of(items)


@FUNCTIONS.add
def lookup(mapping: Open, key: str, *defaults: Untouched) -> Value:
    if len(defaults) > 1:
        raise CallError("it takes two or three arguments")
    if not mapping.is_known:
        return unknown(mapping.type.element if isinstance(mapping.type, MapType) else DYNAMIC)
    require_mapping(mapping)
    default = defaults[0] if defaults else None
    if default and isinstance(mapping.type, MapType):
        try:
            default = convert(default, mapping.type.element)
        except InvalidValueError:
            raise CallError("the default must have the type of the map's elements") from None
    found: Value | None = mapping.data.get(key, default)
    if found is None:
        raise CallError("there is no such key, and no default")
    return found


def _entries(value: Value) -> dict[str, Value]:
    if isinstance(value.data, dict):
        return value.data
    # Reached only after an untyped null, past which OpenTofu checks no types and takes whatever has string keys.
    if value.data == () or (value.type == SetType(STRING) and all(item.data is not None for item in value.data)):
        return {item.data: item for item in value.data}
    raise CallError("a map or an object is required")


@FUNCTIONS.add
def merge(context: Context, *mappings: Untouched) -> Value:
    for mapping in mappings:
        if mapping.type is DYNAMIC:
            break
        require_mapping(mapping)
    first = mappings[0].type if mappings else DYNAMIC
    shared = first if all(mapping.type == first for mapping in mappings) else DYNAMIC
    present = [mapping for mapping in mappings if not mapping.is_null]
    marks = 0
    for mapping in present:
        marks |= mapping.marks
    if not all(is_wholly_known(each) if isinstance(each.type, SetType) else each.is_known for each in present):
        return unknown(shared).marked(marks)
    if (
        not present
        and isinstance(shared, ObjectType)
        and shared.attributes
        and not context.dialect.accepts_null_arguments
    ):
        raise CallError("every argument is a null object")
    merged: dict[str, Value] = {}
    for mapping in present:
        merged |= _entries(mapping)
    return (Value(shared, merged) if isinstance(shared, MapType) else object_of(merged)).marked(marks)


@FUNCTIONS.add
def zipmap(names: Texts, items: Container) -> Value:
    require_ordered(items)
    if len(names) != len(items.data):
        raise CallError("there must be as many keys as values")
    pairs = dict(zip(without_nulls(names), items.data, strict=True))
    return map_of(items.type.element, pairs) if isinstance(items.type, ListType) else object_of(pairs)


@FUNCTIONS.add
def transpose(mapping: _StringLists) -> Annotated[Value, _STRING_LISTS]:
    owners: dict[str, list[str]] = {}
    for key in sorted(mapping.data):
        if mapping.data[key].is_null:
            raise CallError("a list is null")
        for text in without_nulls([item.data for item in mapping.data[key].data]):
            owners.setdefault(text, []).append(key)
    return Value(_STRING_LISTS, {text: strings(names) for text, names in owners.items()})
