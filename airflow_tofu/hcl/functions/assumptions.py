"""OpenTofu's `assume*` functions. They refine unknown values in a plan, and verify the assumption at apply.

Evaluation here does not refine, so an unknown argument is returned as it is.
"""

from typing import Annotated, Final

from airflow_tofu.hcl.functions.builtin import Anything, Context, Table, Untouched
from airflow_tofu.hcl.functions.signature import CallError, Parameter
from airflow_tofu.hcl.unicode import graphemes
from airflow_tofu.values.convert import convert
from airflow_tofu.values.equality import equals
from airflow_tofu.values.sets import has_known_length
from airflow_tofu.values.types import COLLECTION_KINDS, DYNAMIC, STRING
from airflow_tofu.values.value import Value

FUNCTIONS = Table()

_FINAL_CHARACTERS: Final = frozenset("-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'")
"""The characters that OpenTofu keeps at the end of a prefix, because it assumes that nothing combines with them."""


def _require_assumption(is_upheld: bool) -> None:
    if not is_upheld:
        raise CallError("the assumption does not hold")


@FUNCTIONS.add
def assumeequal(actual: Untouched, expected: Untouched) -> Value:
    _require_assumption(equals(convert(actual, expected.type), expected) is not False)
    return expected


@FUNCTIONS.add
def assumenotnull(value: Anything) -> Value:
    _require_assumption(not value.is_null)
    return value


@FUNCTIONS.add
def assumestringprefix(
    context: Context, value: Annotated[Value, Parameter(STRING, allow_null=True, allow_unknown=True)], prefix: str
) -> Annotated[Value, STRING]:
    if isinstance(value.data, str):
        # OpenTofu ignores a last character that the rest of the string could modify, and compares only the overlap.
        clusters = graphemes(prefix, context.dialect)
        if clusters and clusters[-1] not in _FINAL_CHARACTERS:
            prefix = "".join(clusters[:-1])
        _require_assumption(value.data.startswith(prefix) or prefix.startswith(value.data))
    return value


def _require_length(collection: Value, min_length: int, max_length: int | None) -> Value:
    _require_assumption(not collection.is_null and (max_length is None or max(min_length, 0) <= max_length))
    if collection.is_known and has_known_length(collection):
        length = len(collection.data)
        _require_assumption(min_length <= length and (max_length is None or length <= max_length))
    return collection


def _define_length_assumptions(kind: str) -> None:
    parameter = Parameter(COLLECTION_KINDS[kind](DYNAMIC), allow_null=True, allow_unknown=True)

    def assume_bounds(collection: Annotated[Value, parameter], min_length: int, max_length: int) -> Value:
        return _require_length(collection, min_length, max_length)

    def assume_min(collection: Annotated[Value, parameter], min_length: int) -> Value:
        return _require_length(collection, min_length, None)

    def assume_max(collection: Annotated[Value, parameter], max_length: int) -> Value:
        return _require_length(collection, 0, max_length)

    FUNCTIONS.define(f"assume{kind}length", assume_bounds)
    FUNCTIONS.define(f"assume{kind}lengthmin", assume_min)
    FUNCTIONS.define(f"assume{kind}lengthmax", assume_max)


for _kind in COLLECTION_KINDS:
    _define_length_assumptions(_kind)
