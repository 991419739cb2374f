"""A permanent DAG for a stack, and beside it the DAGs of the plans that it has published."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Final, get_args

import pendulum
from airflow.sdk import DAG, TriggerRule, get_parsing_context, timezone
from airflow.sdk.api.datamodels._generated import DagRunType

from airflow_tofu.factory.converter import add_plan_tasks
from airflow_tofu.factory.new_dags import ids_in_file, new_dag, new_plan_dag
from airflow_tofu.factory.refusal import refused_beside, refused_dag, refusing, sound_options
from airflow_tofu.hooks.environment import plan_folder
from airflow_tofu.operators.settings import RunSettings
from airflow_tofu.operators.sources import HeldPlan, PlanSource
from airflow_tofu.operators.stack.applying import RunPlanOperator
from airflow_tofu.operators.stack.approval import ApprovePlanOperator
from airflow_tofu.operators.stack.base import PLAN
from airflow_tofu.operators.stack.planning import ConfirmOperator, PlanStackOperator
from airflow_tofu.operators.stack.reporting import AnnounceOperator, AuditOperator, DriftOperator
from airflow_tofu.operators.stack.source import StackPlan
from airflow_tofu.planning.order import Action
from airflow_tofu.stacks.controls import Controls
from airflow_tofu.stacks.form import form_params
from airflow_tofu.stacks.ledger import Published, plan_dag_id, read_ledger_or_cached
from airflow_tofu.stacks.options import checked
from airflow_tofu.stacks.rules import Approval, Guards, Notifier, When, as_list
from airflow_tofu.stacks.stack import Stack

_INHERITED: Final = (
    "access_control",
    "default_args",
    "on_failure_callback",
    "on_success_callback",
    "owner_links",
    "tags",
    "user_defined_filters",
    "user_defined_macros",
)
_CAPTIONS: Final = {
    PLAN: "init, plan, guards",
    "drift": "notify of drift",
    "announce": "emit new outputs",
    "approve": "ask a person",
    "apply": "run the plan's DAG",
    "confirm": "plan again",
    "audit": "record the outcome",
}


def refuse_stack(stack: object, reason: str, options: Mapping[str, Any]) -> DAG:
    """The stand-in for a stack with a mistake.

    It keeps the stack's id and schedule if it can, so that the mistake reaches whoever hears of failures.
    """
    if not isinstance(stack, Stack):
        stack = Stack.broken(stack, reason)
    if stack.is_misnamed or stack.name in ids_in_file():
        return refused_beside(stack.name, reason, options)
    inherited = {name: value for name, value in sound_options(options).items() if name in _INHERITED}
    _emit_plans(stack.name, lambda plan: HeldPlan(plan.manifest, reason), inherited, None)
    return refused_dag(stack.name, reason, options)


@refusing(refuse_stack)
@checked(RunSettings, DAG)
def reconcile_dag(
    stack: Stack,
    *,
    schedule: Any = None,
    action: Action = "apply",
    approval: Approval | When = "destructive",
    guards: Guards | None = None,
    on_drift: Sequence[Notifier] | Notifier = (),
    confirm: bool = True,
    resume_for: timedelta = pendulum.duration(hours=1),  # noqa: B008 (immutable)
    keep_plans: int = 2,
    queue: str | None = None,
    pool: str | None = None,
    **options: Any,
) -> DAG:
    """The DAG that plans a stack, asks for approval where that is needed, and runs each plan as a DAG of its own.

    Pausing it stops the stack with all its plans. If an argument here or of the stack is unusable, the DAG's only task
    is `refused`, which fails with the reason.

    :param stack: What to reconcile. Its name is the DAG's id.
    :param schedule: As for any DAG. Another stack's `asset` is one.
    :param action: What a run does unless its form says otherwise: `apply`, `detect drift` or `refresh only`.
    :param approval: `destructive`, `always`, `never`, or an `Approval` that also says who and for how long.
    :param guards: What refuses a plan outright.
    :param on_drift: Airflow notifiers, or functions of the context, which then has `drift`.
    :param confirm: Whether to plan again afterwards, and fail unless nothing is left to change.
    :param resume_for: How long the schedule leaves a failed plan resumable before it makes a new one.
    :param keep_plans: How many plans keep their DAGs, the newest included.
    :param queue: For every task of the stack and of its plans.
    :param pool: Likewise.
    :param options: Those of `RunSettings`, such as `max_tasks`, and any of `DAG`. Plans inherit `access_control`,
        `default_args`, `tags` and the callbacks.
    """
    if not isinstance(stack, Stack):
        raise TypeError(f"reconcile_dag takes a Stack, not a {type(stack).__name__}.")
    stack.require_sound()
    if stack.name in ids_in_file():
        raise ValueError(f"This file has a DAG named {stack.name} already. Give this stack another name.")
    if action not in get_args(Action):
        raise ValueError(f"action must be one of {', '.join(map(repr, get_args(Action)))}, not {action!r}.")
    if options.get("max_active_runs", 1) != 1:
        raise ValueError("The runs of one stack never overlap, so max_active_runs cannot be set.")
    settings = RunSettings.taken_from(options)
    controls = Controls(
        approval=approval if isinstance(approval, Approval) else Approval(approval),
        guards=guards or Guards(),
        on_drift=as_list(on_drift),
        confirm=confirm,
        resume_for=resume_for,
        keep_plans=keep_plans,
    )
    placement = {name: value for name, value in [("queue", queue), ("pool", pool)] if value}
    options["default_args"] = {**options.get("default_args", {}), **placement}
    if options["default_args"].get("aws_conn_id", stack.aws_conn_id) != stack.aws_conn_id:
        raise ValueError(f"Give aws_conn_id to Stack({stack.name!r}) itself. default_args does not reach it.")

    defaults: dict[str, Any] = {"description": f"Reconciles {stack.working_dir.name} with OpenTofu.", "catchup": False}
    if "start_date" not in options["default_args"]:
        # With a start in the past, a stack that is switched on reconciles at once.
        defaults["start_date"] = timezone.coerce_datetime(pendulum.naive(2020, 1, 1))
    # A backfill has no meaning here, and its runs would not count against max_active_runs.
    defaults["allowed_run_types"] = [kind for kind in DagRunType if kind is not DagRunType.BACKFILL]
    with new_dag(stack.name, defaults | options | {"schedule": schedule, "max_active_runs": 1}) as dag:
        _add_tasks({"stack": stack, "controls": controls, "run_settings": settings, "weight_rule": "absolute"})
    # After the tasks, as in `add_plan_tasks`.
    dag.params.update({name: param for name, param in form_params(action).items() if name not in dag.params})
    inherited: dict[str, Any] = {name: options[name] for name in _INHERITED if name in options}
    _emit_plans(stack.name, lambda plan: StackPlan(stack, plan, settings), inherited, stack.aws_conn_id)
    return dag


def _add_tasks(shared: Mapping[str, Any]) -> None:
    stack = shared["stack"]
    plan = PlanStackOperator(task_id=PLAN, inlets=[stack.asset], **shared)
    # Drift is news even if a guard has refused the plan.
    drift = DriftOperator(task_id="drift", trigger_rule=TriggerRule.ALL_DONE, outlets=[stack.drift_asset], **shared)
    announce = AnnounceOperator(task_id="announce", outlets=[stack.asset], **shared)
    approve = ApprovePlanOperator(task_id="approve", **shared)
    # Its retries only pick the wait up again. A plan that has failed uses none.
    patience: dict[str, Any] = {"retries": 3, "retry_delay": timedelta(seconds=10)}
    apply = RunPlanOperator(task_id="apply", trigger_rule=TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS, **patience, **shared)
    confirm = [ConfirmOperator(task_id="confirm", **shared)] if shared["controls"].confirm else []
    # As a teardown it runs after failures too, without hiding them.
    audit = AuditOperator(task_id="audit", **shared).as_teardown()
    plan.set_downstream([drift, announce, approve, apply])
    apply.set_upstream(approve)
    apply.set_downstream(confirm)
    audit.set_upstream([drift, announce, confirm[0] if confirm else apply])
    for task in (plan, drift, announce, approve, apply, *confirm, audit):
        vars(task)["custom_operator_name"] = _CAPTIONS[task.task_id]
    # Otherwise many stacks that look in on their plans would keep those very plans from the worker slots.
    apply.priority_weight -= 1


def _emit_plans(
    name: str, source_of: Callable[[Published], PlanSource], inherited: Mapping[str, Any], aws_conn_id: str | None
) -> None:
    """Makes the DAGs of the plans in the stack's ledger."""
    # A task parses the file too, but needs no DAG other than its own.
    wanted = get_parsing_context().dag_id
    if wanted and not wanted.startswith(plan_dag_id(name, "")):
        return
    for plan in read_ledger_or_cached(name, plan_folder() / ".ledgers").plans:
        if wanted in (None, dag_id := plan_dag_id(name, plan.plan_id)):
            tags = {*inherited.get("tags", ()), "plan"}
            described = {"description": f"A plan of {name}: {plan.summary}.", "tags": tags}
            source = source_of(plan)
            with new_plan_dag(dag_id, source.settings, {**inherited, **described}) as dag:
                add_plan_tasks(dag.task_group, source, aws_conn_id)
