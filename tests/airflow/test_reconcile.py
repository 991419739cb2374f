"""Stacks reconciled by a real scheduler, DAG processor and API server, with no triggerer."""

import json

import pytest

from tests.support.airflow import Airflow
from tests.support.browser import browser
from tests.support.effects import INJECTED_FAILURE, restapi_object
from tests.support.examples import install_stacks
from tests.support.stacks import (
    answer,
    errors_in,
    events_of,
    nth_run,
    outcome_of,
    plan_dag_of,
    plan_run_of,
    request_of,
    set_paused,
    wait_for_task,
)

pytestmark = pytest.mark.slow

PASSWORD = "hunter2-correct-horse"
DAG_FILE = """
import pendulum
from airflow_tofu import Approval, Guards, Stack, reconcile_dag

def policy(changes, plan):
    return "13 is unlucky." if plan["variables"]["size"]["value"] == 13 else None

def crash_before_reporting_failure(context):
    ti = context["ti"]
    if (ti.dag_id, ti.task_id, ti.try_number, context["dag_run"].run_type) == ("app", "apply", 1, "scheduled"):
        if ti.get_dr_count("app__" + ti.xcom_pull(task_ids="plan")["plan_id"], states=["failed"]):
            raise ConnectionError

stack = Stack({name!r}, working_dir={path!r}, env={env!r}, variables={variables!r})
reconcile_dag(stack, is_paused_upon_creation=False, guards=Guards(policy=policy), {options})
"""
SERVICE = (
    'variable "password" { sensitive = true }\nvariable "size" { default = 1 }\n'
    + restapi_object("a", password="var.password")
    + restapi_object("b", parent="restapi_object.a.id", size="var.size").replace(
        "ignore_server_additions = true", 'ignore_changes_to = ["id", "revision", "token"]'
    )
    + 'output "size" { value = var.size }\noutput "password" {\n value = var.password\n sensitive = true\n}\n'
)


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    with Airflow(tmp_path_factory.mktemp("airflow"), needs_login=True) as airflow:
        yield airflow


def declare(airflow, name, workspace, options, **variables):
    env = {name: value for name, value in workspace.environment.items() if name.startswith("REST_")}
    source = DAG_FILE.format(name=name, path=str(workspace.path), env=env, variables=variables, options=options)
    (airflow.dags / f"{name}.py").write_text(source)


def published_dags(airflow, stack):
    plans = json.loads(airflow.api("GET", f"variables/tofu.{stack}.plans")["value"])["plans"]
    return [f"{stack}__{plan['manifest']['plan_id']}" for plan in plans]


def test_the_examples_from_first_apply_to_approval(airflow, minio, tmp_path):
    install_stacks(airflow.dags, minio, tmp_path)
    set_paused(airflow, "website", False)
    first = nth_run(airflow, "website", 1)
    assert outcome_of(first) == ("success", "applied"), errors_in(first)
    assert first.states() == {
        **dict.fromkeys(["plan", "apply", "confirm", "audit"], "success"),
        **dict.fromkeys(["drift", "announce", "approve"], "skipped"),
    }
    release = events_of(airflow, "tofu/website")[0]["outputs"]["release"]
    about = tmp_path / "website" / "about.html"
    assert release in about.read_text()
    assert not list((airflow.dags / "infra").rglob(".terraform*"))

    assert outcome_of(airflow.trigger("website")) == ("success", "no changes")
    assert published_dags(airflow, "website") == [plan_dag_of(first)]
    assert len(events_of(airflow, "tofu/website")) == 1

    about.unlink()
    set_paused(airflow, "website_watch", False)
    watch = nth_run(airflow, "website_watch", 1)
    assert outcome_of(watch) == ("success", "drift found")
    assert "Notification: website_watch has drifted: local_file.page[" in watch.log("drift")
    assert not about.exists()
    restoring = airflow.trigger("website")
    assert outcome_of(restoring) == ("success", "applied")
    assert release in about.read_text()
    drifted = [{"address": 'local_file.page["about"]', "kind": "deleted"}]
    assert [event["objects"] for event in events_of(airflow, "tofu/website/drift")] == [drifted]

    rejected = airflow.trigger("website", variables={"pages": ["index"]})
    assert "1 to destroy" in request_of(rejected)["subject"]
    answer(rejected, "Reject")
    assert outcome_of(rejected) == ("failed", "rejected")
    rejected.mark("apply", "success")
    airflow.wait(lambda: rejected.states()["confirm"] == "failed", "the confirming plan")
    rejected.wait()  # A clear is lost if the scheduler is ending the run at that moment.
    rejected.clear("audit")
    assert outcome_of(rejected) == ("failed", "rejected")
    direct = airflow.trigger(plan_dag_of(rejected))
    assert direct.wait() == "failed"
    assert "was rejected by" in direct.log("lock")
    assert about.exists()

    with browser(airflow) as page:
        page.goto(f"{airflow.url}/dags/website")
        page.get_by_test_id("trigger-dag-button").click()
        page.get_by_text("Narrow or adjust the plan").click()
        page.locator("#element_replace").fill("random_pet.release")
        page.get_by_test_id("trigger-dag-submit").click()
        approved = nth_run(airflow, "website", 5)
        assert "forces replacement" in request_of(approved)["body"]
        page.goto(f"{approved.url}/tasks/approve/required_actions")
        page.get_by_text("Apply to website: 3 to replace?").first.wait_for()
        page.goto(f"{approved.url}/plugin/tofu-plan")
        page.frame_locator("iframe").get_by_text("Waiting for approval").wait_for()
        page.go_back()
        page.get_by_role("button", name="Approve", exact=True).click()
        wait_for_task(approved, "approve", "success")
    assert outcome_of(approved) == ("success", "applied")
    assert approved.xcom("audit")["approver"]
    assert release not in about.read_text()
    assert published_dags(airflow, "website") == [plan_dag_of(approved), plan_dag_of(rejected)]

    for name in ("service", "network", "data_job"):
        set_paused(airflow, name, False)
    job = airflow.trigger("data_job")
    assert outcome_of(nth_run(airflow, "service", 1)) == ("success", "applied")
    assert (tmp_path / "hosts.txt").read_text() == "10.0.0.10\n10.0.1.10"
    assert (job.wait(), job.xcom("add_up"), job.states()["remove"]) == ("success", 12, "success")
    assert not (tmp_path / "dataset.txt").exists()
    for file in airflow.dags.glob("*.py"):
        file.unlink()


