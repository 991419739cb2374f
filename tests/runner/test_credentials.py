"""Credentials that change while a runner lives."""

import pytest

from tests.runner.stack import Stack
from tests.support.airflow import wait_until
from tests.support.relay import Relay, s3_error
from tests.support.toolchain import ACCESS_KEY
from tests.support.workspace import Workspace


@pytest.fixture
def relay(moto):
    """moto takes any key, so the relay decides which have expired."""
    with Relay(moto) as server:
        yield server


@pytest.fixture
def stack(tmp_path, moto, relay, effects, temporary):
    environment = effects.environment() | {"XDG_STATE_HOME": str(tmp_path / "state")}
    backend = {"endpoints": {"s3": relay.endpoint}, "max_retries": 1}
    return Stack(Workspace(tmp_path / "stack", moto, environment=environment, backend=backend), temporary)


def expire(relay, key):
    relay.inject(lambda request: request.access_key == key, s3_error(400, "ExpiredToken"), times=1000)


def test_a_retry_brings_fresh_credentials_and_saves_the_result_that_the_old_ones_could_not(
    stack, relay, effects, tmp_path
):
    effects.on_effect = lambda effect: effect.label == "create a" and expire(relay, ACCESS_KEY)
    (failure,) = stack.client(environment={"REST_API_BEARER": "old"}).execute(stack.steps["a"]).failures
    assert ("expired" in failure.message, failure.retryable) == (True, True)

    fresh = {"environment": {"AWS_ACCESS_KEY_ID": "fresh", "REST_API_BEARER": "new"}}
    for name in "abc":
        stack.apply(name, **fresh)
    assert stack.client(**fresh).commit().failures == []

    creates = [(effect.name, effect.bearer_token) for effect in effects.effects if effect.action == "create"]
    assert creates == [("a", "old"), ("b", "new"), ("c", "new")]
    assert (stack.launches, stack.in_state()) == (1, ["a", "b", "c"])
    assert not list((tmp_path / "state").rglob("*.json"))


def test_credentials_are_renewed_during_a_call_that_outlasts_them(stack, relay, effects, background):
    effects.hold("create a")
    environment = {"AIRFLOW_TOFU_LEASE_SECONDS": "6"}
    result = background.submit(stack.apply, "a", environment=environment, lifetime=1)
    effects.wait_for("create a")
    environment["AWS_ACCESS_KEY_ID"] = "fresh"
    wait_until(lambda: relay.requests[-1].access_key == "fresh", "a heartbeat with the new key")
    expire(relay, ACCESS_KEY)
    effects.release("create a")

    assert result.result().id == "a-1"
