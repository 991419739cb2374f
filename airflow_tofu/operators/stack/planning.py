"""The tasks that run `tofu plan`."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from airflow.sdk import Context, SkipMixin
from airflow.sdk.exceptions import AirflowSkipException
from msgspec.structs import replace

from airflow_tofu.exceptions import TofuError
from airflow_tofu.hooks.tofu import TofuHook
from airflow_tofu.moments import format_moment
from airflow_tofu.operators.base import abridge
from airflow_tofu.operators.links import offer_page
from airflow_tofu.operators.stack.base import Findings, StackOperator
from airflow_tofu.planning.order import Order
from airflow_tofu.stacks.form import read_order
from airflow_tofu.stacks.ledger import Ledger, Published, plan_dag_id, read_ledger, write_ledger

if TYPE_CHECKING:
    from airflow_tofu.planning.planner import Planner, Proposal


class _Origin(NamedTuple):
    """What a plan was made from. See `Published`."""

    files: str
    named_files: tuple[str, ...]
    variables: str


class _PlanningOperator(StackOperator):
    _planner: Planner | None = None

    def on_kill(self) -> None:
        if self._planner:
            self._planner.interrupt()

    @contextmanager
    def planner(self, hook: TofuHook, order: Order, context: Context) -> Iterator[tuple[Planner, _Origin]]:
        from airflow_tofu.planning.planner import Planner
        from airflow_tofu.planning.working_copy import named_files

        secret = hook.root.secret_variables()
        if typed := secret & order.variables.keys():
            raise TofuError(
                f'The variable "{min(typed)}" is sensitive, and Airflow has now stored what was typed for it. '
                "Delete this run, change that secret, and give it through a connection instead."
            )
        inputs = hook.inputs_to_plan()
        inputs = replace(inputs, variables=inputs.variables | order.variables)
        copy, named = hook.working_copy(), named_files(inputs, secret)
        with copy.reserved():
            copy.refresh(named)
            with hook.connected() as site:
                run = f"{self.dag_id} {context['run_id']}"
                self._planner = Planner(
                    site, hook.root, inputs, copy, binary=self.stack.binary, run=run, tell=self.log_event
                )
                variables = self._planner.fingerprint_of_variables()
            with self._planner:
                yield self._planner, _Origin(copy.fingerprint, named, variables)


class PlanStackOperator(_PlanningOperator, SkipMixin):
    """Plans, asks the guards, and publishes the plan's own DAG if something would change. Skips what is not needed."""

    inherits_from_skipmixin = True

    def execute(self, context: Context) -> None:
        with self.explaining(context, self.run_settings.lock_timeout):
            order = read_order(
                context["params"], unknown=(context["dag_run"].conf or {}).keys() - self.dag.params.keys()
            )
            plans = read_ledger(self.stack.name).plans
            self._await_turn(plans, order, context)
            superseded = (
                [] if order.action == "detect drift" else [plan.plan_id for plan in plans if not plan.is_closed]
            )
            hook = TofuHook(self.stack, context)
            findings = Findings(
                action=order.action,
                commit=None if order.saved_plan else _commit(self.stack.working_dir, context),
                saved_plan=order.saved_plan or None,
            )
            _push(findings, context)
            with self.planner(hook, order, context) as (planner, origin):
                with hook.connected():
                    proposal = planner.propose(order, supersedes=superseded)
                    outputs = {} if proposal else planner.outputs()
                if superseded:
                    current = proposal.review.plan_id if proposal else None
                    plans = tuple(replace(plan, failed_at=None, is_closed=plan.plan_id != current) for plan in plans)
                    write_ledger(self.stack.name, Ledger(plans=plans))
                if proposal:
                    needed = self._act_on(proposal, planner, hook, findings, origin, context)
                else:
                    self.log.info("No changes to whatever the targets match." if order.targets else "No changes.")
                    needed = self._note_convergence(self.storable(outputs), findings, context)
        self.skip(context["ti"], [task for task in self.downstream_list if task.task_id not in (*needed, "audit")])

    def _await_turn(self, plans: Sequence[Published], order: Order, context: Context) -> None:
        """Waits while an earlier plan runs. A run that nobody triggered also waits while one can be resumed."""
        instance = context["ti"]
        for plan in plans:
            dag_id = plan_dag_id(self.stack.name, plan.plan_id)
            if instance.get_dr_count(dag_id, states=["queued", "running"]):
                self.come_back(context, f"A run of {dag_id} has not finished.")
            until = (plan.failed_at or 0) + self.controls.resume_for.total_seconds()
            may_go = order.action == "detect drift" or context["dag_run"].run_type in ("manual", "operator_triggered")
            if time.time() < until and not may_go and not instance.get_dr_count(dag_id, states=["success"]):
                if instance.get_dr_count(self.dag_id, states=["queued"]):
                    raise AirflowSkipException("Another run of this stack is waiting, so this one makes way.")
                moment = format_moment(until)
                self.come_back(
                    context, f"{dag_id} has failed, and can be resumed until {moment}. Trigger this DAG to plan now."
                )

    def _note_convergence(self, outputs: dict[str, Any], findings: Findings, context: Context) -> list[str]:
        """Returns the tasks that are needed when nothing would change: `announce`, if the outputs are news."""
        if findings.action == "destroy":
            return []
        latest = list(context["inlet_events"][self.stack.asset].ascending(False).limit(1))
        if latest and (latest[0].extra or {}).get("outputs") == outputs:
            return []
        _push(replace(findings, outputs=outputs), context)
        return ["announce"]

    def _act_on(
        self,
        proposal: Proposal,
        planner: Planner,
        hook: TofuHook,
        findings: Findings,
        origin: _Origin,
        context: Context,
    ) -> list[str]:
        """Stores the review, asks the guards and publishes the plan. Returns the tasks that are needed next."""
        from airflow_tofu.engine.clearance import Request
        from airflow_tofu.review.text import summarise

        review, name = proposal.review, self.stack.name
        findings = replace(
            findings,
            action=findings.action if review.mode == "normal" else review.mode,
            plan_id=review.plan_id,
            summary=summarise(review),
            drift=[{"address": each.address, "kind": each.kind} for each in review.drift if each.matters],
        )
        _push(findings, context)
        with hook.connected():
            records = planner.keep_review(proposal)
        offer_page(context, records, self.stack.aws_conn_id)
        lines = [f"{each.action} {each.address}{' (drift)' if each.is_from_drift else ''}" for each in review.changes]
        self.log.info("Plan %s: %s.\n%s", review.plan_id, findings.summary, abridge(lines, "\n"))
        needed = ["drift"] if findings.drift else []
        if findings.action == "detect drift":
            return needed

        def show() -> dict[str, Any]:
            with hook.connected():
                return planner.show()

        if objections := self.controls.guards.objections(review, show):
            reason = f"was refused by the guards of {name}. {abridge(objections, ' ')}"
            with hook.connected():
                planner.refuse(proposal, reason)
            _push(replace(findings, refusal=f"Plan {review.plan_id} {reason}"), context)
            raise TofuError(f"Plan {review.plan_id} {reason}")
        if warning := _shared_state_warning(hook):
            self.log.warning("%s", warning)
            _push(replace(findings, warning=warning), context)
        request = Request(stack=name) if warning or self.controls.approval.is_needed_for(review) else None
        with hook.connected():
            ticket, manifest = planner.publish(
                proposal,
                request=request,
                max_tasks=self.run_settings.max_tasks,
                bundle_files=self.run_settings.bundle_files,
            )
        published = Published(
            manifest=replace(manifest, tasks=tuple(replace(task, steps=()) for task in manifest.tasks)),
            ticket=ticket,
            action=findings.action,
            summary=findings.summary,
            commit=findings.commit,
            saved_plan=findings.saved_plan,
            **origin._asdict(),
        )
        self._publish(published, context)
        return [*needed, "approve", "apply"] if request else [*needed, "apply"]

    def _publish(self, plan: Published, context: Context) -> None:
        """Adds the plan to the ledger. Earlier ones are finished or withdrawn, so dropping one strands nothing."""
        earlier = {each.plan_id: each for each in read_ledger(self.stack.name).plans}
        # A saved plan may come a second time, and its DAG must keep its shape.
        plans = (earlier.pop(plan.plan_id, plan), *earlier.values())
        write_ledger(self.stack.name, Ledger(plans=plans[: self.controls.keep_plans]))
        self.log.info("Published as the DAG %s.", plan_dag_id(self.stack.name, plan.plan_id))
        with suppress(OSError):  # A DAG processor that shares the file then reads it at once.
            os.utime(context["dag"].fileloc)


