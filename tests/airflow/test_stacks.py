"""What DAG files declare about stacks, as Airflow's own parser sees it."""

import json
import subprocess
import sys
from datetime import timedelta
from itertools import chain, repeat
from types import SimpleNamespace

import msgspec
import pytest

from airflow_tofu.exceptions import TofuError
from airflow_tofu.planning.order import Order
from airflow_tofu.review.model import Change, Review
from tests.formats.test_samples import SAMPLES

STACKS = """
defaults:
  schedule: "@daily"
  variables: {team: platform}
  approval: {approvers: [ops, 7]}
stacks:
  network:
    working_dir: infra/network
    approval: always
    resume_for: 90m
    variables: {version: 1.10, account: 012345670123, country: no, size: 3, ratio: 0.5, on: TRUE, day: 2024-01-02}
  service:
    working_dir: infra/service
    after: [network]
    timezone: Europe/Paris
    guards: {max_destroys: 0, policy: json.dumps}
    variables:
      subnets: !output network.subnets
"""


@pytest.fixture
def parse(plan_folder, tmp_path):
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization

    def parse(source, stacks=None):
        if stacks is not None:
            (tmp_path / "stacks.yaml").write_bytes(stacks if isinstance(stacks, bytes) else stacks.encode())
        (tmp_path / "dag.py").write_text(f"from airflow_tofu import *  # A DAG file.\n{source}")
        bag = DagBag(tmp_path / "dag.py")
        for dag in bag.dags.values():
            dag.serialised = json.dumps(DagSerialization.to_dict(dag))
        return "".join(bag.import_errors.values()) or bag.dags

    return parse


@pytest.fixture
def published(monkeypatch):
    """The stack `net` has one plan."""
    ledger = (SAMPLES / "ledger.json").read_text()
    monkeypatch.setenv("AIRFLOW_VAR_TOFU.NET.PLANS", ledger)
    return f"net__{json.loads(ledger)['plans'][0]['manifest']['plan_id']}"


def review(*changes, mode="normal"):
    listed = tuple(Change(action=action, address=address) for action, address in map(str.split, changes))
    return Review(plan_id="0", mode=mode, producer="", planned_at="", changes=listed, drift=(), outputs=())


def test_plans_inherit_from_their_stack_and_nothing_serialised_holds_a_value(parse, published):
    dags = parse("""
stack = Stack("net", working_dir="x", variables={"a": "value-1"}, env={"B": "value-2"}, backend_config={"c": "value-3"})
reconcile_dag(
    stack, schedule="@hourly", queue="infra", pool="few", access_control={"Ops": {"can_read"}}, tags=["mine"],
    on_failure_callback=print, default_args={"on_failure_callback": print, "retries": 2},
    approval=Approval(approvers=["ops"]),
)""")
    stack, plan = dags["net"], dags[published]
    assert (stack.max_active_runs, plan.schedule, plan.is_paused_upon_creation) == (1, None, False)
    assert (plan.access_control, plan.on_failure_callback) == (stack.access_control, print)
    assert plan.tags == {"tofu", "plan", "mine"}
    for task in (*stack.tasks, *plan.tasks):
        assert (task.queue, task.pool, task.on_failure_callback) == ("infra", "few", [print])
    assert [asset.name for asset in plan.get_task("commit").outlets] == ["tofu/net"]
    assert stack.get_task("approve").assigned_users == [{"id": "ops", "name": "ops"}]
    assert stack.get_task("apply").priority_weight < min(task.priority_weight for task in plan.tasks)
    assert {task.weight_rule for task in (*stack.tasks, plan.get_task("lock"))} == {"absolute"}
    assert "value-" not in stack.serialised + plan.serialised


def test_parsing_a_stack_loads_nothing_heavy(airflow_home, published):
    source = "import sys, airflow_tofu as a; a.reconcile_dag(a.Stack('net', working_dir='.')); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", source], text=True).split()
    assert "airflow_tofu.factory.converter" in loaded
    assert not {"botocore", "grpc", "airflow_tofu.engine.run", "airflow_tofu.hcl.parser"} & set(loaded)


