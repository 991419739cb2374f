"""Which elements of a set count as one, and their order."""

from airflow_tofu.values.equality import equals
from airflow_tofu.values.sets import has_known_length, set_of
from airflow_tofu.values.types import STRING
from airflow_tofu.values.value import EPHEMERAL, SENSITIVE, string, unknown
from tests.hcl.verdicts import assert_same_values, lines

ELEMENTS = r"""
    "b", "a", "B", "", "10", "9", "a"
    "é", "z", "😀", "\uffee", "e\u0301"
    10, 9, -1, 0.5, 1e30, 9.0
    true, false, true
    null, "b", null, "a"
    [10], [9], [-1], [0.5], [100000000000], [1e-7]
    ["b"], ["a", "z"], ["a"], []
    ["a b"], ["a"], ["a\n"], ["a\""], ["a!"], ["é"], ["\u00a0"], ["\u0001"]
    [true], [false], [null]
    { a = 2, b = "x" }, { a = 10, b = "y" }, { b = "x", a = 2 }
    { a = null }, { a = "x" }
    { b = 1 }, { a = 1, c = 2 }, {}
    toset([2, 1]), toset([1, 2]), toset([10])
    { port = 443, cidrs = ["b", "a"] }, { port = 80, cidrs = [] }, { port = 22, cidrs = ["b"] }
    [12345678901], [12345678902], [12345678901]
    [12345678902], [12345678901]
    sensitive("b"), "a"
    { a = sensitive(1) }, { a = 1 }
"""


def test_order_and_duplicates():
    assert_same_values([f"[for each in toset([{elements}]) : each]" for elements in lines(ELEMENTS)])


def test_unknown_elements_are_never_merged():
    undecided = set_of(STRING, [unknown(STRING), string("a"), unknown(STRING)])
    assert undecided.data == (string("a"), unknown(STRING), unknown(STRING))
    assert not has_known_length(undecided)
    assert equals(undecided, set_of(STRING, [string("a")])) is None
    assert has_known_length(set_of(STRING, [unknown(STRING)]))


def test_a_set_takes_over_the_marks_of_its_elements():
    marked = set_of(STRING, [string("a").marked(SENSITIVE), string("a").marked(EPHEMERAL)])
    assert (marked.marks, marked.data) == (SENSITIVE | EPHEMERAL, (string("a"),))
