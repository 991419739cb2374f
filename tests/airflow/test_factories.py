"""DAG files as Airflow's own parser sees them."""

import json
import os
import stat
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from airflow_tofu.plan.identity import plan_digest, plan_id
from tests.support.effects import restapi_object
from tests.support.relay import Relay, s3_error
from tests.support.workspace import Workspace

PLAN_DAG = 'plan_dag("net", plan="workspace/saved.tfplan", working_dir="workspace", {})'
IMPORTS = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, TaskGroup
from airflow_tofu import plan_dag, plan_task_group
"""
MODULE = """
variable "parent" { default = "" }
resource "terraform_data" "first" {}
resource "terraform_data" "second" { input = var.parent }
output "first" { value = terraform_data.first.id }
"""


@pytest.fixture
def parse(plan_folder, tmp_path):
    """Parses a DAG file that lies beside the workspace, and returns its DAGs by id, or the import error."""
    from airflow.dag_processing.dagbag import DagBag

    def parse(source):
        (tmp_path / "dag.py").write_text(IMPORTS + source)
        bag = DagBag(tmp_path / "dag.py")
        assert "depend on each other in a cycle" not in str(bag.captured_warnings)
        return "".join(bag.import_errors.values()) or bag.dags

    return parse


def save_plan(workspace, source='resource "terraform_data" "a" {}'):
    """Returns the id of its DAG."""
    workspace.write({"main.tf": source, "module/main.tf": MODULE})
    workspace.init()
    return f"net__{plan_id(plan_digest(workspace.plan().read_bytes()))}"


def numbered_plan(workspace, number):
    return save_plan(workspace, f'resource "terraform_data" "a{number}" {{}}')


def by_label(dag):
    return {task.task_display_name: task for task in dag.tasks}


def test_airflow_lists_the_provider(airflow_home):
    listing = subprocess.check_output([sys.executable, "-m", "airflow", "providers", "list", "-o", "json"], text=True)
    assert "airflow-tofu" in [provider["package_name"] for provider in json.loads(listing.splitlines()[-1])]


def test_the_dag_has_a_task_for_each_change_between_lock_and_commit(workspace, parse):
    source = restapi_object("a") + restapi_object("b", 'for_each = toset(["x y"])', parent="restapi_object.a.id")
    dag_id = save_plan(workspace, source)
    (dag,) = parse(PLAN_DAG.format('parallelism=3, default_args={"retries": 4}, tags=["mine"]')).values()

    assert (dag.dag_id, dag.tags, dag.max_active_tasks) == (dag_id, {"tofu", "mine"}, 3)
    assert dag.description.endswith(": 2 to create.")
    chain = dag.topological_sort()
    assert [(task.operator_name, task.trigger_rule.value) for task in chain] == [
        ("lock state, check plan", "all_success"),
        ("configure plugin", "all_success"),
        ("create", "all_success"),
        ("create", "all_success"),
        ("close blocker", "all_done"),
        ("stop plugin", "all_success"),
        ("write state, unlock", "all_done_setup_success"),
    ]
    lock, _, a, b, *_, commit = chain
    assert (a.task_display_name, b.task_display_name) == ("restapi_object.a", 'restapi_object.b["x y"]')
    assert b.work.upstream_changes == (a.task_id,)
    assert set(b.get_upstreams_only_setups_and_teardowns()) == {lock, commit}
    assert commit.on_failure_fail_dagrun
    assert {task.retries for task in chain} == {4}


def test_the_halves_of_a_replacement_have_different_names(workspace, parse):
    source = 'resource "terraform_data" "a" {{ triggers_replace = {} }}'
    save_plan(workspace, source.format(1))
    workspace.tofu("apply", "saved.tfplan")
    dag_id = save_plan(workspace, source.format(2))
    tasks = by_label(parse(PLAN_DAG.format(""))[dag_id])
    assert tasks["terraform_data.a"].upstream_list == [tasks["terraform_data.a (destroy)"]]


def test_corrupt_manifest_is_rebuilt_or_costs_only_its_replaced_plan(workspace, parse, plan_folder):
    for number in range(2):
        dag_id = numbered_plan(workspace, number)
        parse(PLAN_DAG.format(""))
    for manifest in plan_folder.rglob("manifest.json"):
        manifest.write_text("{")
    dags = parse(PLAN_DAG.format(""))
    assert list(dags) == [dag_id]
    assert "terraform_data.a1" in by_label(dags[dag_id])


def test_the_serialised_dag_holds_no_value(workspace, parse):
    from airflow.serialization.serialized_objects import DagSerialization

    dag_id = save_plan(workspace, 'resource "terraform_data" "a" { input = "planted-in-the-plan" }')
    dag = parse(PLAN_DAG.format('variables={"token": "planted-variable"}, env={"KEY": "planted-env"}'))[dag_id]
    serialised = json.dumps(DagSerialization.to_dict(dag))
    assert "terraform_data.a" in serialised
    assert "planted" not in serialised


def test_a_commit_that_cannot_write_state_says_so_and_may_be_retried(tmp_path, minio, parse):
    from airflow.sdk.exceptions import AirflowException

    context = {"run_id": "run", "ti": SimpleNamespace(xcom_pull=lambda **_: None)}
    with Relay(minio) as relay:
        workspace = Workspace(tmp_path / "workspace", minio, backend={"endpoints": {"s3": relay.endpoint}})
        dag_id = save_plan(workspace, 'resource "terraform_data" "a" { count = 2 }')
        tasks = by_label(parse(PLAN_DAG.format(""))[dag_id])
        relay.inject(lambda request: request.writes(".tfstate"), s3_error(403, "AccessDenied"), times=1000)
        tasks["terraform_data.a[0]"].execute(context)
        with pytest.raises(
            AirflowException, match=r"(?s)AccessDenied.*State lacks results.*Still to do: create terraform_data.a\[1\]"
        ) as raised:
            tasks["commit"].execute(context)
    assert raised.type is AirflowException


def test_work_that_returns_to_a_module_makes_no_cycle_of_groups(workspace, parse):
    source = """
    module "m" {
      source = "./module"
      parent = terraform_data.between.id
    }
    resource "terraform_data" "between" { input = module.m.first }
    """
    dag_id = save_plan(workspace, source)
    tasks = by_label(parse(PLAN_DAG.format(""))[dag_id])
    assert tasks["module.m.terraform_data.first"].task_group.label == "module.m (1 of 2)"
    assert tasks["module.m.terraform_data.second"].task_group.label == "module.m (2 of 2)"


def test_tasks_after_a_group_follow_its_commit_even_through_an_outer_group(workspace, parse):
    save_plan(workspace, 'module "m" { source = "./module" }')
    dag = parse("""
