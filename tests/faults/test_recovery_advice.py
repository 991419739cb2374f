"""After damage to the records or the state, following the messages loses no object and creates none twice."""

import json
import re
import shlex
import shutil
import signal
from collections import Counter
from functools import partial

import pytest

from tests.engine.test_resuming import CHAIN
from tests.faults.rig import LEASE_KEY
from tests.faults.test_fencing import ALL, SHORT_LEASE, lock_of
from tests.support.airflow import wait_until
from tests.support.command import apply, applying, command, kill_during, save_plan, status, stored_addresses
from tests.support.effects import restapi_object
from tests.support.relay import Relay
from tests.support.workspace import KEY, Workspace

LINEAR_CHAIN = CHAIN.replace(restapi_object("aside"), "")
STATE_ENCRYPTION = """
key_provider "pbkdf2" "key" {
  passphrase = "the correct passphrase of this test"
  iterations = 200000
}
method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
state { method = method.aes_gcm.method }
"""


def list_journal_keys(workspace):
    return [key for key in workspace.stored_keys() if "/journal/" in key]


def find_record(workspace, entry_type, name):
    """Return the key of the record with the intent or the result of one object's create."""
    text = f'{{"type":"{entry_type}","step":"create restapi_object.{name}"'.encode()
    return next(key for key in list_journal_keys(workspace) if text in workspace.stored(key))


def list_stored_ids(workspace):
    resources = (workspace.state() or {"resources": []})["resources"]
    return sorted(instance["attributes"]["id"] for resource in resources for instance in resource["instances"])


def resolve_as_advised(workspace, effects, output, plan="saved.tfplan"):
    """Run the `resolve` commands that `output` advises, after looking at the real objects. Return their addresses."""
    commands = dict.fromkeys(re.findall(r"`airflow-tofu resolve PLAN (\S+\.\S+) --retry`", output))
    addresses = [shlex.split(quoted)[0] for quoted in commands]
    for address in addresses:
        object_id = f"{address.partition('.')[2]}-1"
        is_untracked = object_id in effects.objects and object_id not in list_stored_ids(workspace)
        options = ["--import", f"/objects/{object_id}"] if is_untracked else ["--retry"]
        command(workspace, "resolve", address, *options, plan=plan)
    return addresses


def assert_tofu_creates_no_duplicate(workspace, effects):
    workspace.tofu("apply", "-auto-approve")
    assert set(Counter(effects.writes()).values()) == {1}
    assert list_stored_ids(workspace) == sorted(effects.objects)


@pytest.fixture
def crashed(workspace, effects):
    """a and b are only in the journal. c exists, and only its intent is recorded."""
    save_plan(workspace, LINEAR_CHAIN)
    kill_during(workspace, effects, "create c")
    assert workspace.state() is None
    return workspace


@pytest.mark.parametrize("is_locked_by_tofu", [False, True])
def test_forced_unlock_and_foreign_write_do_not_cause_duplicates(workspace, effects, is_locked_by_tofu):
    save_plan(workspace, LINEAR_CHAIN)
    workspace.write({"theirs.tf": 'resource "terraform_data" "theirs" {}'})
    effects.hold("create a")
    with applying(workspace) as process:
        effects.wait_for("create a")
        workspace.tofu("force-unlock", "-force", lock_of(workspace)["ID"])
        workspace.tofu("apply", "-auto-approve", "-target=terraform_data.theirs")
        if is_locked_by_tofu:
            workspace.put_object(f"{KEY}.tflock", json.dumps({"ID": "theirs", "Who": "tofu"}))
        effects.heal()
        output = process.communicate()[0]

    assert "Make a new plan" not in output
    assert ("State lacks results of this run" in output) is is_locked_by_tofu
    if is_locked_by_tofu:
        workspace.delete_object(f"{KEY}.tflock")
        assert "to store its results, and only then" in status(workspace)["objection"]
        command(workspace, "recover")
    workspace.tofu("apply", "-auto-approve")
    assert effects.writes() == ["create a", "create b", "create c"]


