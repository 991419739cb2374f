"""Functions of numbers."""

import math
import re
import string
from collections.abc import Callable
from functools import reduce
from typing import Annotated, Any

from airflow_tofu.hcl.functions import floats
from airflow_tofu.hcl.functions.builtin import Amount, Context, Plain, Settled, Table
from airflow_tofu.hcl.functions.sequences import require_iterable
from airflow_tofu.hcl.functions.signature import CallError
from airflow_tofu.values import numbers
from airflow_tofu.values.convert import convert
from airflow_tofu.values.numbers import SizedInt, exact
from airflow_tofu.values.types import NUMBER, STRING, ListType
from airflow_tofu.values.value import Number, Value, list_of, number

FUNCTIONS = Table()

_DIGITS = string.digits + string.ascii_lowercase + string.ascii_uppercase
_INTEGER = re.compile(r"([-+]?)([0-9A-Za-z]+)")
_LONGEST_RANGE = 1024


@FUNCTIONS.add
def abs_(amount: Amount) -> Number:
    return numbers.negate(amount) if numbers.is_negative(amount) else amount


def _to_whole(amount: Number, direction: Callable[[Any], int]) -> Number:
    if isinstance(amount, float):
        return amount
    return numbers.rounded(direction(exact(amount)), numbers.precision_of(amount))


@FUNCTIONS.add
def ceil(amount: Amount) -> Number:
    return _to_whole(amount, math.ceil)


@FUNCTIONS.add
def floor(amount: Amount) -> Number:
    return _to_whole(amount, math.floor)


@FUNCTIONS.add
def min_(first: Amount, *others: Amount) -> Number:
    return min((first, *others), key=exact)


@FUNCTIONS.add
def max_(first: Amount, *others: Amount) -> Number:
    return max((first, *others), key=exact)


@FUNCTIONS.add
def signum(whole: int) -> int:
    return (whole > 0) - (whole < 0)


@FUNCTIONS.add
def sum_(items: Settled) -> Number:
    require_iterable(items)
    amounts: list[Number] = [convert(item, NUMBER).data for item in items.data if not item.is_null]
    if not amounts or len(amounts) < len(items.data):
        raise CallError("it needs one or more numbers, and no nulls")
    return reduce(numbers.add, amounts)


def _float64(amount: Number) -> float:
    nearest = numbers.to_float(amount)
    if math.isinf(nearest) and not isinstance(amount, float):
        raise CallError("a number is too large for 64-bit floating point")
    return nearest


@FUNCTIONS.add
def log(context: Context, amount: Amount, base: Amount) -> Number:
    return _convert_result(
        context, floats.quotient(floats.logarithm(_float64(amount)), floats.logarithm(_float64(base)))
    )


@FUNCTIONS.add
def pow_(context: Context, base: Amount, exponent: Amount) -> Number:
    return _convert_result(context, floats.power(_float64(base), _float64(exponent)))


def _convert_result(context: Context, result: float) -> Number:
    if math.isinf(result) and context.dialect.since(opentofu=None, terraform=(1, 17)):
        raise CallError("the result is infinite")
    return numbers.from_float(result)


@FUNCTIONS.add
def parseint(text: Plain, base: int) -> Number:
    if text.type is not STRING:
        raise CallError("argument 1 must be a string")
    if not 2 <= base <= len(_DIGITS):
        raise CallError("the base must be from 2 to 62")
    match = _INTEGER.fullmatch(text.data)
    digits = [_DIGITS.index(digit.lower() if base <= 36 else digit) for digit in match[2]] if match else []
    if not match or max(digits) >= base:
        raise CallError("the text is not a whole number in that base")
    whole = numbers.from_digits(digits, base)
    return numbers.rounded(-whole if match[1] == "-" else whole, max(whole.bit_length(), SizedInt.precision))


@FUNCTIONS.add
def range_(*bounds: Amount) -> Annotated[Value, ListType(NUMBER)]:
    if not 1 <= len(bounds) <= 3:
        raise CallError("it takes one, two or three arguments")
    current, end = bounds[:2] if len(bounds) > 1 else (numbers.from_float(0), bounds[0])
    descends = exact(end) < exact(current)
    step = bounds[2] if len(bounds) == 3 else SizedInt(-1 if descends else 1)
    if descends != (step < 0) and exact(end) != exact(current):
        raise CallError("the step leads away from the end")
    items: list[Value] = []
    while current != end and (exact(end) < exact(current)) == descends:
        if len(items) == _LONGEST_RANGE:
            raise CallError(f"the result would have more than {_LONGEST_RANGE} elements")
        items.append(number(current))
        current = numbers.add(current, step)
    return list_of(NUMBER, items)