@pytest.mark.parametrize("is_raised", [True, False], ids=["supervisor", "dag.test"])
def test_failed_variable_read_is_not_an_empty_ledger(parse, published, monkeypatch, is_raised):
    from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
    from airflow.sdk.execution_time import comms, task_runner

    from airflow_tofu.stacks.ledger import read_ledger

    def set_response(response):
        def send(request):
            if is_raised and isinstance(response, comms.ErrorResponse):
                raise AirflowRuntimeError(response)
            return response

        monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", SimpleNamespace(send=send), raising=False)

    def parse_dag_ids():
        return set(parse('reconcile_dag(Stack("net", working_dir="."))'))

    monkeypatch.delenv("AIRFLOW_VAR_TOFU.NET.PLANS")
    server_error = comms.ErrorResponse(error=ErrorType.API_SERVER_ERROR)
    set_response(comms.VariableResult(key="key", value=(SAMPLES / "ledger.json").read_text()))
    assert parse_dag_ids() == {"net", published}
    for response, expected_message, is_retryable in [
        (server_error, "API_SERVER_ERROR", True),
        (comms.ErrorResponse(error=ErrorType.PERMISSION_DENIED), "PERMISSION_DENIED", True),
        (comms.VariableResult(key="key", value="{"), "Restore it, or delete it", False),
        (comms.VariableResult(key="key", value='{"version": 99}'), r"Upgrade airflow-tofu to read it\.$", False),
    ]:
        set_response(response)
        with pytest.raises(TofuError, match=expected_message) as failure:
            read_ledger("net")
        assert failure.value.retryable == is_retryable
        assert parse_dag_ids() == {"net", published}

    set_response(comms.ErrorResponse(error=ErrorType.VARIABLE_NOT_FOUND))
    assert (read_ledger("net").plans, parse_dag_ids()) == ((), {"net"})
    set_response(server_error)
    assert parse_dag_ids() == {"net"}


def test_template_does_not_use_its_default_after_a_failed_variable_read(airflow_home, monkeypatch):
    from airflow.sdk import DAG
    from airflow.sdk.exceptions import ErrorType
    from airflow.sdk.execution_time import comms, task_runner
    from airflow.sdk.execution_time.context import VariableAccessor

    from airflow_tofu.hooks.environment import render

    def render_template(template, *responses):
        """The last of `responses` is repeated."""
        remaining = chain(responses, repeat(responses[-1]))
        supervisor = SimpleNamespace(send=lambda msg: next(remaining) if isinstance(msg, comms.GetVariable) else None)
        monkeypatch.setattr(task_runner, "SUPERVISOR_COMMS", supervisor, raising=False)
        variables = {"value": VariableAccessor(False), "json": VariableAccessor(True)}
        return render(template, {"dag": DAG("test"), "var": variables}, "size")

    found = comms.VariableResult(key="size", value="[3]")
    missing = comms.ErrorResponse(error=ErrorType.VARIABLE_NOT_FOUND)
    server_error = comms.ErrorResponse(error=ErrorType.API_SERVER_ERROR)
    assert render_template("{{ var.value.size }} {{ var.json['size'][0] }}", found) == "[3] 3"
    assert render_template("{{ var.value.get('size', 0) }}", missing) == "0"
    for template, responses, expected_message, is_retryable in [
        ("{{ var.value.get('size', 0) }}", [server_error], "API_SERVER_ERROR", True),
        ("{{ var.json.get('size', 0) }}", [server_error, found], "Retry the task", True),
        ("{{ var.value.size }}", [server_error], "API_SERVER_ERROR", True),
        ("{{ var.value.size }}", [missing], "Variable size not found", False),
    ]:
        with pytest.raises(TofuError, match=expected_message) as failure:
            render_template(template, *responses)
        assert failure.value.retryable == is_retryable