def test_a_failed_plan_is_resumed_or_superseded(airflow, workspace, effects, minio):
    workspace.write({"main.tf": SERVICE})
    airflow.api("POST", "connections", {"connection_id": "db", "conn_type": "generic", "password": PASSWORD})
    options = 'confirm=False, max_tasks=4, approval=Approval(timeout=pendulum.duration(seconds=20)), schedule="@once"'
    options += ', default_args={"pre_execute": crash_before_reporting_failure}'
    effects.fail("create b")
    declare(airflow, "app", workspace, options, password="{{ conn.db.password }}")
    airflow.wait_for_dag("app")
    failed = nth_run(airflow, "app", 1)
    assert outcome_of(failed) == ("failed", "failed")
    assert "failed at create restapi_object.b" in failed.log("apply")
    assert INJECTED_FAILURE in plan_run_of(failed).log()
    assert events_of(airflow, "tofu/app") == []

    # The automatic retry of `apply` did not restart the failed run, but a clear does.
    assert failed.tasks()["apply"]["try_number"] > 1
    assert effects.count("create b") == 1
    failed.clear("apply", downstream=True)
    assert outcome_of(failed) == ("failed", "failed")
    assert effects.count("create b") == 2

    # One switch stops the plans too. Once it is on again, the cleared run finishes, and only then is the asset emitted.
    effects.heal()
    set_paused(airflow, "app", True)
    plan_run_of(failed).clear(only_failed=True)
    airflow.wait(lambda: "up_for_reschedule" in plan_run_of(failed).states().values(), "a task to wait")
    assert effects.writes() == ["create a"]
    set_paused(airflow, "app", False)
    assert plan_run_of(failed).wait() == "success"
    assert effects.writes() == ["create a", "create b"]
    assert [event["outputs"] for event in events_of(airflow, "tofu/app")] == [{"size": 1}]

    # The old plan has changed nothing, so state alone would let it go on.
    effects.fail("update b")
    old = airflow.trigger("app", variables={"size": 2})
    assert outcome_of(old) == ("failed", "failed")
    effects.heal()
    plan_run_of(old).mark_run("success")
    destroy = airflow.trigger("app", action="destroy")
    request_of(destroy)
    plan_run_of(old).clear()
    destroy.mark("approve", "success")
    assert outcome_of(destroy) == ("failed", "not approved")
    assert "has not been approved" in plan_run_of(destroy).log("lock")
    assert plan_run_of(old).wait() == "failed"
    assert "is superseded by a newer plan" in plan_run_of(old).log()

    destroy.clear("approve", downstream=True)
    request_of(destroy)
    assert outcome_of(destroy) == ("failed", "expired")
    assert effects.writes() == ["create a", "create b"]

    effects.put("b", parent="elsewhere")
    refused, typed = (airflow.trigger("app", variables=given) for given in ({"size": 13}, {"password": "typed"}))
    assert outcome_of(refused) == ("failed", "refused")
    assert refused.states()["drift"] == "success"
    assert "refused by the guards of app. 13 is unlucky." in refused.log("plan")
    assert outcome_of(typed) == ("failed", "failed")
    assert "is sensitive, and Airflow has now stored" in typed.log("plan")

    workspace.init()
    plan = workspace.plan("-var=size=3", f"-var=password={PASSWORD}").read_bytes()
    minio.client("s3").put_object(Bucket=workspace.bucket, Key="ci/app.tfplan", Body=plan)
    lock = {"Bucket": workspace.bucket, "Key": f"{workspace.state_key}.tflock"}
    minio.client("s3").put_object(**lock, Body=b'{"ID": "theirs", "Who": "a colleague"}')
    saved = airflow.trigger("app", saved_plan=f"s3://{workspace.bucket}/ci/app.tfplan")
    wait_for_task(saved, "plan", "up_for_reschedule")
    assert "a colleague" in saved.log("plan")
    minio.client("s3").delete_object(**lock)
    assert outcome_of(saved) == ("success", "applied")
    assert workspace.is_converged("-var=size=3", f"-var=password={PASSWORD}")

    declare(airflow, "twin", workspace, 'approval="never"', password="{{ conn.db.password }}", size=4)
    assert "The stack `app` uses this state too" in request_of(airflow.trigger("twin"))["body"]
    assert airflow.files_holding(PASSWORD) == []
    for name in ("app", "twin"):
        (airflow.dags / f"{name}.py").unlink()
