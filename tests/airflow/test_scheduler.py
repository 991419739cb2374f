"""Plans applied by a real scheduler, DAG processor and API server. The tests share them, since they start slowly."""

import json
import shutil
import uuid
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from airflow_tofu.plan.identity import plan_digest, plan_id
from tests.support import toolchain
from tests.support.airflow import Airflow, runners, wait_until
from tests.support.browser import browser
from tests.support.differential import Outcome, load_case, run_case
from tests.support.effects import INJECTED_FAILURE, restapi_object
from tests.support.examples import plan_example
from tests.support.toolchain import ACCESS_KEY, REGION, SECRET_KEY
from tests.support.workspace import Workspace

pytestmark = pytest.mark.slow

PREAMBLE = """
from datetime import timedelta
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG
from airflow_tofu import plan_dag, plan_task_group
ONE_RETRY = {"retries": 1, "retry_delay": timedelta(0)}
"""
# b follows a, c follows b, and d follows nothing.
CHAIN = (
    restapi_object("a")
    + restapi_object("b", parent="restapi_object.a.id")
    + restapi_object("c", parent="restapi_object.b.id")
    + restapi_object("d")
    + 'output "c" { value = restapi_object.c.id }\n'
)
VPC = """
variable "subnets" { type = map(number) }

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Subnets = length(var.subnets) }
}
resource "aws_internet_gateway" "main" { vpc_id = aws_vpc.main.id }
resource "aws_route_table" "main" { vpc_id = aws_vpc.main.id }
resource "aws_route" "out" {
  route_table_id         = aws_route_table.main.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.main.id
}
resource "aws_subnet" "main" {
  for_each   = var.subnets
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, each.value)
}
resource "aws_route_table_association" "main" {
  for_each       = aws_subnet.main
  subnet_id      = each.value.id
  route_table_id = aws_route_table.main.id
}
"""


@pytest.fixture(scope="module")
def shared_airflow(tmp_path_factory):
    environment = toolchain.environment() | {
        "AIRFLOW__CORE__EXECUTOR": "LocalExecutor,container:container_executor.ContainerExecutor"
    }
    home = tmp_path_factory.mktemp("airflow")
    (home / "config").mkdir()  # Airflow adds this directory to sys.path.
    shutil.copy(Path(toolchain.__file__).with_name("container_executor.py"), home / "config")
    with Airflow(home, environment, prefix="/some/prefix", needs_login=True) as airflow:
        yield airflow


@pytest.fixture
def airflow(shared_airflow):
    yield shared_airflow
    for file in shared_airflow.dags.glob("*.py"):
        file.unlink()
    wait_until(lambda: not runners(shared_airflow.temporary), "every runner to exit")
    assert not list(shared_airflow.temporary.glob("airflow-tofu-*"))


@pytest.fixture
def name():
    return f"stack_{uuid.uuid4().hex[:8]}"


def arguments(workspace, env=None):
    """Those of a factory, as source text."""
    if env is None:
        env = {name: value for name, value in workspace.environment.items() if name.startswith(("REST_", "TF_VAR_"))}
    return f"plan={str(workspace.path / 'saved.tfplan')!r}, working_dir={str(workspace.path)!r}, env={env!r}"


def publish(airflow, name, workspace, options="", env=None):
    """Writes a DAG file for the workspace's saved plan, and returns the DAG's id once Airflow knows it."""
    (airflow.dags / f"{name}.py").write_text(f"{PREAMBLE}plan_dag({name!r}, {arguments(workspace, env)}, {options})")
    dag_id = f"{name}__{plan_id(plan_digest((workspace.path / 'saved.tfplan').read_bytes()))}"
    airflow.wait_for_dag(dag_id)
    return dag_id


def save_plan(workspace, source, *plan_arguments):
    workspace.write({"main.tf": source})
    workspace.init()
    workspace.plan(*plan_arguments)


def as_template(airflow, value):
    """Stores a secret as users would, in a Variable, which Airflow encrypts."""
    key = f"v{uuid.uuid4().hex}"
    airflow.api("POST", "variables", {"key": key, "value": value})
    return f"{{{{ var.value.{key} }}}}"


