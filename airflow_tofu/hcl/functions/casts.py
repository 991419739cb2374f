"""Functions that change a value's type or its marks."""

from airflow_tofu.hcl.constants import constant
from airflow_tofu.hcl.functions.builtin import Anything, Context, Table, Untouched
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.hcl.parser import parse_expression
from airflow_tofu.hcl.type_constraints import parse_type_constraint
from airflow_tofu.values.convert import convert
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.paths import all_marks, unmark_deep
from airflow_tofu.values.types import BOOL, DYNAMIC, NUMBER, STRING, ListType, MapType, SetType, Type, conforms
from airflow_tofu.values.value import EPHEMERAL, SENSITIVE, Value, boolean, unknown

FUNCTIONS = Table()


def _define_conversion(kind: str, target: Type) -> None:
    def to(value: Untouched) -> Value:
        try:
            return convert(value, target)
        except InvalidValueError as error:
            raise CallError(f"the value cannot become a {kind}", error.problem) from None

    FUNCTIONS.define(f"to{kind}", to)


_define_conversion("string", STRING)
_define_conversion("number", NUMBER)
_define_conversion("bool", BOOL)
_define_conversion("list", ListType(DYNAMIC))
_define_conversion("set", SetType(DYNAMIC))
_define_conversion("map", MapType(DYNAMIC))


@FUNCTIONS.add
def convert_(context: Context, value: Untouched, type_source: str) -> Value:
    constraint = parse_type_constraint(parse_expression(type_source, "type"), constant)
    if context.dialect.is_opentofu:
        return constraint.apply(value)
    # Unlike for a variable, Terraform applies the defaults after the conversion, and marks the result as a whole.
    result = constraint.with_defaults(convert(unmark_deep(value), constraint.type))
    if not conforms(result.type, constraint.type):
        raise CallError("the defaults do not suit the other elements")
    return result.marked(all_marks(value))


@FUNCTIONS.add
def list_(*_: Anything) -> Value:
    raise CallError("it was removed from the language; write tolist([...])")


@FUNCTIONS.add
def map_(*_: Anything) -> Value:
    raise CallError("it was removed from the language; write tomap({...})")


@FUNCTIONS.add
def sensitive(value: Untouched) -> Value:
    return value.marked(SENSITIVE)


@FUNCTIONS.add
def nonsensitive(value: Untouched) -> Value:
    return Value(value.type, value.data, value.marks & ~SENSITIVE)


@FUNCTIONS.add
def issensitive(value: Untouched) -> Value:
    return boolean(bool(value.marks & SENSITIVE)) if value.is_known else unknown(BOOL)


@FUNCTIONS.add
def ephemeralasnull(value: Untouched) -> Value:
    data = value.data
    if value.marks & EPHEMERAL and value.is_known:
        data = None
    elif isinstance(data, dict):
        data = {key: ephemeralasnull(item) for key, item in data.items()}
    elif isinstance(data, tuple):
        data = tuple(map(ephemeralasnull, data))
    return Value(value.type, data, value.marks & ~EPHEMERAL)
