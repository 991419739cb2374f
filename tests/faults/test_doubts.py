"""What is done about calls whose outcome nobody knows."""

import json
import signal
from pathlib import Path

import psutil
import pytest

from airflow_tofu.engine.doubts import was_cut_off
from tests.engine.test_resuming import CHAIN
from tests.support.airflow import wait_until
from tests.support.command import apply, applying, command, kill_during, read_until, save_plan, status, stored_addresses
from tests.support.effects import restapi_object

B = "restapi_object.b"


@pytest.fixture
def crashed(workspace, effects):
    """b exists, but its result was never recorded."""
    save_plan(workspace, CHAIN)
    kill_during(workspace, effects, "create b")
    return workspace


def test_twenty_results_survive_a_kill_which_leaves_no_process_or_folder(workspace, effects):
    many = restapi_object("many", "count = 20", name='"many${count.index}"')
    save_plan(workspace, many + restapi_object("slow", "depends_on = [restapi_object.many]"))
    effects.hold("create slow")
    with applying(workspace) as process:
        effects.wait_for("create slow")
        children = psutil.Process(process.pid).children(recursive=True)
        sockets = [Path(each.laddr) for child in children for each in child.net_connections("unix") if each.laddr]
        process.kill()
    assert children
    assert sockets
    wait_until(
        lambda: all(not each.is_running() or each.status() == "zombie" for each in children), "the providers to end"
    )
    wait_until(lambda: not any(socket.parent.exists() for socket in sockets), "their folders to go")

    before = status(workspace)
    assert (len(before["done"]), before["in_doubt"], before["needs_recovery"]) == (
        20,
        ["create restapi_object.slow"],
        True,
    )
    assert "whose runner has died" in before["lock"]

    output = command(workspace, "recover")

    assert "restapi_object.slow is in doubt" in output
    assert len(workspace.state()["resources"][0]["instances"]) == 20
    assert workspace.planned_changes() == [("restapi_object.slow", "create")]
    assert len(effects.writes()) == 21


def test_a_create_in_doubt_is_never_retried_blindly_and_can_be_imported(crashed, effects):
    output = apply(crashed, succeeds=False)
    assert 'Look for an object made since then with path "/objects"' in output
    assert f"airflow-tofu resolve PLAN {B} --import ID" in output
    assert "resumes it" not in output

    command(crashed, "resolve", B, "--import", "/objects/b-9", succeeds=False)
    assert "already holds that object" in command(crashed, "resolve", B, "--import", "/objects/a-1", succeeds=False)
    assert f"These are: {B}" in command(crashed, "resolve", "restapi_object.c", "--retry", succeeds=False)
    assert status(crashed)["in_doubt"] == [f"create {B}"]

    command(crashed, "resolve", B, "--import", "/objects/b-1")
    assert B in stored_addresses(crashed)
    apply(crashed)

    assert sorted(effects.writes()) == ["create a", "create aside", "create b", "create c"]
    assert effects.objects["c-1"]["parent"] == "b-1"
    assert crashed.is_converged()


def test_a_retry_is_allowed_once(crashed, effects):
    del effects.objects["b-1"]
    command(crashed, "resolve", B, "--retry")
    kill_during(crashed, effects, "create b")

    assert "in doubt" in apply(crashed, succeeds=False)
    assert effects.count("create b") == 2


@pytest.mark.parametrize("plan", ["saved.tfplan", "later.tfplan"])
def test_a_doubt_blocks_its_address_in_later_plans_and_either_plan_settles_it(crashed, effects, plan):
    command(crashed, "recover")
    crashed.write({"more.tf": restapi_object("more")})
    crashed.plan(out="later.tfplan")

    assert f"create {B}: {B} is in doubt" in apply(crashed, plan="later.tfplan", succeeds=False)
    assert (effects.count("create b"), effects.count("create more")) == (1, 1)

    command(crashed, "resolve", B, "--import", "/objects/b-1", plan=plan)
    crashed.plan(out="last.tfplan")
    apply(crashed, plan="last.tfplan")
    assert effects.count("create b") == 1
    assert crashed.is_converged()


def test_a_provider_that_crashes_in_a_create_leaves_a_doubt(workspace, effects):
    save_plan(workspace, CHAIN)
    effects.hold("create b")
    with applying(workspace, "--parallelism", "1") as process:
        effects.wait_for("create b")
        (provider,) = (child for child in psutil.Process(process.pid).children() if "restapi" in child.cmdline()[0])
        provider.send_signal(signal.SIGKILL)
        output = process.communicate()[0]

    assert "gave no reply to ApplyResourceChange" in output
    assert not workspace.is_locked()
    assert "in doubt" in apply(workspace, succeeds=False)
    assert effects.count("create b") == 1


