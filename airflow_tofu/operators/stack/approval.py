"""Asks a person, and puts the answer on record."""

from __future__ import annotations

import time
from datetime import timedelta
from typing import Any, Final

from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException, TaskAwaitingInput
from airflow.sdk.types import TaskInstanceKey

from airflow_tofu.exceptions import TofuError
from airflow_tofu.hooks.tofu import TofuHook
from airflow_tofu.moments import format_moment
from airflow_tofu.operators.links import PlanPageLink
from airflow_tofu.operators.stack.base import StackOperator
from airflow_tofu.stacks.controls import Controls
from airflow_tofu.stacks.rules import as_list

_APPROVE: Final = "Approve"
_REJECT: Final = "Reject"


class ApprovePlanOperator(StackOperator, HITLOperator):
    """Waits without a worker slot or the state's lock. Fails if the plan is rejected or nobody answers in time."""

    template_fields = ()

    def __init__(self, *, controls: Controls, **kwargs: Any) -> None:
        approval = controls.approval
        super().__init__(
            controls=controls,
            subject="Apply this plan?",
            options=[_APPROVE, _REJECT],
            assigned_users=[{"id": user, "name": user} for user in approval.approvers] or None,
            response_timeout=timedelta(seconds=approval.timeout.total_seconds()),  # Airflow cannot send pendulum's.
            notifiers=as_list(approval.notifiers),
            **kwargs,
        )

    def execute(self, context: Context) -> None:
        from airflow_tofu.engine.clearance import read_clearance
        from airflow_tofu.review.storage import read_review
        from airflow_tofu.review.text import as_markdown, summarise

        with self.explaining(context):
            plan = self.published(context)
            with TofuHook(self.stack, context).connected() as site:
                clearance = read_clearance(site.backend, plan.plan_id)
                review = read_review(site.backend, plan.plan_id)
            if clearance.decision or clearance.withdrawal:
                if objection := clearance.objection(plan.ticket.digest):
                    raise objection
                self.log.info("The plan is approved already.")
                return
            if clearance.request is None:
                raise AirflowSkipException("The plan needs no approval.")
            if review is None:
                raise TofuError(f"Plan {plan.plan_id} needs approval, but its review is missing. Trigger a new run.")
        page = PlanPageLink().get_link(self, ti_key=TaskInstanceKey(self.dag_id, self.task_id, context["run_id"]))
        verb = "Destroy" if review.mode == "destroy" else "Apply to"
        deadline = format_moment(time.time() + self.controls.approval.timeout.total_seconds())
        self.subject = f"{verb} {self.stack.name}: {summarise(review)}?"
        findings = self.findings(context)
        warning = f"**{findings.warning}**\n\n" if findings and findings.warning else ""
        self.body = (
            f"{warning}{as_markdown(review)}\n\n[See every attribute that changes]({page}). "
            f"The answer is final. Without one, the plan expires at {deadline}."
        )
        try:
            super().execute(context)
        except TaskAwaitingInput as waiting:
            # The answer is to this very plan, whatever XCom and the Variable have come to say by then.
            waiting.kwargs = {"digest": plan.ticket.digest, "bundle": plan.ticket.bundle}
            raise

    def execute_complete(self, context: Context, event: dict[str, Any], digest: str = "", bundle: str = "") -> Any:
        from airflow_tofu.engine.clearance import Decision, Withdrawal, put_on_record, read_clearance
        from airflow_tofu.plan.identity import plan_id

        record: Decision | Withdrawal
        if event.get("error_type") == "timeout":
            record = Withdrawal(kind="expired", reason="has expired, since nobody answered in time. Make a new plan.")
        else:
            answer = super().execute_complete(context, event)
            user, moment = answer["responded_by_user"] or {}, answer["responded_at"].timestamp()
            record = Decision(
                is_approved=answer["chosen_options"] == [_APPROVE],
                digest=digest,
                bundle=bundle,
                approver=user.get("name") or user.get("id") or "someone unnamed",
                time=moment,
                expires=moment + self.controls.approval.valid_for.total_seconds(),
            )
        with self.explaining(context):
            with TofuHook(self.stack, context).connected() as site:
                put_on_record(site.backend, plan_id(digest), record)
                clearance = read_clearance(site.backend, plan_id(digest))
            if objection := clearance.objection(digest, bundle):
                raise objection
        assert clearance.decision is not None
        self.log.info("Approved by %s.", clearance.decision.approver)
        return {"approver": clearance.decision.approver}