def test_a_damaged_variable_costs_only_that_stacks_plans(parse, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_TOFU.NET.PLANS", "{")
    assert list(parse('reconcile_dag(Stack("net", working_dir="."))')) == ["net"]


@pytest.mark.parametrize(
    "options",
    [
        "start_date=None, end_date=None, dagrun_timeout=None, tags=None, default_args=None",
        "schedule=timedelta(hours=1), dagrun_timeout=duration(hours=1), lock_timeout=duration(minutes=1)",
        'schedule=(Asset("x"), Asset("y")), tags={"mine"}, on_drift=(print,), guards=Guards(protected={"a.b"})',
        'schedule=CronTriggerTimetable("0 * * * *", timezone="UTC"), params={"x": 1}, doc_md="Text"',
    ],
)
def test_what_airflow_takes_is_not_refused(parse, options):
    dags = parse(f"""from datetime import timedelta
from airflow.sdk import Asset, CronTriggerTimetable
from pendulum import duration
def declare(name):
    reconcile_dag(Stack(name, working_dir="."), {options})
for name in "ab":
    declare(name)""")
    assert {dag_id: "plan" in dag.task_ids for dag_id, dag in dags.items()} == {"a": True, "b": True}


def test_an_iterator_may_stand_for_a_list(parse, tmp_path):
    (tmp_path / "a.tfvars").touch()
    dag = parse("""from pathlib import Path
here = Path(__file__).parent
reconcile_dag(Stack("a", working_dir=here, var_files=here.glob("*.tfvars")), tags=map(str, [1]))""")["a"]
    assert dag.get_task("plan").stack.var_files == (str(tmp_path / "a.tfvars"),)
    assert dag.tags == {"tofu", "1"}


def reason_of(dag):
    assert (dag.task_ids, "refused" in dag.tags) == (["refused"], True)
    return dag.get_task("refused").reason


@pytest.mark.parametrize(
    ("of_stack", "of_dag", "message"),
    [
        ("varaibles={}", "", "Stack has no option `varaibles`. Did you mean `variables`?"),
        ('schedule="@daily"', "", "Stack has no option `schedule`. It is one of the DAG."),
        ('var_files="x.tfvars"', "", "var_files must be a list of paths, not this str."),
        ('backend_config="x"', "", "Files go in backend_files"),
        ("workspace=None", "", "workspace must be a string, not None."),
        ('env={"TF_WORKSPACE": "x"}', "", "its `workspace` directly"),
        ("", 'schedul="@daily"', "reconcile_dag has no option `schedul`. Did you mean `schedule`?"),
        ("", 'aws_conn_id="x"', "It is one of `Stack`."),
        ("", "retries=2", "It belongs in `default_args`."),
        ("", 'schedule="every day"', "The schedule is not valid. Write a cron expression"),
        ("", 'tags="mine"', "tags must be a list of strings, not this str."),
        ("", 'confirm="no"', "confirm must be True or False"),
        ("", 'on_drift="ops@example.com"', "on_drift must be a notifier or a list of them"),
        ("", 'start_date="2024-01-01"', "start_date must be a datetime"),
        ("", "lock_timeout=60", "lock_timeout must be a timedelta, not this int."),
        ("", "resume_for=60", "resume_for must be a duration"),
        ("", 'approval="sometimes"', "not 'sometimes'"),
        ("", 'approval=Approval("always", approvers="ops")', "approvers must be a list of strings"),
        ("", 'guards=Guards(protect=["a.b"])', "Guards has no option `protect`. Did you mean `protected`?"),
        ("", 'guards=Guards(policy="a.b")', "policy must be a function"),
        ("", 'default_args={"retries": "x"}', "'retries' type must be int"),
        ("", 'default_args={"aws_conn_id": "x"}', "to Stack('a') itself"),
    ],
)
def test_a_wrong_option_is_named_and_leaves_the_other_dags(parse, tmp_path, of_stack, of_dag, message):
    dags = parse(f"""a = Stack("a", working_dir=".", {of_stack})
reconcile_dag(a, {of_dag})
reconcile_dag(Stack("b", working_dir=".", variables={{"x": a.output("x")}}), schedule=a.asset)""")
    assert reason_of(dags["a"]).startswith(f"{tmp_path}/dag.py:3: ")
    assert message in reason_of(dags["a"])
    assert "plan" in dags["b"].task_ids


@pytest.mark.parametrize(
    ("stack", "dag_id", "message"),
    [
        ('Stack("a")', "a", "Stack needs `working_dir`."),
        ('Stack("a", ".")', "a", "Give the options of Stack by name, as in `working_dir=...`."),
        ('Stack("a", name="b", working_dir=".")', "a", "Stack is given `name` twice."),
        ('"a"', "a", "reconcile_dag takes a Stack, not a str."),
        ('Stack("a__b", working_dir=".")', "a-b__refused", "A stack's name is"),
        ('Stack("good!", working_dir=".")', "good__refused", "A stack's name is"),
        ('Stack("good", working_dir="other")', "good__refused", "a DAG named good already. Give this stack another"),
    ],
)
def test_a_stack_that_is_wrongly_declared(parse, tmp_path, stack, dag_id, message):
    dags = parse(f'reconcile_dag(Stack("good", working_dir="."))\nreconcile_dag({stack})')
    assert dags.keys() == {"good", dag_id}
    assert message in reason_of(dags[dag_id])
    assert dags["good"].get_task("plan").stack.working_dir == tmp_path


@pytest.mark.parametrize(
    ("call", "declared"),
    [
        ('reconcile_dag(Stack("net", working_dir="."), schedule="@daily", queue="infra", {}{})', "keep_plans=0"),
        ('reconcile_dags("stacks.yaml", {}){}', ""),
    ],
    ids=["python", "yaml"],
)
def test_a_broken_stack_is_still_heard_of_and_its_plans_wait(parse, published, call, declared):
    from airflow.sdk.exceptions import AirflowRescheduleException

    stacks = 'stacks:\n  net: {working_dir: ., schedule: "@daily", queue: infra, keep_plans: 0}'
    dags = parse(call.format('on_failure_callback=print, access_control={"Ops": {"can_read"}}, ', declared), stacks)
    stack, plan = dags["net"], dags[published]
    assert "keep_plans" in reason_of(stack)
    assert (stack.schedule, stack.on_failure_callback, list(plan.access_control)) == ("@daily", print, ["Ops"])
    assert {task.queue for task in (*stack.tasks, *plan.tasks)} == {"infra"}
    assert plan.task_ids == parse('reconcile_dag(Stack("net", working_dir="."))')[published].task_ids
    context = {"ti": SimpleNamespace(try_number=1, max_tries=0, get_first_reschedule_date=lambda _: None)}
    for task_id in ("lock", "commit"):
        task = plan.get_task(task_id)
        assert task.source.reason_to_wait(context, is_commit=False).endswith(reason_of(stack))
        with pytest.raises(AirflowRescheduleException):
            task.execute(context)


@pytest.mark.parametrize(
    "saved",
    [STACKS, STACKS.replace("\n", "\r\n").encode("utf-8-sig"), STACKS.encode("utf-16"), f"---{STACKS}\n\n# end"],
    ids=["plain", "windows", "utf-16", "marked"],
)
def test_a_stacks_file_means_what_was_typed(parse, tmp_path, saved):
    dags = parse('reconcile_dags("stacks.yaml", pool="few")', saved)
    network, service = (dags[name].get_task("plan") for name in ("network", "service"))
    texts = {"team": "platform", "version": "1.10", "account": "012345670123", "country": "no", "day": "2024-01-02"}
    assert network.stack.variables == texts | {"size": 3, "ratio": 0.5, "on": True}
    assert (network.stack.working_dir, network.pool) == (tmp_path / "infra/network", "few")
    assert (network.controls.approval.when, network.controls.approval.approvers) == ("always", ["ops", "7"])
    assert network.controls.resume_for == timedelta(minutes=90)
    assert service.stack.variables["subnets"] == network.stack.output("subnets")
    assert (service.controls.guards.max_destroys, service.controls.guards.policy) == (0, json.dumps)
    assert "tofu/network" in dags["service"].serialised
    assert "Europe/Paris" in dags["service"].serialised


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("after:", "afetr:", ":14: stacks.service.afetr: There is no such option. Did you mean `after`?"),
        ("[network]", "[netwrok]", ":14: stacks.service.after: There is no stack `netwrok`. Did you mean `network`?"),
        ("max_destroys: 0", "max_destroys: few", ":16: stacks.service.guards.max_destroys: It must be a whole number"),
        ("json.dumps", "no.such", ":16: stacks.service.guards.policy: It cannot be imported"),
        ("Europe/Paris", "Europe/Pariss", ":15: stacks.service.timezone: There is no time zone `Europe/Pariss`. Did"),
        ("after: [network]", "schedule: every day", ":12: stacks.service: The schedule is not valid."),
        ("  service:", "  service: {}\n  service:", ":13: `service` is given twice. Rename or remove one."),
        ("!output network.subnets", "{{ var.value.b }}", ":18: A value that starts with `{{` needs quotes"),
        ("!output", "!outptu", ":18: The tag !outptu is not known."),
        ("timezone: Europe/Paris", "workspace: !output network.a", ":15: stacks.service.workspace: `!output` cannot"),
        ("network.subnets", "service.subnets", ":12: stacks.service: Its values lead back to its own outputs."),
        ("    working_dir: infra/service\n", "", ":12: stacks.service: It needs a working_dir."),
    ],
)
def test_a_broken_stack_says_where_and_leaves_the_others(parse, old, new, message):
    dags = parse('reconcile_dags("stacks.yaml")', STACKS.replace(old, new))
    assert "plan" in dags["network"].task_ids
    assert f"stacks.yaml{message}" in dags["service"].get_task("refused").reason


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", ":1: The file: It must be a mapping with `stacks`"),
        ("stacks:\n\ta: {}", ":2: This is not valid YAML"),
        (
            "defaults:\n  schedule: @daily",
            ":2: This is not valid YAML: found character that cannot start any token. Use",
        ),
        ("stacks: {}\nstacks: {}", ":2: `stacks` is given twice"),
        (None, " cannot be read: No such file or directory. Correct the path."),
        ("stacks: &a {b: *a}", " is nested too deeply"),
        ("stacks: {} # é".encode("cp1252"), " is not text in UTF-8"),
    ],
)
def test_a_broken_file_says_where_and_leaves_the_other_dags(parse, saved, message):
    dags = parse('reconcile_dags("stacks.yaml")\nreconcile_dag(Stack("good", working_dir="."))', saved)
    assert dags.keys() == {"stacks__refused", "good"}
    assert f"stacks.yaml{message}" in reason_of(dags["stacks__refused"])