@pytest.mark.parametrize("damage", ["deleted", "truncated", "outdated", "deleted and unlocked"])
def test_journal_is_found_without_the_lease(crashed, effects, damage):
    crashed.environment["AIRFLOW_TOFU_LEASE_SECONDS"] = "1"
    crashed.plan("-lock=false", out="other.tfplan")
    if damage.startswith("deleted"):
        crashed.delete_object(LEASE_KEY)
    else:
        crashed.put_object(LEASE_KEY, b'{"version":1,"hol' if damage == "truncated" else b'{"version":1}')
    if damage.endswith("unlocked"):
        crashed.tofu("force-unlock", "-force", lock_of(crashed)["ID"])
    assert status(crashed, plan="other.tfplan")["needs_recovery"]

    output = apply(crashed, plan="other.tfplan", succeeds=False)

    assert "force-unlock" not in output
    assert "stale" in output
    assert resolve_as_advised(crashed, effects, output) == ["restapi_object.c"]
    assert_tofu_creates_no_duplicate(crashed, effects)


def test_early_refusal_warns_that_recovery_comes_before_a_new_plan(crashed):
    shutil.rmtree(crashed.path / ".terraform" / "providers")

    output = apply(crashed, succeeds=False)

    assert "restapi_object.c is in doubt" in output
    assert "store its results with `airflow-tofu recover PLAN`" in output
    command(crashed, "recover")
    assert list_stored_ids(crashed) == ["a-1", "b-1"]


def test_live_runner_restores_its_deleted_lease(workspace, effects):
    save_plan(workspace, CHAIN)
    workspace.environment |= SHORT_LEASE
    effects.hold("create b")
    with applying(workspace) as process:
        effects.wait_for("create b")
        workspace.put_object(LEASE_KEY, b"")
        wait_until(lambda: workspace.stored(LEASE_KEY), "the lease to be restored")
        workspace.delete_object(LEASE_KEY)
        workspace.environment.pop("AIRFLOW_TOFU_LEASE_SECONDS")
        assert "is still running" in command(workspace, "recover", "--lock-timeout", "0", succeeds=False)
        effects.heal()
        assert process.wait() == 0
    assert sorted(effects.writes()) == ALL


@pytest.mark.parametrize("prefix", [".airflow-tofu/", ".airflow-tofu/records/"])
def test_loss_of_all_records_puts_every_create_in_doubt(crashed, effects, prefix):
    crashed.environment["AIRFLOW_TOFU_LEASE_SECONDS"] = "1"
    for key in crashed.stored_keys():
        if prefix in key:
            crashed.delete_object(key)
    crashed.plan("-lock=false", out="other.tfplan")
    assert "later plans cannot create any" in apply(crashed, plan="other.tfplan", succeeds=False)

    output = apply(crashed, succeeds=False)

    assert resolve_as_advised(crashed, effects, output) == [f"restapi_object.{name}" for name in "abc"]
    assert_tofu_creates_no_duplicate(crashed, effects)


@pytest.mark.parametrize(
    ("entry_type", "name", "kept_bytes", "expected_ids", "expected_doubts"),
    [
        ("intent", "a", None, ["a-1", "b-1"], "c"),
        ("result", "a", None, ["b-1"], "ac"),
        ("intent", "c", 30, ["a-1", "b-1"], "c"),
        ("result", "b", 0, ["a-1"], "bc"),
        ("result", "b", -1, ["a-1", "b-1"], "c"),
    ],
)
def test_damaged_journal_is_salvaged(crashed, effects, entry_type, name, kept_bytes, expected_ids, expected_doubts):
    key = find_record(crashed, entry_type, name)
    if kept_bytes is None:
        crashed.delete_object(key)
    else:
        crashed.put_object(key, crashed.stored(key)[:kept_bytes])
    assert sorted(status(crashed)["in_doubt"]) == [f"create restapi_object.{each}" for each in expected_doubts]

    output = command(crashed, "recover")

    assert "holds every recorded result" not in output
    assert "cannot be resumed" in output
    assert list_stored_ids(crashed) == expected_ids
    assert resolve_as_advised(crashed, effects, output) == [f"restapi_object.{each}" for each in expected_doubts]
    assert_tofu_creates_no_duplicate(crashed, effects)


def test_damaged_journal_blocks_only_creates_until_resolved_without_its_plan(workspace, effects):
    save_plan(workspace, restapi_object("old", size="1"))
    apply(workspace)
    save_plan(workspace, restapi_object("old", size="1") + restapi_object("a"))
    plan_id = status(workspace)["plan_id"]
    kill_during(workspace, effects, "create a")
    workspace.put_object(find_record(workspace, "intent", "a"), b'{"vers')
    save_plan(workspace, restapi_object("old", size="2") + restapi_object("a"), "-lock=false")

    output = apply(workspace, succeeds=False)

    assert effects.writes() == ["create old", "create a", "update old"]
    assert f"`airflow-tofu resolve PLAN {plan_id} --retry`" in output
    assert "address of one instance" in command(workspace, "resolve", plan_id, "--import", "x", succeeds=False)
    workspace.tofu("import", "restapi_object.a", "/objects/a-1")
    command(workspace, "resolve", plan_id, "--retry")
    save_plan(workspace, restapi_object("old", size="2") + restapi_object("a") + restapi_object("b"))
    apply(workspace)
    assert sorted(effects.objects) == ["a-1", "b-1", "old-1"]