@pytest.mark.parametrize("cause", ["its own timeout", "a second interrupt"])
def test_a_provider_that_stops_waiting_for_a_create_leaves_a_doubt(workspace, effects, cause):
    save_plan(workspace, restapi_object("a"))
    workspace.environment["REST_API_TIMEOUT"] = "5"
    effects.hold("create a")
    with applying(workspace) as process:
        effects.wait_for("create a")
        for said in ("Stopping once", "Asking the providers") if cause == "a second interrupt" else ():
            process.send_signal(signal.SIGINT)
            read_until(process, said)
        assert "in doubt" in process.stdout.read()
    effects.heal()

    assert "in doubt" in apply(workspace, succeeds=False)
    assert list(effects.objects) == ["a-1"]


@pytest.mark.parametrize(
    ("error", "is_doubt"),
    [
        ('request send failed, Post "https://ec2.test/": read tcp 10.0.0.1:1->10.0.0.2:443: i/o timeout', True),
        ('request send failed, Post "https://ec2.test/": EOF', True),
        ("https response error StatusCode: 504, RequestID: 1", True),
        ('request send failed, Post "https://ec2.test/": dial tcp 10.0.0.2:443: i/o timeout', False),
        ("dial tcp 127.0.0.1:1: connect: connection refused", False),
        ("https response error StatusCode: 503, api error Unavailable", False),
    ],
)
def test_only_a_request_that_was_sent_and_not_answered_is_a_doubt(error, is_doubt):
    assert was_cut_off(error, is_interrupted=False) is is_doubt


def test_a_late_result_answers_only_its_own_call(workspace, effects, tmp_path):
    save_plan(workspace, restapi_object("a"))
    effects.fail("create a", times=1)
    apply(workspace, succeeds=False)
    kill_during(workspace, effects, "create a")
    records = [json.loads(workspace.stored(key)) for key in workspace.stored_keys() if "/journal/" in key]
    older = [entry for record in records for entry in record["entries"] if entry.get("outcome") == "failed"]
    file = tmp_path / "state/airflow-tofu/unsaved" / status(workspace)["plan_id"] / f"{records[-1]['writer']}.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(records[-1] | {"entries": older}))

    assert "in doubt" in apply(workspace, succeeds=False)
    assert (len(older), list(effects.objects), file.exists()) == (1, ["a-1"], False)


def test_a_provisioner_ends_with_its_runner(workspace):
    save_plan(workspace, restapi_object("a", 'provisioner "local-exec" { command = "echo began; exec sleep 600" }'))
    with applying(workspace) as process:
        read_until(process, ": began")
        (sleeper,) = (
            each for each in psutil.Process(process.pid).children() if "sleep 600" in " ".join(each.cmdline())
        )
    wait_until(lambda: not sleeper.is_running() or sleeper.status() == "zombie", "the provisioner to end")


def test_an_unanswered_update_and_destroy_are_settled_by_reading(workspace, effects):
    save_plan(workspace, restapi_object("a", size="1") + restapi_object("b"))
    apply(workspace)
    save_plan(workspace, restapi_object("a", size="2"))
    kill_during(workspace, effects, "update a", "destroy b")

    apply(workspace)

    assert effects.count("destroy b") == 1
    assert [item["size"] for item in effects.objects.values()] == [2]
    assert workspace.is_converged()


def test_an_interrupted_provisioner_runs_again_only_when_allowed_and_keeps_its_object(workspace, effects):
    script = "echo ran >> log; [ -e second ] || { touch second; kill -9 $PPID; }"
    save_plan(workspace, restapi_object("a", f'provisioner "local-exec" {{ command = "{script}" }}'))
    assert workspace.run("airflow-tofu", "apply", "saved.tfplan", check=False).returncode == -signal.SIGKILL

    assert "its provisioners were started" in apply(workspace, succeeds=False)
    assert workspace.planned_changes() == [("restapi_object.a", "replace")]
    assert "Use `--retry`" in command(workspace, "resolve", "restapi_object.a", "--import", "x", succeeds=False)
    command(workspace, "resolve", "restapi_object.a", "--retry")
    apply(workspace)

    assert ((workspace.path / "log").read_text(), effects.writes()) == ("ran\nran\n", ["create a"])
    assert workspace.is_converged()


def test_old_records_are_removed_but_never_an_open_doubt(crashed, effects):
    command(crashed, "recover")
    crashed.write({"more.tf": restapi_object("more")})
    crashed.plan("-target=restapi_object.more", out="second.tfplan")
    apply(crashed, plan="second.tfplan")
    crashed.plan("-refresh-only", out="third.tfplan")
    ids = [status(crashed, plan=f"{name}.tfplan")["plan_id"] for name in ("saved", "second", "third")]

    def kept():
        return [any(f"/records/{each}/" in key for key in crashed.stored_keys()) for each in ids]

    assert kept() == [True, True, False]
    crashed.environment["AIRFLOW_TOFU_RETENTION_DAYS"] = "1e-9"
    assert f"{B} is in doubt" in apply(crashed, plan="third.tfplan")
    assert kept() == [True, False, True]
    assert "stale" in apply(crashed, plan="second.tfplan", succeeds=False)