def task_for(run, label):
    (task,) = (task for task in run.tasks().values() if task["task_display_name"] == f"restapi_object.{label}")
    return task


def not_green(run):
    return {task["task_display_name"]: task["state"] for task in run.tasks().values() if task["state"] != "success"}


def test_a_failed_change_is_cleared_and_the_same_plan_finishes(airflow, name, workspace, effects):
    token, password = "planted-ephemeral-token", "planted-sensitive-password"
    secrets = """
    variable "token" {
      type      = string
      ephemeral = true
    }
    variable "password" { sensitive = true }
    provider "restapi" { bearer_token = var.token }
    resource "terraform_data" "copy" { input = var.password }
    output "awkward" { value = { __id__ = 1 } }
    output "password" {
      value     = var.password
      sensitive = true
    }
    """
    save_plan(workspace, CHAIN + secrets, "-var", "token=for-planning", "-var", f"password={password}")
    options = f"variables={{'token': {as_template(airflow, token)!r}}}, default_args=ONE_RETRY"
    fetched = "planted-in-the-environment"
    env = effects.environment() | {"PLAIN_NAME": as_template(airflow, fetched)}
    effects.fail("create b", message=f"{INJECTED_FAILURE} quoting {token}, {fetched} and {password}")
    run = airflow.trigger(publish(airflow, name, workspace, options, env))

    assert run.wait() == "failed"
    assert not_green(run) == {"restapi_object.b": "failed", "restapi_object.c": "upstream_failed", "commit": "failed"}
    failed = task_for(run, "b")
    assert (failed["try_number"], run.tasks()["commit"]["try_number"]) == (2, 1)
    assert "quoting" in run.log(failed["task_id"])
    assert "restapi_object.c" in run.log("commit")
    assert sorted(resource["name"] for resource in workspace.state()["resources"]) == ["a", "copy", "d"]
    assert not workspace.is_locked()

    # A newer plan in the same file strands nothing.
    effects.heal()
    workspace.plan("-var", "token=for-planning", "-var", f"password={password}")
    newer = publish(airflow, name, workspace, options, env)
    run.clear(failed["task_id"], downstream=True)

    assert run.wait() == "success"
    assert not_green(run) == {}
    assert sorted(effects.writes()) == ["create a", "create b", "create c", "create d"]
    assert {effect.bearer_token for effect in effects.effects if effect.action == "create"} == {token}
    (result,) = run.xcom(failed["task_id"])
    assert (result["address"], result["action"], result["id"]) == ("restapi_object.b", "create", "b-1")
    assert (run.xcom("commit", "outputs"), run.xcom("commit", "sensitive_outputs")) == ({"c": "c-1"}, ["password"])
    assert workspace.is_converged("-var", "token=for-planning", "-var", f"password={password}")

    # That newer plan is stale now, which no retry can mend.
    stale = airflow.trigger(newer)
    assert stale.wait() == "failed"
    assert (stale.tasks()["lock"]["state"], stale.tasks()["lock"]["try_number"]) == ("failed", 1)
    assert len(effects.writes()) == 4

    # Nor can an old run be replayed over what has happened since.
    workspace.tofu("state", "rm", "restapi_object.d")
    run.clear()
    assert run.wait() == "failed"
    assert "superseded" in run.log("lock")
    assert len(effects.writes()) == 4

    assert airflow.files_holding("restapi_object.b")
    assert airflow.files_holding(token) == airflow.files_holding(password) == airflow.files_holding(fetched) == []
    assert not any(token.encode() in workspace.stored(key) for key in workspace.stored_keys())


