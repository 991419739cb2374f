"""Seeded random calls. AIRFLOW_TOFU_SOAK sets the number of seeds."""

import random

import pytest

from tests.functions.fixtures import BINARIES, Scope, assert_agreement
from tests.functions.random_calls import Generator
from tests.functions.variations import with_each_argument
from tests.hcl.random_expressions import ROUNDS
from tests.hcl.unknowns import HIDING, broken_promises

pytestmark = pytest.mark.parametrize("seed", range(ROUNDS))


def test_calls(seed, folder):
    assert_agreement(Generator(seed).calls(2000), folder)


def test_calls_as_the_other_binaries_make_them(seed, folder):
    others = BINARIES[1:]
    assert_agreement(Generator(f"others {seed}").calls(1000), folder, others[seed % len(others)])


def test_calls_with_unknowns(seed, folder):
    choose = random.Random(seed).choice
    calls = Generator(f"unknowns {seed}").calls(1000)
    cases = [case for call in calls for case in with_each_argument(call, [choose(HIDING)])]
    found = broken_promises(cases, scope=Scope(folder))
    assert not found, "\n".join(found)
