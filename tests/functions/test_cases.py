"""The tables of cases, as written and with one argument at a time made null, sensitive, ill-typed or unknown."""

import pytest

from airflow_tofu.exceptions import ConfigurationError, UnsupportedError
from tests.functions.cases import CASES
from tests.functions.fixtures import BINARIES, Scope, assert_agreement
from tests.functions.variations import with_each_argument
from tests.hcl.unknowns import HIDING, broken_promises
from tests.support.judge import value_of

ODD_ARGUMENTS = ["null", "(true ? null : {})", "sensitive({})", "[{{}}]"]


def variations(forms):
    return list(dict.fromkeys(variation for case in CASES for variation in with_each_argument(case, forms)))


@pytest.mark.parametrize("binary", BINARIES)
def test_as_written(folder, binary):
    assert_agreement(CASES, folder, binary)


def test_with_an_odd_argument(folder):
    assert_agreement(variations(ODD_ARGUMENTS), folder)


@pytest.mark.parametrize("binary", ["tofu", "terraform-1.15"])
def test_with_an_unknown_argument(folder, binary):
    found = broken_promises(variations(HIDING), scope=Scope(folder, binary))
    assert not found, "\n".join(found)


def test_no_error_shows_a_sensitive_argument(folder):
    scope, messages = Scope(folder), []
    for case in variations(['sensitive("hush")', 'sensitive({{ hush = "hush" }})', '[sensitive("hush")]']):
        try:
            value_of(case, scope)
        except ConfigurationError as error:
            messages.append(f"{error} {error.__cause__}")
    assert messages
    assert [message for message in messages if "hush" in message] == []


@pytest.mark.parametrize(
    ("case", "binary"),
    [
        ('urldecode("%ff")', "tofu"),
        ('base64gunzip("H4sIAAAAAAACA/sPAAAAAP8BAAAA")', "tofu"),
        ('cidrsubnets("::ffff:10.0.0.0/104", 1)', "tofu"),
        ('fileset("tree", "{a,{b,c}}.txt")', "terraform-1.15"),
    ],
)
def test_what_we_cannot_compute_is_refused_by_name_even_inside_try(folder, case, binary):
    with pytest.raises(UnsupportedError, match=case.partition("(")[0]):
        value_of(f"try({case}, 1)", Scope(folder, binary))
