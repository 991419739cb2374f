"""The same plan is applied again after a failure, and repeats nothing."""

import signal
import time

import pytest

from tests.support.command import apply, applying, read_until, save_plan, stored_addresses
from tests.support.effects import INJECTED_FAILURE, restapi_object
from tests.support.relay import Relay
from tests.support.workspace import KEY, Workspace

CHAIN = (
    restapi_object("a")
    + restapi_object("b", parent="restapi_object.a.id")
    + restapi_object("c", parent="restapi_object.b.id")
    + restapi_object("aside")
    + 'output "last" { value = restapi_object.c.id }\n'
)


def test_only_the_failed_change_and_its_dependents_run_again(workspace, effects):
    save_plan(workspace, CHAIN)
    effects.fail("create b", times=1)

    output = apply(workspace, succeeds=False)

    assert INJECTED_FAILURE in output
    assert "2 created, 2 not applied. The same command resumes it." in output
    assert stored_addresses(workspace) == ["restapi_object.a", "restapi_object.aside"]
    assert not workspace.is_locked()

    output = apply(workspace)

    assert "2 of 4 changes are already applied" in output
    assert 'last = "c-1"' in output
    assert sorted(effects.writes()) == ["create a", "create aside", "create b", "create c"]
    assert workspace.is_converged()


def test_a_finished_plan_changes_nothing_more_and_is_refused_once_superseded(workspace, effects):
    save_plan(workspace, CHAIN)
    apply(workspace)
    keys, state = workspace.stored_keys(), workspace.state()

    assert "4 of 4 changes are already applied" in apply(workspace)
    assert (workspace.stored_keys(), workspace.state(), len(effects.writes())) == (keys, state, 4)

    workspace.tofu("state", "rm", "restapi_object.aside")
    assert "superseded" in apply(workspace, succeeds=False)
    assert "restapi_object.aside" not in stored_addresses(workspace)


def test_a_half_applied_plan_leaves_a_later_change_by_tofu_intact(workspace, effects):
    save_plan(workspace, CHAIN)
    effects.fail("create b", times=1)
    apply(workspace, succeeds=False)
    workspace.tofu("apply", "-auto-approve")
    state = workspace.state()

    assert "superseded" in apply(workspace, succeeds=False)
    assert workspace.state() == state
    assert effects.writes().count("create b") == 1
    assert not workspace.is_locked()


def test_a_failed_update_and_a_failed_destroy_are_really_tried_again(workspace, effects):
    save_plan(workspace, restapi_object("a", size="1") + restapi_object("b"))
    apply(workspace)
    save_plan(workspace, restapi_object("a", size="2"))
    effects.fail("update a", times=2)
    effects.fail("destroy b", times=2)

    apply(workspace, succeeds=False)
    apply(workspace, succeeds=False)
    apply(workspace)

    assert (effects.count("update a"), effects.count("destroy b")) == (3, 3)
    assert [item["size"] for item in effects.objects.values()] == [2]
    assert workspace.is_converged()


def test_a_failed_replacement_keeps_the_old_object_until_the_retry(workspace, effects):
    lifecycle = "lifecycle { create_before_destroy = true }"
    save_plan(workspace, restapi_object("a", lifecycle))
    apply(workspace)
    workspace.plan("-replace=restapi_object.a")
    effects.fail("destroy a", times=1)

    apply(workspace, succeeds=False)
    instances = workspace.state()["resources"][0]["instances"]
    assert [(item["attributes"]["id"], "deposed" in item) for item in instances] == [("a-2", False), ("a-1", True)]

    apply(workspace)
    assert list(effects.objects) == ["a-2"]
    assert workspace.is_converged()


def test_a_random_value_that_is_shared_stays_the_same(workspace, effects):
    shared = "locals {\n  token = uuid()\n}\n"
    save_plan(workspace, shared + restapi_object("a", key="local.token") + restapi_object("b", key="local.token"))
    effects.fail("create b", times=1)

    apply(workspace, succeeds=False)
    apply(workspace)

    assert effects.objects["a-1"]["key"] == effects.objects["b-1"]["key"]


