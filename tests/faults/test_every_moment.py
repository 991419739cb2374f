"""A fault between every two durable writes or provider calls of a plan that has each kind of change."""

import itertools

import pytest

from tests.faults.rig import Damage, Fault, Rig

pytestmark = pytest.mark.slow
SHARES = 3


@pytest.fixture(scope="module")
def rig(tmp_path_factory, minio):
    with Rig(tmp_path_factory.mktemp("rig"), minio, many=0, parallelism=1) as rig:
        yield rig


def strike_at_each(rig, moments, kinds):
    """Goes on until the command ends before the moment comes. Returns how many struck."""
    for count, (moment, kind) in enumerate(zip(moments, itertools.cycle(kinds))):
        rig.reset()
        if not rig.apply(Fault(kind, moment)) and rig.moments < moment:
            assert rig.workspace.is_converged()
            return count
        damage = Damage()
        rig.finish(damage, recovers_first=moment % 2 == 0)
        assert (damage.lost, damage.duplicates, damage.stuck_locks) == (set(), 0, 0), (kind, moment)
        # Whoever lives to see a call's answer must keep it.
        assert kind == "kill" or not damage.doubts, (kind, moment)
    raise AssertionError


@pytest.mark.parametrize("share", range(SHARES))
def test_a_kill(rig, share):
    assert strike_at_each(rig, itertools.count(1 + share, SHARES), ["kill"]) >= 6


@pytest.mark.parametrize(
    ("share", "kinds"), [(0, ["lost reply"]), (1, ["outage"]), (2, ["error", "timeout", "terminate"])]
)
def test_a_failing_backend(rig, share, kinds):
    assert strike_at_each(rig, itertools.count(1 + share, SHARES), kinds) >= 6