def test_every_kind_of_clear_resumes_a_task_group(airflow, name, workspace, effects):
    save_plan(workspace, CHAIN)
    command = "echo {{ ti.xcom_pull('net.commit', key='outputs').c }}"
    (airflow.dags / f"{name}.py").write_text(f"""{PREAMBLE}
with DAG({name!r}, is_paused_upon_creation=False):
    plan_task_group("net", {arguments(workspace)}) >> BashOperator(task_id="after", bash_command={command!r})
""")
    effects.fail("create b")
    run = airflow.trigger(name)
    assert run.wait() == "failed"
    assert run.states()["after"] == "upstream_failed"

    # "Only failed" leaves out the lock task, and the state is unlocked all the same.
    run.clear(only_failed=True)
    assert run.wait() == "failed"
    assert (effects.count("create b"), workspace.is_locked()) == (2, False)

    # Alone, with the lock and the commit that Airflow adds. What is downstream stays undone, so the run stays red.
    effects.heal()
    run.clear(task_for(run, "b")["task_id"])
    assert run.wait() == "failed"
    assert (task_for(run, "b")["state"], task_for(run, "c")["state"]) == ("success", "upstream_failed")
    assert run.states()["after"] == "upstream_failed"
    assert not workspace.is_locked()

    # Neither the lock nor the provider's opening runs again.
    run.clear(only_failed=True)
    assert run.wait() == "success"
    assert not_green(run) == {}
    assert run.tasks()["net.lock"]["try_number"] == 2
    assert sorted(effects.writes()) == ["create a", "create b", "create c", "create d"]
    assert run.xcom("after") == "c-1"

    run.clear()
    assert run.wait() == "success"
    assert run.xcom(task_for(run, "a")["task_id"])[0]["outcome"] == "already applied"
    assert len(effects.writes()) == 4
    assert workspace.is_converged()


def test_the_plan_page_follows_a_run_and_is_shown_only_to_its_readers(
    airflow, name, workspace, effects, tmp_path, minio
):
    odd = """
    resource "terraform_data" "odd" {
      for_each = toset(["<img src=x>"])
      input    = ["<img src=y>", sensitive("planted-in-a-list")]
    }
    """
    save_plan(workspace, restapi_object("a") + odd)
    stale = Workspace(tmp_path / "stale", minio)
    save_plan(stale, 'resource "terraform_data" "b" {}')
    stale.tofu("apply", "-auto-approve")
    connection = {"connection_id": name, "conn_type": "aws", "login": ACCESS_KEY, "password": SECRET_KEY}
    airflow.api("POST", "connections", connection)
    (airflow.dags / f"{name}.py").write_text(f"""{PREAMBLE}
with DAG({name!r}, is_paused_upon_creation=False):
    plan_task_group("net", {arguments(workspace)}, aws_conn_id={name!r})
    plan_task_group("old", {arguments(stale)})
""")
    effects.hold("create a")
    effects.fail("create a", message="<img src=z>")
    run = airflow.trigger(name)
    effects.wait_for("create a", timeout=300)

    with browser(airflow, theme="dark") as page:
        page.goto(run.url)
        page.get_by_role("link", name="Plan", exact=True).click()
        plan = page.frame_locator("iframe")
        plan.get_by_role("button", name="old").click()
        plan.get_by_text("old.lock failed before it could apply anything").wait_for()
        plan.get_by_role("button", name="net").click()
        plan.locator(".state.running").wait_for()
        effects.release("create a")
        plan.get_by_text("Stopped, 1 of 2 done").wait_for()
        failed, done = plan.locator(".row").all_inner_texts()
        assert "restapi_object.a" in failed
        assert "img src=z" in failed
        assert all(text in done for text in ('odd["<img src=x>"]', '"<img src=y>"', "(sensitive value)"))
        assert (plan.locator("img").count(), plan.locator("html").get_attribute("data-theme")) == (0, "dark")

    assert run.wait() == "failed"
    (task,) = (task_id for task_id in run.tasks() if "terraform_data.odd" in task_id)
    said = [json.loads(line)["event"] for line in run.log(task).splitlines()]
    diff, _, result = (line for line in said if "terraform_data.odd[" in line)
    assert diff.startswith('Plan: create terraform_data.odd["<img src=x>"]\n  + input[0] = "<img src=y>"')
    assert ": done: " in result
    assert run.links(task)["Plan"].startswith(f"{run.url}/plugin/tofu-plan?task=net.create.")
    assert airflow.files_holding("planted-in-a-list") == []

    def get(route, token=airflow.token, dag_id=name):
        url, query = f"{airflow.url}/tofu/dags/{dag_id}/{route}", {"run_id": run.run_id, "task": "net.lock"}
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.get(url, params=query, headers=headers, trust_env=False, timeout=60)

    for route in ("page", "run", "review", "progress"):
        answers = [get(route, token) for token in (airflow.token, None, airflow.log_in("guest"))]
        assert [answer.status_code for answer in answers] == [200, 401, 403]
        assert "planted" not in answers[0].text
    assert not any(get("review", dag_id=other).is_success for other in ("another", "~"))
    notice = run.xcom("net.lock", "plan_page")
    run.set_xcom("net.lock", notice | {"offer": notice["offer"].replace(name, "another")}, "plan_page")
    assert "is not signed" in get("review").json()["detail"]