def test_a_template_that_is_edited_between_attempts_is_not_applied(workspace, effects):
    workspace.write({"note.tftpl": "approved ${id}"})
    text = 'templatefile("note.tftpl", { id = restapi_object.a.id })'
    save_plan(workspace, restapi_object("a") + restapi_object("b", text=text))
    effects.fail("create a", times=1)
    apply(workspace, succeeds=False)
    workspace.write({"note.tftpl": "edited ${id}"})

    output = apply(workspace, succeeds=False)

    assert "note.tftpl is missing, or is not the file that was planned with" in output
    assert "resumes" not in output
    workspace.write({"note.tftpl": "approved ${id}"})
    apply(workspace)
    assert effects.objects["b-1"]["text"] == "approved a-1"


def test_a_template_that_the_plan_itself_rewrites_is_read_anew(workspace, effects):
    workspace.write({"note.tftpl": "old ${id}"})
    file = 'resource "local_file" "note" {\n  filename = "note.tftpl"\n  content = "$${upper(id)}"\n}\n'
    text = "templatefile(local_file.note.filename, { id = restapi_object.a.id })"
    save_plan(workspace, file + restapi_object("a") + restapi_object("b", text=text))
    apply(workspace)
    assert effects.objects["b-1"]["text"] == "A-1"


def test_a_tainted_object_is_not_created_again(workspace, effects):
    save_plan(workspace, restapi_object("a", 'provisioner "local-exec" { command = "exit 3" }'))

    first, second = apply(workspace, succeeds=False), apply(workspace, succeeds=False)

    assert "exited with status 3" in first
    assert "exited with status 3" in second
    assert "resumes" not in first
    assert effects.writes() == ["create a"]
    assert workspace.planned_changes() == [("restapi_object.a", "replace")]


def test_a_destroy_provisioner_that_succeeded_does_not_run_again(workspace, effects):
    provisioner = 'provisioner "local-exec" {\n  when    = destroy\n  command = "echo ${self.id} >> ran"\n}'
    save_plan(workspace, restapi_object("a", provisioner))
    apply(workspace)
    workspace.plan("-destroy")
    effects.fail("destroy a", times=1)

    apply(workspace, succeeds=False)
    apply(workspace)

    assert (workspace.path / "ran").read_text() == "a-1\n"
    assert effects.objects == {}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_call_in_flight_finish_and_starts_no_other(workspace, effects, number):
    save_plan(workspace, CHAIN)
    effects.hold("create b")
    with applying(workspace) as process:
        effects.wait_for("create b")
        process.send_signal(number)
        read_until(process, "Stopping")
        effects.release("create b")
        assert process.wait() == 1

    assert "restapi_object.b" in stored_addresses(workspace)
    assert effects.count("create c") == 0
    assert not workspace.is_locked()
    apply(workspace)
    assert len(effects.writes()) == 4


def test_state_is_written_at_the_first_result_after_the_persist_interval(workspace, effects):
    save_plan(workspace, CHAIN)
    workspace.environment["TF_STATE_PERSIST_INTERVAL"] = "0.1"
    effects.delay("create b", 3)
    effects.hold("create c")
    with applying(workspace) as process:
        deadline = time.monotonic() + 120
        while len(stored_addresses(workspace)) < 3 and time.monotonic() < deadline:
            time.sleep(0.1)
        assert stored_addresses(workspace) == ["restapi_object.a", "restapi_object.aside", "restapi_object.b"]
        effects.release("create c")
        assert process.wait() == 0

    assert len(effects.writes()) == 4


def test_state_is_written_once_in_a_run_shorter_than_the_default_persist_interval(tmp_path, minio, effects):
    with Relay(minio) as relay:
        backend = {"endpoints": {"s3": relay.endpoint}}
        workspace = Workspace(tmp_path, minio, environment=effects.environment(), backend=backend)
        save_plan(workspace, CHAIN)
        effects.delay("create b", 2)
        effects.delay("create c", 1)
        apply(workspace)
    assert sum(request.writes(KEY) for request in relay.requests) == 1