def test_restored_record_reaches_state(crashed, effects):
    key = find_record(crashed, "result", "b")
    content = crashed.stored(key)
    crashed.delete_object(key)
    command(crashed, "recover")
    crashed.put_object(key, content)

    command(crashed, "recover")

    assert list_stored_ids(crashed) == ["a-1", "b-1"]


def test_damage_to_a_settled_journal_changes_nothing(workspace, effects):
    save_plan(workspace, LINEAR_CHAIN)
    apply(workspace)
    workspace.tofu("state", "rm", "restapi_object.c")
    state = workspace.state()
    for key in (find_record(workspace, "result", "a"), list_journal_keys(workspace)[-1]):
        workspace.put_object(key, b"")

    output = apply(workspace, succeeds=False)

    assert "cannot be resumed" in output
    assert "is in doubt" not in output
    assert (workspace.state(), workspace.is_locked()) == (state, False)


def test_directory_markers_and_stray_files_are_not_records(crashed, effects):
    prefix = list_journal_keys(crashed)[0].rpartition("/")[0]
    for key in (f"{prefix}/", f"{prefix}/.DS_Store", f"{prefix}/00000001.bak", prefix.replace("journal", "late/")):
        crashed.put_object(key, b"")
    crashed.put_object(prefix.replace("journal", "late/truncated"), b"{")

    resolve_as_advised(crashed, effects, apply(crashed, succeeds=False))
    apply(crashed)

    assert effects.writes() == ["create a", "create b", "create c"]


@pytest.fixture
def checkpointed(workspace, effects):
    """Yield a running apply that has stored a and b while c is held, and the states from before it, oldest first."""
    states = []
    for size in ("1", "2"):
        save_plan(workspace, restapi_object("old", size=size))
        apply(workspace)
        states.append(workspace.stored(KEY))
    effects.reset(effects.objects)
    save_plan(workspace, restapi_object("old", size="2") + LINEAR_CHAIN)
    workspace.environment["TF_STATE_PERSIST_INTERVAL"] = "0.1"
    effects.delay("create b", 2)
    effects.hold("create c")
    with applying(workspace) as process:
        del workspace.environment["TF_STATE_PERSIST_INTERVAL"]  # `tofu` accepts no value below 20.
        effects.wait_for("create c")
        wait_until(lambda: "b-1" in list_stored_ids(workspace), "a checkpoint")
        wait_until(lambda: b'"stored"' in b"".join(map(workspace.stored, list_journal_keys(workspace))), "its record")
        yield process, states


@pytest.mark.parametrize("change", ["rolled back", "rolled back further", "deleted"])
def test_results_return_to_a_state_that_lost_them_during_the_run(workspace, effects, checkpointed, change):
    process, states = checkpointed
    if change == "deleted":
        workspace.delete_object(KEY)
    else:
        workspace.put_object(KEY, states[change == "rolled back"])
    effects.heal()
    output = process.communicate()[0]

    assert (process.returncode == 0) is (change == "rolled back")
    if process.returncode:
        assert "before `airflow-tofu recover PLAN` has stored them" in output
        workspace.plan("-lock=false", out="other.tfplan")
        if change == "deleted":
            assert "was deleted while plan" in apply(workspace, plan="other.tfplan", succeeds=False)
        command(workspace, "recover")
    assert list_stored_ids(workspace) == ["a-1", "b-1", "c-1", "old-1"]
    assert_tofu_creates_no_duplicate(workspace, effects)


def test_object_that_a_newer_state_lacks_is_in_doubt(workspace, effects, checkpointed):
    process, states = checkpointed
    process.send_signal(signal.SIGKILL)
    effects.heal()
    workspace.put_object(KEY, json.dumps(json.loads(states[1]) | {"serial": 100}))

    output = command(workspace, "recover")

    assert "holds every recorded result" not in output
    assert 'the id "a-1"' in output
    workspace.plan(out="new.tfplan")
    assert "holds every recorded result" not in command(workspace, "recover", plan="new.tfplan")
    assert "restapi_object.a is in doubt" in apply(workspace, plan="new.tfplan", succeeds=False)
    for name in "abc":
        command(workspace, "resolve", f"restapi_object.{name}", "--import", f"/objects/{name}-1")
    assert_tofu_creates_no_duplicate(workspace, effects)


