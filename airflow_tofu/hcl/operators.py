"""What operators, attributes and indexes do to values. Each function raises `InvalidValueError`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

from airflow_tofu.values import numbers
from airflow_tofu.values.convert import convert
from airflow_tofu.values.equality import equals
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.numbers import exact
from airflow_tofu.values.paths import Step, all_marks
from airflow_tofu.values.types import (
    BOOL,
    DYNAMIC,
    NUMBER,
    STRING,
    ListType,
    MapType,
    ObjectType,
    TupleType,
    Type,
    describe,
)
from airflow_tofu.values.value import UNKNOWN, Value, number, string, unknown

SIGNATURES: Final[dict[str, tuple[Type, Type]]] = {
    **dict.fromkeys(["+", "-", "*", "/", "%"], (NUMBER, NUMBER)),
    **dict.fromkeys(["<", "<=", ">", ">="], (NUMBER, BOOL)),
    **dict.fromkeys(["==", "!="], (DYNAMIC, BOOL)),
    **dict.fromkeys(["&&", "||", "!"], (BOOL, BOOL)),
}
"""The type of each operator's operands, and that of its result."""

_BINARY: Final[dict[str, Callable[[Any, Any], Any]]] = {
    "+": numbers.add,
    "-": numbers.subtract,
    "*": numbers.multiply,
    "/": numbers.divide,
    "%": numbers.modulo,
    "<": lambda left, right: exact(left) < exact(right),
    ">": lambda left, right: exact(left) > exact(right),
    "<=": lambda left, right: left == right or exact(left) < exact(right),
    ">=": lambda left, right: left == right or exact(left) > exact(right),
    "&&": lambda left, right: left and right,
    "||": lambda left, right: left or right,
}


def unary(operator: str, operand: Value) -> Value:
    operand = convert(operand, SIGNATURES[operator][0])
    if operand.is_null:
        raise InvalidValueError("the operand is null")
    if not operand.is_known:
        return Value(operand.type, UNKNOWN, operand.marks)
    return Value(operand.type, not operand.data if operator == "!" else numbers.negate(operand.data), operand.marks)


def binary(operator: str, left: Value, right: Value) -> Value:
    """The operands must already have the operator's type."""
    if operator in ("==", "!="):
        same = equals(left, right)
        return Value(BOOL, UNKNOWN if same is None else same == (operator == "=="), all_marks(left) | all_marks(right))
    if left.is_null or right.is_null:
        raise InvalidValueError("an operand is null")
    result = _BINARY[operator](left.data, right.data) if left.is_known and right.is_known else UNKNOWN
    return Value(SIGNATURES[operator][1], result, left.marks | right.marks)


def settles(operator: str, operand: Value) -> bool:
    """Whether this operand alone gives the result. In that test, and only there, null counts as false."""
    return operator in ("&&", "||") and operand.is_known and bool(operand.data) == (operator == "||")


def follow(value: Value, step: Step) -> Value:
    """Takes a step that is written out in the configuration, so a message may show it."""
    if isinstance(step, str):
        if not isinstance(value.type, ObjectType | MapType) and value.type is not DYNAMIC and not value.is_null:
            raise InvalidValueError(f"this {describe(value.type)} has no attributes")
        return index(value, string(step))
    return index(value, string(step.key) if isinstance(step.key, str) else number(step.key))


def index(collection: Value, key: Value) -> Value:
    type_ = collection.type
    if collection.is_null:
        raise InvalidValueError("the value is null")
    if key.is_null:
        raise InvalidValueError("the key is null")
    if type_ is DYNAMIC or key.type is DYNAMIC:
        return unknown().marked(collection.marks)
    if not isinstance(type_, ObjectType | MapType | ListType | TupleType):
        raise InvalidValueError(f"a {describe(type_)} cannot be indexed")

    key = convert(key, STRING if isinstance(type_, ObjectType | MapType) else NUMBER)
    found: Value
    if isinstance(type_, ListType | MapType):
        if not key.is_known or not collection.is_known:
            return unknown(type_.element).marked(collection.marks)
        found = _pick(collection.data, key.data, type_)
    elif not key.is_known:
        return unknown().marked(collection.marks)
    elif collection.is_known:
        found = _pick(collection.data, key.data, type_)
    else:
        found = unknown(_pick(type_.attributes if isinstance(type_, ObjectType) else type_.elements, key.data, type_))
    # Only an object forgets that its key was sensitive.
    return found.marked(collection.marks if isinstance(type_, ObjectType) else collection.marks | key.marks)


def _pick(container: Any, key: Any, type_: Type) -> Any:
    if isinstance(key, str):
        if key not in container:
            missing = "attribute" if isinstance(type_, ObjectType) else "key"
            raise InvalidValueError(f"the {describe(type_)} has no such {missing}")
    elif not isinstance(key, int) or not 0 <= key < len(container):
        raise InvalidValueError(f"the {describe(type_)} has no element at that position")
    return container[key]