def test_a_wrong_name_costs_one_stack_and_wrong_defaults_are_shown_by_each(parse):
    dags = parse('reconcile_dags("stacks.yaml")', STACKS.replace("service:", "my service:"))
    assert "stacks.yaml:12: stacks.my service: A stack's name is" in reason_of(dags["my-service__refused"])
    assert "plan" in dags["network"].task_ids

    dags = parse('reconcile_dags("stacks.yaml")', STACKS.replace("schedule:", "shedule:"))
    for name in ("network", "service"):
        assert ":3: defaults.shedule: There is no such option. Did you mean `schedule`?" in reason_of(dags[name])


def test_only_what_reads_a_broken_stack_fails_with_it(parse, tmp_path):
    from airflow_tofu import TofuHook, read_stacks

    stacks = "stacks:\n  a: {workdir: .}\n  b: {working_dir: ., after: [a]}"
    assert "plan" in parse('reconcile_dags("stacks.yaml")', stacks)["b"].task_ids
    broken = read_stacks(tmp_path / "stacks.yaml")["a"]
    with pytest.raises(TofuError, match=r"The stack a cannot be read until this is mended: .*:2: stacks.a.workdir"):
        TofuHook(broken)


def test_an_audit_that_cannot_reach_the_state_does_not_repeat_the_plans_failure(parse):
    from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

    audit = parse('reconcile_dag(Stack("a", working_dir="absent"))')["a"].get_task("audit")
    states = {"plan": "failed"}
    instance = SimpleNamespace(xcom_pull=lambda **_: None, get_task_states=lambda *_, **__: {"run": states})
    with pytest.raises(AirflowSkipException, match="See the log of `plan`"):
        audit.execute({"run_id": "run", "ti": instance})
    states["plan"] = "success"
    with pytest.raises(AirflowFailException, match=r"This worker has no folder .*absent. Correct the working_dir of a"):
        audit.execute({"run_id": "run", "ti": instance})