def test_recover_lists_objects_that_state_lost_after_the_run(workspace, effects):
    save_plan(workspace, restapi_object("a"))
    apply(workspace)
    assert "State holds every recorded result" in command(workspace, "recover")
    workspace.delete_object(KEY)

    output = command(workspace, "recover")

    assert "holds every recorded result" not in output
    assert "restapi_object.a: this plan created it with the id a-1, and state no longer holds it" in output
    assert workspace.state() is None
    for refusal in (output, apply(workspace, succeeds=False)):
        assert "Make a new plan" not in refusal
        assert "restore it" in refusal


def test_moves_need_no_extra_state_write_and_are_replayed_without_the_plan(tmp_path, minio, effects):
    with Relay(minio) as relay:
        backend = {"endpoints": {"s3": relay.endpoint}}
        workspace = Workspace(tmp_path, minio, environment=effects.environment(), backend=backend)
        save_plan(workspace, restapi_object("old", size="1"))
        apply(workspace)
        workspace.plan(out="other.tfplan")
        moved = "moved {\n  from = restapi_object.old\n  to = restapi_object.new\n}\n"
        new = restapi_object("new", name='"old"', size="2")
        save_plan(workspace, moved + new + restapi_object("a", parent="restapi_object.new.api_data.token"))
        relay.requests.clear()
        kill_during(workspace, effects, "create a")

        command(workspace, "recover", plan="other.tfplan")

        assert sum(request.writes(KEY) for request in relay.requests) == 1
        assert stored_addresses(workspace) == ["restapi_object.new"]
        assert workspace.planned_changes() == [("restapi_object.a", "create")]


def test_truncated_first_record_is_not_mistaken_for_a_wrong_key(workspace, effects):
    workspace.environment["TF_ENCRYPTION"] = STATE_ENCRYPTION
    save_plan(workspace, restapi_object("a"))
    kill_during(workspace, effects, "create a")
    keys = list_journal_keys(workspace)
    workspace.environment["TF_ENCRYPTION"] = STATE_ENCRYPTION.replace("correct", "wrong")
    assert "No configured key decrypts it" in command(workspace, "recover", succeeds=False)
    workspace.environment["TF_ENCRYPTION"] = STATE_ENCRYPTION
    for key in keys:
        workspace.put_object(key, workspace.stored(key)[:-9])

    assert "restapi_object.a is in doubt" in command(workspace, "recover")

    command(workspace, "resolve", "restapi_object.a", "--import", "/objects/a-1")
    assert workspace.is_converged()


@pytest.mark.parametrize("is_recovered", [False, True])
def test_deleted_last_records_are_detected_by_the_lease(workspace, effects, is_recovered):
    save_plan(workspace, LINEAR_CHAIN)
    workspace.environment |= SHORT_LEASE
    effects.hold("create c")
    with applying(workspace):
        effects.wait_for("create c")
        for _ in range(2):  # The first may have been in flight before the last record.
            wait_until(partial(lambda old: workspace.stored(LEASE_KEY) != old, workspace.stored(LEASE_KEY)), "renewal")
    effects.heal()
    if is_recovered:
        command(workspace, "recover")
    first_deleted = find_record(workspace, "intent", "c")
    for key in list_journal_keys(workspace):
        if key >= first_deleted:
            workspace.delete_object(key)
    assert status(workspace)["in_doubt"] == ["create restapi_object.c"]

    output = apply(workspace, succeeds=False)

    assert resolve_as_advised(workspace, effects, output) == ["restapi_object.c"]
    assert "is in doubt" not in command(workspace, "recover")
    assert_tofu_creates_no_duplicate(workspace, effects)


def test_deleted_state_does_not_block_for_ever_without_the_plan(workspace, effects, checkpointed):
    checkpointed[0].kill()
    effects.heal()
    workspace.delete_object(KEY)
    workspace.plan("-lock=false")

    output = command(workspace, "recover", succeeds=False)

    workspace.run(*re.findall(r"`(tofu [^`]+)`", output)[0].split(), "-auto-approve")
    command(workspace, "recover")
    assert (list_stored_ids(workspace), workspace.is_locked()) == (["a-1", "b-1"], False)
