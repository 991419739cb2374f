"""Precision, rounding and the text of numbers."""

import copy
import pickle
import random

import pytest

from airflow_tofu.exceptions import UnsupportedError
from airflow_tofu.values.numbers import format_number, from_float, parse_number, to_float
from tests.hcl.random_expressions import ROUNDS
from tests.hcl.verdicts import assert_both_refuse, assert_same_values, lines
from tests.support.judge import disagreements

VALID = """
    007
    1.500
    1E3
    1e+3
    1.5e-10
    1e200
    1e-200
    1e5000
    9007199254740993
    18446744073709551616 + 1
    1e154 + 1
    1e155 + 1
    0.1 + 0.2
    0.1 + 0.2 == 0.3
    0.1 * 3
    1.1 * 1.1
    1 / 3
    1 / 3 * 3
    2 / 3 >= 2 / 3
    -0
    0 * -1
    -0 + 0
    -0 == 0
    [7 % 3, -7 % 3, 7 % -3, 5.5 % 2, 1 % 0.1, 5 % 0]
    1 / 0
    -1 / 0
    1 / (1 / 0)
    1 / 0 > 1e300
    length("a") / length("abc")
    length("a") / 3
    length("a") / length("abc") == 1 / 3
    length("a") / length("abc") * length("abcdefg")
    length("a") / length("abcdefghij") == 0.1
    pow(2, 0.5)
    pow(2, 0.5) + 1
    pow(2, 0.5) * pow(3, 0.5)
    pow(10, 30)
    pow(0.1, 1) == 0.1
    tonumber("+5")
    tonumber("5.")
    tonumber("1p4")
    tonumber("-Inf")
"""

INVALID = """
    0 / 0
    1 / 0 - 1 / 0
    0 * (1 / 0)
    tonumber("NaN")
    tonumber("Infinity")
    tonumber("1,5")
    tonumber("1_0")
    tonumber("1e")
    tonumber(".")
    tonumber("١")
    tonumber("1e99999999999999999999")
"""


def test_numbers_have_the_same_digits():
    assert_same_values([f"[for n in flatten([{each}]) : tostring(n)]" for each in lines(VALID)])


def test_what_is_not_a_number():
    assert_both_refuse(lines(INVALID))


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_arithmetic(seed):
    """AIRFLOW_TOFU_SOAK sets the number of seeds."""
    chance = random.Random(seed)

    def operand():
        literal = f"{chance.randrange(10 ** chance.randint(1, 25))}e{chance.randint(-30, 10)}"
        return chance.choice([literal, f"-{literal}", f"pow({literal}, 1)", f'length("{"x" * chance.randint(1, 12)}")'])

    def operator():
        return chance.choice("+-*/%")

    assert (
        disagreements([f"tostring({operand()} {operator()} {operand()} {operator()} {operand()})" for _ in range(200)])
        == []
    )


@pytest.mark.parametrize("amount", [0.1, -2.5, 1e300, 2.0**-1000, 1 / 3, -0.0])
def test_a_float_survives_text_and_copies(amount):
    read = from_float(amount)
    for each in (read, copy.deepcopy(read), pickle.loads(pickle.dumps(read))):
        assert repr(to_float(each)) == repr(float(format_number(each))) == repr(amount)


def test_an_exponent_too_large_to_compute_with_is_refused():
    with pytest.raises(UnsupportedError, match="exponent"):
        parse_number("1e999999999")