def test_a_task_that_is_killed_during_a_create_costs_nothing(airflow, name, workspace, effects):
    save_plan(workspace, restapi_object("a"))
    effects.hold("create a")
    run = airflow.trigger(publish(airflow, name, workspace))
    effects.wait_for("create a", timeout=300)
    run.clear(task_for(run, "a")["task_id"])
    airflow.wait(lambda: (task := task_for(run, "a"))["try_number"] == 2 and task["state"] == "running", "the retry")
    effects.release("create a")

    assert run.wait() == "success"
    assert effects.count("create a") == 1
    assert workspace.is_converged()


def test_a_task_that_is_marked_failed_during_its_create_loses_nothing(airflow, name, workspace, effects):
    save_plan(workspace, restapi_object("a") + restapi_object("b", "depends_on = [restapi_object.a]"))
    effects.hold("create a")
    run = airflow.trigger(publish(airflow, name, workspace))
    effects.wait_for("create a", timeout=300)
    run.mark(task_for(run, "a")["task_id"], "failed")
    airflow.wait(lambda: run.states()["close.provider.restapi"] == "running", "the close, which waits for the call")
    effects.release("create a")

    assert run.wait() == "failed"
    assert workspace.planned_changes() == [("restapi_object.b", "create")]


def test_runner_commits_before_the_container_of_its_task_exits(airflow, name, workspace, effects):
    save_plan(workspace, restapi_object("a"))
    run = airflow.trigger(publish(airflow, name, workspace, 'max_tasks=3, default_args={"executor": "container"}'))

    assert run.wait() == "success", run.log()
    assert {task["executor"] for task in run.tasks().values()} == {"container"}
    assert "Taking over from" not in run.log()
    assert effects.writes() == ["create a"]
    assert not workspace.is_locked()
    assert not list(airflow.temporary.glob("container-*/airflow-tofu-*"))


def test_a_run_that_times_out_releases_the_lock(airflow, name, workspace, effects):
    save_plan(workspace, restapi_object("a"))
    effects.hold("create a")
    options = "idle_timeout=timedelta(seconds=2), dagrun_timeout=timedelta(seconds=20)"
    dag_id = publish(airflow, name, workspace, options)
    # On a slow machine, a run may time out before it gets to the create.
    for _ in range(5):
        assert (run := airflow.trigger(dag_id)).wait() == "failed"
        if effects.count("create a"):
            break
    assert (run.states()["commit"], workspace.is_locked()) == ("skipped", True)
    effects.release("create a")

    airflow.wait(lambda: not workspace.is_locked(), "the unlock")
    assert workspace.is_converged()


def test_a_doubt_uses_no_retries_and_is_settled_from_the_trigger_form(airflow, name, workspace, effects):
    save_plan(workspace, restapi_object("a") + restapi_object("b", parent="restapi_object.a.id"))
    effects.hold("create a")
    dag_id = publish(airflow, name, workspace, 'default_args=ONE_RETRY | {"retries": 5}')
    run = airflow.trigger(dag_id)
    effects.wait_for("create a", timeout=300)
    runners(airflow.temporary)[0].kill()
    effects.heal()

    assert run.wait() == "failed"
    assert task_for(run, "a")["try_number"] == 2
    assert "restapi_object.a is in doubt" in run.log(task_for(run, "a")["task_id"])
    assert not workspace.is_locked()

    assert airflow.trigger(dag_id, resolve="restapi_object.a", import_id="/objects/a-1").wait() == "success"
    assert effects.writes() == ["create a", "create b"]
    assert workspace.is_converged()