def test_rules_from_python_are_kept_where_the_file_says_nothing(parse):
    rules = 'guards=Guards(protected=["a.b"]), approval=Approval("always", approvers=["ops"], notifiers=print)'
    stacks = "stacks:\n  a: {working_dir: ., guards: {max_destroys: 5}, approval: {timeout: 2h}}"
    controls = parse(f'reconcile_dags("stacks.yaml", {rules})', stacks)["a"].get_task("plan").controls
    assert (controls.guards.max_destroys, controls.guards.protected) == (5, ["a.b"])
    assert list(vars(controls.approval).values()) == ["always", ["ops"], timedelta(hours=2), timedelta(days=1), print]


def test_which_plans_need_approval(airflow_home):
    from airflow_tofu import Approval

    plans = [review("create a.b", "update a.c"), review("replace a.b"), review("destroy a.b"), review(mode="destroy")]
    needed = {
        when: [Approval(when).is_needed_for(plan) for plan in plans] for when in ("destructive", "always", "never")
    }
    assert needed == {"destructive": [False, True, True, True], "always": [True] * 4, "never": [False] * 3 + [True]}


def test_guards(airflow_home):
    from airflow_tofu import Guards

    plan = review("destroy a.db[0]", "replace module.data.x.y", "forget a.log", "destroy a.db2", "update a.keep")
    assert Guards(max_destroys=3, protected=["a.keep", "a.db[1]"]).objections(plan, dict) == []
    assert Guards(max_destroys=2, protected=["a.db", "module.data", "*.log"]).objections(plan, dict) == [
        "It would destroy or replace 3 objects, and max_destroys is 2.",
        "It would destroy a.db[0], which `a.db` protects.",
        "It would replace module.data.x.y, which `module.data` protects.",
        "It would forget a.log, which `*.log` protects.",
    ]
    counted = review('destroy module.my-db["a"].module.n[0].x.y[1]', "destroy module.my-db2.module.n.x.y")
    assert len(Guards(protected=["module.my-db.module.n.x.y"]).objections(counted, dict)) == 1
    policy = Guards(policy=lambda changes, shown: f"{len(changes)} in {shown['name']}")
    assert policy.objections(plan, lambda: {"name": "json"}) == ["5 in json"]
    with pytest.raises(TofuError, match="must return its objections"):
        Guards(policy=lambda changes, shown: False).objections(plan, dict)


def test_the_form(airflow_home):
    from airflow_tofu.stacks.form import form_params, read_order

    untouched = {name: param.value for name, param in form_params("apply").items()}
    assert untouched.keys() == set(msgspec.structs.asdict(Order()))
    assert read_order(untouched) == Order()
    assert read_order(untouched | {"targets": [" a.b\r", ""]}).options() == ["-target=a.b"]
    with pytest.raises(TofuError, match="`acton`, which means nothing"):
        read_order(untouched, unknown=["acton"])
    refusals = {
        "s3://BUCKET/KEY": {"saved_plan": "/etc/plan"},
        "applied as it is": {"saved_plan": "s3://ci/plan", "action": "destroy"},
        "replaces nothing": {"action": "destroy", "replace": ["a.b"]},
        "not valid": {"targets": "a.b"},
    }
    for message, typed in refusals.items():
        with pytest.raises(TofuError, match=message):
            read_order(untouched | typed)
