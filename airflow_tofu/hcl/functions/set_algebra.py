"""Functions of sets."""

import itertools
from collections.abc import Sequence
from typing import Annotated, TypeAlias

from airflow_tofu.hcl.functions.builtin import Container, Table
from airflow_tofu.hcl.functions.sequences import require_iterable
from airflow_tofu.hcl.functions.signature import CallError, Parameter
from airflow_tofu.values.convert import convert
from airflow_tofu.values.paths import has_decided_type
from airflow_tofu.values.sets import has_known_length, identity, set_of
from airflow_tofu.values.types import DYNAMIC, ListType, SetType, TupleType, Type
from airflow_tofu.values.unify import unify
from airflow_tofu.values.value import Value, list_of, tuple_of, unknown

FUNCTIONS = Table()

_Set: TypeAlias = Annotated[Value, Parameter(SetType(DYNAMIC))]
_SettledSet: TypeAlias = Annotated[Value, Parameter(SetType(DYNAMIC), allow_partly_unknown=False)]


def _element_type(items: Value) -> Type:
    require_iterable(items)
    if isinstance(items.type, ListType | SetType):
        return items.type.element
    common = unify([item.type for item in items.data]) if items.data else DYNAMIC
    if common is None:
        raise CallError("the elements of each argument must be of one type")
    return common


def _members(sets: Sequence[Value]) -> tuple[Type, list[tuple[Value, ...]]]:
    """The type that the elements of all the sets become, and those of each set as that type."""
    # An empty set of no particular type has no say.
    voters = [_element_type(each) for each in sets if each.data or _element_type(each) is not DYNAMIC]
    common = unify(voters) if voters else DYNAMIC
    if common is None:
        raise CallError("the elements of all the sets must be of one type")
    converted = [convert(each, SetType(common)) for each in sets]
    # Where the common type is left open, each set keeps its own.
    if any(each.type != converted[0].type for each in converted):
        raise CallError("the elements of all the sets must be of one type")
    return _element_type(converted[0]), [each.data for each in converted]


@FUNCTIONS.add
def setunion(first: _Set, *others: _Set) -> Value:
    if not all(map(has_decided_type, (first, *others))):
        return unknown()
    common, members = _members((first, *others))
    return set_of(common, itertools.chain(*members))


@FUNCTIONS.add
def setintersection(first: _SettledSet, *others: _SettledSet) -> Value:
    common, members = _members((first, *others))
    shared = set.intersection(*(set(map(identity, each)) for each in members))
    return set_of(common, (item for item in members[0] if identity(item) in shared))


@FUNCTIONS.add
def setsubtract(whole: _SettledSet, part: _SettledSet) -> Value:
    common, (kept, dropped) = _members((whole, part))
    unwanted = set(map(identity, dropped))
    return set_of(common, (item for item in kept if identity(item) not in unwanted))


@FUNCTIONS.add
def setproduct(first: Container, second: Container, *others: Container) -> Value:
    factors = (first, second, *others)
    if not all(has_known_length(factor) and has_decided_type(factor) for factor in factors):
        return unknown()
    types = tuple(map(_element_type, factors))
    row: Type = TupleType(types)
    rows = []
    if all(factor.data for factor in factors):
        columns = [[convert(item, type_) for item in each.data] for each, type_ in zip(factors, types, strict=True)]
        rows = list(map(tuple_of, itertools.product(*columns)))
        row = rows[0].type
        if any(each.type != row for each in rows):
            raise CallError("the elements of each argument must be of one type")
    return set_of(row, rows) if any(isinstance(factor.type, SetType) for factor in factors) else list_of(row, rows)
