"""How values of each shape are compared, hidden and cut short."""

import json

import pytest

from airflow_tofu.review.diff import Differ
from airflow_tofu.review.excerpts import MAX_CHARACTERS, MAX_LINES
from airflow_tofu.review.hiding import with_copies_marked
from airflow_tofu.review.model import Change, Review
from airflow_tofu.review.text import as_markdown, diff_text, summarise
from airflow_tofu.values.json_codec import implied_json
from airflow_tofu.values.secrets import Secrets
from airflow_tofu.values.sets import set_of
from airflow_tofu.values.types import STRING
from airflow_tofu.values.value import SENSITIVE, Value, map_of, null, object_of, string, unknown

SECRET = "hunter2-secret"


def value(plain):
    return plain if isinstance(plain, Value) else implied_json(json.dumps(plain).encode())


def leaves(before, after):
    secrets = Secrets()
    secrets.learn(string(SECRET).marked(SENSITIVE))
    return Differ(secrets).leaves(value(before), value(after), "a")


def shown(before, after):
    differences = tuple(leaf.difference for leaf in leaves(before, after))
    text = diff_text(Change(address="x.y", action="update", differences=differences))
    return [line.strip() for line in text.splitlines()[1:]]


def strings(*texts):
    return set_of(STRING, map(string, texts))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (["a", "b", "c"], ["a", "new", "b", "c"], ['+ a[1] = "new"']),
        (strings("a", "b"), strings("b", "c"), ['- a[*] = "a"', '+ a[*] = "c"']),
        ({"b": {"c d": 1}}, {"b": {"c d": 2}}, ['~ a.b["c d"] = 1 -> 2']),
        (None, {"b": [], "c": None, "d": False}, ["+ a.d = false"]),
        ("1", 1, ['~ a = "1" -> 1']),
        ({"b": [1]}, unknown(), ["~ a = { b = [1] } -> (known after apply)"]),
        ("(known after apply)", "\u202e\x1b", ['~ a = "(known after apply)" -> "\\u202e\\x1b"']),
        ('{"b": [1, 2]}', '{"b": [1, 3]}', ["~ a.b[1] = 2 -> 3"]),
        ("[1,2]", "[1, 2]", ['~ a = "[1,2]" -> "[1, 2]"  # the same JSON, written differently']),
        ("open", string("closed").marked(SENSITIVE), ["~ a = (sensitive value) -> (sensitive value)"]),
        (None, json.dumps({SECRET: f"x{SECRET}"}), ['+ a["(sensitive value)"] = "x(sensitive value)"']),
        (None, '["\\u0068unter2-secret"]', ['+ a[0] = "(sensitive value)"']),
        (None, f"one\n{SECRET}\n", ["+ a =", "+ one", "+ (sensitive value)"]),
        ("a\nb", "a\nb\n", ['~ a = "a\\nb" -> "a\\nb\\n"']),
    ],
)
def test_a_difference_is_shown_at_its_leaf(before, after, expected):
    assert shown(before, after) == expected


def test_long_text_is_shown_where_it_differs():
    lines = [f"line {number}" for number in range(50_000)]
    edited = [*lines[:700], "edited", *lines[701:]]
    assert shown("\n".join(lines), "\n".join(edited))[1:] == [
        "…  697 unchanged lines",
        *lines[697:700],
        "- line 700",
        "+ edited",
        *lines[701:704],
        "…  49,296 unchanged lines",
    ]
    assert len(shown("\n".join(lines), "\n".join(reversed(lines)))) == MAX_LINES + 2

    (line,) = shown("x" * 9000 + "old" + "y" * 9000, "x" * 9000 + "new" + "y" * 9000)
    assert "xoldy" in line
    assert "xnewy" in line
    assert len(line) < 2.1 * MAX_CHARACTERS


def test_an_object_in_a_set_is_shown_whole():
    def rules(*ports):
        items = [value({"port": port, "protocol": "tcp", "description": ""}) for port in ports]
        return set_of(items[0].type, items)

    assert shown(rules(22, 80), rules(22, 443)) == ["~ a[*] =", "- port = 80", "+ port = 443", 'protocol = "tcp"']


def test_a_cut_never_shows_part_of_a_secret():
    assert "hunt" not in shown(None, "x" * (MAX_CHARACTERS - 8) + SECRET * 2)[0]


def test_the_keys_of_a_sensitive_map_are_hidden_in_its_copy():
    tags = {"planted": string("x")}
    both = {"tags": map_of(STRING, tags).marked(SENSITIVE), "tags_all": map_of(STRING, tags | {"b": string("y")})}
    assert shown(null(), with_copies_marked(object_of(both))) == [
        "+ a.tags = (sensitive value)",
        "+ a.tags_all = (sensitive value)",
    ]


@pytest.mark.parametrize(
    ("before", "after", "is_noise"),
    [(None, [], True), (None, "", True), (None, False, True), ("[1]", "[ 1 ]", True), (True, False, False)],
)
def test_empty_values_and_layout_are_noise(before, after, is_noise):
    assert [leaf.is_noise for leaf in leaves(before, after)] == [is_noise]


def test_the_request_for_a_large_plan_stays_short():
    def review(changes):
        return Review(plan_id="", mode="normal", producer="", planned_at="", changes=changes, drift=(), outputs=())

    actions = ("create", "destroy")
    large = review(tuple(Change(address=f"a.{each}[{i}]", action=each) for each in actions for i in range(1500)))
    text = as_markdown(large)
    assert text.startswith("#### Destroy (1,500)\n\n- `a.destroy[0]`\n")
    assert "- and 1,400 more" in text
    assert len(text) < 5000
    assert summarise(review(())) == "no changes"
