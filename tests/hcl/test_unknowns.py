"""What an expression comes to while some of its inputs are unknown."""

import pytest

from airflow_tofu.values.paths import is_wholly_known, lookup
from airflow_tofu.values.types import BOOL, DYNAMIC, NUMBER, STRING, ListType
from airflow_tofu.values.value import SENSITIVE, unknown
from tests.hcl.unknowns import Applying, Planning, broken_promises
from tests.hcl.verdicts import lines
from tests.support.judge import value_of

# A plan's count or for_each may rest on these, so they must be known.
KNOWN = """
    false && later(true)
    untyped(false) || true
    true ? "a" : later("b")
    true ? "a" : untyped(1)
    true ? 1 : later(2)
    true ? [] : [later("a")]
    [later(1), 2][1]
    { a = later(1), b = 2 }.b
    [{ a = 1, b = later(2) }][*].a
    [for v in [later(1), untyped(2)] : 0]
    { for k, v in { a = later(1) } : k => k }
    [later(1), 1] == [2, 2]
    [later(1)] != null
    try({ a = later(1) }.b, "fallback")
    try(later({ a = 1 }).b, "fallback")
    can([later(1)][1])
"""

NOT_YET_KNOWN = """
    true ? 1 : untyped("a")
    true ? [1] : [untyped("a")]
    later(true) ? 1 : 2
    later(true) ? 1 : tolist([untyped("a"), []])
    later(true) || tolist([untyped("a"), []])
    later(1) == 1
    untyped(null) == null
    { (later("a")) = 1 }
    { for v in [later("a")] : v => 1 }
    [for v in [1] : v if later(true)]
    [for v in toset(["b", later("a")]) : 0]
    toset(["a", later("a")])[*]
    toset(["a", later("a")]) == toset(["a"])
    later(tostring(null))[*]
    max(later([1, 2])...)
    "%{ for v in later([]) }x%{ endfor }"
    try(later(tomap({ a = 1 })).b, "fallback")
    try([tonumber(later("x"))], "fallback")
    can(tonumber(later("x")))
"""


@pytest.mark.parametrize("expression", lines(KNOWN))
def test_known_despite_unknowns(expression):
    assert value_of(expression, Planning()) == value_of(expression, Applying())


@pytest.mark.parametrize("expression", lines(NOT_YET_KNOWN))
def test_nothing_is_claimed_too_early(expression):
    assert not value_of(expression, Planning()).is_known
    assert is_wholly_known(value_of(expression, Applying()))
    assert broken_promises([expression]) == []


@pytest.mark.parametrize(
    ("expression", "type_"),
    [
        ("untyped(1) + 1", NUMBER),
        ("!untyped(true)", BOOL),
        ('"a${untyped(1)}"', STRING),
        ('later(true) ? 1 : "a"', STRING),
        ("later({ a = [1] }).a[0]", NUMBER),
        ("tolist([1])[later(0)]", NUMBER),
        ('[1, "a"][later(0)]', DYNAMIC),
        ("later(tolist([{ a = 1 }]))[*].a", ListType(NUMBER)),
    ],
)
def test_an_unknown_has_the_type_that_is_certain(expression, type_):
    assert value_of(expression, Planning()) == unknown(type_)


@pytest.mark.parametrize("form", ["{} + 1", '"a${{{}}}"', "{} == 1", "true ? 1 : {}"])
def test_an_unknown_stays_sensitive(form):
    result = value_of(f"{{ a = {form.format('sensitive(later(1))')} }}", Planning())
    assert lookup(result, ("a",)).marks == SENSITIVE
