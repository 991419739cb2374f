"""A runner can resolve and interrupt whatever the command line can."""

import psutil
import pytest

from airflow_tofu.runner.client import RunnerError
from airflow_tofu.runner.protocol import Lock, Resolution
from tests.faults.test_recovery_advice import find_record, list_stored_ids
from tests.support.airflow import wait_until
from tests.support.command import kill_during, status


def test_trigger_form_resolves_operations_of_a_plan_that_cannot_resume(stack, effects):
    workspace = stack.workspace
    kill_during(workspace, effects, "create a")
    workspace.put_object(find_record(workspace, "intent", "a"), b"")

    for resolution in (Resolution("restapi_object.a", "/objects/a-1"), Resolution(status(workspace)["plan_id"], None)):
        events = []
        with pytest.raises(RunnerError, match="cannot be resumed"):
            stack.client(run=resolution.address, on_event=events.append).lock(Lock(resolution))
        assert f"{resolution.address} is resolved." in [event.text for event in events]

    assert (list_stored_ids(workspace), status(workspace)["doubts"]) == (["a-1"], [])
    stack.wait_until_nothing_is_left()


def test_second_sigterm_ends_a_runner_whose_provider_hangs(stack, effects, background):
    effects.hold("create a")
    client = stack.client()
    attempt = background.submit(client.execute, stack.steps["a"])
    effects.wait_for("create a")
    runner = psutil.Process(client.runner_pid)
    next(child for child in runner.children() if "restapi" in child.cmdline()[0]).suspend()

    runner.terminate()
    wait_until(lambda: (connection := client.folder.connect()) is None or connection.close(), "the socket to close")
    runner.terminate()

    try:
        assert "restapi_object.a is in doubt" in attempt.result(timeout=60).failures[0].message
    finally:
        client.abandon()
    stack.wait_until_nothing_is_left()