def test_a_change_that_is_marked_successful_is_not_taken_as_done(airflow, name, workspace, effects):
    save_plan(workspace, restapi_object("a") + restapi_object("b", "depends_on = [restapi_object.a]"))
    effects.fail("create a")
    run = airflow.trigger(publish(airflow, name, workspace))
    assert run.wait() == "failed"
    run.mark(task_for(run, "a")["task_id"], "success")
    # Airflow clears what had failed downstream by itself.
    airflow.wait(lambda: task_for(run, "b")["state"] == "failed", "the next change to be refused")

    assert run.wait() == "failed"
    assert not_green(run) == {"restapi_object.b": "failed", "commit": "failed"}
    assert effects.writes() == []


def test_an_upstream_result_is_checked_against_the_journal_which_replaces_a_lost_one(airflow, name, workspace, effects):
    save_plan(workspace, restapi_object("a") + restapi_object("b", parent="restapi_object.a.id"))
    effects.fail("create b", times=1)
    run = airflow.trigger(publish(airflow, name, workspace))
    assert run.wait() == "failed"
    a, b = (task_for(run, label)["task_id"] for label in "ab")

    (result,) = run.xcom(a)
    run.set_xcom(a, [result | {"journal_entry": "of another run"}])
    run.clear(only_failed=True)
    assert run.wait() == "failed"
    assert "The journal does not hold the result" in run.log(b)
    assert effects.count("create b") == 1

    run.delete_xcom(a)
    run.clear(only_failed=True)
    assert run.wait() == "success"
    assert effects.objects["b-1"]["parent"] == result["id"]


@pytest.mark.parametrize(("folder", "stages"), [("replace_and_remove_dependent", 2), ("ephemeral_resources", 1)])
def test_a_dag_applies_as_tofu_does(airflow, name, folder, stages, tmp_path, minio):
    def apply(workspace, plan, ephemeral):
        variables = {key: as_template(airflow, value) for key, value in ephemeral.items()}
        run = airflow.trigger(publish(airflow, name, workspace, f"variables={variables!r}"))
        return Outcome(run.wait() == "success", run.log())

    case = load_case(folder)
    run_case(replace(case, stages=case.stages[:stages]), tmp_path, minio, apply=apply, tasks=None)


def test_the_aws_provider_builds_changes_and_destroys_a_network(airflow, name, tmp_path, moto):
    # The workers' own endpoint refuses every request, so only the connection can lead to moto.
    extra = f'{{"endpoint_url": "{moto.endpoint}", "region_name": "{REGION}"}}'
    connection = {"connection_id": name, "conn_type": "aws", "login": ACCESS_KEY, "password": SECRET_KEY}
    airflow.api("POST", "connections", connection | {"extra": extra})
    workspace = Workspace(tmp_path, moto)
    workspace.write({"main.tf": VPC})
    workspace.init()

    def apply(subnets, *plan_arguments):
        """Returns the ranges of the subnets that then exist."""
        workspace.write({"terraform.tfvars": f"subnets = {subnets}"})
        workspace.plan(*plan_arguments)
        run = airflow.trigger(publish(airflow, name, workspace, f"aws_conn_id={name!r}"))
        assert run.wait() == "success", run.log()
        assert workspace.is_converged(*plan_arguments)
        found = moto.client("ec2").describe_subnets()["Subnets"]
        return sorted(subnet["CidrBlock"] for subnet in found if subnet["CidrBlock"].startswith("10.0.2"))

    assert apply("{ a = 201, b = 202 }") == ["10.0.201.0/24", "10.0.202.0/24"]
    assert apply("{ a = 203 }") == ["10.0.203.0/24"]
    assert apply("{ a = 203 }", "-destroy") == []
    assert workspace.state()["resources"] == []
    assert airflow.files_holding(SECRET_KEY) == []


def test_the_example_converges(airflow, minio):
    workspace, dag_id = plan_example(airflow.dags, minio)
    run = airflow.trigger(dag_id)
    assert run.wait() == "success", run.log()
    assert len(run.xcom("commit", "outputs")["hosts"]) == 2
    assert workspace.is_converged()
    assert airflow.files_holding("PRIVATE KEY") == []
