"""References and calls, as read without evaluating."""

import json

import pytest

from airflow_tofu.hcl.parser import parse_expression, parse_file
from airflow_tofu.hcl.static import as_indexed, as_list, as_pairs, as_traversal, function_calls, traversals
from airflow_tofu.values.paths import format_path


def native(text):
    return parse_expression(text, "main.tf")


def in_json(data):
    return parse_file(json.dumps({"a": data}).encode(), "main.tf.json").content({})[0]["a"].expression


def spelled(traversal):
    return traversal and format_path((traversal.root, *traversal.steps))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a.b[0].c["d"].1', 'a.b[0].c["d"][1]'),
        ("a.b[c.d].e", "a.b c.d"),
        ("a.b[*].c[d]", "a.b d"),
        ("a.b.*.c", "a.b"),
        ("(a.b).c", "a.b"),
        ("a ? -b : c + f(d, [e]...)", "a b c d e"),
        ('{ a = b, (c) = d, "${e}" = true }', "b c d e"),
        ("{ for k, v in a : k => v.b[c] if d }", "a c d"),
        ("[[for v in v : v.a], v.b]", "v v.b"),
        ('"${a}%{ for v in b }%{ if c }${v}%{ else }${d}%{ endif }%{ endfor }$${e}"', "a b c d"),
    ],
)
def test_references_in_source_order(text, expected):
    assert " ".join(map(spelled, traversals(native(text)))) == expected


def test_references_in_json():
    assert list(map(spelled, traversals(in_json({"${a.b}": ["c.d", "x${e[0]}"]})))) == ["a.b", "e[0]"]


def test_calls_are_found_at_any_depth():
    calls = function_calls(native('try([for v in f() : "${provider::aws::g(v)}"])'))
    assert [call.name for call in calls] == ["try", "f", "provider::aws::g"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (native('tags["a"]'), 'tags["a"]'),
        (native('"aws.west"'), "aws.west"),
        (in_json("module.a[0]"), "module.a[0]"),
        (native("(a.b)"), None),
        (native("a[b]"), None),
        (native("1"), None),
        (in_json("not a reference"), None),
    ],
)
def test_an_expression_as_a_plain_reference(expression, expected):
    assert spelled(as_traversal(expression)) == expected


def test_lists_pairs_and_indexes_come_apart():
    ((key, provider),) = as_pairs(native("{ aws.inner = aws.region[each.key] }"))
    assert [spelled(as_traversal(part)) for part in (key, *as_indexed(provider))] == [
        "aws.inner",
        "aws.region",
        "each.key",
    ]
    assert [spelled(as_traversal(item)) for item in as_list(in_json(["a.b", "c"]))] == ["a.b", "c"]
    assert [as_list(native("a")), as_pairs(native("a")), as_indexed(native("a[0]"))] == [None] * 3
