"""Functions of lists and tuples."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, TypeAlias

from airflow_tofu.hcl.functions.builtin import Anything, Container, Context, Open, Plain, Table, machine_integer
from airflow_tofu.hcl.functions.signature import CallError, Marks, Parameter
from airflow_tofu.hcl.unicode import graphemes
from airflow_tofu.values.convert import collect, convert
from airflow_tofu.values.equality import equals
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.paths import has_decided_type
from airflow_tofu.values.sets import has_known_length, identity
from airflow_tofu.values.types import BOOL, DYNAMIC, NUMBER, STRING, ListType, ObjectType, SetType, TupleType
from airflow_tofu.values.unify import unify
from airflow_tofu.values.value import FALSE, TRUE, Value, boolean, list_of, null, tuple_of, unknown

FUNCTIONS = Table()

ORDERED = (ListType, TupleType)
ITERABLE = (ListType, TupleType, SetType)

_Truth: TypeAlias = Annotated[Value, BOOL]
_Truths: TypeAlias = Annotated[Value, Parameter(ListType(BOOL))]
_SettledList: TypeAlias = Annotated[Value, Parameter(ListType(DYNAMIC), allow_partly_unknown=False)]


def require_ordered(value: Value) -> None:
    if not isinstance(value.type, ORDERED):
        raise CallError("a list or a tuple is required")


def require_iterable(value: Value) -> None:
    if not isinstance(value.type, ITERABLE):
        raise CallError("a list, a set or a tuple is required")


def _like(original: Value, items: Iterable[Value]) -> Value:
    """A tuple if the original is one, and otherwise a list."""
    type_ = original.type
    return list_of(type_.element, items) if isinstance(type_, ListType | SetType) else tuple_of(items)


def _any(verdicts: Iterable[bool | None]) -> bool | None:
    result: bool | None = False
    for verdict in verdicts:
        if verdict:
            return True
        if verdict is None:
            result = None
    return result


def _truth(verdict: bool | None) -> Value:
    return unknown(BOOL) if verdict is None else boolean(verdict)


@FUNCTIONS.add
def length(context: Context, value: Open) -> Annotated[Value, NUMBER]:
    type_ = value.type
    if type_ is NUMBER or type_ is BOOL:
        raise CallError("a string, a collection, a tuple or an object is required")
    if isinstance(type_, TupleType | ObjectType):
        return machine_integer(len(type_.elements if isinstance(type_, TupleType) else type_.attributes))
    if not value.is_known or not has_known_length(value):
        return unknown(NUMBER)
    return machine_integer(len(graphemes(value.data, context.dialect) if type_ is STRING else value.data))


@FUNCTIONS.add
def element(context: Context, items: Open, position: int) -> Value:
    if not items.is_known:
        return unknown(items.type.element if isinstance(items.type, ListType) else DYNAMIC)
    require_ordered(items)
    if not items.data:
        raise CallError("the list is empty")
    in_terraform = (1, 10) if isinstance(items.type, ListType) else (1, 12)
    if position < 0 and not context.dialect.since(opentofu=(1, 10), terraform=in_terraform):
        raise CallError("the index must not be negative")
    found: Value = items.data[position % len(items.data)]
    return found


@FUNCTIONS.add
def one(items: Plain) -> Value:
    require_iterable(items)
    element_type = items.type.element if isinstance(items.type, ListType | SetType) else DYNAMIC
    if not has_known_length(items):
        return unknown(element_type)
    if len(items.data) > 1:
        raise CallError("there must be at most one element")
    return items.data[0] if items.data else null(element_type)


@FUNCTIONS.add
def slice_(items: Container, start: int, end: int) -> Value:
    require_ordered(items)
    if not 0 <= start <= end <= len(items.data):
        raise CallError("the indexes must be in order and within the list")
    return _like(items, items.data[start:end])


@FUNCTIONS.add
def reverse(items: Container) -> Value:
    require_iterable(items)
    return _like(items, reversed(items.data)) if has_known_length(items) else unknown()


@FUNCTIONS.add
def chunklist(items: Annotated[Value, Parameter(ListType(DYNAMIC), marks=Marks.OUTER)], size: int) -> Value:
    if size < 0:
        raise CallError("the size must not be negative")
    size = size or len(items.data) or 1
    starts = range(0, len(items.data), size)
    return list_of(items.type, (Value(items.type, items.data[start : start + size]) for start in starts))


@FUNCTIONS.add
def concat(first: Container, *others: Container) -> Value:
    parts = (first, *others)
    if all(isinstance(part.type, ListType) for part in parts):
        common = unify([part.type for part in parts])
        if isinstance(common, ListType):
            return collect(common, [item for part in parts for item in convert(part, common).data])
    for part in parts:
        require_ordered(part)
    return tuple_of([item for part in parts for item in part.data])


@FUNCTIONS.add
def flatten(items: Container) -> Value:
    require_iterable(items)
    leaves = []
    marks = 0
    pending = [items]
    while pending:
        item = pending.pop()
        if item.is_null or not (item.type is DYNAMIC or isinstance(item.type, ITERABLE)):
            leaves.append(item)
            continue
        marks |= item.marks
        if not item.is_known or not has_known_length(item):
            return unknown().marked(marks)
        pending += reversed(item.data)
    return tuple_of(leaves).marked(marks)


@FUNCTIONS.add
def distinct(items: _SettledList) -> Value:
    firsts: dict[str, Value] = {}
    for item in items.data:
        firsts.setdefault(identity(item), item)
    return _like(items, firsts.values())


@FUNCTIONS.add
def contains(context: Context, items: Plain, wanted: Annotated[Value, Parameter(allow_null=True)]) -> _Truth:
    if wanted.is_null and not context.dialect.accepts_null_arguments:
        raise CallError("argument 2 must not be null")
    require_iterable(items)
    return _truth(_any(equals(wanted, item) for item in items.data))


@FUNCTIONS.add
def index(items: Plain, wanted: Plain) -> Annotated[Value, NUMBER]:
    require_ordered(items)
    for position, item in enumerate(items.data):
        if (verdict := equals(item, wanted)) is not False:
            return machine_integer(position) if verdict else unknown(NUMBER)
    raise CallError("no element equals the value")


@FUNCTIONS.add
def matchkeys(values: _SettledList, keys: _SettledList, wanted: _SettledList) -> Value:
    common = unify([keys.type, wanted.type])
    if common is None:
        raise CallError("the keys and the keys to look for must be of one type")
    if len(values.data) != len(keys.data):
        raise CallError("there must be as many keys as values")
    accepted = set(map(identity, convert(wanted, common).data))
    pairs = zip(convert(keys, common).data, values.data, strict=True)
    return _like(values, (value for key, value in pairs if identity(key) in accepted))


@FUNCTIONS.add
def alltrue(truths: _Truths) -> _Truth:
    failed = _any(not item.data if item.is_known else None for item in truths.data)
    return unknown(BOOL) if failed is None else FALSE if failed else TRUE


@FUNCTIONS.add
def anytrue(truths: _Truths) -> _Truth:
    return _truth(_any(bool(item.data) if item.is_known else None for item in truths.data))


@FUNCTIONS.add
def coalesce(*candidates: Anything) -> Value:
    common = unify([candidate.type for candidate in candidates])
    # A type that is not decided yet can change what the others become, unless they are strings already.
    if common is not STRING and not all(map(has_decided_type, candidates)):
        return unknown()
    if common is None:
        raise CallError("it needs one or more arguments, all of one type")
    for candidate in candidates:
        # What does not convert is passed over like a null.
        with suppress(InvalidValueError):
            converted = convert(candidate, common)
            if not converted.is_null and not (common is STRING and converted.data == ""):
                return converted if converted.is_known else unknown(common)
    raise CallError("every argument is null or an empty string")


@FUNCTIONS.add
def coalescelist(*candidates: Anything) -> Value:
    for candidate in candidates:
        if candidate.is_known:
            require_ordered(candidate)
    for candidate in candidates:
        if not candidate.is_known:
            return unknown()
        if candidate.data:
            return candidate
    raise CallError("every argument is null or empty")