class ConfirmOperator(_PlanningOperator):
    """Plans again, and fails unless nothing is left to change."""

    def execute(self, context: Context) -> None:
        with self.explaining(context, self.run_settings.lock_timeout):
            applied = self.published(context)
            if applied.saved_plan:
                raise AirflowSkipException("The plan was made elsewhere, perhaps from other files and variables.")
            order = replace(read_order(context["params"]), replace=())
            hook = TofuHook(self.stack, context)
            with self.planner(hook, order, context) as (planner, origin):
                if (origin.files, origin.variables) != (applied.files, applied.variables):
                    raise AirflowSkipException("The files or variables have changed since. The next run plans them.")
                with hook.connected():
                    left = planner.remaining_changes(order)
            if left.has_changes:
                raise TofuError(
                    f"After `apply`, a new plan would still change {abridge(left.changes) or 'the state'}. If the Plan "
                    "tab shows every change as applied, look for a value that differs on every run or that the "
                    "provider rewrites, or set confirm=False."
                )
        self.log.info("Confirmed: no changes.")


def _shared_state_warning(hook: TofuHook) -> str | None:
    """A warning if another stack was, or may have been, the last to reconcile this state."""
    from airflow_tofu.planning.audit import last_to_reconcile

    with hook.connected() as site:
        try:
            other = last_to_reconcile(site.backend)
        except TofuError as error:
            return f"This plan needs approval, because another stack may use the same state. {error}"
    if other in (None, hook.stack.name):
        return None
    return (
        f"The stack `{other}` uses this state too, so the two would undo each other's changes. Unless "
        f"`{hook.stack.name}` takes its place, reject this plan and give each its own backend `key` or `workspace`. "
        "Move a stack's existing resources to its new state first (`tofu state mv`), or it will create them again."
    )


def _push(findings: Findings, context: Context) -> None:
    """Sets the task's XCom. Called at each stage, since a task that fails or skips others returns nothing."""
    context["ti"].xcom_push("return_value", msgspec.to_builtins(findings))


def _commit(directory: Path, context: Context) -> str | None:
    """The Git commit that the directory is at, or else the version of the DAG bundle."""
    if git := shutil.which("git"):
        command = [git, "-C", str(directory), "rev-parse", "--verify", "--quiet", "HEAD"]
        if found := subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip():
            return found
    bundle = getattr(context["ti"], "bundle_instance", None)
    return str(bundle.version) if bundle and bundle.version else None
