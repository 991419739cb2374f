"""Runs the plan's own DAG, and waits for it without a worker slot."""

from __future__ import annotations

import time
from datetime import timedelta
from typing import Final
from urllib.parse import quote

from airflow.sdk import BaseOperator, BaseOperatorLink, Context
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.types import TaskInstanceKey
from msgspec.structs import replace

from airflow_tofu.exceptions import TofuError
from airflow_tofu.hooks.tofu import TofuHook
from airflow_tofu.moments import format_moment
from airflow_tofu.operators.base import abridge, waited
from airflow_tofu.operators.links import PlanPageLink, base_url
from airflow_tofu.operators.stack.base import StackOperator
from airflow_tofu.stacks.ledger import Ledger, Published, plan_dag_id, read_ledger, write_ledger

_PARSING_TIMEOUT: Final = timedelta(minutes=15)
_TRIGGERED_KEY: Final = "triggered_at_max_tries"
_LONGEST_RUN_ID: Final = 248
"""Airflow names a folder of logs `run_id=<id>`, and a file name has at most 255 bytes."""


class PlanRunLink(BaseOperatorLink):
    name = "Tasks of the plan"
    xcom_key = "_link_PlanRunLink"

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        dag_id, run_id = getattr(operator, "plan_run", None) or (ti_key.dag_id, ti_key.run_id)
        return f"{base_url()}/dags/{dag_id}/runs/{quote(run_id, safe='')}"


class RunPlanOperator(StackOperator):
    """Triggers the plan's DAG, and ends as that run ends. Clearing this task resumes a run that has failed."""

    operator_extra_links = (PlanPageLink(), PlanRunLink())
    plan_run: tuple[str, str] | None = None

    def execute(self, context: Context) -> None:
        with self.explaining(context):
            plan, instance = self.published(context), context["ti"]
            dag_id = plan_dag_id(self.stack.name, plan.plan_id)
            run_id = f"from__{context['run_id']}"[:_LONGEST_RUN_ID]
            self.plan_run = (dag_id, run_id)
            state = (
                instance.get_dagrun_state(dag_id, run_id) if instance.get_dr_count(dag_id, run_ids=[run_id]) else None
            )
            if state == "success":
                self.log.info("The run of %s succeeded. Its plan had %s.", dag_id, plan.summary)
                return
            # A clear raises max_tries. An automatic retry or a reschedule does not, and must not restart a failed run.
            store = context["task_state_store"]
            is_triggered = store.get(_TRIGGERED_KEY) == instance.max_tries
            if state == "failed" and is_triggered:
                raise self._failure(plan, dag_id, run_id, context)
            if not is_triggered:
                store.set(_TRIGGERED_KEY, instance.max_tries)
            if state in (None, "failed"):
                self._trigger(dag_id, run_id, context)
            self.come_back(context, f"{dag_id} is running.")

    def _trigger(self, dag_id: str, run_id: str, context: Context) -> None:
        # Airflow's own operator can only wait in a slot or in the triggerer, and its public way ends the task.
        from airflow.sdk.execution_time.comms import TriggerDagRun
        from airflow.sdk.execution_time.task_runner import SUPERVISOR_COMMS

        try:
            SUPERVISOR_COMMS.send(TriggerDagRun(dag_id=dag_id, run_id=run_id, reset_dag_run=True))
        except AirflowRuntimeError as error:
            context["task_state_store"].delete(_TRIGGERED_KEY)
            if waited(context) < _PARSING_TIMEOUT:
                self.come_back(context, f"The DAG processor has yet to find {dag_id}.")
            raise TofuError(
                f"{dag_id} cannot be triggered: {error}. Check that the DAG processor runs and can read Variables, "
                "and that this DAG's file has no import error. Then clear this task."
            ) from None

    def _failure(self, plan: Published, dag_id: str, run_id: str, context: Context) -> TofuError:
        """Explains a failed run. If it can be resumed, notes that in the ledger so that the schedule holds off."""
        from airflow_tofu.planning.standing import standing_of

        with TofuHook(self.stack, context).connected() as site:
            standing = standing_of(site, plan.plan_id)
        if standing.obstacle:
            return TofuError(f"{dag_id} cannot be applied: it is {standing.obstacle}.")
        if standing.has_begun is False:
            return TofuError(f"{dag_id} failed before its first change. The log of its first task has the cause.")
        states = context["ti"].get_task_states(dag_id, run_ids=[run_id]).get(run_id, {})
        failed = [task.label for task in plan.manifest.tasks if states.get(task.id) == "failed"]
        now = time.time()
        plans = read_ledger(self.stack.name).plans
        marked = (replace(each, failed_at=now) if each.plan_id == plan.plan_id else each for each in plans)
        write_ledger(self.stack.name, Ledger(plans=tuple(marked)))
        until = format_moment(now + self.controls.resume_for.total_seconds())
        causes = [label for label in failed if label not in ("commit", "apply")]
        where = f" at {abridge(causes)}" if causes else ""
        return TofuError(
            f"{dag_id} failed{where}. The Plan tab shows why. Once that is fixed, "
            f"clear this task to resume the same plan. The schedule makes no new one before {until}."
        )
