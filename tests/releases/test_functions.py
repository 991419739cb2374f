"""Functions and operators of releases that cannot be run here. The expected values follow their source."""

import pytest

from airflow_tofu.exceptions import ConfigurationError
from airflow_tofu.hcl.dialect import Dialect
from airflow_tofu.hcl.functions.library import Library
from airflow_tofu.values.paths import all_marks
from tests.support import judge

RELEASES = {
    f"{command} 1.{minor}": Dialect(command == "tofu", (1, minor))
    for command, minors in {"tofu": (11, 12, 13), "terraform": (15, 16, 17)}.items()
    for minor in minors
}
ERROR = None
TOFU_13 = ["tofu 1.13"]
CTY_1_18_1 = ["tofu 1.13", "terraform 1.16", "terraform 1.17"]
CONJUNCT = "\u0915\u094d\u0937"

# The expression, the releases that changed it, its value in those, and its value in the others.
CASES = [
    ('try(contains(["a", null], null), false)', CTY_1_18_1, "true", "false"),
    ('contains(tolist(["a", null]), tostring(null))', CTY_1_18_1, "true", ERROR),
    ('contains(["a"], tostring(null))', CTY_1_18_1, "false", ERROR),
    ("merge(true ? null : { a = 1 })", CTY_1_18_1, "{}", ERROR),
    ("pow(10, 400) > 1", ["terraform 1.17"], ERROR, "true"),
    ("log(0, 2) < 0", ["terraform 1.17"], ERROR, "true"),
    ('cidrsubnets("fd00::/16", 48, 48)', TOFU_13, 'tolist(["fd00::/64", "fd00:0:0:1::/64"])', ERROR),
    ('cidrsubnets("10.0.0.0/8", 33)', [], ERROR, ERROR),
    (f'[length("{CONJUNCT}"), substr("{CONJUNCT}a", 1, 1) == "a"]', TOFU_13, "[1, true]", "[2, false]"),
    (f'format("%2s", "{CONJUNCT}")', TOFU_13, f'" {CONJUNCT}"', f'"{CONJUNCT}"'),
    (f'strrev("{CONJUNCT}") == "{CONJUNCT}"', TOFU_13, "true", "false"),
    ('templatestring("$${a}", sensitive({ a = "b" }))', ["tofu 1.11", "tofu 1.12"], ERROR, 'sensitive("b")'),
    ('convert("1", number)', ["tofu 1.11", "tofu 1.12"], ERROR, "1"),
    ('assumeequal("1", 1)', TOFU_13, "1", ERROR),
    ('assumeequal(sensitive("a"), "a")', TOFU_13, '"a"', ERROR),
    ("assumeequal(null, tostring(null))", TOFU_13, "tostring(null)", ERROR),
    ("assumenotnull([sensitive(1)])", TOFU_13, "sensitive([1])", ERROR),
    ('assumestringprefix("ami-1", "ami-")', TOFU_13, '"ami-1"', ERROR),
    ('assumestringprefix("amx", "ami")', TOFU_13, '"amx"', ERROR),
    ('assumestringprefix("am", "ami-")', TOFU_13, '"am"', ERROR),
    ('assumestringprefix(null, "ami-")', TOFU_13, "tostring(null)", ERROR),
    ('assumelistlength([1, "a"], 2, 2)', TOFU_13, 'tolist(["1", "a"])', ERROR),
    ("core::assumesetlengthmax([1, 1], 1)", TOFU_13, "toset([1])", ERROR),
    ("assumemaplengthmin({ a = 1 }, 1)", TOFU_13, "tomap({ a = 1 })", ERROR),
]


def evaluate_in(release, expression, working_dir):
    scope = judge.FunctionScope()
    scope.dialect = RELEASES[release]
    scope._library = Library(
        working_dir=working_dir,
        plan_timestamp="",
        pure_only=True,
        ask_binary=None,
        call_provider=None,
        dialect=scope.dialect,
    )
    try:
        return judge.value_of(expression, scope)
    except ConfigurationError:
        return ERROR


@pytest.mark.parametrize(("expression", "changed_in", "changed_value", "other_value"), CASES)
def test_result_follows_release(tmp_path, expression, changed_in, changed_value, other_value):
    for release in RELEASES:
        expected = changed_value if release in changed_in else other_value
        assert evaluate_in(release, expression, tmp_path) == (expected and evaluate_in(release, expected, tmp_path)), (
            release
        )


@pytest.mark.parametrize(
    "expression",
    [
        "assumeequal(1, 2)",
        "assumeequal([], 2)",
        "assumenotnull(tostring(null))",
        'assumestringprefix("vpc-1", "ami-")',
        "assumelistlength([1], 2, 3)",
        "assumelistlengthmax([1], 0)",
        "assumesetlengthmin([1, 1], 2)",
        "assumemaplength({ a = 1 }, 0.5, 1)",
        "assumemaplengthmax(null, 1)",
    ],
)
def test_violated_assumption_fails(tmp_path, expression):
    assert evaluate_in("tofu 1.13", expression, tmp_path) is ERROR


@pytest.mark.parametrize(
    "call", ["assumenotnull({})", 'assumestringprefix({}, "a")', "assumelistlengthmin([{}], 1)[0]"]
)
def test_assumption_passes_unknown_through(tmp_path, call):
    assert not evaluate_in("tofu 1.13", call.format("uuid()"), tmp_path).is_known


def test_convert_keeps_nested_marks_only_in_opentofu(tmp_path):
    expression = 'convert({ a = sensitive("x") }, object({ a = string, b = optional(number, 2) })).b'
    in_tofu, in_terraform = (evaluate_in(release, expression, tmp_path) for release in ("tofu 1.13", "terraform 1.16"))
    assert (in_tofu.data, bool(all_marks(in_tofu))) == (2, False)
    assert (in_terraform.data, bool(all_marks(in_terraform))) == (2, True)
