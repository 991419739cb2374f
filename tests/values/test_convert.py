"""Conversion and unification."""

import itertools

import pytest

from airflow_tofu.values.convert import convert
from airflow_tofu.values.errors import InvalidValueError
from airflow_tofu.values.types import BOOL, DYNAMIC, NUMBER, STRING, ListType, MapType, ObjectType, SetType, TupleType
from airflow_tofu.values.value import SENSITIVE, number, object_of, string, tuple_of, unknown
from tests.hcl.variables import as_module_call, converted, pairs
from tests.hcl.verdicts import assert_both_refuse, assert_same_values, lines
from tests.support.judge import disagreements

VALID = """
    string <- 1.50
    string <- true
    string <- null
    number <- "1e3"
    number <- "-.5"
    number <- tostring(null)
    bool <- "1"
    bool <- "false"
    list(string) <- [1, true, null]
    list(string) <- toset([10, 9])
    list(number) <- []
    list(any) <- []
    list(any) <- [null]
    list(any) <- [1, "a", null]
    list(any) <- [[1], [], ["a", "b"]]
    list(any) <- [{ a = 1 }, { b = "x" }]
    list(list(any)) <- [[1], ["a"]]
    list(object({ a = any })) <- [{ a = 1 }, { a = "x" }]
    set(string) <- [1, "1", 2]
    set(number) <- tolist(["10", "9", "9.0"])
    set(any) <- [2, "10"]
    map(string) <- { a = 1, b = null }
    map(number) <- tomap({ a = "1" })
    map(any) <- {}
    map(any) <- { a = 1, b = "x" }
    map(any) <- { a = { x = 1 }, b = { y = "s" } }
    map(any) <- { a = [1], b = [] }
    map(list(string)) <- { a = [], b = toset([1]) }
    tuple([string, number]) <- [1, "2"]
    tuple([any]) <- [[1]]
    object({ a = string }) <- { a = 1, b = 2 }
    object({ a = number }) <- tomap({ a = "1", b = "x" })
    list(string) <- [sensitive(1), 2]
    list(string) <- sensitive([1])
    set(string) <- [sensitive(1), 2]
    map(string) <- { a = sensitive(1), b = sensitive(null) }
    object({ a = string, b = string }) <- { a = sensitive(1), b = sensitive(null) }
"""

INVALID = """
    string <- []
    number <- true
    number <- ""
    number <- " 1"
    number <- "0x10"
    bool <- 1
    bool <- "True"
    bool <- tonumber(null)
    list(string) <- "a"
    list(string) <- {}
    list(string) <- [[]]
    list(number) <- ["a"]
    list(any) <- [1, true]
    list(any) <- [1, []]
    set(any) <- [{}, []]
    map(string) <- []
    map(any) <- { a = 1, b = [] }
    tuple([string]) <- []
    tuple([string]) <- toset(["a", "b"])
    object({ a = string }) <- {}
    object({ a = string }) <- tomap({ b = "x" })
"""

SHAPES = """
    null
    1
    "a"
    true
    []
    [1]
    ["a", null]
    [[1], []]
    [{ a = 1 }]
    tolist([])
    tolist([true])
    toset(["a"])
    {}
    { a = 1 }
    { a = null, b = "x" }
    { a = [1] }
    tomap({ a = "x" })
    tomap({ a = { b = 1 } })
"""


def test_conversions():
    assert_same_values(pairs(VALID), converted, as_module_call)


def test_impossible_conversions():
    assert_both_refuse(pairs(INVALID), converted, as_module_call)


@pytest.mark.parametrize("form", ["true ? {} : {}", "tolist([{}, {}])", "tomap({{ x = {}, y = {} }})"])
def test_every_pair_of_shapes_unifies_alike(form):
    assert disagreements([form.format(*pair) for pair in itertools.product(lines(SHAPES), repeat=2)]) == []


def test_unknowns_take_the_type_and_keep_their_marks():
    given = tuple_of([number(1), unknown(NUMBER).marked(SENSITIVE), unknown()])
    assert convert(given, ListType(STRING)).data == (string("1"), unknown(STRING).marked(SENSITIVE), unknown(STRING))


def test_a_set_that_may_shrink_becomes_an_unknown_list():
    undecided = convert(tuple_of([string("a"), unknown(STRING)]), SetType(STRING))
    assert convert(undecided, ListType(STRING)) == unknown(ListType(STRING))


@pytest.mark.parametrize(
    ("source", "target"),
    [(BOOL, NUMBER), (TupleType((DYNAMIC,)), BOOL), (ListType(DYNAMIC), MapType(DYNAMIC))],
)
def test_an_unknown_that_can_never_suit_is_refused(source, target):
    with pytest.raises(InvalidValueError):
        convert(unknown(source), target)


def test_an_error_gives_the_path_but_no_sensitive_key():
    target = ObjectType({"ports": MapType(ListType(NUMBER))})
    ports = object_of({"web": tuple_of([number(80), string("eighty")])})
    with pytest.raises(InvalidValueError, match=r'^ports\["web"\]\[1\]: a number is required$'):
        convert(object_of({"ports": ports}), target)
    with pytest.raises(InvalidValueError, match=r"^ports: a number is required$"):
        convert(object_of({"ports": ports.marked(SENSITIVE)}), target)
