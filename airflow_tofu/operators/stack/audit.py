"""Writes a run's audit record."""

from __future__ import annotations

from typing import Any

import msgspec
import pendulum
from airflow.sdk import Context

from airflow_tofu.hooks.tofu import TofuHook
from airflow_tofu.operators.stack.base import Findings
from airflow_tofu.stacks.ledger import Published


def leave_audit_record(
    hook: TofuHook, plan: Findings | Published | None, outcome: str, context: Context
) -> dict[str, Any]:
    """Writes the record and returns it.

    `outcome` is what Airflow believes. Where that is `applied` or `failed`, the plan's own records overrule it.
    """
    from airflow_tofu.planning.audit import AuditRecord, write_audit
    from airflow_tofu.planning.standing import standing_of

    with hook.connected() as site:
        standing = standing_of(site, plan.plan_id) if plan and plan.plan_id else None
        if standing and not standing.is_applied and outcome.startswith(("applied", "failed")):
            may_be_applied = standing.is_applied is None and outcome != "failed"
            outcome = standing.obstacle or ("applied, not confirmed" if may_be_applied else "failed")
        record = AuditRecord(
            time=pendulum.now("UTC").format("YYYY-MM-DDTHH:mm:ss.SSS[Z]"),
            stack=hook.stack.name,
            dag_id=context["ti"].dag_id,
            run_id=context["run_id"],
            triggered_by=context["dag_run"].triggering_user_name,
            action=plan.action if plan else None,
            plan_id=plan.plan_id if plan else None,
            summary=plan.summary if plan else None,
            commit=plan.commit if plan else None,
            saved_plan=plan.saved_plan if plan else None,
            approver=standing.approver if standing else None,
            outcome=outcome,
        )
        write_audit(site.backend, record)
    return msgspec.structs.asdict(record)
