"""Rules of the language that came with a later release."""

import pytest

from tests.functions.fixtures import BINARIES, assert_agreement
from tests.hcl.verdicts import lines

CASES = """
    true ? "a" : sensitive("b")
    false ? "a" : sensitive("b")
    sensitive(true) ? "a" : "b"
    true ? [sensitive(1)] : sensitive([])
    false && [][0]
    [][0] || true
    false && null
    sensitive(true) || false
    [for v in [null] : try(v != null && v.enabled, true)]
    [sensitive(1)] == null
    null != { a = sensitive(1) }
    sensitive([1]) == null
    [sensitive(1)] == [1]
"""


@pytest.mark.parametrize("binary", BINARIES)
def test_each_release_keeps_its_own_rules(folder, binary):
    assert_agreement(lines(CASES), folder, binary)