with DAG("own", default_args={"aws_conn_id": "from_defaults"}):
    with TaskGroup("outer") as outer:
        plan_task_group("one", plan="workspace/saved.tfplan", working_dir="workspace")
    two = plan_task_group("two", plan="workspace/saved.tfplan", working_dir="workspace", aws_conn_id="given")
    EmptyOperator(task_id="before") >> outer >> two
""")["own"]
    assert dag.get_task("before").downstream_task_ids == {"outer.one.lock"}
    assert dag.get_task("two.lock").upstream_task_ids == {"outer.one.applied"}
    assert dag.get_task("outer.one.applied").upstream_task_ids == {"outer.one.commit"}
    assert all(task_id.startswith(("before", "outer.one.", "two.")) for task_id in dag.task_ids)
    assert [dag.get_task(f"{group}.lock").aws_conn_id for group in ("outer.one", "two")] == ["from_defaults", "given"]


def test_parsing_imports_nothing_heavy_and_reads_a_plan_once(workspace, plan_folder, tmp_path):
    save_plan(workspace, restapi_object("a"))
    (tmp_path / "dag.py").write_text(f"{IMPORTS}{PLAN_DAG.format('')}\nimport sys; print(*sys.modules)")

    def modules_loaded():
        without_tofu = os.environ | {"PATH": ""}
        return set(subprocess.check_output([sys.executable, tmp_path / "dag.py"], env=without_tofu, text=True).split())

    first, second = modules_loaded(), modules_loaded()
    assert not first & {"grpc", "boto3", "botocore", "airflow_tofu.engine.run"}
    assert "airflow_tofu.plan.reader" in first - second


def test_recent_and_unfinished_plans_keep_their_dags(workspace, parse, plan_folder, monkeypatch):
    monkeypatch.setattr("airflow_tofu.operators.store.RECENT_PLANS", 1)
    source = PLAN_DAG.format('schedule="@once"')
    ids = []
    for number in range(4):
        ids.append(numbered_plan(workspace, number))
        dags = parse(source)
        if number == 0:
            unfinished = dags[ids[0]].get_task("lock").source._kept
            unfinished.join("a run")

    assert {dag_id: dag.schedule for dag_id, dag in dags.items()} == {ids[0]: None, ids[2]: None, ids[3]: "@once"}
    assert "terraform_data.a0" in by_label(dags[ids[0]])
    assert "replaced" in dags[ids[0]].tags
    assert [stat.S_IMODE(path.stat().st_mode) for path in (plan_folder, unfinished.path)] == [0o700, 0o600]

    unfinished.finish("a run")
    assert parse(source).keys() == {ids[2], ids[3]}
    assert not unfinished.folder.exists()

    long_ago = time.time() - 31 * 24 * 3600
    for folder in unfinished.folder.parent.iterdir():
        os.utime(folder, (long_ago, long_ago))
    assert parse(source).keys() == {ids[3]}


@pytest.mark.parametrize("task_id", ["net.create.terraform_data.a", "other"])
def test_a_worker_that_lacks_the_plan_builds_the_task_that_it_was_sent(parse, monkeypatch, task_id):
    monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "own")
    monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_TASK_ID", task_id)
    group = 'plan_task_group("net", plan="absent/saved.tfplan", working_dir="absent")'
    dag = parse(f'with DAG("own"):\n    {group} >> EmptyOperator(task_id="other")')["own"]
    assert set(dag.task_ids) == {"net.lock", "net.commit", "net.applied", "other", task_id}


def test_a_bad_plan_leaves_the_other_dags_and_the_earlier_plans(workspace, parse):
    source = PLAN_DAG.format("") + '\nother = DAG("other")'
    dags = parse(source)
    assert dags.keys() == {"net__refused", "other"}
    assert f"{workspace.path}/saved.tfplan cannot be read" in dags["net__refused"].description

    dag_id = save_plan(workspace)
    parse(source)
    workspace.write({"saved.tfplan": "not a plan"})
    dags = parse(source)
    assert dags.keys() == {dag_id, "net__refused", "other"}
    assert "saved.tfplan is some other kind of file" in dags["net__refused"].description


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("parallelism=0", "parallelism must be"),
        ("idle_timeout=5", "idle_timeout must be"),
        ("max_task=1", "has no option `max_task`. Did you mean `max_tasks`?"),
        ('variables="a=b"', "variables must be a mapping of names to values, not this str."),
        ('variables={"port": 80}', "port must be a string or a function"),
        ("", "saved.tfplan cannot be read: No such file or directory. Correct `plan`"),
    ],
)
def test_a_mistake_fails_only_its_own_dag_or_group(parse, argument, message):
    call = PLAN_DAG.format(argument)
    group = call.replace("plan_dag", "plan_task_group")
    dags = parse(f'{call}\nwith DAG("own"):\n    {group} >> EmptyOperator(task_id="after")')
    assert message in dags["net__refused"].get_task("refused").reason
    (refusal,) = dags["own"].get_task("after").upstream_list
    assert message in refusal.reason


@pytest.mark.parametrize(
    ("argument", "message"),
    [('default_args={"retries": "x"}', "'retries' type must be int"), ("max_tasks=0", "max_tasks must be")],
)
def test_a_mistake_in_a_group_is_no_import_error(workspace, parse, argument, message):
    save_plan(workspace)
    group = PLAN_DAG.replace("plan_dag", "plan_task_group").format("add_suffix_on_collision=True, {}")
    sound = group.format('default_args={"retries": 2}')
    dag = parse(f'with DAG("own"), TaskGroup("outer"):\n    {sound}\n    {group.format(argument)}')["own"]
    assert dag.get_task("outer.net.lock").retries == 2
    (refusal,) = (task for task in dag.tasks if not task.task_id.startswith("outer.net."))
    assert refusal.task_id == "outer.net__1.refused"
    assert message in refusal.reason


def test_none_leaves_an_option_of_airflow_unset(workspace, parse):
    dag_id = save_plan(workspace)
    group = PLAN_DAG.replace("plan_dag", "plan_task_group").format("default_args=None")
    call = PLAN_DAG.format("start_date=None, end_date=None, tags=None, default_args=None")
    dags = parse(f'{call}\nwith DAG("own"):\n    {group}')
    assert dags.keys() == {dag_id, "own"}
    assert "net.lock" in dags["own"].task_ids


def test_a_wrong_option_holds_the_plans_and_a_name_is_used_once(workspace, parse):
    dag_id = save_plan(workspace)
    dags = parse(f"{PLAN_DAG.format('')}\n{PLAN_DAG.format('')}")
    assert dags.keys() == {dag_id, "net__refused"}
    assert "This file has plans named net already. Give this one another name." in dags["net__refused"].description

    held = parse(PLAN_DAG.format('schedule="never"'))[dag_id]
    assert held.task_ids == dags[dag_id].task_ids
    assert "The schedule is not valid" in held.get_task("lock").source.reason_to_wait({}, is_commit=False)


def test_a_plan_folder_that_cannot_be_written_to(workspace, parse, plan_folder):
    save_plan(workspace)
    plan_folder.touch()
    reason = parse(PLAN_DAG.format(""))["net__refused"].description
    assert f"{plan_folder} cannot be written to: File exists. Set `plan_folder`" in reason


def test_a_template_that_fails_is_named_and_not_retried(workspace, parse):
    from airflow.sdk.exceptions import AirflowFailException

    dag_id = save_plan(workspace)
    dag = parse(PLAN_DAG.format('env={"TOKEN": "{{ con.db.password }}"}'))[dag_id]
    instance = SimpleNamespace(xcom_pull=lambda **_: None, xcom_push=lambda *_, **__: None)
    with pytest.raises(AirflowFailException, match=r"The template for TOKEN failed: 'con' is undefined. Correct it"):
        dag.get_task("lock").execute({"run_id": "run", "ti": instance, "dag": dag, "params": {}})


def test_a_long_address_fits_airflows_columns(workspace, parse):
    dag_id = save_plan(workspace, f'resource "terraform_data" "a" {{ for_each = toset(["{"k" * 3000}"]) }}')
    tasks = parse(PLAN_DAG.format(""))[dag_id].tasks
    assert 1000 < max(len(task.task_display_name) for task in tasks) <= 2000
    assert max(len(task.task_id) for task in tasks) <= 250


def test_outputs_that_airflow_cannot_store_are_left_out(plan_folder):
    from airflow_tofu.operators.base import TofuOperator

    storable = {"plain": {"id": 1}, "spelt": "\\u0000", "quoted": '"__id__":'}
    others = {"reserved": [{"__classname__": "a"}], "nul": "a\0", "escaped": "\\\0"}
    assert TofuOperator(task_id="a").storable(storable | others) == storable


@pytest.mark.parametrize(
    "variable", ["AIRFLOW_IS_K8S_EXECUTOR_POD", "AIRFLOW_IS_EXECUTOR_CONTAINER", "AWS_LAMBDA_FUNCTION_NAME"]
)
def test_container_executor_is_detected_from_the_environment(airflow_home, monkeypatch, variable):
    from airflow_tofu.operators.settings import container_ends_with_task

    assert not container_ends_with_task()
    monkeypatch.setenv(variable, "True")
    assert container_ends_with_task()
    monkeypatch.setenv("AIRFLOW__TOFU__CONTAINER_ENDS_WITH_TASK", "False")
    assert not container_ends_with_task()
